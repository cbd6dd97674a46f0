kernels!();

fn host_only() -> String {
    format!("{}", 1.0f64)
}

#[kernel]
fn run(i: u32, out: &mut u32) {
    let mut values = Vec::new(); //~ `Vec` is not available in kernels | there is no heap
    values.push(i);
    *out = values[0];
}
