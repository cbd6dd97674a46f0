//! Paths as values, calls, method lookup and closures.

use std::rc::Rc;

use super::resolve::{Meaning, Signature};
use super::solver::{Goal, Pending};
use super::{Checker, Frame};
use crate::rust::ast::{self, Path, PatternKind, Segment, Span, Type};
use crate::rust::context::Member;
use crate::rust::error::{Error, Result};
use crate::rust::program::{ItemKind, Namespace, PRELUDE};
use crate::rust::typed::{Capture, Closure, Expr, ExprKind, Local, LocalId};
use crate::rust::types::{Head, Ty};

/// rustc's own limit on automatic dereferences.
const MAX_DEREFERENCES: usize = 128;

impl Checker<'_> {
    fn variable(&mut self, path: &Path) -> Option<Expr> {
        let name = path.as_name()?;
        let id = self.variables.iter().rfind(|(known, _)| known == name)?.1?;
        self.frame.used.insert(id);
        Some(Expr { kind: ExprKind::Local(id), ty: self.cx.locals.borrow()[id.0].ty, span: path.span })
    }

    /// Whether a condition is the prelude's `is_native()`, or a conjunction that starts with it.
    pub(super) fn is_native_test(&mut self, condition: &ast::Expr) -> bool {
        let program = self.cx.program;
        match &condition.kind {
            ast::ExprKind::Call(callee, arguments)
                if let (ast::ExprKind::Path(path), []) = (&callee.kind, &arguments[..]) =>
            {
                let def =
                    program.resolve(self.scope.module, path, Namespace::Values).ok().map(|(def, _)| def);
                let test = program.defined(PRELUDE, Namespace::Values, "is_native");
                def == test && self.variable(path).is_none()
            }
            ast::ExprKind::If { condition, otherwise, .. } => {
                matches!(otherwise.kind, ast::ExprKind::Bool(false)) && self.is_native_test(condition)
            }
            _ => false,
        }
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
                return self.direct_call(signature, Vec::new(), arguments, span);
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

    /// Calls a known function. `arguments` are its first, and `sources` the others.
    fn direct_call(
        &mut self,
        signature: Signature,
        mut arguments: Vec<Expr>,
        sources: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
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
        if goal.trait_id.is_none() {
            self.solver.settle(goal.self_type, goal.span)?;
        }
        let (types, is_open) = (self.types, self.types.head(goal.self_type).is_none());
        let as_declared = |actual: &mut Ty, declared: Option<&Ty>| {
            *actual = declared.copied().filter(|&ty| types.unify(ty, *actual)).unwrap_or(*actual);
        };
        self.solver.pin(&mut goal);
        let mut arguments = Vec::from_iter(receiver);
        let mut call = if let [member] = self.solver.candidates(&goal)?[..]
            && let Some(mut signature) = self.solver.fit(member, &goal)?
        {
            let declared = self.solver.declared_signature(&goal);
            signature
                .parameters
                .iter_mut()
                .enumerate()
                .for_each(|(at, ty)| as_declared(ty, declared.get(at)));
            let call = self.direct_call(signature, arguments, sources, goal.span)?;
            if let (true, ExprKind::Call(_, arguments)) = (is_open, &call.kind) {
                self.solver.find_generic_self(&mut goal, arguments);
            }
            call
        } else {
            for source in sources {
                let argument = self.infer(source)?;
                self.note_move(&argument);
                arguments.push(argument);
            }
            if is_open {
                self.solver.find_generic_self(&mut goal, &arguments);
            }
            self.call_with(goal.clone(), arguments)?
        };
        as_declared(&mut call.ty, self.solver.declared_signature(&goal).last());
        Ok(call)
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
        let mut receiver = self.infer(receiver)?;
        let explicit = self.solver.tys(&method.arguments, &self.scope)?;
        let call = Goal { explicit, ..self.solver.goal_in(&self.scope, receiver.ty, &method.name, span) };
        let mut found = self.find_method(receiver.ty, &call, false)?;
        if found.is_none() {
            found = self.find_method(receiver.ty, &call, true)?;
        }
        let missing = || self.solver.no_member(self.cx.peeled(receiver.ty), &call.name, span);
        let (dereferences, borrow, goal) = found.ok_or_else(missing)?;
        for _ in 0..dereferences {
            let (Ok(inner) | Err(inner)) = self.dereference(receiver)?;
            receiver = inner;
        }
        match borrow {
            Some(mutable) => receiver = self.borrow(mutable, receiver),
            None => self.note_move(&receiver),
        }
        self.associated_call(goal, Some(receiver), sources)
    }

    /// Probes `ty` and what it dereferences to. It gives how many dereferences it took, and what the probe gave.
    fn find_method(
        &mut self,
        ty: Ty,
        call: &Goal,
        is_lenient: bool,
    ) -> Result<Option<(usize, Option<bool>, Goal)>> {
        let mut stand_in = Expr { kind: ExprKind::Literal(0), ty, span: call.span };
        for dereferences in 0..MAX_DEREFERENCES {
            self.solver.settle(stand_in.ty, call.span)?;
            if let Some((borrow, goal)) = self.solver.probe(stand_in.ty, call, is_lenient)? {
                return Ok(Some((dereferences, borrow, goal)));
            }
            // rustc sees through a generic parameter only if a bound says `Deref`.
            let is_opaque = self.types.parameter(stand_in.ty).is_some()
                && !self.solver.rigidly(|solver| solver.may_have(stand_in.ty, "Deref"));
            match self.dereference(stand_in)? {
                Ok(inner) if is_lenient || !is_opaque => stand_in = inner,
                _ => break,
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
        let Frame { used, moved, .. } = std::mem::replace(&mut self.frame, outer);

        let mut captures = Vec::new();
        for &local in used.range(..first_own) {
            let (Local { ty, mutable, .. }, by_value) =
                (self.cx.locals.borrow()[local.0].clone(), by_move || moved.contains(&local));
            self.frame.used.insert(local);
            if by_value {
                self.note_move(&Expr { kind: ExprKind::Local(local), ty, span: source.span });
            }
            captures.push(Capture {
                local,
                by_value,
                ty: if by_value { ty } else { self.types.reference(mutable, ty) },
            });
        }
        self.cx.closures.borrow_mut()[id] = Some(Rc::new(Closure { captures, body }));
        Ok(Expr { kind: ExprKind::Closure, ty, span: source.span })
    }
}
