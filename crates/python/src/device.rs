//! Devices.

use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use raywarp::runtime;

use crate::failure::Result;
use crate::task::{Monitor, detached, monitored};

#[pyfunction]
pub fn devices(py: Python) -> Result<Vec<(String, String, String)>> {
    let devices = detached(py, || Ok(runtime::devices()))?;
    Ok(devices.into_iter().map(|device| (device.name, device.kind.to_string(), device.details)).collect())
}

#[pyclass(frozen, module = "raywarp._native")]
pub struct Device {
    device: runtime::Device,
    is_lost: AtomicBool,
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python, selector: &str) -> Result<Self> {
        let Ok(selector) = selector.parse();
        Ok(Self { device: detached(py, || Ok(runtime::Device::open(&selector)?))?, is_lost: false.into() })
    }

    #[getter]
    fn notice(&self) -> Option<&str> {
        self.device.notice()
    }

    #[getter]
    fn has_failed(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }
}

impl Device {
    /// Runs `work` as [`monitored`] does, and records whether the device was lost.
    pub fn run<T: Send>(
        &self,
        py: Python,
        progress: Option<Py<PyAny>>,
        work: impl FnOnce(&runtime::Device, &mut Monitor) -> Result<T> + Send,
    ) -> Result<T> {
        monitored(py, progress, |monitor| work(&self.device, monitor))
            .inspect_err(|failure| _ = self.is_lost.fetch_or(failure.is_device_lost, Ordering::Relaxed))
    }
}
