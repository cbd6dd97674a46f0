//! Unrolls the counted loops of a kernel that has workgroups, and keeps its small arrays in registers.
//!
//! Such kernels are written in tiles: each thread loads a fixed number of items, and works on them between barriers. They
//! are fast only if the loads start together and the items stay in registers, and drivers leave many such loops rolled.

use std::collections::{BTreeMap, HashMap};

use super::bounds::{self, Trips};
use super::calls::groups_of;
use super::emit::expand;
use super::inline::{gather_in_entry, relabelled};
use super::simplify::simplify;
use crate::ir::{Builder, Label, MemoryId, MemoryKind, Module, Reg, Stmt, Type, Value, walk, walk_mut};

/// A kernel that would grow past this many statements is left as it is.
const MOST_STATEMENTS: u64 = 16_000;
/// The cost of a tight loop's body.
const LIGHT_BODY: u64 = 24;

/// Unrolls a verified module, if it has workgroups and no recursion, and stays small. Returns whether it did.
pub fn unroll(module: &mut Module) -> bool {
    if module.workgroup_size.is_none()
        || !groups_of(module).is_empty()
        || inlined_size(module) > MOST_STATEMENTS / 4
    {
        return false;
    }
    let mut unrolled = module.clone();
    gather_in_entry(&mut unrolled, &[], |_| true);
    simplify(&mut unrolled);
    let (entry, trips) = (unrolled.entry.index(), bounds::trips(&unrolled));
    if trips.is_empty() || size(&unrolled.functions[entry].body, &trips, &[]) > MOST_STATEMENTS {
        return false;
    }

    let fixed = unrolled.functions[entry].fixed_registers();
    let (mut code, mut body) = Builder::editing(std::mem::take(&mut unrolled.functions[entry]));
    expand(&mut body, |stmt| {
        let Stmt::Loop { label, body, .. } = stmt else { return None };
        let iterations = (0..*trips.get(label)?).map(|_| iteration(&mut code, *label, body, &fixed));
        Some(vec![Stmt::Block { label: *label, body: iterations.collect() }])
    });
    code.block = body;
    unrolled.functions[entry] = code.into_function();
    bounds::substitute_constants(&mut unrolled);
    simplify(&mut unrolled);
    keep_in_registers(&mut unrolled);
    simplify(&mut unrolled);
    *module = unrolled;
    true
}

/// The statements in `body` once its loops are unrolled, and its calls inlined. `functions` has the size of each.
fn size(body: &[Stmt], trips: &Trips, functions: &[u64]) -> u64 {
    let of_statement = |stmt: &Stmt| {
        let inner = stmt.bodies().map(|inner| size(inner, trips, functions)).fold(1, u64::saturating_add);
        match stmt {
            Stmt::Loop { label, .. } => {
                inner.saturating_mul(trips.get(label).map_or(1, |&count| count.into()))
            }
            Stmt::Call { function, .. } => functions.get(function.index()).copied().unwrap_or(1),
            _ => inner,
        }
    };
    body.iter().map(of_statement).fold(0, u64::saturating_add)
}

fn inlined_size(module: &Module) -> u64 {
    let mut sizes = vec![0; module.functions.len()];
    for id in module.callees_first() {
        sizes[id.index()] = size(&module.functions[id.index()].body, &Trips::new(), &sizes);
    }
    sizes[module.entry.index()]
}

/// Makes an iteration of the loop `repeated` run its `body` several times, if that has no loop or barrier: up to `most` times, and as
/// often as fits in the cost of so many light bodies. Returns the cost of an iteration, which was `cost`.
///
/// What is added to each iteration afterwards then weighs less.
pub(super) fn repeat_body(
    code: &mut Builder,
    repeated: Label,
    body: &mut Vec<Stmt>,
    cost: u64,
    most: u64,
) -> u64 {
    let is_plain = |stmt: &Stmt| !stmt.any(&|inner| matches!(inner, Stmt::Loop { .. } | Stmt::Barrier(_)));
    let copies = (most * LIGHT_BODY / cost.max(1)).min(most);
    if copies <= 1 || !body.iter().all(is_plain) {
        return cost;
    }
    *body = (0..copies).map(|_| as_block(code, repeated, body)).collect();
    cost * copies
}

/// A block that does what one iteration of a loop does.
fn as_block(code: &mut Builder, repeated: Label, body: &[Stmt]) -> Stmt {
    let (label, mut body) = (code.label(), relabelled(code, body));
    walk_mut(&mut body, &mut |stmt| {
        if *stmt == Stmt::Continue(repeated) {
            *stmt = Stmt::Break(label);
        }
    });
    Stmt::Block { label, body }
}

/// Like [`as_block`], with new registers for those that the iteration assigns once. Any past `fixed` are such copies.
fn iteration(code: &mut Builder, repeated: Label, body: &[Stmt], fixed: &[bool]) -> Stmt {
    let (mut block, mut renamed) = (as_block(code, repeated, body), HashMap::<Reg, Reg>::new());
    walk_mut(std::slice::from_mut(&mut block), &mut |stmt| {
        for operand in stmt.operands_mut() {
            if let Value::Reg(reg) = operand {
                *reg = *renamed.get(reg).unwrap_or(reg);
            }
        }
        for reg in stmt.assigned_mut().iter_mut().filter(|reg| *fixed.get(reg.index()).unwrap_or(&true)) {
            let copy = code.function.register(code.type_of((*reg).into()));
            renamed.insert(std::mem::replace(reg, copy), copy);
        }
    });
    block
}

/// Replaces by registers each private memory that is accessed only at constant addresses. The entry makes no calls.
fn keep_in_registers(module: &mut Module) {
    let (mut code, mut body) = Builder::editing(std::mem::take(&mut module.functions[module.entry.index()]));
    let first_word = |address: &crate::ir::Address| {
        address.index.constant()?.checked_mul(address.stride)?.checked_add(address.offset)
    };
    let mut is_kept = Vec::from_iter(
        module.memories.iter().map(|memory| matches!(memory.kind, MemoryKind::Private { .. })),
    );
    walk(&body, &mut |stmt| {
        stmt.access()
            .inspect(|(address, _)| is_kept[address.memory.index()] &= first_word(address).is_some());
    });
    let mut words = BTreeMap::<(MemoryId, u32), Reg>::new();
    expand(&mut body, |stmt| {
        let (address, count) = stmt.access().filter(|(address, _)| is_kept[address.memory.index()])?;
        let word = |position| {
            *words.entry((address.memory, position)).or_insert_with(|| code.function.register(Type::U32))
        };
        let held = Vec::from_iter((first_word(&address)?..).take(count).map(word));
        Some(code.nested(|code| match stmt {
            Stmt::Store { values, .. } => {
                held.iter().zip(values).for_each(|(&word, &value)| code.assign(word, value))
            }
            _ => stmt.assigned().iter().zip(held).for_each(|(&reg, word)| code.assign(reg, word.into())),
        }))
    });
    code.block = body;
    module.functions[module.entry.index()] = code.into_function();
}
