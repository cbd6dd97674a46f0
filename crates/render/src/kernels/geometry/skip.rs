//! Crossings near its origin that a ray ignores.
//!
//! A ray that started beyond the surface that it has just crossed would also miss every other surface in the same place,
//! such as a floor under a block of glass. So it starts before that surface, and names it as one to ignore.

use glam::{UVec3, Vec2, Vec3};
use raywarp_kernel::Data;

use super::instance::Instance;
use super::primitive::Primitive;

const UNUSED: u32 = u32::MAX;

/// Up to three crossings that do not count as hits within a distance of a ray's origin. A crossing is a shape and the
/// way through it, along its geometric normal or against it.
#[derive(Clone, Copy, Debug, PartialEq, Data)]
pub struct Skip {
    /// The distance along the ray. At 0 nothing is ignored.
    pub reach: f32,
    /// The latest comes first.
    crossings: UVec3,
}

impl Skip {
    /// Ignores nothing.
    pub const NONE: Self = Self { reach: 0.0, crossings: UVec3::splat(UNUSED) };

    /// The number of a crossing. That of the opposite one differs in its lowest bit.
    #[inline]
    pub(crate) fn crossing(shape: u32, is_along_normal: bool) -> u32 {
        shape << 1 | u32::from(is_along_normal)
    }

    /// Ignores one more crossing, and all of them as far as `reach`.
    #[inline]
    pub(super) fn with(self, crossing: u32, reach: f32) -> Self {
        Self { reach, crossings: UVec3::new(crossing, self.crossings.x, self.crossings.y) }
    }

    /// Whether one more crossing would push out the first.
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.crossings.z != UNUSED
    }

    /// Whether a crossing at the distance `t` is ignored.
    #[inline]
    pub(super) fn covers(&self, crossing: u32, t: f32) -> bool {
        (t < self.reach) & self.crossings.cmpeq(UVec3::splat(crossing)).any()
    }

    /// The least distances at which a ray can hit `primitive`: against the normal that its corners or axes give it, and
    /// along that normal.
    #[inline]
    pub(crate) fn least_distances(&self, primitive: &Primitive, instance: Option<Instance>) -> Vec2 {
        let shape = instance.map_or(primitive.shape(), |instance| instance.shape(primitive));
        let facing = primitive.sign(Primitive::FLIPPED) * instance.map_or(1.0, |instance| instance.facing);
        let against = Self::crossing(shape, facing < 0.0);
        let least = |crossing: u32| if self.covers(crossing, 0.0) { self.reach } else { 0.0 };
        Vec2::new(least(against), least(against ^ 1))
    }

    /// Whether a hit on `triangle` at the distance `t` is ignored. `direction` is in the triangle's space.
    #[inline]
    pub(crate) fn covers_triangle(
        &self,
        triangle: &Primitive,
        instance: Option<Instance>,
        direction: Vec3,
        t: f32,
    ) -> bool {
        let least = self.least_distances(triangle, instance);
        let normal = (triangle.b - triangle.a).cross(triangle.c - triangle.a);
        t < if normal.dot(direction) > 0.0 { least.y } else { least.x }
    }
}
