//! The masked-vector IR: straight-line code on vectors and masks, which belongs to no processor.
//!
//! A [`Code`] is generic over its operations. The vectoriser writes a `Code<`[`Op`]`>`, and a back end's
//! instruction selection turns that into a `Code` of the processor's own operations. Values, control flow and
//! calls are the same in both, so one set of [passes](crate::passes) serves every processor.
//!
//! # Invariants
//!
//! - A value is assigned once, unless it is a [loop variable](Origin::Variable).
//! - The only jumps are a loop's back edge and a [skip](Kind::Skip) over code in which no lane is active.
//! - Inactive lanes compute too, and a value from skipped code is unspecified. Both are harmless, since no
//!   active lane reads such a result, and every instruction with an effect takes a mask.
//! - The offsets of a memory access are in range in *every* lane, active or not, and are never computed in
//!   code that can be skipped without the access. This is what keeps machine code inside its memories; see
//!   [`Location`].

mod builder;
mod op;

use raywarp_compiler::ir::{self, AtomicOp, CellType, MemoryId, SiteId, Type};
use smallvec::SmallVec;

pub(crate) use self::builder::{Builder, Scope};
pub(crate) use self::op::{
    FloatOp, IntegerOp, Location, MaskOp, Number, Op, Relation, Rounding, SIGN_BIT, Sign, Table,
};

/// A vector or a mask. It indexes the values of a [`Code`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value(u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a value holds for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    /// A 32-bit word, which each operation takes as an integer or a float.
    Vector,
    /// A Boolean. How it is stored is up to the back end.
    Mask,
}

impl Class {
    pub fn of(ty: Type) -> Self {
        if ty == Type::Bool { Self::Mask } else { Self::Vector }
    }
}

/// A word or a Boolean that is the same in every thread of a launch, and is computed before the threads run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Constant(u32),
    /// The launch's uniform word with this index.
    Uniform(u32),
    /// A memory's length in words.
    Length(MemoryId),
    /// The word at `index * stride + offset` of a read-only memory, or 0 past its end. The index is a scalar.
    Load {
        memory: MemoryId,
        index: Value,
        stride: u32,
        offset: u32,
    },
    /// What [`ir::Op::evaluate`] gives for operands that are scalars.
    Op {
        op: ir::Op,
        from: Type,
        to: Type,
        operands: [Value; 3],
    },
}

/// A vector that is the same in every gang of a launch, and is computed before the threads run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pattern {
    /// Each lane's own number.
    LaneNumbers,
    /// These four words, as often as they fit.
    Repeated([u32; 4]),
    /// In each lane, the word at `(first + lane) * stride + offset` of a read-only memory, or 0 past its end.
    Column { memory: MemoryId, first: u32, stride: u32, offset: u32 },
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// It is the result of one instruction.
    Instruction,
    /// It carries state from one iteration of a loop to the next, and is set by [`Kind::Assign`].
    Variable,
    Scalar(Scalar),
    Pattern(Pattern),
    /// It holds the index of each lane's thread, for the gang with this number.
    Threads(usize),
    /// It is the mask of the lanes that have a thread, for the gang with this number.
    Present(usize),
}

/// A vector in a gang's own part of the frame, at a place that is known when compiling.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    /// One word of every lane's private memory. `word` is at most the memory's length.
    Private { memory: MemoryId, word: u32 },
    /// The argument at this position of the next [call](Kind::Call).
    Argument(usize),
    /// The result at this position of the last [call](Kind::Call).
    Result(usize),
}

/// A Rust function that vector code calls. It takes its arguments from [slots](Slot), and leaves its results
/// in slots.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    /// Evaluates an operation on floats, one lane at a time.
    Float(ir::Op),
    /// Applies an atomic operation to a memory. The first argument holds the cells' offsets, which in the
    /// active lanes lie within the memory or its [padding](crate::memory::PADDING). The others are the
    /// words of the operation's operands.
    Atomic(AtomicOp, CellType, MemoryId),
    /// The machine code pauses: it returns to its caller, which resumes it once the wait is over.
    Pause(Wait),
}

/// What a paused pair of gangs waits for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wait {
    /// The results of a function of one of the launch's natives.
    Native(NativeCall),
    /// The rest of its workgroup, at the barrier with this site.
    Barrier(SiteId),
}

/// What an [`ir::Stmt::Foreign`] asks of a [`Native`](raywarp_kernel::Native).
#[derive(Clone, Copy, Debug)]
pub(crate) struct NativeCall {
    /// The position of the native among the launch's.
    pub native: usize,
    /// The number that the native is given to choose a function by.
    pub function: u32,
    pub arguments: usize,
    pub results: usize,
}

/// What an instruction does. Each variant lists its operands in brackets.
#[derive(Clone, Debug)]
pub(crate) enum Kind<O> {
    /// An operation, which defines its own operands and result.
    Op(O),
    /// `[]`: gives the contents of a slot.
    Read(Slot),
    /// `[vector]`: sets every lane of a slot.
    Write(Slot),
    /// `[mask]`: calls Rust for the lanes of the mask. No register survives the call.
    Call(Callee),
    /// `[value]`: sets the loop variable that is the instruction's result.
    Assign,
    /// `[mask]` or `[mask, scalar]`: ends the launch with this site if the mask has a lane, unless the scalar
    /// is true.
    Fail(SiteId),
    /// `[mask]`: may jump to the matching `Resume` if the mask is empty.
    Skip,
    /// `[]`: ends the code that the matching `Skip` jumps over.
    Resume,
    /// `[]`: starts a loop, which assigns these variables.
    Loop(Vec<Value>),
    /// `[mask]`: jumps back to the matching `Loop` unless the mask is empty.
    Repeat,
}

/// An instruction's operands.
pub(crate) type Operands = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub(crate) struct Instruction<O> {
    pub kind: Kind<O>,
    pub result: Option<Value>,
    pub operands: Operands,
    /// The gang whose slots and private memories it uses, which is 0 until the code is
    /// [interleaved](crate::passes::interleave).
    pub gang: usize,
}

impl<O> Instruction<O> {
    pub fn new(kind: Kind<O>, result: Option<Value>, operands: &[Value]) -> Self {
        Self { kind, result, operands: operands.into(), gang: 0 }
    }
}

/// What the passes need to know of the operations in a [`Code`].
pub(crate) trait Operation: Copy + Eq + std::hash::Hash {
    /// Whether it changes or orders memory. One that does not can be dropped if its result is unused, and can
    /// pass others that do not.
    fn has_effect(self) -> bool;
}

/// A whole kernel, as one list of instructions.
pub(crate) struct Code<O> {
    values: Vec<(Class, Origin)>,
    pub instructions: Vec<Instruction<O>>,
}

impl<O> Default for Code<O> {
    fn default() -> Self {
        Self { values: Vec::new(), instructions: Vec::new() }
    }
}

impl<O> Code<O> {
    pub fn add_value(&mut self, class: Class, origin: Origin) -> Value {
        self.values.push((class, origin));
        Value(self.values.len() as u32 - 1)
    }

    /// Every value. A scalar comes after the scalars that it is computed from.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<O> {
        (0..self.values.len() as u32).map(Value)
    }

    /// A table with an entry for each value, to index with [`Value::index`].
    pub fn table<T: Clone>(&self, entry: T) -> Vec<T> {
        vec![entry; self.values.len()]
    }

    /// How many operands read each value.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = self.table(0);
        self.operands().for_each(|operand| counts[operand.index()] += 1);
        counts
    }

    /// The operands of every instruction, in order.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.instructions.iter().flat_map(|instruction| &instruction.operands).copied()
    }

    pub fn class(&self, value: Value) -> Class {
        self.values[value.index()].0
    }

    pub fn origin(&self, value: Value) -> Origin {
        self.values[value.index()].1
    }

    pub fn is_scalar(&self, value: Value) -> bool {
        matches!(self.origin(value), Origin::Scalar(_))
    }
}
