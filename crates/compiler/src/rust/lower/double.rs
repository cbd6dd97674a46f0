//! `f64`, which rustc makes of a literal that nothing ties to `f32`.
//!
//! Arithmetic on constants is done here, in 64 bits. At run time such a value can only be moved and cast to `f32`, and
//! anything else is an error.

use super::Lowerer;
use super::place::{Leaf, Leaves};
use crate::ir::{Type, Value};
use crate::rust::ast::{Comparison, Operator};
use crate::rust::error::{Error, Result};
use crate::rust::types::Head;

/// The low and high words of an `f64`, and its value as an `f32`.
pub const WORDS: [Type; 3] = [Type::U32, Type::U32, Type::F32];

/// The two words of a constant.
pub fn wide(bits: u64) -> Leaves {
    [bits, bits >> 32].map(|half| Leaf::Word(Value::u32(half as u32))).into()
}

pub fn single(value: f32) -> Leaves {
    vec![Leaf::Word(Value::Const(Type::F32, value.to_bits()))]
}

pub fn double(value: f64) -> Leaves {
    [wide(value.to_bits()), single(value as f32)].concat()
}

impl Lowerer<'_> {
    /// The first two words of a value that must be a constant, or its only one.
    fn bits(&self, value: &[Leaf]) -> Result<u64> {
        let half =
            |leaf: &Leaf| leaf.word().constant().map(u64::from).ok_or_else(|| Error::double(self.span));
        Ok(half(&value[0])? | value.get(1).map_or(Ok(0), half)? << 32)
    }

    fn number(&self, value: &[Leaf]) -> Result<f64> {
        self.bits(value).map(f64::from_bits)
    }

    /// Applies an operator to constants. A unary operator takes its operand twice.
    pub(super) fn double_operator(&self, operator: Operator, a: &[Leaf], b: &[Leaf]) -> Result<Leaves> {
        let (a, b) = (self.number(a)?, self.number(b)?);
        Ok(double(match operator {
            Operator::Add => a + b,
            Operator::Sub => a - b,
            Operator::Mul => a * b,
            Operator::Div => a / b,
            Operator::Rem => a % b,
            _ => -a,
        }))
    }

    pub(super) fn compare_doubles(&self, comparison: Comparison, a: &[Leaf], b: &[Leaf]) -> Result<Value> {
        let (a, b) = (self.number(a)?, self.number(b)?);
        Ok(Value::bool(match comparison {
            Comparison::Eq => a == b,
            Comparison::Ne => a != b,
            Comparison::Lt => a < b,
            Comparison::Le => a <= b,
            Comparison::Gt => a > b,
            Comparison::Ge => a >= b,
        }))
    }

    /// A cast between `f64` and another primitive.
    pub(super) fn cast_double(&self, value: &[Leaf], from: Head, to: Head) -> Result<Leaves> {
        let word = |ty, bits| vec![Leaf::Word(Value::Const(ty, bits))];
        Ok(match (from, to) {
            (_, Head::F32) => value[2..].to_vec(),
            (_, Head::U32) => word(Type::U32, self.number(value)? as u32),
            (_, Head::I32) => word(Type::I32, self.number(value)? as i32 as u32),
            (Head::F64, _) => wide(self.number(value)? as u64),
            (Head::F32, _) => double(f32::from_bits(self.bits(value)? as u32).into()),
            (Head::I32, _) => double((self.bits(value)? as i32).into()),
            _ => double(self.bits(value)? as f64),
        })
    }
}
