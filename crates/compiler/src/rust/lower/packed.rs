//! Arrays and buffers of 8- and 16-bit numbers, which hold four or two to a word from the low bits up.
//!
//! The [`Place`] of such an element, or of a slice of them, is that of a word together with a count of the elements
//! from there on.

use super::place::{Leaf, Leaves, Place, Root};
use super::{Lowerer, Shared};
use crate::ir::{Access, AtomicOp, MemoryKind, Op, Stmt, Type, Value};
use crate::rust::error::Result;
use crate::rust::types::{Head, Ty};

impl Shared<'_> {
    /// The bits in a `ty`, if its arrays are packed.
    pub fn packed_bits(&self, ty: Ty) -> Option<u32> {
        let ty = self.cell_value(ty).unwrap_or(ty);
        self.cx.types.head(ty)?.narrow_bits().or_else(|| self.cx.is_builtin(ty, "f16").then_some(16))
    }

    /// The array of words that a packed array is, if `ty` is one.
    pub fn packed_words(&self, ty: Ty) -> Option<Ty> {
        let (types, (element, length)) = (&self.cx.types, self.elements(ty)?);
        let words = length?.div_ceil(u64::from(32 / self.packed_bits(element)?));
        Some(types.make(Head::Array, &[types.simple(Head::U32), types.simple(Head::Number(words))]))
    }
}

impl Lowerer<'_> {
    /// The word that holds a packed element, the element's first bit in it, and a mask of as many bits as it has.
    fn locate(&mut self, place: &Place, skipped: Value) -> (Place, Value, Value) {
        let bits = self.shared.packed_bits(place.ty).unwrap_or(32);
        let words = self.code.op(Op::Shr, &[skipped, Value::u32((32 / bits).ilog2())]);
        let mut word = Place { packed: None, ..place.clone() };
        if let Some(words) = words.constant() {
            word.offset = word.offset.wrapping_add(words);
        } else {
            let first = self.code.op(Op::Mul, &[place.index, Value::u32(place.stride)]);
            (word.index, word.stride) = (self.code.op(Op::Add, &[first, words]), 1);
        }
        // A shift counts modulo 32.
        (word, self.code.op(Op::Mul, &[skipped, Value::u32(bits)]), Value::u32(u32::MAX >> (32 - bits)))
    }

    /// Reads a packed element, with whatever lies above its bits.
    pub(super) fn read_packed(&mut self, place: &Place, skipped: Value) -> Result<Leaves> {
        let (word, shift, mask) = self.locate(place, skipped);
        let word = self.load(&word, 0, &[Type::U32])?[0];
        let value = self.code.op(Op::Shr, &[word, shift]);
        let is_integer = self.cx.types.is_primitive(place.ty);
        Ok(vec![Leaf::Word(if is_integer { value } else { self.code.op(Op::And, &[value, mask]) })])
    }

    /// Writes a packed element. Where other threads may own the rest of its word, that takes an atomic operation.
    pub(super) fn write_packed(&mut self, place: &Place, skipped: Value, value: Value) -> Result<()> {
        let (word, shift, mask) = self.locate(place, skipped);
        let (old, value) = (self.load(&word, 0, &[Type::U32])?[0], self.code.bitcast(Type::U32, value));
        let [value, mask] = [value, mask].map(|bits| self.code.op(Op::Shl, &[bits, shift]));
        let different = self.code.op(Op::Xor, &[old, value]);
        let change = self.code.op(Op::And, &[different, mask]);
        let kind = if let Root::Memory(memory) = word.root {
            Some(&self.memories[memory.index()].kind)
        } else {
            None
        };
        match (kind, Self::address(&word, 0)) {
            (
                Some(
                    MemoryKind::Buffer { access: Access::Atomic, .. }
                    | MemoryKind::Workgroup { atomic: true, .. },
                ),
                Some(cell),
            ) => {
                let to = self.code.function.register(Type::U32);
                self.code.block.push(Stmt::Atomic {
                    to: vec![to],
                    op: AtomicOp::Xor,
                    cell,
                    operands: vec![change],
                });
                Ok(())
            }
            _ => {
                let new = self.code.op(Op::Xor, &[old, change]);
                self.store(&word, 0, vec![new])
            }
        }
    }

    /// The words of a packed array with these elements.
    pub(super) fn pack(&mut self, elements: &[(Leaves, Ty)]) -> Vec<Value> {
        let bits = elements.first().and_then(|(_, ty)| self.shared.packed_bits(*ty)).unwrap_or(32);
        let word = |elements: &[(Leaves, Ty)]| {
            elements.iter().zip(0..).fold(Value::u32(0), |word, ((element, _), position)| {
                let element = self.code.bitcast(Type::U32, element[0].word());
                let low = self.code.op(Op::And, &[element, Value::u32(u32::MAX >> (32 - bits))]);
                let placed = self.code.op(Op::Shl, &[low, Value::u32(position * bits)]);
                self.code.op(Op::Or, &[word, placed])
            })
        };
        elements.chunks((32 / bits) as usize).map(word).collect()
    }
}
