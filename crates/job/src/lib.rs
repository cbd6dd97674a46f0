//! Time budgets, checkpoints and recovery, so that a long computation loses nothing. `docs/long-renders.md` describes
//! them for users.
//!
//! A [`Supervisor`] holds the user's [`Plan`]. It tells the computation when to stop and when to save its state, keeps
//! that state in a [checkpoint] under the computation's [`Identity`], and reopens a lost device. The path tracer and
//! the photon tracer both run under one.

pub mod checkpoint;
mod devices;
mod identity;
mod partial;
mod supervisor;

use std::path::PathBuf;

pub use devices::Devices;
pub use identity::{Digest, Identity};
pub use partial::is_partial_name;
pub use supervisor::{Ending, Event, Next, Plan, Supervisor};

/// Why a job could not start, or could not go on.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A checkpoint is unreadable, damaged, or of another job. It is left as it was.
    #[error("{}: cannot resume from this file: {reason}", path.display())]
    Checkpoint {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A file cannot be written, or another job is using it.
    #[error(transparent)]
    Output(#[from] raywarp_files::Error),
    /// The device failed, and reopening it did not help.
    #[error(transparent)]
    Device(#[from] raywarp_runtime::Error),
}
