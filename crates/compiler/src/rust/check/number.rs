//! Evaluates the constants that are part of a type: lengths, const arguments and discriminants.

use super::resolve::{MAX_ALIAS_DEPTH, Meaning, Scope};
use super::solver::Solver;
use crate::rust::ast::{self, ExprKind, Operator, Path, Span, Type};
use crate::rust::error::{Error, Result};
use crate::rust::program::{AdtId, Namespace};

/// An integer type.
#[derive(Clone, Copy)]
struct Width {
    bits: u32,
    is_signed: bool,
}

impl Width {
    const DEFAULT: Self = Self { bits: 32, is_signed: true };

    fn named(name: &str) -> Option<Self> {
        let bits = match name.get(1..)? {
            "size" => 64,
            digits => digits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?,
        };
        name.starts_with(['i', 'u']).then(|| Self { bits, is_signed: name.starts_with('i') })
    }

    fn of(ty: &Type) -> Option<Self> {
        let Type::Path(path) = ty else { return None };
        Self::named(path.as_name()?)
    }

    fn wrap(self, value: i128) -> Number {
        let top = value << (128 - self.bits);
        let value = if self.is_signed {
            top >> (128 - self.bits)
        } else {
            (top as u128 >> (128 - self.bits)) as i128
        };
        Number { value, width: Some(self) }
    }
}

/// An integer, with its type if its expression says what that is.
#[derive(Clone, Copy)]
pub struct Number {
    value: i128,
    width: Option<Width>,
}

impl Number {
    /// The number in two's complement.
    pub fn bits(self) -> u64 {
        self.value as u64
    }

    fn untyped(value: i128) -> Self {
        Self { value, width: None }
    }
}

impl Solver<'_> {
    /// The value of each variant of an enum that has no fields.
    pub fn discriminants(&mut self, id: AdtId) -> Result<Vec<i128>> {
        let adt = &self.cx.program.adts[id.0];
        let mut values = Vec::<i128>::new();
        for variant in &adt.variants {
            values.push(match &variant.discriminant {
                Some(value) => {
                    let number = self.number(value, &Scope::new(adt.module))?;
                    adt.repr
                        .iter()
                        .find_map(|name| Width::named(name))
                        .map_or(number, |it| it.wrap(number.value))
                        .value
                }
                None => values.last().map_or(0, |last| last + 1),
            });
        }
        Ok(values)
    }

    pub(super) fn number(&mut self, value: &ast::Expr, scope: &Scope) -> Result<Number> {
        let number = match &value.kind {
            ExprKind::Bool(value) => Some(Number::untyped((*value).into())),
            ExprKind::Integer(value, suffix) => {
                Some(Number { value: (*value).into(), width: suffix.as_deref().and_then(Width::named) })
            }
            ExprKind::Cast(inner, ty) => {
                let mut number = self.number(inner, scope)?;
                if matches!(&inner.kind, ExprKind::Operator(_, operands) if operands.len() == 2) {
                    number = number.width.unwrap_or(Width::DEFAULT).wrap(number.value);
                }
                self.width(ty, scope).map(|width| width.wrap(number.value))
            }
            ExprKind::Block(ast::Block { statements, tail: Some(tail), .. }) if statements.is_empty() => {
                Some(self.number(tail, scope)?)
            }
            ExprKind::Path(path) => Some(self.named_number(path, scope)?),
            ExprKind::Operator(operator, operands) => {
                let operands =
                    operands.iter().map(|operand| self.number(operand, scope)).collect::<Result<Vec<_>>>()?;
                apply(*operator, operands[0], operands[operands.len() - 1])
            }
            _ => None,
        };
        number.ok_or_else(|| too_intricate(value.span))
    }

    /// The integer type that `ty` names, be it through an alias.
    fn width(&mut self, ty: &Type, scope: &Scope) -> Option<Width> {
        Width::of(ty).or_else(|| self.ty(ty, scope).ok().and_then(|ty| Width::named(&self.cx.show(ty))))
    }

    pub(super) fn named_number(&mut self, path: &Path, scope: &Scope) -> Result<Number> {
        let signature = match self.meaning(path, Namespace::Values, scope)? {
            Meaning::Type(ty) => {
                let bits = self.cx.types.number(ty).ok_or_else(|| too_intricate(path.span))?;
                return Ok(Number::untyped((bits as i64).into()));
            }
            Meaning::Item(member, _) => Some(self.instantiate(member, &[])?),
            Meaning::Associated(goal) if let [member] = self.candidates(&goal)?[..] => {
                self.fit(member, &goal)?
            }
            _ => None,
        };
        let mut signature =
            signature.filter(|_| scope.depth < MAX_ALIAS_DEPTH).ok_or_else(|| too_intricate(path.span))?;
        let item = &self.cx.program.items[signature.instance.member.item.0];
        signature.scope.depth = scope.depth + 1;
        let number =
            self.number(item.body.as_ref().ok_or_else(|| too_intricate(path.span))?, &signature.scope)?;
        Ok(self.width(&item.result, &signature.scope).map_or(number, |width| width.wrap(number.value)))
    }
}

fn too_intricate(span: Span) -> Box<Error> {
    Error::new(span, "this constant is too intricate to be part of a type")
        .help("use literals, other constants and arithmetic")
}

fn apply(operator: Operator, left: Number, right: Number) -> Option<Number> {
    let (a, b) = (left.value, right.value);
    let width = if operator.is_shift() { left.width } else { left.width.or(right.width) };
    let value = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mul => a.checked_mul(b),
        Operator::Div => a.checked_div(b),
        Operator::Rem => a.checked_rem(b),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        Operator::Shl => a.checked_shl(b.try_into().ok()?),
        Operator::Shr => a.checked_shr(b.try_into().ok()?),
        Operator::Neg => a.checked_neg(),
        // The complement of a literal depends on a type that only inference could tell.
        Operator::Not => width.map(|_| !a),
    }?;
    Some(width.map_or(Number::untyped(value), |width| width.wrap(value)))
}
