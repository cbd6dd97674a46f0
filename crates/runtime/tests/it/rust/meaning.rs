//! Code whose meaning follows from rustc's rules for lookup, inference and guards.

use raywarp_kernel::glam::{Vec3, vec3};
use raywarp_kernel::kernel;

use super::{KERNELS, run};

fn first_above_four(a: u32, b: u32) -> u32 {
    match (a, b) {
        (v, _) | (_, v) if v > 4 => v,
        _ => 0,
    }
}

/// glam's `FloatExt` is not in scope, so this is the only `lerp`.
trait Lerp {
    fn lerp(self, to: f32, t: f32) -> f32;
}

impl Lerp for f32 {
    fn lerp(self, to: f32, t: f32) -> f32 {
        self + (to - self) * t.clamp(0.0, 1.0)
    }
}

/// `Vec3` has a `round` of its own, which wins except behind a bound.
trait Round {
    fn round(self) -> Self;
}

impl Round for Vec3 {
    fn round(self) -> Self {
        (self + 0.5).floor()
    }
}

fn by_bound<T: Round>(value: T) -> T {
    value.round()
}

struct Generation(u32);

impl Clone for Generation {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Clone)]
struct Holder(Generation);

fn is_native() -> bool {
    true
}

#[kernel]
fn resolved(zero: u32, out: &mut ([f32; 5], [u32; 4])) {
    let (x, holder) = (zero as f32, Holder(Generation(zero)));
    let (halves, third) = (vec3(x - 2.5, 0.0, 0.0), 1.0 / 3.0);
    let large = 16_777_216.0;
    *out = (
        [x.lerp(1.0, 2.0), halves.round().x, by_bound(halves).x, third as f32, (large + 1.0 - large) as f32],
        [
            first_above_four(zero, 5),
            holder.clone().0.0 + holder.0.0,
            if is_native() { 1 } else { 2 },
            (((zero as usize + 3) * 4_000_000_000) >> 32) as u32,
        ],
    );
}

#[test]
fn names_and_types_are_those_that_rustc_finds() {
    assert_eq!(run(1, resolved::call), [([1.0, -3.0, -2.0, 1.0 / 3.0, 1.0], [5, 1, 1, 2])]);
}
