kernels!();

use other_crate::LIMIT; //~ `other_crate` is not available in kernels | kernels!(..)

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = match i {
        LIMIT => 1,
        _ => 0,
    };
}
