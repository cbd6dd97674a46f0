//! Paths as values, calls, method lookup and closures.

use std::rc::Rc;

use super::resolve::{Meaning, Signature};
use super::solver::{Goal, Pending};
use super::{Checker, Frame};
use crate::rust::ast::{self, Path, PatternKind, Segment, Span, Type};
use crate::rust::context::Member;
use crate::rust::error::{Error, Result};
use crate::rust::program::{ItemKind, Namespace};
use crate::rust::typed::{Closure, Expr, ExprKind, LocalId};
use crate::rust::types::{Head, Ty};

impl Checker<'_> {
    fn variable(&mut self, path: &Path) -> Option<Expr> {
        let name = path.as_name()?;
        let &(_, id) = self.variables.iter().rfind(|(known, _)| known == name)?;
        self.frame.used.insert(id);
        Some(Expr { kind: ExprKind::Local(id), ty: self.cx.locals.borrow()[id.0].ty, span: path.span })
    }

    /// A path that is not being called.
    pub(super) fn path(&mut self, path: &Path, hint: Ty) -> Result<Expr> {
        if let Some(variable) = self.variable(path) {
            return Ok(variable);
        }
        if let Some((value, ty)) = path.as_name().and_then(|name| self.scope.const_parameter(name)) {
            return Ok(Expr {
                kind: ExprKind::Literal(self.types.number(value).unwrap_or(0)),
                ty,
                span: path.span,
            });
        }
        let meaning = self.solver.meaning(path, Namespace::Values, &self.scope)?;
        let arity = |member: Member| {
            let item = &self.cx.program.items[member.item.0];
            (item.kind != ItemKind::Constant).then_some(item.parameters.len())
        };
        let parameters = match &meaning {
            Meaning::Item(member, _) => arity(*member),
            Meaning::Associated(goal) => {
                self.solver.candidates(goal)?.first().and_then(|&member| arity(member))
            }
            Meaning::Type(ty) => Some(self.solver.fields(*ty, 0)?.len()).filter(|&fields| fields > 0),
            Meaning::Variant(ty, variant) => {
                Some(self.solver.fields(*ty, *variant)?.len()).filter(|&fields| fields > 0)
            }
        };
        match parameters {
            Some(count) => self.function_as_closure(path, count, hint),
            None => self.apply(meaning, &[], hint, path.span),
        }
    }

    /// `|a, b| function(a, b)`, for a function that is passed as a value.
    fn function_as_closure(&mut self, function: &Path, count: usize, hint: Ty) -> Result<Expr> {
        let span = function.span;
        let value = |path| ast::Expr { kind: ast::ExprKind::Path(path), span };
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for name in (0..count).map(|position| format!("argument {position}")) {
            arguments.push(value(Path::new([&*name], span)));
            let kind = PatternKind::Name { name: name.into(), by_ref: false, mutable: false, inner: None };
            parameters.push((ast::Pattern { kind, span }, Type::Infer));
        }
        let body = ast::Expr { kind: ast::ExprKind::Call(value(function.clone()).into(), arguments), span };
        self.closure(false, &parameters, &Type::Infer, &body, hint)
    }

    pub(super) fn call(&mut self, callee: &ast::Expr, arguments: &[ast::Expr], hint: Ty) -> Result<Expr> {
        let span = callee.span;
        if let ast::ExprKind::Path(path) = &callee.kind
            && self.variable(path).is_none()
        {
            let meaning = self.solver.meaning(path, Namespace::Values, &self.scope)?;
            return self.apply(meaning, arguments, hint, span);
        }
        let callee = self.infer(callee)?;
        let signature = |checker: &mut Self, ty| {
            Ok(checker
                .types
                .parts(ty)
                .filter(|(head, _)| matches!(head, Head::Closure(_)))
                .map(|(_, signature)| signature))
        };
        let (closure, signature) = self
            .dereference_until(callee, span, signature, |_, _| Error::new(span, "this cannot be called"))?;
        let arguments = self.arguments(arguments, &signature[..signature.len() - 1], span)?;
        Ok(Expr {
            kind: ExprKind::CallClosure(closure.into(), arguments),
            ty: signature[signature.len() - 1],
            span,
        })
    }

    /// Calls a function, builds a tuple struct or variant, or reads a constant.
    fn apply(&mut self, meaning: Meaning, arguments: &[ast::Expr], hint: Ty, span: Span) -> Result<Expr> {
        let (ty, variant) = match meaning {
            Meaning::Type(ty) => (ty, 0),
            Meaning::Variant(ty, variant) => (ty, variant),
            Meaning::Associated(goal) => return self.associated_call(goal, None, arguments),
            Meaning::Item(member, explicit) => {
                let signature = self.solver.instantiate(member, &explicit)?;
                return self.direct_call(signature, None, arguments, span);
            }
        };
        let fields = self.solver.fields(ty, variant)?;
        let mut value = self.sequence(ty, arguments.iter().zip(fields), hint, span)?;
        if let ExprKind::Aggregate { variant: chosen, .. } = &mut value.kind {
            *chosen = variant;
        }
        Ok(value)
    }

    /// Checks closures after the other arguments, whose types they may need.
    fn arguments(&mut self, sources: &[ast::Expr], parameters: &[Ty], span: Span) -> Result<Vec<Expr>> {
        if sources.len() != parameters.len() {
            return Err(Error::new(span, format!("this takes {} arguments", parameters.len())));
        }
        let mut order = Vec::from_iter(0..sources.len());
        order.sort_by_key(|&position| matches!(sources[position].kind, ast::ExprKind::Closure { .. }));
        let checked = order
            .into_iter()
            .map(|position| Ok((position, self.expect(&sources[position], parameters[position])?)));
        let mut checked = checked.collect::<Result<Vec<_>>>()?;
        checked.sort_by_key(|&(position, _)| position);
        Ok(checked.into_iter().map(|(_, argument)| argument).collect())
    }

    fn direct_call(
        &mut self,
        signature: Signature,
        receiver: Option<Expr>,
        sources: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        let mut arguments = Vec::from_iter(receiver);
        arguments.extend(self.arguments(sources, &signature.parameters[arguments.len()..], span)?);
        let callee = self.solver.new_callee(Some(signature.instance));
        Ok(Expr { kind: ExprKind::Call(callee, arguments), ty: signature.result, span })
    }

    fn associated_call(
        &mut self,
        mut goal: Goal,
        receiver: Option<Expr>,
        sources: &[ast::Expr],
    ) -> Result<Expr> {
        goal.arguments.extend(receiver.as_ref().map(|receiver| receiver.ty));
        if goal.trait_id.is_none() && !self.types.is_unknown_integer(goal.self_type) {
            self.solver.known(goal.self_type, goal.span)?;
        }
        if let [member] = self.solver.candidates(&goal)?[..]
            && let Some(signature) = self.solver.fit(member, &goal)?
        {
            return self.direct_call(signature, receiver, sources, goal.span);
        }
        let mut arguments = Vec::from_iter(receiver);
        for source in sources {
            arguments.push(self.infer(source)?);
        }
        self.call_with(goal, arguments)
    }

    /// Calls whichever member turns out to fit arguments that are already checked.
    pub(super) fn call_with(&mut self, mut goal: Goal, arguments: Vec<Expr>) -> Result<Expr> {
        let (callee, ty, span) = (self.solver.new_callee(None), goal.result, goal.span);
        (goal.callee, goal.arguments) =
            (Some(callee), arguments.iter().map(|argument| argument.ty).collect());
        self.solver.require(Pending::Goal(goal))?;
        Ok(Expr { kind: ExprKind::Call(callee, arguments), ty, span })
    }

    pub(super) fn method_call(
        &mut self,
        receiver: &ast::Expr,
        method: &Segment,
        sources: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        let (receiver, name) = (self.infer(receiver)?, &*method.name);
        let (receiver, (borrow, self_type)) = self.dereference_until(
            receiver,
            span,
            |checker, ty| checker.probe(ty, name, span),
            |checker, ty| checker.solver.no_member(ty, name, span),
        )?;
        let receiver = match borrow {
            Some(mutable) => self.borrow(mutable, receiver),
            None => receiver,
        };
        let explicit = self.solver.tys(&method.arguments, &self.scope)?;
        self.associated_call(
            Goal { explicit, ..self.solver.goal(self_type, name, span) },
            Some(receiver),
            sources,
        )
    }

    /// Looks for a method that takes `ty`, `&ty` or `&mut ty`. It gives how to borrow the receiver, and `Self`.
    fn probe(&mut self, ty: Ty, name: &str, span: Span) -> Result<Option<(Option<bool>, Ty)>> {
        let (cx, types) = (self.cx, self.types);
        for borrow in [None, Some(false), Some(true)] {
            let receiver = borrow.map_or(ty, |mutable| types.reference(mutable, ty));
            for self_type in types.pointee(receiver).into_iter().chain([receiver]) {
                let (head, goal) = (types.head(self_type), self.solver.goal(self_type, name, span));
                for (header, member) in cx.members_named(name, head) {
                    // The prelude's blanket `impl`s, such as `Clone`, are not meant for `&mut`.
                    let is_stray = header.head.is_none() && head == Some(Head::Reference { mutable: true });
                    if is_stray || cx.program.items[member.item.0].kind != ItemKind::Method {
                        continue;
                    }
                    let takes_receiver =
                        |signature: Signature| types.unify(signature.parameters[0], receiver);
                    if self.solver.trial(|solver| {
                        solver.fit(member, &goal).map(|found| found.is_some_and(takes_receiver))
                    })? {
                        return Ok(Some((borrow, self_type)));
                    }
                }
            }
        }
        Ok(None)
    }

    pub(super) fn closure(
        &mut self,
        by_move: bool,
        parameters: &[(ast::Pattern, Type)],
        result: &Type,
        source: &ast::Expr,
        hint: Ty,
    ) -> Result<Expr> {
        let annotations = parameters.iter().map(|(_, ty)| ty).chain([result]);
        let signature = annotations.map(|ty| self.ty(ty)).collect::<Result<Vec<_>>>()?;
        let id = self.cx.closures.borrow().len();
        self.cx.closures.borrow_mut().push(None);
        let ty = self.types.make(Head::Closure(id), &signature);
        // This lets a bound on the parameter that takes the closure supply its signature.
        self.types.unify(ty, hint);
        self.solver.solve()?;

        let first_own = LocalId(self.cx.locals.borrow().len());
        let outer = std::mem::replace(&mut self.frame, Frame::new(signature[parameters.len()]));
        let patterns = parameters.iter().map(|(pattern, _)| pattern);
        let body = self.scoped(|checker| checker.body(patterns.zip(signature), source))?;
        let used = std::mem::replace(&mut self.frame, outer).used;

        let locals = self.cx.locals.borrow();
        let captures = used.range(..first_own).map(|&id| {
            let local = &locals[id.0];
            self.frame.used.insert(id);
            (id, if by_move { local.ty } else { self.types.reference(local.mutable, local.ty) })
        });
        self.cx.closures.borrow_mut()[id] =
            Some(Rc::new(Closure { captures: captures.collect(), by_move, body }));
        Ok(Expr { kind: ExprKind::Closure, ty, span: source.span })
    }
}
