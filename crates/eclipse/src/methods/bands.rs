//! Chooses the wavelengths at which scattered light is gathered. At the other wavelengths it is interpolated.

use rayon::prelude::*;

use super::optics::{Medium, phase_table};
use crate::kernels::air::{LEVELS, PHASE_BINS};

/// The widest spacing of the chosen wavelengths, as a logarithm.
const SPACING: f64 = 0.06;
/// The largest error of interpolation in any of a wavelength's [features](Model::features), which are logarithms.
const TOLERANCE: f64 = 0.016;
/// The model samples the atmosphere at every this many levels.
const STRIDE: usize = 8;
/// The bins at which the model samples a phase function, from 2 degrees to 175.
const BINS: [u32; 4] = [PHASE_BINS / 8, 3 * PHASE_BINS / 8, 3 * PHASE_BINS / 4, PHASE_BINS - 1];

/// A cheap model of how scattered light varies with the wavelength: single scattering along straight rays.
struct Model<'a> {
    medium: &'a Medium<'a>,
    /// For each constituent and height: its density, and the integrals of that along a grazing ray and straight up.
    columns: Vec<Vec<[f64; 3]>>,
}

impl<'a> Model<'a> {
    fn new(medium: &'a Medium) -> Self {
        let radius = |level: usize| medium.radius + level as f64 * medium.spacing();
        let column = |densities: &[f64], lowest: usize| {
            let length = |level: usize| (radius(level).powi(2) - radius(lowest).powi(2)).sqrt();
            let mean = |level: usize| densities[level].midpoint(densities[level + 1]);
            let above = lowest..densities.len() - 1;
            let grazing = above.clone().map(|level| 2.0 * mean(level) * (length(level + 1) - length(level)));
            [
                above.clone().take(STRIDE).map(mean).sum(),
                grazing.sum(),
                above.map(mean).sum::<f64>() * medium.spacing(),
            ]
        };
        let heights = || (0..LEVELS as usize - 1).step_by(STRIDE);
        let columns = medium.parts.iter().map(|part| heights().map(|level| column(&part.1, level)).collect());
        Self { medium, columns: columns.collect() }
    }

    /// The logarithms of the light that is scattered through each of [`BINS`] in three cases: by day, along a grazing
    /// ray, and in twilight, which passes along two grazing rays and is scattered by thin air between them.
    fn features(&self, nm: f64) -> Vec<f64> {
        let parts = Vec::from_iter(self.medium.parts.iter().map(|(part, _)| {
            let (scattering, phase) = (part.scattering.at(nm), phase_table(&part.phase, nm));
            (
                scattering + part.absorption.at(nm),
                BINS.map(|bin| scattering * f64::from(phase[bin as usize].y)),
            )
        }));
        let mut sums = [[f64::MIN_POSITIVE; 3]; BINS.len()];
        for height in 0..self.columns[0].len() {
            let each = || parts.iter().zip(&self.columns).map(|(part, columns)| (part, columns[height]));
            let passing =
                |path: usize| (-each().map(|(part, column)| part.0 * column[path]).sum::<f64>()).exp();
            let weights = [1.0, passing(1), passing(2).powi(3)];
            for (angle, sums) in sums.iter_mut().enumerate() {
                let scattered: f64 = each().map(|(part, column)| part.1[angle] * column[0]).sum();
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight * scattered);
            }
        }
        let logs = sums.map(|sums| sums.map(f64::ln));
        logs.into_iter().flat_map(|[thin, grazing, day]| [day, grazing, thin + 2.0 * grazing]).collect()
    }
}

/// Chooses among the `wanted` wavelengths those from which the rest can be interpolated, in increasing order.
pub fn choose(medium: &Medium, wanted: &[f64]) -> Vec<f64> {
    let mut all = wanted.to_vec();
    all.sort_by(f64::total_cmp);
    all.dedup();
    if all.windows(3).all(|three| (three[2] / three[0]).ln() > SPACING) {
        return all;
    }
    let model = Model::new(medium);
    let features: Vec<Vec<f64>> = all.par_iter().map(|&nm| model.features(nm)).collect();
    let spans = |first: usize, last: usize| {
        let is_close = |middle: usize| {
            let part = part_way(all[first], all[last], all[middle]);
            let ends = features[first].iter().zip(&features[last]);
            ends.zip(&features[middle])
                .all(|((low, high), own)| (low + (high - low) * part - own).abs() <= TOLERANCE)
        };
        (all[last] / all[first]).ln() <= SPACING && (first + 1..last).all(is_close)
    };
    let next = |&first: &usize| {
        let furthest = (first + 2..all.len()).take_while(|&last| spans(first, last)).last();
        Some(furthest.unwrap_or(first + 1)).filter(|&next| next < all.len())
    };
    std::iter::successors(Some(0), next).map(|index| all[index]).collect()
}

/// The fraction of the way from `first` to `last` at which `nm` lies, on a logarithmic scale, on which power laws are
/// straight.
fn part_way(first: f64, last: f64, nm: f64) -> f64 {
    (nm / first).ln() / (last / first).ln()
}

/// The fractional index of `nm` among the `chosen` wavelengths.
pub fn position(chosen: &[f64], nm: f64) -> f32 {
    match chosen.partition_point(|&other| other < nm) {
        0 => 0.0,
        after => ((after - 1) as f64 + part_way(chosen[after - 1], chosen[after], nm)) as f32,
    }
}
