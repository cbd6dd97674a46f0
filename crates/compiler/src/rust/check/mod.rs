//! Type inference, for one instance of a function at a time.

mod bounds;
mod call;
mod control;
mod expr;
mod lookup;
mod number;
mod opaque;
mod pattern;
mod resolve;
mod solver;

use std::collections::BTreeSet;

pub use self::bounds::Predicate;
pub use self::solver::{ANNOTATE, Solver};

use self::resolve::Scope;
use self::solver::{Goal, Pending};
use super::ast::{self, Name, Span};
use super::context::{Context, Instance};
use super::error::{Error, Result};
use super::program::PRELUDE;
use super::typed::{Body, Expr, ExprKind, Local, LocalId};
use super::types::{Head, Ty, Types};

/// A loop or labelled block that is being checked.
struct Breakable {
    label: Option<Name>,
    is_loop: bool,
    ty: Ty,
    is_left: bool,
}

/// The state of the innermost function or closure.
struct Frame {
    result: Ty,
    has_return: bool,
    breakables: Vec<Breakable>,
    /// Every variable that the function or closure mentions.
    used: BTreeSet<LocalId>,
    /// The variables that it moves out of.
    moved: BTreeSet<LocalId>,
}

impl Frame {
    fn new(result: Ty) -> Self {
        Self {
            result,
            has_return: false,
            breakables: Vec::new(),
            used: BTreeSet::new(),
            moved: BTreeSet::new(),
        }
    }
}

struct Checker<'c> {
    cx: &'c Context<'c>,
    types: &'c Types,
    solver: Solver<'c>,
    scope: Scope,
    /// The variables in scope, innermost last. `None` stands for an item of a block that hides a variable.
    variables: Vec<(Name, Option<LocalId>)>,
    frame: Frame,
    expressions: usize,
    /// The first error that checking has gone on from.
    error: Option<Box<Error>>,
}

pub fn check_body(cx: &Context, instance: &Instance) -> Result<Body> {
    let item = &cx.program.items[instance.member.item.0];
    let mut solver = Solver::new(cx);
    let signature = solver.enter(instance)?;
    let frame = Frame::new(signature.result);
    let mut checker = Checker {
        cx,
        types: &cx.types,
        solver,
        scope: signature.scope,
        variables: Vec::new(),
        frame,
        expressions: 0,
        error: None,
    };
    let source = item.body.as_ref().ok_or_else(|| Error::new(item.span, "this has no body"))?;
    let patterns = item.parameters.iter().map(|(pattern, _)| pattern);
    let body = checker.body(patterns.zip(signature.parameters), source);
    let body = checker.error.map_or(body, Err)?;
    checker.solver.finish(item.span)?;
    Ok(body)
}

impl Checker<'_> {
    /// Notes an error, so that checking can go on and find others. It gives an unknown type for whatever failed. That
    /// leaves inference short of facts, so its own complaints count only if they come first.
    fn recover(&mut self, error: Box<Error>) -> Ty {
        if self.error.is_none() || error.help.is_some_and(|help| help != ANNOTATE) {
            self.cx.errors.borrow_mut().push(Error::clone(&error));
        }
        self.error.get_or_insert(error);
        self.types.unknown()
    }

    /// Checks an expression. `hint` is the type that its use would like, which only guides inference.
    fn hinted(&mut self, source: &ast::Expr, hint: Ty) -> Result<Expr> {
        let failed = |ty| Expr { kind: ExprKind::Literal(0), ty, span: source.span };
        Ok(self.expression(source, hint).unwrap_or_else(|error| failed(self.recover(error))))
    }

    /// Checks the parameters and the code of the current frame.
    fn body<'a>(
        &mut self,
        parameters: impl Iterator<Item = (&'a ast::Pattern, Ty)>,
        source: &ast::Expr,
    ) -> Result<Body> {
        let parameters =
            parameters.map(|(pattern, ty)| Ok((self.pattern(pattern, ty)?, ty))).collect::<Result<_>>()?;
        let value = self.expect(source, self.frame.result)?;
        Ok(Body {
            parameters,
            value,
            result: self.frame.result,
            has_return: self.frame.has_return,
            size: self.expressions,
        })
    }

    fn declare(&mut self, name: &Name, ty: Ty, mutable: bool) -> LocalId {
        let mut locals = self.cx.locals.borrow_mut();
        let id = LocalId(locals.len());
        locals.push(Local { name: name.clone(), ty, mutable });
        self.variables.push((name.clone(), Some(id)));
        id
    }

    /// Runs `check`, and then forgets the variables that it declared.
    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (variables, module) = (self.variables.len(), self.scope.module);
        let checked = check(self);
        self.variables.truncate(variables);
        self.scope.module = module;
        checked
    }

    fn ty(&mut self, ty: &ast::Type) -> Result<Ty> {
        Ok(self.solver.ty(ty, &self.scope).unwrap_or_else(|error| self.recover(error)))
    }

    fn is_never(&self, expr: &Expr) -> bool {
        self.types.head(expr.ty) == Some(Head::Never)
    }

    /// Checks an expression that must have, or coerce to, the type `ty`.
    fn expect(&mut self, source: &ast::Expr, ty: Ty) -> Result<Expr> {
        let expr = self.hinted(source, ty)?;
        self.note_move(&expr);
        self.coerce(expr, ty)
    }

    /// Like [`Self::expect`], for an expression that is not moved as a whole.
    fn expect_place(&mut self, source: &ast::Expr, ty: Ty) -> Result<Expr> {
        let expr = self.hinted(source, ty)?;
        self.coerce(expr, ty)
    }

    /// Notes that an expression is used by value, which moves it if it is a variable that is not `Copy`.
    fn note_move(&mut self, expr: &Expr) {
        if let ExprKind::Local(id) = expr.kind
            && self.types.pointee(expr.ty).is_none()
            && !self.solver.rigidly(|solver| solver.may_have(expr.ty, "Copy"))
        {
            self.frame.moved.insert(id);
        }
    }

    /// Checks an expression whose type nothing around it suggests.
    fn infer(&mut self, source: &ast::Expr) -> Result<Expr> {
        self.hinted(source, self.types.unknown())
    }

    fn coerce(&mut self, expr: Expr, ty: Ty) -> Result<Expr> {
        let span = expr.span;
        if self.is_never(&expr) {
            return Ok(Expr { kind: ExprKind::Absurd(expr.into()), ty, span });
        }
        let (Some(Head::Reference { mutable }), Some(target), Some(_)) =
            (self.types.head(ty), self.types.pointee(ty), self.types.pointee(expr.ty))
        else {
            self.solver.unify(expr.ty, ty, span)?;
            return Ok(expr);
        };
        // A reference is borrowed again, from as many dereferences as it takes.
        let (found, mut place) = (expr.ty, expr);
        while let Ok(inner) = self.dereference(place)? {
            if self.types.unify(inner.ty, target) {
                return Ok(self.borrow(mutable, inner));
            }
            // Making a trait object changes only the type, since lowering knows what each reference points at.
            if self.is_written_as_object(target) {
                return Ok(Expr { ty, ..self.borrow(mutable, inner) });
            }
            place = inner;
        }
        self.solver.unify(found, ty, span)?;
        Err(Error::new(span, "this reference cannot be converted").help(ANNOTATE))
    }

    /// Whether `ty` is a trait object, and not a generic parameter that stands for one. The prelude writes no `dyn`.
    fn is_written_as_object(&self, ty: Ty) -> bool {
        matches!(self.types.head(ty), Some(Head::Object(_)))
            && self.types.parameter(ty).is_none()
            && self.scope.module != PRELUDE
    }

    fn borrow(&self, mutable: bool, place: Expr) -> Expr {
        Expr {
            ty: self.types.reference(mutable, place.ty),
            span: place.span,
            kind: ExprKind::Borrow { mutable, place: place.into() },
        }
    }

    /// One step of automatic dereferencing: through a reference or `Deref`, or from an array to a slice. Where
    /// there is none, the expression comes back as the inner error.
    fn dereference(&mut self, expr: Expr) -> Result<std::result::Result<Expr, Expr>> {
        let span = expr.span;
        Ok(Ok(match self.types.parts(expr.ty) {
            Some((Head::Reference { .. }, to)) => {
                Expr { kind: ExprKind::Deref(expr.into()), ty: to[0], span }
            }
            Some((Head::Array, parts)) => Expr {
                kind: ExprKind::Unsize(expr.into()),
                ty: self.types.make(Head::Slice, &parts[..1]),
                span,
            },
            Some(_) if self.cx.has_own(expr.ty, "Deref") => {
                let (actual, mut goal) = (
                    self.types.unknown(),
                    self.solver.trait_goal("Deref", "deref", expr.ty, Vec::new(), span),
                );
                goal.result = self.types.reference(false, actual);
                self.solver.require(Pending::Goal(goal.clone()))?;
                let ty = self.solver.opaque_projection(&Goal { name: "Target".into(), ..goal }, actual);
                Expr { kind: ExprKind::OverloadedDeref(expr.into()), ty, span }
            }
            _ => return Ok(Err(expr)),
        }))
    }

    /// Dereferences `expr` until `accept` takes it, or else returns the error that `refuse` makes of its type.
    fn dereference_until<T>(
        &mut self,
        mut expr: Expr,
        span: Span,
        mut accept: impl FnMut(&mut Self, Ty) -> Result<Option<T>>,
        refuse: impl FnOnce(&Self, Ty) -> Box<Error>,
    ) -> Result<(Expr, T)> {
        loop {
            self.solver.settle(expr.ty, span)?;
            if let Some(found) = accept(self, expr.ty)? {
                return Ok((expr, found));
            }
            match self.dereference(expr)? {
                Ok(inner) => expr = inner,
                Err(last) => return Err(refuse(self, last.ty)),
            }
        }
    }
}
