//! What a device has done so far.

use std::time::Duration;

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
