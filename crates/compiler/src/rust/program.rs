//! Every item of the linked kernel code.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use super::ast::{Expr, Generics, Name, Path, Pattern, Span, Type, Unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AdtId(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TraitId(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImplId(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ItemId(pub usize);

/// What kernels have of `std`, `glam` and `raywarp_kernel`, in one flat module.
pub const PRELUDE: ModuleId = ModuleId(0);

#[derive(Default)]
pub struct Program {
    pub files: Vec<File>,
    pub modules: Vec<Module>,
    pub adts: Vec<Adt>,
    pub traits: Vec<Trait>,
    pub impls: Vec<Impl>,
    pub items: Vec<Item>,
    /// Where each `macro_rules!` stands, and what it defines.
    pub macros: Vec<(ModuleId, Name, Span)>,
    /// The trait of each `dyn` that has been parsed, with its module, until it has its virtual `impl`s.
    pub new_objects: Vec<(ModuleId, Path)>,
    /// The text that each call of `expect` has as its argument, and each encoded piece of a `println!`.
    pub messages: Vec<String>,
}

pub struct File {
    pub path: String,
    pub text: String,
    pub is_prelude: bool,
    /// See [`Options::has_unchecked_reads`](super::Options::has_unchecked_reads).
    pub has_unchecked_reads: bool,
}

#[derive(Default)]
pub struct Module {
    pub parent: Option<ModuleId>,
    /// Holds the items of a block, and sees those of its parent.
    pub is_block: bool,
    /// Stands for code that is not linked in.
    pub is_unlinked: bool,
    /// The name of the real module that it stands for, if it is a submodule of the prelude. Such a module holds only
    /// the names that mean something else in the prelude itself.
    pub real_name: Option<Name>,
    /// Whether it has `#[macro_use]`.
    pub shares_macros: bool,
    /// The refusal to use the module, if `#[cfg]` chooses between several modules of its name.
    pub unsupported: Option<Unsupported>,
    pub names: HashMap<(Namespace, Name), (Def, Visibility)>,
    /// The names of its items that are no part of the kernel code.
    pub hidden: Vec<Name>,
    pub imports: HashMap<Name, Vec<Import>>,
    pub globs: Vec<Import>,
    /// In a crate's root, the other crates that it can name.
    pub externs: Option<ModuleId>,
}

/// The module outside which something is private, if there is one.
#[derive(Clone, Copy, Default)]
pub struct Visibility(pub Option<ModuleId>);

pub struct Import {
    pub path: Path,
    pub visibility: Visibility,
    /// The refusal of its `#[cfg]`, for when another import competes with it.
    pub condition: Option<Unsupported>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Types,
    Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    Module(ModuleId),
    Adt(AdtId),
    Variant(AdtId, usize),
    Trait(TraitId),
    /// A function, constant or type alias.
    Item(ItemId),
}

/// A struct, which has one variant, or an enum.
pub struct Adt {
    pub name: Name,
    pub module: ModuleId,
    pub generics: Generics,
    pub is_enum: bool,
    pub variants: Vec<Variant>,
    pub derives: Vec<String>,
    /// The words in its `#[repr]`.
    pub repr: Vec<String>,
    pub unsupported: Option<Unsupported>,
}

pub struct Variant {
    pub name: Name,
    /// The name and type of each field. A tuple's fields are named by position.
    pub fields: Vec<(Name, Type)>,
    /// The visibility of each field of a struct.
    pub visibilities: Vec<Visibility>,
    pub discriminant: Option<Expr>,
    pub is_default: bool,
}

impl Adt {
    pub fn variant(&self, name: &str) -> Option<usize> {
        self.variants.iter().position(|variant| self.is_enum && *variant.name == *name)
    }
}

pub struct Trait {
    pub name: Name,
    pub module: ModuleId,
    /// The trait's parameters and bounds. Its supertraits are among the bounds, on `Self`.
    pub generics: Generics,
    /// The trait's members. Those that have a body are its defaults.
    pub members: Vec<ItemId>,
}

pub struct Impl {
    pub module: ModuleId,
    pub generics: Generics,
    pub trait_path: Option<Path>,
    pub self_type: Type,
    pub members: Vec<ItemId>,
    /// Whether a macro writes further members, which may override any default.
    pub has_macros: bool,
}

/// A function, or a constant or type alias, which are treated as functions with no parameters.
pub struct Item {
    pub name: Name,
    pub kind: ItemKind,
    pub module: ModuleId,
    pub span: Span,
    /// The code, whose fields are reached through `Deref`. That of the prelude is parsed at its first use.
    pub code: LazyCell<Code, Box<dyn FnOnce() -> Code>>,
    /// Whether the code has a body. Asking does not parse it.
    pub has_body: bool,
    /// Whether it is a function of the prelude that is called and not inlined.
    pub is_outlined: bool,
    /// Whether it has `#[unbounded]`.
    pub is_unbounded: bool,
    /// Whether it is a `const fn`, which cannot have `#[unbounded]`.
    pub is_const: bool,
    /// The visibility of a member of an inherent `impl`. Other items have theirs in [`Module::names`].
    pub visibility: Visibility,
}

/// The signature and the body of an item.
#[derive(Default)]
pub struct Code {
    pub generics: Generics,
    pub parameters: Vec<(Pattern, Type)>,
    pub result: Type,
    /// A parameter for each `impl Trait` in the result, with its bounds.
    pub opaque: Generics,
    /// The body, which a type alias and an intrinsic lack.
    pub body: Option<Expr>,
}

impl Deref for Item {
    type Target = Code;

    fn deref(&self) -> &Code {
        &self.code
    }
}

impl DerefMut for Item {
    fn deref_mut(&mut self) -> &mut Code {
        &mut self.code
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Function,
    /// Takes `self`.
    Method,
    /// Has `#[kernel]`.
    Entry,
    Constant,
    Alias,
}

impl Program {
    pub fn add_module(&mut self, module: Module) -> ModuleId {
        self.modules.push(module);
        ModuleId(self.modules.len() - 1)
    }

    pub fn define(&mut self, module: ModuleId, namespace: Namespace, name: &str, def: Def) {
        self.modules[module.0].names.insert((namespace, name.into()), (def, Visibility::default()));
    }

    /// What `module` itself defines as `name`.
    pub fn defined(&self, module: ModuleId, namespace: Namespace, name: &str) -> Option<Def> {
        self.modules[module.0].names.get(&(namespace, name.into())).map(|&(def, _)| def)
    }

    /// The submodule `name`, which is made if it is not there.
    pub fn submodule(&mut self, parent: ModuleId, name: &str) -> ModuleId {
        if let Some(Def::Module(id)) = self.defined(parent, Namespace::Types, name) {
            return id;
        }
        let id = self.add_module(Module { parent: Some(parent), ..Module::default() });
        self.define(parent, Namespace::Types, name, Def::Module(id));
        id
    }

    /// A type or trait of the prelude.
    pub fn builtin(&self, name: &str) -> Option<Def> {
        self.defined(PRELUDE, Namespace::Types, name)
    }

    pub fn is_prelude(&self, span: Span) -> bool {
        self.files[span.file as usize].is_prelude
    }

    /// The module that `self` means inside `module`.
    pub fn named_module(&self, mut module: ModuleId) -> ModuleId {
        while let Module { is_block: true, parent: Some(parent), .. } = self.modules[module.0] {
            module = parent;
        }
        module
    }

    pub fn parent_of(&self, module: ModuleId) -> Option<ModuleId> {
        self.modules[self.named_module(module).0].parent
    }

    /// `module` and those around it, from the inside out.
    pub fn ancestors(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |module| self.modules[module.0].parent)
    }

    /// The `#[kernel]` functions in `root` and its submodules, but for the generic ones.
    pub fn entries(&self, root: ModuleId) -> impl Iterator<Item = ItemId> {
        (0..self.items.len()).map(ItemId).filter(move |id| {
            let item = &self.items[id.0];
            item.kind == ItemKind::Entry
                && item.code.generics.parameters.is_empty()
                && self.ancestors(item.module).any(|module| module == root)
        })
    }

    /// Whether code in `viewer` may use something of this visibility. The prelude has no privacy.
    pub fn sees(&self, viewer: ModuleId, Visibility(within): Visibility) -> bool {
        within.is_none_or(|within| within == PRELUDE || self.ancestors(viewer).any(|module| module == within))
    }

    /// The member of a trait's declaration that has this name.
    pub fn trait_member(&self, id: TraitId, name: &str) -> Option<&Item> {
        self.traits[id.0].members.iter().map(|member| &self.items[member.0]).find(|item| *item.name == *name)
    }
}
