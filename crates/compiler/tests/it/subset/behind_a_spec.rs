use raywarp_kernel::Spec;

kernels!();

#[kernel]
fn run(i: u32, is_on: Spec<bool>, out: &mut u32) {
    if is_on.0 {
        *out = unsafe { i.unchecked_add(1) }; //~ kernels cannot use `unsafe` | is_native()
    }
}
