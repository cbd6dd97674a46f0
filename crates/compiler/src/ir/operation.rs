//! What a [`Stmt::Foreign`] does.

use std::collections::BTreeSet;

use super::{DoubleOp, MemoryId, Module, SiteId, Stmt, SubgroupOp, TextureKind, TextureOp, walk, walk_mut};

/// An operation that passes move about whole, knowing only its operands, its results and whether it is pure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// An operation of the module's host. Only the front end that chose its number knows what it does.
    Host(u32),
    /// A whole query of a GPU's ray tracing hardware, through the acceleration structure that this buffer stands for.
    /// It is one statement, so no pass can cut a thread inside it.
    ///
    /// Its operands and results are all `U32`s, with floats as their bits. It takes the origin, the direction, the
    /// greatest `t`, and 1 if any hit will do or else 0. It gives a word that is 0 for a miss, `t`, the weights of the
    /// second and third corners, the placement, and the triangle.
    RayQuery(MemoryId),
    /// An exchange among the threads that run side by side.
    Subgroup(SubgroupOp),
    /// Arithmetic on 64-bit floats, for a GPU that has them.
    Double(DoubleOp),
    /// An access to the texture that this buffer stands for. All accesses to one texture give it the same kind.
    Texture(TextureOp, MemoryId, TextureKind),
    /// Prints the [piece](crate::print::Piece) that the site's message encodes. The operands are the words of its value.
    /// A shader drops it, unless [a pass](crate::passes::record_prints) has replaced it first.
    Print(SiteId),
}

impl Module {
    /// The operation of every [`Stmt::Foreign`].
    pub fn operations(&self) -> Vec<Operation> {
        let mut operations = Vec::new();
        for function in &self.functions {
            walk(&function.body, &mut |stmt| {
                if let Stmt::Foreign { operation, .. } = stmt {
                    operations.push(*operation);
                }
            });
        }
        operations
    }

    /// Whether it has an [`Operation::Host`].
    pub fn calls_host(&self) -> bool {
        self.operations().iter().any(|operation| matches!(operation, Operation::Host(_)))
    }

    /// Replaces the operation of every [`Stmt::Foreign`].
    pub fn replace_operations(&mut self, replacement: impl Fn(Operation) -> Operation) {
        for function in &mut self.functions {
            walk_mut(&mut function.body, &mut |stmt| {
                if let Stmt::Foreign { operation, .. } = stmt {
                    *operation = replacement(*operation);
                }
            });
        }
    }

    /// The buffers that [ray queries](Operation::RayQuery) trace, in ascending order.
    pub fn accelerators(&self) -> Vec<MemoryId> {
        let traced = self.operations().into_iter().filter_map(|operation| match operation {
            Operation::RayQuery(accelerator) => Some(accelerator),
            _ => None,
        });
        BTreeSet::from_iter(traced).into_iter().collect()
    }
}
