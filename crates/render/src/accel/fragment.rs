//! The boxes that the builder sorts: around whole primitives, or around the parts that splits cut them into.

use glam::{Vec3, Vec3A, Vec4};

use super::aabb::Aabb;
use crate::kernels::geometry::primitive::Primitive;

/// A box around part of a primitive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fragment {
    /// The last lane holds the primitive's position, as the bits of a float that is neither subnormal nor NaN.
    min: Vec4,
    max: Vec3A,
}

impl Fragment {
    const NORMAL_FLOAT: u32 = 1 << 30;

    #[inline]
    pub fn new(bounds: Aabb, primitive: u32) -> Self {
        Self { min: bounds.min.extend(f32::from_bits(primitive | Self::NORMAL_FLOAT)), max: bounds.max }
    }

    #[inline]
    pub fn bounds(&self) -> Aabb {
        Aabb { min: Vec3A::from_vec4(self.min), max: self.max }
    }

    #[inline]
    pub fn primitive(&self) -> u32 {
        self.min.w.to_bits() ^ Self::NORMAL_FLOAT
    }
}

/// A box around a primitive, or an empty one if no ray can hit it.
pub fn bounds(primitive: &Primitive) -> Aabb {
    let Primitive { a, b, c, .. } = *primitive;
    if primitive.kind() == Primitive::TRIANGLE {
        // Three distinct corners in a line stay, since such a triangle may seal a T-junction.
        if a == b || b == c || c == a {
            return Aabb::EMPTY;
        }
        let exact = corner_bounds(primitive);
        return exact.padded(tolerance(exact));
    }
    if primitive.kind() == Primitive::INSTANCE {
        return Aabb { min: a.into(), max: b.into() };
    }
    let (Some(x), Some(other)) = (b.try_normalize(), c.try_normalize()) else { return Aabb::EMPTY };
    let ellipse = |x: Vec3, y: Vec3| Vec3A::from(x * x + y * y).map(f32::sqrt);
    let exact = match primitive.kind() {
        Primitive::SPHERE => Aabb::point(a).padded(Vec3A::splat(b.length())),
        Primitive::DISK => Aabb::point(a).padded(ellipse(b, c)),
        _ => Aabb::point(a).union(Aabb::point(a + c)).padded(ellipse(b, other.cross(x) * b.length())),
    };
    exact.padded(2.0 * tolerance(exact))
}

#[inline]
fn corner_bounds(triangle: &Primitive) -> Aabb {
    Aabb::point(triangle.a).union(Aabb::point(triangle.b)).union(Aabb::point(triangle.c))
}

/// How far outside a primitive with these bounds rounding can put a hit, leaving aside the part that grows
/// with the ray's length. A box that is tighter could turn away a ray that only this primitive accepts.
#[inline]
fn tolerance(bounds: Aabb) -> Vec3A {
    f32::EPSILON * (bounds.magnitude() + 4.0 * bounds.size().max_element())
}

/// Boxes around what lies below and above `position` of the part of a primitive within `bounds`.
/// Either may be empty.
#[inline]
pub fn cut(primitive: &Primitive, bounds: Aabb, axis: usize, position: f32) -> [Aabb; 2] {
    let (on_axis, plane) = (Vec3A::AXES[axis].cmpeq(Vec3A::ONE), Vec3A::splat(position));
    let below = Aabb { min: bounds.min, max: Vec3A::select(on_axis, plane.min(bounds.max), bounds.max) };
    let above = Aabb { min: Vec3A::select(on_axis, plane.max(bounds.min), bounds.min), max: bounds.max };
    if primitive.kind() != Primitive::TRIANGLE {
        return [below, above];
    }
    let mut sides = [Aabb::EMPTY; 2];
    for (from, to) in [(primitive.a, primitive.b), (primitive.b, primitive.c), (primitive.c, primitive.a)] {
        let (start, end) = (from[axis] - position, to[axis] - position);
        let (from, to) = (Vec3A::from(from), Vec3A::from(to));
        let side = &mut sides[usize::from(start > 0.0)];
        *side = side.union(Aabb::point(from));
        if (start > 0.0) != (end > 0.0) {
            let crossing = Aabb::point(from + (to - from) * (start / (start - end)));
            sides = sides.map(|side| side.union(crossing));
        }
    }
    // Twice over, for the rounding of the crossings.
    let padding = 2.0 * tolerance(corner_bounds(primitive));
    [(sides[0], below), (sides[1], above)].map(|(side, half)| {
        let part = side.padded(padding).intersection(half);
        if part.is_empty() { Aabb::EMPTY } else { part }
    })
}
