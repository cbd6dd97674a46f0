//! The single and the sorted schedule: one megakernel, whose persistent threads run the kernel's threads one after
//! another.
//!
//! Each loop that holds a regroup is dissolved in the loop over threads. So a *turn* goes once through the kernel's
//! code, from top to bottom, and each persistent thread takes part from where its work stands. One that finishes a
//! thread in one turn starts another in the next, and waits for no neighbour.

use super::kernel::{Regrouping, finish, holds_regroup};
use super::part::Part;
use super::swap::{Swapping, swap_at_regroups};
use crate::ir::{Access, Builder, Memory, MemoryId, MemoryKind, Module, Op, Stmt, Value, walk};
use crate::passes::emit::{expand, word_at};
use crate::passes::error::CutError;
use crate::passes::split::{Cut, Split};
use crate::passes::votes::Votes;

impl Regrouping {
    /// The words between two work counters, which keep each in a cache line of its own.
    pub const COUNTER_WORDS: u32 = 32;

    /// The buffer of counters in a module that [`Self::in_turns`] made.
    pub fn counters(turns: &Module) -> MemoryId {
        let is_buffer = |memory: &Memory| matches!(memory.kind, MemoryKind::Buffer { .. });
        MemoryId(turns.memories.iter().rposition(is_buffer).unwrap_or(0) as u32)
    }

    /// The single schedule, or with `votes` the voted one, or with `swapping` the sorted one. The new module's threads are persistent threads.
    ///
    /// They take the kernel's threads from a work counter, in a new buffer after the others that must start as zeros.
    /// With `per_counter`, each run of that many persistent threads has a counter of its own, which hands out
    /// [`Part::Share`] threads. A workgroup that swaps must share one counter.
    pub fn in_turns(
        &self,
        per_counter: Option<u32>,
        swapping: Option<Swapping>,
        votes: Votes,
    ) -> Result<Module, CutError> {
        let mut module = match (&self.linked, swapping) {
            (Some((_, unmoved)), None) => unmoved.clone(),
            _ => self.module.clone(),
        };
        let mut voting = Self::voting(&mut module, votes);
        let counters = module.add_buffer("counters", Access::Atomic, 1);
        module.memories[counters.index()].is_scratch = true;
        let kernel = module.functions[module.entry.index()].clone();
        let (mut code, persistent) = Builder::entry(&kernel.name);
        swapping.and_then(|_| self.spares(&module)).inspect(|spares| spares.clear(&mut code));
        let (mut turns, mut dissolved) = (None, Vec::new());

        let mut body = code.nested(|code| {
            code.repeat(self.site, |code, label| {
                turns = Some(label);
                let (number, first, count) = match per_counter {
                    None => (Value::u32(0), Value::u32(0), self.word(Part::Threads)),
                    Some(per_counter) => {
                        let number = code.binary(Op::Div, persistent, per_counter);
                        let (first, count) = self.share(code, number);
                        (number, first, count)
                    }
                };
                let counter = code.binary(Op::Mul, number, Self::COUNTER_WORDS);
                let taken = code.atomic_add(word_at(counters, counter, 0), 1);
                code.when(Op::Le, count, taken, |code| match swapping {
                    // The persistent thread idles here, and still comes to the barriers.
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
        // Each swap costs the whole workgroup in every turn, so where some keys vary there is none for a constant key.
        let varies = |stmt: &Stmt| matches!(stmt, Stmt::Regroup { key: Value::Reg(_), .. });
        let some_vary = body.iter().any(|stmt| stmt.any(&varies));
        let swaps = |stmt: &Stmt| swapping.is_some() && (varies(stmt) || !some_vary);
        expand(&mut body, |stmt| (stmt.is_regroup() && !swaps(stmt)).then(Vec::new));

        voting.iter_mut().for_each(|voting| voting.mark(&mut module, &mut code, &mut body));
        let cut = |stmt: &Stmt| match stmt {
            Stmt::Loop { label, .. } if dissolved.contains(label) => Some(Cut::Dissolve),
            Stmt::Regroup { .. } => Some(Cut::After),
            _ => voting.as_ref()?.cut(stmt),
        };
        let mut split = Split::new(&mut code, body, &cut);
        split.analyse(&code, &[persistent]);
        let next = code.variable("next", 0);
        if let Some(swapping) = swapping {
            swap_at_regroups(&mut module, &mut code, &mut split, swapping, [persistent, next], self.site);
        }
        match voting {
            Some(voting) => voting.write(&mut code, split, next, self.thresholds()),
            None => split.write(&mut code, next),
        }
        finish(module, code)
    }

    /// The position of the first thread that the work counter with this number hands out, and how many it hands out.
    fn share(&self, code: &mut Builder, counter: Value) -> (Value, Value) {
        let small = code.binary(Op::Div, self.word(Part::Share), Part::TAPER);
        let next = code.binary(Op::Add, counter, 1);
        let [first, end] = [counter, next].map(|shares| {
            let whole = code.binary(Op::Min, shares, self.word(Part::WholeShares));
            let more = code.binary(Op::Mul, whole, Part::TAPER - 1);
            let parts = code.binary(Op::Add, shares, more);
            code.binary(Op::Mul, parts, small)
        });
        let end = code.binary(Op::Min, end, self.word(Part::Threads));
        (first, code.binary(Op::Sub, end, first))
    }
}
