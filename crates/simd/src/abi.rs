//! The interface between Rust and machine code: how Rust enters it, how it exits, and the Rust functions that
//! it calls.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use raywarp_compiler::ir::{AtomicOp, CellType, Op, SiteId, Type};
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

const CELL_TYPES: [CellType; 5] = [CellType::U32, CellType::I32, CellType::F32, CellType::U64, CellType::I64];

/// The word by which machine code names an atomic operation.
pub(crate) fn atomic_word(op: AtomicOp, cell: CellType) -> u32 {
    let cell = CELL_TYPES.iter().take_while(|&&other| other != cell).count();
    op as u32 | (cell as u32) << 8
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

    /// Like [`Self::atomic`], for cells of two words. `cell` is also given the offset after each lane's.
    ///
    /// Rust forbids atomics of two sizes on one word, which a kernel could mix, so these take a lock instead.
    fn wide_atomic<'a>(
        &mut self,
        lanes: u32,
        op: AtomicOp,
        ty: CellType,
        cell: impl Fn(u32) -> &'a AtomicU32,
    ) {
        /// Each lock has a cache line of its own.
        #[repr(align(64))]
        struct Lock(Mutex<()>);
        static LOCKS: [Lock; 256] = [const { Lock(Mutex::new(())) }; 256];

        let mut gang = Gang { lanes, inputs: &self.arguments, outputs: &mut self.results };
        gang.each_lane().for_each(|lane| {
            let (offset, operands): (u32, [[u32; 2]; 2]) = gang.input(lane);
            let join = |[low, high]: [u32; 2]| u64::from(low) | u64::from(high) << 32;
            let split = |value: u64| [value as u32, (value >> 32) as u32];
            let (words, operands) = ([cell(offset), cell(offset + 1)], operands.map(join));
            let Lock(lock) = &LOCKS[std::ptr::from_ref(words[0]).addr() / 8 % LOCKS.len()];
            let _guard = lock.lock().unwrap_or_else(PoisonError::into_inner);
            let old = join(words.map(|word| word.load(Relaxed)));
            let new = op.evaluate(ty, old, operands);
            if new != old {
                words.into_iter().zip(split(new)).for_each(|(word, half)| word.store(half, Relaxed));
            }
            gang.output(lane, split(op.result(old, operands)));
        });
    }

    /// Applies `op` for each lane with a bit in `lanes`. The first argument is the offset of the lane's cell,
    /// and `cell` is given the offsets of those lanes only.
    fn atomic<'a>(&mut self, lanes: u32, op: AtomicOp, ty: CellType, cell: impl Fn(u32) -> &'a AtomicU32) {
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
        let adds_words = op == AtomicOp::Add && ty != CellType::F32;
        if adds_words && differing_bits == 0 {
            let old = cell(first_offset).fetch_add(total, Relaxed);
            return self.results[0].iter_mut().for_each(|prefix| *prefix = prefix.wrapping_add(old));
        }
        self.for_each_lane(lanes, |[offset, a, b]| match op {
            AtomicOp::Load => cell(offset).load(Relaxed),
            _ if adds_words => cell(offset).fetch_add(a, Relaxed),
            _ => cell(offset)
                .update(Relaxed, Relaxed, |old| op.evaluate(ty, old.into(), [a, b].map(u64::from)) as u32),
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

        /// Implements [`Callee::Atomic`](crate::vector::Callee::Atomic), for the operation that [`atomic_word`] gave.
        ///
        /// # Safety
        /// `cells` is the [address](crate::Memory::address) of a memory that is borrowed for the whole call.
        /// For each of the `lanes`, the first argument is the offset of a word of that memory or of its
        /// padding, and so is the offset after it.
        pub(crate) unsafe extern $convention fn atomic(
            exchange: &mut Exchange,
            lanes: u32,
            op: u32,
            cells: *const AtomicU32,
        ) {
            // SAFETY: `cell` gets only the offsets of `lanes` and those after them, which the caller promises
            // are in the memory's mapping.
            // While a memory is borrowed, all access to it is atomic.
            let cell = |offset: u32| unsafe { &*cells.add(offset as usize) };
            let (op, ty) = (AtomicOp::ALL[op as usize & 0xff], CELL_TYPES[op as usize >> 8]);
            if ty.is_wide() { exchange.wide_atomic(lanes, op, ty, cell) } else { exchange.atomic(lanes, op, ty, cell) }
        }
    };
}

#[cfg(target_arch = "x86_64")]
with_convention!("sysv64");
#[cfg(not(target_arch = "x86_64"))]
with_convention!("C");
