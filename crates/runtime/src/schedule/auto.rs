//! Finds the quickest schedule from the work itself.
//!
//! Work starts in the single schedule. Once the job has proved or promises to be long, another thread compiles the
//! others. Each then runs a few parts against the clock, and the winner is kept on disk.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use super::Schedule;
use super::form::Settings;
use crate::disk::Key;
use crate::{Device, Pacer, Program, lock};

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

#[derive(Debug, Default)]
pub(super) struct Tuner {
    phase: Mutex<Phase>,
    /// Where the choice is kept.
    key: OnceLock<Key>,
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
    /// The schedule that a launch starts in. The first call looks on disk.
    pub fn favourite(&self, device: &Device, program: &Program, settings: Settings) -> Schedule {
        self.key.get_or_init(|| {
            let place =
                (device.gpu().map(|gpu| gpu.identity()), settings.workgroup_size, settings.short_threads);
            let key = Key::new("schedule", &(place, program.module().to_string()));
            let stored = device.disk().get(&key).and_then(|name| str::from_utf8(&name).ok()?.parse().ok());
            if let Some(schedule) = stored.filter(|&schedule| schedule != Schedule::Auto) {
                *lock(&self.phase) = Phase::Settled(schedule);
            }
            key
        });
        match *lock(&self.phase) {
            Phase::Settled(schedule) => schedule,
            _ => Schedule::Single,
        }
    }

    /// The schedule for the next part, and whether that is a trial, to be [recorded](Self::record).
    pub fn next(&self) -> (Schedule, bool) {
        let mut phase = lock(&self.phase);
        *phase = match std::mem::take(&mut *phase) {
            Phase::Compiling(thread) if thread.is_finished() => {
                let schedules = [Schedule::Single].into_iter().chain(thread.join().unwrap_or_default());
                Phase::Trying(
                    schedules.map(|schedule| Candidate { schedule, trials: 0, best: f64::MAX }).collect(),
                )
            }
            other => other,
        };
        match &*phase {
            Phase::Waiting | Phase::Compiling(_) => (Schedule::Single, false),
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
            let others = [Schedule::Sorted, Schedule::Wavefront].into_iter();
            let job = move || others.filter(|&schedule| compile(schedule, &stop)).collect();
            let thread = thread::Builder::new()
                .name("raywarp schedules".into())
                .stack_size(crate::gpu::COMPILER_STACK);
            *phase = thread.spawn(job).map_or(Phase::Settled(Schedule::Single), Phase::Compiling);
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
            self.key.get().inspect(|key| device.disk().put(key, winner.to_string().as_bytes()));
        }
    }
}

impl Drop for Tuner {
    /// A driver that is still compiling when the process ends may crash it.
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Phase::Compiling(thread) = std::mem::take(&mut *lock(&self.phase)) {
            drop(thread.join());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The trials that schedules of these speeds get, and the winner. A first trial takes three times as long.
    fn race(seconds: [f64; 3]) -> ([usize; 3], Schedule) {
        let mut candidates = [Schedule::Single, Schedule::Sorted, Schedule::Wavefront]
            .map(|schedule| Candidate { schedule, trials: 0, best: f64::MAX });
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
