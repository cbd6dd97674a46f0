//! The private memories that move with a thread. They pass through registers on their way.

use std::collections::BTreeMap;

use crate::ir::{Address, Builder, MemoryId, MemoryKind, Module, Reg, Stmt, Type, Value, walk};
use crate::passes::emit::word_at;

/// Each memory's start, and a register for each of its words.
pub(super) struct Carried(Vec<(Address, Vec<Reg>)>);

/// The length of each private memory that is in use, and not scratch.
fn memories(module: &Module) -> BTreeMap<MemoryId, u32> {
    let mut found = BTreeMap::new();
    for function in &module.functions {
        walk(&function.body, &mut |stmt| {
            let Some((Address { memory: id, .. }, _)) = stmt.access() else { return };
            let memory = &module.memories[id.index()];
            if let (MemoryKind::Private { words }, false) = (&memory.kind, memory.is_scratch) {
                found.insert(id, *words);
            }
        });
    }
    found
}

impl Carried {
    /// Moving more words than this would cost more than any divergent branch.
    pub const MOST_WORDS: u32 = 256;

    pub fn words(module: &Module) -> u32 {
        memories(module).into_values().fold(0, u32::saturating_add)
    }

    pub fn new(module: &Module, code: &mut Builder) -> Self {
        let mut registers = |words| (0..words).map(|_| code.function.register(Type::U32)).collect();
        Self(memories(module).into_iter().map(|(id, words)| (word_at(id, 0, 0), registers(words))).collect())
    }

    pub fn registers(&self) -> impl Iterator<Item = Reg> {
        self.0.iter().flat_map(|(_, registers)| registers).copied()
    }

    /// Appends the copy from the memories to the registers.
    pub fn pack(&self, code: &mut Builder) {
        code.block.extend(self.0.iter().map(|(from, to)| Stmt::Load { to: to.clone(), from: *from }));
    }

    /// Appends the copy from the registers back to the memories.
    pub fn unpack(&self, code: &mut Builder) {
        for (to, registers) in &self.0 {
            code.block
                .push(Stmt::Store { to: *to, values: registers.iter().copied().map(Value::Reg).collect() });
        }
    }
}
