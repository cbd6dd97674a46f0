//! The Rust functions that machine code calls, and how Rust calls it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use raywarp_compiler::ir::{AtomicOp, Op, Type};
use raywarp_kernel::{Gang, GangFunctions};

use crate::LANES;

/// The part of the frame through which a helper gets and gives values.
#[repr(C, align(64))]
pub struct Exchange {
    pub inputs: [[u32; LANES]; Gang::MAX_WORDS],
    pub outputs: [[u32; LANES]; Gang::MAX_WORDS],
}

impl Exchange {
    /// Computes one output from the first three inputs, for each lane in `mask`.
    fn map(&mut self, mask: u32, mut compute: impl FnMut([u32; 3]) -> u32) {
        let mut gang = Gang { lanes: mask, inputs: &self.inputs, outputs: &mut self.outputs };
        gang.each_lane().for_each(|lane| gang.output(lane, compute(gang.input(lane))));
    }
}

/// The native functions of a launch.
pub struct Natives<'a> {
    pub functions: &'a [&'a dyn GangFunctions],
    /// A panic cannot unwind through machine code, so it waits here.
    pub panic: Option<Box<dyn Any + Send>>,
}

/// Declares everything with one calling convention, whatever the operating system's. A helper returns 0 for
/// the gang to go on.
macro_rules! with_convention {
    ($abi:literal) => {
        /// Takes the frame. Returns 0, or one more than the site of a check that failed, or 1 after a panic.
        pub type Entry = unsafe extern $abi fn(*mut u32, &mut Natives) -> u32;

        /// Applies the operation at position `op` of [`Op::ALL`].
        pub extern $abi fn float(exchange: &mut Exchange, mask: u32, op: u32) -> u32 {
            exchange.map(mask, |operands| Op::ALL[op as usize].evaluate(Type::F32, Type::F32, operands).unwrap_or(0));
            0
        }

        /// Applies the operation at position `op` of [`AtomicOp::ALL`].
        ///
        /// # Safety
        /// The first input of each lane in `mask` is an offset into the memory at `cells`, or into its padding.
        pub unsafe extern $abi fn atomic(exchange: &mut Exchange, mask: u32, op: u32, cells: *const AtomicU32) -> u32 {
            // SAFETY: the caller's promise.
            exchange.map(mask, |[offset, a, b]| apply(AtomicOp::ALL[op as usize], unsafe { &*cells.add(offset as usize) }, [a, b]));
            0
        }

        /// `operation` has the native's position above a byte for the function, and `sizes` the number of
        /// outputs above a byte for that of the inputs.
        pub extern $abi fn native(exchange: &mut Exchange, mask: u32, operation: u32, natives: &mut Natives, sizes: u32) -> u32 {
            let call = || {
                let (inputs, outputs) = (&exchange.inputs[..sizes as usize & 0xff], &mut exchange.outputs[..sizes as usize >> 8]);
                natives.functions[operation as usize >> 8].call(operation & 0xff, &mut Gang { lanes: mask, inputs, outputs });
            };
            natives.panic = catch_unwind(AssertUnwindSafe(call)).err();
            natives.panic.is_some().into()
        }
    };
}

#[cfg(target_arch = "x86_64")]
with_convention!("sysv64");
#[cfg(not(target_arch = "x86_64"))]
with_convention!("C");

fn apply(op: AtomicOp, cell: &AtomicU32, operands: [u32; 2]) -> u32 {
    match op {
        AtomicOp::Load => cell.load(Relaxed),
        AtomicOp::Add => cell.fetch_add(operands[0], Relaxed),
        _ => cell.update(Relaxed, Relaxed, |old| op.evaluate(old, operands)),
    }
}

pub fn has_population_count() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512vpopcntdq");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
