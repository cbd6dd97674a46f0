//! The mathematics that the round shapes share.

use std::f32::consts::TAU;

use glam::{Vec2, Vec3};

use super::MISS;
use crate::kernels::angles::turns_of;

/// The distances at which a line with a unit direction enters and leaves a sphere about the origin. Both are
/// [`MISS`] if it passes by.
///
/// Measuring from the line's closest point avoids the cancellation in the usual discriminant (Haines et al., "Precision
/// Improvements for Ray/Sphere Intersection", 2019).
#[inline]
pub(super) fn sphere_roots(origin: Vec3, direction: Vec3, radius_squared: f32) -> (f32, f32) {
    let middle = -origin.dot(direction);
    let half_chord_squared = radius_squared - (origin + middle * direction).length_squared();
    if half_chord_squared <= 0.0 {
        return (MISS, MISS);
    }
    // The root of greater magnitude has no cancellation, and the product of the roots gives the other.
    let large = middle + half_chord_squared.sqrt().copysign(middle);
    let small = (origin.length_squared() - radius_squared) / large;
    (small.min(large), small.max(large))
}

/// Half the size of the box around an ellipse with these semi-axes, which need not be perpendicular.
pub(super) fn ellipse_extent(x: Vec3, y: Vec3) -> Vec3 {
    (x * x + y * y).map(f32::sqrt)
}

/// A point of the plane in polar coordinates.
pub(super) struct Polar {
    pub radius: f32,
    /// The unit vector towards the point, or +x at the origin.
    unit: Vec2,
    /// The angle from +x, in turns from 0 to 1.
    pub turns: f32,
}

impl Polar {
    #[inline]
    pub fn new(point: Vec2) -> Self {
        let radius = point.length();
        let unit = if radius > 0.0 { point / radius } else { Vec2::X };
        Self { radius, unit, turns: turns_of(unit) }
    }

    /// The direction from the origin to the point, in a space where the plane has the axes `x` and `y`.
    #[inline]
    pub fn outward(&self, x: Vec3, y: Vec3) -> Vec3 {
        self.unit.x * x + self.unit.y * y
    }

    /// The derivative of [`Self::outward`] with respect to `turns`.
    #[inline]
    pub fn around(&self, x: Vec3, y: Vec3) -> Vec3 {
        TAU * (self.unit.x * y - self.unit.y * x)
    }
}
