//! `Clone`, `PartialEq` and `Default` where no `impl` is written out: derived, or those of tuples and arrays.

use super::control::truth;
use super::place::{Leaf, Leaves, Place};
use super::{Flow, Lowerer};
use crate::ir::{Op, Value};
use crate::rust::ast::Comparison;
use crate::rust::error::Result;
use crate::rust::types::{Head, Ty};

impl Lowerer<'_> {
    /// Refuses to stand in for an `impl` that is not derived, and so was made by a macro.
    pub(super) fn require_derive(&self, ty: Ty, name: &str) -> Result<()> {
        if self.cx.is_user_type(ty) && !self.cx.derives(ty, name) {
            let error =
                self.error(format!("kernels do not see how `{}` implements `{name}`", self.cx.show(ty)));
            return Err(
                error.help("derive it, or write its `impl` out below the module that holds `kernels!()`")
            );
        }
        Ok(())
    }

    /// Whether `ty` or any of its fields, at any depth, has an `impl` of the trait that is not derived.
    fn is_hand_written(&self, ty: Ty, name: &str) -> Result<bool> {
        if self.cx.is_user_type(ty) && !self.cx.derives(ty, name) {
            return Ok(true);
        }
        if let Some((element, _)) = self.shared.elements(ty) {
            return self.is_hand_written(element, name);
        }
        let layout = self.layout(ty)?;
        let mut fields = layout.variants.iter().flatten();
        fields.try_fold(false, |found, field| Ok(found || self.is_hand_written(field.ty, name)?))
    }

    /// The number of elements of an array, or of fields in a variant.
    fn field_count(&self, ty: Ty, variant: usize) -> Result<usize> {
        Ok(match self.shared.elements(ty) {
            Some((_, length)) => length.unwrap_or(0) as usize,
            None => self.layout(ty)?.variants[variant].len(),
        })
    }

    pub(super) fn derived_clone(&mut self, place: &Place) -> Flow<Leaves> {
        let (cx, ty) = (self.cx, place.ty);
        self.require_derive(ty, "Clone")?;
        // rustc's derive copies a type that has no generic parameters and derives `Copy` too.
        let is_copied = cx.derives(ty, "Copy")
            && cx.adt(ty).is_some_and(|id| {
                cx.program.adts[id.0].generics.parameters.iter().all(|it| it.const_type.is_some())
            });
        if is_copied || !self.is_hand_written(ty, "Clone")? {
            return Ok(self.read(place)?);
        }
        self.clone_variant(place, 0)
    }

    /// Clones a value whose variant is this one or a later one.
    fn clone_variant(&mut self, place: &Place, variant: usize) -> Flow<Leaves> {
        let is_last = variant + 1 >= self.layout(place.ty)?.variants.len();
        let always = Value::bool(true);
        let is_this = if is_last { always } else { self.in_variant(place, variant, |_| Ok(always))? };
        let clone = |this: &mut Self| {
            let fields = (0..this.field_count(place.ty, variant)?).map(|position| {
                let field = this.field(place, variant, position)?;
                Ok((
                    this.call_trait("Clone", "clone", field.ty, vec![this.shared_reference(&field)])?,
                    field.ty,
                ))
            });
            let fields = fields.collect::<Flow<_>>()?;
            Ok(this.assemble(place.ty, variant, fields)?)
        };
        self.choose(is_this, place.ty, clone, |this| this.clone_variant(place, variant + 1))
    }

    /// Whether no field differs. `std` asks that with `==`, or of some types with `!=`, and a user may write both.
    fn fields_agree(&mut self, [a, b]: [&Place; 2], variant: usize, comparison: Comparison) -> Flow<Value> {
        let boolean = self.cx.types.simple(Head::Bool);
        let mut agree = Value::bool(true);
        for position in 0..self.field_count(a.ty, variant)? {
            let (a, b) = (self.field(a, variant, position)?, self.field(b, variant, position)?);
            let test = |this: &mut Self| -> Flow<Value> {
                let holds = this.compare(comparison, &a, &b)?;
                Ok(if comparison == Comparison::Eq { holds } else { this.code.op(Op::Not, &[holds]) })
            };
            // The user's code may panic, so it must not run once a field has differed.
            agree = if self.is_hand_written(self.cx.peeled(a.ty), "PartialEq")? {
                self.choose(agree, boolean, |this| Ok(vec![Leaf::Word(test(this)?)]), |_| Ok(truth(false)))?
                    [0]
                .word()
            } else {
                let holds = test(self)?;
                self.code.op(Op::And, &[agree, holds])
            };
        }
        Ok(agree)
    }

    pub(super) fn derived_eq(&mut self, a: &Place, b: &Place) -> Flow<Value> {
        let layout = self.layout(a.ty)?;
        if let Some((element, _)) = self.shared.elements(a.ty) {
            let is_users = self.is_hand_written(self.cx.peeled(element), "PartialEq")?;
            return self.fields_agree([a, b], 0, if is_users { Comparison::Ne } else { Comparison::Eq });
        }
        if layout.variants.is_empty() {
            return self.compare(Comparison::Eq, a, b);
        }
        self.require_derive(a.ty, "PartialEq")?;
        if layout.is_enum && layout.variants.iter().all(Vec::is_empty) {
            let tags = [self.tag(a)?, self.tag(b)?];
            return Ok(self.code.op(Op::Eq, &tags));
        }
        self.fold(Op::Or, 0..layout.variants.len(), |this, variant| {
            this.in_variant(a, variant, |this| {
                this.in_variant(b, variant, |this| this.fields_agree([a, b], variant, Comparison::Eq))
            })
        })
    }

    pub(super) fn derived_ne(&mut self, a: &Place, b: &Place) -> Flow<Value> {
        let equal = match self.cx.types.head(a.ty) {
            Some(Head::Reference { .. }) => return self.compare(Comparison::Ne, a, b),
            Some(Head::Tuple) => self.fields_agree([a, b], 0, Comparison::Ne)?,
            _ => self.derived_eq(a, b)?,
        };
        Ok(self.code.op(Op::Not, &[equal]))
    }

    /// What `#[derive(Default)]` computes.
    pub(super) fn derived_default(&mut self, ty: Ty) -> Flow<Leaves> {
        self.require_derive(ty, "Default")?;
        let layout = self.layout(ty)?;
        let variants = self.cx.adt(ty).map_or(&[][..], |id| &self.cx.program.adts[id.0].variants);
        let variant = variants.iter().position(|variant| variant.is_default).unwrap_or(0);
        let fields = match (self.shared.elements(ty), layout.variants.get(variant)) {
            (Some((element, length)), _) => vec![element; length.unwrap_or(0) as usize],
            (None, Some(fields)) => fields.iter().map(|field| field.ty).collect(),
            (None, None) => return Ok(self.undefined(ty)?),
        };
        let fields = fields
            .into_iter()
            .map(|field| Ok((self.call_trait("Default", "default", field, Vec::new())?, field)));
        let fields = fields.collect::<Flow<_>>()?;
        Ok(self.assemble(ty, variant, fields)?)
    }
}
