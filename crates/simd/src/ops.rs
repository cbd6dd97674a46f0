//! Each [`Op`] as the instructions that compute what [`Op::evaluate`] does.

use iced_x86::Code as Opcode;
use iced_x86::Code::*;
use raywarp_compiler::ir::{Op, Type};

use crate::builder::Builder;
use crate::code::{Class, Form, Helper, Origin, V};

const SIGN: u32 = 1 << 31;

/// The truth tables of the three sources of [`Builder::logic`].
pub const A: u8 = 0xf0;
pub const B: u8 = 0xcc;
pub const C: u8 = 0xaa;

/// The predicates of the comparisons that are the same for integers and floats.
const EQUAL: u8 = 0;
const LESS: u8 = 1;
const LESS_OR_EQUAL: u8 = 2;
const UNEQUAL: u8 = 4;

/// The modes of `vrndscaleps`, with its exception off.
pub const TO_NEAREST: u8 = 8;
const DOWNWARDS: u8 = 9;
const UPWARDS: u8 = 10;
const TO_ZERO: u8 = 11;

/// Which of `a * b` and `c` a fused operation negates.
#[derive(Clone, Copy)]
pub enum Negated {
    Neither,
    Product,
    Addend,
}

impl Builder {
    /// `op(operands)`, of type `to`, where the first operand has type `from`. It need only hold in `mask`.
    pub fn operation(&mut self, op: Op, from: Type, to: Type, operands: &[V], mask: V) -> V {
        let constants = operands.iter().map(|&operand| self.constant(operand)).collect::<Option<Vec<_>>>();
        let folded =
            constants.and_then(|bits| op.evaluate(from, to, std::array::from_fn(|i| bits[i % bits.len()])));
        if let Some(bits) = folded {
            return if to == Type::Bool { self.truth(bits != 0) } else { self.word(bits) };
        }
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        match (op, from) {
            (Op::Copy, _) => a,
            (Op::Select, _) => self.select(a, b, operands[2]),
            (Op::Bitcast, _) => self.bitcast(a, to),
            (Op::Convert, _) => self.convert(a, from, to),
            (_, Type::Bool) => self.on_masks(op, a, b),
            _ if op.is_comparison() => self.comparison(op, from, a, b),
            (_, Type::F32) => self.on_floats(op, operands, mask),
            _ => self.on_integers(op, from == Type::I32, a, b),
        }
    }

    pub fn bitcast(&mut self, value: V, to: Type) -> V {
        let (zero, one) = (self.word(0), self.word(1));
        match (self.code.class(value), to == Type::Bool) {
            (Class::Vector, true) => self.comparison(Op::Ne, Type::U32, value, zero),
            (Class::Mask, false) => self.select(value, one, zero),
            _ => value,
        }
    }

    fn convert(&mut self, value: V, from: Type, to: Type) -> V {
        let zero = self.word(0);
        match (from, to) {
            (Type::F32, Type::Bool) => self.comparison(Op::Ne, from, value, zero),
            (Type::Bool, Type::F32) => {
                let one = self.float(1.0);
                self.select(value, one, zero)
            }
            (Type::U32, Type::F32) => self.op(EVEX_Vcvtudq2ps_zmm_k1z_zmmm512b32_er, &[value]),
            (Type::I32, Type::F32) => self.op(EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er, &[value]),
            // The maximum with NaN is its second operand, and what is too large converts to all ones.
            (Type::F32, Type::U32) => {
                let positive = self.op(EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, &[value, zero]);
                self.op(EVEX_Vcvttps2udq_zmm_k1z_zmmm512b32_sae, &[positive])
            }
            // Whatever does not fit converts to `i32::MIN`.
            (Type::F32, Type::I32) => {
                let (bound, largest) = (self.float(SIGN as f32), self.word(!SIGN));
                let converted = self.op(EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae, &[value]);
                let (is_large, is_number) = (
                    self.comparison(Op::Le, from, bound, value),
                    self.comparison(Op::Eq, from, value, value),
                );
                let saturated = self.select(is_large, largest, converted);
                self.select(is_number, saturated, zero)
            }
            _ => self.bitcast(value, to),
        }
    }

    fn on_masks(&mut self, op: Op, a: V, b: V) -> V {
        let all = self.truth(true);
        match op {
            Op::And => self.both(a, b),
            Op::Or => self.either(a, b),
            Op::Xor | Op::Ne => self.op(VEX_Kxorw_kr_kr_kr, &[a, b]),
            Op::Eq => self.op(VEX_Kxnorw_kr_kr_kr, &[a, b]),
            Op::Lt => self.except(b, a),
            Op::Le => {
                let is_greater = self.except(a, b);
                self.except(all, is_greater)
            }
            _ => self.except(all, a),
        }
    }

    fn comparison(&mut self, op: Op, ty: Type, a: V, b: V) -> V {
        let (opcode, greater, greater_or_equal) = match ty {
            Type::F32 => (EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, 14, 13),
            Type::I32 => (EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8, 6, 5),
            _ => (EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8, 6, 5),
        };
        let (predicate, mirrored) = match op {
            Op::Eq => (EQUAL, EQUAL),
            Op::Ne => (UNEQUAL, UNEQUAL),
            Op::Lt => (LESS, greater),
            _ => (LESS_OR_EQUAL, greater_or_equal),
        };
        match self.code.origin(a) {
            Origin::Scalar(_) => self.compare(opcode, mirrored, b, a),
            _ => self.compare(opcode, predicate, a, b),
        }
    }

    pub fn fused(&mut self, negated: Negated, a: V, b: V, c: V) -> V {
        let (over_c, over_a) = match negated {
            Negated::Neither => {
                (EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er)
            }
            Negated::Product => {
                (EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er)
            }
            Negated::Addend => {
                (EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er)
            }
        };
        self.formed(over_c, Form::Fused(over_a), &[a, b, c], None)
    }

    pub fn round(&mut self, value: V, mode: u8) -> V {
        self.with(EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae, &[value], mode)
    }

    /// The four arithmetic operations.
    pub fn arithmetic(&mut self, op: Op, a: V, b: V) -> V {
        match op {
            Op::Add => self.commutative(EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er, a, b),
            Op::Mul => self.commutative(EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er, a, b),
            Op::Sub => self.op(EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er, &[a, b]),
            _ => self.op(EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er, &[a, b]),
        }
    }

    fn on_floats(&mut self, op: Op, operands: &[V], mask: V) -> V {
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        // `vrangeps` skips a NaN. Its immediate chooses the minimum or the maximum, with that operand's sign.
        let range = |this: &mut Self, immediate| {
            this.formed(
                EVEX_Vrangeps_zmm_k1z_zmm_zmmm512b32_imm8_sae,
                Form::Commutative,
                &[a, b],
                Some(immediate),
            )
        };
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::Div => self.arithmetic(op, a, b),
            Op::Fma => self.fused(Negated::Neither, a, b, operands[2]),
            Op::Neg => self.by_constant(Op::Xor, a, SIGN),
            Op::Abs => self.by_constant(Op::And, a, !SIGN),
            Op::Min => range(self, 0b100),
            Op::Max => range(self, 0b101),
            Op::Floor => self.round(a, DOWNWARDS),
            Op::Ceil => self.round(a, UPWARDS),
            Op::Trunc => self.round(a, TO_ZERO),
            Op::RoundEven => self.round(a, TO_NEAREST),
            Op::Sqrt => self.op(EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er, &[a]),
            Op::InverseSqrt => {
                let (one, root) = (self.float(1.0), self.on_floats(Op::Sqrt, operands, mask));
                self.arithmetic(Op::Div, one, root)
            }
            _ => self
                .elementary(op, a, b)
                .unwrap_or_else(|| self.call(Helper::Float(op), operands, 1, mask)[0]),
        }
    }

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
                return self.with(EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8, &[a], bits as u8 % 32);
            }
            (Op::Shr, Some(bits)) => {
                let opcode =
                    by_sign(EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8);
                return self.with(opcode, &[a], bits as u8 % 32);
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
            (Op::Div | Op::Rem, _) => return self.divide(op, signed, a, b),
            _ => return self.on_bits(op, a),
        };
        self.commutative(opcode, a, b)
    }

    /// Doubles hold any quotient of words closely enough that truncating it is exact.
    fn divide(&mut self, op: Op, signed: bool, a: V, b: V) -> V {
        let (zero, one) = (self.word(0), self.word(1));
        let by_zero = self.comparison(Op::Eq, Type::U32, b, zero);
        let b = if self.constant(b).is_some_and(|divisor| divisor != 0) {
            b
        } else {
            self.select(by_zero, one, b)
        };
        let wide = |this: &mut Self, opcode: Opcode, sources: &[V], immediate| {
            this.formed(opcode, Form::Wide, sources, immediate)
        };
        let up = |this: &mut Self, value| wide(this, EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8, &[value], Some(32));
        let sizes =
            [a, b].map(|value| if signed { self.on_integers(Op::Abs, true, value, value) } else { value });
        let [even, odd] = [sizes.map(|value| up(self, value)), sizes].map(|high_halves| {
            let doubles = high_halves.map(|value| {
                let value = wide(self, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8, &[value], Some(32));
                wide(self, EVEX_Vcvtuqq2pd_zmm_k1z_zmmm512b64_er, &[value], None)
            });
            let quotient = wide(self, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er, &doubles, None);
            wide(self, EVEX_Vcvttpd2uqq_zmm_k1z_zmmm512b64_sae, &[quotient], None)
        });
        let odd = up(self, odd);
        let mut quotient = self.on_integers(Op::Or, false, even, odd);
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

    fn on_bits(&mut self, op: Op, value: V) -> V {
        const HALVES: [(u32, u32); 4] =
            [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f), (8, 0x00ff_00ff)];
        match op {
            Op::HighestBit => {
                let (top, zeros) = (self.word(31), self.op(EVEX_Vplzcntd_zmm_k1z_zmmm512b32, &[value]));
                self.on_integers(Op::Sub, false, top, zeros)
            }
            Op::LowestBit => {
                let negated = self.on_integers(Op::Neg, true, value, value);
                let lowest = self.on_integers(Op::And, false, value, negated);
                self.on_bits(Op::HighestBit, lowest)
            }
            Op::ReverseBits => {
                let swapped = HALVES.into_iter().fold(value, |value, (bits, low)| {
                    let (down, up) =
                        (self.by_constant(Op::Shr, value, bits), self.by_constant(Op::Shl, value, bits));
                    let low = self.word(low);
                    self.logic(A & C | B & !C, [down, up, low])
                });
                self.with(EVEX_Vprold_zmm_k1z_zmmm512b32_imm8, &[swapped], 16)
            }
            _ if crate::helpers::has_population_count() => {
                self.op(EVEX_Vpopcntd_zmm_k1z_zmmm512b32, &[value])
            }
            _ => {
                let bytes = HALVES[..3].iter().fold(value, |value, &(bits, low)| {
                    let high = self.by_constant(Op::Shr, value, bits);
                    let [low, high] = [value, high].map(|half| self.by_constant(Op::And, half, low));
                    self.on_integers(Op::Add, false, low, high)
                });
                let total = self.by_constant(Op::Mul, bytes, 0x0101_0101);
                self.by_constant(Op::Shr, total, 24)
            }
        }
    }
}
