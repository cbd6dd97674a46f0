//! The operations on integers.

use super::Selector;
use super::floats::rounding_immediate;
use crate::vector::Sign::{Signed, Unsigned};
use crate::vector::{IntegerOp, Pattern, Rounding, Value};
use crate::x86::mnemonic::Mnemonic::{self, *};

/// The high word of the double 2⁵². With any low word, it makes the double 2⁵² + that word.
const HIGH_WORD_OF_2_POW_52: u32 = 0x4330_0000;

/// The immediates with which `vshufps` takes the even or the odd words of two vectors, and with which
/// `vshuff32x4` takes their even or odd 128-bit blocks.
pub(super) const EVEN: u8 = 0x88;
pub(super) const ODD: u8 = 0xdd;

/// The truth tables of the three sources of `vpternlogd`.
const TRUTH_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

/// What a bitwise instruction computes, or `None` for any other instruction.
fn bitwise_function(mnemonic: Mnemonic) -> Option<fn(u8, u8) -> u8> {
    match mnemonic {
        Pand => Some(|a, b| a & b),
        Por => Some(|a, b| a | b),
        Pxor => Some(|a, b| a ^ b),
        _ => None,
    }
}

/// The instruction that is all of `op`, if both AVX2 and AVX-512 have one.
fn single_instruction(op: IntegerOp) -> Option<Mnemonic> {
    Some(match op {
        IntegerOp::Add => Paddd,
        IntegerOp::Sub => Psubd,
        IntegerOp::Mul => Pmulld,
        IntegerOp::Abs => Pabsd,
        IntegerOp::Min(Signed) => Pminsd,
        IntegerOp::Min(Unsigned) => Pminud,
        IntegerOp::Max(Signed) => Pmaxsd,
        IntegerOp::Max(Unsigned) => Pmaxud,
        IntegerOp::And => Pand,
        IntegerOp::Or => Por,
        IntegerOp::Xor => Pxor,
        IntegerOp::ToFloat(Signed) => Cvtdq2ps,
        _ => return None,
    })
}

impl Selector {
    /// One `vpternlogd` for a bitwise `op` and for a bitwise instruction that only it reads, if there is such
    /// a pair. `neutral` are the operands as the neutral code has them.
    pub(super) fn ternary_logic(&mut self, op: IntegerOp, neutral: &[Value]) -> Option<Value> {
        let outer = bitwise_function(single_instruction(op)?).filter(|_| self.x86.avx512)?;
        let (inner, sources) =
            (0..2).filter(|&side| self.use_counts[neutral[side].index()] == 1).find_map(|side| {
                let found = self.definition(self.selected(neutral[side]))?;
                let inner = bitwise_function(found.mnemonic)?;
                Some((inner, [found.sources[0], found.sources[1], self.selected(neutral[1 - side])]))
            })?;
        let [a, b, c] = TRUTH_TABLES;
        Some(self.with_immediate(Pternlogd, &sources, outer(inner(a, b), c)))
    }

    pub(super) fn on_integers(&mut self, op: IntegerOp, operands: &[Value]) -> Value {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        match op {
            _ if let Some(mnemonic) = single_instruction(op) => self.vector(mnemonic, operands),
            IntegerOp::ShiftLeft => self.shift(Pslld, Psllvd, a, b),
            IntegerOp::ShiftRight(Signed) => self.shift(Psrad, Psravd, a, b),
            IntegerOp::ShiftRight(Unsigned) => self.shift(Psrld, Psrlvd, a, b),
            IntegerOp::MulHigh => {
                let products = self.unpack(a, a).map(|half| self.vector(Pmuludq, &[half, b]));
                self.with_immediate(Shufps, &products, ODD)
            }
            IntegerOp::Div => self.divide(a, b),
            IntegerOp::CountOnes => self.count_ones(a),
            IntegerOp::HighestBit => self.highest_bit(a),
            IntegerOp::ReverseBits => self.reverse_bits(a),
            _ => self.unsigned_to_float(a),
        }
    }

    fn shift(&mut self, by_immediate: Mnemonic, by_vector: Mnemonic, value: Value, bits: Value) -> Value {
        match self.out.constant(bits) {
            Some(bits) => self.with_immediate(by_immediate, &[value], bits as u8),
            None => self.vector(by_vector, &[value, bits]),
        }
    }

    /// Alternates the words of `a` and `b`. The first result has the low halves of their 128-bit blocks, and
    /// the second the high halves.
    pub(super) fn unpack(&mut self, a: Value, b: Value) -> [Value; 2] {
        [Unpcklps, Unpckhps].map(|mnemonic| self.vector(mnemonic, &[a, b]))
    }

    /// Divides in doubles, which hold any quotient of words closely enough that truncating it is exact.
    fn divide(&mut self, a: Value, b: Value) -> Value {
        let high = self.out.word(HIGH_WORD_OF_2_POW_52);
        let base = self.out.pattern(Pattern::Repeated([0, HIGH_WORD_OF_2_POW_52, 0, HIGH_WORD_OF_2_POW_52]));
        let [dividends, divisors] =
            [a, b].map(|words| self.unpack(words, high).map(|half| self.vector(Subpd, &[half, base])));
        let halves = [0, 1].map(|half| {
            let exact = self.vector(Divpd, &[dividends[half], divisors[half]]);
            let whole = self.with_immediate(Roundpd, &[exact], rounding_immediate(Rounding::TowardZero));
            self.vector(Addpd, &[whole, base])
        });
        self.with_immediate(Shufps, &halves, EVEN)
    }

    fn unsigned_to_float(&mut self, value: Value) -> Value {
        if self.x86.avx512 {
            return self.vector(Cvtudq2ps, &[value]);
        }
        // Each half converts exactly, so the fused sum rounds only once.
        let halves = [self.with_immediate(Psrld, &[value], 16), self.with_word(Pand, value, 0xffff)];
        let ([high, low], scale) =
            (halves.map(|half| self.vector(Cvtdq2ps, &[half])), self.out.float(65536.0));
        self.vector(Fmadd231ps, &[high, scale, low])
    }

    fn highest_bit(&mut self, value: Value) -> Value {
        if self.x86.avx512 {
            let (top, leading_zeros) = (self.out.word(31), self.vector(Plzcntd, &[value]));
            return self.vector(Psubd, &[top, leading_zeros]);
        }
        // The position is the exponent of the value as a float. Clearing each bit below a set bit keeps the
        // conversion from rounding up. The clamps give 31 if the float is negative, and -1 if it is 0.
        let shifted = self.with_immediate(Psrld, &[value], 1);
        let sparse = self.vector(Pandn, &[shifted, value]);
        let float = self.vector(Cvtdq2ps, &[sparse]);
        let biased = self.with_immediate(Psrld, &[float], 23);
        let exponent = self.with_word(Psubd, biased, 127);
        let exponent = self.with_word(Pminsd, exponent, 31);
        self.with_word(Pmaxsd, exponent, u32::MAX)
    }

    fn count_ones(&mut self, value: Value) -> Value {
        if self.x86.vpopcntdq {
            return self.vector(Popcntd, &[value]);
        }
        // The product sums the four bytes' counts in its highest byte.
        let counts = self.sum_over_nibbles(value, [|nibble| nibble.count_ones() as u8; 2]);
        let product = self.with_word(Pmulld, counts, 0x0101_0101);
        self.with_immediate(Psrld, &[product], 24)
    }

    /// Reverses the bits of each byte, and then the bytes of each word.
    fn reverse_bits(&mut self, value: Value) -> Value {
        let bytes = if self.x86.gfni {
            let matrix = self.byte_table(|row| 1 << (row % 8));
            self.with_immediate(Gf2p8affineqb, &[value, matrix], 0)
        } else {
            self.sum_over_nibbles(value, [u8::reverse_bits, |nibble| nibble.reverse_bits() >> 4])
        };
        let backwards = self.byte_table(|byte| byte ^ 3);
        self.vector(Pshufb, &[bytes, backwards])
    }

    /// For each byte, the first function of its low four bits plus the second function of its high four.
    fn sum_over_nibbles(&mut self, value: Value, functions: [fn(u8) -> u8; 2]) -> Value {
        let terms = [0, 1].map(|half| {
            let shifted = if half == 0 { value } else { self.with_immediate(Psrld, &[value], 4) };
            let (table, nibbles) =
                (self.byte_table(functions[half]), self.with_word(Pand, shifted, 0x0f0f_0f0f));
            self.vector(Pshufb, &[table, nibbles])
        });
        self.vector(Paddd, &terms)
    }

    /// A vector with `entry(0)` to `entry(15)` as the bytes of each 128-bit block.
    fn byte_table(&mut self, entry: impl Fn(u8) -> u8) -> Value {
        let bytes: [u8; 16] = std::array::from_fn(|index| entry(index as u8));
        self.out.pattern(Pattern::Repeated(bytemuck::cast(bytes)))
    }
}
