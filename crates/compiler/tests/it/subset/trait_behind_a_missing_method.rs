kernels!();

trait Root {
    fn isqrt(self) -> u32;
}

impl Root for u32 {
    fn isqrt(self) -> u32 {
        self / 2
    }
}

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = i.isqrt(); //~ `u32` has no `isqrt` in kernels | docs/kernels.md
}
