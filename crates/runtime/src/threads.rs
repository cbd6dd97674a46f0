//! Deals a launch's threads to every core, in ranges sized from measured time.

use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::{Error, Launch, lock};

/// How long a range should run: long enough to hide the dealing, short enough to cancel promptly.
const RANGE_TIME: Duration = Duration::from_millis(1);
/// The most that a worker's range grows over its last.
const GROWTH: f64 = 4.0;
/// A range is at most this fraction of a worker's share of what remains. So the last ranges are small,
/// and a costly stretch after a cheap one cannot all fall to one worker.
const SHARE: usize = 8;

/// The threads that have not been dealt.
struct Deck<D> {
    dealer: D,
    workers: usize,
    rest: Range<u32>,
    finished: u32,
    failure: Option<Error>,
}

impl<J, D: FnMut(Range<u32>) -> J> Deck<D> {
    fn deal(&mut self, wanted: u32) -> Option<(J, u32)> {
        if self.rest.is_empty() || self.failure.is_some() {
            return None;
        }
        let count = wanted.min((self.rest.len() / (self.workers * SHARE)) as u32).max(1);
        let first = self.rest.start;
        self.rest.start += count;
        Some(((self.dealer)(first..first + count), count))
    }
}

/// Runs every thread of `launch`, on the calling thread and on rayon's pool. `dealer` makes the job for each
/// range, in order, and `execute` runs it.
pub(crate) fn run<J>(
    launch: &mut Launch,
    dealer: impl FnMut(Range<u32>) -> J + Send,
    execute: impl Fn(J) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let workers = rayon::current_num_threads().min(launch.threads as usize);
    let deck = Mutex::new(Deck { dealer, workers, rest: 0..launch.threads, finished: 0, failure: None });
    let first_job = || lock(&deck).deal(1);
    let work = |mut next: Option<(J, u32)>, report: &mut dyn FnMut(u32) -> Result<(), Error>| {
        while let Some((job, count)) = next {
            let start = Instant::now();
            let outcome = execute(job);
            let scale = RANGE_TIME.div_duration_f64(start.elapsed()).min(GROWTH);
            let outcome = outcome.and_then(|()| {
                let mut deck = lock(&deck);
                deck.finished += count;
                let finished = deck.finished;
                drop(deck);
                report(finished)
            });
            let mut deck = lock(&deck);
            deck.failure = deck.failure.take().or(outcome.err());
            next = deck.deal((f64::from(count) * scale) as u32);
        }
    };
    // The caller takes its first job before anyone else can, so it reports at least once.
    let own = first_job();
    rayon::in_place_scope(|scope| {
        for _ in 1..workers {
            scope.spawn(|_| work(first_job(), &mut |_| Ok(())));
        }
        work(own, &mut |finished| launch.report(finished));
    });
    lock(&deck).failure.take().map_or(Ok(()), Err)
}
