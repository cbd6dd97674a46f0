//! Testing and binding patterns.

use super::control::truth;
use super::place::{Leaf, Leaves, Place};
use super::{Flow, Lowerer};
use crate::ir::{Op, Value};
use crate::rust::error::Result;
use crate::rust::typed::{Local, LocalId, Pattern};
use crate::rust::types::{Head, Ty};

impl Lowerer<'_> {
    /// Whether the value at `place` matches.
    pub(super) fn test(&mut self, pattern: &Pattern, place: &Place) -> Flow<Value> {
        match pattern {
            Pattern::Wild => Ok(Value::bool(true)),
            Pattern::Bind { inner, .. } => self.test(inner, place),
            Pattern::Deref(inner) => {
                let place = self.through(place)?;
                self.test(inner, &place)
            }
            Pattern::Compare(tests) => self.fold(Op::And, tests, |this, (comparison, constant)| {
                let constant = this.place(constant, false)?;
                this.compare(*comparison, place, &constant)
            }),
            Pattern::Or(alternatives) => {
                self.fold(Op::Or, alternatives, |this, alternative| this.test(alternative, place))
            }
            Pattern::Slice { elements, rest } => {
                let (length, boolean) =
                    (self.unsize(place)?.length.unwrap_or(Value::u32(0)), self.cx.types.simple(Head::Bool));
                let needed = Value::u32(elements.len() as u32 - u32::from(rest.is_some()));
                let fits = self.code.op(if rest.is_some() { Op::Le } else { Op::Eq }, &[needed, length]);
                let test = |this: &mut Self| {
                    let parts = this.slice_parts(place, elements.len(), *rest)?;
                    let pairs = elements.iter().zip(&parts);
                    Ok(vec![Leaf::Word(this.fold(Op::And, pairs, |this, (it, part)| this.test(it, part))?)])
                };
                Ok(self.choose(fits, boolean, test, |_| Ok(truth(false)))?[0].word())
            }
            Pattern::Fields { variant, fields } => self.in_variant(place, *variant, |this| {
                this.fold(Op::And, fields, |this, (position, field)| {
                    this.test(field, &this.field(place, *variant, *position)?)
                })
            }),
        }
    }

    /// What each of the `count` parts of a [slice pattern](Pattern::Slice) stands for, in a slice that is long enough.
    fn slice_parts(&mut self, whole: &Place, count: usize, rest: Option<usize>) -> Result<Vec<Place>> {
        let (slice, types) = (&self.unsize(whole)?, &self.cx.types);
        let length = slice.length.unwrap_or(Value::u32(0));
        let part = |position: usize| {
            let start = match rest.is_some_and(|rest| position > rest) {
                true => self.code.op(Op::Sub, &[length, Value::u32((count - position) as u32)]),
                false => Value::u32(position as u32),
            };
            let tail = self.advance(slice, start)?;
            if rest != Some(position) {
                return self.field(&tail, 0, 0);
            }
            if let Some((element, Some(length))) = self.shared.elements(whole.ty) {
                let left = types.simple(Head::Number(length + 1 - count as u64));
                let arrays = types.make(Head::Slice, &[types.make(Head::Array, &[element, left])]);
                let arrays = self.regrouped(&tail, arrays, Value::u32(1))?;
                return self.field(&arrays, 0, 0);
            }
            Ok(Place { length: Some(self.code.op(Op::Sub, &[length, Value::u32(count as u32 - 1)])), ..tail })
        };
        (0..count).map(part).collect()
    }

    /// Joins a test of each item by `And` or `Or`.
    pub(super) fn fold<T>(
        &mut self,
        op: Op,
        items: impl IntoIterator<Item = T>,
        mut test: impl FnMut(&mut Self, T) -> Flow<Value>,
    ) -> Flow<Value> {
        items.into_iter().try_fold(Value::bool(op == Op::And), |so_far, item| {
            let holds = test(self, item)?;
            Ok(self.code.op(op, &[so_far, holds]))
        })
    }

    /// Whether the value is of this variant and then passes `test`. A struct is always of its one variant.
    pub(super) fn in_variant(
        &mut self,
        place: &Place,
        variant: usize,
        test: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        if !self.layout(place.ty)?.is_enum {
            return test(self);
        }
        let tag = self.tag(place)?;
        let (is_variant, boolean) =
            (self.code.op(Op::Eq, &[tag, Value::u32(variant as u32)]), self.cx.types.simple(Head::Bool));
        Ok(self.choose(
            is_variant,
            boolean,
            |this| Ok(vec![Leaf::Word(test(this)?)]),
            |_| Ok(truth(false)),
        )?[0]
            .word())
    }

    fn local_declaration(&self, id: LocalId) -> Local {
        let local = self.cx.locals.borrow()[id.0].clone();
        Local { ty: self.ty(local.ty), ..local }
    }

    /// Gives a pattern's variables a place, but no value.
    pub(super) fn declare(&mut self, pattern: &Pattern) -> Result<()> {
        for (id, _) in pattern.bindings() {
            let Local { name, ty, .. } = self.local_declaration(id);
            let variable = self.variable(ty, &name)?;
            self.frame.locals.insert(id, variable);
        }
        Ok(())
    }

    pub(super) fn define(&mut self, id: LocalId, value: Leaves) -> Result<()> {
        let Local { name, ty, mutable } = self.local_declaration(id);
        let place = self.hold(value, ty, mutable, &name)?;
        self.frame.locals.insert(id, place);
        Ok(())
    }

    /// Binds the variables of a pattern that is known to match.
    pub(super) fn bind(&mut self, pattern: &Pattern, place: &Place) -> Flow<()> {
        match pattern {
            Pattern::Bind { local, borrow, inner } => {
                let value =
                    borrow.map_or_else(|| self.read(place), |mutable| Ok(place.clone().borrowed(mutable)))?;
                self.define(*local, value)?;
                self.bind(inner, place)
            }
            Pattern::Deref(inner) => {
                let place = self.through(place)?;
                self.bind(inner, &place)
            }
            Pattern::Fields { variant, fields } => fields
                .iter()
                .try_for_each(|(position, field)| self.bind(field, &self.field(place, *variant, *position)?)),
            Pattern::Slice { elements, rest } => {
                let parts = self.slice_parts(place, elements.len(), *rest)?;
                elements.iter().zip(&parts).try_for_each(|(element, part)| self.bind(element, part))
            }
            Pattern::Or(alternatives) if !pattern.bindings().is_empty() => {
                let locals = Vec::from_iter(pattern.bindings().into_iter().map(|(id, _)| id));
                let ty = self.cx.types.make(
                    Head::Tuple,
                    &Vec::from_iter(locals.iter().map(|&id| self.local_declaration(id).ty)),
                );
                let values = self.bound_values(alternatives, place, &locals, ty)?;
                let values = self.hold(values, ty, false, "")?;
                for (position, id) in locals.into_iter().enumerate() {
                    let value = self.read(&self.field(&values, 0, position)?)?;
                    self.define(id, value)?;
                }
                Ok(())
            }
            Pattern::Wild | Pattern::Compare(_) | Pattern::Or(_) => Ok(()),
        }
    }

    /// A tuple of what the first matching alternative binds to `locals`.
    fn bound_values(
        &mut self,
        alternatives: &[Pattern],
        place: &Place,
        locals: &[LocalId],
        ty: Ty,
    ) -> Flow<Leaves> {
        let Some((first, rest)) = alternatives.split_first() else { return Ok(self.undefined(ty)?) };
        let matches = if rest.is_empty() { Value::bool(true) } else { self.test(first, place)? };
        let bind = |this: &mut Self| {
            this.bind(first, place)?;
            let values = locals.iter().map(|&id| Ok(this.read(&this.local(id)?)?));
            Ok(values.collect::<Flow<Vec<_>>>()?.concat())
        };
        self.choose(matches, ty, bind, |this| this.bound_values(rest, place, locals, ty))
    }
}
