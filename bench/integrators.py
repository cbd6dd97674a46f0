#!/usr/bin/env python3
"""Measures how much sooner the default integrator reaches an error than `--integrator path` does.

Each renders every scene for the same time, with several seeds. The error is the mean relative squared error,
without the worst thousandth of the pixels. The ratios in brackets count all pixels, and so every firefly. The
reference is a long render by the default integrator with a seed of its own. It is kept for later runs, and
its own error counts against every entrant.

The exit status is 1 if an image of the default integrator has another mean than the reference.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import measure
from measure import figure, table

REFERENCE_SEED = 1_000_000
# The most by which the mean of a short render may differ from the reference's.
MEAN_TOLERANCE = 0.05


def main() -> int:
    parser = measure.scene_parser(__doc__, measure.ANY_SCENES)
    add = parser.add_argument
    add("--references", type=Path, required=True, metavar="FOLDER", help="holds NAME.exr for each scene")
    add("--resolution", default="256x256", help="of a new reference (default: %(default)s)")
    add("--seconds", type=float, default=2.0, help="for each render (default: %(default)s)")
    add("--reference-seconds", type=float, default=40.0, help="(default: %(default)s)")
    add("--seeds", type=int, default=2, help="(default: %(default)s)")
    add("--environment", type=Path, metavar="FILE", help="lights every scene")
    add("--before", type=Path, metavar="BINARY", help="an earlier raywarp, to compare with its defaults too")
    options = measure.parse_scenes(parser)
    entrants = [(options.raywarp, None), (options.raywarp, "path")]
    entrants += [(options.before.resolve(), None)] if options.before else []

    rows, all_agree = [], True
    options.references.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder) / "image.exr"
        for name, scene in options.scenes.items():
            reference, job = (
                options.references / f"{name}.exr",
                {"device": options.device, "environment": options.environment},
            )
            if not reference.exists():
                long = {"time": f"{options.reference_seconds}s", "resolution": options.resolution}
                measure.render(options.raywarp, scene, reference, False, seed=REFERENCE_SEED, **job, **long)
            job |= {"resolution": measure.exr_resolution(reference), "time": f"{options.seconds}s"}
            # The product of error and time, whole and trimmed, for each entrant.
            products: list[list[float]] = []
            for binary, integrator in entrants:
                by_seed = []
                for seed in range(options.seeds):
                    timing = measure.render(
                        binary, scene, image, False, integrator=integrator, seed=seed, **job
                    )
                    comparison = measure.compare(options.raywarp, image, reference)
                    errors = comparison.relative_mse, comparison.trimmed_relative_mse
                    by_seed.append([error * timing.render_s for error in errors])
                    all_agree &= bool(products) or abs(comparison.mean_error) < MEAN_TOLERANCE
                products.append([statistics.mean(column) for column in zip(*by_seed, strict=True)])
            (whole, trimmed), *others = products
            gains = [f"{figure(other[1] / trimmed)} ({figure(other[0] / whole)})" for other in others]
            rows.append([name, f"{trimmed / options.seconds:.2e}", *gains])
            print(*rows[-1], file=sys.stderr, flush=True)
    print(table(["Scene", "Error", "Against `path`", "Against the earlier one"][: len(entrants) + 1], rows))
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
