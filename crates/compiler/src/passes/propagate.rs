//! Replaces fixed registers by what they are known to equal, and takes the branches that this decides.
//!
//! It is value numbering over the tree of scopes. Registers that are assigned more than once are left alone.

use std::collections::HashMap;

use crate::interpreter::as_type;
use crate::ir::{Address, Function, Memory, MemoryKind, Op, Reg, Stmt, Type, Value, breaks};

pub(super) fn propagate(function: &mut Function, memories: &[Memory]) {
    let fixed = function.fixed_registers();
    let body = std::mem::take(&mut function.body);
    let mut pass = Pass {
        function,
        memories,
        equal: vec![None; fixed.len()],
        greatest: vec![u32::MAX; fixed.len()],
        fixed,
        known: HashMap::new(),
        log: Vec::new(),
    };
    function.body = pass.scope(body);
}

/// An operation or check that has been done earlier, on operands that cannot have changed since.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Done {
    Op(Op, Type, Vec<Value>),
    Check(Value),
}

struct Pass<'a> {
    function: &'a Function,
    memories: &'a [Memory],
    fixed: Vec<bool>,
    /// What to read in place of each register.
    equal: Vec<Option<Value>>,
    /// An upper bound on each fixed `U32`. It decides the checks of indices such as `i % 64`.
    greatest: Vec<u32>,
    /// What the enclosing scopes have done, with its result.
    known: HashMap<Done, Value>,
    /// The keys of `known`, oldest first.
    log: Vec<Done>,
}

impl Pass<'_> {
    fn scope(&mut self, body: Vec<Stmt>) -> Vec<Stmt> {
        let (outer, mut out) = (self.log.len(), Vec::with_capacity(body.len()));
        self.statements(body, &mut out);
        for done in self.log.drain(outer..) {
            self.known.remove(&done);
        }
        out
    }

    fn statements(&mut self, body: Vec<Stmt>, out: &mut Vec<Stmt>) {
        for stmt in body {
            let before = out.len();
            self.statement(stmt, out);
            if out[before..].last().is_some_and(|last| !last.falls_through()) {
                break;
            }
        }
    }

    fn statement(&mut self, mut stmt: Stmt, out: &mut Vec<Stmt>) {
        for operand in stmt.operands_mut() {
            if let Value::Reg(reg) = *operand {
                *operand = self.equal[reg.index()].unwrap_or(*operand);
            }
        }
        match stmt {
            Stmt::Op { to, op, ref operands } => match self.fold(to, op, operands) {
                Some(value) => self.copy(to, value, out),
                None => out.push(stmt),
            },
            Stmt::Load { ref to, from }
                if let Some(words) = constant_words(self.memories, from, to.len()) =>
            {
                for (&reg, &word) in to.iter().zip(words) {
                    let ty = self.function.type_of(Value::Reg(reg));
                    self.copy(reg, Value::Const(ty, as_type(ty, word)), out);
                }
            }
            Stmt::Check { holds, .. } => {
                let repeated = self.is_fixed(holds) && self.recall(Done::Check(holds), holds).is_some();
                if !repeated && holds != Value::bool(true) {
                    out.push(stmt);
                }
            }
            Stmt::If { condition: Value::Const(_, bits), then, otherwise } => {
                self.statements(if bits != 0 { then } else { otherwise }, out);
            }
            Stmt::Switch { selector: Value::Const(_, bits), cases, default } => {
                let case = cases.into_iter().find(|case| case.selectors.contains(&bits));
                self.statements(case.map_or(default, |case| case.body), out);
            }
            Stmt::Block { label, body } if !breaks(&body, label) => self.statements(body, out),
            _ => {
                stmt.bodies_mut().for_each(|body| *body = self.scope(std::mem::take(body)));
                match stmt {
                    Stmt::Block { label, mut body } => {
                        body.pop_if(|last| *last == Stmt::Break(label));
                        if breaks(&body, label) {
                            out.push(Stmt::Block { label, body })
                        } else {
                            out.extend(body)
                        }
                    }
                    _ => out.push(stmt),
                }
            }
        }
    }

    fn copy(&mut self, to: Reg, value: Value, out: &mut Vec<Stmt>) {
        if self.fixed[to.index()] && self.is_fixed(value) {
            self.equal[to.index()] = Some(value);
        } else if value != Value::Reg(to) {
            out.push(Stmt::Op { to, op: Op::Copy, operands: vec![value] });
        }
    }

    /// An existing value that equals the operation's result.
    fn fold(&mut self, to: Reg, op: Op, operands: &[Value]) -> Option<Value> {
        let (from, ty) = (self.function.type_of(operands[0]), self.function.type_of(Value::Reg(to)));
        if operands.iter().all(|operand| operand.constant().is_some()) {
            let bits =
                std::array::from_fn(|index| operands.get(index).and_then(|v| v.constant()).unwrap_or(0));
            return op.evaluate(from, ty, bits).map(|bits| Value::Const(ty, bits));
        }
        if let Some(value) = identity(op, from, ty, operands) {
            return Some(value);
        }
        if from == Type::U32 || op == Op::Select && ty == Type::U32 {
            match (op, operands) {
                (Op::Lt, &[a, Value::Const(_, limit)]) if self.greatest(a) < limit => {
                    return Some(Value::bool(true));
                }
                (Op::Min, &[a, Value::Const(_, limit)]) if self.greatest(a) <= limit => return Some(a),
                _ if ty == Type::U32 && self.fixed[to.index()] => {
                    self.greatest[to.index()] = self.greatest_result(op, operands).unwrap_or(u32::MAX);
                }
                _ => {}
            }
        }
        let reusable = self.fixed[to.index()] && operands.iter().all(|&operand| self.is_fixed(operand));
        reusable.then(|| self.recall(Done::Op(op, ty, operands.to_vec()), Value::Reg(to)))?
    }

    fn greatest(&self, value: Value) -> u32 {
        if let Value::Reg(reg) = value {
            self.greatest[reg.index()]
        } else {
            value.constant().unwrap_or(u32::MAX)
        }
    }

    /// An upper bound on the result of an operation on `U32`s.
    fn greatest_result(&self, op: Op, operands: &[Value]) -> Option<u32> {
        let &[.., first, second] = operands else { return None };
        let (a, b) = (self.greatest(first), self.greatest(second));
        match (op, second.constant()) {
            (Op::Add, _) => a.checked_add(b),
            (Op::Mul, _) => a.checked_mul(b),
            (Op::And | Op::Min, _) => Some(a.min(b)),
            (Op::Max | Op::Select, _) => Some(a.max(b)),
            (Op::Or | Op::Xor, _) => Some((a | b).checked_add(1)?.checked_next_power_of_two()? - 1),
            (Op::Div | Op::Shr, Some(b)) => op.evaluate(Type::U32, Type::U32, [a, b, 0]),
            (Op::Rem, _) => Some(a.min(b.saturating_sub(1))),
            _ => None,
        }
    }

    /// Returns the result of `done` if that is known. Otherwise it records `result` for later.
    fn recall(&mut self, done: Done, result: Value) -> Option<Value> {
        let known = self.known.get(&done).copied();
        if known.is_none() {
            self.known.insert(done.clone(), result);
            self.log.push(done);
        }
        known
    }

    fn is_fixed(&self, value: Value) -> bool {
        !matches!(value, Value::Reg(reg) if !self.fixed[reg.index()])
    }
}

/// The operand that equals the operation's result, whatever the other operands hold. Float arithmetic has no such rule
/// here, because of NaN and the sign of zero.
pub(super) fn identity(op: Op, from: Type, to: Type, operands: &[Value]) -> Option<Value> {
    use Value::Const;
    match (op, operands) {
        (Op::Copy | Op::Convert | Op::Bitcast, &[a]) if from == to => Some(a),
        (Op::Select, &[Const(_, bits), a, b]) => Some(if bits != 0 { a } else { b }),
        (Op::Select, &[_, a, b]) if a == b => Some(a),
        _ if to == Type::F32 => None,
        (Op::Add | Op::Or | Op::Xor, &[a, Const(_, 0)] | &[Const(_, 0), a])
        | (Op::Sub | Op::Shl | Op::Shr, &[a, Const(_, 0)])
        | (Op::Mul, &[a, Const(_, 1)] | &[Const(_, 1), a])
        | (Op::And, &[a, Const(Type::Bool, 1)] | &[Const(Type::Bool, 1), a])
        | (Op::And | Op::Mul, &[_, a @ Const(_, 0)] | &[a @ Const(_, 0), _])
        | (Op::Or, &[_, a @ Const(Type::Bool, 1)] | &[a @ Const(Type::Bool, 1), _]) => Some(a),
        _ => None,
    }
}

fn constant_words(memories: &[Memory], address: Address, count: usize) -> Option<&[u32]> {
    let MemoryKind::Constant(words) = &memories[address.memory.index()].kind else { return None };
    let first = address.index.constant()?.checked_mul(address.stride)?.checked_add(address.offset)?;
    words.get(first as usize..)?.get(..count)
}
