//! Dead code elimination: removes the statements, parameters, results and functions that no effect depends on.
//!
//! It marks from the effects and sweeps, across calls, so values that only feed each other go too. Loops
//! stay, even empty ones.

use crate::ir::{FunctionId, Module, Reg, Stmt, Value, walk, walk_mut};

/// Removes dead code, and returns whether any statement was removed.
pub(super) fn prune(module: &mut Module) -> bool {
    drop_unreached_functions(module);
    let needs = Needs::of(module);
    let idle = Vec::from_iter(module.functions.iter().map(|f| matches!(f.body[..], [] | [Stmt::Return(_)])));
    let parameters = Vec::from_iter(module.functions.iter().map(|function| function.parameters.clone()));
    let mut sweep = Sweep { needs: &needs, idle: &idle, parameters: &parameters, changed: false };
    for (function, id) in module.functions.iter_mut().zip((0..).map(FunctionId)) {
        sweep.body(id, &mut function.body);
        function.parameters.retain(|&reg| needs.has(Node::Register(id, reg)));
        retain_at(&mut function.results, |index| needs.has(Node::Result(id, index)));
    }
    drop_unreached_functions(module);
    sweep.changed
}

fn drop_unreached_functions(module: &mut Module) {
    let order = module.callees_first();
    let mut new_ids = vec![module.entry; module.functions.len()];
    order.iter().zip(0..).for_each(|(old, new)| new_ids[old.index()] = FunctionId(new));
    module.entry = new_ids[module.entry.index()];
    module.functions = order.iter().map(|id| std::mem::take(&mut module.functions[id.index()])).collect();
    for function in &mut module.functions {
        walk_mut(&mut function.body, &mut |stmt| {
            if let Stmt::Call { function, .. } = stmt {
                *function = new_ids[function.index()];
            }
        });
    }
}

fn retain_at<T>(items: &mut Vec<T>, keep: impl Fn(usize) -> bool) {
    let mut indices = 0..;
    items.retain(|_| indices.next().is_some_and(&keep));
}

#[derive(Clone, Copy)]
enum Node {
    /// Stands for everything that a launch can observe.
    Effects,
    Register(FunctionId, Reg),
    Result(FunctionId, usize),
}

/// The nodes that [`Node::Effects`] depends on.
struct Needs {
    /// For each function, the numbers of its first register's node and of its first result's.
    firsts: Vec<(usize, usize)>,
    needed: Vec<bool>,
}

impl Needs {
    fn of(module: &Module) -> Self {
        let mut needs = Self { firsts: Vec::new(), needed: vec![false] };
        for function in &module.functions {
            let (registers, results) = (needs.needed.len(), needs.needed.len() + function.registers.len());
            needs.firsts.push((registers, results));
            needs.needed.resize(results + function.results.len(), false);
        }

        let mut edges = Vec::new();
        dependencies(module, |user, used| edges.push((needs.number(user), needs.number(used))));
        edges.sort_unstable();
        let mut pending = vec![needs.number(Node::Effects)];
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut needs.needed[node], true) {
                let from_here = &edges[edges.partition_point(|edge| edge.0 < node)..];
                pending.extend(from_here.iter().take_while(|edge| edge.0 == node).map(|edge| edge.1));
            }
        }
        needs
    }

    fn number(&self, node: Node) -> usize {
        match node {
            Node::Effects => 0,
            Node::Register(function, reg) => self.firsts[function.index()].0 + reg.index(),
            Node::Result(function, index) => self.firsts[function.index()].1 + index,
        }
    }

    fn has(&self, node: Node) -> bool {
        self.needed[self.number(node)]
    }
}

/// Calls `edge` with each node and one that it is computed from.
fn dependencies(module: &Module, mut edge: impl FnMut(Node, Node)) {
    let thread_index = module.functions[module.entry.index()].parameters[0];
    edge(Node::Effects, Node::Register(module.entry, thread_index));
    for (function, id) in module.functions.iter().zip((0..).map(FunctionId)) {
        walk(&function.body, &mut |stmt| {
            for (position, operand) in stmt.operands().enumerate() {
                let &Value::Reg(reg) = operand else { continue };
                let used = Node::Register(id, reg);
                match *stmt {
                    Stmt::Op { .. } | Stmt::Load { .. } | Stmt::Foreign { pure: true, .. } => {
                        stmt.assigned().iter().for_each(|&to| edge(Node::Register(id, to), used));
                    }
                    Stmt::Call { function, .. } => {
                        edge(
                            Node::Register(function, module.functions[function.index()].parameters[position]),
                            used,
                        );
                    }
                    Stmt::Return(_) => edge(Node::Result(id, position), used),
                    _ => edge(Node::Effects, used),
                }
            }
            if let Stmt::Call { to, function, .. } = stmt {
                for (position, &to) in to.iter().enumerate() {
                    edge(Node::Register(id, to), Node::Result(*function, position));
                }
            }
        });
    }
}

struct Sweep<'a> {
    needs: &'a Needs,
    /// For each function, whether it only returns.
    idle: &'a [bool],
    /// Each function's parameters before the sweep.
    parameters: &'a [Vec<Reg>],
    changed: bool,
}

impl Sweep<'_> {
    fn body(&mut self, id: FunctionId, body: &mut Vec<Stmt>) {
        let (needs, before) = (self.needs, body.len());
        body.retain_mut(|stmt| {
            stmt.bodies_mut().for_each(|inner| self.body(id, inner));
            match stmt {
                Stmt::Op { .. } | Stmt::Load { .. } | Stmt::Foreign { pure: true, .. } => {
                    stmt.assigned().iter().any(|&reg| needs.has(Node::Register(id, reg)))
                }
                Stmt::Call { to, function, arguments, .. } => {
                    let parameters = &self.parameters[function.index()];
                    retain_at(arguments, |index| needs.has(Node::Register(*function, parameters[index])));
                    retain_at(to, |index| needs.has(Node::Result(*function, index)));
                    !(to.is_empty() && self.idle[function.index()])
                }
                Stmt::Return(values) => {
                    retain_at(values, |index| needs.has(Node::Result(id, index)));
                    true
                }
                Stmt::If { .. } | Stmt::Switch { .. } | Stmt::Block { .. } => {
                    stmt.bodies().any(|inner| !inner.is_empty())
                }
                _ => true,
            }
        });
        self.changed |= body.len() != before;
    }
}
