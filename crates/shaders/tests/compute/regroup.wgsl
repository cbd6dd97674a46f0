// The steps of the Collatz sequence, with an array that moves with its thread.
// threads: 4
// given: 6, 7, 1, 27
// expect: 2006, 5011, 0, 41070
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

fn step(n: u32) -> u32 {
    regroup(n % 2);
    if n % 2 == 0 { return n / 2; }
    return 3 * n + 1;
}

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var counts: array<u32, 40>;
    for (var n = data[id.x]; n != 1; n = step(n)) { counts[n % 2] += 1; }
    data[id.x] = 1000 * counts[1] + counts[0];
}
