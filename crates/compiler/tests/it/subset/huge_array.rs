kernels!();

#[kernel]
fn run(i: u32, out: &mut u32) {
    let table = [0u32; 1 << 40]; //~ is larger than the 1048576 words | `Table`
    *out = table[i as usize];
}
