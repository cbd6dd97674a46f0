//! Finds the calls that a GPU cannot make: those in cycles, and those that would be inlined too often.

use crate::ir::{FunctionId, Module, Stmt, walk};

/// Drivers inline every call. They cope with a result of this many statements, however few the source has.
const HARMLESS_SIZE: u64 = 20_000;
/// Past [`HARMLESS_SIZE`], inlining may multiply the statements by this much.
const HARMLESS_GROWTH: u64 = 16;
/// Where inlining blows up, functions that come to no more statements than this are still inlined.
const LEAF_SIZE: u64 = 128;

/// Functions whose calls to each other go through one stack machine. No call leaves the group and returns to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallGroup {
    /// The functions, in ascending order.
    pub members: Vec<usize>,
    /// Whether the functions call each other in a cycle. If not, they are grouped only to keep a driver from inlining
    /// them.
    pub recursive: bool,
}

/// The groups among the functions that `root` reaches, each after those that it calls.
///
/// `callees` has, for each function, the function of each of its calls. `sizes` has its number of statements.
pub fn call_groups(callees: &[Vec<usize>], sizes: &[u64], root: usize) -> Vec<CallGroup> {
    let components = components(callees, root);
    // A cycle becomes one function, so each of its members has the size of all. Calls within it add 0.
    let mut inlined = vec![0u64; callees.len()];
    for CallGroup { members, .. } in &components {
        let calls = members.iter().flat_map(|&member| &callees[member]).map(|&callee| inlined[callee]);
        let size = calls.chain(members.iter().map(|&member| sizes[member])).fold(0, u64::saturating_add);
        members.iter().for_each(|&member| inlined[member] = size);
    }
    let written: u64 = components.iter().flat_map(|group| &group.members).map(|&member| sizes[member]).sum();
    let blows_up = inlined[root] > HARMLESS_SIZE.max(written.saturating_mul(HARMLESS_GROWTH));

    let (large, mut groups): (Vec<_>, Vec<_>) = components.into_iter().partition(|group| {
        blows_up && inlined[group.members[0]] > LEAF_SIZE && (group.recursive || group.members != [root])
    });
    groups.retain(|group| group.recursive);
    if !large.is_empty() {
        let recursive = large.iter().any(|group| group.recursive);
        let mut members = Vec::from_iter(large.into_iter().flat_map(|group| group.members));
        members.sort_unstable();
        groups.push(CallGroup { members, recursive });
    }
    groups
}

/// The strongly connected components, callees first, by Gabow's path-based algorithm (2000).
fn components(callees: &[Vec<usize>], root: usize) -> Vec<CallGroup> {
    const UNSEEN: usize = usize::MAX;
    const CLOSED: usize = usize::MAX - 1;
    // `open` holds the functions whose component is not yet complete. `positions` has each function's place in `open`,
    // and `starts` the places at which a component may start.
    let (mut open, mut positions, mut starts) = (Vec::new(), vec![UNSEEN; callees.len()], Vec::new());
    let (mut path, mut found) = (Vec::new(), Vec::new());
    let mut next = Some(root);
    loop {
        match next.map(|function| (function, positions[function])) {
            Some((function, UNSEEN)) => {
                positions[function] = open.len();
                starts.push(open.len());
                open.push(function);
                path.push((function, callees[function].iter()));
            }
            Some((_, position)) => while starts.pop_if(|start| *start > position).is_some() {},
            None => {
                if let Some((function, _)) = path.pop()
                    && let Some(start) = starts.pop_if(|start| *start == positions[function])
                {
                    let mut members = open.split_off(start);
                    members.iter().for_each(|&member| positions[member] = CLOSED);
                    members.sort_unstable();
                    let recursive = members.len() > 1 || callees[function].contains(&function);
                    found.push(CallGroup { members, recursive });
                }
            }
        }
        let Some((_, rest)) = path.last_mut() else { return found };
        next = rest.next().copied();
    }
}

/// The [`call_groups`] of a module.
pub fn groups_of(module: &Module) -> Vec<CallGroup> {
    let size = |body: &[Stmt]| {
        let mut count = 0;
        walk(body, &mut |_| count += 1);
        count
    };
    let (callees, sizes): (Vec<_>, Vec<_>) = (module.functions.iter())
        .map(|function| {
            (function.callees().into_iter().map(FunctionId::index).collect(), size(&function.body))
        })
        .unzip();
    call_groups(&callees, &sizes, module.entry.index())
}
