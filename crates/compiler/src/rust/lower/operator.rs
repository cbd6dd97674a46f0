//! Arithmetic, comparisons and casts.

use super::place::{Leaf, Leaves, Place};
use super::{Flow, Lowerer};
use crate::ir::{Op, Type, Value};
use crate::rust::ast::{Comparison, Operator};
use crate::rust::check::Solver;
use crate::rust::error::Result;
use crate::rust::types::{Head, Ty};

impl Lowerer<'_> {
    fn scalar(&self, ty: Ty) -> Option<Type> {
        self.cx.types.head(ty).and_then(Head::scalar)
    }

    pub(super) fn operator(&mut self, operator: Operator, mut operands: Vec<(Leaves, Ty)>) -> Flow<Leaves> {
        for (value, ty) in &mut operands {
            let operand = Solver::new(self.cx).operand(*ty);
            while let Some(to) = self.cx.types.pointee(*ty).filter(|_| *ty != operand) {
                (*value, *ty) = (self.read(&self.pointee(&value[0], to))?, to);
            }
        }
        let self_type = operands[0].1;
        let is_scalar = self.scalar(self_type).is_some()
            && operands.iter().all(|(_, ty)| self.cx.types.is_primitive(*ty));
        if !is_scalar {
            let name = operator.trait_name();
            return self.call_trait(&name, &name.to_lowercase(), self_type, operands);
        }
        let mut words = Vec::from_iter(operands.iter().map(|(value, _)| value[0].word()));
        let op = match operator {
            Operator::Add => Op::Add,
            Operator::Sub => Op::Sub,
            Operator::Mul => Op::Mul,
            Operator::Div => Op::Div,
            Operator::Rem => Op::Rem,
            Operator::BitAnd => Op::And,
            Operator::BitOr => Op::Or,
            Operator::BitXor => Op::Xor,
            Operator::Shl => Op::Shl,
            Operator::Shr => Op::Shr,
            Operator::Neg => Op::Neg,
            Operator::Not => Op::Not,
        };
        if operator.is_shift() {
            words[1] = self.code.bitcast(Type::U32, words[1]);
        }
        if matches!(op, Op::Div | Op::Rem) {
            self.check_division(words[0], words[1]);
        }
        Ok(vec![Leaf::Word(self.code.op(op, &words))])
    }

    /// The two cases in which integer division panics even in a release build.
    fn check_division(&mut self, dividend: Value, divisor: Value) {
        let ty = self.code.type_of(divisor);
        if ty != Type::F32 {
            let holds = self.code.op(Op::Ne, &[divisor, Value::Const(ty, 0)]);
            self.check(holds, "attempt to divide by zero");
        }
        if ty == Type::I32 {
            let ordinary = [(dividend, i32::MIN), (divisor, -1)];
            let ordinary =
                ordinary.map(|(value, bad)| self.code.op(Op::Ne, &[value, Value::Const(ty, bad as u32)]));
            let holds = self.code.op(Op::Or, &ordinary);
            self.check(holds, "attempt to divide with overflow");
        }
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: &Place, b: &Place) -> Flow<Value> {
        let (op, a, b) = match comparison {
            Comparison::Eq => return self.equal(a, b),
            Comparison::Ne => return self.equal(a, b).map(|equal| self.code.op(Op::Not, &[equal])),
            Comparison::Lt => (Op::Lt, a, b),
            Comparison::Le => (Op::Le, a, b),
            Comparison::Gt => (Op::Lt, b, a),
            Comparison::Ge => (Op::Le, b, a),
        };
        if !self.cx.types.is_primitive(a.ty) {
            let error = self.error(format!("kernels cannot order values of `{}`", self.cx.show(a.ty)));
            return Err(error.help("compare their fields, or cast them to integers").into());
        }
        // From the least significant word up, each decides unless it is equal.
        let mut ordered = None;
        for (a, b) in self.read(a)?.iter().zip(&self.read(b)?) {
            let words = [a.word(), b.word()];
            let this = self.code.op(op, &words);
            ordered = Some(ordered.map_or(this, |lower| {
                let equal = self.code.op(Op::Eq, &words);
                self.code.op(Op::Select, &[equal, lower, this])
            }));
        }
        Ok(ordered.unwrap_or(Value::bool(false)))
    }

    fn equal(&mut self, a: &Place, b: &Place) -> Flow<Value> {
        if self.cx.types.is_primitive(a.ty) {
            let pairs = self.read(a)?.into_iter().zip(self.read(b)?);
            return self.fold(Op::And, pairs, |this, (a, b)| Ok(this.code.op(Op::Eq, &[a.word(), b.word()])));
        }
        if self.cx.types.pointee(a.ty).is_some() {
            let (a, b) = (self.through(a)?, self.through(b)?);
            return self.equal(&a, &b);
        }
        let reference =
            |place: &Place| (place.clone().borrowed(false), self.cx.types.reference(false, place.ty));
        Ok(self.call_trait("PartialEq", "eq", a.ty, vec![reference(a), reference(b)])?[0].word())
    }

    /// Refuses to stand in for an `impl` that is not derived, and so was made by a macro.
    pub(super) fn require_derive(&self, ty: Ty, name: &str) -> Result<()> {
        let is_derived = |id: crate::rust::program::AdtId| {
            self.cx.program.adts[id.0].derives.iter().any(|derive| derive == name)
        };
        if self.cx.is_user_type(ty) && !self.cx.adt(ty).is_some_and(is_derived) {
            let error =
                self.error(format!("kernels do not see how `{}` implements `{name}`", self.cx.show(ty)));
            return Err(
                error.help("derive it, or write its `impl` out below the module that holds `kernels!()`")
            );
        }
        Ok(())
    }

    /// What `#[derive(PartialEq)]` computes.
    pub(super) fn equal_by_fields(&mut self, a: &Place, b: &Place) -> Flow<Value> {
        let layout = self.layout(a.ty)?;
        if layout.variants.is_empty() && self.shared.elements(a.ty).is_none() {
            return self.equal(a, b);
        }
        self.require_derive(a.ty, "PartialEq")?;
        let fields = |this: &mut Self, variant: usize, count: usize| {
            this.fold(Op::And, 0..count, |this, field| {
                this.equal(&this.field(a, variant, field)?, &this.field(b, variant, field)?)
            })
        };
        if let Some((_, length)) = self.shared.elements(a.ty) {
            return fields(self, 0, length.unwrap_or(0) as usize);
        }
        if layout.is_enum && layout.variants.iter().all(Vec::is_empty) {
            let tags = [self.tag(a)?, self.tag(b)?];
            return Ok(self.code.op(Op::Eq, &tags));
        }
        self.fold(Op::Or, layout.variants.iter().enumerate(), |this, (variant, members)| {
            this.in_variant(a, variant, |this| {
                this.in_variant(b, variant, |this| fields(this, variant, members.len()))
            })
        })
    }

    pub(super) fn cast(&mut self, (value, from): (Leaves, Ty), to: Ty) -> Flow<Leaves> {
        let types = &self.cx.types;
        if from == to {
            return Ok(value);
        }
        if let Some(id) = self.cx.adt(from) {
            let (tag, mut number) = (value[0].word(), value[0].word());
            for (variant, discriminant) in (0..).zip(Solver::new(self.cx).discriminants(id)?) {
                if i32::try_from(discriminant as i64).is_err() && types.head(to) == Some(Head::U64) {
                    return Err(self
                        .error("this enum's values are too large to cast")
                        .help("cast it to `u32`")
                        .into());
                }
                if discriminant != u64::from(variant) {
                    let is_variant = self.code.op(Op::Eq, &[tag, Value::u32(variant)]);
                    number = self.code.op(Op::Select, &[is_variant, Value::u32(discriminant as u32), number]);
                }
            }
            let number = self.code.bitcast(Type::I32, number);
            return self.cast((vec![Leaf::Word(number)], types.simple(Head::I32)), to);
        }
        if !types.is_primitive(from) || !types.is_primitive(to) {
            return Err(self
                .error(format!("kernels cannot cast `{}` to `{}`", self.cx.show(from), self.cx.show(to)))
                .into());
        }
        let word = value[0].word();
        Ok(match (self.scalar(from), self.scalar(to)) {
            (Some(Type::F32), None) => self.call_trait("Wide", "from_float", to, vec![(value, from)])?,
            (None, Some(Type::F32)) => self.call_trait("Wide", "to_float", from, vec![(value, from)])?,
            (_, Some(to)) => vec![Leaf::Word(self.code.op_as(to, Op::Convert, &[word]))],
            (from, None) => {
                let high = if from == Some(Type::I32) {
                    self.code.op(Op::Shr, &[word, Value::u32(31)])
                } else {
                    Value::u32(0)
                };
                [word, high].map(|half| Leaf::Word(self.code.op_as(Type::U32, Op::Convert, &[half]))).into()
            }
        })
    }
}
