//! The GPU device, through wgpu.
//!
//! A launch [plans](plan) its bindings, gets a [pipeline](kernel) and [device copies](allocation) of its buffers,
//! and [binds](bind) them. It then [cuts](slices) its threads into submissions whose size follows the kernel's
//! [measured speed](pace), and the [queue] checks each when it has finished. A kernel whose threads may be long is
//! [suspended] instead.

mod allocation;
mod bind;
mod context;
mod failure;
mod kernel;
mod launch;
mod limits;
mod pace;
mod plan;
mod queue;
mod slices;
mod suspended;

pub(crate) use kernel::Kernel;
pub use limits::Limits;
pub use pace::Pacer;
pub(crate) use suspended::Spare;

use std::sync::Mutex;

use crate::statistics::Ledger;
use crate::{DeviceInfo, Error, lock};
use context::Context;
use queue::Queue;

/// An open GPU. Its buffers keep it alive.
#[derive(Debug)]
pub(crate) struct Gpu {
    id: u64,
    context: Context,
    queue: Mutex<Queue>,
}

impl Gpu {
    pub fn open(
        adapter: &wgpu::Adapter,
        info: &DeviceInfo,
        limits: Limits,
        id: u64,
        ledger: Ledger,
    ) -> Result<Self, Error> {
        let context = Context::open(adapter, info, limits, ledger)?;
        Ok(Self { id, context, queue: Mutex::default() })
    }

    pub fn finish(&self) -> Result<(), Error> {
        let mut queue = lock(&self.queue);
        queue.wait_until(&self.context, 0)?;
        queue.failures.report()
    }

    pub fn destroy(&self) {
        self.context.destroy();
    }
}
