//! Gives each activation of a recursive function its own arrays.
//!
//! An array is a private memory, of which a thread has one. So a function that can be entered again puts back, when
//! it returns, what its memories held when it started. A reference to one of them cannot then be passed to an inner
//! activation: that gets a reference to a *proxy*, which holds a copy for as long as the call lasts. Rust's borrow
//! rules make the difference impossible to observe.

use std::collections::{HashMap, HashSet};

use super::Lowerer;
use super::place::{Cell, Leaf, Leaves, Place, Root};
use crate::ir::{Address, Function, FunctionId, MemoryId, MemoryKind, Module, Reg, Stmt, Type, Value, walk};
use crate::passes;
use crate::rust::context::Instance;

#[derive(Default)]
pub struct Arrays {
    /// For each recursive function that is being lowered, the number of memories when it began.
    pub first_memories: HashMap<Instance, usize>,
    /// The function in which each private memory was made, other than the entry. A proxy has none.
    owners: HashMap<MemoryId, Option<FunctionId>>,
    proxies: Vec<MemoryId>,
}

/// A memory that a call uses through its proxy.
pub struct Lent {
    memory: MemoryId,
    proxy: MemoryId,
    words: u32,
    is_written: bool,
}

/// Rebuilds `leaf`, with each memory that it points into replaced. `replace` is told whether the way is mutable.
fn map_memories(leaf: &Leaf, replace: &mut dyn FnMut(MemoryId, bool) -> MemoryId) -> Leaf {
    let Leaf::Place(place) = leaf else { return leaf.clone() };
    let root = match &place.root {
        Root::Memory(memory) => Root::Memory(replace(*memory, place.mutable)),
        Root::Cells(cells) => Root::Cells(
            (cells.iter())
                .map(|cell| match cell {
                    Cell::Fixed(leaf) => Cell::Fixed(map_memories(leaf, replace)),
                    Cell::Holder(leaf) => Cell::Holder(map_memories(leaf, replace)),
                    Cell::Word(_) | Cell::Slot(_) => cell.clone(),
                })
                .collect(),
        ),
        Root::Words(_) | Root::Nowhere => return leaf.clone(),
    };
    Leaf::Place(Place { root, ..Place::clone(place) }.into())
}

fn start_of(memory: MemoryId) -> Address {
    Address { memory, index: Value::u32(0), stride: 0, offset: 0 }
}

/// A statement that reads all of a memory, and one that writes those words to `to`.
fn transfer(function: &mut Function, from: MemoryId, to: MemoryId, words: u32) -> (Stmt, Stmt) {
    let registers: Vec<Reg> = (0..words).map(|_| function.register(Type::U32)).collect();
    let values = registers.iter().copied().map(Value::Reg).collect();
    (Stmt::Load { to: registers, from: start_of(from) }, Stmt::Store { to: start_of(to), values })
}

impl Lowerer<'_> {
    /// Notes that `function` made the memories from `first` on that have no owner yet.
    pub(super) fn own_memories(&mut self, function: FunctionId, first: usize) {
        for memory in (first..self.memories.len()).map(|index| MemoryId(index as u32)) {
            self.arrays.owners.entry(memory).or_insert(Some(function));
        }
    }

    /// Points the arguments of a call away from the memories of the callee's own outer activations.
    pub(super) fn lend(&mut self, instance: &Instance, shapes: &mut [Leaves]) -> Vec<Lent> {
        let Some(&first) = self.arrays.first_memories.get(instance) else { return Vec::new() };
        let mut used: Vec<(MemoryId, bool)> = Vec::new();
        for leaf in shapes.iter().flatten() {
            map_memories(leaf, &mut |memory, mutable| {
                match used.iter_mut().find(|(other, _)| *other == memory) {
                    Some((_, is_written)) => *is_written |= mutable,
                    None => used.push((memory, mutable)),
                }
                memory
            });
        }
        let mut taken = HashSet::<MemoryId>::from_iter(used.iter().map(|&(memory, _)| memory));
        let mut lent = Vec::new();
        for (memory, is_written) in used {
            let kind @ MemoryKind::Private { words } = self.memories[memory.index()].kind.clone() else {
                continue;
            };
            if memory.index() < first || self.arrays.proxies.contains(&memory) {
                continue;
            }
            // Using the same few proxies again keeps the shapes of the arguments finite.
            let is_free =
                |proxy: &&MemoryId| self.memories[proxy.index()].kind == kind && !taken.contains(proxy);
            let proxy = self.arrays.proxies.iter().find(is_free).copied().unwrap_or_else(|| {
                let proxy = self.add_memory("lent", kind);
                self.arrays.proxies.push(proxy);
                self.arrays.owners.insert(proxy, None);
                proxy
            });
            taken.insert(proxy);
            lent.push(Lent { memory, proxy, words, is_written });
        }
        let mut replace =
            |memory, _| lent.iter().find(|lent| lent.memory == memory).map_or(memory, |lent| lent.proxy);
        shapes.iter_mut().flatten().for_each(|leaf| *leaf = map_memories(leaf, &mut replace));
        lent
    }

    /// Appends `call`, between the copies to and from the proxies.
    pub(super) fn call_with_proxies(&mut self, call: Stmt, lent: &[Lent]) {
        let mut after = Vec::new();
        for &Lent { memory, proxy, words, is_written } in lent {
            let function = &mut self.code.function;
            let ((keep, put_back), copy_in) =
                (transfer(function, proxy, proxy, words), transfer(function, memory, proxy, words));
            self.code.block.extend([keep, copy_in.0, copy_in.1]);
            after.extend(
                is_written
                    .then(|| <[Stmt; 2]>::from(transfer(function, proxy, memory, words)))
                    .into_iter()
                    .flatten(),
            );
            after.push(put_back);
        }
        self.code.block.extend([call].into_iter().chain(after));
    }
}

impl Arrays {
    /// Makes each recursive function put back the memories that an outer activation of it may still need.
    pub fn preserve(&self, module: &mut Module) {
        for group in passes::groups_of(module).into_iter().filter(|group| group.recursive) {
            for (memory, id) in (0..module.memories.len() as u32)
                .map(MemoryId)
                .filter_map(|m| Some((m, (*self.owners.get(&m)?)?)))
            {
                let MemoryKind::Private { words } = module.memories[memory.index()].kind else { continue };
                if group.members.contains(&id.index()) && spans_a_call(module, &group.members, id, memory) {
                    let function = &mut module.functions[id.index()];
                    let (keep, put_back) = transfer(function, memory, memory, words);
                    function.body.insert(0, keep);
                    passes::expand(&mut function.body, |stmt| {
                        matches!(stmt, Stmt::Return(_)).then(|| vec![put_back.clone(), stmt.clone()])
                    });
                }
            }
        }
    }
}

/// Whether `memory` may be used both before and after a call among `members`, in one activation of `owner`.
fn spans_a_call(module: &Module, members: &[usize], owner: FunctionId, memory: MemoryId) -> bool {
    // The functions outside the group that use the memory, or call one that does.
    let mut users = HashSet::new();
    let uses = |stmt: &Stmt, users: &HashSet<FunctionId>| match stmt {
        Stmt::Call { function, .. } => users.contains(function),
        _ => stmt.access().is_some_and(|(address, _)| address.memory == memory),
    };
    for id in module.callees_first().into_iter().filter(|&id| id != owner) {
        if module.functions[id.index()].body.iter().any(|stmt| stmt.any(&|inner| uses(inner, &users))) {
            if members.contains(&id.index()) {
                return true;
            }
            users.insert(id);
        }
    }
    let recurses =
        |stmt: &Stmt| matches!(stmt, Stmt::Call { function, .. } if members.contains(&function.index()));
    let (mut used, mut called_since, mut spans) = (false, false, false);
    walk(&module.functions[owner.index()].body, &mut |stmt| {
        let does_both = || stmt.any(&recurses) && stmt.any(&|inner| uses(inner, &users));
        spans |= called_since && uses(stmt, &users) || matches!(stmt, Stmt::Loop { .. }) && does_both();
        used |= uses(stmt, &users);
        called_since |= used && recurses(stmt);
    });
    spans
}
