//! Makes code pay for its work, in units of about one instruction.
//!
//! An iteration of an unbounded loop pays at its start for all that it might do. Only costly branches pay for
//! themselves, so that a unit takes about the same time in every part of a kernel.
//!
//! The lanes of a warp that wait for a neighbour burn nothing. If they went on when it was suspended, the warp would
//! never again run in step. So a persistent thread that is suspended raises a *flag* in its workgroup, and the others
//! stop where they were waiting: after a loop, or at the end of their thread.

use super::persistent::PersistentThread;
use crate::ir::{Builder, Label, Op, Reg, Stmt, Type, Value};
use crate::passes::bounds::Loops;
use crate::passes::emit::for_each_list;
use crate::passes::recursion::StackPool;
use crate::passes::split::{Cut, Piece, Split};
use crate::passes::unroll::repeat_body;

/// A branch that costs more pays when it is taken.
const COSTLY: u64 = 64;
/// What a costly branch, or an unbounded loop, costs the code around it.
const PASSING: u64 = 8;
/// A loop whose iterations are cheap runs several for one payment, and up to this many.
const MOST_COPIES: u64 = 4;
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
pub(super) fn meter(
    code: &mut Builder,
    loops: &Loops,
    persistent: &PersistentThread,
    pool: &StackPool,
) -> Gated {
    let (mut body, fuel) = (std::mem::take(&mut code.block), persistent.fuel);
    let mut meter = Meter { code, loops, fuel, pool };
    let cost = meter.charge(&mut body);
    meter.pay(&mut body, cost);
    let stops = add_stops(code, &mut body, loops, persistent, pool);
    let cut = |stmt: &Stmt| match stmt {
        Stmt::Loop { label, .. } if stops.contains(label) => Some(Cut::Head),
        Stmt::Barrier(_) => Some(Cut::After),
        _ => loops.is_unbounded(stmt).then_some(Cut::Head),
    };
    Gated { split: Split::new(code, body, &cut), gate: fuel }
}

/// Adds the places where a persistent thread stops if the flag is up. Each is a loop that never repeats. Returns their
/// labels.
fn add_stops(
    code: &mut Builder,
    body: &mut Vec<Stmt>,
    loops: &Loops,
    persistent: &PersistentThread,
    pool: &StackPool,
) -> Vec<Label> {
    let Some(flag) = persistent.flag else { return Vec::new() };
    let mut labels = Vec::new();
    let mut stop = || {
        code.nested(|code| {
            let raised = code.load_word(flag);
            code.when(Op::Ne, raised, 0, |code| code.zero(persistent.fuel));
            code.repeat(persistent.site, |code, label| {
                labels.push(label);
                code.block.push(Stmt::Break(label));
            });
        })
    };
    for_each_list(body, &mut |list| {
        for mut stmt in std::mem::take(list) {
            let is_unbounded = loops.is_unbounded(&stmt);
            let mut behind = Vec::new();
            match &mut stmt {
                Stmt::Loop { body, site, .. } if is_unbounded && *site == persistent.site => {
                    body.extend(stop())
                }
                Stmt::Loop { site, .. } if is_unbounded && !pool.waits.contains(site) => behind = stop(),
                _ => {}
            }
            list.extend([stmt].into_iter().chain(behind));
        }
    });
    labels
}

/// Makes each iteration of the piece's loop start with `if gate <= 0 { stop }`.
pub(super) fn gate(code: &mut Builder, piece: &mut Piece, gate: Reg, stop: impl FnOnce(&mut Builder)) {
    piece.iteration().splice(..0, code.nested(|code| code.when(Op::Le, gate, units(0), stop)));
}

struct Meter<'a> {
    code: &'a mut Builder,
    loops: &'a Loops,
    fuel: Reg,
    pool: &'a StackPool,
}

impl Meter<'_> {
    /// Makes `body` pay for its loops and costly branches, and returns the cost that is left for the code around it to
    /// pay.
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
            Stmt::Loop { label, body, .. } if is_unbounded => {
                let cost = self.charge(body);
                let cost = repeat_body(self.code, *label, body, cost, MOST_COPIES);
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
