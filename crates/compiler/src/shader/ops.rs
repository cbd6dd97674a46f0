//! Each [`Op`] as naga expressions that compute what [`Op::evaluate`] does.

use naga::{BinaryOperator as Binary, Expression, MathFunction as Math, UnaryOperator as Unary};

use super::Dispatch;
use super::builder::{Builder, Expr};
use super::globals::scalar;
use crate::ir::{Op, Type};

impl Builder<'_, '_> {
    /// `op(operands)`, of type `to`, where the first operand has type `from`.
    pub fn op(&mut self, op: Op, from: Type, to: Type, operands: &[Expr]) -> Expr {
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        let operator = match (op, from) {
            (Op::Copy, _) => return a,
            (Op::Exact, _) => return self.exact(a),
            (Op::Lesser | Op::Greater, _) => return self.extreme_or_second(op == Op::Lesser, a, b),
            (Op::Convert, _) => return self.convert(a, from, to),
            (Op::Bitcast, _) => return self.bitcast(a, from, to),
            (Op::Select, _) => return self.select(a, b, operands[2]),
            (Op::Neg, _) => return self.expr(Expression::Unary { op: Unary::Negate, expr: a }),
            (Op::Not, Type::Bool) => return self.not(a),
            (Op::Not, _) => return self.expr(Expression::Unary { op: Unary::BitwiseNot, expr: a }),

            (Op::Ne, Type::F32) if a == b => return self.is_nan(a),
            (Op::Eq, Type::F32) if a == b => {
                let nan = self.is_nan(a);
                return self.not(nan);
            }
            // In SPIR-V naga's `!=` is false for NaN.
            (Op::Ne, Type::F32) => {
                let equal = self.binary(Binary::Equal, a, b);
                return self.not(equal);
            }
            (Op::Lt | Op::Le, Type::Bool) => {
                let not_a = self.not(a);
                return self.op(if op == Op::Lt { Op::And } else { Op::Or }, from, to, &[not_a, b]);
            }
            (Op::Min | Op::Max, Type::F32) if !self.globals.layout.min_skips_nan => {
                let beats = self.binary(if op == Op::Min { Binary::Less } else { Binary::Greater }, b, a);
                let nan = self.is_nan(a);
                let take_b = self.binary(Binary::LogicalOr, beats, nan);
                return self.select(take_b, b, a);
            }
            // naga guards integer division as WGSL says, but refuses a literal 0.
            (Op::Div, _) if self.literal(b) == Some(0) => return a,
            (Op::Rem, _) if self.literal(b) == Some(0) => return b,
            // SPIR-V leaves a shift by 32 or more undefined. GPUs shift modulo 32, so drivers drop the mask.
            (Op::Shl | Op::Shr, _) => {
                let amount = self.with_constant(Op::And, b, 31);
                return self.binary(
                    if op == Op::Shl { Binary::ShiftLeft } else { Binary::ShiftRight },
                    a,
                    amount,
                );
            }

            (Op::And, Type::Bool) => Binary::LogicalAnd,
            (Op::Or, Type::Bool) => Binary::LogicalOr,
            (Op::Xor, Type::Bool) | (Op::Ne, _) => Binary::NotEqual,
            (Op::And, _) => Binary::And,
            (Op::Or, _) => Binary::InclusiveOr,
            (Op::Xor, _) => Binary::ExclusiveOr,
            (Op::Add, _) => Binary::Add,
            (Op::Sub, _) => Binary::Subtract,
            (Op::Mul, _) => Binary::Multiply,
            (Op::Div, _) => Binary::Divide,
            (Op::Rem, _) => Binary::Modulo,
            (Op::Eq, _) => Binary::Equal,
            (Op::Lt, _) => Binary::Less,
            (Op::Le, _) => Binary::LessEqual,
            _ => {
                let (arg1, arg2) = (operands.get(1).copied(), operands.get(2).copied());
                return self.expr(Expression::Math {
                    fun: math_function(op),
                    arg: a,
                    arg1,
                    arg2,
                    arg3: None,
                });
            }
        };
        self.binary(operator, a, b)
    }

    /// An operation on two `u32`.
    pub fn on_words(&mut self, op: Op, a: Expr, b: Expr) -> Expr {
        self.op(op, Type::U32, if op.is_comparison() { Type::Bool } else { Type::U32 }, &[a, b])
    }

    /// An arithmetic operation on a `u32` and a constant, left out where it can be.
    pub fn with_constant(&mut self, op: Op, a: Expr, constant: u32) -> Expr {
        let folded = self.literal(a).and_then(|a| op.evaluate(Type::U32, Type::U32, [a, constant, 0]));
        match (folded, op, constant) {
            (Some(bits), ..) => self.u32(bits),
            (_, Op::Add, 0) | (_, Op::Mul | Op::Div, 1) => a,
            (_, Op::Div, _) if constant.is_power_of_two() => self.with_constant(Op::Shr, a, constant.ilog2()),
            _ => {
                let b = self.u32(constant);
                self.on_words(op, a, b)
            }
        }
    }

    pub fn not(&mut self, a: Expr) -> Expr {
        self.expr(Expression::Unary { op: Unary::LogicalNot, expr: a })
    }

    pub fn select(&mut self, condition: Expr, accept: Expr, reject: Expr) -> Expr {
        self.expr(Expression::Select { condition, accept, reject })
    }

    pub fn bitcast(&mut self, value: Expr, from: Type, to: Type) -> Expr {
        match (from, to) {
            _ if from == to => value,
            (Type::U32, Type::Bool) | (Type::Bool, Type::U32) => self.convert(value, from, to),
            (_, Type::Bool) | (Type::Bool, _) => {
                let word = self.bitcast(value, from, Type::U32);
                self.bitcast(word, Type::U32, to)
            }
            _ => {
                let ty = self.globals.scalar(to);
                self.expr(Expression::Bitcast { expr: value, ty })
            }
        }
    }

    fn convert(&mut self, value: Expr, from: Type, to: Type) -> Expr {
        match (from, to) {
            _ if from == to => value,
            (_, Type::Bool) => {
                let zero = self.constant(from, 0);
                self.op(Op::Ne, from, to, &[value, zero])
            }
            (Type::U32 | Type::I32, Type::U32 | Type::I32) => self.bitcast(value, from, to),
            (Type::F32, _) => self.float_to_integer(value, to),
            _ => self.expr(Expression::As { expr: value, target: scalar(to) }),
        }
    }

    /// Converts a float as Rust's `as` does. naga's own conversion first clamps to the floats that fit. That stops
    /// short of the largest integer, and at best takes NaN to the lower bound, which suits a `u32` only.
    fn float_to_integer(&mut self, value: Expr, to: Type) -> Expr {
        let clamped = self.expr(Expression::As { expr: value, target: scalar(to) });
        let largest = if to == Type::U32 { u32::MAX } else { i32::MAX as u32 };
        let (bound, largest) =
            (self.constant(Type::F32, (largest as f32).to_bits()), self.constant(to, largest));
        let too_large = self.binary(Binary::GreaterEqual, value, bound);
        let saturated = self.select(too_large, largest, clamped);
        if to == Type::U32 && self.globals.layout.min_skips_nan {
            return saturated;
        }
        let (nan, zero) = (self.is_nan(value), self.constant(to, 0));
        self.select(nan, zero, saturated)
    }

    /// Passes a float's bits through an OR with a zero that only the host knows, so that a driver cannot see what
    /// made them. naga has no `NoContraction` or `precise`, and this works in every shading language.
    ///
    /// An embedded kernel has no such zero, and gets the bare value.
    fn exact(&mut self, value: Expr) -> Expr {
        if self.globals.host.is_some() {
            return value;
        }
        let (bits, zero) = (self.bitcast(value, Type::F32, Type::U32), self.uniform(Dispatch::ZERO_WORD));
        let hidden = self.on_words(Op::Or, bits, zero);
        self.bitcast(hidden, Type::U32, Type::F32)
    }

    /// Drivers turn a select between the two sides of a comparison into their own minimum or maximum, which skips a
    /// NaN in `b`. That is right only if `b` is a literal, so any other `b` is hidden from them.
    fn extreme_or_second(&mut self, is_lesser: bool, a: Expr, b: Expr) -> Expr {
        if matches!(self.function.expressions[b], Expression::Literal(_)) {
            return self.op(if is_lesser { Op::Min } else { Op::Max }, Type::F32, Type::F32, &[a, b]);
        }
        let wins = self.binary(if is_lesser { Binary::Less } else { Binary::Greater }, a, b);
        let b = self.exact(b);
        self.select(wins, a, b)
    }

    /// Tests for NaN by the bits, since a compiler with fast maths takes `x != x` to be false.
    fn is_nan(&mut self, value: Expr) -> Expr {
        let bits = self.bitcast(value, Type::F32, Type::U32);
        let (magnitude, infinity) =
            (self.with_constant(Op::And, bits, !0 >> 1), self.u32(f32::INFINITY.to_bits()));
        self.binary(Binary::Greater, magnitude, infinity)
    }

    pub fn binary(&mut self, op: Binary, left: Expr, right: Expr) -> Expr {
        self.expr(Expression::Binary { op, left, right })
    }
}

fn math_function(op: Op) -> Math {
    match op {
        Op::Abs => Math::Abs,
        Op::CountOnes => Math::CountOneBits,
        Op::HighestBit => Math::FirstLeadingBit,
        Op::LowestBit => Math::FirstTrailingBit,
        Op::ReverseBits => Math::ReverseBits,
        Op::Floor => Math::Floor,
        Op::Ceil => Math::Ceil,
        Op::Trunc => Math::Trunc,
        Op::RoundEven => Math::Round,
        Op::Sqrt => Math::Sqrt,
        Op::InverseSqrt => Math::InverseSqrt,
        Op::Exp => Math::Exp,
        Op::Exp2 => Math::Exp2,
        Op::Log => Math::Log,
        Op::Log2 => Math::Log2,
        Op::Sin => Math::Sin,
        Op::Cos => Math::Cos,
        Op::Tan => Math::Tan,
        Op::Asin => Math::Asin,
        Op::Acos => Math::Acos,
        Op::Atan => Math::Atan,
        Op::Min => Math::Min,
        Op::Max => Math::Max,
        Op::Atan2 => Math::Atan2,
        Op::Pow => Math::Pow,
        Op::Fma => Math::Fma,
        _ => unreachable!("`{}` is an operator", op.name()),
    }
}
