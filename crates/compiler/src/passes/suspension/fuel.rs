//! Makes code pay for its work, in units of about one instruction.
//!
//! An iteration of an unbounded loop pays at its start for all that it might do. Only costly branches pay for
//! themselves, so that a unit takes about the same time in every part of a kernel.

use crate::ir::{Builder, Op, Reg, Stmt, Type, Value};
use crate::passes::bounds::Loops;
use crate::passes::recursion::Pool;
use crate::passes::split::{Cut, Piece, Split};

/// A branch that costs more pays when it is taken.
const COSTLY: u64 = 64;
/// What such a branch, or an unbounded loop, costs the code around it.
const PASSING: u64 = 8;
/// No payment is larger, so that the fuel cannot wrap around.
const LARGEST: u64 = 1 << 20;

/// Code that stops at the head of a loop unless `gate` is positive.
pub(super) struct Gated {
    pub split: Split,
    /// An `I32`: the fuel, or else a flag that each dispatch sets.
    pub gate: Reg,
}

pub(super) fn units(count: u64) -> Value {
    Value::Const(Type::I32, count.min(LARGEST) as u32)
}

/// Takes the statements of `code`, makes them burn `fuel`, and cuts them at each unbounded loop and barrier.
pub(super) fn meter(code: &mut Builder, loops: &Loops, fuel: Reg, pool: &Pool) -> Gated {
    let mut body = std::mem::take(&mut code.block);
    let mut meter = Meter { code, loops, fuel, pool };
    let cost = meter.charge(&mut body);
    meter.pay(&mut body, cost);
    let cut = |stmt: &Stmt| match stmt {
        Stmt::Barrier(_) => Some(Cut::After),
        _ => loops.is_unbounded(stmt).then_some(Cut::Head),
    };
    Gated { split: Split::new(code, body, &cut), gate: fuel }
}

/// Makes each iteration of the piece's loop start with `if gate <= 0 { stop }`.
pub(super) fn gate(code: &mut Builder, piece: &mut Piece, gate: Reg, stop: impl FnOnce(&mut Builder)) {
    piece.iteration().splice(..0, code.nested(|code| code.when(Op::Le, gate, units(0), stop)));
}

struct Meter<'a> {
    code: &'a mut Builder,
    loops: &'a Loops,
    fuel: Reg,
    pool: &'a Pool,
}

impl Meter<'_> {
    /// Returns the part of the cost that `body` does not pay itself.
    fn charge(&mut self, body: &mut [Stmt]) -> u64 {
        body.iter_mut().map(|stmt| self.statement(stmt)).fold(0, u64::saturating_add)
    }

    fn statement(&mut self, stmt: &mut Stmt) -> u64 {
        let is_unbounded = self.loops.is_unbounded(stmt);
        match stmt {
            Stmt::Loop { body, site, .. } if self.pool.waits.contains(site) => {
                body.extend(self.code.nested(|code| code.zero(self.fuel)));
                PASSING
            }
            Stmt::Loop { body, .. } if is_unbounded => {
                let cost = self.charge(body);
                self.pay(body, cost.saturating_add(2))
            }
            Stmt::Block { body, .. } => self.charge(body),
            Stmt::If { .. } | Stmt::Switch { .. } => {
                let arms = stmt.bodies_mut().map(|arm| match self.charge(arm) {
                    cost @ ..=COSTLY => cost,
                    cost => self.pay(arm, cost),
                });
                arms.sum::<u64>() + 1
            }
            _ => self.loops.cost(std::slice::from_ref(stmt), &|_| 1),
        }
    }

    fn pay(&mut self, body: &mut Vec<Stmt>, cost: u64) -> u64 {
        body.splice(..0, self.code.nested(|code| code.update(self.fuel, Op::Sub, units(cost))));
        PASSING
    }
}
