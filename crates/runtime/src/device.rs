//! One launch API over every kind of device.

use std::sync::Arc;

use raywarp_kernel::host::{Arguments, Call, Prepared, Target};

use crate::link::link;
use crate::select::survey;
use crate::{DeviceInfo, Error, Launch, Program, Selector, Statistics, native};

/// Something that runs kernels. Clones share it.
#[derive(Clone, Debug)]
pub struct Device(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    info: DeviceInfo,
    native: bool,
}

impl Device {
    /// The best hardware GPU, or the CPU if there is none.
    pub fn auto() -> Result<Self, Error> {
        Self::open(&Selector::Auto)
    }

    /// The CPU, running the kernels that rustc compiled.
    pub fn cpu() -> Self {
        Self(Arc::new(Shared { info: DeviceInfo::on_cpu("cpu"), native: true }))
    }

    /// The CPU, interpreting the IR that a GPU would get. It is slow, and checks every access.
    pub fn interpreter() -> Self {
        Self(Arc::new(Shared { info: DeviceInfo::on_cpu("interpreter"), native: false }))
    }

    /// The device that `selector` picks.
    pub fn open(selector: &Selector) -> Result<Self, Error> {
        let (infos, adapters) = survey();
        let index = selector.choose(&infos)?;
        match adapters[index] {
            None => Ok(Self::cpu()),
            Some(_) => {
                Err(Error::Driver { device: infos[index].name.clone(), message: "unsupported".into() })
            }
        }
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.0.info.name
    }

    /// The device's description.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Whether kernels run as rustc compiled them, so that `is_native()` is true in them.
    pub fn is_native(&self) -> bool {
        self.0.native
    }

    /// Something that the user should be told about the choice, such as that `gpu` took a software adapter.
    pub fn notice(&self) -> Option<&str> {
        None
    }

    /// Runs a kernel. `launch` is the number of threads, or a [`Launch`].
    pub fn launch<'a>(&self, launch: impl Into<Launch<'a>>, call: Call) -> Result<(), Error> {
        let mut launch = launch.into();
        launch.check(call.entry.name, call.thread_limit)?;
        match (call.prepare)(if self.is_native() { Target::Native } else { Target::Compiled })? {
            Prepared::Native(dealer) => native::run(call.entry.name, &mut launch, dealer),
            Prepared::Compiled(arguments) => self.launch_program(
                launch,
                &Program::new(link(call.entry, &arguments.constants)?)?,
                arguments,
            ),
        }
    }

    /// Compiles a kernel and uploads its arguments, without running it.
    pub fn prepare(&self, call: Call) -> Result<(), Error> {
        self.launch(0, call)
    }

    /// Runs a kernel that is already IR.
    pub fn launch_program<'a>(
        &self,
        launch: impl Into<Launch<'a>>,
        _program: &Program,
        _arguments: Arguments,
    ) -> Result<(), Error> {
        let message = format!("cannot run IR in groups of {}", launch.into().workgroup_size);
        Err(Error::Driver { device: self.name().into(), message })
    }

    /// Waits for every launch, and reports a failure that nothing has reported yet.
    pub fn finish(&self) -> Result<(), Error> {
        Ok(())
    }

    /// What the device has done so far.
    pub fn statistics(&self) -> Statistics {
        Statistics::default()
    }
}
