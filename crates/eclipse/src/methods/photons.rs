//! Runs the `photons` method.
//!
//! Each wavelength's photons form independent batches, whose spread gives the standard error. Within a batch they
//! are stratified, so the error is smaller than that of independent photons.

use std::f64::consts::TAU;
use std::ops::Range;

use glam::Vec2;
use raywarp_kernel::{Buffer, Spec};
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

/// The sums that are kept at once, at 8 bytes each, unless the fewest batches of one wavelength need more.
const SUMS: usize = 1 << 23;
/// The fewest and the most batches of a wavelength.
const BATCHES: (usize, usize) = (8, 32);
/// The photons of one round, at 64 bytes each.
const ROUND_PHOTONS: usize = 1 << 19;
/// The most photons in a batch, which keeps even the brightest cell's sum within 64 bits.
const BATCH_PHOTONS: u64 = 1 << 30;
/// The units in about the heaviest photon that passes over the limb.
const FULL_WEIGHT: f64 = (1_u64 << 30) as f64;
/// The share of the photons that is aimed over the limb, when the others can scatter.
const LIMB_SHARE: f64 = 0.85;
/// More than any ray that matters is bent after its last scattering, in radians.
const BEND_ALLOWANCE: f64 = 0.05;

/// What became of the photons, as the device counted it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PhotonCounts {
    /// The photons that were made.
    pub photons: u64,
    /// Those that crossed the air, and went on with some of their light unscattered.
    pub crossed: u64,
    /// The cells that those then crossed.
    pub cells: u64,
    /// The light that entered the air, as the area of the beam that carries it, in km², averaged over wavelengths.
    pub entered: f64,
    /// The part of it that left for space, likewise.
    pub escaped: f64,
    /// The part that met the ground.
    pub grounded: f64,
    /// The part that the air absorbed. With scattering off, that is all that it took from the beam.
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

/// Traces the photons of one job, some wavelengths at a time.
pub struct Tracer<'a> {
    medium: &'a Medium<'a>,
    scattering: bool,
    source: Source,
    detector: Detector,
    /// The first round of the first wavelengths.
    round: Round,
    wavelengths: usize,
    /// The wavelengths that are traced at once.
    pub slab: usize,
    scales: Buffer<f32>,
    exits: Buffer<[Exit; 2]>,
    sums: Buffer<u32>,
    counts: PhotonCounts,
}

impl<'a> Tracer<'a> {
    pub fn new(
        medium: &'a Medium<'a>,
        screens: &Screens,
        wavelengths: usize,
        photons: u64,
        parts: Parts,
        seed: u32,
    ) -> Result<Self> {
        let scattering = parts != Parts::Unscattered;
        let (cells, star) = (screens.cells(), &medium.body.star);
        let batches =
            (SUMS / cells).clamp(BATCHES.0, BATCHES.1).min((photons / wavelengths as u64) as usize).max(2);
        let streams = (wavelengths * batches) as u64;
        let (least, most) = (streams, streams * BATCH_PHOTONS);
        require!(
            (least..=most).contains(&photons),
            "{photons} photons are asked for, but {wavelengths} wavelengths take from {least} to {most}"
        );
        let each = photons / streams;

        let slab =
            (SUMS / (cells * batches)).min(ROUND_PHOTONS / (batches * RUN as usize)).clamp(1, wavelengths);
        let stream_runs = photons.div_ceil(streams).div_ceil(RUN.into()) as u32;
        let round_photons =
            ROUND_PHOTONS.min((u32::MAX as usize / screens.width()).saturating_mul(RUN as usize));
        let rounds = stream_runs.div_ceil((round_photons / (slab * batches * RUN as usize)).max(1) as u32);
        let runs = stream_runs.div_ceil(rounds);
        let fuller_streams = (photons % streams) as u32;
        let round = Round {
            first_stream: 0,
            first_band: 0,
            batches: batches as u32,
            photons: each as u32,
            fuller_streams,
            runs,
            number: 0,
            rounds,
        };

        let limb_share = if scattering { LIMB_SHARE } else { 1.0 };
        let source = Source {
            versine: star.versine(star.distance) as f32,
            nearness: star.distance.recip() as f32,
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
            nearness: source.nearness,
            rows: screens.height() as u32,
            screens: screens.columns.iter().map(screen).collect(),
        };
        let unit = (f64::from(source.units) * each as f64).recip();
        let scales = screens.scales(medium.body).into_iter().map(|scale| (scale * unit) as f32).collect();
        let exits = Buffer::zeroed(slab * batches * (runs * RUN) as usize);
        let sums = Buffer::zeroed(2 * slab * batches * cells);
        Ok(Self {
            medium,
            scattering,
            source,
            detector,
            round,
            wavelengths,
            slab,
            scales,
            exits,
            sums,
            counts: PhotonCounts::default(),
        })
    }

    /// Prepares for the wavelengths that start with the job's `first`.
    pub fn tables(&self, first: usize, wavelengths: &[f64]) -> Result<Tables> {
        Ok(Tables {
            first,
            air: self.medium.air(wavelengths, FINE),
            bands: self.medium.bands(wavelengths)?.into(),
        })
    }

    /// The light of up to a slab of the `bands` of `tables`, with that of the open `sky`, and its standard error, by
    /// band and cell. It tells `progress` the part done.
    pub fn trace(
        &mut self,
        device: &Device,
        tables: &Tables,
        bands: Range<usize>,
        sky: &Buffer<Visible>,
        progress: impl Fn(f64),
    ) -> Result<Vec<Vec2>> {
        let first_stream = (tables.first + bands.start) as u32 * self.round.batches;
        let mut round = Round { first_stream, first_band: bands.start as u32, ..self.round };
        let runs = bands.len() * (round.batches * round.runs) as usize;
        let mut counters = Buffer::zeroed(2 * (COUNTERS * COUNTER_COPIES) as usize);
        for number in 0..round.rounds {
            round.number = number;
            let call = trace::call(
                &tables.air,
                &tables.bands,
                self.source,
                round,
                Spec(self.scattering),
                &mut counters,
                &mut self.exits,
            );
            device.launch(super::launch(runs * RUN as usize).cost(1.0), call)?;
            let call = deposit::call(&self.detector, round.runs, &self.exits, &mut self.sums, &mut counters);
            device.launch(super::launch(runs * self.detector.screens.len()).cost(1.0), call)?;
            progress(f64::from(number + 1) / f64::from(round.rounds));
        }
        let mut estimates = Buffer::zeroed(bands.len() * self.scales.len());
        let launch = super::launch(estimates.len()).cost(round.batches.into());
        device.launch(
            launch,
            resolve::call(
                round.batches,
                round.first_band,
                &tables.bands,
                sky,
                &self.scales,
                &mut self.sums,
                &mut estimates,
            ),
        )?;
        self.count(counters.read()?);
        Ok(estimates.into_vec()?)
    }

    fn count(&mut self, words: &[u32]) {
        let (low, high) = words.split_at(words.len() / 2);
        let total = |counter: Counter| -> u128 {
            let first = counter as usize * COUNTER_COPIES as usize;
            (first..first + COUNTER_COPIES as usize)
                .map(|copy| u128::from(high[copy]) << 32 | u128::from(low[copy]))
                .sum()
        };
        let photons = f64::from(self.round.photons) * f64::from(self.round.batches) * self.wavelengths as f64;
        let area = |counter| total(counter) as f64 / (f64::from(self.source.units) * photons);
        self.counts = self.counts
            + PhotonCounts {
                photons: total(Counter::Photons) as u64,
                crossed: total(Counter::Crossed) as u64,
                cells: total(Counter::Cells) as u64,
                entered: area(Counter::Entered),
                escaped: area(Counter::Escaped),
                grounded: area(Counter::Grounded),
                absorbed: area(Counter::Absorbed),
            };
    }

    pub fn counts(&self) -> PhotonCounts {
        self.counts
    }
}

/// The range of 1 - cos in which scattered rays are aimed: evenly within the body's angle from the farthest screen,
/// and out to the widest angle at which one can reach any.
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
