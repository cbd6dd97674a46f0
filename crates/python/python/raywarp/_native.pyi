from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._materials import Material

_Path: TypeAlias = str | PathLike[str]
_Floats: TypeAlias = NDArray[np.float32]
_Words: TypeAlias = NDArray[np.uint32]
_Triple: TypeAlias = tuple[float, float, float]
_Pairs: TypeAlias = Sequence[tuple[str, str]]
_Progress: TypeAlias = Callable[[float], object] | None

__all__ = [
    "Array",
    "Body",
    "Device",
    "Mesh",
    "Scene",
    "Screens",
    "Shader",
    "__version__",
    "devices",
    "from_srgb",
    "save",
    "to_srgb",
]
__version__: str

def devices() -> list[tuple[str, str, str]]: ...
def save(path: _Path, image: _Floats, exposure: float, curve: str) -> None: ...
def to_srgb(image: _Floats, exposure: float, curve: str) -> Array: ...
def from_srgb(values: _Floats) -> Array: ...

@final
class Array:
    @property
    def __array_interface__(self) -> dict[str, Any]: ...

@final
class Device:
    def __new__(cls, selector: str) -> Self: ...
    @property
    def notice(self) -> str | None: ...
    @property
    def has_failed(self) -> bool: ...

@final
class Mesh:
    def __new__(
        cls,
        positions: _Floats,
        triangles: _Words,
        normals: _Floats | None,
        uvs: _Floats | None,
        colors: _Floats | None,
    ) -> Self: ...

@final
class Scene:
    def __new__(cls) -> Self: ...
    @staticmethod
    def smallpt() -> Scene: ...
    @staticmethod
    def load(
        path: _Path, defines: _Pairs, approximate: bool, camera: str | None, environment: _Path | None
    ) -> Scene: ...
    def files(self) -> list[_Path]: ...
    def notices(self) -> list[str]: ...
    def material_names(self) -> list[tuple[str, int]]: ...
    def lacks_light(self) -> bool: ...
    def exposure(self) -> float: ...
    def resolution(self) -> tuple[int, int]: ...
    def bounds(self) -> tuple[_Triple, _Triple] | None: ...
    def camera(self) -> tuple[_Triple, _Triple, _Triple, float | None]: ...
    def look_at(self, eye: _Triple, target: _Triple, up: _Triple | None, fov: float | None) -> None: ...
    def add_material(self, material: Material) -> int: ...
    def replace_material(self, index: int, material: Material) -> None: ...
    def add_medium(self, density: _Floats, transform: _Floats, albedo: _Triple, anisotropy: float) -> int: ...
    def add_shapes(
        self,
        mesh: Mesh | None,
        transforms: _Floats,
        material: int,
        emission: _Triple | None,
        medium: int | None,
    ) -> None: ...
    def add_point_light(self, position: _Triple, intensity: _Triple) -> None: ...
    def add_sun(self, direction: _Triple, irradiance: _Triple) -> None: ...
    def set_environment(self, radiance: _Floats | _Triple) -> None: ...
    def render(
        self,
        request: Mapping[str, object],
        device: Device,
        progress: _Progress,
    ) -> tuple[tuple[int, int], list[tuple[str, Array]], int]: ...

@final
class Body:
    def __new__(cls, source: _Path, is_built_in: bool, keywords: Mapping[str, object]) -> Self: ...
    def notices(self) -> list[str]: ...
    def profile(self, distance: float) -> Screens: ...
    def grid(self, width: int, height: int, extent: Sequence[float] | None) -> Screens: ...

@final
class Screens:
    def offsets(self) -> list[float]: ...
    def distances(self) -> list[float]: ...
    def compute(
        self,
        wavelengths: Sequence[float],
        method: tuple[int | None, int | None, int],
        scattering: bool,
        device: Device,
        progress: _Progress,
    ) -> tuple[Array, Array | None]: ...

@final
class Shader:
    def __new__(
        cls, source: str, language: str, defines: _Pairs, include_folders: Sequence[_Path]
    ) -> Self: ...
    @staticmethod
    def load(path: _Path, defines: _Pairs, include_folders: Sequence[_Path]) -> Shader: ...
    @staticmethod
    def from_spirv(code: bytes) -> Shader: ...
    def lower(
        self,
        to: str,
        stacks: tuple[int, Sequence[int] | None, bool],
        entry: str | None,
        settings: _Pairs,
        fragment: _Path | None,
    ) -> tuple[
        bytes,
        list[tuple[list[str], int, str, int, int | None]],
        tuple[int, int] | None,
        list[str],
        tuple[tuple[int, int], int, int, int] | None,
    ]: ...
    def run(
        self,
        threads: Sequence[int],
        buffers: Sequence[tuple[str, str, Sequence[int], _Words]],
        settings: _Pairs,
        entry: str | None,
        device: Device,
        progress: _Progress,
    ) -> list[Array]: ...
