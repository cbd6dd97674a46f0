//! List scheduling: fills the waits in each chain of dependent instructions with later ones that are
//! independent of it.
//!
//! An out-of-order processor does that too, but only among the next hundred or so instructions, and one hash
//! or one chain of divisions is that long.

use crate::backend::Target;
use crate::vector::{Code, Instruction, Kind, Operation, Slot, Value};

/// The most positions by which an instruction moves towards the start.
const WINDOW: usize = 256;

/// Reorders each run of instructions that has no jump, call or store in it.
pub(crate) fn schedule<O: Operation>(code: &mut Code<O>, target: Target, latency: fn(O) -> u32) {
    let mut model = IssueModel {
        code,
        target,
        latency,
        clock: 0,
        ready_at: code.table(0),
        reads_left: code.table(0),
        is_live: code.table(false),
        live_vectors: 0,
    };
    let mut order = Vec::with_capacity(code.instructions.len());
    for run in code.instructions.chunk_by(|a, b| can_move(a) && can_move(b)) {
        model.begin(run);
        let (mut rest, mut window) = (run.iter().enumerate().peekable(), Vec::new());
        loop {
            while let Some(next) = rest
                .next_if(|(position, _)| window.first().is_none_or(|(first, _)| position - first < WINDOW))
            {
                window.push(next);
            }
            let Some(chosen) = model.choose(&window) else { break };
            let (_, instruction) = window.remove(chosen);
            model.issue(instruction);
            order.push(instruction.clone());
        }
    }
    code.instructions = order;
}

/// Whether `instruction` can change places with others that can. A load may pass a check, since its offsets
/// are in range whether the check holds or not.
fn can_move<O: Operation>(instruction: &Instruction<O>) -> bool {
    match instruction.kind {
        Kind::Op(op) => !op.has_effect(),
        Kind::Read(_) | Kind::Write(Slot::Argument(_)) | Kind::Fail(_) => true,
        _ => false,
    }
}

/// Models a processor that issues one instruction at a time, in order, as soon as its operands are ready.
struct IssueModel<'a, O> {
    code: &'a Code<O>,
    target: Target,
    latency: fn(O) -> u32,
    /// The time at which the next instruction can issue.
    clock: u32,
    /// The time at which each value is ready, or `u32::MAX` until its instruction has issued.
    ready_at: Vec<u32>,
    /// The reads of each value that the current run has yet to make.
    reads_left: Vec<u32>,
    /// Whether each value takes a vector register, having been computed by the run, which will read it again.
    is_live: Vec<bool>,
    /// How many values are live in that sense.
    live_vectors: u32,
}

impl<O: Operation> IssueModel<'_, O> {
    fn begin(&mut self, run: &[Instruction<O>]) {
        for instruction in run {
            instruction.operands.iter().for_each(|operand| self.reads_left[operand.index()] += 1);
            instruction.result.iter().for_each(|result| self.ready_at[result.index()] = u32::MAX);
        }
    }

    fn issue_time(&self, instruction: &Instruction<O>) -> u32 {
        instruction.operands.iter().map(|operand| self.ready_at[operand.index()]).fold(self.clock, u32::max)
    }

    /// Whether `instruction` may issue before earlier ones. A check may not, so that the failure which is
    /// reported is the first. Once three quarters of the registers are taken, only an instruction that frees
    /// one may.
    fn may_overtake(&self, instruction: &Instruction<O>) -> bool {
        let is_last_read = |value: &Value| self.reads_left[value.index()] == 1 && self.is_live[value.index()];
        let has_room = 4 * self.live_vectors < 3 * u32::from(self.target.vector_registers);
        !matches!(instruction.kind, Kind::Fail(_))
            && (has_room || instruction.operands.iter().any(is_last_read))
    }

    /// The index in `window` of the instruction that can issue soonest. A tie goes to the earliest.
    fn choose(&self, window: &[(usize, &Instruction<O>)]) -> Option<usize> {
        let (mut soonest, mut chosen) = (self.issue_time(window.first()?.1), 0);
        for (index, (_, instruction)) in window.iter().enumerate().skip(1) {
            if soonest == self.clock {
                break;
            }
            let time = self.issue_time(instruction);
            if time < soonest && self.may_overtake(instruction) {
                (soonest, chosen) = (time, index);
            }
        }
        Some(chosen)
    }

    fn issue(&mut self, instruction: &Instruction<O>) {
        let time = if can_move(instruction) { self.issue_time(instruction) } else { self.clock };
        for operand in &instruction.operands {
            self.reads_left[operand.index()] -= 1;
            if self.reads_left[operand.index()] == 0 && std::mem::take(&mut self.is_live[operand.index()]) {
                self.live_vectors -= 1;
            }
        }
        if let Some(result) = instruction.result {
            let latency = if let Kind::Op(op) = instruction.kind { (self.latency)(op) } else { 0 };
            self.ready_at[result.index()] = time + latency;
            if self.reads_left[result.index()] > 0 && !self.target.uses_mask_register(self.code.class(result))
            {
                self.is_live[result.index()] = true;
                self.live_vectors += 1;
            }
        }
        self.clock = time + 1;
    }
}
