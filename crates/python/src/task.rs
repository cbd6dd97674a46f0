//! Runs long work with the GIL released, and lets Ctrl-C or a callback stop it.

use std::ops::ControlFlow;
use std::process;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::failure::{DeviceError, Result};

/// The time between polls of the interpreter. Each may wait 5 ms for another thread to release the GIL.
const INTERVAL: Duration = Duration::from_millis(100);

/// Runs `work` while other Python threads run.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    /// The process that owns the library's threads. In a fork of it, waiting for them would deadlock.
    static OWNER: OnceLock<u32> = OnceLock::new();
    if *OWNER.get_or_init(process::id) != process::id() {
        let advice =
            "raywarp cannot work in a fork of a process that has used it: start processes with \"spawn\"";
        return Err(DeviceError::new_err(advice).into());
    }
    py.detach(work)
}

/// Like [`detached`], for work that reports its progress. An exception from a signal handler or `callback` is raised
/// again.
pub fn monitored<T: Send>(
    py: Python,
    callback: Option<Py<PyAny>>,
    work: impl FnOnce(&mut Monitor) -> Result<T> + Send,
) -> Result<T> {
    let mut monitor = Monitor { callback, last_poll: Instant::now(), raised: None };
    let result = detached(py, || work(&mut monitor));
    if let Some(exception) = monitor.raised {
        return Err(exception.into());
    }
    let value = result?;
    monitor.poll(py, 1.0)?;
    Ok(value)
}

/// Polls for signals, and calls the progress callback.
pub struct Monitor {
    callback: Option<Py<PyAny>>,
    last_poll: Instant,
    raised: Option<PyErr>,
}

impl Monitor {
    /// Reports the fraction of the work that is done, and returns whether to continue. Python runs signal handlers only
    /// on the main thread, so call this on the thread that started the work.
    pub fn report(&mut self, done: f64) -> ControlFlow<()> {
        if self.raised.is_none() && self.last_poll.elapsed() >= INTERVAL {
            self.raised = Python::attach(|py| self.poll(py, done)).err();
            self.last_poll = Instant::now();
        }
        if self.raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn poll(&self, py: Python, done: f64) -> PyResult<()> {
        py.check_signals()?;
        self.callback.iter().try_for_each(|callback| callback.call1(py, (done.min(1.0),)).map(drop))
    }
}
