"""Lowering and running shaders."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from raywarp import FileError, InputError, Shader, ShaderError

FIBONACCI = """
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
fn fibonacci(n: u32) -> u32 {
    if n < 2 { return n; }
    return fibonacci(n - 1) + fibonacci(n - 2);
}
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    words[id.x] = fibonacci(words[id.x]);
}"""
MOVE = """#version 450
layout(local_size_x = 4) in;
struct Particle { vec3 position; int age; };
layout(binding = 2) buffer Particles { Particle particles[]; };
layout(push_constant) uniform Step { vec3 velocity; int ticks; };
void main() {
    uint index = 2 * gl_GlobalInvocationID.y + gl_GlobalInvocationID.x;
    particles[index].position += velocity;
    particles[index].age += ticks;
}"""


def test_lowering_is_the_commands(command: Callable[[str], None], tmp_path: Path) -> None:
    (tmp_path / "f.wgsl").write_text(FIBONACCI)
    command("lower f.wgsl -o f.spv --max-depth 20 --status 1:3")
    lowered = Shader.load(tmp_path / "f.wgsl").lower("spv", max_depth=20, status=(1, 3))
    assert (lowered.code, lowered.status) == ((tmp_path / "f.spv").read_bytes(), (1, 3))
    [cycle] = lowered.cycles
    assert (cycle.functions, cycle.line, cycle.became) == (["fibonacci"], 5, "a stack machine")
    assert Shader(Shader(FIBONACCI).lower("wgsl").text).lower("hlsl").cycles == []


def test_a_run_copies_buffers_of_any_stride_and_byte_order(gpu: str) -> None:
    numbers = np.array([[10, 20], [1, 7]], ">u4").T
    for device in ["cpu", gpu]:
        result = Shader(FIBONACCI).run(4, {"words": numbers}, device=device)["words"]
        assert_array_equal(result, np.array([[55, 1], [6765, 13]], np.uint32), strict=True)
    assert numbers[0, 0] == 10


def test_records_grids_and_values() -> None:
    particles = np.zeros(4, [("position", "f4", 3), ("age", "i4")])
    values = {"velocity": np.array([0.1, -2, 3e10]), "ticks": -3.0}
    moved = Shader(MOVE, "comp").run((2, 2), {2: particles}, values=values, device="cpu")[2]
    assert_array_equal(moved["position"], np.float32([[0.1, -2, 3e10]] * 4))
    assert moved["age"].tolist() == [-3] * 4


def test_errors() -> None:
    shader, words = Shader(FIBONACCI), np.zeros(2, np.uint32)
    with pytest.raises(ShaderError, match="fibonaci") as caught:
        Shader(FIBONACCI.replace("+ fibonacci", "+ fibonaci"))
    assert caught.value.line == 5
    with pytest.raises(ShaderError) as caught:
        shader.run(3, {"words": words}, device="cpu")
    assert caught.value.line == 8
    with pytest.raises(FileError):
        Shader.load("missing.wgsl")
    for call, message in [
        (lambda: shader.run(2, {"words": np.arange(2.0)}), "32-bit numbers"),
        (lambda: shader.run(2, {"wards": words}), "wards"),
        (lambda: shader.run(-2, {"words": words}), "threads is -2"),
        (lambda: shader.lower("exe"), "none of spv"),
        (lambda: Shader("", "wgsl"), "no entry point"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_macros_includes_and_spirv(tmp_path: Path) -> None:
    (tmp_path / "words.glsl").write_text("layout(binding = 0) buffer Words { uint words[]; };")
    source = """#version 450
    #include "words.glsl"
    void main() { for (uint i = 0; i < words[0]; i++) words[1] += STEP; }"""
    shader = Shader(source, "comp", defines={"STEP": 7}, include=[tmp_path])
    compiled = Shader(shader.lower("spv").code)
    assert compiled.run(1, {"words": np.uint32([3, 0])}, device="cpu")["words"].tolist() == [3, 21]
    suspension = compiled.lower("spv", suspend=True).suspension
    assert suspension is not None
    assert (suspension.binding, suspension.size(10)) == ((0, 1), 1024 + 10 * suspension.thread_bytes)


def test_images_and_padding() -> None:
    source = """#version 450
    uniform sampler2D picture;
    layout(binding = 1) buffer Colours { vec3 colours[]; };
    void main() { colours[0] = texture(picture, vec2(0.5)).rgb; }"""
    shader, picture = Shader(source, "comp"), np.float32([[[0, 2, 4], [2, 4, 8]]])
    buffers = {"picture": picture, "colours": np.zeros((4, 4), np.float32)}
    for sampling, expected in [("linear", [1, 3, 6, 0]), ("nearest", [2, 4, 8, 0])]:
        results = shader.run(1, buffers, values={"picture": sampling}, device="cpu")
        assert results["colours"][0].tolist() == expected
    with pytest.raises(InputError, match="its elements have 3 words, and the shader's have 4"):
        shader.run(1, buffers | {"colours": np.zeros((4, 3), np.float32)}, device="cpu")
