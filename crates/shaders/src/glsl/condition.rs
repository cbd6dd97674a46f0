//! The arithmetic of `#if`.

use naga::Literal;

use super::ast::{Expr, ExprKind};

/// The value of a condition. A name that is no macro is 0.
pub(super) fn evaluate(expr: &Expr) -> Option<i64> {
    Some(match &expr.kind {
        ExprKind::Literal(Literal::I32(value)) => (*value).into(),
        ExprKind::Literal(Literal::U32(value)) => (*value).into(),
        ExprKind::Name(_) => 0,
        ExprKind::Unary(op, operand) => match (*op, evaluate(operand)?) {
            ("-", value) => value.wrapping_neg(),
            ("!", value) => (value == 0).into(),
            ("~", value) => !value,
            (_, value) => value,
        },
        ExprKind::Binary(op, operands) => match (*op, evaluate(&operands[0])?, evaluate(&operands[1])) {
            ("&&", 0, _) => 0,
            ("||", a, _) if a != 0 => 1,
            (op, a, b) => apply(op, a, b?)?,
        },
        _ => return None,
    })
}

fn apply(op: &str, a: i64, b: i64) -> Option<i64> {
    Some(match op {
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "<<" => a.wrapping_shl(b as u32),
        ">>" => a.wrapping_shr(b as u32),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "&&" | "||" => (b != 0).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        _ => return None,
    })
}
