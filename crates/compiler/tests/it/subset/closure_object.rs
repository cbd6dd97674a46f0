kernels!();

fn apply(f: &dyn Fn(u32) -> u32) -> u32 { f(1) } //~ cannot use this `dyn` | take an `impl Trait`

#[kernel]
fn run(i: u32, out: &mut u32) {
    *out = apply(&|x| x + i);
}
