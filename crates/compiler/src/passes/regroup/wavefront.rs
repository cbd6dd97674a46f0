//! The modules of the wavefront schedule, and the buffers that they share with each other and with a host.

use crate::ir::{MemoryId, Module, Site, Value};

/// The wavefront schedule. A host runs each stage in turn, again and again, until every thread has finished.
///
/// All its modules take the same arguments: the kernel's, a [`Part`](super::Part) whose share is the number of slots, the
/// buffer of [frames](super::Regrouping::frame_words) if there is one, and four more buffers.
///
/// | Buffer | Words | At the start of a part |
/// |---|---|---|
/// | The header | [`Self::FIRST_LENGTH_WORD`], and one for each stage | Zeros |
/// | The dispatches | [`Self::DISPATCH_WORDS`] for each stage | Zeros |
/// | Marks and the queue | Two for each slot | Zeros, or as a finished part left them |
/// | The slots | [`Self::slot_words`] for each, in elements of four | Anything |
///
/// A slot is in the queue at most once, so the queue cannot overflow.
#[derive(Debug)]
pub struct Wavefront {
    /// The stages. The first starts new threads in free slots.
    pub stages: Vec<Stage>,
    /// The words in a slot, a multiple of four.
    pub slot_words: u32,
}

/// How a wavefront is laid out on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Staging {
    /// The threads in a workgroup of a stage.
    pub workgroup_size: u32,
    /// The threads in a workgroup of a sort.
    pub sorters: u32,
    /// Enough threads to fill the device. A stage whose lanes vote asks for no more.
    pub persistent_threads: u32,
    /// Whether the last stage is a [drain](Start::Drain).
    pub has_drain: bool,
}

/// Where a stage takes its threads up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// At their start, in free slots.
    Thread,
    /// After this regroup.
    Regroup(Site),
    /// Wherever they wait, once so few of a part's threads are left that the other stages could not fill a device. The stage
    /// runs them to their ends.
    Drain,
}

/// The code from a thread's start or from one regroup, to the next regroups or the thread's end.
#[derive(Debug)]
pub struct Stage {
    /// Where it starts.
    pub start: Start,
    /// The kernel that fills the stage's queue. It takes a thread for every [`Wavefront::SLOTS_A_SORTER`] slots, in
    /// whole workgroups.
    pub sort: Module,
    /// The stage itself. It takes a thread for each entry of the queue, and further threads do nothing.
    pub run: Module,
}

impl Wavefront {
    /// The word of the header that counts the threads that were started, and may go past the part's.
    pub(super) const STARTED_WORD: u32 = 0;
    /// The word of the header that counts the entries that persistent threads have taken from the queue.
    pub(super) const TAKEN_WORD: u32 = 16;
    /// The word of the header that counts the threads that have finished.
    pub const FINISHED_WORD: u32 = 32;
    /// The word of the header with the length of the first stage's queue, after its sort. The lengths of the other
    /// queues follow.
    pub const FIRST_LENGTH_WORD: u32 = 64;
    /// The words of a stage's indirect dispatch: its workgroups along three axes, and then the total of its workgroups
    /// so far.
    pub const DISPATCH_WORDS: u32 = 4;
    /// The slots that one thread of a sort looks at.
    pub const SLOTS_A_SORTER: u32 = 16;
}

/// The buffers of a [`Wavefront`].
pub(super) struct Buffers {
    pub header: MemoryId,
    pub dispatches: MemoryId,
    /// Each slot's mark, which is its next stage times [`KEYS`](super::kernel::KEYS) plus its key, and then the queue.
    pub marks: MemoryId,
    /// Rows of four words. The same row of all slots lies together, so that neighbours' accesses coalesce.
    pub slots: MemoryId,
    /// The number of slots.
    pub count: Value,
}
