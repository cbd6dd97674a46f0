//! A naga function while the IR is written into it.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use naga::{Block, Expression, Handle, Literal, Statement};

use super::Body;
use super::globals::{Global, Globals};
use crate::interpreter::as_type;
use crate::ir::Type;

pub(super) type Expr = Handle<Expression>;

pub(super) struct Builder<'a, 'b> {
    pub globals: &'a mut Globals<'b>,
    pub body: Body,
    literals: HashMap<(Type, u32), Expr>,
    pointers: HashMap<Global, Expr>,
}

impl Deref for Builder<'_, '_> {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl DerefMut for Builder<'_, '_> {
    fn deref_mut(&mut self) -> &mut Body {
        &mut self.body
    }
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(globals: &'a mut Globals<'b>, name: &str) -> Self {
        Self { globals, body: Body::new(name), literals: HashMap::new(), pointers: HashMap::new() }
    }

    /// The statements that `write` appends, as a block of their own.
    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        let outer = self.open();
        write(self);
        self.close(outer)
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
            Type::F32 if f32::from_bits(bits).abs() < f32::MAX => Literal::F32(f32::from_bits(bits)),
            // naga refuses infinite and NaN literals, and WGSL any constant expression that gives one. In decimal,
            // naga's spelling of the largest float is out of WGSL's range too. So their bits go through a variable.
            Type::F32 => {
                let (word, word_type) = (self.u32(bits), self.globals.scalar(Type::U32));
                let variable = self.local(None, word_type);
                self.store(variable, word);
                let word = self.load(variable);
                return self.bitcast(word, Type::U32, ty);
            }
        };
        let append = || self.body.expr(Expression::Literal(literal));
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
        let position = self.function.arguments.len() as u32 - 1;
        self.expr(Expression::FunctionArgument(position))
    }

    /// A pointer to a global variable.
    pub fn global(&mut self, global: Global) -> Expr {
        let append = || self.body.expr(Expression::GlobalVariable(global));
        *self.pointers.entry(global).or_insert_with(append)
    }

    pub fn load_global(&mut self, global: Global) -> Expr {
        let pointer = self.global(global);
        self.load(pointer)
    }

    pub fn store_global(&mut self, global: Global, value: Expr) {
        let pointer = self.global(global);
        self.store(pointer, value);
    }

    /// The word of the uniform binding at this position.
    pub fn uniform(&mut self, word: usize) -> Expr {
        let array = self.global(self.globals.launch().uniforms);
        let vector = self.member(array, word as u32 / 4);
        let pointer = self.member(vector, word as u32 % 4);
        self.load(pointer)
    }
}
