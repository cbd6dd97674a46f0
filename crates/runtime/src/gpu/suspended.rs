//! The GPU's side of a [suspended launch](crate::persistent).

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use raywarp_compiler::passes::{Control, StateHeader};
use raywarp_compiler::shader::Dispatch;
use raywarp_kernel::host::Arguments;

use super::allocation::Allocation;
use super::bind::Bound;
use super::context::Readback;
use super::queue::Ticket;
use super::slices::Slices;
use super::{Gpu, Kernel};
use crate::persistent::Host;
use crate::{Error, lock};

/// A state of more words than this is freed when its launch ends.
const KEPT_WORDS: u64 = 64 << 20;
const HEADER_BYTES: u64 = 4 * StateHeader::WORDS as u64;

/// The state of a kernel's persistent threads.
#[derive(Debug)]
pub(super) struct State {
    pub words: Arc<Allocation>,
    /// Where its header arrives on the host.
    readback: wgpu::Buffer,
}

/// The state that a device keeps between launches, since allocating one takes longer than a short launch.
#[derive(Debug, Default)]
pub(crate) struct Spare(Mutex<Option<State>>);

impl Spare {
    /// The spare state, or else a new one.
    pub(super) fn take(&self, gpu: &Arc<Gpu>) -> Result<State, Error> {
        let new = || {
            let readback = gpu.context.guard(|| Readback::buffer(&gpu.context, HEADER_BYTES))?;
            Ok(State { words: Arc::new(Allocation::new(gpu, StateHeader::WORDS as u64, 1)?), readback })
        };
        lock(&self.0).take().map_or_else(new, Ok)
    }

    pub(super) fn keep(&self, state: State) {
        *lock(&self.0) = Some(state).filter(|state| state.words.len() <= KEPT_WORDS);
    }
}

pub(super) struct Suspended<'a, 'b> {
    pub gpu: &'a Arc<Gpu>,
    pub kernel: &'a Kernel,
    pub arguments: &'a Arguments<'b>,
    pub ticket: &'a Arc<Ticket>,
    pub bound: &'a mut Bound,
    pub state: &'a mut State,
}

impl Host for Suspended<'_, '_> {
    fn reserve(&mut self, words: u32) -> Result<u32, Error> {
        if self.state.words.len() < words.into() {
            let (gpu, ticket) = (self.gpu, self.ticket);
            self.bound.unpack(&gpu.context)?;
            self.state.words = Arc::new(self.state.words.enlarged(words.into())?);
            let size = ticket.workgroup_size as u32;
            *self.bound = gpu.bind(&ticket.kernel, self.kernel, self.arguments, Some(self.state), size)?.0;
            gpu.warm_up(ticket, self.bound)?;
        }
        Ok(self.state.words.len() as u32)
    }

    fn dispatch(
        &mut self,
        count: u32,
        controls: [u32; Control::WORDS],
        header: &mut StateHeader,
    ) -> Result<Duration, Error> {
        let (context, ticket, state) = (&self.gpu.context, self.ticket, &self.state.words.pages[0]);
        self.bound.uniforms[Dispatch::WORDS + self.arguments.uniforms.len()..][..Control::WORDS]
            .copy_from_slice(&controls);
        let mut slices = Slices::new(count, ticket.workgroup_size as u32, context.limits.groups_per_axis);

        let mut queue = lock(&self.gpu.queue);
        queue.wait_until(context, 0)?;
        let start = Instant::now();
        context.guard(|| context.queue.write_buffer(state, 0, bytemuck::cast_slice(&header.0)))?;
        while slices.remaining() > 0 {
            let sample = lock(&ticket.pace).sample(count.into(), 1.0);
            queue.submit(context, ticket, self.bound, slices.take(u64::MAX), Some(sample))?;
        }
        let readback = Readback::submit(context, &self.state.readback, |encoder| {
            encoder.copy_buffer_to_buffer(state, 0, &self.state.readback, 0, HEADER_BYTES);
        })?;
        readback.read(context, |words| header.0.copy_from_slice(words))?;
        queue.wait_until(context, 0)?;
        ticket.own.report()?;
        let measured = ticket.nanoseconds.swap(0, Ordering::Relaxed);
        Ok(if measured > 0 { Duration::from_nanos(measured) } else { start.elapsed() })
    }
}
