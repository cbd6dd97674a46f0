//! Every item of the linked kernel code, and how paths find them.

use std::collections::HashMap;

use super::ast::{Expr, Generics, Name, Path, Pattern, Segment, Span, Type, Unsupported};
use super::error::{Error, Result};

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

/// The crates and modules that the prelude stands for.
const PRELUDE_ROOTS: [&str; 5] = ["std", "core", "glam", "raywarp_kernel", "raywarp"];
const PRELUDE_MODULES: &str =
    "array atomic clone cmp consts convert default f32 glam iter kernel mem ops option prelude result sync";

/// How long a chain of imports may be.
const MAX_IMPORT_DEPTH: u32 = 32;

#[derive(Default)]
pub struct Program {
    pub files: Vec<File>,
    pub modules: Vec<Module>,
    pub adts: Vec<Adt>,
    pub traits: Vec<Trait>,
    pub impls: Vec<Impl>,
    pub items: Vec<Item>,
}

pub struct File {
    pub path: String,
    pub text: String,
    pub is_prelude: bool,
}

#[derive(Default)]
pub struct Module {
    pub parent: Option<ModuleId>,
    /// Holds the items of a block, and sees those of its parent.
    pub is_block: bool,
    /// Stands for code that is not linked in.
    pub is_unlinked: bool,
    pub names: HashMap<(Namespace, Name), Def>,
    pub imports: HashMap<Name, Vec<Path>>,
    pub globs: Vec<Path>,
    /// In a crate's root, the other crates that it can name.
    pub externs: Option<ModuleId>,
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
    pub unsupported: Option<Unsupported>,
}

pub struct Variant {
    pub name: Name,
    /// A tuple's fields are named by position.
    pub fields: Vec<(Name, Type)>,
    pub discriminant: Option<Expr>,
    pub is_default: bool,
}

impl Adt {
    pub fn variant(&self, name: &str) -> Option<usize> {
        self.variants.iter().position(|variant| self.is_enum && *variant.name == *name)
    }
}

pub struct Trait {
    pub module: ModuleId,
    pub generics: Generics,
    /// The members that have a default.
    pub provided: Vec<ItemId>,
}

pub struct Impl {
    pub module: ModuleId,
    pub generics: Generics,
    pub trait_path: Option<Path>,
    pub self_type: Type,
    pub members: Vec<ItemId>,
}

/// A function, or a constant or type alias, which are treated as functions with no parameters.
pub struct Item {
    pub name: Name,
    pub kind: ItemKind,
    pub module: ModuleId,
    pub span: Span,
    pub generics: Generics,
    pub parameters: Vec<(Pattern, Type)>,
    pub result: Type,
    /// An alias and an intrinsic have none.
    pub body: Option<Expr>,
    /// Whether it has `#[unbounded]`.
    pub is_unbounded: bool,
    /// Whether it is a `const fn`, which cannot have that.
    pub is_const: bool,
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
        self.modules[module.0].names.insert((namespace, name.into()), def);
    }

    /// The submodule `name`, which is made if it is not there.
    pub fn submodule(&mut self, parent: ModuleId, name: &str) -> ModuleId {
        if let Some(&Def::Module(id)) = self.modules[parent.0].names.get(&(Namespace::Types, name.into())) {
            return id;
        }
        let id = self.add_module(Module { parent: Some(parent), ..Module::default() });
        self.define(parent, Namespace::Types, name, Def::Module(id));
        id
    }

    /// A type or trait of the prelude.
    pub fn builtin(&self, name: &str) -> Option<Def> {
        self.modules[PRELUDE.0].names.get(&(Namespace::Types, name.into())).copied()
    }

    pub fn is_prelude(&self, span: Span) -> bool {
        self.files[span.file as usize].is_prelude
    }

    /// Follows `path` from `module` through modules and enums. It returns what it reached, and how many
    /// segments that took; the others name an associated item.
    pub fn resolve(&self, module: ModuleId, path: &Path, namespace: Namespace) -> Result<(Def, usize)> {
        self.resolve_within(module, path, namespace, &mut Vec::new())
    }

    fn resolve_within(
        &self,
        module: ModuleId,
        path: &Path,
        namespace: Namespace,
        open: &mut Vec<(ModuleId, Name)>,
    ) -> Result<(Def, usize)> {
        let mut def = Def::Module(module);
        for (position, Segment { name, .. }) in path.segments.iter().enumerate() {
            let namespace = if position + 1 == path.segments.len() { namespace } else { Namespace::Types };
            let found = match def {
                Def::Module(_) if position == 0 => self.in_scope(module, name, namespace, open)?,
                Def::Module(parent) if &**name == "super" => self.parent_of(parent).map(Def::Module),
                Def::Module(parent) => self.member(parent, name, namespace, open)?,
                Def::Adt(id) if let Some(variant) = self.adts[id.0].variant(name) => {
                    Some(Def::Variant(id, variant))
                }
                _ => return Ok((def, position)),
            };
            def = found.ok_or_else(|| self.not_found(def, path, position))?;
        }
        Ok((def, path.segments.len()))
    }

    fn not_found(&self, parent: Def, path: &Path, position: usize) -> Box<Error> {
        let names = Vec::from_iter(path.segments[..=position].iter().map(|segment| &*segment.name));
        let help = match (names[position], parent) {
            ("f64", _) => "use `f32`",
            ("u8" | "u16" | "i8" | "i16" | "i64" | "isize" | "u128" | "i128" | "char", _) => {
                "use `u32`, `i32` or `u64`"
            }
            ("Vec" | "Box" | "String", _) => "there is no heap: use an array, a `Stack` or a `Table`",
            (_, Def::Module(PRELUDE)) => "docs/kernels.md lists what kernels have of `std` and `glam`",
            _ => {
                "move it below the module that holds `kernels!()`, or list its own such module in `kernels!(..)`"
            }
        };
        let mut error =
            Error::new(path.span, format!("`{}` is not available in kernels", names.join("::"))).help(help);
        error.needs_linking = matches!(parent, Def::Module(id) if self.modules[id.0].is_unlinked);
        error
    }

    /// The module that `self` means inside `module`.
    fn named_module(&self, mut module: ModuleId) -> ModuleId {
        while let Module { is_block: true, parent: Some(parent), .. } = self.modules[module.0] {
            module = parent;
        }
        module
    }

    fn parent_of(&self, module: ModuleId) -> Option<ModuleId> {
        self.modules[self.named_module(module).0].parent
    }

    fn crate_root(&self, mut module: ModuleId) -> ModuleId {
        while let Some(parent) = self.modules[module.0].parent {
            module = parent;
        }
        module
    }

    /// What a path's first segment means inside `module`.
    fn in_scope(
        &self,
        module: ModuleId,
        name: &Name,
        namespace: Namespace,
        open: &mut Vec<(ModuleId, Name)>,
    ) -> Result<Option<Def>> {
        match &**name {
            "crate" => return Ok(Some(Def::Module(self.crate_root(module)))),
            "self" => return Ok(Some(Def::Module(self.named_module(module)))),
            "super" => return Ok(self.parent_of(module).map(Def::Module)),
            _ => {}
        }
        if let Some(def) = self.member(module, name, namespace, open)? {
            return Ok(Some(def));
        }
        if let Module { is_block: true, parent: Some(parent), .. } = self.modules[module.0] {
            return self.in_scope(parent, name, namespace, open);
        }
        let externs = self.modules[self.crate_root(module).0].externs;
        let defined = |id: ModuleId| self.modules[id.0].names.get(&(namespace, name.clone())).copied();
        let root = PRELUDE_ROOTS.contains(&&**name).then_some(Def::Module(PRELUDE));
        // rustc has made sure that whatever is used was imported, so the whole prelude can be in scope.
        Ok(externs.and_then(defined).or(root).or_else(|| defined(PRELUDE)))
    }

    /// What `module` defines or imports as `name`. `open` holds the imports being followed.
    fn member(
        &self,
        module: ModuleId,
        name: &Name,
        namespace: Namespace,
        open: &mut Vec<(ModuleId, Name)>,
    ) -> Result<Option<Def>> {
        if let Some(&def) = self.modules[module.0].names.get(&(namespace, name.clone())) {
            return Ok(Some(def));
        }
        if module == PRELUDE {
            return Ok(PRELUDE_MODULES
                .split(' ')
                .any(|known| known == &**name)
                .then_some(Def::Module(PRELUDE)));
        }
        let key = (module, name.clone());
        if open.contains(&key) || open.len() as u32 > MAX_IMPORT_DEPTH {
            return Ok(None);
        }
        open.push(key);
        let found = self.imported(module, name, namespace, open);
        open.pop();
        found
    }

    fn imported(
        &self,
        id: ModuleId,
        name: &Name,
        namespace: Namespace,
        open: &mut Vec<(ModuleId, Name)>,
    ) -> Result<Option<Def>> {
        let module = &self.modules[id.0];
        for path in module.imports.get(name).into_iter().flatten() {
            match self.resolve_within(id, path, namespace, open) {
                Ok((def, _)) => return Ok(Some(def)),
                Err(error) => {
                    // The import may be of the same name in the other namespace.
                    let other =
                        if namespace == Namespace::Types { Namespace::Values } else { Namespace::Types };
                    self.resolve_within(id, path, other, open).map_err(|_| error)?;
                }
            }
        }
        let mut unlinked = None;
        for path in &module.globs {
            let found = match self.resolve_within(id, path, Namespace::Types, open) {
                Ok((Def::Module(PRELUDE), _)) => None,
                Ok((Def::Module(from), _)) if !self.modules[from.0].is_unlinked => {
                    self.member(from, name, namespace, open)?
                }
                Ok((Def::Module(from), _)) => {
                    unlinked = Some(self.not_found(Def::Module(from), path, 0));
                    None
                }
                Ok((Def::Adt(adt), _)) => {
                    self.adts[adt.0].variant(name).map(|variant| Def::Variant(adt, variant))
                }
                _ => None,
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        unlinked.map_or(Ok(None), Err)
    }
}
