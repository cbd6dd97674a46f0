kernels!();

#[kernel]
fn run(i: u32) {
    println!("é {i}"); //~ kernels cannot use the macro `println!` | is_native()
}
