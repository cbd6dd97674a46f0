kernels!();

struct Generation(u32);
count_clones!(Generation);

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = (Generation(i),).clone().0.0; //~ do not see how `Generation` implements `Clone` | derive it
}
