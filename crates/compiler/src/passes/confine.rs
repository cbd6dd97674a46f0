//! Keeps every access to private and workgroup memory within that memory, whatever a thread's registers hold.
//!
//! wgpu does the same by clamping each index. This pass clamps only the indices that are not known to be in range, which
//! lets a driver reach a tile's elements by constant offsets from one address.

use super::emit::expand;
use super::simplify::simplify;
use crate::ir::{Builder, MemoryKind, Module, Op, Value};

/// Clamps the indices. Returns false, and changes nothing, if an access is out of range at any index.
pub fn confine(module: &mut Module) -> bool {
    let (mut confined, mut is_possible) = (module.clone(), true);
    for function in &mut confined.functions {
        let (mut code, mut body) = Builder::editing(std::mem::take(function));
        expand(&mut body, |stmt| {
            let (address, count) = stmt.access()?;
            let (MemoryKind::Private { words } | MemoryKind::Workgroup { words, .. }) =
                module.memories[address.memory.index()].kind
            else {
                return None;
            };
            let room = words.checked_sub(address.offset).and_then(|rest| rest.checked_sub(count as u32));
            is_possible &= room.is_some();
            let last = Value::u32(room?.checked_div(address.stride)?);
            Some(code.nested(|code| {
                let mut clamped = stmt.clone();
                // An access's first operand is its index.
                clamped.operands_mut().take(1).for_each(|index| *index = code.op(Op::Min, &[*index, last]));
                code.block.push(clamped);
            }))
        });
        code.block = body;
        *function = code.into_function();
    }
    if is_possible {
        simplify(&mut confined);
        *module = confined;
    }
    is_possible
}
