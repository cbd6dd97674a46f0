//! Functions flattened to jumps.

use std::collections::HashMap;

use crate::ir::{Function, Label, Op, Reg, Stmt, Type, Value};

pub(super) enum Instruction<'a> {
    /// A scalar operation. These dominate the run time, so their types are looked up beforehand.
    Op {
        to: Reg,
        op: Op,
        from: Type,
        ty: Type,
        operands: [Value; 3],
    },
    /// Any other statement without a body.
    Other(&'a Stmt),
    /// Goes to the target paired with the selector, or else to `otherwise`. Targets index [`Code::targets`].
    Branch {
        selector: Value,
        sorted_cases: Vec<(u32, usize)>,
        otherwise: usize,
    },
    Jump(usize),
}

/// A flattened function.
pub(super) struct Code<'a> {
    pub function: &'a Function,
    pub instructions: Vec<Instruction<'a>>,
    /// The position that each jump target stands for.
    pub targets: Vec<usize>,
}

impl<'a> Code<'a> {
    pub fn new(function: &'a Function) -> Self {
        static RETURN: Stmt = Stmt::Return(Vec::new());
        let mut code = Self { function, instructions: Vec::new(), targets: Vec::new() };
        code.flatten(&function.body, &mut HashMap::new());
        code.instructions.push(Instruction::Other(&RETURN));
        code
    }

    /// Appends the instructions for `body`. `labels` holds the targets at the start and at the end of each label's
    /// statement.
    fn flatten(&mut self, body: &'a [Stmt], labels: &mut HashMap<Label, (usize, usize)>) {
        for stmt in body {
            let instruction = match stmt {
                &Stmt::Op { to, op, ref operands } => Instruction::Op {
                    to,
                    op,
                    from: self.function.type_of(operands[0]),
                    ty: self.function.type_of(Value::Reg(to)),
                    operands: std::array::from_fn(|index| {
                        operands.get(index).copied().unwrap_or(Value::u32(0))
                    }),
                },
                Stmt::Break(label) => Instruction::Jump(labels[label].1),
                Stmt::Continue(label) => Instruction::Jump(labels[label].0),
                _ if stmt.bodies().next().is_none() => Instruction::Other(stmt),
                _ => {
                    self.flatten_compound(stmt, labels);
                    continue;
                }
            };
            self.instructions.push(instruction);
        }
    }

    fn flatten_compound(&mut self, stmt: &'a Stmt, labels: &mut HashMap<Label, (usize, usize)>) {
        // There is a target for each body, and one for the end.
        let (first, end) = (self.targets.len(), self.targets.len() + stmt.bodies().count());
        self.targets.resize(end + 1, 0);
        let mut branch = |selector, mut sorted_cases: Vec<_>| {
            sorted_cases.sort_unstable();
            self.instructions.push(Instruction::Branch { selector, sorted_cases, otherwise: end - 1 });
        };
        match stmt {
            Stmt::If { condition, .. } => branch(*condition, vec![(1, first)]),
            Stmt::Switch { selector, cases, .. } => {
                let cases = cases.iter().zip(first..);
                branch(
                    *selector,
                    cases.flat_map(|(case, at)| case.selectors.iter().map(move |&s| (s, at))).collect(),
                );
            }
            Stmt::Block { label, .. } | Stmt::Loop { label, .. } => drop(labels.insert(*label, (first, end))),
            _ => {}
        }
        for (body, target) in stmt.bodies().zip(first..) {
            self.targets[target] = self.instructions.len();
            self.flatten(body, labels);
            self.instructions.push(Instruction::Jump(if matches!(stmt, Stmt::Loop { .. }) {
                first
            } else {
                end
            }));
        }
        self.targets[end] = self.instructions.len();
    }
}
