"""Threads, signals and forks. Each job here would run for hours if it were not stopped."""

import doctest
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import raywarp
from numpy.testing import assert_array_equal
from raywarp import Scene, Shader, eclipse

SPIN = """
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(1) fn main() { while words[0] == 0 { words[1] += 1; } }"""

Job = Callable[[Callable[[float], object]], object]
JOBS: dict[str, Job] = {
    "render": lambda progress: Scene.smallpt().render(
        2**31, resolution=(64, 48), device="cpu", progress=progress
    ),
    "shader": lambda progress: Shader(SPIN).run(
        1, {0: np.zeros(2, np.uint32)}, device="cpu", progress=progress
    ),
    "gather": lambda progress: eclipse.profile(
        4e5, np.arange(400, 700), paths=2**22, device="cpu", progress=progress
    ),
    "photons": lambda progress: eclipse.profile(4e5, photons=1e11, device="cpu", progress=progress),
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_another_thread_runs_and_ctrl_c_stops_the_job(job: Job) -> None:
    # `list.append` runs no bytecode, so the other thread can get the interpreter only if the job gives it up.
    reports: list[float] = []
    ended = threading.Event()

    def interrupt() -> None:
        while not reports and not ended.wait(0.01):
            pass
        if not ended.is_set():
            signal.raise_signal(signal.SIGINT)

    # A shell starts background jobs with the signal ignored.
    old_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            job(reports.append)
    finally:
        ended.set()
        signal.signal(signal.SIGINT, old_handler)


def test_a_callback_stops_a_render_and_the_scene_lives_on() -> None:
    scene = Scene.smallpt()
    before = scene.render(1, resolution=(8, 8), device="cpu")
    with pytest.raises(ZeroDivisionError):
        scene.render(2**31, resolution=(64, 48), device="cpu", progress=lambda _: 1 / 0)
    with pytest.raises(RuntimeError, match="borrowed"):
        scene.render(2**31, resolution=(64, 48), device="cpu", progress=lambda _: scene.add_sun((0, 1, 0), 1))
    assert_array_equal(scene.render(1, resolution=(8, 8), device="cpu"), before)


def test_threads_share_a_scene() -> None:
    scene = Scene.smallpt()

    def render(seed: int) -> np.ndarray:
        return scene.render(2, resolution=(16, 12), seed=seed, device="cpu")

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(render, range(8))), [render(seed) for seed in range(8)])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_fork_is_refused_and_does_not_hang() -> None:
    program = """
import os, raywarp
scene = raywarp.Scene.smallpt()
scene.render(1, resolution=(8, 8), device="scalar")
if os.fork() == 0:
    try:
        scene.render(1, resolution=(8, 8), device="scalar")
    except raywarp.DeviceError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()"""
    assert "spawn" in subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)


def test_the_packages_example() -> None:
    assert doctest.testmod(raywarp)[:2] == (0, 2)
