//! Lets WGSL prove that a suspended workgroup reaches its barriers together.
//!
//! It does so, but on conditions that come from memory, which WGSL takes to differ between threads. So each condition
//! that decides whether a barrier is reached goes through `workgroupUniformLoad`.

use naga::{
    AddressSpace, Arena, Block, Expression, Function, GlobalVariable, Handle, MemoryDecorations, Module,
    Scalar, Span, Statement, TypeInner,
};

use crate::visit::Expr;

/// Rewrites the `kernel` and the `entry` point that calls it. No other function has a barrier.
pub(super) fn prove(module: &mut Module, kernel: Handle<Function>, entry: &mut Function) {
    let cells =
        [("raywarp_condition", Scalar::BOOL), ("raywarp_selector", Scalar::U32)].map(|(name, scalar)| {
            let ty = module
                .types
                .insert(naga::Type { name: None, inner: TypeInner::Scalar(scalar) }, Span::UNDEFINED);
            let (name, space, memory_decorations) =
                (Some(name.to_owned()), AddressSpace::WorkGroup, MemoryDecorations::empty());
            let variable = GlobalVariable { name, space, binding: None, ty, init: None, memory_decorations };
            (module.global_variables.append(variable, Span::UNDEFINED), ty)
        });
    for Function { expressions, body, .. } in [&mut module.functions[kernel], entry] {
        Prover { expressions, cells, kernel }.block(body, Jumps::default());
    }
}

/// Whether a `break` and a `continue` would skip or repeat a barrier.
#[derive(Clone, Copy, Default)]
struct Jumps {
    breaks: bool,
    continues: bool,
}

struct Prover<'a> {
    expressions: &'a mut Arena<Expression>,
    /// The variables through which a condition and a selector go, with their types.
    cells: [(Handle<GlobalVariable>, Handle<naga::Type>); 2],
    kernel: Handle<Function>,
}

impl Prover<'_> {
    fn block(&mut self, block: &mut Block, jumps: Jumps) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            let matters = self.matters(&statement, jumps);
            match &mut statement {
                _ if !matters => {}
                Statement::Block(inner) => self.block(inner, jumps),
                Statement::If { condition, accept, reject } => {
                    self.share(block, condition, 0);
                    [accept, reject].into_iter().for_each(|inner| self.block(inner, jumps));
                }
                Statement::Switch { selector, cases } => {
                    self.share(block, selector, 1);
                    cases
                        .iter_mut()
                        .for_each(|case| self.block(&mut case.body, Jumps { breaks: true, ..jumps }));
                }
                Statement::Loop { body, continuing, break_if } => {
                    self.block(body, Jumps { breaks: true, continues: true });
                    break_if.iter_mut().for_each(|condition| self.share(continuing, condition, 0));
                }
                _ => {}
            }
            block.push(statement, span);
        }
    }

    /// Whether a statement has a barrier, or jumps past one.
    fn matters(&self, statement: &Statement, jumps: Jumps) -> bool {
        let any = |block: &Block, jumps| block.iter().any(|inner| self.matters(inner, jumps));
        match statement {
            Statement::ControlBarrier(_) => true,
            Statement::Call { function, .. } => *function == self.kernel,
            Statement::Break => jumps.breaks,
            Statement::Continue => jumps.continues,
            Statement::Block(inner) => any(inner, jumps),
            Statement::If { accept, reject, .. } => any(accept, jumps) || any(reject, jumps),
            Statement::Switch { cases, .. } => {
                cases.iter().any(|case| any(&case.body, Jumps { breaks: false, ..jumps }))
            }
            Statement::Loop { body, .. } => any(body, Jumps::default()),
            _ => false,
        }
    }

    /// Appends the statements that pass `value` through one of the cells, and puts what comes out in its place.
    fn share(&mut self, block: &mut Block, value: &mut Expr, cell: usize) {
        let (variable, ty) = self.cells[cell];
        let [pointer, result] =
            [Expression::GlobalVariable(variable), Expression::WorkGroupUniformLoadResult { ty }]
                .map(|expression| self.expressions.append(expression, Span::UNDEFINED));
        block.push(Statement::Store { pointer, value: std::mem::replace(value, result) }, Span::UNDEFINED);
        block.push(Statement::WorkGroupUniformLoad { pointer, result }, Span::UNDEFINED);
    }
}
