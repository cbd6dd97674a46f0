//! Writes [arithmetic on 64-bit floats](DoubleOp).

use naga::{BinaryOperator as Binary, Expression, MathFunction as Math, Scalar, TypeInner};

use super::builder::{Builder, Expr};
use super::globals::intern;
use super::layout::Dispatch;
use crate::ir::{DoubleOp, Op, Type};

impl Builder<'_, '_> {
    /// Applies `op` to words, and returns those of its result.
    pub(super) fn double(&mut self, op: DoubleOp, words: &[Expr]) -> Vec<Expr> {
        let operands = Vec::from_iter(words.as_chunks().0.iter().map(|&halves| self.join_double(halves)));
        let operator = |out: &mut Self, operator| out.binary(operator, operands[0], operands[1]);
        let function = |out: &mut Self, fun| {
            let [arg1, arg2] = [1, 2].map(|position| operands.get(position).copied());
            out.expr(Expression::Math { fun, arg: operands[0], arg1, arg2, arg3: None })
        };
        let result = match op {
            DoubleOp::Add => operator(self, Binary::Add),
            DoubleOp::Mul => operator(self, Binary::Multiply),
            DoubleOp::Div => operator(self, Binary::Divide),
            DoubleOp::Eq => operator(self, Binary::Equal),
            DoubleOp::Lt => operator(self, Binary::Less),
            DoubleOp::Le => operator(self, Binary::LessEqual),
            DoubleOp::Sqrt => function(self, Math::Sqrt),
            DoubleOp::Fma => function(self, Math::Fma),
            DoubleOp::Floor => function(self, Math::Floor),
            DoubleOp::FromF32 => {
                let single = self.bitcast(words[0], Type::U32, Type::F32);
                self.converted(single, Scalar::F64)
            }
            DoubleOp::FromU32 => self.converted(words[0], Scalar::F64),
            DoubleOp::ToF32 => self.converted(operands[0], Scalar::F32),
            DoubleOp::ToU32 => return vec![self.converted(operands[0], Scalar::U32)],
        };
        match op {
            DoubleOp::Eq | DoubleOp::Lt | DoubleOp::Le => vec![self.bitcast(result, Type::Bool, Type::U32)],
            DoubleOp::ToF32 => vec![self.bitcast(result, Type::F32, Type::U32)],
            _ => self.split_double(result).to_vec(),
        }
    }

    fn converted(&mut self, expr: Expr, target: Scalar) -> Expr {
        self.expr(Expression::As { expr, target })
    }

    fn reinterpreted(&mut self, expr: Expr, scalar: Scalar) -> Expr {
        let ty = intern(&mut self.globals.out, TypeInner::Scalar(scalar));
        self.expr(Expression::Bitcast { expr, ty })
    }

    fn join_double(&mut self, halves: [Expr; 2]) -> Expr {
        let ([low, high], shift) = (halves.map(|half| self.converted(half, Scalar::U64)), self.u32(32));
        let high = self.binary(Binary::ShiftLeft, high, shift);
        let expr = self.binary(Binary::InclusiveOr, low, high);
        self.reinterpreted(expr, Scalar::F64)
    }

    /// The low word passes through an OR with a uniform zero, as an [exact](Op::Exact) float does. So no driver
    /// fuses or reassociates two operations, and each rounds as it does on a CPU.
    fn split_double(&mut self, expr: Expr) -> [Expr; 2] {
        let (bits, shift) = (self.reinterpreted(expr, Scalar::U64), self.u32(32));
        let high = self.binary(Binary::ShiftRight, bits, shift);
        let [low, high] = [bits, high].map(|half| self.converted(half, Scalar::U32));
        let zero = if self.globals.host.is_some() { self.u32(0) } else { self.uniform(Dispatch::ZERO_WORD) };
        [self.on_words(Op::Or, low, zero), high]
    }
}
