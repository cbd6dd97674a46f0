kernels!();

#[unbounded]
fn count(n: u32) -> impl Copy { //~ cannot be recursive | name the type
    if n > 0 {
        count(n - 1).clone();
    }
    n
}

#[kernel]
fn run(i: u32) {
    count(i);
}
