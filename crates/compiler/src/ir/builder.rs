//! Appends statements to an IR function, folding constants as it goes.
//!
//! Folding here, and not in a later pass, is what keeps the code behind a false `Spec` from being lowered.

use super::{Function, Label, Op, Reg, Stmt, Type, Value};

const ONE: u32 = 1f32.to_bits();

/// A function while a front end writes it.
#[derive(Default)]
pub struct Builder {
    /// The function. Its body is filled in last.
    pub function: Function,
    /// The statements of the innermost open block.
    pub block: Vec<Stmt>,
    /// The first label that is not in use.
    pub(crate) labels: u32,
}

impl Builder {
    /// A new label.
    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// The type of an operand.
    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    /// `op(operands)` as a value of type `to`.
    pub fn op_as(&mut self, to: Type, op: Op, operands: &[Value]) -> Value {
        if let Some(value) = self.fold(to, op, operands) {
            return value;
        }
        let to = self.function.register(to);
        self.block.push(Stmt::Op { to, op, operands: operands.to_vec() });
        Value::Reg(to)
    }

    /// `op(operands)`, for an operation whose operands decide its type.
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        let to = match op {
            Op::Select => self.type_of(operands[1]),
            _ if op.is_comparison() => Type::Bool,
            _ => self.type_of(operands[0]),
        };
        self.op_as(to, op, operands)
    }

    /// The same bits as a value of type `to`.
    pub fn bitcast(&mut self, to: Type, value: Value) -> Value {
        self.op_as(to, Op::Bitcast, &[value])
    }

    /// A copy of `value`, which later assignments to `value` do not change.
    pub fn copy(&mut self, value: Value) -> Value {
        self.op(Op::Copy, &[value])
    }

    /// Gives `to` the bits of `value`.
    pub fn assign(&mut self, to: Reg, value: Value) {
        let value = self.bitcast(self.type_of(Value::Reg(to)), value);
        self.block.push(Stmt::Op { to, op: Op::Copy, operands: vec![value] });
    }

    fn fold(&self, to: Type, op: Op, operands: &[Value]) -> Option<Value> {
        use Value::{Const, Uniform};
        let from = self.type_of(operands[0]);
        if operands.iter().all(|operand| operand.constant().is_some()) {
            let bits =
                std::array::from_fn(|i| operands.get(i).and_then(|operand| operand.constant()).unwrap_or(0));
            return op.evaluate(from, to, bits).map(|bits| Const(to, bits));
        }
        let is_integer = matches!(to, Type::U32 | Type::I32);
        match (op, operands) {
            (Op::Bitcast | Op::Convert, &[value]) if from == to => Some(value),
            (Op::Bitcast | Op::Copy, &[Uniform(_, word)]) => Some(Uniform(to, word)),
            (Op::Select, &[Const(_, condition), a, b]) => Some(if condition != 0 { a } else { b }),
            (Op::Select, &[_, a, b]) if a == b => Some(a),
            (Op::Select, &[condition, Const(Type::Bool, 1), Const(Type::Bool, 0)]) => Some(condition),
            (Op::And, &[zero @ Const(_, 0), _] | &[_, zero @ Const(_, 0)]) => Some(zero),
            (Op::And, &[Const(Type::Bool, 1), other] | &[other, Const(Type::Bool, 1)]) => Some(other),
            (Op::Or, &[always @ Const(Type::Bool, 1), _] | &[_, always @ Const(Type::Bool, 1)]) => {
                Some(always)
            }
            (Op::Or | Op::Xor, &[Const(_, 0), other] | &[other, Const(_, 0)]) => Some(other),
            (Op::Add, &[Const(_, 0), other] | &[other, Const(_, 0)]) if is_integer => Some(other),
            (Op::Sub | Op::Shl | Op::Shr, &[other, Const(_, 0)]) => Some(other),
            (Op::Mul, &[zero @ Const(_, 0), _] | &[_, zero @ Const(_, 0)]) if is_integer => Some(zero),
            (Op::Mul, &[Const(_, one), other] | &[other, Const(_, one)])
                if one == if is_integer { 1 } else { ONE } =>
            {
                Some(other)
            }
            _ => None,
        }
    }
}
