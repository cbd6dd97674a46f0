//! Patterns, with Rust's default binding modes.

use std::collections::HashSet;

use super::Checker;
use super::resolve::Meaning;
use crate::rust::ast::{self, Comparison, Name, Path, PatternKind as Syntax, Span};
use crate::rust::error::{Error, Result};
use crate::rust::program::{Def, ItemKind, Namespace};
use crate::rust::typed::Pattern;
use crate::rust::types::{Head, Ty};

/// How the names of a pattern bind.
#[derive(Clone, Copy)]
struct Mode {
    /// The mutability of the references that they bind, once the pattern has looked through a reference.
    borrow: Option<bool>,
    /// Where the whole pattern's variables start. The alternatives of an or-pattern share them.
    first_variable: usize,
}

/// How many arms the or-patterns before one guard may turn into.
const MAX_ALTERNATIVES: usize = 256;

/// Whether a pattern is `..` or `name @ ..`.
fn is_rest(pattern: &ast::Pattern) -> bool {
    match &pattern.kind {
        Syntax::Name { inner: Some(inner), .. } => is_rest(inner),
        kind => matches!(kind, Syntax::Rest),
    }
}

/// The patterns directly inside `pattern`.
fn parts(pattern: &mut ast::Pattern) -> Vec<&mut ast::Pattern> {
    match &mut pattern.kind {
        Syntax::Name { inner: Some(inner), .. } | Syntax::Reference(inner) => vec![inner],
        Syntax::Sequence(_, parts) => parts.iter_mut().collect(),
        Syntax::Struct(_, fields) => fields.iter_mut().map(|(_, field)| field).collect(),
        _ => Vec::new(),
    }
}

impl Checker<'_> {
    /// The ways in which a pattern can match, in the order in which rustc tries them.
    pub(super) fn alternatives(&mut self, source: &ast::Pattern) -> Result<Vec<ast::Pattern>> {
        let mut ways = vec![source.clone()];
        if let Syntax::Or(cases) = &source.kind
            && !self.are_exclusive(cases)
        {
            ways = cases.iter().map(|case| self.alternatives(case)).collect::<Result<Vec<_>>>()?.concat();
        }
        for (position, part) in parts(&mut source.clone()).into_iter().enumerate() {
            let choices = self.alternatives(part)?;
            if ways.len() * choices.len() > MAX_ALTERNATIVES {
                let error =
                    Error::new(source.span, "this pattern has too many alternatives to stand before a guard");
                return Err(error.help("test some of them in the guard"));
            }
            let with = |way: &ast::Pattern, choice: &ast::Pattern| {
                let mut way = way.clone();
                *parts(&mut way)[position] = choice.clone();
                way
            };
            ways = ways.iter().flat_map(|way| choices.iter().map(|choice| with(way, choice))).collect();
        }
        Ok(ways)
    }

    /// Whether the cases are different literals or unit variants, of which one at most can match.
    fn are_exclusive(&mut self, cases: &[ast::Pattern]) -> bool {
        let mut seen = HashSet::new();
        cases.iter().all(|case| {
            let Syntax::Value(value) = &case.kind else { return false };
            match &value.kind {
                ast::ExprKind::Integer(value, _) => seen.insert(*value),
                ast::ExprKind::Path(path) => matches!(
                    self.solver.meaning(path, Namespace::Values, &self.scope),
                    Ok(Meaning::Variant(_, variant)) if seen.insert(variant as u64)
                ),
                _ => false,
            }
        })
    }

    /// Checks a pattern for a value of type `ty`, and declares its variables.
    pub(super) fn pattern(&mut self, source: &ast::Pattern, ty: Ty) -> Result<Pattern> {
        self.subpattern(source, ty, Mode { borrow: None, first_variable: self.variables.len() })
    }

    fn subpattern(&mut self, source: &ast::Pattern, ty: Ty, mode: Mode) -> Result<Pattern> {
        let span = source.span;
        match &source.kind {
            Syntax::Wild | Syntax::Rest => return Ok(Pattern::Wild),
            Syntax::Unsupported(refusal) => return Err(refusal.into()),
            Syntax::Or(alternatives) => {
                return alternatives
                    .iter()
                    .map(|source| self.subpattern(source, ty, mode))
                    .collect::<Result<_>>()
                    .map(Pattern::Or);
            }
            Syntax::Reference(inner) => {
                self.solver.known(ty, span)?;
                let to = self
                    .types
                    .pointee(ty)
                    .ok_or_else(|| Error::new(span, "this value is not a reference"))?;
                return Ok(Pattern::Deref(self.subpattern(inner, to, Mode { borrow: None, ..mode })?.into()));
            }
            Syntax::Name { name, by_ref, mutable, inner } if !self.is_constant(name, span) => {
                // Before edition 2024, `mut` made a name bind by value whatever the mode.
                let borrow = if *by_ref { Some(*mutable) } else { mode.borrow.filter(|_| !mutable) };
                let bound = borrow.map_or(ty, |mutable| self.types.reference(mutable, ty));
                let shared = self.variables[mode.first_variable..]
                    .iter()
                    .find(|(known, _)| known == name)
                    .and_then(|&(_, id)| id);
                let local = shared.unwrap_or_else(|| self.declare(name, bound, *mutable && !by_ref));
                let inner =
                    inner.as_ref().map_or(Ok(Pattern::Wild), |inner| self.subpattern(inner, ty, mode))?;
                return Ok(Pattern::Bind { local, borrow, inner: inner.into() });
            }
            _ => {}
        }
        if self.types.head(ty).is_none() {
            self.solver.solve()?;
        }
        if let Some((Head::Reference { mutable }, to)) = self.types.parts(ty) {
            let mode = Mode { borrow: Some(mutable && mode.borrow != Some(false)), ..mode };
            return Ok(Pattern::Deref(self.subpattern(source, to[0], mode)?.into()));
        }
        match &source.kind {
            Syntax::Name { name, .. } => {
                self.value(&ast::Expr { kind: ast::ExprKind::Path(Path::new([&**name], span)), span }, ty)
            }
            Syntax::Value(value) => self.value(value, ty),
            Syntax::Range { start, end, inclusive } => {
                let ends = [
                    (Comparison::Ge, start),
                    (if *inclusive { Comparison::Le } else { Comparison::Lt }, end),
                ];
                let tests =
                    ends.into_iter().filter_map(|(comparison, end)| Some((comparison, end.as_ref()?)));
                tests
                    .map(|(comparison, end)| Ok((comparison, self.expect(end, ty)?)))
                    .collect::<Result<_>>()
                    .map(Pattern::Compare)
            }
            Syntax::Sequence(path, sources) => self.sequence_pattern(path.as_ref(), sources, ty, mode, span),
            Syntax::Struct(path, sources) => {
                let (named, variant) = self.constructor(path, Namespace::Types)?;
                self.solver.unify(named, ty, span)?;
                let mut fields = Vec::new();
                for (name, source) in sources {
                    let field = self.find_field(ty, variant, name)?;
                    let (position, field) =
                        field.ok_or_else(|| self.solver.no_member(ty, name, source.span))?;
                    fields.push((position, self.subpattern(source, field, mode)?));
                }
                Ok(Pattern::Fields { variant, fields })
            }
            _ => Ok(Pattern::Wild),
        }
    }

    /// Whether a lone name is a constant or a unit variant. One in capitals always counts, so that a constant
    /// which is out of sight is an error and not a binding that matches everything.
    fn is_constant(&self, name: &Name, span: Span) -> bool {
        let program = self.cx.program;
        name.starts_with(char::is_uppercase)
            || match program.resolve(self.scope.module, &Path::new([&**name], span), Namespace::Values) {
                Ok((Def::Item(id), _)) => program.items[id.0].kind == ItemKind::Constant,
                found => found.is_ok_and(|(def, _)| matches!(def, Def::Variant(..))),
            }
    }

    fn value(&mut self, source: &ast::Expr, ty: Ty) -> Result<Pattern> {
        if let ast::ExprKind::Path(path) = &source.kind
            && let Meaning::Variant(named, variant) =
                self.solver.meaning(path, Namespace::Values, &self.scope)?
        {
            self.solver.unify(named, ty, source.span)?;
            return Ok(Pattern::Fields { variant, fields: Vec::new() });
        }
        Ok(Pattern::Compare(vec![(Comparison::Eq, self.expect(source, ty)?)]))
    }

    /// Checks the patterns for the elements of a slice or array, and for its `rest` if one of them is `..`.
    fn slice_pattern(
        &mut self,
        sources: &[ast::Pattern],
        element: Ty,
        rest: Ty,
        mode: Mode,
    ) -> Result<Pattern> {
        let check = |source| self.subpattern(source, if is_rest(source) { rest } else { element }, mode);
        let elements = sources.iter().map(check).collect::<Result<_>>()?;
        Ok(Pattern::Slice { elements, rest: sources.iter().position(is_rest) })
    }

    fn sequence_pattern(
        &mut self,
        path: Option<&Path>,
        sources: &[ast::Pattern],
        ty: Ty,
        mode: Mode,
        span: Span,
    ) -> Result<Pattern> {
        let rest = sources.iter().position(|source| matches!(source.kind, Syntax::Rest));
        let mut variant = 0;
        if let Some(path) = path {
            let named;
            (named, variant) = self.constructor(path, Namespace::Values)?;
            self.solver.unify(named, ty, span)?;
        } else if self.types.head(ty).is_none() && rest.is_none() {
            let fields = Vec::from_iter(sources.iter().map(|_| self.types.unknown()));
            self.solver.unify(self.types.make(Head::Tuple, &fields), ty, span)?;
        }
        let field_types = match self.types.parts(ty) {
            Some((Head::Array, parts))
                if rest.is_none()
                    && sources.iter().any(is_rest)
                    && let Some(length) = self.types.number(parts[1]) =>
            {
                let left = self.types.simple(Head::Number((length + 1).saturating_sub(sources.len() as u64)));
                return self.slice_pattern(
                    sources,
                    parts[0],
                    self.types.make(Head::Array, &[parts[0], left]),
                    mode,
                );
            }
            Some((Head::Array, parts)) => {
                vec![parts[0]; self.types.number(parts[1]).map_or(sources.len(), |length| length as usize)]
            }
            Some((Head::Slice, parts)) => return self.slice_pattern(sources, parts[0], ty, mode),
            _ => self.solver.fields(ty, variant)?,
        };
        let mut fields = Vec::new();
        for (written, source) in sources.iter().enumerate().filter(|&(written, _)| Some(written) != rest) {
            let is_after_rest = rest.is_some_and(|rest| written > rest);
            let position = if is_after_rest {
                (field_types.len() + written).wrapping_sub(sources.len())
            } else {
                written
            };
            let field = field_types
                .get(position)
                .ok_or_else(|| Error::new(source.span, "this pattern has too many fields"))?;
            fields.push((position, self.subpattern(source, *field, mode)?));
        }
        Ok(Pattern::Fields { variant, fields })
    }
}
