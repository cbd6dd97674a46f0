kernels!();

trait Weight {
    fn weight(&self) -> u32 {
        1
    }
}

impl Weight for u32 {
    heavy!();
}

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = i.weight(); //~ a macro in the `impl` may override this | write the members
}
