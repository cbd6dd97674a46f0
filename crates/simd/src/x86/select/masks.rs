//! Comparisons, operations on masks, and blends.

use raywarp_compiler::ir::{self, Type};

use super::Selector;
use crate::vector::{Class, IntegerOp, MaskOp, Number, Relation, SIGN_BIT, Sign, Value};
use crate::x86::Masking;
use crate::x86::mnemonic::Mnemonic::{self, *};

/// A comparison is repeated under a mask only within this many instructions, while its sources are still in
/// registers.
const RECENT: usize = 24;

/// The predicates that are the same for `vcmpps`, `vpcmpd` and `vpcmpud`.
const EQUAL: u8 = 0;
const LESS: u8 = 1;
const LESS_OR_EQUAL: u8 = 2;
/// The bit that negates any predicate.
const NEGATED: u8 = 4;
/// The predicates of `vcmpps` that, unlike the negations of the last two, are false for NaN.
const FLOAT_GREATER_OR_EQUAL: u8 = 13;
const FLOAT_GREATER: u8 = 14;

impl Selector {
    pub(super) fn blend(&mut self, mask: Value, a: Value, b: Value) -> Value {
        self.instruction(Class::Vector, Blend, None, Masking::Select, &[b, a, mask])
    }

    pub(super) fn on_masks(&mut self, op: MaskOp, operands: &[Value]) -> Value {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        match op {
            MaskOp::And => self.compare_again(b, 0, Some(a)).unwrap_or_else(|| self.mask(Kand, &[a, b])),
            MaskOp::AndNot => {
                self.compare_again(b, NEGATED, Some(a)).unwrap_or_else(|| self.mask(Kandn, &[b, a]))
            }
            MaskOp::Not => self.not(a),
            MaskOp::Or => self.mask(Kor, &[a, b]),
            MaskOp::Xor => self.mask(Kxor, &[a, b]),
            MaskOp::Equal => self.mask(Kxnor, &[a, b]),
        }
    }

    fn not(&mut self, mask: Value) -> Value {
        if self.x86.avx512 {
            return self.compare_again(mask, NEGATED, None).unwrap_or_else(|| self.mask(Knot, &[mask]));
        }
        let all = self.out.boolean(true);
        self.mask(Kandn, &[mask, all])
    }

    /// If `condition` is the result of a recent AVX-512 comparison, repeats that with the bits `flip` of its
    /// predicate changed, and only `within` a mask. That takes the place of an operation on masks.
    fn compare_again(&mut self, condition: Value, flip: u8, within: Option<Value>) -> Option<Value> {
        let mut comparison =
            self.definition(condition).filter(|found| self.x86.avx512 && found.age < RECENT)?;
        // Of the instructions that give a mask, only comparisons have an immediate.
        let predicate = comparison.immediate? ^ flip;
        comparison.sources.extend(within);
        let masking = if within.is_some() { Masking::Select } else { Masking::None };
        Some(self.instruction(
            Class::Mask,
            comparison.mnemonic,
            Some(predicate),
            masking,
            &comparison.sources,
        ))
    }

    pub(super) fn compare(&mut self, relation: Relation, number: Number, a: Value, b: Value) -> Value {
        let (mnemonic, greater, greater_or_equal): (Mnemonic, _, _) = match number {
            Number::Float => (Cmpps, FLOAT_GREATER, FLOAT_GREATER_OR_EQUAL),
            Number::Integer(sign) if !self.x86.avx512 => {
                return self.compare_integers_with_avx2(relation, sign, a, b);
            }
            Number::Integer(Sign::Signed) => (Pcmpd, LESS_OR_EQUAL | NEGATED, LESS | NEGATED),
            Number::Integer(Sign::Unsigned) => (Pcmpud, LESS_OR_EQUAL | NEGATED, LESS | NEGATED),
        };
        let (predicate, mirrored) = match relation {
            Relation::Equal => (EQUAL, EQUAL),
            Relation::NotEqual => (EQUAL | NEGATED, EQUAL | NEGATED),
            Relation::Less => (LESS, greater),
            Relation::LessOrEqual => (LESS_OR_EQUAL, greater_or_equal),
        };
        // Only the last source can be read from memory, where scalars are.
        let (predicate, sources) =
            if self.out.code.is_scalar(a) { (mirrored, [b, a]) } else { (predicate, [a, b]) };
        self.instruction(Class::Mask, mnemonic, Some(predicate), Masking::None, &sources)
    }

    /// AVX2 can only ask whether integers are equal, and whether a signed one is greater than another.
    fn compare_integers_with_avx2(&mut self, relation: Relation, sign: Sign, a: Value, b: Value) -> Value {
        match (relation, sign) {
            (Relation::Equal, _) => self.mask(Pcmpeqd, &[a, b]),
            (Relation::NotEqual, _) => {
                let is_equal = self.mask(Pcmpeqd, &[a, b]);
                self.not(is_equal)
            }
            (Relation::Less, Sign::Signed) => self.mask(Pcmpgtd, &[b, a]),
            (Relation::Less, Sign::Unsigned) => {
                let sign_bit = self.out.word(SIGN_BIT);
                let [a, b] = [a, b].map(|value| {
                    let scalar = self.out.fold(ir::Op::Xor, Type::U32, Type::U32, &[value, sign_bit]);
                    scalar.unwrap_or_else(|| self.vector(Pxor, &[value, sign_bit]))
                });
                self.mask(Pcmpgtd, &[b, a])
            }
            (Relation::LessOrEqual, _) => {
                let least = self.on_integers(IntegerOp::Min(sign), &[a, b]);
                self.mask(Pcmpeqd, &[least, a])
            }
        }
    }
}
