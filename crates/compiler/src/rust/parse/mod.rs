//! From `syn`'s items to the [`Program`].

mod desugar;
mod expr;
mod pattern;
mod types;

use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::ast::{Expr, ExprKind, Generics, Name, Path, Pattern, PatternKind, Span, Type, Unsupported};
use super::program::{Adt, AdtId, Def, Impl, Item, ItemId, ItemKind, ModuleId, Namespace, Program};
use super::program::{Trait, TraitId, Variant};

/// Converts the items of one file.
pub struct Parser<'p> {
    pub program: &'p mut Program,
    pub file: u32,
    pub module: ModuleId,
}

pub fn span_in(file: u32, span: proc_macro2::Span) -> Span {
    let (start, end) = (span.start(), span.end());
    let width = if start.line == end.line { end.column - start.column } else { 1 };
    Span { file, line: start.line as u32, column: start.column as u32, width: width as u32 }
}

pub fn name(ident: &syn::Ident) -> Name {
    ident.unraw().to_string().into()
}

fn member_name(member: &syn::Member) -> Name {
    match member {
        syn::Member::Named(ident) => name(ident),
        syn::Member::Unnamed(position) => position.index.to_string().into(),
    }
}

fn attribute<'a>(attributes: &'a [syn::Attribute], name: &str) -> Option<&'a syn::Attribute> {
    attributes.iter().find(|attribute| ends_with(attribute.path(), name))
}

pub fn ends_with(path: &syn::Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

/// Whether the attributes say `#[cfg(test)]`.
pub fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    attribute(attributes, "cfg")
        .is_some_and(|cfg| cfg.parse_args::<syn::Ident>().is_ok_and(|key| key == "test"))
}

impl Parser<'_> {
    fn span(&self, span: proc_macro2::Span) -> Span {
        span_in(self.file, span)
    }

    fn unsupported(&self, at: &impl Spanned, what: &str, help: &'static str) -> Unsupported {
        Unsupported { span: self.span(at.span()), what: what.to_owned(), help }
    }

    /// The refusal of a `#[cfg]` among `attributes`, whose truth only rustc knows.
    fn conditional<'a>(
        &self,
        attributes: impl IntoIterator<Item = &'a syn::Attribute>,
    ) -> Option<Unsupported> {
        let cfg = attributes.into_iter().find(|attribute| attribute.path().is_ident("cfg"))?;
        Some(self.unsupported(cfg, "`#[cfg]`", "choose with a `Spec`, or with `if is_native()`"))
    }

    pub fn items<'a>(&mut self, items: impl IntoIterator<Item = &'a syn::Item>) {
        for item in items {
            match item {
                syn::Item::Fn(item) => {
                    let id = self.function(&item.sig, Some(&item.block), &item.attrs);
                    self.define_item(Namespace::Values, id);
                }
                syn::Item::Const(item) => {
                    let id = self.constant(&item.ident, &item.ty, &item.expr, &item.attrs);
                    self.define_item(Namespace::Values, id);
                }
                syn::Item::Static(item) if matches!(item.mutability, syn::StaticMutability::None) => {
                    let id = self.constant(&item.ident, &item.ty, &item.expr, &item.attrs);
                    self.define_item(Namespace::Values, id);
                }
                syn::Item::Type(item) => {
                    let id = self.alias(&item.ident, &item.generics, &item.ty, &item.attrs);
                    self.define_item(Namespace::Types, id);
                }
                syn::Item::Struct(item) => {
                    let variant = self.variant(&item.ident, &item.fields);
                    let attributes = item.fields.iter().flat_map(|field| &field.attrs).chain(&item.attrs);
                    let id =
                        self.adt(&item.ident, &item.generics, false, vec![variant], attributes.collect());
                    if !matches!(item.fields, syn::Fields::Named(_)) {
                        self.program.define(self.module, Namespace::Values, &name(&item.ident), Def::Adt(id));
                    }
                }
                syn::Item::Enum(item) => self.enumeration(item),
                syn::Item::Trait(item) => self.trait_definition(item),
                syn::Item::Impl(item) if !is_test_only(&item.attrs) => self.implementation(item),
                syn::Item::Use(item) if !is_test_only(&item.attrs) => {
                    self.import(&item.tree, &mut Vec::new())
                }
                syn::Item::Mod(syn::ItemMod { ident, content: Some((_, items)), attrs, .. })
                    if !is_test_only(attrs) =>
                {
                    let module = self.program.submodule(self.module, &name(ident));
                    Parser { program: self.program, file: self.file, module }.items(items);
                }
                _ => {}
            }
        }
    }

    fn define_item(&mut self, namespace: Namespace, id: ItemId) {
        let name = self.program.items[id.0].name.clone();
        self.program.define(self.module, namespace, &name, Def::Item(id));
    }

    fn add_item(
        &mut self,
        ident: &syn::Ident,
        kind: ItemKind,
        result: Type,
        attributes: &[syn::Attribute],
    ) -> ItemId {
        self.program.items.push(Item {
            name: name(ident),
            kind,
            module: self.module,
            span: self.span(ident.span()),
            generics: Generics::default(),
            parameters: Vec::new(),
            result: self.conditional(attributes).map_or(result, Type::Unsupported),
            body: None,
            is_unbounded: attribute(attributes, "unbounded").is_some(),
            is_const: false,
        });
        ItemId(self.program.items.len() - 1)
    }

    fn function(
        &mut self,
        signature: &syn::Signature,
        body: Option<&syn::Block>,
        attributes: &[syn::Attribute],
    ) -> ItemId {
        let mut generics = self.generics(&signature.generics);
        let mut kind =
            if attribute(attributes, "kernel").is_some() { ItemKind::Entry } else { ItemKind::Function };
        let mut parameters = Vec::new();
        for input in &signature.inputs {
            parameters.push(match input {
                syn::FnArg::Typed(input) => {
                    (self.pattern(&input.pat), self.parameter_type(&input.ty, &mut generics))
                }
                syn::FnArg::Receiver(receiver) => {
                    kind = ItemKind::Method;
                    self.receiver(receiver)
                }
            });
        }
        let body = match body {
            Some(_) if attribute(attributes, "intrinsic").is_some() => None,
            body => body.map(|body| self.block(body, None)),
        };
        let result = self.result_type(&signature.output, Type::Tuple(Vec::new()));
        let id = self.add_item(&signature.ident, kind, result, attributes);
        let item = &mut self.program.items[id.0];
        (item.generics, item.parameters, item.body) = (generics, parameters, body);
        item.is_const = signature.constness.is_some();
        id
    }

    fn receiver(&mut self, receiver: &syn::Receiver) -> (Pattern, Type) {
        let span = self.span(receiver.self_token.span);
        let own = Type::Path(Path::new(["Self"], span));
        let ty = match &receiver.kind {
            syn::ReceiverKind::Reference(_, _, mutable) => {
                Type::Reference { mutable: mutable.is_some(), to: own.into() }
            }
            syn::ReceiverKind::Typed(_, ty) => self.ty(ty),
            _ => own,
        };
        let mutable = receiver.mutability.is_some();
        (
            Pattern {
                kind: PatternKind::Name { name: "self".into(), by_ref: false, mutable, inner: None },
                span,
            },
            ty,
        )
    }

    fn constant(
        &mut self,
        ident: &syn::Ident,
        ty: &syn::Type,
        value: &syn::Expr,
        attributes: &[syn::Attribute],
    ) -> ItemId {
        let (ty, value) = (self.ty(ty), self.expr(value));
        let id = self.add_item(ident, ItemKind::Constant, ty, attributes);
        self.program.items[id.0].body = Some(value);
        id
    }

    fn alias(
        &mut self,
        ident: &syn::Ident,
        generics: &syn::Generics,
        ty: &syn::Type,
        attributes: &[syn::Attribute],
    ) -> ItemId {
        let ty = self.ty(ty);
        let id = self.add_item(ident, ItemKind::Alias, ty, attributes);
        self.program.items[id.0].generics = self.generics(generics);
        id
    }

    fn variant(&mut self, ident: &syn::Ident, fields: &syn::Fields) -> Variant {
        let fields =
            fields.members().zip(fields).map(|(member, field)| (member_name(&member), self.ty(&field.ty)));
        Variant { name: name(ident), fields: fields.collect(), discriminant: None, is_default: false }
    }

    fn enumeration(&mut self, item: &syn::ItemEnum) {
        let mut attributes = Vec::from_iter(&item.attrs);
        let mut variants = Vec::new();
        for variant in &item.variants {
            attributes.extend(variant.fields.iter().flat_map(|field| &field.attrs).chain(&variant.attrs));
            variants.push(Variant {
                discriminant: variant.discriminant.as_ref().map(|(_, value)| self.expr(value)),
                is_default: attribute(&variant.attrs, "default").is_some(),
                ..self.variant(&variant.ident, &variant.fields)
            });
        }
        self.adt(&item.ident, &item.generics, true, variants, attributes);
    }

    fn adt(
        &mut self,
        ident: &syn::Ident,
        generics: &syn::Generics,
        is_enum: bool,
        variants: Vec<Variant>,
        attributes: Vec<&syn::Attribute>,
    ) -> AdtId {
        let mut derives = Vec::new();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("derive")) {
            // rustc reports a list that is not well formed.
            let _ = attribute.parse_nested_meta(|derive| {
                derives.extend(derive.path.segments.last().map(|last| last.ident.to_string()));
                Ok(())
            });
        }
        let (id, generics) = (AdtId(self.program.adts.len()), self.generics(generics));
        let unsupported = self.conditional(attributes);
        let (name, module) = (name(ident), self.module);
        self.program.define(module, Namespace::Types, &name, Def::Adt(id));
        self.program.adts.push(Adt { name, module, generics, is_enum, variants, derives, unsupported });
        id
    }

    fn trait_definition(&mut self, item: &syn::ItemTrait) {
        let mut provided = Vec::new();
        for member in &item.items {
            match member {
                syn::TraitItem::Fn(syn::TraitItemFn { sig, default: Some(body), attrs, .. }) => {
                    provided.push(self.function(sig, Some(body), attrs));
                }
                syn::TraitItem::Const(syn::TraitItemConst {
                    ident,
                    ty,
                    default: Some((_, value)),
                    attrs,
                    ..
                }) => {
                    provided.push(self.constant(ident, ty, value, attrs));
                }
                _ => {}
            }
        }
        let (id, generics) = (TraitId(self.program.traits.len()), self.generics(&item.generics));
        self.program.traits.push(Trait { module: self.module, generics, provided });
        self.program.define(self.module, Namespace::Types, &name(&item.ident), Def::Trait(id));
    }

    fn implementation(&mut self, item: &syn::ItemImpl) {
        let mut members = Vec::new();
        for member in &item.items {
            members.push(match member {
                syn::ImplItem::Fn(member) => self.function(&member.sig, Some(&member.block), &member.attrs),
                syn::ImplItem::Const(member) => {
                    self.constant(&member.ident, &member.ty, &member.expr, &member.attrs)
                }
                syn::ImplItem::Type(member) => {
                    self.alias(&member.ident, &member.generics, &member.ty, &member.attrs)
                }
                _ => continue,
            });
        }
        if let Some(refusal) = self.conditional(&item.attrs) {
            for member in &members {
                let kind = ExprKind::Unsupported(refusal.clone());
                self.program.items[member.0].body = Some(Expr { kind, span: refusal.span });
            }
        }
        let implementation = Impl {
            module: self.module,
            generics: self.generics(&item.generics),
            trait_path: item.trait_.as_ref().map(|(path, _)| self.path(None, path)),
            self_type: self.ty(&item.self_ty),
            members,
        };
        self.program.impls.push(implementation);
    }

    fn import(&mut self, tree: &syn::UseTree, prefix: &mut Vec<Name>) {
        let path = |last: Option<&str>, span| {
            Path::new(prefix.iter().map(|name| &**name).chain(last), self.span(span))
        };
        let (ident, rename) = match tree {
            syn::UseTree::Name(leaf) => (&leaf.ident, None),
            syn::UseTree::Rename(leaf) => (&leaf.ident, Some(name(&leaf.rename))),
            syn::UseTree::Glob(glob) => {
                let path = path(None, glob.star_token.span);
                return self.program.modules[self.module.0].globs.push(path);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(tree, prefix));
            }
            syn::UseTree::Path(step) => {
                prefix.push(name(&step.ident));
                self.import(&step.tree, prefix);
                prefix.pop();
                return;
            }
        };
        let path = path((ident != "self").then(|| name(ident)).as_deref(), ident.span());
        if let Some(local) = rename.or_else(|| path.segments.last().map(|last| last.name.clone())) {
            self.program.modules[self.module.0].imports.entry(local).or_default().push(path);
        }
    }
}
