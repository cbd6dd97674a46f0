//! Branches, loops and blocks.

use super::layout::Part;
use super::place::{Leaf, Leaves, Place};
use super::{Flow, Lowerer, Return, Stop, reached};
use crate::ir::{Label, Op, Stmt, Type, Value};
use crate::rust::error::Result;
use crate::rust::typed::{Expr, ExprKind, Statement};
use crate::rust::types::{Head, Ty};

/// An `if` whose branches hold no more cheap operations than this becomes selects.
const MAX_SPECULATED: usize = 6;

/// The end of a loop, a labelled block or an inlined function.
pub struct Exit {
    label: Label,
    /// The variable that receives the value.
    result: Place,
    is_taken: bool,
}

/// One side of an `if`.
struct Branch {
    block: Vec<Stmt>,
    /// The branch's value, or `None` if it diverges.
    value: Option<Leaves>,
}

/// The operations in `block`, if all are cheap and assign only to registers from `first` on.
fn speculation_cost(block: &[Stmt], first: usize) -> Option<usize> {
    use Op::*;
    let cost = |statement: &Stmt| match statement {
        Stmt::Op { to, op, .. } if to.index() >= first => match op {
            Copy | Bitcast => Some(0),
            Neg | Not | Abs | Add | Sub | Mul | And | Or | Xor | Shl | Shr | Min | Max | Eq | Ne | Lt
            | Le | Fma | Select => Some(1),
            _ => None,
        },
        _ => None,
    };
    block.iter().map(cost).sum()
}

impl Lowerer<'_> {
    pub(super) fn control(&mut self, expr: &Expr, ty: Ty) -> Flow<Leaves> {
        match &expr.kind {
            ExprKind::If { condition, then, otherwise } => {
                // The plain `if let` binds only once it is known to match.
                if let ExprKind::Let(pattern, value) = &condition.kind {
                    let place = self.place(value, pattern.borrows_mutably())?;
                    return self.if_matches(
                        pattern,
                        &place,
                        ty,
                        |this| this.result(then, ty),
                        |this| this.result(otherwise, ty),
                    );
                }
                let condition = self.word(condition)?;
                self.choose(condition, ty, |this| this.result(then, ty), |this| this.result(otherwise, ty))
            }
            ExprKind::Let(pattern, value) => {
                let place = self.place(value, pattern.borrows_mutably())?;
                self.if_matches(pattern, &place, ty, |_| Ok(truth(true)), |_| Ok(truth(false)))
            }
            ExprKind::Match(value, arms) => {
                let place = self.place(value, arms.iter().any(|arm| arm.pattern.borrows_mutably()))?;
                self.match_arms(arms, &place, ty)
            }
            ExprKind::Block(statements, tail) => {
                statements.iter().try_for_each(|statement| self.statement(statement))?;
                tail.as_ref().map_or(Ok(Vec::new()), |tail| self.value(tail))
            }
            ExprKind::Labelled(body) => {
                let exit = self.exit(ty)?;
                self.frame.exits.push(exit);
                self.block_with_exit(body, |frame| frame.exits.pop())
            }
            ExprKind::Loop(body) => self.repeat(body, ty),
            ExprKind::Break(target, value) => {
                let value = self.value(value)?;
                let (label, result) = self.frame.exits[target.0].take();
                self.write(&result, &value)?;
                self.jump(Stmt::Break(label))
            }
            ExprKind::Continue(target) => self.jump(Stmt::Continue(self.frame.exits[target.0].label)),
            ExprKind::Return(value) => {
                let value = self.value(value)?;
                self.leave(&value)
            }
            _ => Err(self.error("this expression has no value").into()),
        }
    }

    /// A branch's value as a `ty`, though the branch itself may only panic.
    pub(super) fn result(&mut self, branch: &Expr, ty: Ty) -> Flow<Leaves> {
        let value = self.value(branch)?;
        Ok(if self.cx.types.head(branch.ty) == Some(Head::Never) { self.undefined(ty)? } else { value })
    }

    fn jump(&mut self, statement: Stmt) -> Flow<Leaves> {
        self.code.block.push(statement);
        Err(Stop::Diverged)
    }

    /// Returns `value` from the current body.
    pub(super) fn leave(&mut self, value: &[Leaf]) -> Flow<Leaves> {
        let statement = match &mut self.frame.on_return {
            Some(Return::Inlined(exit)) => {
                let (label, result) = exit.take();
                self.write(&result, value)?;
                Stmt::Break(label)
            }
            Some(Return::Function(ty, variables)) => {
                let (ty, variables) = (*ty, variables.clone());
                let mut words = self.words(value, ty)?;
                if self.layout(ty)?.plain().is_none() {
                    words.iter_mut().for_each(|word| *word = self.code.bitcast(Type::U32, *word));
                }
                Stmt::Return(words.into_iter().chain(variables.into_iter().map(Value::Reg)).collect())
            }
            None => Stmt::Return(Vec::new()),
        };
        self.jump(statement)
    }

    fn statement(&mut self, statement: &Statement) -> Flow<()> {
        match statement {
            Statement::Expr(expr) => self.value(expr).map(drop),
            Statement::Let { pattern, value: None, .. } => Ok(self.declare(pattern)?),
            Statement::Let { pattern, value: Some(value), otherwise } => {
                let place = self.place(value, pattern.borrows_mutably())?;
                if let Some(otherwise) = otherwise {
                    let (matches, unit) = (self.test(pattern, &place)?, self.cx.types.unit());
                    self.choose(matches, unit, |_| Ok(Vec::new()), |this| this.result(otherwise, unit))?;
                }
                self.bind(pattern, &place)
            }
        }
    }

    /// `if condition { then } else { otherwise }`, of which a constant condition lowers one side only.
    pub(super) fn choose(
        &mut self,
        condition: Value,
        ty: Ty,
        then: impl FnOnce(&mut Self) -> Flow<Leaves>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Leaves>,
    ) -> Flow<Leaves> {
        if let Some(constant) = condition.constant() {
            return if constant != 0 { then(self) } else { otherwise(self) };
        }
        let (first_register, slots) = (self.code.function.registers.len(), self.slots.mark());
        let span = self.span;
        let mut branches = [self.branch(then)?, self.branch(otherwise)?];
        self.span = span;
        let cost = branches
            .iter()
            .map(|branch| speculation_cost(&branch.block, first_register))
            .sum::<Option<usize>>();
        let is_cheap =
            cost.is_some_and(|cost| cost <= MAX_SPECULATED) && self.slots.shaped_since(slots).is_none();
        let value = match branches.each_mut().map(|branch| branch.value.take()) {
            [Some(a), Some(b)]
                if is_cheap && a.iter().chain(&b).all(|leaf| matches!(leaf, Leaf::Word(_))) =>
            {
                self.code.block.extend(branches.into_iter().flat_map(|branch| branch.block));
                let select = |(a, b): (&Leaf, &Leaf)| Leaf::Word(self.select(condition, a.word(), b.word()));
                return Ok(a.iter().zip(&b).map(select).collect());
            }
            [Some(a), Some(b)] => Some(self.merge(ty, &mut branches, [a, b])?),
            [only, None] | [None, only] => only.map(|value| (value, Vec::new())),
        };
        let [then, otherwise] = branches.map(|branch| branch.block);
        let marker = Stmt::marker(self.site(""));
        self.code.block.extend([marker, Stmt::If { condition, then, otherwise }]);
        let (mut value, merged) = value.ok_or(Stop::Diverged)?;
        for (position, variable) in merged {
            value[position] = self.read(&variable)?.remove(0);
        }
        Ok(value)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        match (a, b) {
            (_, Value::Const(Type::Bool, 0)) => self.code.op(Op::And, &[condition, a]),
            (Value::Const(Type::Bool, 1), _) => self.code.op(Op::Or, &[condition, b]),
            _ => self.code.op(Op::Select, &[condition, a, b]),
        }
    }

    fn branch(&mut self, lower: impl FnOnce(&mut Self) -> Flow<Leaves>) -> Result<Branch> {
        let mut block = Vec::new();
        let value = reached(self.within(&mut block, lower))?;
        Ok(Branch { block, value })
    }

    /// Ends each branch by assigning the leaves in which they differ. It returns the leaves that they agree
    /// on, and the variable for each of the others.
    fn merge(
        &mut self,
        ty: Ty,
        branches: &mut [Branch; 2],
        values: [Leaves; 2],
    ) -> Result<(Leaves, Vec<(usize, Place)>)> {
        let (mut agreed, mut merged) = (Vec::new(), Vec::new());
        for (position, &part) in self.layout(ty)?.parts.iter().enumerate() {
            let [a, b] = values.each_ref().map(|value| &value[position]);
            agreed.push(if *a == Leaf::Undefined { b.clone() } else { a.clone() });
            if a == b || *a == Leaf::Undefined || *b == Leaf::Undefined {
                continue;
            }
            let variable = self.variable(self.type_of_part(part), "")?;
            for (branch, leaf) in branches.iter_mut().zip([a, b]) {
                self.within(&mut branch.block, |this| this.write(&variable, std::slice::from_ref(leaf)))?;
            }
            self.frozen.extend(Self::address(&variable, 0).map(|address| address.memory));
            merged.push((position, variable));
        }
        Ok((agreed, merged))
    }

    /// A type that has this one part.
    fn type_of_part(&self, part: Part) -> Ty {
        let types = &self.cx.types;
        match part {
            Part::Word(Type::Bool) => types.simple(Head::Bool),
            Part::Word(Type::U32) => types.simple(Head::U32),
            Part::Word(Type::I32) => types.simple(Head::I32),
            Part::Word(Type::F32) => types.simple(Head::F32),
            Part::Reference => types.reference(false, types.unit()),
            Part::Boxed(ty) => ty,
        }
    }

    pub(super) fn exit(&mut self, ty: Ty) -> Result<Exit> {
        let first_memory = self.memories.len() as u32;
        let result = self.variable(ty, "")?;
        self.frozen.extend((first_memory..self.memories.len() as u32).map(crate::ir::MemoryId));
        Ok(Exit { label: self.code.label(), result, is_taken: false })
    }

    /// Lowers a body that has an exit, which `remove` takes out of the frame afterwards.
    pub(super) fn block_with_exit(
        &mut self,
        body: &Expr,
        remove: impl FnOnce(&mut super::Frame) -> Option<Exit>,
    ) -> Flow<Leaves> {
        let Branch { mut block, value } = self.branch(|this| this.value(body))?;
        let Some(Exit { label, result, is_taken: true }) = remove(&mut self.frame) else {
            self.code.block.append(&mut block);
            return value.ok_or(Stop::Diverged);
        };
        if let Some(value) = value {
            self.within(&mut block, |this| this.write(&result, &value))?;
        }
        self.code.block.push(Stmt::Block { label, body: block });
        Ok(self.read(&result)?)
    }

    fn repeat(&mut self, body: &Expr, ty: Ty) -> Flow<Leaves> {
        let (slots, exit) = (self.slots.mark(), self.exit(ty)?);
        self.frame.exits.push(exit);
        let block = self.branch(|this| this.value(body))?.block;
        let Some(Exit { label, result, is_taken }) = self.frame.exits.pop() else {
            return Err(Stop::Diverged);
        };
        // The body read a reference that only a later line gave its shape, so it has to be lowered again.
        if self.slots.shaped_since(slots) == Some(true) {
            return self.repeat(body, ty);
        }
        let site = self.site("");
        self.code.block.push(Stmt::Loop { label, body: block, site });
        if is_taken { Ok(self.read(&result)?) } else { Err(Stop::Diverged) }
    }

    /// `for index in 0..count { body }`.
    pub(super) fn count_to(
        &mut self,
        count: u32,
        body: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let (label, counter, mut block) =
            (self.code.label(), self.code.function.register(Type::U32), Vec::new());
        self.code.assign(counter, Value::u32(0));
        self.within(&mut block, |this| {
            let index = this.code.copy(Value::Reg(counter));
            let condition = this.code.op(Op::Lt, &[index, Value::u32(count)]);
            this.code.block.push(Stmt::If {
                condition,
                then: Vec::new(),
                otherwise: vec![Stmt::Break(label)],
            });
            let next = this.code.op(Op::Add, &[index, Value::u32(1)]);
            this.code.assign(counter, next);
            body(this, index)
        })?;
        let site = self.site("");
        self.code.block.push(Stmt::Loop { label, body: block, site });
        Ok(())
    }
}

impl Exit {
    fn take(&mut self) -> (Label, Place) {
        self.is_taken = true;
        (self.label, self.result.clone())
    }
}

pub fn truth(value: bool) -> Leaves {
    vec![Leaf::Word(Value::bool(value))]
}
