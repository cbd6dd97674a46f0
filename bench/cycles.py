#!/usr/bin/env python3
"""Renders glTF models with raywarp and with Blender's Cycles, under one sky and camera, and compares them.

It needs `pip install bpy OpenEXR`, and prints a Markdown table. The two have different material models, so
each one's noise is measured against a long render of its own.
"""

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

# Blender imports a module of this script's name, and must not find the script.
sys.path = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]

import bpy
import numpy as np
import OpenEXR
from mathutils import Matrix, Vector

MAX_BOUNCES = 64
BLOCK = 16
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])

# Samples a pixel and a seed, to an image and the seconds that it took.
Renderer = Callable[[int, int], tuple[np.ndarray, float]]


def write_exr(path: Path, image: np.ndarray) -> None:
    OpenEXR.File({}, {"RGB": np.ascontiguousarray(image, np.float32)}).write(str(path))


def read_exr(path: Path) -> np.ndarray:
    return np.asarray(next(iter(OpenEXR.File(str(path)).channels().values())).pixels[..., :3], np.float64)


def sky(height: int = 256) -> np.ndarray:
    """A latitude-longitude map as raywarp reads it: a bluish gradient, and a broad warm sun."""
    down, around = np.pi / height * (np.indices((height, 2 * height)) + 0.5)
    direction = np.stack(
        [np.sin(down) * np.sin(around), np.cos(down), -np.sin(down) * np.cos(around)], axis=-1
    )
    sun = np.exp(40 * (direction @ np.array([-0.48, 0.6, 0.64]) - 1))
    gradient = (0.3 + 0.2 * direction[..., 1:2]) * np.array([0.9, 1.0, 1.1])
    return np.asarray(gradient + 12 * sun[..., None] * np.array([1, 0.95, 0.85]))


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Keeps Blender's log out of the table."""
    sys.stdout.flush()
    saved = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def raywarp(model: Path, options: argparse.Namespace) -> tuple[Renderer, dict[str, str]]:
    """Also gives the flags of the camera that raywarp framed."""
    image, stats = options.output / "last.exr", options.output / "last.json"
    scene: list[str | Path] = [model, "--camera", "auto", "--environment", options.output / "sky.exr"]
    scene += ["--resolution", options.resolution, "--max-depth", str(MAX_BOUNCES + 2), "--approximate"]
    info = subprocess.run(
        [options.raywarp, "info", *scene], check=True, capture_output=True, text=True
    ).stdout
    words = next(line for line in info.splitlines() if line.startswith("camera ")).split()[1:]

    def render(spp: int, seed: int) -> tuple[np.ndarray, float]:
        flags = [
            "--spp",
            str(spp),
            "--seed",
            str(seed),
            "--device",
            options.device,
            "-o",
            image,
            "--stats",
            stats,
        ]
        subprocess.run([options.raywarp, "render", *scene, *flags], check=True, capture_output=True)
        return read_exr(image), json.loads(stats.read_text())["render_s"]

    return render, dict(zip(words[::2], words[1::2], strict=False))


def cycles(model: Path, camera: dict[str, str], options: argparse.Namespace) -> Renderer:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(model))
    scene = bpy.context.scene
    width, height = map(int, options.resolution.split("x"))

    # Blender has z upwards, and the seam of its sky a quarter turn further on.
    eye, target, up = (
        Matrix.Rotation(math.pi / 2, 3, "X") @ Vector(map(float, camera[flag].split(",")))
        for flag in ("--eye", "--target", "--up")
    )
    back = (eye - target).normalized()
    right = up.cross(back).normalized()
    lens = bpy.data.cameras.new("lens")
    lens.sensor_fit = "VERTICAL" if width >= height else "HORIZONTAL"
    lens.sensor_width = lens.sensor_height = 36
    lens.lens = 18 / math.tan(math.radians(float(camera["--fov"])) / 2)
    lens.clip_start, lens.clip_end = (factor * (eye - target).length for factor in (1e-3, 1e3))
    scene.camera = bpy.data.objects.new("camera", lens)
    scene.camera.matrix_world = (
        Matrix.Translation(eye) @ Matrix([right, back.cross(right), back]).transposed().to_4x4()
    )
    scene.collection.objects.link(scene.camera)
    scene.world = bpy.data.worlds.new("sky")
    nodes = scene.world.node_tree.nodes
    texture = nodes.new("ShaderNodeTexEnvironment")
    texture.image = bpy.data.images.load(str(options.output / "sky-turned.exr"))
    scene.world.node_tree.links.new(texture.outputs["Color"], nodes["Background"].inputs["Color"])

    scene.render.engine = "CYCLES"
    scene.render.use_persistent_data = True
    scene.render.resolution_x, scene.render.resolution_y = width, height
    scene.render.image_settings.file_format = "OPEN_EXR"
    settings = scene.cycles
    # Nothing that trades bias for noise. The filter has raywarp's standard deviation of half a pixel.
    settings.use_denoising = settings.use_adaptive_sampling = False
    settings.sample_clamp_indirect = settings.blur_glossy = 0
    settings.pixel_filter_type, settings.filter_width = "GAUSSIAN", 2
    for kind in ("max", "diffuse", "glossy", "transmission", "transparent_max"):
        setattr(settings, f"{kind}_bounces", MAX_BOUNCES)
    if options.device == "gpu":
        preferences = bpy.context.preferences.addons["cycles"].preferences
        preferences.compute_device_type = options.backend
        gpus = [
            device for device in preferences.get_devices_for_type(options.backend) if device.type != "CPU"
        ]
        if not gpus:
            sys.exit(f"Cycles finds no {options.backend} device")
        for device in preferences.devices:
            device.use = device.id == gpus[0].id
        settings.device = "GPU"

    def render(spp: int, seed: int) -> tuple[np.ndarray, float]:
        settings.samples, settings.seed = spp, seed
        scene.update_tag()
        start = time.perf_counter()
        bpy.ops.render.render()
        seconds = time.perf_counter() - start
        bpy.data.images["Render Result"].save_render(str(options.output / "last.exr"))
        return read_exr(options.output / "last.exr"), seconds

    # The first render builds the BVH and the kernels, which later ones keep.
    render(1, 0)
    return render


def blocks(image: np.ndarray) -> np.ndarray:
    """The mean luminance of each square of the image."""
    rows, columns = (side // BLOCK for side in image.shape[:2])
    return np.asarray(
        (image[: rows * BLOCK, : columns * BLOCK] @ LUMINANCE)
        .reshape(rows, BLOCK, columns, BLOCK)
        .mean(axis=(1, 3))
    )


def compare(model: Path, options: argparse.Namespace) -> list[str]:
    ours, camera = raywarp(model, options)
    images, cells = [], []
    for name, render in (("raywarp", ours), ("cycles", cycles(model, camera, options))):
        image, seconds = render(options.spp, 1)
        cells.append(f"{seconds:.2f} s")
        if options.reference_spp:
            noisy, image = image, render(options.reference_spp, 2)[0]
            cells[-1] += f", {np.mean((noisy - image) ** 2 / (image**2 + 0.01)):.2e}"
        write_exr(options.output / f"{model.stem}-{name}.exr", image)
        images.append(blocks(image))
    # Blocks of bare sky would flatter the figures.
    bare_sky = raywarp_sky(camera, options)
    shown = np.abs(images[0] / bare_sky - 1) > 0.02
    differences = np.abs(images[0][shown] / images[1][shown] - 1)
    mean = images[0][shown].mean() / images[1][shown].mean() - 1
    return [
        model.stem,
        f"{mean:+.1%}",
        *(f"{np.quantile(differences, share):.1%}" for share in (0.5, 0.95)),
        *cells,
    ]


def raywarp_sky(camera: dict[str, str], options: argparse.Namespace) -> np.ndarray:
    """The blocks of the picture without its model."""
    empty, image = options.output / "empty.gltf", options.output / "last.exr"
    empty.write_text(json.dumps({"asset": {"version": "2.0"}}))
    flags = [f"{flag}={value}" for flag, value in camera.items()] + [
        "--resolution",
        options.resolution,
        "--spp",
        "4",
    ]
    command = [
        options.raywarp,
        "render",
        empty,
        *flags,
        "--environment",
        options.output / "sky.exr",
        "-o",
        image,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return blocks(read_exr(image))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument(
        "--output", type=Path, default=Path("target/cycles"), help="the folder for the images"
    )
    parser.add_argument("--raywarp", type=Path, default=Path("target/release/raywarp"))
    parser.add_argument("--resolution", default="512x384")
    parser.add_argument("--spp", type=int, default=64)
    parser.add_argument(
        "--reference-spp", type=int, help="also print each one's relative MSE against such a render"
    )
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument(
        "--backend", default="OPTIX", help="Cycles's API for a GPU: OPTIX, CUDA, HIP, METAL or ONEAPI"
    )
    options = parser.parse_args()
    options.output = options.output.resolve()
    options.output.mkdir(parents=True, exist_ok=True)
    light = sky()
    write_exr(options.output / "sky.exr", light)
    write_exr(options.output / "sky-turned.exr", np.roll(light, light.shape[1] // 4, axis=1))

    error = ", relative MSE" if options.reference_spp else ""
    print(f"| Model | Mean luminance | Median block | 95th percentile | raywarp{error} | Cycles{error} |")
    print("|---" * 6 + "|")
    for model in options.models:
        with quietly():
            cells = compare(model, options)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
