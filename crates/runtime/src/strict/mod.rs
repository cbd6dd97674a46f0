//! Strict floats: makes every device round a kernel's `f32` arithmetic as IEEE 754 says, and so as rustc's code does.

#[allow(dead_code, reason = "only the kernel compiler calls these, and the tests")]
mod ieee;

use std::sync::LazyLock;

use raywarp_compiler::ir::Module;
use raywarp_compiler::{Diagnostic, passes, rust};

use crate::Error;

/// The source of the operations, on which a strict kernel's IR depends.
pub(crate) fn source() -> rust::Library {
    crate::link::library(&ieee::KERNELS)
}

/// Replaces each operation on floats that [`ieee`] has by a call of that.
pub(crate) fn make_strict(module: &mut Module) -> Result<(), Error> {
    static LIBRARY: LazyLock<Result<Module, Diagnostic>> = LazyLock::new(|| {
        let entry = rust::Entry::new(ieee::KERNELS.module, "every_operation");
        rust::compile_with_markers(&source(), &entry)
    });
    let library = LIBRARY.as_ref().map_err(|error| Error::compile(error.clone()))?;
    passes::call_for_floats(module, library);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::ieee;

    #[test]
    fn every_operation_agrees_with_the_processor() {
        let mut state = 1_u64;
        let mut random = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 32) as u32
        };
        // Exponents cluster at the ends of the range and at 1, and significands end in runs of like bits.
        let mut float = move || {
            let exponent =
                [0, 0, 1, 254, 255, 64, 115 + random() % 24, 127, random() % 256][random() as usize % 9];
            let fraction = [
                0,
                random(),
                random() << (random() % 24),
                !(random() << (random() % 24)),
                random() >> (random() % 32),
            ];
            f32::from_bits(random() & 1 << 31 | exponent << 23 | fraction[random() as usize % 5] & 0x7f_ffff)
        };
        for case in 0..1_000_000 {
            let (a, b) = (float(), float());
            let c = if case % 4 == 0 { -(a * b) } else { float() };
            let mut found = ([a, b, c], [0.0; 18], [false; 4]);
            ieee::every_operation(0, &mut found);
            let arithmetic =
                [a + b, a - b, a * b, a / b, a % b, a.mul_add(b, c), a.sqrt(), 1.0 / a.sqrt(), -a, a.abs()];
            let exact = arithmetic.into_iter().chain([a.floor(), a.ceil(), a.trunc(), a.round_ties_even()]);
            for (position, (expected, found)) in exact.zip(found.1).enumerate() {
                let agrees = expected.to_bits() == found.to_bits() || expected.is_nan() && found.is_nan();
                assert!(
                    agrees,
                    "operation {position} of {a:e}, {b:e}, {c:e} gives {found:e}, not {expected:e}"
                );
            }
            let numbers = [a, b].map(|x| if x.is_nan() { f32::NAN } else { x });
            let extremes = [
                numbers[0].min(numbers[1]),
                numbers[0].max(numbers[1]),
                if a < b { a } else { b },
                if a > b { a } else { b },
            ];
            assert!(
                extremes.iter().zip(&found.1[14..]).all(|(x, y)| x == y || x.is_nan() && y.is_nan()),
                "{a:e}, {b:e}"
            );
            assert_eq!(found.2, [a == b, a != b, a < b, a <= b], "{a:e}, {b:e}");
        }
    }
}
