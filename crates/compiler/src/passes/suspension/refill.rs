//! Lets a persistent thread that has finished a recursion go on to its next, while the rest of its warp is still in
//! theirs. Path tracers know this as path regeneration.
//!
//! A stack machine takes a slice of steps, and then waits for the next iteration of the loop over threads. So do the
//! loops between the two. Each iteration then runs the code around the machine for the lanes that need it.

use crate::ir::{Builder, Label, Op, Stmt, Type};
use crate::passes::bounds::Loops;
use crate::passes::recursion::StackPool;
use crate::passes::split::{Cut, Split};

/// A slice costs this many times as much as the code around the machines, which few lanes run at a time.
const SLICE_FACTOR: u64 = 14;
/// A guess at the iterations of a loop within a step.
const TYPICAL_ITERATIONS: u64 = 8;
/// With longer slices than this, refilling would hardly ever happen.
const MOST_STEPS: u64 = 4096;

fn is_machine(stmt: &Stmt, pool: &StackPool) -> bool {
    matches!(stmt, Stmt::Loop { site, .. } if pool.machines.contains(site))
}

/// Whether refilling pays: `body` must run a stack machine, and no other loop that may be long.
pub(super) fn pays(body: &[Stmt], loops: &Loops, pool: &StackPool) -> bool {
    fn is_brief(body: &[Stmt], loops: &Loops, pool: &StackPool) -> bool {
        body.iter().filter(|stmt| !is_machine(stmt, pool)).all(|stmt| {
            match stmt.any(&|inner| is_machine(inner, pool)) {
                true => stmt.bodies().all(|inner| is_brief(inner, loops, pool)),
                false => !stmt.any(&|inner| loops.is_unbounded(inner)),
            }
        })
    }
    body.iter().any(|stmt| stmt.any(&|inner| is_machine(inner, pool))) && is_brief(body, loops, pool)
}

/// Rewrites the statements of `code`, which end in the loop over threads.
pub(super) fn refill(code: &mut Builder, loops: &Loops, pool: &StackPool) {
    let mut body = std::mem::take(&mut code.block);
    let around = loops.cost(&body, &|stmt| u64::from(!is_machine(stmt, pool)));
    let mut dissolved = Vec::new();
    if let Some(Stmt::Loop { body, .. }) = body.last_mut() {
        let slice_cost = around.saturating_mul(SLICE_FACTOR);
        Slicer { code, loops, pool, slice_cost, dissolved: &mut dissolved }.visit(body);
    }
    let cut = |stmt: &Stmt| {
        matches!(stmt, Stmt::Loop { label, .. } if dissolved.contains(label)).then_some(Cut::Dissolve)
    };
    let mut split = Split::new(code, body, &cut);
    split.analyse(code, &[]);
    let next = code.variable("next", 0);
    split.write(code, next);
}

struct Slicer<'a> {
    code: &'a mut Builder,
    loops: &'a Loops,
    pool: &'a StackPool,
    slice_cost: u64,
    /// The outermost machines, and the loops around them.
    dissolved: &'a mut Vec<Label>,
}

impl Slicer<'_> {
    fn visit(&mut self, body: &mut [Stmt]) {
        let pool = self.pool;
        for stmt in body.iter_mut().filter(|stmt| stmt.any(&|inner| is_machine(inner, pool))) {
            if let Stmt::Loop { label, .. } = stmt {
                self.dissolved.push(*label);
            }
            let is_machine = is_machine(stmt, pool);
            stmt.bodies_mut()
                .for_each(|inner| if is_machine { self.slice(inner) } else { self.visit(inner) });
        }
    }

    /// Limits the loop of steps, with which a machine's outer loop starts.
    fn slice(&mut self, outer: &mut Vec<Stmt>) {
        let Some(Stmt::Loop { label, body, .. }) = outer.first_mut() else { return };
        let step_cost = self.loops.cost(body, &|_| TYPICAL_ITERATIONS).max(1);
        let steps = self.slice_cost.div_ceil(step_cost).clamp(1, MOST_STEPS) as u32;
        let left = self.code.function.register(Type::U32);
        body.extend(self.code.nested(|code| {
            code.update(left, Op::Sub, 1);
            code.break_when(Op::Eq, left, 0, *label);
        }));
        outer.splice(..0, self.code.nested(|code| code.assign(left, steps.into())));
    }
}
