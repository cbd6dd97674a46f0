//! Runs long work without the interpreter's lock, and lets Ctrl-C or a callback stop it.

use std::ops::ControlFlow;
use std::process;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::failure::{DeviceError, Result};

/// The time between looks at the interpreter. Each may wait 5 ms for another thread to give up the lock.
const INTERVAL: Duration = Duration::from_millis(100);

/// Runs `work` while other Python threads run.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    /// The process that has the library's threads. A fork of it would wait for them for ever.
    static OWNER: OnceLock<u32> = OnceLock::new();
    if *OWNER.get_or_init(process::id) != process::id() {
        let advice =
            "raywarp cannot work in a fork of a process that has used it: start processes with \"spawn\"";
        return Err(DeviceError::new_err(advice).into());
    }
    py.detach(work)
}

/// Like [`detached`], for work that reports its progress. It raises what a signal's handler or `callback` has raised.
pub fn watched<T: Send>(
    py: Python,
    callback: Option<Py<PyAny>>,
    work: impl FnOnce(&mut Watch) -> Result<T> + Send,
) -> Result<T> {
    let mut watch = Watch { callback, last_look: Instant::now(), raised: None };
    let result = detached(py, || work(&mut watch));
    if let Some(exception) = watch.raised {
        return Err(exception.into());
    }
    let value = result?;
    watch.look(py, 1.0)?;
    Ok(value)
}

pub struct Watch {
    callback: Option<Py<PyAny>>,
    last_look: Instant,
    raised: Option<PyErr>,
}

impl Watch {
    /// Takes the part of the work that is done, and says whether to go on. Python runs its handlers of signals only
    /// on the main thread, so call this on the thread that started the work.
    pub fn report(&mut self, done: f64) -> ControlFlow<()> {
        if self.raised.is_none() && self.last_look.elapsed() >= INTERVAL {
            self.raised = Python::attach(|py| self.look(py, done)).err();
            self.last_look = Instant::now();
        }
        if self.raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn look(&self, py: Python, done: f64) -> PyResult<()> {
        py.check_signals()?;
        self.callback.iter().try_for_each(|callback| callback.call1(py, (done.min(1.0),)).map(drop))
    }
}
