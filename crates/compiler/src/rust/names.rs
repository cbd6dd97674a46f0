//! How paths find items, and which traits and macros are in scope, by rustc's rules.

use std::collections::HashSet;

use super::ast::{Name, Path, Segment, Span};
use super::error::{Error, Result};
use super::prelude::real;
use super::program::{Def, Import, Module, ModuleId, Namespace, PRELUDE, Program, TraitId};

/// How long a chain of imports may be.
const MAX_IMPORT_DEPTH: usize = 32;

/// The search for one name.
#[derive(Clone, Copy)]
struct Query<'a> {
    name: &'a Name,
    namespace: Namespace,
    /// The module whose glob import is being followed, which gets only what it may see.
    importer: Option<ModuleId>,
}

/// The imports that are being followed.
type Open = Vec<(ModuleId, Name)>;

/// The name by which a path calls the module that it ends in.
fn last_name(path: &Path) -> &str {
    path.segments.last().map_or("", |last| &last.name)
}

/// The refusal of imports between which `#[cfg]` chooses.
fn unless_conditional<'a>(imports: impl Iterator<Item = &'a Import>) -> Result<()> {
    let imports = Vec::from_iter(imports);
    match imports.iter().find_map(|import| import.condition.as_ref()) {
        Some(refusal) if imports.len() > 1 => Err(refusal.into()),
        _ => Ok(()),
    }
}

impl Program {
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
        open: &mut Open,
    ) -> Result<(Def, usize)> {
        let mut def = Def::Module(module);
        for (position, Segment { name, .. }) in path.segments.iter().enumerate() {
            let namespace = if position + 1 == path.segments.len() { namespace } else { Namespace::Types };
            let query = Query { name, namespace, importer: None };
            let found = match def {
                Def::Module(_) if position == 0 => self.in_scope(module, query, open),
                Def::Module(parent) if &**name == "super" => Ok(self.parent_of(parent).map(Def::Module)),
                Def::Module(parent) => self.member(parent, query, open),
                Def::Adt(id) if let Some(variant) = self.adts[id.0].variant(name) => {
                    Ok(Some(Def::Variant(id, variant)))
                }
                _ => return Ok((def, position)),
            };
            let found =
                found.map_err(|error| error.unwrap_or_else(|| self.not_found(def, path, position)))?;
            def = found.ok_or_else(|| self.not_found(def, path, position))?;
        }
        Ok((def, path.segments.len()))
    }

    fn not_found(&self, parent: Def, path: &Path, position: usize) -> Box<Error> {
        let names = Vec::from_iter(path.segments[..=position].iter().map(|segment| &*segment.name));
        let help = match (names[position], parent) {
            ("u128" | "i128", _) => "use two `u64`s",
            ("char" | "str", _) => "kernels have no text: use `u8` or `u32`",
            ("Vec" | "Box" | "String", _) => "there is no heap: use an array, a `Stack` or a `Table`",
            (_, Def::Module(id)) if id == PRELUDE || self.modules[id.0].real_name.is_some() => real::LISTED,
            (name, _) if self.is_importable(name) => {
                "if it is from `std`, `glam` or raywarp, import it in this file; if it is yours, move it below the \
                 module that holds `kernels!()`"
            }
            _ => {
                "move it below the module that holds `kernels!()`, or list its own such module in `kernels!(..)`"
            }
        };
        let mut error =
            Error::new(path.span, format!("`{}` is not available in kernels", names.join("::"))).help(help);
        error.needs_linking = matches!(parent, Def::Module(id) if self.modules[id.0].is_unlinked);
        error
    }

    /// Whether a module of `std`, `glam` or raywarp has something of this name for kernels.
    fn is_importable(&self, name: &str) -> bool {
        // Each name in a pattern is looked for and not found, so the search is kept to constants.
        let mut parts = self.modules.iter().filter(|module| module.real_name.is_some());
        let defines = |module: &Module| module.names.contains_key(&(Namespace::Values, name.into()));
        real::is_importable(name) || name.starts_with(char::is_uppercase) && parts.any(defines)
    }

    fn crate_root(&self, module: ModuleId) -> ModuleId {
        self.ancestors(module).last().unwrap_or(module)
    }

    /// `module`, and the blocks and the module around it if it is a block.
    fn scopes(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |module| {
            self.modules[module.0].parent.filter(|_| self.modules[module.0].is_block)
        })
    }

    /// What a path's first segment means inside `module`.
    fn in_scope(&self, module: ModuleId, query: Query, open: &mut Open) -> Found {
        let Query { name, namespace, .. } = query;
        match &**name {
            "crate" => return Ok(Some(Def::Module(self.crate_root(module)))),
            "self" => return Ok(Some(Def::Module(self.named_module(module)))),
            "super" => return Ok(self.parent_of(module).map(Def::Module)),
            _ => {}
        }
        for scope in self.scopes(module) {
            if let Some(def) = self.member(scope, query, open)? {
                return Ok(Some(def));
            }
        }
        let externs = self.modules[self.crate_root(module).0].externs;
        let root = real::CRATES.contains(&&**name).then_some(Def::Module(PRELUDE));
        let standard =
            || self.defined(PRELUDE, namespace, name).filter(|_| real::exports(real::STD_PRELUDE, name));
        Ok(externs.and_then(|externs| self.defined(externs, namespace, name)).or(root).or_else(standard))
    }

    /// Whether `name` means something in this very block, where it hides the variables outside.
    pub fn block_defines(&self, block: ModuleId, name: &Name) -> bool {
        let query = Query { name, namespace: Namespace::Values, importer: None };
        matches!(self.member(block, query, &mut Vec::new()), Ok(Some(_)) | Err(None))
    }

    /// What `module` defines or imports under a name.
    fn member(&self, id: ModuleId, query: Query, open: &mut Open) -> Found {
        let (module, Query { name, namespace, importer }) = (&self.modules[id.0], query);
        if let Some(refusal) = &module.unsupported {
            return Err(Some(refusal.into()));
        }
        if let Some(&(def, visibility)) = module.names.get(&(namespace, name.clone())) {
            return Ok(importer.is_none_or(|importer| self.sees(importer, visibility)).then_some(def));
        }
        if id == PRELUDE {
            return Ok(real::is_module(name).then_some(Def::Module(PRELUDE)));
        }
        if let Some(real_name) = &module.real_name {
            let is_there = real::exports(real_name, name);
            return if is_there { self.member(PRELUDE, query, open) } else { Ok(None) };
        }
        if module.hidden.contains(name) {
            return Err(None);
        }
        let key = (id, name.clone());
        if open.contains(&key) || open.len() > MAX_IMPORT_DEPTH {
            return Ok(None);
        }
        open.push(key);
        let found = self.imported(id, query, open);
        open.pop();
        found
    }

    fn imported(&self, id: ModuleId, query: Query, open: &mut Open) -> Found {
        let (module, Query { name, namespace, importer }) = (&self.modules[id.0], query);
        let is_seen =
            |import: &Import| importer.is_none_or(|importer| self.sees(importer, import.visibility));
        unless_conditional(module.imports.get(name).into_iter().flatten())?;
        for import in module.imports.get(name).into_iter().flatten() {
            match self.resolve_within(id, &import.path, namespace, open) {
                Ok((def, _)) => return Ok(is_seen(import).then_some(def)),
                Err(_) if !is_seen(import) => return Ok(None),
                Err(error) => {
                    // The import may be of the same name in the other namespace.
                    let other =
                        if namespace == Namespace::Types { Namespace::Values } else { Namespace::Types };
                    self.resolve_within(id, &import.path, other, open).map_err(|_| error)?;
                }
            }
        }
        let mut unlinked = None;
        for glob in module.globs.iter().filter(|glob| is_seen(glob)) {
            let query = Query { importer: importer.or(Some(id)), ..query };
            let found = match self.resolve_within(id, &glob.path, Namespace::Types, open) {
                Ok((Def::Module(PRELUDE), _)) if !real::exports(last_name(&glob.path), name) => None,
                Ok((Def::Module(from), _)) if !self.modules[from.0].is_unlinked => {
                    self.member(from, query, open)?
                }
                Ok((Def::Module(from), _)) => {
                    unlinked = Some(self.not_found(Def::Module(from), &glob.path, 0));
                    None
                }
                Ok((Def::Adt(adt), _)) => {
                    self.adts[adt.0].variant(name).map(|variant| Def::Variant(adt, variant))
                }
                _ => None,
            };
            if found.is_some() {
                unless_conditional(
                    module.globs.iter().filter(|other| glob.condition.is_some() && other.condition.is_some()),
                )?;
                return Ok(found);
            }
        }
        unlinked.map_or(Ok(None), |error| Err(Some(error)))
    }

    /// The traits whose methods code in `module` can call.
    pub fn traits_in_scope(&self, module: ModuleId) -> HashSet<TraitId> {
        let mut traits = HashSet::from_iter(self.prelude_traits(real::STD_PRELUDE));
        for scope in self.scopes(module) {
            traits.extend(self.traits_of(scope, module, &mut HashSet::new()));
        }
        traits
    }

    fn prelude_traits(&self, real_module: &str) -> impl Iterator<Item = TraitId> {
        let traits = self.traits.iter().enumerate();
        traits
            .filter(move |(_, it)| it.module == PRELUDE && real::exports(real_module, &it.name))
            .map(|(id, _)| TraitId(id))
    }

    /// The traits that `id` defines or imports, as far as `viewer` may see them.
    fn traits_of(&self, id: ModuleId, viewer: ModuleId, visited: &mut HashSet<ModuleId>) -> Vec<TraitId> {
        if !visited.insert(id) {
            return Vec::new();
        }
        let module = &self.modules[id.0];
        let target = |import: &Import| {
            let def = self.resolve(id, &import.path, Namespace::Types).ok()?.0;
            self.sees(viewer, import.visibility).then_some(def)
        };
        let mut traits = Vec::new();
        for glob in &module.globs {
            match target(glob) {
                Some(Def::Module(PRELUDE)) => traits.extend(self.prelude_traits(last_name(&glob.path))),
                Some(Def::Module(from)) => traits.extend(self.traits_of(from, viewer, visited)),
                _ => {}
            }
        }
        // An item or a named import hides what a glob brings under the same name.
        traits.retain(|id| {
            let name = &self.traits[id.0].name;
            !module.names.contains_key(&(Namespace::Types, name.clone()))
                && !module.imports.contains_key(name)
        });
        let own = module.names.values().filter(|(_, visibility)| self.sees(viewer, *visibility));
        let named = own.map(|&(def, _)| def).chain(module.imports.values().flatten().filter_map(target));
        traits.extend(named.filter_map(|def| if let Def::Trait(id) = def { Some(id) } else { None }));
        traits
    }

    /// Whether the call of a macro at `path`, in `module`, is one of `std`'s and not of a namesake.
    pub fn is_std_macro(&self, module: ModuleId, path: &Path) -> bool {
        let is_std = |path: &Path| ["std", "core"].contains(&&*path.segments[0].name);
        let Some(name) = path.as_name() else { return is_std(path) };
        let position = |span: Span| (span.line, span.column);
        let is_namesake = |(home, defined, span): &(ModuleId, Name, Span)| {
            let keeps_macros = |module: &ModuleId| {
                !matches!(self.modules[module.0], Module { shares_macros: true, parent: Some(_), .. })
            };
            let reach = self.ancestors(*home).find(keeps_macros);
            defined == name
                && (span.file != path.span.file || position(*span) < position(path.span))
                && self.ancestors(module).any(|outer| Some(outer) == reach)
        };
        let imports = self.scopes(module).filter_map(|scope| self.modules[scope.0].imports.get(name));
        let is_other = |import: &Import| !is_std(&import.path) || *last_name(&import.path) != **name;
        !self.macros.iter().any(is_namesake) && !imports.flatten().any(is_other)
    }
}

/// The outcome of a search. An error of `None` says that the name is taken by something that kernels cannot use.
type Found = std::result::Result<Option<Def>, Option<Box<Error>>>;
