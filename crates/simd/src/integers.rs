//! The operations on integers.

use iced_x86::Code as Opcode;
use iced_x86::Code::*;
use raywarp_compiler::ir::{Op, Type};

use crate::builder::Builder;
use crate::code::{Form, Pattern, V};
use crate::isa::has;
use crate::ops::{SIGN, TO_ZERO};

/// The high word of the double 2⁵², below which a low word is a whole number.
const DOUBLE_OF_WORD: u32 = 0x4330_0000;

impl Builder {
    /// An operation on an unsigned word and a constant.
    pub fn by_constant(&mut self, op: Op, a: V, constant: u32) -> V {
        let (b, all) = (self.word(constant), self.truth(true));
        self.operation(op, Type::U32, Type::U32, &[a, b], all)
    }

    pub fn on_integers(&mut self, op: Op, signed: bool, a: V, b: V) -> V {
        let zero = self.word(0);
        let by_sign = |if_signed, if_not| if signed { if_signed } else { if_not };
        let opcode = match (op, self.constant(b)) {
            (Op::Add | Op::Shl | Op::Shr, Some(0)) | (Op::Mul, Some(1)) => return a,
            (Op::Mul, Some(factor)) if factor.is_power_of_two() => {
                return self.by_constant(Op::Shl, a, factor.ilog2());
            }
            (Op::Div, Some(divisor)) if divisor.is_power_of_two() && !signed => {
                return self.by_constant(Op::Shr, a, divisor.ilog2());
            }
            (Op::Rem, Some(divisor)) if divisor.is_power_of_two() && !signed => {
                return self.by_constant(Op::And, a, divisor - 1);
            }
            (Op::Shl, Some(bits)) => {
                return self.shift(EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8, a, bits);
            }
            (Op::Shr, Some(bits)) => {
                let opcode =
                    by_sign(EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8);
                return self.shift(opcode, a, bits);
            }
            (Op::Shl | Op::Shr, None) => {
                let right = by_sign(EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32);
                let bits = self.by_constant(Op::And, b, 31);
                return self
                    .op(if op == Op::Shl { EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32 } else { right }, &[a, bits]);
            }
            (Op::Add, _) => EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32,
            (Op::Mul, _) => EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32,
            (Op::And, _) => EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32,
            (Op::Or, _) => EVEX_Vpord_zmm_k1z_zmm_zmmm512b32,
            (Op::Xor, _) => EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32,
            (Op::Min, _) => by_sign(EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32),
            (Op::Max, _) => by_sign(EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32),
            (Op::Sub, _) => return self.op(EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32, &[a, b]),
            (Op::Neg, _) => return self.on_integers(Op::Sub, signed, zero, a),
            (Op::Not, _) => return self.by_constant(Op::Xor, a, !0),
            (Op::Abs, _) => return self.op(EVEX_Vpabsd_zmm_k1z_zmmm512b32, &[a]),
            (Op::Div | Op::Rem, _) if !signed && self.code.is_scalar(b) => {
                return self.divide_by_scalar(op, a, b);
            }
            (Op::Div | Op::Rem, _) => return self.divide(op, signed, a, b),
            _ => return self.on_bits(op, a),
        };
        self.commutative(opcode, a, b)
    }

    fn shift(&mut self, opcode: Opcode, value: V, bits: u32) -> V {
        let form = if self.has_masks() { Form::Plain } else { Form::InRegisters };
        self.formed(opcode, form, &[value], Some(bits as u8 % 32))
    }

    /// AVX2 can only ask whether integers are equal, and whether a signed one is greater.
    pub fn compare_in_vectors(&mut self, op: Op, signed: bool, a: V, b: V) -> V {
        match (op, signed) {
            (Op::Eq, _) => self.compare(VEX_Vpcmpeqd_ymm_ymm_ymmm256, None, a, b),
            (Op::Lt, true) => self.compare(VEX_Vpcmpgtd_ymm_ymm_ymmm256, None, b, a),
            (Op::Lt, false) => {
                let [a, b] = [a, b].map(|word| self.by_constant(Op::Xor, word, SIGN));
                self.compare_in_vectors(op, true, a, b)
            }
            (Op::Le, _) => {
                let least = self.on_integers(Op::Min, signed, a, b);
                self.compare_in_vectors(Op::Eq, signed, least, a)
            }
            _ => {
                let is_equal = self.compare_in_vectors(Op::Eq, signed, a, b);
                self.not(is_equal)
            }
        }
    }

    /// An instruction whose elements are not words.
    fn wide(&mut self, opcode: Opcode, sources: &[V], immediate: Option<u8>) -> V {
        self.formed(opcode, Form::Wide, sources, immediate)
    }

    /// The high word of the product with `u32::MAX / b` is the quotient, or one less.
    fn divide_by_scalar(&mut self, op: Op, a: V, b: V) -> V {
        let (one, most, all) = (self.word(1), self.word(u32::MAX), self.truth(true));
        let b = self.operation(Op::Max, Type::U32, Type::U32, &[b, one], all);
        let inverse = self.operation(Op::Div, Type::U32, Type::U32, &[most, b], all);
        let [low, high] = self
            .interleave(a, a)
            .map(|half| self.wide(EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64, &[half, inverse], None));
        let quotient = self.with(EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8, &[low, high], 0xdd);
        let product = self.on_integers(Op::Mul, false, quotient, b);
        let rest = self.on_integers(Op::Sub, false, a, product);
        if op == Op::Rem {
            let less = self.on_integers(Op::Sub, false, rest, b);
            return self.on_integers(Op::Min, false, rest, less);
        }
        let (is_short, next) =
            (self.comparison(Op::Le, Type::U32, b, rest), self.by_constant(Op::Add, quotient, 1));
        self.select(is_short, next, quotient)
    }

    /// Doubles hold any quotient of words closely enough that truncating it is exact.
    fn divide(&mut self, op: Op, signed: bool, a: V, b: V) -> V {
        let (zero, one, all) = (self.word(0), self.word(1), self.truth(true));
        let by_zero = self.operation(Op::Eq, Type::U32, Type::Bool, &[b, zero], all);
        let b = self.operation(Op::Select, Type::Bool, Type::U32, &[by_zero, one, b], all);
        let (high, base) = (
            self.word(DOUBLE_OF_WORD),
            self.pattern(Pattern::Repeated([0, DOUBLE_OF_WORD, 0, DOUBLE_OF_WORD])),
        );
        let [dividends, divisors] = [a, b].map(|value| {
            let size = if signed { self.on_integers(Op::Abs, true, value, value) } else { value };
            self.interleave(size, high)
                .map(|half| self.wide(EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er, &[half, base], None))
        });
        let halves = [0, 1].map(|half| {
            let exact =
                self.wide(EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er, &[dividends[half], divisors[half]], None);
            let whole = self.wide(EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae, &[exact], Some(TO_ZERO));
            self.wide(EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er, &[whole, base], None)
        });
        let mut quotient = self.with(EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8, &halves, 0x88);
        if signed {
            let signs = self.on_integers(Op::Xor, false, a, b);
            let (differ, negated) = (
                self.comparison(Op::Lt, Type::I32, signs, zero),
                self.on_integers(Op::Neg, true, quotient, quotient),
            );
            quotient = self.select(differ, negated, quotient);
        }
        let product = self.on_integers(Op::Mul, false, quotient, b);
        if op == Op::Div { quotient } else { self.on_integers(Op::Sub, false, a, product) }
    }

    /// Puts in place of each byte the one of these sixteen that it numbers, within its quarter of the vector.
    fn shuffle_bytes(&mut self, bytes: V, numbers: V) -> V {
        self.wide(EVEX_Vpshufb_zmm_k1z_zmm_zmmm512, &[bytes, numbers], None)
    }

    fn bytes(&mut self, byte: impl Fn(u8) -> u8) -> V {
        self.pattern(Pattern::Repeated(bytemuck::cast(std::array::from_fn::<_, 16, _>(|i| byte(i as u8)))))
    }

    /// For each byte, the sum of a function of its low four bits and one of its high four.
    fn by_nibbles(&mut self, value: V, functions: [fn(u8) -> u8; 2]) -> V {
        let [low, high] = [0, 1].map(|half| {
            let shifted = self.by_constant(Op::Shr, value, 4 * half as u32);
            let (table, nibbles) =
                (self.bytes(functions[half]), self.by_constant(Op::And, shifted, 0x0f0f_0f0f));
            self.shuffle_bytes(table, nibbles)
        });
        self.on_integers(Op::Add, false, low, high)
    }

    fn on_bits(&mut self, op: Op, value: V) -> V {
        let top = self.word(31);
        match op {
            Op::HighestBit if self.has_masks() => {
                let zeros = self.op(EVEX_Vplzcntd_zmm_k1z_zmmm512b32, &[value]);
                self.on_integers(Op::Sub, false, top, zeros)
            }
            // A float's exponent, once no run of ones is left that could round up.
            Op::HighestBit => {
                let (next, none) = (self.by_constant(Op::Shr, value, 1), self.word(u32::MAX));
                let sparse = self.op(VEX_Vpandn_ymm_ymm_ymmm256, &[next, value]);
                let float = self.convert(sparse, Type::I32, Type::F32);
                let biased = self.by_constant(Op::Shr, float, 23);
                let exponent = self.by_constant(Op::Sub, biased, 127);
                let exponent = self.on_integers(Op::Min, true, exponent, top);
                self.on_integers(Op::Max, true, exponent, none)
            }
            Op::LowestBit => {
                let negated = self.on_integers(Op::Neg, true, value, value);
                let lowest = self.on_integers(Op::And, false, value, negated);
                self.on_bits(Op::HighestBit, lowest)
            }
            Op::ReverseBits => {
                let bytes = if has!("gfni") && self.has_masks() {
                    let matrix = self.bytes(|row| 1 << (row % 8));
                    self.wide(EVEX_Vgf2p8affineqb_zmm_k1z_zmm_zmmm512b64_imm8, &[value, matrix], Some(0))
                } else {
                    self.by_nibbles(value, [u8::reverse_bits, |nibble| nibble.reverse_bits() >> 4])
                };
                let backwards = self.bytes(|byte| byte ^ 3);
                self.shuffle_bytes(bytes, backwards)
            }
            _ if has!("avx512vpopcntdq") && self.has_masks() => {
                self.op(EVEX_Vpopcntd_zmm_k1z_zmmm512b32, &[value])
            }
            _ => {
                let bytes = self.by_nibbles(value, [|nibble| nibble.count_ones() as u8; 2]);
                let total = self.by_constant(Op::Mul, bytes, 0x0101_0101);
                self.by_constant(Op::Shr, total, 24)
            }
        }
    }
}
