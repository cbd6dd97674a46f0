//! Ray queries, which are [foreign operations](Stmt::Foreign) with numbers of their own.

use std::collections::BTreeSet;

use super::{MemoryId, Module, Stmt, walk};

/// A whole query of a GPU's ray tracing hardware. It is one statement, so no pass can cut a thread inside it.
///
/// Its operands and results are all `U32`s, with floats as their bits. It takes the origin, the direction, the
/// greatest `t`, and 1 if any hit will do or else 0. It gives a word that is 0 for a miss, `t`, the weights of the
/// second and third corners, the placement, and the triangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RayQuery {
    /// The buffer that stands for the acceleration structure. Nothing else accesses it.
    pub accelerator: MemoryId,
}

impl RayQuery {
    /// The two high bits of an operation that is a query.
    const MARK: u32 = 2 << 30;

    /// The number of the foreign operation.
    pub fn operation(self) -> u32 {
        Self::MARK | self.accelerator.0
    }

    /// The query that a foreign operation is, if it is one.
    pub fn of(operation: u32) -> Option<Self> {
        (operation & 3 << 30 == Self::MARK).then_some(Self { accelerator: MemoryId(operation ^ Self::MARK) })
    }
}

impl Module {
    /// The buffers that [ray queries](RayQuery) trace, in ascending order.
    pub fn accelerators(&self) -> Vec<MemoryId> {
        let mut accelerators = BTreeSet::new();
        for function in &self.functions {
            walk(&function.body, &mut |stmt| {
                if let Stmt::Foreign { operation, .. } = stmt {
                    accelerators.extend(RayQuery::of(*operation).map(|query| query.accelerator));
                }
            });
        }
        accelerators.into_iter().collect()
    }
}
