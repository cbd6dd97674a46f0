//! Devices that open while other work goes on.

use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use raywarp_runtime::{Device, Error, Limits, Selector};

/// A thread that opens devices.
type Opener = JoinHandle<Result<Vec<Device>, Error>>;

/// A machine without a GPU usually finds that out within this time. One with a GPU takes several times as long to open
/// it.
const TIME_TO_FIND_NO_GPU: Duration = Duration::from_millis(60);

/// The devices of a job, which may not be open yet. A GPU's driver takes as long to start as a large scene to build.
#[derive(Debug)]
pub struct Devices {
    /// The devices that are to be opened, until opening starts.
    wanted: Option<(Selector, Limits)>,
    /// The thread that opens them, and when it started.
    opening: Option<(Opener, Instant)>,
    open: Result<Vec<Device>, Error>,
    /// Whether the devices that are not open yet may include a GPU.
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
        let mut devices = Self::on_demand(selector, limits);
        devices.start();
        devices
    }

    /// Like [`Self::open_with_limits`], but no driver is loaded until the job has checked its input.
    pub fn on_demand(selector: &Selector, limits: Limits) -> Self {
        Self {
            wanted: Some((selector.clone(), limits)),
            opening: None,
            open: Ok(Vec::new()),
            expects_a_gpu: *selector != Selector::Cpu,
            may_take_the_cpu: *selector == Selector::Auto,
        }
    }

    /// Starts to open the devices, unless that has been done.
    pub fn start(&mut self) {
        if let Some((selector, limits)) = self.wanted.take() {
            let thread = thread::spawn(move || Device::open_all_with_limits(&selector, limits));
            self.opening = Some((thread, Instant::now()));
        }
    }

    /// Lets a job fall back to the CPU if it is too large for a GPU, as [`Selector::Auto`] does.
    #[must_use]
    pub fn or_cpu(mut self) -> Self {
        self.may_take_the_cpu = true;
        self
    }

    /// Whether a job may fall back to the CPU.
    pub fn may_take_the_cpu(&self) -> bool {
        self.may_take_the_cpu
    }

    /// Whether the devices are not open yet, and will probably be GPUs. If they have just started to open, this waits a
    /// moment to see whether they finish.
    pub fn await_a_gpu(&self) -> bool {
        let Some((thread, start)) = self.opening.as_ref().filter(|_| self.expects_a_gpu) else {
            return self.expects_a_gpu && self.wanted.is_some();
        };
        while !thread.is_finished() && start.elapsed() < TIME_TO_FIND_NO_GPU {
            thread::sleep(Duration::from_millis(1));
        }
        !thread.is_finished()
    }

    /// Waits for the devices to open. There is at least one.
    pub fn wait(&mut self) -> Result<Vec<Device>, Error> {
        self.start();
        if let Some((thread, _)) = self.opening.take() {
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
        Self { wanted: None, opening: None, open, expects_a_gpu: false, may_take_the_cpu: false }
    }
}

impl Drop for Devices {
    /// Waits for the opening thread, since a process that exits while a driver is loading can crash.
    fn drop(&mut self) {
        drop(self.opening.take().map(|(thread, _)| thread.join()));
    }
}
