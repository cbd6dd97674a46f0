//! The GPU device, through wgpu.
//!
//! A launch [plans](plan) its bindings, gets a [pipeline](kernel) and [device copies](allocation) of its buffers,
//! and [binds](bind) them. It then [cuts](slices) its threads into submissions whose size follows the kernel's
//! [measured speed](pace), and the [queue] checks each when it has finished. A kernel whose threads may be long is
//! [suspended] instead.

mod accelerator;
mod allocation;
mod bind;
mod context;
mod failure;
mod interop;
mod kernel;
mod launch;
mod limits;
mod pace;
mod plan;
mod queue;
mod rounds;
mod slices;
mod suspended;
mod texture;

pub(crate) use kernel::Kernel;
pub(crate) use launch::{COMPILER_STACK, compile_aside};
pub use limits::Limits;
pub use pace::Pacer;
pub(crate) use slices::Slices;
pub(crate) use suspended::Spare;

use std::sync::{Arc, Mutex};

use raywarp_kernel::host::{Arguments, Mirror, Storage};

use crate::assignment::NVIDIA;
use crate::disk::Disk;
use crate::persistent::Room;
use crate::statistics::Ledger;
use crate::{DeviceInfo, Error, lock, mirror};
use allocation::Allocation;
use context::{Context, DeviceAndQueue};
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
        disk: Disk,
    ) -> Result<Self, Error> {
        let context = Context::open(adapter, info, limits, ledger, disk)?;
        Ok(Self { id, context, queue: Mutex::default() })
    }

    /// A GPU on a device that belongs to someone else.
    pub fn borrowing(device: DeviceAndQueue, info: &DeviceInfo, id: u64, ledger: Ledger, disk: Disk) -> Self {
        Self { id, context: Context::on(device, info, Limits::NONE, ledger, disk), queue: Mutex::default() }
    }

    pub fn is_borrowed(&self) -> bool {
        self.context.is_borrowed
    }

    /// The words of its copy of `storage`, even if a launch that wrote them has failed.
    pub fn salvage(&self, storage: &dyn Storage) -> Result<Vec<u32>, Error> {
        let mut words = Vec::new();
        if let Some(copy) = mirror::existing::<Allocation>(storage, self.id) {
            self.wait()?;
            copy.read(&mut |piece| words.extend_from_slice(piece))?;
        }
        Ok(words)
    }

    /// The fewest and the most lanes in a subgroup, if it has subgroups.
    pub fn subgroups(&self) -> Option<[u32; 2]> {
        self.context.features.subgroups
    }

    pub fn is_nvidia(&self) -> bool {
        self.context.device.adapter_info().vendor == NVIDIA
    }

    pub fn has_doubles(&self) -> bool {
        self.context.features.doubles
    }

    pub fn finish(&self) -> Result<(), Error> {
        let mut queue = lock(&self.queue);
        queue.wait_until(&self.context, 0)?;
        queue.failures.report()
    }

    /// Waits for every launch, and leaves their failures for whoever uses their results.
    pub fn wait(&self) -> Result<(), Error> {
        lock(&self.queue).wait_until(&self.context, 0)
    }

    /// The GPU's room for persistent threads, the words and the threads that a workgroup may have, and the workgroups
    /// in a row.
    pub fn capacity(&self) -> (Room, u32, u32, u32) {
        let Context { room, workgroup_words, largest_workgroup, limits, .. } = &self.context;
        (*room, *workgroup_words, *largest_workgroup, limits.groups_per_axis)
    }

    /// Tells this model of GPU, with its driver, from any other.
    pub fn identity(&self) -> &str {
        &self.context.identity
    }

    /// Its copy of `storage`, which can be read while a launch has the buffer itself.
    pub fn copy_of(self: &Arc<Self>, storage: &dyn Storage) -> Result<Arc<dyn Mirror>, Error> {
        Ok(Allocation::of(self, storage)?)
    }

    /// Whether it holds data of `arguments` that came from the host, and on which no launch has run.
    pub fn take_new_data(&self, arguments: &Arguments) -> bool {
        let copies =
            arguments.buffers.iter().filter_map(|argument| mirror::existing(argument.storage(), self.id));
        copies.filter(|copy: &Arc<Allocation>| copy.take_new_data()).count() > 0
    }

    pub fn has_subgroups(&self) -> bool {
        self.context.features.subgroups.is_some()
    }

    pub fn has_ray_queries(&self) -> bool {
        self.context.limits.ray_queries == Some(true)
    }

    pub fn destroy(&self) {
        self.context.destroy();
    }
}
