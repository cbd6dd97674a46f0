//! The submissions in flight. Each is checked and timed when it has finished.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use raywarp_compiler::shader::{Dispatch, Shader, Status};
use wgpu::BufferUsages;

use super::bind::Bound;
use super::context::{Context, Readback};
use super::failure::{Failures, Taint};
use super::pace::{Pace, Sample};
use crate::{Error, lock};

/// The bytes of one pass's two timestamps.
const TIMESTAMP_BYTES: u64 = 16;

/// What a launch leaves with its submissions, which may outlive it.
#[derive(Debug)]
pub(super) struct Ticket {
    pub kernel: String,
    pub shader: Arc<Shader>,
    pub pace: Arc<Mutex<Pace>>,
    pub workgroup_size: u64,
    /// The taints of every buffer that the launch uses.
    pub inputs: Vec<Taint>,
    /// The taints of the buffers that the launch writes.
    pub outputs: Vec<Taint>,
    pub own: Taint,
    /// The threads that have finished, in whole workgroups.
    pub finished: AtomicU64,
    /// The measured time of its submissions.
    pub nanoseconds: AtomicU64,
}

/// Where a submission's status arrives, and then the timestamps of its passes.
#[derive(Debug)]
pub(super) struct Mailbox {
    pub readback: wgpu::Buffer,
    /// The queries, and the buffer that they are resolved into.
    timer: Option<(wgpu::QuerySet, wgpu::Buffer)>,
}

impl Mailbox {
    /// Makes a mailbox. Call it within [`Context::guard`].
    pub fn new(context: &Context, status_words: u64, passes: u32) -> Self {
        let bytes = TIMESTAMP_BYTES * u64::from(passes);
        let timer = context.limits.timestamps.then(|| {
            let queries =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 * passes };
            let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
            (context.device.create_query_set(&queries), context.buffer("timestamps", bytes, usage))
        });
        Self { readback: Readback::buffer(context, 4 * status_words + bytes), timer }
    }

    /// Begins the pass with this number.
    pub fn pass<'a>(&self, encoder: &'a mut wgpu::CommandEncoder, number: u32) -> wgpu::ComputePass<'a> {
        let timestamp_writes = self.timer.as_ref().map(|(query_set, _)| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(2 * number),
            end_of_pass_write_index: Some(2 * number + 1),
        });
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes })
    }

    /// Ends a submission: copies in the buffers that make up its status, and the timestamps of its `passes`.
    pub fn collect<'a>(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        status: impl IntoIterator<Item = &'a wgpu::Buffer>,
        passes: u32,
    ) {
        let end = status.into_iter().fold(0, |offset, buffer| {
            encoder.copy_buffer_to_buffer(buffer, 0, &self.readback, offset, buffer.size());
            offset + buffer.size()
        });
        if let Some((queries, resolved)) = &self.timer {
            encoder.resolve_query_set(queries, 0..2 * passes, resolved, 0);
            encoder.copy_buffer_to_buffer(
                resolved,
                0,
                &self.readback,
                end,
                TIMESTAMP_BYTES * u64::from(passes),
            );
        }
    }
}

#[derive(Debug)]
struct Flight {
    ticket: Arc<Ticket>,
    mailbox: Mailbox,
    readback: Readback,
    threads: u64,
    invocations: u64,
    /// What the submission held, or `None` if it only warms the pipeline up.
    sample: Option<Sample>,
    submitted: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    /// The submissions in flight, oldest first.
    flights: VecDeque<Flight>,
    spare: Vec<Mailbox>,
    pub failures: Failures,
    /// When the last submission ended, by the GPU's clock and as the host saw it.
    last_tick: u64,
    last_seen: Option<Instant>,
}

impl Queue {
    pub fn in_flight(&self) -> usize {
        self.flights.len()
    }

    pub fn submit(
        &mut self,
        context: &Context,
        ticket: &Arc<Ticket>,
        bound: &mut Bound,
        dispatch: Dispatch,
        sample: Option<Sample>,
    ) -> Result<(), Error> {
        let mailbox = self
            .spare
            .pop()
            .map_or_else(|| context.guard(|| Mailbox::new(context, Status::WORDS as u64, 1)), Ok)?;
        let rows = dispatch.slots.div_ceil(dispatch.row).max(1);
        bound.uniforms[..Dispatch::WORDS].copy_from_slice(&dispatch.words());

        let submitted = Instant::now();
        let readback = Readback::submit(context, &mailbox.readback, |encoder| {
            // A mailbox's last status must not pass for this one if the work is killed before the copy.
            encoder.clear_buffer(&mailbox.readback, 0, None);
            bound.begin(context, encoder);
            let mut pass = mailbox.pass(encoder, 0);
            bound.set(&mut pass);
            pass.dispatch_workgroups(dispatch.row, rows, 1);
            drop(pass);
            mailbox.collect(encoder, [&bound.pipeline.status], 1);
        })?;

        let threads = u64::from(dispatch.slots) * ticket.workgroup_size;
        let invocations = u64::from(dispatch.row) * u64::from(rows) * ticket.workgroup_size;
        self.flights.push_back(Flight {
            ticket: ticket.clone(),
            mailbox,
            readback,
            threads,
            invocations,
            sample,
            submitted,
        });
        Ok(())
    }

    /// Retires the submissions that have finished, then waits until at most `most` are in flight.
    pub fn wait_until(&mut self, context: &Context, most: usize) -> Result<(), Error> {
        context.poll(wgpu::PollType::Poll)?;
        let arrived =
            self.flights.iter_mut().map_while(|flight| flight.readback.has_arrived().then_some(())).count();
        for position in 0..arrived.max(self.flights.len().saturating_sub(most)) {
            if let Some(flight) = self.flights.pop_front() {
                self.retire(context, flight, position >= arrived)?;
            }
        }
        Ok(())
    }

    /// Checks and times a submission. `awaited` says that it is still running, so that the host will see when it ends.
    fn retire(&mut self, context: &Context, flight: Flight, awaited: bool) -> Result<(), Error> {
        let Flight { ticket, mailbox, readback, threads, invocations, sample, submitted } = flight;
        let (status, ticks) = readback.read(context, |words| {
            (Status::read(words), bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[Status::WORDS..])))
        })?;
        self.spare.push(mailbox);
        self.judge(context, &ticket, status, invocations)?;

        // The host's clock gives an upper bound, which is close only if it was watching.
        let now = Instant::now();
        let bound = now - self.last_seen.replace(now).map_or(submitted, |seen| seen.max(submitted));
        let time = self.gpu_time(context, ticks).or(awaited.then_some(bound));
        if let Some(sample) = sample {
            context.ledger.submission(time);
            ticket.nanoseconds.fetch_add(time.unwrap_or_default().as_nanos() as u64, Ordering::Relaxed);
            lock(&ticket.pace).learn(sample, time.unwrap_or(bound));
        }
        ticket.finished.fetch_add(threads, Ordering::Relaxed);
        Ok(())
    }

    /// Takes in the status of a submission that should have run this many invocations.
    pub fn judge(
        &mut self,
        context: &Context,
        ticket: &Ticket,
        status: Status,
        invocations: u64,
    ) -> Result<(), Error> {
        // A thread that fails leaves its loops, and lavapipe then drops those that still wait at a barrier.
        if status.finished != invocations && status.failure.is_none() {
            let (finished, kernel) = (status.finished, &ticket.kernel);
            return Err(
                context.lose(format!("only {finished} of {invocations} threads of `{kernel}` finished"))
            );
        }
        // A launch on the output of one that failed has failed for the same reason.
        let inherited = ticket.inputs.iter().chain([&ticket.own]).find_map(Taint::get);
        let failure = inherited.or_else(|| {
            let site = ticket.shader.module().sites.get(status.failure?.index())?.clone();
            Some(self.failures.add(Error::failed(&ticket.kernel, site)))
        });
        if let Some(failure) = failure {
            ticket.outputs.iter().chain([&ticket.own]).for_each(|taint| taint.set(&failure));
        }
        Ok(())
    }

    /// The time between two timestamps, unless they are missing, stale or have wrapped around.
    pub fn gpu_time(&mut self, context: &Context, [start, end]: [u64; 2]) -> Option<Duration> {
        let previous_end = std::mem::replace(&mut self.last_tick, end);
        let ticks = end.checked_sub(start.max(previous_end)).filter(|&ticks| ticks > 0 && start > 0)?;
        Duration::try_from_secs_f64(ticks as f64 * f64::from(context.queue.get_timestamp_period()) * 1e-9)
            .ok()
    }
}
