//! Vector code: x86 instructions on any number of values, before they have registers.
//!
//! A value is assigned once, but for the variables that carry a loop's state. The only jumps are a loop's
//! back edge and a skip over code that no lane wants. A value from skipped code is garbage, which is harmless
//! since no lane wants that either.

use iced_x86::Code as Opcode;
use raywarp_compiler::ir::{AtomicOp, MemoryId, Op, SiteId};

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

/// A word of the frame, which is the same in every lane of a vector, or the bits of a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Constant(u32),
    Uniform(u32),
    /// A memory's length in words.
    Length(MemoryId),
    FirstThread,
    /// The lanes that have a thread.
    Threads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Instruction,
    Scalar(Scalar),
    /// Assigned by [`Inst::Assign`].
    Variable,
    /// Each lane's own number.
    Lanes,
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
    /// The selector of a blend.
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
    /// Stores a word for each lane of a mask.
    Scatter {
        to: Location,
        value: V,
        mask: V,
    },
    /// Stores for every lane: one vector's words, or the pairs of two vectors that were interleaved.
    Spread {
        to: Location,
        values: Vec<V>,
    },
    /// Sets one of the inputs of the next call.
    Input {
        position: usize,
        from: V,
    },
    Call {
        helper: Helper,
        mask: V,
    },
    /// Reads one of the outputs of the last call.
    Output {
        to: V,
        position: usize,
    },
    Assign {
        variable: V,
        from: V,
    },
    /// Ends the gang if any lane is in the mask.
    Fail {
        mask: V,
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

#[derive(Default)]
pub struct Code {
    pub values: Vec<(Class, Origin)>,
    pub insts: Vec<Inst>,
}

impl Code {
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
            | Self::Output { to, .. }
            | Self::Assign { variable: to, .. } => Some(*to),
            _ => None,
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = V> {
        let (list, others): (&[V], _) = match self {
            Self::Pure(_, pure) => (&pure.sources, [pure.mask, None, None]),
            Self::Row { from, .. } => (&[], [Some(from.offsets), None, None]),
            Self::Scatter { to, value, mask } => (&[], [to.offsets, *value, *mask].map(Some)),
            Self::Spread { to, values } => (values, [Some(to.offsets), None, None]),
            Self::Assign { from: one, .. }
            | Self::Input { from: one, .. }
            | Self::Call { mask: one, .. }
            | Self::Fail { mask: one, .. }
            | Self::Skip(one)
            | Self::Repeat(one) => (&[], [Some(*one), None, None]),
            Self::Output { .. } | Self::Resume | Self::Loop(_) => (&[], [None; 3]),
        };
        list.iter().copied().chain(others.into_iter().flatten())
    }
}
