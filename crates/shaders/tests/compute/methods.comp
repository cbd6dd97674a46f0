#version 430
// Two functions on one struct call each other, with no prototypes, `inout`, `out`, and a call behind `&&`.
// threads: 1
// given: 6, 0, 0, 0
// expect: 6, 8, 16, 9
// becomes: Machine, Machine
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Data { uint data[]; };
struct Walk { uint value; int steps; };

void halve(inout Walk walk, out uint peak) {
    uint here = walk.value;
    walk.value /= 2u;
    advance(walk, peak);
    peak = max(peak, here);
}

void advance(inout Walk walk, out uint peak) {
    peak = 1u;
    if (walk.value == 1u) return;
    walk.steps++;
    if (walk.value % 2u == 1u) {
        walk.value = 3u * walk.value + 1u;
        advance(walk, peak);
    } else halve(walk, peak);
}

uint calls = 2u;
bool descends(uint n) { calls++; return n > 0u && descends(n - 1u) && descends(0u) == false; }

void main() {
    Walk walk = Walk(data[0], 0);
    advance(walk, data[2]);
    data[1] = walk.steps;
    data[3] = descends(data[0]) ? 0u : calls;
}
