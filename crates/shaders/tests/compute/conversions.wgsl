// The operands for which WGSL defines a result and other languages do not, within recursion and outside it.
// threads: 1
// given: 0, 33, 2147483648, 4294967295, 0, 0, 0, 0, 0, 0
// expect: 2147483520, 4294967040, 2147483648, 0, 2, 33, 2147483648, 0, 4294967295, 2147483520
// becomes: Loop
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

fn converted(x: f32, steps: u32) -> i32 {
    if steps == 0 { return i32(x); }
    return converted(x, steps - 1);
}

@compute @workgroup_size(1)
fn main() {
    let zero = data[0];
    let wide = data[1];
    let least = bitcast<i32>(data[2]);
    let ones = data[3];
    let huge = f32(zero) + 1e20;
    data[0] = bitcast<u32>(i32(huge));
    data[1] = vec2u(vec2f(huge)).y;
    data[2] = bitcast<u32>(i32(-huge));
    data[3] = u32(-huge);
    data[4] = (zero + 1) << wide;
    data[5] = wide / zero;
    data[6] = bitcast<u32>(least / bitcast<i32>(ones));
    data[7] = wide % zero;
    data[8] = abs(ones);
    data[9] = bitcast<u32>(converted(huge, wide));
}
