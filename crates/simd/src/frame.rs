//! The working memory of one core: what the machine code is given, and what it keeps out of registers.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::mem::offset_of;

use raywarp_compiler::ir::{MemoryKind, Module};

use crate::access::private_stride;
use crate::code::{Code, Inst, Origin, Scalar};
use crate::helpers::Exchange;
use crate::{Error, LANES, Memory};

/// Positions in words. The frame starts with the lanes' numbers, an [`Exchange`], and the floating-point modes
/// of the caller and of the kernel.
pub const LANE_NUMBERS: usize = 0;
pub const EXCHANGE: usize = LANES;
pub const INPUTS: usize = EXCHANGE + offset_of!(Exchange, inputs) / 4;
pub const OUTPUTS: usize = EXCHANGE + offset_of!(Exchange, outputs) / 4;
pub const CALLERS_MODE: usize = EXCHANGE + size_of::<Exchange>() / 4;
pub const OWN_MODE: usize = CALLERS_MODE + 1;
/// Then come the address of each memory, the scalars, the homes and the private memories.
const ADDRESSES: usize = OWN_MODE + 1;

/// All exceptions masked, and denormal numbers taken as zero, as on a GPU. Idle lanes compute on garbage, and
/// some processors take a hundred times as long over a denormal.
const MODE: u32 = 0x9fc0;

/// The machine code's offsets are signed words.
const MAX_WORDS: usize = i32::MAX as usize / 4;

#[derive(Debug)]
pub struct FrameLayout {
    pub scalars: HashMap<Scalar, usize>,
    pub first_scalar: usize,
    pub first_home: usize,
    /// For each private memory, its start and the words that a lane has of it.
    private: Vec<Option<(usize, u32)>>,
    words: usize,
}

impl FrameLayout {
    pub fn new(module: &Module, code: &Code, homes: u32) -> Result<Self, Error> {
        let (first_scalar, mut scalars) = (Self::address(module.memories.len()), HashMap::new());
        for source in code.insts.iter().flat_map(Inst::sources) {
            if let (Origin::Scalar(scalar), next) = (code.origin(source), first_scalar + scalars.len()) {
                scalars.entry(scalar).or_insert(next);
            }
        }
        let first_home = (first_scalar + scalars.len()).next_multiple_of(LANES);
        let mut words = first_home + homes as usize * LANES;
        let private = Vec::from_iter(module.memories.iter().map(|memory| {
            let MemoryKind::Private { words: length } = memory.kind else { return None };
            let start = words;
            words += LANES * private_stride(length.min(MAX_WORDS as u32)) as usize;
            Some((start, length))
        }));
        if words > MAX_WORDS {
            return Err(Error::Unsupported("a kernel with this much private memory"));
        }
        Ok(Self { scalars, first_scalar, first_home, private, words })
    }

    /// Where the address of the memory with this index is.
    pub fn address(memory: usize) -> usize {
        ADDRESSES + 2 * memory
    }
}

pub struct Frame<'a> {
    memory: Memory,
    /// Where the gang's first thread and its mask go, if the code reads them.
    gang: [Option<usize>; 2],
    /// It holds the addresses of memories.
    borrows: PhantomData<&'a Memory>,
}

impl<'a> Frame<'a> {
    /// `shared` gives each memory that is not private.
    pub fn new(
        layout: &FrameLayout,
        uniforms: &[u32],
        shared: impl Fn(usize) -> Option<&'a Memory>,
    ) -> Result<Self, Error> {
        let mut memory = Memory::zeroed(layout.words)?;
        let (start, mut lengths) = (memory.cells().as_ptr().expose_provenance(), Vec::new());
        let words = memory.words_mut();
        for (id, private) in layout.private.iter().enumerate() {
            let (address, length) = match (private, shared(id).map(Memory::cells)) {
                (Some((position, length)), _) => (start + 4 * position, *length),
                (None, Some(cells)) if cells.len() < 4 * MAX_WORDS - LANES.pow(2) => {
                    (cells.as_ptr().expose_provenance(), cells.len() as u32)
                }
                _ => return Err(Error::Unsupported("a launch with a buffer missing, or of 8 GiB or more")),
            };
            words[FrameLayout::address(id)..][..2]
                .copy_from_slice(&[address as u32, (address as u64 >> 32) as u32]);
            lengths.push(length);
        }
        for (&scalar, &position) in &layout.scalars {
            words[position] = match scalar {
                Scalar::Constant(bits) => bits,
                Scalar::Uniform(word) => *uniforms
                    .get(word as usize)
                    .ok_or(Error::Unsupported("a launch with too few uniforms"))?,
                Scalar::Length(memory) => lengths[memory.index()],
                Scalar::FirstThread | Scalar::Threads => 0,
            };
        }
        (0..LANES).for_each(|lane| words[LANE_NUMBERS + lane] = lane as u32);
        words[OWN_MODE] = MODE;
        let gang = [Scalar::FirstThread, Scalar::Threads].map(|scalar| layout.scalars.get(&scalar).copied());
        Ok(Self { memory, gang, borrows: PhantomData })
    }

    /// The frame's address, ready for `count` threads from `first` on.
    pub fn for_gang(&mut self, first: u32, count: u32) -> *mut u32 {
        let words = self.memory.words_mut();
        for (position, value) in self.gang.into_iter().zip([first, (1 << count) - 1]) {
            position.into_iter().for_each(|position| words[position] = value);
        }
        words.as_mut_ptr()
    }
}
