//! Autotuning: finds the quickest schedule from the work itself.
//!
//! Work starts in the schedule that the code suggests. In a [`Search`], other threads compile other schedules, each
//! then runs a few parts against the clock, and the winner is kept on disk.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use raywarp_compiler::passes::{Gains, Regrouping, Thresholds};

use super::Schedule;
use super::form::Settings;
use super::plan::Plan;
use crate::disk::Key;
use crate::{Device, Pacer, Program, lock};

/// The gain that the code must promise for work to start in a schedule other than the single one.
const PROMISING: f64 = 3.0;
/// The seconds of work that repay the compiling and the trials.
const LONG_JOB: f64 = 2.0;
/// The seconds of work from which the time of the rest is predicted. The first submissions are too small to tell.
const ENOUGH_TO_PREDICT: f64 = 0.1;
/// A job repays an early search if it has as many threads as this many of that search's parts.
const EARLY_PARTS: u64 = 12;
/// A schedule that has twice taken this many times as long as another is not tried again.
const HOPELESS: f64 = 1.5;
/// The single schedule needs the least memory and compiling, so another must take at most this share of its time.
const MARGIN: f64 = 0.98;

/// Compiles a plan, unless it is told to stop. Gives its [normalised](Plan::normalised) form, if that can run.
pub(super) trait Compiler: Fn(Plan, &AtomicBool) -> Option<Plan> + Send + Sync + 'static {}
impl<C: Fn(Plan, &AtomicBool) -> Option<Plan> + Send + Sync + 'static> Compiler for C {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Search {
    /// Tries the sorted and the voted schedule, at the launch's own thresholds. Each needs no memory and one kernel. Those compile
    /// beside the first, so even a job of a tenth of a second gains.
    Early,
    /// Tries all schedules, once the job has proved or promises to be long.
    Full,
}

impl Search {
    /// The parts that each plan runs. Its best time counts, since its first part also allocates.
    fn trials(self) -> usize {
        if self == Self::Early { 2 } else { 3 }
    }

    /// What the disk holds once a plan has won this search.
    fn result(self, Plan { schedule, thresholds }: Plan) -> String {
        let Thresholds { refill, postpone } = thresholds;
        format!("{schedule} {refill} {postpone}{}", if self == Self::Early { " so far" } else { "" })
    }

    /// The search and the winner of a [result](Self::result).
    fn read(result: &[u8]) -> Option<(Self, Plan)> {
        let words = Vec::from_iter(str::from_utf8(result).ok()?.split(' '));
        let [schedule, refill, postpone, rest @ ..] = &words[..] else { return None };
        let thresholds = Thresholds { refill: refill.parse().ok()?, postpone: postpone.parse().ok()? };
        let search = if rest.is_empty() { Self::Full } else { Self::Early };
        Some((search, Plan { schedule: schedule.parse().ok()?, thresholds }))
    }
}

#[derive(Debug)]
pub(super) struct Tuner {
    state: Mutex<State>,
    /// The threads of a part in the early search, if the device has that search.
    early_trial: Option<u64>,
    /// Where the choice is kept.
    key: Option<Key>,
    stop: Arc<AtomicBool>,
}

#[derive(Debug)]
struct State {
    /// The plan outside trials.
    current: Plan,
    /// The last search to have begun.
    search: Option<Search>,
    phase: Phase,
}

#[derive(Debug, Default)]
enum Phase {
    #[default]
    Waiting,
    /// A thread for each set of plans that share their code. It returns those that can run.
    Compiling(Vec<JoinHandle<Vec<Plan>>>),
    Trying(Vec<Candidate>),
}

/// What to run next.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Choice {
    pub plan: Plan,
    /// Whether its time is to be [recorded](Tuner::record).
    pub is_trial: bool,
    /// The most threads that it should have.
    pub most: u64,
}

impl Choice {
    pub fn plain(plan: Plan) -> Self {
        Self { plan, is_trial: false, most: u64::MAX }
    }
}

#[derive(Debug)]
struct Candidate {
    plan: Plan,
    trials: usize,
    /// Its least seconds for a unit of work.
    best: f64,
}

/// A candidate for each of `plans` that repeats no earlier one.
fn candidates(plans: impl Iterator<Item = Plan>) -> Vec<Candidate> {
    plans.fold(Vec::new(), |mut all, plan| {
        let is_new = all.iter().all(|one: &Candidate| one.plan != plan);
        all.extend(is_new.then_some(Candidate { plan, trials: 0, best: f64::MAX }));
        all
    })
}

/// The candidate to try next, or else the winner as the error.
fn choose(search: Search, candidates: &[Candidate]) -> Result<Plan, Plan> {
    let score = |one: &Candidate| one.best * if one.plan.schedule == Schedule::Single { MARGIN } else { 1.0 };
    let quickest = candidates.iter().min_by(|a, b| score(a).total_cmp(&score(b)));
    let (winner, best) = quickest.map_or((Plan::usual(Schedule::Single), 0.0), |one| (one.plan, one.best));
    let is_open =
        |one: &&Candidate| one.trials < if one.best > HOPELESS * best { 2 } else { search.trials() };
    candidates.iter().filter(is_open).min_by_key(|one| one.trials).map(|one| one.plan).ok_or(winner)
}

fn guess(Gains { sorted, wavefront }: Gains) -> Schedule {
    if wavefront >= PROMISING {
        Schedule::Wavefront
    } else if sorted >= PROMISING {
        Schedule::Sorted
    } else {
        Schedule::Single
    }
}

impl Tuner {
    /// A tuner that starts from the last search on record.
    pub fn new(device: &Device, program: &Program, settings: Settings, regrouping: &Regrouping) -> Self {
        let key = device.gpu().filter(|_| device.disk().is_on()).map(|gpu| {
            let launch = (settings.workgroup_size, settings.short_threads);
            Key::new("schedule", &(gpu.identity(), launch, program.module().to_string()))
        });
        let record = key.as_ref().and_then(|key| Search::read(&device.disk().get(key)?));
        let guess =
            || Plan::usual(device.gpu().map_or(Schedule::Single, |_| guess(regrouping.likely_gains())));
        let (search, current) =
            record.map_or_else(|| (None, guess()), |(search, winner)| (Some(search), winner));
        let state = State { current, search, phase: Phase::Waiting }.into();
        Self { state, early_trial: settings.sizes.early_trial, key, stop: Arc::default() }
    }

    /// Settles on the single schedule, which needs the least of a device.
    pub fn give_up(&self) {
        self.stop.store(true, Ordering::Relaxed);
        let settled = State {
            current: Plan::usual(Schedule::Single),
            search: Some(Search::Full),
            phase: Phase::Waiting,
        };
        // A driver that is still compiling when the process ends may crash it, so this waits for the other threads.
        if let Phase::Compiling(threads) = std::mem::replace(&mut *lock(&self.state), settled).phase {
            threads.into_iter().for_each(|thread| drop(thread.join()));
        }
    }

    /// The choice for the next part of a launch that has this many `threads` left.
    pub fn next(&self, threads: u64) -> Choice {
        let State { current, search, phase } = &mut *lock(&self.state);
        *phase = match std::mem::take(phase) {
            Phase::Compiling(threads) if threads.iter().all(JoinHandle::is_finished) => {
                let able = threads.into_iter().flat_map(|thread| thread.join().unwrap_or_default());
                Phase::Trying(candidates([*current].into_iter().chain(able)))
            }
            other => other,
        };
        let (Some(search), Phase::Trying(candidates)) = (*search, phase) else {
            return Choice::plain(*current);
        };
        let plan = choose(search, candidates).unwrap_or_else(|winner| winner);
        match self.early_trial.filter(|_| search == Search::Early) {
            // The early search comes while a job's launches are still growing, and small parts are slow.
            Some(early_trial) if threads < early_trial => Choice::plain(*current),
            early_trial => Choice {
                plan,
                is_trial: true,
                most: early_trial.map_or(u64::MAX, |early_trial| 2 * early_trial),
            },
        }
    }

    /// Whether it may yet change the schedule, if `rest` work is to come.
    pub fn needs_parts(&self, pacer: &Pacer, rest: f64) -> bool {
        let (state, (seconds, work)) = (lock(&self.state), pacer.totals());
        let may_be_long = work == 0.0 || seconds * (1.0 + rest / work) >= LONG_JOB;
        !matches!(state.phase, Phase::Waiting) || state.search < Some(Search::Full) && may_be_long
    }

    /// Begins the early search, if this many `threads` are to come and are enough to repay it.
    pub fn expect<C: Compiler>(&self, threads: u64, thresholds: Thresholds, compiler: impl FnOnce() -> C) {
        if self.early_trial.is_some_and(|early_trial| threads >= EARLY_PARTS * early_trial) {
            let plans = [Schedule::Sorted, Schedule::Voted].map(|schedule| Plan { schedule, thresholds });
            self.begin(Search::Early, &plans, compiler);
        }
    }

    /// Begins the full search if the job is long: by what has been done, or by the `rest`.
    pub fn consider<C: Compiler>(&self, pacer: &Pacer, rest: f64, compiler: impl FnOnce() -> C) {
        let (seconds, work) = pacer.totals();
        if seconds >= ENOUGH_TO_PREDICT && seconds.max(seconds * rest / work) >= LONG_JOB {
            self.begin(Search::Full, &Vec::from_iter(Plan::all()), compiler);
        }
    }

    fn begin<C: Compiler>(&self, search: Search, plans: &[Plan], compiler: impl FnOnce() -> C) {
        let mut state = lock(&self.state);
        if state.search < Some(search) && !matches!(state.phase, Phase::Compiling(_)) {
            let shared = Arc::new((compiler(), self.stop.clone()));
            let start = |plans: &[Plan]| {
                let (plans, shared) = (plans.to_vec(), shared.clone());
                let job = move || plans.into_iter().filter_map(|plan| shared.0(plan, &shared.1)).collect();
                let thread = thread::Builder::new().name("raywarp schedules".into());
                thread.stack_size(crate::gpu::COMPILER_STACK).spawn(job).ok()
            };
            let sets = plans.chunk_by(|a, b| (a.schedule, a.votes()) == (b.schedule, b.votes()));
            (state.search, state.phase) = (Some(search), Phase::Compiling(sets.filter_map(start).collect()));
        }
    }

    /// Takes in a trial's seconds for a unit of work.
    pub fn record(&self, device: &Device, plan: Plan, seconds: f64) {
        let state = &mut *lock(&self.state);
        let (Some(search), Phase::Trying(candidates)) = (state.search, &mut state.phase) else { return };
        for candidate in candidates.iter_mut().filter(|candidate| candidate.plan == plan) {
            (candidate.trials, candidate.best) = (candidate.trials + 1, candidate.best.min(seconds));
        }
        if let Err(winner) = choose(search, candidates) {
            (state.current, state.phase) = (winner, Phase::Waiting);
            self.key.iter().for_each(|key| device.disk().put(key, search.result(winner).as_bytes()));
            lock(device.pool()).take_if(|_| winner.schedule != Schedule::Wavefront);
        }
    }
}

impl Drop for Tuner {
    fn drop(&mut self) {
        self.give_up();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The trials that each plan of a full search gets, and the winner. A first trial takes three times as long.
    fn search(can_vote: bool, seconds: impl Fn(Plan) -> f64) -> (Vec<usize>, Plan) {
        let mut candidates = candidates(Plan::all().map(|plan| plan.normalised(can_vote)));
        loop {
            let plan = match choose(Search::Full, &candidates) {
                Ok(plan) => plan,
                Err(winner) => return (candidates.iter().map(|one| one.trials).collect(), winner),
            };
            let one = candidates.iter_mut().find(|one| one.plan == plan).unwrap();
            one.best = one.best.min(seconds(plan) * if one.trials == 0 { 3.0 } else { 1.0 });
            one.trials += 1;
        }
    }

    #[test]
    fn an_early_search_needs_a_large_job_and_large_parts() {
        let state =
            State { current: Plan::usual(Schedule::Single), search: None, phase: Phase::Waiting }.into();
        let (tuner, device) =
            (Tuner { state, early_trial: Some(100), key: None, stop: Arc::default() }, Device::cpu());
        let compiler = || |plan: Plan, _: &AtomicBool| Some(plan.normalised(false));
        tuner.expect(100 * EARLY_PARTS - 1, Thresholds::USUAL, compiler);
        assert_eq!(lock(&tuner.state).search, None);
        tuner.expect(100 * EARLY_PARTS, Thresholds::USUAL, compiler);
        while !tuner.next(100).is_trial {
            thread::yield_now();
        }
        assert_eq!(tuner.next(99), Choice::plain(Plan::usual(Schedule::Single)));
        for (schedule, seconds) in [(Schedule::Single, 1.0), (Schedule::Sorted, 0.8)].repeat(2) {
            let plan = Plan::usual(schedule);
            assert_eq!(tuner.next(1000), Choice { plan, is_trial: true, most: 200 });
            tuner.record(&device, plan, seconds);
        }
        tuner.expect(u64::MAX, Thresholds::USUAL, compiler);
        assert_eq!(tuner.next(1000), Choice::plain(Plan::usual(Schedule::Sorted)));
        assert!(tuner.needs_parts(&Pacer::new(&device), 1e9), "the full search is yet to come");
    }

    #[test]
    fn the_quickest_wins_and_the_hopeless_drop_out() {
        for (seconds, trials, winner) in [
            ([1.0, 1.2, 0.9], [3, 3, 3], Schedule::Wavefront),
            ([1.0, 0.2, 4.0], [2, 3, 2], Schedule::Sorted),
            ([1.0, 0.99, 0.99], [3, 3, 3], Schedule::Single),
        ] {
            let found = search(false, |plan| seconds[plan.schedule as usize - 1]);
            assert_eq!(found, (trials.to_vec(), Plan::usual(winner)));
        }
    }

    #[test]
    fn thresholds_are_searched_where_lanes_vote() {
        let best = Plan { schedule: Schedule::Voted, thresholds: Thresholds { refill: 64, postpone: 0 } };
        let (trials, winner) = search(true, |plan| if plan == best { 0.8 } else { 1.0 });
        assert_eq!((trials.len(), winner), (11, best));
    }

    #[test]
    fn a_record_reads_back() {
        let plan = Plan { schedule: Schedule::Voted, thresholds: Thresholds { refill: 48, postpone: 0 } };
        for search in [Search::Early, Search::Full] {
            assert_eq!(Search::read(search.result(plan).as_bytes()), Some((search, plan)));
        }
        assert_eq!(Search::read(b"voted 48"), None);
    }
}
