//! Vector code: x86 instructions on any number of values, before they have registers.
//!
//! A value is assigned once, but for the variables that carry a loop's state. The only jumps are a loop's
//! back edge and a skip over code that no lane wants. A value from skipped code is garbage, which is harmless
//! since no lane wants that either.

use iced_x86::Code as Opcode;
use raywarp_compiler::ir::{AtomicOp, MemoryId, Op, SiteId, Type};

use crate::InstructionSet;

/// Indexes [`Code::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct V(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// A word for each lane.
    Vector,
    /// A bit for each lane.
    Mask,
}

/// A word or a truth that is the same for every thread of a launch, and is computed before they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Constant(u32),
    Uniform(u32),
    /// A memory's length in words.
    Length(MemoryId),
    /// A word of a memory that never changes, at an index that is a scalar.
    Load {
        memory: MemoryId,
        index: V,
        stride: u32,
        offset: u32,
    },
    /// An operation on scalars.
    Op {
        op: Op,
        from: Type,
        to: Type,
        operands: [V; 3],
    },
}

/// A vector that is the same for every gang of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// Each lane's own number.
    Lanes,
    Repeated([u32; 4]),
    /// One word of each of the elements from `first` on, of a memory that never changes.
    Column {
        memory: MemoryId,
        first: u32,
        stride: u32,
        offset: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Instruction,
    /// Assigned by [`Inst::Assign`].
    Variable,
    Scalar(Scalar),
    Pattern(Pattern),
    /// The number of each lane's thread, in one of the [two gangs](crate::twin).
    Threads(usize),
    /// The lanes that have a thread, likewise.
    Present(usize),
}

/// How an instruction takes its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// The last may be in memory.
    Plain,
    /// Either of the two may be last.
    Commutative,
    /// Its elements are not words, so a scalar cannot be broadcast into it.
    Wide,
    /// None may be in memory.
    InRegisters,
    /// Like `Plain`, and the lanes outside the mask get 0.
    Zeroing,
    /// It overwrites the first.
    Tied,
    /// `a * b` and `c`. The opcode is the form that overwrites `c`, and this the one that overwrites `a`.
    Fused(Opcode),
}

/// An instruction whose only effect is its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pure {
    pub opcode: Opcode,
    pub form: Form,
    pub sources: Vec<V>,
    /// The selector of a blend, or the lanes that any other instruction applies to.
    pub mask: Option<V>,
    pub immediate: Option<u8>,
}

/// The word at `offsets[lane] + displacement` of a memory. The offsets are at most its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub memory: MemoryId,
    pub offsets: V,
    pub displacement: u32,
}

/// Work that Rust does.
#[derive(Clone, Copy, Debug)]
pub enum Helper {
    Float(Op),
    /// The first source is the offsets.
    Atomic(AtomicOp, MemoryId),
    /// A [`Stmt::Foreign`](raywarp_compiler::ir::Stmt::Foreign), with the number of its inputs and outputs.
    Native {
        operation: u32,
        inputs: u8,
        outputs: u8,
    },
}

#[derive(Clone, Debug)]
pub enum Inst {
    Pure(V, Pure),
    /// Fills a vector with the consecutive words that two or four lanes point at.
    Row {
        to: V,
        from: Location,
        lanes: Vec<u8>,
    },
    /// Loads a word for every lane.
    Gather {
        to: V,
        from: Location,
    },
    /// Stores consecutive words for each lane of a mask.
    Scatter {
        to: Location,
        values: Vec<V>,
        mask: V,
    },
    /// Adds 1 to the cell of each lane of a mask, and gives what it held. `numbers` are the lanes' own.
    Tickets {
        to: V,
        cells: Location,
        mask: V,
        numbers: V,
        is_shared: bool,
    },
    /// Loads the same word of every lane's private memory.
    Fetch {
        to: V,
        memory: MemoryId,
        word: u32,
    },
    /// Stores it.
    Put {
        memory: MemoryId,
        word: u32,
        value: V,
    },
    /// Sets one of the inputs of the next call.
    Input {
        gang: usize,
        position: usize,
        from: V,
    },
    Call {
        gang: usize,
        helper: Helper,
        mask: V,
    },
    /// Reads one of the outputs of the last call.
    Output {
        to: V,
        gang: usize,
        position: usize,
    },
    Assign {
        variable: V,
        from: V,
    },
    /// Ends the gang if any lane is in the mask, unless that scalar is true.
    Fail {
        mask: V,
        unless: Option<V>,
        site: SiteId,
    },
    /// Jumps to the matching `Resume` if the mask is empty.
    Skip(V),
    Resume,
    /// Starts a loop, with the variables that it assigns.
    Loop(Vec<V>),
    /// Jumps back to the matching `Loop` unless the mask is empty.
    Repeat(V),
}

pub struct Code {
    pub set: InstructionSet,
    pub values: Vec<(Class, Origin)>,
    pub insts: Vec<Inst>,
}

impl Code {
    pub fn value(&mut self, class: Class, origin: Origin) -> V {
        self.values.push((class, origin));
        V(self.values.len() as u32 - 1)
    }

    /// Whether `value` belongs in a mask register.
    pub fn is_bits(&self, value: V) -> bool {
        self.set == InstructionSet::Avx512 && self.class(value) == Class::Mask
    }

    pub fn is_scalar(&self, value: V) -> bool {
        matches!(self.origin(value), Origin::Scalar(_))
    }

    pub fn class(&self, value: V) -> Class {
        self.values[value.0 as usize].0
    }

    pub fn origin(&self, value: V) -> Origin {
        self.values[value.0 as usize].1
    }
}

impl Inst {
    pub fn result(&self) -> Option<V> {
        match self {
            Self::Pure(to, _)
            | Self::Row { to, .. }
            | Self::Gather { to, .. }
            | Self::Tickets { to, .. }
            | Self::Fetch { to, .. }
            | Self::Output { to, .. }
            | Self::Assign { variable: to, .. } => Some(*to),
            _ => None,
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = V> {
        let (list, others): (&[V], _) = match self {
            Self::Pure(_, pure) => (&pure.sources, [pure.mask, None, None]),
            Self::Row { from, .. } | Self::Gather { from, .. } => (&[], [Some(from.offsets), None, None]),
            Self::Scatter { to, values, mask } => (values, [Some(to.offsets), Some(*mask), None]),
            Self::Tickets { cells, mask, numbers, .. } => {
                (&[], [Some(cells.offsets), Some(*mask), Some(*numbers)])
            }
            Self::Fail { mask, unless, .. } => (&[], [Some(*mask), *unless, None]),
            Self::Assign { from: one, .. }
            | Self::Put { value: one, .. }
            | Self::Input { from: one, .. }
            | Self::Call { mask: one, .. }
            | Self::Skip(one)
            | Self::Repeat(one) => (&[], [Some(*one), None, None]),
            Self::Fetch { .. } | Self::Output { .. } | Self::Resume | Self::Loop(_) => (&[], [None; 3]),
        };
        list.iter().copied().chain(others.into_iter().flatten())
    }
}
