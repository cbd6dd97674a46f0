//! The contract between a suspended kernel and its host.
//!
//! A suspended kernel runs on *persistent threads* (Aila and Laine, "Understanding the Efficiency of Ray Traversal on
//! GPUs", 2009): a fixed number of invocations, each of which runs many of the kernel's own threads, one after another.
//!
//! What must outlast a dispatch is kept in one buffer, the *state*. It holds a [`StateHeader`], then the words that each
//! persistent thread saves, and then the chunks of the stacks. Only the header needs values before the first dispatch.

use crate::ir::{Type, Value};

/// The uniform words that a host sets for each dispatch, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// The fuel that each persistent thread may burn, from 1 to 2³⁰. It makes progress however little that is.
    Fuel,
    /// 1 in a launch's first dispatch, which must run every persistent thread, and 0 in the others.
    Fresh,
    /// The number of persistent threads in the launch, which is whole workgroups.
    PersistentThreads,
    /// The first persistent thread that this dispatch runs.
    FirstPersistentThread,
    /// The first of the kernel's own threads in the launch.
    FirstThread,
    /// The number of the kernel's own threads in the launch, at most 2³¹.
    Threads,
    /// The words of the state that may be used. A stack that has been given words past them waits for more.
    Capacity,
    /// The most that the capacity can become. A stack that needs more overflows.
    StateLimit,
    /// The words that one stack may have in the state.
    StackLimit,
}

impl Control {
    /// The number of controls.
    pub const WORDS: usize = Self::StackLimit as usize + 1;

    /// The control's value in a kernel whose controls start at the uniform word `first`.
    pub(super) fn value(self, first: u32) -> Value {
        Value::Uniform(Type::U32, first + self as u32)
    }
}

/// The first words of the state. A host writes them before each dispatch, and reads them back after it.
#[derive(Clone, Debug)]
pub struct StateHeader(pub [u32; Self::WORDS]);

impl StateHeader {
    /// The words in the header.
    pub const WORDS: usize = 5 * Self::COUNT_WORDS as usize;

    /// Each count is the sum of this many words, so that a warp's additions travel as one request.
    pub(super) const COUNT_WORDS: u32 = 32;
    /// Where the count of the persistent threads that were suspended starts.
    pub const SUSPENDED: u32 = 0;
    /// Where the count of the kernel's threads that finished starts.
    pub const FINISHED: u32 = Self::COUNT_WORDS;
    /// The word that holds [`Self::next_thread`].
    pub(super) const NEXT_THREAD: u32 = 2 * Self::COUNT_WORDS;
    /// The word that holds [`Self::used`].
    pub const USED: u32 = 3 * Self::COUNT_WORDS;
    /// The word that is set once any persistent thread has been suspended. Those that have not started by then skip the
    /// dispatch, since they would make it longer while most of the GPU had nothing to do.
    pub const OVER: u32 = 4 * Self::COUNT_WORDS;

    /// The header for the start of a launch, whose stacks are to begin at the word `used` of the state.
    pub fn new(used: u32) -> Self {
        let mut header = Self([0; Self::WORDS]);
        header.set_used(used);
        header
    }

    /// The first of the kernel's threads that no persistent thread has fetched.
    pub fn next_thread(&self) -> u32 {
        self.0[Self::NEXT_THREAD as usize]
    }

    /// The end of the words of the state that have been given out.
    pub fn used(&self) -> u32 {
        self.0[Self::USED as usize]
    }

    /// Frees the words of the state from `used` on. No stack may still need them.
    pub fn set_used(&mut self, used: u32) {
        self.0[Self::USED as usize] = used;
    }

    /// Returns how many persistent threads were suspended and how many of the kernel's threads finished, and resets the
    /// header for the next dispatch.
    pub fn take_counts(&mut self) -> [u32; 2] {
        self.0[Self::OVER as usize] = 0;
        [Self::SUSPENDED, Self::FINISHED].map(|first| {
            self.0[first as usize..][..Self::COUNT_WORDS as usize].iter_mut().map(std::mem::take).sum()
        })
    }
}
