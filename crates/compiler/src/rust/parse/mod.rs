//! From `syn`'s items to the [`Program`].

mod desugar;
mod expr;
mod modules;
mod pattern;
mod print;
mod types;

pub use self::desugar::NO_MACROS;

use std::cell::LazyCell;

use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::ast::{Expr, ExprKind, Generics, Name, Path, Pattern, PatternKind, Span, Type, Unsupported};
use super::program::{Adt, AdtId, Code, Def, Impl, Item, ItemId, ItemKind, ModuleId, Namespace, Program};
use super::program::{Trait, TraitId, Variant, Visibility};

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
                    self.define_item(Namespace::Values, id, &item.vis);
                }
                syn::Item::Const(item) => {
                    let id = self.constant(&item.ident, &item.ty, Some(&item.expr), &item.attrs);
                    self.define_item(Namespace::Values, id, &item.vis);
                }
                syn::Item::Static(item) if matches!(item.mutability, syn::StaticMutability::None) => {
                    let id = self.constant(&item.ident, &item.ty, Some(&item.expr), &item.attrs);
                    self.define_item(Namespace::Values, id, &item.vis);
                }
                syn::Item::Static(item) => self.hide(&item.ident),
                syn::Item::Union(item) => self.hide(&item.ident),
                syn::Item::Type(item) => {
                    let id = self.alias(&item.ident, &item.generics, &item.ty, &item.attrs);
                    self.define_item(Namespace::Types, id, &item.vis);
                }
                syn::Item::Struct(item) => {
                    let fields = item.fields.iter().map(|field| self.visibility(&field.vis)).collect();
                    let variant = Variant { visibilities: fields, ..self.variant(&item.ident, &item.fields) };
                    let attributes = item.fields.iter().flat_map(|field| &field.attrs).chain(&item.attrs);
                    let id =
                        self.adt(&item.ident, &item.generics, false, vec![variant], attributes.collect());
                    self.define(Namespace::Types, name(&item.ident), Def::Adt(id), &item.vis);
                    if !matches!(item.fields, syn::Fields::Named(_)) {
                        self.define(Namespace::Values, name(&item.ident), Def::Adt(id), &item.vis);
                    }
                }
                syn::Item::Enum(item) => self.enumeration(item),
                syn::Item::Trait(item) => self.trait_definition(item),
                syn::Item::Impl(item) if !is_test_only(&item.attrs) => self.implementation(item),
                syn::Item::Mod(item) if !is_test_only(&item.attrs) => self.submodule(item),
                _ => self.import_or_macro(item),
            }
        }
    }

    fn define_item(&mut self, namespace: Namespace, id: ItemId, visibility: &syn::Visibility) {
        self.define(namespace, self.program.items[id.0].name.clone(), Def::Item(id), visibility);
    }

    fn add_item(
        &mut self,
        ident: &syn::Ident,
        kind: ItemKind,
        result: Type,
        attributes: &[syn::Attribute],
    ) -> ItemId {
        let code = Code {
            result: self.conditional(attributes).map_or(result, Type::Unsupported),
            ..Code::default()
        };
        self.program.items.push(Item {
            name: name(ident),
            kind,
            module: self.module,
            span: self.span(ident.span()),
            code: LazyCell::new(Box::new(|| code)),
            has_body: false,
            is_outlined: false,
            is_unbounded: attribute(attributes, "unbounded").is_some(),
            is_const: false,
            visibility: Visibility::default(),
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
                    let ty = self.type_with_impls(&input.ty, "parameter", &mut generics);
                    (self.pattern(&input.pat), self.conditional(&input.attrs).map_or(ty, Type::Unsupported))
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
        let mut opaque = Generics::default();
        let result = match &signature.output {
            syn::ReturnType::Default => Type::Tuple(Vec::new()),
            syn::ReturnType::Type(_, ty) => self.type_with_impls(ty, "result", &mut opaque),
        };
        let id = self.add_item(&signature.ident, kind, result, attributes);
        let item = &mut self.program.items[id.0];
        item.has_body = body.is_some();
        (item.generics, item.parameters, item.opaque, item.body) = (generics, parameters, opaque, body);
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
        value: Option<&syn::Expr>,
        attributes: &[syn::Attribute],
    ) -> ItemId {
        let (ty, value) = (self.ty(ty), value.map(|value| self.expr(value)));
        let id = self.add_item(ident, ItemKind::Constant, ty, attributes);
        let item = &mut self.program.items[id.0];
        (item.has_body, item.body) = (value.is_some(), value);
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
        let (fields, visibilities) = (fields.collect(), Vec::new());
        Variant { name: name(ident), fields, visibilities, discriminant: None, is_default: false }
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
        let id = self.adt(&item.ident, &item.generics, true, variants, attributes);
        self.define(Namespace::Types, name(&item.ident), Def::Adt(id), &item.vis);
    }

    fn adt(
        &mut self,
        ident: &syn::Ident,
        generics: &syn::Generics,
        is_enum: bool,
        variants: Vec<Variant>,
        attributes: Vec<&syn::Attribute>,
    ) -> AdtId {
        let [derives, repr] = ["derive", "repr"].map(|list| {
            let mut words = Vec::new();
            for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident(list)) {
                // rustc reports a list that is not well formed.
                let _ = attribute.parse_nested_meta(|word| {
                    words.extend(word.path.segments.last().map(|last| last.ident.to_string()));
                    Ok(())
                });
            }
            words
        });
        let (id, generics) = (AdtId(self.program.adts.len()), self.generics(generics));
        let unsupported = self.conditional(attributes);
        let (name, module) = (name(ident), self.module);
        self.program.adts.push(Adt { name, module, generics, is_enum, variants, derives, repr, unsupported });
        id
    }

    fn trait_definition(&mut self, item: &syn::ItemTrait) {
        let span = self.span(item.ident.span());
        let mut members = Vec::new();
        for member in &item.items {
            members.push(match member {
                syn::TraitItem::Fn(member) => {
                    self.function(&member.sig, member.default.as_ref(), &member.attrs)
                }
                syn::TraitItem::Const(member) => {
                    let value = member.default.as_ref().map(|(_, value)| value);
                    self.constant(&member.ident, &member.ty, value, &member.attrs)
                }
                syn::TraitItem::Type(member) => {
                    let (mut generics, own) = (Generics::default(), name(&member.ident));
                    self.bounds(&Type::Path(Path::new(["Self", &own], span)), &member.bounds, &mut generics);
                    let id = self.add_item(&member.ident, ItemKind::Alias, Type::Infer, &member.attrs);
                    self.program.items[id.0].generics = generics;
                    id
                }
                _ => continue,
            });
        }
        let (id, mut generics) = (TraitId(self.program.traits.len()), self.generics(&item.generics));
        self.bounds(&Type::Path(Path::new(["Self"], span)), &item.supertraits, &mut generics);
        self.program.traits.push(Trait { name: name(&item.ident), module: self.module, generics, members });
        self.define(Namespace::Types, name(&item.ident), Def::Trait(id), &item.vis);
    }

    fn implementation(&mut self, item: &syn::ItemImpl) {
        let (mut members, mut has_macros) = (Vec::new(), false);
        for member in &item.items {
            let (id, visibility) = match member {
                syn::ImplItem::Fn(member) => {
                    (self.function(&member.sig, Some(&member.block), &member.attrs), &member.vis)
                }
                syn::ImplItem::Const(member) => {
                    (self.constant(&member.ident, &member.ty, Some(&member.expr), &member.attrs), &member.vis)
                }
                syn::ImplItem::Type(member) => {
                    (self.alias(&member.ident, &member.generics, &member.ty, &member.attrs), &member.vis)
                }
                _ => {
                    has_macros = true;
                    continue;
                }
            };
            if item.trait_.is_none() {
                self.program.items[id.0].visibility = self.visibility(visibility);
            }
            members.push(id);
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
            has_macros,
        };
        self.program.impls.push(implementation);
    }
}
