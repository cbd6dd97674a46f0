// Two calls whose argument comes from a buffer.
// threads: 4
// given: 0, 1, 10, 15
// expect: 0, 1, 55, 610
// becomes: Machine
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

fn fibonacci(n: u32) -> u32 {
    if n < 2 { return n; }
    return fibonacci(n - 1) + fibonacci(n - 2);
}

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    data[id.x] = fibonacci(data[id.x]);
}
