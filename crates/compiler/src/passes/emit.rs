//! Shorthand for passes that write code of their own.

use crate::ir::{
    Access, Address, Builder, Function, Label, Memory, MemoryId, MemoryKind, Module, Op, Reg, Site, SiteId,
    Stmt, Type, Value, walk, walk_mut,
};

impl From<Reg> for Value {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl From<u32> for Value {
    fn from(word: u32) -> Self {
        Self::u32(word)
    }
}

impl Module {
    pub(super) fn add_memory(&mut self, name: &str, kind: MemoryKind) -> MemoryId {
        self.memories.push(Memory::new(name, kind));
        MemoryId(self.memories.len() as u32 - 1)
    }

    /// Adds a buffer after the other buffers. The memories that follow the buffers get new numbers.
    pub(super) fn add_buffer(&mut self, name: &str, access: Access, element_words: u32) -> MemoryId {
        let is_buffer = |memory: &Memory| matches!(memory.kind, MemoryKind::Buffer { .. });
        let buffer = MemoryId(self.memories.partition_point(is_buffer) as u32);
        for function in &mut self.functions {
            walk_mut(&mut function.body, &mut |stmt| {
                if let Stmt::Load { from: at, .. }
                | Stmt::Store { to: at, .. }
                | Stmt::Atomic { cell: at, .. } = stmt
                {
                    at.memory.0 += u32::from(at.memory >= buffer);
                }
            });
        }
        self.memories.insert(buffer.index(), Memory::new(name, MemoryKind::Buffer { access, element_words }));
        buffer
    }

    /// Adds a site that no statement has yet, so that it can identify the one statement that gets it.
    pub(super) fn add_site(&mut self, site: Site) -> SiteId {
        self.sites.push(site);
        SiteId(self.sites.len() as u32 - 1)
    }
}

impl Builder {
    /// Returns a builder for editing `function`, together with the function's body.
    pub(super) fn editing(mut function: Function) -> (Self, Vec<Stmt>) {
        let (body, mut labels) = (std::mem::take(&mut function.body), 0);
        walk(&body, &mut |stmt| {
            if let Stmt::Block { label, .. } | Stmt::Loop { label, .. } = stmt {
                labels = labels.max(label.0.saturating_add(1));
            }
        });
        (Self { function, block: Vec::new(), labels }, body)
    }

    /// Starts an entry function. Returns its builder, and the parameter that holds the thread's index.
    pub(super) fn entry(name: &str) -> (Self, Reg) {
        let mut code = Self::default();
        let index = code.function.register(Type::U32);
        (code.function.name, code.function.parameters) = (name.to_owned(), vec![index]);
        (code, index)
    }

    pub(super) fn into_function(self) -> Function {
        Function { body: self.block, ..self.function }
    }

    pub(super) fn binary(&mut self, op: Op, a: impl Into<Value>, b: impl Into<Value>) -> Value {
        self.op(op, &[a.into(), b.into()])
    }

    /// A new register that starts as `value`.
    pub(super) fn variable(&mut self, name: &str, value: impl Into<Value>) -> Reg {
        let value = value.into();
        let reg = self.function.register(self.type_of(value));
        self.function.registers[reg.index()].name = Some(name.to_owned());
        self.assign(reg, value);
        reg
    }

    /// `reg = op(reg, value)`.
    pub(super) fn update(&mut self, reg: Reg, op: Op, value: impl Into<Value>) {
        let result = self.binary(op, reg, value);
        self.assign(reg, result);
    }

    pub(super) fn zero(&mut self, reg: Reg) {
        self.assign(reg, Value::Const(self.type_of(reg.into()), 0));
    }

    /// Reads every value before it assigns any register.
    pub(super) fn assign_all(&mut self, pairs: impl IntoIterator<Item = (Reg, Value)>) {
        let changes = pairs.into_iter().filter(|&(reg, value)| value != reg.into());
        let copies = Vec::from_iter(changes.map(|(reg, value)| (reg, self.copy(value))));
        copies.into_iter().for_each(|(reg, value)| self.assign(reg, value));
    }

    pub(super) fn load_words(&mut self, from: Address, count: u32) -> Vec<Value> {
        let to = Vec::from_iter((0..count).map(|_| self.function.register(Type::U32)));
        self.block.push(Stmt::Load { to: to.clone(), from });
        to.into_iter().map(Value::Reg).collect()
    }

    pub(super) fn load_word(&mut self, from: Address) -> Value {
        self.load_words(from, 1)[0]
    }

    pub(super) fn store_word(&mut self, to: Address, value: impl Into<Value>) {
        self.block.push(Stmt::Store { to, values: vec![value.into()] });
    }

    /// Adds `value` to the cell atomically, and returns the cell's old value.
    pub(super) fn atomic_add(&mut self, cell: Address, value: impl Into<Value>) -> Value {
        let (to, op) = (self.function.register(Type::U32), crate::ir::AtomicOp::Add);
        self.block.push(Stmt::Atomic { to: vec![to], op, cell, operands: vec![value.into()] });
        to.into()
    }

    /// The statements that `write` appends, as a list of their own.
    pub(super) fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let outer = std::mem::take(&mut self.block);
        write(self);
        std::mem::replace(&mut self.block, outer)
    }

    /// `if condition { then } else { otherwise }`.
    pub(super) fn branch(
        &mut self,
        condition: impl Into<Value>,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (then, otherwise) = (self.nested(then), self.nested(otherwise));
        self.block.push(Stmt::If { condition: condition.into(), then, otherwise });
    }

    /// `if op(a, b) { then }`.
    pub(super) fn when(
        &mut self,
        op: Op,
        a: impl Into<Value>,
        b: impl Into<Value>,
        then: impl FnOnce(&mut Self),
    ) {
        let condition = self.binary(op, a, b);
        self.branch(condition, then, |_| {});
    }

    /// `if op(a, b) { break label }`.
    pub(super) fn break_when(&mut self, op: Op, a: impl Into<Value>, b: impl Into<Value>, label: Label) {
        self.when(op, a, b, |code| code.block.push(Stmt::Break(label)));
    }

    /// `loop { body }`.
    pub(super) fn repeat(&mut self, site: SiteId, body: impl FnOnce(&mut Self, Label)) {
        let label = self.label();
        let body = self.nested(|code| body(code, label));
        self.block.push(Stmt::Loop { label, body, site });
    }

    /// `for index in 0..count { body }`.
    pub(super) fn count(&mut self, count: u32, site: SiteId, body: impl FnOnce(&mut Self, Value)) {
        let index = self.variable("index", 0);
        self.repeat(site, |code, label| {
            code.break_when(Op::Le, count, index, label);
            body(code, index.into());
            code.update(index, Op::Add, 1);
        });
    }
}

/// The word of `memory` at `index + offset`.
pub(super) fn word_at(memory: MemoryId, index: impl Into<Value>, offset: u32) -> Address {
    match index.into() {
        Value::Const(_, index) => Address { memory, index: Value::u32(0), stride: 0, offset: index + offset },
        index => Address { memory, index, stride: 1, offset },
    }
}

/// Visits `body` and every list inside it, each after those inside it.
pub(super) fn for_each_list(body: &mut Vec<Stmt>, visit: &mut impl FnMut(&mut Vec<Stmt>)) {
    body.iter_mut().flat_map(Stmt::bodies_mut).for_each(|inner| for_each_list(inner, visit));
    visit(body);
}

/// Replaces each statement, at any depth, for which `replacement` gives others.
pub(crate) fn expand(body: &mut Vec<Stmt>, mut replacement: impl FnMut(&Stmt) -> Option<Vec<Stmt>>) {
    for_each_list(body, &mut |list| {
        for stmt in std::mem::take(list) {
            match replacement(&stmt) {
                Some(others) => list.extend(others),
                None => list.push(stmt),
            }
        }
    });
}
