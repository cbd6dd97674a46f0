//! The working memory of one core: what the machine code is given, and what it keeps out of registers.
//!
//! A core's pairs of gangs take turns, so they share all that does not last through a native call. Each has a part of its own
//! for the rest. Positions are in words.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;

use raywarp_compiler::ir::{MemoryId, MemoryKind, Module};
use raywarp_kernel::Gang;

use crate::allocate::Homes;
use crate::code::{Class, Code, Inst, Origin, Pattern, Scalar, V};
use crate::helpers::Exchange;
use crate::twin::GANGS;
use crate::{Error, InstructionSet, Memory};

/// The words in a cache line, and in the widest vector.
const LINE: usize = Gang::LANES;

/// The shared part starts with the floating-point modes of the caller and of the kernel. Then come the address
/// of each memory, the scalars, the patterns and the homes.
pub const CALLERS_MODE: usize = 0;
pub const OWN_MODE: usize = 1;
const ADDRESSES: usize = 2;

/// A pair's own part starts with a header for each gang: an [`Exchange`], the lanes that make a native call, its threads'
/// numbers and the mask of the lanes that have one. Then come the pair's homes and private memories.
pub const INPUTS: usize = offset_of!(Exchange, inputs) / 4;
pub const OUTPUTS: usize = offset_of!(Exchange, outputs) / 4;
pub const CALLERS: usize = size_of::<Exchange>() / 4;
pub const THREADS: usize = CALLERS + LINE;
pub const PRESENT: usize = THREADS + LINE;
pub const HEADER: usize = PRESENT + LINE;
pub const FIRST_OWN_HOME: usize = GANGS * HEADER;

/// The mode that Rust code counts on: all exceptions masked. With their flags already set, none is ever raised anew, which
/// Intel's processors are slow at.
const USUAL_MODE: u32 = 0x1fbf;
/// The same, with denormal numbers taken as zero, as on a GPU. Idle lanes compute on garbage, and some processors take a
/// hundred times as long over a denormal.
const MODE: u32 = USUAL_MODE | 0x8040;

/// The machine code's offsets are signed words.
const MAX_WORDS: usize = i32::MAX as usize / 4;

#[derive(Debug)]
pub struct FrameLayout {
    set: InstructionSet,
    /// Every scalar and pattern, each after those that it depends on.
    inputs: Vec<(V, Class, Origin)>,
    /// Where those are that the code reads.
    pub positions: HashMap<V, usize>,
    pub first_scalar: usize,
    pub first_pattern: usize,
    pub first_home: usize,
    shared_words: usize,
    /// For each private memory, its start in a pair's part and the words that a lane has of it.
    pub private: Vec<Option<(usize, u32)>>,
    own_words: usize,
}

impl FrameLayout {
    pub fn new(module: &Module, code: &Code, homes: &Homes) -> Result<Self, Error> {
        let (lanes, mut positions) = (code.set.lanes(), HashMap::new());
        let mut place = |start: usize, width: usize, is_wanted: fn(Origin) -> bool| {
            let mut end = start;
            for value in code.insts.iter().flat_map(Inst::sources).filter(|&v| is_wanted(code.origin(v))) {
                end += if *positions.entry(value).or_insert(end) == end { width } else { 0 };
            }
            end.next_multiple_of(LINE)
        };
        let first_scalar = Self::address(module.memories.len()).next_multiple_of(LINE);
        let first_pattern =
            place(first_scalar, scalar_words(code.set), |origin| matches!(origin, Origin::Scalar(_)));
        let first_home = place(first_pattern, lanes, |origin| matches!(origin, Origin::Pattern(_)));
        let shared_words = (first_home + homes.shared as usize * lanes).next_multiple_of(LINE);

        let mut words = FIRST_OWN_HOME + homes.own as usize * lanes;
        let private = Vec::from_iter(module.memories.iter().map(|memory| {
            let MemoryKind::Private { words: length } = memory.kind else { return None };
            let start = words;
            // Past its end lies a word for clamped addresses, and what a row reads beyond that.
            words += lanes * (length as usize + 2);
            Some((start, length))
        }));
        if words.max(shared_words) > MAX_WORDS {
            return Err(Error::Unsupported("a kernel with this much private memory"));
        }
        // With an odd number of lines, the pairs' parts fall into different sets of the cache.
        let own_words = (words.div_ceil(LINE) | 1) * LINE;
        let values = (0..).zip(&code.values).map(|(value, &(class, origin))| (V(value), class, origin));
        let inputs = values
            .filter(|(_, _, origin)| matches!(origin, Origin::Scalar(_) | Origin::Pattern(_)))
            .collect();
        Ok(Self {
            set: code.set,
            inputs,
            positions,
            first_scalar,
            first_pattern,
            first_home,
            shared_words,
            private,
            own_words,
        })
    }

    /// Where the address of the memory with this index is.
    pub fn address(memory: usize) -> usize {
        ADDRESSES + 2 * memory
    }
}

/// AVX2's instructions cannot broadcast a source, so there a scalar is a whole vector.
fn scalar_words(set: InstructionSet) -> usize {
    if set == InstructionSet::Avx512 { 1 } else { set.lanes() }
}

pub struct Frame<'a> {
    layout: &'a FrameLayout,
    memory: Memory,
    /// It holds the addresses of memories.
    borrows: PhantomData<&'a Memory>,
}

impl<'a> Frame<'a> {
    /// `shared` gives each memory that is not private.
    pub fn new(
        layout: &'a FrameLayout,
        pairs: usize,
        uniforms: &[u32],
        shared: impl Fn(usize) -> Option<&'a Memory>,
    ) -> Result<Self, Error> {
        let mut memory = Memory::zeroed(layout.shared_words + pairs * layout.own_words)?;
        let (words, mut lengths) = (memory.words_mut(), Vec::new());
        (words[CALLERS_MODE], words[OWN_MODE]) = (USUAL_MODE, MODE);
        for (id, private) in layout.private.iter().enumerate() {
            let (address, length) = match (private, shared(id).map(Memory::cells)) {
                (Some((_, length)), _) => (0, *length),
                (None, Some(cells)) if cells.len() < 4 * MAX_WORDS - LINE.pow(2) => {
                    (cells.as_ptr().expose_provenance(), cells.len() as u32)
                }
                _ => return Err(Error::Unsupported("a launch with a buffer missing, or of 8 GiB or more")),
            };
            words[FrameLayout::address(id)..][..2]
                .copy_from_slice(&[address as u32, (address as u64 >> 32) as u32]);
            lengths.push(length);
        }

        let load = |memory: MemoryId, index: u32, stride: u32, offset: u32| {
            let position = index.wrapping_mul(stride).wrapping_add(offset) as usize;
            let cell = shared(memory.index()).and_then(|memory| memory.cells().get(position));
            cell.map_or(0, |cell| cell.load(Relaxed))
        };
        let mut known = HashMap::<V, u32>::new();
        for &(value, class, origin) in &layout.inputs {
            let position = layout.positions.get(&value).copied();
            match (origin, position) {
                (Origin::Scalar(scalar), _) => {
                    let bits = match scalar {
                        Scalar::Constant(bits) => bits,
                        Scalar::Uniform(word) => *uniforms
                            .get(word as usize)
                            .ok_or(Error::Unsupported("a launch with too few uniforms"))?,
                        Scalar::Length(memory) => lengths[memory.index()],
                        Scalar::Load { memory, index, stride, offset } => {
                            load(memory, known[&index], stride, offset)
                        }
                        Scalar::Op { op, from, to, operands } => {
                            op.evaluate(from, to, operands.map(|operand| known[&operand])).unwrap_or(0)
                        }
                    };
                    known.insert(value, bits);
                    if let Some(position) = position {
                        let bits = if class == Class::Mask { bits.wrapping_neg() } else { bits };
                        words[position..][..scalar_words(layout.set)].fill(bits);
                    }
                }
                (Origin::Pattern(pattern), Some(position)) => {
                    for (lane, word) in (0..).zip(&mut words[position..][..layout.set.lanes()]) {
                        *word = match pattern {
                            Pattern::Lanes => lane,
                            Pattern::Repeated(quarter) => quarter[lane as usize % 4],
                            Pattern::Column { memory, first, stride, offset } => {
                                load(memory, first + lane, stride, offset)
                            }
                        };
                    }
                }
                _ => {}
            }
        }
        Ok(Self { layout, memory, borrows: PhantomData })
    }

    fn own_start(&self, pair: usize) -> usize {
        self.layout.shared_words + pair * self.layout.own_words
    }

    /// Gives a pair `count` threads from `first` on.
    pub fn start(&mut self, pair: usize, first: u32, count: u32) {
        let (start, lanes) = (self.own_start(pair), self.layout.set.lanes() as u32);
        let headers = self.memory.words_mut()[start..].chunks_exact_mut(HEADER);
        for (gang, own) in (0..GANGS as u32).zip(headers) {
            let (first, count) =
                (first.wrapping_add(gang * lanes), count.saturating_sub(gang * lanes).min(lanes));
            for lane in 0..LINE {
                own[THREADS + lane] = first.wrapping_add(lane as u32);
                own[PRESENT + lane] = if (lane as u32) < count { !0 } else { 0 };
            }
            if self.layout.set == InstructionSet::Avx512 {
                own[PRESENT] = (1 << count) - 1;
            }
        }
    }

    /// The addresses of the shared part and of a pair's own.
    pub fn addresses(&mut self, pair: usize) -> [*mut u32; 2] {
        let (own, words) = (self.own_start(pair), self.memory.words_mut());
        assert!(own + self.layout.own_words <= words.len());
        let shared = words.as_mut_ptr();
        [shared, shared.wrapping_add(own)]
    }

    /// What the gangs of each pair have passed to a native call with this many words of input and output.
    pub fn calls(
        &mut self,
        inputs: usize,
        outputs: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Gang<'_>>> {
        let parts = &mut self.memory.words_mut()[self.layout.shared_words..];
        parts.chunks_exact_mut(self.layout.own_words).map(move |own| {
            own.chunks_exact_mut(HEADER).take(GANGS).map(move |header| {
                let lanes = header[CALLERS];
                let (before, after) = header.split_at_mut(OUTPUTS);
                Gang {
                    lanes,
                    inputs: &before[INPUTS..].as_chunks().0[..inputs],
                    outputs: &mut after.as_chunks_mut().0[..outputs],
                }
            })
        })
    }
}
