use other_crate::assert;

kernels!();

#[kernel]
fn run(i: u32) {
    assert!(i < 9); //~ a macro of your own | write a function
}
