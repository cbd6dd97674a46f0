//! Removes the instructions whose results nothing needs, and the skips that would save too little. Then joins stores.

use crate::code::{Code, Inst, Location, V};

/// Running fewer instructions than this for no lane costs less than a jump that is hard to predict.
pub const WORTH_SKIPPING: u32 = 48;

/// About how many machine instructions `inst` is.
fn cost(inst: &Inst) -> u32 {
    match inst {
        Inst::Row { lanes, .. } => 2 * lanes.len() as u32,
        Inst::Gather { .. }
        | Inst::Tickets { .. }
        | Inst::Scatter { .. }
        | Inst::Call { .. }
        | Inst::Loop(_) => WORTH_SKIPPING,
        _ => 1,
    }
}

struct Marks<'a> {
    insts: &'a [Inst],
    /// The instructions that assign each value.
    assignments: Vec<Vec<usize>>,
    is_needed: Vec<bool>,
}

impl Marks<'_> {
    fn keep(&mut self, position: usize) {
        let mut work = vec![position];
        while let Some(position) = work.pop() {
            if !std::mem::replace(&mut self.is_needed[position], true) {
                self.insts[position]
                    .sources()
                    .for_each(|V(source)| work.append(&mut self.assignments[source as usize]));
            }
        }
    }
}

/// Makes one store of those that continue each other.
fn join_stores(code: &mut Code) {
    code.insts.dedup_by(|next, last| match (last, next) {
        (Inst::Scatter { to, values, mask }, Inst::Scatter { to: next, values: more, mask: lanes })
            if mask == lanes
                && *next == (Location { displacement: to.displacement + values.len() as u32, ..*to }) =>
        {
            values.append(more);
            true
        }
        _ => false,
    });
}

pub fn prune(code: &mut Code) {
    let mut marks = Marks {
        insts: &code.insts,
        assignments: vec![Vec::new(); code.values.len()],
        is_needed: vec![false; code.insts.len()],
    };
    for (position, inst) in code.insts.iter().enumerate() {
        inst.result().into_iter().for_each(|V(result)| marks.assignments[result as usize].push(position));
    }
    for (position, inst) in code.insts.iter().enumerate() {
        let has_effect = match inst {
            Inst::Skip(_) | Inst::Resume => false,
            Inst::Tickets { .. } => true,
            _ => inst.result().is_none(),
        };
        if has_effect {
            marks.keep(position);
        }
    }
    let (mut open, mut total) = (Vec::new(), 0);
    for (position, inst) in code.insts.iter().enumerate() {
        match inst {
            Inst::Skip(_) => open.push((position, total)),
            Inst::Resume
                if let Some((start, _)) =
                    open.pop().filter(|(_, before)| total - before >= WORTH_SKIPPING) =>
            {
                marks.keep(start);
                marks.keep(position);
            }
            _ if marks.is_needed[position] => total += cost(inst),
            _ => {}
        }
    }
    let mut is_needed = marks.is_needed.into_iter();
    code.insts.retain(|_| is_needed.next() == Some(true));
    join_stores(code);
}
