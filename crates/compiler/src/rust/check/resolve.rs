//! From the syntax of types and paths to types and items.

use super::solver::{Goal, Pending, Solver};
use crate::rust::ast::{self, Bound, ExprKind, Generics, Name, Operator, Path, Segment, Type};
use crate::rust::context::{Instance, Member};
use crate::rust::error::{Error, Result};
use crate::rust::program::{AdtId, Def, ImplId, ItemKind, ModuleId, Namespace, PRELUDE, TraitId};
use crate::rust::types::{Head, Ty};

/// How deeply aliases and constants may refer to each other. Only a cycle, which rustc refuses, goes deeper.
const MAX_ALIAS_DEPTH: u32 = 64;

/// What the names in some syntax mean.
#[derive(Clone)]
pub struct Scope {
    pub module: ModuleId,
    /// `Self` and the generic parameters, each const one with its own type.
    generics: Vec<(Name, Ty, Option<Ty>)>,
    via: Option<ImplId>,
    depth: u32,
}

impl Scope {
    fn new(module: ModuleId) -> Self {
        Self { module, generics: Vec::new(), via: None, depth: 0 }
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
    /// The bounds of the `impl` that name a trait of the program.
    pub impl_bounds: Vec<(Ty, TraitId)>,
    pub parameters: Vec<Ty>,
    pub result: Ty,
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
            Type::Never => types.simple(Head::Never),
            Type::Infer => types.unknown(),
            Type::Number(value) => types.simple(Head::Number(self.number(value, scope)?)),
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
                    _ => types.simple(Head::Number(self.named_number(path, scope)?)),
                }
            }
        })
    }

    pub(super) fn tys(&mut self, types: &[Type], scope: &Scope) -> Result<Vec<Ty>> {
        types.iter().map(|ty| self.ty(ty, scope)).collect()
    }

    fn names_constant(&self, goal: &Goal) -> bool {
        let mut members = self.cx.members_named(&goal.name, self.cx.types.head(goal.self_type));
        members.any(|(_, member)| self.cx.program.items[member.item.0].kind == ItemKind::Constant)
    }

    /// An associated type. Inside an `impl`, `Self::Name` is that `impl`'s own.
    fn projection(&mut self, goal: Goal, scope: &Scope) -> Result<Ty> {
        let program = self.cx.program;
        let members = scope.via.iter().flat_map(|id| &program.impls[id.0].members);
        let own = members
            .map(|id| &program.items[id.0])
            .find(|item| item.name == goal.name && item.kind == ItemKind::Alias);
        let is_self = scope.find("Self").is_some_and(|(_, ty, _)| *ty == goal.self_type);
        if let Some(own) = own.filter(|_| is_self && scope.depth < MAX_ALIAS_DEPTH) {
            return self
                .ty(&own.result, &Scope { module: own.module, depth: scope.depth + 1, ..scope.clone() });
        }
        let result = goal.result;
        self.require(Pending::Goal(goal))?;
        Ok(result)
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
        for (position, Segment { name, arguments }) in rest.iter().enumerate() {
            if let Some(variant) = self.cx.adt(ty).and_then(|id| program.adts[id.0].variant(name)) {
                return Ok(Meaning::Variant(ty, variant));
            }
            let mut goal = Goal { explicit: self.tys(arguments, scope)?, ..self.goal(ty, name, path.span) };
            if let Some((id, arguments)) = trait_path.take() {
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
        for parameter in adt.generics.parameters.iter().skip(arguments.len()) {
            let default = parameter.default.as_ref().filter(|_| namespace == Namespace::Types);
            let mut scope = Scope::new(adt.module);
            self.declare(&adt.generics, &arguments, &mut scope)?;
            arguments.push(self.ty(default.unwrap_or(&Type::Infer), &scope)?);
        }
        Ok(self.cx.types.make(Head::Adt(id), &arguments))
    }

    /// Adds generic parameters to `scope`, with the `given` arguments and unknowns for the others.
    fn declare(&mut self, generics: &Generics, given: &[Ty], scope: &mut Scope) -> Result<Vec<Ty>> {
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
                .map(|&(_, ty)| ty)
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

    /// The signature of a member at a use, where only `explicit` is known of its own generic arguments.
    pub(super) fn instantiate(&mut self, member: Member, explicit: &[Ty]) -> Result<Signature> {
        self.signature(member, &[], explicit)
    }

    /// The signature of an instance, as its own body sees it.
    pub(super) fn enter(&mut self, instance: &Instance) -> Result<Signature> {
        let (program, types, member) = (self.cx.program, &self.cx.types, instance.member);
        let is_prelude = program.items[member.item.0].module == PRELUDE;
        let hide = |&ty: &Ty| if is_prelude { ty } else { types.make(Head::Parameter, &[ty]) };
        let generics = Vec::from_iter(instance.generics.iter().map(hide));
        let (of_impl, own) =
            generics.split_at(member.via.map_or(0, |id| program.impls[id.0].generics.parameters.len()));
        self.signature(member, of_impl, own)
    }

    fn signature(&mut self, member: Member, of_impl: &[Ty], own: &[Ty]) -> Result<Signature> {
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
            let implementation = &program.impls[id.0];
            let mut scope = Scope { via: Some(id), ..Scope::new(implementation.module) };
            signature.instance.generics = self.declare(&implementation.generics, of_impl, &mut scope)?;
            let self_type = self.ty(&implementation.self_type, &scope)?;
            scope.generics.push(("Self".into(), self_type, None));
            signature.impl_bounds = self.bounds(&implementation.generics, &scope)?;
            if let Some(last) = implementation.trait_path.as_ref().and_then(|path| path.segments.last()) {
                signature.trait_arguments = self.tys(&last.arguments, &scope)?;
            }
            let trait_id = self.cx.headers.get(&id).and_then(|header| header.trait_id);
            if let Some(trait_id) = trait_id.filter(|_| !implementation.members.contains(&member.item)) {
                let definition = &program.traits[trait_id.0];
                scope = Scope::new(definition.module);
                scope.generics.push(("Self".into(), self.cx.types.make(Head::Parameter, &[self_type]), None));
                // The one common default of a trait's parameter is `Self`.
                signature.trait_arguments.resize(definition.generics.parameters.len(), self_type);
                self.declare(&definition.generics, &signature.trait_arguments, &mut scope)?;
            }
            (signature.self_type, signature.scope) = (Some(self_type), scope);
        }
        signature.instance.generics.extend(self.declare(&item.generics, own, &mut signature.scope)?);
        self.bounds(&item.generics, &signature.scope)?;
        for (_, ty) in &item.parameters {
            signature.parameters.push(self.ty(ty, &signature.scope)?);
        }
        signature.result = self.ty(&item.result, &signature.scope)?;
        Ok(signature)
    }

    /// Passes `Fn` bounds on to inference, and returns those that name a trait of the program.
    fn bounds(&mut self, generics: &Generics, scope: &Scope) -> Result<Vec<(Ty, TraitId)>> {
        let mut traits = Vec::new();
        for (ty, bound) in &generics.bounds {
            match bound {
                Bound::Callable { parameters, result } => {
                    let (closure, mut signature) = (self.ty(ty, scope)?, self.tys(parameters, scope)?);
                    signature.push(self.ty(result, scope)?);
                    self.require(Pending::Callable { closure, signature })?;
                }
                Bound::Trait(path) => {
                    // Numbers have their operators with no `impl`, so of the prelude's traits only two count.
                    let counts =
                        |id| ["Iterator", "Lane"].iter().any(|name| self.cx.builtin_trait(name) == Some(id));
                    if let Ok((Def::Trait(id), _)) =
                        self.cx.program.resolve(scope.module, path, Namespace::Types)
                        && (self.cx.program.traits[id.0].module != PRELUDE || counts(id))
                    {
                        traits.push((self.ty(ty, scope)?, id));
                    }
                }
            }
        }
        Ok(traits)
    }

    /// The value of each variant of an enum that has no fields.
    pub fn discriminants(&mut self, id: AdtId) -> Result<Vec<u64>> {
        let adt = &self.cx.program.adts[id.0];
        let mut values = Vec::<u64>::new();
        for variant in &adt.variants {
            values.push(match &variant.discriminant {
                Some(value) => self.number(value, &Scope::new(adt.module))?,
                None => values.last().map_or(0, |last| last.wrapping_add(1)),
            });
        }
        Ok(values)
    }

    /// Evaluates an array's length, or the like.
    fn number(&mut self, value: &ast::Expr, scope: &Scope) -> Result<u64> {
        let number = match &value.kind {
            ExprKind::Bool(value) => Some((*value).into()),
            ExprKind::Integer(value, _) => Some(*value),
            ExprKind::Cast(inner, _) => Some(self.number(inner, scope)?),
            ExprKind::Block(ast::Block { statements, tail: Some(tail), .. }) if statements.is_empty() => {
                Some(self.number(tail, scope)?)
            }
            ExprKind::Path(path) => Some(self.named_number(path, scope)?),
            ExprKind::Operator(operator, operands) => {
                let operands =
                    operands.iter().map(|operand| self.number(operand, scope)).collect::<Result<Vec<_>>>()?;
                apply(*operator, operands[0], operands[operands.len() - 1])
            }
            _ => None,
        };
        number.ok_or_else(|| too_intricate(value.span))
    }

    fn named_number(&mut self, path: &Path, scope: &Scope) -> Result<u64> {
        let signature = match self.meaning(path, Namespace::Values, scope)? {
            Meaning::Type(ty) => return self.cx.types.number(ty).ok_or_else(|| too_intricate(path.span)),
            Meaning::Item(member, _) => Some(self.instantiate(member, &[])?),
            Meaning::Associated(goal) if let [member] = self.candidates(&goal)?[..] => {
                self.fit(member, &goal)?
            }
            _ => None,
        };
        let signature =
            signature.filter(|_| scope.depth < MAX_ALIAS_DEPTH).ok_or_else(|| too_intricate(path.span))?;
        let body = self.cx.program.items[signature.instance.member.item.0].body.as_ref();
        self.number(
            body.ok_or_else(|| too_intricate(path.span))?,
            &Scope { depth: scope.depth + 1, ..signature.scope },
        )
    }
}

fn too_intricate(span: ast::Span) -> Box<Error> {
    Error::new(span, "this constant is too intricate to be part of a type")
        .help("use literals, other constants and arithmetic")
}

fn apply(operator: Operator, a: u64, b: u64) -> Option<u64> {
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mul => a.checked_mul(b),
        Operator::Div => a.checked_div(b),
        Operator::Rem => a.checked_rem(b),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        Operator::Shl => a.checked_shl(b.try_into().ok()?),
        Operator::Shr => a.checked_shr(b.try_into().ok()?),
        Operator::Neg => Some(a.wrapping_neg()),
        Operator::Not => None,
    }
}
