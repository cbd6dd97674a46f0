//! Expressions, as values and as places.

use super::place::{Leaf, Leaves, Place};
use super::{Flow, Lowerer};
use crate::ir::Value;
use crate::rust::ast::Operator;
use crate::rust::check::ANNOTATE;
use crate::rust::typed::{Expr, ExprKind, LocalId};
use crate::rust::types::{Head, Ty};

impl Lowerer<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Flow<Leaves> {
        self.at(expr.span, |this| this.evaluate(expr))
    }

    /// The value of an expression that is one word.
    pub(super) fn word(&mut self, expr: &Expr) -> Flow<Value> {
        Ok(self.value(expr)?[0].word())
    }

    pub(super) fn typed(&mut self, expr: &Expr) -> Flow<(Leaves, Ty)> {
        Ok((self.value(expr)?, self.ty(expr.ty)))
    }

    fn evaluate(&mut self, expr: &Expr) -> Flow<Leaves> {
        let ty = self.ty(expr.ty);
        Ok(match &expr.kind {
            ExprKind::Literal(bits) => self.literal(*bits, self.cx.types.head(ty).unwrap_or(Head::U32)),
            ExprKind::Float(value, _) if self.cx.types.head(ty) == Some(Head::F32) => {
                self.literal(value.to_bits().into(), Head::F32)
            }
            ExprKind::Float(_, value) => self.literal(value.to_bits(), Head::F64),
            ExprKind::Local(_)
            | ExprKind::Field(..)
            | ExprKind::Index { .. }
            | ExprKind::Deref(_)
            | ExprKind::OverloadedDeref(_)
            | ExprKind::Unsize(_) => {
                let place = self.place(expr, false)?;
                self.read(&place)?
            }
            ExprKind::Borrow { mutable, place } => self.place(place, *mutable)?.borrowed(*mutable),
            ExprKind::Aggregate { variant, fields, rest } => {
                self.aggregate(ty, *variant, fields, rest.as_deref())?
            }
            ExprKind::Repeat(element) => {
                self.layout(ty)?;
                let length = self.shared.elements(ty).and_then(|(_, length)| length).unwrap_or(0);
                let element = self.typed(element)?;
                self.assemble(ty, 0, vec![element; length as usize])?
            }
            ExprKind::Cast(value) => {
                let value = self.typed(value)?;
                self.cast(value, ty)?
            }
            // After a failed check a thread runs on, so a panic too must yield something.
            ExprKind::Absurd(never) => self.value(never).and_then(|_| Ok(self.undefined(ty)?))?,
            ExprKind::Operator(operator, operands) => {
                let operands = operands.iter().map(|operand| self.typed(operand)).collect::<Flow<_>>()?;
                self.operator(*operator, operands)?
            }
            ExprKind::Compare(comparison, left, right) => {
                let (left, right) = (self.operand(left)?, self.operand(right)?);
                vec![Leaf::Word(self.compare(*comparison, &left, &right)?)]
            }
            ExprKind::Assign { place, operator, value } => self.assign(place, *operator, value)?,
            ExprKind::Call(callee, arguments) => {
                let arguments = arguments.iter().map(|argument| self.typed(argument)).collect::<Flow<_>>()?;
                self.call(&self.cx.callee(*callee, self.span)?, arguments, ty)?
            }
            ExprKind::Closure => self.capture(ty)?,
            ExprKind::CallClosure(closure, arguments) => {
                let closure = self.place(closure, false)?;
                let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Flow<_>>()?;
                self.call_closure(&closure, arguments)?
            }
            ExprKind::Assert { condition, message } => {
                let holds = self.word(condition)?;
                self.check(holds, message);
                Vec::new()
            }
            _ => self.control(expr, ty)?,
        })
    }

    /// An operand of a comparison: a copy of its value, or a slice itself.
    fn operand(&mut self, expr: &Expr) -> Flow<Place> {
        match self.cx.types.head(expr.ty) {
            Some(Head::Slice) => self.place(expr, false),
            _ => self.temporary(expr, false),
        }
    }

    fn temporary(&mut self, expr: &Expr, mutable: bool) -> Flow<Place> {
        let (value, ty) = self.typed(expr)?;
        Ok(self.hold(value, ty, mutable, "")?)
    }

    pub(super) fn local(&self, id: LocalId) -> Flow<Place> {
        Ok(self
            .frame
            .locals
            .get(&id)
            .cloned()
            .ok_or_else(|| self.error("this variable has no value here"))?)
    }

    /// Where an expression's value is. `mutable` says whether it is about to be changed.
    pub(super) fn place(&mut self, expr: &Expr, mutable: bool) -> Flow<Place> {
        self.at(expr.span, |this| match &expr.kind {
            ExprKind::Local(id) => this.local(*id),
            ExprKind::Field(base, position) => {
                let base = this.place(base, mutable)?;
                Ok(this.field(&base, 0, *position)?)
            }
            ExprKind::Unsize(array) => {
                let array = this.place(array, mutable)?;
                Ok(this.unsize(&array)?)
            }
            ExprKind::Deref(reference) => {
                let reference = this.value(reference)?;
                Ok(this.pointee(&reference[0], this.ty(expr.ty)))
            }
            ExprKind::Index { base, index, overloaded: false } => {
                let (base, index) = (this.place(base, mutable)?, this.word(index)?);
                Ok(this.element(&base, index)?)
            }
            ExprKind::Index { base, index, overloaded: true } => {
                let (base, index) = (this.place(base, mutable)?, this.typed(index)?);
                this.overloaded_place("Index", base, Some(index), mutable, expr.ty)
            }
            ExprKind::OverloadedDeref(base) => {
                let base = this.place(base, mutable)?;
                this.overloaded_place("Deref", base, None, mutable, expr.ty)
            }
            _ => this.temporary(expr, mutable),
        })
    }

    /// The place of type `ty` that `Index` or `Deref` gives, or that `IndexMut` or `DerefMut` gives if it is to be
    /// `mutable`.
    fn overloaded_place(
        &mut self,
        trait_name: &str,
        base: Place,
        index: Option<(Leaves, Ty)>,
        mutable: bool,
        ty: Ty,
    ) -> Flow<Place> {
        let (trait_name, method) = match mutable {
            true => (format!("{trait_name}Mut"), format!("{}_mut", trait_name.to_lowercase())),
            false => (trait_name.to_owned(), trait_name.to_lowercase()),
        };
        let (self_type, reference_type) = (base.ty, self.cx.types.reference(mutable, base.ty));
        let arguments = [(base.borrowed(mutable), reference_type)].into_iter().chain(index).collect();
        let reference = self.call_trait(&trait_name, &method, self_type, arguments)?;
        Ok(self.pointee(&reference[0], self.ty(ty)))
    }

    fn aggregate(
        &mut self,
        ty: Ty,
        variant: usize,
        written: &[(usize, Expr)],
        rest: Option<&Expr>,
    ) -> Flow<Leaves> {
        let mut fields = Vec::new();
        for (position, field) in written {
            fields.push((*position, self.typed(field)?));
        }
        if let Some(rest) = rest {
            let rest = self.place(rest, false)?;
            for position in 0..self.layout(ty)?.variants[0].len() {
                if written.iter().all(|(given, _)| *given != position) {
                    let field = self.field(&rest, 0, position)?;
                    fields.push((position, (self.read(&field)?, field.ty)));
                }
            }
        }
        fields.sort_by_key(|(position, _)| *position);
        Ok(self.assemble(ty, variant, fields.into_iter().map(|(_, field)| field).collect())?)
    }

    /// Lowers an assignment. Rust evaluates the right side first, except where `+=` and the like are method calls.
    fn assign(&mut self, place: &Expr, operator: Option<Operator>, value: &Expr) -> Flow<Leaves> {
        let types = &self.cx.types;
        let is_built_in = |ty| types.is_primitive(ty) && types.parameter(ty).is_none();
        let is_call = operator.is_some() && !(is_built_in(place.ty) && is_built_in(value.ty));
        if operator.is_some() && self.cx.is_user_operator(&[place.ty, value.ty]) {
            return Err(self.error("the types of these operands are not known here").help(ANNOTATE).into());
        }
        let (place, value) = match is_call {
            true => (self.place(place, true)?, self.typed(value)?),
            false => self.typed(value).and_then(|value| Ok((self.place(place, true)?, value)))?,
        };
        let value = match operator {
            Some(operator) => {
                let old = (self.read(&place)?, place.ty);
                self.operator(operator, vec![old, value])?
            }
            None => value.0,
        };
        self.write(&place, &value)?;
        Ok(Vec::new())
    }
}
