#!/usr/bin/env python3
"""Measures how much sooner than Mitsuba 3 raywarp reaches the same error, and prints a Markdown table.

The error is the relative mean squared error against a converged reference, averaged over seeds. raywarp
takes the most samples, a power of 2, at which the reference's own error is at most a tenth of that. Mitsuba
then takes the number of samples that comes nearest to raywarp's error, and its time is scaled by what is
left between the two. Neither time includes loading or compiling. A ratio comes with the standard error that
the seeds leave in it. The exit status is 1 if raywarp's image disagrees with a reference.

Mitsuba renders each reference that is missing, and it is kept for later runs.
"""

import argparse
import math
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import measure
from measure import figure, table

# The most that the reference's error may be, as a share of a measured one.
REFERENCE_SHARE = 0.1
MORE_SEEDS = 12
# No measured render has this seed, so none shares its noise with a reference.
REFERENCE_SEED = 1_000_000


@dataclass(frozen=True)
class Point:
    """The mean error and the median time of renders with one number of samples."""

    spp: int
    error: float
    # The standard error of that mean, as a share of it.
    uncertainty: float
    seconds: float
    # Whether most of the images agree with the reference.
    agrees: bool

    @classmethod
    def of(cls, spp: int, comparisons: list[measure.Comparison], seconds: float) -> "Point":
        errors = [comparison.relative_mse for comparison in comparisons]
        mean = statistics.mean(errors)
        agrees = 2 * sum(comparison.means_agree for comparison in comparisons) > len(comparisons)
        return cls(spp, mean, statistics.stdev(errors) / math.sqrt(len(errors)) / mean, seconds, agrees)

    def seconds_to(self, error: float) -> float:
        return self.seconds * self.error / error


@dataclass
class Trial:
    """Renders one scene at the size of its reference."""

    scene: Path
    reference: Path
    folder: Path
    options: argparse.Namespace
    seeds: int

    def make_reference(self) -> None:
        """Renders the reference with Mitsuba, in the scene's own proportions."""
        options, image = self.options, self.folder / "reference.exr"
        size = measure.render(options.raywarp, self.scene, image, device="cpu", spp=1).resolution
        width, height = map(int, size.split("x"))
        scale = math.sqrt(options.reference_pixels / (width * height))
        job = {"resolution": f"{round(width * scale)}x{round(height * scale)}", "spp": options.reference_spp}
        run = measure.render_peer(
            self.scene, image, variant=options.variant, runs=0, seed=REFERENCE_SEED, **job
        )
        self.reference.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(run.images[0], self.reference)

    def ours(self, spp: int) -> Point:
        binary, image = self.options.raywarp, self.folder / "raywarp.exr"
        job = {"resolution": measure.exr_resolution(self.reference), "device": self.options.device}
        seconds, comparisons = [], []
        for seed in range(self.seeds):
            timing = measure.render(binary, self.scene, image, is_cold=False, spp=spp, seed=seed, **job)
            seconds.append(timing.render_s)
            comparisons.append(measure.compare(binary, image, self.reference))
        return Point.of(spp, comparisons, statistics.median(seconds))

    def peer(self, spp: int, sampler: str) -> Point:
        job = {
            "spp": spp,
            "resolution": measure.exr_resolution(self.reference),
            "variant": self.options.variant,
        }
        image = self.folder / "mitsuba.exr"
        run = measure.render_peer(self.scene, image, sampler=sampler, runs=self.seeds - 1, **job)
        comparisons = [measure.compare(self.options.raywarp, image, self.reference) for image in run.images]
        return Point.of(spp, comparisons, run.seconds)

    def run(self) -> tuple[Point, list[Point]]:
        """raywarp's point, and Mitsuba's with each sampler."""
        if not self.reference.exists():
            self.make_reference()
        pilot = self.peer(64, "independent")
        least_error = pilot.error * pilot.spp / self.options.reference_spp / REFERENCE_SHARE
        ours = self.ours(self.options.most_spp)
        while ours.spp > 1 and ours.error < least_error:
            ours = self.ours(ours.spp // 2)
        # Mitsuba's stratified samplers want a square number.
        peer_spp = 4 ** max(1, round(math.log(pilot.spp * pilot.error / ours.error, 4)))
        return ours, [self.peer(peer_spp, sampler) for sampler in self.options.samplers]


def parse_arguments() -> argparse.Namespace:
    parser = measure.peer_parser(__doc__)
    add = parser.add_argument
    add("--references", type=Path, required=True, metavar="FOLDER", help="holds NAME.exr for each scene")
    add("--reference-pixels", type=int, default=36864, help="in a new reference (default: %(default)s)")
    add("--seeds", type=int, default=4, help="(default: %(default)s)")
    add(
        "--fireflies",
        nargs="*",
        default=["veach-mis"],
        metavar="NAME",
        help=f"scenes that need {MORE_SEEDS} times the seeds (default: %(default)s)",
    )
    add("--most-spp", type=int, default=512, help="the most samples for raywarp (default: %(default)s)")
    add("--samplers", nargs="+", default=["independent", "multijitter", "ldsampler"], help="Mitsuba's")
    options = measure.parse_scenes(parser)
    if options.seeds < 2:
        parser.error("--seeds must be at least 2")
    options.variant = options.variant or ("llvm_ad_rgb" if options.device == "cpu" else "cuda_ad_rgb")
    return options


def main() -> int:
    options = parse_arguments()
    rows, ratios, all_agree = [], [], True
    with tempfile.TemporaryDirectory() as folder:
        for name, scene in options.scenes.items():
            seeds = options.seeds * (MORE_SEEDS if name in options.fireflies else 1)
            trial = Trial(scene, options.references / f"{name}.exr", Path(folder), options, seeds)
            ours, peers = trial.run()
            ratios.append([peer.seconds_to(ours.error) / ours.seconds for peer in peers])
            uncertainties = [math.hypot(ours.uncertainty, peer.uncertainty) for peer in peers]
            row = [name, str(ours.spp), f"{ours.error:.2e}", figure(ours.seconds, 1e-3, 1), str(peers[0].spp)]
            row += [
                f"{ratio:.2f} ± {ratio * uncertainty:.2f}"
                for ratio, uncertainty in zip(ratios[-1], uncertainties, strict=True)
            ]
            ratios[-1].append(min(ratios[-1]))
            all_agree &= ours.agrees
            rows.append([*row, figure(ratios[-1][-1]), "" if ours.agrees else "**no**"])
            print(*rows[-1], file=sys.stderr, flush=True)
    means = [figure(statistics.geometric_mean(column)) for column in zip(*ratios, strict=True)]
    header = ["Scene", "Samples", "Error", "Time, ms", "Mitsuba's samples"]
    header += [*(f"Against `{sampler}`" for sampler in options.samplers), "Against the best", "Agrees"]
    print(table(header, [*rows, ["Geometric mean", "", "", "", "", *means]]))
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
