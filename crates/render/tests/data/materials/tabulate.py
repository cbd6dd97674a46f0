"""Writes Mitsuba's values for the materials of scene.xml to mitsuba.txt.

Usage: python tabulate.py [POINTS]

Each `point` line holds a uv, a direction to the viewer and one to the light. Each line after them
holds the id of a material and, for each point, its value there and the mean weight of its delta lobes.
"""

import sys
import xml.etree.ElementTree as xml
from pathlib import Path

import mitsuba as mi
import numpy as np

mi.set_variant("scalar_rgb")
HERE = Path(__file__).parent
STRATA = 2000


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def points(count: int) -> list[np.ndarray]:
    """Lights near the mirror direction, near the refracted one and anywhere, from both sides."""
    random = np.random.default_rng(1)
    rows = []
    for index in range(count):
        viewer = unit(random.normal(size=3))
        viewer[2] = abs(viewer[2]) * (-1 if index % 4 == 3 else 1)
        centre = viewer * [[-1, -1, 1], [-0.7, -0.7, -1], [0, 0, 1]][index % 3]
        light = unit(centre + random.normal(size=3) * [0.15, 0.1, 0.5][index % 3])
        rows.append(np.concatenate([random.uniform(-1, 2, 2), viewer, light]).round(6))
    return rows


def scattering(bsdf: mi.BSDF, point: np.ndarray) -> list[float]:
    surface = mi.SurfaceInteraction3f()
    surface.p = [0, 0, 0]
    surface.n = unit(np.array([0.1, 0, 1]))
    surface.sh_frame.n = [0, 0, 1]
    surface.dp_du, surface.dp_dv = [1.2, 0.5, -0.12], [-0.2, 0.9, 0.02]
    surface.initialize_sh_frame()
    surface.uv, surface.wi = point[:2], surface.to_local(point[2:5])
    context = mi.BSDFContext()
    delta = np.zeros(3)
    if mi.has_flag(bsdf.flags(), mi.BSDFFlags.Delta):
        for stratum in range(STRATA):
            sample, weight = bsdf.sample(context, surface, (stratum + 0.5) / STRATA, [0.3, 0.6])
            if mi.has_flag(sample.sampled_type, mi.BSDFFlags.Delta):
                delta += np.array(weight) / STRATA
    return [*bsdf.eval(context, surface, surface.to_local(point[5:])), *delta]


def main() -> None:
    rows = points(int(sys.argv[1]) if len(sys.argv) > 1 else 24)
    shapes = {shape.id(): shape for shape in mi.load_file(str(HERE / "scene.xml"), optimize=False).shapes()}
    with open(HERE / "mitsuba.txt", "w") as output:
        print(f"# Written by tabulate.py with Mitsuba {mi.__version__}.", file=output)
        for row in rows:
            print("point", *row, file=output)
        for element in xml.parse(HERE / "scene.xml").findall("shape"):
            bsdf = shapes[element.get("id")].bsdf()
            print(
                element.get("id"), *(f"{x:.4g}" for row in rows for x in scattering(bsdf, row)), file=output
            )


if __name__ == "__main__":
    main()
