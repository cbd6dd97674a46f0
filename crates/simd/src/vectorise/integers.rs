//! Integer arithmetic, with strength reduction where an operand is a constant or a scalar.

use raywarp_compiler::ir::{Op as IrOp, Type};

use super::Vectoriser;
use crate::vector::Sign::{Signed, Unsigned};
use crate::vector::{Class, IntegerOp, Op, Sign, Value};

impl Vectoriser<'_> {
    pub(super) fn integer(&mut self, op: IntegerOp, operands: &[Value]) -> Value {
        self.out.pure(Class::Vector, Op::Integer(op), operands)
    }

    /// `op(a, b)` on unsigned integers, which is a scalar if they both are.
    pub(super) fn unsigned(&mut self, op: IrOp, a: Value, b: Value) -> Value {
        self.out
            .fold(op, Type::U32, Type::U32, &[a, b])
            .unwrap_or_else(|| self.on_integers(op, Unsigned, a, b))
    }

    /// `op(a, constant)` on unsigned integers, which is a scalar if `a` is.
    pub(super) fn with_constant(&mut self, op: IrOp, a: Value, constant: u32) -> Value {
        let b = self.out.word(constant);
        self.unsigned(op, a, b)
    }

    /// `op(a, b)`, or `op(a)` if it has one operand.
    pub(super) fn on_integers(&mut self, op: IrOp, sign: Sign, a: Value, b: Value) -> Value {
        let zero = self.out.word(0);
        let binary = match (op, self.out.constant(b)) {
            (IrOp::Add | IrOp::Shl | IrOp::Shr, Some(0)) | (IrOp::Mul, Some(1)) => return a,
            (IrOp::Mul, Some(factor)) if factor.is_power_of_two() => {
                return self.with_constant(IrOp::Shl, a, factor.ilog2());
            }
            (IrOp::Div, Some(divisor)) if divisor.is_power_of_two() && sign == Unsigned => {
                return self.with_constant(IrOp::Shr, a, divisor.ilog2());
            }
            (IrOp::Rem, Some(divisor)) if divisor.is_power_of_two() && sign == Unsigned => {
                return self.with_constant(IrOp::And, a, divisor - 1);
            }
            (IrOp::Div | IrOp::Rem, _) if sign == Unsigned && self.out.code.is_scalar(b) => {
                return self.divide_by_scalar(op, a, b);
            }
            (IrOp::Div | IrOp::Rem, _) => return self.divide(op, sign, a, b),
            (IrOp::Shl | IrOp::Shr, _) => {
                let shift = if op == IrOp::Shl { IntegerOp::ShiftLeft } else { IntegerOp::ShiftRight(sign) };
                let bits = self.with_constant(IrOp::And, b, 31);
                return self.integer(shift, &[a, bits]);
            }
            (IrOp::Neg, _) => return self.integer(IntegerOp::Sub, &[zero, a]),
            (IrOp::Not, _) => return self.with_constant(IrOp::Xor, a, !0),
            (IrOp::Abs, _) => return self.integer(IntegerOp::Abs, &[a]),
            (IrOp::CountOnes, _) => return self.integer(IntegerOp::CountOnes, &[a]),
            (IrOp::ReverseBits, _) => return self.integer(IntegerOp::ReverseBits, &[a]),
            (IrOp::HighestBit, _) => return self.integer(IntegerOp::HighestBit, &[a]),
            (IrOp::LowestBit, _) => {
                let negated = self.integer(IntegerOp::Sub, &[zero, a]);
                let lowest = self.integer(IntegerOp::And, &[a, negated]);
                return self.integer(IntegerOp::HighestBit, &[lowest]);
            }
            (IrOp::Add, _) => IntegerOp::Add,
            (IrOp::Sub, _) => IntegerOp::Sub,
            (IrOp::Mul, _) => IntegerOp::Mul,
            (IrOp::And, _) => IntegerOp::And,
            (IrOp::Or, _) => IntegerOp::Or,
            (IrOp::Xor, _) => IntegerOp::Xor,
            (IrOp::Min, _) => IntegerOp::Min(sign),
            (IrOp::Max, _) => IntegerOp::Max(sign),
            _ => unreachable!("the verifier refuses {op:?} on integers"),
        };
        self.integer(binary, &[a, b])
    }

    /// The unsigned quotient or remainder by a scalar `b`, whose reciprocal is computed once for the launch.
    /// The high word of `a * (u32::MAX / b)` is the quotient, or one less.
    fn divide_by_scalar(&mut self, op: IrOp, a: Value, b: Value) -> Value {
        let (b, most) = (self.with_constant(IrOp::Max, b, 1), self.out.word(u32::MAX));
        let reciprocal = self.unsigned(IrOp::Div, most, b);
        let estimate = self.integer(IntegerOp::MulHigh, &[a, reciprocal]);
        let product = self.unsigned(IrOp::Mul, estimate, b);
        let rest = self.unsigned(IrOp::Sub, a, product);
        if op == IrOp::Rem {
            // If the estimate was right, the difference wraps and is the greater.
            let reduced = self.unsigned(IrOp::Sub, rest, b);
            return self.unsigned(IrOp::Min, rest, reduced);
        }
        let is_one_short = self.compare(IrOp::Le, Type::U32, b, rest);
        let next = self.with_constant(IrOp::Add, estimate, 1);
        self.select(is_one_short, next, estimate)
    }

    /// The quotient or remainder by any `b`. Dividing by 0 is like dividing by 1.
    fn divide(&mut self, op: IrOp, sign: Sign, a: Value, b: Value) -> Value {
        let (zero, one, all) = (self.out.word(0), self.out.word(1), self.out.boolean(true));
        let is_zero = self.compare(IrOp::Eq, Type::U32, b, zero);
        let b = self.operation(IrOp::Select, Type::Bool, Type::U32, &[is_zero, one, b], all);
        let quotient = match sign {
            Unsigned => self.integer(IntegerOp::Div, &[a, b]),
            Signed => {
                let magnitudes = [a, b].map(|value| self.integer(IntegerOp::Abs, &[value]));
                let magnitude = self.integer(IntegerOp::Div, &magnitudes);
                let signs = self.integer(IntegerOp::Xor, &[a, b]);
                let is_negative = self.compare(IrOp::Lt, Type::I32, signs, zero);
                let negated = self.integer(IntegerOp::Sub, &[zero, magnitude]);
                self.select(is_negative, negated, magnitude)
            }
        };
        if op == IrOp::Div {
            return quotient;
        }
        let product = self.unsigned(IrOp::Mul, quotient, b);
        self.unsigned(IrOp::Sub, a, product)
    }
}
