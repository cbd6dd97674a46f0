kernels!();

fn depth(n: u32) -> u32 {
    if n == 0 { 0 } else { 1 + depth(n / 2) } //~ this call makes `depth` recursive | #[unbounded]
}

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = depth(i);
}
