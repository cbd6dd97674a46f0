kernels!();

#[kernel]
fn run(_: u32, out: &mut glam::Vec3) {
    *out = out.slerp(glam::Vec3::X, 0.5); //~ `Vec3` has no `slerp` in kernels | docs/kernels.md
}
