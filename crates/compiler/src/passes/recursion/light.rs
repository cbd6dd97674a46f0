//! Tells whether code is *light*: so short that a stack machine's own work matters beside it.

use crate::ir::{FunctionId, MemoryKind, Module, Op, Stmt, walk};

/// The most statements in light code, counting those of the functions that it calls, and no copies.
const MOST_STATEMENTS: usize = 256;

/// What some light code does.
#[derive(Clone, Copy, Default)]
pub(super) struct Light {
    /// Whether it has a loop, a barrier or a regroup, at which a later pass may cut it.
    pub may_be_cut: bool,
    /// Whether it loads from a buffer, at an index that is no constant.
    pub follows_indices: bool,
}

impl Light {
    /// Describes these `bodies`, if they are light together. Calls of the function `recursive` are not followed.
    pub fn of<'a>(
        module: &'a Module,
        bodies: impl IntoIterator<Item = &'a Vec<Stmt>>,
        recursive: FunctionId,
    ) -> Option<Self> {
        let (mut light, mut statements, mut pending) = (Self::default(), 0, Vec::from_iter(bodies));
        while let Some(body) = pending.pop().filter(|_| statements <= MOST_STATEMENTS) {
            walk(body, &mut |stmt| {
                statements += usize::from(!matches!(stmt, Stmt::Op { op: Op::Copy, .. }));
                match stmt {
                    Stmt::Loop { .. } | Stmt::Barrier(_) | Stmt::Regroup { .. } => light.may_be_cut = true,
                    Stmt::Load { from, .. } if from.index.constant().is_none() => {
                        light.follows_indices |=
                            matches!(module.memories[from.memory.index()].kind, MemoryKind::Buffer { .. });
                    }
                    Stmt::Call { function, .. } if *function != recursive => {
                        pending.push(&module.functions[function.index()].body);
                    }
                    _ => {}
                }
            });
        }
        (statements <= MOST_STATEMENTS).then_some(light)
    }
}
