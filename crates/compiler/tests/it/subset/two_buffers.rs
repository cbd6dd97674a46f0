kernels!();

#[kernel]
fn run(i: u32, even: &[u32], odd: &[u32], out: &mut u32) {
    let values = if i % 2 == 0 { even } else { odd }; //~ does not point into the same array | choose between values
    *out = values[0];
}
