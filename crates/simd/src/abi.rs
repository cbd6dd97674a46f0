//! The interface between Rust and machine code: how Rust enters it, how it exits, and the Rust functions that
//! it calls.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use raywarp_compiler::ir::{AtomicOp, Op, SiteId, Type};
use raywarp_kernel::Gang;

/// Why machine code returned.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Exit {
    /// The pair's threads have ended.
    Finished,
    /// The check at this site failed.
    Failed(SiteId),
    /// The pair waits at the [`Pause`](crate::backend::Pause) with this index.
    Paused(usize),
    /// The launch was cancelled.
    Cancelled,
}

impl Exit {
    const FIRST_PAUSE: u32 = 1 << 31;

    /// The word that an [`Entry`] returns for this exit.
    pub fn to_word(self) -> u32 {
        match self {
            Self::Finished => 0,
            Self::Failed(site) => site.0 + 1,
            Self::Paused(pause) => Self::FIRST_PAUSE + pause as u32,
            Self::Cancelled => u32::MAX,
        }
    }

    pub fn from_word(word: u32) -> Self {
        match word {
            0 => Self::Finished,
            1..Self::FIRST_PAUSE => Self::Failed(SiteId(word - 1)),
            u32::MAX => Self::Cancelled,
            Self::FIRST_PAUSE.. => Self::Paused((word - Self::FIRST_PAUSE) as usize),
        }
    }
}

/// The part of a gang's header that holds the arguments and the results of a call, each with a word for every
/// lane.
#[repr(C, align(64))]
pub(crate) struct Exchange {
    pub arguments: [[u32; Gang::LANES]; Gang::MAX_WORDS],
    pub results: [[u32; Gang::LANES]; Gang::MAX_WORDS],
}

impl Exchange {
    /// Computes the first result from the first three arguments, for each lane with a bit in `lanes`.
    fn for_each_lane(&mut self, lanes: u32, mut compute: impl FnMut([u32; 3]) -> u32) {
        let mut gang = Gang { lanes, inputs: &self.arguments, outputs: &mut self.results };
        gang.each_lane().for_each(|lane| gang.output(lane, compute(gang.input(lane))));
    }

    /// Applies `op` for each lane with a bit in `lanes`. The first argument is the offset of the lane's cell,
    /// and `cell` is given the offsets of those lanes only.
    fn atomic<'a>(&mut self, lanes: u32, op: AtomicOp, cell: impl Fn(u32) -> &'a AtomicU32) {
        let first_lane = lanes.trailing_zeros() as usize;
        let Some(&first_offset) = self.arguments[0].get(first_lane) else { return };
        if op == AtomicOp::Census {
            cell(first_offset).fetch_max(lanes.count_ones(), Relaxed);
            self.results[0].fill(0);
            self.results[0][first_lane] = lanes.count_ones();
            return;
        }
        // If all the lanes add to one cell, a prefix sum lets them share one atomic instruction.
        let (mut total, mut differing_bits) = (0u32, 0);
        for lane in 0..Gang::LANES {
            let if_active = (lanes >> lane & 1).wrapping_neg();
            self.results[0][lane] = total;
            total = total.wrapping_add(self.arguments[1][lane] & if_active);
            differing_bits |= (self.arguments[0][lane] ^ first_offset) & if_active;
        }
        if op == AtomicOp::Add && differing_bits == 0 {
            let old = cell(first_offset).fetch_add(total, Relaxed);
            return self.results[0].iter_mut().for_each(|prefix| *prefix = prefix.wrapping_add(old));
        }
        self.for_each_lane(lanes, |[offset, a, b]| match op {
            AtomicOp::Load => cell(offset).load(Relaxed),
            AtomicOp::Add => cell(offset).fetch_add(a, Relaxed),
            _ => cell(offset).update(Relaxed, Relaxed, |old| {
                op.evaluate(raywarp_compiler::ir::CellType::U32, old.into(), [a, b].map(u64::from)) as u32
            }),
        });
    }
}

/// Declares the functions that cross the interface, with one calling convention for each processor whatever
/// the operating system's is.
macro_rules! with_convention {
    ($convention:literal) => {
        /// A kernel's machine code. It runs a pair of gangs from the address `resume`, with the frame's
        /// `shared` part and the pair's `own`, and returns an [`Exit`] as a word. It reads `cancelled` in
        /// each iteration of a loop.
        pub(crate) type Entry = unsafe extern $convention fn(
            shared: *mut u32,
            own: *mut u32,
            resume: *const u8,
            cancelled: &AtomicBool,
        ) -> u32;

        /// Implements [`Callee::Float`](crate::vector::Callee::Float), for the operation at index `op` of
        /// [`Op::ALL`].
        pub(crate) extern $convention fn float(exchange: &mut Exchange, lanes: u32, op: u32) {
            let op = Op::ALL[op as usize];
            exchange.for_each_lane(lanes, |operands| op.evaluate(Type::F32, Type::F32, operands).unwrap_or(0));
        }

        /// Implements [`Callee::Atomic`](crate::vector::Callee::Atomic), for the operation at index `op` of
        /// [`AtomicOp::ALL`].
        ///
        /// # Safety
        /// `cells` is the [address](crate::Memory::address) of a memory that is borrowed for the whole call.
        /// For each of the `lanes`, the first argument is the offset of a word of that memory or of its
        /// padding.
        pub(crate) unsafe extern $convention fn atomic(
            exchange: &mut Exchange,
            lanes: u32,
            op: u32,
            cells: *const AtomicU32,
        ) {
            // SAFETY: `Exchange::atomic` passes only the offsets of `lanes`, which the caller promises are in
            // the memory's mapping. While a memory is borrowed, all access to it is atomic.
            let cell = |offset: u32| unsafe { &*cells.add(offset as usize) };
            exchange.atomic(lanes, AtomicOp::ALL[op as usize], cell);
        }
    };
}

#[cfg(target_arch = "x86_64")]
with_convention!("sysv64");
#[cfg(not(target_arch = "x86_64"))]
with_convention!("C");
