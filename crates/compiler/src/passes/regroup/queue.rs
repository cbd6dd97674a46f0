//! The kernel that fills the queue of a wavefront's [stage](super::Stage).
//!
//! Each workgroup sorts the waiting slots of one tile by key, by counting, and appends them. A tile of thousands
//! leaves few warps with mixed keys, keeps a stage's accesses close together, and needs one atomic addition in a
//! buffer where a sort of all slots would need two passes.

use super::kernel::{KEYS, Regrouping, finish};
use super::part::Part;
use super::wavefront::{Buffers, Staging, Wavefront};
use crate::ir::{Builder, MemoryKind, Module, Op, Stmt, Value};
use crate::passes::emit::word_at;
use crate::passes::error::CutError;

/// The drain runs once a part has at most one unfinished thread for every so many slots.
const DRAINED_SHARE: u32 = 8;

/// The slots that join a queue.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Waiting {
    /// Those that wait for its stage, by their keys.
    ForStage,
    /// All that hold a thread, by their stages, if those are the last few of the part.
    Last,
}

impl Regrouping {
    /// The sort for `stage` of `stages`, which asks for at most `most_threads` to run that stage. It also clears the queue's length
    /// and dispatch for the stage after.
    pub(super) fn sort(
        &self,
        mut module: Module,
        buffers: &Buffers,
        [stage, stages]: [u32; 2],
        waiting: Waiting,
        most_threads: u32,
        Staging { workgroup_size, sorters, .. }: Staging,
    ) -> Result<Module, CutError> {
        let counts = module.add_memory("counts", MemoryKind::Workgroup { words: KEYS, atomic: true });
        module.workgroup_size = Some(sorters);
        let (mut code, index) =
            Builder::entry(&format!("{} (sort)", module.functions[module.entry.index()].name));
        let length = |stage| word_at(buffers.header, 0, Wavefront::FIRST_LENGTH_WORD + stage);
        let dispatch = |stage, word| word_at(buffers.dispatches, 0, stage * Wavefront::DISPATCH_WORDS + word);
        code.when(Op::Eq, index, 0, |code| {
            let following = (stage + 1) % stages;
            code.store_word(length(following), 0);
            code.store_word(word_at(buffers.header, 0, Wavefront::TAKEN_WORD), 0);
            code.store_word(dispatch(following, 0), 0);
            code.block.push(Stmt::Store { to: dispatch(stage, 1), values: vec![Value::u32(1); 2] });
        });

        let is_due = if stage == 0 {
            let started = code.load_word(word_at(buffers.header, 0, Wavefront::STARTED_WORD));
            code.binary(Op::Lt, started, self.word(Part::Threads))
        } else {
            let finished = code.load_word(word_at(buffers.header, 0, Wavefront::FINISHED_WORD));
            let unfinished = code.binary(Op::Sub, self.word(Part::Threads), finished);
            let most = match waiting {
                Waiting::ForStage => Value::u32(u32::MAX),
                Waiting::Last => code.binary(Op::Div, buffers.count, DRAINED_SHARE),
            };
            // With none unfinished, this wraps around.
            let others = code.binary(Op::Sub, unfinished, 1);
            code.binary(Op::Lt, others, most)
        };
        let end = code.op(Op::Select, &[is_due, buffers.count, 0.into()]);
        let local_index = code.binary(Op::Rem, index, sorters);
        let first = code.binary(Op::Sub, index, local_index);
        let first = code.binary(Op::Mul, first, Wavefront::SLOTS_A_SORTER);
        let first = code.binary(Op::Add, first, local_index);
        // Each slot with its key, which is out of range unless it waits for this stage.
        let slots = Vec::from_iter((0..Wavefront::SLOTS_A_SORTER).map(|step| {
            let slot = code.binary(Op::Add, first, step * sorters);
            let exists = code.binary(Op::Lt, slot, end);
            let safe = code.op(Op::Select, &[exists, slot, 0.into()]);
            let mark = code.load_word(word_at(buffers.marks, safe, 0));
            let key = match waiting {
                Waiting::ForStage => code.binary(Op::Sub, mark, stage * KEYS),
                Waiting::Last => {
                    let (waits_for, is_free) =
                        (code.binary(Op::Div, mark, KEYS), code.binary(Op::Eq, mark, 0));
                    let key = code.binary(Op::And, waits_for, KEYS - 1);
                    code.op(Op::Select, &[is_free, KEYS.into(), key])
                }
            };
            (slot, code.op(Op::Select, &[exists, key, KEYS.into()]))
        }));

        code.when(Op::Eq, local_index, 0, |code| {
            code.block
                .push(Stmt::Store { to: word_at(counts, 0, 0), values: vec![Value::u32(0); KEYS as usize] });
        });
        code.block.push(Stmt::Barrier(self.site));
        for &(_, key) in &slots {
            code.when(Op::Lt, key, KEYS, |code| _ = code.atomic_add(word_at(counts, key, 0), 1));
        }
        code.block.push(Stmt::Barrier(self.site));
        code.when(Op::Eq, local_index, 0, |code| {
            let sizes = code.load_words(word_at(counts, 0, 0), KEYS);
            let total = sizes.iter().fold(Value::u32(0), |sum, &size| code.binary(Op::Add, sum, size));
            let (mut starts, start) = (Vec::new(), code.atomic_add(length(stage), total));
            let end = sizes.into_iter().fold(start, |start, size| {
                starts.push(start);
                code.binary(Op::Add, start, size)
            });
            code.block.push(Stmt::Store { to: word_at(counts, 0, 0), values: starts });
            let [before, after] = [start, end].map(|length| {
                let threads = code.binary(Op::Min, length, most_threads);
                let padded = code.binary(Op::Add, threads, workgroup_size - 1);
                code.binary(Op::Div, padded, workgroup_size)
            });
            let groups = code.binary(Op::Sub, after, before);
            [0, 3].into_iter().for_each(|word| _ = code.atomic_add(dispatch(stage, word), groups));
        });
        code.block.push(Stmt::Barrier(self.site));
        for (slot, key) in slots {
            code.when(Op::Lt, key, KEYS, |code| {
                let position = code.atomic_add(word_at(counts, key, 0), 1);
                let word = code.binary(Op::Add, buffers.count, position);
                code.store_word(word_at(buffers.marks, word, 0), slot);
            });
        }
        finish(module, code)
    }
}
