//! Where everything is in a frame.
//!
//! | Part | Contents, in order |
//! |---|---|
//! | Shared | Two floating-point control words, the address of each memory, the scalars, the patterns, the shared homes |
//! | A pair's own | A header for each gang, the pair's own homes, the private memories of each gang |
//!
//! Every vector is aligned to its size. A private memory holds its first word for all lanes, then its second,
//! and so on, so that a word at a constant index is one vector.

use std::mem::offset_of;

use raywarp_compiler::ir::{MemoryId, MemoryKind, Module};
use raywarp_kernel::Gang;

use crate::Error;
use crate::abi::Exchange;
use crate::backend::Target;
use crate::passes::{GANGS, Home, Homes};
use crate::vector::{Class, Code, Location, Origin, Slot, Value};

/// The words in a cache line, which is also the widest vector.
const LINE: usize = Gang::LANES;

/// The positions in a gang's header. It has an [`Exchange`], and then a line for each of: a bit for each lane
/// that pauses, the index of each lane's thread, and the mask of the lanes that have a thread.
pub(super) const ARGUMENTS: usize = offset_of!(Exchange, arguments) / 4;
pub(super) const RESULTS: usize = offset_of!(Exchange, results) / 4;
pub(super) const CALLING_LANES: usize = size_of::<Exchange>() / 4;
pub(super) const THREADS: usize = CALLING_LANES + LINE;
pub(super) const PRESENT: usize = THREADS + LINE;
pub(super) const HEADER_WORDS: usize = PRESENT + LINE;

const FIRST_OWN_HOME: usize = GANGS * HEADER_WORDS;

/// The most words in a part, so that a signed 32-bit displacement reaches each of its bytes.
const MAX_PART_WORDS: usize = i32::MAX as usize / 4;

/// A stretch of the frame, for which a back end may keep a base register. The first three make up the shared
/// part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    /// The scalars, and the control words and addresses before them.
    Scalars,
    Patterns,
    SharedHomes,
    /// The whole of the pair's own part.
    Own,
}

/// A word of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub region: Region,
    /// The distance in words from the start of the *part* that the region is in.
    pub word: usize,
}

impl Position {
    pub fn plus(self, words: usize) -> Self {
        Self { word: self.word + words, ..self }
    }
}

#[derive(Debug)]
pub(crate) struct FrameLayout {
    pub target: Target,
    /// Every scalar and pattern, each after those that it is computed from.
    pub(super) inputs: Vec<(Value, Class, Origin)>,
    /// The position of each value that the code may look for in the frame.
    pub(super) positions: Vec<Option<Position>>,
    first_scalar: usize,
    first_pattern: usize,
    first_shared_home: usize,
    /// For each memory that is private, where the first gang's starts in a pair's part.
    private_starts: Vec<Option<usize>>,
    /// The words in all the private memories of one gang.
    private_words: usize,
    pub(super) shared_words: usize,
    pub(super) own_words: usize,
}

impl FrameLayout {
    /// The position of [`Target::rust_float_mode`].
    pub const RUST_FLOAT_MODE: Position = Position { region: Region::Scalars, word: 0 };
    /// The position of [`Target::kernel_float_mode`].
    pub const KERNEL_FLOAT_MODE: Position = Position { region: Region::Scalars, word: 1 };

    pub fn new<O>(module: &Module, code: &Code<O>, homes: &Homes, target: Target) -> Result<Self, Error> {
        let (lanes, mut positions) = (target.lanes, code.table(None));
        // Places the inputs that a region holds in the order of their first uses, and gives the end of the
        // region.
        let mut place = |region, start: usize, words: usize, belongs: fn(Origin) -> bool| {
            let mut word = start;
            for value in code.operands().filter(|&value| belongs(code.origin(value))) {
                if positions[value.index()].is_none() {
                    positions[value.index()] = Some(Position { region, word });
                    word += words;
                }
            }
            word.next_multiple_of(LINE)
        };
        let first_scalar =
            Self::address_of(MemoryId(module.memories.len() as u32)).word.next_multiple_of(LINE);
        let first_pattern = place(Region::Scalars, first_scalar, target.scalar_words, |origin| {
            matches!(origin, Origin::Scalar(_))
        });
        let first_shared_home =
            place(Region::Patterns, first_pattern, lanes, |origin| matches!(origin, Origin::Pattern(_)));
        let shared_words = (first_shared_home + homes.shared_slots as usize * lanes).next_multiple_of(LINE);

        let mut inputs = Vec::new();
        for value in code.values() {
            let (region, word) = match (code.origin(value), homes.of(value)) {
                (origin @ (Origin::Scalar(_) | Origin::Pattern(_)), _) => {
                    inputs.push((value, code.class(value), origin));
                    continue;
                }
                (Origin::Threads(gang), _) => (Region::Own, gang * HEADER_WORDS + THREADS),
                (Origin::Present(gang), _) => (Region::Own, gang * HEADER_WORDS + PRESENT),
                (_, Some(Home::Shared(slot))) => {
                    (Region::SharedHomes, first_shared_home + slot as usize * lanes)
                }
                (_, Some(Home::Own(slot))) => (Region::Own, FIRST_OWN_HOME + slot as usize * lanes),
                (_, None) => continue,
            };
            positions[value.index()] = Some(Position { region, word });
        }

        let (first_private, mut private_words) = (FIRST_OWN_HOME + homes.own_slots as usize * lanes, 0);
        let private_starts = Vec::from_iter(module.memories.iter().map(|memory| {
            let MemoryKind::Private { words } = memory.kind else { return None };
            let start = first_private + private_words;
            // After the memory come a vector for clamped indices, and room for a run that starts in its last
            // lane.
            private_words +=
                lanes * (words as usize + 1) + (Location::MAX_RUN as usize).next_multiple_of(lanes);
            Some(start)
        }));
        // With an odd number of lines in a part, the parts of different pairs fall into different sets of the
        // cache.
        let own_words = ((first_private + GANGS * private_words).div_ceil(LINE) | 1) * LINE;
        if own_words.max(shared_words) > MAX_PART_WORDS {
            return Err(Error::Unsupported("a kernel with this much private memory"));
        }
        Ok(Self {
            target,
            inputs,
            positions,
            first_scalar,
            first_pattern,
            first_shared_home,
            private_starts,
            private_words,
            shared_words,
            own_words,
        })
    }

    /// The word of a region from which its most used contents lie.
    pub fn hot_start(&self, region: Region) -> usize {
        match region {
            Region::Scalars => self.first_scalar,
            Region::Patterns => self.first_pattern,
            Region::SharedHomes => self.first_shared_home,
            Region::Own => FIRST_OWN_HOME,
        }
    }

    /// The position of a value that the register allocator has [placed in the
    /// frame](crate::passes::Place::Frame).
    pub fn position_of(&self, value: Value) -> Position {
        self.positions[value.index()].expect("a value that is placed in the frame has a position")
    }

    /// The position of the 64-bit address of a memory that is not private.
    pub fn address_of(memory: MemoryId) -> Position {
        Self::KERNEL_FLOAT_MODE.plus(1 + 2 * memory.index())
    }

    /// The memories that are not private.
    pub(super) fn shared_memories(&self) -> impl Iterator<Item = MemoryId> {
        (0..).zip(&self.private_starts).filter(|(_, start)| start.is_none()).map(|(id, _)| MemoryId(id))
    }

    /// The start of a gang's copy of `memory`, if that is private.
    pub fn private_memory(&self, gang: usize, memory: MemoryId) -> Option<Position> {
        let start = self.private_starts[memory.index()]?;
        Some(Position { region: Region::Own, word: start + gang * self.private_words })
    }

    /// The position of a gang's [`Exchange`].
    pub fn exchange(gang: usize) -> Position {
        Position { region: Region::Own, word: gang * HEADER_WORDS }
    }

    /// The position of the word with a bit for each lane of a gang that pauses.
    pub fn calling_lanes(gang: usize) -> Position {
        Self::exchange(gang).plus(CALLING_LANES)
    }

    pub fn slot(&self, gang: usize, slot: Slot) -> Position {
        match slot {
            Slot::Argument(position) => Self::exchange(gang).plus(ARGUMENTS + position * Gang::LANES),
            Slot::Result(position) => Self::exchange(gang).plus(RESULTS + position * Gang::LANES),
            Slot::Private { memory, word } => {
                let start = self.private_memory(gang, memory).expect("a private slot is in a private memory");
                start.plus(word as usize * self.target.lanes)
            }
        }
    }
}
