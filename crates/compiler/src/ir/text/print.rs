//! Writes the text form.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use super::{ACCESSES, TYPES, keyword};
use crate::ir::{
    Address, Function, Label, MemoryId, MemoryKind, Module, Operation, Reg, SiteId, Stmt, Type, Value,
};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(keyword(&TYPES, *self))
    }
}

/// Writes the text form of a module that [`Module::verify`] accepts.
impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "uniforms {}", self.uniform_words)?;
        self.workgroup_size.iter().try_for_each(|size| writeln!(f, "group {size}"))?;
        for (index, memory) in self.memories.iter().enumerate() {
            let scratch = if memory.is_scratch { " scratch" } else { "" };
            let kind = match &memory.kind {
                MemoryKind::Buffer { access, element_words } => {
                    format!("{} {element_words}{scratch}", keyword(&ACCESSES, *access))
                }
                MemoryKind::Private { words } => format!("private {words}{scratch}"),
                MemoryKind::Workgroup { words, atomic } => {
                    format!("workgroup {words}{}", if *atomic { " atomic" } else { "" })
                }
                MemoryKind::Constant(words) => {
                    format!("constant {}", list(words.iter().map(|&word| unsigned(word))))
                }
            };
            writeln!(f, "memory @{} {kind}", symbol(&memory.name, index))?;
        }
        for (index, function) in self.functions.iter().enumerate() {
            let mut printer =
                Printer { module: self, function, registers: HashMap::new(), labels: HashMap::new() };
            let entry = if index == self.entry.index() { "entry " } else { "" };
            let parameters = printer.registers(&function.parameters);
            let arrow = if function.results.is_empty() { "" } else { " -> " };
            let (name, results) = (symbol(&function.name, index), list(function.results.iter()));
            writeln!(f, "\n{entry}fn {name}({parameters}){arrow}{results} {{")?;
            printer.body(f, &function.body, 1)?;
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

/// A name from the source, made unique by a number.
fn symbol(name: &str, number: usize) -> String {
    match name {
        "" => number.to_string(),
        _ if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.') => {
            format!("{name}.{number}")
        }
        _ => format!("{name:?}.{number}"),
    }
}

fn list(items: impl Iterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.map(|item| item.to_string())).join(", ")
}

fn unsigned(bits: u32) -> String {
    if bits > 0xffff { format!("{bits:#x}") } else { bits.to_string() }
}

/// Numbers registers and labels in the order of their appearance, so that the text survives a round trip.
struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    registers: HashMap<Reg, usize>,
    labels: HashMap<Label, usize>,
}

impl Printer<'_> {
    fn body(&mut self, f: &mut Formatter, body: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for stmt in body {
            let targets = self.registers(stmt.assigned());
            let equals = if targets.is_empty() { "" } else { " = " };
            writeln!(f, "{indent}{targets}{equals}{}", self.head(stmt).trim_end())?;
            match stmt {
                Stmt::If { then, otherwise, .. } => {
                    self.body(f, then, depth + 1)?;
                    if !otherwise.is_empty() {
                        writeln!(f, "{indent}}} else {{")?;
                        self.body(f, otherwise, depth + 1)?;
                    }
                }
                Stmt::Switch { cases, .. } => {
                    let heads = cases.iter().map(|case| format!("case {}", list(case.selectors.iter())));
                    for (head, body) in heads.chain(["default".to_owned()]).zip(stmt.bodies()) {
                        writeln!(f, "{indent}  {head} {{")?;
                        self.body(f, body, depth + 2)?;
                        writeln!(f, "{indent}  }}")?;
                    }
                }
                Stmt::Block { body, .. } | Stmt::Loop { body, .. } => self.body(f, body, depth + 1)?,
                _ => continue,
            }
            writeln!(f, "{indent}}}")?;
        }
        Ok(())
    }

    /// The statement's first line, after its targets.
    fn head(&mut self, stmt: &Stmt) -> String {
        match stmt {
            Stmt::Op { op, operands, .. } => format!("{} {}", op.name(), self.values(operands)),
            Stmt::Load { from, .. } => format!("load {}", self.address(from)),
            Stmt::Store { to, values } => format!("store {} {}", self.address(to), self.values(values)),
            Stmt::Atomic { op, cell, operands, .. } => {
                format!("atomic {} {} {}", op.name(), self.address(cell), self.values(operands))
            }
            Stmt::Call { function, arguments, site, .. } => {
                let name = symbol(&self.module.functions[function.index()].name, function.index());
                format!("call {name}({}) {}", self.values(arguments), self.site(*site))
            }
            Stmt::If { condition, .. } => format!("if {} {{", self.value(*condition)),
            Stmt::Switch { selector, .. } => format!("switch {} {{", self.value(*selector)),
            Stmt::Block { label, .. } => format!("block '{} {{", self.label(*label)),
            Stmt::Loop { label, site, .. } => format!("loop '{} {} {{", self.label(*label), self.site(*site)),
            Stmt::Break(label) => format!("break '{}", self.label(*label)),
            Stmt::Continue(label) => format!("continue '{}", self.label(*label)),
            Stmt::Return(values) => format!("return {}", self.values(values)),
            Stmt::Barrier(site) => format!("barrier {}", self.site(*site)),
            Stmt::Regroup { key, site } => format!("regroup {} {}", self.value(*key), self.site(*site)),
            Stmt::Fence => "fence".to_owned(),
            Stmt::Foreign { operation, operands, pure, .. } => {
                let name = match operation {
                    Operation::Host(number) => number.to_string(),
                    Operation::RayQuery(accelerator) => format!("ray_query {}", self.memory(*accelerator)),
                    Operation::Double(op) => format!("double {}", op.name()),
                    Operation::Texture(op, texture, kind) => {
                        format!("texture {} {} {}", op.name(), self.memory(*texture), kind.name())
                    }
                    Operation::Print(site) => format!("print {}", self.site(*site)),
                    Operation::Subgroup(op) => format!("subgroup {}", op.name()),
                };
                format!("foreign {}{name} {}", if *pure { "pure " } else { "" }, self.values(operands))
            }
            Stmt::Check { holds, site } => format!("check {} {}", self.value(*holds), self.site(*site)),
        }
    }

    fn label(&mut self, label: Label) -> usize {
        let next = self.labels.len();
        *self.labels.entry(label).or_insert(next)
    }

    fn site(&self, site: SiteId) -> String {
        let site = &self.module.sites[site.index()];
        let message = if site.message.is_empty() { String::new() } else { format!("{:?} ", site.message) };
        format!("{message}at {:?}:{}:{}", site.file, site.line, site.column)
    }

    fn memory(&self, memory: MemoryId) -> String {
        format!("@{}", symbol(&self.module.memories[memory.index()].name, memory.index()))
    }

    fn address(&mut self, &Address { memory, index, stride, offset }: &Address) -> String {
        let name = self.memory(memory);
        if (index, stride) == (Value::u32(0), 0) {
            return format!("{name}[{offset}]");
        }
        let offset = if offset == 0 { String::new() } else { format!(" + {offset}") };
        format!("{name}[{} * {stride}{offset}]", self.value(index))
    }

    fn registers(&mut self, registers: &[Reg]) -> String {
        list(registers.iter().map(|&reg| self.value(Value::Reg(reg))))
    }

    fn values(&mut self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.value(value)))
    }

    fn value(&mut self, value: Value) -> String {
        match value {
            Value::Reg(reg) => {
                let register = &self.function.registers[reg.index()];
                let next = self.registers.len();
                let number = *self.registers.entry(reg).or_insert(next);
                let name = symbol(register.name.as_deref().unwrap_or_default(), number);
                if number == next { format!("%{name}:{}", register.ty) } else { format!("%{name}") }
            }
            Value::Uniform(ty, word) => format!("${word}:{ty}"),
            Value::Const(Type::Bool, bits) => (bits != 0).to_string(),
            Value::Const(Type::U32, bits) => unsigned(bits),
            Value::Const(Type::I32, bits) => format!("{}:i32", bits as i32),
            Value::Const(Type::F32, bits) if f32::from_bits(bits).is_nan() => format!("{bits:#x}:f32"),
            Value::Const(Type::F32, bits) => format!("{:?}", f32::from_bits(bits)),
        }
    }
}
