//! Appends instructions to a [`Code`], with common-subexpression elimination by scoped value numbering.

use raywarp_compiler::ir::{self, Type};

use super::{
    Callee, Class, Code, Instruction, Kind, Operands, Operation, Origin, Pattern, Scalar, Slot, Value,
};
use crate::HashMap;

/// Marks where a scope began. See [`Builder::open_scope`].
#[derive(Clone, Copy)]
pub(crate) struct Scope(usize);

pub(crate) struct Builder<O> {
    pub code: Code<O>,
    /// The one value for each origin that needs no instruction.
    inputs: HashMap<(Class, Origin), Value>,
    /// The result of each operation that the open scopes have computed.
    available: HashMap<(O, Operands), Value>,
    /// The keys of `available`, oldest first.
    history: Vec<(O, Operands)>,
}

impl<O: Operation> Builder<O> {
    pub fn new() -> Self {
        Self::with_values_of(&Code::<O>::default())
    }

    /// Starts code with no instructions, in which the values of `other` keep their meanings.
    pub fn with_values_of<P>(other: &Code<P>) -> Self {
        let code = Code { values: other.values.clone(), instructions: Vec::new() };
        let is_input = |&value: &Value| !matches!(code.origin(value), Origin::Instruction | Origin::Variable);
        let inputs =
            code.values().filter(is_input).map(|value| (code.values[value.index()], value)).collect();
        Self { code, inputs, available: HashMap::default(), history: Vec::new() }
    }

    /// A value that is in the frame before the code starts.
    pub fn input(&mut self, class: Class, origin: Origin) -> Value {
        *self.inputs.entry((class, origin)).or_insert_with(|| self.code.add_value(class, origin))
    }

    pub fn pattern(&mut self, pattern: Pattern) -> Value {
        self.input(Class::Vector, Origin::Pattern(pattern))
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Value {
        self.input(Class::Vector, Origin::Scalar(scalar))
    }

    pub fn word(&mut self, bits: u32) -> Value {
        self.scalar(Scalar::Constant(bits))
    }

    pub fn float(&mut self, value: f32) -> Value {
        self.word(value.to_bits())
    }

    /// The mask of all lanes, or of none.
    pub fn boolean(&mut self, value: bool) -> Value {
        self.input(Class::Mask, Origin::Scalar(Scalar::Constant(value.into())))
    }

    /// The bits of `value` if it is a constant. A full mask gives 1, and an empty one 0.
    pub fn constant(&self, value: Value) -> Option<u32> {
        let Origin::Scalar(Scalar::Constant(bits)) = self.code.origin(value) else { return None };
        Some(bits)
    }

    /// `op(operands)` as a scalar, if every operand is one. It is a constant if they all are.
    pub fn fold(&mut self, op: ir::Op, from: Type, to: Type, operands: &[Value]) -> Option<Value> {
        if !operands.iter().all(|&operand| self.code.is_scalar(operand)) {
            return None;
        }
        let operands = std::array::from_fn(|i| operands[i % operands.len()]);
        let bits = match operands.map(|operand| self.constant(operand)) {
            [Some(a), Some(b), Some(c)] => op.evaluate(from, to, [a, b, c]),
            _ => None,
        };
        let scalar = bits.map_or(Scalar::Op { op, from, to, operands }, Scalar::Constant);
        Some(self.input(Class::of(to), Origin::Scalar(scalar)))
    }

    /// Appends an instruction that has no result.
    pub fn push(&mut self, kind: Kind<O>, operands: &[Value]) {
        self.code.instructions.push(Instruction::new(kind, None, operands));
    }

    /// Appends an instruction and gives its result, even if an equal instruction came before.
    pub fn define(&mut self, class: Class, kind: Kind<O>, operands: &[Value]) -> Value {
        let result = self.code.add_value(class, Origin::Instruction);
        self.code.instructions.push(Instruction::new(kind, Some(result), operands));
        result
    }

    /// Sets a loop variable.
    pub fn assign(&mut self, variable: Value, value: Value) {
        self.code.instructions.push(Instruction::new(Kind::Assign, Some(variable), &[value]));
    }

    /// The result of an operation that depends on its operands alone. It is appended only if no open scope
    /// has it.
    pub fn pure(&mut self, class: Class, op: O, operands: &[Value]) -> Value {
        self.recall(op, operands).unwrap_or_else(|| {
            let result = self.define(class, Kind::Op(op), operands);
            self.remember(op, operands, result);
            result
        })
    }

    /// Calls Rust for the lanes of `mask`, and gives its first `results` results.
    pub fn call(&mut self, callee: Callee, mask: Value, arguments: &[Value], results: usize) -> Vec<Value> {
        for (position, &argument) in arguments.iter().enumerate() {
            self.push(Kind::Write(Slot::Argument(position)), &[argument]);
        }
        self.push(Kind::Call(callee), &[mask]);
        (0..results)
            .map(|position| self.define(Class::Vector, Kind::Read(Slot::Result(position)), &[]))
            .collect()
    }

    /// The result of `op(operands)`, if an open scope has it.
    pub fn recall(&self, op: O, operands: &[Value]) -> Option<Value> {
        self.available.get(&(op, operands.into())).copied()
    }

    /// Records that `result` can stand for `op(operands)` until the current scope closes.
    pub fn remember(&mut self, op: O, operands: &[Value], result: Value) {
        self.available.entry((op, operands.into())).or_insert_with_key(|key| {
            self.history.push(key.clone());
            result
        });
    }

    /// Starts a scope, for code that may be skipped or repeated. Nothing that it computes is reused after it
    /// closes.
    pub fn open_scope(&self) -> Scope {
        Scope(self.history.len())
    }

    /// Ends `scope`, and any scope within it that is still open.
    pub fn close_scope(&mut self, scope: Scope) {
        for key in self.history.drain(scope.0..) {
            self.available.remove(&key);
        }
    }
}
