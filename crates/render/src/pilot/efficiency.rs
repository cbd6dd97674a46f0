//! Predicts the error and the time of any strategy from the paths of one pilot, after Grittmann et al., "Efficiency-aware
//! Multiple Importance Sampling for Bidirectional Rendering Algorithms", 2022.
//!
//! Whichever technique found a path, its densities tell what every other would have made of it. Under MIS a path's sample
//! is about its light over the root of the sum of their squares. The variance is the light's integral, weighed by that.

use glam::Vec2;
use rayon::prelude::*;

use super::fit::{Place, Targets};
use super::paths::{BLOCKS, CameraPaths, Find, Findings};
use crate::kernels::bidirectional::mis::Densities;
use crate::kernels::bidirectional::target::Arrival;
use crate::kernels::bidirectional::{Scope, Strategy};

/// The ratios of light paths to camera paths that are tried are the powers of two in this range.
const RATIOS: std::ops::RangeInclusive<i32> = -6..=4;
/// Light paths, and then merging, must be this many times as efficient as doing without.
const LEAST_GAIN: f32 = 1.3;
const LEAST_MERGING_GAIN: f32 = 1.1;
/// Of strategies that are this close to the most efficient one, that with the quickest samples is taken.
const TOLERANCE: f32 = 1.04;

/// No sample counts for more than this many times its pixel, since a render would hardly ever meet it.
const BRIGHTEST: f32 = 1e4;
/// Light that a strategy can never find counts as samples of this size.
const LOST: f32 = 1e6;
/// The share of direct light's second moment that is variance. Stratification removes the rest.
const DIRECT_SHARE: f32 = 0.2;
/// The relative variance that edges and textures have under any strategy.
const LEAST_VARIANCE: f32 = 0.02;
/// Light is hard for camera paths if their samples of it are this many times its pixel.
const HARD: f32 = 16.0;
/// The most finds from which the variance is predicted.
const MOST_FINDS: usize = 2048;

/// The time of each step, in rays of a camera path with their shading.
mod cost {
    pub const START: f32 = 1.0;
    /// The factor on a camera path that works out its share.
    pub const SHARING: f32 = 1.12;
    pub const LIGHT_RAY: f32 = 1.2;
    pub const SPLAT: f32 = 0.3;
    /// Reading a list of gather points, for each ray of a light path.
    pub const LOOK_UP: f32 = 0.3;
}

/// The main settings of a strategy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice {
    pub scope: Scope,
    pub merges: bool,
    /// The light paths for each camera path.
    pub ratio: f32,
}

impl Choice {
    /// See [`Strategy::stride`]. Faint light needs few gather points, as it needs few light paths.
    pub fn stride(self) -> u32 {
        (0.25 / self.ratio).max(1.0) as u32
    }
}

/// Some of the indirect light in the image. Its figures are relative to the brightness of its pixel.
#[derive(Clone, Copy)]
struct Light {
    /// Its part of the mean pixel.
    share: f32,
    /// A technique's sample of it, times that technique's density.
    measure: f32,
    arrival: Arrival,
    /// [`Densities::camera`] and [`Densities::joining`].
    camera: f32,
    joining: Vec2,
}

impl Light {
    /// The size of a sample of it, if light paths add this much to the sum of the squared densities.
    fn sample(&self, added: f32) -> f32 {
        if self.camera + added > 0.0 {
            (self.measure / (self.camera + added).sqrt()).min(BRIGHTEST)
        } else {
            LOST
        }
    }
}

/// The variance and the cost of a render, as a function of its strategy.
pub(super) struct Model {
    /// The pilot's own strategy.
    strategy: Strategy,
    lights: Vec<Light>,
    /// The relative variance that no light path changes.
    fixed_variance: f32,
    /// The costs of a camera path and of its gather point.
    camera_costs: (f32, f32),
    /// The costs of a light path and of its mergings.
    light_costs: (f32, f32),
    /// Whether some light is beyond camera paths, and the camera sees places that no connection reaches. Only merging would
    /// find such light there, and the pilot has too few paths to rule it out.
    needs_merging: bool,
}

impl Model {
    /// The model from the camera paths of a pilot, and from one round of its light paths, which followed `strategy`.
    pub fn new(camera: &CameraPaths, strategy: Strategy, light_paths: Findings) -> Self {
        let paths = strategy.paths as f32;
        let weigh_from_camera = |find: &Find| {
            let is_direct = find.densities.joining == Vec2::ZERO;
            let light_paths = if is_direct { 0.0 } else { strategy.light_paths(&find.arrival, true) };
            find.value * Densities { light_paths, ..find.densities }.camera_weight()
        };
        let from_camera =
            camera.findings.finds.par_iter().map(|chunk| Vec::from_iter(chunk.iter().map(weigh_from_camera)));
        let from_camera = Vec::from_par_iter(from_camera);
        let weighed = || {
            let weigh =
                |find: &Find| find.value * find.densities.light_weight(find.own / find.densities.light_paths);
            let from_lights = light_paths.finds.iter().flatten().map(move |find| (find, weigh(find)));
            let all = camera
                .findings
                .finds
                .iter()
                .flatten()
                .zip(from_camera.iter().flatten().copied())
                .chain(from_lights);
            all.filter(|(_, value)| *value > 0.0 && value.is_finite())
        };
        let scales = scales(weighed(), paths);
        // This gives each find's share of the image, and its size as a sample.
        let relative = || {
            weighed().map(|(find, value)| {
                (find, value * scales[find.block] / paths, find.value * scales[find.block])
            })
        };
        let direct = relative().filter(|(find, ..)| find.densities.joining == Vec2::ZERO);
        let fixed_variance =
            LEAST_VARIANCE + DIRECT_SHARE * direct.map(|(_, share, sample)| share * sample).sum::<f32>();
        let indirect = || {
            relative().filter(|(find, ..)| find.densities.joining != Vec2::ZERO).map(
                |(find, share, sample)| {
                    let Densities { camera, joining, .. } = find.densities;
                    Light { share, measure: sample * find.own.sqrt(), arrival: find.arrival, camera, joining }
                },
            )
        };
        let lights = thin_out(indirect);
        let each = |count: u32| count as f32 / paths;
        let (light_rays, mergings) = (each(light_paths.rays), each(light_paths.merging_work));
        let connections = each(light_paths.finds.iter().map(Vec::len).sum::<usize>() as u32) - mergings;
        Self {
            needs_merging: camera.has_gather_points() && lights.iter().any(|light| light.camera == 0.0),
            strategy,
            lights,
            fixed_variance,
            camera_costs: (
                cost::START + each(camera.findings.rays),
                cost::START + each(camera.findings.merging_work),
            ),
            light_costs: (
                cost::START + cost::LIGHT_RAY * light_rays + cost::SPLAT * connections,
                cost::LOOK_UP * light_rays + cost::SPLAT * mergings,
            ),
        }
    }

    /// The first vertices of the light that camera paths find badly or never, each weighed by its share of the image.
    pub fn hard_light(&self) -> Vec<Place> {
        let weight = |light: &Light| light.share * (light.sample(0.0) / HARD).min(1.0);
        let total = |is_lost| {
            self.lights.iter().filter(|light| (light.camera == 0.0) == is_lost).map(weight).sum::<f32>()
        };
        let (lost, found) = (total(true), total(false));
        // However faint the lost light is beside the rest, the targets must not let go of it while it matters.
        let boost = if lost * LOST > self.fixed_variance { (0.5 * found / lost).max(1.0) } else { 1.0 };
        let place = |light: &Light| Place {
            position: light.arrival.position,
            to_light: light.arrival.to_light,
            weight: weight(light) * if light.camera == 0.0 { boost } else { 1.0 },
        };
        self.lights.iter().map(place).collect()
    }

    /// The time of a sample, over that of plain path tracing.
    pub fn cost(&self, choice: Choice) -> f32 {
        let ((path, point), (light_path, mergings)) = (self.camera_costs, self.light_costs);
        let merging =
            if choice.merges { point / choice.stride() as f32 + choice.ratio * mergings } else { 0.0 };
        (if choice.scope == Scope::Shared { cost::SHARING } else { 1.0 })
            + (choice.ratio * light_path + merging) / path
    }

    /// The best use of light paths that are aimed at `targets`, unless that is none. See [`Strategy::camera_worth`].
    pub fn best(&self, targets: &Targets, camera_worth: f32) -> Option<Choice> {
        let strategy = Strategy { targets: *targets, ..self.strategy };
        let densities = Vec::from_iter(
            self.lights.iter().map(|light| strategy.light_paths(&light.arrival, light.camera > 0.0)),
        );
        // Each variance here is `camera_worth` times the true one.
        let variance = |Choice { scope, merges, ratio }: Choice| {
            let factors = Vec2::new(1.0, merges.into()) * (ratio / camera_worth).powi(2);
            let term = |(light, density): (&Light, &f32)| {
                let is_joined = scope == Scope::Shared || light.camera == 0.0;
                light.share * light.sample(if is_joined { density * light.joining.dot(factors) } else { 0.0 })
            };
            self.fixed_variance + self.lights.iter().zip(&densities).map(term).sum::<f32>()
        };
        let plain = variance(Choice { scope: Scope::Nothing, merges: false, ratio: 0.0 });
        // Each choice comes with how many times sooner than plain path tracing it reaches the same error.
        let [unbiased, merging] = [false, true].map(|merges| {
            let of_scope = |scope| RATIOS.map(move |power| Choice { scope, merges, ratio: 2f32.powi(power) });
            let choices = of_scope(Scope::Unreachable).chain(of_scope(Scope::Shared));
            let all = Vec::from_iter(
                choices.map(|choice| (choice, plain / (self.cost(choice) * variance(choice)))),
            );
            let most = all.iter().map(|&(_, gain)| gain).fold(0.0, f32::max);
            let good = all.into_iter().filter(|&(_, gain)| gain * TOLERANCE >= most);
            good.min_by(|a, b| self.cost(a.0).total_cmp(&self.cost(b.0)))
        });
        let (unbiased, merging) =
            (unbiased.filter(|own| own.1 > LEAST_GAIN), merging.filter(|own| own.1 > LEAST_GAIN));
        let least = unbiased.filter(|_| !self.needs_merging).map_or(0.0, |own| LEAST_MERGING_GAIN * own.1);
        merging.filter(|own| own.1 > least).or(unbiased).map(|(choice, _)| choice)
    }
}

/// The inverse of the brightness of each block, from the `weighed` values that so many camera `paths` and light paths found.
fn scales<'a>(weighed: impl Iterator<Item = (&'a Find, f32)>, paths: f32) -> [f32; BLOCKS] {
    let mut means = [0.0; BLOCKS];
    for (find, value) in weighed {
        means[find.block] += value * BLOCKS as f32 / paths;
    }
    let mut lit = Vec::from_iter(means.into_iter().filter(|&mean| mean > 0.0));
    lit.sort_by(f32::total_cmp);
    // Noise in a block that is far darker than most is not seen.
    let floor = lit.get(lit.len() / 2).map_or(1.0, |median| 0.5 * median);
    means.map(|mean| mean.hypot(floor).recip())
}

/// At most about [`MOST_FINDS`] of `lights`, which stand for all. The brighter and the harder one is, the likelier it is kept.
fn thin_out<I: Iterator<Item = Light>>(lights: impl Fn() -> I) -> Vec<Light> {
    let hardness =
        |light: &Light| if light.camera > 0.0 { light.sample(0.0).clamp(1.0, HARD) } else { HARD * HARD };
    let weight = |light: &Light| f64::from(light.share * hardness(light));
    let (step, mut rest) = (lights().map(|light| weight(&light)).sum::<f64>() / MOST_FINDS as f64, 0.5);
    let keep = |light: Light| {
        let chance = (weight(&light) / step).min(1.0);
        let is_kept = rest + chance >= 1.0;
        rest += chance - f64::from(is_kept);
        is_kept.then_some(Light { share: light.share / chance as f32, ..light })
    };
    lights().filter_map(keep).collect()
}
