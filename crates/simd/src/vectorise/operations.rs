//! Each [`ir::Op`] as vector operations that compute what [`ir::Op::evaluate`] does. Integer arithmetic is in
//! [`integers`](super::integers), and the transcendental functions are in [`elementary`](super::elementary).

use raywarp_compiler::ir::{self, Type};

use super::Vectoriser;
use crate::vector::{Callee, Class, FloatOp, IntegerOp, MaskOp, Number, Op, Relation, Rounding, Sign, Value};

/// How an integer of this type is read.
fn sign_of(ty: Type) -> Sign {
    if ty == Type::I32 { Sign::Signed } else { Sign::Unsigned }
}

impl Vectoriser<'_> {
    /// `op(operands)`, of type `to`, where the first operand has type `from`. It need only be right in the
    /// `active` lanes.
    pub(super) fn operation(
        &mut self,
        op: ir::Op,
        from: Type,
        to: Type,
        operands: &[Value],
        active: Value,
    ) -> Value {
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        match (op, from) {
            (ir::Op::Copy | ir::Op::Exact, _) => a,
            (ir::Op::Bitcast, _) if Class::of(from) == Class::of(to) => a,
            _ if let Some(scalar) = self.out.fold(op, from, to, operands) => scalar,
            (ir::Op::Select, _) => self.select(a, b, operands[2]),
            (ir::Op::Bitcast, _) => self.bitcast(a, to),
            (ir::Op::Convert, _) => self.convert(a, from, to),
            (_, Type::Bool) => self.on_masks(op, a, b),
            _ if op.is_comparison() => self.compare(op, from, a, b),
            (_, Type::F32) => self.on_floats(op, operands, active),
            _ => self.on_integers(op, sign_of(from), a, b),
        }
    }

    /// `value` as the class that holds a `to`. A Boolean becomes the word 0 or 1, and any word but 0 becomes
    /// true.
    pub(super) fn bitcast(&mut self, value: Value, to: Type) -> Value {
        let (zero, one) = (self.out.word(0), self.out.word(1));
        match (self.out.code.class(value), Class::of(to)) {
            (Class::Vector, Class::Mask) => self.compare(ir::Op::Ne, Type::U32, value, zero),
            (Class::Mask, Class::Vector) => self.select(value, one, zero),
            _ => value,
        }
    }

    fn convert(&mut self, value: Value, from: Type, to: Type) -> Value {
        let (zero, one) = (self.out.float(0.0), self.out.float(1.0));
        match (from, to) {
            (Type::F32, Type::Bool) => self.compare(ir::Op::Ne, from, value, zero),
            (Type::Bool, Type::F32) => self.select(value, one, zero),
            (Type::U32 | Type::I32, Type::F32) => self.integer(IntegerOp::ToFloat(sign_of(from)), &[value]),
            (Type::F32, Type::U32 | Type::I32) => self.float(FloatOp::ToInteger(sign_of(to)), &[value]),
            _ => self.bitcast(value, to),
        }
    }

    fn on_masks(&mut self, op: ir::Op, a: Value, b: Value) -> Value {
        match op {
            ir::Op::And => self.and(a, b),
            ir::Op::Or => self.or(a, b),
            ir::Op::Xor | ir::Op::Ne => self.out.pure(Class::Mask, Op::Mask(MaskOp::Xor), &[a, b]),
            ir::Op::Eq => self.out.pure(Class::Mask, Op::Mask(MaskOp::Equal), &[a, b]),
            ir::Op::Lt => self.and_not(b, a),
            ir::Op::Le => {
                let is_greater = self.and_not(a, b);
                self.not(is_greater)
            }
            ir::Op::Not => self.not(a),
            _ => unreachable!("the verifier refuses {op:?} on Booleans"),
        }
    }

    /// The mask that the comparison `op` gives for two numbers of type `ty`.
    pub(super) fn compare(&mut self, op: ir::Op, ty: Type, a: Value, b: Value) -> Value {
        let number = if ty == Type::F32 { Number::Float } else { Number::Integer(sign_of(ty)) };
        let relation = match op {
            _ if let Some(scalar) = self.out.fold(op, ty, Type::Bool, &[a, b]) => return scalar,
            // Integers that differ are the complement of those that are equal, which the mask facts then
            // know.
            ir::Op::Ne if ty != Type::F32 => {
                let is_equal = self.compare(ir::Op::Eq, ty, a, b);
                return self.not(is_equal);
            }
            ir::Op::Eq => match self.out.constant(b) {
                Some(wanted) if ty != Type::F32 && self.is_tag(a) => return self.tag_equals(a, wanted),
                _ => Relation::Equal,
            },
            ir::Op::Ne => Relation::NotEqual,
            ir::Op::Lt => Relation::Less,
            _ => Relation::LessOrEqual,
        };
        self.out.pure(Class::Mask, Op::Compare(relation, number), &[a, b])
    }

    pub(super) fn float(&mut self, op: FloatOp, operands: &[Value]) -> Value {
        self.out.pure(Class::Vector, Op::Float(op), operands)
    }

    fn on_floats(&mut self, op: ir::Op, operands: &[Value], active: Value) -> Value {
        let op = match op {
            ir::Op::Add => FloatOp::Add,
            ir::Op::Sub => FloatOp::Sub,
            ir::Op::Mul => FloatOp::Mul,
            ir::Op::Div => FloatOp::Div,
            ir::Op::Fma => FloatOp::MulAdd,
            ir::Op::Neg => FloatOp::Neg,
            ir::Op::Abs => FloatOp::Abs,
            ir::Op::Min => FloatOp::Min,
            ir::Op::Max => FloatOp::Max,
            ir::Op::Lesser => FloatOp::Lesser,
            ir::Op::Greater => FloatOp::Greater,
            ir::Op::Floor => FloatOp::Round(Rounding::Down),
            ir::Op::Ceil => FloatOp::Round(Rounding::Up),
            ir::Op::Trunc => FloatOp::Round(Rounding::TowardZero),
            ir::Op::RoundEven => FloatOp::Round(Rounding::Nearest),
            ir::Op::Sqrt => FloatOp::Sqrt,
            ir::Op::InverseSqrt => {
                let one = self.out.float(1.0);
                return self.float(FloatOp::DivSqrt, &[one, operands[0]]);
            }
            _ if let Some(value) = self.elementary(op, operands) => return value,
            _ => return self.out.call(Callee::Float(op), active, operands, 1)[0],
        };
        self.float(op, operands)
    }
}
