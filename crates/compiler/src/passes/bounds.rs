//! Proves bounds on loops and on recursion, by running code on the values that are constants.
//!
//! Both arms of a branch on any other value run, as they might in a warp. So a bound holds for every input, and
//! it is found whatever form a front end gave to the counter.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::calls::groups_of;
use super::inline::gather_in_entry;
use super::simplify::simplify;
use crate::ir::{FunctionId, Label, Memory, MemoryKind, Module, Op, Reg, Stmt, Type, Value, walk, walk_mut};

/// The most that all the iterations of a loop may [cost](own_cost) for it to count as bounded.
const SMALL_COST: u64 = 16_384;
/// The search for a bound on a recursion gives up at this depth.
const SMALL_DEPTH: usize = 256;
/// The most that the search for a bound on a recursion may cost.
const SEARCH_COST: u64 = 1 << 21;

/// About how many instructions a statement takes, without those inside it or in a function that it calls.
pub(super) fn own_cost(stmt: &Stmt, memories: &[Memory]) -> u64 {
    use Op::*;
    match stmt {
        Stmt::Op { op: Copy | Bitcast, .. } | Stmt::Block { .. } => 0,
        Stmt::Op { op: Div | Rem | Sqrt | InverseSqrt | Exp | Exp2 | Log | Log2 | Sin | Cos, .. } => 8,
        Stmt::Op { op: Tan | Asin | Acos | Atan | Atan2 | Pow, .. } => 16,
        Stmt::Atomic { .. } | Stmt::Barrier(_) => 32,
        _ => stmt.access().map_or(1, |(address, words)| {
            let is_far = matches!(memories[address.memory.index()].kind, MemoryKind::Buffer { .. });
            words as u64 + if is_far { 16 } else { 2 }
        }),
    }
}

/// Whether the threads of a verified module are sure to end soon. `short_threads` promises that of its loops.
pub fn is_brief(module: &Module, short_threads: bool) -> bool {
    let loops_are_bounded = || {
        let mut module = module.clone();
        gather_in_entry(&mut module, &[], |stmt| matches!(stmt, Stmt::Loop { .. }));
        simplify(&mut module);
        Loops::of(&module).are_all_bounded()
    };
    groups_of(module).is_empty() && (short_threads || loops_are_bounded())
}

/// The bounds on the loops of a module's entry. No other function of the module may have a loop.
pub(super) struct Loops {
    memories: Vec<Memory>,
    /// What each function costs.
    functions: Vec<u64>,
    /// What all the iterations of each outermost bounded loop cost.
    bounded: HashMap<Label, u64>,
    unbounded: HashSet<Label>,
}

impl Loops {
    pub fn of(module: &Module) -> Self {
        let loops = Self::unknown(module);
        let mut simulation = Simulation::new(module, module.entry, &loops.functions);
        simulation.run(&module.functions[module.entry.index()].body, Known::new());
        Self { bounded: simulation.bounded, unbounded: simulation.unbounded, ..loops }
    }

    /// Knows no bound, and so gives the [cost](Self::cost) of any code that uses the module's memories and functions.
    pub fn unknown(module: &Module) -> Self {
        let (functions, bounded, unbounded) =
            (vec![0; module.functions.len()], HashMap::new(), HashSet::new());
        let mut loops = Self { memories: module.memories.clone(), functions, bounded, unbounded };
        for id in module.callees_first() {
            loops.functions[id.index()] = loops.cost(&module.functions[id.index()].body, &|_| 0);
        }
        loops
    }

    pub fn is_unbounded(&self, stmt: &Stmt) -> bool {
        matches!(stmt, Stmt::Loop { label, .. } if self.unbounded.contains(label))
    }

    pub fn are_all_bounded(&self) -> bool {
        self.unbounded.is_empty()
    }

    /// What `body` costs, if each unbounded loop runs as many times as `iterations` says.
    pub fn cost(&self, body: &[Stmt], iterations: &dyn Fn(&Stmt) -> u64) -> u64 {
        let cost = |stmt: &Stmt| match stmt {
            Stmt::Call { function, .. } => self.functions[function.index()],
            Stmt::Loop { label, .. } if let Some(&cost) = self.bounded.get(label) => cost,
            Stmt::Loop { body, .. } => iterations(stmt).saturating_mul(self.cost(body, iterations).max(1)),
            _ => stmt
                .bodies()
                .map(|inner| self.cost(inner, iterations))
                .fold(own_cost(stmt, &self.memories), u64::saturating_add),
        };
        body.iter().map(cost).fold(0, u64::saturating_add)
    }
}

/// The loops of a function that constants alone end soon, but for those inside such a loop, which end too.
#[cfg(feature = "naga")]
pub(crate) fn counted_loops(module: &Module, id: FunctionId) -> HashSet<Label> {
    let mut simulation = Simulation::new(module, id, &[]);
    simulation.run(&module.functions[id.index()].body, Known::new());
    simulation.bounded.into_keys().collect()
}

/// The most iterations that each loop starts.
pub(super) type Trips = HashMap<Label, u32>;

/// The iterations of the entry's loops that constants alone end soon.
pub(super) fn trips(module: &Module) -> Trips {
    let mut simulation = Simulation::new(module, module.entry, &[]);
    simulation.run(&module.functions[module.entry.index()].body, Known::new());
    simulation.trips.retain(|label, _| !simulation.unbounded.contains(label));
    simulation.trips
}

/// Replaces each operand in the entry that holds the same constant whenever its statement runs.
pub(super) fn substitute_constants(module: &mut Module) {
    let mut simulation =
        Simulation { operands: Some(HashMap::new()), ..Simulation::new(module, module.entry, &[]) };
    simulation.run(&module.functions[module.entry.index()].body, Known::new());
    let (constants, function) =
        (simulation.operands.unwrap_or_default(), &mut module.functions[module.entry.index()]);
    walk_mut(&mut function.body, &mut |stmt| {
        for operand in stmt.operands_mut() {
            if let (Value::Reg(reg), Some(&Some(bits))) =
                (*operand, constants.get(&std::ptr::from_ref(operand)))
            {
                *operand = Value::Const(function.registers[reg.index()].ty, bits);
            }
        }
    });
}

/// The most calls of `id` to itself that can be under way at once, if the constants in its arguments prove that.
pub(super) fn recursion_depth(module: &Module, id: FunctionId) -> Option<u32> {
    let mut search = Search { module, id, depths: HashMap::new(), spent: 0 };
    let mut outside = Vec::new();
    for caller in module.callees_first().into_iter().filter(|&caller| caller != id) {
        walk(&module.functions[caller.index()].body, &mut |stmt| match stmt {
            Stmt::Call { function, arguments, .. } if *function == id => {
                outside.push(arguments.iter().map(|argument| argument.constant()).collect());
            }
            _ => {}
        });
    }
    outside.into_iter().try_fold(0, |deepest, arguments| Some(search.depth(arguments, 0)?.max(deepest)))
}

/// The bits of each argument of a call that is a constant.
type Arguments = Vec<Option<u32>>;

struct Search<'a> {
    module: &'a Module,
    id: FunctionId,
    /// The depth that each call reaches, or `None` for a call that is under way.
    depths: HashMap<Arguments, Option<u32>>,
    spent: u64,
}

impl Search<'_> {
    fn depth(&mut self, arguments: Arguments, level: usize) -> Option<u32> {
        if let Some(&depth) = self.depths.get(&arguments) {
            return depth;
        }
        let function = &self.module.functions[self.id.index()];
        let known = function.parameters.iter().zip(&arguments).filter_map(|(&reg, &bits)| Some((reg, bits?)));
        let mut simulation = Simulation::new(self.module, self.id, &[]);
        simulation.run(&function.body, known.collect());
        self.spent += simulation.spent;
        if level > SMALL_DEPTH || self.spent > SEARCH_COST {
            return None;
        }
        self.depths.insert(arguments.clone(), None);
        let mut calls = simulation.calls.into_iter();
        let depth = calls.try_fold(0, |deepest, call| Some((self.depth(call, level + 1)? + 1).max(deepest)));
        self.depths.insert(arguments, depth);
        depth
    }
}

/// The registers that hold constants.
type Known = BTreeMap<Reg, u32>;

/// The constants that are known on both of two paths. `None` stands for a path that is never taken.
fn join(a: Option<Known>, b: Option<Known>) -> Option<Known> {
    match (a, b) {
        (Some(mut a), Some(b)) => {
            a.retain(|reg, bits| b.get(reg) == Some(bits));
            Some(a)
        }
        (a, b) => a.or(b),
    }
}

struct Simulation<'a> {
    module: &'a Module,
    id: FunctionId,
    function_costs: &'a [u64],
    /// The constants that are known at all the `Break`s (false) and `Continue`s (true) to each label so far.
    exits: HashMap<(Label, bool), Known>,
    spent: u64,
    /// What may be spent before the loop that is being unrolled counts as unbounded.
    limit: Option<u64>,
    /// Counts the branches that a constant decided.
    decided: u64,
    bounded: HashMap<Label, u64>,
    unbounded: HashSet<Label>,
    /// The function's calls to itself.
    calls: Vec<Arguments>,
    trips: Trips,
    /// If they are wanted: for each operand that has been read, by its address, the bits that it has had every time.
    operands: Option<HashMap<*const Value, Option<u32>>>,
}

impl<'a> Simulation<'a> {
    fn new(module: &'a Module, id: FunctionId, function_costs: &'a [u64]) -> Self {
        let (exits, bounded, unbounded, calls, trips, operands) = Default::default();
        Self {
            module,
            id,
            function_costs,
            exits,
            spent: 0,
            limit: None,
            decided: 0,
            bounded,
            unbounded,
            calls,
            trips,
            operands,
        }
    }

    fn is_over_limit(&self) -> bool {
        self.limit.is_some_and(|limit| self.spent > limit)
    }

    fn run(&mut self, body: &[Stmt], known: Known) -> Option<Known> {
        body.iter()
            .try_fold(known, |known, stmt| self.statement(stmt, known).filter(|_| !self.is_over_limit()))
    }

    fn statement(&mut self, stmt: &Stmt, mut known: Known) -> Option<Known> {
        self.spent += own_cost(stmt, &self.module.memories);
        let bits = |value: &Value| {
            if let Value::Reg(reg) = value { known.get(reg).copied() } else { value.constant() }
        };
        if let Some(seen) = &mut self.operands {
            for operand in stmt.operands() {
                let earlier = seen.entry(operand).or_insert(bits(operand));
                *earlier = earlier.filter(|_| *earlier == bits(operand));
            }
        }
        match stmt {
            Stmt::Op { to, op, operands } => {
                let function = &self.module.functions[self.id.index()];
                let (from, ty) = (function.type_of(operands[0]), function.type_of(Value::Reg(*to)));
                let result = match (op, std::array::from_fn(|at| operands.get(at).map_or(Some(0), bits))) {
                    // A device need not round as the host does.
                    _ if from == Type::F32 => None,
                    (_, [Some(a), Some(b), Some(c)]) => op.evaluate(from, ty, [a, b, c]),
                    (Op::Select, [Some(condition), a, b]) => [b, a][condition as usize],
                    (Op::And, [Some(0), ..] | [_, Some(0), _]) => Some(0),
                    (Op::Or, [Some(1), ..] | [_, Some(1), _]) if ty == Type::Bool => Some(1),
                    _ => None,
                };
                _ = result.map_or(known.remove(to), |bits| known.insert(*to, bits));
                return Some(known);
            }
            Stmt::If { condition, then, otherwise } if let Some(bits) = bits(condition) => {
                self.decided += 1;
                return self.run(if bits != 0 { then } else { otherwise }, known);
            }
            Stmt::Switch { selector, cases, default } if let Some(bits) = bits(selector) => {
                self.decided += 1;
                let case = cases.iter().find(|case| case.selectors.contains(&bits));
                return self.run(case.map_or(default, |case| &case.body), known);
            }
            Stmt::If { .. } | Stmt::Switch { .. } => {
                return stmt.bodies().map(|arm| self.run(arm, known.clone())).fold(None, join);
            }
            Stmt::Block { label, body } => {
                return join(self.run(body, known), self.exits.remove(&(*label, false)));
            }
            Stmt::Loop { label, body, .. } => {
                self.repeat(*label, body, known);
                return self.exits.remove(&(*label, false));
            }
            Stmt::Break(label) | Stmt::Continue(label) => {
                let key = (*label, matches!(stmt, Stmt::Continue(_)));
                let joined = join(self.exits.remove(&key), Some(known));
                self.exits.extend(joined.map(|known| (key, known)));
                return None;
            }
            Stmt::Return(_) => return None,
            Stmt::Call { function, arguments, .. } if *function == self.id => {
                self.calls.push(arguments.iter().map(bits).collect());
            }
            Stmt::Call { function, .. } => {
                self.spent += self.function_costs.get(function.index()).unwrap_or(&1)
            }
            _ => {}
        }
        stmt.assigned().iter().for_each(|reg| _ = known.remove(reg));
        Some(known)
    }

    fn repeat(&mut self, label: Label, body: &[Stmt], mut known: Known) {
        if self.limit.is_some() {
            return self.unroll(label, body, known);
        }
        let (exits, calls, start) = (self.exits.clone(), self.calls.len(), self.spent);
        self.limit = Some(start + SMALL_COST);
        self.unroll(label, body, known.clone());
        let is_bounded = !self.is_over_limit();
        self.limit = None;
        if is_bounded {
            self.bounded.insert(label, self.spent - start);
            return;
        }
        self.unbounded.insert(label);
        self.exits = exits;
        // The loops inside it are judged anew, each by itself.
        walk(body, &mut |stmt| {
            if let Stmt::Loop { label, .. } = stmt {
                self.trips.remove(label);
            }
        });
        self.calls.truncate(calls);
        walk(body, &mut |stmt| stmt.assigned().iter().for_each(|reg| _ = known.remove(reg)));
        self.run(body, known);
        self.exits.remove(&(label, true));
    }

    fn unroll(&mut self, label: Label, body: &[Stmt], mut known: Known) {
        for trip in 1.. {
            if self.is_over_limit() {
                return;
            }
            self.trips.entry(label).and_modify(|most| *most = trip.max(*most)).or_insert(trip);
            self.spent += 1;
            let decided = self.decided;
            let Some(next) = join(self.run(body, known.clone()), self.exits.remove(&(label, true))) else {
                return;
            };
            if next == known || self.decided == decided && next.keys().eq(known.keys()) {
                // Nothing that matters changes, so nothing will end the loop.
                self.limit = Some(0);
            }
            known = next;
        }
    }
}
