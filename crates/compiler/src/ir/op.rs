//! The scalar operations, and the one definition of what each computes.

use super::Type;

macro_rules! operations {
    ($(#[$doc:meta])* $enum:ident { $($(#[$variant_doc:meta])* $variant:ident $name:literal $arity:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum $enum { $($(#[$variant_doc])* $variant,)* }

        impl $enum {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in the text form.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The operation with this name.
            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|op| op.name() == name)
            }

            /// The number of operands.
            pub fn arity(self) -> usize {
                match self { $(Self::$variant => $arity,)* }
            }
        }
    };
}
pub(super) use operations;

operations! {
    /// A pure operation. Operands and result have one type unless a variant says otherwise, and integers wrap.
    Op {
        Copy "copy" 1,
        /// Rust's `as` to the register's type: floats saturate, NaN gives 0, and a number is true unless 0.
        Convert "convert" 1,
        /// The same bits as the register's type. A `Bool` is 0 or 1, and any other word is true.
        Bitcast "bitcast" 1,
        /// The float itself, rounded. No device may fuse or reassociate the operation that made it with those that
        /// read it.
        Exact "exact" 1,
        Neg "neg" 1,
        Not "not" 1,
        Abs "abs" 1,
        CountOnes "count_ones" 1,
        /// The position of a `U32`'s highest set bit, or `u32::MAX` for 0.
        HighestBit "highest_bit" 1,
        /// The position of a `U32`'s lowest set bit, or `u32::MAX` for 0.
        LowestBit "lowest_bit" 1,
        ReverseBits "reverse_bits" 1,
        Floor "floor" 1,
        Ceil "ceil" 1,
        Trunc "trunc" 1,
        RoundEven "round_even" 1,
        Sqrt "sqrt" 1,
        InverseSqrt "inverse_sqrt" 1,
        Exp "exp" 1,
        Exp2 "exp2" 1,
        Log "log" 1,
        Log2 "log2" 1,
        Sin "sin" 1,
        Cos "cos" 1,
        Tan "tan" 1,
        Asin "asin" 1,
        Acos "acos" 1,
        Atan "atan" 1,
        Add "add" 2,
        Sub "sub" 2,
        Mul "mul" 2,
        /// As in WGSL, an integer divided by 0, or `i32::MIN` by -1, gives the dividend.
        Div "div" 2,
        /// The remainder, which has the dividend's sign. For integers it is 0 where the divisor is 0 or the quotient
        /// overflows.
        Rem "rem" 2,
        And "and" 2,
        Or "or" 2,
        Xor "xor" 2,
        /// Shifts by a `U32`, modulo 32.
        Shl "shl" 2,
        /// Shifts by a `U32`, modulo 32; arithmetically for an `I32`.
        Shr "shr" 2,
        /// The minimum. If one operand is NaN, the result is the other.
        Min "min" 2,
        /// The maximum. If one operand is NaN, the result is the other.
        Max "max" 2,
        /// The float `if a < b { a } else { b }`, which is `b` if either is NaN.
        Lesser "lesser" 2,
        /// The float `if a > b { a } else { b }`, which is `b` if either is NaN.
        Greater "greater" 2,
        Atan2 "atan2" 2,
        /// A power, which is defined for a positive base only.
        Pow "pow" 2,
        /// Tests for equality. Like the other comparisons, it gives a `Bool`.
        Eq "eq" 2,
        /// Tests for inequality, which holds if either operand is NaN.
        Ne "ne" 2,
        Lt "lt" 2,
        Le "le" 2,
        /// `a * b + c`, which a device may round once or twice.
        Fma "fma" 3,
        /// The second operand if the first, a `Bool`, is true; otherwise the third.
        Select "select" 3,
    }
}

impl Op {
    /// Whether the result is a `Bool` that compares the operands.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }

    /// The bits of the result, of type `to`, when the first operand has type `from`. Operands past the
    /// arity are ignored. `None` means that the operation is not defined for these types.
    pub fn evaluate(self, from: Type, to: Type, [a, b, c]: [u32; 3]) -> Option<u32> {
        match self {
            Self::Convert => return Some(convert(from, to, a)),
            Self::Bitcast => return Some(if to == Type::Bool { (a != 0).into() } else { a }),
            Self::Select => return (from == Type::Bool).then_some(if a != 0 { b } else { c }),
            _ if self.is_comparison() => return (to == Type::Bool).then(|| self.compare(from, a, b).into()),
            _ if from != to => return None,
            Self::Copy => return Some(a),
            _ => {}
        }
        match from {
            Type::Bool => self.on_bools(a, b),
            Type::U32 => self.on_unsigned(a, b),
            Type::I32 => self.on_signed(a as i32, b as i32),
            Type::F32 => self.on_floats([a, b, c].map(f32::from_bits)).map(f32::to_bits),
        }
    }

    fn compare(self, ty: Type, a: u32, b: u32) -> bool {
        use std::cmp::Ordering::{Equal, Less};
        let order = match ty {
            Type::Bool | Type::U32 => Some(a.cmp(&b)),
            Type::I32 => Some((a as i32).cmp(&(b as i32))),
            Type::F32 => f32::from_bits(a).partial_cmp(&f32::from_bits(b)),
        };
        match self {
            Self::Eq => order == Some(Equal),
            Self::Ne => order != Some(Equal),
            Self::Lt => order == Some(Less),
            _ => matches!(order, Some(Less | Equal)),
        }
    }

    fn on_bools(self, a: u32, b: u32) -> Option<u32> {
        match self {
            Self::Not => Some(a ^ 1),
            Self::And | Self::Or | Self::Xor => self.on_either_sign(a, b),
            _ => None,
        }
    }

    fn on_either_sign(self, a: u32, b: u32) -> Option<u32> {
        Some(match self {
            Self::Not => !a,
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.wrapping_shl(b),
            _ => return None,
        })
    }

    fn on_unsigned(self, a: u32, b: u32) -> Option<u32> {
        Some(match self {
            Self::CountOnes => a.count_ones(),
            Self::HighestBit => a.checked_ilog2().unwrap_or(u32::MAX),
            Self::LowestBit if a == 0 => u32::MAX,
            Self::LowestBit => a.trailing_zeros(),
            Self::ReverseBits => a.reverse_bits(),
            Self::Div => a.checked_div(b).unwrap_or(a),
            Self::Rem => a.checked_rem(b).unwrap_or(0),
            Self::Shr => a.wrapping_shr(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            _ => return self.on_either_sign(a, b),
        })
    }

    fn on_signed(self, a: i32, b: i32) -> Option<u32> {
        let result = match self {
            Self::Neg => a.wrapping_neg(),
            Self::Abs => a.wrapping_abs(),
            Self::Div => a.checked_div(b).unwrap_or(a),
            Self::Rem => a.checked_rem(b).unwrap_or(0),
            Self::Shr => a.wrapping_shr(b as u32),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            _ => return self.on_either_sign(a as u32, b as u32),
        };
        Some(result as u32)
    }

    fn on_floats(self, [a, b, c]: [f32; 3]) -> Option<f32> {
        Some(match self {
            Self::Exact => a,
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Floor => a.floor(),
            Self::Ceil => a.ceil(),
            Self::Trunc => a.trunc(),
            Self::RoundEven => a.round_ties_even(),
            Self::Sqrt => a.sqrt(),
            Self::InverseSqrt => a.sqrt().recip(),
            Self::Exp => a.exp(),
            Self::Exp2 => a.exp2(),
            Self::Log => a.ln(),
            Self::Log2 => a.log2(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tan => a.tan(),
            Self::Asin => a.asin(),
            Self::Acos => a.acos(),
            Self::Atan => a.atan(),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Rem => a % b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Lesser if a < b => a,
            Self::Greater if a > b => a,
            Self::Lesser | Self::Greater => b,
            Self::Atan2 => a.atan2(b),
            Self::Pow => a.powf(b),
            Self::Fma => a.mul_add(b, c),
            _ => return None,
        })
    }
}

fn convert(from: Type, to: Type, bits: u32) -> u32 {
    let float = f32::from_bits(bits);
    match (from, to) {
        (Type::F32, Type::Bool) => (float != 0.0).into(),
        (Type::F32, Type::U32) => float as u32,
        (Type::F32, Type::I32) => float as i32 as u32,
        (Type::I32, Type::F32) => (bits as i32 as f32).to_bits(),
        (Type::U32 | Type::Bool, Type::F32) => (bits as f32).to_bits(),
        (_, Type::Bool) => (bits != 0).into(),
        _ => bits,
    }
}
