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
/// Light paths, and then merging, must each be this many times as efficient as doing without.
const LEAST_GAIN: f32 = 1.25;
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
const MOST_FINDS: usize = 4096;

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

/// A strategy but for its targets, with what is predicted of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub scope: Scope,
    pub merges: bool,
    /// The light paths for each camera path.
    pub ratio: f32,
    /// See [`Strategy::stride`].
    pub stride: u32,
    /// The time of a sample, over that of plain path tracing.
    pub cost: f32,
    /// How many times sooner than plain path tracing it reaches the same error.
    pub gain: f32,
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
}

impl Model {
    /// The model from the camera paths of a pilot, and from one round of its light paths, which followed `strategy`.
    pub fn new(camera: &CameraPaths, (strategy, light_paths): (Strategy, Findings)) -> Self {
        let paths = strategy.paths as f32;
        let from_camera = camera.findings.finds.par_iter().map(|find| {
            let light_paths =
                if find.densities.joining == Vec2::ZERO { 0.0 } else { strategy.light_paths(&find.arrival) };
            (find, find.value * Densities { light_paths, ..find.densities }.camera_weight())
        });
        let from_lights = light_paths.finds.par_iter().map(|find| {
            (find, find.value * find.densities.light_weight(find.own / find.densities.light_paths))
        });
        let weighed = Vec::from_par_iter(from_camera.chain(from_lights));
        let scales = scales(&weighed, paths);

        let (mut lights, mut fixed_variance) = (Vec::new(), LEAST_VARIANCE);
        for (&Find { block, value, arrival, densities: Densities { camera, joining, .. }, own }, weighed) in
            weighed
        {
            let (share, sample) = (weighed * scales[block] / paths, value * scales[block]);
            if joining == Vec2::ZERO {
                fixed_variance += DIRECT_SHARE * share * sample;
            } else if share > 0.0 && share.is_finite() {
                lights.push(Light { share, measure: sample * own.sqrt(), arrival, camera, joining });
            }
        }
        let each = |count: u32| count as f32 / paths;
        let (light_rays, mergings) = (each(light_paths.rays), each(light_paths.merging_work));
        let connections = each(light_paths.finds.len() as u32) - mergings;
        Self {
            strategy,
            lights: thin_out(lights),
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
        let place = |light: &Light| Place {
            position: light.arrival.position,
            to_light: light.arrival.to_light,
            weight: light.share * (light.sample(0.0) / HARD).min(1.0),
        };
        self.lights.iter().map(place).collect()
    }

    /// The best use of light paths that are aimed at `targets`, unless that is none.
    pub fn best(&self, targets: &Targets) -> Option<Candidate> {
        let strategy = Strategy { targets: *targets, ..self.strategy.clone() };
        let densities = Vec::from_iter(self.lights.iter().map(|light| strategy.light_paths(&light.arrival)));
        let variance = |scope: Scope, techniques: Vec2, ratio: f32| {
            let term = |(light, density): (&Light, &f32)| {
                let is_joined = scope == Scope::Shared || light.camera == 0.0;
                light.share
                    * light.sample(if is_joined {
                        ratio * ratio * density * light.joining.dot(techniques)
                    } else {
                        0.0
                    })
            };
            self.fixed_variance + self.lights.iter().zip(&densities).map(term).sum::<f32>()
        };
        let plain = variance(Scope::Nothing, Vec2::ZERO, 0.0);
        let candidate = |(scope, merges, power): (Scope, bool, i32)| {
            let ratio = 2f32.powi(power);
            // Faint light needs few gather points, as it needs few light paths.
            let stride = (0.25 / ratio).max(1.0) as u32;
            let ((path, point), (light_path, mergings)) = (self.camera_costs, self.light_costs);
            let sharing = if scope == Scope::Shared { cost::SHARING } else { 1.0 };
            let cost = sharing
                + (ratio * light_path + f32::from(merges) * (point / stride as f32 + ratio * mergings))
                    / path;
            let gain = plain / (cost * variance(scope, Vec2::new(1.0, merges.into()), ratio));
            Candidate { scope, merges, ratio, stride, cost, gain }
        };
        let [unbiased, merging] = [false, true].map(|merges| {
            let options = [Scope::Unreachable, Scope::Shared]
                .map(|scope| RATIOS.map(move |power| (scope, merges, power)));
            let all = Vec::from_par_iter(
                Vec::from_iter(options.into_iter().flatten()).into_par_iter().map(candidate),
            );
            let most = all.iter().map(|own| own.gain).fold(0.0, f32::max);
            all.into_iter()
                .filter(|own| own.gain * TOLERANCE >= most)
                .min_by(|a, b| a.cost.total_cmp(&b.cost))
        });
        let better = |old: Option<Candidate>, new: Option<Candidate>| {
            new.filter(|new| new.gain > LEAST_GAIN * old.map_or(1.0, |old| old.gain)).or(old)
        };
        better(better(None, unbiased), merging)
    }
}

/// The inverse of the brightness of each block, from the `weighed` values that so many camera `paths` and light paths found.
fn scales(weighed: &[(&Find, f32)], paths: f32) -> [f32; BLOCKS] {
    let mut means = [0.0; BLOCKS];
    for (find, value) in weighed.iter().filter(|(_, value)| value.is_finite()) {
        means[find.block] += value * BLOCKS as f32 / paths;
    }
    let mut lit = Vec::from_iter(means.into_iter().filter(|&mean| mean > 0.0));
    lit.sort_by(f32::total_cmp);
    // Noise in a block that is far darker than most is not seen.
    let floor = lit.get(lit.len() / 2).map_or(1.0, |median| 0.5 * median);
    means.map(|mean| mean.hypot(floor).recip())
}

/// At most about [`MOST_FINDS`] of `lights`, which stand for all. The brighter and the harder one is, the likelier it is kept.
fn thin_out(lights: Vec<Light>) -> Vec<Light> {
    let weight = |light: &Light| f64::from(light.share * light.sample(0.0).clamp(1.0, HARD));
    let (step, mut rest) = (lights.iter().map(weight).sum::<f64>() / MOST_FINDS as f64, 0.5);
    let keep = |light: Light| {
        let chance = (weight(&light) / step).min(1.0);
        let is_kept = rest + chance >= 1.0;
        rest += chance - f64::from(is_kept);
        is_kept.then_some(Light { share: light.share / chance as f32, ..light })
    };
    lights.into_iter().filter_map(keep).collect()
}
