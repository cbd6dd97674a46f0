"""Times Mitsuba 3 on one scene, and prints the result as JSON.

The benchmarks start this in a process of its own, so that Mitsuba's memory is gone before raywarp runs.
"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

import drjit as dr
import mitsuba as mi


def load(path: Path, resolution: str | None, max_depth: int | None, sampler: str | None) -> Any:
    """Loads a scene of any version, with its film size, depth and sampler replaced where they are given."""
    mi.file_resolver().prepend(str(path.resolve().parent))
    config = mi.parser.ParserConfig(mi.variant())
    state = mi.parser.parse_file(config, str(path))
    mi.parser.transform_all(config, state)
    for node in state.nodes:
        if node.type == mi.ObjectType.Film and resolution is not None:
            node.props["width"], node.props["height"] = map(int, resolution.split("x"))
        if node.type == mi.ObjectType.Integrator and max_depth is not None:
            node.props["max_depth"] = max_depth
        if node.type == mi.ObjectType.Sampler and sampler is not None:
            node.props.set_plugin_name(sampler)
    return mi.parser.instantiate(config, state)


def render(scene: Any, spp: int, seed: int) -> tuple[Any, float, float]:
    """An image, the seconds until it was complete on the device, and the seconds of its kernels.

    The first time also has Dr.Jit's tracing, which recurs in every render and grows with the instances.
    """
    start = time.perf_counter()
    image = mi.render(scene, spp=spp, seed=seed)
    dr.eval(image)
    dr.sync_thread()
    seconds = time.perf_counter() - start
    return image, seconds, sum(kernel["execution_time"] for kernel in dr.kernel_history()) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--variant", required=True)
    parser.add_argument("--spp", type=int, required=True)
    parser.add_argument("--runs", type=int, required=True)
    parser.add_argument("--seed", type=int, default=1, help="of the first render")
    parser.add_argument("--resolution")
    parser.add_argument("--max-depth", type=int)
    parser.add_argument("--sampler")
    options = parser.parse_args()

    mi.set_variant(options.variant)
    mi.set_log_level(mi.LogLevel.Error)
    scene = load(options.scene, options.resolution, options.max_depth, options.sampler)
    dr.set_flag(dr.JitFlag.KernelHistory, True)
    # The first render compiles the kernels, so its time counts only if there is no other.
    images = [
        str(options.output.with_stem(f"{options.output.stem}-{run}")) for run in range(1 + options.runs)
    ]
    times = []
    for run, name in enumerate(images):
        image, *both = render(scene, options.spp, seed=options.seed + run)
        mi.Bitmap(image[:, :, :3]).write(name)
        times.append(both)
    seconds, kernel_seconds = map(statistics.median, zip(*(times[1:] or times), strict=True))
    result = {"version": mi.__version__, "paths": image.shape[0] * image.shape[1] * options.spp}
    print(json.dumps(result | {"seconds": seconds, "kernel_seconds": kernel_seconds, "images": images}))


if __name__ == "__main__":
    main()
