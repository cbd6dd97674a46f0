//! Guesses from the code alone how much sorting by key could gain.
//!
//! It compares the cost of a turn in which a warp takes every arm of each branch with that of one in which it takes
//! only the heaviest arm of the branches *on a key*. Those are the branches on a value that is tied to a key by
//! operations with constants, as `kind == 3` is to `kind % 8`.

use std::collections::{BTreeSet, HashMap};

use super::kernel::{Regrouping, holds_regroup, in_machines};
use crate::ir::{FunctionId, Module, Reg, Stmt, Value, falls_through, walk};
use crate::passes::bounds::{Loops, own_cost};
use crate::passes::calls::groups_of;
use crate::passes::inline::gather_in_entry;
use crate::passes::simplify::simplify;

/// A guess at the iterations of a loop that constants do not end.
const ITERATIONS: f64 = 64.0;
/// About what it costs to swap a thread within its workgroup, and to take it through a queue, by `raywarp probe` on an H200.
const SWAP_COST: f64 = 300.0;
const QUEUE_COST: f64 = 3000.0;

/// About how many times as fast a kernel would run in two schedules, were all keys equally common.
#[derive(Clone, Copy, Debug)]
pub struct Gains {
    /// The gain if each warp had one key after a swap. That is too hopeful for many keys.
    pub sorted: f64,
    /// The gain if each warp had one key after a queue.
    pub wavefront: f64,
}

/// The cost of some code with keys mixed, and with keys sorted.
type Costs = [f64; 2];

struct Estimate<'a> {
    module: &'a Module,
    loops: Option<&'a Loops>,
    /// The functions whose calls count as nothing, since they may be in a cycle.
    skipped: Vec<usize>,
    /// The costs found so far, by the function and those of its parameters that hold a key.
    known: HashMap<(FunctionId, BTreeSet<Reg>), Costs>,
}

impl Regrouping {
    /// Estimates the gains of sorting, from the code alone.
    pub fn likely_gains(&self) -> Gains {
        // Bounding the loops takes inlining, which is worth its time only if long ones would gain.
        let rough = gains(&self.module, None);
        if rough.sorted <= 1.0 || !groups_of(&self.module).is_empty() {
            return rough;
        }
        let mut module = self.module.clone();
        gather_in_entry(&mut module, &[], |stmt| matches!(stmt, Stmt::Loop { .. }));
        simplify(&mut module);
        gains(&module, Some(&Loops::of(&module)))
    }
}

fn gains(module: &Module, loops: Option<&Loops>) -> Gains {
    let mut keys = BTreeSet::new();
    walk(&module.functions[module.entry.index()].body, &mut |stmt| {
        if let Stmt::Regroup { key: Value::Reg(key), .. } = stmt {
            keys.insert(*key);
        }
    });
    let mut estimate = Estimate { module, loops, skipped: in_machines(module), known: HashMap::new() };
    let [mixed, sorted] = estimate.function(module.entry, keys);
    Gains { sorted: mixed / (sorted + SWAP_COST), wavefront: mixed / (sorted + QUEUE_COST) }
}

/// `keys`, and the registers of `body` that are tied to them.
fn tied(body: &[Stmt], keys: &BTreeSet<Reg>) -> BTreeSet<Reg> {
    let mut ties = HashMap::<Reg, Vec<Reg>>::new();
    walk(body, &mut |stmt| {
        let mut read = stmt.operands().filter(|operand| matches!(operand, Value::Reg(_)));
        if let (Stmt::Op { to, .. }, Some(Value::Reg(from)), None) = (stmt, read.next(), read.next()) {
            ties.entry(*to).or_default().push(*from);
            ties.entry(*from).or_default().push(*to);
        }
    });
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(keys.iter().copied()));
    while let Some(reg) = pending.pop() {
        found.insert(reg);
        pending.extend(ties.remove(&reg).unwrap_or_default());
    }
    found
}

impl Estimate<'_> {
    fn function(&mut self, id: FunctionId, keys: BTreeSet<Reg>) -> Costs {
        let (body, instance) = (&self.module.functions[id.index()].body, (id, keys));
        if let Some(&costs) = self.known.get(&instance) {
            return costs;
        }
        let costs = self.body(body, &tied(body, &instance.1));
        self.known.insert(instance, costs);
        costs
    }

    fn body(&mut self, body: &[Stmt], keys: &BTreeSet<Reg>) -> Costs {
        let is_key = |value: &Value| matches!(value, Value::Reg(reg) if keys.contains(reg));
        body.iter().rev().fold([0.0; 2], |[mixed_rest, sorted_rest], stmt| {
            let arms = Vec::from_iter(stmt.bodies().map(|arm| (self.body(arm, keys), falls_through(arm))));
            let all = |which: usize| arms.iter().map(|(costs, _)| costs[which]).sum::<f64>();
            let [mixed, sorted] = match stmt {
                Stmt::If { condition: value, .. } | Stmt::Switch { selector: value, .. } if is_key(value) => {
                    let ways = arms
                        .iter()
                        .map(|&([_, cost], goes_on)| if goes_on { cost + sorted_rest } else { cost });
                    return [all(0) + mixed_rest, ways.fold(0.0, f64::max)];
                }
                Stmt::Call { function, arguments, .. } if !self.skipped.contains(&function.index()) => {
                    let parameters = self.module.functions[function.index()].parameters.iter().zip(arguments);
                    self.function(
                        *function,
                        parameters.filter(|(_, value)| is_key(value)).map(|(reg, _)| *reg).collect(),
                    )
                }
                Stmt::Loop { body, .. } if !holds_regroup(body) => {
                    let iterations = match self.loops.filter(|loops| !loops.is_unbounded(stmt)) {
                        Some(loops) => {
                            loops.cost(std::slice::from_ref(stmt), &|_| 1) as f64 / all(0).max(1.0)
                        }
                        None => ITERATIONS,
                    };
                    [0, 1].map(|which| iterations * all(which))
                }
                _ => [0, 1].map(all),
            };
            let own = own_cost(stmt, &self.module.memories) as f64;
            [own + mixed + mixed_rest, own + sorted + sorted_rest]
        })
    }
}
