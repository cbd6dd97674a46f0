//! Learns the guide's [tiles](Tile): how bright each part of the film is, and how many paths its samples deserve.
//!
//! The aim is the least relative variance in a given time. A tile's paths should then go as the root of its variance over its
//! cost, as in Rath et al., "EARS: Efficiency-Aware Russian Roulette and Splitting", 2022.

use crate::kernels::guiding::{TILES, Tile};
use crate::kernels::integrator::training::Contribution;

const COUNT: usize = (TILES * TILES) as usize;

/// The time that a sample takes for its camera ray and the film, and that each of its paths takes to start, in vertices.
const SAMPLE_COST: f64 = 0.4;
const START_COST: f64 = 0.1;
/// The most paths of a sample. Their number is a power of 2, which keeps them stratified.
const MOST_PATHS: u32 = 16;
/// Splitting makes a sample of the whole film at most this many times as long.
const MOST_COST: f64 = 2.5;
/// The least predicted gain for which samples are split. Less would make them slower, and the render no quicker.
const LEAST_GAIN: f64 = 1.2;
/// The variance that splitting leaves, since it comes from the camera ray, as a share of one path's.
const UNSPLIT_SHARE: f64 = 0.03;

/// Noise is relative to a tile's radiance, but to no less than this share of the median tile's. It is not seen in darker ones.
const DARKEST: f64 = 0.5;
/// No pair of paths counts as more than this many times the mean variance.
const NOISIEST: f64 = 100.0;
/// The weight of a tile's neighbours in its estimates.
const NEIGHBOUR: f64 = 0.25;

/// What the training passes have found in each tile.
pub(super) struct Tiles {
    /// The sum of the light of the paths that had a vertex, and their number.
    light: Vec<[f64; 2]>,
    /// For each pair of paths with one camera ray, in the order of their threads: half the square of their difference, and
    /// their mean cost.
    pairs: Vec<[f64; 2]>,
}

/// How much noise matters in each tile.
pub(super) struct Exposure {
    /// The radiance below which noise matters no more for the tile's being darker still.
    pub unit: f32,
    /// About the unit over each tile's radiance, and at most 1.
    pub importances: Vec<f32>,
}

impl Exposure {
    /// The same scales of noise, relative to another unit.
    pub fn in_unit(self, unit: f32) -> Self {
        Self {
            unit,
            importances: self.importances.iter().map(|importance| importance * unit / self.unit).collect(),
        }
    }
}

impl Tiles {
    pub fn new() -> Self {
        Self { light: vec![[0.0; 2]; COUNT], pairs: Vec::new() }
    }

    /// Takes in the paths of a pass.
    pub fn add(&mut self, contributions: &[Contribution]) {
        for (pair, paths) in contributions.as_chunks::<2>().0.iter().enumerate() {
            let difference = f64::from(paths[0].unstratified - paths[1].unstratified);
            let mut cost = 0.0;
            for path in paths.iter().filter(|path| path.vertices > 0 && path.total.is_finite()) {
                let [light, count] = &mut self.light[pair % COUNT];
                (*light, *count) = (*light + f64::from(path.total), *count + 1.0);
                cost += 0.5 * (START_COST + f64::from(path.vertices));
            }
            self.pairs.push([if difference.is_finite() { 0.5 * difference * difference } else { 0.0 }, cost]);
        }
    }

    /// Forgets the variances so far, since the next paths will be sampled in a better way.
    pub fn forget_noise(&mut self) {
        self.pairs.clear();
    }

    /// It is `None` if no path has found any light.
    pub fn exposure(&self) -> Option<Exposure> {
        let means = Vec::from_iter(blur(&self.light).into_iter().map(ratio));
        let mut lit = Vec::from_iter(means.iter().copied().filter(|&mean| mean > 0.0));
        lit.sort_by(f64::total_cmp);
        let unit = DARKEST * lit.get(lit.len() / 2)?;
        let importances = means.iter().map(|mean| (unit / mean.hypot(unit)) as f32).collect();
        Some(Exposure { unit: unit as f32, importances }).filter(|exposure| exposure.unit.is_normal())
    }

    /// The tiles for a render. Unless it `may_split`, each sample has one path.
    pub fn allocate(&self, exposure: &Exposure, may_split: bool) -> Vec<Tile> {
        let (costs, needs) = self.needs(exposure);
        let variance_and_cost = |paths: &[u32]| {
            let terms = costs.iter().zip(&needs).zip(paths).map(|((cost, need), &paths)| {
                let paths = f64::from(paths);
                [need * need * cost * (paths.recip() + UNSPLIT_SHARE), SAMPLE_COST + cost * paths]
            });
            terms.fold([0.0; 2], |sum, term| [sum[0] + term[0], sum[1] + term[1]])
        };
        let mut best = (vec![1; COUNT], variance_and_cost(&[1; COUNT]));
        let (most_need, most_cost) = (needs.iter().copied().fold(0.0, f64::max), MOST_COST * best.1[1]);
        let mut to_beat = best.1[0] * best.1[1] / LEAST_GAIN;
        for step in (1..=32).filter(|_| may_split && most_need > 0.0) {
            let rate = (f64::from(step) / 4.0).exp2() / most_need;
            let paths = needs.iter().map(|need| ((need * rate) as u32).clamp(1, MOST_PATHS));
            let paths = Vec::from_iter(paths.map(|paths| 1 << paths.ilog2()));
            let [variance, cost] = variance_and_cost(&paths);
            if cost <= most_cost && variance * cost < to_beat {
                (best, to_beat) = ((paths, [variance, cost]), variance * cost);
            }
        }
        let (paths, [variance, cost]) = best;
        let rate = (cost / variance.max(1e-12)).sqrt() as f32;
        let tile =
            |(paths, importance): (u32, &f32)| Tile { paths, importance: importance * rate / paths as f32 };
        paths.into_iter().zip(&exposure.importances).map(tile).collect()
    }

    /// The mean cost of a path, in vertices.
    pub fn mean_cost(&self) -> f64 {
        self.pairs.iter().map(|[_, cost]| cost).sum::<f64>() / self.pairs.len() as f64
    }

    /// The relative variance of the first so many `paths`, over that of the last so many.
    pub fn progress(&self, exposure: &Exposure, paths: usize) -> f64 {
        let (squares, _) = self.relative_squares(exposure);
        ratio([&squares[..paths / 2], &squares[squares.len() - paths / 2..]].map(|part| part.iter().sum()))
    }

    /// Each pair's estimate of the relative variance, capped at [`NOISIEST`], and their mean without the cap.
    fn relative_squares(&self, exposure: &Exposure) -> (Vec<f64>, f64) {
        let scales =
            exposure.importances.iter().map(|importance| f64::from(importance / exposure.unit).powi(2));
        let relative =
            || self.pairs.iter().zip(scales.clone().cycle()).map(|([square, _], scale)| square * scale);
        let mean = relative().sum::<f64>() / self.pairs.len() as f64;
        (relative().map(|square| square.min(NOISIEST * mean)).collect(), mean)
    }

    /// The cost of a path in each tile, and the root of its relative variance over that cost.
    ///
    /// Few paths estimate a variance badly. So two halves of the pairs each make an estimate, and the differences between tiles
    /// are believed only as far as those two agree on them.
    fn needs(&self, exposure: &Exposure) -> (Vec<f64>, Vec<f64>) {
        let (squares, mean) = self.relative_squares(exposure);
        let mut halves = [vec![[0.0; 2]; COUNT], vec![[0.0; 2]; COUNT]];
        for (pair, (square, [_, cost])) in squares.iter().zip(&self.pairs).enumerate() {
            let sums = &mut halves[(pair / COUNT).count_ones() as usize % 2][pair % COUNT];
            *sums = [sums[0] + square, sums[1] + cost];
        }
        let rows = (self.pairs.len() / COUNT) as f64;
        let costs = Vec::from_iter(halves[0].iter().zip(&halves[1]).map(|(a, b)| (a[1] + b[1]) / rows));
        let [first, second] =
            halves.map(|sums| Vec::from_iter(blur(&sums).into_iter().map(|sums| ratio(sums).sqrt())));
        let total = costs.iter().sum::<f64>().max(1e-12);
        let average = |term: &dyn Fn(f64, f64) -> f64| {
            first.iter().zip(&second).zip(&costs).map(|((&a, &b), cost)| cost * term(a, b)).sum::<f64>()
                / total
        };
        let both = |a: f64, b: f64| (0.5 * (a * a + b * b)).sqrt();
        let (middle, noise) = (average(&both), average(&|a, b| 0.25 * (a - b).powi(2)));
        let trust = (1.0 - noise / average(&|a, b| (both(a, b) - middle).powi(2)).max(1e-30)).max(0.0);
        // The outliers were capped only so that they do not single out their tiles.
        let level = (mean * COUNT as f64 / total / average(&|a, b| both(a, b).powi(2)).max(1e-30)).sqrt();
        let needs =
            first.iter().zip(&second).map(|(&a, &b)| level * (middle + trust * (both(a, b) - middle)));
        (costs, needs.collect())
    }
}

fn ratio([above, below]: [f64; 2]) -> f64 {
    if below > 0.0 { above / below } else { 0.0 }
}

/// Adds to each tile's sums those of its neighbours, times [`NEIGHBOUR`] for each step along an axis.
fn blur(sums: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let side = TILES as usize;
    let along = |sums: &[[f64; 2]], stride: usize| {
        let blurred = |tile: usize| {
            let place = tile / stride % side;
            let before = if place > 0 { sums[tile - stride] } else { [0.0; 2] };
            let after = if place + 1 < side { sums[tile + stride] } else { [0.0; 2] };
            [0, 1].map(|sum| sums[tile][sum] + NEIGHBOUR * (before[sum] + after[sum]))
        };
        Vec::from_iter((0..COUNT).map(blurred))
    };
    along(&along(sums, 1), side)
}
