//! What a processor's back end provides, and the steps from a module to its machine code.

use raywarp_compiler::ir::{MemoryId, Module};

use crate::frame::FrameLayout;
use crate::passes::{self, Allocator, Places, Step};
use crate::vector::{self, Class, Code, Operation, Value, Wait};
use crate::{Error, vectorise};

/// What the steps that all processors share need to know of one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    /// The lanes in a vector: a multiple of 4, and at most [`Gang::LANES`](raywarp_kernel::Gang::LANES).
    pub lanes: usize,
    /// The vector registers that values may have.
    pub vector_registers: u8,
    /// The mask registers that values may have. A mask in one of them, or in the frame, has a bit for each
    /// lane. If there are none, a mask is a vector whose lanes are all ones or all zeros.
    pub mask_registers: u8,
    /// The words that a scalar takes in the frame: 1 if instructions can broadcast it, and otherwise a whole
    /// vector.
    pub scalar_words: usize,
    /// The most elements in a table for which a [lookup](vector::Op::Lookup) is quicker than a load.
    pub table_elements: u32,
    /// Whether the back end takes [`Scale`](vector::FloatOp::Scale), [`Exponent`](vector::FloatOp::Exponent)
    /// and [`Mantissa`](vector::FloatOp::Mantissa). If it does not, the vectoriser works on a float's bits
    /// instead.
    pub has_exponent_ops: bool,
    /// The floating-point control word that Rust code expects.
    pub rust_float_mode: u32,
    /// The floating-point control word for kernels, which must take subnormal numbers as zero.
    pub kernel_float_mode: u32,
}

impl Target {
    /// Whether values of this class belong in mask registers.
    pub fn uses_mask_register(&self, class: Class) -> bool {
        class == Class::Mask && self.mask_registers > 0
    }
}

/// Instruction selection and encoding for one family of processors.
///
/// # Safety
/// [`Worker`](crate::Worker) runs what [`Self::encode`] gives. That must be a function which behaves as
/// [`Entry`](crate::abi::Entry) describes, and uses only instructions that this processor has. It must touch
/// no memory but its stack, the flag that cancels it, the frame as the [`FrameLayout`] divides it, and what
/// [`vector::Location`] allows of each access.
pub(crate) unsafe trait Backend {
    /// The processor's operations.
    type Op: Operation;

    /// The operation that gives the union of two masks.
    const MASK_OR: Self::Op;

    fn target(&self) -> Target;

    /// Replaces the neutral operations with the processor's own.
    fn select(&self, code: &Code<vector::Op>) -> Code<Self::Op>;

    /// About how many simple instructions take as long to issue as `op` does.
    fn cost(op: Self::Op) -> u32;

    /// About how many other instructions can issue before the result of `op` is ready.
    fn latency(op: Self::Op) -> u32;

    /// Asks `allocator` for the places that `op` needs its operands in. Gives the form of `op` that suits
    /// those, and the places in the order that [`Self::encode`] expects. The first place is the register of
    /// the result, if there is one.
    fn place_operands(
        &self,
        allocator: &mut Allocator<Self::Op>,
        op: Self::Op,
        result: Option<Value>,
        operands: &[Value],
    ) -> (Self::Op, Places);

    /// Writes the machine code.
    fn encode(
        &self,
        code: &Code<Self::Op>,
        steps: &[Step<Self::Op>],
        layout: &FrameLayout,
    ) -> Result<MachineCode, Error>;
}

/// Position-independent code whose first byte starts an [`Entry`](crate::abi::Entry).
pub(crate) struct MachineCode {
    pub bytes: Vec<u8>,
    /// The position in `bytes` at which new threads start.
    pub start: usize,
    /// The native calls and barriers, in the order of the code.
    pub pauses: Vec<Pause>,
}

/// A native call or a barrier, for which the machine code returns to its caller.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pause {
    pub wait: Wait,
    /// The position in the code at which the threads resume.
    pub resume: usize,
    /// If the pause lies within two loops or more, a number that identifies the second from the outside.
    pub inner_loop: Option<usize>,
}

/// What is known of a launch's memories when its kernel is compiled.
#[derive(Debug)]
pub(crate) struct MemoryFacts {
    /// For each memory that is small and read-only, the most words that it has.
    pub table_words: Vec<Option<u32>>,
    /// A memory in which no two cores use the same cell.
    pub uncontended: Option<MemoryId>,
}

/// Compiles a valid module, and lays out the frame that its machine code works in.
pub(crate) fn compile<B: Backend>(
    backend: &B,
    module: &Module,
    facts: &MemoryFacts,
) -> Result<(MachineCode, FrameLayout), Error> {
    let target = backend.target();
    let mut neutral = vectorise::vectorise(module, target, facts)?;
    passes::remove_dead_code(&mut neutral);
    let mut code = backend.select(&neutral);
    passes::remove_dead_code_and_short_skips(&mut code, B::cost);
    passes::interleave(&mut code, B::MASK_OR);
    passes::schedule(&mut code, target, B::latency);
    let (steps, homes) = passes::allocate(&code, backend);
    let layout = FrameLayout::new(module, &code, &homes, target)?;
    Ok((backend.encode(&code, &steps, &layout)?, layout))
}
