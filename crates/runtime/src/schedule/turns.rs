//! Runs a part in the single or the sorted schedule: one launch of lanes, which take threads from counters.

use raywarp_compiler::passes::{Part, Regrouping};
use raywarp_kernel::Buffer;
use raywarp_kernel::host::Argument;

use super::form::Turns;
use super::{Run, extended};
use crate::Error;
use crate::launch::Whole;

impl Run<'_, '_, '_> {
    pub(super) fn in_turns(&mut self, Turns { step, team }: &Turns) -> Result<(), Error> {
        let (threads, before, cost) = (self.threads(), self.before, self.launch.cost.unwrap_or(1.0));
        let (lanes, shares) = self.sizes.deal(*team, threads);
        let lanes = lanes.next_multiple_of(step.program.module().group_size.unwrap_or(1));
        [self.words[Part::Share as usize], self.words[Part::WholeShares as usize]] = shares;
        let teams = team.map_or(1, |team| lanes / team);
        let mut counters = Buffer::<u32>::zeroed(teams as usize * Regrouping::COUNTER_WORDS as usize);

        // Lanes that all share one counter end together, so between dispatches only that tells how far they are.
        let gpu = self.device.gpu();
        let watched = gpu.filter(|_| team.is_none() && !step.is_brief && self.launch.reports());
        let counter = watched.map(|gpu| gpu.copy_of(&counters)).transpose()?;
        let finished = move |ended: u32| {
            let mut done = (u64::from(threads) * u64::from(ended) / u64::from(lanes.max(1))) as u32;
            if let Some(counter) = &counter {
                // The launch itself reports a failure.
                let _ = counter.download(&mut |words| done = words[0].saturating_sub(lanes));
            }
            before.saturating_add(done.min(threads))
        };
        let mut launch = step.suit(self.launch.inner(lanes, finished));
        let whole = Whole { pacer: self.pacer.clone(), work: threads.into(), cost };
        launch.whole = (step.is_brief && gpu.is_some()).then_some(whole);
        let arguments = extended(self.arguments, &self.words, [Argument::Cells(&mut counters)]);
        self.device.run(&mut launch, &step.program, arguments)
    }
}
