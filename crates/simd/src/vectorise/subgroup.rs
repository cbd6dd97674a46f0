//! Subgroup operations. A subgroup is a gang, so each exchange is a few permutations of one vector.

use raywarp_compiler::ir::{Op as IrOp, SubgroupOp, Type};

use super::Vectoriser;
use crate::vector::{Class, Op, Pattern, Value};

impl Vectoriser<'_> {
    /// The first result of `op` among the `active` lanes, whose type is `ty`. Any other result is 0.
    pub(super) fn subgroup(&mut self, op: SubgroupOp, ty: Type, operands: &[Value], active: Value) -> Value {
        let (lane, lanes) = (self.out.pattern(Pattern::LaneNumbers), self.target.lanes as u32);
        // A small workgroup has a gang to itself.
        let size = self.module.workgroup_size.map_or(lanes, |size| size.min(lanes).next_power_of_two());
        match op {
            SubgroupOp::Size => self.out.word(size),
            SubgroupOp::Lane => lane,
            SubgroupOp::Converge => {
                let (present, all) = (self.ballot(active), self.out.word(u32::MAX >> (32 - size)));
                self.compare(IrOp::Eq, Type::U32, present, all)
            }
            SubgroupOp::Ballot => {
                let votes = self.and(active, operands[0]);
                self.ballot(votes)
            }
            SubgroupOp::Shuffle => self.shuffle(operands[0], operands[1]),
            SubgroupOp::PrefixSum => self.prefix_sum(ty, operands[0], active),
            SubgroupOp::Sum => self.all_reduce(IrOp::Add, ty, operands[0], active),
            SubgroupOp::Min => self.all_reduce(IrOp::Min, ty, operands[0], active),
            SubgroupOp::Max => self.all_reduce(IrOp::Max, ty, operands[0], active),
            SubgroupOp::And => self.all_reduce(IrOp::And, ty, operands[0], active),
            SubgroupOp::Or => self.all_reduce(IrOp::Or, ty, operands[0], active),
            SubgroupOp::Xor => self.all_reduce(IrOp::Xor, ty, operands[0], active),
        }
    }

    fn shuffle(&mut self, value: Value, source: Value) -> Value {
        if self.out.code.is_scalar(value) {
            return value;
        }
        self.out.pure(Class::Vector, Op::Shuffle, &[source, value])
    }

    /// In every lane, a bit for each lane of `mask`.
    fn ballot(&mut self, mask: Value) -> Value {
        let (one, lane) = (self.out.word(1), self.out.pattern(Pattern::LaneNumbers));
        let bits = self.unsigned(IrOp::Shl, one, lane);
        self.all_reduce(IrOp::Or, Type::U32, bits, mask)
    }

    /// In every lane, the `values` of the lanes of `mask` combined by `op`, in a butterfly network.
    fn all_reduce(&mut self, op: IrOp, ty: Type, values: Value, mask: Value) -> Value {
        let identity = self.out.word(match (op, ty) {
            (IrOp::Min, Type::F32) => f32::INFINITY.to_bits(),
            (IrOp::Max, Type::F32) => f32::NEG_INFINITY.to_bits(),
            (IrOp::Min, Type::I32) => i32::MAX.cast_unsigned(),
            (IrOp::Max, Type::I32) => i32::MIN.cast_unsigned(),
            (IrOp::Min | IrOp::And, _) => u32::MAX,
            _ => 0,
        });
        let (lane, values) = (self.out.pattern(Pattern::LaneNumbers), self.select(mask, values, identity));
        (0..self.target.lanes.ilog2()).fold(values, |partial, round| {
            let partner = self.with_constant(IrOp::Xor, lane, 1 << round);
            let theirs = self.shuffle(partial, partner);
            self.operation(op, ty, ty, &[partial, theirs], mask)
        })
    }

    /// In each lane, the sum of the `values` of the lanes of `mask` below it (Hillis and Steele, 1986).
    fn prefix_sum(&mut self, ty: Type, values: Value, mask: Value) -> Value {
        let (zero, lane) = (self.out.word(0), self.out.pattern(Pattern::LaneNumbers));
        let shifted = |this: &mut Self, values, distance| {
            let distance = this.out.word(distance);
            let (source, exists) =
                (this.unsigned(IrOp::Sub, lane, distance), this.compare(IrOp::Le, Type::U32, distance, lane));
            let moved = this.shuffle(values, source);
            this.select(exists, moved, zero)
        };
        let values = self.select(mask, values, zero);
        let below = shifted(self, values, 1);
        (0..self.target.lanes.ilog2()).fold(below, |partial, round| {
            let earlier = shifted(self, partial, 1 << round);
            self.operation(IrOp::Add, ty, ty, &[partial, earlier], mask)
        })
    }
}
