//! Runs kernel IR on a CPU the way a GPU does. A *gang* of threads shares each instruction, with a thread in
//! each SIMD lane, and masks say which lanes a branch applies to.
//!
//! A [`Kernel`] is compiled from a [`VerifiedModule`](raywarp_compiler::ir::VerifiedModule), and a [`Worker`]
//! runs it on one core with [`Arguments`] that it has checked. Whatever the module does, its machine code
//! touches no memory but the launch's own.
//!
//! ```
//! use raywarp_compiler::ir::Module;
//! use raywarp_simd::{Arguments, InstructionSet, Kernel, Memory, Variant, Worker};
//!
//! let text = "
//!     memory @squares own 1
//!     entry fn main(%i:u32) {
//!       %square:u32 = mul %i, %i
//!       store @squares[%i] %square
//!     }";
//! let module = Module::parse("squares", text)?.verified()?;
//! if let Some(set) = InstructionSet::available().next() {
//!     let kernel = Kernel::new(&module, &Variant::new(set, &module, [4]))?;
//!     let mut squares = Memory::zeroed(4)?;
//!     Worker::new(&kernel, Arguments { buffers: &[&squares], ..Arguments::default() })?.run(0..4)?;
//!     assert_eq!(squares.words_mut(), [0, 1, 4, 9]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Inside, `vectorise` turns the module into the masked-vector IR of `vector`, which belongs to no processor.
//! A back end selects instructions for that, the `passes` interleave, schedule and allocate them, and the
//! back end encodes them. `backend` says what a back end provides, and `x86` is the one for AVX2 and AVX-512.

mod abi;
mod backend;
mod frame;
mod kernel;
mod memory;
mod passes;
mod vector;
mod vectorise;
mod worker;
mod x86;

use raywarp_compiler::ir::Site;

pub use self::kernel::{InstructionSet, Kernel, Variant};
pub use self::memory::Memory;
pub use self::worker::{Arguments, Worker};

/// The threads that a core keeps in flight if they call native code, which then gets their calls together.
pub const THREADS_IN_FLIGHT: usize = 128;

/// A map with a quick hash function, since compiling hashes every instruction.
type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

/// Why a kernel cannot run in SIMD lanes, or did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The processor lacks the instructions, or the kernel needs something that SIMD lanes do not have.
    #[error("SIMD lanes cannot run {0}")]
    Unsupported(&'static str),
    /// A launch's arguments do not fit its kernel.
    #[error("{0}")]
    Arguments(String),
    /// The operating system refused memory, or refused to make it executable.
    #[error("no memory for a SIMD kernel: {0}")]
    Memory(#[from] std::io::Error),
    /// An instruction could not be encoded, which is a bug in this crate.
    #[error("cannot encode a SIMD kernel: {0}")]
    Encoding(String),
    /// The kernel is recursive, or too large once its calls are inlined. Its
    /// [suspended](raywarp_compiler::passes::suspend) form is neither.
    #[error("SIMD lanes cannot inline every call of this kernel")]
    Calls,
    /// The flag that a [`Worker`] [watches](Worker::watched) was set.
    #[error("the run was cancelled")]
    Cancelled,
    /// A check failed in one of the threads, or only some threads of a workgroup reached a barrier.
    #[error("{}:{}:{}: {}", .0.file, .0.line, .0.column, .0.message)]
    Failed(Site),
}
