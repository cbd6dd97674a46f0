//! Runs a part in the wavefront schedule.
//!
//! Where no stage needs suspending, a GPU [runs many rounds by itself](crate::gpu::Gpu::run_rounds). Otherwise each
//! sort and each stage is a launch of its own, and the host reads the queue's length between them.

use std::time::Instant;

use raywarp_compiler::passes::{Part, Wavefront};
use raywarp_kernel::Buffer;
use raywarp_kernel::host::Argument;

use super::form::{Stage, Step};
use super::{Run, extended};
use crate::{Error, lock};

/// The slots of a wavefront, all free. A device keeps the last, since allocating one takes longer than a short launch.
#[derive(Debug)]
pub(crate) struct Pool {
    slots: u32,
    marks: Buffer<u32>,
    rows: Buffer<[u32; 4]>,
}

/// The buffers that a [`Wavefront`] adds.
struct Buffers {
    frames: Option<Buffer<u32>>,
    header: Buffer<u32>,
    dispatches: Buffer<u32>,
    pool: Pool,
}

impl Buffers {
    fn arguments(&mut self) -> impl Iterator<Item = Argument<'_>> {
        let Self { frames, header, dispatches, pool: Pool { marks, rows, .. } } = self;
        let cells =
            frames.iter_mut().chain([header, dispatches, marks]).map(|buffer| Argument::Cells(buffer));
        cells.chain([Argument::Own(rows)])
    }
}

impl Run<'_, '_, '_> {
    pub(super) fn in_stages(&mut self, stages: &[Stage], slot_words: u32) -> Result<(), Error> {
        let (sizes, threads, rows) = (self.sizes, self.threads(), slot_words as usize / 4);
        let workgroup_size = self.launch.workgroup_size.min(sizes.largest_workgroup);
        let most =
            sizes.slots.min(sizes.state_words / slot_words).min(sizes.groups.saturating_mul(workgroup_size));
        let slots = self.launch.threads.min(most).next_power_of_two().min(most).max(1);
        let fits = |pool: &Pool| {
            (slots..=most).contains(&pool.slots) && pool.rows.len() >= rows * pool.slots as usize
        };
        let spare = lock(self.device.pool()).take().filter(fits);
        let pool = spare.unwrap_or_else(|| Pool {
            slots,
            marks: Buffer::zeroed(2 * slots as usize),
            rows: Buffer::zeroed(rows * slots as usize),
        });
        self.words[Part::Share as usize] = pool.slots;
        let sorters = pool.slots.div_ceil(Wavefront::SLOTS_A_SORTER).next_multiple_of(sizes.sorters);
        let mut buffers = Buffers {
            frames: self.frames(pool.slots),
            header: Buffer::zeroed(Wavefront::FIRST_LENGTH_WORD as usize + stages.len()),
            dispatches: Buffer::zeroed(Wavefront::DISPATCH_WORDS as usize * stages.len()),
            pool,
        };

        match self.device.gpu() {
            _ if threads == 0 => {
                let mut steps = stages.iter().flat_map(|stage| [&stage.sort, &stage.run]);
                steps.try_for_each(|step| self.step(step, 0, &mut buffers, 0))?;
            }
            Some(gpu) if stages.iter().all(|stage| stage.run.is_brief) => {
                let (before, slots) = (self.before, buffers.pool.slots);
                let mut launch = self.launch.inner(threads, move |finished| before.saturating_add(finished));
                let arguments = extended(self.arguments, &self.words, buffers.arguments());
                gpu.run_rounds(&mut launch, stages, [sorters, slots], arguments)?;
            }
            _ => self.one_by_one(stages, sorters, &mut buffers)?,
        }
        *lock(self.device.pool()) = Some(buffers.pool);
        Ok(())
    }

    fn one_by_one(&mut self, stages: &[Stage], sorters: u32, buffers: &mut Buffers) -> Result<(), Error> {
        for (number, stage) in stages.iter().enumerate().cycle() {
            let start = Instant::now();
            self.step(&stage.sort, sorters, buffers, 0)?;
            let header = buffers.header.read()?;
            let finished = header[Wavefront::FINISHED_WORD as usize];
            let length = header[Wavefront::FIRST_LENGTH_WORD as usize + number];
            self.launch.report(self.before.saturating_add(finished).min(self.launch.threads))?;
            if finished == self.threads() {
                break;
            }
            self.step(&stage.run, length, buffers, finished)?;
            self.device.gpu().map_or(Ok(()), |gpu| gpu.wait())?;
            self.device.ledger().stage(stage.run.program.name(), &stage.start, start.elapsed());
        }
        Ok(())
    }

    /// Launches one program. A long one reports the threads that had `finished` before it.
    fn step(&mut self, step: &Step, threads: u32, buffers: &mut Buffers, finished: u32) -> Result<(), Error> {
        let finished = self.before.saturating_add(finished);
        let mut launch = step.suit(self.launch.inner(threads, move |_| finished));
        self.device.run(
            &mut launch,
            &step.program,
            extended(self.arguments, &self.words, buffers.arguments()),
        )
    }
}
