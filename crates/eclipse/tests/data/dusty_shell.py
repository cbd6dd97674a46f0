"""Writes dusty_shell.csv: the light in the umbra of dusty_shell.toml, by Mitsuba 3's volpath.

Usage: python dusty_shell.py > dusty_shell.csv. Lengths here are in radii of the core, which is 1000 km.
"""

import mitsuba as mi
import numpy as np

mi.set_variant("scalar_rgb")
SIDE, SAMPLES, RUNS = 64, 32, 16


def light(distance: float, offset: float) -> tuple[float, float]:
    """The radiance from the body, integrated over solid angle, and its standard error."""
    reach = 1.01 * np.tan(np.arcsin(1.2 / np.hypot(distance, offset)))
    scene = mi.load_dict(
        {
            "type": "scene",
            "integrator": {"type": "volpath", "max_depth": -1},
            "sensor": {
                "type": "perspective",
                "fov": float(np.degrees(2 * np.arctan(reach))),
                "to_world": mi.ScalarTransform4f().look_at([distance, offset, 0], [0, 0, 0], [0, 0, 1]),
                "film": {"type": "hdrfilm", "width": SIDE, "height": SIDE, "rfilter": {"type": "box"}},
            },
            "star": {"type": "directional", "direction": [1, 0, 0], "irradiance": 1.0},
            "core": {"type": "sphere", "radius": 1.0, "bsdf": {"type": "diffuse", "reflectance": 0.0}},
            "shell": {
                "type": "sphere",
                "radius": 1.2,
                "bsdf": {"type": "null"},
                "interior": {
                    "type": "homogeneous",
                    "sigma_t": 4.0,
                    "albedo": 0.9,
                    "phase": {"type": "hg", "g": 0.6},
                },
            },
        }
    )
    across = ((np.arange(SIDE) + 0.5) / SIDE * 2 - 1) * reach
    solid_angle = (2 * reach / SIDE) ** 2 / (1 + across[:, None] ** 2 + across**2) ** 1.5
    runs = [
        (np.array(mi.render(scene, spp=SAMPLES, seed=seed))[..., 0] * solid_angle).sum()
        for seed in range(RUNS)
    ]
    return float(np.mean(runs)), float(np.std(runs, ddof=1) / np.sqrt(RUNS))


print("distance_km,offset_km,fraction,standard_error")
for distance, offset in [(1.6, 0.25), (1.6, 0.85), (4.0, 0.55), (20.0, 0.55)]:
    print("{:.0f},{:.0f},{:.5e},{:.1e}".format(1000 * distance, 1000 * offset, *light(distance, offset)))
