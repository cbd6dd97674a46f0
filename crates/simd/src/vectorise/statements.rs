//! The statements that have no control flow of their own.

use raywarp_compiler::ir::{self, Address, AtomicOp, Reg, Stmt, Type};
use raywarp_kernel::Gang;

use super::access::Access;
use super::{Binding, InlinedCall, State};
use crate::Error;
use crate::vector::{Callee, FloatOp, Kind, NativeCall, Op, Value, Wait};

/// An operation on floats that can become one with the operation that reads it.
///
/// Fusing changes the rounding, so it is decided here, where [`ir::Op::Exact`] can still forbid it, and not
/// by a back end.
#[derive(Clone, Copy)]
pub(super) enum Fusible {
    Product(Value, Value),
    SquareRoot(Value),
}

impl InlinedCall<'_, '_> {
    pub(super) fn straight_statement(&mut self, stmt: &Stmt, state: &mut State) -> Result<(), Error> {
        match stmt {
            Stmt::Op { to, op, operands } => {
                let value = self.operation(state, *to, *op, operands);
                self.assign(state, *to, value);
            }
            Stmt::Load { to, from } => {
                let access = self.access(state, from);
                let (words, regs): (Vec<u32>, Vec<Reg>) =
                    (0..).zip(to.iter().copied()).filter(|(_, reg)| self.reads[reg.index()] > 0).unzip();
                let values = self.vectoriser.load(access, &words);
                self.assign_words(state, &regs, values);
            }
            Stmt::Store { to, values } => {
                let (access, words) = (self.access(state, to), self.read_words(state, values));
                self.vectoriser.store(access, &words);
            }
            Stmt::Atomic { to, op, cell, operands } => {
                let ty = self.function.cell_type(to).expect("the verifier has checked the cell's type");
                let (access, operands) = (self.access(state, cell), self.read_all(state, operands));
                if *op == AtomicOp::Swap && matches!(to[..], [old] if self.reads[old.index()] == 0) {
                    self.vectoriser.store(access, &operands);
                } else {
                    let old = self.vectoriser.atomic(access, *op, ty, &operands);
                    self.assign_words(state, to, old);
                }
            }
            Stmt::Call { to, function, arguments, .. } => {
                let arguments = self.read_all(state, arguments);
                let results = self.vectoriser.inline(*function, &arguments, state.active, self.depth + 1)?;
                for (&reg, value) in to.iter().zip(results).filter_map(|(reg, value)| Some((reg, value?))) {
                    self.assign(state, reg, value);
                }
            }
            Stmt::Check { holds, site } => {
                let holds = self.read(state, *holds);
                let vectoriser = &mut *self.vectoriser;
                if vectoriser.out.code.is_scalar(holds) && vectoriser.out.constant(holds).is_none() {
                    vectoriser.out.push(Kind::Fail(*site), &[state.active, holds]);
                } else {
                    let failing = vectoriser.and_not(state.active, holds);
                    if vectoriser.out.constant(failing) != Some(0) {
                        vectoriser.out.push(Kind::Fail(*site), &[failing]);
                    }
                }
            }
            Stmt::Foreign { to, operation: ir::Operation::Host(operation), operands, .. } => {
                if to.len().max(operands.len()) > Gang::MAX_WORDS {
                    return Err(Error::Unsupported("a native call with this many words"));
                }
                // The front end puts the native's position above a byte that holds the function's number.
                let (native, function) = (*operation as usize >> 8, operation & 0xff);
                let call = NativeCall { native, function, arguments: operands.len(), results: to.len() };
                let arguments = self.read_words(state, operands);
                let callee = Callee::Pause(Wait::Native(call));
                let results = self.vectoriser.out.call(callee, state.active, &arguments, to.len());
                self.assign_words(state, to, results);
            }
            Stmt::Foreign { to, operation: ir::Operation::Subgroup(op), operands, .. } => {
                let (ty, operands) =
                    (self.function.type_of(ir::Value::Reg(to[0])), self.read_all(state, operands));
                let first = self.vectoriser.subgroup(*op, ty, &operands, state.active);
                let zero = self.vectoriser.out.word(0);
                self.assign_words(state, to, vec![first, zero, zero, zero]);
            }
            Stmt::Foreign { operation: ir::Operation::RayQuery(_), .. } => {
                return Err(Error::Unsupported("a ray query"));
            }
            Stmt::Foreign { operation: ir::Operation::Double(_), .. } => {
                return Err(Error::Unsupported("a GPU's 64-bit floats"));
            }
            Stmt::Fence => self.vectoriser.out.push(Kind::Op(Op::Fence), &[]),
            Stmt::Barrier(site) => {
                self.vectoriser.out.call(Callee::Pause(Wait::Barrier(*site)), state.active, &[], 0);
            }
            Stmt::Regroup { .. } => {}
            _ => unreachable!("{stmt:?} has control flow"),
        }
        Ok(())
    }

    fn access(&mut self, state: &State, address: &Address) -> Access {
        let Address { memory, index, stride, offset } = *address;
        Access { memory, index: self.read(state, index), stride, offset, active: state.active }
    }

    /// Reads `operands` as they are laid out in memory, where a Boolean is the word 0 or 1.
    fn read_words(&mut self, state: &State, operands: &[ir::Value]) -> Vec<Value> {
        let values = self.read_all(state, operands);
        values.into_iter().map(|value| self.vectoriser.bitcast(value, Type::U32)).collect()
    }

    /// Assigns words from memory to `regs`, each as the register's type.
    fn assign_words(&mut self, state: &mut State, regs: &[Reg], words: Vec<Value>) {
        for (&reg, word) in regs.iter().zip(words) {
            let value = self.vectoriser.bitcast(word, self.function.type_of(ir::Value::Reg(reg)));
            self.assign(state, reg, value);
        }
    }

    /// The value of `to = op(operands)`.
    fn operation(&mut self, state: &State, to: Reg, op: ir::Op, operands: &[ir::Value]) -> Value {
        let (from, ty) = (self.function.type_of(operands[0]), self.function.type_of(ir::Value::Reg(to)));
        let values = self.read_all(state, operands);
        if matches!(self.bindings[to.index()], Binding::Fixed(_)) && self.reads[to.index()] == 1 {
            self.fusible[to.index()] = match (op, from) {
                (ir::Op::Mul, Type::F32) => Some(Fusible::Product(values[0], values[1])),
                (ir::Op::Sqrt, _) => Some(Fusible::SquareRoot(values[0])),
                _ => None,
            };
        }
        self.fused(op, operands, &values)
            .unwrap_or_else(|| self.vectoriser.operation(op, from, ty, &values, state.active))
    }

    /// `op(operands)` as one operation with a product or a square root that only it reads, if there is one.
    /// `values` are what the operands hold.
    fn fused(&mut self, op: ir::Op, operands: &[ir::Value], values: &[Value]) -> Option<Value> {
        let &[a, b] = values else { return None };
        // A scalar costs nothing to compute, so fusing with one would only add work.
        let [left, right] = [0, 1].map(|side| match operands[side] {
            ir::Value::Reg(reg) if !self.vectoriser.out.code.is_scalar(values[side]) => {
                self.fusible[reg.index()]
            }
            _ => None,
        });
        let (op, operands): (_, &[Value]) = match (op, left, right) {
            (ir::Op::Add, Some(Fusible::Product(x, y)), _) => (FloatOp::MulAdd, &[x, y, b]),
            (ir::Op::Add, _, Some(Fusible::Product(x, y))) => (FloatOp::MulAdd, &[x, y, a]),
            (ir::Op::Sub, Some(Fusible::Product(x, y)), _) => (FloatOp::MulSub, &[x, y, b]),
            (ir::Op::Sub, _, Some(Fusible::Product(x, y))) => (FloatOp::NegMulAdd, &[x, y, a]),
            (ir::Op::Div, _, Some(Fusible::SquareRoot(x))) => (FloatOp::DivSqrt, &[a, x]),
            _ => return None,
        };
        Some(self.vectoriser.float(op, operands))
    }
}
