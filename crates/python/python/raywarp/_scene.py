"""Scenes: load one or build one, change it, and render it."""

import difflib
import itertools
import threading
import warnings
from collections.abc import Mapping
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from . import _inputs, _native
from ._arguments import (
    FilePath,
    Floats,
    Progress,
    Triple,
    color,
    floats,
    integer,
    integers,
    number,
    numbers,
    pair,
    pixels,
    vector,
)
from ._device import Selector, open_device
from ._materials import Boundary, Diffuse, Material, linear
from .errors import InputError, Notice

Integrator = Literal["auto", "path", "light"]

#: The cube from 0 to 1, with its faces outwards.
_CORNERS = list(itertools.product([0, 1], repeat=3))
_SIDES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


class Camera(NamedTuple):
    """`forward` and `up` are unit vectors. `fov` is in degrees, or None for an orthographic camera."""

    eye: Triple
    forward: Triple
    up: Triple
    fov: float | None


class Scene:
    """Shapes, lights and a camera.

    The first render builds an acceleration structure, which later ones keep until a shape is added or the
    device changes. Calls from several threads are serialised.
    """

    def __init__(self) -> None:
        """An empty scene."""
        self._adopt(_native.Scene())

    def _adopt(self, native: _native.Scene) -> Self:
        self._native = native
        self._lock = threading.RLock()
        self._materials: dict[str, list[int]] = {}
        for name, material in native.material_names():
            self._materials.setdefault(name, []).append(material)
        _inputs.note_read(native.files())
        for notice in native.notices():
            warnings.warn(notice, Notice, stacklevel=3)
        return self

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        defines: Mapping[str, object] | None = None,
        approximate: bool = False,
        camera: str | int | None = None,
        environment: FilePath | None = None,
    ) -> Self:
        """Reads a file in any format that `raywarp render` takes. The options are that command's."""
        pairs = [(name, _text(value)) for name, value in (defines or {}).items()]
        choice = None if camera is None else str(camera)
        return cls()._adopt(_native.Scene.load(path, pairs, bool(approximate), choice, environment))

    @classmethod
    def smallpt(cls) -> Self:
        """The built-in box."""
        return cls()._adopt(_native.Scene.smallpt())

    @property
    def resolution(self) -> tuple[int, int]:
        """The width and height that `render` takes by default."""
        with self._lock:
            return self._native.resolution()

    @property
    def exposure(self) -> float:
        """The exposure in stops that the file asks for, for `save`. It is usually 0."""
        with self._lock:
            return self._native.exposure()

    @property
    def bounds(self) -> tuple[Triple, Triple] | None:
        """The minimum and maximum corners of the shapes' bounding box, if there are any."""
        with self._lock:
            return self._native.bounds()

    @property
    def camera(self) -> Camera:
        """Where the camera is. `look_at` moves it."""
        with self._lock:
            return Camera(*self._native.camera())

    @property
    def material_names(self) -> list[str]:
        """The names that `set_material` takes."""
        return list(self._materials)

    def look_at(
        self, eye: ArrayLike, target: ArrayLike, up: ArrayLike | None = None, *, fov: float | None = None
    ) -> None:
        """Moves the camera, as `--eye`, `--target`, `--up` and `--fov` do.

        `fov` is in degrees. It and `up` stay for later calls.
        """
        view = vector("eye", eye), vector("target", target), None if up is None else vector("up", up)
        with self._lock:
            self._native.look_at(*view, None if fov is None else number("fov", fov))

    def set_material(self, name: str, material: Material) -> None:
        """Replaces the material of this name, on every shape that has it."""
        with self._lock:
            for old in self._named(name):
                self._native.replace_material(old, _checked(material))

    def add_mesh(
        self,
        vertices: ArrayLike,
        faces: ArrayLike,
        material: Material | str | None = None,
        *,
        name: str | None = None,
        normals: ArrayLike | None = None,
        uvs: ArrayLike | None = None,
        colors: ArrayLike | None = None,
        transform: ArrayLike | None = None,
        emission: ArrayLike | None = None,
    ) -> None:
        """Adds a mesh.

        Args:
            vertices: (n, 3) positions.
            faces: (m, 3) indices from 0, or (m, k) for convex polygons.
            material: A material, or the name of one. By default it is grey, or has `colors`.
            name: A name for the material, by which it can be changed or used again.
            normals: (n, 3) normals for smooth shading.
            uvs: (n, 2) texture coordinates, with (0, 0) at the top left.
            colors: (n, 3) linear colours, or sRGB ones in unsigned integers.
            transform: A (4, 4) matrix with its translation in the last column, or (k, 4, 4) for k instances.
            emission: The radiance that leaves the side from which the faces wind anticlockwise.
        """
        positions = floats("vertices", vertices, ("n", 3))
        count = len(positions)
        triangles = integers("faces", faces, ("m", "k"), high=count - 1)
        corners = triangles.shape[1]
        if corners < 3:
            raise InputError(f"a face needs at least 3 corners, but faces has the shape {triangles.shape}")
        if corners > 3:
            triangles = triangles.take([(0, i - 1, i) for i in range(2, corners)], axis=1)
        if colors is not None:
            colors = floats(
                "colors", linear(numbers("colors", colors, (count, 3))), (count, 3), low=0, high=1
            )
            material = Diffuse("vertex") if material is None else material
        mesh = _native.Mesh(
            positions,
            triangles,
            None if normals is None else floats("normals", normals, (count, 3)),
            None if uvs is None else floats("uvs", uvs, (count, 2)),
            colors,
        )
        self._add(mesh, _transforms(np.eye(4) if transform is None else transform), material, name, emission)

    def add_sphere(
        self,
        center: ArrayLike,
        radius: ArrayLike,
        material: Material | str | None = None,
        *,
        name: str | None = None,
        emission: ArrayLike | None = None,
    ) -> None:
        """Adds an exact sphere, or with (k, 3) centres k of them. The rest is as for `add_mesh`."""
        centers = floats("center", center, (3,), ("k", 3)).reshape(-1, 3)
        radii = floats("radius", radius, (), (len(centers),), low=1e-12, high=1e12)
        self._add(None, _boxes(centers, radii.reshape(-1, 1)), material, name, emission)

    def add_volume(
        self,
        density: ArrayLike,
        bounds: ArrayLike = ((0, 0, 0), (1, 1, 1)),
        *,
        albedo: ArrayLike = 0.8,
        anisotropy: float = 0.0,
    ) -> None:
        """Adds a box of smoke or fog. It may contain the camera, and other boxes, which override it.

        Args:
            density: The extinction per unit length: a number, or voxels indexed as [z, y, x].
            bounds: The minimum and maximum corners.
            albedo: The single-scattering albedo, as a colour.
            anisotropy: The Henyey-Greenstein asymmetry g. Positive is forwards.
        """
        voxels = floats("density", density, (), ("z", "y", "x"), low=0)
        if voxels.size == 0:
            raise InputError("density has no voxels")
        least, greatest = floats("bounds", bounds, (2, 3))
        if not (least < greatest).all():
            raise InputError("the second corner of bounds must be above the first in x, y and z")
        transform = _transforms(_boxes(least[None], (greatest - least)[None]))
        scattering = color("albedo", albedo, high=1), number("anisotropy", anisotropy, -0.999, 0.999)
        faces = np.array(_SIDES, np.uint32)[:, [(0, 1, 2), (0, 2, 3)]].copy()
        cube = _native.Mesh(np.array(_CORNERS, np.float32), faces, None, None, None)
        with self._lock:
            medium = self._native.add_medium(np.atleast_3d(voxels), transform, *scattering)
            self._native.add_shapes(cube, transform, self._native.add_material(Boundary()), None, medium)

    def add_point_light(self, position: ArrayLike, intensity: ArrayLike) -> None:
        """Adds a light that gives an irradiance of `intensity` at a distance of 1."""
        with self._lock:
            self._native.add_point_light(vector("position", position), color("intensity", intensity))

    def add_sun(self, direction: ArrayLike, irradiance: ArrayLike) -> None:
        """Adds a directional light, which travels along `direction`."""
        with self._lock:
            self._native.add_sun(vector("direction", direction), color("irradiance", irradiance))

    def set_environment(self, radiance: ArrayLike) -> None:
        """Surrounds the scene with a colour, or an (h, w, 3) latitude-longitude image with +y on top."""
        array = pixels("radiance", radiance, (), (3,), ("h", "w", 3))
        sky = (
            floats("radiance", linear(array), array.shape, low=0)
            if array.ndim == 3
            else color("radiance", array)
        )
        with self._lock:
            self._native.set_environment(sky)

    def render(
        self,
        spp: int | None = None,
        *,
        time: float | None = None,
        resolution: tuple[int, int] | None = None,
        max_depth: int | None = None,
        seed: int | None = None,
        integrator: Integrator | None = None,
        guiding: bool | None = None,
        denoise: bool = False,
        device: Selector = "auto",
        progress: Progress | None = None,
    ) -> Floats:
        """Renders linear RGB radiance, of the shape (height, width, 3) with the top row first.

        The arguments apply to this call only, and default to the scene's own settings.

        Args:
            spp: Samples per pixel.
            time: Seconds after which to stop. Without `spp`, there is no limit on samples.
            resolution: The width and the height. The field of view stays.
            max_depth: The most segments in a path: 2 is direct light, and -1 no limit.
            seed: The random seed.
            integrator: "auto", the default, for all the light; "path" for unbiased camera paths; or
                "light" for light tracing, which leaves smooth mirrors and glass black.
            guiding: Whether paths may be guided, ended and split by what training finds.
            denoise: Whether to use Open Image Denoise, in a package that was built with it.
            device: "auto", "cpu", "gpu", or an index or part of a name in `devices()`.
            progress: Called with the fraction done, about ten times a second. An exception ends the render.
        """
        return self._render(
            False, spp, time, resolution, max_depth, seed, integrator, guiding, denoise, device, progress
        )["color"]

    def render_layers(
        self,
        spp: int | None = None,
        *,
        time: float | None = None,
        resolution: tuple[int, int] | None = None,
        max_depth: int | None = None,
        seed: int | None = None,
        integrator: Integrator | None = None,
        guiding: bool | None = None,
        denoise: bool = False,
        device: Selector = "auto",
        progress: Progress | None = None,
    ) -> dict[str, Floats]:
        """Like `render`, but gives "color", "albedo", "normal", "variance" and a 2-D "depth"."""
        return self._render(
            True, spp, time, resolution, max_depth, seed, integrator, guiding, denoise, device, progress
        )

    def _render(
        self,
        layers: bool,
        spp: int | None,
        time: float | None,
        resolution: tuple[int, int] | None,
        max_depth: int | None,
        seed: int | None,
        integrator: Integrator | None,
        guiding: bool | None,
        denoise: bool,
        device: Selector,
        progress: Progress | None,
    ) -> dict[str, Floats]:
        if integrator not in (None, *get_args(Integrator)):
            raise InputError(f"integrator must be one of {get_args(Integrator)}, not {integrator!r}")
        request = {
            "layers": layers,
            "denoise": bool(denoise),
            "spp": None if spp is None else integer("spp", spp, 1),
            "time": None if time is None else number("time", time, 0, 1e9),
            "resolution": None if resolution is None else pair("resolution", resolution, 1),
            "max_depth": None if max_depth is None else integer("max_depth", max_depth, -1),
            "seed": None if seed is None else integer("seed", seed),
            "integrator": integrator,
            "guiding": None if guiding is None else bool(guiding),
        }
        with self._lock:
            shape, arrays, invalid_paths = self._native.render(request, open_device(device), progress)
            if self._native.lacks_light():
                warnings.warn(
                    "the scene has no light: set_environment(1) would give it some", Notice, stacklevel=3
                )
        if invalid_paths:
            warnings.warn(
                f"{invalid_paths} paths overflowed or were not a number, and count as black",
                Notice,
                stacklevel=3,
            )
        images = {name: np.asarray(array).reshape(*shape, -1) for name, array in arrays}
        return {name: image if image.shape[2] > 1 else image[..., 0] for name, image in images.items()}

    def _named(self, name: str) -> list[int]:
        if name not in self._materials:
            similar = difflib.get_close_matches(str(name), self._materials)
            hint = f"did you mean {' or '.join(map(repr, similar))}?" if similar else "see material_names"
            raise InputError(f"no material is named {name!r}: {hint}")
        return self._materials[name]

    def _add(
        self,
        mesh: _native.Mesh | None,
        transforms: Floats,
        material: Material | str | None,
        name: str | None,
        emission: ArrayLike | None,
    ) -> None:
        radiance = None if emission is None else color("emission", emission)
        with self._lock:
            if name in self._materials:
                raise InputError(f"the name {name!r} is taken: material={name!r} would use that material")
            if isinstance(material, str):
                index = self._named(material)[0]
            else:
                default = Diffuse(0.5 if radiance is None else 0.0)
                index = self._native.add_material(default if material is None else _checked(material))
            self._native.add_shapes(mesh, transforms, index, radiance, None)
            if name is not None:
                self._materials[name] = [index]


def _checked(material: Material) -> Material:
    if not isinstance(material, Material) or type(material) is Material:
        raise TypeError(f"expected a material such as raywarp.Diffuse(color), not {material!r}")
    return material


def _text(value: object) -> str:
    """A parameter's value as a scene file would spell it."""
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(_text, np.ravel(value)))
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def _boxes(origins: Floats, scales: Floats) -> Floats:
    """The matrices that scale each axis and then move the origin."""
    matrices = np.zeros((len(origins), 4, 4), np.float32)
    matrices[:, range(3), range(3)], matrices[:, :3, 3], matrices[:, 3, 3] = scales, origins, 1
    return matrices


def _transforms(value: ArrayLike) -> Floats:
    matrices = floats("transform", value, (4, 4), ("k", 4, 4)).reshape(-1, 4, 4)
    if (abs(matrices[:, 3] - (0, 0, 0, 1)) > 1e-5).any():
        raise InputError("the last row of a transform must be 0, 0, 0, 1: its translation is the last column")
    return matrices
