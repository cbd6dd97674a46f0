//! Devices that open while other work goes on.

use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use raywarp_runtime::{Device, Error, Limits, Selector};

/// The devices of a job, which may still be opening. A GPU's driver takes as long to start as a large scene to load.
#[derive(Debug)]
pub struct Devices {
    opening: Option<JoinHandle<Result<Vec<Device>, Error>>>,
    open: Result<Vec<Device>, Error>,
    /// Whether what is opening will probably be a GPU.
    expects_a_gpu: bool,
    may_take_the_cpu: bool,
}

impl Devices {
    /// Starts to open what [`Device::open_all`] makes of `selector`.
    pub fn open(selector: &Selector) -> Self {
        Self::open_with_limits(selector, Limits::NONE)
    }

    /// Like [`Self::open`], but each GPU behaves as if it offered no more than `limits`.
    pub fn open_with_limits(selector: &Selector, limits: Limits) -> Self {
        let wanted = selector.clone();
        let opening = Some(thread::spawn(move || Device::open_all_with_limits(&wanted, limits)));
        let expects_a_gpu = *selector != Selector::Cpu;
        Self { opening, open: Ok(Vec::new()), expects_a_gpu, may_take_the_cpu: *selector == Selector::Auto }
    }

    /// Lets a job take the CPU if it is too large for a GPU, as [`Selector::Auto`] does.
    #[must_use]
    pub fn or_cpu(mut self) -> Self {
        self.may_take_the_cpu = true;
        self
    }

    /// Whether a job may do that.
    pub fn may_take_the_cpu(&self) -> bool {
        self.may_take_the_cpu
    }

    /// Whether they are still opening, and will probably be GPUs.
    pub fn await_a_gpu(&self) -> bool {
        self.expects_a_gpu && self.opening.as_ref().is_some_and(|thread| !thread.is_finished())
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
        Self { opening: None, open, expects_a_gpu: false, may_take_the_cpu: false }
    }
}

impl Drop for Devices {
    /// A process that exits while a driver is loading can crash.
    fn drop(&mut self) {
        drop(self.opening.take().map(JoinHandle::join));
    }
}
