kernels!();

#[cfg(feature = "least")] //~ kernels cannot use `#[cfg]` | choose with a `Spec`
use std::cmp::min as choose;
#[cfg(not(feature = "least"))]
use std::cmp::max as choose;

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = choose(i, 3);
}
