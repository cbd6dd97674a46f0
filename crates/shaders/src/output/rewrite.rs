//! Changes to a naga module that is already complete.
//!
//! An expression can only use earlier ones, so none can be put in between. But one can become the result of a call
//! to a new function, which may compute anything.

use std::collections::HashMap;

use naga::{
    Block, Expression, Function, FunctionResult, Handle, Module, Range, Span, Statement, Type, TypeInner,
};
use raywarp_compiler::shader::Body;

use crate::visit::{Expr, argument, for_each_block, redirect, walk};

/// Leads each call to the `definition` of its function, and keeps the functions that the entry points reach, callees
/// first.
pub(crate) fn link(module: &mut Module, definition: impl Fn(Handle<Function>) -> Handle<Function>) {
    let callees = |function: &Function| {
        let mut callees = Vec::new();
        walk(&function.body, &mut |statement, _| {
            if let Statement::Call { function, .. } = *statement {
                callees.push((definition(function), false));
            }
        });
        callees.into_iter().rev()
    };
    let (mut old, mut new) = (module.functions.take(), HashMap::new());
    let mut pending = Vec::from_iter(module.entry_points.iter().flat_map(|entry| callees(&entry.function)));
    while let Some((handle, callees_are_done)) = pending.pop() {
        if callees_are_done {
            let mut function = std::mem::take(&mut old[handle]);
            redirect(&mut function, &|callee| new[&definition(callee)]);
            new.insert(handle, module.functions.append(function, old.get_span(handle)));
        } else if !new.contains_key(&handle) {
            pending.push((handle, true));
            pending.extend(callees(&old[handle]));
        }
    }
    for entry in &mut module.entry_points {
        redirect(&mut entry.function, &|callee| new[&definition(callee)]);
    }
}

pub(super) fn intern(module: &mut Module, inner: TypeInner) -> Handle<Type> {
    module.types.insert(Type { name: None, inner }, Span::UNDEFINED)
}

/// Appends a function that returns what `compute` makes of its arguments. The module must then be [linked](link).
pub(super) fn add_function(
    module: &mut Module,
    name: &str,
    parameters: &[Handle<Type>],
    result: Handle<Type>,
    compute: impl FnOnce(&mut Body, &[Expr]) -> Expr,
) -> Handle<Function> {
    let mut body = Body::new(name);
    body.function.result = Some(FunctionResult { ty: result, binding: None });
    let arguments = Vec::from_iter(parameters.iter().map(|&ty| argument(&mut body, "", ty, None)));
    let value = Some(compute(&mut body, &arguments));
    body.push(Statement::Return { value });
    module.functions.append(body.finish(), Span::UNDEFINED)
}

/// For some of a function's expressions, the function that is to compute each, and its arguments.
pub(super) type Calls = HashMap<Expr, (Handle<Function>, Vec<Expr>)>;

/// Makes each of these expressions the result of its call. One that no statement evaluates, such as an override, is
/// computed when the function starts.
pub(super) fn replace_with_calls(function: &mut Function, mut calls: Calls) {
    let expressions = &mut function.expressions;
    let at_start =
        Vec::from_iter(expressions.iter().filter(|(_, own)| own.needs_pre_emit()).map(|(expr, _)| expr));
    let mut call = |expr: Expr| {
        let (function, arguments) = calls.remove(&expr)?;
        expressions[expr] = Expression::CallResult(function);
        Some(Statement::Call { function, arguments, result: Some(expr) })
    };
    for_each_block(&mut function.body, &mut |block| {
        for (statement, span) in std::mem::take(block).span_into_iter() {
            match statement {
                Statement::Emit(range) => range.for_each(|expr| {
                    block
                        .push(call(expr).unwrap_or(Statement::Emit(Range::new_from_bounds(expr, expr))), span)
                }),
                other => block.push(other, span),
            }
        }
    });
    let first = at_start.into_iter().filter_map(call).collect();
    prepend(function, first);
}

/// Puts statements at the start of a function.
pub(super) fn prepend(function: &mut Function, statements: Vec<Statement>) {
    let rest = std::mem::replace(&mut function.body, Block::from_vec(statements));
    function.body.extend_block(rest);
}

/// The number that an expression is known to be, or to have in each component.
pub(super) fn known_number(
    module: &Module,
    expressions: &naga::Arena<Expression>,
    expr: Expr,
) -> Option<f64> {
    match expressions[expr] {
        Expression::Literal(naga::Literal::F32(number)) => Some(number.into()),
        Expression::Literal(naga::Literal::I32(number)) => Some(number.into()),
        Expression::Literal(naga::Literal::U32(number)) => Some(number.into()),
        Expression::Splat { value, .. } => known_number(module, expressions, value),
        Expression::Constant(constant) => {
            known_number(module, &module.global_expressions, module.constants[constant].init)
        }
        _ => None,
    }
}
