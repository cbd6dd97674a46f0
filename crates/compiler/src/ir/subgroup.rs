//! The subgroup operations, and the one definition of what each computes.

use super::op::operations;
use super::{Builder, Op, Operation, Stmt, Type, Value};

operations! {
    /// An exchange within a *subgroup*: the threads that a device runs side by side, one in each lane.
    ///
    /// An operation involves the *active* lanes, which are those that run it together. They include the thread itself.
    /// After a [`Self::Converge`] that gave true they are the whole subgroup, up to the next loop or branch. A workgroup's
    /// threads fill its subgroups in order. In a module without workgroups, any threads may share a subgroup.
    SubgroupOp {
        /// The lanes in a subgroup: a power of two from 1 to 128. It is less than twice the workgroup's size.
        Size "size" 0,
        /// The thread's lane.
        Lane "lane" 0,
        /// Whether every lane of the subgroup is active, as a `Bool`. It is true if the subgroup's threads all come
        /// here by the same way through the source, even if some were suspended on the way. It needs workgroups.
        Converge "converge" 0,
        /// Four words with a bit for each active lane whose operand, a `Bool`, is true.
        Ballot "ballot" 1,
        /// The first operand, a `U32`, of the lane that the second names. It is unspecified unless that lane is active.
        Shuffle "shuffle" 2,
        /// The sum over the active lanes. Floats are added in any order.
        Sum "sum" 1,
        /// The sum over the active lanes below the thread's own.
        PrefixSum "prefix_sum" 1,
        /// The minimum over the active lanes. It is unspecified if a float is NaN.
        Min "min" 1,
        /// The maximum, likewise.
        Max "max" 1,
        And "and" 1,
        Or "or" 1,
        Xor "xor" 1,
    }
}

/// An active lane, and the bits of its operands.
pub type ActiveLane = (u32, [u32; 2]);

impl SubgroupOp {
    /// The most lanes in a subgroup.
    pub const MOST_LANES: u32 = 128;

    /// Whether the result depends on the other lanes.
    pub fn is_exchange(self) -> bool {
        !matches!(self, Self::Size | Self::Lane)
    }

    /// The scalar operation that combines the lanes' operands, if it is a reduction or a scan.
    pub fn combiner(self) -> Option<Op> {
        match self {
            Self::Sum | Self::PrefixSum => Some(Op::Add),
            Self::Min => Some(Op::Min),
            Self::Max => Some(Op::Max),
            Self::And => Some(Op::And),
            Self::Or => Some(Op::Or),
            Self::Xor => Some(Op::Xor),
            _ => None,
        }
    }

    /// The types of the results, or `None` if the operation is not defined for operands of these types.
    pub fn results(self, operands: &[Type]) -> Option<Vec<Type>> {
        use Type::{Bool, F32, I32, U32};
        match (self, operands) {
            (Self::Size | Self::Lane, []) | (Self::Shuffle, [U32, U32]) => Some(vec![U32]),
            (Self::Converge, []) => Some(vec![Bool]),
            (Self::Ballot, [Bool]) => Some(vec![U32; 4]),
            (Self::Sum | Self::PrefixSum | Self::Min | Self::Max, &[ty @ (U32 | I32 | F32)])
            | (Self::And | Self::Or | Self::Xor, &[ty @ (U32 | I32)]) => Some(vec![ty]),
            _ => None,
        }
    }

    /// The bits of the results for `active[own]`, in a subgroup of `size` lanes. `active` is in ascending order, and
    /// `ty` is the type of the first result.
    pub fn evaluate(self, ty: Type, size: u32, active: &[ActiveLane], own: usize) -> [u32; 4] {
        let (lane, [_, source]) = active[own];
        let word = match self {
            Self::Size => size,
            Self::Lane => lane,
            Self::Converge => (active.len() == size as usize).into(),
            Self::Ballot => {
                let bits =
                    active.iter().map(|&(lane, [vote, _])| u128::from(vote != 0) << lane).sum::<u128>();
                return [0, 32, 64, 96].map(|shift| (bits >> shift) as u32);
            }
            Self::Shuffle => {
                active.iter().find(|other| other.0 == source).map_or(0xdead_beef, |other| other.1[0])
            }
            _ => {
                let lanes = if self == Self::PrefixSum { &active[..own] } else { active };
                let combine =
                    |a, b| self.combiner().and_then(|op| op.evaluate(ty, ty, [a, b, 0])).unwrap_or(0);
                lanes.iter().map(|other| other.1[0]).reduce(combine).unwrap_or(0)
            }
        };
        [word, 0, 0, 0]
    }
}

impl Builder {
    /// Appends a subgroup operation, and returns its results. Returns none if it is not defined for these operands.
    pub fn subgroup(&mut self, op: SubgroupOp, operands: &[Value]) -> Vec<Value> {
        let types = Vec::from_iter(operands.iter().map(|&operand| self.type_of(operand)));
        let to =
            Vec::from_iter(op.results(&types).into_iter().flatten().map(|ty| self.function.register(ty)));
        let (operation, operands, pure) = (Operation::Subgroup(op), operands.to_vec(), !op.is_exchange());
        self.block.push(Stmt::Foreign { to: to.clone(), operation, operands, pure });
        to.into_iter().map(Value::Reg).collect()
    }
}
