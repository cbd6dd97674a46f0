//! Which registers hold a value that is still needed where each piece of a function starts.

use std::collections::{BTreeMap, HashMap};

use super::split::Piece;
use crate::ir::{Function, Label, Op, Reg, Stmt, Type, Value, walk};

/// What the rest of a function does with a register's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    /// On every path it adds the integer, once, to the result with this position, and does nothing else with it.
    Summand(usize),
    Other,
}

/// The live registers.
pub(super) type Live = BTreeMap<Reg, Use>;

#[derive(Clone, Default, PartialEq)]
struct Facts {
    live: Live,
    /// Whether a path to a `Return` is known. If so, it ignores the registers that are not live.
    returns: bool,
}

impl Facts {
    fn read(&mut self, value: Value, how: Use) {
        if let Value::Reg(reg) = value {
            self.live.entry(reg).and_modify(|earlier| *earlier = Use::Other).or_insert(how);
        }
    }

    fn join(mut self, other: Self) -> Self {
        for (reg, how) in &mut self.live {
            if other.live.get(reg).map_or(other.returns, |theirs| theirs != how) {
                *how = Use::Other;
            }
        }
        for (reg, how) in other.live {
            self.live.entry(reg).or_insert(if self.returns { Use::Other } else { how });
        }
        self.returns |= other.returns;
        self
    }
}

/// Fills in [`Piece::live`]. The first piece starts with values in `inputs`, and in no other register.
pub(super) fn analyse(function: &Function, inputs: &[Reg], pieces: &mut [Piece]) {
    let mut analysis = Analysis { function, breaks: HashMap::new(), heads: HashMap::new(), changed: true };
    while std::mem::take(&mut analysis.changed) {
        for piece in pieces.iter().rev() {
            let facts = analysis.before(&piece.body, Facts::default());
            analysis.changed |= analysis.breaks.get(&piece.label) != Some(&facts);
            analysis.breaks.insert(piece.label, facts);
        }
    }

    // A register that one arm leaves unassigned seems live from the start, but holds nothing until it is assigned.
    let mut first_assigned = vec![usize::MAX; function.registers.len()];
    for (position, piece) in pieces.iter().enumerate().rev() {
        walk(&piece.body, &mut |stmt| {
            stmt.assigned().iter().for_each(|reg| first_assigned[reg.index()] = position)
        });
    }
    inputs.iter().for_each(|reg| first_assigned[reg.index()] = 0);
    let mut end_of_loops = None;
    for (position, piece) in pieces.iter_mut().enumerate().rev() {
        end_of_loops = end_of_loops.or(Some(position)).filter(|_| piece.depth > 0);
        piece.live = analysis.breaks.remove(&piece.label).unwrap_or_default().live;
        piece.live.retain(|reg, _| first_assigned[reg.index()] <= end_of_loops.unwrap_or(position));
    }
}

struct Analysis<'a> {
    function: &'a Function,
    /// What holds where a `Break` to each label goes.
    breaks: HashMap<Label, Facts>,
    /// What holds at the start of each loop. It grows from sweep to sweep, so nested loops cost no more sweeps
    /// than their depth.
    heads: HashMap<Label, Facts>,
    changed: bool,
}

impl Analysis<'_> {
    fn before(&mut self, body: &[Stmt], after: Facts) -> Facts {
        body.iter().rev().fold(after, |after, stmt| self.statement(stmt, after))
    }

    fn statement(&mut self, stmt: &Stmt, mut facts: Facts) -> Facts {
        match stmt {
            Stmt::Op { to, op, operands } => {
                if let Some(how) = facts.live.remove(to) {
                    let how = if matches!(op, Op::Copy | Op::Add) { how } else { Use::Other };
                    operands.iter().for_each(|&operand| facts.read(operand, how));
                }
                return facts;
            }
            Stmt::Return(values) => {
                facts = Facts { live: Live::new(), returns: true };
                for (position, &value) in values.iter().enumerate() {
                    let is_integer = matches!(self.function.type_of(value), Type::U32 | Type::I32);
                    facts.read(value, if is_integer { Use::Summand(position) } else { Use::Other });
                }
                return facts;
            }
            Stmt::Break(label) => facts = self.breaks.get(label).cloned().unwrap_or_default(),
            Stmt::Continue(label) => facts = self.heads.get(label).cloned().unwrap_or_default(),
            Stmt::Block { label, body } => {
                self.breaks.insert(*label, facts.clone());
                facts = self.before(body, facts);
            }
            Stmt::Loop { label, body, .. } => {
                self.breaks.insert(*label, facts);
                let head = self.heads.get(label).cloned().unwrap_or_default();
                facts = self.before(body, head);
                self.changed |= self.heads.insert(*label, facts.clone()).as_ref() != Some(&facts);
            }
            Stmt::If { .. } | Stmt::Switch { .. } => {
                let arms = stmt.bodies().map(|arm| self.before(arm, facts.clone()));
                facts = arms.reduce(Facts::join).unwrap_or_default();
            }
            _ => stmt.assigned().iter().for_each(|reg| _ = facts.live.remove(reg)),
        }
        stmt.operands().for_each(|&operand| facts.read(operand, Use::Other));
        facts
    }
}
