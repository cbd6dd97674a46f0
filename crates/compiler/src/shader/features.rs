//! What a device offers beyond WebGPU's core, and how a shader does without.

use super::Shader;
use crate::ir::{AtomicOp, CellType, MemoryId, MemoryKind, Stmt, walk};
use crate::passes;

/// The optional features that a shader may use. By default it uses none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features {
    /// The fewest and the most lanes in a subgroup. Without subgroups, each thread is one.
    pub subgroups: Option<[u32; 2]>,
    /// Atomic addition of floats in a buffer. Without it, an addition is a loop that compares and swaps.
    pub float_atomics: bool,
    /// 64-bit atomics in a buffer. Without them, [some](passes::narrow_atomics) become 32-bit ones.
    pub wide_atomics: bool,
    /// 64-bit floats and integers. Without them, a kernel must be
    /// [compiled](crate::rust::Entry::has_doubles) to use software.
    pub doubles: bool,
    /// Buffers that are marked as coherent among workgroups.
    pub coherent_buffers: bool,
}

/// A memory has 64-bit atomics that the device lacks, and that cannot be made of 32-bit ones.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the device has no 64-bit atomics for `{memory}`. Without them a kernel may only load such cells, or only add to \
     them and leave the old value unused"
)]
pub struct Lacking {
    /// The memory's name.
    pub memory: String,
}

impl Shader {
    /// The shader for a device that has `features`.
    pub fn with_features(mut self, features: Features) -> Result<Self, Lacking> {
        // Each access to each memory: its atomic operation and cell, or `None` for a plain load or store.
        let mut accesses = vec![Vec::new(); self.cells.len()];
        for function in &self.module.functions {
            walk(&function.body, &mut |stmt| {
                let atomic = match stmt {
                    Stmt::Atomic { to, op, .. } => function.cell_type(to).map(|cell| (*op, cell)),
                    _ => None,
                };
                stmt.access().inspect(|(address, _)| accesses[address.memory.index()].push(atomic));
            });
        }
        for (accesses, memory) in accesses.iter().zip(0..) {
            let is_buffer = matches!(self.module.memories[memory].kind, MemoryKind::Buffer { .. });
            let all = |test: fn((AtomicOp, CellType)) -> bool| {
                is_buffer && accesses.iter().all(|access| access.is_some_and(test))
            };
            if accesses.iter().flatten().any(|(_, cell)| cell.is_wide()) {
                if features.wide_atomics && all(|(_, cell)| cell.is_wide()) {
                    (self.cells[memory], self.widths[memory]) = (CellType::U64, Some(2));
                } else if !passes::narrow_atomics(&mut self.module, MemoryId(memory as u32)) {
                    return Err(Lacking { memory: self.module.memories[memory].name.clone() });
                }
            } else if features.float_atomics && !accesses.is_empty() && all(is_native_on_floats) {
                self.cells[memory] = CellType::F32;
            }
        }
        Ok(Self { features, ..self })
    }

    /// The features that it may use.
    pub fn features(&self) -> Features {
        self.features
    }
}

/// Whether an array of `atomic<f32>` can do this. It cannot compare and swap.
fn is_native_on_floats((op, cell): (AtomicOp, CellType)) -> bool {
    cell == CellType::F32 && matches!(op, AtomicOp::Load | AtomicOp::Swap | AtomicOp::Add | AtomicOp::Sub)
}
