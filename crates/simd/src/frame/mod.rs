//! The frame: the working memory of one core, with what its machine code is given and what that keeps out of
//! registers.
//!
//! A core's pairs of gangs take turns, so they have one *shared part* for all that need not outlast a
//! pause. Each pair also has a *part of its own*. [`FrameLayout`] says where everything is.

mod layout;

use std::sync::atomic::Ordering::Relaxed;

use raywarp_compiler::ir::MemoryId;
use raywarp_kernel::Gang;

use self::layout::{ARGUMENTS, CALLING_LANES, HEADER_WORDS, PRESENT, RESULTS, THREADS};
pub(crate) use self::layout::{FrameLayout, Position, Region};
use crate::passes::GANGS;
use crate::vector::{Class, NativeCall, Origin, Pattern, Scalar, Value};
use crate::{Error, HashMap, Memory};

/// One memory of a module, as a frame has it.
pub(crate) enum Bound<'a> {
    /// A buffer or a constant memory, which all cores share.
    Shared(&'a Memory),
    /// The memory of the workgroup that this core is running.
    Workgroup(Memory),
    /// A private memory, which lies within the frame.
    Private,
}

impl Bound<'_> {
    /// The memory, unless it is private.
    pub fn memory(&self) -> Option<&Memory> {
        match self {
            Self::Shared(memory) => Some(memory),
            Self::Workgroup(memory) => Some(memory),
            Self::Private => None,
        }
    }
}

pub(crate) struct Frame<'a> {
    layout: &'a FrameLayout,
    /// Each memory of the module. The frame holds the addresses of those that are not private.
    memories: Vec<Bound<'a>>,
    storage: Memory,
}

impl<'a> Frame<'a> {
    /// A frame for this many `pairs`, with the scalars and patterns that follow from a launch's arguments.
    ///
    /// # Panics
    /// If a uniform is missing, or one of the `memories` that is not private, or if one is over
    /// [`Memory::MAX_WORDS`].
    pub fn new(
        layout: &'a FrameLayout,
        pairs: usize,
        uniforms: &[u32],
        memories: Vec<Bound<'a>>,
    ) -> Result<Self, Error> {
        let storage = Memory::zeroed(layout.shared_words + pairs * layout.own_words)?;
        let mut frame = Self { layout, memories, storage };
        frame.set(FrameLayout::RUST_FLOAT_MODE, [layout.target.rust_float_mode]);
        frame.set(FrameLayout::KERNEL_FLOAT_MODE, [layout.target.kernel_float_mode]);
        for memory in layout.shared_memories() {
            let address = frame.memory(memory).address() as u64;
            frame.set(FrameLayout::address_of(memory), [address as u32, (address >> 32) as u32]);
        }
        frame.compute_inputs(uniforms);
        Ok(frame)
    }

    /// Sets the words from a position of the shared part on.
    fn set(&mut self, start: Position, words: impl IntoIterator<Item = u32>) {
        self.storage.words_mut()[start.word..].iter_mut().zip(words).for_each(|(to, word)| *to = word);
    }

    fn memory(&self, id: MemoryId) -> &Memory {
        let memory =
            self.memories[id.index()].memory().filter(|memory| memory.cells().len() <= Memory::MAX_WORDS);
        memory.expect("the worker has checked its arguments")
    }

    /// The word at `index * stride + offset` of a read-only memory, or 0 past its end.
    fn load(&self, memory: MemoryId, index: u32, stride: u32, offset: u32) -> u32 {
        let position = index.wrapping_mul(stride).wrapping_add(offset) as usize;
        self.memory(memory).cells().get(position).map_or(0, |cell| cell.load(Relaxed))
    }

    /// Computes the scalars and the patterns, and stores those that the code reads.
    fn compute_inputs(&mut self, uniforms: &[u32]) {
        let (layout, mut scalars) = (self.layout, HashMap::default());
        for &(value, class, origin) in &layout.inputs {
            let position = layout.positions[value.index()];
            match (origin, position) {
                (Origin::Scalar(scalar), _) => {
                    let bits = self.evaluate(scalar, uniforms, &scalars);
                    scalars.insert(value, bits);
                    // A true mask has every bit set, whether a lane has a bit of it or a word.
                    let bits = if class == Class::Mask { bits.wrapping_neg() } else { bits };
                    if let Some(position) = position {
                        self.set(position, std::iter::repeat_n(bits, layout.target.scalar_words));
                    }
                }
                (Origin::Pattern(pattern), Some(position)) => {
                    let words: [u32; Gang::LANES] = std::array::from_fn(|lane| match pattern {
                        Pattern::LaneNumbers => lane as u32,
                        Pattern::Repeated(words) => words[lane % words.len()],
                        Pattern::Column { memory, first, stride, offset } => {
                            self.load(memory, first + lane as u32, stride, offset)
                        }
                    });
                    self.set(position, words.into_iter().take(layout.target.lanes));
                }
                _ => {}
            }
        }
    }

    /// The bits of `scalar`, given the `earlier` scalars.
    fn evaluate(&self, scalar: Scalar, uniforms: &[u32], earlier: &HashMap<Value, u32>) -> u32 {
        match scalar {
            Scalar::Constant(bits) => bits,
            Scalar::Uniform(word) => uniforms[word as usize],
            Scalar::Length(memory) => self.memory(memory).cells().len() as u32,
            Scalar::Load { memory, index, stride, offset } => {
                self.load(memory, earlier[&index], stride, offset)
            }
            Scalar::Op { op, from, to, operands } => {
                op.evaluate(from, to, operands.map(|operand| earlier[&operand])).unwrap_or(0)
            }
        }
    }

    /// The shared part, and the own part of one pair.
    pub fn parts_of(&mut self, pair: usize) -> [&mut [u32]; 2] {
        let (shared, own) = self.storage.words_mut().split_at_mut(self.layout.shared_words);
        [shared, &mut own[pair * self.layout.own_words..][..self.layout.own_words]]
    }

    /// Gives a pair `count` threads, from the one with the index `first` on.
    pub fn assign_threads(&mut self, pair: usize, first: u32, count: u32) {
        let (lanes, masks_are_bits) =
            (self.layout.target.lanes as u32, self.layout.target.mask_registers > 0);
        let [_, own] = self.parts_of(pair);
        for (gang, header) in (0..GANGS as u32).zip(own.chunks_exact_mut(HEADER_WORDS)) {
            let (first, count) =
                (first.wrapping_add(gang * lanes), count.saturating_sub(gang * lanes).min(lanes));
            for lane in 0..Gang::LANES {
                header[THREADS + lane] = first.wrapping_add(lane as u32);
                header[PRESENT + lane] = if (lane as u32) < count { !0 } else { 0 };
            }
            if masks_are_bits {
                header[PRESENT] = (1 << count) - 1;
            }
        }
    }

    /// How many of a pair's threads are active at the pause where it has stopped.
    pub fn waiting_threads(&mut self, pair: usize) -> u32 {
        let [_, own] = self.parts_of(pair);
        (0..GANGS).map(|gang| own[FrameLayout::calling_lanes(gang).word].count_ones()).sum()
    }

    /// The gangs that make `call`, among the pairs that have paused there, which are those for which `waits` gives true.
    pub fn gangs(&mut self, call: NativeCall, waits: impl ExactSizeIterator<Item = bool>) -> Vec<Gang<'_>> {
        let mut gangs = Vec::with_capacity(GANGS * waits.len());
        let pairs = self.storage.words_mut()[self.layout.shared_words..].chunks_mut(self.layout.own_words);
        for (own, _) in pairs.zip(waits).filter(|&(_, waits)| waits) {
            for header in &mut own.as_chunks_mut::<HEADER_WORDS>().0[..GANGS] {
                let lanes = header[CALLING_LANES];
                let (before, results) = header.split_at_mut(RESULTS);
                if lanes != 0 {
                    let inputs = &before[ARGUMENTS..].as_chunks().0[..call.arguments];
                    gangs.push(Gang {
                        lanes,
                        inputs,
                        outputs: &mut results.as_chunks_mut().0[..call.results],
                    });
                }
            }
        }
        gangs
    }
}
