//! Writes [subgroup operations](SubgroupOp). On a device that has no subgroups, each thread is one.

use naga::{
    AddressSpace, Binding, BuiltIn, CollectiveOperation, Expression, GatherMode, Statement, SubgroupOperation,
};

use super::builder::{Builder, Expr};
use super::globals::{Global, variable};
use crate::ir::{Op, SubgroupOp, Type};

/// The private variables in which the entry point leaves its built-in values.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    size: Global,
    lane: Global,
}

impl Builder<'_, '_> {
    /// The results of `op`, of which the first has type `ty`.
    pub(super) fn subgroup(&mut self, op: SubgroupOp, ty: Type, operands: &[Expr]) -> Vec<Expr> {
        let Some([fewest, most]) = self.globals.shader.features.subgroups else {
            return self.alone(op, ty, operands);
        };
        let result_type = self.globals.scalar(ty);
        vec![match op {
            SubgroupOp::Ballot => return self.ballot(operands[0], most).to_vec(),
            SubgroupOp::Size => {
                let Lanes { size, .. } = self.lanes();
                let size = if fewest == most { self.u32(most) } else { self.load_global(size) };
                let workgroup_size = self.globals.shader.module.workgroup_size.unwrap_or(most);
                self.with_constant(Op::Min, size, workgroup_size.next_power_of_two())
            }
            SubgroupOp::Lane => {
                let Lanes { lane, .. } = self.lanes();
                let lane = self.load_global(lane);
                // The mask tells the driver the range.
                self.with_constant(Op::And, lane, most - 1)
            }
            SubgroupOp::Converge => {
                let (always, mut count) = (self.constant(Type::Bool, 1), self.u32(0));
                for word in self.ballot(always, most).into_iter().take(most.div_ceil(32) as usize) {
                    let bits = self.op(Op::CountOnes, Type::U32, Type::U32, &[word]);
                    count = self.on_words(Op::Add, bits, count);
                }
                let size = self.subgroup(SubgroupOp::Size, Type::U32, &[])[0];
                self.on_words(Op::Eq, count, size)
            }
            SubgroupOp::Shuffle => {
                let result = self.expr(Expression::SubgroupOperationResult { ty: result_type });
                let (argument, mode) = (operands[0], GatherMode::Shuffle(operands[1]));
                self.push(Statement::SubgroupGather { mode, argument, result });
                result
            }
            _ => {
                let collective_op = match op {
                    SubgroupOp::PrefixSum => CollectiveOperation::ExclusiveScan,
                    _ => CollectiveOperation::Reduce,
                };
                let op = match op {
                    SubgroupOp::Min => SubgroupOperation::Min,
                    SubgroupOp::Max => SubgroupOperation::Max,
                    SubgroupOp::And => SubgroupOperation::And,
                    SubgroupOp::Or => SubgroupOperation::Or,
                    SubgroupOp::Xor => SubgroupOperation::Xor,
                    _ => SubgroupOperation::Add,
                };
                let result = self.expr(Expression::SubgroupOperationResult { ty: result_type });
                self.push(Statement::SubgroupCollectiveOperation {
                    op,
                    collective_op,
                    argument: operands[0],
                    result,
                });
                result
            }
        }]
    }

    /// The results in a subgroup of one lane.
    fn alone(&mut self, op: SubgroupOp, ty: Type, operands: &[Expr]) -> Vec<Expr> {
        let zero = self.constant(ty, 0);
        match op {
            SubgroupOp::Size | SubgroupOp::Converge => vec![self.constant(ty, 1)],
            SubgroupOp::Lane | SubgroupOp::PrefixSum => vec![zero],
            SubgroupOp::Ballot => vec![self.bitcast(operands[0], Type::Bool, Type::U32), zero, zero, zero],
            _ => vec![operands[0]],
        }
    }

    /// A ballot's words. Those past the `most` lanes are literal zeros, so that the driver drops the work on them.
    fn ballot(&mut self, vote: Expr, most: u32) -> [Expr; 4] {
        let result = self.expr(Expression::SubgroupBallotResult);
        self.push(Statement::SubgroupBallot { result, predicate: Some(vote) });
        [0, 1, 2, 3].map(|word| if 32 * word < most { self.member(result, word) } else { self.u32(0) })
    }

    fn lanes(&mut self) -> Lanes {
        let (word, globals) = (self.globals.words(1), &mut *self.globals);
        *globals.lanes.get_or_insert_with(|| {
            let [size, lane] = ["subgroup_size", "subgroup_lane"]
                .map(|name| variable(&mut globals.out, name, word, AddressSpace::Private, None));
            Lanes { size, lane }
        })
    }

    /// Makes the entry point take the built-in values that the other functions have asked for.
    pub(super) fn record_lanes(&mut self) {
        let Some(Lanes { size, lane }) = self.globals.lanes else { return };
        for (global, builtin) in [(size, BuiltIn::SubgroupSize), (lane, BuiltIn::SubgroupInvocationId)] {
            let word = self.globals.words(1);
            let value = self.argument(word, Some(Binding::BuiltIn(builtin)));
            self.store_global(global, value);
        }
    }
}
