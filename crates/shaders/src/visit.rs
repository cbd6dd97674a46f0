//! Uniform access to the parts of naga's statements and expressions.

use naga::{AtomicFunction, Block, Expression, Handle, ImageQuery, SampleLevel, Span, Statement};
use raywarp_compiler::shader::Body;

pub(crate) type Expr = Handle<Expression>;

/// Gives a function one more argument, and returns its value. An empty name is none.
pub(crate) fn argument(
    body: &mut Body,
    name: &str,
    ty: Handle<naga::Type>,
    binding: Option<naga::Binding>,
) -> Expr {
    let (name, position) =
        (Some(name.to_owned()).filter(|name| !name.is_empty()), body.function.arguments.len() as u32);
    body.function.arguments.push(naga::FunctionArgument { name, ty, binding });
    body.expr(Expression::FunctionArgument(position))
}

/// An entry point called `main`.
pub(crate) fn entry_point(
    stage: naga::ShaderStage,
    workgroup_size: [u32; 3],
    function: naga::Function,
) -> naga::EntryPoint {
    naga::EntryPoint {
        name: "main".to_owned(),
        stage,
        early_depth_test: None,
        workgroup_size,
        workgroup_size_overrides: None,
        function,
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    }
}

/// Visits every statement, each before those inside it.
pub(crate) fn walk(block: &Block, visit: &mut impl FnMut(&Statement, Span)) {
    for (statement, &span) in block.span_iter() {
        visit(statement, span);
        match statement {
            Statement::Block(inner) => walk(inner, visit),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                [first, second].into_iter().for_each(|inner| walk(inner, visit));
            }
            Statement::Switch { cases, .. } => cases.iter().for_each(|case| walk(&case.body, visit)),
            _ => {}
        }
    }
}

/// Visits every block, each before those that are inside it afterwards.
pub(crate) fn for_each_block(body: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    let mut pending = vec![body];
    while let Some(block) = pending.pop() {
        visit(block);
        for statement in block.iter_mut() {
            match statement {
                Statement::Block(inner) => pending.push(inner),
                Statement::If { accept, reject, .. } => pending.extend([accept, reject]),
                Statement::Loop { body, continuing, .. } => pending.extend([body, continuing]),
                Statement::Switch { cases, .. } => {
                    pending.extend(cases.iter_mut().map(|case| &mut case.body))
                }
                _ => {}
            }
        }
    }
}

/// The module's functions, then those of its entry points.
pub(crate) fn functions_mut(module: &mut naga::Module) -> impl Iterator<Item = &mut naga::Function> {
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    module.functions.iter_mut().map(|(_, function)| function).chain(entries)
}

/// Replaces the function of every call.
pub(crate) fn redirect(
    function: &mut naga::Function,
    new: &impl Fn(Handle<naga::Function>) -> Handle<naga::Function>,
) {
    for_each_block(&mut function.body, &mut |block| {
        for statement in block.iter_mut() {
            if let Statement::Call { function, .. } = statement {
                *function = new(*function);
            }
        }
    });
    for (_, expression) in function.expressions.iter_mut() {
        if let Expression::CallResult(function) = expression {
            *function = new(*function);
        }
    }
}

/// The operands of an expression, or `None` for those that belong to a statement or a rare extension.
pub(crate) fn operands(expression: &mut Expression) -> Option<Vec<&mut Expr>> {
    use Expression as E;
    Some(match expression {
        E::Literal(_) | E::Constant(_) | E::Override(_) | E::ZeroValue(_) => Vec::new(),
        E::Compose { components, .. } => components.iter_mut().collect(),
        E::AccessIndex { base: a, .. }
        | E::Splat { value: a, .. }
        | E::Swizzle { vector: a, .. }
        | E::Unary { expr: a, .. }
        | E::Derivative { expr: a, .. }
        | E::Relational { argument: a, .. }
        | E::As { expr: a, .. }
        | E::Bitcast { expr: a, .. }
        | E::ArrayLength(a) => vec![a],
        E::Access { base: a, index: b } | E::Binary { left: a, right: b, .. } => vec![a, b],
        E::Select { condition, accept, reject } => vec![condition, accept, reject],
        E::Math { arg, arg1, arg2, arg3, .. } => all([arg], [arg1, arg2, arg3]),
        E::ImageLoad { image, coordinate, array_index, sample, level } => {
            all([image, coordinate], [array_index, sample, level])
        }
        E::ImageQuery { image, query: ImageQuery::Size { level } } => all([image], [level]),
        E::ImageQuery { image, .. } => vec![image],
        E::ImageSample { image, sampler, coordinate, array_index, offset, level, depth_ref, .. } => {
            let mut operands = all([image, sampler, coordinate], [array_index, offset, depth_ref]);
            match level {
                SampleLevel::Auto | SampleLevel::Zero => {}
                SampleLevel::Exact(level) | SampleLevel::Bias(level) => operands.push(level),
                SampleLevel::Gradient { x, y } => operands.extend([x, y]),
            }
            operands
        }
        _ => return None,
    })
}

/// The operands of a statement without a body, and the expression that is its result. `None` for those of
/// rare extensions.
pub(crate) fn statement_operands(statement: &mut Statement) -> Option<(Vec<&mut Expr>, Option<&mut Expr>)> {
    use Statement as S;
    Some(match statement {
        S::Kill | S::ControlBarrier(_) | S::MemoryBarrier(_) => (Vec::new(), None),
        S::Call { arguments, result, .. } => (arguments.iter_mut().collect(), result.as_mut()),
        S::Atomic { pointer, fun: AtomicFunction::Exchange { compare }, value, result } => {
            (all([pointer, value], [compare]), result.as_mut())
        }
        S::Atomic { pointer, value, result, .. } => (vec![pointer, value], result.as_mut()),
        S::ImageStore { image, coordinate, array_index, value }
        | S::ImageAtomic { image, coordinate, array_index, value, .. } => {
            (all([image, coordinate, value], [array_index]), None)
        }
        _ => return None,
    })
}

fn all<'a, const N: usize, const M: usize>(
    required: [&'a mut Expr; N],
    optional: [&'a mut Option<Expr>; M],
) -> Vec<&'a mut Expr> {
    required.into_iter().chain(optional.into_iter().flatten()).collect()
}
