//! Pixel filters, by filter importance sampling (Ernst et al., 2006).
//!
//! A sample is placed with the filter's density and counts fully towards its own pixel alone. So
//! threads never write to each other's pixels, and pixels' errors are independent.

use glam::{UVec2, Vec2};
use raywarp_kernel::{Bindings, Data, Spec};
use raywarp_scene as scene;

use super::distribution::Distribution;
use super::sampler::to_unit;

/// The steps in a tabulated filter.
const STEPS: usize = 256;

#[derive(Clone, Copy, Data, Debug)]
enum Profile {
    Box,
    Tent,
    Tabulated,
}

/// A separable pixel filter.
#[derive(Bindings, Debug)]
pub struct Filter {
    profile: Spec<Profile>,
    /// In pixels.
    radius: f32,
    /// A tabulated profile, from `-radius` to `radius`.
    steps: Distribution,
}

impl Filter {
    /// Prepares a scene's filter.
    pub fn new(filter: scene::Filter) -> Self {
        let (profile, radius, steps) = match filter {
            scene::Filter::Box => (Profile::Box, 0.5, Distribution::default()),
            scene::Filter::Tent { radius } => (Profile::Tent, radius, Distribution::default()),
            scene::Filter::Gaussian { stddev, radius } => {
                // Past 8 deviations the bell is below 1e-13, and steps there would be wasted.
                let radius = radius.min(8.0 * stddev);
                let bell = |x: f64| (-0.5 * (x * f64::from(radius / stddev)).powi(2)).exp();
                let weight = |step| bell((2 * step + 1) as f64 / STEPS as f64 - 1.0) - bell(1.0);
                let weights = Vec::from_iter((0..STEPS).map(weight));
                (Profile::Tabulated, radius, Distribution::new(&weights, STEPS))
            }
        };
        Self { profile: Spec(profile), radius, steps }
    }

    /// An offset from a pixel's centre, in pixels, for random fractions in units of 2⁻³².
    #[inline]
    pub fn sample(&self, fractions: UVec2) -> Vec2 {
        Vec2::new(self.sample_axis(fractions.x), self.sample_axis(fractions.y)) * self.radius
    }

    /// An offset in `[-1, 1]`.
    #[inline(always)]
    fn sample_axis(&self, fraction: u32) -> f32 {
        let uniform = 2.0 * to_unit(fraction) - 1.0;
        match self.profile.0 {
            Profile::Box => uniform,
            Profile::Tent => (1.0 - (1.0 - uniform.abs()).sqrt()).copysign(uniform),
            Profile::Tabulated => {
                let step = self.steps.choose(0, fraction);
                (step.item as f32 + step.remainder) * (2.0 / STEPS as f32) - 1.0
            }
        }
    }
}
