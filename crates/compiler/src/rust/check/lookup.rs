//! Which of the members of one name rustc means.
//!
//! The rules are those of the Rust Reference, "Method-call expressions". The prelude has only part of `std` and `glam`,
//! and has helpers of its own, so the [list of their real members](real) decides what competes with a user's trait.

use super::solver::{Goal, Solver};
use crate::rust::ast::{Operator, Type};
use crate::rust::context::{ImplHeader, Member};
use crate::rust::error::Result;
use crate::rust::prelude::real::{self, Receiver};
use crate::rust::program::{ItemKind, PRELUDE};
use crate::rust::types::{Head, Ty};

/// The claim of a member to be the one that is meant. A lesser one beats a greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Whether the member does not apply by rustc's rules, as far as this front end can tell. rustc accepted the call,
    /// so such a member is taken if there is no other.
    is_doubtful: bool,
    tier: Tier,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    /// An inherent member, or one that a generic parameter has by its bounds, or a trait object by its traits.
    Inherent,
    Trait,
    /// A member of a blanket `impl`. The prelude's blanket `impl`s stand in for derives, so an `impl` for one type
    /// replaces them.
    Blanket,
}

impl Solver<'_> {
    /// Runs `check` with generic parameters as rustc sees them.
    pub(super) fn rigidly<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.cx.types.is_rigid.replace(true);
        let outcome = check(self);
        self.cx.types.is_rigid.set(outer);
        outcome
    }

    /// The name under which [`real`] lists the inherent members of a type of `std` or `glam`.
    fn real_owner(&self, ty: Ty) -> Option<String> {
        Some(match self.cx.types.head(ty).filter(|_| !self.cx.is_user_type(ty))? {
            Head::Array => "array".to_owned(),
            Head::Slice => "slice".to_owned(),
            Head::Adt(_) => self.cx.show(ty).split('<').next()?.to_owned(),
            head if head.is_primitive() => self.cx.show(ty),
            _ => return None,
        })
    }

    /// How the real inherent member that the user's `goal` names takes `self`, if there is one.
    pub(super) fn real_inherent(&self, goal: &Goal) -> Option<Receiver> {
        if goal.module == PRELUDE || self.cx.types.parameter(goal.self_type).is_some() {
            return None;
        }
        real::member(&self.real_owner(goal.self_type)?, &goal.name)
    }

    /// The rank of a member that fits `goal`, or `None` if it cannot be meant.
    pub(super) fn rank(&mut self, header: ImplHeader, member: Member, goal: &Goal) -> Option<Rank> {
        let (cx, program, ty) = (self.cx, self.cx.program, goal.self_type);
        let (id, item) = (member.via?, &program.items[member.item.0]);
        let implementation = &program.impls[id.0];
        let is_builtin = header.trait_id.is_some_and(|id| program.traits[id.0].module == PRELUDE);
        let tier = match &implementation.trait_path {
            None => Tier::Inherent,
            Some(path) if header.head.is_none() && path.segments.iter().all(|it| it.arguments.is_empty()) => {
                Tier::Blanket
            }
            Some(_) => Tier::Trait,
        };
        let rank = |is_doubtful| Some(Rank { is_doubtful, tier });
        if goal.trait_id.is_some() {
            return rank(false);
        }
        if goal.module == PRELUDE {
            // `std` reaches a user's type through its own traits alone.
            return rank(false).filter(|_| is_builtin || implementation.module == PRELUDE);
        }
        let is_possible = match header.trait_id {
            Some(id) if implementation.is_virtual() || self.is_assumed(ty, id) => {
                return Some(Rank {
                    is_doubtful: false,
                    tier: if tier == Tier::Blanket { Tier::Trait } else { Tier::Inherent },
                });
            }
            Some(id)
                if item.kind == ItemKind::Alias
                    || goal.own_trait == Some(id)
                    || cx.is_in_scope(id, goal.module) =>
            {
                let is_stand_in = tier == Tier::Blanket && implementation.module == PRELUDE;
                !is_stand_in || self.rigidly(|solver| solver.may_have(ty, &program.traits[id.0].name))
            }
            Some(_) if is_builtin => return None,
            Some(_) => false,
            None if tier != Tier::Inherent => true,
            None if implementation.module == PRELUDE => {
                // A literal whose type is still open has no inherent members.
                let is_real = self.real_owner(ty).map(|owner| real::has_member(&owner, &goal.name));
                if !is_real.unwrap_or(cx.types.head(ty).is_none()) {
                    return None;
                }
                is_real.is_some()
            }
            None => program.sees(goal.module, item.visibility),
        };
        rank(!is_possible || !self.rigidly(|solver| solver.applies(id, ty, &[], 0)))
    }

    /// Whether a trait of `std` or `glam` that is in scope gives the goal's type a method that takes `self` so.
    fn has_real_trait_method(&mut self, goal: &Goal, receiver: Receiver) -> bool {
        let (ty, name) = (goal.self_type, &*goal.name);
        let in_std_prelude = |owner: &&str| {
            real::member(owner, name) == Some(receiver) && self.rigidly(|solver| solver.may_have(ty, owner))
        };
        goal.module != PRELUDE
            && (real::TRAITS.iter().any(in_std_prelude)
                || receiver == Receiver::Value && self.has_imported_method(goal))
    }

    /// Whether an operator trait, a swizzle trait or `FloatExt` is imported and gives the goal's type this method. All
    /// their methods take `self` by value.
    fn has_imported_method(&self, goal: &Goal) -> bool {
        let (cx, types, name) = (self.cx, &self.cx.types, &*goal.name);
        let is_imported =
            |owner: &str| cx.builtin_trait(owner).is_some_and(|id| cx.is_in_scope(id, goal.module));
        // Operators take shared references too.
        let is_shared = types.head(goal.self_type) == Some(Head::Reference { mutable: false });
        let ty = types.pointee(goal.self_type).filter(|_| is_shared).unwrap_or(goal.self_type);
        let Some(owner) = self.real_owner(ty).filter(|_| types.parameter(ty).is_none()) else { return false };
        let length =
            owner.split_once("Vec").and_then(|(_, length)| length.trim_end_matches('A').parse().ok());
        let is_operator = |operator: Operator| {
            operator.trait_name().to_lowercase() == name && is_imported(&operator.trait_name())
        };
        (types.is_primitive(ty) || length.is_some()) && Operator::ALL.into_iter().any(is_operator)
            || !is_shared
                && match length {
                    Some(length) => {
                        real::is_swizzle(length, name) && is_imported(&format!("Vec{length}Swizzles"))
                    }
                    None => {
                        ["f32", "f64"].contains(&&*owner)
                            && real::member("FloatExt", name) == Some(Receiver::Value)
                            && is_imported("FloatExt")
                    }
                }
    }

    /// Looks for the method of `call` that takes `ty`, `&ty` or `&mut ty`, in that order. It gives how to borrow the
    /// receiver, and a goal for that method. Unless `is_lenient`, it passes over doubtful members.
    pub(super) fn probe(
        &mut self,
        ty: Ty,
        call: &Goal,
        is_lenient: bool,
    ) -> Result<Option<(Option<bool>, Goal)>> {
        let (cx, types) = (self.cx, &self.cx.types);
        for borrow in [None, Some(false), Some(true)] {
            let receiver = borrow.map_or(ty, |mutable| types.reference(mutable, ty));
            let by_reference = match types.parts(receiver) {
                Some((Head::Reference { mutable }, to)) => Some((to[0], Receiver::Reference { mutable })),
                _ => None,
            };
            let (mut found, mut real) = (Vec::new(), None);
            for (self_type, form) in by_reference.into_iter().chain([(receiver, Receiver::Value)]) {
                let goal = Goal { self_type, ..call.clone() };
                for (header, member) in cx.members_named(&goal.name, self_type) {
                    if cx.program.items[member.item.0].kind != ItemKind::Method {
                        continue;
                    }
                    let takes_receiver = self.trial(|solver| {
                        solver
                            .fit(member, &goal)
                            .map(|it| it.is_some_and(|it| types.unify(it.parameters[0], receiver)))
                    });
                    // A method outside the subset matters only if it is the one meant.
                    if takes_receiver.unwrap_or_else(|_| self.takes_self_as(member, form))
                        && let Some(rank) = self.rank(header, member, &goal)
                        && (is_lenient || !rank.is_doubtful)
                    {
                        found.push((rank, Goal { trait_id: header.trait_id, ..goal.clone() }));
                    }
                }
                if self.real_inherent(&goal) == Some(form) {
                    real = Some((Tier::Inherent, self_type));
                } else if real.is_none() && self.has_real_trait_method(&goal, form) {
                    real = Some((Tier::Blanket, self_type));
                }
            }
            let best = found.iter().map(|&(rank, _)| rank).min();
            if let Some((_, self_type)) = real.filter(|&(tier, _)| best.is_none_or(|best| best.tier > tier)) {
                return Err(self.no_member(self_type, &call.name, call.span));
            }
            found.retain(|&(rank, _)| Some(rank) == best);
            if let Some((_, first)) = found.first() {
                let is_one_trait = found.iter().all(|(_, goal)| goal.trait_id == first.trait_id);
                return Ok(Some((
                    borrow,
                    Goal { trait_id: first.trait_id.filter(|_| is_one_trait), ..first.clone() },
                )));
            }
        }
        Ok(None)
    }

    /// Whether a method takes `self` in this form, judging by its syntax.
    fn takes_self_as(&self, member: Member, form: Receiver) -> bool {
        match self.cx.program.items[member.item.0].parameters[0].1 {
            Type::Reference { mutable, .. } => form == Receiver::Reference { mutable },
            _ => form == Receiver::Value,
        }
    }

    /// The members that could meet `goal`, given what is known so far.
    pub(super) fn candidates(&mut self, goal: &Goal) -> Result<Vec<Member>> {
        let types = &self.cx.types;
        let (mut fitting, mut refusal) = (Vec::new(), None);
        // Ranks compare the members of one type, so they wait until that is known.
        let mut is_decided = types.head(goal.self_type).is_some();
        for (header, member) in self.cx.members_named(&goal.name, goal.self_type) {
            if goal.trait_id.is_some() && header.trait_id != goal.trait_id {
                continue;
            }
            let fit = self.trial(|solver| {
                let Some(signature) = solver.fit(member, goal)? else { return Ok(None) };
                // A blanket `impl` fits any type, so a type that it finds follows from the arguments or the result.
                is_decided |= header.head.is_none() && types.head(goal.self_type).is_some();
                Ok(Some(!solver.unify_all(&goal.arguments, &signature.parameters)))
            });
            let Some(fit): Option<Result<bool>> = fit.transpose() else { continue };
            match (self.rank(header, member, goal), fit) {
                (Some(rank), Ok(needs_coercion)) => fitting.push((rank, needs_coercion, member)),
                (Some(rank), Err(error)) => refusal = Some((rank, error)),
                (None, _) => {}
            }
        }
        let best = fitting.iter().map(|&(rank, ..)| rank).min();
        if let Some((_, error)) = refusal.filter(|(rank, _)| best.is_none_or(|best| *rank < best)) {
            return Err(error);
        }
        let is_inherent = best.is_some_and(|best| best.tier == Tier::Inherent);
        if best.is_none() || goal.trait_id.is_none() && !is_inherent && self.real_inherent(goal).is_some() {
            return Err(self.no_member(goal.self_type, &goal.name, goal.span));
        }
        fitting.retain(|&(rank, ..)| !is_decided || Some(rank) == best);
        let all_coerce = fitting.iter().all(|&(_, needs_coercion, _)| needs_coercion);
        fitting.retain(|&(_, needs_coercion, _)| all_coerce || !needs_coercion);
        Ok(fitting.into_iter().map(|(.., member)| member).collect())
    }
}
