//! Blocks, branches, loops and the ways out of them.

use super::{Breakable, Checker};
use crate::rust::ast::{self, ExprKind as Syntax, Name, Span};
use crate::rust::error::{Error, Result};
use crate::rust::typed::{Arm, Expr, ExprKind, Statement, Target};
use crate::rust::types::{Head, Ty};

impl Checker<'_> {
    pub(super) fn control(&mut self, source: &ast::Expr, hint: Ty) -> Result<Expr> {
        let (types, span) = (self.types, source.span);
        let never = types.simple(Head::Never);
        let (kind, ty) = match &source.kind {
            Syntax::If { condition, otherwise, .. } if self.is_native_test(condition) => {
                return self.hinted(otherwise, hint);
            }
            Syntax::If { condition, then, otherwise } => {
                let mut ty = None;
                let (condition, then) = self.scoped(|checker| {
                    Ok((checker.condition(condition)?, checker.branch(then, hint, &mut ty)?))
                })?;
                let otherwise = self.branch(otherwise, hint, &mut ty)?;
                (
                    ExprKind::If {
                        condition: condition.into(),
                        then: then.into(),
                        otherwise: otherwise.into(),
                    },
                    ty.unwrap_or(never),
                )
            }
            Syntax::Match(value, sources) => {
                let (value, mut ty, mut arms) = (self.infer(value)?, None, Vec::new());
                for arm in sources {
                    // A guard that fails is tried again with each other alternative that matches.
                    let cases = arm.guard.as_ref().map(|_| self.alternatives(&arm.pattern)).transpose()?;
                    for pattern in cases.as_deref().unwrap_or(std::slice::from_ref(&arm.pattern)) {
                        arms.push(self.scoped(|checker| {
                            let pattern = checker.pattern(pattern, value.ty)?;
                            let guard =
                                arm.guard.as_ref().map(|guard| checker.condition(guard)).transpose()?;
                            Ok(Arm { pattern, guard, body: checker.branch(&arm.body, hint, &mut ty)? })
                        })?);
                    }
                }
                (ExprKind::Match(value.into(), arms), ty.unwrap_or(never))
            }
            Syntax::Block(block) if block.label.is_some() => {
                let ty = types.unknown();
                let (body, _) = self.breakable(&block.label, false, ty, |checker| {
                    let body = checker.scoped(|checker| checker.block(block, hint, span))?;
                    checker.coerce(body, ty)
                })?;
                (ExprKind::Labelled(body.into()), ty)
            }
            Syntax::Block(block) => return self.scoped(|checker| checker.block(block, hint, span)),
            Syntax::Loop { label, body } => {
                let ty = types.unknown();
                let (body, is_left) =
                    self.breakable(label, true, ty, |checker| checker.expect(body, types.unit()))?;
                (ExprKind::Loop(body.into()), if is_left { ty } else { never })
            }
            Syntax::Break(label, value) => {
                let target = self.target(label, span)?;
                self.frame.breakables[target.0].is_left = true;
                (
                    ExprKind::Break(target, self.expect(value, self.frame.breakables[target.0].ty)?.into()),
                    never,
                )
            }
            Syntax::Continue(label) => (ExprKind::Continue(self.target(label, span)?), never),
            Syntax::Return(value) => {
                self.frame.has_return = true;
                (ExprKind::Return(self.expect(value, self.frame.result)?.into()), never)
            }
            _ => return Err(Error::new(span, "a `let` cannot stand here")),
        };
        Ok(Expr { kind, ty, span })
    }

    /// One of several branches. The first that has a value decides `ty`, and the others must agree.
    fn branch(&mut self, source: &ast::Expr, hint: Ty, ty: &mut Option<Ty>) -> Result<Expr> {
        let branch = self.hinted(source, ty.unwrap_or(hint))?;
        if self.is_never(&branch) {
            return Ok(branch);
        }
        self.note_move(&branch);
        // References to different types may agree once they are the slice or trait object that the hint asks for.
        let wanted = self.types.pointee(hint).and_then(|to| self.types.head(to));
        let wants_unsized = matches!(wanted, Some(Head::Slice | Head::Object(_)));
        let ty = *ty.get_or_insert(if wants_unsized && self.types.pointee(branch.ty).is_some() {
            hint
        } else {
            branch.ty
        });
        self.coerce(branch, ty)
    }

    /// A condition, whose `let`s stay in scope afterwards.
    fn condition(&mut self, source: &ast::Expr) -> Result<Expr> {
        let ty = self.types.simple(Head::Bool);
        let kind = match &source.kind {
            Syntax::Let(pattern, value) => {
                let value = self.infer(value)?;
                ExprKind::Let(self.pattern(pattern, value.ty)?.into(), value.into())
            }
            Syntax::If { condition, then, otherwise }
                if matches!(otherwise.kind, Syntax::Bool(false)) && !self.is_native_test(condition) =>
            {
                ExprKind::If {
                    condition: self.condition(condition)?.into(),
                    then: self.condition(then)?.into(),
                    otherwise: self.expect(otherwise, ty)?.into(),
                }
            }
            _ => return self.expect(source, ty),
        };
        Ok(Expr { kind, ty, span: source.span })
    }

    /// Checks the body of a loop or labelled block, and says whether a `break` leaves it.
    fn breakable(
        &mut self,
        label: &Option<Name>,
        is_loop: bool,
        ty: Ty,
        check: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<(Expr, bool)> {
        self.frame.breakables.push(Breakable { label: label.clone(), is_loop, ty, is_left: false });
        let body = check(self)?;
        Ok((body, self.frame.breakables.pop().is_some_and(|breakable| breakable.is_left)))
    }

    fn target(&self, label: &Option<Name>, span: Span) -> Result<Target> {
        let is_meant = |breakable: &Breakable| {
            if label.is_some() { breakable.label == *label } else { breakable.is_loop }
        };
        self.frame
            .breakables
            .iter()
            .rposition(is_meant)
            .map(Target)
            .ok_or_else(|| Error::new(span, "this is not in a loop"))
    }

    fn block(&mut self, block: &ast::Block, hint: Ty, span: Span) -> Result<Expr> {
        if let Some(module) = block.module {
            self.scope.module = module;
            let hidden =
                self.variables.iter().filter(|(name, _)| self.cx.program.block_defines(module, name));
            self.variables.extend(Vec::from_iter(hidden.map(|(name, _)| (name.clone(), None))));
        }
        let statements =
            block.statements.iter().map(|statement| self.statement(statement)).collect::<Result<Vec<_>>>()?;
        let tail = block.tail.as_ref().map(|tail| self.hinted(tail, hint).map(Box::new)).transpose()?;
        tail.iter().for_each(|tail| self.note_move(tail));
        let diverges = statements
            .iter()
            .any(|statement| matches!(statement, Statement::Expr(expr) if self.is_never(expr)));
        let ty = match &tail {
            Some(tail) => tail.ty,
            None if diverges => self.types.simple(Head::Never),
            None => self.types.unit(),
        };
        Ok(Expr { kind: ExprKind::Block(statements, tail), ty, span })
    }

    fn statement(&mut self, source: &ast::Statement) -> Result<Statement> {
        let (pattern, ty, value, otherwise) = match source {
            ast::Statement::Expr(expr) => return Ok(Statement::Expr(self.infer(expr)?)),
            ast::Statement::Let { pattern, ty, value, otherwise } => {
                (pattern, self.ty(ty)?, value, otherwise)
            }
        };
        // Only a pattern that binds the whole value moves it.
        let moves = matches!(pattern.kind, ast::PatternKind::Name { by_ref: false, .. });
        let check = |value| if moves { self.expect(value, ty) } else { self.expect_place(value, ty) };
        let value = value.as_ref().map(check).transpose()?;
        let otherwise = otherwise.as_ref().map(|otherwise| self.infer(otherwise)).transpose()?;
        let pattern = self.pattern(pattern, ty)?;
        if value.is_none() {
            pattern
                .bindings()
                .iter()
                .for_each(|(local, _)| self.cx.locals.borrow_mut()[local.0].mutable = true);
        }
        Ok(Statement::Let { pattern, value, otherwise })
    }
}
