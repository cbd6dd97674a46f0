//! Leads a suspended kernel's uniforms to a private array, and its state to the protocol's buffer.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use naga::{
    AddressSpace, ArraySize, AtomicFunction, BinaryOperator as Binary, Expression, GlobalVariable, Handle,
    Literal, MathFunction, MemoryDecorations, Module, ResourceBinding, Scalar, Span, Statement,
    StorageAccess, TypeInner,
};
use raywarp_compiler::ir::{self, Address, Builder, MemoryId, Op, Reg, Stmt, Type, Value};
use raywarp_compiler::passes::StateHeader;
use raywarp_compiler::shader::{Body, Host};

use super::Protocol;
use crate::visit::Expr;

/// The word of the buffer at which the kernel's state starts, so that its header ends where the protocol's does.
pub(super) const STATE: u32 = Protocol::HEADER_BYTES / 4 - StateHeader::WORDS as u32;

/// The foreign operations that stand for accesses, counted from the first number that the kernel does not use.
const LOAD: u32 = 0;
const STORE: u32 = 1;
const ADD: u32 = 2;
/// The uniform words follow.
const UNIFORM: u32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Variables {
    buffer: Handle<GlobalVariable>,
    /// The kernel's uniform words, and after them the word of the state at which the stacks start.
    uniforms: Handle<GlobalVariable>,
    pub uniform_words: u32,
    pub word: Handle<naga::Type>,
}

impl Variables {
    pub fn declare(module: &mut Module, binding: ResourceBinding, uniform_words: u32) -> Self {
        let mut intern = |inner| module.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED);
        let (word, cell) = (intern(TypeInner::Scalar(Scalar::U32)), intern(TypeInner::Atomic(Scalar::U32)));
        let size = ArraySize::Constant(NonZeroU32::MIN.saturating_add(uniform_words));
        let uniforms = GlobalVariable {
            name: Some("raywarp_controls".to_owned()),
            space: AddressSpace::Private,
            binding: None,
            ty: intern(TypeInner::Array { base: word, size, stride: 4 }),
            init: None,
            memory_decorations: MemoryDecorations::empty(),
        };
        let buffer = GlobalVariable {
            name: Some("raywarp_state".to_owned()),
            space: AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE },
            binding: Some(binding),
            ty: intern(TypeInner::Array { base: cell, size: ArraySize::Dynamic, stride: 4 }),
            init: None,
            memory_decorations: MemoryDecorations::COHERENT,
        };
        let [buffer, uniforms] =
            [buffer, uniforms].map(|variable| module.global_variables.append(variable, Span::UNDEFINED));
        Self { buffer, uniforms, uniform_words, word }
    }

    /// The words in the buffer.
    pub fn length(self, body: &mut Body) -> Expr {
        let buffer = body.expr(Expression::GlobalVariable(self.buffer));
        body.expr(Expression::ArrayLength(buffer))
    }

    /// A pointer to a word of the buffer.
    pub fn cell(self, body: &mut Body, word: u32) -> Expr {
        let index = constant(body, word);
        self.cell_at(body, index)
    }

    fn cell_at(self, body: &mut Body, index: Expr) -> Expr {
        let base = body.expr(Expression::GlobalVariable(self.buffer));
        body.expr(Expression::Access { base, index })
    }

    /// A pointer to a uniform word.
    pub fn uniform(self, body: &mut Body, word: u32) -> Expr {
        let uniforms = body.expr(Expression::GlobalVariable(self.uniforms));
        body.member(uniforms, word)
    }

    /// Applies an atomic operation, and returns the old value.
    pub fn atomic(self, body: &mut Body, fun: AtomicFunction, pointer: Expr, value: Expr) -> Expr {
        let result = body.expr(Expression::AtomicResult { ty: self.word, comparison: false });
        body.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
        result
    }

    pub fn store(self, body: &mut Body, word: u32, value: u32) {
        let (pointer, value) = (self.cell(body, word), constant(body, value));
        body.store(pointer, value);
    }
}

pub(super) fn constant(body: &mut Body, word: u32) -> Expr {
    body.expr(Expression::Literal(Literal::U32(word)))
}

pub(super) fn binary(body: &mut Body, op: Binary, left: Expr, right: Expr) -> Expr {
    body.expr(Expression::Binary { op, left, right })
}

pub(super) fn min(body: &mut Body, arg: Expr, other: Expr) -> Expr {
    body.expr(Expression::Math { fun: MathFunction::Min, arg, arg1: Some(other), arg2: None, arg3: None })
}

pub(super) fn when(body: &mut Body, condition: Expr, then: impl FnOnce(&mut Body)) {
    let outer = body.open();
    then(body);
    let accept = body.close(outer);
    body.push(Statement::If { condition, accept, reject: naga::Block::new() });
}

/// Replaces the kernel's uniforms and its accesses to `state` by foreign operations. Returns the first number of those.
pub(super) fn make_foreign(kernel: &mut ir::Module, state: MemoryId) -> u32 {
    let next = |operation| if let ir::Operation::Host(number) = operation { number + 1 } else { 0 };
    let first = kernel.operations().into_iter().map(next).max().unwrap_or(0);
    for function in &mut kernel.functions {
        let (body, mut code) = (std::mem::take(&mut function.body), Builder::default());
        code.function = std::mem::take(function);
        let mut rewriter =
            Rewriter { code, state, first, stacks_start: kernel.uniform_words, uniforms: BTreeMap::new() };
        let body = rewriter.list(body);
        for (word, registers) in std::mem::take(&mut rewriter.uniforms) {
            let value = rewriter.foreign(UNIFORM + word, Vec::new());
            registers.into_iter().for_each(|reg| rewriter.code.assign(reg, value));
        }
        rewriter.code.block.extend(body);
        *function = ir::Function { body: rewriter.code.block, ..rewriter.code.function };
    }
    first
}

struct Rewriter {
    code: Builder,
    state: MemoryId,
    first: u32,
    /// The uniform that holds the word of the state at which the stacks start.
    stacks_start: u32,
    /// The registers that stand for each uniform word, one for each type as which it is read.
    uniforms: BTreeMap<u32, Vec<Reg>>,
}

impl Rewriter {
    fn list(&mut self, list: Vec<Stmt>) -> Vec<Stmt> {
        let outer = std::mem::take(&mut self.code.block);
        for mut stmt in list {
            stmt.bodies_mut().for_each(|body| *body = self.list(std::mem::take(body)));
            for operand in stmt.operands_mut() {
                if let Value::Uniform(ty, word) = *operand {
                    *operand = self.uniform(ty, word);
                }
            }
            match stmt.access() {
                Some((address, _)) if address.memory == self.state => self.access(stmt, address),
                _ => self.code.block.push(stmt),
            }
        }
        std::mem::replace(&mut self.code.block, outer)
    }

    fn uniform(&mut self, ty: Type, word: u32) -> Value {
        let (registers, function) = (self.uniforms.entry(word).or_default(), &mut self.code.function);
        let known = registers.iter().copied().find(|reg| function.registers[reg.index()].ty == ty);
        let reg = known.unwrap_or_else(|| function.register(ty));
        registers.extend(known.is_none().then_some(reg));
        Value::Reg(reg)
    }

    fn access(&mut self, stmt: Stmt, Address { index, stride, offset, .. }: Address) {
        let start = self.code.op(Op::Mul, &[index, Value::u32(stride)]);
        let word = |code: &mut Builder, position: u32| {
            code.op(Op::Add, &[start, Value::u32(STATE + offset + position)])
        };
        match stmt {
            Stmt::Load { to, .. } => {
                for (reg, position) in to.into_iter().zip(0..) {
                    let word = word(&mut self.code, position);
                    let value = self.foreign(LOAD, vec![word]);
                    self.code.assign(reg, value);
                }
            }
            Stmt::Store { values, .. } => {
                for (value, position) in values.into_iter().zip(0..) {
                    let operands = vec![word(&mut self.code, position), self.code.bitcast(Type::U32, value)];
                    self.foreign(STORE, operands);
                }
            }
            // Nothing here reads these counts. They would take long where a driver has moved the buffer to the host's
            // memory, so that the host can read it.
            Stmt::Atomic { .. } if [StateHeader::SUSPENDED, StateHeader::FINISHED].contains(&offset) => {}
            Stmt::Atomic { to, op: ir::AtomicOp::Add, operands, .. } => {
                let word = word(&mut self.code, 0);
                let mut old = self.foreign(ADD, vec![word, operands[0]]);
                // The kernel expects its host to start this count where the stacks do, and here it starts at zero.
                if word == Value::u32(STATE + StateHeader::USED) {
                    let start = self.uniform(Type::U32, self.stacks_start);
                    old = self.code.op(Op::Add, &[old, start]);
                }
                self.code.assign(to[0], old);
            }
            other => unreachable!("suspension makes no {other:?} on the state"),
        }
    }

    fn foreign(&mut self, operation: u32, operands: Vec<Value>) -> Value {
        let to = Vec::from_iter((operation != STORE).then(|| self.code.function.register(Type::U32)));
        let result = to.first().map_or(Value::u32(0), |&reg| Value::Reg(reg));
        self.code.block.push(Stmt::Foreign {
            to,
            operation: ir::Operation::Host(self.first + operation),
            operands,
            pure: operation >= UNIFORM,
        });
        result
    }
}

/// Writes the operations of [`make_foreign`], and leaves the others to the kernel's own host.
pub(super) struct StateHost<'a> {
    pub variables: Variables,
    pub first_operation: u32,
    pub host: &'a mut dyn Host,
}

impl Host for StateHost<'_> {
    fn foreign(
        &mut self,
        module: &mut Module,
        body: &mut Body,
        operation: u32,
        operands: &[Expr],
    ) -> Vec<Expr> {
        let Some(operation) = operation.checked_sub(self.first_operation) else {
            return self.host.foreign(module, body, operation, operands);
        };
        let variables = self.variables;
        if operation >= UNIFORM {
            let pointer = variables.uniform(body, operation - UNIFORM);
            return vec![body.load(pointer)];
        }
        // A stack that has overflowed runs on for a little, and must not leave the buffer.
        let (length, one) = (variables.length(body), constant(body, 1));
        let last = binary(body, Binary::Subtract, length, one);
        let index = min(body, operands[0], last);
        let pointer = variables.cell_at(body, index);
        match operation {
            LOAD => vec![body.load(pointer)],
            ADD => vec![variables.atomic(body, AtomicFunction::Add, pointer, operands[1])],
            _ => {
                body.store(pointer, operands[1]);
                Vec::new()
            }
        }
    }

    fn leave(&mut self, _: &mut Module, body: &mut Body, failed: Option<Expr>) {
        if let Some(failed) = failed {
            when(body, failed, |body| self.variables.store(body, Protocol::FAILURE, Protocol::OVERFLOW));
        }
        body.push(Statement::Return { value: None });
    }
}
