//! Control flow as masks: branches, loops, and the jumps out of them.
//!
//! The methods that vectorise statements take the state before them. They give the state after them, or
//! `None` if no lane can get there.

use std::collections::BTreeSet;

use raywarp_compiler::ir::{self, Case, Label, Stmt, Type, walk};

use super::{Binding, InlinedCall, State};
use crate::Error;
use crate::passes::WORTH_SKIPPING;
use crate::vector::{Instruction, Kind, Op, Origin, Value};

/// The most iterations of a loop that is unrolled.
const MAX_UNROLLED_ITERATIONS: u32 = 64;
/// The most instructions that unrolling a loop may lead to.
const MAX_UNROLLED_INSTRUCTIONS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Jump {
    Break(Label),
    Continue(Label),
    Return,
}

type Outcome = Result<Option<State>, Error>;

impl InlinedCall<'_, '_> {
    /// Vectorises statements whose end is also the target of `jump`.
    pub(super) fn block(&mut self, body: &[Stmt], state: State, jump: Jump) -> Outcome {
        let (entered, first_waiting) = (state.active, self.waiting.len());
        let end = self.statements(body, state)?;
        let end = self.reconverge(end, jump, first_waiting);
        Ok(self.with_entry_mask(end, entered, first_waiting))
    }

    fn statements(&mut self, body: &[Stmt], state: State) -> Outcome {
        let scope = self.vectoriser.out.open_scope();
        let mut state = Some(state);
        for stmt in body {
            let Some(before) = state else { break };
            state = self.statement(stmt, before)?;
        }
        self.vectoriser.out.close_scope(scope);
        Ok(state)
    }

    fn statement(&mut self, stmt: &Stmt, mut state: State) -> Outcome {
        let jump = match stmt {
            Stmt::If { condition, then, otherwise } => {
                let condition = self.read(&state, *condition);
                return self.branch(state, condition, then, |this, state| this.statements(otherwise, state));
            }
            Stmt::Switch { selector, cases, default } => {
                let selector = self.read(&state, *selector);
                return self.switch(state, selector, cases, default);
            }
            Stmt::Block { label, body } => return self.block(body, state, Jump::Break(*label)),
            Stmt::Loop { label, body, .. } => {
                return self.skippable(state, |this, state| {
                    match this.unrolled_loop(*label, body, &state)? {
                        Some(end) => Ok(end),
                        None => this.rolled_loop(*label, body, state),
                    }
                });
            }
            Stmt::Break(label) => Jump::Break(*label),
            Stmt::Continue(label) => Jump::Continue(*label),
            Stmt::Return(values) => {
                let (values, first_result) =
                    (self.read_all(&state, values), state.variables.len() - values.len());
                state.variables.splice(first_result.., values.into_iter().map(Some));
                Jump::Return
            }
            _ => return self.straight_statement(stmt, &mut state).map(|()| Some(state)),
        };
        self.waiting.push((jump, state));
        Ok(None)
    }

    /// Merges the states of two disjoint sets of lanes. `selector` must have every lane of `a`, and none of
    /// `b`.
    fn merge(&mut self, selector: Value, a: State, mut b: State) -> State {
        let vectoriser = &mut *self.vectoriser;
        for (in_a, in_b) in a.variables.into_iter().zip(&mut b.variables) {
            *in_b = match (in_a, *in_b) {
                (Some(in_a), Some(in_b)) if in_a != in_b => {
                    let in_a = vectoriser.simplify_within(in_a, a.active);
                    let in_b = vectoriser.simplify_within(in_b, b.active);
                    Some(vectoriser.select(selector, in_a, in_b))
                }
                (in_a, in_b) => in_a.or(in_b),
            };
        }
        State { active: vectoriser.or(a.active, b.active), ..b }
    }

    /// Merges `state` with the lanes that took `jump`, among the entries of `waiting` from `first_waiting`
    /// on.
    fn reconverge(&mut self, state: Option<State>, jump: Jump, first_waiting: usize) -> Option<State> {
        let arrived = Vec::from_iter(self.waiting.extract_if(first_waiting.., |(taken, _)| *taken == jump));
        state
            .into_iter()
            .chain(arrived.into_iter().rev().map(|(_, state)| state))
            .reduce(|later, earlier| self.merge(earlier.active, earlier, later))
    }

    /// If no lane has jumped out of a statement, the lanes at its `end` are those that `entered` it. Using
    /// that mask saves computing their union.
    fn with_entry_mask(&self, end: Option<State>, entered: Value, first_waiting: usize) -> Option<State> {
        end.map(
            |end| if self.waiting.len() == first_waiting { State { active: entered, ..end } } else { end },
        )
    }

    /// Vectorises `body` as code that is jumped over if `state` has no lane.
    fn skippable(&mut self, state: State, body: impl FnOnce(&mut Self, State) -> Outcome) -> Outcome {
        let (entered, first_waiting, scope) =
            (state.active, self.waiting.len(), self.vectoriser.out.open_scope());
        if self.vectoriser.out.constant(entered) == Some(0) {
            return Ok(None);
        }
        self.vectoriser.out.push(Kind::Skip, &[entered]);
        let mut end = body(self, state)?;
        self.vectoriser.out.push(Kind::Resume, &[]);
        self.vectoriser.out.close_scope(scope);
        // A mask from the body is unspecified if the jump was taken, but the lanes that leave must then be
        // none.
        for leaving in self.waiting[first_waiting..].iter_mut().map(|(_, state)| state).chain(&mut end) {
            leaving.active = self.vectoriser.and(leaving.active, entered);
        }
        Ok(end)
    }

    fn branch(
        &mut self,
        state: State,
        condition: Value,
        then: &[Stmt],
        otherwise: impl FnOnce(&mut Self, State) -> Outcome,
    ) -> Outcome {
        let (entered, first_waiting, start) = (state.active, self.waiting.len(), self.vectoriser.position());
        let taking = self.vectoriser.and(entered, condition);
        let taken = State { active: taking, ..state.clone() };
        let taken = self.skippable(taken, |this, state| this.statements(then, state))?;
        let others = State { active: self.vectoriser.and_not(entered, taking), ..state };
        let others = self.skippable(others, otherwise)?;
        // A branch that is too short to skip may need no mask of its own, if the condition alone selects the
        // results.
        let is_short = self.waiting.len() == first_waiting
            && self.vectoriser.position() < start + WORTH_SKIPPING as usize;
        let selector = if is_short { condition } else { taking };
        let end = others.into_iter().chain(taken).reduce(|others, taken| self.merge(selector, taken, others));
        Ok(self.with_entry_mask(end, entered, first_waiting))
    }

    fn switch(&mut self, state: State, selector: Value, cases: &[Case], default: &[Stmt]) -> Outcome {
        let Some((case, rest)) = cases.split_first() else { return self.statements(default, state) };
        let vectoriser = &mut *self.vectoriser;
        let condition = case.selectors.iter().fold(vectoriser.out.boolean(false), |any, &wanted| {
            let wanted = vectoriser.out.word(wanted);
            let matches = vectoriser.compare(ir::Op::Eq, Type::U32, selector, wanted);
            vectoriser.or(any, matches)
        });
        self.branch(state, condition, &case.body, |this, state| this.switch(state, selector, rest, default))
    }

    /// Writes out each iteration of a loop that all lanes leave together after a few, so that its counter is
    /// a constant. For any other loop it gives `None`, and leaves the code as it was.
    fn unrolled_loop(
        &mut self,
        label: Label,
        body: &[Stmt],
        entry: &State,
    ) -> Result<Option<Option<State>>, Error> {
        if self.vectoriser.rolled_loops.contains(&(self.id, label)) {
            return Ok(None);
        }
        let (start, scope) = (self.vectoriser.position(), self.vectoriser.out.open_scope());
        let (mut state, first_waiting) = (entry.clone(), self.waiting.len());
        for _ in 0..MAX_UNROLLED_ITERATIONS {
            let Some(next) = self.block(body, state, Jump::Continue(label))? else {
                let end = self.reconverge(None, Jump::Break(label), first_waiting);
                return Ok(Some(self.with_entry_mask(end, entry.active, first_waiting)));
            };
            let has_diverged = self.waiting.len() > first_waiting;
            if has_diverged || self.vectoriser.position() > start + MAX_UNROLLED_INSTRUCTIONS {
                break;
            }
            state = next;
        }
        self.vectoriser.rolled_loops.insert((self.id, label));
        self.vectoriser.out.code.instructions.truncate(start);
        self.vectoriser.out.close_scope(scope);
        self.waiting.truncate(first_waiting);
        Ok(None)
    }

    /// Writes a loop that repeats while any lane is in it. Lanes leave in different iterations, so each exit
    /// has loop variables in which the states of its lanes collect.
    fn rolled_loop(&mut self, label: Label, body: &[Stmt], entry: State) -> Outcome {
        let (assigned, first_waiting) = (self.assigned_in(body), self.waiting.len());
        let header = self.in_loop_variables(&entry, &assigned);
        self.carry(&header, &entry, &assigned);
        let (start, scope) = (self.vectoriser.position(), self.vectoriser.out.open_scope());
        let no_lanes = self.vectoriser.out.boolean(false);
        let next = self.block(body, header.clone(), Jump::Continue(label))?;

        let mut exits = Vec::new();
        for jump in BTreeSet::from_iter(self.waiting[first_waiting..].iter().map(|&(jump, _)| jump)) {
            let Some(leaving) = self.reconverge(None, jump, first_waiting) else { continue };
            let exit = self.in_loop_variables(&entry, &assigned);
            let collected = self.merge(leaving.active, leaving, exit.clone());
            self.carry(&exit, &collected, &assigned);
            exits.push((jump, exit));
        }
        self.carry(&header, &next.unwrap_or(State { active: no_lanes, ..header.clone() }), &assigned);
        self.vectoriser.out.push(Kind::Repeat, &[header.active]);
        self.vectoriser.out.close_scope(scope);

        // The exits are known only now, so the loop's start is inserted afterwards.
        let variables = exits.iter().map(|(_, exit)| exit).chain([&header]).flat_map(|state| {
            assigned.iter().filter_map(|&position| state.variables[position]).chain([state.active])
        });
        let loop_start = Instruction::new(Kind::Loop(variables.collect()), None, &[]);
        let clears =
            exits.iter().map(|(_, exit)| Instruction::new(Kind::Assign, Some(exit.active), &[no_lanes]));
        self.vectoriser.out.code.instructions.splice(start..start, clears.chain([loop_start]));
        self.waiting.extend(exits);
        let end = self.reconverge(None, Jump::Break(label), first_waiting);
        Ok(self.with_entry_mask(end, entry.active, first_waiting))
    }

    /// The positions of the variables that `body` may assign, which include the function's results.
    fn assigned_in(&self, body: &[Stmt]) -> BTreeSet<usize> {
        let mut assigned =
            BTreeSet::from_iter(self.classes.len() - self.function.results.len()..self.classes.len());
        walk(body, &mut |stmt| {
            for reg in stmt.assigned() {
                if let Binding::Variable(position) = self.bindings[reg.index()] {
                    assigned.insert(position);
                }
            }
        });
        assigned
    }

    /// `state`, with a new loop variable in place of its mask and of each variable that is `assigned`.
    fn in_loop_variables(&mut self, state: &State, assigned: &BTreeSet<usize>) -> State {
        let mut carried =
            State { active: self.vectoriser.mask_variable_within(state.active), ..state.clone() };
        for &position in assigned {
            let variable = self.vectoriser.out.code.add_value(self.classes[position], Origin::Variable);
            carried.variables[position] = Some(variable);
        }
        carried
    }

    /// Assigns the values of `from` to the loop variables of `to`, as if all at once.
    fn carry(&mut self, to: &State, from: &State, assigned: &BTreeSet<usize>) {
        let out = &mut self.vectoriser.out;
        let pairs =
            assigned.iter().filter_map(|&position| to.variables[position].zip(from.variables[position]));
        let mut pairs =
            Vec::from_iter(pairs.chain([(to.active, from.active)]).filter(|(to, from)| to != from));
        for (_, from) in &mut pairs {
            if out.code.origin(*from) == Origin::Variable {
                *from = out.pure(out.code.class(*from), Op::Copy, &[*from]);
            }
        }
        pairs.into_iter().for_each(|(variable, value)| out.assign(variable, value));
    }
}
