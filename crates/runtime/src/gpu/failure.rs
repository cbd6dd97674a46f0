//! Failures that come to light after their launch has returned.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::Error;

#[derive(Debug)]
pub(super) struct Failure {
    error: Error,
    reported: AtomicBool,
}

/// Marks a launch as failed, or a buffer as written by a launch that failed. It is set once, for good.
#[derive(Clone, Debug, Default)]
pub(super) struct Taint(Arc<OnceLock<Arc<Failure>>>);

impl Taint {
    pub fn get(&self) -> Option<Arc<Failure>> {
        self.0.get().cloned()
    }

    pub fn set(&self, failure: &Arc<Failure>) {
        self.0.get_or_init(|| failure.clone());
    }

    /// The error, for the user.
    pub fn report(&self) -> Result<(), Error> {
        let Some(failure) = self.0.get() else { return Ok(()) };
        failure.reported.store(true, Ordering::Relaxed);
        Err(failure.error.clone())
    }
}

/// A device's failures that the user may not have seen.
#[derive(Debug, Default)]
pub(super) struct Failures(Vec<Arc<Failure>>);

impl Failures {
    pub fn add(&mut self, error: Error) -> Arc<Failure> {
        let failure = Arc::new(Failure { error, reported: AtomicBool::new(false) });
        self.0.retain(|failure| !failure.reported.load(Ordering::Relaxed));
        self.0.push(failure.clone());
        failure
    }

    /// Returns the first failure that has not been reported, and forgets them all.
    pub fn report(&mut self) -> Result<(), Error> {
        let unseen = self.0.drain(..).find(|failure| !failure.reported.load(Ordering::Relaxed));
        unseen.map_or(Ok(()), |failure| Err(failure.error.clone()))
    }
}
