"""What the benchmarks share: their options, running raywarp and Mitsuba, and printing tables."""

import argparse
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

# Without raywarp's and the drivers' caches, every run pays for its compilation.
COLD = {"RAYWARP_CACHE": "off", "__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}

# The files in a folder that are scenes. Of two with one name, the one that matches a later pattern counts.
MITSUBA_SCENES = ["*.xml", "*/scene.xml"]
ANY_SCENES = ["*.glb", "*.pbrt", "*/scene*.pbrt", *MITSUBA_SCENES]


class RunError(Exception):
    """A program failed. The message is the last line that it wrote."""


@dataclass(frozen=True)
class Timing:
    """One raywarp render, or the summary of several. The optional figures exist only on a GPU."""

    device: str
    resolution: str
    spp: int
    render_s: float
    # The rest of the process's time.
    other_s: float
    paths_per_s: float
    rays_per_path: float
    invalid_paths: int
    host_bytes: int
    compile_s: float | None
    longest_submit_ms: float | None
    device_bytes: int | None


@dataclass(frozen=True)
class Comparison:
    """The output of `raywarp compare`."""

    means_agree: bool
    mean_error: float
    blocks: int
    failed_blocks: int
    medians_agree: bool
    median_error: float
    relative_mse: float
    trimmed_relative_mse: float


@dataclass(frozen=True)
class PeerRun:
    """Mitsuba's renders of one job, each with its own seed, and the median of their times."""

    version: str
    paths: int
    seconds: float
    # Without the time in which Dr.Jit traces the renderer.
    kernel_seconds: float
    images: list[Path]


def scene_parser(description: str | None, patterns: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    parser.set_defaults(patterns=patterns)
    add("folder", type=Path, help=f"holds the scenes, as {' or '.join(patterns)}")
    add("--scenes", nargs="+", metavar="NAME", help="only these scenes")
    add("--device", default="auto", help="as raywarp takes it (default: %(default)s)")
    add("--raywarp", type=Path, default=Path(__file__).resolve().parents[1] / "target/release/raywarp")
    return parser


def peer_parser(description: str | None) -> argparse.ArgumentParser:
    """A `scene_parser` for a benchmark beside Mitsuba."""
    parser = scene_parser(description, MITSUBA_SCENES)
    add = parser.add_argument
    add("--variant", help="Mitsuba's (default: llvm_ad_rgb on the CPU, cuda_ad_rgb on a GPU)")
    add("--reference-spp", type=int, default=16384, help="the references' samples (default: %(default)s)")
    return parser


def parse_scenes(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The options of a `scene_parser`, with `scenes` as each name's file."""
    options = parser.parse_args()
    found = {
        path.parent.name if "/" in pattern else path.stem: path
        for pattern in options.patterns
        for path in options.folder.glob(pattern)
    }
    if missing := [name for name in options.scenes or [] if name not in found]:
        parser.error(f"{options.folder} has no scene named {', '.join(missing)}")
    if not found:
        parser.error(f"{options.folder} has no scenes")
    if not options.raywarp.is_file():
        parser.error(f"{options.raywarp} does not exist: run `cargo build --release`, or give --raywarp")
    options.raywarp = options.raywarp.resolve()
    options.scenes = {name: found[name] for name in options.scenes or sorted(found)}
    return options


def execute(command: list[str], environment: dict[str, str] | None = None) -> tuple[Any, int]:
    """The JSON that a command prints, if any, and its peak memory in bytes."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env=os.environ | (environment or {})
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        text, messages = output.read(), errors.read().strip().splitlines()
    # `raywarp compare` reports a difference with both a result and a failing status.
    if process.returncode != 0 and not text.startswith("{"):
        raise RunError(messages[-1] if messages else f"{command[0]} ended with {process.returncode}")
    return json.loads(text or "null"), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def flags(**values: object) -> list[str]:
    """Command-line flags for the values that are not None."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None]


def render(binary: Path, scene: Path, image: Path, is_cold: bool = True, **options: object) -> Timing:
    """Renders a scene once with raywarp, by default with no caches."""
    stats_file, start = image.with_suffix(".json"), time.perf_counter()
    _, host_bytes = execute(
        [str(binary), "render", str(scene), *flags(output=image, stats=stats_file, **options)],
        COLD if is_cold else None,
    )
    seconds, stats = time.perf_counter() - start, json.loads(stats_file.read_text(encoding="utf-8"))
    return Timing(
        device=stats["device"],
        resolution=f"{stats['width']}x{stats['height']}",
        spp=stats["spp"],
        render_s=stats["render_s"],
        other_s=seconds - stats["render_s"],
        paths_per_s=stats["paths"] / stats["render_s"],
        rays_per_path=stats["rays"] / stats["paths"],
        invalid_paths=stats["invalid_paths"],
        host_bytes=host_bytes,
        compile_s=stats.get("compile_s"),
        longest_submit_ms=stats.get("longest_submit_ms"),
        device_bytes=stats.get("peak_device_bytes"),
    )


def summarise(runs: list[Timing]) -> Timing:
    """The median speed of some runs, with the worst of their costs."""
    worst: dict[str, Any] = {
        name: max((value for run in runs if (value := getattr(run, name)) is not None), default=None)
        for name in ("invalid_paths", "host_bytes", "compile_s", "longest_submit_ms", "device_bytes")
    }
    speed = statistics.median(run.paths_per_s for run in runs)
    return replace(runs[0], paths_per_s=speed, **worst)


def render_peer(scene: Path, image: Path, **options: object) -> PeerRun:
    """Renders a scene with Mitsuba. The images are named after `image`."""
    script = Path(__file__).with_name("peer.py")
    result, _ = execute([sys.executable, str(script), str(scene), *flags(output=image, **options)])
    return PeerRun(**result | {"images": list(map(Path, result["images"]))})


def compare(binary: Path, image: Path, reference: Path) -> Comparison:
    """Tests an image against a reference."""
    result, _ = execute([str(binary), "compare", str(image), str(reference)])
    return Comparison(**{name: result[name] for name in Comparison.__dataclass_fields__})


def exr_resolution(path: Path) -> str:
    """The size of an OpenEXR image, from its header."""
    _, found, rest = path.read_bytes().partition(b"dataWindow\0box2i\0")
    if not found:
        raise RunError(f"{path} is not an OpenEXR file")
    _, left, top, right, bottom = struct.unpack_from("<5i", rest)
    return f"{right - left + 1}x{bottom - top + 1}"


def figure(value: float | None, unit: float = 1, decimals: int = 2) -> str:
    return "" if value is None else f"{value / unit:.{decimals}f}"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    """A Markdown table, without the columns that are empty."""
    body = [row + [""] * (len(header) - len(row)) for row in rows]
    columns = [i for i in range(len(header)) if any(row[i] for row in body)]
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *body]
    return "\n".join("| " + " | ".join(line[i].replace("|", "\\|") for i in columns) + " |" for line in lines)
