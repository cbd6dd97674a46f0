//! `PartialOrd` and `Ord` where no `impl` is written out: derived, or those of numbers, tuples and references.
//!
//! The outcome of a comparison is a `U32`: the position of its variant in `Ordering`, or else [`UNORDERED`].

use super::place::{Leaf, Place};
use super::{Flow, Lowerer};
use crate::ir::{Op, Value};
use crate::rust::ast::Comparison;
use crate::rust::types::Head;

const LESS: Value = Value::u32(0);
const EQUAL: Value = Value::u32(1);
const GREATER: Value = Value::u32(2);
const UNORDERED: Value = Value::u32(3);

impl Lowerer<'_> {
    /// The outcome of `cmp` if `is_total`, and otherwise of `partial_cmp`.
    pub(super) fn derived_order(&mut self, [a, b]: [&Place; 2], is_total: bool) -> Flow<Value> {
        if self.cx.types.pointee(a.ty).is_some() {
            let (a, b) = (self.through(a)?, self.through(b)?);
            return self.order([&a, &b], is_total);
        }
        if self.cx.types.is_primitive(a.ty) {
            let is_float = matches!(self.cx.types.head(a.ty), Some(Head::F32 | Head::F64));
            let mut outcome = if is_float { UNORDERED } else { EQUAL };
            let tests = [(Comparison::Eq, EQUAL), (Comparison::Lt, LESS), (Comparison::Gt, GREATER)];
            for (comparison, result) in tests.into_iter().skip(usize::from(!is_float)) {
                let holds = self.compare(comparison, a, b)?;
                outcome = self.code.op(Op::Select, &[holds, result, outcome]);
            }
            return Ok(outcome);
        }
        self.require_derive(a.ty, if is_total { "Ord" } else { "PartialOrd" })?;
        let layout = self.layout(a.ty)?;
        if !layout.is_enum {
            return self.order_fields([a, b], 0, EQUAL, is_total);
        }
        let (long, mut discriminants) = (self.cx.types.simple(Head::I64), Vec::new());
        for place in [a, b] {
            let tag = self.tag(place)?;
            let discriminant = self.cast((vec![Leaf::Word(tag)], place.ty), long)?;
            discriminants.push(self.hold(discriminant, long, false, "")?);
        }
        let (mut outcome, tag) =
            (self.derived_order([&discriminants[0], &discriminants[1]], true)?, self.tag(a)?);
        for variant in (0..layout.variants.len()).filter(|&variant| !layout.variants[variant].is_empty()) {
            let is_this = self.code.op(Op::Eq, &[tag, Value::u32(variant as u32)]);
            outcome =
                self.refine(is_this, outcome, |this| this.order_fields([a, b], variant, outcome, is_total))?;
        }
        Ok(outcome)
    }

    /// Lets each field of a variant decide, in turn, for as long as the outcome is that the values are equal.
    fn order_fields(
        &mut self,
        [a, b]: [&Place; 2],
        variant: usize,
        first: Value,
        is_total: bool,
    ) -> Flow<Value> {
        (0..self.layout(a.ty)?.variants[variant].len()).try_fold(first, |outcome, position| {
            let (a, b) = (self.field(a, variant, position)?, self.field(b, variant, position)?);
            let is_open = self.code.op(Op::Eq, &[outcome, EQUAL]);
            self.refine(is_open, outcome, |this| this.order([&a, &b], is_total))
        })
    }

    /// `if condition { decide } else { outcome }`.
    fn refine(
        &mut self,
        condition: Value,
        outcome: Value,
        decide: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let (word, decide) =
            (self.cx.types.simple(Head::U32), |this: &mut Self| Ok(vec![Leaf::Word(decide(this)?)]));
        Ok(self.choose(condition, word, decide, |_| Ok(vec![Leaf::Word(outcome)]))?[0].word())
    }

    /// The outcome by whichever `impl` the type has.
    fn order(&mut self, [a, b]: [&Place; 2], is_total: bool) -> Flow<Value> {
        let arguments = vec![self.shared_reference(a), self.shared_reference(b)];
        if is_total {
            return Ok(self.call_trait("Ord", "cmp", a.ty, arguments)?[0].word());
        }
        let option = self.call_trait("PartialOrd", "partial_cmp", a.ty, arguments)?;
        let is_some = self.code.op(Op::Ne, &[option[0].word(), Value::u32(0)]);
        Ok(self.code.op(Op::Select, &[is_some, option[1].word(), UNORDERED]))
    }
}
