//! Runs a part in the single or the sorted schedule: one launch of persistent threads, which take the kernel's threads
//! from work counters.

use raywarp_compiler::passes::{Part, Regrouping};
use raywarp_kernel::Buffer;
use raywarp_kernel::host::Argument;

use super::form::Turns;
use super::{Run, extended};
use crate::Error;
use crate::launch::Whole;

impl Run<'_, '_, '_> {
    pub(super) fn in_turns(&mut self, Turns { step, per_counter }: &Turns) -> Result<(), Error> {
        let (threads, before, cost) = (self.threads(), self.before, self.launch.cost.unwrap_or(1.0));
        let (persistent_threads, shares) = self.sizes.deal(*per_counter, threads);
        let persistent_threads =
            persistent_threads.next_multiple_of(step.program.module().workgroup_size.unwrap_or(1));
        [self.words[Part::Share as usize], self.words[Part::WholeShares as usize]] = shares;
        let counter_count = per_counter.map_or(1, |per_counter| persistent_threads / per_counter);
        let mut counters = Buffer::<u32>::zeroed(counter_count as usize * Regrouping::COUNTER_WORDS as usize);
        // Only the sorted schedule has workgroups, and moves its threads.
        let mut frames = step.program.module().workgroup_size.and_then(|_| self.frames(persistent_threads));

        // Persistent threads that all share one counter end together, so between dispatches only the counter tells how
        // far they are.
        let gpu = self.device.gpu();
        let watched = gpu.filter(|_| per_counter.is_none() && !step.is_brief && self.launch.reports());
        let counter = watched.map(|gpu| gpu.copy_of(&counters)).transpose()?;
        let finished = move |ended: u32| {
            let mut done =
                (u64::from(threads) * u64::from(ended) / u64::from(persistent_threads.max(1))) as u32;
            if let Some(counter) = &counter {
                // The launch itself reports a failure.
                let _ = counter.download(&mut |words| done = words[0].saturating_sub(persistent_threads));
            }
            before.saturating_add(done.min(threads))
        };
        let mut launch = step.suit(self.launch.inner(persistent_threads, finished));
        let whole = Whole { pacer: self.pacer.clone(), work: threads.into(), cost };
        launch.whole = (step.is_brief && gpu.is_some()).then_some(whole);
        let more = frames.iter_mut().chain([&mut counters]).map(|buffer| Argument::Cells(buffer));
        let arguments = extended(self.arguments, &self.words, more);
        self.device.run(&mut launch, &step.program, arguments)
    }
}
