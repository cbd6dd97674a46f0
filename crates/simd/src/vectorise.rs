//! From structured IR to straight vector code, with every call inlined.
//!
//! A [`State`] is a set of lanes together with what their variables hold. An assignment only changes the
//! state, and costs nothing. Where lanes come together again, the variables in which their states differ are
//! blended; `prune` then drops the blends that nothing reads.

use std::collections::BTreeSet;

use raywarp_compiler::ir::{
    self, Address, AtomicOp, Case, Function, Label, Module, Op, Reg, Stmt, Type, Value, walk,
};
use raywarp_kernel::Gang;

use crate::access::Target;
use crate::builder::Builder;
use crate::code::{Class, Code, Helper, Inst, Origin, Scalar, V};
use crate::ops::{A, B, C, Negated};
use crate::prune::WORTH_SKIPPING;
use crate::{Error, Variant};

/// The most instructions, and the deepest calls, that inlining may lead to.
const MAX_INSTRUCTIONS: usize = 1 << 20;
const MAX_CALL_DEPTH: u32 = 256;

/// The most turns and instructions of a loop that is unrolled.
const MAX_UNROLLED_TURNS: u32 = 64;
const MAX_UNROLLED_INSTRUCTIONS: usize = 4096;

#[derive(Clone)]
struct State {
    lanes: V,
    /// What each variable holds in those lanes, if it has been assigned. The function's results come last.
    variables: Vec<Option<V>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Jump {
    Break(Label),
    Continue(Label),
    Return,
}

/// Where a register's value is kept.
#[derive(Clone, Copy)]
enum Place {
    /// It is assigned once.
    Fixed(Option<V>),
    /// The position in [`State::variables`].
    Variable(usize),
}

/// One inlined call.
struct Activation<'a> {
    out: &'a mut Builder,
    module: &'a Module,
    id: ir::FunctionId,
    function: &'a Function,
    depth: u32,
    places: Vec<Place>,
    classes: Vec<Class>,
    reads: Vec<u32>,
    /// For a fixed register that is read once, the operation that its reader may absorb.
    absorbable: Vec<Option<(Op, V, V)>>,
    /// The lanes that have jumped, and wait for the code to get where they went.
    waiting: Vec<(Jump, State)>,
}

pub fn vectorise(module: &Module, variant: &Variant) -> Result<Code, Error> {
    if module.group_size.is_some() {
        return Err(Error::Unsupported("a kernel with workgroups"));
    }
    let mut out = Builder::new(variant);
    let (thread, threads) =
        (out.input(Class::Vector, Origin::Threads(0)), out.input(Class::Mask, Origin::Present(0)));
    call(&mut out, module, module.entry, &[thread], threads, 0)?;
    Ok(out.code)
}

fn class(ty: Type) -> Class {
    if ty == Type::Bool { Class::Mask } else { Class::Vector }
}

/// Inlines a function for `lanes`, and returns its results.
fn call(
    out: &mut Builder,
    module: &Module,
    id: ir::FunctionId,
    arguments: &[V],
    lanes: V,
    depth: u32,
) -> Result<Vec<Option<V>>, Error> {
    if depth > MAX_CALL_DEPTH || out.code.insts.len() > MAX_INSTRUCTIONS {
        return Err(Error::Unsupported("a kernel that is recursive, or this large once inlined"));
    }
    let function = &module.functions[id.index()];
    let mut classes = Vec::new();
    let place = |(is_fixed, register): (bool, &ir::Register)| {
        classes.extend((!is_fixed).then_some(class(register.ty)));
        if is_fixed { Place::Fixed(None) } else { Place::Variable(classes.len() - 1) }
    };
    let places = Vec::from_iter(function.fixed_registers().into_iter().zip(&function.registers).map(place));
    let first_result = classes.len();
    classes.extend(function.results.iter().copied().map(class));
    let mut reads = vec![0; places.len()];
    walk(&function.body, &mut |stmt| {
        stmt.operands().for_each(|operand| {
            if let Value::Reg(reg) = operand {
                reads[reg.index()] += 1
            }
        });
    });

    let mut state = State { lanes, variables: vec![None; classes.len()] };
    let absorbable = vec![None; places.len()];
    let mut activation = Activation {
        out,
        module,
        id,
        function,
        depth,
        places,
        classes,
        reads,
        absorbable,
        waiting: Vec::new(),
    };
    function
        .parameters
        .iter()
        .zip(arguments)
        .for_each(|(&reg, &value)| activation.assign(&mut state, reg, value));
    let end = activation.block(&function.body, state, Jump::Return)?;
    Ok(end.map_or_else(Vec::new, |mut end| end.variables.split_off(first_result)))
}

impl Activation<'_> {
    fn assign(&mut self, state: &mut State, reg: Reg, value: V) {
        match &mut self.places[reg.index()] {
            Place::Fixed(fixed) => *fixed = Some(value),
            Place::Variable(position) => state.variables[*position] = Some(value),
        }
    }

    fn value(&mut self, state: &State, value: Value) -> V {
        let held = match value {
            Value::Reg(reg) => match self.places[reg.index()] {
                Place::Fixed(value) => value,
                Place::Variable(position) => state.variables[position],
            },
            Value::Uniform(ty, word) => {
                let word = self.out.scalar(Scalar::Uniform(word));
                Some(self.out.bitcast(word, ty))
            }
            Value::Const(..) => None,
        };
        let bits = value.constant().unwrap_or(0);
        held.map(|value| self.out.narrow(value, state.lanes)).unwrap_or_else(|| {
            if self.function.type_of(value) == Type::Bool {
                self.out.truth(bits != 0)
            } else {
                self.out.word(bits)
            }
        })
    }

    fn values(&mut self, state: &State, values: &[Value]) -> Vec<V> {
        values.iter().map(|&value| self.value(state, value)).collect()
    }

    /// Brings two sets of lanes together.
    fn join(&mut self, a: State, b: State) -> State {
        self.join_by(a.lanes, a, b)
    }

    /// Does so with a mask that has the lanes of `a`, and none of `b`.
    fn join_by(&mut self, mask: V, a: State, mut b: State) -> State {
        for (a_value, b_value) in a.variables.into_iter().zip(&mut b.variables) {
            *b_value = match (a_value, *b_value) {
                (Some(one), Some(other)) if one != other => {
                    let (one, other) = (self.out.narrow(one, a.lanes), self.out.narrow(other, b.lanes));
                    Some(self.out.select(mask, one, other))
                }
                (one, other) => one.or(other),
            };
        }
        State { lanes: self.out.either(a.lanes, b.lanes), ..b }
    }

    /// Joins `state` with the lanes that took `jump`, of those that wait from position `first` on.
    fn gather(&mut self, state: Option<State>, jump: Jump, first: usize) -> Option<State> {
        let arrived = Vec::from_iter(self.waiting.extract_if(first.., |(taken, _)| *taken == jump));
        state
            .into_iter()
            .chain(arrived.into_iter().rev().map(|(_, state)| state))
            .reduce(|later, earlier| self.join(earlier, later))
    }

    /// Gives the state at the end of the statements, if any lane can get there.
    fn statements(&mut self, body: &[Stmt], state: State) -> Result<Option<State>, Error> {
        let scope = self.out.open();
        let mut state = Some(state);
        for stmt in body {
            let Some(before) = state else { break };
            state = self.statement(stmt, before)?;
        }
        self.out.close(scope);
        Ok(state)
    }

    /// Statements whose end is also where `jump` goes.
    fn block(&mut self, body: &[Stmt], state: State, jump: Jump) -> Result<Option<State>, Error> {
        let (lanes, waiting) = (state.lanes, self.waiting.len());
        let end = self.statements(body, state)?;
        let end = self.gather(end, jump, waiting);
        Ok(self.regained(end, lanes, waiting))
    }

    /// If no lane has left for further out, those that entered a statement are the ones that end it.
    fn regained(&self, end: Option<State>, lanes: V, waiting: usize) -> Option<State> {
        end.map(|end| if self.waiting.len() == waiting { State { lanes, ..end } } else { end })
    }

    /// Runs `lower` for the lanes of `state`, or jumps over it if there are none.
    fn skippable(
        &mut self,
        state: State,
        lower: impl FnOnce(&mut Self, State) -> Result<Option<State>, Error>,
    ) -> Result<Option<State>, Error> {
        let (lanes, waiting, scope) = (state.lanes, self.waiting.len(), self.out.open());
        if self.out.constant(lanes) == Some(0) {
            return Ok(None);
        }
        self.out.push(Inst::Skip(lanes));
        let mut end = lower(self, state)?;
        self.out.push(Inst::Resume);
        self.out.close(scope);
        // A mask from skipped code is garbage, and must come out empty.
        for state in self.waiting[waiting..].iter_mut().map(|(_, state)| state).chain(&mut end) {
            state.lanes = self.out.both(state.lanes, lanes);
        }
        Ok(end)
    }

    fn branch(
        &mut self,
        state: State,
        condition: V,
        then: &[Stmt],
        otherwise: impl FnOnce(&mut Self, State) -> Result<Option<State>, Error>,
    ) -> Result<Option<State>, Error> {
        let (lanes, waiting) = (state.lanes, self.waiting.len());
        let (start, chosen) = (self.out.code.insts.len(), self.out.both(lanes, condition));
        let taken = State { lanes: chosen, ..state.clone() };
        let taken = self.skippable(taken, |this, state| this.statements(then, state))?;
        let others = State { lanes: self.out.except(lanes, chosen), ..state };
        let others = self.skippable(others, otherwise)?;
        // A branch too short to skip may then need no masks of its own.
        let is_short =
            self.waiting.len() == waiting && self.out.code.insts.len() < start + WORTH_SKIPPING as usize;
        let mask = if is_short { condition } else { chosen };
        let end = others.into_iter().chain(taken).reduce(|others, taken| self.join_by(mask, taken, others));
        Ok(self.regained(end, lanes, waiting))
    }

    fn switch(
        &mut self,
        state: State,
        selector: V,
        cases: &[Case],
        default: &[Stmt],
    ) -> Result<Option<State>, Error> {
        let Some((case, rest)) = cases.split_first() else { return self.statements(default, state) };
        let condition = case.selectors.iter().fold(self.out.truth(false), |any, &wanted| {
            let wanted = self.out.word(wanted);
            let matches = self.out.operation(Op::Eq, Type::U32, Type::Bool, &[selector, wanted], state.lanes);
            self.out.either(any, matches)
        });
        self.branch(state, condition, &case.body, |this, state| this.switch(state, selector, rest, default))
    }

    /// The variables that `body` may assign.
    fn assigned_in(&self, body: &[Stmt]) -> BTreeSet<usize> {
        let mut assigned =
            BTreeSet::from_iter(self.classes.len() - self.function.results.len()..self.classes.len());
        walk(body, &mut |stmt| {
            let places = stmt.assigned().iter().map(|reg| self.places[reg.index()]);
            assigned.extend(places.filter_map(|place| {
                if let Place::Variable(position) = place { Some(position) } else { None }
            }));
        });
        assigned
    }

    /// `state`, with a new loop variable for its lanes and for each of `assigned`.
    fn in_variables(&mut self, state: &State, assigned: &BTreeSet<usize>) -> State {
        let mut carried = State { lanes: self.out.variable_within(state.lanes), ..state.clone() };
        for &position in assigned {
            carried.variables[position] = Some(self.out.code.value(self.classes[position], Origin::Variable));
        }
        carried
    }

    /// Assigns all of `from` at once to the loop variables of `to`.
    fn carry(&mut self, to: &State, from: &State, assigned: &BTreeSet<usize>) {
        let pairs =
            assigned.iter().filter_map(|&position| to.variables[position].zip(from.variables[position]));
        let mut pairs = Vec::from_iter(pairs.chain([(to.lanes, from.lanes)]).filter(|(to, from)| to != from));
        for (_, from) in &mut pairs {
            if self.out.code.origin(*from) == Origin::Variable {
                *from = self.out.copy(*from);
            }
        }
        pairs.into_iter().for_each(|(variable, from)| self.out.push(Inst::Assign { variable, from }));
    }

    /// Writes out each turn of a loop that all lanes leave together after a few, so that its counter is a constant.
    /// Gives `None`, having written nothing, for any other loop.
    fn unroll(&mut self, label: Label, body: &[Stmt], entry: &State) -> Result<Option<Option<State>>, Error> {
        let (start, waiting, key) = (self.out.code.insts.len(), self.waiting.len(), (self.id, label));
        let scope = self.out.open();
        let mut state = entry.clone();
        for _ in 0..if self.out.rolled.contains(&key) { 0 } else { MAX_UNROLLED_TURNS } {
            let Some(again) = self.block(body, state, Jump::Continue(label))? else {
                let end = self.gather(None, Jump::Break(label), waiting);
                return Ok(Some(self.regained(end, entry.lanes, waiting)));
            };
            if self.waiting.len() > waiting || self.out.code.insts.len() > start + MAX_UNROLLED_INSTRUCTIONS {
                break;
            }
            state = again;
        }
        self.out.rolled.insert(key);
        self.out.code.insts.truncate(start);
        self.out.close(scope);
        self.waiting.truncate(waiting);
        Ok(None)
    }

    /// Lanes leave a loop in different turns, so each way out has variables in which their states collect.
    fn repeat(&mut self, label: Label, body: &[Stmt], state: State) -> Result<Option<State>, Error> {
        let (assigned, waiting) = (self.assigned_in(body), self.waiting.len());
        let head = self.in_variables(&state, &assigned);
        self.carry(&head, &state, &assigned);
        let (start, scope, nobody) = (self.out.code.insts.len(), self.out.open(), self.out.truth(false));
        let again = self.block(body, head.clone(), Jump::Continue(label))?;

        let mut exits = Vec::new();
        for jump in BTreeSet::from_iter(self.waiting[waiting..].iter().map(|&(jump, _)| jump)) {
            let Some(leaving) = self.gather(None, jump, waiting) else { continue };
            let left = self.in_variables(&state, &assigned);
            let all = self.join(leaving, left.clone());
            self.carry(&left, &all, &assigned);
            exits.push((jump, left));
        }
        self.carry(&head, &again.unwrap_or(State { lanes: nobody, ..head.clone() }), &assigned);
        self.out.push(Inst::Repeat(head.lanes));
        self.out.close(scope);

        let states = exits.iter().map(|(_, left)| left).chain([&head]);
        let variables = states.flat_map(|state| {
            assigned.iter().filter_map(|&position| state.variables[position]).chain([state.lanes])
        });
        let clears = exits.iter().map(|(_, left)| Inst::Assign { variable: left.lanes, from: nobody });
        self.out.code.insts.splice(start..start, clears.chain([Inst::Loop(variables.collect())]));
        self.waiting.extend(exits);
        let end = self.gather(None, Jump::Break(label), waiting);
        Ok(self.regained(end, state.lanes, waiting))
    }

    fn statement(&mut self, stmt: &Stmt, mut state: State) -> Result<Option<State>, Error> {
        let jump = match stmt {
            Stmt::If { condition, then, otherwise } => {
                let condition = self.value(&state, *condition);
                return self.branch(state, condition, then, |this, state| this.statements(otherwise, state));
            }
            Stmt::Switch { selector, cases, default } => {
                let selector = self.value(&state, *selector);
                return self.switch(state, selector, cases, default);
            }
            Stmt::Block { label, body } => return self.block(body, state, Jump::Break(*label)),
            Stmt::Loop { label, body, .. } => {
                return self.skippable(state, |this, state| match this.unroll(*label, body, &state)? {
                    Some(end) => Ok(end),
                    None => this.repeat(*label, body, state),
                });
            }
            Stmt::Break(label) => Jump::Break(*label),
            Stmt::Continue(label) => Jump::Continue(*label),
            Stmt::Return(values) => {
                let (values, first) = (self.values(&state, values), state.variables.len() - values.len());
                state.variables.splice(first.., values.into_iter().map(Some));
                Jump::Return
            }
            _ => return self.simple(stmt, &mut state).map(|()| Some(state)),
        };
        self.waiting.push((jump, state));
        Ok(None)
    }

    fn target<'m>(&mut self, state: &State, module: &'m Module, address: &Address) -> Target<'m> {
        let Address { memory, index, stride, offset } = *address;
        Target {
            memory,
            kind: &module.memories[memory.index()].kind,
            index: self.value(state, index),
            stride,
            offset,
            mask: state.lanes,
        }
    }

    fn simple(&mut self, stmt: &Stmt, state: &mut State) -> Result<(), Error> {
        match stmt {
            Stmt::Op { to, op, operands } => {
                let value = self.operation(state, *to, *op, operands);
                self.assign(state, *to, value);
            }
            Stmt::Load { to, from } => {
                let target = self.target(state, self.module, from);
                let wanted = Vec::from_iter(
                    (0..to.len() as u32).filter(|&word| self.reads[to[word as usize].index()] > 0),
                );
                for (word, value) in wanted.iter().zip(self.out.load(target, &wanted)) {
                    let reg = to[*word as usize];
                    let value = self.out.bitcast(value, self.function.type_of(Value::Reg(reg)));
                    self.assign(state, reg, value);
                }
            }
            Stmt::Store { to, values } => {
                let (target, values) = (self.target(state, self.module, to), self.values(state, values));
                let words =
                    Vec::from_iter(values.into_iter().map(|value| self.out.bitcast(value, Type::U32)));
                self.out.store(target, &words);
            }
            Stmt::Atomic { to, op, cell, operands } => {
                let (target, operands) =
                    (self.target(state, self.module, cell), self.values(state, operands));
                if *op == AtomicOp::Swap && self.reads[to.index()] == 0 {
                    self.out.store(target, &operands);
                } else {
                    let old = self.out.atomic(target, *op, &operands);
                    self.assign(state, *to, old);
                }
            }
            Stmt::Call { to, function, arguments, .. } => {
                let arguments = self.values(state, arguments);
                let results =
                    call(self.out, self.module, *function, &arguments, state.lanes, self.depth + 1)?;
                for (&reg, value) in to.iter().zip(results).filter_map(|(reg, value)| Some((reg, value?))) {
                    self.assign(state, reg, value);
                }
            }
            Stmt::Check { holds, site } => {
                let holds = self.value(state, *holds);
                let unless = Some(holds)
                    .filter(|&holds| self.out.code.is_scalar(holds) && self.out.constant(holds).is_none());
                let mask = if unless.is_some() { state.lanes } else { self.out.except(state.lanes, holds) };
                if self.out.constant(mask) != Some(0) {
                    self.out.push(Inst::Fail { mask, unless, site: *site });
                }
            }
            Stmt::Foreign { to, operation, operands, .. }
                if to.len().max(operands.len()) <= Gang::MAX_WORDS =>
            {
                let helper = Helper::Native {
                    operation: *operation,
                    inputs: operands.len() as u8,
                    outputs: to.len() as u8,
                };
                let inputs = Vec::from_iter(
                    self.values(state, operands).into_iter().map(|value| self.out.bitcast(value, Type::U32)),
                );
                for (&reg, value) in to.iter().zip(self.out.call(helper, &inputs, to.len(), state.lanes)) {
                    let value = self.out.bitcast(value, self.function.type_of(Value::Reg(reg)));
                    self.assign(state, reg, value);
                }
            }
            // x86 never reorders two stores.
            Stmt::Fence | Stmt::Regroup { .. } => {}
            _ => return Err(Error::Unsupported("barriers, or a native call this large")),
        }
        Ok(())
    }

    /// An operation, fused with the product, the root or the masking that only it reads.
    fn operation(&mut self, state: &State, to: Reg, op: Op, operands: &[Value]) -> V {
        let (from, ty, values) = (
            self.function.type_of(operands[0]),
            self.function.type_of(Value::Reg(to)),
            self.values(state, operands),
        );
        if let ([a, b] | [a @ b], Place::Fixed(_), 1) =
            (&values[..], self.places[to.index()], self.reads[to.index()])
        {
            self.absorbable[to.index()] = Some((op, *a, *b));
        }
        for (side, operand) in operands.iter().enumerate().filter(|_| operands.len() == 2) {
            let (Value::Reg(reg), other) = (operand, values[1 - side]) else { continue };
            let Some((inner, a, b)) =
                self.absorbable[reg.index()].filter(|_| !self.out.code.is_scalar(values[side]))
            else {
                continue;
            };
            return match (inner, op, from) {
                (Op::Mul, Op::Add, Type::F32) => self.out.fused(Negated::Neither, a, b, other),
                (Op::Mul, Op::Sub, Type::F32) => {
                    self.out.fused([Negated::Addend, Negated::Product][side], a, b, other)
                }
                _ if !self.out.has_masks() => continue,
                (Op::Sqrt, Op::Div, _) if side == 1 => {
                    let (inverse, one) = (self.out.inverse_root(a), self.out.float(1.0));
                    if other == one { inverse } else { self.out.arithmetic(Op::Mul, other, inverse) }
                }
                (Op::And, Op::Or, Type::U32) => self.out.logic(A & B | C, [a, b, other]),
                (Op::And, Op::Xor, Type::U32) => self.out.logic(A & B ^ C, [a, b, other]),
                (Op::Or, Op::Or, Type::U32) => self.out.logic(A | B | C, [a, b, other]),
                (Op::Xor, Op::Xor, Type::U32) => self.out.logic(A ^ B ^ C, [a, b, other]),
                _ => continue,
            };
        }
        self.out.operation(op, from, ty, &values, state.lanes)
    }
}
