//! Exponentials, logarithms, sines and cosines: a reduction of the argument, then a Taylor series whose first
//! missing term is below a float's rounding.

use std::f32::consts::{FRAC_1_PI, LN_2, LOG2_E};

use iced_x86::Code::*;
use raywarp_compiler::ir::{Op, Type};

use crate::builder::Builder;
use crate::code::V;
use crate::ops::{Negated, TO_NEAREST};

/// Past this, an exponential of either base is 0 or infinite.
const LARGEST_EXPONENT: f32 = 160.0;

/// The terms of `1 / n!` for the `n` given.
fn inverse_factorials(terms: impl Iterator<Item = u32>) -> impl Iterator<Item = f64> {
    terms.map(|n| (1..=n).map(f64::from).product::<f64>().recip())
}

impl Builder {
    /// `None` for the functions that are left to Rust.
    pub fn elementary(&mut self, op: Op, a: V, b: V) -> Option<V> {
        Some(match op {
            Op::Exp | Op::Exp2 => self.exponential(op, a),
            Op::Log | Op::Log2 => self.logarithm(op, a),
            Op::Pow => {
                let logarithm = self.logarithm(Op::Log2, a);
                let exponent = self.arithmetic(Op::Mul, logarithm, b);
                self.exponential(Op::Exp2, exponent)
            }
            Op::Sin => self.sine(a, 0.0),
            Op::Cos => self.sine(a, 0.5),
            _ => return None,
        })
    }

    fn scaled(&mut self, value: V, factor: f32) -> V {
        let factor = self.float(factor);
        self.arithmetic(Op::Mul, value, factor)
    }

    /// The polynomial with these coefficients, lowest first.
    fn polynomial(&mut self, x: V, coefficients: impl Iterator<Item = f64>) -> V {
        let coefficients = Vec::from_iter(coefficients.map(|coefficient| self.float(coefficient as f32)));
        coefficients
            .into_iter()
            .rev()
            .reduce(|sum, next| self.fused(Negated::Neither, sum, x, next))
            .unwrap_or(x)
    }

    /// `x - count * period`, with the period in two floats.
    fn reduce(&mut self, x: V, count: V, period: f64) -> V {
        [period as f32, (period - f64::from(period as f32)) as f32].into_iter().fold(x, |rest, part| {
            let part = self.float(part);
            self.fused(Negated::Product, count, part, rest)
        })
    }

    fn exponential(&mut self, op: Op, x: V) -> V {
        // A NaN passes, being the second operand.
        let (least, most) = (self.float(-LARGEST_EXPONENT), self.float(LARGEST_EXPONENT));
        let x = self.op(EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, &[least, x]);
        let x = self.op(EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae, &[most, x]);
        let doublings = if op == Op::Exp { self.scaled(x, LOG2_E) } else { x };
        let doublings = self.round(doublings, TO_NEAREST);
        let rest = if op == Op::Exp {
            self.reduce(x, doublings, std::f64::consts::LN_2)
        } else {
            let fraction = self.arithmetic(Op::Sub, x, doublings);
            self.scaled(fraction, LN_2)
        };
        let power = self.polynomial(rest, inverse_factorials(0..8));
        if self.has_masks() {
            return self.op(EVEX_Vscalefps_zmm_k1z_zmm_zmmm512b32_er, &[power, doublings]);
        }
        // In two steps, so that each factor is a normal float.
        let doublings = self.truncate(doublings);
        let one = self.word(1);
        let half = self.on_integers(Op::Shr, true, doublings, one);
        [half, self.on_integers(Op::Sub, true, doublings, half)].into_iter().fold(
            power,
            |power, doublings| {
                let biased = self.by_constant(Op::Add, doublings, 127);
                let factor = self.by_constant(Op::Shl, biased, 23);
                self.arithmetic(Op::Mul, power, factor)
            },
        )
    }

    /// The mantissa in `[0.75, 1.5)` and the exponent. For a number that has no finite logarithm, one of them is that.
    fn split(&mut self, x: V) -> (V, V) {
        if self.has_masks() {
            let mantissa = self.with(EVEX_Vgetmantps_zmm_k1z_zmmm512b32_imm8_sae, &[x], 0b1011);
            let [whole, own] =
                [x, mantissa].map(|value| self.op(EVEX_Vgetexpps_zmm_k1z_zmmm512b32_sae, &[value]));
            return (mantissa, self.arithmetic(Op::Sub, whole, own));
        }
        let (above, width) = (self.by_constant(Op::Sub, x, 0.75f32.to_bits()), self.word(23));
        let exponent = self.on_integers(Op::Shr, true, above, width);
        let mut exponent = self.convert(exponent, Type::I32, Type::F32);
        for (op, bound, special) in [
            (Op::Eq, f32::INFINITY, f32::INFINITY),
            (Op::Eq, 0.0, f32::NEG_INFINITY),
            (Op::Lt, 0.0, f32::NAN),
        ] {
            let (bound, special) = (self.float(bound), self.float(special));
            let is_special = self.comparison(op, Type::F32, x, bound);
            exponent = self.select(is_special, special, exponent);
        }
        let (fraction, is_nan) =
            (self.by_constant(Op::And, above, (1 << 23) - 1), self.comparison(Op::Ne, Type::F32, x, x));
        (
            self.by_constant(Op::Add, fraction, 0.75f32.to_bits()),
            self.on_integers(Op::Or, false, exponent, is_nan),
        )
    }

    fn logarithm(&mut self, op: Op, x: V) -> V {
        let ((mantissa, exponent), one) = (self.split(x), self.float(1.0));
        // ln m = 2 atanh((m - 1) / (m + 1))
        let [below, above] = [Op::Sub, Op::Add].map(|op| self.arithmetic(op, mantissa, one));
        let ratio = self.arithmetic(Op::Div, below, above);
        let square = self.arithmetic(Op::Mul, ratio, ratio);
        let (unit, exponent) = if op == Op::Log {
            (1.0, self.scaled(exponent, LN_2))
        } else {
            (std::f64::consts::LOG2_E, exponent)
        };
        let series = self.polynomial(square, (1..10).step_by(2).map(|n| 2.0 * unit / f64::from(n)));
        self.fused(Negated::Neither, series, ratio, exponent)
    }

    /// The sine of `x + half_turns * π`.
    fn sine(&mut self, x: V, half_turns: f32) -> V {
        let (per_radian, shift) = (self.float(FRAC_1_PI), self.float(half_turns));
        let count = self.fused(Negated::Neither, x, per_radian, shift);
        let count = self.round(count, TO_NEAREST);
        let unshifted = self.arithmetic(Op::Sub, count, shift);
        let rest = self.reduce(x, unshifted, std::f64::consts::PI);
        let square = self.arithmetic(Op::Mul, rest, rest);
        let signs = [1.0, -1.0].into_iter().cycle();
        let series = self.polynomial(
            square,
            inverse_factorials((1..14).step_by(2)).zip(signs).map(|(term, sign)| term * sign),
        );
        let (size, count) = (self.arithmetic(Op::Mul, series, rest), self.truncate(count));
        let sign = self.by_constant(Op::Shl, count, 31);
        self.on_integers(Op::Xor, false, size, sign)
    }
}
