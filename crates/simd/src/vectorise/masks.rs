//! Operations on masks, and blends, simplified by what is known of the masks.
//!
//! Most blends are never needed: the payload of an `Option`, say, is read only by the lanes that filled it.
//! So each mask has a [`LaneSet`] that relates it to the other masks, and a read looks through the blends
//! that its active lanes decide.

use super::Vectoriser;
use super::bdd::{Diagram, LaneSet};
use crate::HashMap;
use crate::vector::{Class, MaskOp, Op, Origin, Value};

/// The most nested blends that are searched for the constants of an enum's tag.
const TAG_DEPTH: u32 = 6;

/// What is known of the masks and blends so far.
#[derive(Default)]
pub(super) struct MaskFacts {
    diagram: Diagram,
    /// The set of each mask that is not a constant.
    sets: HashMap<Value, LaneSet>,
    /// The operands of each [`Op::Blend`], by its result.
    blends: HashMap<Value, [Value; 3]>,
}

impl Vectoriser<'_> {
    fn set_of(&mut self, mask: Value) -> LaneSet {
        match self.out.constant(mask) {
            Some(0) => LaneSet::NONE,
            Some(_) => LaneSet::ALL,
            None => *self.masks.sets.entry(mask).or_insert_with(|| self.masks.diagram.unknown()),
        }
    }

    /// A new loop variable for a mask that never has a lane outside `bound`.
    pub(super) fn mask_variable_within(&mut self, bound: Value) -> Value {
        let (variable, bound) = (self.out.code.add_value(Class::Mask, Origin::Variable), self.set_of(bound));
        let some = self.masks.diagram.unknown();
        self.masks.sets.insert(variable, self.masks.diagram.if_then_else(some, bound, LaneSet::NONE));
        variable
    }

    /// Appends `op(operands)`, unless it is sure to be empty. `meaning` is the same function as a condition,
    /// the mask within that, and the mask outside it.
    fn combine(&mut self, op: MaskOp, operands: &[Value], meaning: [Value; 3]) -> Value {
        let [condition, within, outside] = meaning.map(|mask| self.set_of(mask));
        let set = self.masks.diagram.if_then_else(condition, within, outside);
        if set == LaneSet::NONE {
            return self.out.boolean(false);
        }
        let mask = self.out.pure(Class::Mask, Op::Mask(op), operands);
        self.masks.sets.entry(mask).or_insert(set);
        mask
    }

    pub(super) fn and(&mut self, a: Value, b: Value) -> Value {
        let none = self.out.boolean(false);
        match (self.out.constant(a), self.out.constant(b)) {
            (Some(0), _) | (_, Some(1)) => a,
            (_, Some(0)) | (Some(1), _) => b,
            _ if a == b => a,
            _ => self.combine(MaskOp::And, &[a, b], [a, b, none]),
        }
    }

    pub(super) fn or(&mut self, a: Value, b: Value) -> Value {
        let all = self.out.boolean(true);
        match (self.out.constant(a), self.out.constant(b)) {
            (Some(1), _) | (_, Some(0)) => a,
            (_, Some(1)) | (Some(0), _) => b,
            _ if a == b => a,
            _ => self.combine(MaskOp::Or, &[a, b], [a, all, b]),
        }
    }

    /// The lanes of `a` that are not in `b`.
    pub(super) fn and_not(&mut self, a: Value, b: Value) -> Value {
        let none = self.out.boolean(false);
        match (self.out.constant(a), self.out.constant(b)) {
            (Some(0), _) | (_, Some(0)) => a,
            _ if a == b => none,
            (Some(_), _) => self.combine(MaskOp::Not, &[b], [b, none, a]),
            _ => self.combine(MaskOp::AndNot, &[a, b], [b, none, a]),
        }
    }

    pub(super) fn not(&mut self, mask: Value) -> Value {
        let all = self.out.boolean(true);
        self.and_not(all, mask)
    }

    /// `a` in the lanes of `mask`, and `b` in the others. They are both vectors or both masks.
    pub(super) fn select(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let [blend_a, blend_b] = [a, b].map(|value| self.masks.blends.get(&value).copied());
        match (self.out.constant(mask), blend_a, blend_b) {
            (Some(0), ..) => b,
            (Some(_), ..) => a,
            _ if a == b => a,
            _ if self.out.code.class(a) == Class::Mask => {
                let b = if self.out.constant(a) == Some(1) { b } else { self.and_not(b, mask) };
                let a = self.and(mask, a);
                self.or(a, b)
            }
            // Two nested blends of the same two values become one, with a mask that many variables can share.
            (_, Some([inner, x, y]), _) if y == b => {
                let mask = self.and(mask, inner);
                self.select(mask, x, b)
            }
            (_, Some([inner, x, y]), _) if x == b => {
                let mask = self.and_not(mask, inner);
                self.select(mask, y, b)
            }
            (_, _, Some([inner, x, y])) if x == a => {
                let mask = self.or(mask, inner);
                self.select(mask, a, y)
            }
            (_, _, Some([inner, x, y])) if y == a => {
                let mask = self.and_not(inner, mask);
                self.select(mask, x, a)
            }
            _ => {
                let blend = self.out.pure(Class::Vector, Op::Blend, &[mask, a, b]);
                self.masks.blends.insert(blend, [mask, a, b]);
                blend
            }
        }
    }

    /// The simplest value that equals `value` in the `active` lanes.
    pub(super) fn simplify_within(&mut self, mut value: Value, active: Value) -> Value {
        let active = self.set_of(active);
        let decide = |this: &mut Self, mask| {
            let set = this.set_of(mask);
            this.masks.diagram.decides(active, set)
        };
        if self.out.code.class(value) == Class::Mask {
            return decide(self, value).map_or(value, |holds| self.out.boolean(holds));
        }
        while let Some(&[mask, a, b]) = self.masks.blends.get(&value)
            && let Some(takes_a) = decide(self, mask)
        {
            value = if takes_a { a } else { b };
        }
        value
    }

    /// Whether `value` is a constant or blends of constants, as the tag of an enum often is.
    pub(super) fn is_tag(&self, value: Value) -> bool {
        self.blends_constants(value, TAG_DEPTH)
    }

    fn blends_constants(&self, value: Value, depth: u32) -> bool {
        match self.masks.blends.get(&value) {
            Some(&[_, a, b]) => {
                depth > 0 && [a, b].iter().all(|&side| self.blends_constants(side, depth - 1))
            }
            None => self.out.constant(value).is_some(),
        }
    }

    /// The lanes in which a [tag](Self::is_tag) equals `wanted`, computed from the masks of its blends.
    pub(super) fn tag_equals(&mut self, tag: Value, wanted: u32) -> Value {
        let Some(&[mask, a, b]) = self.masks.blends.get(&tag) else {
            return self.out.boolean(self.out.constant(tag) == Some(wanted));
        };
        let [a, b] = [a, b].map(|side| self.tag_equals(side, wanted));
        self.select(mask, a, b)
    }
}
