//! From the syntax of types and paths to types and items.

use super::bounds::Predicate;
use super::solver::{Goal, Pending, Solver};
use crate::rust::ast::{Generics, Name, Path, Segment, Span, Type};
use crate::rust::context::{Instance, Member};
use crate::rust::error::{Error, Result};
use crate::rust::program::{AdtId, Def, ImplId, ItemKind, ModuleId, Namespace, PRELUDE, TraitId};
use crate::rust::types::{Head, Ty};

/// How deeply aliases and constants may refer to each other. Only a cycle, which rustc refuses, goes deeper.
pub const MAX_ALIAS_DEPTH: u32 = 64;

/// What the names in some syntax mean.
#[derive(Clone)]
pub struct Scope {
    pub module: ModuleId,
    /// `Self` and the generic parameters, each const one with its own type.
    generics: Vec<(Name, Ty, Option<Ty>)>,
    via: Option<ImplId>,
    own_trait: Option<TraitId>,
    /// Whether its associated types only help inference, and so may stay unknown.
    is_hint: bool,
    pub depth: u32,
}

impl Scope {
    pub fn new(module: ModuleId) -> Self {
        Self { module, generics: Vec::new(), via: None, own_trait: None, is_hint: false, depth: 0 }
    }

    pub fn for_hints(&self) -> Self {
        Self { is_hint: true, ..self.clone() }
    }

    fn find(&self, name: &str) -> Option<&(Name, Ty, Option<Ty>)> {
        self.generics.iter().rfind(|(known, ..)| **known == *name)
    }

    /// The value and type of a const generic.
    pub fn const_parameter(&self, name: &str) -> Option<(Ty, Ty)> {
        self.find(name).and_then(|&(_, value, ty)| Some((value, ty?)))
    }
}

/// A member with a type for each of its generic parameters.
pub struct Signature {
    pub instance: Instance,
    pub scope: Scope,
    pub self_type: Option<Ty>,
    pub trait_arguments: Vec<Ty>,
    pub impl_bounds: Vec<Predicate>,
    pub parameters: Vec<Ty>,
    pub result: Ty,
}

/// An `impl` with a type for each of its generic parameters.
pub struct Header {
    pub scope: Scope,
    pub generics: Vec<Ty>,
    pub self_type: Ty,
    pub trait_arguments: Vec<Ty>,
    pub bounds: Vec<Predicate>,
}

/// What a path stands for.
pub enum Meaning {
    Type(Ty),
    Variant(Ty, usize),
    /// A free function or constant, with the generic arguments written out.
    Item(Member, Vec<Ty>),
    Associated(Goal),
}

impl Solver<'_> {
    pub(super) fn ty(&mut self, ty: &Type, scope: &Scope) -> Result<Ty> {
        let types = &self.cx.types;
        Ok(match ty {
            Type::Reference { mutable, to } => types.reference(*mutable, self.ty(to, scope)?),
            Type::Slice(element) => types.make(Head::Slice, &[self.ty(element, scope)?]),
            Type::Array { element, length } => {
                types.make(Head::Array, &[self.ty(element, scope)?, self.ty(length, scope)?])
            }
            Type::Tuple(fields) => types.make(Head::Tuple, &self.tys(fields, scope)?),
            Type::Object(path) => match self.cx.program.resolve(scope.module, path, Namespace::Types)? {
                (Def::Trait(id), _) if self.cx.program.allows_objects(id) => types.simple(Head::Object(id)),
                _ => {
                    let error = Error::new(path.span, "kernels cannot use `dyn` with this trait");
                    return Err(
                        error.help("the trait must have no generic parameters and no associated types")
                    );
                }
            },
            Type::ObjectOf(id) => types.simple(Head::Object(*id)),
            Type::Never => types.simple(Head::Never),
            Type::Infer => types.unknown(),
            Type::Number(value) => types.simple(Head::Number(self.number(value, scope)?.bits())),
            Type::Unsupported(refusal) => return Err(refusal.into()),
            Type::Path(path) => {
                // A generic argument may also be a constant.
                let meaning = self.meaning(path, Namespace::Types, scope);
                match meaning
                    .or_else(|error| self.meaning(path, Namespace::Values, scope).map_err(|_| error))?
                {
                    Meaning::Type(ty) | Meaning::Variant(ty, _) => ty,
                    Meaning::Associated(goal) if !self.names_constant(&goal) => {
                        self.projection(goal, scope)?
                    }
                    _ => types.simple(Head::Number(self.named_number(path, scope)?.bits())),
                }
            }
        })
    }

    /// The type that an alias with no generic parameters stands for.
    pub fn aliased(&mut self, alias: &crate::rust::program::Item) -> Result<Ty> {
        self.ty(&alias.result, &Scope::new(alias.module))
    }

    pub(super) fn tys(&mut self, types: &[Type], scope: &Scope) -> Result<Vec<Ty>> {
        types.iter().map(|ty| self.ty(ty, scope)).collect()
    }

    /// A goal of the code in `scope`.
    pub(super) fn goal_in(&self, scope: &Scope, self_type: Ty, name: &str, span: Span) -> Goal {
        Goal { module: scope.module, own_trait: scope.own_trait, ..self.goal(self_type, name, span) }
    }

    fn names_constant(&self, goal: &Goal) -> bool {
        let mut members = self.cx.members_named(&goal.name, goal.self_type);
        members.any(|(_, member)| self.cx.program.items[member.item.0].kind == ItemKind::Constant)
    }

    /// An associated type. Inside an `impl`, `Self::Name` is that `impl`'s own.
    fn projection(&mut self, mut goal: Goal, scope: &Scope) -> Result<Ty> {
        let program = self.cx.program;
        let members = scope.via.iter().flat_map(|id| &program.impls[id.0].members);
        let own = members
            .map(|id| &program.items[id.0])
            .find(|item| item.name == goal.name && item.kind == ItemKind::Alias);
        let is_self = scope.find("Self").is_some_and(|(_, ty, _)| *ty == goal.self_type);
        // `<Self as Other>::Name`, or the same trait with other arguments, is not its own.
        let is_own = is_self
            && goal.trait_arguments.is_empty()
            && goal.trait_id.is_none_or(|id| scope.own_trait == Some(id));
        if let Some(own) = own.filter(|_| is_own && scope.depth < MAX_ALIAS_DEPTH) {
            return self
                .ty(&own.result, &Scope { module: own.module, depth: scope.depth + 1, ..scope.clone() });
        }
        self.pin(&mut goal);
        self.require(Pending::Goal(Goal { is_hint: scope.is_hint, ..goal.clone() }))?;
        Ok(self.opaque_projection(&goal, goal.result))
    }

    pub(super) fn meaning(&mut self, path: &Path, namespace: Namespace, scope: &Scope) -> Result<Meaning> {
        let (program, types, segments) = (self.cx.program, &self.cx.types, &path.segments[..]);
        let mut trait_path = None;
        let (mut ty, rest) = if let (Some(ty), [_]) = (&path.self_type, segments) {
            (self.ty(ty, scope)?, segments)
        } else if let Some(&(_, ty, _)) = scope.find(&segments[0].name) {
            (ty, &segments[1..])
        } else if let Some(head) = Head::primitive(&segments[0].name)
            && segments.get(1).is_none_or(|next| &*next.name != "consts")
            && (scope.module == PRELUDE
                || !matches!(
                    program.resolve(scope.module, path, namespace),
                    Ok((Def::Adt(_) | Def::Item(_), _))
                ))
        {
            (types.simple(head), &segments[1..])
        } else {
            let (def, used) = program.resolve(scope.module, path, namespace)?;
            let arguments = self.tys(&segments[used - 1].arguments, scope)?;
            let ty = match def {
                Def::Adt(id) => self.adt(id, arguments, namespace)?,
                Def::Variant(id, variant) => {
                    let written = segments.iter().find(|segment| !segment.arguments.is_empty());
                    let arguments = self.tys(written.map_or(&[], |segment| &segment.arguments), scope)?;
                    return Ok(Meaning::Variant(self.adt(id, arguments, Namespace::Values)?, variant));
                }
                Def::Item(item) if program.items[item.0].kind != ItemKind::Alias => {
                    return Ok(Meaning::Item(Member { via: None, item }, arguments));
                }
                Def::Item(item) if scope.depth < MAX_ALIAS_DEPTH => {
                    let alias = &program.items[item.0];
                    let mut inner = Scope { depth: scope.depth + 1, ..Scope::new(alias.module) };
                    self.declare(&alias.generics, &arguments, &mut inner)?;
                    self.ty(&alias.result, &inner)?
                }
                Def::Trait(id) if used < segments.len() => {
                    trait_path = Some((id, arguments));
                    path.self_type.as_ref().map_or(Ok(types.unknown()), |ty| self.ty(ty, scope))?
                }
                _ => return Err(Error::new(path.span, "this path names neither a type nor a value")),
            };
            (ty, &segments[used..])
        };
        for (position, Segment { name, arguments, .. }) in rest.iter().enumerate() {
            if let Some(variant) = self.cx.adt(ty).and_then(|id| program.adts[id.0].variant(name)) {
                return Ok(Meaning::Variant(ty, variant));
            }
            let mut goal =
                Goal { explicit: self.tys(arguments, scope)?, ..self.goal_in(scope, ty, name, path.span) };
            if let Some((id, mut arguments)) = trait_path.take() {
                // In a type the trait's arguments have their defaults. In a value they are inferred.
                if path.self_type.is_some() && namespace == Namespace::Types {
                    arguments = self.trait_scope(id, ty, &arguments)?.1;
                }
                (goal.trait_id, goal.trait_arguments) = (Some(id), arguments);
            }
            if position + 1 == rest.len() {
                return Ok(Meaning::Associated(goal));
            }
            ty = self.projection(goal, scope)?;
        }
        Ok(Meaning::Type(ty))
    }

    /// A struct or enum. Arguments left out take their defaults in a type, and are inferred in a value.
    fn adt(&mut self, id: AdtId, mut arguments: Vec<Ty>, namespace: Namespace) -> Result<Ty> {
        let adt = &self.cx.program.adts[id.0];
        if let Some(refusal) = &adt.unsupported {
            return Err(refusal.into());
        }
        if namespace == Namespace::Values && arguments.is_empty() {
            arguments.resize_with(adt.generics.parameters.len(), || self.cx.types.unknown());
        }
        let arguments = self.with_defaults(&adt.generics, &arguments, &Scope::new(adt.module))?;
        Ok(self.cx.types.make(Head::Adt(id), &arguments))
    }

    /// Adds generic parameters to `scope`, with the `given` arguments and unknowns for the others.
    pub(super) fn declare(
        &mut self,
        generics: &Generics,
        given: &[Ty],
        scope: &mut Scope,
    ) -> Result<Vec<Ty>> {
        let mut arguments = Vec::new();
        for (position, parameter) in generics.parameters.iter().enumerate() {
            let argument = given.get(position).copied().unwrap_or_else(|| self.cx.types.unknown());
            let const_type = parameter.const_type.as_ref().map(|ty| self.ty(ty, scope)).transpose()?;
            scope.generics.push((parameter.name.clone(), argument, const_type));
            arguments.push(argument);
        }
        Ok(arguments)
    }

    pub fn fields(&mut self, ty: Ty, variant: usize) -> Result<Vec<Ty>> {
        Ok(match self.cx.types.parts(ty) {
            Some((Head::Tuple, fields)) => fields.to_vec(),
            Some((Head::Closure(id), _)) => self.cx.closures.borrow()[id]
                .iter()
                .flat_map(|closure| &closure.captures)
                .map(|capture| capture.ty)
                .collect(),
            Some((Head::Adt(id), arguments)) => {
                let adt = &self.cx.program.adts[id.0];
                let mut scope = Scope::new(adt.module);
                scope.generics.push(("Self".into(), ty, None));
                self.declare(&adt.generics, &arguments, &mut scope)?;
                adt.variants[variant]
                    .fields
                    .iter()
                    .map(|(_, field)| self.ty(field, &scope))
                    .collect::<Result<_>>()?
            }
            _ => Vec::new(),
        })
    }

    /// The type that an `impl` is for, with its parameters unknown.
    pub fn fresh_self_type(&mut self, id: ImplId) -> Result<Ty> {
        let implementation = &self.cx.program.impls[id.0];
        let mut scope = Scope::new(implementation.module);
        self.declare(&implementation.generics, &[], &mut scope)?;
        self.ty(&implementation.self_type, &scope)
    }

    /// The scope inside the declaration of a trait, and all its arguments, of which some may be defaults.
    pub(super) fn trait_scope(
        &mut self,
        id: TraitId,
        self_type: Ty,
        given: &[Ty],
    ) -> Result<(Scope, Vec<Ty>)> {
        let definition = &self.cx.program.traits[id.0];
        let mut scope = Scope { own_trait: Some(id), ..Scope::new(definition.module) };
        scope.generics.push(("Self".into(), self_type, None));
        let arguments = self.with_defaults(&definition.generics, given, &scope)?;
        self.declare(&definition.generics, &arguments, &mut scope)?;
        Ok((scope, arguments))
    }

    /// The `given` generic arguments, then the defaults of the other parameters, or unknowns where they have none.
    fn with_defaults(&mut self, generics: &Generics, given: &[Ty], outer: &Scope) -> Result<Vec<Ty>> {
        let mut arguments = given.to_vec();
        for parameter in generics.parameters.iter().skip(given.len()) {
            let mut scope = outer.clone();
            self.declare(generics, &arguments, &mut scope)?;
            arguments.push(self.ty(parameter.default.as_ref().unwrap_or(&Type::Infer), &scope)?);
        }
        Ok(arguments)
    }

    /// The first line of an `impl`, with `given` for its generic parameters. Inside it, its bounds are `assumed`.
    pub(super) fn header(&mut self, id: ImplId, given: &[Ty], assumed: bool) -> Result<Header> {
        let (implementation, own_trait) = (&self.cx.program.impls[id.0], self.cx.headers[&id].trait_id);
        let mut scope = Scope { via: Some(id), own_trait, ..Scope::new(implementation.module) };
        let generics = self.declare(&implementation.generics, given, &mut scope)?;
        let self_type = self.ty(&implementation.self_type, &scope)?;
        scope.generics.push(("Self".into(), self_type, None));
        let bounds = self.bounds(&implementation.generics, &scope, assumed)?;
        let last = implementation.trait_path.as_ref().and_then(|path| path.segments.last());
        let mut trait_arguments = self.tys(last.map_or(&[], |last| &last.arguments), &scope)?;
        if let Some(id) = own_trait
            .filter(|id| trait_arguments.len() < self.cx.program.traits[id.0].generics.parameters.len())
        {
            trait_arguments = self.trait_scope(id, self_type, &trait_arguments)?.1;
        }
        Ok(Header { scope, generics, self_type, trait_arguments, bounds })
    }

    /// The signature of a member at a use, where only `explicit` is known of its own generic arguments.
    pub(super) fn instantiate(&mut self, member: Member, explicit: &[Ty]) -> Result<Signature> {
        let mut signature = self.signature(member, &[], explicit, false)?;
        signature.result = self.result(&mut signature, false)?;
        Ok(signature)
    }

    /// The signature of an instance, as its own body sees it. The prelude leaves its bounds out, so its bodies see
    /// the types themselves.
    pub(super) fn enter(&mut self, instance: &Instance) -> Result<Signature> {
        let (program, member) = (self.cx.program, instance.member);
        let is_opaque = program.items[member.item.0].module != PRELUDE;
        let hide = |&ty: &Ty| if is_opaque { self.new_parameter(ty) } else { ty };
        let generics = Vec::from_iter(instance.generics.iter().map(hide));
        let (of_impl, own) =
            generics.split_at(member.via.map_or(0, |id| program.impls[id.0].generics.parameters.len()));
        let mut signature = self.signature(member, of_impl, own, is_opaque)?;
        signature.result = self.result(&mut signature, true)?;
        Ok(signature)
    }

    /// All of a signature but its result.
    fn signature(
        &mut self,
        member: Member,
        of_impl: &[Ty],
        own: &[Ty],
        is_opaque: bool,
    ) -> Result<Signature> {
        let (program, item) = (self.cx.program, &self.cx.program.items[member.item.0]);
        let mut signature = Signature {
            instance: Instance { member, generics: Vec::new() },
            scope: Scope::new(item.module),
            self_type: None,
            trait_arguments: Vec::new(),
            impl_bounds: Vec::new(),
            parameters: Vec::new(),
            result: self.cx.types.unit(),
        };
        if let Some(id) = member.via {
            let Header { mut scope, generics, self_type, trait_arguments, bounds } =
                self.header(id, of_impl, is_opaque)?;
            if let Some(trait_id) =
                scope.own_trait.filter(|_| !program.impls[id.0].members.contains(&member.item))
            {
                // In a default, `Self` and the trait's arguments are generic parameters.
                let hide = |ty| if is_opaque { self.new_parameter(ty) } else { ty };
                let (ty, arguments) =
                    (hide(self_type), Vec::from_iter(trait_arguments.iter().copied().map(hide)));
                scope = self.trait_scope(trait_id, ty, &arguments)?.0;
                if is_opaque {
                    self.assume(Predicate { ty, trait_id, arguments, bindings: Vec::new() }, 0);
                    self.bounds(&program.traits[trait_id.0].generics, &scope, true)?;
                }
            }
            signature.instance.generics = generics;
            (signature.self_type, signature.scope) = (Some(self_type), scope);
            (signature.trait_arguments, signature.impl_bounds) = (trait_arguments, bounds);
        }
        signature.instance.generics.extend(self.declare(&item.generics, own, &mut signature.scope)?);
        let bounds = self.bounds(&item.generics, &signature.scope, is_opaque)?;
        self.pending
            .extend(bounds.into_iter().chain(signature.impl_bounds.iter().cloned()).map(Pending::Bound));
        for (_, ty) in &item.parameters {
            signature.parameters.push(self.ty(ty, &signature.scope)?);
        }
        Ok(signature)
    }
}
