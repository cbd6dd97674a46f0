//! Arithmetic, comparisons and casts.

use super::number::{carrier, wide};
use super::place::{Leaf, Leaves, Place};
use super::{Flow, Lowerer};
use crate::ir::{Op, Type, Value};
use crate::rust::ast::{Comparison, Operator};
use crate::rust::check::Solver;
use crate::rust::program::AdtId;
use crate::rust::types::{Head, Ty};

impl Lowerer<'_> {
    pub(super) fn operator(&mut self, operator: Operator, mut operands: Vec<(Leaves, Ty)>) -> Flow<Leaves> {
        let types = &self.cx.types;
        let peeled = self.cx.operands(&Vec::from_iter(operands.iter().map(|&(_, ty)| ty)));
        for ((value, ty), operand) in operands.iter_mut().zip(peeled) {
            while let Some(to) = types.pointee(*ty).filter(|_| *ty != operand) {
                (*value, *ty) = (self.read(&self.pointee(&value[0], to))?, to);
            }
        }
        let are_numbers = operands.iter().all(|(_, ty)| types.is_primitive(*ty));
        let head = types.head(operands[0].1).filter(|_| are_numbers).unwrap_or(Head::Tuple);
        if head.scalar().is_none() {
            // The 64-bit integers share the arithmetic of `u64`, wherever the sign makes no difference.
            let has_sign = matches!(operator, Operator::Div | Operator::Rem | Operator::Shr | Operator::Neg);
            let shared = types.simple(if has_sign { carrier(head) } else { Head::U64 });
            let count = if operator.is_shift() { 1 } else { 2 };
            operands.iter_mut().take(count).filter(|_| head.is_integer()).for_each(|(_, ty)| *ty = shared);
            let self_type = operands[0].1;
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
            if let Some(bits) = head.narrow_bits() {
                words[1] = self.code.op(Op::And, &[words[1], Value::u32(bits - 1)]);
            }
        }
        if matches!(op, Op::Div | Op::Rem) {
            self.check_division(words[0], words[1], head.narrow_bits().unwrap_or(32));
        }
        let word = self.code.op(op, &words);
        Ok(vec![Leaf::Word(self.wrap(word, head))])
    }

    /// Checks for the two cases in which integer division panics even in a release build.
    fn check_division(&mut self, dividend: Value, divisor: Value, bits: u32) {
        let ty = self.code.type_of(divisor);
        if ty != Type::F32 {
            let holds = self.code.op(Op::Ne, &[divisor, Value::Const(ty, 0)]);
            self.check(holds, "attempt to divide by zero");
        }
        if ty == Type::I32 {
            let ordinary = [(dividend, i32::MIN >> (32 - bits)), (divisor, -1)];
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
        let Some(head) = self.cx.types.head(a.ty).filter(|head| head.is_primitive()) else {
            let is_equality = matches!(comparison, Comparison::Eq | Comparison::Ne);
            let owner = if is_equality { "PartialEq" } else { "PartialOrd" };
            let arguments = vec![self.shared_reference(a), self.shared_reference(b)];
            return Ok(self.call_trait(owner, &format!("{comparison:?}").to_lowercase(), a.ty, arguments)?
                [0]
            .word());
        };
        let (op, a, b) = match comparison {
            Comparison::Eq | Comparison::Ne => (Op::Eq, a, b),
            Comparison::Lt => (Op::Lt, a, b),
            Comparison::Le => (Op::Le, a, b),
            Comparison::Gt => (Op::Lt, b, a),
            Comparison::Ge => (Op::Le, b, a),
        };
        let (a, b) = (self.read(a)?, self.read(b)?);
        let holds = match (head, op) {
            (Head::F64, _) => self.call_wide(head, &format!("is_{}", op.name()), vec![a, b], head)?[0].word(),
            (_, Op::Eq) => self.fold(Op::And, a.iter().zip(&b), |this, (a, b)| {
                Ok(this.code.op(op, &[a.word(), b.word()]))
            })?,
            _ => self.order_words(op, &a, &b, head.is_signed()),
        };
        Ok(if comparison == Comparison::Ne { self.code.op(Op::Not, &[holds]) } else { holds })
    }

    /// `a < b` or `a <= b`, as `op` says, for numbers of one word or two.
    fn order_words(&mut self, op: Op, a: &[Leaf], b: &[Leaf], is_signed: bool) -> Value {
        let by_low = self.code.op(op, &[a[0].word(), b[0].word()]);
        let ([_, a], [_, b]) = (a, b) else { return by_low };
        let high =
            [a, b].map(|it| self.code.bitcast(if is_signed { Type::I32 } else { Type::U32 }, it.word()));
        let (by_high, is_tied) = (self.code.op(op, &high), self.code.op(Op::Eq, &high));
        self.code.op(Op::Select, &[is_tied, by_low, by_high])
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
        match [from, to].map(|ty| types.head(ty).filter(|head| head.is_primitive())) {
            [Some(from), Some(to)] => self.cast_number(value, from, to),
            _ => {
                let [from, to] = [from, to].map(|ty| self.cx.show(ty));
                Err(self.error(format!("kernels cannot cast `{from}` to `{to}`")).into())
            }
        }
    }
}
