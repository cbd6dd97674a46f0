#!/usr/bin/env python3
"""Writes three large scenes under a sky, in Mitsuba's XML: `knot`, `boulder` and `forest`.

The first two are objects on a plane, of 1 million and 500,000 triangles. The forest has 256 instances of
a tree of 24,000. With thousands, Mitsuba takes minutes to compile.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SCENE = """<scene version="3.0.0">
<integrator type="path"><integer name="max_depth" value="17"/></integrator>
<sensor type="perspective">
  <float name="fov" value="40"/>
  <transform name="to_world"><lookat origin="{eye}" target="{target}" up="0, 1, 0"/></transform>
  <film type="hdrfilm">
    <integer name="width" value="1280"/><integer name="height" value="720"/><rfilter type="box"/>
  </film>
</sensor>
<emitter type="envmap"><string name="filename" value="sky.pfm"/></emitter>
<shape type="rectangle">
  <transform name="to_world"><scale value="{ground}"/><rotate x="1" angle="-90"/></transform>
  <bsdf type="diffuse"><rgb name="reflectance" value="0.35, 0.3, 0.25"/></bsdf>
</shape>
{shapes}
</scene>
"""
METAL = (
    '<bsdf type="roughconductor"><string name="material" value="Au"/><float name="alpha" value="0.2"/></bsdf>'
)
STONE = '<bsdf type="roughplastic"><rgb name="diffuse_reflectance" value="0.5, 0.45, 0.4"/></bsdf>'


def diffuse(color: str) -> str:
    return (
        f'<bsdf type="twosided"><bsdf type="diffuse"><rgb name="reflectance" value="{color}"/></bsdf></bsdf>'
    )


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def mesh(path: Path, sheets: Floats, bsdf: str) -> str:
    """Writes grids of points, of the shape (sheets, rows, columns, 3), as a PLY file. Returns its XML."""
    index = np.arange(sheets[..., 0].size).reshape(sheets.shape[:3])
    a, b, c, d = index[:, :-1, :-1], index[:, 1:, :-1], index[:, 1:, 1:], index[:, :-1, 1:]
    corners = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    faces = np.zeros(len(corners), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, corners
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {index.size}\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    path.write_bytes(header.encode() + sheets.astype("<f4").tobytes() + faces.tobytes())
    return f'<shape type="ply"><string name="filename" value="{path.name}"/>{bsdf}</shape>'


def directions(rows: int, columns: int) -> Floats:
    """A grid over the sphere, from the zenith down."""
    polar, azimuth = np.meshgrid(
        np.linspace(1e-3, math.pi - 1e-3, rows), np.linspace(0, math.tau, columns), indexing="ij"
    )
    return np.stack(
        [np.sin(polar) * np.sin(azimuth), np.cos(polar), np.sin(polar) * np.cos(azimuth)], axis=-1
    )


def tube(line: Floats, radii: Floats, sides: int) -> Floats:
    """The surface around a `line` of points, which is nowhere parallel to the z axis."""
    along = unit(np.gradient(line, axis=0))
    across = unit(np.cross(along, [0.0, 0.0, 1.0]))
    angles = np.linspace(0, math.tau, sides + 1)[:, None]
    ring = np.cos(angles) * np.cross(along, across)[:, None] + np.sin(angles) * across[:, None]
    return np.asarray(line[:, None] + radii[..., None] * ring)


def knot(folder: Path) -> str:
    turn = np.linspace(0, math.tau, 5001)
    reach = 1 + 0.4 * np.cos(5 * turn)
    line = np.stack(
        [reach * np.cos(3 * turn), 1.62 + reach * np.sin(3 * turn), 0.5 * np.sin(5 * turn)], axis=-1
    )
    ribs = 0.17 + 0.02 * np.sin(300 * turn[:, None] + 6 * np.linspace(0, math.tau, 101))
    shapes = mesh(folder / "knot.ply", tube(line, ribs, 100)[None], METAL)
    return SCENE.format(eye="3, 3, 8.5", target="0, 1.5, 0", ground=20, shapes=shapes)


def boulder(folder: Path) -> str:
    random, points = np.random.default_rng(1), directions(501, 501)
    radius = np.ones(points.shape[:2])
    for frequency in np.geomspace(2, 80, 60):
        radius += (
            0.12 / frequency * np.sin(frequency * points @ unit(random.normal(size=3)) + random.uniform(0, 7))
        )
    shapes = mesh(
        folder / "boulder.ply", (points * radius[..., None] * [1.6, 1, 1.2] + [0, 0.8, 0])[None], STONE
    )
    return SCENE.format(eye="2, 2.5, 6.5", target="0, 0.8, 0", ground=20, shapes=shapes)


def forest(folder: Path) -> str:
    random, steps = np.random.default_rng(2), np.linspace(0, 1, 6)[:, None]
    tips = unit(random.normal(size=(40, 3))) * random.uniform(0.9, 1.6, (40, 1)) + [0, 3.6, 0]
    fork = np.array([0.0, 2.0, 0.0])
    lines = [fork + (tip - fork) * steps for tip in tips] + [1.1 * fork * steps]
    wood = np.stack([tube(line, (0.12 if line[0, 1] == 0 else 0.05) * (1.2 - steps), 5) for line in lines])
    centres = (tips[:, None] + 0.28 * random.normal(size=(40, 275, 3))).reshape(-1, 1, 1, 3)
    along = unit(random.normal(size=centres.shape))
    across, sides = unit(np.cross(along, random.normal(size=centres.shape))), np.array([[-1.0], [1.0]])
    leaves = centres + 0.06 * along * sides[:, None] + 0.035 * across * sides
    tree = mesh(folder / "wood.ply", wood, diffuse("0.2, 0.12, 0.07"))
    tree += mesh(folder / "leaves.ply", leaves, diffuse("0.15, 0.4, 0.08"))
    shapes = [f'<shape type="shapegroup" id="tree">{tree}</shape>']
    for x, z in 4 * (np.indices((16, 16)).reshape(2, -1).T - 8 + random.uniform(-0.4, 0.4, (256, 2))):
        place = f'<scale value="{random.uniform(0.7, 1.4):.3f}"/>'
        place += f'<rotate y="1" angle="{random.uniform(0, 360):.1f}"/>'
        place += f'<translate x="{x:.2f}" z="{z:.2f}"/>'
        shapes.append(
            f'<shape type="instance"><ref id="tree"/><transform name="to_world">{place}</transform></shape>'
        )
    return SCENE.format(eye="8, 14, 36", target="-2, 0, 6", ground=60, shapes="\n".join(shapes))


def sky() -> bytes:
    """A PFM file of a blue sky with a sun of 6 degrees."""
    towards = directions(256, 512)
    light = np.array([0.3, 0.5, 0.9]) + 0.5 * (1 - np.abs(towards[..., 1:2])) ** 4
    light[towards @ unit(np.array([0.6, 0.7, -0.4])) > math.cos(math.radians(3))] = [400, 360, 300]
    return b"PF\n512 256\n-1.0\n" + bytes(light[::-1].astype("<f4").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, help="the folder that receives a folder for each scene")
    scenes = parser.parse_args().scenes
    for make in [knot, boulder, forest]:
        folder = scenes / make.__name__
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "sky.pfm").write_bytes(sky())
        (folder / "scene.xml").write_text(make(folder))


if __name__ == "__main__":
    main()
