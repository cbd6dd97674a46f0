//! What a device has done so far.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use raywarp_compiler::ir::Site;
use raywarp_compiler::passes::Start;

use crate::{Schedule, lock};

/// A device's totals since it was opened. Call [`Device::finish`](crate::Device::finish) first to have
/// them cover every launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The submissions of kernel work to a GPU.
    pub submits: u64,
    /// The run time of the longest submission.
    pub longest_submission: Duration,
    /// The run time of all submissions.
    pub busy_time: Duration,
    /// The time during which it was compiling kernels, from their source to the driver's pipeline.
    pub compile_time: Duration,
    /// The bytes that buffers and tables now take on a GPU.
    pub device_bytes: u64,
    /// The most bytes that buffers and tables have taken on a GPU.
    pub peak_device_bytes: u64,
    /// The schedule in which a kernel that regroups last ran. It is never `Auto`.
    pub schedule: Option<Schedule>,
}

/// The time that a device has spent in one stage of a kernel's wavefront schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageTime {
    /// The kernel's name.
    pub kernel: String,
    /// The `regroup` after which the stage starts, or `None` for the stage that starts threads, and for the drain.
    pub start: Option<Site>,
    /// Whether it is the stage that runs a launch's last few threads to their ends.
    pub is_drain: bool,
    /// Its run time, with that of sorting its queue. It stays zero on a GPU that cannot time its own work.
    pub time: Duration,
}

#[derive(Debug, Default)]
struct Totals {
    statistics: Statistics,
    stages: Vec<StageTime>,
    /// How many host threads are compiling, and since when any has been.
    compiling: Option<(usize, Instant)>,
}

/// The statistics that the parts of one device add to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger(Arc<Mutex<Totals>>);

impl Ledger {
    pub fn read(&self) -> Statistics {
        lock(&self.0).statistics
    }

    pub fn stages(&self) -> Vec<StageTime> {
        lock(&self.0).stages.clone()
    }

    pub fn stage(&self, kernel: &str, start: &Start, time: Duration) {
        let (stages, is_drain) = (&mut lock(&self.0).stages, *start == Start::Drain);
        let start = if let Start::Regroup(site) = start { Some(site) } else { None };
        let is_same = |stage: &&mut StageTime| {
            (&*stage.kernel, stage.start.as_ref(), stage.is_drain) == (kernel, start, is_drain)
        };
        match stages.iter_mut().find(is_same) {
            Some(stage) => stage.time += time,
            None => {
                stages.push(StageTime { kernel: kernel.to_owned(), start: start.cloned(), is_drain, time })
            }
        }
    }

    pub fn scheduled(&self, schedule: Schedule) {
        lock(&self.0).statistics.schedule = Some(schedule);
    }

    /// Runs `compile`, and counts its time.
    pub fn compiling<T>(&self, compile: impl FnOnce() -> T) -> T {
        lock(&self.0).compiling.get_or_insert_with(|| (0, Instant::now())).0 += 1;
        let result = compile();
        let mut totals = lock(&self.0);
        let last = totals.compiling.take_if(|(threads, _)| {
            *threads -= 1;
            *threads == 0
        });
        totals.statistics.compile_time += last.map_or(Duration::ZERO, |(_, start)| start.elapsed());
        result
    }

    /// Counts a submission. Its time may be unknown.
    pub fn submission(&self, time: Option<Duration>) {
        let (totals, time) = (&mut lock(&self.0).statistics, time.unwrap_or_default());
        totals.submits += 1;
        totals.busy_time += time;
        totals.longest_submission = totals.longest_submission.max(time);
    }

    pub fn allocated(&self, bytes: u64) {
        let totals = &mut lock(&self.0).statistics;
        totals.device_bytes += bytes;
        totals.peak_device_bytes = totals.peak_device_bytes.max(totals.device_bytes);
    }

    pub fn freed(&self, bytes: u64) {
        lock(&self.0).statistics.device_bytes -= bytes;
    }
}
