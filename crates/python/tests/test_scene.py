"""Scenes from files and from arrays, against exact answers and the command line."""

import pickle
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import raywarp
from numpy.testing import assert_allclose, assert_array_equal
from raywarp import Diffuse, Glass, InputError, Metal, Principled, Scene

SQUARE = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
TRIANGLES = np.array([[0, 1, 2], [0, 2, 3]])
UVS = [[0, 1], [1, 1], [1, 0], [0, 0]]
XML = """<scene version="3.0.0">
    <default name="sky" value="1"/>
    <sensor type="perspective">
        <float name="fov" value="10"/>
        <transform name="to_world"><lookat origin="0,0,4" target="0,0,0" up="0,1,0"/></transform>
        <film type="hdrfilm"><integer name="width" value="12"/><integer name="height" value="8"/></film>
    </sensor>
    <emitter type="constant"><rgb name="radiance" value="$sky"/></emitter>
    <bsdf type="twosided" id="wall"><bsdf type="diffuse" id="paint"/></bsdf>
    <shape type="rectangle"><ref id="wall"/></shape>
</scene>"""


def draw(scene: Scene, spp: int = 4, **options: Any) -> np.ndarray:
    return scene.render(spp, **{"resolution": (16, 16), "device": "scalar"} | options)


def stage(fov: float = 10) -> Scene:
    """Under a white sky, a flat diffuse surface that faces the camera shows exactly its colour."""
    scene = Scene()
    scene.set_environment(1)
    scene.look_at((0, 0, 4), (0, 0, 0), fov=fov)
    return scene


@pytest.fixture
def xml(tmp_path: Path) -> Path:
    (tmp_path / "scene.xml").write_text(XML)
    return tmp_path / "scene.xml"


def test_a_render_is_the_commands(command: Callable[[str], None], tmp_path: Path) -> None:
    flags = "--spp 3 --resolution 20x12 --seed 5 --max-depth 3 --device cpu"
    flags += " --eye 60,50,290 --target 50,40,0 --fov 20"
    command(f"render {flags} -o command.pfm")
    command(f"render {flags} --exposure 1.5 -o command.png")
    scene = Scene.smallpt()
    scene.look_at((60, 50, 290), (50, 40, 0), fov=20)
    image = scene.render(3, resolution=(20, 12), seed=5, max_depth=3, device="cpu")
    assert (image.shape, image.dtype, image.flags.writeable) == ((12, 20, 3), np.float32, True)
    for extension in ["pfm", "png"]:
        raywarp.save(tmp_path / f"python.{extension}", image, exposure=1.5)
        assert (tmp_path / f"python.{extension}").read_bytes() == (
            tmp_path / f"command.{extension}"
        ).read_bytes()
    assert scene.resolution == (1024, 768)


def test_materials_change_by_their_names_in_the_file(xml: Path) -> None:
    scene = Scene.load(xml, defines={"sky": (1, 2, 4)})
    assert sorted(scene.material_names) == ["paint", "wall"]
    assert_allclose(draw(scene)[8, 8], [0.5, 1, 2], rtol=1e-4)
    scene.set_material("paint", Diffuse(0.25))
    assert_allclose(draw(scene)[8, 8], [0.25, 0.5, 1], rtol=1e-4)
    with pytest.raises(InputError, match="two-sided material cannot hold one that transmits"):
        scene.set_material("paint", Glass())
    with pytest.raises(InputError, match="did you mean 'wall'"):
        scene.set_material("Wall", Diffuse())
    assert_allclose(draw(scene)[8, 8], [0.25, 0.5, 1], rtol=1e-4)


def test_changes_give_the_image_of_a_new_scene() -> None:
    rng = np.random.default_rng(1)
    image = rng.random((4, 4, 3))
    changes: list[Callable[[Scene], None]] = [
        lambda scene: scene.look_at((1, 1, 4), (0, 0, 0), fov=40),
        lambda scene: scene.set_material("square", Metal(image, roughness=0.3)),
        lambda scene: scene.set_environment(image),
        lambda scene: scene.set_material("square", Principled(image, roughness=image[..., 0], clearcoat=1)),
        lambda scene: scene.add_sun((0, -1, -1), 2),
        lambda scene: scene.add_sphere((0, 0, 1), 0.3, Glass(ior=1.3)),
        lambda scene: scene.set_material("square", Diffuse(image[::-1])),
    ]

    def start() -> Scene:
        scene = stage()
        scene.add_mesh(SQUARE, TRIANGLES, name="square", uvs=UVS)
        return scene

    edited = start()
    for count, change in enumerate(changes, 1):
        before = draw(edited)
        change(edited)
        new = start()
        for earlier in changes[:count]:
            earlier(new)
        assert_array_equal(draw(edited), draw(new))
        assert (draw(edited) != before).any()


@pytest.mark.parametrize(
    ("vertices", "faces"),
    [
        (SQUARE.tolist(), [[0, 1, 2, 3]]),
        (np.asfortranarray(SQUARE, np.float16), TRIANGLES.astype(np.uint8)),
        (SQUARE.astype(">f8"), TRIANGLES.astype(">i2")),
        (np.repeat(SQUARE.astype(np.float32), 2, axis=1)[:, ::2], TRIANGLES.astype(float)),
        (
            np.frombuffer(b"?" + SQUARE.astype(np.float32).tobytes(), np.float32, offset=1).reshape(4, 3),
            TRIANGLES,
        ),
        (SQUARE[::-1].copy()[::-1], TRIANGLES[:, ::-1]),
    ],
)
def test_arrays_of_any_type_and_stride(vertices: Any, faces: Any) -> None:
    scene = stage()
    scene.add_mesh(vertices, faces, Diffuse((0.1, 0.2, 0.3)))
    assert_allclose(draw(scene), np.broadcast_to([0.1, 0.2, 0.3], (16, 16, 3)), rtol=1e-4)


@pytest.mark.parametrize("source", ["floats", "bytes", "words", "vertices"])
def test_images_and_vertex_colors_keep_their_corners(source: str) -> None:
    corners = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [188, 188, 188]]], np.uint8)
    linear = np.where(corners == 188, 0.5029, corners / 255)
    scene = stage(fov=2 * np.degrees(np.arctan(0.25)))
    if source == "vertices":
        for row, column in np.ndindex(2, 2):
            scene.add_mesh(
                SQUARE / 2 + (column - 0.5, 0.5 - row, 0), TRIANGLES, colors=[corners[row, column]] * 4
            )
    else:
        image = {"floats": linear, "bytes": corners, "words": corners.astype(np.uint16) * 257}[source]
        scene.add_mesh(SQUARE, TRIANGLES, Diffuse(image.repeat(16, 0).repeat(16, 1)), uvs=UVS)
    assert_allclose(draw(scene)[4::8, 4::8], linear, atol=1e-3)


@pytest.mark.parametrize("emission", [None, 2])
def test_transforms_place_instances(emission: float | None) -> None:
    transforms = np.array([np.diag([0.4, 0.4, 1, 1])] * 2)
    transforms[:, :2, 3] = (-0.5, 0.5), (0.5, -0.5)
    scene = stage(fov=2 * np.degrees(np.arctan(0.25)))
    scene.add_mesh(SQUARE, TRIANGLES, Diffuse(0), transform=transforms, emission=emission)
    assert_allclose(draw(scene)[4::8, 4::8, 0], [[emission or 0, 1], [1, emission or 0]], atol=1e-4)
    assert_allclose(scene.bounds, [(-0.9, -0.9, 0), (0.9, 0.9, 0)], atol=1e-6)


def test_lights_have_their_units() -> None:
    scene = stage(fov=0.1)
    scene.set_environment(0)
    scene.add_mesh(SQUARE, TRIANGLES, Diffuse(1))
    scene.add_point_light((0, 0, 2), (4 * np.pi, 0, 0))
    scene.add_sun((0, -3, -4), (0, np.pi, 0))
    assert_allclose(draw(scene, 64).mean((0, 1)), [1, 0.8, 0], rtol=0.02)


def test_a_volume_absorbs_by_its_voxels() -> None:
    density = np.zeros((2, 8, 8))
    density[:, 4:, :4] = 2
    scene = stage(fov=0.2)
    scene.look_at((0, 0, 570), (0, 0, 0))
    scene.add_volume(density, [(-1, -1, 0), (1, 1, 0.5)], albedo=0)
    assert_allclose(draw(scene, 1024)[4::8, 4::8, 0], [[np.exp(-1), 1], [1, 1]], atol=0.05)


def test_a_camera_that_nobody_placed_frames_the_shapes() -> None:
    scene = Scene()
    scene.add_sphere([(100, 0, 0), (104, 0, 0)], [1, 2], emission=1)
    lit = draw(scene, resolution=(32, 32)).max(2) > 0.5
    assert lit.mean() > 0.05
    assert not (lit[[0, -1]].any() or lit[:, [0, -1]].any())


def test_a_view_does_not_depend_on_the_one_before() -> None:
    scene = Scene()
    scene.look_at((0, 9, 1), (0, 0, 0), fov=20)
    scene.look_at((3, 0, 0), (0, 0, 0))
    assert_allclose(np.hstack(scene.camera), [3, 0, 0, -1, 0, 0, 0, 1, 0, 20], atol=1e-5)
    with pytest.warns(raywarp.Notice, match="no light"):
        draw(scene)


def test_layers() -> None:
    scene = stage()
    scene.add_mesh(SQUARE, TRIANGLES, Diffuse((0.1, 0.2, 0.3)))
    layers = scene.render_layers(4, resolution=(9, 7), device="cpu")
    assert {name: layer.shape[2:] for name, layer in layers.items()} == {
        name: () if name == "depth" else (3,) for name in ["color", "albedo", "normal", "depth", "variance"]
    }
    for name, value in {"albedo": (0.1, 0.2, 0.3), "normal": (0, 0, 1), "depth": 4}.items():
        assert_allclose(layers[name][3, 4], value, atol=0.01)


def test_a_time_budget_ends_an_endless_render() -> None:
    parts: list[float] = []
    start = time.monotonic()
    image = Scene.smallpt().render(time=0.3, resolution=(16, 12), device="cpu", progress=parts.append)
    assert time.monotonic() - start >= 0.3
    assert image.mean() > 0.1
    assert parts == sorted(parts) and parts[-1] == 1


def test_a_gpu_follows_changes_too(gpu: str) -> None:
    scene = stage()
    scene.add_mesh(SQUARE, TRIANGLES, name="square")
    for grey in [0.2, 0.7]:
        scene.set_material("square", Diffuse(grey))
        assert_allclose(draw(scene, device=gpu), grey, rtol=1e-3)


def test_to_srgb() -> None:
    assert raywarp.to_srgb([[0, 0.25, 9]], exposure=1, curve="clip")[0].tolist() == [
        [0] * 3,
        [188] * 3,
        [255] * 3,
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.add_mesh(SQUARE.T, TRIANGLES), "vertices must have the shape (n, 3), not (3, 4)"),
        (lambda s: s.add_mesh([[0, 0, 0], [1, 0]], TRIANGLES), "vertices is not an array"),
        (lambda s: s.add_mesh(SQUARE * 1j, TRIANGLES), "vertices must hold real numbers, not complex128"),
        (lambda s: s.add_mesh(SQUARE * 1e300, TRIANGLES), "vertices[0, 0] is -1e+300, but must be finite"),
        (lambda s: s.add_mesh(np.where(SQUARE == 1, np.nan, 0), TRIANGLES), "vertices[1, 0] is nan"),
        (lambda s: s.add_mesh(np.ma.masked_equal(SQUARE, 1), TRIANGLES), "vertices has masked values"),
        (lambda s: s.add_mesh(SQUARE, TRIANGLES + 1), "faces[1, 2] is 4, but must be from 0 to 3"),
        (lambda s: s.add_mesh(SQUARE, TRIANGLES - 1), "faces[0, 0] is -1"),
        (lambda s: s.add_mesh(SQUARE, TRIANGLES / 2), "faces must hold whole numbers"),
        (lambda s: s.add_mesh(SQUARE, TRIANGLES[:, :2]), "at least 3 corners"),
        (lambda s: s.add_mesh(SQUARE, TRIANGLES, uvs=UVS[:3]), "uvs must have the shape (4, 2), not (3, 2)"),
        (
            lambda s: s.add_mesh(SQUARE, TRIANGLES, transform=np.ones((4, 4))),
            "its translation is the last column",
        ),
        (lambda s: s.add_mesh(SQUARE, TRIANGLES, transform=np.diag([1, 0, 1, 1])), "cannot be inverted"),
        (lambda s: s.add_mesh(SQUARE, TRIANGLES, "gold"), "no material is named 'gold'"),
        (lambda s: s.add_sphere((0, 0, 0), -1), "radius is -1"),
        (
            lambda s: s.add_sphere((0, 0, 0), 1, Diffuse((255, 0, 0))),
            "color[0] is 255, but must be from 0 to 1",
        ),
        (lambda s: s.add_sphere((0, 0, 0), 1, Diffuse("red")), "color must hold real numbers, not 'red'"),
        (lambda s: s.add_sphere((0, 0, 0), 1, Diffuse(np.zeros((0, 4, 3)))), "color has no pixels"),
        (lambda s: s.add_volume(1, [(0, 0, 0), (1, 0, 1)]), "must be above the first"),
        (lambda s: s.add_sun((0, 0, 0), 1), "direction has no length"),
        (lambda s: s.set_environment(-1), "radiance is -1"),
        (lambda s: s.look_at((1, 2, 3), (1, 2, 3)), "eye"),
        (lambda s: s.look_at((0, 0, 1), (0, 0, 0), fov=180), "field of view"),
        (lambda s: s.render(0), "spp is 0, but must be from 1 to"),
        (lambda s: s.render(1.5), "spp must be a whole number"),
        (lambda s: s.render(resolution=(70000, 1)), "resolution 70000x1"),
        (lambda s: s.render(resolution=(65536, 65536)), "past the limit"),
        (
            lambda s: raywarp.save("a.png", np.zeros((2, 2, 4))),
            "image must have the shape (h, w) or (h, w, 3)",
        ),
    ],
)
def test_bad_input_is_named_and_harms_nothing(call: Callable[[Scene], object], message: str) -> None:
    scene = stage()
    with pytest.raises(InputError, match=re.escape(message)):
        call(scene)
    assert_array_equal(draw(scene), 1)


def test_errors_have_types_and_places(xml: Path) -> None:
    with pytest.raises(OSError, match="cannot read") as missing:
        Scene.load(xml.with_name("missing.xml"))
    assert isinstance(missing.value, raywarp.FileError)
    with pytest.raises(raywarp.DeviceError, match="no device matches"):
        Scene().render(device="abacus")
    with pytest.raises(TypeError, match="expected a material"):
        Scene.smallpt().set_material("left", (1, 0, 0))

    xml.write_text(XML.replace("diffuse", "hair"))
    with pytest.raises(raywarp.UnsupportedError) as caught:
        Scene.load(xml)
    for error in [caught.value, pickle.loads(pickle.dumps(caught.value))]:
        assert (error.path, error.line) == (xml, 9)
    with pytest.warns(raywarp.Notice, match="hair"):
        Scene.load(xml, approximate=True)


def test_save_replaces_no_file_that_a_scene_has_read(tmp_path: Path) -> None:
    model, sky, link = tmp_path / "a.obj", tmp_path / "sky.pfm", tmp_path / "link.pfm"
    model.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3")
    content = b"Pf 1 1 -1\n" + np.float32(0.5).tobytes()
    sky.write_bytes(content)
    link.hardlink_to(sky)
    image = raywarp.Scene.load(model, environment=sky).render(1, resolution=(2, 2), device="cpu")
    for path in (sky, link, str(tmp_path / ".." / tmp_path.name / "sky.pfm")):
        with pytest.raises(raywarp.FileError, match="replace_input"):
            raywarp.save(path, image)
    assert sky.read_bytes() == content

    raywarp.save(sky, image, replace_input=True)
    # The file is now the program's own.
    raywarp.Scene.load(model, environment=sky)
    raywarp.save(sky, np.ones((1, 3)))
    assert sky.read_bytes().startswith(b"PF\n3 1\n")


def test_the_integrator_and_guiding_are_the_commands(command: Callable[[str], None], tmp_path: Path) -> None:
    command("render --spp 3 --resolution 20x12 --integrator light --guiding off --device cpu -o command.pfm")
    scene = Scene.smallpt()
    by_paths = scene.render(3, resolution=(20, 12), device="cpu")
    by_light = scene.render(3, resolution=(20, 12), integrator="light", guiding=False, device="cpu")
    raywarp.save(tmp_path / "python.pfm", by_light)
    assert (tmp_path / "python.pfm").read_bytes() == (tmp_path / "command.pfm").read_bytes()
    assert not np.array_equal(by_paths, by_light)
    assert np.array_equal(by_paths, scene.render(3, resolution=(20, 12), device="cpu"))
    with pytest.raises(raywarp.errors.InputError, match="integrator"):
        scene.render(1, integrator="bdpt")


def test_the_default_integrator_renders_a_sunlit_pool() -> None:
    scene = Scene()
    floor = np.array(SQUARE, dtype=float) * 30
    scene.add_mesh(floor, TRIANGLES, Diffuse(0.5))
    scene.add_mesh(floor + np.array([0, 0, 0.05]), TRIANGLES, Glass(ior=1.33))
    scene.add_sun((0.6, 0, -0.8), 3)
    scene.look_at((0, 0, 10), (0, 0, 0), fov=5)
    layers = scene.render_layers(16, resolution=(64, 64), device="cpu")
    # The closed form is in the renderer's own test of this scene.
    assert_allclose(layers["color"].mean(), 0.2706, rtol=0.01)
    assert not scene.render(1, resolution=(8, 8), integrator="path", device="cpu").any()
