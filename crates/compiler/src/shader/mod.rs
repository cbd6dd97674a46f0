//! Output for GPUs: a compute shader in naga's IR.
//!
//! [`Shader::new`] does what depends on the kernel alone. A host then decides on a [`Layout`] that suits its
//! device and buffers, and [`Shader::to_naga`] writes the module for it.

mod atomic;
mod body;
mod builder;
mod double;
mod embed;
mod entry;
mod features;
mod function;
mod globals;
mod layout;
mod memory;
mod ops;
mod query;
mod subgroup;
mod texture;

pub use body::Body;
pub use embed::Host;
pub use features::{Features, Lacking};
pub use layout::{Binding, Dispatch, Layout, Placement, Status};
pub use query::GEOMETRY_TRIANGLES;

use std::collections::HashSet;

use crate::ir::{Access, Address, CellType, FunctionId, Label, MemoryKind, Module, Site, Stmt, walk};
use crate::passes;

/// The module calls a function that is already running, which no GPU can.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}:{}: this call makes `{function}` recursive, which a GPU cannot run", site.file, site.line, site.column)]
pub struct RecursionError {
    /// The function called.
    pub function: String,
    /// The call that closes the cycle.
    pub site: Site,
}

/// A kernel in the form that a GPU can run.
#[derive(Clone, Debug)]
pub struct Shader {
    /// The module after it has been simplified and structured, with callees before their callers.
    module: Module,
    widths: Vec<Option<u32>>,
    /// For each function, whether a check can fail while it runs.
    can_fail: Vec<bool>,
    /// For each function, the loops that end whatever its registers hold.
    counted: Vec<HashSet<Label>>,
    features: Features,
    /// For each memory, the type of its atomics in the shader: `U32`, `F32` or `U64`.
    cells: Vec<CellType>,
}

impl Shader {
    /// Runs the passes on a verified module. One with 64-bit atomics needs [`Self::with_features`] next.
    pub fn new(mut module: Module) -> Result<Self, RecursionError> {
        passes::simplify(&mut module);
        passes::keep_cancellations(&mut module);
        passes::structure(&mut module);

        let (mut widths, mut can_fail) = (vec![None; module.memories.len()], Vec::new());
        for function in &module.functions {
            let mut recursion = None;
            walk(&function.body, &mut |stmt| match stmt {
                Stmt::Call { function, site, .. } if function.index() >= can_fail.len() => {
                    let function = module.functions[function.index()].name.clone();
                    recursion = Some(RecursionError { function, site: module.sites[site.index()].clone() });
                }
                _ if let Some((address, _)) = stmt.access() => {
                    let width = widths[address.memory.index()].get_or_insert(4);
                    *width = vector_width(address.stride).min(*width);
                    // Where threads share a memory, each store must be of whole vectors.
                    if let (
                        Stmt::Store { values, .. },
                        MemoryKind::Workgroup { .. } | MemoryKind::Buffer { access: Access::Shared, .. },
                    ) = (stmt, &module.memories[address.memory.index()].kind)
                    {
                        *width = vector_width(address.offset | values.len() as u32).min(*width);
                    }
                }
                _ => {}
            });
            recursion.map_or(Ok(()), Err)?;
            can_fail.push(may_fail(&function.body, &can_fail));
        }
        for (width, memory) in widths.iter_mut().zip(&module.memories) {
            *width = width.map(|width| match memory.kind {
                MemoryKind::Buffer { access: Access::Atomic, .. }
                | MemoryKind::Workgroup { atomic: true, .. } => 1,
                // Threads must not share a vector: Metal may store all of it to change one word.
                MemoryKind::Buffer { access: Access::Own, element_words } => {
                    width.min(vector_width(element_words))
                }
                // One access with an odd stride, which can go word by word, should not slow the others.
                MemoryKind::Buffer { access: Access::Read, element_words } => {
                    width.max(vector_width(element_words))
                }
                _ => width,
            });
        }
        let cells = vec![CellType::U32; widths.len()];
        let counted =
            (0..can_fail.len() as u32).map(|id| passes::counted_loops(&module, FunctionId(id))).collect();
        Ok(Self { module, widths, can_fail, counted, features: Features::default(), cells })
    }

    /// The module after the passes. Its memories, uniforms and sites are the original's.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The binding that would suit the buffer or constant memory with this index. It needs none if the
    /// shader never accesses it, or it is private.
    pub fn binding(&self, memory: usize) -> Option<Binding> {
        let access = self.module.memories[memory].kind.access()?;
        Some(Binding { access, width: self.widths[memory]?, cell: self.cells[memory] })
    }

    /// Whether a thread could load from a buffer what another has stored there.
    fn may_read_stores(&self) -> bool {
        let is_shared = |at: &Address| {
            let memory = &self.module.memories[at.memory.index()];
            matches!(memory.kind.access(), Some(Access::Shared | Access::Atomic)) && !memory.is_scratch
        };
        self.module.functions.iter().any(|function| {
            let is_read = function.read_registers();
            let reads = |stmt: &Stmt| match stmt {
                Stmt::Load { to, from: at } | Stmt::Atomic { to, cell: at, .. } => {
                    is_shared(at) && to.iter().any(|reg| is_read[reg.index()])
                }
                _ => false,
            };
            function.body.iter().any(|stmt| stmt.any(&reads))
        })
    }

    /// The shader, with one entry point. `layout` must place each memory that has a [`Self::binding`] in
    /// bindings that [serve](Binding::shared_with) it.
    pub fn to_naga(&self, layout: &Layout) -> naga::Module {
        self.write(layout, entry::write)
    }

    /// Like [`Self::to_naga`], for a host that dispatches all threads at once. The first uniform word is their number, and
    /// the status is one word: 0, or one more than the site of a failed check.
    pub fn to_plain_naga(&self, layout: &Layout) -> naga::Module {
        self.write(layout, entry::write_plain)
    }

    fn write(
        &self,
        layout: &Layout,
        write_entry: fn(&mut globals::Globals) -> naga::EntryPoint,
    ) -> naga::Module {
        let mut globals = globals::Globals::new(self, layout);
        globals.write_functions(self.module.functions.len());
        let entry_point = write_entry(&mut globals);
        globals.out.entry_points.push(entry_point);
        globals.out
    }
}

/// The widest vector, in words, that divides `words`.
fn vector_width(words: u32) -> u32 {
    1 << words.trailing_zeros().min(2)
}

/// Whether a check can fail in `body`, given the functions in which one can.
fn may_fail(body: &[Stmt], functions: &[bool]) -> bool {
    let fails = |stmt: &Stmt| match stmt {
        Stmt::Call { function, .. } => functions[function.index()],
        _ => matches!(stmt, Stmt::Check { .. }),
    };
    body.iter().any(|stmt| stmt.any(&fails))
}
