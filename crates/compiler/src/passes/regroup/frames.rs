//! Regroups within a recursion of any depth. Its frames lie in a buffer, so only the address of the top one moves.
//!
//! The spare frames that a thread leaves go to the next thread of the same persistent thread, or of the same slot.

use super::carried::Carried;
use super::kernel::{Regrouping, holds_regroup};
use super::part::Part;
use crate::ir::{Access, Address, Builder, FunctionId, MemoryId, MemoryKind, Module, Op, Reg, Stmt, Value};
use crate::passes::calls::{CallGroup, groups_of};
use crate::passes::emit::word_at;
use crate::passes::recursion::{FramePool, StackStorage, lower_where};

/// `module` with a linked stack for each recursion within which a thread may regroup, unless a frame is too large. Its
/// [`Part`] starts at the uniform word `part`.
pub(super) fn link_stacks(module: &Module, part: u32) -> Option<(Module, FramePool)> {
    let mut module = module.clone();
    let words = groups_of(&module).len() as u32;
    let mut pool = FramePool {
        frames: module.add_buffer("frames", Access::Atomic, 1),
        capacity: Part::FrameWords.value(part),
        stack_limit: Part::StackLimit.value(part),
        spares: module.add_memory("spares", MemoryKind::Private { words }),
        frame_words: Vec::new(),
    };
    lower_where(&mut module, &mut StackStorage::Linked(&mut pool), reaches_regroup).ok()?;
    let fits = pool.frame_words.iter().all(|&words| words <= Carried::MOST_WORDS);
    (fits && module.verify().is_ok()).then_some((module, pool))
}

fn reaches_regroup(module: &Module, group: &CallGroup) -> bool {
    let from_group = Module { entry: FunctionId(group.members[0] as u32), ..module.clone() };
    let reached = from_group.callees_first().into_iter().map(FunctionId::index);
    reached.chain(group.members.iter().copied()).any(|id| holds_regroup(&module.functions[id].body))
}

/// The lists of spare frames, in the module of one schedule.
pub(super) struct Spares {
    frames: MemoryId,
    /// Where a thread keeps the address of the first frame of each list, and how many lists there are.
    own: Address,
    count: u32,
    /// The word of the buffer after which each slot keeps those addresses.
    parked: Value,
}

impl Regrouping {
    /// The spares of `module`, which is the kernel with a schedule's buffers added, if it has linked stacks.
    pub(super) fn spares(&self, module: &Module) -> Option<Spares> {
        let (pool, _) = self.linked.as_ref()?;
        let added_buffers = (module.memories.len() - self.module.memories.len()) as u32;
        let own = word_at(MemoryId(pool.spares.0 + added_buffers), 0, 0);
        Some(Spares { frames: pool.frames, own, count: pool.frame_words.len() as u32, parked: pool.capacity })
    }
}

impl Spares {
    /// Appends the code that leaves a persistent thread with no spare frames.
    pub fn clear(&self, code: &mut Builder) {
        (0..self.count).for_each(|offset| code.store_word(Address { offset, ..self.own }, 0));
    }

    /// Appends the code with which a new thread takes the spares of its `slot`.
    pub fn inherit(&self, code: &mut Builder, slot: Reg) {
        let from = self.of_slot(code, slot);
        self.copy(code, from, self.own);
    }

    /// Appends the code with which a thread that ends leaves its spares in its `slot`.
    pub fn leave(&self, code: &mut Builder, slot: Reg) {
        let to = self.of_slot(code, slot);
        self.copy(code, self.own, to);
    }

    fn of_slot(&self, code: &mut Builder, slot: Reg) -> Address {
        let offset = code.binary(Op::Mul, slot, self.count);
        word_at(self.frames, code.binary(Op::Add, self.parked, offset), 1)
    }

    fn copy(&self, code: &mut Builder, from: Address, to: Address) {
        if self.count > 0 {
            let values = code.load_words(from, self.count);
            code.block.push(Stmt::Store { to, values });
        }
    }
}
