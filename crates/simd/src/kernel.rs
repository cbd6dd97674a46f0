//! Compiling a verified module to executable machine code.

use raywarp_compiler::ir::{Access, MemoryId, MemoryKind, Module, Site, VerifiedModule};
use raywarp_compiler::passes;

use crate::backend::{self, MachineCode, MemoryFacts, Pause, Target};
use crate::frame::FrameLayout;
use crate::passes::GANGS;
use crate::x86::X86;
use crate::{Error, Memory, THREADS_IN_FLIGHT};

/// The vector instructions that machine code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// Eight lanes, with masks in vector registers.
    Avx2,
    /// Sixteen lanes, with registers for masks.
    Avx512,
}

impl InstructionSet {
    /// The instruction sets that this processor has, widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [X86::avx512().map(|_| Self::Avx512), X86::avx2().map(|_| Self::Avx2)].into_iter().flatten()
    }

    /// The lanes in a vector, and so the threads in a gang.
    pub fn lanes(self) -> usize {
        self.target().lanes
    }

    /// The threads that share one stream of instructions, which interleaves those of a pair of gangs.
    pub fn pair_threads(self) -> usize {
        GANGS * self.lanes()
    }

    fn target(self) -> Target {
        match self {
            Self::Avx2 => X86::AVX2_TARGET,
            Self::Avx512 => X86::AVX512_TARGET,
        }
    }

    /// Compiles with this instruction set's back end, if the processor can run the result.
    fn compile(self, module: &Module, facts: &MemoryFacts) -> Result<(MachineCode, FrameLayout), Error> {
        let compiled = match self {
            Self::Avx2 => X86::avx2().map(|x86| backend::compile(&x86, module, facts)),
            Self::Avx512 => X86::avx512().map(|x86| backend::compile(&x86, module, facts)),
        };
        compiled.unwrap_or(Err(Error::Unsupported("on this processor")))
    }
}

/// All that a module's machine code depends on besides the module, and so the key by which to cache a
/// [`Kernel`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    set: InstructionSet,
    /// For each buffer that is small and read-only, the elements that the code has room for.
    table_elements: Vec<Option<u32>>,
    uncontended: Option<MemoryId>,
}

impl Variant {
    /// The variant for a launch of `module` whose first buffers have these numbers of `elements`. Most
    /// launches share one, since only the sizes of small read-only buffers matter, and those are rounded up.
    pub fn new(set: InstructionSet, module: &Module, elements: impl IntoIterator<Item = usize>) -> Self {
        let Target { lanes, table_elements: most, .. } = set.target();
        let room = |(memory, elements): (&raywarp_compiler::ir::Memory, usize)| {
            let is_table = matches!(memory.kind, MemoryKind::Buffer { access: Access::Read, .. });
            (is_table && elements <= most as usize)
                .then(|| if elements <= 1 { 1 } else { elements.next_power_of_two().max(lanes) as u32 })
        };
        let mut table_elements = Vec::from_iter(module.memories.iter().zip(elements).map(room));
        table_elements.resize(module.memories.len(), None);
        Self { set, table_elements, uncontended: None }
    }

    /// Says that only the threads of one aligned run of [`THREADS_IN_FLIGHT`] use any one cell of `memory`,
    /// so that its atomic operations need no lock. If that is untrue, they may lose updates.
    pub fn with_uncontended(self, memory: Option<MemoryId>) -> Self {
        Self { uncontended: memory, ..self }
    }

    /// What this variant says of the memories of `module`, which need not be the module that it was made for.
    fn facts(&self, module: &Module) -> MemoryFacts {
        let words = module.memories.iter().enumerate().map(|(index, memory)| match &memory.kind {
            MemoryKind::Constant(words) => u32::try_from(words.len()).ok(),
            MemoryKind::Buffer { access: Access::Read, element_words } => {
                self.table_elements.get(index).copied().flatten()?.checked_mul(*element_words)
            }
            _ => None,
        });
        MemoryFacts { table_words: words.collect(), uncontended: self.uncontended }
    }
}

/// What a kernel needs for one of its module's memories.
#[derive(Debug)]
pub(crate) enum Binding {
    /// A launch gives it, with at most this many words.
    Buffer { max_words: usize },
    /// It is part of the program.
    Constant(Memory),
    /// Each worker has its own, of this many words, for the workgroup that it is running.
    Workgroup { words: usize },
    /// It is in the frame.
    Private,
}

/// A module as machine code for this processor. A [`Worker`](crate::Worker) runs it.
#[derive(Debug)]
pub struct Kernel {
    /// The executable copy of a [`MachineCode`], whose `start` and `pauses` follow.
    pub(crate) code: memmap2::Mmap,
    pub(crate) start: usize,
    pub(crate) pauses: Vec<Pause>,
    /// The layout that the code was written for.
    pub(crate) layout: FrameLayout,
    /// The binding of each memory. The buffers come first.
    pub(crate) bindings: Vec<Binding>,
    pub(crate) uniform_words: usize,
    pub(crate) sites: Vec<Site>,
    pub(crate) workgroup_size: Option<u32>,
    has_uncontended_memory: bool,
}

impl Kernel {
    /// Compiles `module`.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the processor lacks the variant's instruction set, and [`Error::Calls`] if
    /// the module is recursive.
    ///
    /// A module that has not been verified is refused by its type:
    ///
    /// ```compile_fail,E0308
    /// fn compile(module: &raywarp_compiler::ir::Module, variant: &raywarp_simd::Variant) {
    ///     let _ = raywarp_simd::Kernel::new(module, variant);
    /// }
    /// ```
    pub fn new(module: &VerifiedModule, variant: &Variant) -> Result<Self, Error> {
        let mut module = Module::clone(module);
        passes::simplify(&mut module);
        debug_assert_eq!(module.verify(), Ok(()), "simplifying keeps a module valid");
        let facts = variant.facts(&module);
        let (MachineCode { bytes, start, pauses }, layout) = variant.set.compile(&module, &facts)?;
        let mut pages = memmap2::MmapMut::map_anon(bytes.len())?;
        pages.copy_from_slice(&bytes);

        let bindings =
            module.memories.iter().zip(facts.table_words).map(|(memory, words)| bind(&memory.kind, words));
        Ok(Self {
            code: pages.make_exec()?,
            start,
            pauses,
            layout,
            bindings: bindings.collect::<Result<_, _>>()?,
            uniform_words: module.uniform_words as usize,
            sites: module.sites,
            workgroup_size: module.workgroup_size,
            has_uncontended_memory: variant.uncontended.is_some(),
        })
    }

    /// The number of threads that a core runs together. Give a [`Worker`](crate::Worker) ranges that start at
    /// multiples of it.
    pub fn granularity(&self) -> usize {
        if let Some(size) = self.workgroup_size {
            size as usize
        } else if self.pauses.is_empty() && !self.has_uncontended_memory {
            self.pair_threads()
        } else {
            THREADS_IN_FLIGHT
        }
    }

    /// The threads in a pair of gangs.
    pub(crate) fn pair_threads(&self) -> usize {
        GANGS * self.layout.target.lanes
    }
}

/// The binding for a memory of this kind, whose entry in [`MemoryFacts::table_words`] is given.
fn bind(kind: &MemoryKind, table_words: Option<u32>) -> Result<Binding, Error> {
    Ok(match kind {
        MemoryKind::Buffer { .. } => {
            Binding::Buffer { max_words: table_words.map_or(usize::MAX, |words| words as usize) }
        }
        MemoryKind::Constant(words) => {
            let mut memory = Memory::zeroed(words.len())?;
            memory.words_mut().copy_from_slice(words);
            Binding::Constant(memory)
        }
        MemoryKind::Private { .. } => Binding::Private,
        MemoryKind::Workgroup { words, .. } => Binding::Workgroup { words: *words as usize },
    })
}
