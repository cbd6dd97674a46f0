//! Axis-aligned bounding boxes, as the builders use them.

use glam::Vec3A;

/// An axis-aligned box in SIMD registers. It is empty if `min` exceeds `max` on any axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aabb {
    pub min: Vec3A,
    pub max: Vec3A,
}

impl Aabb {
    pub const EMPTY: Self = Self { min: Vec3A::INFINITY, max: Vec3A::NEG_INFINITY };

    #[inline]
    pub fn point(point: impl Into<Vec3A>) -> Self {
        let point = point.into();
        Self { min: point, max: point }
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    #[inline]
    pub fn padded(self, padding: Vec3A) -> Self {
        Self { min: self.min - padding, max: self.max + padding }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.min.cmpgt(self.max).any()
    }

    #[inline]
    pub fn centre(self) -> Vec3A {
        0.5 * (self.min + self.max)
    }

    #[inline]
    pub fn size(self) -> Vec3A {
        (self.max - self.min).max(Vec3A::ZERO)
    }

    /// The largest magnitude of a coordinate on each axis.
    #[inline]
    pub fn magnitude(self) -> Vec3A {
        self.min.abs().max(self.max.abs())
    }

    /// Half the surface area. The surface area heuristic (SAH) takes a ray's chance of hitting the box as
    /// proportional to it.
    #[inline]
    pub fn half_area(self) -> f32 {
        let size = self.size();
        size.x * (size.y + size.z) + size.y * size.z
    }
}
