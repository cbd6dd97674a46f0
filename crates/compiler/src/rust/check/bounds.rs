//! Trait bounds: what they let a generic body assume, what they tell inference, and whether they hold.

use super::resolve::Scope;
use super::solver::{Goal, Pending, Solver};
use crate::rust::ast::{Bound, Generics, Name, Operator, Path, Type};
use crate::rust::error::Result;
use crate::rust::program::{Def, ImplId, ItemKind, Namespace, PRELUDE, TraitId};
use crate::rust::typed::Expr;
use crate::rust::types::{Class, Head, Ty};

/// How many `impl`s or supertraits deep a bound is followed.
const MAX_DEPTH: u32 = 8;

/// The traits that a type has if it derives them, or if all its parts have them.
const STRUCTURAL: [&str; 7] = ["Clone", "Copy", "Default", "Eq", "Ord", "PartialEq", "PartialOrd"];

/// The other traits of the prelude for which it has every real `impl`. The operator traits are not among them, since
/// numbers have their operators with no `impl`.
const COMPLETE: [&str; 6] =
    ["DoubleEndedIterator", "ExactSizeIterator", "From", "Iterator", "Component", "Whole"];

/// `ty: Trait<arguments, bindings>`.
#[derive(Clone)]
pub struct Predicate {
    pub ty: Ty,
    pub trait_id: TraitId,
    pub arguments: Vec<Ty>,
    pub bindings: Vec<(Name, Ty)>,
}

impl Solver<'_> {
    /// A new generic parameter that stands for `ty`, and has no bounds yet.
    pub(super) fn new_parameter(&self, ty: Ty) -> Ty {
        let mut assumptions = self.cx.assumptions.borrow_mut();
        assumptions.push(Vec::new());
        self.cx.types.make(Head::Parameter(assumptions.len() - 1), &[ty])
    }

    /// The bounds of a generic parameter. Any other type has none.
    pub(super) fn assumptions(&self, ty: Ty) -> Vec<Predicate> {
        self.cx.types.parameter(ty).map_or(Vec::new(), |id| self.cx.assumptions.borrow()[id].clone())
    }

    pub(super) fn is_assumed(&self, ty: Ty, trait_id: TraitId) -> bool {
        self.assumptions(ty).iter().any(|predicate| predicate.trait_id == trait_id)
    }

    /// Resolves a bound. Returns `None` if it names a trait or a type outside the program, since it then tells nothing.
    fn predicate(&mut self, ty: &Type, path: &Path, scope: &Scope) -> Option<Predicate> {
        let (Def::Trait(trait_id), _) = self.cx.program.resolve(scope.module, path, Namespace::Types).ok()?
        else {
            return None;
        };
        let (last, scope) = (path.segments.last()?, &scope.for_hints());
        let (ty, written) = (self.ty(ty, scope).ok()?, self.tys(&last.arguments, scope).ok()?);
        let bindings =
            last.bindings.iter().filter_map(|(name, ty)| Some((name.clone(), self.ty(ty, scope).ok()?)));
        let bindings = bindings.collect();
        Some(Predicate {
            ty,
            trait_id,
            arguments: self.trait_scope(trait_id, ty, &written).ok()?.1,
            bindings,
        })
    }

    /// Like [`Self::predicate`], for a bound that is assumed. A trait outside the program, such as `Data`, is taken to imply
    /// `Copy`. If it did and that were missed, a closure would capture a copy of a variable, and lose what it assigns.
    fn assumed_predicate(&mut self, ty: &Type, path: &Path, scope: &Scope) -> Option<Predicate> {
        const NOT_COPY: [&str; 9] =
            ["Bindings", "Debug", "Display", "Hash", "Linkable", "Send", "Sized", "Sync", "Unpin"];
        if self.cx.program.resolve(scope.module, path, Namespace::Types).is_ok()
            || NOT_COPY.contains(&&*path.segments.last()?.name)
        {
            return self.predicate(ty, path, scope);
        }
        let (ty, trait_id) = (self.ty(ty, &scope.for_hints()).ok()?, self.cx.builtin_trait("Copy")?);
        Some(Predicate { ty, trait_id, arguments: Vec::new(), bindings: Vec::new() })
    }

    /// Passes `Fn` bounds on to inference, and returns the others. Inside the item they are `assumed`.
    pub(super) fn bounds(
        &mut self,
        generics: &Generics,
        scope: &Scope,
        assumed: bool,
    ) -> Result<Vec<Predicate>> {
        let mut predicates = Vec::new();
        for (ty, bound) in &generics.bounds {
            match bound {
                Bound::Callable { parameters, result } => {
                    let (closure, mut signature) = (self.ty(ty, scope)?, self.tys(parameters, scope)?);
                    signature.push(self.ty(result, scope)?);
                    self.require(Pending::Callable { closure, signature })?;
                }
                Bound::Trait(path) if assumed => {
                    self.assumed_predicate(ty, path, scope)
                        .into_iter()
                        .for_each(|predicate| self.assume(predicate, 0));
                }
                Bound::Trait(path) => predicates.extend(self.predicate(ty, path, scope)),
            }
        }
        Ok(predicates)
    }

    /// Records a bound of a generic parameter, with those that its supertraits add.
    pub(super) fn assume(&mut self, predicate: Predicate, depth: u32) {
        let Some(id) = self.cx.types.parameter(predicate.ty).filter(|_| depth < MAX_DEPTH) else { return };
        self.cx.assumptions.borrow_mut()[id].push(predicate.clone());
        self.assume_declared(&predicate, &self.cx.program.traits[predicate.trait_id.0].generics, depth);
    }

    /// Assumes the bounds in `generics`, which are part of the declaration of the trait of `predicate`.
    fn assume_declared(&mut self, predicate: &Predicate, generics: &Generics, depth: u32) {
        let Ok((scope, _)) = self.trait_scope(predicate.trait_id, predicate.ty, &predicate.arguments) else {
            return;
        };
        for (ty, bound) in &generics.bounds {
            // A bound on one of the trait's own parameters is the caller's to state.
            let is_on_self = matches!(ty, Type::Path(path) if &*path.segments[0].name == "Self");
            if let (Bound::Trait(path), true) = (bound, is_on_self)
                && let Some(implied) = self.assumed_predicate(ty, path, &scope)
            {
                self.assume(implied, depth + 1);
            }
        }
    }

    /// The positions of the bounds of the goal's type that agree with what the goal says of its trait.
    fn agreeing(&mut self, goal: &Goal) -> Vec<(usize, Predicate)> {
        let mut bounds = Vec::from_iter(self.assumptions(goal.self_type).into_iter().enumerate());
        bounds.retain(|(_, bound)| {
            goal.trait_id.is_none_or(|id| id == bound.trait_id)
                && self.trial(|solver| solver.unify_all(&bound.arguments, &goal.trait_arguments))
        });
        bounds
    }

    /// Gives a goal for a member of a generic parameter the trait's arguments, if one bound alone has that member.
    pub(super) fn pin(&mut self, goal: &mut Goal) {
        let (program, types) = (self.cx.program, &self.cx.types);
        let mut bounds = self.agreeing(goal);
        bounds.retain(|(_, it)| {
            goal.trait_id.is_some() || program.trait_member(it.trait_id, &goal.name).is_some()
        });
        let key =
            |it: &Predicate| (it.trait_id, Vec::from_iter(it.arguments.iter().map(|&ty| types.shallow(ty))));
        if let Some(((_, first), others)) = bounds.split_first()
            && others.iter().all(|(_, other)| key(other) == key(first))
        {
            (goal.trait_id, goal.trait_arguments) = (Some(first.trait_id), first.arguments.clone());
        }
    }

    /// An associated type of a generic parameter as rustc sees it: what a bound fixes it to, or else a further
    /// parameter. `actual` is the type that it has in this instance.
    pub(super) fn opaque_projection(&mut self, goal: &Goal, actual: Ty) -> Ty {
        let (program, types) = (self.cx.program, &self.cx.types);
        let Some(id) = types.parameter(goal.self_type) else { return actual };
        let bounds = self.agreeing(goal);
        let bindings = bounds.iter().flat_map(|(_, bound)| &bound.bindings);
        let fixed = bindings.filter(|(name, _)| *name == goal.name).find(|&&(_, ty)| types.unify(actual, ty));
        if let Some(&(_, ty)) = fixed {
            return ty;
        }
        for (position, bound) in bounds {
            if let Some(alias) = program.trait_member(bound.trait_id, &goal.name)
                && alias.kind == ItemKind::Alias
            {
                let ty = self.new_parameter(actual);
                self.cx.assumptions.borrow_mut()[id][position].bindings.push((goal.name.clone(), ty));
                self.assume_declared(&bound, &alias.generics, 0);
                return ty;
            }
        }
        actual
    }

    /// In `Trait::name(..)` the arguments tell `Self`. This puts it in the goal if it is a generic parameter.
    pub(super) fn find_generic_self(&mut self, goal: &mut Goal, arguments: &[Expr]) {
        let types = &self.cx.types;
        let is_generic = |ty| types.parameter(ty).is_some();
        if arguments.iter().all(|argument| types.find(argument.ty, &is_generic).is_none()) {
            return;
        }
        let open = Goal { self_type: types.unknown(), ..goal.clone() };
        for (argument, parameter) in arguments.iter().zip(self.signature_in_trait(&open).unwrap_or_default())
        {
            types.unify(argument.ty, parameter);
        }
        if is_generic(open.self_type) && types.unify(open.self_type, goal.self_type) {
            goal.self_type = open.self_type;
            self.pin(goal);
        }
    }

    /// The parameters and then the result of a generic parameter's member, as its trait declares them. rustc sees
    /// these types, and not those of the `impl`. For any other goal it is empty.
    pub(super) fn declared_signature(&mut self, goal: &Goal) -> Vec<Ty> {
        self.cx
            .types
            .parameter(goal.self_type)
            .and_then(|_| self.signature_in_trait(goal))
            .unwrap_or_default()
    }

    fn signature_in_trait(&mut self, goal: &Goal) -> Option<Vec<Ty>> {
        let trait_id = goal.trait_id?;
        let item = self.cx.program.trait_member(trait_id, &goal.name)?;
        let count = self.cx.program.traits[trait_id.0].generics.parameters.len();
        let unknowns = std::iter::repeat_with(|| self.cx.types.unknown());
        let arguments = Vec::from_iter(goal.trait_arguments.iter().copied().chain(unknowns).take(count));
        let mut scope = self.trait_scope(trait_id, goal.self_type, &arguments).ok()?.0.for_hints();
        self.declare(&item.generics, &goal.explicit, &mut scope).ok()?;
        let types = item.parameters.iter().map(|(_, ty)| ty).chain([&item.result]);
        types.map(|ty| self.ty(ty, &scope).ok()).collect()
    }

    pub(super) fn unify_all(&self, these: &[Ty], those: &[Ty]) -> bool {
        these.iter().zip(those).all(|(&a, &b)| self.cx.types.unify(a, b))
    }

    /// Whether the `impl` is one for `ty` and these arguments of its trait, and its own bounds may hold.
    pub(super) fn applies(&mut self, id: ImplId, ty: Ty, arguments: &[Ty], depth: u32) -> bool {
        self.cx.serving(ty)(&self.cx.headers[&id])
            && self.trial(|solver| {
                solver.header(id, &[], false).is_ok_and(|header| {
                    solver.cx.types.unify(header.self_type, ty)
                        && solver.unify_all(&header.trait_arguments, arguments)
                        && header.bounds.iter().all(|bound| solver.may_hold(bound, depth + 1))
                })
            })
    }

    fn applying(&mut self, Predicate { ty, trait_id, arguments, .. }: &Predicate, depth: u32) -> Vec<ImplId> {
        let (all, may_serve) = (self.cx.impls_of.get(trait_id).into_iter().flatten(), self.cx.serving(*ty));
        let all = all.filter(|(header, _)| may_serve(header)).map(|&(_, id)| id);
        all.filter(|&id| self.applies(id, *ty, arguments, depth)).take(2).collect()
    }

    /// Whether a bound may hold. It is false only if the bound is sure not to.
    pub(super) fn may_hold(&mut self, bound: &Predicate, depth: u32) -> bool {
        let (types, definition) = (&self.cx.types, &self.cx.program.traits[bound.trait_id.0]);
        if depth > MAX_DEPTH
            || types.class(bound.ty) == Some(Class::Any)
            || self.is_assumed(bound.ty, bound.trait_id)
        {
            return true;
        }
        match &*definition.name {
            name if definition.module != PRELUDE || COMPLETE.contains(&name) => {
                !self.applying(bound, depth).is_empty()
            }
            name if STRUCTURAL.contains(&name) => self.has_structural(bound.ty, name),
            _ => {
                !(types.is_rigid.get() && types.parameter(bound.ty).is_some()) || &*definition.name == "Into"
            }
        }
    }

    /// Whether `ty` may have the prelude's trait of this name.
    pub(super) fn may_have(&mut self, ty: Ty, name: &str) -> bool {
        let bound = |trait_id| Predicate { ty, trait_id, arguments: Vec::new(), bindings: Vec::new() };
        self.cx.builtin_trait(name).is_some_and(|id| self.may_hold(&bound(id), 0))
    }

    fn has_structural(&self, ty: Ty, name: &str) -> bool {
        let (cx, types) = (self.cx, &self.cx.types);
        if types.is_rigid.get() && types.parameter(ty).is_some() {
            return cx.builtin_trait(name).is_some_and(|id| self.is_assumed(ty, id));
        }
        let (is_copying, is_total) = (matches!(name, "Clone" | "Copy"), matches!(name, "Eq" | "Ord"));
        let Some((head, parts)) = types.parts(ty) else {
            return !is_total || types.class(ty) != Some(Class::Float);
        };
        match head {
            Head::F32 | Head::F64 => !is_total,
            Head::Reference { mutable } if is_copying => !mutable,
            Head::Slice if is_copying => false,
            Head::Closure(_) => is_copying,
            Head::Object(_) => cx.has_own(ty, name),
            _ if cx.has_own(ty, name) => true,
            _ if cx.is_user_type(ty) && !cx.derives(ty, name) => false,
            Head::Adt(id)
                if name.ends_with("Ord") && !cx.is_user_type(ty) && !cx.program.adts[id.0].is_enum =>
            {
                false
            }
            _ if name == "Default" && cx.is_builtin(ty, "Option") => true,
            _ => parts.iter().all(|&part| self.has_structural(part, name)),
        }
    }

    /// Whether a bound could still tell inference anything.
    pub(super) fn is_informative(&self, bound: &Predicate) -> bool {
        let types = &self.cx.types;
        let mut all =
            [&bound.ty].into_iter().chain(&bound.arguments).chain(bound.bindings.iter().map(|(_, ty)| ty));
        all.any(|&ty| types.find(ty, &|part| types.class(part).is_some()).is_some())
    }

    /// Infers from a bound what rustc does: if one `impl` alone can meet it, that one is meant. It returns whether
    /// the bound is done with.
    pub(super) fn infer_from(&mut self, bound: &Predicate) -> bool {
        let (program, types) = (self.cx.program, &self.cx.types);
        let definition = &program.traits[bound.trait_id.0];
        if types.class(bound.ty) == Some(Class::Any) {
            return false;
        }
        if !self.is_informative(bound)
            || definition.module == PRELUDE && STRUCTURAL.contains(&&*definition.name)
        {
            return true;
        }
        let mut assumed = self.assumptions(bound.ty);
        assumed.retain(|assumption| assumption.trait_id == bound.trait_id);
        if let [only] = &assumed[..] {
            self.unify_all(&bound.arguments, &only.arguments);
        }
        let is_operator = |operator: &Operator| *operator.trait_name() == *definition.name;
        if let Some(operator) =
            Operator::ALL.into_iter().find(is_operator).filter(|_| definition.module == PRELUDE)
        {
            if bound.arguments.iter().any(|&ty| types.class(ty) == Some(Class::Any)) {
                return false;
            }
            if types.is_primitive(bound.ty) && bound.arguments.iter().all(|&ty| types.is_primitive(ty)) {
                let same = bound.arguments.iter().filter(|_| !operator.is_shift());
                same.chain(bound.bindings.iter().map(|(_, ty)| ty))
                    .for_each(|&ty| _ = types.unify(ty, bound.ty));
                return true;
            }
        }
        let id = match self.applying(bound, 0)[..] {
            [] => return true,
            [id] => id,
            _ => return false,
        };
        let Ok(header) = self.header(id, &[], false) else { return true };
        types.unify(header.self_type, bound.ty);
        self.unify_all(&header.trait_arguments, &bound.arguments);
        self.pending.extend(header.bounds.into_iter().map(Pending::Bound));
        for (name, ty) in &bound.bindings {
            let mut members = program.impls[id.0].members.iter().map(|member| &program.items[member.0]);
            let alias = members.find(|item| item.name == *name && item.kind == ItemKind::Alias);
            if let Some(actual) =
                alias.and_then(|alias| self.ty(&alias.result, &header.scope.for_hints()).ok())
            {
                types.unify(actual, *ty);
            }
        }
        true
    }
}
