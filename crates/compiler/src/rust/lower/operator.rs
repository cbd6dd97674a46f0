//! Arithmetic, comparisons and casts.

use super::double::wide;
use super::place::{Leaf, Leaves, Place};
use super::{Flow, Lowerer};
use crate::ir::{Op, Type, Value};
use crate::rust::ast::{Comparison, Operator};
use crate::rust::check::Solver;
use crate::rust::program::AdtId;
use crate::rust::types::{Head, Ty};

impl Lowerer<'_> {
    fn scalar(&self, ty: Ty) -> Option<Type> {
        self.cx.types.head(ty).and_then(Head::scalar)
    }

    pub(super) fn operator(&mut self, operator: Operator, mut operands: Vec<(Leaves, Ty)>) -> Flow<Leaves> {
        let types = &self.cx.types;
        let peeled = self.cx.operands(&Vec::from_iter(operands.iter().map(|&(_, ty)| ty)));
        for ((value, ty), operand) in operands.iter_mut().zip(peeled) {
            while let Some(to) = types.pointee(*ty).filter(|_| *ty != operand) {
                (*value, *ty) = (self.read(&self.pointee(&value[0], to))?, to);
            }
        }
        if operands.iter().all(|(_, ty)| types.head(*ty) == Some(Head::F64)) {
            return Ok(self.double_operator(operator, &operands[0].0, &operands[operands.len() - 1].0)?);
        }
        // A `usize` has the arithmetic of a `u64`.
        if operands.iter().all(|(_, ty)| types.is_primitive(*ty)) {
            let sizes = operands.iter_mut().filter(|(_, ty)| types.head(*ty) == Some(Head::Usize));
            sizes.for_each(|(_, ty)| *ty = types.simple(Head::U64));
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

    /// Checks for the two cases in which integer division panics even in a release build.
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
        if self.cx.types.pointee(a.ty).is_some() {
            let (a, b) = (self.through(a)?, self.through(b)?);
            return self.compare(comparison, &a, &b);
        }
        if self.cx.types.head(a.ty) == Some(Head::F64) {
            let (a, b) = (self.read(a)?, self.read(b)?);
            return Ok(self.compare_doubles(comparison, &a, &b)?);
        }
        let (op, a, b) = match comparison {
            Comparison::Eq | Comparison::Ne => return self.equality(comparison == Comparison::Eq, a, b),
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

    /// `a == b`, or else `a != b`.
    fn equality(&mut self, is_eq: bool, a: &Place, b: &Place) -> Flow<Value> {
        if self.cx.types.is_primitive(a.ty) {
            let pairs = self.read(a)?.into_iter().zip(self.read(b)?);
            let equal =
                self.fold(Op::And, pairs, |this, (a, b)| Ok(this.code.op(Op::Eq, &[a.word(), b.word()])))?;
            return Ok(if is_eq { equal } else { self.code.op(Op::Not, &[equal]) });
        }
        let arguments = vec![self.shared_reference(a), self.shared_reference(b)];
        Ok(self.call_trait("PartialEq", if is_eq { "eq" } else { "ne" }, a.ty, arguments)?[0].word())
    }

    /// A reference to `place`, with its type.
    pub(super) fn shared_reference(&self, place: &Place) -> (Leaves, Ty) {
        (place.clone().borrowed(false), self.cx.types.reference(false, place.ty))
    }

    /// The discriminant of the variant at position `tag`, as an integer of type `to`.
    fn discriminant(&mut self, id: AdtId, tag: Value, to: Ty) -> Flow<Leaves> {
        let mut words = [tag, Value::u32(0)];
        for (variant, discriminant) in (0..).zip(Solver::new(self.cx).discriminants(id)?) {
            if discriminant != i128::from(variant) {
                let is_variant = self.code.op(Op::Eq, &[tag, Value::u32(variant)]);
                for (word, half) in words.iter_mut().zip(wide(discriminant as u64)) {
                    *word = self.code.op(Op::Select, &[is_variant, half.word(), *word]);
                }
            }
        }
        self.cast((words.map(Leaf::Word).into(), self.cx.types.simple(Head::U64)), to)
    }

    pub(super) fn cast(&mut self, (value, from): (Leaves, Ty), to: Ty) -> Flow<Leaves> {
        let types = &self.cx.types;
        if from == to {
            return Ok(value);
        }
        if let Some(id) = self.cx.adt(from) {
            return self.discriminant(id, value[0].word(), to);
        }
        if !types.is_primitive(from) || !types.is_primitive(to) {
            return Err(self
                .error(format!("kernels cannot cast `{}` to `{}`", self.cx.show(from), self.cx.show(to)))
                .into());
        }
        if let (Some(from), Some(to)) = (types.head(from), types.head(to))
            && [from, to].contains(&Head::F64)
        {
            return Ok(self.cast_double(&value, from, to)?);
        }
        let (word, long) = (value[0].word(), types.simple(Head::U64));
        Ok(match (self.scalar(from), self.scalar(to)) {
            (None, None) => value,
            (Some(Type::F32), None) => self.call_trait("Wide", "from_float", long, vec![(value, from)])?,
            (None, Some(Type::F32)) => self.call_trait("Wide", "to_float", long, vec![(value, long)])?,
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
