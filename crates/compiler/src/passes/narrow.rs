//! Makes 32-bit atomics of 64-bit ones, for a device that has none.
//!
//! Between its two halves a cell holds a value that it never really had, so no thread may look. What works is what
//! commutes: whichever thread makes the low word wrap around carries into the high word, and the cell is right once all
//! threads have ended.

use super::emit::expand;
use crate::ir::{Address, AtomicOp, Builder, MemoryId, Module, Op, Reg, Stmt, Type, Value, walk};

/// Replaces the 64-bit atomics on `memory`. Returns false, and changes nothing, if that would change what they do.
pub fn narrow_atomics(module: &mut Module, memory: MemoryId) -> bool {
    let (mut kinds, mut is_possible) = (Vec::new(), true);
    for function in &module.functions {
        let read = function.read_registers();
        walk(&function.body, &mut |stmt| match stmt {
            Stmt::Atomic { to, op, cell, .. } if cell.memory == memory && to.len() == 2 => {
                let is_old_value_used = to.iter().any(|reg| read[reg.index()]);
                is_possible &= match op {
                    AtomicOp::Load | AtomicOp::Carry => true,
                    AtomicOp::Add | AtomicOp::Sub | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => {
                        !is_old_value_used
                    }
                    _ => false,
                };
                kinds.push(if matches!(op, AtomicOp::Sub | AtomicOp::Carry) { AtomicOp::Add } else { *op });
            }
            _ => {}
        });
    }
    kinds.dedup();
    if !is_possible || kinds.len() > 1 {
        return false;
    }
    for function in &mut module.functions {
        let (mut code, mut body) = Builder::editing(std::mem::take(function));
        expand(&mut body, |stmt| match stmt {
            Stmt::Atomic { to, op, cell, operands } if cell.memory == memory && to.len() == 2 => {
                Some(code.nested(|code| by_halves(code, to, *op, *cell, operands)))
            }
            _ => None,
        });
        code.block = body;
        *function = code.into_function();
    }
    true
}

fn by_halves(code: &mut Builder, to: &[Reg], op: AtomicOp, low_cell: Address, operands: &[Value]) {
    let cells = [low_cell, Address { offset: low_cell.offset + 1, ..low_cell }];
    let words = Vec::from_iter(operands.iter().map(|&word| code.bitcast(Type::U32, word)));
    let results = match (op, &words[..]) {
        (AtomicOp::Add | AtomicOp::Carry, &[low, high]) => [add(code, cells, low, high), 0.into()],
        (AtomicOp::Sub, &[low, high]) => {
            let is_zero = code.binary(Op::Eq, low, 0);
            let (carry, inverted) = (code.bitcast(Type::U32, is_zero), code.op(Op::Not, &[high]));
            let (low, high) = (code.binary(Op::Sub, 0, low), code.binary(Op::Add, inverted, carry));
            [add(code, cells, low, high), 0.into()]
        }
        _ => [0, 1].map(|half| {
            let (old, operands) =
                (code.function.register(Type::U32), Vec::from_iter(words.get(half).copied()));
            code.block.push(Stmt::Atomic { to: vec![old], op, cell: cells[half], operands });
            old.into()
        }),
    };
    if matches!(op, AtomicOp::Load | AtomicOp::Carry) {
        code.assign_all(to.iter().copied().zip(results));
    }
}

/// Appends an addition, and returns 1 if it made the cell wrap around, or else 0.
fn add(code: &mut Builder, cells: [Address; 2], low: Value, high: Value) -> Value {
    let wraps = |code: &mut Builder, old: Value, term: Value| {
        let sum = code.binary(Op::Add, old, term);
        let has_wrapped = code.binary(Op::Lt, sum, term);
        (sum, code.bitcast(Type::U32, has_wrapped))
    };
    let old = code.atomic_add(cells[0], low);
    let carry = wraps(code, old, low).1;
    let (high, overflow) = wraps(code, carry, high);
    let overflow = code.variable("overflow", overflow);
    code.when(Op::Ne, high, 0, |code| {
        let old = code.atomic_add(cells[1], high);
        let carry = wraps(code, old, high).1;
        code.assign(overflow, carry);
    });
    overflow.into()
}
