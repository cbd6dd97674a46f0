kernels!();

#[kernel]
fn run(i: u32, out: &mut u32) {
    #[cfg(feature = "twice")] //~ kernels cannot use `#[cfg]` | `Spec`
    let i = 2 * i;
    *out = i;
}
