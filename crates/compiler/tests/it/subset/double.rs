kernels!();

#[kernel]
fn run(i: u32, out: &mut f32) {
    *out = (i as f64).sqrt() as f32; //~ `f64` is not available in kernels | use `f32`
}
