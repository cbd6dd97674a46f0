//! Runs a [wavefront](Wavefront) whose stages are brief, many rounds to a submission.
//!
//! In a *round* each stage's sort runs, and then the stage, in as many workgroups as the sort has asked for. The host
//! only learns afterwards how far that got, so it keeps one more submission waiting, which at the end finds no work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use raywarp_compiler::passes::Wavefront;
use raywarp_compiler::shader::{Dispatch, Status};
use raywarp_kernel::host::Arguments;

use super::allocation::Allocation;
use super::context::Readback;
use super::launch::Ready;
use super::queue::Mailbox;
use super::slices::Slices;
use super::{Gpu, Spare};
use crate::schedule::Stage;
use crate::{Error, Launch, lock};

/// A submission aims at this share of the usual time, since rounds differ in cost.
const SHARE_OF_AIM: u32 = 5;
/// The most stages that a submission runs, unless one round has more.
const MOST_PASSES: usize = 64;
const IN_FLIGHT: usize = 2;

struct Rounds<'a> {
    gpu: &'a Gpu,
    stages: &'a [Stage],
    /// Each stage's sort, and the stage, with the dispatch that each would have over all slots.
    programs: Vec<(Ready, Dispatch)>,
    header: Arc<Allocation>,
    dispatches: Arc<Allocation>,
    /// The workgroups that each stage has had so far.
    groups: Vec<u32>,
    last_seen: Instant,
}

struct Flight {
    mailbox: Mailbox,
    readback: Readback,
    rounds: usize,
}

impl Gpu {
    /// Runs the threads of `launch`. The sorts take `sorters` threads, and there are `slots` slots.
    pub fn run_rounds(
        self: &Arc<Self>,
        launch: &mut Launch,
        stages: &[Stage],
        [sorters, slots]: [u32; 2],
        mut arguments: Arguments,
    ) -> Result<(), Error> {
        let (context, mut programs) = (&self.context, Vec::new());
        for (step, threads) in stages.iter().flat_map(|stage| [(&stage.sort, sorters), (&stage.run, slots)]) {
            let settings = step.suit(Launch::new(threads).workgroup_size(launch.workgroup_size));
            let mut ready = self.ready(&settings, &step.program, &arguments, &Spare::default())?;
            ready.claim(&mut arguments, self.id);
            let size = ready.ticket.workgroup_size as u32;
            let dispatch = Slices::new(threads, size, context.limits.groups_per_axis).take(u64::MAX);
            ready.bound.uniforms[..Dispatch::WORDS].copy_from_slice(&dispatch.words());
            programs.push((ready, dispatch));
        }
        let added = |from_end: usize| {
            Allocation::of(self, arguments.buffers[arguments.buffers.len() - from_end].storage())
        };
        let (header, dispatches, groups) = (added(4)?, added(3)?, vec![0; stages.len()]);
        let mut run =
            Rounds { gpu: self, stages, programs, header, dispatches, groups, last_seen: Instant::now() };

        let most_rounds = (MOST_PASSES / stages.len()).max(1);
        let mailbox = || Mailbox::new(context, run.words() as u64, (most_rounds * stages.len()) as u32);
        let mailboxes = context.guard(|| [(); IN_FLIGHT].map(|()| mailbox()))?;
        let mut flights = mailboxes
            .into_iter()
            .map(|mailbox| run.submit(mailbox, 1))
            .collect::<Result<VecDeque<_>, _>>()?;
        while let Some(Flight { mailbox, readback, rounds }) = flights.pop_front() {
            let (finished, time) = run.retire(readback, rounds)?;
            launch.report(finished)?;
            if finished < launch.threads {
                let scale = (context.limits.submission / SHARE_OF_AIM).div_duration_f64(time).min(4.0);
                flights.push_back(
                    run.submit(mailbox, ((rounds as f64 * scale) as usize).clamp(1, most_rounds))?,
                );
            }
        }
        Ok(())
    }
}

impl Rounds<'_> {
    /// The words that come back before the timestamps: each program's status, the header and the dispatches.
    fn words(&self) -> usize {
        self.sources().map(|buffer| buffer.size() as usize / 4).sum()
    }

    fn sources(&self) -> impl Iterator<Item = &wgpu::Buffer> {
        let statuses = self.programs.iter().map(|(ready, _)| &ready.bound.pipeline.status);
        statuses.chain([&self.header.pages[0], &self.dispatches.pages[0]])
    }

    fn submit(&self, mailbox: Mailbox, rounds: usize) -> Result<Flight, Error> {
        let (context, passes) = (&self.gpu.context, rounds * self.stages.len());
        // Pipelines have one buffer of uniforms for all launches.
        let _queue = lock(&self.gpu.queue);
        let readback = Readback::submit(context, &mailbox.readback, |encoder| {
            encoder.clear_buffer(&mailbox.readback, 0, None);
            self.programs.iter().for_each(|(ready, _)| ready.bound.begin(context, encoder));
            for (number, stage) in (0..self.stages.len()).cycle().take(passes).enumerate() {
                let [(sort, dispatch), (run, _)] = [0, 1].map(|step| &self.programs[2 * stage + step]);
                let mut pass = mailbox.pass(encoder, number as u32);
                sort.bound.set(&mut pass);
                pass.dispatch_workgroups(dispatch.row, 1, 1);
                run.bound.set(&mut pass);
                let offset = 4 * u64::from(Wavefront::DISPATCH_WORDS) * stage as u64;
                pass.dispatch_workgroups_indirect(&self.dispatches.pages[0], offset);
            }
            mailbox.collect(encoder, self.sources(), passes as u32);
        })?;
        Ok(Flight { mailbox, readback, rounds })
    }

    /// Waits for a submission and checks it. Returns the threads that have finished, and its time.
    fn retire(&mut self, readback: Readback, rounds: usize) -> Result<(u32, Duration), Error> {
        let (context, words) = (&self.gpu.context, readback.read(&self.gpu.context, <[u32]>::to_vec)?);
        let (statuses, rest) = words.split_at(self.programs.len() * Status::WORDS);
        let (header, rest) = rest.split_at(self.header.pages[0].size() as usize / 4);
        let (dispatches, ticks) = rest.split_at(self.dispatches.pages[0].size() as usize / 4);

        let mut queue = lock(&self.gpu.queue);
        queue.wait_until(context, usize::MAX)?;
        for (number, ((ready, dispatch), status)) in
            self.programs.iter().zip(statuses.chunks(Status::WORDS)).enumerate()
        {
            let (stage, total) =
                (number / 2, dispatches[(number / 2 + 1) * Wavefront::DISPATCH_WORDS as usize - 1]);
            let groups = match number % 2 {
                0 => dispatch.row * rounds as u32,
                _ => total.wrapping_sub(std::mem::replace(&mut self.groups[stage], total)),
            };
            let (ticket, invocations) = (&ready.ticket, u64::from(groups) * ready.ticket.workgroup_size);
            queue.judge(context, ticket, Status::read(status), invocations)?;
            ticket.own.report()?;
        }

        let mut measured = Duration::ZERO;
        for (stage, ticks) in self.stages.iter().cycle().zip(ticks.chunks(4)).take(rounds * self.stages.len())
        {
            let time = queue.gpu_time(context, bytemuck::pod_read_unaligned(bytemuck::cast_slice(ticks)));
            context.ledger.stage(stage.run.program.name(), &stage.start, time.unwrap_or_default());
            measured += time.unwrap_or_default();
        }
        let seen = std::mem::replace(&mut self.last_seen, Instant::now()).elapsed();
        let time = if measured.is_zero() { seen } else { measured };
        context.ledger.submission(Some(time));
        Ok((header[Wavefront::FINISHED_WORD as usize], time))
    }
}
