//! Runs IR on a CPU the way a GPU does: a *gang* of sixteen threads shares each instruction, one to a lane of
//! the AVX-512 registers, and masks say which lanes a branch applies to.
//!
//! A module becomes straight vector code with masks (`vectorise`), loses what nothing needs (`prune`), gets
//! registers (`allocate`) and is assembled (`assemble`).

mod access;
mod allocate;
mod assemble;
mod builder;
mod code;
mod frame;
mod helpers;
mod math;
mod memory;
mod ops;
mod prune;
mod vectorise;

use std::ops::Range;

use raywarp_compiler::ir::{MemoryKind, Module, Site};
use raywarp_compiler::passes;
use raywarp_kernel::{Gang, GangFunctions};

use self::frame::{Frame, FrameLayout};
pub use self::memory::Memory;

/// The threads in a gang.
pub const LANES: usize = Gang::LANES;

/// Why a kernel cannot run in lanes, or did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The processor lacks the instructions, or the kernel needs something that lanes do not have.
    #[error("SIMD lanes cannot run {0}")]
    Unsupported(&'static str),
    /// The operating system refused memory, or refused to make it executable.
    #[error("no memory for a SIMD kernel: {0}")]
    Memory(#[from] std::io::Error),
    /// A fault in this crate.
    #[error("cannot assemble a SIMD kernel: {0}")]
    Assembly(#[from] iced_x86::IcedError),
    /// A check failed in one of the threads.
    #[error("{}:{}:{}: {}", .0.file, .0.line, .0.column, .0.message)]
    Failed(Site),
}

/// Whether this processor has the instructions.
pub fn is_available() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512cd")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// A module as machine code.
#[derive(Debug)]
pub struct Kernel {
    code: memmap2::Mmap,
    layout: FrameLayout,
    sites: Vec<Site>,
    /// Each memory that is part of the program.
    constants: Vec<Option<Memory>>,
}

impl Kernel {
    /// Compiles a verified module that has no recursion and no workgroups.
    pub fn new(module: &Module) -> Result<Self, Error> {
        if !is_available() {
            return Err(Error::Unsupported("on this processor"));
        }
        let mut module = module.clone();
        passes::simplify(&mut module);
        let mut code = vectorise::vectorise(&module)?;
        prune::prune(&mut code);
        let (steps, homes) = allocate::allocate(&code);
        let layout = FrameLayout::new(&module, &code, homes.count)?;
        let bytes = assemble::assemble(&code, &steps, &homes, &layout)?;
        let mut pages = memmap2::MmapMut::map_anon(bytes.len())?;
        pages.copy_from_slice(&bytes);

        let constant = |kind: &MemoryKind| match kind {
            MemoryKind::Constant(words) => {
                let mut memory = Memory::zeroed(words.len())?;
                memory.words_mut().copy_from_slice(words);
                Ok(Some(memory))
            }
            _ => Ok(None),
        };
        let constants =
            module.memories.iter().map(|memory| constant(&memory.kind)).collect::<Result<_, Error>>()?;
        Ok(Self { code: pages.make_exec()?, layout, sites: module.sites, constants })
    }

    /// Prepares to run threads on the calling core. `buffers` are the module's, in order.
    pub fn worker<'a>(&'a self, uniforms: &[u32], buffers: &[&'a Memory]) -> Result<Worker<'a>, Error> {
        let memory = |id: usize| buffers.get(id).copied().or(self.constants[id].as_ref());
        Ok(Worker { kernel: self, frame: Frame::new(&self.layout, uniforms, memory)? })
    }
}

/// A kernel with its arguments, and the working memory of one core.
pub struct Worker<'a> {
    kernel: &'a Kernel,
    frame: Frame<'a>,
}

impl Worker<'_> {
    /// Runs these threads, a gang at a time. A panic in one of the `natives` carries on from here.
    pub fn run(&mut self, threads: Range<u32>, natives: &[&dyn GangFunctions]) -> Result<(), Error> {
        let mut natives = helpers::Natives { functions: natives, panic: None };
        for first in threads.clone().step_by(LANES) {
            let frame = self.frame.for_gang(first, (threads.end - first).min(LANES as u32));
            // SAFETY: `assemble` wrote a function of this type, for instructions that `Kernel::new` found the
            // processor to have. It touches only the frame, which has the layout that it was written for, and
            // the memories that the frame borrows. Every offset into one is clamped to its length, past which
            // lies padding for the widest access.
            let failure = unsafe {
                std::mem::transmute::<*const u8, helpers::Entry>(self.kernel.code.as_ptr())(
                    frame,
                    &mut natives,
                )
            };
            if let Some(panic) = natives.panic {
                std::panic::resume_unwind(panic);
            }
            if let Some(site) = failure.checked_sub(1) {
                return Err(Error::Failed(self.kernel.sites[site as usize].clone()));
            }
        }
        Ok(())
    }
}
