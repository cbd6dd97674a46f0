//! A focal region as the fit sees it: a Gaussian, the rays that vertices send to it, and the moments that give a better one.
//!
//! A `Vec2` here holds a figure for the directions of paths in x, and the same figure for shadow rays in y.

use std::f32::consts::TAU;
use std::ops::AddAssign;

use glam::{Mat3, Vec2, Vec3};

use crate::kernels::guiding::focal::{FocalRegion, REGIONS, Triangular, View};
use crate::kernels::integrator::training::Segment;

/// The square of a region's extent, in standard deviations.
const EXTENT2: f32 = 7.0;
/// Beyond this squared radius, the Gaussian counts as 0.
const REACH2: f32 = 2.5;
/// No variance is below this share of their sum, which keeps the matrices well conditioned.
const FLATTEST: f32 = 1e-3;

/// The highest guiding probabilities that the fit gives a vertex.
const MOST_GUIDED: Vec2 = Vec2::new(0.35, 0.85);

/// An ellipsoid, and a model of how often a vertex samples it which knows nothing of what is in the way.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub shape: FocalRegion,
    /// What is added to squared distances in radii, so that its solid angle levels off close up.
    softening: f32,
    /// The guiding probabilities for each unit of [exposure](Self::exposure).
    pub rates: Vec2,
}

impl Region {
    pub fn with_rates(self, rates: Vec2) -> Self {
        Self { rates, ..self }
    }

    /// Roughly the projected solid angle of the region, for a `vertex` that has this `view` of it.
    fn exposure(&self, vertex: &Segment, view: &View) -> f32 {
        let offset = (self.shape.centre - vertex.origin) * self.shape.inverse_radius;
        let has_side = vertex.lit_side != Vec3::ZERO;
        let height = if has_side { vertex.lit_side.dot(offset) } else { 0.6 * offset.abs().max_element() };
        // The centre may lie a little behind a surface that still sees some of the region.
        let (lift, spread) = (0.3 * self.softening.sqrt(), offset.length_squared() + self.softening);
        (height + lift).max(0.0) * view.distance() / (spread * spread)
    }
}

/// How a segment's origin sees each region, and the guiding probabilities that the regions ask of it.
pub(super) fn wanted_probabilities(
    segment: &Segment,
    regions: &[Region],
) -> ([View; REGIONS], [Vec2; REGIONS]) {
    let (mut views, mut shares) = ([View::default(); REGIONS], [Vec2::ZERO; REGIONS]);
    for ((region, view), share) in regions.iter().zip(&mut views).zip(&mut shares) {
        *view = region.shape.view(segment.origin);
        *share = region.rates * region.exposure(segment, view);
    }
    (views, shares)
}

/// The factors that keep the `wanted` guiding probabilities within [`MOST_GUIDED`], at a vertex of this
/// [spread](crate::kernels::Vertex::spread).
pub(super) fn scales(wanted: Vec2, spread: f32) -> Vec2 {
    MOST_GUIDED / wanted.max(MOST_GUIDED) * Vec2::new(spread, 1.0)
}

/// The region with this centre and covariance, and rates of 1. The covariance is in units of `unit` squared.
pub(super) fn region(centre: Vec3, covariance: Mat3, unit: f32) -> Region {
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
    let shape = FocalRegion {
        centre,
        inverse_radius: (radius * unit).recip(),
        to_ball: triangular(from_ball.inverse()),
        from_ball: triangular(from_ball),
    };
    Region { shape, softening: trace / (radius * radius), rates: Vec2::ONE }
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
    pub fn fitted(&self, old: &FocalRegion, least: f32) -> Region {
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
