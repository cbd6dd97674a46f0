//! Carries constants through calls and through registers that are assigned many times, so that code behind a
//! `Spec` goes even where a function, a struct or a loop stands between the two.
//!
//! It is Wegman and Zadeck's conditional constant propagation (1991) with one fact for each register. That is
//! sound without SSA form because a register that is read before it is assigned may hold anything.

use std::collections::BTreeSet;

use super::emit::expand;
use super::inline::inline_call;
use super::propagate::{identity, propagate};
use super::simplify::simplify;
use crate::ir::{Builder, Function, FunctionId, Module, Op, Stmt, Type, Value, walk, walk_mut};

/// The most statements in a test that is inlined.
const PREDICATE_SIZE: usize = 16;
/// The analysis gives up after it has looked at each statement this often, on average.
const MOST_VISITS: usize = 200;

/// Does what [`simplify`] does, and finds the constants that it cannot.
pub fn specialise(module: &mut Module) {
    simplify(module);
    inline_predicates(module);
    if let Some(facts) = Analysis::run(module) {
        for (function, facts) in module.functions.iter_mut().zip(facts) {
            let registers = &function.registers;
            walk_mut(&mut function.body, &mut |stmt| {
                for operand in stmt.operands_mut() {
                    if let Value::Reg(reg) = *operand
                        && let Fact::Constant(bits) = facts.registers[reg.index()]
                    {
                        *operand = Value::Const(registers[reg.index()].ty, bits);
                    }
                }
            });
        }
    }
    simplify(module);
}

/// Inlines short tests where they get a constant, such as `has(flags, FOG)`, and into other tests. Each call
/// has its own answer, which one fact for all of them would lose.
fn inline_predicates(module: &mut Module) {
    let mut is_predicate = vec![false; module.functions.len()];
    for id in module.callees_first() {
        let (mut code, mut body) = Builder::editing(std::mem::take(&mut module.functions[id.index()]));
        let (mut changed, is_test) = (false, code.function.results == [Type::Bool]);
        expand(&mut body, |stmt| match stmt {
            Stmt::Call { to, function, arguments, .. }
                if is_predicate[function.index()]
                    && (is_test || arguments.iter().any(|value| value.constant().is_some())) =>
            {
                changed = true;
                Some(
                    code.nested(|code| inline_call(code, &module.functions[function.index()], to, arguments)),
                )
            }
            _ => None,
        });
        let mut function = Function { body, ..code.function };
        if changed {
            // The first round opens the inlined blocks, and the second sees their results as fixed.
            (0..2).for_each(|_| propagate(&mut function, &module.memories));
        }
        let is_straight = function.body.iter().all(|stmt| matches!(stmt, Stmt::Op { .. } | Stmt::Return(_)));
        is_predicate[id.index()] = is_test && function.body.len() <= PREDICATE_SIZE && is_straight;
        module.functions[id.index()] = function;
    }
}

/// What the assignments that can run have put in a register.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    Nothing,
    Constant(u32),
    Varies,
}

impl Fact {
    /// Joins `other` into this fact, and returns whether the fact changed.
    fn learn(&mut self, other: Self) -> bool {
        let joined = match (*self, other) {
            (Self::Nothing, _) => other,
            (known, Self::Nothing) => known,
            (known, _) if known == other => known,
            _ => Self::Varies,
        };
        std::mem::replace(self, joined) != joined
    }
}

struct Facts {
    registers: Vec<Fact>,
    results: Vec<Fact>,
    /// The functions with a call to this one that can run.
    callers: BTreeSet<FunctionId>,
}

struct Analysis<'a> {
    module: &'a Module,
    facts: Vec<Facts>,
    /// The functions to look at again. A callee's number is below its callers'.
    pending: BTreeSet<FunctionId>,
    /// The fact for a value that is computed from a register which holds nothing yet. It is `Nothing` in the first
    /// sweep, and `Varies` in the second, since `x & 1` cannot be just any value even if `x` can.
    of_nothing: Fact,
    visits: usize,
}

impl<'a> Analysis<'a> {
    fn run(module: &'a Module) -> Option<Vec<Facts>> {
        let mut budget = 0;
        module.functions.iter().for_each(|function| walk(&function.body, &mut |_| budget += MOST_VISITS));
        let facts = module.functions.iter().map(|function| Facts {
            registers: vec![Fact::Nothing; function.registers.len()],
            results: vec![Fact::Nothing; function.results.len()],
            callers: BTreeSet::new(),
        });
        let mut analysis = Self {
            module,
            facts: facts.collect(),
            pending: BTreeSet::new(),
            of_nothing: Fact::Nothing,
            visits: 0,
        };
        let thread_index = module.functions[module.entry.index()].parameters[0];
        analysis.facts[module.entry.index()].registers[thread_index.index()] = Fact::Varies;

        for of_nothing in [Fact::Nothing, Fact::Varies] {
            let called =
                (0..).map(FunctionId).zip(&analysis.facts).filter(|(_, facts)| !facts.callers.is_empty());
            analysis.pending = called.map(|(id, _)| id).chain([module.entry]).collect();
            analysis.of_nothing = of_nothing;
            while let Some(id) = analysis.pending.pop_first() {
                analysis.body(id, &module.functions[id.index()].body);
                if analysis.visits > budget {
                    return None;
                }
            }
        }
        Some(analysis.facts)
    }

    fn fact(&self, id: FunctionId, value: Value) -> Fact {
        match value {
            Value::Reg(reg) => self.facts[id.index()].registers[reg.index()],
            Value::Const(_, bits) => Fact::Constant(bits),
            Value::Uniform(..) => Fact::Varies,
        }
    }

    /// The fact of a value that is computed with, and not only passed on.
    fn operand(&self, id: FunctionId, value: Value) -> Fact {
        Some(self.fact(id, value)).filter(|&fact| fact != Fact::Nothing).unwrap_or(self.of_nothing)
    }

    fn assign(&mut self, id: FunctionId, register: usize, fact: Fact) {
        if self.facts[id.index()].registers[register].learn(fact) {
            self.pending.insert(id);
        }
    }

    /// Analyses `body`, and returns whether control may run past its end.
    fn body(&mut self, id: FunctionId, body: &[Stmt]) -> bool {
        body.iter().all(|stmt| self.statement(id, stmt))
    }

    fn statement(&mut self, id: FunctionId, stmt: &Stmt) -> bool {
        self.visits += 1;
        match stmt {
            Stmt::Op { to, op, operands } => {
                let to_type = self.module.functions[id.index()].type_of(Value::Reg(*to));
                self.assign(id, to.index(), self.evaluate(id, *op, to_type, operands));
            }
            Stmt::Call { to, function, arguments, .. } => {
                if self.facts[function.index()].callers.insert(id) {
                    self.pending.insert(*function);
                }
                for (parameter, &value) in
                    self.module.functions[function.index()].parameters.iter().zip(arguments)
                {
                    self.assign(*function, parameter.index(), self.fact(id, value));
                }
                for (position, to) in to.iter().enumerate() {
                    self.assign(id, to.index(), self.facts[function.index()].results[position]);
                }
            }
            Stmt::Return(values) => {
                for (position, &value) in values.iter().enumerate() {
                    let fact = self.fact(id, value);
                    let facts = &mut self.facts[id.index()];
                    if facts.results[position].learn(fact) {
                        self.pending.extend(&facts.callers);
                    }
                }
                return false;
            }
            Stmt::If { condition, then, otherwise } => {
                return match self.operand(id, *condition) {
                    Fact::Nothing => false,
                    Fact::Constant(bits) => self.body(id, if bits != 0 { then } else { otherwise }),
                    Fact::Varies => self.body(id, then) | self.body(id, otherwise),
                };
            }
            Stmt::Break(_) | Stmt::Continue(_) => return false,
            _ => {
                stmt.assigned().iter().for_each(|to| self.assign(id, to.index(), Fact::Varies));
                stmt.bodies().for_each(|body| _ = self.body(id, body));
            }
        }
        true
    }

    fn evaluate(&self, id: FunctionId, op: Op, to: Type, operands: &[Value]) -> Fact {
        if op == Op::Copy {
            return self.fact(id, operands[0]);
        }
        let function = &self.module.functions[id.index()];
        let (mut known, mut bits) = ([Value::u32(0); 3], [0; 3]);
        for (position, &value) in operands.iter().enumerate() {
            known[position] = match self.operand(id, value) {
                Fact::Nothing => return Fact::Nothing,
                Fact::Constant(constant) => Value::Const(function.type_of(value), constant),
                Fact::Varies => value,
            };
            bits[position] = known[position].constant().unwrap_or(0);
        }
        let (from, known) = (function.type_of(operands[0]), &known[..operands.len()]);
        let result = if known.iter().all(|value| value.constant().is_some()) {
            op.evaluate(from, to, bits)
        } else {
            identity(op, from, to, known).and_then(Value::constant)
        };
        result.map_or(Fact::Varies, Fact::Constant)
    }
}
