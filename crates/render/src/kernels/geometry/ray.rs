//! Rays and their hits.

use glam::Vec3;
use raywarp_kernel::Data;

use super::skip::Skip;

/// A bound on the error that a dozen operations leave in a coordinate, as a fraction of the largest number in them.
pub const ROUNDING: f32 = 8.0 * f32::EPSILON;

/// A looser bound on the rounding error of a computed point, as a fraction of the largest coordinate that it
/// was computed from.
pub const RELATIVE_MARGIN: f32 = 16.0 * f32::EPSILON;

/// Box tests stretch their far distance by this factor. It covers their own rounding error (Ize, "Robust BVH Ray
/// Traversal", 2013), and the part of the triangle test's error that grows with distance.
pub const BOX_SLACK: f32 = 1.0 + 16.0 * f32::EPSILON;

/// Box tests replace any smaller component of a direction by this one.
pub const LEAST_COMPONENT: f32 = 1e-18;

/// The fraction of its length by which [`Ray::between`] stops short, since it may meet its target at a grazing angle.
const SHADOW_MARGIN: f32 = 1.0 / 2048.0;

/// The points `origin + t * direction` for `0 < t < t_max`.
#[derive(Clone, Copy, Debug, PartialEq, Data)]
pub struct Ray {
    /// Where the ray starts.
    pub origin: Vec3,
    /// A unit vector. Only inside an instance has it another length.
    pub direction: Vec3,
    /// The distance at which the ray ends.
    pub t_max: f32,
    /// The surface crossings near the origin that do not count as hits.
    pub skip: Skip,
    /// The moment at which the ray travels, as a fraction of the exposure.
    pub time: f32,
}

impl Ray {
    /// An unbounded ray along a unit vector.
    #[inline]
    pub fn new(origin: Vec3, direction: Vec3) -> Self {
        Self { origin, direction, t_max: f32::MAX, skip: Skip::NONE, time: 0.0 }
    }

    /// The ray that stops just short of `target`, and so misses the surface on which the target lies.
    #[inline]
    pub fn between(origin: Vec3, target: Vec3) -> Self {
        let ray = Self::new(origin, Vec3::Z).aimed_at(target);
        let t_max = ray.t_max * (1.0 - SHADOW_MARGIN) - RELATIVE_MARGIN * target.abs().max_element();
        Self { t_max: t_max.max(0.0), ..ray }
    }

    /// The ray from the same origin that ends at `target`.
    #[inline]
    pub(crate) fn aimed_at(&self, target: Vec3) -> Self {
        let distance = (target - self.origin).length();
        let direction = if distance > 0.0 { (target - self.origin) * distance.recip() } else { Vec3::Z };
        Self { direction, t_max: distance, ..*self }
    }

    /// The part of the ray that lies beyond what it [skips](Self::skip), and before its hit if it has one.
    #[inline]
    pub fn up_to(&self, hit: Option<Hit>) -> Self {
        let t_max = (hit.map_or(self.t_max, |hit| hit.t) - self.skip.reach).max(0.0);
        Self { t_max, time: self.time, ..Self::new(self.at(self.skip.reach), self.direction) }
    }

    /// The point at the distance `t`.
    #[inline]
    pub fn at(&self, t: f32) -> Vec3 {
        self.origin + self.direction * t
    }

    /// Whether the ray has no end. An any-hit traversal of such a ray visits far nodes first, since what blocks
    /// the sky is more often a wall than the clutter around the origin.
    #[inline]
    pub(crate) fn is_unbounded(&self) -> bool {
        self.t_max >= f32::MAX
    }

    /// The reciprocals of the direction's components, kept finite so that box tests meet no NaN.
    #[inline]
    pub(crate) fn inverse_direction(&self) -> Vec3 {
        let least = Vec3::splat(LEAST_COMPONENT);
        Vec3::select(self.direction.abs().cmplt(least), least, self.direction).recip()
    }
}

/// An intersection of a ray with a primitive. [`Geometry::surface`](super::Geometry::surface) computes the
/// surface there.
#[derive(Clone, Copy, Debug, PartialEq, Data)]
pub struct Hit {
    /// The distance along the ray.
    pub t: f32,
    /// The primitive's index, which has a meaning only in the geometry that was traced.
    pub primitive: u32,
    /// The barycentric coordinate of a triangle's second vertex.
    pub u: f32,
    /// The barycentric coordinate of a triangle's third vertex.
    pub v: f32,
    /// The index of the instance through which the ray reached the primitive. It means nothing if the primitive
    /// lies in world space.
    pub instance: u32,
}

impl Hit {
    /// Stands for no hit, where an `Option` would cost a word or a branch.
    pub(crate) const NONE: Self = Self { t: f32::INFINITY, primitive: u32::MAX, u: 0.0, v: 0.0, instance: 0 };

    /// The hit itself, or `None` if it has the primitive of [`Self::NONE`].
    #[inline]
    pub(crate) fn found(self) -> Option<Self> {
        (self.primitive != Self::NONE.primitive).then_some(self)
    }
}
