#!/usr/bin/env python3
"""Times raywarp beside Mitsuba 3 on a folder of scenes, checks the images, and prints Markdown tables.

Both renderers get the same resolution, depth and samples, raywarp traces camera paths alone, and otherwise
both keep their defaults. Neither's time includes loading or compiling, and Mitsuba's is that of its kernels.
The exit status is 1 if a scene fails to render or an image disagrees.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import measure
from measure import Comparison, RunError, Timing, figure, table


@dataclass
class Result:
    """All that was measured on one scene."""

    name: str
    is_unconverged: bool
    timing: Timing | None = None
    peer: str | None = None
    peer_paths_per_s: float | None = None
    against_peer: Comparison | None = None
    against_reference: Comparison | None = None
    error: str | None = None

    @property
    def ratio(self) -> float | None:
        if self.timing is None or self.peer_paths_per_s is None:
            return None
        return self.timing.paths_per_s / self.peer_paths_per_s

    def agrees(self, comparison: Comparison) -> bool:
        return comparison.means_agree or (self.is_unconverged and comparison.medians_agree)

    @property
    def passed(self) -> bool:
        comparisons = filter(None, [self.against_peer, self.against_reference])
        return self.error is None and all(map(self.agrees, comparisons))


def parse_arguments() -> argparse.Namespace:
    parser = measure.peer_parser(__doc__)
    add = parser.add_argument
    add("--alone", action="store_true", help="do not run Mitsuba")
    add("--spp", type=int, default=128, help="(default: %(default)s)")
    add("--resolution", metavar="WxH", help="(default: each scene's own)")
    add("--max-depth", type=int, help="(default: each scene's own)")
    add("--roulette", help="raywarp's; `mitsuba` makes the two trace paths of the same lengths")
    add("--runs", type=int, default=3, help="timed runs, whose median counts (default: %(default)s)")
    add("--references", type=Path, metavar="FOLDER", help="also compare with the NAME.exr here")
    add(
        "--unconverged",
        nargs="*",
        default=["veach-bidir", "volumetric-caustic", "water-caustic"],
        metavar="NAME",
        help="scenes with fireflies, which may agree by block medians (default: %(default)s)",
    )
    add("--keep", type=Path, metavar="FOLDER", help="keep the images and statistics here")
    options = measure.parse_scenes(parser)
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    return options


def benchmark(result: Result, scene: Path, folder: Path, options: argparse.Namespace) -> None:
    """Fills in `result`, as far as it gets."""
    binary, image = options.raywarp, folder / f"{result.name}.exr"
    job = {"spp": options.spp, "resolution": options.resolution, "max_depth": options.max_depth}
    ours = {"device": options.device, "integrator": "path"}
    runs = [
        measure.render(binary, scene, image, True, roulette=options.roulette, **ours, **job)
        for _ in range(options.runs)
    ]
    result.timing = measure.summarise(runs)

    if not options.alone:
        variant = options.variant or ("llvm_ad_rgb" if result.timing.device == "cpu" else "cuda_ad_rgb")
        run = measure.render_peer(
            scene, folder / f"{result.name}-mitsuba.exr", variant=variant, runs=options.runs, **job
        )
        result.peer = f"Mitsuba {run.version} `{variant}`"
        result.peer_paths_per_s = run.paths / run.kernel_seconds
        result.against_peer = measure.compare(binary, image, run.images[0])

    if options.references is not None:
        reference, image = options.references / image.name, folder / f"{result.name}-converged.exr"
        size = measure.exr_resolution(reference)
        measure.render(binary, scene, image, True, spp=options.reference_spp, resolution=size, **ours)
        result.against_reference = measure.compare(binary, image, reference)


def speed_table(results: list[Result]) -> str:
    header = ["Scene", "Size", "raywarp, M paths/s", "Mitsuba, M paths/s", "Ratio", "Rays a path"]
    header += ["Cold compile, s", "Longest submission, ms", "Host, MB", "Device, MB", "Invalid paths"]
    rows = [
        [
            result.name,
            timing.resolution,
            figure(timing.paths_per_s, 1e6),
            figure(result.peer_paths_per_s, 1e6),
            figure(result.ratio),
            figure(timing.rays_per_path),
            figure(timing.compile_s),
            figure(timing.longest_submit_ms, decimals=0),
            figure(timing.host_bytes, 1e6, 0),
            figure(timing.device_bytes, 1e6, 0),
            figure(timing.invalid_paths or None, decimals=0),
        ]
        for result in results
        if (timing := result.timing)
    ]
    if ratios := [result.ratio for result in results if result.ratio]:
        rows.append(["Geometric mean", "", "", "", figure(statistics.geometric_mean(ratios))])
    return table(header, rows)


def image_table(comparisons: list[tuple[Result, Comparison]]) -> str:
    rows = (
        [
            result.name,
            f"{comparison.mean_error:+.2%}",
            f"{comparison.failed_blocks} of {comparison.blocks}",
            f"{comparison.median_error:.2%}" if result.is_unconverged else "",
            "yes" if comparison.means_agree else "by medians" if result.agrees(comparison) else "**no**",
        ]
        for result, comparison in comparisons
    )
    return table(["Scene", "Mean", "Failed blocks", "9 in 10 block medians within", "Agrees"], rows)


def report(results: list[Result], options: argparse.Namespace) -> str:
    parts = []
    if device := next((result.timing.device for result in results if result.timing), None):
        peer = next((f", beside {result.peer}" for result in results if result.peer), "")
        parts += [f"On {device}{peer}: {options.spp} samples a pixel, median of {options.runs}."]
        parts += [speed_table(results)]
    if pairs := [(result, result.against_peer) for result in results if result.against_peer]:
        parts += ["Against Mitsuba's images from the same run:", image_table(pairs)]
    if pairs := [(result, result.against_reference) for result in results if result.against_reference]:
        parts += [f"Against the references, at {options.reference_spp} samples a pixel:", image_table(pairs)]
    parts += [f"{result.name} failed: {result.error}" for result in results if result.error]
    return "\n\n".join(parts)


def main() -> int:
    options = parse_arguments()
    results = [Result(name, name in options.unconverged) for name in options.scenes]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for result in results:
            try:
                benchmark(result, options.scenes[result.name], folder, options)
            except (RunError, OSError) as error:
                result.error = str(error)
            speed = result.timing and f"{result.timing.paths_per_s / 1e6:.2f} M paths/s"
            ratio = f", {result.ratio:.2f} times the peer's" if result.ratio else ""
            print(f"{result.name}: {result.error or speed}{ratio}", file=sys.stderr, flush=True)
    print(report(results, options))
    return 0 if all(result.passed for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
