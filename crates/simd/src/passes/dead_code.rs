//! Dead-code elimination: removes the instructions that no effect depends on, and the skips that would save
//! too little.

use smallvec::SmallVec;

use crate::vector::{Code, Instruction, Kind, Operation};

/// Running fewer instructions than this with no active lane costs less than a jump that is hard to predict.
pub(crate) const WORTH_SKIPPING: u32 = 48;

/// Removes dead instructions, and the skips that are left with nothing to jump over.
pub(crate) fn remove_dead_code<O: Operation>(code: &mut Code<O>) {
    remove_dead_code_and_short_skips(code, |_| WORTH_SKIPPING);
}

/// Removes dead instructions, and each skip over code whose `cost` is below [`WORTH_SKIPPING`].
pub(crate) fn remove_dead_code_and_short_skips<O: Operation>(code: &mut Code<O>, cost: impl Fn(O) -> u32) {
    let mut liveness = Liveness::new(code);
    for (position, instruction) in code.instructions.iter().enumerate() {
        let has_effect = match instruction.kind {
            Kind::Op(op) => op.has_effect(),
            Kind::Read(_) | Kind::Assign | Kind::Skip | Kind::Resume => false,
            Kind::Write(_) | Kind::Call(_) | Kind::Fail(_) | Kind::Loop(_) | Kind::Repeat => true,
        };
        if has_effect {
            liveness.keep(position);
        }
    }

    let (mut open_skips, mut total_cost) = (Vec::new(), 0);
    for (position, instruction) in code.instructions.iter().enumerate() {
        match instruction.kind {
            Kind::Skip => open_skips.push((position, total_cost)),
            Kind::Resume => {
                if let Some((skip, cost_before)) = open_skips.pop()
                    && total_cost - cost_before >= WORTH_SKIPPING
                {
                    liveness.keep(skip);
                    liveness.keep(position);
                }
            }
            _ if !liveness.is_live[position] => {}
            Kind::Op(op) => total_cost += cost(op),
            Kind::Call(_) | Kind::Loop(_) => total_cost += WORTH_SKIPPING,
            _ => total_cost += 1,
        }
    }
    let mut is_live = liveness.is_live.into_iter();
    code.instructions.retain(|_| is_live.next() == Some(true));
}

struct Liveness<'a, O> {
    instructions: &'a [Instruction<O>],
    /// The positions of the instructions that assign each value. They are removed when the value is found to
    /// be live.
    assignments: Vec<SmallVec<[usize; 2]>>,
    /// Whether the instruction at each position is kept.
    is_live: Vec<bool>,
    worklist: Vec<usize>,
}

impl<'a, O> Liveness<'a, O> {
    fn new(code: &'a Code<O>) -> Self {
        let (instructions, mut assignments) = (&code.instructions, code.table(SmallVec::new()));
        for (position, instruction) in instructions.iter().enumerate() {
            if let Some(result) = instruction.result {
                assignments[result.index()].push(position);
            }
        }
        Self { instructions, assignments, is_live: vec![false; instructions.len()], worklist: Vec::new() }
    }

    /// Keeps the instruction at `position`, and all that it depends on.
    fn keep(&mut self, position: usize) {
        self.worklist.push(position);
        while let Some(position) = self.worklist.pop() {
            if !std::mem::replace(&mut self.is_live[position], true) {
                for operand in &self.instructions[position].operands {
                    self.worklist.extend(self.assignments[operand.index()].drain(..));
                }
            }
        }
    }
}
