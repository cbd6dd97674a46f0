//! Deals a launch's threads to every core, in ranges sized from measured time.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use raywarp_kernel::host::Watch;

use crate::{Error, Launch, lock};

/// How long a range should run: long enough to hide the dealing, short enough to cancel promptly.
const RANGE_TIME: Duration = Duration::from_millis(1);
/// The most that a worker's range grows over its last.
const GROWTH: f64 = 4.0;
/// A range is at most this fraction of a worker's share of what remains. So the last ranges are small,
/// and a costly stretch after a cheap one cannot all fall to one worker.
const SHARE: usize = 8;
/// The time between reports of progress.
const REPORT_TIME: Duration = Duration::from_millis(10);
/// A worker's stack has this many bytes beyond the limit, for the frames that follow the last check of the depth.
const STACK_MARGIN: usize = 16 << 20;

/// The threads that have not been dealt.
struct Queue<D> {
    dealer: D,
    workers: usize,
    /// The size of every range but the last is a multiple of this.
    gang: u32,
    rest: Range<u32>,
    finished: u32,
    failure: Option<Error>,
}

impl<J, D: FnMut(Range<u32>) -> J> Queue<D> {
    fn deal(&mut self, wanted: u32) -> Option<(J, u32)> {
        if self.rest.is_empty() || self.failure.is_some() {
            return None;
        }
        let count = wanted.min((self.rest.len() / (self.workers * SHARE)) as u32).max(1);
        let count = count.next_multiple_of(self.gang).min(self.rest.len() as u32);
        let first = self.rest.start;
        self.rest.start += count;
        Some(((self.dealer)(first..first + count), count))
    }

    /// Records the first failure, and stops the threads that are running.
    fn note(&mut self, outcome: Result<(), Error>, watch: &Watch) {
        if let Err(error) = outcome {
            self.failure.get_or_insert(error);
            watch.cancel();
        }
    }
}

/// Workers with room for `stack_limit`. A stack takes memory only as far as it has been used.
fn workers(stack_limit: usize) -> Result<Arc<ThreadPool>, Error> {
    static USUAL: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);
    let start = |limit: usize| {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("raywarp {index}"));
        let pool = builder.stack_size(limit.saturating_add(STACK_MARGIN)).build();
        pool.map(Arc::new).map_err(|_| Error::OutOfMemory { device: "cpu".to_owned() })
    };
    if stack_limit > Launch::STACK_LIMIT {
        return start(stack_limit);
    }
    let mut usual = lock(&USUAL);
    let pool = usual.take().map_or_else(|| start(Launch::STACK_LIMIT), Ok)?;
    Ok(usual.insert(pool).clone())
}

/// Runs every thread of `launch` on the workers, while the calling thread reports. `dealer` makes the job for each
/// range, in order, and `execute` runs it.
pub(crate) fn run<J>(
    launch: &mut Launch,
    watch: &Arc<Watch>,
    dealer: impl FnMut(Range<u32>) -> J + Send,
    execute: impl Fn(J) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    run_in_gangs(launch, watch, 1, dealer, execute)
}

/// Like [`run`], for threads that run `gang` at a time.
pub(crate) fn run_in_gangs<J>(
    launch: &mut Launch,
    watch: &Arc<Watch>,
    gang: u32,
    dealer: impl FnMut(Range<u32>) -> J + Send,
    execute: impl Fn(J) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    if launch.threads == 0 {
        return Ok(());
    }
    let (pool, stack_limit) = (workers(launch.stack_limit)?, launch.stack_limit);
    let workers = pool.current_num_threads().min(launch.threads as usize);
    let queue =
        Mutex::new(Queue { dealer, workers, gang, rest: 0..launch.threads, finished: 0, failure: None });
    let work = || {
        let mut next = lock(&queue).deal(1);
        while let Some((job, count)) = next {
            let start = Instant::now();
            let outcome = execute(job);
            let scale = RANGE_TIME.div_duration_f64(start.elapsed()).min(GROWTH);
            let mut queue = lock(&queue);
            queue.finished += count;
            queue.note(outcome, watch);
            next = queue.deal((f64::from(count) * scale) as u32);
        }
    };
    std::thread::scope(|scope| {
        // Nothing is sent: the channel closes when the last worker is done.
        let (working, done) = mpsc::channel::<()>();
        // The caller must not be the one to wait for the pool. If it belonged to a pool of its own, it would run
        // that pool's jobs meanwhile, and launches would nest until its stack overflowed.
        scope.spawn(|| {
            pool.scope(|scope| (0..workers).for_each(|_| scope.spawn(|_| watch.run(stack_limit, work))));
            drop(working);
        });
        let mut is_running = true;
        while is_running {
            is_running = done.recv_timeout(REPORT_TIME) == Err(RecvTimeoutError::Timeout);
            let finished =
                Some(lock(&queue)).filter(|queue| queue.failure.is_none()).map(|queue| queue.finished);
            let outcome = finished.map_or(Ok(()), |finished| launch.report(finished));
            lock(&queue).note(outcome, watch);
        }
    });
    lock(&queue).failure.take().map_or(Ok(()), Err)
}
