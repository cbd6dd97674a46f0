//! One kernel, whose lanes run threads one after another.
//!
//! Each loop that holds a regroup is dissolved in the loop over threads. So a *turn* goes once through the kernel's
//! code, from top to bottom, and each lane takes part from where its thread stands. A lane whose thread ends in one
//! turn starts another in the next, and waits for no neighbour's thread.

use super::swap::{Swapping, swap_at_regroups};
use super::{Part, Regrouping, finish, holds_regroup, is_regroup};
use crate::ir::{Access, Builder, Memory, MemoryId, MemoryKind, Module, Op, Stmt, Value, walk};
use crate::passes::emit::word_at;
use crate::passes::split::{Cut, Split};
use crate::passes::{CutError, expand};

impl Regrouping {
    /// The words between the counters of two teams, which keep each in a cache line of its own.
    pub const COUNTER_WORDS: u32 = 32;

    /// The buffer of counters in a module that [`Self::in_turns`] made.
    pub fn counters(turns: &Module) -> MemoryId {
        let is_buffer = |memory: &Memory| matches!(memory.kind, MemoryKind::Buffer { .. });
        MemoryId(turns.memories.iter().rposition(is_buffer).unwrap_or(0) as u32)
    }

    /// The single schedule, or with `swapping` the sorted one. The new module's threads are lanes.
    ///
    /// Lanes take threads from a counter, in a new buffer after the others that must start as zeros. With a `team`,
    /// each run of that many lanes has a counter of its own, and [`Part::Share`] threads. Lanes that swap must be of
    /// one team.
    pub fn in_turns(&self, team: Option<u32>, swapping: Option<Swapping>) -> Result<Module, CutError> {
        let mut module = self.module.clone();
        let counters = module.add_buffer("counters", Access::Atomic, 1);
        let kernel = module.functions[module.entry.index()].clone();
        let (mut code, lane) = Builder::entry(&kernel.name);
        let (mut turns, mut dissolved) = (None, Vec::new());

        let mut body = code.nested(|code| {
            code.repeat(self.site, |code, label| {
                turns = Some(label);
                let (number, first, count) = match team {
                    None => (Value::u32(0), Value::u32(0), self.word(Part::Threads)),
                    Some(lanes) => {
                        let number = code.binary(Op::Div, lane, lanes);
                        let (first, count) = self.share(code, number);
                        (number, first, count)
                    }
                };
                let counter = code.binary(Op::Mul, number, Self::COUNTER_WORDS);
                let taken = code.atomic_add(word_at(counters, counter, 0), 1);
                code.when(Op::Le, count, taken, |code| match swapping {
                    // The lane idles here, and still comes to the barriers.
                    Some(_) => code.repeat(self.site, |_, idling| dissolved.push(idling)),
                    None => code.block.push(Stmt::Break(label)),
                });
                let position = code.binary(Op::Add, first, taken);
                self.run_thread(code, &kernel, position);
            });
        });
        walk(&body, &mut |stmt| match stmt {
            Stmt::Loop { label, body, .. } if Some(*label) != turns && holds_regroup(body) => {
                dissolved.push(*label)
            }
            _ => {}
        });
        // Each swap costs every lane in every turn, so where some keys vary there is none for a constant key.
        let varies = |stmt: &Stmt| matches!(stmt, Stmt::Regroup { key: Value::Reg(_), .. });
        let some_vary = body.iter().any(|stmt| stmt.any(&varies));
        let swaps = |stmt: &Stmt| swapping.is_some() && (varies(stmt) || !some_vary);
        expand(&mut body, |stmt| (is_regroup(stmt) && !swaps(stmt)).then(Vec::new));

        let cut = |stmt: &Stmt| match stmt {
            Stmt::Loop { label, .. } if dissolved.contains(label) => Some(Cut::Dissolve),
            _ => is_regroup(stmt).then_some(Cut::After),
        };
        let mut split = Split::new(&mut code, body, &cut);
        split.analyse(&code, &[lane]);
        let next = code.variable("next", 0);
        if let Some(swapping) = swapping {
            swap_at_regroups(&mut module, &mut code, &mut split, swapping, [lane, next], self.site);
        }
        split.write(&mut code, next);
        finish(module, code)
    }

    /// The position of the first thread of the team with this number, and how many it has.
    fn share(&self, code: &mut Builder, team: Value) -> (Value, Value) {
        let small = code.binary(Op::Div, self.word(Part::Share), Part::TAPER);
        let next = code.binary(Op::Add, team, 1);
        let [first, end] = [team, next].map(|teams| {
            let whole = code.binary(Op::Min, teams, self.word(Part::WholeShares));
            let more = code.binary(Op::Mul, whole, Part::TAPER - 1);
            let parts = code.binary(Op::Add, teams, more);
            code.binary(Op::Mul, parts, small)
        });
        let end = code.binary(Op::Min, end, self.word(Part::Threads));
        (first, code.binary(Op::Sub, end, first))
    }
}
