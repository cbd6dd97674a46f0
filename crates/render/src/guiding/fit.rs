//! Fits focal regions to a [training set](super::training_set).
//!
//! Each round moves every region to the rays that it helps, as in expectation maximisation, and raises its rates while its
//! rays lower the second moment more than the rays that they replace did. New regions start where most of it is left.

use glam::{Mat3, Vec2, Vec3};

use super::region::{self, Region};
use super::training_set::{BrightPath, Statistics, TrainingSet};
use crate::kernels::geometry::Bounds;
use crate::kernels::guiding::focal::REGIONS;
use crate::kernels::integrator::training::Segment;
use crate::kernels::sampler::{hash, to_unit};

const ROUNDS: u32 = 20;
/// In these rounds, new regions take the places of those that were dropped.
const SEEDING_ROUNDS: [u32; 3] = [0, 6, 12];
/// A region with less than this share of the second moment is dropped.
const LEAST_SHARE: f32 = 0.005;

/// The fit gives up unless it has come this part of the way to the least gain by the second seeding.
const EARLY_SHARE: f32 = 0.4;

/// A new region's deviation, and the least of any, as shares of a long segment.
const FIRST_SIZE: f32 = 0.1;
const LEAST_SIZE: f32 = 0.003;
/// A region's *demand* is the guiding probability that it asks of a typical vertex. These are its first and highest values.
const FIRST_DEMAND: Vec2 = Vec2::new(0.015, 0.05);
const MOST_DEMAND: Vec2 = Vec2::splat(2.0);
/// The most by which a demand changes in a round.
const FASTEST_GROWTH: Vec2 = Vec2::splat(2.0);

/// The places that are tried for each new region.
const CANDIDATES: u32 = 8;
/// A shadow ray of this density or more is to a sun, and no region can do better.
const SUN_PDF: f32 = 1e3;

/// Finds places for new regions.
struct Seeder<'a> {
    paths: &'a [BrightPath],
    /// For each path, the segment that a region could best help.
    segments: Vec<Segment>,
    long_segment: f32,
    bounds: Bounds,
}

impl<'a> Seeder<'a> {
    fn new(training_set: &'a TrainingSet, bounds: Bounds) -> Option<Self> {
        let lengths = training_set.typical.iter().map(|segment| segment.length);
        let mut lengths = Vec::from_iter(lengths.filter(|&length| length > 0.0));
        lengths.sort_by(f32::total_cmp);
        let long_segment = *lengths.get(lengths.len() * 3 / 4)?;
        let best = |&BrightPath { segments: [oldest, older, newer, shadow], .. }: &BrightPath| {
            let is_long = |segment: &Segment| {
                segment.pdf > 0.0 && (segment.length == 0.0 || segment.length > 0.2 * long_segment)
            };
            let to_environment =
                Some(shadow).filter(|segment| segment.length == 0.0 && segment.pdf < SUN_PDF);
            to_environment.into_iter().chain([newer, older, oldest]).find(is_long).unwrap_or(newer)
        };
        Some(Self {
            paths: &training_set.paths,
            segments: training_set.paths.iter().map(best).collect(),
            long_segment,
            bounds,
        })
    }

    /// The end of a segment that is drawn by the second moment that is `left`, or a point on it if it has none.
    fn candidate(&self, left: &[f32], draw: u32) -> Option<Vec3> {
        let random = |number: u32, purpose: u32| to_unit(hash(number ^ hash(2 * draw + purpose)));
        // The path with the least random number for its weight is drawn. So no path's chance depends on the order of the others.
        let runners =
            self.paths.iter().zip(&self.segments).zip(left).filter(|((_, segment), _)| segment.pdf > 0.0);
        let times =
            runners.map(|((path, segment), left)| (random(path.number, 0) / left, path.number, segment));
        let (_, number, &Segment { origin, direction, length, .. }) =
            times.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let Bounds { min, max } = self.bounds;
        let way_out = ((min - origin) / direction).max((max - origin) / direction).min_element();
        let length =
            if length > 0.0 { length } else { way_out.min(3.0 * self.long_segment * random(number, 1)) };
        Some(origin + direction * length)
    }

    /// A new region that lies in the way of much of the second moment that is `left`. What it catches is taken off `left`.
    fn seed(&self, left: &mut [f32], draw: u32) -> Option<Region> {
        let size = FIRST_SIZE * self.long_segment;
        let passes = |segment: &Segment, centre: Vec3| {
            let offset = (centre - segment.origin) / size;
            (offset - segment.direction * offset.dot(segment.direction).max(0.0)).length_squared() < 4.0
        };
        let caught =
            |centre| self.segments.iter().zip(&*left).filter(move |(segment, _)| passes(segment, centre));
        let places = (0..CANDIDATES).filter_map(|number| self.candidate(left, draw * CANDIDATES + number));
        let scored = places.map(|centre| (caught(centre).map(|(_, left)| left).sum::<f32>(), centre));
        let (_, centre) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        self.segments
            .iter()
            .zip(left)
            .filter(|(segment, _)| passes(segment, centre))
            .for_each(|(_, left)| *left *= 0.1);
        Some(region::region(centre, Mat3::IDENTITY, size))
    }
}

/// The regions for `training_set`, unless they would divide its second moment by less than `least_gain`.
pub(super) fn regions(training_set: &TrainingSet, bounds: Bounds, least_gain: f32) -> Option<Vec<Region>> {
    let seeder = Seeder::new(training_set, bounds)?;
    let first_demand = FIRST_DEMAND * Vec2::new(1.0, training_set.has_environment.into());
    let (mut regions, mut demands, mut evaluation) =
        (Vec::new(), Vec::<Vec2>::new(), training_set.evaluate(&[]));
    let first_moment = evaluation.moment();
    for round in 0..ROUNDS {
        if round == SEEDING_ROUNDS[1] && first_moment < least_gain.powf(EARLY_SHARE) * evaluation.moment() {
            return None;
        }
        let least = LEAST_SHARE * evaluation.moment();
        let improve =
            |((region, demand), Statistics { moments, saving, cost }): ((&Region, Vec2), Statistics)| {
                let growth = (saving / cost.max(Vec2::splat(f32::MIN_POSITIVE))).sqrt();
                let demand = (demand * growth.clamp(FASTEST_GROWTH.recip(), FASTEST_GROWTH)).min(MOST_DEMAND);
                (moments.weight > least)
                    .then(|| (moments.fitted(&region.shape, LEAST_SIZE * seeder.long_segment), demand))
            };
        let (mut shapes, mut wanted): (Vec<_>, Vec<_>) =
            regions.iter().zip(demands).zip(evaluation.statistics).filter_map(improve).unzip();
        for slot in (shapes.len()..REGIONS).filter(|_| SEEDING_ROUNDS.contains(&round)) {
            shapes.extend(seeder.seed(&mut evaluation.left, round * REGIONS as u32 + slot as u32));
        }
        wanted.resize(shapes.len(), first_demand);

        // The shapes have rates of 1.
        let rated = shapes.iter().zip(training_set.demands(&shapes)).zip(wanted);
        let rated = rated.map(|((&shape, unit), wanted)| (shape.with_rates(wanted / unit), wanted));
        (regions, demands) = rated.filter(|(region, _)| region.rates.is_finite()).unzip();
        evaluation = training_set.evaluate(&regions);
    }
    (first_moment >= least_gain * evaluation.moment()).then_some(regions)
}
