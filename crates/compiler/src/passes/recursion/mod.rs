//! Removes recursion, and calls that a driver would inline too often.
//!
//! Each [group](super::call_groups) of functions is [merged](merge) into one, [peeled](peel), and split at its calls to
//! itself. [Accumulators](accumulate) turn what calls they can into tail calls. The others get the least
//! [frame](activation) that will do, on a [stack], and the pieces run in a [loop](machine).

mod accumulate;
mod activation;
mod cycle;
mod light;
mod linked;
mod machine;
mod merge;
mod peel;
mod scale;
mod stack;
mod step;
mod storage;
mod window;

pub use cycle::{Cycle, Lowering};
pub(super) use storage::{FramePool, StackPool, StackStorage};

use super::bounds;
use super::calls::{CallGroup, groups_of};
use super::error::CutError;
use super::inline::wrap_entry;
use super::propagate::propagate;
use super::simplify::simplify;
use crate::ir::{FunctionId, Module, SiteId, Stmt, walk};

/// Replaces all recursion in a verified module by loops, with private stacks for `max_depth` frames each.
///
/// If a stack is full, a check with the cycle's [`overflow`](Cycle::overflow) site fails, and the outermost call
/// returns unspecified values. Memories and sites keep their numbers, and functions do not.
pub fn lower_recursion(module: &mut Module, max_depth: u32) -> Result<Vec<Cycle>, CutError> {
    simplify(module);
    let cycles = lower(module, &mut StackStorage::Fixed(max_depth))?;
    module.verify()?;
    Ok(cycles)
}

/// Lowers each of the groups of a simplified module.
pub(super) fn lower(module: &mut Module, storage: &mut StackStorage) -> Result<Vec<Cycle>, CutError> {
    lower_where(module, storage, |_, _| true)
}

/// Like [`lower`], for the groups that are `wanted`.
pub(super) fn lower_where(
    module: &mut Module,
    storage: &mut StackStorage,
    wanted: impl Fn(&Module, &CallGroup) -> bool,
) -> Result<Vec<Cycle>, CutError> {
    separate_entry(module);
    let (mut groups, mut cycles) = (groups_of(module), Vec::new());
    groups.retain(|group| wanted(module, group));
    for group in groups {
        let Some(mut cycle) = describe(module, &group.members) else { continue };
        let id = merge::merge(module, &group.members);
        propagate(&mut module.functions[id.index()], &module.memories);
        cycle.lowering = if group.recursive { Lowering::Machine } else { Lowering::Outlined };
        cycle.depth = bounds::recursion_depth(module, id);
        if !group.recursive {
            cycle.depth = cycle.depth.or(Some(group.members.len() as u32));
        }
        // A fixed stack is promised to hold a number of the source's own calls.
        let can_peel = group.recursive && matches!(storage, StackStorage::Growing(_));
        let id = can_peel.then(|| peel::peel(module, id)).flatten().unwrap_or(id);
        propagate(&mut module.functions[id.index()], &module.memories);
        machine::build(module, id, storage, &mut cycle)?;
        cycles.push(cycle);
    }
    simplify(module);
    Ok(cycles)
}

/// Gives a module whose entry calls itself a new entry, which only calls the old one.
fn separate_entry(module: &mut Module) {
    if let Some(site) = first_call(module, 0..module.functions.len(), module.entry) {
        wrap_entry(module, site, |_, _| {});
    }
}

fn first_call(module: &Module, callers: impl Iterator<Item = usize>, callee: FunctionId) -> Option<SiteId> {
    let mut first = None;
    for caller in callers {
        walk(&module.functions[caller].body, &mut |stmt| match stmt {
            Stmt::Call { function, site, .. } if *function == callee => first = first.or(Some(*site)),
            _ => {}
        });
    }
    first
}

/// Starts the report on a group. The function that is called first is named first.
fn describe(module: &Module, members: &[usize]) -> Option<Cycle> {
    let mut functions = Vec::new();
    for &member in members.iter().rev() {
        let name = &module.functions[member].name;
        functions.extend((!functions.contains(name)).then(|| name.clone()));
    }
    let callers = members.iter().copied().chain(0..module.functions.len());
    let site =
        module.sites[first_call(module, callers, FunctionId(*members.last()? as u32))?.index()].clone();
    Some(Cycle { functions, site, lowering: Lowering::Machine, frame_words: 0, depth: None, overflow: None })
}
