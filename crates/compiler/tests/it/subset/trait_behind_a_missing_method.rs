kernels!();

trait Root {
    fn to_be(self) -> u32;
}

impl Root for u32 {
    fn to_be(self) -> u32 {
        self / 2
    }
}

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = i.to_be(); //~ `u32` has no `to_be` in kernels | docs/callable.md
}
