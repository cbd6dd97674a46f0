//! A focal region as a Gaussian, and the moments from which a better one is fitted.

use std::f32::consts::TAU;
use std::ops::AddAssign;

use glam::{Mat3, Vec2, Vec3};

use crate::kernels::guiding::focal::{FocalRegion, Triangular, View};

/// The square of a region's extent, in standard deviations.
const EXTENT2: f32 = 7.0;
/// Beyond this squared radius, the Gaussian counts as 0.
const REACH2: f32 = 2.5;
/// No variance is below this share of their sum, which keeps the matrices well conditioned.
const FLATTEST: f32 = 1e-3;

/// The region with this centre and covariance, and rates of 1. The covariance is in units of `unit` squared.
pub(super) fn region(centre: Vec3, covariance: Mat3, unit: f32) -> FocalRegion {
    let trace = covariance.diagonal().element_sum();
    let Mat3 { x_axis: x, y_axis: y, z_axis: z } =
        (covariance + Mat3::IDENTITY * (FLATTEST * trace)) * EXTENT2;
    // Cholesky's factor.
    let first = x / x.x.sqrt();
    let second = (y - first * first.y).with_x(0.0);
    let second = second / second.y.sqrt();
    let third = Vec3::Z * (z.z - first.z * first.z - second.z * second.z).sqrt();
    let radius = (first.x * second.y * third.z).cbrt();
    let from_ball = Mat3::from_cols(first, second, third) / radius;
    let triangular = |matrix: Mat3| Triangular {
        diagonal: matrix.diagonal(),
        below: Vec3::new(matrix.x_axis.y, matrix.x_axis.z, matrix.y_axis.z),
    };
    let softening = trace / (radius * radius);
    FocalRegion {
        centre,
        inverse_radius: (radius * unit).recip(),
        to_ball: triangular(from_ball.inverse()),
        softening,
        lift: 0.3 * softening.sqrt(),
        from_ball: triangular(from_ball),
        rates: Vec2::ONE,
    }
}

/// The density by solid angle of rays that are drawn from the region's Gaussian. Unlike the kernel's, it lets a region grow towards
/// rays that just miss it.
pub(super) fn density(region: &FocalRegion, view: &View, direction: Vec3) -> f32 {
    match view.crossing(region, direction) {
        (radius2 @ ..REACH2, area @ 0.0..) => {
            (-0.5 * EXTENT2 * radius2).exp() * (EXTENT2 / TAU) * area / view.distance()
        }
        _ => 0.0,
    }
}

/// Weighted sums over the points at which rays pass a region, relative to its centre and in units of its radius.
#[derive(Clone, Copy)]
pub(super) struct Moments {
    pub weight: f32,
    first: Vec3,
    second: Mat3,
}

fn outer(v: Vec3) -> Mat3 {
    Mat3::from_cols(v * v.x, v * v.y, v * v.z)
}

impl Moments {
    pub const ZERO: Self = Self { weight: 0.0, first: Vec3::ZERO, second: Mat3::ZERO };

    /// The moments of one ray. Where along it the light came from is unknown, so it is spread as the Gaussian is. Rays that
    /// leave the scene through a window thus agree on the window, and those to a mirror on the image behind it.
    pub fn of(region: &FocalRegion, view: &View, direction: Vec3, weight: f32) -> Self {
        let step = region.to_ball.times(direction);
        let slowness = step.length_squared().recip();
        let point = region.from_ball.times(step * (step.dot(view.to_centre) * slowness) - view.to_centre);
        let second = outer(point) + outer(direction) * (slowness / EXTENT2);
        Self { weight, first: point * weight, second: second * weight }
    }

    /// The region that fits these moments, which were taken around `old`. No deviation is below `least`.
    pub fn fitted(&self, old: &FocalRegion, least: f32) -> FocalRegion {
        let (mean, radius) = (self.first / self.weight, old.inverse_radius.recip());
        let covariance = self.second / self.weight - outer(mean) + Mat3::IDENTITY * (least / radius).powi(2);
        region(old.centre + mean * radius, covariance, radius)
    }
}

impl AddAssign for Moments {
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.first += other.first;
        self.second += other.second;
    }
}
