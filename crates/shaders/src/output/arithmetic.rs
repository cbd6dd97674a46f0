//! The operations that WGSL defines for every operand, where the output's language leaves some undefined and naga's
//! writer does not make up for that.

use std::collections::HashMap;

use naga::valid::FunctionInfo;
use naga::{
    BinaryOperator as Binary, Expression, Function, Literal, MathFunction, Scalar, ScalarKind, TypeInner,
};
use raywarp_compiler::shader::Body;

use super::rewrite::{Calls, add_function, intern, known_number, link, replace_with_calls};
use super::{Format, Output};
use crate::error::Result;
use crate::import::integer_range;
use crate::visit::{Expr, functions_mut};

/// An operation that needs a function of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Guarded {
    /// The amount is taken modulo the number of bits.
    Shift(Binary),
    /// A divisor that is 0, or that would overflow the quotient, is taken as 1.
    Division(Binary),
    /// A float is first clamped to the range of this integer.
    Conversion(Scalar),
    /// `abs` of an unsigned integer is that integer, which naga's GLSL would take as signed.
    Magnitude,
}

impl Output<'_> {
    pub(super) fn keep_arithmetic(&mut self) -> Result<()> {
        if matches!(self.format, Format::Wgsl | Format::Hlsl) {
            return Ok(());
        }
        let (info, module) = (self.validate()?, &self.module);
        let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
        let entries = module
            .entry_points
            .iter()
            .enumerate()
            .map(|(at, entry)| (&entry.function, info.get_entry_point(at)));
        let found = Vec::from_iter(functions.chain(entries).map(|(function, info)| {
            let guarded = function.expressions.iter().filter_map(|(expr, _)| {
                let (guarded, operands) = self.guarded(function, info, expr)?;
                let types =
                    operands.iter().chain([&expr]).map(|&at| info[at].ty.inner_with(&module.types).clone());
                Some((expr, guarded, Vec::from_iter(types), operands))
            });
            Vec::from_iter(guarded)
        }));

        let (module, mut made, mut calls) = (&mut self.module, HashMap::new(), Vec::new());
        let old_functions = module.functions.len();
        for operations in found {
            calls.push(Calls::from_iter(operations.into_iter().map(|(expr, guarded, types, operands)| {
                let handles = Vec::from_iter(types.iter().map(|ty| intern(module, ty.clone())));
                let function = made.entry((guarded, handles.clone())).or_insert_with(|| {
                    let (parameters, result) = (&handles[..operands.len()], handles[operands.len()]);
                    add_function(module, guarded.name(), parameters, result, |body, arguments| {
                        guarded.write(body, &types[0], arguments)
                    })
                });
                (expr, (*function, operands))
            })));
        }
        calls.splice(old_functions..old_functions, made.values().map(|_| Calls::new()));
        functions_mut(module).zip(calls).for_each(|(function, calls)| replace_with_calls(function, calls));
        link(module, |function| function);
        Ok(())
    }

    /// What an expression needs, and its operands.
    fn guarded(&self, function: &Function, info: &FunctionInfo, expr: Expr) -> Option<(Guarded, Vec<Expr>)> {
        let scalar = |expr: Expr| info[expr].ty.inner_with(&self.module.types).scalar();
        let is_word = |expr| matches!(scalar(expr), Some(Scalar::I32 | Scalar::U32));
        let known = |expr| known_number(&self.module, &function.expressions, expr);
        match function.expressions[expr] {
            Expression::Binary { op: op @ (Binary::ShiftLeft | Binary::ShiftRight), left, right } => {
                let bound = match function.expressions[right] {
                    Expression::Binary { op: Binary::And, right: mask, .. } => known(mask),
                    _ => known(right),
                };
                let bits = 8.0 * f64::from(scalar(left)?.width);
                bound.is_none_or(|bound| bound >= bits).then(|| (Guarded::Shift(op), vec![left, right]))
            }
            _ if !matches!(self.format, Format::Glsl(_)) => None,
            Expression::Binary { op: op @ (Binary::Divide | Binary::Modulo), left, right }
                if is_word(left) =>
            {
                known(right)
                    .is_none_or(|divisor| divisor <= 0.0)
                    .then(|| (Guarded::Division(op), vec![left, right]))
            }
            Expression::As { expr: operand, target } if is_word(expr) && scalar(operand)? == Scalar::F32 => {
                Some((Guarded::Conversion(target), vec![operand]))
            }
            Expression::Math { fun: MathFunction::Abs, arg, .. } if scalar(arg)? == Scalar::U32 => {
                Some((Guarded::Magnitude, vec![arg]))
            }
            _ => None,
        }
    }
}

impl Guarded {
    fn name(self) -> &'static str {
        match self {
            Self::Shift(_) => "raywarp_shift",
            Self::Division(Binary::Divide) => "raywarp_quotient",
            Self::Division(_) => "raywarp_remainder",
            Self::Conversion(_) => "raywarp_to_integer",
            Self::Magnitude => "raywarp_abs",
        }
    }

    /// Computes it from `arguments`, of which the first has the type `ty`.
    fn write(self, body: &mut Body, ty: &TypeInner, arguments: &[Expr]) -> Expr {
        let (size, scalar) = ty.vector_size_and_scalar().unwrap_or((None, Scalar::U32));
        let constant = |body: &mut Body, literal| {
            let value = body.expr(Expression::Literal(literal));
            size.map_or(value, |size| body.expr(Expression::Splat { size, value }))
        };
        let binary = |body: &mut Body, op, left, right| body.expr(Expression::Binary { op, left, right });
        let (left, right) = (arguments[0], arguments[arguments.len() - 1]);
        match self {
            Self::Shift(op) => {
                let mask = constant(body, Literal::U32(8 * u32::from(scalar.width) - 1));
                let amount = binary(body, Binary::And, right, mask);
                binary(body, op, left, amount)
            }
            Self::Division(op) => {
                let is_signed = scalar.kind == ScalarKind::Sint;
                let integer =
                    |n: i32| if is_signed { Literal::I32(n) } else { Literal::U32(n.cast_unsigned()) };
                let when = |body: &mut Body, operand, value, accept, reject| {
                    let value = constant(body, integer(value));
                    let condition = binary(body, Binary::Equal, operand, value);
                    body.expr(Expression::Select { condition, accept, reject })
                };
                let one = constant(body, integer(1));
                let mut divisor = when(body, right, 0, one, right);
                if is_signed {
                    let unless_least = when(body, left, i32::MIN, one, right);
                    divisor = when(body, right, -1, unless_least, divisor);
                }
                binary(body, op, left, divisor)
            }
            Self::Conversion(target) => {
                let [arg1, arg2] =
                    integer_range(target == Scalar::I32).map(|end| Some(constant(body, Literal::F32(end))));
                let expr = body.expr(Expression::Math {
                    fun: MathFunction::Clamp,
                    arg: left,
                    arg1,
                    arg2,
                    arg3: None,
                });
                body.expr(Expression::As { expr, target })
            }
            Self::Magnitude => left,
        }
    }
}
