kernels!();

macro_rules! matches {
    ($value:expr, $pattern:pat) => {
        true
    };
}

#[kernel]
fn run(i: u32, out: &mut bool) {
    *out = matches!(i, 1); //~ a macro of your own | write a function
}
