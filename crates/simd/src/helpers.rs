//! The Rust functions that machine code calls, and how Rust calls it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use raywarp_compiler::ir::{AtomicOp, Op, Type};
use raywarp_kernel::Gang;

/// The part of the frame through which a helper gets and gives values.
#[repr(C, align(64))]
pub struct Exchange {
    pub inputs: [[u32; Gang::LANES]; Gang::MAX_WORDS],
    pub outputs: [[u32; Gang::LANES]; Gang::MAX_WORDS],
}

impl Exchange {
    /// Computes one output from the first three inputs, for each lane in `mask`.
    fn map(&mut self, mask: u32, mut compute: impl FnMut([u32; 3]) -> u32) {
        let mut gang = Gang { lanes: mask, inputs: &self.inputs, outputs: &mut self.outputs };
        gang.each_lane().for_each(|lane| gang.output(lane, compute(gang.input(lane))));
    }

    /// Applies `op` to the cell at each lane's offset, which is its first input.
    fn apply<'a>(&mut self, mask: u32, op: AtomicOp, cell: impl Fn(u32) -> &'a AtomicU32) {
        let Some(&first) = self.inputs[0].get(mask.trailing_zeros() as usize) else { return };
        if op == AtomicOp::Census {
            cell(first).fetch_max(mask.count_ones(), Relaxed);
            self.outputs[0].fill(0);
            self.outputs[0][mask.trailing_zeros() as usize] = mask.count_ones();
            return;
        }
        // Threads that take tickets from one counter need only one locked instruction between them.
        let (mut total, mut others) = (0u32, 0);
        for lane in 0..Gang::LANES {
            let is_active = (mask >> lane & 1).wrapping_neg();
            self.outputs[0][lane] = total;
            total = total.wrapping_add(self.inputs[1][lane] & is_active);
            others |= (self.inputs[0][lane] ^ first) & is_active;
        }
        if op == AtomicOp::Add && others == 0 {
            let old = cell(first).fetch_add(total, Relaxed);
            return self.outputs[0].iter_mut().for_each(|before| *before = before.wrapping_add(old));
        }
        self.map(mask, |[offset, a, b]| match op {
            AtomicOp::Load => cell(offset).load(Relaxed),
            AtomicOp::Add => cell(offset).fetch_add(a, Relaxed),
            _ => cell(offset).update(Relaxed, Relaxed, |old| op.evaluate(old, [a, b])),
        });
    }
}

/// Declares everything with one calling convention, whatever the operating system's.
macro_rules! with_convention {
    ($abi:literal) => {
        /// Takes the frame's shared part, the pair's own, and where in the code to go on. Returns 0 at the end,
        /// one more than the site of a check that failed, or the number of a pause above `PAUSED`.
        pub type Entry = unsafe extern $abi fn(*mut u32, *mut u32, *const u8) -> u32;

        /// Applies the operation at position `op` of [`Op::ALL`].
        pub extern $abi fn float(exchange: &mut Exchange, mask: u32, op: u32) {
            exchange.map(mask, |operands| Op::ALL[op as usize].evaluate(Type::F32, Type::F32, operands).unwrap_or(0));
        }

        /// Applies the operation at position `op` of [`AtomicOp::ALL`].
        ///
        /// # Safety
        /// The first input of each lane in `mask` is an offset into the memory at `cells`, or into its padding.
        pub unsafe extern $abi fn atomic(exchange: &mut Exchange, mask: u32, op: u32, cells: *const AtomicU32) {
            // SAFETY: the caller's promise.
            exchange.apply(mask, AtomicOp::ALL[op as usize], |offset| unsafe { &*cells.add(offset as usize) });
        }
    };
}

#[cfg(target_arch = "x86_64")]
with_convention!("sysv64");
#[cfg(not(target_arch = "x86_64"))]
with_convention!("C");
