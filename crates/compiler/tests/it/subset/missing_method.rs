kernels!();

#[kernel]
fn run(_: u32, values: &[f32], out: &mut f32) {
    *out = values.to_vec()[0]; //~ `[f32]` has no `to_vec` in kernels | docs/callable.md
}
