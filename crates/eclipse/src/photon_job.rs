//! Runs the `photons` method under a supervisor, one chunk of wavelengths after another.
//!
//! If the job has a number of photons, a chunk gets them in one pass, and a second pass only if a checkpoint is resumed
//! to more photons. If it has only a time, a chunk gets ever larger passes until its share of the time is spent. Sums
//! are integers, so a pass that is resumed ends exactly as an unbroken one does.

use std::io;

use glam::FloatExt;
use raywarp_job::checkpoint::{Reader, Writer, damaged};
use raywarp_job::{Identity, Next};
use raywarp_runtime::Device;

use crate::Shadow;
use crate::error::{Error, Result};
use crate::kernels::tally::{COUNTERS, RUN};
use crate::methods::photons::{ALL_COPIES, BATCH_PHOTONS, Chunk, PartialPass, Pass, Tally, Tracer};

/// The state of one chunk of wavelengths.
#[derive(Default)]
struct ChunkState {
    /// The number of independent batches of each wavelength.
    batches: u32,
    tally: Tally,
    partial: Option<PartialPass>,
}

/// Writes sums as one array of words: all the low ones, and then all the high ones.
fn write_sums(out: &mut Writer, sums: &[u64]) -> io::Result<()> {
    out.start_array(2 * sums.len())?;
    [0, 32].into_iter().try_for_each(|shift| out.extend(sums.iter().map(|sum| (sum >> shift) as u32)))
}

fn read_sums(file: &mut Reader) -> io::Result<Vec<u64>> {
    let words: Vec<u32> = file.array()?;
    let (low, high) = words.split_at(words.len() / 2);
    if low.len() != high.len() {
        return Err(damaged());
    }
    Ok(low.iter().zip(high).map(|(&low, &high)| u64::from(high) << 32 | u64::from(low)).collect())
}

impl ChunkState {
    fn write(&self, out: &mut Writer) -> io::Result<()> {
        let Tally { passes, photons, counts, estimates } = &self.tally;
        out.value((self.batches, *passes, photons.to_bits(), counts.map(f64::to_bits)))?;
        out.array(estimates.iter().copied())?;
        out.value(self.partial.as_ref().map(|partial| partial.pass))?;
        let mut arrays = self.partial.iter().flat_map(|partial| [&partial.sums, &partial.counters]);
        arrays.try_for_each(|sums| write_sums(out, sums))
    }

    fn read(file: &mut Reader) -> io::Result<Self> {
        let (batches, passes, photons, counts): (_, _, _, [u64; COUNTERS as usize]) = file.value()?;
        let (photons, counts) = (f64::from_bits(photons), counts.map(f64::from_bits));
        let tally = Tally { passes, photons, counts, estimates: file.array()? };
        let Some(pass) = file.value::<Option<Pass>>()? else {
            return Ok(Self { batches, tally, partial: None });
        };
        let partial = PartialPass { pass, sums: read_sums(file)?, counters: read_sums(file)? };
        if partial.counters.len() != ALL_COPIES || !(1..pass.rounds).contains(&pass.done) {
            return Err(damaged());
        }
        Ok(Self { batches, tally, partial: Some(partial) })
    }
}

/// Takes the tally of each chunk in turn.
type Receiver<'a> = dyn FnMut(&Tally) -> Result<()> + 'a;

/// The progress of a job of photons.
pub struct PhotonJob<'s, 'a> {
    shadow: &'s Shadow<'a>,
    /// The device in use: the shadow's own, or its replacement after a loss.
    pub device: Device,
    /// The state of each chunk so far. Without a checkpoint, those that have been delivered are emptied.
    entries: Vec<ChunkState>,
    /// The number of chunks that have been traced.
    traced: usize,
    /// The number of those whose tallies have been delivered.
    delivered: usize,
    has_started: bool,
    /// Whether there is work that has not been saved.
    has_unsaved_work: bool,
    /// Whether a stop has left a chunk unfinished. The state has then been saved for the last time.
    is_cut_short: bool,
    /// The fewest and the most photons that any wavelength has had.
    photons: (f64, f64),
}

impl<'s, 'a> PhotonJob<'s, 'a> {
    /// Starts a job, from its checkpoint if there is one.
    pub fn open(shadow: &'s Shadow<'a>, identity: impl FnOnce() -> Identity) -> Result<Self> {
        let read = |file: &mut Reader| (0..file.value::<u32>()?).map(|_| ChunkState::read(file)).collect();
        let entries: Option<Vec<ChunkState>> = match shadow.is_dry_run {
            true => shadow.supervisor.borrow().check(identity).map(|()| None)?,
            false => shadow.supervisor.borrow_mut().resume(identity, read)?,
        };
        if entries.is_some() {
            shadow.supervisor.borrow_mut().notice("resuming from the checkpoint");
        }
        Ok(Self {
            shadow,
            device: shadow.device.clone(),
            entries: entries.unwrap_or_default(),
            traced: 0,
            delivered: 0,
            has_started: false,
            has_unsaved_work: false,
            is_cut_short: false,
            photons: (f64::INFINITY, 0.0),
        })
    }

    /// Runs `work`, and again on the reopened device whenever that is lost.
    pub fn with_recovery<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match work(self) {
                Err(Error::Device(error)) => {
                    self.device = self.shadow.supervisor.borrow_mut().recover(&self.device, error)?;
                }
                other => return other,
            }
        }
    }

    /// Gives `receiver` the tallies that it has not had.
    pub fn deliver(&mut self, receiver: &mut Receiver) -> Result<()> {
        for entry in &mut self.entries[std::mem::replace(&mut self.delivered, self.traced)..self.traced] {
            receiver(&entry.tally)?;
            if self.shadow.supervisor.borrow().plan().checkpoint.is_none() {
                *entry = ChunkState::default();
            }
        }
        Ok(())
    }

    /// Traces the next chunk, and [delivers](Self::deliver) those before it while the device works. `span` holds the fractions of
    /// the whole job that are done before it and after it.
    pub fn trace(
        &mut self,
        tracer: &mut Tracer,
        chunk: &Chunk,
        span: (f64, f64),
        receiver: &mut Receiver,
    ) -> Result<&Tally> {
        let checkpoint = self.shadow.supervisor.borrow().plan().checkpoint.clone();
        if self.entries.len() == self.traced {
            self.entries.push(ChunkState { batches: tracer.batches as u32, ..ChunkState::default() });
        }
        let ChunkState { batches, tally, partial } = &self.entries[self.traced];
        if let Some(path) = checkpoint.filter(|_| !tracer.fits(chunk, *batches, tally, partial.as_ref())) {
            let reason = format!("it has {batches} batches of photons a wavelength, not {}", tracer.batches);
            return Err(raywarp_job::Error::Checkpoint { path, reason }.into());
        }
        let mut is_retry = false;
        self.with_recovery(|photon_job| {
            let partial = photon_job.entries[photon_job.traced].partial.as_ref();
            if std::mem::replace(&mut is_retry, true) || partial.is_some() {
                tracer.restore(partial);
            }
            photon_job.fill(tracer, chunk, span, receiver)
        })?;
        self.traced += 1;
        let tally = &self.entries[self.traced - 1].tally;
        let photons = tally.photons * tracer.batches as f64;
        self.photons = (self.photons.0.min(photons), self.photons.1.max(photons));
        Ok(tally)
    }

    /// Ends the job.
    pub fn close(mut self) {
        self.save_state();
        let (mut supervisor, (fewest, most)) = (self.shadow.supervisor.borrow_mut(), self.photons);
        supervisor.release();
        if !self.is_cut_short {
            supervisor.finish();
        } else if fewest < 0.1 * most {
            supervisor
                .notice(format_args!("some wavelengths have only {fewest:.0} photons, and others {most:.0}"));
        }
    }

    /// Traces all the passes of the current chunk.
    fn fill(
        &mut self,
        tracer: &mut Tracer,
        chunk: &Chunk,
        span: (f64, f64),
        receiver: &mut Receiver,
    ) -> Result<()> {
        let shadow = self.shadow;
        while let Some(mut pass) = self.next_pass(tracer, span) {
            for number in pass.remaining() {
                if pass.done > 0 && self.is_over(tracer, span) {
                    break;
                }
                shadow.timed(|| tracer.advance(&self.device, chunk, &mut pass, number))?;
                self.has_unsaved_work = true;
                if self.poll(tracer, span, pass.traced()) != Next::Go && pass.done < pass.rounds {
                    self.entries[self.traced].partial = Some(shadow.timed(|| tracer.partial(pass))?);
                    self.save_state();
                }
            }
            if pass.done < pass.rounds && shadow.supervisor.borrow().is_stopping() {
                self.cut_short();
            }
            self.deliver(receiver)?;
            let tally = shadow.timed(|| tracer.resolve(&self.device, chunk, pass))?;
            let entry = &mut self.entries[self.traced];
            entry.tally.merge(tally);
            entry.partial = None;
            if self.poll(tracer, span, 0.0) == Next::Save {
                self.save_state();
            }
        }
        Ok(())
    }

    /// The pass that the current chunk is to start or continue, if there is one.
    fn next_pass(&mut self, tracer: &Tracer, span: (f64, f64)) -> Option<Pass> {
        let ChunkState { tally, partial, .. } = &self.entries[self.traced];
        if let Some(partial) = partial {
            return Some(partial.pass);
        }
        let (number, had) = (tally.passes, tally.photons);
        let (photons, fuller_streams) = match tracer.quota {
            Some((photons, fuller_streams)) if number == 0 => (photons, fuller_streams),
            Some((photons, _)) => ((f64::from(photons) - had) as u32, 0),
            None => ((3.0 * had).clamp(RUN.into(), BATCH_PHOTONS as f64) as u32, 0),
        };
        if photons == 0 {
            return None;
        }
        if self.shadow.supervisor.borrow().is_stopping() {
            self.cut_short();
        }
        match self.is_over(tracer, span) {
            false => Some(tracer.pass(&self.device, number, photons, fuller_streams)),
            // A result needs some photons of every wavelength.
            true => (number == 0).then(|| tracer.pass(&self.device, 0, photons.min(RUN), 0)),
        }
    }

    /// Whether the job is stopping, or the current chunk has had its share of the time.
    fn is_over(&self, tracer: &Tracer, span: (f64, f64)) -> bool {
        let supervisor = self.shadow.supervisor.borrow();
        let has_had_its_share =
            tracer.quota.is_none() && self.has_started && supervisor.time_spent() >= span.1;
        supervisor.is_stopping() || has_had_its_share
    }

    /// Reports progress to the supervisor. The current chunk has its tally, and `more` photons in each stream besides.
    fn poll(&mut self, tracer: &Tracer, span: (f64, f64), more: f64) -> Next {
        let mut supervisor = self.shadow.supervisor.borrow_mut();
        // The clock starts after the first round, which has compiled the kernels.
        if !std::mem::replace(&mut self.has_started, true) {
            supervisor.start();
        }
        let had = self.entries[self.traced].tally.photons + more;
        let done = tracer.quota.map(|(photons, _)| span.0.lerp(span.1, (had / f64::from(photons)).min(1.0)));
        supervisor.poll(done.unwrap_or(0.0))
    }

    fn save_state(&mut self) {
        if std::mem::take(&mut self.has_unsaved_work) && !self.is_cut_short {
            self.shadow.supervisor.borrow_mut().save_state(|out| {
                out.value(self.entries.len() as u32)?;
                self.entries.iter().try_for_each(|entry| entry.write(out))
            });
        }
    }

    /// Saves the state for the last time, before anything is added that an unbroken run would not have.
    fn cut_short(&mut self) {
        self.save_state();
        self.is_cut_short = true;
    }
}
