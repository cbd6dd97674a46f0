//! Checks the rules that the interpreter, the passes and the output rely on.

use std::collections::HashSet;

use super::{
    Access, Address, CellType, Function, Label, MemoryKind, Module, Op, Operation, Reg, SiteId, Stmt,
    SubgroupOp, TextureOp, Type, Value, falls_through,
};

/// How deeply statements may nest. Passes recurse that deep.
pub(crate) const NESTING_LIMIT: usize = 256;

/// A broken rule of the IR, which is a bug in whatever made the module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR in `{function}`: {problem}")]
pub struct VerifyError {
    /// The function's name.
    pub function: String,
    /// The rule, and the statement that breaks it.
    pub problem: String,
}

type Verdict<T = ()> = Result<T, String>;

fn require(holds: bool, problem: &str) -> Verdict {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

impl Module {
    /// Checks every index, type, label and access.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let within = |name: &str, problem| VerifyError { function: name.to_owned(), problem };
        // Signatures come first, since calls rely on them.
        for function in &self.functions {
            Verifier::new(self, function).signature().map_err(|problem| within(&function.name, problem))?;
        }
        self.verify_interface().map_err(|problem| within("the module", problem))?;
        for function in &self.functions {
            Verifier::new(self, function).function().map_err(|problem| within(&function.name, problem))?;
        }
        Ok(())
    }

    fn verify_interface(&self) -> Verdict {
        let entry = self.functions.get(self.entry.index()).ok_or("the entry does not exist")?;
        let fits = parameter_types(entry) == [Type::U32] && entry.results.is_empty();
        require(fits, "the entry must take one u32 and return nothing")?;
        let buffers_first =
            self.memories.is_sorted_by_key(|memory| !matches!(memory.kind, MemoryKind::Buffer { .. }));
        let shares = self.memories.iter().any(|memory| matches!(memory.kind, MemoryKind::Workgroup { .. }));
        require(self.workgroup_size.map_or(!shares, |size| size > 0), "workgroup memory needs a group size")?;
        require(buffers_first, "the buffers must come before the other memories")
    }
}

fn parameter_types(function: &Function) -> Vec<Type> {
    function.parameters.iter().map(|&reg| function.type_of(Value::Reg(reg))).collect()
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    labels: HashSet<Label>,
    /// The labels around the current statement, and whether each is a loop's.
    enclosing: Vec<(Label, bool)>,
}

impl<'a> Verifier<'a> {
    fn new(module: &'a Module, function: &'a Function) -> Self {
        Self { module, function, labels: HashSet::new(), enclosing: Vec::new() }
    }

    fn signature(&self) -> Verdict {
        self.targets(&self.function.parameters).map(drop)
    }

    fn function(mut self) -> Verdict {
        self.body(&self.function.body, 0)?;
        let returns = self.function.results.is_empty() || !falls_through(&self.function.body);
        require(returns, "it has results, but can run past its end")
    }

    fn body(&mut self, body: &[Stmt], depth: usize) -> Verdict {
        require(depth <= NESTING_LIMIT, "statements nest too deeply")?;
        for stmt in body {
            self.statement(stmt).map_err(|problem| match stmt.bodies().next() {
                None => format!("{problem}, at {stmt:?}"),
                Some(_) => problem,
            })?;
            let outside = self.enclosing.len();
            if let Stmt::Block { label, .. } | Stmt::Loop { label, .. } = stmt {
                require(self.labels.insert(*label), "a label is defined twice")?;
                self.enclosing.push((*label, matches!(stmt, Stmt::Loop { .. })));
            }
            stmt.bodies().try_for_each(|inner| self.body(inner, depth + 1))?;
            self.enclosing.truncate(outside);
        }
        Ok(())
    }

    fn statement(&self, stmt: &Stmt) -> Verdict {
        let reads = stmt.operands().map(|&value| self.value(value)).collect::<Verdict<Vec<_>>>()?;
        let writes = self.targets(stmt.assigned())?;
        match stmt {
            Stmt::Op { op, .. } => {
                require(reads.len() == op.arity(), "the number of operands is wrong")?;
                let others = match op {
                    Op::Shl | Op::Shr => Type::U32,
                    Op::Select => writes[0],
                    _ => reads[0],
                };
                let defined = op.evaluate(reads[0], writes[0], [0; 3]).is_some();
                require(
                    defined && reads[1..].iter().all(|&ty| ty == others),
                    "the types do not fit the operation",
                )
            }
            Stmt::Load { from, .. } => self.access(from).map(drop),
            Stmt::Store { to, .. } => require(self.access(to)? != Access::Read, "the memory takes no stores"),
            Stmt::Atomic { op, cell, .. } => {
                require(self.access(cell)? == Access::Atomic, "the memory is not atomic")?;
                let ty = CellType::of(writes.iter().copied()).filter(|&ty| op.suits(ty));
                let is_wide = ty.ok_or("the types do not fit the operation")?.is_wide();
                require(reads[1..] == writes.repeat(op.arity()), "the operands do not fit the cell")?;
                require(!is_wide || (cell.stride | cell.offset) % 2 == 0, "a 64-bit cell is not aligned")
            }
            &Stmt::Foreign { operation: Operation::Subgroup(op), pure, .. } => {
                let has_groups = self.module.workgroup_size.is_some();
                require(has_groups || op != SubgroupOp::Converge, "converging needs a group size")?;
                require(pure != op.is_exchange(), "only the size and the lane are pure")?;
                require(op.results(&reads) == Some(writes), "the types do not fit the operation")
            }
            Stmt::Foreign { operation: Operation::Double(op), .. } => require(
                reads == vec![Type::U32; op.operand_words()] && writes == vec![Type::U32; op.result_words()],
                "the types do not fit the operation",
            ),
            &Stmt::Foreign { operation: Operation::Texture(op, texture, kind), .. } => {
                let memory = self.module.memories.get(texture.index()).map(|memory| &memory.kind);
                require(matches!(memory, Some(MemoryKind::Buffer { .. })), "a texture must be a buffer")?;
                require(kind.is_written() == (op == TextureOp::Store), "the texture is of another kind")?;
                let words = |count| vec![Type::U32; count];
                let fits =
                    reads == words(op.arity()) && writes == words(if kind.is_written() { 0 } else { 4 });
                require(fits, "the types do not fit the operation")
            }
            Stmt::Foreign { operation: Operation::Print(site), .. } => {
                require(reads.len() <= 2 && writes.is_empty(), "a print takes two words at most")?;
                self.site(*site)
            }
            Stmt::Call { function, site, .. } => {
                let callee =
                    self.module.functions.get(function.index()).ok_or("the function does not exist")?;
                require(reads == parameter_types(callee), "the arguments do not fit the function")?;
                require(writes == callee.results, "the results do not fit the function")?;
                self.site(*site)
            }
            Stmt::If { .. } => require(reads == [Type::Bool], "a condition must be a bool"),
            Stmt::Switch { cases, .. } => {
                require(reads == [Type::U32], "a selector must be a u32")?;
                let mut seen = HashSet::new();
                let distinct =
                    cases.iter().flat_map(|case| &case.selectors).all(|selector| seen.insert(selector));
                require(distinct, "a switch lists a selector twice")
            }
            Stmt::Block { .. } | Stmt::Fence | Stmt::Foreign { .. } => Ok(()),
            Stmt::Barrier(site) => {
                require(self.module.workgroup_size.is_some(), "a barrier needs a group size")?;
                self.site(*site)
            }
            Stmt::Regroup { site, .. } => {
                require(reads == [Type::U32], "a key must be a u32")?;
                self.site(*site)
            }
            Stmt::Loop { site, .. } => self.site(*site),
            Stmt::Break(label) => {
                require(self.enclosing.iter().any(|(open, _)| open == label), "nothing around has the label")
            }
            Stmt::Continue(label) => {
                require(self.enclosing.contains(&(*label, true)), "no loop around has the label")
            }
            Stmt::Return(_) => require(reads == self.function.results, "the values do not fit the results"),
            Stmt::Check { site, .. } => {
                require(reads == [Type::Bool], "a condition must be a bool")?;
                self.site(*site)
            }
        }
    }

    fn value(&self, value: Value) -> Verdict<Type> {
        match value {
            Value::Reg(reg) => {
                require(reg.index() < self.function.registers.len(), "a register does not exist")
            }
            Value::Const(ty, bits) => require(ty != Type::Bool || bits <= 1, "a bool must be 0 or 1"),
            Value::Uniform(_, word) => require(word < self.module.uniform_words, "a uniform does not exist"),
        }?;
        Ok(self.function.type_of(value))
    }

    fn targets(&self, registers: &[Reg]) -> Verdict<Vec<Type>> {
        let distinct = registers.len() < 2 || HashSet::<&Reg>::from_iter(registers).len() == registers.len();
        require(distinct, "a register is assigned twice at once")?;
        registers.iter().map(|&reg| self.value(Value::Reg(reg))).collect()
    }

    /// How the memory may be accessed.
    fn access(&self, address: &Address) -> Verdict<Access> {
        require(self.function.type_of(address.index) == Type::U32, "an index must be a u32")?;
        let memory = self.module.memories.get(address.memory.index()).ok_or("the memory does not exist")?;
        Ok(match memory.kind {
            MemoryKind::Workgroup { atomic: true, .. } => Access::Atomic,
            _ => memory.kind.access().unwrap_or(Access::Shared),
        })
    }

    fn site(&self, site: SiteId) -> Verdict {
        require(site.index() < self.module.sites.len(), "the site does not exist")
    }
}

impl MemoryKind {
    /// How threads share the memory, or `None` if it is not bound from outside.
    pub fn access(&self) -> Option<Access> {
        match self {
            Self::Buffer { access, .. } => Some(*access),
            Self::Constant(_) => Some(Access::Read),
            Self::Private { .. } | Self::Workgroup { .. } => None,
        }
    }
}
