//! Atomic operations. Those that the memory's type of atomic lacks are loops that compare and swap.

use naga::{
    AtomicFunction, BinaryOperator as Binary, Block, Expression, Literal, PredeclaredType, Scalar, Statement,
    TypeInner,
};

use super::builder::{Builder, Expr};
use super::globals::{cell_scalar, intern};
use super::memory::Place;
use crate::ir::{AtomicOp, CellType, Op, SubgroupOp, Type};

impl Builder<'_, '_> {
    /// Does an atomic operation on a cell of type `ty`. Returns the words of its result, if that is `wanted` or comes
    /// for free.
    pub fn atomic(
        &mut self,
        place: &Place,
        op: AtomicOp,
        ty: CellType,
        operands: &[Expr],
        wanted: bool,
    ) -> Vec<Expr> {
        let mut stored = CellType::U32;
        let result = self.at_cell(place, |this, pointer, cell| {
            stored = cell;
            let values =
                operands.chunks(if ty.is_wide() { 2 } else { 1 }).map(|words| this.joined(words, ty, cell));
            let values = Vec::from_iter(values);
            this.on_cell(pointer, op, [ty, cell], &values, wanted)
        });
        result.map_or_else(Vec::new, |result| self.split(result, stored, ty))
    }

    /// `op` on a `ty` that is stored as a `cell`. The operands and the result are like the stored value.
    fn on_cell(
        &mut self,
        pointer: Expr,
        op: AtomicOp,
        [ty, cell]: [CellType; 2],
        values: &[Expr],
        wanted: bool,
    ) -> Option<Expr> {
        let scalar = cell_scalar(cell);
        let fun = match op {
            AtomicOp::Load => return Some(self.load(pointer)),
            AtomicOp::Census => return Some(self.census(pointer)),
            AtomicOp::CompareSwap => return Some(self.compare_swap(pointer, scalar, values[0], values[1])),
            AtomicOp::Swap if !wanted => {
                self.store(pointer, values[0]);
                return None;
            }
            AtomicOp::Min | AtomicOp::Max if ty != cell => {
                return Some(self.update(pointer, op, ty, values[0]));
            }
            AtomicOp::Add | AtomicOp::Sub if ty == CellType::F32 && ty != cell => {
                return Some(self.update(pointer, op, ty, values[0]));
            }
            AtomicOp::Swap => AtomicFunction::Exchange { compare: None },
            AtomicOp::Add | AtomicOp::Carry => AtomicFunction::Add,
            AtomicOp::Sub => AtomicFunction::Subtract,
            AtomicOp::And => AtomicFunction::And,
            AtomicOp::Or => AtomicFunction::InclusiveOr,
            AtomicOp::Xor => AtomicFunction::ExclusiveOr,
            AtomicOp::Min => AtomicFunction::Min,
            AtomicOp::Max => AtomicFunction::Max,
        };
        let result_type = intern(&mut self.globals.out, TypeInner::Scalar(scalar));
        let result =
            wanted.then(|| self.expr(Expression::AtomicResult { ty: result_type, comparison: false }));
        self.push(Statement::Atomic { pointer, fun, value: values[0], result });
        let old = result?;
        if op != AtomicOp::Carry {
            return Some(old);
        }
        let sum = self.binary(Binary::Add, old, values[0]);
        let has_wrapped = self.binary(Binary::Less, sum, old);
        Some(self.expr(Expression::As { expr: has_wrapped, target: scalar }))
    }

    /// The words of a `ty`, as a value that can be stored in a `cell`.
    fn joined(&mut self, words: &[Expr], ty: CellType, cell: CellType) -> Expr {
        let top = self.bitcast(words[words.len() - 1], top_word(ty), top_word(cell));
        if !cell.is_wide() {
            return top;
        }
        let [low, high] = [words[0], top].map(|expr| self.expr(Expression::As { expr, target: Scalar::U64 }));
        let shift = self.u32(32);
        let high = self.binary(Binary::ShiftLeft, high, shift);
        self.binary(Binary::InclusiveOr, low, high)
    }

    /// The inverse of [`Self::joined`].
    fn split(&mut self, value: Expr, cell: CellType, ty: CellType) -> Vec<Expr> {
        if !cell.is_wide() {
            return vec![self.bitcast(value, top_word(cell), top_word(ty))];
        }
        let shift = self.u32(32);
        let high = self.binary(Binary::ShiftRight, value, shift);
        let [low, high] = [value, high].map(|expr| self.expr(Expression::As { expr, target: Scalar::U32 }));
        vec![low, self.bitcast(high, Type::U32, top_word(ty))]
    }

    fn census(&mut self, pointer: Expr) -> Expr {
        let (zero, one) = (self.u32(0), self.u32(1));
        let [lanes, rank] =
            [SubgroupOp::Sum, SubgroupOp::PrefixSum].map(|op| self.subgroup(op, Type::U32, &[one])[0]);
        let is_first = self.on_words(Op::Eq, rank, zero);
        self.when(is_first, |this| {
            this.push(Statement::Atomic { pointer, fun: AtomicFunction::Max, value: lanes, result: None });
        });
        self.select(is_first, lanes, zero)
    }

    /// Tries once to exchange `expected` for `value`. Returns what the cell held, and whether it was exchanged.
    fn try_swap(&mut self, pointer: Expr, scalar: Scalar, expected: Expr, value: Expr) -> (Expr, Expr) {
        let ty = self
            .globals
            .out
            .generate_predeclared_type(PredeclaredType::AtomicCompareExchangeWeakResult(scalar));
        let result = self.expr(Expression::AtomicResult { ty, comparison: true });
        let fun = AtomicFunction::Exchange { compare: Some(expected) };
        self.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
        (self.member(result, 0), self.member(result, 1))
    }

    /// Repeats `attempt`, which is given the last value seen in the cell, and returns the next one and whether to stop.
    fn retry(
        &mut self,
        scalar: Scalar,
        first: Expr,
        attempt: impl FnOnce(&mut Self, Expr) -> (Expr, Expr),
    ) -> Expr {
        let ty = intern(&mut self.globals.out, TypeInner::Scalar(scalar));
        let seen = self.local(None, ty);
        self.store(seen, first);
        let body = self.nested(|this| {
            let last = this.load(seen);
            let (next, is_done) = attempt(this, last);
            this.store(seen, next);
            this.when(is_done, |this| this.push(Statement::Break));
        });
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
        self.load(seen)
    }

    /// Metal's exchange may fail although the cell held `expected`, so this tries until the outcome is real.
    fn compare_swap(&mut self, pointer: Expr, scalar: Scalar, expected: Expr, value: Expr) -> Expr {
        self.retry(scalar, expected, |this, _| {
            let (old, exchanged) = this.try_swap(pointer, scalar, expected, value);
            let differed = this.binary(Binary::NotEqual, old, expected);
            (old, this.binary(Binary::LogicalOr, exchanged, differed))
        })
    }

    /// Arithmetic on a signed number or a float that is stored as unsigned bits.
    fn update(&mut self, pointer: Expr, op: AtomicOp, ty: CellType, value: Expr) -> Expr {
        let (scalar, first) = (if ty.is_wide() { Scalar::U64 } else { Scalar::U32 }, self.load(pointer));
        self.retry(scalar, first, |this, old| {
            let new = this.combined(op, ty, old, value);
            // Most minima and maxima change nothing, and so need not contend for the cell.
            let is_same = this.binary(Binary::Equal, new, old);
            this.when(is_same, |this| this.push(Statement::Break));
            this.try_swap(pointer, scalar, old, new)
        })
    }

    fn combined(&mut self, op: AtomicOp, ty: CellType, old: Expr, value: Expr) -> Expr {
        if ty.is_wide() {
            let sign = self.expr(Expression::Literal(Literal::U64(1 << 63)));
            let [a, b] = [value, old].map(|bits| self.binary(Binary::ExclusiveOr, bits, sign));
            let wins = self.binary(if op == AtomicOp::Min { Binary::Less } else { Binary::Greater }, a, b);
            return self.select(wins, value, old);
        }
        let (op, ty) = (Op::named(op.name()).expect("it is arithmetic"), top_word(ty));
        let operands = [old, value].map(|bits| self.bitcast(bits, Type::U32, ty));
        let new = self.op(op, ty, ty, &operands);
        self.bitcast(new, ty, Type::U32)
    }
}

/// The type of a cell's only word, or of its high one.
fn top_word(cell: CellType) -> Type {
    match cell {
        CellType::U32 | CellType::U64 => Type::U32,
        CellType::I32 | CellType::I64 => Type::I32,
        CellType::F32 => Type::F32,
    }
}
