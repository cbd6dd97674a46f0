//! The instructions on memory and on composites.

use naga::{AtomicFunction, Barrier, Expression, Literal, PredeclaredType, Scalar, ScalarKind, Statement};
use rspirv::dr::Instruction;
use spirv::{Op, Scope, StorageClass, Word};

use super::{Item, Lifter, Purpose};
use crate::error::Result;
use crate::spv::index::{Parts, Type};
use crate::visit::Expr;

impl Lifter<'_> {
    /// Lifts an instruction that is neither a phi nor the end of its block. Returns what its result stands for.
    pub(super) fn instruction(&mut self, own: &Instruction) -> Result<Option<Item>> {
        let (index, ty) = (self.index, own.result_type.unwrap_or(0));
        let first = match own.op() {
            Op::Nop | Op::Line | Op::NoLine | Op::LoopMerge | Op::SelectionMerge => return Ok(None),
            Op::Variable => return self.variable(own).map(Some),
            Op::Undef => {
                return self.ty(ty).map(|ty| Some(Item::Value(self.expr(Expression::ZeroValue(ty)))));
            }
            Op::FunctionCall => match index.functions.get(&own.id(0)) {
                Some(&callee) if self.plan.imported[callee] => return self.call(own, callee),
                _ => return self.foreign(own),
            },
            Op::ControlBarrier
                if self.purpose != Purpose::Recursion
                    && self.fixed_number(own.id(0)) == Some(Scope::Workgroup as u32) =>
            {
                self.frame.body.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
                return Ok(None);
            }
            Op::MemoryBarrier if self.purpose == Purpose::Run => {
                self.frame.body.push(Statement::MemoryBarrier(Barrier::STORAGE));
                return Ok(None);
            }
            _ if own.id(0) == 0 => return self.foreign(own),
            _ => self.item(own.id(0))?,
        };
        let pointee = index.pointee(own.id(0)).map_or(0, |(_, pointee)| pointee);
        let value = match (own.op(), first) {
            (Op::CopyObject, item @ (Item::Value(_) | Item::Pointer(_)))
                if index.type_of(own.id(0)) == ty =>
            {
                return Ok(Some(item));
            }
            (Op::AccessChain | Op::InBoundsAccessChain, Item::Pointer(base)) => {
                return self.chain(own, base, pointee).map(|part| Some(Item::Pointer(part)));
            }
            (Op::AccessChain, Item::Table(base)) => {
                return self.chain(own, base, pointee).map(|part| Some(Item::Table(part)));
            }
            (Op::Store, Item::Table(_)) => return Ok(None),
            (Op::Store, Item::Pointer(pointer)) => {
                let value = self.value_as(own.id(1), pointee)?;
                self.frame.body.store(pointer, value);
                return Ok(None);
            }
            (Op::Load, Item::Pointer(pointer)) if ty == pointee => {
                let value = self.frame.body.load(pointer);
                // In a buffer, the column of a matrix may be an array.
                if self.purpose == Purpose::Run { self.compose(ty, vec![value])? } else { value }
            }
            (Op::Load, Item::Table(value) | Item::Value(value)) if ty == pointee => value,
            (Op::ArrayLength, Item::Pointer(block))
                if index
                    .part(pointee, own.literal(1))
                    .is_some_and(|member| matches!(index.ty(member), Type::Array(_, None))) =>
            {
                let array = self.frame.body.member(block, own.literal(1));
                let length = self.expr(Expression::ArrayLength(array));
                self.as_type(length, ty)?
            }
            (_, Item::Pointer(pointer)) if own.class.opname.starts_with("Atomic") => {
                return self.atomic(own, pointer, pointee);
            }
            _ if let Some(value) = self.composite(own)? => value,
            _ if self.purpose == Purpose::Run
                && let Some(result) = self.image(own)? =>
            {
                return Ok(result);
            }
            _ if let Some(value) = self.arithmetic(own)? => value,
            _ => return self.foreign(own),
        };
        Ok(Some(Item::Value(value)))
    }

    fn variable(&mut self, own: &Instruction) -> Result<Item> {
        let id = own.result_id.unwrap_or(0);
        let Some((StorageClass::Function, ty)) = self.index.pointee(id) else {
            return Err(self.invalid("a local variable has the wrong type"));
        };
        if let Some(table) = self.analysis.table(id).filter(|&table| self.index.type_of(table) == ty)
            && let Some(value) = self.constant(table)?
        {
            return Ok(Item::Table(value));
        }
        // A variable has no place in the source, so what is wrong with its type is shown where it is first used.
        let handle = self.ty(ty).or_else(|_| {
            let first_use =
                self.analysis.find(self.frame.position, |user| user.ids().find(|&used| used == id));
            self.frame.body.span = first_use.map_or(self.frame.body.span, |(span, _)| span);
            self.ty(ty)
        })?;
        let variable = self.frame.body.local(self.index.name(id), handle);
        if own.id(1) != 0 {
            let value = self.value_as(own.id(1), ty)?;
            self.frame.body.store(variable, value);
        }
        Ok(Item::Pointer(variable))
    }

    /// Follows the indices of an access chain from `base`, which is or points to a `ty`.
    fn chain(&mut self, own: &Instruction, mut base: Expr, mut ty: Word) -> Result<Expr> {
        for id in own.ids().skip(1) {
            let is_struct = matches!(self.index.ty(ty), Type::Struct(_));
            let member = if is_struct { self.fixed_number(id) } else { Some(0) };
            let (member, part) = member
                .and_then(|member| Some((member, self.index.part(ty, member)?)))
                .ok_or_else(|| self.invalid("an index leads nowhere"))?;
            ty = part;
            base = match is_struct {
                true => self.frame.body.member(base, member),
                false => self.position(id).map(|index| self.expr(Expression::Access { base, index }))?,
            };
        }
        match self.index.pointee(own.result_id.unwrap_or(0)) {
            Some((_, pointee)) if pointee == ty => Ok(base),
            _ => Err(self.invalid("a pointer has the wrong type")),
        }
    }

    /// An index of any width.
    fn position(&mut self, id: Word) -> Result<Expr> {
        match self.index.ty(self.index.type_of(id)) {
            Type::Scalar(Scalar { kind: ScalarKind::Sint | ScalarKind::Uint, width }) => {
                self.value(id).map(|value| if width == 8 { self.frame.body.member(value, 0) } else { value })
            }
            _ => Err(self.invalid("an index is no integer")),
        }
    }

    pub(super) fn compose(&mut self, ty: Word, components: Vec<Expr>) -> Result<Expr> {
        self.ty(ty).map(|ty| self.expr(Expression::Compose { ty, components }))
    }

    /// The members, elements, columns or components of a value, each with its type.
    pub(super) fn parts(&mut self, value: Expr, ty: Word) -> Result<Vec<(Expr, Word)>> {
        let count = self.constants.count(self.index, ty).filter(|&count| count <= 1 << 16);
        let count = count.ok_or_else(|| self.unsupported("taking this value apart"))?;
        Ok((0..count)
            .filter_map(|index| {
                Some((self.expr(Expression::AccessIndex { base: value, index }), self.index.part(ty, index)?))
            })
            .collect())
    }

    /// The components of scalars and vectors, or else the operands themselves, each with its type.
    fn flattened(
        &mut self,
        ids: impl Iterator<Item = Word>,
        into_components: bool,
    ) -> Result<Vec<(Expr, Word)>> {
        let mut all = Vec::new();
        for id in ids {
            let (value, ty) = (self.value(id)?, self.index.type_of(id));
            match self.index.ty(ty) {
                Type::Vector(..) if into_components => all.extend(self.parts(value, ty)?),
                _ => all.push((value, ty)),
            }
        }
        Ok(all)
    }

    /// Composes a value, whose parts must have the right types.
    fn construct(&mut self, ty: Word, parts: Vec<(Expr, Word)>) -> Result<Expr> {
        let fits =
            parts.iter().zip(0..).all(|(&(_, part), position)| self.index.part(ty, position) == Some(part));
        if !fits || self.constants.count(self.index, ty) != Some(parts.len() as u32) {
            return Err(self.invalid("a composite has the wrong parts"));
        }
        self.compose(ty, parts.into_iter().map(|(part, _)| part).collect())
    }

    /// `whole` with the part that `path` leads to replaced.
    fn insert(&mut self, (whole, ty): (Expr, Word), path: &[u32], new: (Expr, Word)) -> Result<(Expr, Word)> {
        let Some((&position, rest)) = path.split_first() else { return Ok(new) };
        let mut parts = self.parts(whole, ty)?;
        let old = *parts.get(position as usize).ok_or_else(|| self.invalid("an index leads nowhere"))?;
        parts[position as usize] = self.insert(old, rest, new)?;
        Ok((self.construct(ty, parts)?, ty))
    }

    /// The instructions that move values of any type about.
    fn composite(&mut self, own: &Instruction) -> Result<Option<Expr>> {
        let (index, ty) = (self.index, own.result_type.unwrap_or(0));
        let literals = |first: usize| Vec::from_iter((first..own.operands.len()).map(|at| own.literal(at)));
        let (value, found) = match own.op() {
            Op::CompositeConstruct => {
                let parts = self.flattened(own.ids(), matches!(index.ty(ty), Type::Vector(..)))?;
                (self.construct(ty, parts)?, ty)
            }
            Op::CompositeExtract => {
                let (mut value, mut whole) = (self.value(own.id(0))?, index.type_of(own.id(0)));
                for position in literals(1) {
                    let part = index
                        .part(whole, position)
                        .filter(|_| self.constants.count(index, whole).is_some_and(|count| position < count));
                    (value, whole) = (
                        self.frame.body.member(value, position),
                        part.ok_or_else(|| self.invalid("an index leads nowhere"))?,
                    );
                }
                (if self.purpose == Purpose::Run { self.compose(whole, vec![value])? } else { value }, whole)
            }
            Op::CompositeInsert => {
                let operands = self.flattened(own.ids(), false)?;
                self.insert(operands[1], &literals(2), operands[0])?
            }
            Op::VectorShuffle => {
                let all = self.flattened(own.ids(), true)?;
                // An index past the end leaves its component undefined.
                (
                    self.construct(
                        ty,
                        literals(2).into_iter().map(|at| *all.get(at as usize).unwrap_or(&all[0])).collect(),
                    )?,
                    ty,
                )
            }
            Op::VectorExtractDynamic => {
                let (base, position) = (self.value(own.id(0))?, self.position(own.id(1))?);
                let is_vector = matches!(index.ty(index.type_of(own.id(0))), Type::Vector(..));
                let part = index
                    .part(index.type_of(own.id(0)), 0)
                    .filter(|_| is_vector)
                    .ok_or_else(|| self.invalid("this is no vector"))?;
                (self.expr(Expression::Access { base, index: position }), part)
            }
            Op::VectorInsertDynamic if matches!(index.ty(ty), Type::Vector(..)) => {
                let (vector, handle, position) =
                    (self.value_as(own.id(0), ty)?, self.ty(ty)?, self.position(own.id(2))?);
                let (base, new) = (
                    self.frame.body.local(None, handle),
                    self.value_as(own.id(1), index.part(ty, 0).unwrap_or(0))?,
                );
                self.frame.body.store(base, vector);
                let component = self.expr(Expression::Access { base, index: position });
                self.frame.body.store(component, new);
                (self.frame.body.load(base), ty)
            }
            Op::CopyLogical => {
                self.value(own.id(0)).and_then(|value| self.copy(value, index.type_of(own.id(0)), ty))?
            }
            Op::Select if index.ty(index.type_of(own.id(0))) == Type::Scalar(Scalar::BOOL) => {
                let (condition, accept, reject) =
                    (self.value(own.id(0))?, self.value_as(own.id(1), ty)?, self.value_as(own.id(2), ty)?);
                (self.expr(Expression::Select { condition, accept, reject }), ty)
            }
            _ => return Ok(None),
        };
        if found == ty { Ok(Some(value)) } else { Err(self.invalid("a result has the wrong type")) }
    }

    /// A value as the type `to`, which differs from its own only in layout.
    fn copy(&mut self, value: Expr, from: Word, to: Word) -> Result<(Expr, Word)> {
        if from == to || !matches!(self.index.ty(from), Type::Struct(_) | Type::Array(..)) {
            return Ok((value, from));
        }
        let parts = self.parts(value, from)?.into_iter().zip(0..);
        let parts = parts
            .map(|((part, ty), position)| self.copy(part, ty, self.index.part(to, position).unwrap_or(0)));
        let parts = parts.collect::<Result<_>>()?;
        Ok((self.construct(to, parts)?, to))
    }

    /// An atomic operation on a variable that the naga module has.
    fn atomic(&mut self, own: &Instruction, pointer: Expr, ty: Word) -> Result<Option<Item>> {
        use AtomicFunction as Fun;
        let (signed, unsigned, swap) =
            (Some(ScalarKind::Sint), Some(ScalarKind::Uint), Fun::Exchange { compare: None });
        // The kind of number that it works on, and the position of its operand or else that operand's value.
        let (fun, kind, operand) = match own.op() {
            Op::AtomicLoad => (Fun::InclusiveOr, unsigned, Err(0)),
            Op::AtomicIIncrement => (Fun::Add, unsigned, Err(1)),
            Op::AtomicIDecrement => (Fun::Subtract, unsigned, Err(1)),
            Op::AtomicStore | Op::AtomicExchange => (swap, unsigned, Ok(3)),
            Op::AtomicIAdd | Op::AtomicFAddEXT => (Fun::Add, None, Ok(3)),
            Op::AtomicISub => (Fun::Subtract, None, Ok(3)),
            Op::AtomicSMin => (Fun::Min, signed, Ok(3)),
            Op::AtomicSMax => (Fun::Max, signed, Ok(3)),
            Op::AtomicUMin => (Fun::Min, unsigned, Ok(3)),
            Op::AtomicUMax => (Fun::Max, unsigned, Ok(3)),
            Op::AtomicFMinEXT => (Fun::Min, None, Ok(3)),
            Op::AtomicFMaxEXT => (Fun::Max, None, Ok(3)),
            Op::AtomicAnd => (Fun::And, unsigned, Ok(3)),
            Op::AtomicOr => (Fun::InclusiveOr, unsigned, Ok(3)),
            Op::AtomicXor => (Fun::ExclusiveOr, unsigned, Ok(3)),
            Op::AtomicCompareExchange => {
                (Fun::Exchange { compare: self.operand(own.id(5), unsigned, 1)? }, unsigned, Ok(4))
            }
            _ => return self.foreign(own),
        };
        let value = match operand {
            Ok(position) => self.operand(own.id(position), kind, 1)?,
            Err(number) => Some(self.expr(Expression::Literal(Literal::U32(number)))),
        };
        let (Some(value), Type::Scalar(scalar @ Scalar { width: 4, .. })) = (value, self.index.ty(ty)) else {
            return self.foreign(own);
        };
        let comparison = matches!(fun, Fun::Exchange { compare: Some(_) });
        let handle = match comparison {
            true => self
                .out
                .module
                .generate_predeclared_type(PredeclaredType::AtomicCompareExchangeWeakResult(Scalar::U32)),
            false => self.numbers(kind.unwrap_or(scalar.kind), 1),
        };
        let result = self.expr(Expression::AtomicResult { ty: handle, comparison });
        self.frame.body.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
        let old = if comparison { self.frame.body.member(result, 0) } else { result };
        self.as_type(old, ty).map(|old| Some(Item::Value(old)))
    }
}
