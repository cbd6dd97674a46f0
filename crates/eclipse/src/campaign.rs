//! The photons of one job, slab by slab, under a supervisor.
//!
//! With a number of photons, a slab gets them in one volley, and a second only if a checkpoint is resumed to more. With
//! only a time, it gets ever larger volleys until its share of that is spent. Sums are integers, so a volley that is
//! resumed ends exactly as an unbroken one does.

use std::io;

use glam::FloatExt;
use raywarp_job::checkpoint::{Reader, Writer, damaged};
use raywarp_job::{Identity, Next};
use raywarp_runtime::Device;

use crate::Shadow;
use crate::error::{Error, Result};
use crate::kernels::tally::{COUNTERS, RUN};
use crate::methods::photons::{BATCH_PHOTONS, COUNTER_WORDS, Interim, Slab, Tally, Tracer, Volley};

/// The state of one slab.
#[derive(Default)]
struct Entry {
    /// The streams of each wavelength.
    batches: u32,
    tally: Tally,
    interim: Option<Interim>,
}

impl Entry {
    fn write(&self, out: &mut Writer) -> io::Result<()> {
        let Tally { volleys, photons, counts, estimates } = &self.tally;
        out.value((self.batches, *volleys, photons.to_bits(), counts.map(f64::to_bits)))?;
        out.array(estimates.iter().copied())?;
        out.value(self.interim.as_ref().map(|interim| interim.volley))?;
        let mut arrays = self.interim.iter().flat_map(|interim| [&interim.sums, &interim.counters]);
        arrays.try_for_each(|words| out.array(words.iter().copied()))
    }

    fn read(file: &mut Reader) -> io::Result<Self> {
        let (batches, volleys, photons, counts): (_, _, _, [u64; COUNTERS as usize]) = file.value()?;
        let (photons, counts) = (f64::from_bits(photons), counts.map(f64::from_bits));
        let tally = Tally { volleys, photons, counts, estimates: file.array()? };
        let Some(volley) = file.value::<Option<Volley>>()? else {
            return Ok(Self { batches, tally, interim: None });
        };
        let interim = Interim { volley, sums: file.array()?, counters: file.array()? };
        if interim.counters.len() != COUNTER_WORDS || !(1..volley.rounds).contains(&volley.done) {
            return Err(damaged());
        }
        Ok(Self { batches, tally, interim: Some(interim) })
    }
}

pub struct Campaign<'s, 'a> {
    shadow: &'s Shadow<'a>,
    /// The shadow's, until that is lost.
    pub device: Device,
    /// Without a checkpoint, only the latest holds anything.
    entries: Vec<Entry>,
    /// The slabs that have been traced.
    traced: usize,
    has_started: bool,
    /// Whether there is work that has not been secured.
    has_news: bool,
    /// Whether a stop has left a slab short. The state has then been secured for the last time.
    is_cut: bool,
    /// The fewest and the most photons of a wavelength.
    photons: (f64, f64),
}

impl<'s, 'a> Campaign<'s, 'a> {
    /// Starts a job, from its checkpoint if there is one.
    pub fn open(shadow: &'s Shadow<'a>, identity: impl FnOnce() -> Identity) -> Result<Self> {
        let read = |file: &mut Reader| (0..file.value::<u32>()?).map(|_| Entry::read(file)).collect();
        let entries: Option<Vec<Entry>> = match shadow.is_rehearsal {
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
            has_started: false,
            has_news: false,
            is_cut: false,
            photons: (f64::INFINITY, 0.0),
        })
    }

    /// Runs `work`, and again on the reopened device whenever that is lost.
    pub fn persevere<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match work(self) {
                Err(Error::Device(error)) => {
                    self.device = self.shadow.supervisor.borrow_mut().recover(&self.device, error)?;
                }
                other => return other,
            }
        }
    }

    /// Traces the next slab, which takes the whole job from the first of `span` to the second.
    pub fn trace(&mut self, tracer: &mut Tracer, slab: &Slab, span: (f64, f64)) -> Result<&Tally> {
        let checkpoint = self.shadow.supervisor.borrow().plan().checkpoint.clone();
        if let (Some(last), None) = (self.entries.last_mut(), &checkpoint) {
            *last = Entry::default();
        }
        if self.entries.len() == self.traced {
            self.entries.push(Entry { batches: tracer.batches as u32, ..Entry::default() });
        }
        let Entry { batches, tally, interim } = &self.entries[self.traced];
        if let Some(path) = checkpoint.filter(|_| !tracer.fits(slab, *batches, tally, interim.as_ref())) {
            let reason = format!("it has {batches} batches of photons a wavelength, not {}", tracer.batches);
            return Err(raywarp_job::Error::Checkpoint { path, reason }.into());
        }
        let mut is_retry = false;
        self.persevere(|campaign| {
            let interim = campaign.entries[campaign.traced].interim.as_ref();
            if std::mem::replace(&mut is_retry, true) || interim.is_some() {
                tracer.restore(interim);
            }
            campaign.fill(tracer, slab, span)
        })?;
        self.traced += 1;
        let tally = &self.entries[self.traced - 1].tally;
        let photons = tally.photons * tracer.batches as f64;
        self.photons = (self.photons.0.min(photons), self.photons.1.max(photons));
        Ok(tally)
    }

    /// Ends the job.
    pub fn close(mut self) {
        self.secure();
        let (mut supervisor, (fewest, most)) = (self.shadow.supervisor.borrow_mut(), self.photons);
        supervisor.release();
        if !self.is_cut {
            supervisor.finish();
        } else if fewest < 0.1 * most {
            supervisor
                .notice(format_args!("some wavelengths have only {fewest:.0} photons, and others {most:.0}"));
        }
    }

    /// Gives the current slab its volleys.
    fn fill(&mut self, tracer: &mut Tracer, slab: &Slab, span: (f64, f64)) -> Result<()> {
        let shadow = self.shadow;
        while let Some(mut volley) = self.next_volley(tracer, span) {
            for number in volley.remaining() {
                if volley.done > 0 && self.is_over(tracer, span) {
                    break;
                }
                shadow.timed(|| tracer.advance(&self.device, slab, &mut volley, number))?;
                self.has_news = true;
                if self.poll(tracer, span, volley.traced()) != Next::Go && volley.done < volley.rounds {
                    self.entries[self.traced].interim = Some(shadow.timed(|| tracer.interim(volley))?);
                    self.secure();
                }
            }
            if volley.done < volley.rounds && shadow.supervisor.borrow().is_stopping() {
                self.cut();
            }
            let tally = shadow.timed(|| tracer.resolve(&self.device, slab, volley))?;
            let entry = &mut self.entries[self.traced];
            entry.tally.absorb(tally);
            entry.interim = None;
            if self.poll(tracer, span, 0.0) == Next::Secure {
                self.secure();
            }
        }
        Ok(())
    }

    /// The volley that the current slab is to go on with, if any.
    fn next_volley(&mut self, tracer: &Tracer, span: (f64, f64)) -> Option<Volley> {
        let Entry { tally, interim, .. } = &self.entries[self.traced];
        if let Some(interim) = interim {
            return Some(interim.volley);
        }
        let (number, had) = (tally.volleys, tally.photons);
        let (photons, fuller_streams) = match tracer.quota {
            Some((photons, fuller_streams)) if number == 0 => (photons, fuller_streams),
            Some((photons, _)) => ((f64::from(photons) - had) as u32, 0),
            None => ((3.0 * had).clamp(RUN.into(), BATCH_PHOTONS as f64) as u32, 0),
        };
        if photons == 0 {
            return None;
        }
        if self.shadow.supervisor.borrow().is_stopping() {
            self.cut();
        }
        match self.is_over(tracer, span) {
            false => Some(tracer.volley(&self.device, number, photons, fuller_streams)),
            // A result needs some photons of every wavelength.
            true => (number == 0).then(|| tracer.volley(&self.device, 0, photons.min(RUN), 0)),
        }
    }

    /// Whether the job is stopping, or the current slab has had its share of the time.
    fn is_over(&self, tracer: &Tracer, span: (f64, f64)) -> bool {
        let supervisor = self.shadow.supervisor.borrow();
        let has_had_its_share =
            tracer.quota.is_none() && self.has_started && supervisor.time_spent() >= span.1;
        supervisor.is_stopping() || has_had_its_share
    }

    /// Reports that the current slab has its tally, and `more` photons a stream.
    fn poll(&mut self, tracer: &Tracer, span: (f64, f64), more: f64) -> Next {
        let mut supervisor = self.shadow.supervisor.borrow_mut();
        // The first round has compiled the kernels.
        if !std::mem::replace(&mut self.has_started, true) {
            supervisor.start();
        }
        let had = self.entries[self.traced].tally.photons + more;
        let done = tracer.quota.map(|(photons, _)| span.0.lerp(span.1, (had / f64::from(photons)).min(1.0)));
        supervisor.poll(done.unwrap_or(0.0))
    }

    fn secure(&mut self) {
        if std::mem::take(&mut self.has_news) && !self.is_cut {
            self.shadow.supervisor.borrow_mut().secure(|out| {
                out.value(self.entries.len() as u32)?;
                self.entries.iter().try_for_each(|entry| entry.write(out))
            });
        }
    }

    /// Secures the state for the last time, before anything is added that an unbroken run would not have.
    fn cut(&mut self) {
        self.secure();
        self.is_cut = true;
    }
}
