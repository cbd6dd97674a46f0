"""Fixtures. A test that lacks something is skipped, unless RAYWARP_NO_SKIP is set."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import raywarp

# Compiled kernels stay out of the user's cache.
os.environ.setdefault("RAYWARP_CACHE", "off")


def skip(missing: str) -> None:
    (pytest.fail if "RAYWARP_NO_SKIP" in os.environ else pytest.skip)(f"it needs {missing}")


@pytest.fixture(scope="session")
def gpu() -> str:
    """The name of a GPU, be it a software adapter."""
    names = [device.name for device in raywarp.devices() if device.kind != "CPU"]
    if not names:
        skip("a GPU")
    return names[0]


@pytest.fixture
def command(tmp_path: Path) -> Callable[[str], None]:
    """Runs the `raywarp` command in `tmp_path`."""
    if not shutil.which("raywarp"):
        skip("the raywarp command on PATH")

    def run(line: str) -> None:
        subprocess.run(["raywarp", *line.split()], cwd=tmp_path, check=True)

    return run
