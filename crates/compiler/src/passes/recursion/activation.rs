//! A function's calls to itself, and what each has to keep for after it.

use std::collections::{BTreeSet, HashMap};

use crate::ir::{
    Access, Builder, Function, FunctionId, Label, Memory, Op, Reg, SiteId, Stmt, Type, Value, walk,
};
use crate::passes::bounds::own_cost;
use crate::passes::liveness::Live;
use crate::passes::split::Split;

/// A value is recomputed, and not saved, if that takes at most this many instructions. Saving it takes a store and a
/// load.
const RECOMPUTED_COST: u64 = 4;
/// The most instructions for recomputing a value, where the aim is to save nothing at all.
const RETRACED_COST: u64 = 128;

/// A call of the function to itself.
pub(super) struct Call {
    pub to: Vec<Reg>,
    pub arguments: Vec<Value>,
    /// The piece that it returns to, or `None` for a tail call.
    pub resume: Option<Label>,
    function: FunctionId,
    site: SiteId,
}

impl Call {
    pub fn statement(self) -> Stmt {
        Stmt::Call { to: self.to, function: self.function, arguments: self.arguments, site: self.site }
    }
}

/// What is known of a recursive function from before it was split.
pub(super) struct Activation {
    pub id: FunctionId,
    fixed: Vec<bool>,
    /// Whether each register is a parameter or is assigned anywhere.
    assigned: Vec<bool>,
}

impl Activation {
    pub fn new(id: FunctionId, function: &Function) -> Self {
        let mut assigned = vec![false; function.registers.len()];
        function.parameters.iter().for_each(|reg| assigned[reg.index()] = true);
        walk(&function.body, &mut |stmt| stmt.assigned().iter().for_each(|reg| assigned[reg.index()] = true));
        Self { id, fixed: function.fixed_registers(), assigned }
    }

    /// Whether `value` is a register that nothing assigns, so that any other value would do as well.
    pub fn is_unassigned(&self, value: Value) -> bool {
        matches!(value, Value::Reg(reg) if self.assigned.get(reg.index()) == Some(&false))
    }

    /// The call that ends a list of a piece, before its jump or return.
    fn ending_call(&self, list: &[Stmt]) -> Option<Call> {
        let [.., Stmt::Call { to, function, arguments, site }, last] = list else { return None };
        let resume = if let Stmt::Break(label) = last { Some(*label) } else { None };
        let call =
            || Call { to: to.clone(), arguments: arguments.clone(), resume, function: self.id, site: *site };
        (*function == self.id).then(call)
    }

    /// Removes the call that ends a list of a piece, and the jump or return after it.
    pub fn take_call(&self, list: &mut Vec<Stmt>) -> Option<Call> {
        self.ending_call(list).inspect(|_| list.truncate(list.len() - 2))
    }

    pub fn calls(&self, split: &Split) -> Vec<Call> {
        let mut calls = Vec::new();
        for piece in &split.pieces {
            calls.extend(self.ending_call(&piece.body));
            walk(&piece.body, &mut |stmt| {
                calls.extend(stmt.bodies().filter_map(|list| self.ending_call(list)))
            });
        }
        calls
    }
}

/// How the registers that are live after a call get their values back.
pub(super) struct Frame {
    /// The registers that are saved on the stack.
    pub saved: Vec<Reg>,
    /// The statements that recompute the other registers, once the saved ones are back.
    pub recomputed: Vec<Stmt>,
}

/// Chooses the [`Frame`] of each call.
pub(super) struct Frames<'a> {
    activation: &'a Activation,
    /// The statement that assigns each register that names one value, or `None` for such a parameter.
    definitions: HashMap<Reg, Option<Stmt>>,
    /// The parameters, with their positions, that every call passes on unchanged or with a constant added, such as a
    /// depth. Taking that constant off again gives the caller's value, so they are never saved.
    steady: Vec<(usize, Reg)>,
    /// The module's memories, if the aim is to save nothing. Values from read-only memories are then loaded again too.
    rereadable: Option<&'a [Memory]>,
}

impl<'a> Frames<'a> {
    pub fn new(activation: &'a Activation, parameters: &[Reg], split: &Split) -> Self {
        let mut assignments = HashMap::<Reg, Vec<Option<&Stmt>>>::new();
        assignments.extend(parameters.iter().map(|&reg| (reg, vec![None])));
        for piece in &split.pieces {
            walk(&piece.body, &mut |stmt| {
                stmt.assigned().iter().for_each(|&reg| assignments.entry(reg).or_default().push(Some(stmt)));
            });
        }
        let definitions = assignments.into_iter().filter_map(|(reg, statements)| match statements[..] {
            [only] if activation.fixed.get(reg.index()) == Some(&true) => Some((reg, only.cloned())),
            _ => None,
        });
        let mut frames =
            Self { activation, definitions: definitions.collect(), steady: Vec::new(), rereadable: None };

        let calls = activation.calls(split);
        let is_steady = |&(position, reg): &(usize, Reg)| {
            // Nothing runs after a tail call that could take a step back.
            let passes = |call: &Call| {
                frames
                    .step(reg, call.arguments[position])
                    .is_some_and(|step| step == 0 || call.resume.is_some())
            };
            frames.definitions.contains_key(&reg) && calls.iter().all(passes)
        };
        frames.steady = parameters.iter().copied().enumerate().filter(is_steady).collect();
        frames
    }

    /// Makes frames as small as they can be, even if saving a value would be quicker than computing it again.
    pub fn retracing(self, memories: &'a [Memory]) -> Self {
        Self { rereadable: Some(memories), ..self }
    }

    /// The constant by which `argument` exceeds `parameter`.
    fn step(&self, parameter: Reg, argument: Value) -> Option<u32> {
        if argument == parameter.into() || self.activation.is_unassigned(argument) {
            return Some(0);
        }
        let Value::Reg(argument) = argument else { return None };
        let Some(Stmt::Op { op, operands, .. }) = self.definitions.get(&argument)? else { return None };
        match (op, &operands[..]) {
            (_, &[base, Value::Const(ty, _)]) if base != parameter.into() || ty == Type::F32 => None,
            (Op::Add, &[_, Value::Const(_, step)]) => Some(step),
            (Op::Sub, &[_, Value::Const(_, step)]) => Some(step.wrapping_neg()),
            _ => None,
        }
    }

    /// The frame of `call`, after which `live` are needed.
    pub fn of(&self, code: &mut Builder, call: &Call, live: &Live) -> Frame {
        let mut recomputed = code.nested(|code| {
            for &(position, reg) in &self.steady {
                let step = self.step(reg, call.arguments[position]).unwrap_or(0);
                if step != 0 {
                    code.update(reg, Op::Sub, Value::Const(code.type_of(reg.into()), step));
                }
            }
        });
        let mut ready = BTreeSet::from_iter(self.steady.iter().map(|&(_, reg)| reg));
        let needed = BTreeSet::from_iter(
            live.keys().copied().filter(|reg| !call.to.contains(reg) && !ready.contains(reg)),
        );
        let is_at_hand =
            |reg| self.definitions.contains_key(&reg) && (needed.contains(&reg) || ready.contains(&reg));
        let budget = if self.rereadable.is_some() { RETRACED_COST } else { RECOMPUTED_COST };
        let (derived, saved): (Vec<Reg>, Vec<Reg>) =
            needed.iter().partition(|&&reg| self.cost(reg, &is_at_hand, budget).is_some());
        ready.extend(&saved);
        derived.into_iter().for_each(|reg| self.recompute(reg, &mut ready, &mut recomputed));
        Frame { saved, recomputed }
    }

    /// What is left of `budget` after computing `reg` from the registers that are at hand.
    fn cost(&self, reg: Reg, is_at_hand: &dyn Fn(Reg) -> bool, budget: u64) -> Option<u64> {
        let stmt = self.definitions.get(&reg)?.as_ref()?;
        let is_repeatable = match (stmt, self.rereadable) {
            (Stmt::Op { .. }, _) | (Stmt::Foreign { pure: true, .. }, Some(_)) => true,
            (Stmt::Load { from, .. }, Some(memories)) => {
                memories[from.memory.index()].kind.access() == Some(Access::Read)
            }
            _ => false,
        };
        (is_repeatable && stmt.assigned().iter().all(|reg| self.definitions.contains_key(reg)))
            .then_some(())?;
        let own = own_cost(stmt, self.rereadable.unwrap_or_default()).max(1);
        stmt.operands().try_fold(budget.checked_sub(own)?, |budget, operand| match *operand {
            Value::Reg(operand) if !is_at_hand(operand) => self.cost(operand, is_at_hand, budget),
            _ => Some(budget),
        })
    }

    fn recompute(&self, reg: Reg, ready: &mut BTreeSet<Reg>, out: &mut Vec<Stmt>) {
        let Some(Some(stmt)) = self.definitions.get(&reg).filter(|_| ready.insert(reg)) else { return };
        for operand in stmt.operands() {
            if let Value::Reg(operand) = *operand {
                self.recompute(operand, ready, out);
            }
        }
        out.push(stmt.clone());
    }
}
