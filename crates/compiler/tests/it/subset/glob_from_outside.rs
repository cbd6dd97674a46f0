use crate::host::*;

kernels!();

#[kernel]
fn run(i: u32, out: &mut f32) {
    *out = i as f32 * PI; //~ `PI` is not available in kernels | import it in this file
}
