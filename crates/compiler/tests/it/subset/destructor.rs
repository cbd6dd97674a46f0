kernels!();

struct Guard<'a>(&'a mut u32);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        *self.0 += 1;
    }
}

#[kernel]
fn run(_: u32, out: &mut u32) {
    let _guard = Guard(out); //~ kernels cannot hold a `Guard`, which has `Drop` | call a method
}
