//! What decides the meaning of names: modules, visibility, imports and the definitions of macros.

use super::{Parser, attribute, is_test_only, name};
use crate::rust::ast::{Name, Path};
use crate::rust::program::{Def, Import, Namespace, Visibility};

impl Parser<'_> {
    /// Converts a visibility. `pub(crate)` and `pub(in ..)` count as `pub`, since several libraries may share a crate.
    pub(super) fn visibility(&self, visibility: &syn::Visibility) -> Visibility {
        let own = self.program.named_module(self.module);
        Visibility(match visibility {
            syn::Visibility::Inherited => Some(own),
            syn::Visibility::Restricted(within) if within.path.is_ident("self") => Some(own),
            syn::Visibility::Restricted(within) if within.path.is_ident("super") => {
                self.program.parent_of(own)
            }
            _ => None,
        })
    }

    pub(super) fn define(
        &mut self,
        namespace: Namespace,
        name: Name,
        def: Def,
        visibility: &syn::Visibility,
    ) {
        let visibility = self.visibility(visibility);
        self.program.modules[self.module.0].names.insert((namespace, name), (def, visibility));
    }

    /// Makes a name stand for something that kernels cannot use, so that nothing else of that name is taken for it.
    pub(super) fn hide(&mut self, ident: &syn::Ident) {
        self.program.modules[self.module.0].hidden.push(name(ident));
    }

    pub(super) fn submodule(&mut self, item: &syn::ItemMod) {
        let key = (Namespace::Types, name(&item.ident));
        let is_repeated = self.program.modules[self.module.0].names.contains_key(&key);
        let module = self.program.submodule(self.module, &key.1);
        let unsupported = self.conditional(&item.attrs).filter(|_| is_repeated);
        let own = &mut self.program.modules[module.0];
        (own.unsupported, own.shares_macros) = (unsupported, attribute(&item.attrs, "macro_use").is_some());
        if let Some((_, items)) = &item.content {
            Parser { program: self.program, file: self.file, module }.items(items);
        }
    }

    /// Takes in a module that surrounds the kernel code in its file. Its imports and macros can reach that code.
    pub fn surroundings(&mut self, items: &[syn::Item]) {
        use syn::Item as I;
        for item in items {
            match item {
                I::Const(syn::ItemConst { ident, .. })
                | I::Enum(syn::ItemEnum { ident, .. })
                | I::Static(syn::ItemStatic { ident, .. })
                | I::Struct(syn::ItemStruct { ident, .. })
                | I::Trait(syn::ItemTrait { ident, .. })
                | I::Type(syn::ItemType { ident, .. }) => self.hide(ident),
                I::Fn(item) => self.hide(&item.sig.ident),
                _ => self.import_or_macro(item),
            }
        }
    }

    pub(super) fn import_or_macro(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Use(item) if !is_test_only(&item.attrs) => {
                self.import(item, &item.tree, &mut Vec::new())
            }
            syn::Item::Macro(syn::ItemMacro { ident: Some(ident), .. }) => {
                self.program.macros.push((self.module, name(ident), self.span(ident.span())));
            }
            _ => {}
        }
    }

    fn import(&mut self, item: &syn::ItemUse, tree: &syn::UseTree, prefix: &mut Vec<Name>) {
        let import = |last: Option<&str>, span| Import {
            path: Path::new(prefix.iter().map(|name| &**name).chain(last), self.span(span)),
            visibility: self.visibility(&item.vis),
            condition: self.conditional(&item.attrs),
        };
        let (ident, rename) = match tree {
            syn::UseTree::Name(leaf) => (&leaf.ident, None),
            syn::UseTree::Rename(leaf) => (&leaf.ident, Some(name(&leaf.rename))),
            syn::UseTree::Glob(glob) => {
                let import = import(None, glob.star_token.span);
                return self.program.modules[self.module.0].globs.push(import);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(item, tree, prefix));
            }
            syn::UseTree::Path(step) => {
                prefix.push(name(&step.ident));
                self.import(item, &step.tree, prefix);
                prefix.pop();
                return;
            }
        };
        let import = import((ident != "self").then(|| name(ident)).as_deref(), ident.span());
        if let Some(local) = rename.or_else(|| import.path.segments.last().map(|last| last.name.clone())) {
            self.program.modules[self.module.0].imports.entry(local).or_default().push(import);
        }
    }
}
