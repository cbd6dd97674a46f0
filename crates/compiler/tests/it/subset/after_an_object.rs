use raywarp_kernel::{Dyn, DynList};
kernels!();

trait Shade {
    fn shade(&self, x: u32) -> Option<u32>;
}

fn narrow(x: u32) -> u32 {
    x as u128 as u32 //~ `u128` is not available | use two `u64`s
}

#[kernel]
fn run(i: u32, one: &Dyn<dyn Shade>, many: &DynList<dyn Shade>, out: &mut u32) {
    if let Some(x) = one.get().shade(i) {
        many.with(1, |item| *out = item.shade(x).map_or(0, narrow));
    }
}
