kernels!();

struct Angle(f32);
equal_modulo_turns!(Angle);

#[kernel]
fn run(i: u32, out: &mut bool) {
    *out = Angle(i as f32) == Angle(0.0); //~ do not see how `Angle` implements `PartialEq` | derive it
}
