// A tail call and a linear recursion, far deeper than any stack.
// threads: 1
// given: 5000, 0, 0
// expect: 5000, 12502500, 10000
// becomes: Loop, Accumulated
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

fn triangle(n: u32, sum: u32) -> u32 {
    if n == 0 { return sum; }
    return triangle(n - 1, sum + n);
}

fn linear(n: u32) -> vec2f {
    if n == 0 { return vec2f(); }
    return vec2f(2, 1) + vec2f(1, 0.5) * linear(n - 1);
}

@compute @workgroup_size(1)
fn main() {
    data[1] = triangle(data[0], 0);
    data[2] = u32(linear(data[0]).x);
}
