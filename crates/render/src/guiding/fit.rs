//! Fits foci to the [evidence](super::evidence).
//!
//! Each round moves every focus to the rays that it helps, as in expectation maximisation, and raises its rates while its
//! rays save more noise than the ones that they replace. New foci start where most noise is left.

use glam::{Mat3, Vec2, Vec3};

use super::ellipsoid;
use super::evidence::{Account, Evidence, Spike};
use crate::kernels::focus::{FOCI, Foci, Focus};
use crate::kernels::geometry::Bounds;
use crate::kernels::sampler::{hash, to_unit};
use crate::kernels::survey::Leg;

const ROUNDS: u32 = 20;
/// Every so many rounds, but not towards the end, new foci take the places of those that were dropped.
const BIRTH_ROUNDS: [u32; 3] = [0, 6, 12];
/// A focus with less than this share of the noise is dropped.
const LEAST_SHARE: f32 = 0.005;

/// Foci that have not come this part of the way to a gain by their second births never reach it.
const EARLY_SHARE: f32 = 0.4;

/// A new focus's deviation, and the least of any, as shares of a long leg.
const FIRST_SIZE: f32 = 0.1;
const LEAST_SIZE: f32 = 0.003;
/// The shares of a typical vertex's rays that a new focus wants, and the most that any may.
const FIRST_DEMAND: Vec2 = Vec2::new(0.015, 0.05);
const MOST_DEMAND: Vec2 = Vec2::splat(2.0);
/// The most by which a demand changes in a round.
const FASTEST_GROWTH: Vec2 = Vec2::splat(2.0);

/// The places that are tried for each new focus.
const CANDIDATES: u32 = 8;
/// A shadow ray of this density or more is to a sun, and no focus can do better.
const SUN_PDF: f32 = 1e3;

/// Finds places for new foci.
struct Nursery<'a> {
    spikes: &'a [Spike],
    /// For each spike, the leg that a focus could best help.
    legs: Vec<Leg>,
    long_leg: f32,
    bounds: Bounds,
}

impl<'a> Nursery<'a> {
    fn new(evidence: &'a Evidence, bounds: Bounds) -> Option<Self> {
        let lengths = evidence.typical.iter().map(|leg| leg.length);
        let mut lengths = Vec::from_iter(lengths.filter(|&length| length > 0.0));
        lengths.sort_by(f32::total_cmp);
        let long_leg = *lengths.get(lengths.len() * 3 / 4)?;
        let best = |&Spike { legs: [oldest, older, newer, shadow], .. }: &Spike| {
            let is_long = |leg: &Leg| leg.pdf > 0.0 && (leg.length == 0.0 || leg.length > 0.2 * long_leg);
            let to_sky = Some(shadow).filter(|leg| leg.length == 0.0 && leg.pdf < SUN_PDF);
            to_sky.into_iter().chain([newer, older, oldest]).find(is_long).unwrap_or(newer)
        };
        Some(Self {
            spikes: &evidence.spikes,
            legs: evidence.spikes.iter().map(best).collect(),
            long_leg,
            bounds,
        })
    }

    /// The end of a leg that is drawn by the noise that is `left`, or a point on it if it has none.
    fn candidate(&self, left: &[f32], draw: u32) -> Option<Vec3> {
        let random = |number: u32, purpose: u32| to_unit(hash(number ^ hash(2 * draw + purpose)));
        // In this race, no spike's chance depends on the order of the others.
        let runners = self.spikes.iter().zip(&self.legs).zip(left).filter(|((_, leg), _)| leg.pdf > 0.0);
        let times = runners.map(|((spike, leg), left)| (random(spike.number, 0) / left, spike.number, leg));
        let (_, number, &Leg { origin, direction, length, .. }) = times.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let Bounds { min, max } = self.bounds;
        let way_out = ((min - origin) / direction).max((max - origin) / direction).min_element();
        let length = if length > 0.0 { length } else { way_out.min(3.0 * self.long_leg * random(number, 1)) };
        Some(origin + direction * length)
    }

    /// A focus on the way of much of the noise that is `left`, which then no longer is.
    fn bear(&self, left: &mut [f32], draw: u32) -> Option<Focus> {
        let size = FIRST_SIZE * self.long_leg;
        let passes = |leg: &Leg, centre: Vec3| {
            let offset = (centre - leg.origin) / size;
            (offset - leg.direction * offset.dot(leg.direction).max(0.0)).length_squared() < 4.0
        };
        let caught = |centre| self.legs.iter().zip(&*left).filter(move |(leg, _)| passes(leg, centre));
        let places = (0..CANDIDATES).filter_map(|number| self.candidate(left, draw * CANDIDATES + number));
        let scored = places.map(|centre| (caught(centre).map(|(_, left)| left).sum::<f32>(), centre));
        let (_, centre) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        self.legs.iter().zip(left).filter(|(leg, _)| passes(leg, centre)).for_each(|(_, left)| *left *= 0.1);
        Some(ellipsoid::focus(centre, Mat3::IDENTITY, size))
    }
}

/// The foci for `evidence`, unless they would divide its noise by less than `least_gain`.
pub(super) fn foci(evidence: &Evidence, bounds: Bounds, least_gain: f32) -> Option<Foci> {
    let nursery = Nursery::new(evidence, bounds)?;
    let first_demand = FIRST_DEMAND * Vec2::new(1.0, evidence.has_sky.into());
    let (mut foci, mut demands, mut trial) = (Vec::new(), Vec::<Vec2>::new(), evidence.try_out(&[]));
    let first_noise = trial.noise();
    for round in 0..ROUNDS {
        if round == BIRTH_ROUNDS[1] && first_noise < least_gain.powf(EARLY_SHARE) * trial.noise() {
            return None;
        }
        let least = LEAST_SHARE * trial.noise();
        let improve = |((focus, demand), Account { moments, saving, price }): ((&Focus, Vec2), Account)| {
            let growth = (saving / price.max(Vec2::splat(f32::MIN_POSITIVE))).sqrt();
            let demand = (demand * growth.clamp(FASTEST_GROWTH.recip(), FASTEST_GROWTH)).min(MOST_DEMAND);
            (moments.weight > least).then(|| (moments.fitted(focus, LEAST_SIZE * nursery.long_leg), demand))
        };
        let (mut shapes, mut wanted): (Vec<_>, Vec<_>) =
            foci.iter().zip(demands).zip(trial.accounts).filter_map(improve).unzip();
        for slot in (shapes.len()..FOCI).filter(|_| BIRTH_ROUNDS.contains(&round)) {
            shapes.extend(nursery.bear(&mut trial.left, round * FOCI as u32 + slot as u32));
        }
        wanted.resize(shapes.len(), first_demand);

        // The shapes have rates of 1.
        let rated = shapes.iter().zip(evidence.demands(&shapes)).zip(wanted);
        let rated = rated.map(|((&shape, unit), wanted)| (Focus { rates: wanted / unit, ..shape }, wanted));
        (foci, demands) = rated.filter(|(focus, _)| focus.rates.is_finite()).unzip();
        trial = evidence.try_out(&foci);
    }
    (first_noise >= least_gain * trial.noise()).then(|| Foci::new(foci, evidence.has_sky))
}
