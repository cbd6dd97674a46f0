//! The paths that a guide is fitted to, and what given focal regions would do to their variance.
//!
//! The fit lowers the *second moment*: the mean square of the light that a path finds with one ray. If guiding multiplies the
//! density of a segment by some ratio, it divides the second moment of the light beyond that segment by the same ratio.

use std::ops::AddAssign;

use glam::Vec2;
use rayon::prelude::*;

use super::region::{self, Moments, Region, wanted_probabilities};
use crate::kernels::guiding::focal::{REGIONS, View};
use crate::kernels::integrator::training::Segment;

/// Guiding takes samples away from the BSDF. Only this share of that loss counts, since Russian roulette makes up for the rest.
const DIRECTION_COST: f32 = 0.85;
/// Regions are shaped as if they got this many times their rays. Otherwise each would shrink to its few brightest paths.
const SHAPING_BOOST: f32 = 5.0;

/// The number of paths that one thread takes. It is fixed, so that sums do not depend on the number of threads.
const CHUNK: usize = 64;

/// A path that found much light at once.
pub(super) struct BrightPath {
    pub number: u32,
    pub moment: f32,
    /// See [`PathRecord::bright`](crate::kernels::integrator::training::PathRecord::bright).
    pub segments: [Segment; 4],
}

pub(super) struct TrainingSet {
    pub paths: Vec<BrightPath>,
    /// Segments drawn at random, which stand for all vertices.
    pub typical: Vec<Segment>,
    pub has_environment: bool,
}

fn total(shares: &[Vec2; REGIONS]) -> f32 {
    shares.iter().sum::<Vec2>().element_sum()
}

/// What each region adds to the density of one segment and takes from it, as shares of that density.
struct Effect<'a> {
    segment: &'a Segment,
    views: [View; REGIONS],
    added: [Vec2; REGIONS],
    taken: [Vec2; REGIONS],
    density_ratio: f32,
    boosted_density_ratio: f32,
}

impl<'a> Effect<'a> {
    fn on(segment: &'a Segment, is_shadow: bool, regions: &[Region]) -> Self {
        let (views, wanted) = wanted_probabilities(segment, regions);
        let scales = region::scales(wanted.iter().sum(), segment.spread);
        let (cost, finders) =
            if is_shadow { (Vec2::Y, Vec2::ZERO) } else { (DIRECTION_COST * Vec2::X, Vec2::X) };
        // Both kinds of guided ray can find the environment.
        let finders = if segment.length == 0.0 { Vec2::ONE } else { finders };
        let mut added = [Vec2::ZERO; REGIONS];
        for (index, region) in regions.iter().enumerate().filter(|_| finders != Vec2::ZERO) {
            let density = region::density(&region.shape, &views[index], segment.direction);
            added[index] = wanted[index] * scales * finders * (density / segment.pdf);
        }
        let taken = wanted.map(|share| share * scales * cost);
        let (density_ratio, boosted_density_ratio) =
            (1.0 + total(&added) - total(&taken), 1.0 + SHAPING_BOOST * total(&added));
        Self { segment, views, added, taken, density_ratio, boosted_density_ratio }
    }
}

/// What one region does to the second moment.
#[derive(Clone, Copy)]
pub(super) struct Statistics {
    /// The moments of the rays that it helps, each weighted by how much it helps.
    pub moments: Moments,
    /// How fast the second moment falls with each of the region's rates, through the rays that it adds.
    pub saving: Vec2,
    /// How fast the second moment rises with each rate, through the rays that it takes away.
    pub cost: Vec2,
}

impl Statistics {
    const ZERO: Self = Self { moments: Moments::ZERO, saving: Vec2::ZERO, cost: Vec2::ZERO };
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.moments += other.moments;
        self.saving += other.saving;
        self.cost += other.cost;
    }
}

/// The effect of a set of regions on the training set.
pub(super) struct Evaluation {
    /// The second moment that is left of each path.
    pub left: Vec<f32>,
    pub statistics: [Statistics; REGIONS],
}

impl Evaluation {
    pub fn moment(&self) -> f32 {
        self.left.iter().sum()
    }
}

impl TrainingSet {
    /// The mean guiding probabilities that each region asks of a vertex.
    pub fn demands(&self, regions: &[Region]) -> [Vec2; REGIONS] {
        let mut sums = [Vec2::ZERO; REGIONS];
        for segment in &self.typical {
            sums.iter_mut()
                .zip(wanted_probabilities(segment, regions).1)
                .for_each(|(sum, share)| *sum += share);
        }
        sums.map(|sum| sum / self.typical.len() as f32)
    }

    pub fn evaluate(&self, regions: &[Region]) -> Evaluation {
        let (mut left, mut statistics) = (vec![0.0; self.paths.len()], [Statistics::ZERO; REGIONS]);
        let chunks = self.paths.par_chunks(CHUNK).zip(left.par_chunks_mut(CHUNK));
        for part in Vec::from_par_iter(chunks.map(|(paths, left)| evaluate_chunk(paths, regions, left))) {
            statistics.iter_mut().zip(part).for_each(|(all, part)| *all += part);
        }
        Evaluation { left, statistics }
    }
}

/// The statistics of `regions` for some paths, and in `left` the second moment that is left of each.
fn evaluate_chunk(paths: &[BrightPath], regions: &[Region], left: &mut [f32]) -> [Statistics; REGIONS] {
    let (mut statistics, mut effects) = ([Statistics::ZERO; REGIONS], Vec::new());
    for (BrightPath { moment, segments: [bounces @ .., shadow], .. }, left) in paths.iter().zip(left) {
        let segments = bounces.iter().map(|segment| (segment, false)).chain([(shadow, true)]);
        effects.clear();
        effects.extend(
            segments
                .filter(|(segment, _)| segment.pdf > 0.0)
                .map(|(segment, is_shadow)| Effect::on(segment, is_shadow, regions)),
        );
        *left = moment / effects.iter().map(|effect| effect.density_ratio).product::<f32>();
        let boosted = moment / effects.iter().map(|effect| effect.boosted_density_ratio).product::<f32>();
        for effect in &effects {
            let (share, boosted) =
                (*left / effect.density_ratio, boosted * SHAPING_BOOST / effect.boosted_density_ratio);
            for (index, (own, region)) in statistics.iter_mut().zip(regions).enumerate() {
                own.cost += effect.taken[index] * share;
                if effect.added[index] != Vec2::ZERO {
                    own.saving += effect.added[index] * share;
                    let weight = effect.added[index].element_sum() * boosted;
                    own.moments +=
                        Moments::of(&region.shape, &effect.views[index], effect.segment.direction, weight);
                }
            }
        }
    }
    statistics
}
