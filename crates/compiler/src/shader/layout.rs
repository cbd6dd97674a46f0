//! The contract between a shader and its host: the bindings of group 0, and what each holds.

use crate::ir::{Access, CellType, Module, SiteId};

/// The binding of the uniform words: a [`Dispatch`], the kernel's own, then the start of each
/// [packed](Placement::Packed) memory.
pub(super) const UNIFORM_BINDING: u32 = 0;
/// The binding of the [`Status`].
pub(super) const STATUS_BINDING: u32 = 1;

/// What a shader is specialised for, besides its kernel.
///
/// The bindings of group 0 are, in order: the uniform words, the [`Status`], [`Self::bindings`], the shader's
/// [accelerators](Module::accelerators), and its [textures](Module::textures), each followed by its sampler if it is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The threads in a workgroup.
    pub workgroup_size: u32,
    /// Whether the uniform words are too many for a uniform buffer, and come in a storage buffer.
    pub uniforms_in_storage: bool,
    /// Whether the device's own `min` and `max` of a float and a NaN give the float, which SPIR-V leaves open.
    /// If not, each costs a test for NaN.
    pub min_skips_nan: bool,
    /// The storage buffers that hold the memories.
    pub bindings: Vec<Binding>,
    /// Where each memory is. Those that need no binding have `None`.
    pub placements: Vec<Option<Placement>>,
}

impl Layout {
    /// The binding of the first of [`Self::bindings`].
    pub const FIRST_BUFFER: u32 = 2;

    /// The position, among the uniform words, of the start of the memory with this index.
    pub fn start_word(module: &Module, memory: usize) -> usize {
        Dispatch::WORDS + module.uniform_words as usize + memory
    }

    /// How many words the uniform binding has.
    pub fn uniform_words(module: &Module) -> usize {
        Self::start_word(module, module.memories.len()).next_multiple_of(4)
    }
}

/// A storage buffer as the shader declares it. Its size must be a multiple of 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    /// How it is accessed.
    pub access: Access,
    /// The words in one of its vectors: 1, 2 or 4.
    pub width: u32,
    /// The type of its atomics, if it is atomic. They are 32-bit unsigned unless the device does better with another type.
    pub cell: CellType,
}

impl Binding {
    /// A binding that serves the memories of both, if there is one.
    pub fn shared_with(self, other: Self) -> Option<Self> {
        let access = match (self.access, other.access) {
            (a, b) if a == b => a,
            (Access::Atomic, _) | (_, Access::Atomic) => return None,
            (Access::Shared, _) | (_, Access::Shared) => Access::Shared,
            _ => Access::Own,
        };
        (self.cell == other.cell).then(|| Self { access, width: self.width.min(other.width), ..self })
    }
}

/// Where a memory lies in [`Layout::bindings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    /// It has this binding to itself.
    Whole(usize),
    /// It shares this binding, from the vector that its [start word](Layout::start_word) gives.
    Packed(usize),
    /// It is cut over consecutive bindings.
    Paged {
        /// The first of the bindings.
        first: usize,
        /// The number of bindings.
        pages: usize,
        /// The words in each binding but the last: a power of two, and at least 4.
        page_words: u32,
    },
}

/// Which threads one dispatch runs.
///
/// A launch's workgroups are taken in blocks of `1 << block_shift`, and block `i * stride % blocks` runs as
/// the `i`th. A *slot* is a workgroup's place in that order. With a stride near `blocks` over the golden
/// ratio, any run of slots is an even sample of the whole launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    /// The launch's last thread.
    pub last_thread: u32,
    /// The base-2 logarithm of the workgroups in a block.
    pub block_shift: u32,
    /// The number of blocks, at most 65,536.
    pub blocks: u32,
    /// The step between blocks. It is at most `blocks`, and has no factor in common with it.
    pub stride: u32,
    /// The dispatch's first slot.
    pub first_slot: u32,
    /// How many slots it runs. Workgroups beyond them only count themselves in the [`Status`].
    pub slots: u32,
    /// Its workgroups along x. Further ones come in rows along y.
    pub row: u32,
}

impl Dispatch {
    /// The number of its words.
    pub const WORDS: usize = 8;
    /// The position of a word that is always 0, which a driver cannot know.
    pub(super) const ZERO_WORD: usize = 7;

    /// Its words.
    pub fn words(&self) -> [u32; Self::WORDS] {
        [
            self.last_thread,
            self.block_shift,
            self.blocks,
            self.stride,
            self.first_slot,
            self.slots,
            self.row,
            0,
        ]
    }
}

/// What a dispatch reports, in words that must be zero before it.
///
/// Every invocation adds 1 to a counter as its last act. Neighbours use neighbouring counters, so a warp's
/// additions travel as one request, and few warps want the same line at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// How many invocations ran to their end.
    pub finished: u64,
    /// The first check that failed in some thread.
    pub failure: Option<SiteId>,
}

impl Status {
    /// The number of counters, which come first. The word after them is 0, or one more than the failed check's site.
    pub(super) const COUNTERS: u32 = 1024;
    /// The number of its words.
    pub const WORDS: usize = Self::COUNTERS as usize + 4;

    /// Reads a status from its words.
    pub fn read(words: &[u32]) -> Self {
        let (counters, rest) = words.split_at(Self::COUNTERS as usize);
        Self {
            finished: counters.iter().copied().map(u64::from).sum(),
            failure: rest[0].checked_sub(1).map(SiteId),
        }
    }
}
