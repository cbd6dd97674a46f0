//! Literals, places, aggregates and operators.

use super::Checker;
use super::resolve::Meaning;
use super::solver::{Goal, Pending};
use crate::rust::ast::{self, ExprKind as Syntax, Name, Operator, Path, Span};
use crate::rust::error::{Error, Result};
use crate::rust::parse::NO_MACROS;
use crate::rust::program::Namespace;
use crate::rust::typed::{Expr, ExprKind};
use crate::rust::types::{Class, Head, Ty};

/// Whether an expression is a literal with no suffix, or passes on to one the type that it is cast to.
fn is_open_literal(source: &ast::Expr) -> bool {
    match &source.kind {
        Syntax::Integer(_, suffix) | Syntax::Float(_, _, suffix) => suffix.is_none(),
        Syntax::Operator(Operator::Neg | Operator::Not, operand) => is_open_literal(&operand[0]),
        Syntax::Block(block) => block.tail.as_deref().is_some_and(is_open_literal),
        _ => false,
    }
}

impl Checker<'_> {
    /// Does the work of [`Self::hinted`].
    pub(super) fn expression(&mut self, source: &ast::Expr, hint: Ty) -> Result<Expr> {
        let (types, span) = (self.types, source.span);
        let boolean = types.simple(Head::Bool);
        self.expressions += 1;
        let (kind, ty) = match &source.kind {
            Syntax::Bool(value) => (ExprKind::Literal((*value).into()), boolean),
            Syntax::Float(single, double, suffix) => {
                (ExprKind::Float(*single, *double), self.literal_type(Class::Float, suffix, hint, span)?)
            }
            Syntax::Integer(value, suffix) => {
                (ExprKind::Literal(*value), self.literal_type(Class::Integer, suffix, hint, span)?)
            }
            Syntax::Macro(path, expansion) => {
                if !self.cx.program.is_std_macro(self.scope.module, path) {
                    let name = &path.segments[path.segments.len() - 1].name;
                    return Err(Error::new(
                        span,
                        format!("kernels cannot use a macro of your own, as this `{name}!` is"),
                    )
                    .help(NO_MACROS));
                }
                self.expressions -= 1;
                return self.hinted(expansion, hint);
            }
            Syntax::Path(path) => return self.path(path, hint),
            Syntax::Tuple(fields) => {
                let field_types = Vec::from_iter(fields.iter().map(|_| types.unknown()));
                return self.sequence(
                    types.make(Head::Tuple, &field_types),
                    fields.iter().zip(field_types),
                    hint,
                    span,
                );
            }
            Syntax::Array(elements) => {
                let element = types.unknown();
                let ty =
                    types.make(Head::Array, &[element, types.simple(Head::Number(elements.len() as u64))]);
                return self.sequence(ty, elements.iter().map(|source| (source, element)), hint, span);
            }
            Syntax::Repeat { element, length } => {
                let element = self.infer(element)?;
                let ty = types.make(Head::Array, &[element.ty, self.ty(length)?]);
                (ExprKind::Repeat(element.into()), ty)
            }
            Syntax::Struct { path, fields, rest } => {
                return self.struct_literal(path, fields, rest.as_deref(), hint);
            }
            Syntax::Field(base, name) => return self.field(base, name, span),
            Syntax::Index(base, index) => return self.index(base, index, span),
            Syntax::Deref(inner) => {
                let inner = self.infer(inner)?;
                self.solver.known(inner.ty, span)?;
                return self
                    .dereference(inner)?
                    .map_err(|inner| self.solver.no_member(inner.ty, "deref", span));
            }
            Syntax::Borrow { mutable, place } => {
                let place = self.hinted(place, types.pointee(hint).unwrap_or_else(|| types.unknown()))?;
                return Ok(self.borrow(*mutable, place));
            }
            Syntax::Cast(value, ty) => return self.cast(value, ty, span),
            Syntax::Operator(operator, operands) => {
                let operands =
                    operands.iter().map(|operand| self.infer(operand)).collect::<Result<Vec<_>>>()?;
                operands.iter().for_each(|operand| self.note_move(operand));
                let result =
                    self.operator(*operator, operands.iter().map(|operand| operand.ty).collect(), span)?;
                (ExprKind::Operator(*operator, operands), result)
            }
            Syntax::Compare(comparison, left, right) => {
                let (left, right) = (self.infer(left)?, self.infer(right)?);
                let (left, right) = (self.without_references(left), self.without_references(right));
                let (left, right) = self.as_slices_if_either_is(left, right)?;
                self.solver.unify(right.ty, left.ty, span)?;
                (ExprKind::Compare(*comparison, left.into(), right.into()), boolean)
            }
            Syntax::Assign { place, operator, value } => {
                return self.assignment(place, *operator, value, span);
            }
            Syntax::Call(callee, arguments) => return self.call(callee, arguments, hint),
            Syntax::MethodCall { receiver, method, arguments } => {
                return self.method_call(receiver, method, arguments, span);
            }
            Syntax::Closure { by_move, parameters, result, body } => {
                return self.closure(*by_move, parameters, result, body, hint);
            }
            Syntax::Assert { condition, message } => (
                ExprKind::Assert {
                    condition: self.expect(condition, boolean)?.into(),
                    message: message.clone(),
                },
                types.unit(),
            ),
            Syntax::Panic(message) => {
                let condition = Expr { kind: ExprKind::Literal(0), ty: boolean, span }.into();
                (ExprKind::Assert { condition, message: message.clone() }, types.simple(Head::Never))
            }
            Syntax::Unsupported(refusal) => return Err(refusal.into()),
            _ => return self.control(source, hint),
        };
        Ok(Expr { kind, ty, span })
    }

    /// The type that a literal's suffix says, or else the hint if that is a number of its class.
    fn literal_type(&mut self, class: Class, suffix: &Option<Name>, hint: Ty, span: Span) -> Result<Ty> {
        match (suffix, self.types.head(hint)) {
            (Some(suffix), _) => match Head::primitive(suffix) {
                Some(head) => Ok(self.types.simple(head)),
                None => self.ty(&ast::Type::Path(Path::new([&**suffix], span))),
            },
            (None, Some(head)) if class.admits(head) => Ok(self.types.simple(head)),
            _ => Ok(self.types.unknown_of(class)),
        }
    }

    fn without_references(&self, expr: Expr) -> Expr {
        match self.types.pointee(expr.ty) {
            Some(ty) => {
                self.without_references(Expr { span: expr.span, kind: ExprKind::Deref(expr.into()), ty })
            }
            None => expr,
        }
    }

    /// The operands of a comparison. An array that is compared with a slice is seen as one.
    fn as_slices_if_either_is(&mut self, left: Expr, right: Expr) -> Result<(Expr, Expr)> {
        Ok(match [left.ty, right.ty].map(|ty| self.types.head(ty)) {
            [Some(Head::Array), Some(Head::Slice)] => {
                (self.dereference(left)?.unwrap_or_else(|it| it), right)
            }
            [Some(Head::Slice), Some(Head::Array)] => {
                (left, self.dereference(right)?.unwrap_or_else(|it| it))
            }
            _ => (left, right),
        })
    }

    /// A tuple, array, tuple struct or variant of type `ty`, from its fields in order.
    pub(super) fn sequence<'a>(
        &mut self,
        ty: Ty,
        fields: impl Iterator<Item = (&'a ast::Expr, Ty)>,
        hint: Ty,
        span: Span,
    ) -> Result<Expr> {
        self.take_hint(ty, hint);
        let fields =
            fields.enumerate().map(|(position, (source, ty))| Ok((position, self.expect(source, ty)?)));
        let fields = fields.collect::<Result<_>>()?;
        Ok(Expr { kind: ExprKind::Aggregate { variant: 0, fields, rest: None }, ty, span })
    }

    /// Infers what it can of `ty` from a hint of the same kind.
    pub(super) fn take_hint(&self, ty: Ty, hint: Ty) {
        if self.types.head(hint).is_some() && self.types.pointee(hint).is_none() {
            self.types.unify(ty, hint);
        }
    }

    /// The type and the variant that the path of a struct literal or pattern names.
    pub(super) fn constructor(&mut self, path: &Path, namespace: Namespace) -> Result<(Ty, usize)> {
        match self.solver.meaning(path, namespace, &self.scope)? {
            Meaning::Variant(ty, variant) => Ok((ty, variant)),
            Meaning::Type(ty) if self.cx.adt(ty).is_some() => Ok((ty, 0)),
            _ => Err(Error::new(path.span, "this names neither a struct nor a variant")),
        }
    }

    /// The position and type of the field `name`.
    pub(super) fn find_field(&mut self, ty: Ty, variant: usize, name: &str) -> Result<Option<(usize, Ty)>> {
        let position = match self.types.head(ty) {
            Some(Head::Tuple) => name.parse().ok(),
            Some(Head::Adt(id)) => {
                let variant = self.cx.program.adts[id.0].variants.get(variant);
                variant.and_then(|variant| variant.fields.iter().position(|(field, _)| **field == *name))
            }
            _ => None,
        };
        let Some(position) = position else { return Ok(None) };
        Ok(self.solver.fields(ty, variant)?.get(position).map(|&field| (position, field)))
    }

    fn struct_literal(
        &mut self,
        path: &Path,
        sources: &[(Name, ast::Expr)],
        rest: Option<&ast::Expr>,
        hint: Ty,
    ) -> Result<Expr> {
        let (ty, variant) = self.constructor(path, Namespace::Types)?;
        self.take_hint(ty, hint);
        let mut fields = Vec::new();
        for (name, source) in sources {
            let field = self.find_field(ty, variant, name)?;
            let (position, field) = field.ok_or_else(|| self.solver.no_member(ty, name, source.span))?;
            fields.push((position, self.expect(source, field)?));
        }
        let rest = rest.map(|rest| self.expect_place(rest, ty).map(Box::new)).transpose()?;
        Ok(Expr { kind: ExprKind::Aggregate { variant, fields, rest }, ty, span: path.span })
    }

    fn field(&mut self, base: &ast::Expr, name: &str, span: Span) -> Result<Expr> {
        let base = self.infer(base)?;
        let accept = |checker: &mut Self, ty| {
            let field = checker.find_field(ty, 0, name)?;
            Ok(field.filter(|&(position, _)| !checker.is_passed_over(ty, position)))
        };
        let (base, (position, ty)) = self
            .dereference_until(base, span, accept, |checker, ty| checker.solver.no_member(ty, name, span))?;
        Ok(Expr { kind: ExprKind::Field(base.into(), position), ty, span })
    }

    /// Whether rustc cannot see a field of `ty`, and looks for one of its name behind `Deref`.
    fn is_passed_over(&self, ty: Ty, position: usize) -> bool {
        let program = self.cx.program;
        let visibility =
            self.cx.adt(ty).and_then(|id| program.adts[id.0].variants[0].visibilities.get(position));
        let is_private = visibility.is_some_and(|&visibility| !program.sees(self.scope.module, visibility));
        (is_private || self.types.parameter(ty).is_some()) && self.cx.has_own(ty, "Deref")
    }

    fn index(&mut self, base: &ast::Expr, index: &ast::Expr, span: Span) -> Result<Expr> {
        let (base, index) = (self.infer(base)?, self.infer(index)?);
        let is_range = self.cx.adt(index.ty).is_some();
        let accept = |checker: &mut Self, ty| {
            Ok(match checker.types.parts(ty) {
                Some((Head::Array | Head::Slice, parts)) if !is_range => Some(Some(parts[0])),
                _ => checker.cx.has_own(ty, "Index").then_some(None),
            })
        };
        let (base, element) = self.dereference_until(base, span, accept, |checker, ty| {
            checker.solver.no_member(ty, "index", span)
        })?;
        let mut ty = element.unwrap_or_else(|| self.types.unknown());
        if element.is_some() {
            self.solver.unify(index.ty, self.types.simple(Head::Usize), index.span)?;
        } else {
            if let (Some(Head::Slice), Some((_, ends))) =
                (self.types.head(base.ty), self.types.parts(index.ty))
            {
                ends.iter().try_for_each(|&end| {
                    self.solver.unify(end, self.types.simple(Head::Usize), index.span)
                })?;
            }
            let arguments = vec![self.types.reference(false, base.ty), index.ty];
            let mut goal = self.solver.trait_goal("Index", "index", base.ty, arguments, span);
            goal.result = self.types.reference(false, ty);
            self.solver.pin(&mut goal);
            self.solver.require(Pending::Goal(goal.clone()))?;
            ty = self.solver.opaque_projection(&Goal { name: "Output".into(), ..goal }, ty);
        }
        Ok(Expr {
            kind: ExprKind::Index { base: base.into(), index: index.into(), overloaded: element.is_none() },
            ty,
            span,
        })
    }

    fn cast(&mut self, source: &ast::Expr, ty: &ast::Type, span: Span) -> Result<Expr> {
        let (ty, value) = (self.ty(ty)?, self.infer(source)?);
        if self.types.pointee(ty).is_some() {
            return self.coerce(value, ty);
        }
        // As in rustc, a literal takes the type that it is cast to.
        if is_open_literal(source) {
            self.take_hint(value.ty, ty);
        }
        Ok(Expr { kind: ExprKind::Cast(value.into()), ty, span })
    }

    /// The type of an operator's result.
    fn operator(&mut self, operator: Operator, operands: Vec<Ty>, span: Span) -> Result<Ty> {
        let result = self.types.unknown();
        if self.types.parameter(operands[0]).is_none() {
            self.solver.require(Pending::Operator { operator, operands, result, span })?;
            return Ok(result);
        }
        // The bounds of a generic parameter tell the other operand's type and the result's.
        let mut output =
            self.solver.trait_goal(&operator.trait_name(), "Output", operands[0], Vec::new(), span);
        output.trait_arguments = operands[1..].to_vec();
        self.solver.pin(&mut output);
        self.solver.unify_all(&output.trait_arguments, &operands[1..]);
        self.solver.require(Pending::Operator { operator, operands, result, span })?;
        Ok(self.solver.opaque_projection(&output, result))
    }

    fn assignment(
        &mut self,
        place: &ast::Expr,
        operator: Option<Operator>,
        value: &ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        let place = self.infer(place)?;
        let value = match operator {
            None => self.expect(value, place.ty)?,
            Some(operator) => {
                let value = self.infer(value)?;
                self.note_move(&value);
                if [place.ty, value.ty].iter().any(|&ty| self.types.class(ty) == Some(Class::Any)) {
                    self.solver.solve()?;
                }
                if self.cx.is_user_operator(&[place.ty, value.ty]) {
                    let name = operator.trait_name();
                    let method = format!("{}_assign", name.to_lowercase());
                    let mut goal =
                        self.solver.trait_goal(&format!("{name}Assign"), &method, place.ty, Vec::new(), span);
                    goal.trait_arguments = vec![value.ty];
                    self.solver.pin(&mut goal);
                    return self.call_with(goal, vec![self.borrow(true, place), value]);
                }
                let result = self.operator(operator, vec![place.ty, value.ty], span)?;
                self.solver.unify(result, place.ty, span)?;
                value
            }
        };
        Ok(Expr {
            kind: ExprKind::Assign { place: place.into(), operator, value: value.into() },
            ty: self.types.unit(),
            span,
        })
    }
}
