//! Crossings near its origin that a ray ignores.
//!
//! A ray that started beyond the surface that it has just crossed would also miss every other surface in the same place,
//! such as a floor under a block of glass. So it starts before that surface, and names it as one to ignore.

use glam::{UVec3, Vec2};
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
    pub(crate) fn is_full(&self) -> bool {
        self.crossings.z != UNUSED
    }

    /// The same without its latest crossing.
    #[inline]
    pub(crate) fn without_latest(self) -> Self {
        Self { crossings: UVec3::new(self.crossings.y, self.crossings.z, UNUSED), ..self }
    }

    /// Whether a crossing is ignored within the reach.
    #[inline]
    pub(crate) fn names(&self, crossing: u32) -> bool {
        self.crossings.cmpeq(UVec3::splat(crossing)).any()
    }

    /// The crossing of `primitive` along the normal that its corners or axes give it, or else against that.
    #[inline]
    pub(crate) fn through(primitive: &Primitive, instance: Option<Instance>, is_along: bool) -> u32 {
        let is_flipped =
            (primitive.tag & Primitive::FLIPPED != 0) != instance.is_some_and(|it| it.facing < 0.0);
        Self::crossing(primitive.shape_through(instance), is_along != is_flipped)
    }

    /// The least distances at which a ray can hit `primitive`: against that normal, and along it.
    #[inline]
    pub(crate) fn least_distances(&self, primitive: &Primitive, instance: Option<Instance>) -> Vec2 {
        let least = |is_along| {
            if self.names(Self::through(primitive, instance, is_along)) { self.reach } else { 0.0 }
        };
        Vec2::new(least(false), least(true))
    }
}
