//! The constraints that wait for more types to be known, and the choice among `impl`s.
//!
//! rustc has checked the program, or is about to, and each function is checked again for every instance.
//! So bounds need no proof. They serve to rule `impl`s out and to infer types, and `lookup` ranks what is left.

use super::bounds::Predicate;
use super::resolve::{Scope, Signature};
use crate::rust::ast::{Name, Operator, Path, Span, Type};
use crate::rust::context::{Context, Instance, Member};
use crate::rust::error::{Error, Result};
use crate::rust::prelude::real;
use crate::rust::program::{ModuleId, PRELUDE, TraitId};
use crate::rust::typed::CalleeId;
use crate::rust::types::{Class, Head, Ty};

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
    /// The module of the code that asks, which decides the traits in scope.
    pub module: ModuleId,
    /// The trait in whose declaration or `impl` that code stands, which is in scope too.
    pub own_trait: Option<TraitId>,
    /// Whether it only helps inference, and so may stay unsolved.
    pub is_hint: bool,
    /// Where to record the answer.
    pub callee: Option<CalleeId>,
    pub span: Span,
}

pub(super) enum Pending {
    Goal(Goal),
    Bound(Predicate),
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
    /// The result of a call, in which `impl Trait` hides a type.
    Opaque {
        instance: Instance,
        result: Ty,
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
            module: PRELUDE,
            own_trait: None,
            is_hint: false,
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

    /// The type that `name` means in the prelude, with unknown arguments. Arrays and slices go by those words.
    pub fn prelude_type(&mut self, name: &str) -> Option<Ty> {
        let types = &self.cx.types;
        let path = match name {
            "array" => return Some(types.make(Head::Array, &[types.unknown(), types.unknown()])),
            "slice" => return Some(types.make(Head::Slice, &[types.unknown()])),
            "Ordering" => Path::new(["cmp", name], Span::default()),
            _ => Path::new([name], Span::default()),
        };
        self.ty(&Type::Path(path), &Scope::new(PRELUDE)).ok()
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
        let passes = |(&argument, &parameter): (&Ty, &Ty)| {
            types.unify(argument, parameter)
                || types
                    .pointee(argument)
                    .is_some_and(|to| types.unify(types.reference(false, to), parameter))
        };
        let fits = self.unify_all(signature.self_type.as_slice(), &[goal.self_type])
            && self.unify_all(&signature.trait_arguments, &goal.trait_arguments)
            && goal.arguments.iter().zip(&signature.parameters).all(passes)
            && types.unify(signature.result, goal.result);
        Ok((fits && signature.impl_bounds.iter().all(|bound| self.may_hold(bound, 0))).then_some(signature))
    }

    pub(super) fn no_member(&self, ty: Ty, name: &str, span: Span) -> Box<Error> {
        let help = match self.cx.is_user_type(ty) {
            true => "its `impl` must be written out, below the module that holds `kernels!()`",
            false => real::LISTED,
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

    /// Works on a constraint, and returns whether it is solved.
    fn attempt(&mut self, constraint: &Pending) -> Result<bool> {
        let types = &self.cx.types;
        match constraint {
            Pending::Goal(goal) => {
                if types.class(goal.self_type) == Some(Class::Any)
                    && (goal.trait_id.is_none() || goal.is_hint)
                {
                    return Ok(false);
                }
                let candidates = match self.candidates(goal) {
                    Err(_) if goal.is_hint => return Ok(true),
                    candidates => candidates?,
                };
                let [member] = candidates[..] else { return Ok(false) };
                let instance = self.fit(member, goal)?.map(|signature| signature.instance);
                if let Some(callee) = goal.callee {
                    self.cx.callees.borrow_mut()[callee.0] = instance;
                }
                Ok(true)
            }
            Pending::Bound(bound) => Ok(self.infer_from(bound)),
            Pending::Opaque { instance, result } => self.reveal(instance, *result),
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

    fn operator(&mut self, operator: Operator, operands: &[Ty], result: Ty, span: Span) -> Result<bool> {
        let types = &self.cx.types;
        let is_open = |&ty: &Ty| types.class(self.cx.peeled(ty)) == Some(Class::Any);
        if operands.iter().any(is_open) && operands.iter().any(|&ty| types.pointee(ty).is_some()) {
            return Ok(false);
        }
        let operands = self.cx.operands(operands);
        let is_compound = |&ty: &Ty| types.head(ty).is_some() && !types.is_primitive(ty);
        if operands.iter().any(is_compound) {
            let name = operator.trait_name();
            let goal =
                Goal { result, ..self.trait_goal(&name, &name.to_lowercase(), operands[0], operands, span) };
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
        while self.cx.types.head(ty).is_none() && self.default_for_opaque() {
            self.solve()?;
        }
        self.cx
            .types
            .head(ty)
            .ok_or_else(|| Error::new(span, "the type of this is not known here").help(ANNOTATE))
    }

    /// Like [`Self::known`], but the type may stay that of a literal.
    pub(super) fn settle(&mut self, ty: Ty, span: Span) -> Result<()> {
        if self.cx.types.head(ty).is_none() {
            self.solve()?;
        }
        if self.cx.types.is_unknown_number(ty) { Ok(()) } else { self.known(ty, span).map(drop) }
    }

    /// Solves everything, giving the literals that hold up a choice their default types.
    pub fn finish(&mut self, span: Span) -> Result<()> {
        let types = &self.cx.types;
        loop {
            self.solve()?;
            if self.default_for_opaque() {
                continue;
            }
            let is_needed = |constraint: &&Pending| match constraint {
                Pending::Goal(goal) => !goal.is_hint,
                other => matches!(other, Pending::Operator { .. } | Pending::Opaque { .. }),
            };
            let mut involved = self.pending.iter().flat_map(|constraint| match constraint {
                Pending::Goal(goal) => [&goal.arguments[..], &[goal.self_type]].concat(),
                Pending::Bound(bound) => [&bound.arguments[..], &[bound.ty]].concat(),
                _ => Vec::new(),
            });
            let literal = involved.find_map(|ty| types.find(ty, &|part| types.is_unknown_number(part)));
            match (literal, self.pending.iter().find(is_needed)) {
                (Some(literal), _) => self.unify(literal, types.canonical(literal), span)?,
                (_, None) => return Ok(()),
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
    /// A type without the references around it.
    pub fn peeled(&self, ty: Ty) -> Ty {
        self.types.pointee(ty).map_or(ty, |to| self.peeled(to))
    }

    /// Whether an operator with these operands is one that the user wrote.
    pub fn is_user_operator(&self, operands: &[Ty]) -> bool {
        operands.iter().any(|&ty| self.is_user_type(self.peeled(ty)))
    }

    /// The types that an operator works on. Those of numbers and vectors see through references.
    pub fn operands(&self, operands: &[Ty]) -> Vec<Ty> {
        let is_users = self.is_user_operator(operands);
        operands.iter().map(|&ty| if is_users { ty } else { self.peeled(ty) }).collect()
    }

    /// What a call in a checked body calls, with canonical generic arguments.
    pub fn callee(&self, id: CalleeId, span: Span) -> Result<Instance> {
        let instance = self.callees.borrow()[id.0].clone();
        let Instance { member, generics } =
            instance.ok_or_else(|| Error::new(span, "this call is ambiguous").help(ANNOTATE))?;
        if member
            .via
            .map(|id| &self.program.impls[id.0])
            .is_some_and(|it| it.has_macros && !it.members.contains(&member.item))
        {
            let error =
                Error::new(span, "a macro in the `impl` may override this, and kernels cannot see that");
            return Err(error.help("write the members of the `impl` out"));
        }
        Ok(Instance { member, generics: generics.into_iter().map(|ty| self.types.canonical(ty)).collect() })
    }
}
