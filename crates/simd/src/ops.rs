//! Each [`Op`] as the instructions that compute what [`Op::evaluate`] does. Those on integers are in `integers`.

use iced_x86::Code::*;
use raywarp_compiler::ir::{Op, Type};

use crate::builder::Builder;
use crate::code::{Class, Form, Helper, Origin, Scalar, V};

pub const SIGN: u32 = 1 << 31;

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
pub const TO_ZERO: u8 = 11;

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
            (Op::Copy | Op::Exact, _) => a,
            (Op::Bitcast, _) if from != Type::Bool && to != Type::Bool => a,
            _ if operands.iter().all(|&operand| self.code.is_scalar(operand)) => {
                let operands = std::array::from_fn(|i| operands[i % operands.len()]);
                let class = if to == Type::Bool { Class::Mask } else { Class::Vector };
                self.input(class, Origin::Scalar(Scalar::Op { op, from, to, operands }))
            }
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
        let (zero, one, all) = (self.word(0), self.word(1), self.truth(true));
        match (self.code.class(value), to == Type::Bool) {
            (Class::Vector, true) => self.operation(Op::Ne, Type::U32, to, &[value, zero], all),
            (Class::Mask, false) => self.select(value, one, zero),
            _ => value,
        }
    }

    /// A float as a signed integer, which is `i32::MIN` for whatever does not fit.
    pub fn truncate(&mut self, value: V) -> V {
        self.op(EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae, &[value])
    }

    pub fn convert(&mut self, value: V, from: Type, to: Type) -> V {
        let zero = self.word(0);
        match (from, to) {
            (Type::F32, Type::Bool) => self.comparison(Op::Ne, from, value, zero),
            (Type::Bool, Type::F32) => {
                let one = self.float(1.0);
                self.select(value, one, zero)
            }
            (Type::U32, Type::F32) if self.has_masks() => {
                self.op(EVEX_Vcvtudq2ps_zmm_k1z_zmmm512b32_er, &[value])
            }
            (Type::U32, Type::F32) => {
                let halves = [self.by_constant(Op::Shr, value, 16), self.by_constant(Op::And, value, 0xffff)];
                let ([high, low], scale) =
                    (halves.map(|half| self.convert(half, Type::I32, to)), self.float(65536.0));
                self.fused(Negated::Neither, high, scale, low)
            }
            (Type::I32, Type::F32) => self.op(EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er, &[value]),
            // The maximum with NaN is its second operand, and what is too large converts to all ones.
            (Type::F32, Type::U32) => {
                let positive = self.op(EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, &[value, zero]);
                if self.has_masks() {
                    return self.op(EVEX_Vcvttps2udq_zmm_k1z_zmmm512b32_sae, &[positive]);
                }
                let (half, whole) = (self.float(SIGN as f32), self.float(2.0 * SIGN as f32));
                let excess = self.arithmetic(Op::Sub, positive, half);
                let excess = self.op(EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, &[excess, zero]);
                let [low, high] = [positive, excess].map(|part| self.truncate(part));
                let (word, is_large) =
                    (self.on_integers(Op::Or, false, low, high), self.comparison(Op::Le, from, whole, value));
                self.on_integers(Op::Or, false, word, is_large)
            }
            (Type::F32, Type::I32) => {
                let (bound, largest) = (self.float(SIGN as f32), self.word(!SIGN));
                let converted = self.truncate(value);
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
        match op {
            Op::And => self.both(a, b),
            Op::Or => self.either(a, b),
            Op::Xor | Op::Ne => self.op(VEX_Kxorw_kr_kr_kr, &[a, b]),
            Op::Eq => self.op(VEX_Kxnorw_kr_kr_kr, &[a, b]),
            Op::Lt => self.except(b, a),
            Op::Le => {
                let is_greater = self.except(a, b);
                self.not(is_greater)
            }
            _ => self.not(a),
        }
    }

    pub fn comparison(&mut self, op: Op, ty: Type, a: V, b: V) -> V {
        if ty != Type::F32 {
            if let (Op::Eq | Op::Ne, Some(wanted)) = (op, self.constant(b))
                && let Some(is_equal) = self.tag_is(a, wanted)
            {
                return if op == Op::Eq { is_equal } else { self.not(is_equal) };
            } else if !self.has_masks() {
                return self.compare_in_vectors(op, ty == Type::I32, a, b);
            }
        }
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
            Origin::Scalar(_) => self.compare(opcode, Some(mirrored), b, a),
            _ => self.compare(opcode, Some(predicate), a, b),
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

    /// The divider takes 30 cycles for this, and one step of Newton's method on an estimate takes 4.
    pub fn inverse_root(&mut self, x: V) -> V {
        let one = self.float(1.0);
        if !self.has_masks() {
            let root = self.op(EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er, &[x]);
            return self.arithmetic(Op::Div, one, root);
        }
        let (estimate, half) = (self.op(EVEX_Vrsqrt14ps_zmm_k1z_zmmm512b32, &[x]), self.float(0.5));
        let [root, halved] = [x, half].map(|factor| self.arithmetic(Op::Mul, estimate, factor));
        let error = self.fused(Negated::Product, root, estimate, one);
        let refined = self.fused(Negated::Neither, halved, error, estimate);
        // At 0 and infinity the estimate is exact, and the step makes NaN of it, which this maximum skips.
        let below = self.float(0.999);
        let least = self.arithmetic(Op::Mul, estimate, below);
        self.op(EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, &[refined, least])
    }

    /// The minimum or the maximum, which skips a NaN.
    fn extreme(&mut self, op: Op, a: V, b: V) -> V {
        // The immediate of `vrangeps` also asks for the chosen operand's sign, or to compare sizes and give none.
        let (opcode, immediate) = match op {
            Op::Min => (EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae, 0b100),
            _ => (EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, 0b101),
        };
        if self.has_masks() {
            let opcode = EVEX_Vrangeps_zmm_k1z_zmm_zmmm512b32_imm8_sae;
            let (Some(&a), Some(&b)) = (self.signed.get(&a), self.signed.get(&b)) else {
                return self.formed(opcode, Form::Commutative, &[a, b], Some(immediate));
            };
            let size = self.formed(opcode, Form::Commutative, &[a, b], Some(immediate ^ 0b1110));
            self.signed.insert(size, size);
            return size;
        }
        // With a NaN, the plain instructions give their second source.
        let ((a, b), all) = (if self.constant(a).is_some() { (b, a) } else { (a, b) }, self.truth(true));
        let (extreme, is_number) =
            (self.op(opcode, &[a, b]), self.operation(Op::Eq, Type::F32, Type::Bool, &[b, b], all));
        self.select(is_number, extreme, a)
    }

    fn on_floats(&mut self, op: Op, operands: &[V], mask: V) -> V {
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::Div => self.arithmetic(op, a, b),
            Op::Fma => self.fused(Negated::Neither, a, b, operands[2]),
            Op::Neg => self.by_constant(Op::Xor, a, SIGN),
            Op::Abs => {
                let size = self.by_constant(Op::And, a, !SIGN);
                self.signed.insert(size, a);
                size
            }
            Op::Min | Op::Max => self.extreme(op, a, b),
            Op::Lesser => self.op(EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae, &[a, b]),
            Op::Greater => self.op(EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, &[a, b]),
            Op::Floor => self.round(a, DOWNWARDS),
            Op::Ceil => self.round(a, UPWARDS),
            Op::Trunc => self.round(a, TO_ZERO),
            Op::RoundEven => self.round(a, TO_NEAREST),
            Op::Sqrt => self.op(EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er, &[a]),
            Op::InverseSqrt => self.inverse_root(a),
            _ => self
                .elementary(op, a, b)
                .unwrap_or_else(|| self.call(Helper::Float(op), operands, 1, mask)[0]),
        }
    }
}
