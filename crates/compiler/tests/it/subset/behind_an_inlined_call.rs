kernels!();

fn narrow(x: u32) -> u32 {
    x as u128 as u32 //~ `u128` is not available | use two `u64`s
}

#[unbounded]
fn outlined(x: u32) -> u32 {
    narrow(x)
}

fn inlined(x: u32) -> u32 {
    outlined(x)
}

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = inlined(i);
}
