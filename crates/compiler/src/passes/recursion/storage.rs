//! What the caller of the recursion pass provides for stacks, and what it learns about them in return.

use crate::ir::{Address, MemoryId, SiteId, Value};
use crate::passes::emit::word_at;

/// Where the stacks of a kernel keep their frames.
pub(in crate::passes) enum StackStorage<'a> {
    /// Each stack is a private array for this many frames.
    Fixed(u32),
    /// Each stack spills into the [state](crate::passes::state) of a suspended launch.
    Growing(&'a mut StackPool),
    /// Each stack is a [list of frames](super::linked) in a buffer.
    Linked(&'a mut FramePool),
}

/// The memory that the linked stacks of one kernel share.
#[derive(Clone, Debug)]
pub(in crate::passes) struct FramePool {
    /// An atomic buffer that starts as zeros. Its first word counts the words after it that have been given out.
    pub frames: MemoryId,
    /// The most words that may be given out, and the most that one stack may take.
    pub capacity: Value,
    pub stack_limit: Value,
    /// A private memory, with for each stack the address of its first spare frame, or 0.
    pub spares: MemoryId,
    /// The pass adds the words in a frame of each stack.
    pub frame_words: Vec<u32>,
}

impl FramePool {
    /// The word of [`Self::spares`] for the next stack.
    pub(super) fn next_spare(&self) -> Address {
        word_at(self.spares, 0, self.frame_words.len() as u32)
    }
}

/// The memory that the growing stacks of one kernel share.
pub(in crate::passes) struct StackPool {
    /// The buffer that holds the launch's state.
    pub state: MemoryId,
    /// The first of the uniform words that hold the [controls](crate::passes::Control).
    pub controls: u32,
    /// A private memory. It holds the persistent thread's index in its workgroup, and then for each stack the address of
    /// its first empty chunk, or 0.
    pub bookkeeping: MemoryId,
    pub workgroup_size: u32,
    /// The words of workgroup memory that each stack may take.
    pub workgroup_words: u32,
    /// The pass adds each stack window that it puts in workgroup memory, with the words in one of its rows.
    pub windows: Vec<(MemoryId, u32)>,
    /// The pass adds the site of each stack machine's loop, unless its lanes should not be refilled.
    pub machines: Vec<SiteId>,
    /// The pass adds the site of each loop that waits for the host to enlarge the state.
    pub waits: Vec<SiteId>,
}
