kernels!();

#[kernel]
fn run(i: u32) {
    format!("é {i}"); //~ kernels cannot use the macro `format!` | is_native()
}
