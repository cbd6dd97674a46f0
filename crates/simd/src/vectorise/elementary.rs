//! Exponentials, logarithms, sines and cosines. Each reduces the range of its argument, and then sums a
//! Taylor series whose first missing term is below a float's rounding error.

use std::f32::consts::{FRAC_1_PI, LN_2, LOG2_E};

use raywarp_compiler::ir::{Op as IrOp, Type};

use super::Vectoriser;
use crate::vector::Sign::Signed;
use crate::vector::{FloatOp, IntegerOp, Rounding, Value};

/// For an argument of greater magnitude, an exponential of either base is 0 or infinite.
const LARGEST_EXPONENT: f32 = 160.0;

/// The width of a float's fraction, and the bias of its exponent.
const FRACTION_BITS: u32 = 23;
const EXPONENT_BIAS: u32 = 127;

/// `1 / n!` for each of these `n`.
fn inverse_factorials(terms: impl Iterator<Item = u32>) -> impl Iterator<Item = f64> {
    terms.map(|n| (1..=n).map(f64::from).product::<f64>().recip())
}

impl Vectoriser<'_> {
    /// `op(operands)`, or `None` for a function that is left to Rust.
    pub(super) fn elementary(&mut self, op: IrOp, operands: &[Value]) -> Option<Value> {
        let x = operands[0];
        Some(match op {
            IrOp::Exp | IrOp::Exp2 => self.exponential(op, x),
            IrOp::Log | IrOp::Log2 => self.logarithm(op, x),
            IrOp::Pow => {
                let logarithm = self.logarithm(IrOp::Log2, x);
                let exponent = self.float(FloatOp::Mul, &[logarithm, operands[1]]);
                self.exponential(IrOp::Exp2, exponent)
            }
            IrOp::Sin => self.sine(x, 0.0),
            IrOp::Cos => self.sine(x, 0.5),
            _ => return None,
        })
    }

    fn times(&mut self, value: Value, factor: f32) -> Value {
        let factor = self.out.float(factor);
        self.float(FloatOp::Mul, &[value, factor])
    }

    /// The polynomial with these coefficients, lowest first, by Horner's rule.
    fn polynomial(&mut self, x: Value, coefficients: impl Iterator<Item = f64>) -> Value {
        let coefficients = Vec::from_iter(coefficients.map(|coefficient| self.out.float(coefficient as f32)));
        coefficients
            .into_iter()
            .rev()
            .reduce(|sum, next| self.float(FloatOp::MulAdd, &[sum, x, next]))
            .unwrap_or(x)
    }

    /// `x - count * period`, with the period split into two floats so that the difference keeps its
    /// precision.
    fn reduce(&mut self, x: Value, count: Value, period: f64) -> Value {
        [period as f32, (period - f64::from(period as f32)) as f32].into_iter().fold(x, |rest, part| {
            let part = self.out.float(part);
            self.float(FloatOp::NegMulAdd, &[count, part, rest])
        })
    }

    fn exponential(&mut self, op: IrOp, x: Value) -> Value {
        // A NaN passes through the clamp, since it is the second operand.
        let (least, most) = (self.out.float(-LARGEST_EXPONENT), self.out.float(LARGEST_EXPONENT));
        let x = self.float(FloatOp::Greater, &[least, x]);
        let x = self.float(FloatOp::Lesser, &[most, x]);
        let exponent = if op == IrOp::Exp { self.times(x, LOG2_E) } else { x };
        let exponent = self.float(FloatOp::Round(Rounding::Nearest), &[exponent]);
        let rest = if op == IrOp::Exp {
            self.reduce(x, exponent, std::f64::consts::LN_2)
        } else {
            let fraction = self.float(FloatOp::Sub, &[x, exponent]);
            self.times(fraction, LN_2)
        };
        let power = self.polynomial(rest, inverse_factorials(0..8));
        self.scale(power, exponent)
    }

    /// `x * 2^exponent`, for a whole exponent whose magnitude is at most 252.
    fn scale(&mut self, x: Value, exponent: Value) -> Value {
        if self.target.has_exponent_ops {
            return self.float(FloatOp::Scale, &[x, exponent]);
        }
        // The power of two is applied in two halves, so that each factor is a normal float.
        let (exponent, one) = (self.float(FloatOp::ToIntegerInRange, &[exponent]), self.out.word(1));
        let half = self.integer(IntegerOp::ShiftRight(Signed), &[exponent, one]);
        [half, self.integer(IntegerOp::Sub, &[exponent, half])].into_iter().fold(x, |x, exponent| {
            let biased = self.with_constant(IrOp::Add, exponent, EXPONENT_BIAS);
            let factor = self.with_constant(IrOp::Shl, biased, FRACTION_BITS);
            self.float(FloatOp::Mul, &[x, factor])
        })
    }

    /// The mantissa in `[0.75, 1.5)` and the exponent for which `x = mantissa * 2^exponent`. If the logarithm
    /// of `x` is infinite, so is the exponent, and if it is NaN, so is one of the two.
    fn mantissa_and_exponent(&mut self, x: Value) -> (Value, Value) {
        if self.target.has_exponent_ops {
            let mantissa = self.float(FloatOp::Mantissa, &[x]);
            let exponents = [x, mantissa].map(|value| self.float(FloatOp::Exponent, &[value]));
            return (mantissa, self.float(FloatOp::Sub, &exponents));
        }
        let least_mantissa = 0.75f32.to_bits();
        let (above, width) = (self.with_constant(IrOp::Sub, x, least_mantissa), self.out.word(FRACTION_BITS));
        let exponent = self.integer(IntegerOp::ShiftRight(Signed), &[above, width]);
        let mut exponent = self.integer(IntegerOp::ToFloat(Signed), &[exponent]);
        for (argument, logarithm) in [(f32::INFINITY, f32::INFINITY), (0.0, f32::NEG_INFINITY)] {
            let (argument, logarithm) = (self.out.float(argument), self.out.float(logarithm));
            let is_special = self.compare(IrOp::Eq, Type::F32, x, argument);
            exponent = self.select(is_special, logarithm, exponent);
        }
        let (zero, nan) = (self.out.float(0.0), self.out.float(f32::NAN));
        let is_in_domain = self.compare(IrOp::Le, Type::F32, zero, x);
        let fraction = self.with_constant(IrOp::And, above, (1 << FRACTION_BITS) - 1);
        (self.with_constant(IrOp::Add, fraction, least_mantissa), self.select(is_in_domain, exponent, nan))
    }

    fn logarithm(&mut self, op: IrOp, x: Value) -> Value {
        let ((mantissa, exponent), one) = (self.mantissa_and_exponent(x), self.out.float(1.0));
        // The series is that of ln m = 2 atanh((m - 1) / (m + 1)).
        let [below, above] = [FloatOp::Sub, FloatOp::Add].map(|op| self.float(op, &[mantissa, one]));
        let ratio = self.float(FloatOp::Div, &[below, above]);
        let square = self.float(FloatOp::Mul, &[ratio, ratio]);
        let (unit, exponent) = if op == IrOp::Log {
            (1.0, self.times(exponent, LN_2))
        } else {
            (std::f64::consts::LOG2_E, exponent)
        };
        let series = self.polynomial(square, (1..10).step_by(2).map(|n| 2.0 * unit / f64::from(n)));
        self.float(FloatOp::MulAdd, &[series, ratio, exponent])
    }

    /// The sine of `x + half_turns * π`.
    fn sine(&mut self, x: Value, half_turns: f32) -> Value {
        let (per_radian, shift) = (self.out.float(FRAC_1_PI), self.out.float(half_turns));
        let count = self.float(FloatOp::MulAdd, &[x, per_radian, shift]);
        let count = self.float(FloatOp::Round(Rounding::Nearest), &[count]);
        let unshifted = self.float(FloatOp::Sub, &[count, shift]);
        let rest = self.reduce(x, unshifted, std::f64::consts::PI);
        let square = self.float(FloatOp::Mul, &[rest, rest]);
        let signs = [1.0, -1.0].into_iter().cycle();
        let terms = inverse_factorials((1..14).step_by(2)).zip(signs).map(|(term, sign)| term * sign);
        let series = self.polynomial(square, terms);
        let sine = self.float(FloatOp::Mul, &[series, rest]);
        // An odd number of half turns flips the sign.
        let count = self.float(FloatOp::ToIntegerInRange, &[count]);
        let sign = self.with_constant(IrOp::Shl, count, 31);
        self.integer(IntegerOp::Xor, &[sine, sign])
    }
}
