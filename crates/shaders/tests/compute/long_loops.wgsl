// Some software drivers end loops silently after 65,535 iterations.
// threads: 1
// given: 300, 0
// expect: 300, 90000
// only run
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(1)
fn main() {
    for (var i = 0u; i < data[0]; i++) {
        for (var j = 0u; j < data[0]; j++) { data[1] += 1; }
    }
}
