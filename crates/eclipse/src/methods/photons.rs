//! Runs the `photons` method.
//!
//! Each wavelength's photons form independent batches, whose spread gives the standard error. Within a batch they
//! are stratified, so the error is smaller than that of independent photons.
//!
//! A *chunk* is the set of wavelengths that are traced at once. It gets its photons in [passes](Pass), each of which
//! consists of several launches, its *rounds*. Any subset of the rounds gives an unbiased [`Tally`], and all the rounds
//! of a pass give a stratified one.

use std::f64::consts::TAU;
use std::ops::Range;

use glam::Vec2;
use raywarp_kernel::{Buffer, Data, Spec};
use raywarp_runtime::Device;

use super::optics::{FINE, Medium};
use crate::Screens;
use crate::error::{Result, require};
use crate::kernels::air::Air;
use crate::kernels::photons::{Round, Source, trace};
use crate::kernels::star::{Band, Visible};
use crate::kernels::tally::{
    COUNTER_COPIES, COUNTERS, Counter, Detector, Exit, RUN, Screen, deposit, resolve,
};

/// The number of sums that are kept at once, at 8 bytes each, unless the fewest batches of one wavelength need more.
const SUMS: usize = 1 << 23;
/// The fewest and the most batches of a wavelength.
const BATCHES: (usize, usize) = (8, 32);
/// The number of photons in one round, at 64 bytes each.
const ROUND_PHOTONS: usize = 1 << 19;
/// The number of photons in one round for each core of a CPU, which keeps a round to about a second.
const CORE_PHOTONS: usize = 1 << 14;
/// The most photons in a batch, which keeps even the brightest cell's sum within 64 bits.
pub const BATCH_PHOTONS: u64 = 1 << 30;
/// The number of copies of all counters.
pub const ALL_COPIES: usize = (COUNTERS * COUNTER_COPIES) as usize;
/// The weight, in fixed-point units, of about the heaviest photon that passes over the limb.
const FULL_WEIGHT: f64 = (1_u64 << 30) as f64;
/// The fraction of the photons that pass over the limb, if the others can scatter.
const LIMB_SHARE: f64 = 0.85;
/// An upper bound on the bend of any ray that matters after its last scattering, in radians.
const BEND_ALLOWANCE: f64 = 0.05;

/// What became of the photons, as the device counted it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PhotonCounts {
    /// The photons that were emitted.
    pub photons: u64,
    /// The photons that crossed the atmosphere with some of their light unscattered.
    pub crossed: u64,
    /// The cells that those photons then crossed.
    pub cells: u64,
    /// The light that entered the air, as the area of the beam that carries it, in km², averaged over wavelengths.
    pub entered: f64,
    /// The light that left for space, in the same unit.
    pub escaped: f64,
    /// The light that met the ground, in the same unit.
    pub grounded: f64,
    /// The light that the atmosphere absorbed, in the same unit. With scattering off, that is all the light that it
    /// took from the beam.
    pub absorbed: f64,
}

impl std::ops::Add for PhotonCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            photons: self.photons + other.photons,
            crossed: self.crossed + other.crossed,
            cells: self.cells + other.cells,
            entered: self.entered + other.entered,
            escaped: self.escaped + other.escaped,
            grounded: self.grounded + other.grounded,
            absorbed: self.absorbed + other.absorbed,
        }
    }
}

/// Which light is tallied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parts {
    All,
    Unscattered,
    Scattered,
}

/// The air and the star at some of a job's wavelengths.
pub struct Tables {
    first: usize,
    air: Air,
    bands: Buffer<Band>,
}

/// The wavelengths that are traced at once, and the light of the open sky.
pub struct Chunk<'a> {
    pub tables: &'a Tables,
    /// The indices of the wavelengths in `tables`.
    pub bands: Range<usize>,
    pub sky: &'a Buffer<Visible>,
}

/// A set of photons for each stream of a chunk, which are stratified together. Checkpoints hold its fields in this
/// order.
#[derive(Clone, Copy, Data, Debug)]
pub struct Pass {
    /// The number of photons of a stream.
    pub photons: u32,
    /// The streams below this number have one photon more.
    fuller_streams: u32,
    seed: u32,
    /// The number of runs that each stream has in a round.
    runs: u32,
    pub rounds: u32,
    /// The number of rounds that have been launched.
    pub done: u32,
}

impl Pass {
    /// The mean number of photons that a stream has had so far.
    pub fn traced(self) -> f64 {
        f64::from(self.photons) * (f64::from(self.done) / f64::from(self.rounds))
    }

    /// The numbers of the rounds that remain. They are in bit-reversed order, so any prefix is evenly spread.
    pub fn remaining(self) -> impl Iterator<Item = u32> {
        let all = self.rounds.next_power_of_two();
        let reversed = (0..all).map(move |turn| turn.reverse_bits().unbounded_shr(32 - all.ilog2()));
        reversed.filter(move |&number| number < self.rounds).skip(self.done as usize)
    }
}

/// A pass that is under way, with its sums.
pub struct PartialPass {
    pub pass: Pass,
    pub sums: Vec<u64>,
    pub counters: Vec<u64>,
}

/// The result of a chunk's photons.
#[derive(Default)]
pub struct Tally {
    /// The number of passes in it.
    pub passes: u32,
    /// The number of photons of each stream, over those passes.
    pub photons: f64,
    /// The total of each [`Counter`].
    pub counts: [f64; COUNTERS as usize],
    /// The fraction of the light and its standard error, by band and cell.
    pub estimates: Vec<Vec2>,
}

impl Tally {
    /// Merges in the tally of further, independent photons of the same chunk.
    pub fn merge(&mut self, other: Self) {
        if self.passes == 0 {
            return *self = other;
        }
        self.passes += other.passes;
        self.photons += other.photons;
        self.counts.iter_mut().zip(other.counts).for_each(|(own, other)| *own += other);
        let share = (other.photons / self.photons) as f32;
        for (own, other) in self.estimates.iter_mut().zip(other.estimates) {
            *own =
                Vec2::new(own.x + share * (other.x - own.x), ((1.0 - share) * own.y).hypot(share * other.y));
        }
    }
}

/// Traces the photons of one job, a chunk at a time.
pub struct Tracer<'a> {
    medium: &'a Medium<'a>,
    scattering: bool,
    source: Source,
    detector: Detector,
    /// The number of photons that each stream is to get, and the number of streams that get one more. Without a quota,
    /// time decides.
    pub quota: Option<(u32, u32)>,
    /// The number of streams of a wavelength.
    pub batches: usize,
    wavelengths: usize,
    /// The most wavelengths in a chunk.
    pub chunk: usize,
    scales: Buffer<f32>,
    exits: Buffer<[Exit; 2]>,
    sums: Buffer<u64>,
    counters: Buffer<u64>,
    /// The last tally's, as the device has them. Fresh memory for each would take longer than computing them.
    estimates: Buffer<Vec2>,
}

impl<'a> Tracer<'a> {
    pub fn new(
        medium: &'a Medium<'a>,
        screens: &Screens,
        wavelengths: usize,
        photons: Option<u64>,
        parts: Parts,
        seed: u32,
    ) -> Result<Self> {
        let scattering = parts != Parts::Unscattered;
        let (cells, star) = (screens.cells(), &medium.body.star);
        let most_batches = photons.map_or(u64::MAX, |photons| photons / wavelengths as u64);
        let batches = ((SUMS / cells).clamp(BATCHES.0, BATCHES.1) as u64).min(most_batches).max(2) as usize;
        let streams = (wavelengths * batches) as u64;
        if let Some(photons) = photons {
            let (least, most) = (streams, streams * BATCH_PHOTONS);
            require!(
                (least..=most).contains(&photons),
                "{photons} photons are asked for, but {wavelengths} wavelengths take from {least} to {most}"
            );
        }
        let chunk =
            (SUMS / (cells * batches)).min(ROUND_PHOTONS / (batches * RUN as usize)).clamp(1, wavelengths);

        let limb_share = if scattering { LIMB_SHARE } else { 1.0 };
        let source = Source {
            versine: star.versine(star.distance) as f32,
            inverse_distance: star.distance.recip() as f32,
            limb_share: limb_share as f32,
            units: (FULL_WEIGHT * limb_share / (2.0 * TAU * medium.top() * medium.thickness)) as f32,
            spread: spread(medium, screens),
            unscattered: parts != Parts::Scattered,
            seed,
        };
        let screen = |column: &crate::screens::Column| Screen {
            distance: column.distance as f32,
            start: column.start as f32,
            density: column.step.recip() as f32,
        };
        let detector = Detector {
            spherical: Spec(screens.is_spherical()),
            inverse_distance: source.inverse_distance,
            rows: screens.height() as u32,
            screens: screens.columns.iter().map(screen).collect(),
        };
        let unit = f64::from(source.units).recip();
        Ok(Self {
            medium,
            scattering,
            source,
            detector,
            quota: photons.map(|photons| ((photons / streams) as u32, (photons % streams) as u32)),
            batches,
            wavelengths,
            chunk,
            scales: screens.scales(medium.body).into_iter().map(|scale| (scale * unit) as f32).collect(),
            exits: Buffer::zeroed(0),
            sums: Buffer::zeroed(chunk * batches * cells),
            counters: Buffer::zeroed(ALL_COPIES),
            estimates: Buffer::zeroed(0),
        })
    }

    /// Builds the tables for `wavelengths`, which start at the index `first` among the job's.
    pub fn tables(&self, first: usize, wavelengths: &[f64]) -> Result<Tables> {
        Ok(Tables {
            first,
            air: self.medium.air(wavelengths, FINE),
            bands: self.medium.bands(wavelengths)?.into(),
        })
    }

    /// Plans a chunk's pass `number`, with `photons` for each stream and one more for each of the `fuller_streams`.
    pub fn pass(&self, device: &Device, number: u32, photons: u32, fuller_streams: u32) -> Pass {
        const GOLDEN_RATIO: u32 = 0x9e37_79b9;
        let cores = device.gang().map_or(usize::MAX, |_| rayon::current_num_threads());
        let most_runs = u32::MAX as usize / self.detector.screens.len();
        let round_runs =
            (ROUND_PHOTONS.min(cores.saturating_mul(CORE_PHOTONS)) / RUN as usize).min(most_runs);
        let stream_runs = (photons + fuller_streams.min(1)).div_ceil(RUN);
        let rounds = stream_runs.div_ceil((round_runs / (self.chunk * self.batches)).max(1) as u32);
        let seed = self.source.seed.wrapping_add(number.wrapping_mul(GOLDEN_RATIO));
        Pass { photons, fuller_streams, seed, runs: stream_runs.div_ceil(rounds), rounds, done: 0 }
    }

    /// Launches round `number` of `pass`.
    pub fn advance(&mut self, device: &Device, chunk: &Chunk, pass: &mut Pass, number: u32) -> Result<()> {
        let Pass { photons, fuller_streams, seed, runs, rounds, .. } = *pass;
        let (tables, batches, first_band) = (chunk.tables, self.batches as u32, chunk.bands.start as u32);
        let first_stream = (tables.first as u32 + first_band) * batches;
        let round =
            Round { first_stream, first_band, batches, photons, fuller_streams, runs, number, rounds };
        let all_runs = chunk.bands.len() * self.batches * runs as usize;
        if self.exits.len() < all_runs * RUN as usize {
            self.exits = Buffer::zeroed(all_runs * RUN as usize);
        }
        let call = trace::call(
            &tables.air,
            &tables.bands,
            Source { seed, ..self.source },
            round,
            Spec(self.scattering),
            &mut self.counters,
            &mut self.exits,
        );
        device.launch(super::launch(all_runs * RUN as usize).cost(1.0), call)?;
        let call = deposit::call(&self.detector, runs, &self.exits, &mut self.sums, &mut self.counters);
        device.launch(super::launch(all_runs * self.detector.screens.len()).cost(1.0), call)?;
        pass.done += 1;
        Ok(())
    }

    /// The tally of the rounds of `pass` so far, with the light of the open sky. It clears the sums for the next
    /// pass.
    pub fn resolve(&mut self, device: &Device, chunk: &Chunk, pass: Pass) -> Result<Tally> {
        if self.estimates.len() != self.values(chunk) {
            self.estimates = Buffer::zeroed(self.values(chunk));
        }
        let launch = super::launch(self.estimates.len()).cost(self.batches as f64);
        device.launch(
            launch,
            resolve::call(
                self.batches as u32,
                pass.traced() as f32,
                chunk.bands.start as u32,
                &chunk.tables.bands,
                chunk.sky,
                &self.scales,
                &mut self.sums,
                &mut self.estimates,
            ),
        )?;
        let all = std::mem::replace(&mut self.counters, Buffer::zeroed(ALL_COPIES)).into_vec()?;
        let counts = std::array::from_fn(|counter| {
            let copies = counter * COUNTER_COPIES as usize..(counter + 1) * COUNTER_COPIES as usize;
            copies.map(|copy| u128::from(all[copy])).sum::<u128>() as f64
        });
        let mut estimates = Vec::new();
        self.estimates.read_into(&mut estimates)?;
        Ok(Tally { passes: 1, photons: pass.traced(), counts, estimates })
    }

    /// The number of estimates in a tally of `chunk`.
    fn values(&self, chunk: &Chunk) -> usize {
        chunk.bands.len() * self.scales.len()
    }

    /// Copies the sums of `pass` to the host.
    pub fn partial(&self, pass: Pass) -> Result<PartialPass> {
        Ok(PartialPass { pass, sums: self.sums.read()?.to_vec(), counters: self.counters.read()?.to_vec() })
    }

    /// Restores the sums of `partial`, or else zeroes them, and drops what any device holds.
    pub fn restore(&mut self, partial: Option<&PartialPass>) {
        (self.exits, self.estimates) = (Buffer::zeroed(0), Buffer::zeroed(0));
        (self.sums, self.counters) = match partial {
            Some(partial) => (partial.sums.clone().into(), partial.counters.clone().into()),
            None => (Buffer::zeroed(self.sums.len()), Buffer::zeroed(ALL_COPIES)),
        };
    }

    /// Whether what a checkpoint holds for `chunk` was made with these `batches`, and has the right size.
    pub fn fits(&self, chunk: &Chunk, batches: u32, tally: &Tally, partial: Option<&PartialPass>) -> bool {
        batches as usize == self.batches
            && (tally.passes == 0 || tally.estimates.len() == self.values(chunk))
            && partial.is_none_or(|partial| partial.sums.len() == self.sums.len())
    }

    /// A chunk's contribution to the job's counts.
    pub fn counts(&self, tally: &Tally) -> PhotonCounts {
        let total = |counter: Counter| tally.counts[counter as usize];
        let photons = tally.photons * (self.batches * self.wavelengths) as f64;
        let area = |counter| total(counter) / (f64::from(self.source.units) * photons);
        PhotonCounts {
            photons: total(Counter::Photons) as u64,
            crossed: total(Counter::Crossed) as u64,
            cells: total(Counter::Cells) as u64,
            entered: area(Counter::Entered),
            escaped: area(Counter::Escaped),
            grounded: area(Counter::Grounded),
            absorbed: area(Counter::Absorbed),
        }
    }
}

/// The parameters of [`Source::spread`]. Scattered rays are spread evenly within the body's angular size from the
/// farthest screen, and reach the widest angle at which one can hit any screen.
fn spread(medium: &Medium, screens: &Screens) -> Vec2 {
    let top = medium.top();
    let refracts = medium.body.atmosphere.as_ref().is_some_and(|air| air.refraction.is_some());
    let (mut narrowest, mut widest) = (f64::MAX, 0.0_f64);
    for column in &screens.columns {
        let edge = column.start + column.step * screens.height() as f64;
        let angle = match screens.is_spherical() {
            true => {
                edge * (1.0 + column.distance / medium.body.star.distance)
                    + (top / column.distance).min(1.0).asin()
            }
            false if column.distance > top => (edge + top).atan2(column.distance - top),
            false => TAU,
        };
        (narrowest, widest) = (narrowest.min(angle), widest.max(angle));
    }
    let versine = |angle: f64| 2.0 * (0.5 * angle.min(0.5 * TAU)).sin().powi(2) as f32;
    Vec2::new(versine(0.5 * narrowest), versine(widest + if refracts { BEND_ALLOWANCE } else { 0.0 }))
}
