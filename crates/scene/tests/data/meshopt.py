"""Writes the two compressed spheres that tests/it/gltf.rs reads, with `npx gltfpack` (version 1.3)."""

import base64
import json
import math
import struct
import subprocess
import tempfile
from pathlib import Path

RINGS, SEGMENTS = 15, 20

points = [
    (math.sin(down) * math.cos(around), math.cos(down), math.sin(down) * math.sin(around))
    for down in (math.pi * (ring + 0.5) / RINGS for ring in range(RINGS))
    for around in (math.tau * segment / SEGMENTS for segment in range(SEGMENTS))
]
indices: list[int] = []
for a in range((RINGS - 1) * SEGMENTS):
    b = a - a % SEGMENTS + (a + 1) % SEGMENTS
    indices += [a, b, a + SEGMENTS, b, b + SEGMENTS, a + SEGMENTS]
coordinates = [value for point in points for value in point]
arrays = [
    struct.pack(f"<{len(coordinates)}f", *coordinates),
    struct.pack(f"<{len(coordinates)}f", *((value + 1) / 2 for value in coordinates)),
    struct.pack(f"<{len(indices)}I", *indices),
]
vectors = {"componentType": 5126, "count": len(points), "type": "VEC3"}
sphere = {
    "asset": {"version": "2.0"},
    "scenes": [{"nodes": list(range(4))}],
    "nodes": [
        {"mesh": 0, "translation": [3 * n, 0, 0], "rotation": [0, math.sin(n / 2), 0, math.cos(n / 2)]}
        for n in range(4)
    ],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "NORMAL": 0, "COLOR_0": 1}, "indices": 2}]}],
    "accessors": [
        {"bufferView": 0, **vectors},
        {"bufferView": 1, **vectors},
        {"bufferView": 2, "componentType": 5125, "count": len(indices), "type": "SCALAR"},
    ],
    "bufferViews": [{"buffer": n, "byteLength": len(array)} for n, array in enumerate(arrays)],
    "buffers": [
        {
            "byteLength": len(array),
            "uri": "data:application/octet-stream;base64," + base64.b64encode(array).decode(),
        }
        for array in arrays
    ],
}
with tempfile.TemporaryDirectory() as folder:
    source = Path(folder, "sphere.gltf")
    source.write_text(json.dumps(sphere))
    for name, flags in [("ext", ["-cc", "-vpf"]), ("khr", ["-cz", "-vn", "12"])]:
        output = Path(__file__).with_name(f"meshopt-{name}.glb")
        subprocess.run(
            ["npx", "gltfpack", "-i", source, "-o", output, "-mi", "-ce", name, *flags], check=True
        )
