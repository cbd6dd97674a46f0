//! Statements.

use naga::{BinaryOperator, Block, Expression, Literal, Statement, SwitchCase, SwitchValue};

use super::ast::{self, Case, Declaration, Stmt, StmtKind};
use super::expression::{Operand, Place};
use super::types::{BOOL, INT, Kind, Ty, UINT};
use super::{Lowerer, Symbol};
use crate::error::Result;
use crate::visit::Expr;

impl Lowerer<'_> {
    pub(super) fn statements(&mut self, body: &[Stmt]) -> Result<()> {
        body.iter().try_for_each(|stmt| self.statement(stmt))
    }

    /// The statements as a block, in a scope of their own.
    fn branch(&mut self, body: &[Stmt]) -> Result<Block> {
        let span = self.body.span;
        let (block, ()) = self.nested(|this| this.scoped(|this| this.statements(body)))?;
        self.body.span = span;
        Ok(block)
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<()> {
        use std::slice::from_ref;
        self.body.span = stmt.span;
        let statement = match &stmt.kind {
            StmtKind::Declare(declaration) => return self.local_variables(declaration),
            StmtKind::Expr(expr) => return self.operand(expr).map(drop),
            StmtKind::Block(body) => return self.scoped(|this| this.statements(body)),
            StmtKind::If(condition, accept, reject) => Statement::If {
                condition: self.value_as(condition, &BOOL)?,
                accept: self.branch(from_ref(accept))?,
                reject: self.branch(reject.as_deref().map_or(&[], from_ref))?,
            },
            StmtKind::Switch(selector, cases) => self.scoped(|this| this.switch(selector, cases))?,
            StmtKind::For { init, declared, condition, step, body } => self.scoped(|this| {
                this.statements(init.as_deref().map_or(&[], from_ref))?;
                let (mut whole, ()) = this.nested(|this| {
                    this.statements(declared.as_deref().map_or(&[], from_ref))?;
                    if let Some(condition) = condition {
                        let condition = this.negation(condition)?;
                        this.body.push(Statement::If {
                            condition,
                            accept: Block::from_vec(vec![Statement::Break]),
                            reject: Block::new(),
                        });
                    }
                    Ok(())
                })?;
                whole.extend_block(this.branch(from_ref(body))?);
                let (continuing, ()) =
                    this.nested(|this| step.iter().try_for_each(|step| this.operand(step).map(drop)))?;
                Ok(Statement::Loop { body: whole, continuing, break_if: None })
            })?,
            StmtKind::Do(body, condition) => {
                let (body, (continuing, stop)) =
                    (self.branch(from_ref(body))?, self.nested(|this| this.negation(condition))?);
                Statement::Loop { body, continuing, break_if: Some(stop) }
            }
            StmtKind::Break => Statement::Break,
            StmtKind::Continue => Statement::Continue,
            StmtKind::Discard => Statement::Kill,
            StmtKind::Return(None) if self.result == Ty::Void => Statement::Return { value: None },
            StmtKind::Return(None) => {
                return Err(self.error(format!("this must return a `{}`", self.describe(&self.result))));
            }
            StmtKind::Return(Some(value)) => {
                Statement::Return { value: Some(self.value_as(value, &self.result.clone())?) }
            }
        };
        self.body.span = stmt.span;
        self.body.push(statement);
        Ok(())
    }

    fn negation(&mut self, condition: &ast::Expr) -> Result<Expr> {
        let expr = self.value_as(condition, &BOOL)?;
        Ok(self.body.expr(Expression::Unary { op: naga::UnaryOperator::LogicalNot, expr }))
    }

    fn local_variables(&mut self, Declaration { qualifiers, ty, declarators }: &Declaration) -> Result<()> {
        if let Some(word) =
            ["in", "out", "uniform", "buffer", "shared"].into_iter().find(|word| qualifiers.has(word))
        {
            return Err(self.error(format!("a variable in a function cannot be `{word}`")));
        }
        self.make_precise(qualifiers.has("precise"));
        // `precise x;` is about a variable that is already declared.
        if qualifiers.has("precise") && declarators.is_empty() && ty.members.is_none() {
            return Ok(());
        }
        let base = self.resolve(ty)?;
        for declarator in declarators {
            self.body.span = declarator.span;
            let ty = self.with_lengths(base.clone(), &declarator.lengths)?;
            let init = declarator.init.as_ref().map(|init| self.initialiser(&ty, init)).transpose()?;
            self.body.span = declarator.span;
            let operand = match init {
                Some(value) if qualifiers.has("const") => Operand::Value(value),
                Some(value) => Operand::Place(self.local(&declarator.name, value.ty, Some(value.expr))?),
                None => Operand::Place(self.local(&declarator.name, ty, None)?),
            };
            self.define(&declarator.name, Symbol::Local(operand))?;
        }
        Ok(())
    }

    /// A new variable of the function, which gets `value` here.
    pub(super) fn local(&mut self, name: &str, ty: Ty, value: Option<Expr>) -> Result<Place> {
        if ty.is_opaque() || matches!(ty, Ty::Void | Ty::Array(_, None)) {
            return Err(self.error(format!("a variable in a function cannot be a `{}`", self.describe(&ty))));
        }
        let handle = self.plain(&ty)?;
        let pointer = self.body.local(Some(name.to_owned()).filter(|name| !name.is_empty()), handle);
        value.into_iter().for_each(|value| self.body.store(pointer, value));
        Ok(Place::local(ty, pointer))
    }

    fn switch(&mut self, selector: &ast::Expr, cases: &[Case]) -> Result<Statement> {
        let (span, selector) = (self.body.span, self.value(selector)?);
        if selector.ty != INT && selector.ty != UINT {
            return Err(
                self.error(format!("a switch takes an integer, not a `{}`", self.describe(&selector.ty)))
            );
        }
        let (selector, mut lowered) = (self.cast(selector, Kind::Uint).expr, Vec::new());
        for Case { label, body } in cases {
            let value = label
                .as_ref()
                .map(|label| self.integer(label))
                .transpose()?
                .map_or(SwitchValue::Default, SwitchValue::U32);
            let (body, ()) = self.nested(|this| this.statements(body))?;
            let leaves = matches!(
                body.last(),
                Some(Statement::Break | Statement::Continue | Statement::Return { .. } | Statement::Kill)
            );
            lowered.push(SwitchCase { value, body, fall_through: !leaves });
        }
        self.body.span = span;
        lowered.last_mut().into_iter().for_each(|last| last.fall_through = false);
        if !lowered.iter().any(|case| case.value == SwitchValue::Default) {
            lowered.push(SwitchCase { value: SwitchValue::Default, body: Block::new(), fall_through: false });
            if let [.., last, _] = &mut lowered[..] {
                last.body.push(Statement::Break, span);
            }
        }
        match lowered.iter().any(|case| case.fall_through && !case.body.is_empty()) {
            true => self.cascade(selector, lowered),
            false => Ok(Statement::Switch { selector, cases: lowered }),
        }
    }

    /// Only empty cases may fall through in WGSL. So one switch finds the position of the first case to run, and
    /// every case from there on runs inside another, which `break` leaves.
    fn cascade(&mut self, selector: Expr, mut cases: Vec<SwitchCase>) -> Result<Statement> {
        let (first, mut bodies) = (self.local("", UINT, None)?.pointer, Vec::new());
        for (case, position) in cases.iter_mut().zip(0..) {
            let value = self.literal(Literal::U32(position)).expr;
            bodies.push((
                value,
                std::mem::replace(
                    &mut case.body,
                    Block::from_vec(vec![Statement::Store { pointer: first, value }]),
                ),
            ));
            case.fall_through = false;
        }
        self.body.push(Statement::Switch { selector, cases });
        let first = self.body.load(first);
        let (body, ()) = self.nested(|this| {
            for (position, accept) in bodies.into_iter().filter(|(_, body)| !body.is_empty()) {
                let condition = this.body.expr(Expression::Binary {
                    op: BinaryOperator::LessEqual,
                    left: first,
                    right: position,
                });
                this.body.push(Statement::If { condition, accept, reject: Block::new() });
            }
            Ok(())
        })?;
        Ok(Statement::Switch {
            selector: first,
            cases: vec![SwitchCase { value: SwitchValue::Default, body, fall_through: false }],
        })
    }
}
