kernels!();

trait Shade {
    fn shade(&self) -> u32 { 1 }
}
struct Flat;
struct Toon;
impl Shade for Flat {}
impl Shade for Toon {}

#[kernel]
fn run(i: u32, out: &mut u32) {
    let item: &dyn Shade = if i == 0 { &Flat } else { &Toon }; //~ a `Flat` on one path and to a `Toon` | in each branch
    *out = item.shade();
}
