//! The operations on floats.

use raywarp_compiler::ir::{self, Type};

use super::Selector;
use crate::vector::{FloatOp, Number, Relation, Rounding, SIGN_BIT, Sign, Value};
use crate::x86::mnemonic::Mnemonic::*;

/// The immediates of `vrangeps` for the minimum and the maximum of two floats, and of their magnitudes.
const RANGE_OF_VALUES: [u8; 2] = [0b0100, 0b0101];
const RANGE_OF_MAGNITUDES: [u8; 2] = [0b1010, 0b1011];

/// The immediate of `vgetmantps` for a mantissa in `[0.75, 1.5)`, and NaN for a negative source.
const MANTISSA_AROUND_ONE: u8 = 0b1011;

const TWO_POW_31: f32 = SIGN_BIT as f32;

/// The immediate with which `vroundps` and `vrndscaleps` round in this way, and raise no exception.
pub(super) fn rounding_immediate(rounding: Rounding) -> u8 {
    match rounding {
        Rounding::Nearest => 8,
        Rounding::Down => 9,
        Rounding::Up => 10,
        Rounding::TowardZero => 11,
    }
}

impl Selector {
    pub(super) fn on_floats(&mut self, op: FloatOp, operands: &[Value]) -> Value {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        match op {
            FloatOp::Add => self.vector(Addps, operands),
            FloatOp::Sub => self.vector(Subps, operands),
            FloatOp::Mul => self.vector(Mulps, operands),
            FloatOp::Div => self.vector(Divps, operands),
            FloatOp::MulAdd => self.vector(Fmadd231ps, operands),
            FloatOp::MulSub => self.vector(Fmsub231ps, operands),
            FloatOp::NegMulAdd => self.vector(Fnmadd231ps, operands),
            FloatOp::Neg => self.with_word(Pxor, a, SIGN_BIT),
            FloatOp::Abs => {
                let magnitude = self.with_word(Pand, a, !SIGN_BIT);
                self.magnitudes.insert(magnitude, a);
                magnitude
            }
            FloatOp::Min => self.extreme(false, a, b),
            FloatOp::Max => self.extreme(true, a, b),
            FloatOp::Lesser => self.vector(Minps, operands),
            FloatOp::Greater => self.vector(Maxps, operands),
            FloatOp::Sqrt => self.vector(Sqrtps, operands),
            FloatOp::DivSqrt => self.divide_by_root(a, b),
            FloatOp::Round(rounding) => self.with_immediate(Roundps, operands, rounding_immediate(rounding)),
            FloatOp::ToInteger(Sign::Signed) => self.float_to_signed(a),
            FloatOp::ToInteger(Sign::Unsigned) => self.float_to_unsigned(a),
            FloatOp::ToIntegerInRange => self.vector(Cvttps2dq, operands),
            FloatOp::Scale => self.vector(Scalefps, operands),
            FloatOp::Exponent => self.vector(Getexpps, operands),
            FloatOp::Mantissa => self.with_immediate(Getmantps, operands, MANTISSA_AROUND_ONE),
        }
    }

    /// The minimum or the maximum, which is the other operand if one is NaN.
    fn extreme(&mut self, is_maximum: bool, a: Value, b: Value) -> Value {
        if self.x86.avx512 {
            let (Some(&a), Some(&b)) = (self.magnitudes.get(&a), self.magnitudes.get(&b)) else {
                return self.with_immediate(Rangeps, &[a, b], RANGE_OF_VALUES[usize::from(is_maximum)]);
            };
            let magnitude =
                self.with_immediate(Rangeps, &[a, b], RANGE_OF_MAGNITUDES[usize::from(is_maximum)]);
            self.magnitudes.insert(magnitude, magnitude);
            return magnitude;
        }
        // `vminps` and `vmaxps` give their second source if either is NaN, which is wrong only if the second
        // is.
        let (a, b) = if self.out.constant(a).is_some() { (b, a) } else { (a, b) };
        let extreme = self.vector(if is_maximum { Maxps } else { Minps }, &[a, b]);
        let is_number = self.is_number(b);
        if self.out.constant(is_number) == Some(1) { extreme } else { self.blend(is_number, extreme, a) }
    }

    /// The lanes in which `value` is not NaN.
    fn is_number(&mut self, value: Value) -> Value {
        let scalar = self.out.fold(ir::Op::Eq, Type::F32, Type::Bool, &[value, value]);
        scalar.unwrap_or_else(|| self.compare(Relation::Equal, Number::Float, value, value))
    }

    fn divide_by_root(&mut self, a: Value, b: Value) -> Value {
        if !self.x86.avx512 {
            let root = self.vector(Sqrtps, &[b]);
            return self.vector(Divps, &[a, root]);
        }
        let inverse = self.inverse_root(b);
        if a == self.out.float(1.0) { inverse } else { self.vector(Mulps, &[a, inverse]) }
    }

    /// `1 / sqrt(x)` by one step of Newton's method on AVX-512's estimate, which leaves the slow divider
    /// unused.
    fn inverse_root(&mut self, x: Value) -> Value {
        let (estimate, half, one) = (self.vector(Rsqrt14ps, &[x]), self.out.float(0.5), self.out.float(1.0));
        let [root, halved] = [x, half].map(|factor| self.vector(Mulps, &[estimate, factor]));
        let error = self.vector(Fnmadd231ps, &[root, estimate, one]);
        let refined = self.vector(Fmadd231ps, &[halved, error, estimate]);
        // At 0 and infinity the estimate is exact but the step gives NaN, for which `vmaxps` gives its second
        // source.
        let lower_bound = self.with_word(Mulps, estimate, 0.999f32.to_bits());
        self.vector(Maxps, &[refined, lower_bound])
    }

    /// `vcvttps2dq` gives `i32::MIN` for whatever does not fit, which is right only below the range.
    fn float_to_signed(&mut self, value: Value) -> Value {
        let (bound, largest, zero) =
            (self.out.float(TWO_POW_31), self.out.word(i32::MAX as u32), self.out.word(0));
        let converted = self.vector(Cvttps2dq, &[value]);
        let is_too_large = self.compare(Relation::LessOrEqual, Number::Float, bound, value);
        let is_number = self.is_number(value);
        let saturated = self.blend(is_too_large, largest, converted);
        self.blend(is_number, saturated, zero)
    }

    fn float_to_unsigned(&mut self, value: Value) -> Value {
        // The maximum turns NaN into 0, its second source.
        let positive = self.with_word(Maxps, value, 0);
        if self.x86.avx512 {
            return self.vector(Cvttps2udq, &[positive]);
        }
        // From 2³¹ on, the first conversion gives the top bit alone, and the second gives the bits below it.
        // From 2³² on, the mask sets every bit.
        let excess = self.with_word(Subps, positive, TWO_POW_31.to_bits());
        let excess = self.with_word(Maxps, excess, 0);
        let parts = [positive, excess].map(|part| self.vector(Cvttps2dq, &[part]));
        let (word, bound) = (self.vector(Por, &parts), self.out.float(2.0 * TWO_POW_31));
        let is_too_large = self.compare(Relation::LessOrEqual, Number::Float, bound, value);
        self.vector(Por, &[word, is_too_large])
    }
}
