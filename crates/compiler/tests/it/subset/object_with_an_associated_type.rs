kernels!();

trait Shade {
    type Output where Self: Sized;
}

#[kernel]
fn run(i: u32, item: &raywarp_kernel::Dyn<dyn Shade>) {} //~ cannot use `dyn` with this trait | no associated types
