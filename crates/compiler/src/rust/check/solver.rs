//! The constraints that wait for more types to be known, and the choice among `impl`s.
//!
//! rustc has checked the program, or is about to, and each function is checked again for every instance.
//! So bounds need no proof: an `impl` is chosen by whose signature fits.

use super::resolve::Signature;
use crate::rust::ast::{Name, Operator, Span};
use crate::rust::context::{Context, ImplHeader, Instance, Member};
use crate::rust::error::{Error, Result};
use crate::rust::program::TraitId;
use crate::rust::typed::CalleeId;
use crate::rust::types::{Head, Ty};

pub const ANNOTATE: &str = "raywarp infers less than rustc does: write the type out";

/// A search for the member of an `impl`: a function, constant or associated type.
#[derive(Clone)]
pub struct Goal {
    pub name: Name,
    pub self_type: Ty,
    pub trait_id: Option<TraitId>,
    pub trait_arguments: Vec<Ty>,
    /// The member's own generic arguments, as far as they are written out.
    pub explicit: Vec<Ty>,
    /// The types of as many arguments as are known.
    pub arguments: Vec<Ty>,
    pub result: Ty,
    /// Where to record the answer.
    pub callee: Option<CalleeId>,
    pub span: Span,
}

pub(super) enum Pending {
    Goal(Goal),
    Operator {
        operator: Operator,
        operands: Vec<Ty>,
        result: Ty,
        span: Span,
    },
    /// A closure's parameters and result, from a bound such as `F: Fn(u32) -> f32`.
    Callable {
        closure: Ty,
        signature: Vec<Ty>,
    },
}

pub struct Solver<'c> {
    pub cx: &'c Context<'c>,
    pub(super) pending: Vec<Pending>,
}

impl<'c> Solver<'c> {
    pub fn new(cx: &'c Context<'c>) -> Self {
        Self { cx, pending: Vec::new() }
    }

    /// A goal that says nothing yet but the name and the type.
    pub fn goal(&self, self_type: Ty, name: &str, span: Span) -> Goal {
        Goal {
            name: name.into(),
            self_type,
            trait_id: None,
            trait_arguments: Vec::new(),
            explicit: Vec::new(),
            arguments: Vec::new(),
            result: self.cx.types.unknown(),
            callee: None,
            span,
        }
    }

    /// A goal for the method of one of the prelude's traits.
    pub fn trait_goal(
        &self,
        trait_name: &str,
        method: &str,
        self_type: Ty,
        arguments: Vec<Ty>,
        span: Span,
    ) -> Goal {
        Goal { trait_id: self.cx.builtin_trait(trait_name), arguments, ..self.goal(self_type, method, span) }
    }

    /// Solves one goal whose types are all known, giving the instance and its result type.
    pub fn select(mut self, goal: Goal) -> Result<(Instance, Ty)> {
        let (cx, callee, result, span) = (self.cx, self.new_callee(None), goal.result, goal.span);
        self.pending.push(Pending::Goal(Goal { callee: Some(callee), ..goal }));
        self.finish(span)?;
        Ok((cx.callee(callee, span)?, cx.types.canonical(result)))
    }

    pub(super) fn new_callee(&self, instance: Option<Instance>) -> CalleeId {
        let mut callees = self.cx.callees.borrow_mut();
        callees.push(instance);
        CalleeId(callees.len() - 1)
    }

    pub(super) fn unify(&self, found: Ty, expected: Ty, span: Span) -> Result<()> {
        if self.cx.types.unify(found, expected) {
            return Ok(());
        }
        let message = format!("expected `{}`, found `{}`", self.cx.show(expected), self.cx.show(found));
        Err(Error::new(span, message).help(ANNOTATE))
    }

    /// Runs `attempt` and takes back whatever it inferred.
    pub(super) fn trial<T>(&mut self, attempt: impl FnOnce(&mut Self) -> T) -> T {
        let (mark, pending) = (self.cx.types.mark(), self.pending.len());
        let outcome = attempt(self);
        self.cx.types.undo(mark);
        self.pending.truncate(pending);
        outcome
    }

    /// Instantiates `member` and unifies it with `goal`.
    pub(super) fn fit(&mut self, member: Member, goal: &Goal) -> Result<Option<Signature>> {
        let signature = self.instantiate(member, &goal.explicit)?;
        let types = &self.cx.types;
        let all = |these: &[Ty], those: &[Ty]| these.iter().zip(those).all(|(&a, &b)| types.unify(a, b));
        let passes = |(&argument, &parameter): (&Ty, &Ty)| {
            types.unify(argument, parameter)
                || types
                    .pointee(argument)
                    .is_some_and(|to| types.unify(types.reference(false, to), parameter))
        };
        let fits = all(signature.self_type.as_slice(), &[goal.self_type])
            && all(&signature.trait_arguments, &goal.trait_arguments)
            && goal.arguments.iter().zip(&signature.parameters).all(passes)
            && types.unify(signature.result, goal.result);
        Ok((fits && self.bounds_may_hold(&signature)).then_some(signature))
    }

    /// False if a type of the `impl` has no `impl` at all of a trait that it must have.
    pub(super) fn bounds_may_hold(&self, signature: &Signature) -> bool {
        signature.impl_bounds.iter().all(|&(ty, trait_id)| {
            let head = self.cx.types.head(ty);
            let serves = |header: &ImplHeader| {
                header.trait_id == Some(trait_id) && [None, head].contains(&header.head)
            };
            head.is_none() || self.cx.headers.values().any(serves)
        })
    }

    /// Keeps the candidates that Rust prefers: inherent members before those of traits, unless the type is a
    /// generic parameter. An `impl` for one type also replaces a blanket one that stands in for a derive.
    pub(super) fn keep_preferred(&self, candidates: &mut Vec<(ImplHeader, Member)>, self_type: Ty) {
        let rank = |(header, member): &(ImplHeader, Member)| {
            let path = member.via.and_then(|id| self.cx.program.impls[id.0].trait_path.as_ref());
            let has_arguments =
                path.is_some_and(|path| path.segments.iter().any(|last| !last.arguments.is_empty()));
            (path.is_none() == self.cx.types.is_parameter(self_type), header.head.is_none() && !has_arguments)
        };
        let best = candidates.iter().map(rank).min();
        candidates.retain(|candidate| Some(rank(candidate)) == best);
    }

    /// The members that could meet `goal`, given what is known so far.
    pub(super) fn candidates(&mut self, goal: &Goal) -> Result<Vec<Member>> {
        let head = self.cx.types.head(goal.self_type);
        let (mut fitting, mut refusal) = (Vec::new(), None);
        for (header, member) in self.cx.members_named(&goal.name, head) {
            if goal.trait_id.is_none() || header.trait_id == goal.trait_id {
                match self.trial(|solver| solver.fit(member, goal)) {
                    Ok(signature) => fitting.extend(signature.map(|_| (header, member))),
                    Err(error) => refusal = Some(error),
                }
            }
        }
        if fitting.is_empty() {
            return Err(refusal.unwrap_or_else(|| self.no_member(goal.self_type, &goal.name, goal.span)));
        }
        if head.is_some() {
            self.keep_preferred(&mut fitting, goal.self_type);
        }
        Ok(fitting.into_iter().map(|(_, member)| member).collect())
    }

    pub(super) fn no_member(&self, ty: Ty, name: &str, span: Span) -> Box<Error> {
        let help = match self.cx.is_user_type(ty) {
            true => "its `impl` must be written out, below the module that holds `kernels!()`",
            false => "docs/kernels.md lists what kernels have of `std` and `glam`",
        };
        Error::new(span, format!("`{}` has no `{name}` in kernels", self.cx.show(ty))).help(help)
    }

    /// Solves `goal` now if it can, and otherwise later.
    pub(super) fn require(&mut self, constraint: Pending) -> Result<()> {
        if !self.attempt(&constraint)? {
            self.pending.push(constraint);
        }
        Ok(())
    }

    /// Whether the constraint is done with.
    fn attempt(&mut self, constraint: &Pending) -> Result<bool> {
        let types = &self.cx.types;
        match constraint {
            Pending::Goal(goal) => {
                let is_open =
                    types.head(goal.self_type).is_none() && !types.is_unknown_integer(goal.self_type);
                if is_open && goal.trait_id.is_none() {
                    return Ok(false);
                }
                let [member] = self.candidates(goal)?[..] else { return Ok(false) };
                let instance = self.fit(member, goal)?.map(|signature| signature.instance);
                if let Some(callee) = goal.callee {
                    self.cx.callees.borrow_mut()[callee.0] = instance;
                }
                Ok(true)
            }
            Pending::Callable { closure, signature } => {
                match types.parts(types.pointee(*closure).unwrap_or(*closure)) {
                    Some((Head::Closure(_), actual)) => {
                        actual.iter().zip(signature).for_each(|(&a, &b)| _ = types.unify(a, b));
                        Ok(true)
                    }
                    known => Ok(known.is_some()),
                }
            }
            Pending::Operator { operator, operands, result, span } => {
                self.operator(*operator, operands, *result, *span)
            }
        }
    }

    /// An operand's type, without the references that the operators of numbers and vectors see through.
    pub fn operand(&self, ty: Ty) -> Ty {
        match self.cx.types.pointee(ty) {
            Some(to) if !self.cx.is_user_type(to) => self.operand(to),
            _ => ty,
        }
    }

    pub fn operator_goal(&self, operator: Operator, operands: Vec<Ty>, span: Span) -> Goal {
        let name = operator.trait_name();
        self.trait_goal(&name, &name.to_lowercase(), operands[0], operands, span)
    }

    fn operator(&mut self, operator: Operator, operands: &[Ty], result: Ty, span: Span) -> Result<bool> {
        let types = &self.cx.types;
        let operands = Vec::from_iter(operands.iter().map(|&operand| self.operand(operand)));
        let is_compound = |&ty: &Ty| types.head(ty).is_some() && !types.is_primitive(ty);
        if operands.iter().any(is_compound) {
            let goal = Goal { result, ..self.operator_goal(operator, operands, span) };
            self.require(Pending::Goal(goal))?;
        } else if operands.iter().all(|&ty| types.is_primitive(ty)) {
            let same = if operator.is_shift() { &operands[..1] } else { &operands[..] };
            same.iter().try_for_each(|&operand| self.unify(operand, result, span))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Works on the waiting constraints until none makes progress.
    pub(super) fn solve(&mut self) -> Result<()> {
        loop {
            let mut progressed = false;
            for constraint in std::mem::take(&mut self.pending) {
                match self.attempt(&constraint)? {
                    true => progressed = true,
                    false => self.pending.push(constraint),
                }
            }
            if !progressed {
                return Ok(());
            }
        }
    }

    /// The head of a type that must be known by now.
    pub(super) fn known(&mut self, ty: Ty, span: Span) -> Result<Head> {
        if self.cx.types.head(ty).is_none() {
            self.solve()?;
        }
        self.cx
            .types
            .head(ty)
            .ok_or_else(|| Error::new(span, "the type of this is not known here").help(ANNOTATE))
    }

    /// Solves everything, making `i32`s of the integers that hold up a choice.
    pub fn finish(&mut self, span: Span) -> Result<()> {
        let types = &self.cx.types;
        loop {
            self.solve()?;
            self.pending.retain(|constraint| !matches!(constraint, Pending::Callable { .. }));
            let involved = self.pending.iter().flat_map(|constraint| match constraint {
                Pending::Goal(goal) => [&goal.arguments[..], &[goal.self_type]].concat(),
                _ => Vec::new(),
            });
            let integer = involved.into_iter().find(|&ty| types.is_unknown_integer(ty));
            match (integer, self.pending.first()) {
                (_, None) => return Ok(()),
                (Some(integer), _) => self.unify(integer, types.simple(Head::I32), span)?,
                (_, Some(Pending::Goal(goal))) => {
                    let help = "write the types out, or name the trait: `<Type as Trait>::name`";
                    return Err(Error::new(
                        goal.span,
                        format!("it is not clear which `{}` this is", goal.name),
                    )
                    .help(help));
                }
                (_, Some(constraint)) => {
                    let span = if let Pending::Operator { span, .. } = constraint { *span } else { span };
                    return Err(Error::new(span, "the types of these operands are not known").help(ANNOTATE));
                }
            }
        }
    }
}

impl Context<'_> {
    /// What a call in a checked body calls, with canonical generic arguments.
    pub fn callee(&self, id: CalleeId, span: Span) -> Result<Instance> {
        let instance = self.callees.borrow()[id.0].clone();
        let Instance { member, generics } =
            instance.ok_or_else(|| Error::new(span, "this call is ambiguous").help(ANNOTATE))?;
        Ok(Instance { member, generics: generics.into_iter().map(|ty| self.types.canonical(ty)).collect() })
    }
}
