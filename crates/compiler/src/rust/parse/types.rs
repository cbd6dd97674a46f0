//! Types, paths and generics.

use super::{Parser, ends_with, name};
use crate::rust::ast::{Bound, GenericParameter, Generics, Path, Segment, Type};

impl Parser<'_> {
    pub(super) fn ty(&mut self, ty: &syn::Type) -> Type {
        let (what, help) = match ty {
            syn::Type::Path(ty) => return Type::Path(self.path(ty.qself.as_ref(), &ty.path)),
            syn::Type::Reference(ty) => {
                return Type::Reference { mutable: ty.mutability.is_some(), to: self.ty(&ty.elem).into() };
            }
            syn::Type::Slice(ty) => return Type::Slice(self.ty(&ty.elem).into()),
            syn::Type::Array(ty) => {
                return Type::Array {
                    element: self.ty(&ty.elem).into(),
                    length: self.number(&ty.len).into(),
                };
            }
            syn::Type::Tuple(ty) => return Type::Tuple(ty.elems.iter().map(|ty| self.ty(ty)).collect()),
            syn::Type::Paren(ty) => return self.ty(&ty.elem),
            syn::Type::Never(_) => return Type::Never,
            syn::Type::Infer(_) => return Type::Infer,
            syn::Type::TraitObject(object) => return self.trait_object(object),
            syn::Type::ImplTrait(_) => ("`impl Trait` here", "name the type"),
            syn::Type::FnPtr(_) => ("function pointers", "take an `impl Fn`, or match on an enum"),
            syn::Type::Ptr(_) => ("raw pointers", "use a reference, or an index"),
            _ => ("this type", "docs/kernels.md lists the types"),
        };
        Type::Unsupported(self.unsupported(ty, what, help))
    }

    fn trait_object(&mut self, object: &syn::TypeTraitObject) -> Type {
        let mut traits = object.bounds.iter().filter_map(|bound| match bound {
            syn::TypeParamBound::Trait(bound) => Some(&bound.path),
            _ => None,
        });
        let is_plain = |path: &&syn::Path| path.segments.iter().all(|segment| segment.arguments.is_none());
        let principal = traits.find(|path| !ends_with(path, "Send") && !ends_with(path, "Sync"));
        let Some(path) = principal.filter(is_plain) else {
            let help = "give `dyn` a trait with no generic arguments, or take an `impl Trait`";
            return Type::Unsupported(self.unsupported(object, "this `dyn`", help));
        };
        let path = self.path(None, path);
        self.program.new_objects.push((self.module, path.clone()));
        Type::Object(path)
    }

    pub(super) fn number(&mut self, value: &syn::Expr) -> Type {
        match value {
            syn::Expr::Path(path) => Type::Path(self.path(path.qself.as_ref(), &path.path)),
            syn::Expr::Infer(_) => Type::Infer,
            _ => Type::Number(self.expr(value).into()),
        }
    }

    /// The type of a parameter or result, as `role` says, in which each `impl Trait` adds a parameter to `generics`.
    pub(super) fn type_with_impls(&mut self, ty: &syn::Type, role: &str, generics: &mut Generics) -> Type {
        match ty {
            syn::Type::Reference(ty) => Type::Reference {
                mutable: ty.mutability.is_some(),
                to: self.type_with_impls(&ty.elem, role, generics).into(),
            },
            syn::Type::Paren(ty) => self.type_with_impls(&ty.elem, role, generics),
            syn::Type::Tuple(ty) => {
                Type::Tuple(ty.elems.iter().map(|ty| self.type_with_impls(ty, role, generics)).collect())
            }
            syn::Type::Path(syn::TypePath { qself: None, path: source, .. }) => {
                let mut path = self.path(None, source);
                if let Some(syn::PathArguments::AngleBracketed(list)) =
                    source.segments.last().map(|it| &it.arguments)
                    && let Some(last) = path.segments.last_mut()
                {
                    let written =
                        list.args.iter().filter(|it| !matches!(it, syn::GenericArgument::Lifetime(_)));
                    for (argument, written) in last.arguments.iter_mut().zip(written) {
                        if let (Type::Unsupported(_), syn::GenericArgument::Type(ty)) = (&argument, written) {
                            *argument = self.type_with_impls(ty, role, generics);
                        }
                    }
                }
                Type::Path(path)
            }
            syn::Type::ImplTrait(ty) => {
                let name = format!("{role} {}", generics.parameters.len());
                let parameter = Type::Path(Path::new([&*name], self.span(ty.impl_token.span)));
                generics.parameters.push(GenericParameter {
                    name: name.into(),
                    const_type: None,
                    default: None,
                });
                self.bounds(&parameter, &ty.bounds, generics);
                parameter
            }
            _ => self.ty(ty),
        }
    }

    pub(super) fn result_type(&mut self, result: &syn::ReturnType, default: Type) -> Type {
        match result {
            syn::ReturnType::Default => default,
            syn::ReturnType::Type(_, ty) => self.ty(ty),
        }
    }

    pub(super) fn path(&mut self, qself: Option<&syn::QSelf>, path: &syn::Path) -> Path {
        let segments = path.segments.iter().map(|segment| match &segment.arguments {
            syn::PathArguments::AngleBracketed(arguments) => self.segment(&segment.ident, Some(arguments)),
            _ => self.segment(&segment.ident, None),
        });
        Path {
            segments: segments.collect(),
            self_type: qself.map(|qself| self.ty(&qself.ty).into()),
            span: path.segments.last().map(|last| self.span(last.ident.span())).unwrap_or_default(),
        }
    }

    pub(super) fn segment(
        &mut self,
        ident: &syn::Ident,
        arguments: Option<&syn::AngleBracketedGenericArguments>,
    ) -> Segment {
        let mut segment = Segment { name: name(ident), arguments: Vec::new(), bindings: Vec::new() };
        for argument in arguments.into_iter().flat_map(|list| &list.args) {
            match argument {
                syn::GenericArgument::Type(ty) => segment.arguments.push(self.ty(ty)),
                syn::GenericArgument::Const(value) => segment.arguments.push(self.number(value)),
                syn::GenericArgument::AssocType(binding) => {
                    segment.bindings.push((name(&binding.ident), self.ty(&binding.ty)));
                }
                _ => {}
            }
        }
        segment
    }

    pub(super) fn generics(&mut self, source: &syn::Generics) -> Generics {
        let mut generics = Generics::default();
        for parameter in &source.params {
            let (ident, const_type, default) = match parameter {
                syn::GenericParam::Lifetime(_) => continue,
                syn::GenericParam::Const(parameter) => {
                    let default = parameter.default.as_ref().map(|(_, value)| self.number(value));
                    (&parameter.ident, Some(self.ty(&parameter.ty)), default)
                }
                syn::GenericParam::Type(parameter) => {
                    let ty =
                        Type::Path(Path::new([&*name(&parameter.ident)], self.span(parameter.ident.span())));
                    self.bounds(&ty, &parameter.bounds, &mut generics);
                    (&parameter.ident, None, parameter.default.as_ref().map(|(_, ty)| self.ty(ty)))
                }
            };
            generics.parameters.push(GenericParameter { name: name(ident), const_type, default });
        }
        for predicate in source.where_clause.iter().flat_map(|clause| &clause.predicates) {
            if let syn::WherePredicate::Type(predicate) = predicate {
                let ty = self.ty(&predicate.bounded_ty);
                self.bounds(&ty, &predicate.bounds, &mut generics);
            }
        }
        generics
    }

    pub(super) fn bounds<'a>(
        &mut self,
        ty: &Type,
        bounds: impl IntoIterator<Item = &'a syn::TypeParamBound>,
        generics: &mut Generics,
    ) {
        for bound in bounds {
            let syn::TypeParamBound::Trait(bound) = bound else { continue };
            let bound = match bound.path.segments.last().map(|last| &last.arguments) {
                Some(syn::PathArguments::Parenthesized(signature)) => Bound::Callable {
                    parameters: signature.inputs.iter().map(|input| self.ty(&input.ty)).collect(),
                    result: self.result_type(&signature.output, Type::Tuple(Vec::new())),
                },
                _ => Bound::Trait(self.path(None, &bound.path)),
            };
            generics.bounds.push((ty.clone(), bound));
        }
    }
}
