//! Appends expressions and statements to a naga function.

use naga::{Block, Expression, Handle, Span, Statement};

type Expr = Handle<Expression>;

/// A naga function while it is written.
#[derive(Debug, Default)]
pub struct Body {
    /// The function, still without its statements.
    pub function: naga::Function,
    /// The place in the source of whatever is appended next.
    pub span: Span,
    /// The statements of the innermost open block.
    block: Block,
}

impl Body {
    /// A function with no arguments and no result so far.
    pub fn new(name: &str) -> Self {
        let function = naga::Function { name: Some(name.to_owned()), ..Default::default() };
        Self { function, ..Self::default() }
    }

    /// The function with its statements.
    pub fn finish(self) -> naga::Function {
        naga::Function { body: self.block, ..self.function }
    }

    /// Appends a statement to the open block.
    pub fn push(&mut self, statement: Statement) {
        self.block.push(statement, self.span);
    }

    /// Evaluates `expression` at this point of the function.
    pub fn expr(&mut self, expression: Expression) -> Expr {
        let is_result = matches!(
            expression,
            Expression::CallResult(_)
                | Expression::AtomicResult { .. }
                | Expression::SubgroupOperationResult { .. }
                | Expression::SubgroupBallotResult
                | Expression::RayQueryProceedResult
        );
        let needs_emit = !is_result && !expression.needs_pre_emit();
        let handle = self.function.expressions.append(expression, self.span);
        if needs_emit {
            match self.block.last_mut() {
                Some(Statement::Emit(range)) if range.index_range().end as usize == handle.index() => {
                    let joined = range.index_range().start..range.index_range().end + 1;
                    *range = naga::Range::from_index_range(joined, &self.function.expressions);
                }
                _ => self.push(Statement::Emit(naga::Range::new_from_bounds(handle, handle))),
            }
        }
        handle
    }

    /// Starts a nested block. Hand the result to [`Self::close`].
    pub fn open(&mut self) -> Block {
        std::mem::take(&mut self.block)
    }

    /// Ends a nested block, and returns it.
    pub fn close(&mut self, outer: Block) -> Block {
        std::mem::replace(&mut self.block, outer)
    }

    /// A pointer to a new local variable.
    pub fn local(&mut self, name: Option<String>, ty: Handle<naga::Type>) -> Expr {
        let variable = naga::LocalVariable { name, ty, init: None };
        let handle = self.function.local_variables.append(variable, self.span);
        self.expr(Expression::LocalVariable(handle))
    }

    /// The value behind `pointer`.
    pub fn load(&mut self, pointer: Expr) -> Expr {
        self.expr(Expression::Load { pointer })
    }

    /// Writes `value` behind `pointer`.
    pub fn store(&mut self, pointer: Expr, value: Expr) {
        self.push(Statement::Store { pointer, value });
    }

    /// A member of a struct, vector or array, or a pointer to one.
    pub fn member(&mut self, base: Expr, index: u32) -> Expr {
        self.expr(Expression::AccessIndex { base, index })
    }
}
