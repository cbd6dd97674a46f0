//! What makes one thread's writes visible to another: `coherent`, `volatile` and memory barriers.

use naga::{Block, Handle, MemoryDecorations, Module, Span, Statement, Type, TypeInner};

use super::{Format, Output};
use crate::error::Result;
use crate::glsl::PADDING;
use crate::visit::{for_each_block, functions_mut, walk};

impl Output<'_> {
    pub(super) fn keep_memory_order(&mut self) -> Result<()> {
        let missing = match self.format {
            Format::SpirV | Format::Glsl(_) => return Ok(()),
            // A source in WGSL that has these qualifiers is written for wgpu, which has them too.
            Format::Wgsl if self.is_wgsl() => MemoryDecorations::empty(),
            Format::Wgsl => MemoryDecorations::all(),
            Format::Msl | Format::Hlsl => MemoryDecorations::VOLATILE,
        };
        for handle in self.module.global_variables.range_from(0) {
            let (global, span) =
                (&self.module.global_variables[handle], self.module.global_variables.get_span(handle));
            let decorations = global.memory_decorations;
            if is_atomic(&self.module, global.ty) {
                self.module.global_variables[handle].memory_decorations = MemoryDecorations::empty();
            } else if let Some((name, _)) = (decorations & missing).iter_names().next() {
                let help =
                    "atomics need no such qualifier, and nor does what one workgroup shares across a barrier";
                return Err(self.lacks(span, &format!("`{}`", name.to_lowercase()), help));
            } else if self.format == Format::Msl && !decorations.is_empty() {
                self.notes.push("a `coherent` buffer needs Metal 3.2".to_owned());
            }
        }
        if self.format == Format::Hlsl {
            return Ok(());
        }
        let found = functions_mut(&mut self.module).find_map(lone_memory_barrier);
        found.map_or(Ok(()), |span| {
            let help =
                "there every memory barrier waits for the whole workgroup, so put it beside a `barrier()`";
            Err(self.lacks(span, "memory barrier that only some threads may reach", help))
        })
    }
}

/// Whether every value in a type is an atomic.
fn is_atomic(module: &Module, ty: Handle<Type>) -> bool {
    match &module.types[ty].inner {
        TypeInner::Atomic(_) => true,
        TypeInner::Array { base, .. } => is_atomic(module, *base),
        TypeInner::Struct { members, .. } => members.iter().all(|member| {
            member.name.as_ref().is_some_and(|name| name.starts_with(PADDING)) || is_atomic(module, member.ty)
        }),
        _ => false,
    }
}

/// The place of a memory barrier that not every thread is sure to reach. All reach one that is beside a control
/// barrier, or that `main` comes to before it can return.
fn lone_memory_barrier(function: &mut naga::Function) -> Option<Span> {
    let (mut found, mut is_uniform) = (None, function.name.as_ref().is_some_and(|name| name == "main"));
    for_each_block(&mut function.body, &mut |block| {
        if !block.iter().any(|statement| matches!(statement, Statement::ControlBarrier(_))) {
            for (statement, &span) in block.span_iter() {
                if matches!(statement, Statement::MemoryBarrier(_)) && !is_uniform {
                    found.get_or_insert(span);
                }
                is_uniform = is_uniform && !may_return(statement);
            }
        }
        // The first block is the function's own, and the others are nested.
        is_uniform = false;
    });
    found
}

fn may_return(statement: &Statement) -> bool {
    let mut returns = false;
    walk(&Block::from_vec(vec![statement.clone()]), &mut |inner, _| {
        returns |= matches!(inner, Statement::Return { .. })
    });
    returns
}
