//! What the caller of the recursion pass provides for stacks, and what it learns about them in return.

use crate::ir::{MemoryId, SiteId};

/// Where the stacks of a kernel keep their frames.
pub(in crate::passes) enum StackStorage<'a> {
    /// Each stack is a private array for this many frames.
    Fixed(u32),
    /// Each stack spills into the [state](crate::passes::state) of a suspended launch.
    Growing(&'a mut StackPool),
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
    /// The pass adds the site of each stack machine's loop.
    pub machines: Vec<SiteId>,
    /// The pass adds the site of each loop that waits for the host to enlarge the state.
    pub waits: Vec<SiteId>,
}
