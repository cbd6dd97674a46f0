//! Learns the guide's [cells](Cell) from the [`statistics`] of training passes.
//!
//! A vertex has several techniques for its direction, and several for its shadow ray. If they draw different rays, the second
//! moment is least when each is chosen in proportion to the root of the moment that it would have alone. That is its measured
//! moment times the chance that it had, so passes with different chances add up. Where techniques overlap, the same rule is
//! a step towards the optimum.

use std::array;

use glam::{UVec2, UVec4, Vec2};

use super::partition::Partition;
use super::region::{self, Region};
use crate::kernels::guiding::focal::{REGIONS, Shares};
use crate::kernels::guiding::grid::{Cell, STRATA, Strata};
use crate::kernels::guiding::statistics::{
    self, ARRIVING, BEYOND, COST, DIRECTIONS, LEAVING, PATHS, SHADOW_RAYS, SUMS, VERTICES,
};
use crate::kernels::integrator::training::Segment;

/// The time of a shadow ray, over that of a vertex with both its rays.
const SHADOW_RAY_COST: f32 = 0.2;
/// The factors on the chances of Russian roulette, for paths and for shadow rays. A measured moment is mostly too low, and
/// roulette also undoes some stratification, so ending too few costs less than ending too many.
const PATH_CAUTION: f32 = 2.0;
const SHADOW_RAY_CAUTION: f32 = 3.0;

/// The vertices for which a cell's parent [stands in](smooth), for the chances of techniques and for Russian roulette.
const TECHNIQUE_PRIOR: f32 = 384.0;
const ROULETTE_PRIOR: f32 = 128.0;

/// The least share of each region, and the highest of all together, among a cell's directions and among its shadow rays.
const DIRECTION_SHARES: (f32, f32) = (0.004, 0.5);
const SHADOW_RAY_SHARES: (f32, f32) = (0.01, 0.85);
/// For each shadow ray that follows the learned strata, so many choose a stratum evenly. A cell is too wide for a light that is
/// blocked at most of its vertices to be blocked at all.
const EVEN_RAYS: f32 = 1.5;

/// The position among a cell's sums of the moments of its shadow rays, all together. The kernel keeps no such sum.
const SAMPLED: usize = SUMS;
type Sums = [f32; SUMS + 1];

/// The chances of a cell's techniques, in the order of their sums.
#[derive(Clone, Copy)]
struct Chances {
    directions: [f32; REGIONS + 1],
    shadow_rays: [f32; REGIONS + STRATA],
}

pub(super) struct Learner {
    parents: Vec<usize>,
    /// For each region, whether directions and whether shadow rays may be drawn towards it.
    is_used: [[bool; REGIONS]; 2],
    /// The sums of each cell over all passes, with the moments of each technique as if it had been alone.
    totals: Vec<Sums>,
    /// The chances that each cell has now.
    chances: Vec<Chances>,
    pub cells: Vec<Cell>,
    /// Whether another pass will learn from the cells, so that every region must keep some directions.
    explores: bool,
}

impl Learner {
    /// Starts each cell with the shares that the fit of the `regions` asks of those `vertices` that are in it or below it.
    pub fn new(
        partition: Partition,
        vertices: &[Segment],
        regions: &[Region],
        has_environment: bool,
    ) -> Self {
        let Partition { parents, cells, .. } = partition;
        let mut sums = vec![[0.0; 2 * REGIONS + 1]; parents.len()];
        for (vertex, cell) in vertices.iter().zip(cells) {
            let wanted = region::wanted_probabilities(vertex, regions).1;
            let scales = region::scales(wanted.iter().sum(), 1.0);
            for (index, share) in wanted.into_iter().enumerate() {
                let Vec2 { x, y } = share * scales;
                (sums[cell][index], sums[cell][REGIONS + index]) =
                    (sums[cell][index] + x, sums[cell][REGIONS + index] + y);
            }
            sums[cell][2 * REGIONS] += 1.0;
        }
        let is_used = [true, has_environment].map(|may| array::from_fn(|index| may && index < regions.len()));
        let totals = vec![[0.0; SUMS + 1]; parents.len()];
        let mut learner =
            Self { parents, is_used, totals, chances: Vec::new(), cells: Vec::new(), explores: true };
        let start = |means: &[f32; 2 * REGIONS + 1]| {
            let (directions, shadow_rays) = (&means[..REGIONS], &means[REGIONS..2 * REGIONS]);
            let rest = |shares: &[f32]| 1.0 - shares.iter().sum::<f32>();
            learner.quantise(&Chances {
                directions: array::from_fn(|index| {
                    directions.get(index).copied().unwrap_or(rest(directions))
                }),
                shadow_rays: array::from_fn(|index| {
                    shadow_rays.get(index).copied().unwrap_or(rest(shadow_rays) / STRATA as f32)
                }),
            })
        };
        (learner.cells, learner.chances) =
            smooth(&learner.parents, sums, 2 * REGIONS, 1.0).iter().map(start).unzip();
        learner
    }

    /// Takes in the `sums` of a pass that used the present cells, and improves those.
    pub fn learn(&mut self, sums: &[u64], is_last_pass: bool) {
        self.explores = !is_last_pass;
        for ((totals, chances), sums) in self.totals.iter_mut().zip(&self.chances).zip(sums.chunks(SUMS)) {
            let mut sums: [f32; SUMS] = array::from_fn(|sum| sums[sum] as f32 / statistics::ONE);
            totals[SAMPLED] += sums[SHADOW_RAYS..].iter().sum::<f32>();
            // The kernel has divided the BSDF's moments by its chance.
            sums[DIRECTIONS + REGIONS] *= chances.directions[REGIONS];
            let chances = chances.directions.iter().chain(&chances.shadow_rays);
            sums[DIRECTIONS..].iter_mut().zip(chances).for_each(|(sum, chance)| *sum *= chance);
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
        let improve = |(means, wide): (&Sums, &Sums)| {
            let (cell, chances) = self.quantise(&Chances {
                directions: by_roots(&means[DIRECTIONS..], |index| f32::from(index == REGIONS)),
                shadow_rays: by_roots(&means[SHADOW_RAYS..], |index| {
                    f32::from(index >= REGIONS) / STRATA as f32
                }),
            });
            let worth = |moment: f32, weight: f32, cost: f32| (moment / (weight * cost).max(1e-12)).sqrt();
            let path_worth =
                PATH_CAUTION * worth(wide[BEYOND], wide[LEAVING], wide[COST] / wide[PATHS].max(1e-12));
            let shadow_worth = SHADOW_RAY_CAUTION * worth(wide[SAMPLED], wide[ARRIVING], SHADOW_RAY_COST);
            (Cell { path_worth, shadow_worth, ..cell }, chances)
        };
        let means = smooth(&self.parents, self.totals.clone(), VERTICES, TECHNIQUE_PRIOR);
        let wide = smooth(&self.parents, self.totals.clone(), VERTICES, ROULETTE_PRIOR);
        (self.cells, self.chances) = means.iter().zip(&wide).map(improve).unzip();
    }

    /// The cell that comes nearest to the `wanted` chances while it starves no technique, and the chances that it has.
    fn quantise(&self, wanted: &Chances) -> (Cell, Chances) {
        let (of_regions, of_strata) = wanted.shadow_rays.split_at(REGIONS);
        let limits = if self.explores { DIRECTION_SHARES } else { (0.0, DIRECTION_SHARES.1) };
        let directions = shares(&wanted.directions[..REGIONS], self.is_used[0], limits);
        let shadow_rays = shares(of_regions, self.is_used[1], SHADOW_RAY_SHARES);
        let even = (EVEN_RAYS * of_strata.iter().sum::<f32>() + 0.02) / STRATA as f32;
        let weights: [f32; STRATA] = array::from_fn(|stratum| of_strata[stratum] + even);
        let groups = quarters(array::from_fn(|group| weights[4 * group..][..4].iter().sum()));
        let members: [_; 4] =
            array::from_fn(|group| quarters(array::from_fn(|member| weights[4 * group + member])));
        let unguided = 1.0 - shadow_rays.total();
        let chances = Chances {
            directions: array::from_fn(|index| {
                if index < REGIONS { directions.of(index) } else { 1.0 - directions.total() }
            }),
            shadow_rays: array::from_fn(|index| match index.checked_sub(REGIONS) {
                Some(stratum) => unguided * groups.1[stratum / 4] * members[stratum / 4].1[stratum % 4],
                None => shadow_rays.of(index),
            }),
        };
        let found = chances.shadow_rays[REGIONS..]
            .iter()
            .zip(of_strata)
            .map(|(chance, share)| chance * (share + 1e-6));
        let light_factor =
            STRATA as f32 * found.sum::<f32>() / of_strata.iter().map(|share| share + 1e-6).sum::<f32>();
        let strata = Strata { groups: groups.0, members: UVec4::from_array(members.map(|(word, _)| word)) };
        (Cell { strata, light_factor, directions, shadow_rays, ..Cell::PLAIN }, chances)
    }
}

/// The means of each cell's `sums` and its descendants', where the sum at position `count` counts their terms.
///
/// A cell's parent stands in for so many more terms as `prior` says, so a cell that has seen little resembles its surroundings.
fn smooth<const N: usize>(
    parents: &[usize],
    mut sums: Vec<[f32; N]>,
    count: usize,
    prior: f32,
) -> Vec<[f32; N]> {
    for (cell, &parent) in parents.iter().enumerate().skip(1).rev() {
        sums[parent] = array::from_fn(|sum| sums[parent][sum] + sums[cell][sum]);
    }
    sums[0] = sums[0].map(|sum| sum / sums[0][count].max(1.0));
    for (cell, &parent) in parents.iter().enumerate().skip(1) {
        let (own, around) = (sums[cell], sums[parent]);
        sums[cell] = array::from_fn(|sum| (own[sum] + prior * around[sum]) / (own[count] + prior));
    }
    sums
}

/// Chances in proportion to the roots of the first `N` `moments`, or if those are all 0 the chances of `otherwise`.
fn by_roots<const N: usize>(moments: &[f32], otherwise: impl Fn(usize) -> f32) -> [f32; N] {
    let roots: [f32; N] = array::from_fn(|index| moments[index].sqrt());
    let total: f32 = roots.iter().sum();
    if total > 0.0 { roots.map(|root| root / total) } else { array::from_fn(otherwise) }
}

/// The shares of the regions that are used, each raised by `least`, and together at most about `most`.
fn shares(wanted: &[f32], is_used: [bool; REGIONS], (least, most): (f32, f32)) -> Shares {
    let raised: [f32; REGIONS] =
        array::from_fn(|index| if is_used[index] { wanted[index] + least } else { 0.0 });
    let scale = 256.0 * most / raised.iter().sum::<f32>().max(most);
    let bytes = raised.map(|share| (share * scale).round().max(f32::from(share > 0.0 && least > 0.0)) as u8);
    let word = |first: usize| u32::from_le_bytes(array::from_fn(|index| bytes[first + index]));
    Shares { bytes: UVec2::new(word(0), word(4)) }
}

/// The word of [`Strata`] for four positive `weights`, and the chances that it gives them, none of which is 0.
fn quarters(weights: [f32; 4]) -> (u32, [f32; 4]) {
    let (scale, mut sum, mut bounds) = (252.0 / weights.iter().sum::<f32>(), 0.0, [0, 0, 0, 0, 256]);
    for choice in 1..4 {
        sum += weights[choice - 1];
        bounds[choice] = ((sum * scale).round() as u32).min(252) + choice as u32;
    }
    let word = bounds[1] << 8 | bounds[2] << 16 | bounds[3] << 24;
    (word, array::from_fn(|choice| (bounds[choice + 1] - bounds[choice]) as f32 / 256.0))
}
