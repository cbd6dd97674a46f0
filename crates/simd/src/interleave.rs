//! Fills the waits of each chain of instructions with later ones that do not depend on it.
//!
//! A processor does that too, but only among the next hundred or so, and a hash or a chain of divisions fills those.

use std::collections::HashSet;

use iced_x86::Mnemonic;

use crate::code::{Code, Inst, V};

/// The most places by which an instruction moves forwards.
const REACH: usize = 256;

/// The time until an instruction's result is there, in the times that starting one takes.
fn latency(inst: &Inst) -> u32 {
    let cycles = match inst {
        Inst::Pure(_, pure) => match pure.opcode.mnemonic() {
            Mnemonic::Vdivps | Mnemonic::Vdivpd | Mnemonic::Vsqrtps => 19,
            Mnemonic::Vpmulld => 10,
            Mnemonic::Vrsqrt14ps | Mnemonic::Vrndscaleps => 8,
            Mnemonic::Vpaddd
            | Mnemonic::Vpsubd
            | Mnemonic::Vpandd
            | Mnemonic::Vpord
            | Mnemonic::Vpxord
            | Mnemonic::Vpslld
            | Mnemonic::Vpsrld
            | Mnemonic::Vpternlogd
            | Mnemonic::Vpblendmd
            | Mnemonic::Kandw
            | Mnemonic::Kandnw
            | Mnemonic::Korw
            | Mnemonic::Knotw => 1,
            _ => 4,
        },
        Inst::Row { .. } | Inst::Gather { .. } => 30,
        _ => 0,
    };
    2 * cycles
}

/// Whether `inst` may change places with its like. Every load is within its memory, so one may pass a check.
fn can_move(inst: &Inst) -> bool {
    matches!(
        inst,
        Inst::Pure(..)
            | Inst::Row { .. }
            | Inst::Gather { .. }
            | Inst::Fetch { .. }
            | Inst::Input { .. }
            | Inst::Output { .. }
            | Inst::Fail { .. }
    )
}

/// A model of a processor that starts one instruction at a time, and waits for its sources.
struct Machine<'a> {
    code: &'a Code,
    clock: u32,
    /// When each value is there, or `u32::MAX` if that is not yet known.
    ready_at: Vec<u32>,
    /// The reads of each value that the current run has yet to make.
    reads: Vec<u32>,
    /// The vectors that the run has made and has yet to read.
    live: HashSet<V>,
}

impl Machine<'_> {
    fn begin(&mut self, run: &[Inst]) {
        run.iter().flat_map(Inst::sources).for_each(|V(source)| self.reads[source as usize] += 1);
        run.iter().filter_map(Inst::result).for_each(|V(result)| self.ready_at[result as usize] = u32::MAX);
    }

    fn start_of(&self, inst: &Inst) -> u32 {
        inst.sources().map(|V(source)| self.ready_at[source as usize]).fold(self.clock, u32::max)
    }

    /// Whether `inst` may pass others. The first check that fails must stay the first.
    fn may_pass(&self, inst: &Inst) -> bool {
        let is_last_read = |source: V| self.reads[source.0 as usize] == 1 && self.live.contains(&source);
        // With three quarters of the registers taken, it would need one that another must give up.
        let has_room = 2 * self.live.len() < 3 * self.code.set.lanes();
        !matches!(inst, Inst::Fail { .. }) && (has_room || inst.sources().any(is_last_read))
    }

    /// Of some instructions in their old order, the first of those that can start soonest.
    fn choose(&self, window: &[(usize, &Inst)]) -> Option<usize> {
        let mut best = (self.start_of(window.first()?.1), 0);
        for (slot, (_, inst)) in window.iter().enumerate().skip(1) {
            if best.0 == self.clock {
                break;
            } else if self.start_of(inst) < best.0 && self.may_pass(inst) {
                best = (self.start_of(inst), slot);
            }
        }
        Some(best.1)
    }

    fn start(&mut self, inst: &Inst) {
        let time = if can_move(inst) { self.start_of(inst) } else { self.clock };
        for source in inst.sources() {
            self.reads[source.0 as usize] -= 1;
            if self.reads[source.0 as usize] == 0 {
                self.live.remove(&source);
            }
        }
        if let Some(result) = inst.result() {
            self.ready_at[result.0 as usize] = time + latency(inst);
            self.live
                .extend((!self.code.is_bits(result) && self.reads[result.0 as usize] > 0).then_some(result));
        }
        self.clock = time + 1;
    }
}

/// Reorders each run of instructions that has no jump and no effect in it.
pub fn interleave(code: &mut Code) {
    let (zeros, mut order) = (vec![0; code.values.len()], Vec::with_capacity(code.insts.len()));
    let mut machine = Machine { code, clock: 0, ready_at: zeros.clone(), reads: zeros, live: HashSet::new() };
    for run in code.insts.chunk_by(|a, b| can_move(a) && can_move(b)) {
        machine.begin(run);
        let (mut rest, mut window) = (run.iter().enumerate().peekable(), Vec::<(usize, &Inst)>::new());
        loop {
            while let Some(next) =
                rest.next_if(|(place, _)| window.first().is_none_or(|(first, _)| place - first < REACH))
            {
                window.push(next);
            }
            let Some(slot) = machine.choose(&window) else { break };
            let (_, inst) = window.remove(slot);
            machine.start(inst);
            order.push(inst.clone());
        }
    }
    code.insts = order;
}
