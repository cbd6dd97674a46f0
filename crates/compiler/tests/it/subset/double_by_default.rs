kernels!();

#[kernel]
fn run(_: u32, out: &mut u32) {
    let mut time = 0.0;
    while time < 1.0 { //~ `f64` is not available in kernels | `0.5_f32`
        time += 0.1;
        *out += 1;
    }
}
