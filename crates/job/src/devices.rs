//! Devices that open while other work goes on.

use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use raywarp_runtime::{Device, Error, Selector};

/// The devices of a job, which may still be opening. A GPU's driver takes as long to start as a large scene to load.
#[derive(Debug)]
pub struct Devices {
    opening: Option<JoinHandle<Result<Vec<Device>, Error>>>,
    open: Result<Vec<Device>, Error>,
    selector: Option<Selector>,
}

impl Devices {
    /// Starts to open what [`Device::open_all`] makes of `selector`.
    pub fn open(selector: &Selector) -> Self {
        let wanted = selector.clone();
        let opening = Some(thread::spawn(move || Device::open_all(&wanted)));
        Self { opening, open: Ok(Vec::new()), selector: Some(selector.clone()) }
    }

    /// Whether the choice was left to the program, which may then take the CPU instead.
    pub fn are_automatic(&self) -> bool {
        self.selector == Some(Selector::Auto)
    }

    /// Whether they are still opening, and will probably be GPUs.
    pub fn await_a_gpu(&self) -> bool {
        let is_slow = self.opening.as_ref().is_some_and(|thread| !thread.is_finished());
        is_slow && !matches!(self.selector, Some(Selector::Cpu | Selector::Name(_)))
    }

    /// Waits for them. There is at least one.
    pub fn wait(&mut self) -> Result<Vec<Device>, Error> {
        if let Some(thread) = self.opening.take() {
            self.open = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
        self.open.clone()
    }
}

impl From<Device> for Devices {
    fn from(device: Device) -> Self {
        Self::from_iter([device])
    }
}

impl FromIterator<Device> for Devices {
    fn from_iter<I: IntoIterator<Item = Device>>(devices: I) -> Self {
        let none = || Error::NoDevice { wanted: String::new(), available: Vec::new() };
        let open = Some(Vec::from_iter(devices)).filter(|devices| !devices.is_empty()).ok_or_else(none);
        Self { opening: None, open, selector: None }
    }
}

impl Drop for Devices {
    /// A process that exits while a driver is loading can crash.
    fn drop(&mut self) {
        drop(self.opening.take().map(JoinHandle::join));
    }
}
