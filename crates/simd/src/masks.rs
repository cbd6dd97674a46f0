//! Masks and blends.
//!
//! Most blends are never needed: what an `Option` holds, say, is read only by the lanes that filled it. So each mask
//! has a [`Set`] that says how it relates to the others, and a read looks through the blends that its lanes decide.

use iced_x86::Code as Opcode;
use iced_x86::Code::*;

use crate::builder::{Builder, Done};
use crate::code::{Class, Form, Inst, Origin, Pure, V};
use crate::sets::Set;

/// A comparison is made again under a mask only this soon after, while its sources are still in registers.
const RECENT: usize = 24;

/// The bit of a comparison's predicate that reverses it, for integers and floats alike.
const REVERSED: u8 = 4;

/// The most blends in a row that are searched for constants.
const TAG_DEPTH: u32 = 6;

impl Builder {
    fn set_of(&mut self, mask: V) -> Set {
        match self.constant(mask) {
            Some(bit) => [Set::NONE, Set::ALL][bit as usize],
            None => *self.set_of_mask.entry(mask).or_insert_with(|| self.sets.unknown()),
        }
    }

    /// A loop variable for some of `lanes`.
    pub fn variable_within(&mut self, lanes: V) -> V {
        let (variable, lanes, some) =
            (self.code.value(Class::Mask, Origin::Variable), self.set_of(lanes), self.sets.unknown());
        let set = self.sets.choose(some, lanes, Set::NONE);
        self.set_of_mask.insert(variable, set);
        variable
    }

    /// The mask that `make` computes, which is `a` within `condition` and `b` outside it.
    fn combined(&mut self, masks: [V; 3], make: impl FnOnce(&mut Self) -> V) -> V {
        let [condition, a, b] = masks.map(|mask| self.set_of(mask));
        let set = self.sets.choose(condition, a, b);
        if set == Set::NONE {
            return self.truth(false);
        }
        let mask = make(self);
        self.set_of_mask.entry(mask).or_insert(set);
        mask
    }

    /// If `condition` is a recent comparison, that with the bits `flip` of its predicate changed, within `lanes`.
    fn compare_again(&mut self, condition: V, flip: u8, lanes: Option<V>) -> Option<V> {
        let pure = self.code.insts.iter().rev().take(RECENT).find_map(|inst| match inst {
            Inst::Pure(to, pure) if *to == condition => Some(pure.clone()),
            _ => None,
        })?;
        let predicate = pure.immediate.filter(|_| pure.mask.is_none() && self.has_masks())?;
        // One that may have been skipped is left alone.
        self.recall(&Done::Pure(pure.clone()))?;
        Some(self.pure(Class::Mask, Pure { mask: lanes, immediate: Some(predicate ^ flip), ..pure }))
    }

    pub fn compare(&mut self, opcode: Opcode, predicate: Option<u8>, a: V, b: V) -> V {
        self.pure(
            Class::Mask,
            Pure { opcode, form: Form::Plain, sources: vec![a, b], mask: None, immediate: predicate },
        )
    }

    pub fn both(&mut self, a: V, b: V) -> V {
        let none = self.truth(false);
        match (self.constant(a), self.constant(b)) {
            (Some(0), _) | (_, Some(1)) => a,
            (_, Some(0)) | (Some(1), _) => b,
            _ if a == b => a,
            _ => self.combined([a, b, none], |this| {
                this.compare_again(b, 0, Some(a)).unwrap_or_else(|| this.op(VEX_Kandw_kr_kr_kr, &[a, b]))
            }),
        }
    }

    pub fn either(&mut self, a: V, b: V) -> V {
        let all = self.truth(true);
        match (self.constant(a), self.constant(b)) {
            (Some(1), _) | (_, Some(0)) => a,
            (_, Some(1)) | (Some(0), _) => b,
            _ if a == b => a,
            _ => self.combined([a, all, b], |this| this.op(VEX_Korw_kr_kr_kr, &[a, b])),
        }
    }

    /// The lanes of `a` that are not in `b`.
    pub fn except(&mut self, a: V, b: V) -> V {
        let (none, within) = (self.truth(false), self.constant(a).is_none().then_some(a));
        match (self.constant(a), self.constant(b)) {
            (Some(0), _) | (_, Some(0)) => a,
            _ if a == b => none,
            _ => self.combined([b, none, a], |this| match this.compare_again(b, REVERSED, within) {
                Some(mask) => mask,
                None if within.is_none() && this.has_masks() => this.op(VEX_Knotw_kr_kr, &[b]),
                None => this.op(VEX_Kandnw_kr_kr_kr, &[b, a]),
            }),
        }
    }

    pub fn not(&mut self, mask: V) -> V {
        let all = self.truth(true);
        self.except(all, mask)
    }

    /// `a` in the lanes of `mask`, and `b` in the others.
    pub fn select(&mut self, mask: V, a: V, b: V) -> V {
        match (self.constant(mask), self.blends.get(&a).copied(), self.blends.get(&b).copied()) {
            (Some(0), ..) => b,
            (Some(_), ..) => a,
            _ if a == b => a,
            _ if self.code.class(a) == Class::Mask => {
                let b = if self.constant(a) == Some(1) { b } else { self.except(b, mask) };
                let a = self.both(mask, a);
                self.either(a, b)
            }
            // Two blends of the same two values are one, whose mask many variables share.
            (_, Some([inner, x, y]), _) if x == b || y == b => {
                let mask = if y == b { self.both(mask, inner) } else { self.except(mask, inner) };
                self.select(mask, if y == b { x } else { y }, b)
            }
            (_, _, Some([inner, x, y])) if x == a => {
                let mask = self.either(mask, inner);
                self.select(mask, a, y)
            }
            (_, _, Some([inner, x, y])) if y == a => {
                let mask = self.except(inner, mask);
                self.select(mask, x, a)
            }
            _ => {
                let (opcode, sources) = (EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32, vec![b, a]);
                let blend = self.pure(
                    Class::Vector,
                    Pure { opcode, form: Form::Plain, sources, mask: Some(mask), immediate: None },
                );
                self.blends.insert(blend, [mask, a, b]);
                blend
            }
        }
    }

    /// The simplest value that equals `value` in `lanes`.
    pub fn narrow(&mut self, mut value: V, lanes: V) -> V {
        let lanes = self.set_of(lanes);
        let decide = |this: &mut Self, mask| {
            let set = this.set_of(mask);
            this.sets.decides(lanes, set)
        };
        if self.code.class(value) == Class::Mask {
            return decide(self, value).map_or(value, |truth| self.truth(truth));
        }
        while let Some(&[mask, a, b]) = self.blends.get(&value)
            && let Some(is_first) = decide(self, mask)
        {
            value = if is_first { a } else { b };
        }
        value
    }

    /// Where `value` equals `wanted`, if it is only ever a constant, as the tag of an enum often is.
    pub fn tag_is(&mut self, value: V, wanted: u32) -> Option<V> {
        self.is_tag(value, TAG_DEPTH).then(|| self.where_tag_is(value, wanted))
    }

    fn is_tag(&self, value: V, depth: u32) -> bool {
        match self.blends.get(&value) {
            Some(&[_, a, b]) => depth > 0 && self.is_tag(a, depth - 1) && self.is_tag(b, depth - 1),
            None => self.constant(value).is_some(),
        }
    }

    fn where_tag_is(&mut self, value: V, wanted: u32) -> V {
        let Some(&[mask, a, b]) = self.blends.get(&value) else {
            return self.truth(self.constant(value) == Some(wanted));
        };
        let [a, b] = [a, b].map(|side| self.where_tag_is(side, wanted));
        self.select(mask, a, b)
    }
}
