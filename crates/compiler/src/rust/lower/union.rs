//! The intrinsics behind `raywarp_kernel::Union`, whose words are all registers.

use super::Lowerer;
use super::place::{Leaves, Place};
use crate::ir::{Op, Type, Value};
use crate::rust::error::Result;
use crate::rust::types::Ty;

impl Lowerer<'_> {
    /// The number of words in a `ty`, and the greatest offset in `union` at which it fits.
    fn fit_in_union(&self, union: &Place, ty: Ty) -> Result<(usize, u32)> {
        let words = self.layout(ty)?.words;
        let last_offset = self.layout(union.ty)?.words.checked_sub(words).ok_or_else(|| {
            self.error(format!("`{}` does not fit in `{}`", self.cx.show(ty), self.cx.show(union.ty)))
        })?;
        Ok((words as usize, last_offset))
    }

    /// Reads the first words of `union` as a `ty`.
    pub(super) fn read_union(&mut self, union: &Place, ty: Ty) -> Result<Leaves> {
        let (count, _) = self.fit_in_union(union, ty)?;
        let words = self.load(union, 0, &vec![Type::U32; count])?;
        self.value_of_words(words, ty)
    }

    /// Writes `value` at `offset`, by a select on each word that an `allowed` offset can reach.
    pub(super) fn write_union(
        &mut self,
        union: &Place,
        offset: Value,
        (value, ty): &(Leaves, Ty),
        allowed: Value,
    ) -> Result<()> {
        let (count, last_offset) = self.fit_in_union(union, *ty)?;
        let words = self.words(value, *ty)?;
        let words = Vec::from_iter(words.into_iter().map(|word| self.code.bitcast(Type::U32, word)));
        for candidate in 0..=last_offset.min(u32::BITS - 1) {
            let bit = self.code.op(Op::And, &[allowed, Value::u32(1 << candidate)]);
            let is_allowed = self.code.op(Op::Ne, &[bit, Value::u32(0)]);
            if is_allowed == Value::bool(false) {
                continue;
            }
            let is_here = self.code.op(Op::Eq, &[offset, Value::u32(candidate)]);
            let condition = self.code.op(Op::And, &[is_allowed, is_here]);
            let old = self.load(union, candidate, &vec![Type::U32; count])?;
            let select = |(&new, old)| self.code.op(Op::Select, &[condition, new, old]);
            let chosen = words.iter().zip(old).map(select).collect();
            self.store(union, candidate, chosen)?;
        }
        Ok(())
    }
}
