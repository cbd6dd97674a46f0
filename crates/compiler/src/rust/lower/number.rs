//! Literals and casts of the primitive types, in terms of the IR's 32-bit scalars.
//!
//! An integer of 8 or 16 bits is held in a word, extended by its sign or by zeros. A type of 64 bits is two words, low
//! then high, and the prelude has its arithmetic.

use super::place::{Leaf, Leaves};
use super::{Flow, Lowerer};
use crate::ir::{Op, Type, Value};
use crate::rust::types::Head;

/// The two words of a constant.
pub fn wide(bits: u64) -> Leaves {
    [bits, bits >> 32].map(|half| Leaf::Word(Value::u32(half as u32))).into()
}

/// The integer of 32 or 64 bits whose words hold `head`, or else `head` itself.
pub fn carrier(head: Head) -> Head {
    match head {
        Head::U8 | Head::U16 => Head::U32,
        Head::I8 | Head::I16 => Head::I32,
        Head::Usize => Head::U64,
        Head::Isize => Head::I64,
        _ => head,
    }
}

impl Lowerer<'_> {
    pub(super) fn literal(&mut self, bits: u64, head: Head) -> Leaves {
        match head.scalar() {
            Some(scalar) => vec![Leaf::Word(self.wrap(Value::Const(scalar, bits as u32), head))],
            None => wide(bits),
        }
    }

    /// The low bits of `word` as an integer of 8 or 16 bits. A word of any other type stays as it is.
    pub(super) fn wrap(&mut self, word: Value, head: Head) -> Value {
        let (Some(bits), Some(scalar)) = (head.narrow_bits(), head.scalar()) else { return word };
        let (word, spare) = (self.code.bitcast(scalar, word), Value::u32(32 - bits));
        if head.is_signed() {
            let top = self.code.op(Op::Shl, &[word, spare]);
            self.code.op(Op::Shr, &[top, spare])
        } else {
            self.code.op(Op::And, &[word, Value::u32((1 << bits) - 1)])
        }
    }

    /// Calls a function of the prelude's `Wide` for the type `owner`.
    pub(super) fn call_wide(
        &mut self,
        owner: Head,
        name: &str,
        values: Vec<Leaves>,
        of: Head,
    ) -> Flow<Leaves> {
        let [owner, ty] = [owner, of].map(|head| self.cx.types.simple(head));
        self.call_trait("Wide", name, owner, values.into_iter().map(|value| (value, ty)).collect())
    }

    /// `value as to`, between two different primitive types.
    pub(super) fn cast_number(&mut self, value: Leaves, from: Head, to: Head) -> Flow<Leaves> {
        let (word, source, target) = (value[0].word(), carrier(from), carrier(to));
        let mut result = match (source, target) {
            (_, Head::F64) => self.call_wide(source, "to_f64", vec![value], source)?,
            (Head::F64 | Head::U64 | Head::I64, Head::F32) => {
                self.call_wide(source, "to_f32", vec![value], source)?
            }
            (Head::F64, _) => self.call_wide(target, "from_f64", vec![value], source)?,
            (Head::F32, Head::U64 | Head::I64) => self.call_wide(target, "from_f32", vec![value], source)?,
            _ if let Some(scalar) = target.scalar() => {
                vec![Leaf::Word(self.code.op_as(scalar, Op::Convert, &[word]))]
            }
            (Head::U64 | Head::I64, _) => value,
            _ => {
                let is_signed = source.is_signed();
                let high =
                    if is_signed { self.code.op(Op::Shr, &[word, Value::u32(31)]) } else { Value::u32(0) };
                [word, high].map(|half| Leaf::Word(self.code.op_as(Type::U32, Op::Convert, &[half]))).into()
            }
        };
        if let Some(bits) = to.narrow_bits() {
            let word = result[0].word();
            let is_float = matches!(from, Head::F32 | Head::F64);
            result[0] = Leaf::Word(if is_float { self.saturate(word, bits) } else { self.wrap(word, to) });
        }
        Ok(result)
    }

    /// The nearest integer to `word` that has this many bits.
    fn saturate(&mut self, word: Value, bits: u32) -> Value {
        if self.code.type_of(word) == Type::U32 {
            return self.code.op(Op::Min, &[word, Value::u32((1 << bits) - 1)]);
        }
        let most = (1 << (bits - 1)) - 1;
        let capped = self.code.op(Op::Min, &[word, Value::Const(Type::I32, most)]);
        self.code.op(Op::Max, &[capped, Value::Const(Type::I32, !most)])
    }
}
