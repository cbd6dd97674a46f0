//! Patterns.

use syn::spanned::Spanned;

use super::{Parser, member_name, name};
use crate::rust::ast::{Expr, ExprKind, Pattern, PatternKind, Type};

impl Parser<'_> {
    /// A pattern with its type annotation, if it has one.
    pub(super) fn typed_pattern(&mut self, pattern: &syn::Pat) -> (Pattern, Type) {
        match pattern {
            syn::Pat::Type(typed) => (self.pattern(&typed.pat), self.ty(&typed.ty)),
            _ => (self.pattern(pattern), Type::Infer),
        }
    }

    pub(super) fn pattern(&mut self, pattern: &syn::Pat) -> Pattern {
        let span = self.span(pattern.span());
        let kind = match pattern {
            syn::Pat::Wild(_) => PatternKind::Wild,
            syn::Pat::Rest(_) => PatternKind::Rest,
            syn::Pat::Paren(inner) => return self.pattern(&inner.pat),
            syn::Pat::Ident(binding) => PatternKind::Name {
                name: name(&binding.ident),
                by_ref: binding.by_ref.is_some(),
                mutable: binding.mutability.is_some(),
                inner: binding.subpat.as_ref().map(|(_, inner)| self.pattern(inner).into()),
            },
            syn::Pat::Lit(literal) => PatternKind::Value(self.literal(&literal.lit).into()),
            syn::Pat::Path(path) => PatternKind::Value(
                Expr { kind: ExprKind::Path(self.path(path.qself.as_ref(), &path.path)), span }.into(),
            ),
            syn::Pat::Range(range) => PatternKind::Range {
                start: range.start.as_ref().map(|start| self.boxed(start)),
                end: range.end.as_ref().map(|end| self.boxed(end)),
                inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)),
            },
            syn::Pat::Reference(inner) => PatternKind::Reference(self.pattern(&inner.pat).into()),
            syn::Pat::Tuple(tuple) => PatternKind::Sequence(None, self.patterns(&tuple.elems)),
            syn::Pat::Slice(array) => PatternKind::Sequence(None, self.patterns(&array.elems)),
            syn::Pat::TupleStruct(tuple) => PatternKind::Sequence(
                Some(self.path(tuple.qself.as_ref(), &tuple.path)),
                self.patterns(&tuple.elems),
            ),
            syn::Pat::Struct(record) => PatternKind::Struct(
                self.path(record.qself.as_ref(), &record.path),
                record
                    .fields
                    .iter()
                    .map(|field| (member_name(&field.member), self.pattern(&field.pat)))
                    .collect(),
            ),
            syn::Pat::Or(alternatives) => PatternKind::Or(self.patterns(&alternatives.cases)),
            _ => PatternKind::Unsupported(self.unsupported(
                pattern,
                "this pattern",
                "test the value with `if`",
            )),
        };
        Pattern { kind, span }
    }

    fn patterns<'a>(&mut self, patterns: impl IntoIterator<Item = &'a syn::Pat>) -> Vec<Pattern> {
        patterns.into_iter().map(|pattern| self.pattern(pattern)).collect()
    }
}
