//! The atomic operations, and the one definition of what each computes.

use super::op::operations;
use super::{Op, Type};

operations! {
    /// What a [`Stmt::Atomic`](super::Stmt::Atomic) does to its cell. The arity counts values of the cell's type.
    AtomicOp {
        Load "load" 0,
        Swap "swap" 1,
        Add "add" 1,
        Sub "sub" 1,
        And "and" 1,
        Or "or" 1,
        Xor "xor" 1,
        Min "min" 1,
        Max "max" 1,
        /// Stores the second operand if the cell has the bits of the first. It never fails spuriously.
        CompareSwap "compare_swap" 2,
        /// Adds to a `U64`. In place of the cell's old value it gives 1 if the sum wrapped around, and otherwise 0.
        /// Unlike the old value, that can be had from 32-bit atomics.
        Carry "carry" 1,
        /// Counts the active SIMD lanes, and raises a `U32` to that count. In place of the cell's old value, the first
        /// active lane gets the count and the others get 0.
        Census "census" 0,
    }
}

/// What an atomic operation takes its cell to hold. A 64-bit cell is two words, the low one first, at an even position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum CellType {
    U32,
    I32,
    F32,
    U64,
    I64,
}

impl CellType {
    /// The type of a cell whose value is in registers of these types.
    pub fn of(words: impl IntoIterator<Item = Type>) -> Option<Self> {
        match Vec::from_iter(words)[..] {
            [Type::U32] => Some(Self::U32),
            [Type::I32] => Some(Self::I32),
            [Type::F32] => Some(Self::F32),
            [Type::U32, Type::U32] => Some(Self::U64),
            [Type::U32, Type::I32] => Some(Self::I64),
            _ => None,
        }
    }

    /// Whether it takes two words.
    pub fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::I64)
    }
}

impl AtomicOp {
    /// Whether the operation is defined for such a cell.
    pub fn suits(self, cell: CellType) -> bool {
        match self {
            Self::Census => cell == CellType::U32,
            Self::Carry => cell == CellType::U64,
            Self::And | Self::Or | Self::Xor => cell != CellType::F32,
            _ => true,
        }
    }

    /// The cell's new bits, when a single lane does the operation. A 32-bit cell and its operands are in the low half.
    pub fn evaluate(self, cell: CellType, old: u64, [a, b]: [u64; 2]) -> u64 {
        let on_words = |op: Op, ty| op.evaluate(ty, ty, [old as u32, a as u32, 0]).map_or(old, u64::from);
        let arithmetic = |op: Op, unsigned: fn(u64, u64) -> u64, signed: fn(i64, i64) -> i64| match cell {
            CellType::U32 => on_words(op, Type::U32),
            CellType::I32 => on_words(op, Type::I32),
            CellType::F32 => on_words(op, Type::F32),
            CellType::U64 => unsigned(old, a),
            CellType::I64 => signed(old as i64, a as i64) as u64,
        };
        match self {
            Self::Load => old,
            Self::Swap => a,
            Self::Add | Self::Carry => arithmetic(Op::Add, u64::wrapping_add, i64::wrapping_add),
            Self::Sub => arithmetic(Op::Sub, u64::wrapping_sub, i64::wrapping_sub),
            Self::And => old & a,
            Self::Or => old | a,
            Self::Xor => old ^ a,
            Self::Min => arithmetic(Op::Min, u64::min, i64::min),
            Self::Max => arithmetic(Op::Max, u64::max, i64::max),
            Self::CompareSwap if old == a => b,
            Self::CompareSwap => old,
            Self::Census => old.max(1),
        }
    }

    /// What a single lane gets from the operation, if the cell held `old`.
    pub fn result(self, old: u64, [a, _]: [u64; 2]) -> u64 {
        match self {
            Self::Carry => old.overflowing_add(a).1.into(),
            Self::Census => 1,
            _ => old,
        }
    }
}
