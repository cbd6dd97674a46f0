//! Statements.

use naga::{AtomicFunction, Barrier, Block, Function, Statement, SwitchCase, SwitchValue};
use raywarp_compiler::ir::{Access, Address, AtomicOp, Case, Op, Stmt, Type, Value};

use super::{Importer, Item, Mode, Root};
use crate::error::Result;
use crate::visit::Expr;

/// How deeply statements may nest. It leaves the passes room below the IR's own limit.
const MAX_DEPTH: usize = 200;

impl Importer<'_> {
    /// The statements that `import` appends, as a list of their own.
    pub fn nested(&mut self, import: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Stmt>> {
        if self.frame.depth == MAX_DEPTH {
            return Err(self.error(format!("statements nest more than {MAX_DEPTH} deep here")));
        }
        let outer = std::mem::take(&mut self.code.block);
        self.frame.depth += 1;
        import(self)?;
        self.frame.depth -= 1;
        Ok(std::mem::replace(&mut self.code.block, outer))
    }

    pub(super) fn block(&mut self, block: &Block, function: &Function) -> Result<()> {
        for (statement, &span) in block.span_iter() {
            self.locate(span)?;
            self.statement(statement, function)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement, function: &Function) -> Result<()> {
        let (is_embedded, is_whole) = (self.is_embedded(), !matches!(self.mode, Mode::Function(_)));
        let stmt = match *statement {
            Statement::Emit(ref range) => {
                return range.clone().try_for_each(|handle| self.emit(handle, function));
            }
            Statement::Block(ref block) => return self.block(block, function),
            Statement::If { condition, ref accept, ref reject } => {
                let (condition, marker) = (self.value(condition)?[0], Stmt::marker(self.site("")));
                let then = self.nested(|this| this.block(accept, function))?;
                let otherwise = self.nested(|this| this.block(reject, function))?;
                self.code.block.push(marker);
                Stmt::If { condition, then, otherwise }
            }
            Statement::Switch { selector, ref cases } => self.switch(selector, cases, function)?,
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.repeat([body, continuing], break_if, function)?
            }
            Statement::Break | Statement::Continue => {
                let labels =
                    if let Statement::Break = statement { &self.frame.breaks } else { &self.frame.continues };
                Stmt::Break(*labels.last().ok_or_else(|| self.error("this is outside any loop"))?)
            }
            Statement::Return { value } => {
                let result = value.map(|value| self.value(value)).transpose()?;
                return self.leave(&result.unwrap_or_default());
            }
            Statement::Store { pointer, value } => {
                let (place, value) = (self.place(pointer)?, self.value(value)?);
                return self.store(&place, &value);
            }
            Statement::Call { .. } => return self.call_statement(statement),
            Statement::Atomic { pointer, ref fun, value, result } if !self.is_foreign(pointer)? => {
                return self.atomic(pointer, fun, value, result);
            }
            Statement::ControlBarrier(which) if is_whole && which != Barrier::SUB_GROUP => {
                Stmt::Barrier(self.site(""))
            }
            Statement::MemoryBarrier(_) if !is_embedded => Stmt::Fence,
            Statement::WorkGroupUniformLoad { pointer, result } if is_whole => {
                let (place, barrier) = (self.place(pointer)?, Stmt::Barrier(self.site("")));
                self.code.block.push(barrier.clone());
                let value = self.load(&place)?;
                self.frame.items.insert(result, Item::Value(value));
                barrier
            }
            Statement::ImageStore { image, coordinate, array_index, value } if !is_embedded => {
                return self.store_texel(image, coordinate, array_index, value);
            }
            Statement::ImageStore { .. } | Statement::ImageAtomic { .. } => {
                return self.foreign_statement(statement, "an atomic operation on an image", false);
            }
            _ => return self.foreign_statement(statement, "this operation", false),
        };
        self.code.block.push(stmt);
        Ok(())
    }

    fn is_foreign(&mut self, pointer: Expr) -> Result<bool> {
        let variable = self.place(pointer)?.variable;
        Ok(matches!(self.variables[variable].root, Root::Foreign { .. }))
    }

    /// Imports a `switch`. Only empty cases fall through: WGSL has no others, and the GLSL front end writes none.
    fn switch(&mut self, selector: Expr, cases: &[SwitchCase], function: &Function) -> Result<Stmt> {
        let (selector, label) = (self.value(selector)?[0], self.code.label());
        let selector = self.code.bitcast(Type::U32, selector);
        let marker = Stmt::marker(self.site(""));
        self.frame.breaks.push(label);
        let body = self.nested(|this| {
            let (mut imported, mut default) = (Vec::new(), Vec::new());
            for group in cases.split_inclusive(|case| !case.fall_through) {
                let body =
                    this.nested(|this| group.iter().try_for_each(|case| this.block(&case.body, function)))?;
                let selectors = group.iter().map(|case| match case.value {
                    SwitchValue::I32(value) => Some(value as u32),
                    SwitchValue::U32(value) => Some(value),
                    SwitchValue::Default => None,
                });
                match selectors.collect() {
                    Some(selectors) => imported.push(Case { selectors, body }),
                    None => default = body,
                }
            }
            this.code.block.extend([marker, Stmt::Switch { selector, cases: imported, default }]);
            Ok(())
        })?;
        self.frame.breaks.pop();
        Ok(Stmt::Block { label, body })
    }

    /// Imports a loop. A `continue` becomes the exit of a block, which the continuing statements follow.
    fn repeat(
        &mut self,
        [body, continuing]: [&Block; 2],
        break_if: Option<Expr>,
        function: &Function,
    ) -> Result<Stmt> {
        let (label, iteration, site) = (self.code.label(), self.code.label(), self.site(""));
        self.frame.breaks.push(label);
        self.frame.continues.push(iteration);
        let body = self.nested(|this| {
            let body = this.nested(|this| this.block(body, function))?;
            this.code.block.push(Stmt::Block { label: iteration, body });
            this.block(continuing, function)?;
            if let Some(condition) = break_if {
                let condition = this.value(condition)?[0];
                this.code.block.push(Stmt::If {
                    condition,
                    then: vec![Stmt::Break(label)],
                    otherwise: Vec::new(),
                });
            }
            Ok(())
        })?;
        self.frame.breaks.pop();
        self.frame.continues.pop();
        Ok(Stmt::Loop { label, body, site })
    }

    fn atomic(
        &mut self,
        pointer: Expr,
        fun: &AtomicFunction,
        value: Expr,
        result: Option<Expr>,
    ) -> Result<()> {
        let (place, value) = (self.place(pointer)?, self.value(value)?[0]);
        let (ty, (cell, _)) = (self.code.type_of(value), self.address(&place, Access::Atomic)?);
        let mut operands = vec![value];
        let old = match (*fun, ty) {
            (AtomicFunction::Add, Type::F32) => self.update(cell, Op::Add, value)?,
            (AtomicFunction::Subtract, Type::F32) => self.update(cell, Op::Sub, value)?,
            (AtomicFunction::Min, Type::I32 | Type::F32) => self.update(cell, Op::Min, value)?,
            (AtomicFunction::Max, Type::I32 | Type::F32) => self.update(cell, Op::Max, value)?,
            (fun, _) => {
                let op = match fun {
                    AtomicFunction::Add => AtomicOp::Add,
                    AtomicFunction::Subtract => AtomicOp::Sub,
                    AtomicFunction::And => AtomicOp::And,
                    AtomicFunction::ExclusiveOr => AtomicOp::Xor,
                    AtomicFunction::InclusiveOr => AtomicOp::Or,
                    AtomicFunction::Min => AtomicOp::Min,
                    AtomicFunction::Max => AtomicOp::Max,
                    AtomicFunction::Exchange { compare: None } => AtomicOp::Swap,
                    AtomicFunction::Exchange { compare: Some(expected) } => {
                        operands.insert(0, self.value(expected)?[0]);
                        AtomicOp::CompareSwap
                    }
                };
                self.atomic_on_words(cell, op, &operands)
            }
        };
        let mut outcome = vec![self.code.bitcast(ty, old)];
        if let [expected, _] = operands[..] {
            outcome.push(self.code.op(Op::Eq, &[outcome[0], expected]));
        }
        self.frame.items.extend(result.map(|result| (result, Item::Value(outcome.into()))));
        Ok(())
    }

    fn atomic_on_words(&mut self, cell: Address, op: AtomicOp, operands: &[Value]) -> Value {
        let operands = operands.iter().map(|&operand| self.code.bitcast(Type::U32, operand)).collect();
        let to = self.code.function.register(Type::U32);
        self.code.block.push(Stmt::Atomic { to: vec![to], op, cell, operands });
        Value::Reg(to)
    }

    /// Applies an operation that the IR has no atomic for, by swapping until no other thread came between.
    fn update(&mut self, cell: Address, op: Op, value: Value) -> Result<Value> {
        let (label, site, old) = (self.code.label(), self.site(""), self.code.function.register(Type::U32));
        let first = self.atomic_on_words(cell, AtomicOp::Load, &[]);
        self.code.assign(old, first);
        let body = self.nested(|this| {
            let current = this.code.bitcast(this.code.type_of(value), Value::Reg(old));
            let new = this.code.op(op, &[current, value]);
            let found = this.atomic_on_words(cell, AtomicOp::CompareSwap, &[Value::Reg(old), new]);
            let condition = this.code.op(Op::Eq, &[found, Value::Reg(old)]);
            this.code.block.push(Stmt::If {
                condition,
                then: vec![Stmt::Break(label)],
                otherwise: Vec::new(),
            });
            this.code.assign(old, found);
            Ok(())
        })?;
        self.code.block.push(Stmt::Loop { label, body, site });
        Ok(self.code.copy(Value::Reg(old)))
    }
}
