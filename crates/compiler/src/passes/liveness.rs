//! Liveness analysis: which registers hold a value that is still needed at the start of each region of a function.

use std::collections::{BTreeMap, HashMap};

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
    /// Whether a path to a `Return` is known. Such a path ignores the registers that are not in `live`.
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

/// Code that is entered by a `Break` to its label, and that ends in such jumps to other regions.
pub(super) struct Region<'a> {
    pub label: Label,
    pub body: &'a [Stmt],
    /// Whether a jump from a later region may lead back to this one.
    pub is_in_loop: bool,
}

/// The registers that are live at the start of each region. The first region starts with values in `inputs`, and in no
/// other register.
pub(super) fn analyse(function: &Function, inputs: &[Reg], regions: &[Region]) -> Vec<Live> {
    let mut analysis = Analysis { function, breaks: HashMap::new(), heads: HashMap::new(), changed: true };
    while std::mem::take(&mut analysis.changed) {
        for region in regions.iter().rev() {
            let facts = analysis.before(region.body, Facts::default());
            analysis.changed |= analysis.breaks.get(&region.label) != Some(&facts);
            analysis.breaks.insert(region.label, facts);
        }
    }

    // A register that one arm leaves unassigned seems live from the start, but holds nothing until it is assigned.
    let mut first_assigned = vec![usize::MAX; function.registers.len()];
    for (position, region) in regions.iter().enumerate().rev() {
        walk(region.body, &mut |stmt| {
            stmt.assigned().iter().for_each(|reg| first_assigned[reg.index()] = position)
        });
    }
    inputs.iter().for_each(|reg| first_assigned[reg.index()] = 0);
    let mut end_of_loops = None;
    let mut live = vec![Live::new(); regions.len()];
    for (position, region) in regions.iter().enumerate().rev() {
        end_of_loops = end_of_loops.or(Some(position)).filter(|_| region.is_in_loop);
        live[position] = analysis.breaks.remove(&region.label).unwrap_or_default().live;
        live[position].retain(|reg, _| first_assigned[reg.index()] <= end_of_loops.unwrap_or(position));
    }
    live
}

struct Analysis<'a> {
    function: &'a Function,
    /// The facts at the target of a `Break` to each label.
    breaks: HashMap<Label, Facts>,
    /// The facts at the start of each loop. They grow from sweep to sweep, so nested loops cost no more sweeps than
    /// their depth.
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
