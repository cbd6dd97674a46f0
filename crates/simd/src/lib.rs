//! Runs IR on a CPU the way a GPU does: a *gang* of threads shares each instruction, one to a lane of the AVX-512
//! or AVX2 registers, and masks say which lanes a branch applies to.
//!
//! A module becomes straight vector code with masks (`vectorise`), loses what nothing needs (`prune`), is doubled for a
//! *pair* of gangs (`twin`), is reordered (`interleave`), gets registers (`allocate`) and is assembled (`assemble`).

mod access;
mod allocate;
mod assemble;
mod builder;
mod code;
mod frame;
mod helpers;
mod integers;
mod interleave;
mod isa;
mod masks;
mod math;
mod memory;
mod ops;
mod prune;
mod sets;
mod twin;
mod vectorise;

use std::ops::Range;

use raywarp_compiler::ir::{Access, MemoryId, MemoryKind, Module, Site};
use raywarp_compiler::passes;
use raywarp_kernel::GangFunctions;

use self::assemble::{Assembly, PAUSED, Pause};
use self::frame::{Frame, FrameLayout};
pub use self::isa::InstructionSet;
pub use self::memory::Memory;
use self::twin::GANGS;

/// The threads that a core has under way if they call native code, which then gets all their calls together.
pub const TEAM: usize = 128;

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

/// What a module's machine code depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    set: InstructionSet,
    /// For each memory that is small and never changes, a bound on its words.
    bounds: Vec<Option<u32>>,
    /// A memory of which no two [teams](TEAM) use the same cell, so that counting in it needs no lock.
    pub unshared: Option<MemoryId>,
}

impl Variant {
    /// The variant for buffers with these numbers of elements. Few differ, since only small buffers matter.
    pub fn new(set: InstructionSet, module: &Module, elements: impl IntoIterator<Item = usize>) -> Self {
        let mut elements = elements.into_iter();
        let bounds = module.memories.iter().map(|memory| match (&memory.kind, elements.next()) {
            (MemoryKind::Constant(words), _) => u32::try_from(words.len()).ok(),
            (MemoryKind::Buffer { access: Access::Read, element_words }, Some(elements)) => {
                access::size_class(set, elements)?.checked_mul(*element_words)
            }
            _ => None,
        });
        Self { set, bounds: bounds.collect(), unshared: None }
    }
}

/// A module as machine code.
#[derive(Debug)]
pub struct Kernel {
    variant: Variant,
    code: memmap2::Mmap,
    /// Where in the code a pair starts.
    start: usize,
    /// The native calls, in the order of the code.
    pauses: Vec<Pause>,
    layout: FrameLayout,
    sites: Vec<Site>,
    /// Each memory that is part of the program.
    constants: Vec<Option<Memory>>,
}

impl Kernel {
    /// Compiles a verified module that has no recursion and no workgroups.
    pub fn new(module: &Module, variant: &Variant) -> Result<Self, Error> {
        if !InstructionSet::available().any(|set| set == variant.set) {
            return Err(Error::Unsupported("on this processor"));
        }
        let mut module = module.clone();
        passes::simplify(&mut module);
        let mut code = vectorise::vectorise(&module, variant)?;
        prune::prune(&mut code);
        twin::twin(&mut code, &mut module.memories);
        interleave::interleave(&mut code);
        let (steps, homes) = allocate::allocate(&code);
        let layout = FrameLayout::new(&module, &code, &homes)?;
        let Assembly { bytes, start, pauses } = assemble::assemble(&code, &steps, &homes, &layout)?;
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
        let (variant, code) = (variant.clone(), pages.make_exec()?);
        Ok(Self { variant, code, start, pauses, layout, sites: module.sites, constants })
    }

    /// A core should be given threads in aligned runs of this many.
    pub fn threads(&self) -> usize {
        if self.pauses.is_empty() && self.variant.unshared.is_none() { self.pair_lanes() } else { TEAM }
    }

    fn pair_lanes(&self) -> usize {
        GANGS * self.variant.set.lanes()
    }

    /// Prepares to run threads on the calling core. `buffers` are the module's, in order.
    pub fn worker<'a>(&'a self, uniforms: &[u32], buffers: &[&'a Memory]) -> Result<Worker<'a>, Error> {
        let fits = |(buffer, bound): (&&Memory, &Option<u32>)| {
            bound.is_none_or(|words| buffer.cells().len() <= words as usize)
        };
        if !buffers.iter().zip(&self.variant.bounds).all(fits) {
            return Err(Error::Unsupported("buffers larger than those that the kernel was compiled for"));
        }
        let memory = |id: usize| buffers.get(id).copied().or(self.constants[id].as_ref());
        let pairs = if self.pauses.is_empty() { 1 } else { TEAM / self.pair_lanes() };
        Ok(Worker { kernel: self, pairs, frame: Frame::new(&self.layout, pairs, uniforms, memory)? })
    }
}

/// Where a pair waits. The pairs that are furthest behind go on first, so those that skip a call wait for the rest at the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// Counts the turns of the outermost loop.
    lap: u64,
    pause: usize,
}

/// A kernel with its arguments, and the working memory of one core.
pub struct Worker<'a> {
    kernel: &'a Kernel,
    pairs: usize,
    frame: Frame<'a>,
}

impl Worker<'_> {
    /// Runs these threads. Each pair runs until it ends or calls one of the `natives`.
    pub fn run(&mut self, threads: Range<u32>, natives: &[&dyn GangFunctions]) -> Result<(), Error> {
        let lanes = self.kernel.pair_lanes();
        let mut firsts = threads.clone().step_by(lanes);
        let (mut waits_at, mut lap) = (vec![None; self.pairs], 0);
        loop {
            for (pair, waits_at) in waits_at.iter_mut().enumerate() {
                while waits_at.is_none()
                    && let Some(first) = firsts.next()
                {
                    self.frame.start(pair, first, (threads.end - first).min(lanes as u32));
                    *waits_at =
                        self.enter(pair, self.kernel.start)?.map(|pause| Place { lap: lap + 1, pause });
                }
            }
            let Some(&earliest) = waits_at.iter().flatten().min() else { return Ok(()) };
            let Pause { operation, inputs, outputs, end, inner_loop } = self.kernel.pauses[earliest.pause];
            let mut calls = Vec::with_capacity(GANGS * self.pairs);
            for (own, _) in
                self.frame.calls(inputs, outputs).zip(&waits_at).filter(|(_, at)| **at == Some(earliest))
            {
                calls.extend(own.filter(|call| call.lanes != 0));
            }
            natives[operation as usize >> 8].call_together(operation & 0xff, &mut calls);
            lap = earliest.lap;
            for (pair, waits_at) in waits_at.iter_mut().enumerate().filter(|(_, at)| **at == Some(earliest)) {
                *waits_at = self.enter(pair, end)?.map(|pause| {
                    let stays_inside =
                        inner_loop.is_some() && self.kernel.pauses[pause].inner_loop == inner_loop;
                    Place { lap: lap + u64::from(pause <= earliest.pause && !stays_inside), pause }
                });
            }
        }
    }

    /// Runs a pair from the kernel's start or the end of a pause, and gives the pause that it comes to.
    fn enter(&mut self, pair: usize, position: usize) -> Result<Option<usize>, Error> {
        let ([shared, own], code) = (self.frame.addresses(pair), self.kernel.code.as_ptr());
        // SAFETY: `assemble` wrote a function of this type, for instructions that `Kernel::new` found the
        // processor to have. It touches only the frame, which has the layout that it was written for, and
        // the memories that the frame borrows. Every offset into one is clamped to its length, past which
        // lies padding for the widest access.
        let outcome = unsafe {
            std::mem::transmute::<*const u8, helpers::Entry>(code)(shared, own, code.add(position))
        };
        match outcome {
            0 => Ok(None),
            PAUSED.. => Ok(Some((outcome - PAUSED) as usize)),
            _ => Err(Error::Failed(self.kernel.sites[outcome as usize - 1].clone())),
        }
    }
}
