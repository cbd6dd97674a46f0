//! The basic operations on 64-bit floats, for devices that have them.

/// An operation of IEEE 754 on `f64`s, rounded to nearest.
///
/// Its operands and results are all `U32`s. An `f64` is two of them, low then high, and an `f32` is its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum DoubleOp {
    Add,
    Mul,
    Div,
    Sqrt,
    /// `a * b + c`, which a device may round once or twice.
    Fma,
    Floor,
    /// Tests for equality. Like the other comparisons, it gives 0 or 1.
    Eq,
    Lt,
    Le,
    FromF32,
    ToF32,
    FromU32,
    /// Rounds towards zero. It is defined only where the result is in range.
    ToU32,
}

impl DoubleOp {
    /// Each operation with its name, and the words in its operands and in its result.
    const TABLE: [(Self, &str, usize, usize); 13] = [
        (Self::Add, "add", 4, 2),
        (Self::Mul, "mul", 4, 2),
        (Self::Div, "div", 4, 2),
        (Self::Sqrt, "sqrt", 2, 2),
        (Self::Fma, "fma", 6, 2),
        (Self::Floor, "floor", 2, 2),
        (Self::Eq, "eq", 4, 1),
        (Self::Lt, "lt", 4, 1),
        (Self::Le, "le", 4, 1),
        (Self::FromF32, "from_f32", 1, 2),
        (Self::ToF32, "to_f32", 2, 1),
        (Self::FromU32, "from_u32", 1, 2),
        (Self::ToU32, "to_u32", 2, 1),
    ];

    /// The name in the text form.
    pub fn name(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    /// The operation with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// The words in all its operands.
    pub fn operand_words(self) -> usize {
        Self::TABLE[self as usize].2
    }

    /// The words in its result.
    pub fn result_words(self) -> usize {
        Self::TABLE[self as usize].3
    }

    /// The result, followed by 0 if it is one word. Missing operands count as 0.
    pub fn evaluate(self, operands: &[u32]) -> [u32; 2] {
        let word = |at| operands.get(at).copied().unwrap_or(0);
        let [a, b, c] =
            [0, 2, 4].map(|at| f64::from_bits(u64::from(word(at)) | u64::from(word(at + 1)) << 32));
        let result = match self {
            Self::Add => a + b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Sqrt => a.sqrt(),
            Self::Fma => a.mul_add(b, c),
            Self::Floor => a.floor(),
            Self::FromF32 => f32::from_bits(word(0)).into(),
            Self::FromU32 => word(0).into(),
            Self::Eq => return [(a == b).into(), 0],
            Self::Lt => return [(a < b).into(), 0],
            Self::Le => return [(a <= b).into(), 0],
            Self::ToF32 => return [(a as f32).to_bits(), 0],
            Self::ToU32 => return [a as u32, 0],
        };
        [result.to_bits() as u32, (result.to_bits() >> 32) as u32]
    }
}
