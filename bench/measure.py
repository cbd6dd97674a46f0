"""Runs raywarp and Mitsuba, and collects what they report."""

import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

# Without the drivers' shader caches, every run pays for its compilation.
COLD = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}


class RunError(Exception):
    """A program failed. The message is the last line that it wrote."""


@dataclass(frozen=True)
class Timing:
    """One raywarp render, or the summary of several. The optional figures exist only on a GPU."""

    device: str
    resolution: str
    spp: int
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


def render(binary: Path, scene: Path, image: Path, **options: object) -> Timing:
    """Renders a scene once with raywarp."""
    stats_file = image.with_suffix(".json")
    _, host_bytes = execute(
        [str(binary), "render", str(scene), *flags(output=image, stats=stats_file, **options)], COLD
    )
    stats = json.loads(stats_file.read_text(encoding="utf-8"))
    return Timing(
        device=stats["device"],
        resolution=f"{stats['width']}x{stats['height']}",
        spp=stats["spp"],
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


def render_peer(scene: Path, image: Path, **options: object) -> tuple[str, float]:
    """Renders a scene with Mitsuba, and gives its version and its paths a second."""
    script = Path(__file__).with_name("peer.py")
    result, _ = execute([sys.executable, str(script), str(scene), *flags(output=image, **options)])
    return result["version"], result["paths_per_s"]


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
