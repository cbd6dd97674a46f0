//! Uniform access to the parts of statements, and the questions about control flow that every pass asks.

use super::{Address, Function, FunctionId, Label, MemoryKind, Module, Reg, Stmt, Value};

/// Defines the accessors of a statement, once for shared references and once for mutable ones.
macro_rules! accessors {
    ($operands:ident, $assigned:ident, $bodies:ident, $iter:ident, $slice_of:ident $(, $mut:tt)?) => {
        /// The values that the statement itself reads, leaving out those of the statements inside it.
        pub fn $operands(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Value> {
            let (first, rest): (Option<&$($mut)? Value>, &$($mut)? [Value]) = match self {
                Self::Op { operands: values, .. }
                | Self::Foreign { operands: values, .. }
                | Self::Call { arguments: values, .. }
                | Self::Return(values) => (None, values),
                Self::Store { to: Address { index, .. }, values }
                | Self::Atomic { cell: Address { index, .. }, operands: values, .. } => (Some(index), values),
                Self::Load { from: Address { index: value, .. }, .. }
                | Self::If { condition: value, .. }
                | Self::Switch { selector: value, .. }
                | Self::Regroup { key: value, .. }
                | Self::Check { holds: value, .. } => (Some(value), Default::default()),
                Self::Block { .. }
                | Self::Loop { .. }
                | Self::Break(_)
                | Self::Continue(_)
                | Self::Barrier(_)
                | Self::Fence => Default::default(),
            };
            first.into_iter().chain(rest)
        }

        /// The registers that the statement itself assigns.
        pub fn $assigned(&$($mut)? self) -> &$($mut)? [Reg] {
            match self {
                Self::Op { to, .. } => std::slice::$slice_of(to),
                Self::Load { to, .. }
                | Self::Atomic { to, .. }
                | Self::Call { to, .. }
                | Self::Foreign { to, .. } => to,
                _ => Default::default(),
            }
        }

        /// The lists of statements directly inside this one.
        pub fn $bodies(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Vec<Stmt>> {
            let (cases, rest) = match self {
                Self::If { then, otherwise, .. } => (Default::default(), [Some(then), Some(otherwise)]),
                Self::Switch { cases, default, .. } => (cases.$iter(), [Some(default), None]),
                Self::Block { body, .. } | Self::Loop { body, .. } => (Default::default(), [Some(body), None]),
                _ => Default::default(),
            };
            cases.map(|case| &$($mut)? case.body).chain(rest.into_iter().flatten())
        }
    };
}

impl Stmt {
    accessors!(operands, assigned, bodies, iter, from_ref);
    accessors!(operands_mut, assigned_mut, bodies_mut, iter_mut, from_mut, mut);

    pub(crate) fn is_regroup(&self) -> bool {
        matches!(self, Self::Regroup { .. })
    }

    /// The address that the statement accesses, and how many words from there.
    pub fn access(&self) -> Option<(Address, usize)> {
        match self {
            Self::Load { to, from } => Some((*from, to.len())),
            Self::Store { to, values } => Some((*to, values.len())),
            Self::Atomic { to, cell, .. } => Some((*cell, to.len())),
            _ => None,
        }
    }

    /// Whether `test` holds for this statement or any inside it.
    pub fn any(&self, test: &impl Fn(&Stmt) -> bool) -> bool {
        test(self) || self.bodies().flatten().any(|inner| inner.any(test))
    }

    /// Whether control can pass from this statement to the next, judging by structure alone.
    pub fn falls_through(&self) -> bool {
        match self {
            Self::Break(_) | Self::Continue(_) | Self::Return(_) => false,
            Self::If { .. } | Self::Switch { .. } => self.bodies().any(|body| falls_through(body)),
            Self::Block { label, body } => falls_through(body) || breaks(body, *label),
            Self::Loop { label, body, .. } => breaks(body, *label),
            _ => true,
        }
    }
}

/// Whether control can run past the end of `body`.
pub fn falls_through(body: &[Stmt]) -> bool {
    body.iter().rev().all(Stmt::falls_through)
}

/// Whether `body` holds a `Break` to `label`, at any depth.
pub fn breaks(body: &[Stmt], label: Label) -> bool {
    body.iter().any(|stmt| stmt.any(&|inner| matches!(inner, Stmt::Break(target) if *target == label)))
}

/// Visits every statement, each before those inside it.
pub fn walk<'a>(body: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in body {
        visit(stmt);
        stmt.bodies().for_each(|inner| walk(inner, visit));
    }
}

/// Visits every statement, each before those inside it.
pub(crate) fn walk_mut(body: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in body {
        visit(stmt);
        stmt.bodies_mut().for_each(|inner| walk_mut(inner, visit));
    }
}

impl Function {
    /// The function of each call, in order.
    pub fn callees(&self) -> Vec<FunctionId> {
        let mut callees = Vec::new();
        walk(&self.body, &mut |stmt| {
            if let Stmt::Call { function, .. } = stmt {
                callees.push(*function);
            }
        });
        callees
    }

    /// For each register, whether any statement reads it.
    pub fn read_registers(&self) -> Vec<bool> {
        let mut read = vec![false; self.registers.len()];
        walk(&self.body, &mut |stmt| {
            for operand in stmt.operands() {
                if let Value::Reg(reg) = operand {
                    read[reg.index()] = true;
                }
            }
        });
        read
    }

    /// For each register, whether it is *fixed*: assigned at one place, and read only by later statements of
    /// the same list, or inside them. Such a register is a name for one value, as in SSA form.
    pub fn fixed_registers(&self) -> Vec<bool> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Unassigned,
            InScope,
            OutOfScope,
            Variable,
        }
        fn scan(body: &[Stmt], states: &mut [State]) {
            for stmt in body {
                for operand in stmt.operands() {
                    if let Value::Reg(reg) = operand
                        && states[reg.index()] != State::InScope
                    {
                        states[reg.index()] = State::Variable;
                    }
                }
                for reg in stmt.assigned() {
                    let state = &mut states[reg.index()];
                    *state = if *state == State::Unassigned { State::InScope } else { State::Variable };
                }
                stmt.bodies().for_each(|inner| scan(inner, states));
            }
            for reg in body.iter().flat_map(Stmt::assigned) {
                if states[reg.index()] == State::InScope {
                    states[reg.index()] = State::OutOfScope;
                }
            }
        }

        let mut states = vec![State::Unassigned; self.registers.len()];
        self.parameters.iter().for_each(|reg| states[reg.index()] = State::InScope);
        scan(&self.body, &mut states);
        states.into_iter().map(|state| state != State::Variable).collect()
    }
}

impl Module {
    /// How deeply branches nest in a module without recursion, once every call is inlined.
    pub fn branch_depth(&self) -> usize {
        fn of_body(body: &[Stmt], of_function: &[usize]) -> usize {
            let of_statement = |stmt: &Stmt| {
                let inner = stmt.bodies().map(|body| of_body(body, of_function)).max().unwrap_or(0);
                match stmt {
                    Stmt::Call { function, .. } => of_function[function.index()],
                    Stmt::If { .. } | Stmt::Switch { .. } => inner + 1,
                    _ => inner,
                }
            };
            body.iter().map(of_statement).max().unwrap_or(0)
        }
        let mut of_function = vec![0; self.functions.len()];
        for id in self.callees_first() {
            of_function[id.index()] = of_body(&self.functions[id.index()].body, &of_function);
        }
        of_function[self.entry.index()]
    }

    /// The functions that the entry reaches, itself last. Each comes after those that it calls, except where
    /// a call closes a cycle.
    pub fn callees_first(&self) -> Vec<FunctionId> {
        let mut seen = vec![false; self.functions.len()];
        let (mut order, mut path) = (Vec::new(), Vec::new());
        let mut next = Some(self.entry);
        loop {
            if let Some(id) = next
                && !std::mem::replace(&mut seen[id.index()], true)
            {
                path.push((id, self.functions[id.index()].callees().into_iter()));
            }
            let Some((id, callees)) = path.last_mut() else { return order };
            next = callees.next();
            if next.is_none() {
                order.push(*id);
                path.pop();
            }
        }
    }

    /// The words of all the workgroup memories that some statement accesses.
    pub fn workgroup_words(&self) -> u64 {
        let mut used = vec![0; self.memories.len()];
        for function in &self.functions {
            walk(&function.body, &mut |stmt| {
                if let Some((Address { memory, .. }, _)) = stmt.access()
                    && let MemoryKind::Workgroup { words, .. } = self.memories[memory.index()].kind
                {
                    used[memory.index()] = words.into();
                }
            });
        }
        used.into_iter().sum()
    }
}
