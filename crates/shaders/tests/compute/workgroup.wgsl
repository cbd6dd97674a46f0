// A reduction with barriers in a loop, over values that recursion computes. Signed atomics too.
// threads: 8
// given: 0, 0
// expect: 5914, 4294967289
// becomes: Accumulated
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> partial: array<u32, 8>;
var<workgroup> lowest: atomic<i32>;

fn factorial(n: u32) -> u32 {
    if n == 0 { return 1; }
    return n * factorial(n - 1);
}

@compute @workgroup_size(4, 2)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(local_invocation_id) id: vec3u) {
    partial[lane] = factorial(id.x + 4 * id.y);
    atomicStore(&lowest, 5);
    workgroupBarrier();
    atomicMin(&lowest, -i32(lane));
    for (var half = 4u; half > 0; half /= 2) {
        workgroupBarrier();
        if lane < half { partial[lane] += partial[lane + half]; }
    }
    let sum = workgroupUniformLoad(&partial[0]);
    if lane == 3 {
        data[0] = sum;
        data[1] = bitcast<u32>(atomicLoad(&lowest));
    }
}
