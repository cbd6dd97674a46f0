//! Finds the quickest schedule from the work itself.
//!
//! Work starts in the schedule that the code suggests. Once the job has proved or promises to be long, another thread compiles the
//! others. Each then runs a few parts against the clock, and the winner is kept on disk.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use raywarp_compiler::passes::Regrouping;

use super::Schedule;
use super::form::Settings;
use crate::disk::Key;
use crate::{Device, Pacer, Program, lock};

/// The gain that the code must promise for work to start as a wavefront.
const PROMISING: f64 = 3.0;
/// The seconds of work that repay the compiling and the trials.
const LONG_JOB: f64 = 2.0;
/// The seconds of work from which the time of the rest is predicted. The first submissions are too small to tell.
const ENOUGH_TO_PREDICT: f64 = 0.1;
/// The parts that each schedule runs. Its best counts, since its first also allocates.
const TRIALS: usize = 3;
/// A schedule that has twice taken this many times as long as another is not tried again.
const HOPELESS: f64 = 1.5;
/// The single schedule needs the least memory and compiling, so another must take at most this share of its time.
const MARGIN: f64 = 0.98;

#[derive(Debug)]
pub(super) struct Tuner {
    /// The schedule until the trials.
    first: Schedule,
    phase: Mutex<Phase>,
    /// Where the choice is kept.
    key: Option<Key>,
    stop: Arc<AtomicBool>,
}

#[derive(Debug, Default)]
enum Phase {
    #[default]
    Waiting,
    /// The thread gives the schedules that can run.
    Compiling(JoinHandle<Vec<Schedule>>),
    Trying(Vec<Candidate>),
    Settled(Schedule),
}

#[derive(Debug)]
struct Candidate {
    schedule: Schedule,
    trials: usize,
    /// Its least seconds for a unit of work.
    best: f64,
}

/// The candidate whose turn it is, or else the winner.
fn choose(candidates: &[Candidate]) -> Result<Schedule, Schedule> {
    let score = |one: &Candidate| one.best * if one.schedule == Schedule::Single { MARGIN } else { 1.0 };
    let leader = candidates.iter().min_by(|a, b| score(a).total_cmp(&score(b)));
    let (leader, best) = leader.map_or((Schedule::Single, 0.0), |leader| (leader.schedule, leader.best));
    let is_open = |one: &&Candidate| one.trials < if one.best > HOPELESS * best { 2 } else { TRIALS };
    candidates.iter().filter(is_open).min_by_key(|one| one.trials).map(|one| one.schedule).ok_or(leader)
}

impl Tuner {
    /// A tuner that has settled at once if a choice is on record.
    pub fn new(device: &Device, program: &Program, settings: Settings, regrouping: &Regrouping) -> Self {
        let key = device.gpu().filter(|_| device.disk().is_on()).map(|gpu| {
            let launch = (settings.workgroup_size, settings.short_threads);
            Key::new("schedule", &(gpu.identity(), launch, program.module().to_string()))
        });
        let name = key.as_ref().and_then(|key| device.disk().get(key)).unwrap_or_default();
        let recorded = Schedule::CHOICES.into_iter().find(|schedule| schedule.to_string().as_bytes() == name);
        let is_promising = device.gpu().is_some() && regrouping.likely_gain() >= PROMISING;
        let first = if is_promising { Schedule::Wavefront } else { Schedule::Single };
        Self {
            first,
            phase: recorded.map_or(Phase::Waiting, Phase::Settled).into(),
            key,
            stop: Arc::default(),
        }
    }

    /// Settles on the single schedule, which needs the least of a device.
    pub fn give_up(&self) {
        self.end(Phase::Settled(Schedule::Single));
    }

    /// A driver that is still compiling when the process ends may crash it, so this waits for the other thread.
    fn end(&self, last: Phase) {
        self.stop.store(true, Ordering::Relaxed);
        let phase = std::mem::replace(&mut *lock(&self.phase), last);
        if let Phase::Compiling(thread) = phase {
            drop(thread.join());
        }
    }

    /// The schedule for the next part, and whether that is a trial, to be [recorded](Self::record).
    pub fn next(&self) -> (Schedule, bool) {
        let mut phase = lock(&self.phase);
        *phase = match std::mem::take(&mut *phase) {
            Phase::Compiling(thread) if thread.is_finished() => {
                let schedules = thread.join().unwrap_or_default().into_iter();
                Phase::Trying(
                    schedules.map(|schedule| Candidate { schedule, trials: 0, best: f64::MAX }).collect(),
                )
            }
            other => other,
        };
        match &*phase {
            Phase::Waiting | Phase::Compiling(_) => (self.first, false),
            Phase::Trying(candidates) => (choose(candidates).unwrap_or_else(|winner| winner), true),
            Phase::Settled(schedule) => (*schedule, false),
        }
    }

    /// Whether it may yet change the schedule, if `rest` work is to come.
    pub fn needs_parts(&self, pacer: &Pacer, rest: f64) -> bool {
        match *lock(&self.phase) {
            Phase::Waiting => {
                let (seconds, work) = pacer.totals();
                work == 0.0 || seconds * (1.0 + rest / work) >= LONG_JOB
            }
            Phase::Compiling(_) | Phase::Trying(_) => true,
            Phase::Settled(_) => false,
        }
    }

    /// Starts to compile the other schedules if the job is long: by what has been done, or by the `rest`.
    pub fn consider<C>(&self, pacer: &Pacer, rest: f64, compiler: impl FnOnce() -> C)
    where
        C: Fn(Schedule, &AtomicBool) -> bool + Send + 'static,
    {
        let (mut phase, (seconds, work)) = (lock(&self.phase), pacer.totals());
        let is_long = seconds >= ENOUGH_TO_PREDICT && seconds.max(seconds * rest / work) >= LONG_JOB;
        if matches!(*phase, Phase::Waiting) && is_long {
            let (compile, stop) = (compiler(), self.stop.clone());
            let job =
                move || Schedule::CHOICES.into_iter().filter(|&schedule| compile(schedule, &stop)).collect();
            let thread = thread::Builder::new()
                .name("raywarp schedules".into())
                .stack_size(crate::gpu::COMPILER_STACK);
            *phase = thread.spawn(job).map_or(Phase::Settled(self.first), Phase::Compiling);
        }
    }

    /// Takes in a trial's seconds for a unit of work.
    pub fn record(&self, device: &Device, schedule: Schedule, seconds: f64) {
        let mut phase = lock(&self.phase);
        let Phase::Trying(candidates) = &mut *phase else { return };
        for candidate in candidates.iter_mut().filter(|candidate| candidate.schedule == schedule) {
            (candidate.trials, candidate.best) = (candidate.trials + 1, candidate.best.min(seconds));
        }
        if let Err(winner) = choose(candidates) {
            *phase = Phase::Settled(winner);
            self.key.iter().for_each(|key| device.disk().put(key, winner.to_string().as_bytes()));
            lock(device.pool()).take_if(|_| winner != Schedule::Wavefront);
        }
    }
}

impl Drop for Tuner {
    fn drop(&mut self) {
        self.end(Phase::Waiting);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The trials that schedules of these speeds get, and the winner. A first trial takes three times as long.
    fn race(seconds: [f64; 3]) -> ([usize; 3], Schedule) {
        let mut candidates =
            Schedule::CHOICES.map(|schedule| Candidate { schedule, trials: 0, best: f64::MAX });
        loop {
            let position = match choose(&candidates) {
                Ok(schedule) => schedule as usize - 1,
                Err(winner) => return (candidates.map(|one| one.trials), winner),
            };
            let one = &mut candidates[position];
            one.best = one.best.min(seconds[position] * if one.trials == 0 { 3.0 } else { 1.0 });
            one.trials += 1;
        }
    }

    #[test]
    fn the_quickest_wins_and_the_hopeless_drop_out() {
        assert_eq!(race([1.0, 1.2, 0.9]), ([3, 3, 3], Schedule::Wavefront));
        assert_eq!(race([1.0, 0.2, 4.0]), ([2, 3, 2], Schedule::Sorted));
        assert_eq!(race([1.0, 0.99, 0.99]), ([3, 3, 3], Schedule::Single));
    }
}
