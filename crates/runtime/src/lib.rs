//! Runs raywarp kernels on GPUs and on CPU threads.
//!
//! Open a [`Device`] and hand it a kernel's call; `docs/runtime.md` describes what happens then.

mod assignment;
mod cache;
mod device;
mod disk;
mod error;
mod gangs;
mod gpu;
mod interpret;
mod launch;
mod link;
mod mirror;
mod panic;
mod persistent;
mod print;
mod profile;
mod program;
mod schedule;
mod select;
mod statistics;
mod strict;
mod textures;
mod threads;
mod words;

pub use device::Device;
pub use error::Error;
pub use gpu::{Limits, Pacer};
pub use launch::Launch;
pub use link::{Linked, preload};
pub use profile::{Profile, Region};
pub use program::Program;
pub use raywarp_compiler::passes::{Arm, Thresholds};
pub use schedule::Schedule;
pub use select::{DeviceInfo, DeviceKind, Selector, devices};
pub use statistics::{StageTime, Statistics};
pub use wgpu;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, even after a panic in a caller's callback: none runs while guarded data is half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
