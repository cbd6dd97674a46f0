//! What type checking and lowering share for one program.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::ast::{Name, Span};
use super::check::{Predicate, Solver, check_body};
use super::error::{Error, Result};
use super::program::{AdtId, Def, ImplId, ItemId, ModuleId, Namespace, PRELUDE, Program, TraitId};
use super::typed::{Body, Closure, Local};
use super::types::{Head, Ty, Types};

/// A function, constant or alias, with the `impl` through which it is reached. That `impl` does not hold the
/// item when the item is its trait's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub via: Option<ImplId>,
    pub item: ItemId,
}

/// A member with its generic arguments: those of the `impl`, then its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    pub member: Member,
    pub generics: Vec<Ty>,
}

/// What an `impl` is for.
#[derive(Clone, Copy)]
pub struct ImplHeader {
    /// The constructor of the type, or `None` for a blanket `impl`.
    pub head: Option<Head>,
    /// The trait. It is `None` for an inherent `impl`, and for a trait that is not part of the program.
    pub trait_id: Option<TraitId>,
}

pub struct Context<'p> {
    pub program: &'p Program,
    /// Whether the device has 64-bit floats of its own.
    pub has_doubles: bool,
    pub types: Types,
    /// The header of each `impl`, leaving out those for types outside the subset.
    pub headers: HashMap<ImplId, ImplHeader>,
    pub members: HashMap<Name, Vec<(ImplHeader, Member)>>,
    pub impls_of: HashMap<TraitId, Vec<(ImplHeader, ImplId)>>,
    /// The bounds that each [generic parameter](Head::Parameter) is known to meet.
    pub assumptions: RefCell<Vec<Vec<Predicate>>>,
    traits_in_scope: RefCell<HashMap<ModuleId, HashSet<TraitId>>>,
    /// The items that lowering has called.
    pub reached: RefCell<HashSet<ItemId>>,
    pub locals: RefCell<Vec<Local>>,
    /// What each call calls, once inference has found out.
    pub callees: RefCell<Vec<Option<Instance>>>,
    /// Each closure, which is `None` while it is being checked.
    pub closures: RefCell<Vec<Option<Rc<Closure>>>>,
    /// The errors that type checking has met and gone on from.
    pub errors: RefCell<Vec<Error>>,
    /// The outcome of checking each instance.
    bodies: RefCell<HashMap<Instance, Result<Rc<Body>>>>,
}

impl<'p> Context<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut context = Self {
            program,
            has_doubles: false,
            types: Types::default(),
            headers: HashMap::new(),
            members: HashMap::new(),
            impls_of: HashMap::new(),
            assumptions: RefCell::default(),
            traits_in_scope: RefCell::default(),
            reached: RefCell::default(),
            locals: RefCell::default(),
            callees: RefCell::default(),
            closures: RefCell::default(),
            errors: RefCell::default(),
            bodies: RefCell::default(),
        };
        for id in (0..program.impls.len()).map(ImplId) {
            context.index(id);
        }
        context
    }

    fn index(&mut self, id: ImplId) {
        let (program, implementation) = (self.program, &self.program.impls[id.0]);
        let Ok(self_type) = Solver::new(self).fresh_self_type(id) else { return };
        let path = implementation.trait_path.as_ref();
        let trait_id = match path.map(|path| program.resolve(implementation.module, path, Namespace::Types)) {
            Some(Ok((Def::Trait(id), _))) => Some(id),
            _ => None,
        };
        let header = ImplHeader { head: self.types.head(self_type), trait_id };
        let name = |item: &ItemId| &program.items[item.0].name;
        let is_overridden = |item: &ItemId| implementation.members.iter().any(|own| name(own) == name(item));
        let declared = trait_id.iter().flat_map(|id| &program.traits[id.0].members);
        let is_default = |item: &ItemId| program.items[item.0].has_body && !is_overridden(item);
        let provided = declared.filter(|item| implementation.is_virtual() || is_default(item));
        for &item in implementation.members.iter().chain(provided) {
            self.members
                .entry(name(&item).clone())
                .or_default()
                .push((header, Member { via: Some(id), item }));
        }
        self.headers.insert(id, header);
        trait_id
            .into_iter()
            .for_each(|trait_id| self.impls_of.entry(trait_id).or_default().push((header, id)));
    }

    /// The members called `name` of the `impl`s that may be for `ty`.
    pub fn members_named(&self, name: &str, ty: Ty) -> impl Iterator<Item = (ImplHeader, Member)> {
        let all = self.members.get(name).into_iter().flatten().copied();
        let may_serve = self.serving(ty);
        all.filter(move |(header, _)| may_serve(header))
    }

    /// Tests whether an `impl` may be for `ty`, judging by its outermost constructor.
    pub fn serving(&self, ty: Ty) -> impl Fn(&ImplHeader) -> bool + use<> {
        let (class, own) = (self.types.class(ty), self.types.head(ty));
        move |header| {
            header.head.is_none_or(|head| class.map_or(own == Some(head), |class| class.admits(head)))
        }
    }

    /// The `impl`s of one of the prelude's traits that are for this very type, and not blanket ones.
    pub fn own_impls(&self, ty: Ty, trait_name: &str) -> impl Iterator<Item = ImplId> {
        let all = self.builtin_trait(trait_name).and_then(|id| self.impls_of.get(&id));
        let head = self.types.head(ty);
        all.into_iter()
            .flatten()
            .filter(move |(header, _)| head.is_some() && header.head == head)
            .map(|&(_, id)| id)
    }

    pub fn has_own(&self, ty: Ty, trait_name: &str) -> bool {
        self.own_impls(ty, trait_name).next().is_some()
    }

    pub fn derives(&self, ty: Ty, trait_name: &str) -> bool {
        self.adt(ty).is_some_and(|id| self.program.adts[id.0].derives.iter().any(|name| name == trait_name))
    }

    pub fn is_in_scope(&self, id: TraitId, module: ModuleId) -> bool {
        let mut known = self.traits_in_scope.borrow_mut();
        known.entry(module).or_insert_with(|| self.program.traits_in_scope(module)).contains(&id)
    }

    pub fn builtin_trait(&self, name: &str) -> Option<TraitId> {
        match self.program.builtin(name)? {
            Def::Trait(id) => Some(id),
            _ => None,
        }
    }

    pub fn adt(&self, ty: Ty) -> Option<AdtId> {
        match self.types.head(ty)? {
            Head::Adt(id) => Some(id),
            _ => None,
        }
    }

    /// Whether `ty` is the prelude's type of this name.
    pub fn is_builtin(&self, ty: Ty, name: &str) -> bool {
        let is_named = |id: &AdtId| *self.program.adts[id.0].name == *name;
        self.adt(ty).filter(is_named).is_some_and(|id| self.program.builtin(name) == Some(Def::Adt(id)))
    }

    /// Whether the user defined `ty`, and so all of its operators.
    pub fn is_user_type(&self, ty: Ty) -> bool {
        self.adt(ty).is_some_and(|id| self.program.adts[id.0].module != PRELUDE)
    }

    /// The checked code of an instance, whose generic arguments are canonical.
    pub fn body(&self, instance: &Instance) -> Result<Rc<Body>> {
        if let Some(body) = self.bodies.borrow().get(instance) {
            return body.clone();
        }
        // Checking asks for another body only to learn the type behind an `impl Trait`.
        let item = &self.program.items[instance.member.item.0];
        let cycle =
            Error::new(item.span, "a function that returns `impl Trait` cannot be recursive in kernels");
        self.bodies.borrow_mut().insert(instance.clone(), Err(cycle.help("name the type of its result")));
        let body = check_body(self, instance).map(Rc::new);
        self.bodies.borrow_mut().insert(instance.clone(), body.clone());
        body
    }

    /// The instance with canonical generic arguments, if inference has found them all.
    pub fn decided(&self, Instance { member, generics }: &Instance) -> Option<Instance> {
        let is_known = |&ty: &Ty| self.types.find(ty, &|part| self.types.class(part).is_some()).is_none();
        let canonical = || generics.iter().map(|&ty| self.types.canonical(ty)).collect();
        generics.iter().all(is_known).then(|| Instance { member: *member, generics: canonical() })
    }

    /// The types of the fields of a tuple, struct or closure, or of one variant of an enum.
    pub fn fields(&self, ty: Ty, variant: usize, span: Span) -> Result<Vec<Ty>> {
        let mut solver = Solver::new(self);
        let fields = solver.fields(ty, variant)?;
        solver.finish(span)?;
        Ok(fields.into_iter().map(|field| self.types.canonical(field)).collect())
    }

    /// A type as the user would write it.
    pub fn show(&self, ty: Ty) -> String {
        let Some((head, arguments)) = self.types.parts(ty) else { return "_".to_owned() };
        let shown = Vec::from_iter(arguments.iter().map(|&argument| self.show(argument)));
        match head {
            Head::Never => "!".to_owned(),
            Head::Tuple => format!("({})", shown.join(", ")),
            Head::Array | Head::Slice => format!("[{}]", shown.join("; ")),
            Head::Reference { mutable } => format!("&{}{}", if mutable { "mut " } else { "" }, shown[0]),
            Head::Closure(_) => "a closure".to_owned(),
            Head::Object(id) => format!("dyn {}", self.program.traits[id.0].name),
            Head::Number(number) => number.to_string(),
            Head::Adt(id) => match (&*self.program.adts[id.0].name, &shown[..]) {
                (name, []) => name.to_owned(),
                (name, [component])
                    if let Some(length) = name.strip_prefix("Vector")
                        && self.is_builtin(ty, name) =>
                {
                    let prefix =
                        if component == "f64" { "d" } else { component[..1].trim_start_matches('f') };
                    format!("{}Vec{length}", prefix.to_uppercase())
                }
                (name, _) => format!("{name}<{}>", shown.join(", ")),
            },
            _ => format!("{head:?}").to_lowercase(),
        }
    }
}
