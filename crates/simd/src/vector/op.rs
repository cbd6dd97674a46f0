//! The operations of the masked-vector IR, and what each computes.
//!
//! An operation works on every lane separately, unless it is a shuffle. Its operands are named `a`, `b` and
//! `c` unless it lists them in brackets, and any of them may be a [scalar](super::Scalar), which stands for
//! the same word in every lane.

use raywarp_compiler::ir::{AtomicOp, MemoryId};

use super::Operation;

/// The sign bit of a float or of a signed integer.
pub(crate) const SIGN_BIT: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// `a`, which is a vector or a mask. It keeps what a loop variable held before its next assignment.
    Copy,
    /// `[mask, a, b]`: the vector `a` in the lanes of the mask, and `b` in the others.
    Blend,
    /// The mask of the lanes in which `a` has this relation to `b`.
    Compare(Relation, Number),
    Mask(MaskOp),
    Integer(IntegerOp),
    Float(FloatOp),
    /// `[index]`: the table's word for the element `index % elements`, or an unspecified word if there is no
    /// such element.
    Lookup(Table),
    /// `[source, a]`: the word that `a` has in the lane `source % lanes`. `a` is not a scalar.
    Shuffle,
    /// `[mask, offsets, length]`: the lesser of `offsets` and the scalar `length` in the lanes of the mask,
    /// and 0 in the others. Inactive lanes thus read the start of a buffer, which is likely to be in the
    /// cache.
    ClampOffsets,
    /// `[offsets]`: the word at each lane's location.
    ///
    /// The loads of a record's words follow each other in rising order, so that a back end can fetch them
    /// together.
    Load {
        from: Location,
        /// The words in the record that is being read, as a hint to which neighbouring words may be wanted
        /// too.
        stride: u32,
        /// Whether the memory stays the same throughout the launch.
        is_read_only: bool,
    },
    /// `[mask, offsets, a]`: stores `a` at the location of each lane of the mask.
    Store(Location),
    /// `[mask, offsets, operands...]`: applies a relaxed atomic operation to a `U32` at the location of each lane of the
    /// mask, and gives what the cell held before.
    Atomic {
        op: AtomicOp,
        cell: Location,
        /// Whether another core may use the same cell. If none does, the operation need only be atomic among
        /// lanes.
        is_contended: bool,
    },
    /// `[]`: other cores see earlier stores before later ones.
    Fence,
}

/// An operation on masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MaskOp {
    And,
    Or,
    Xor,
    /// `a == b`.
    Equal,
    /// `a & !b`.
    AndNot,
    Not,
}

/// An operation on 32-bit integers. Sums, differences and products wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum IntegerOp {
    Add,
    Sub,
    Mul,
    /// The high word of the unsigned 64-bit product. `b` must be a scalar.
    MulHigh,
    /// The unsigned quotient, rounded down. It is unspecified if `b` is 0.
    Div,
    /// The magnitude of a signed `a`, as an unsigned integer.
    Abs,
    Min(Sign),
    Max(Sign),
    And,
    Or,
    Xor,
    /// `a << b`, where `b` must be below 32.
    ShiftLeft,
    /// `a >> b`, where `b` must be below 32. The shift is arithmetic if `a` is signed.
    ShiftRight(Sign),
    CountOnes,
    /// The position of the highest set bit, or `u32::MAX` for 0.
    HighestBit,
    ReverseBits,
    /// The nearest float.
    ToFloat(Sign),
}

/// An operation on 32-bit floats. Results are rounded to nearest as in IEEE 754, unless a variant says
/// otherwise. Subnormal operands and results count as zero, except in `Neg` and `Abs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    /// `a * b + c`, rounded once.
    MulAdd,
    /// `a * b - c`, rounded once.
    MulSub,
    /// `c - a * b`, rounded once.
    NegMulAdd,
    Neg,
    Abs,
    /// The lesser operand, or the other operand if one is NaN.
    Min,
    /// The greater operand, or the other operand if one is NaN.
    Max,
    /// `if a < b { a } else { b }`, which is `b` if either is NaN.
    Lesser,
    /// `if a > b { a } else { b }`, which is `b` if either is NaN.
    Greater,
    Sqrt,
    /// `a / sqrt(b)`, to within a few units in the last place.
    DivSqrt,
    /// A whole number, as a float.
    Round(Rounding),
    /// Rust's `as`: it rounds towards zero, saturates, and gives 0 for NaN.
    ToInteger(Sign),
    /// The signed integer nearest to `a` towards zero. It is unspecified if that does not fit.
    ToIntegerInRange,
    /// `a * 2^b` for a whole `b`. It needs
    /// [`Target::has_exponent_ops`](crate::backend::Target::has_exponent_ops), as do the next two.
    Scale,
    /// `floor(log2(|a|))` as a float, which is infinite if `a` is 0 or infinite.
    Exponent,
    /// `a` times the power of two that brings it into `[0.75, 1.5)`. It is NaN if `a` is negative, and of
    /// magnitude 1 if `a` is 0 or positive infinity.
    Mantissa,
}

/// How an operation reads an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sign {
    Signed,
    Unsigned,
}

/// How a comparison reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Number {
    Integer(Sign),
    Float,
}

/// Of these relations, only `NotEqual` holds if an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rounding {
    /// To the nearest whole number, and to the even one in a tie.
    Nearest,
    Down,
    Up,
    TowardZero,
}

/// The word at `offsets + displacement` of a memory, where `offsets` is an operand of the access.
///
/// In a memory that is not private, `offsets` comes from [`Op::ClampOffsets`] and so is at most the memory's
/// length, and the displacement is below [`Self::DISPLACEMENTS`]. In a private memory, `offsets` is
/// `word * lanes + lane` for a word that is at most the memory's length, and the displacement is 0. In either
/// case a back end may load up to [`Self::MAX_RUN`] consecutive words, from any displacement up to this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub memory: MemoryId,
    pub displacement: u32,
}

impl Location {
    /// The most consecutive words that a back end may load for one lane.
    pub const MAX_RUN: u32 = 8;
    /// The number of displacements. It is a multiple of [`Self::MAX_RUN`], so that aligned runs stay aligned.
    pub const DISPLACEMENTS: u32 = 6 * Self::MAX_RUN;

    /// The location `words` further on.
    pub fn plus(self, words: u32) -> Self {
        Self { displacement: self.displacement + words, ..self }
    }
}

/// The word at `offset` of each element of a small read-only memory, which a back end keeps in vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Table {
    pub memory: MemoryId,
    /// A power of two that is at most [`Target::table_elements`](crate::backend::Target::table_elements).
    pub elements: u32,
    pub stride: u32,
    pub offset: u32,
}

impl Operation for Op {
    fn has_effect(self) -> bool {
        matches!(self, Self::Store(_) | Self::Atomic { .. } | Self::Fence)
    }
}
