//! Gives each `dyn Trait` the `impl`s that rustc gives it: of the trait itself, and of its supertraits.
//!
//! Those `impl`s are *virtual*. They have no members, and lowering sends a call of one to the `impl` of the type that the
//! reference points at (see `lower::object`).

use super::ast::{Bound, Path, Span, Type};
use super::program::{Def, Impl, ItemKind, ModuleId, Namespace, Program, TraitId};

impl Program {
    /// Whether kernels can use `dyn` with this trait, which must have no generic parameters and no associated types.
    pub fn allows_objects(&self, id: TraitId) -> bool {
        let definition = &self.traits[id.0];
        definition.generics.parameters.is_empty()
            && definition.members.iter().all(|member| self.items[member.0].kind != ItemKind::Alias)
    }

    /// Adds the virtual `impl`s for each trait that a `dyn` has named since the last call.
    pub fn implement_trait_objects(&mut self) {
        for (module, path) in std::mem::take(&mut self.new_objects) {
            let Some(object) = self.object_trait(module, &path) else { continue };
            if self.impls.iter().any(|known| matches!(known.self_type, Type::ObjectOf(id) if id == object)) {
                continue;
            }
            for id in self.with_supertraits(object) {
                let definition = &self.traits[id.0];
                self.impls.push(Impl {
                    module: definition.module,
                    generics: Default::default(),
                    trait_path: Some(Path::new([&*definition.name], Span::default())),
                    self_type: Type::ObjectOf(object),
                    members: Vec::new(),
                    has_macros: false,
                });
            }
        }
    }

    /// The trait that `path` names in `module`, if it [allows objects](Self::allows_objects).
    fn object_trait(&self, module: ModuleId, path: &Path) -> Option<TraitId> {
        match self.resolve(module, path, Namespace::Types) {
            Ok((Def::Trait(id), _)) if self.allows_objects(id) => Some(id),
            _ => None,
        }
    }

    /// A trait and its supertraits at any depth, each once.
    fn with_supertraits(&self, id: TraitId) -> Vec<TraitId> {
        let (mut found, mut visited) = (vec![id], 0);
        while let Some(definition) = found.get(visited).map(|id| &self.traits[id.0]) {
            for bound in &definition.generics.bounds {
                if let (Type::Path(bounded), Bound::Trait(path)) = bound
                    && bounded.as_name().is_some_and(|name| &**name == "Self")
                    && let Some(supertrait) = self.object_trait(definition.module, path)
                    && !found.contains(&supertrait)
                {
                    found.push(supertrait);
                }
            }
            visited += 1;
        }
        found
    }
}

impl Impl {
    /// Whether this is the `impl` of a trait for a trait object.
    pub fn is_virtual(&self) -> bool {
        matches!(self.self_type, Type::ObjectOf(_))
    }
}
