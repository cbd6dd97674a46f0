//! Lets a ray ignore chosen surfaces near its origin, so that it finds each of several coincident surfaces once.
//!
//! A ray that started beyond the surface that it has just crossed would also miss every coincident surface, such as a
//! floor under a block of glass. So it starts before the crossed surface, and lists that surface as one to ignore.

use glam::{UVec3, Vec2};
use raywarp_kernel::Data;

use super::instance::Instance;
use super::primitive::Primitive;

const UNUSED: u32 = u32::MAX;

/// Up to three crossings that do not count as hits within a distance of a ray's origin. A *crossing* is a shape and a
/// direction through it, along its geometric normal or against it.
#[derive(Clone, Copy, Debug, PartialEq, Data)]
pub struct Skip {
    /// The distance along the ray up to which the crossings are ignored. At 0 nothing is ignored.
    pub reach: f32,
    /// The ignored crossings, starting with the latest.
    crossings: UVec3,
}

impl Skip {
    /// Ignores nothing.
    pub const NONE: Self = Self { reach: 0.0, crossings: UVec3::splat(UNUSED) };

    /// Encodes a crossing. The code of the opposite crossing differs in its lowest bit.
    #[inline]
    pub(crate) fn crossing(shape: u32, is_along_normal: bool) -> u32 {
        shape << 1 | u32::from(is_along_normal)
    }

    /// Adds a crossing, and sets the reach of all crossings to `reach`.
    #[inline]
    pub(super) fn with(self, crossing: u32, reach: f32) -> Self {
        Self { reach, crossings: UVec3::new(crossing, self.crossings.x, self.crossings.y) }
    }

    /// Whether one more crossing would push out the oldest.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.crossings.z != UNUSED
    }

    /// Removes the latest crossing.
    #[inline]
    pub(crate) fn without_latest(self) -> Self {
        Self { crossings: UVec3::new(self.crossings.y, self.crossings.z, UNUSED), ..self }
    }

    /// Whether a crossing is ignored within the reach.
    #[inline]
    pub(crate) fn contains(&self, crossing: u32) -> bool {
        self.crossings.cmpeq(UVec3::splat(crossing)).any()
    }

    /// The crossing of `primitive` by a ray. `is_along` says whether the ray runs along the normal of the
    /// primitive's winding or axes, before any flip.
    #[inline]
    pub(crate) fn through(primitive: &Primitive, instance: Option<Instance>, is_along: bool) -> u32 {
        let is_flipped =
            (primitive.tag & Primitive::FLIPPED != 0) != instance.is_some_and(|it| it.facing < 0.0);
        Self::crossing(primitive.shape_through(instance), is_along != is_flipped)
    }

    /// The distances beyond which a ray can hit `primitive`: `x` for a hit against its unflipped normal, and
    /// `y` for one along it.
    #[inline]
    pub(crate) fn t_min(&self, primitive: &Primitive, instance: Option<Instance>) -> Vec2 {
        let t_min = |is_along| {
            if self.contains(Self::through(primitive, instance, is_along)) { self.reach } else { 0.0 }
        };
        Vec2::new(t_min(false), t_min(true))
    }
}
