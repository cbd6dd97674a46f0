#!/usr/bin/env python3
"""Times two raywarp binaries beside each other, compares their images, and prints a Markdown table.

The binaries take turns, with no caches, and each figure is a median. A ratio is that of `--raywarp` to
`--baseline`. "Other" is the process's time apart from rendering: loading, building, compiling and saving.
"Difference" is the relative mean squared error between the two images, as a share of that between two seeds,
so it is near 0 if only rounding differs. The exit status is 1 if a render fails or the images disagree.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import measure
from measure import Comparison, RunError, Timing, figure, table


@dataclass(frozen=True)
class Result:
    """All that was measured on one scene."""

    baseline: list[Timing]
    ours: list[Timing]
    between_binaries: Comparison
    between_seeds: Comparison

    def medians(self, name: str) -> tuple[float, float]:
        """The medians of one field of the timings, with the baseline's first."""
        baseline, ours = ([getattr(run, name) for run in runs] for runs in (self.baseline, self.ours))
        return statistics.median(baseline), statistics.median(ours)

    def ratio(self, name: str) -> float:
        baseline, ours = self.medians(name)
        return ours / baseline

    def row(self) -> list[str]:
        pairs = zip(self.baseline, self.ours, strict=True)
        ratios = [ours.paths_per_s / baseline.paths_per_s for baseline, ours in pairs]
        noise = self.between_seeds.relative_mse
        return [
            *(figure(speed, 1e6) for speed in self.medians("paths_per_s")),
            figure(self.ratio("paths_per_s"), decimals=3),
            f"{min(ratios):.3f} to {max(ratios):.3f}",
            *map(figure, self.medians("other_s")),
            f"{self.between_binaries.relative_mse / noise:.1e}" if noise else "",
            "yes" if self.between_binaries.means_agree else "**no**",
        ]


def benchmark(scene: Path, folder: Path, options: argparse.Namespace) -> Result:
    job = {name: getattr(options, name) for name in ("device", "spp", "resolution", "schedule")}
    binaries, images = [options.baseline, options.raywarp], [folder / "baseline.exr", folder / "ours.exr"]
    timings: list[list[Timing]] = [[], []]
    for run in range(options.runs):
        # Each binary goes first in every other run, so that a drift in the machine's speed favours neither.
        for side in (0, 1) if run % 2 == 0 else (1, 0):
            timings[side].append(measure.render(binaries[side], scene, images[side], **job))
    measure.render(options.raywarp, scene, folder / "reseeded.exr", seed=1, **job)
    between_binaries, between_seeds = (
        measure.compare(options.raywarp, image, images[1]) for image in (images[0], folder / "reseeded.exr")
    )
    return Result(timings[0], timings[1], between_binaries, between_seeds)


def main() -> int:
    parser = measure.scene_parser(__doc__, measure.ANY_SCENES)
    add = parser.add_argument
    add("--baseline", type=Path, required=True, help="the binary to compare with")
    add("--spp", type=int, default=128, help="(default: %(default)s)")
    add("--resolution", metavar="WxH", help="(default: each scene's own)")
    add("--schedule", help="as raywarp takes it; a fixed one makes a GPU's times steadier")
    add("--runs", type=int, default=3, help="of each binary (default: %(default)s)")
    options = measure.parse_scenes(parser)
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    options.baseline = options.baseline.resolve()

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, scene in options.scenes.items():
            try:
                results[name] = benchmark(scene, Path(folder), options)
                print(name, *results[name].row(), file=sys.stderr, flush=True)
            except (RunError, OSError) as error:
                print(f"{name} failed: {error}", file=sys.stderr, flush=True)
    if results:
        header = ["Scene", "Baseline, M paths/s", "M paths/s", "Ratio", "Ratios of the runs"]
        header += ["Baseline's other, s", "Other, s", "Difference", "Agrees"]
        mean = statistics.geometric_mean(result.ratio("paths_per_s") for result in results.values())
        rows = [[name, *result.row()] for name, result in results.items()]
        print(table(header, [*rows, ["Geometric mean", "", "", figure(mean, decimals=3)]]))
    all_agree = all(result.between_binaries.means_agree for result in results.values())
    return 0 if all_agree and len(results) == len(options.scenes) else 1


if __name__ == "__main__":
    sys.exit(main())
