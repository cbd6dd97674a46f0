//! What a device has done so far.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::lock;

/// A device's totals since it was opened. Call [`Device::finish`](crate::Device::finish) first to have
/// them cover every launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The submissions of kernel work to a GPU.
    pub submits: u64,
    /// The run time of the longest of them.
    pub longest_submission: Duration,
    /// The run time of all of them.
    pub busy_time: Duration,
    /// The time spent compiling kernels, from their source to the driver's pipeline.
    pub compile_time: Duration,
    /// The bytes that buffers and tables now take on a GPU.
    pub device_bytes: u64,
    /// The most that they have taken.
    pub peak_device_bytes: u64,
}

/// The statistics that the parts of one device add to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger(Arc<Mutex<Statistics>>);

impl Ledger {
    pub fn read(&self) -> Statistics {
        *lock(&self.0)
    }

    /// Runs `compile`, and counts its time.
    pub fn compiling<T>(&self, compile: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = compile();
        lock(&self.0).compile_time += start.elapsed();
        result
    }

    /// Counts a submission. Its time may be unknown.
    pub fn submission(&self, time: Option<Duration>) {
        let (mut totals, time) = (lock(&self.0), time.unwrap_or_default());
        totals.submits += 1;
        totals.busy_time += time;
        totals.longest_submission = totals.longest_submission.max(time);
    }

    pub fn allocated(&self, bytes: u64) {
        let mut totals = lock(&self.0);
        totals.device_bytes += bytes;
        totals.peak_device_bytes = totals.peak_device_bytes.max(totals.device_bytes);
    }

    pub fn freed(&self, bytes: u64) {
        lock(&self.0).device_bytes -= bytes;
    }
}
