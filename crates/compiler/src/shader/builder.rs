//! Appends expressions and statements to a naga function.

use std::collections::HashMap;

use naga::{Block, Expression, Handle, Literal, Span, Statement};

use super::globals::{Global, Globals};
use crate::interpreter::as_type;
use crate::ir::Type;

pub(super) type Expr = Handle<Expression>;

pub(super) struct Builder<'a, 'b> {
    pub globals: &'a mut Globals<'b>,
    pub function: naga::Function,
    /// The statements of the innermost open block.
    block: Block,
    literals: HashMap<(Type, u32), Expr>,
    pointers: HashMap<Global, Expr>,
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(globals: &'a mut Globals<'b>, name: &str) -> Self {
        let function = naga::Function { name: Some(name.to_owned()), ..Default::default() };
        Self { globals, function, block: Block::new(), literals: HashMap::new(), pointers: HashMap::new() }
    }

    pub fn finish(self) -> naga::Function {
        naga::Function { body: self.block, ..self.function }
    }

    pub fn push(&mut self, statement: Statement) {
        self.block.push(statement, Span::UNDEFINED);
    }

    /// Evaluates `expression` at this point of the function.
    pub fn expr(&mut self, expression: Expression) -> Expr {
        let is_result = matches!(expression, Expression::CallResult(_) | Expression::AtomicResult { .. });
        let needs_emit = !is_result && !expression.needs_pre_emit();
        let handle = self.function.expressions.append(expression, Span::UNDEFINED);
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

    /// The statements that `write` appends, as a block of their own.
    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        let outer = self.open();
        write(self);
        self.close(outer)
    }

    /// Starts a nested block. Hand the result to [`Self::close`].
    pub fn open(&mut self) -> Block {
        std::mem::take(&mut self.block)
    }

    /// Ends a nested block, and returns it.
    pub fn close(&mut self, outer: Block) -> Block {
        std::mem::replace(&mut self.block, outer)
    }

    /// `if condition { write }`.
    pub fn when(&mut self, condition: Expr, write: impl FnOnce(&mut Self)) {
        let accept = self.nested(write);
        self.push(Statement::If { condition, accept, reject: Block::new() });
    }

    pub fn constant(&mut self, ty: Type, bits: u32) -> Expr {
        let literal = match ty {
            Type::Bool => Literal::Bool(as_type(ty, bits) != 0),
            Type::U32 => Literal::U32(bits),
            Type::I32 => Literal::I32(bits as i32),
            Type::F32 if f32::from_bits(bits).is_finite() => Literal::F32(f32::from_bits(bits)),
            // naga refuses infinite and NaN literals.
            Type::F32 => {
                let word = self.u32(bits);
                return self.bitcast(word, Type::U32, ty);
            }
        };
        let append = || self.function.expressions.append(Expression::Literal(literal), Span::UNDEFINED);
        *self.literals.entry((ty, bits)).or_insert_with(append)
    }

    pub fn u32(&mut self, value: u32) -> Expr {
        self.constant(Type::U32, value)
    }

    /// The bits of an integer literal.
    pub fn literal(&self, value: Expr) -> Option<u32> {
        match self.function.expressions[value] {
            Expression::Literal(Literal::U32(bits)) => Some(bits),
            Expression::Literal(Literal::I32(value)) => Some(value as u32),
            _ => None,
        }
    }

    pub fn argument(&mut self, ty: Handle<naga::Type>, binding: Option<naga::Binding>) -> Expr {
        self.function.arguments.push(naga::FunctionArgument { name: None, ty, binding });
        self.expr(Expression::FunctionArgument(self.function.arguments.len() as u32 - 1))
    }

    /// A pointer to a new local variable.
    pub fn local(&mut self, name: Option<String>, ty: Handle<naga::Type>) -> Expr {
        let variable = naga::LocalVariable { name, ty, init: None };
        let handle = self.function.local_variables.append(variable, Span::UNDEFINED);
        self.expr(Expression::LocalVariable(handle))
    }

    /// A pointer to a global variable.
    pub fn global(&mut self, global: Global) -> Expr {
        let append = || self.function.expressions.append(Expression::GlobalVariable(global), Span::UNDEFINED);
        *self.pointers.entry(global).or_insert_with(append)
    }

    pub fn load(&mut self, pointer: Expr) -> Expr {
        self.expr(Expression::Load { pointer })
    }

    pub fn load_global(&mut self, global: Global) -> Expr {
        let pointer = self.global(global);
        self.load(pointer)
    }

    pub fn store(&mut self, pointer: Expr, value: Expr) {
        self.push(Statement::Store { pointer, value });
    }

    pub fn store_global(&mut self, global: Global, value: Expr) {
        let pointer = self.global(global);
        self.store(pointer, value);
    }

    /// A member of a struct, vector or array, or a pointer to one.
    pub fn member(&mut self, base: Expr, index: u32) -> Expr {
        self.expr(Expression::AccessIndex { base, index })
    }

    /// The word of the uniform binding at this position.
    pub fn uniform(&mut self, word: usize) -> Expr {
        let array = self.global(self.globals.uniforms);
        let vector = self.member(array, word as u32 / 4);
        let pointer = self.member(vector, word as u32 % 4);
        self.load(pointer)
    }
}
