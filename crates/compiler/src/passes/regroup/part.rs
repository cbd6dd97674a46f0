//! How a host tells a schedule which threads to run.

use crate::ir::{Type, Value};

/// The uniform words that say which of a launch's threads a schedule is to run, in their order. They follow the
/// kernel's own.
///
/// Threads are taken in *runs* of [`Self::RUN`], and runs in blocks. Block `i * Stride % Blocks` comes `i`th, so
/// any stretch of that order can be an even sample of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The launch's last thread. Any threads that the order has past it do nothing.
    LastThread,
    /// The base-2 logarithm of the runs in a block.
    BlockShift,
    /// The number of blocks, at most 65,536.
    Blocks,
    /// The step between blocks. It is at most `Blocks`, and has no factor in common with it.
    Stride,
    /// The run of the order at which the part starts.
    FirstRun,
    /// The threads in the part, at most 2³¹.
    Threads,
    /// The threads that each work counter hands out, or the slots of a wavefront.
    Share,
    /// How many work counters hand out a whole share. Those after them hand out [less](Self::TAPER), so that all cores
    /// end together.
    WholeShares,
    /// The words that may be given out of the buffer of [frames](super::Regrouping::frame_words), at most 2³⁰.
    FrameWords,
    /// The words that one stack may have in that buffer.
    StackLimit,
    /// [`Thresholds::refill`](crate::passes::Thresholds::refill).
    Refill,
    /// [`Thresholds::postpone`](crate::passes::Thresholds::postpone).
    Postpone,
}

impl Part {
    /// The number of these words.
    pub const WORDS: usize = Self::Postpone as usize + 1;
    /// A whole share is this many of the smaller ones.
    pub const TAPER: u32 = 4;
    /// The threads in a run.
    pub const RUN: u32 = 64;

    /// The word's value in a kernel whose part starts at the uniform word `first`.
    pub(super) fn value(self, first: u32) -> Value {
        Value::Uniform(Type::U32, first + self as u32)
    }
}
