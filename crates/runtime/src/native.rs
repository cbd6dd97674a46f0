//! Runs the kernels that rustc compiled, on every core.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use raywarp_compiler::ir::Site;
use raywarp_kernel::host::{Dealer, Job};

use crate::{Error, Launch, lock};

/// How long a range should run: long enough to hide the dealing, short enough to cancel promptly.
const RANGE_TIME: Duration = Duration::from_millis(1);
/// The most that a worker's range grows over its last.
const GROWTH: f64 = 4.0;
/// A range is at most this fraction of a worker's share of what remains. So the last ranges are small,
/// and a costly stretch after a cheap one cannot all fall to one worker.
const SHARE: usize = 8;

/// The threads that have not been dealt.
struct Deck<'a> {
    dealer: Dealer<'a>,
    rest: Range<u32>,
    finished: u32,
    failure: Option<Error>,
}

impl<'a> Deck<'a> {
    fn deal(&mut self, wanted: u32, workers: usize) -> Option<(Job<'a>, u32)> {
        if self.rest.is_empty() || self.failure.is_some() {
            return None;
        }
        let count = wanted.min((self.rest.len() / (workers * SHARE)) as u32).max(1);
        let first = self.rest.start;
        self.rest.start += count;
        Some(((self.dealer)(first..first + count), count))
    }
}

/// Runs every thread of `launch`, on the calling thread and on rayon's pool.
pub(crate) fn run(kernel: &str, launch: &mut Launch, dealer: Dealer) -> Result<(), Error> {
    let workers = rayon::current_num_threads().min(launch.threads as usize);
    let deck = Mutex::new(Deck { dealer, rest: 0..launch.threads, finished: 0, failure: None });
    let work = |report: &mut dyn FnMut(u32) -> Result<(), Error>| {
        let mut next = lock(&deck).deal(1, workers);
        while let Some((job, count)) = next {
            let start = Instant::now();
            let outcome = catch(job).map_err(|site| Error::Panic { kernel: kernel.to_owned(), site });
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
            next = deck.deal((f64::from(count) * scale) as u32, workers);
        }
    };
    rayon::in_place_scope(|scope| {
        for _ in 1..workers {
            scope.spawn(|_| work(&mut |_| Ok(())));
        }
        work(&mut |finished| launch.report(finished));
    });
    lock(&deck).failure.take().map_or(Ok(()), Err)
}

thread_local! {
    static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
    static PANIC_PLACE: RefCell<Option<(String, u32, u32)>> = const { RefCell::new(None) };
}

/// Runs `job`, and turns a panic into its place and message.
///
/// Only a panic hook learns the place. Ours passes every panic outside a kernel on to the hook before it.
fn catch(job: Job) -> Result<(), Site> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(at) if IN_KERNEL.get() => PANIC_PLACE.set(Some((at.file().into(), at.line(), at.column()))),
            _ => previous(info),
        }));
    });

    let outer = IN_KERNEL.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(job));
    IN_KERNEL.set(outer);
    outcome.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let (file, line, column) = PANIC_PLACE.take().unwrap_or_else(|| ("<unknown>".into(), 0, 0));
        Site { file, line, column, message: text.unwrap_or("explicit panic").to_owned() }
    })
}
