#!/usr/bin/env python3
"""Takes the far face off the Country Kitchen's blind, in place, so that raywarp and Mitsuba render one scene.

The blind is a slab 0.23 mm thick. Mitsuba's rays start 0.35 mm off a surface there, and never meet that face.
"""

import argparse
from pathlib import Path

import mitsuba as mi
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kitchen", type=Path, help="the folder of a copy of the scene")
    path = str(parser.parse_args().kitchen / "models" / "Mesh110.ply")
    mi.set_variant("scalar_rgb")
    mesh = mi.load_dict({"type": "ply", "filename": path})
    parameters = mi.traverse(mesh)
    faces = np.array(parameters["faces"]).reshape(-1, 3)
    a, b, c = np.array(parameters["vertex_positions"]).reshape(-1, 3)[faces.T]
    # The list must keep its length, so those triangles shrink to a point.
    faces[np.cross(b - a, c - a)[:, 2] < 0] = 0
    parameters["faces"] = faces.ravel()
    parameters.update()
    mesh.write_ply(path)


if __name__ == "__main__":
    main()
