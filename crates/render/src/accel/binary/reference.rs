//! Primitive references, which the builder sorts. Each is a box around a primitive, or around a part that
//! spatial splits cut off.

use glam::{Vec3A, Vec4};

use crate::accel::aabb::Aabb;
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::shape;

/// A primitive's index, and a box around all or part of the primitive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference {
    /// The last lane holds the primitive's index, as the bits of a float that is neither subnormal nor NaN.
    min: Vec4,
    max: Vec3A,
}

impl Reference {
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
        // Three distinct collinear vertices stay, since such a triangle may seal a T-junction.
        if a == b || b == c || c == a {
            return Aabb::EMPTY;
        }
        let exact = vertex_bounds(primitive);
        return exact.padded(tolerance(exact));
    }
    if primitive.kind() == Primitive::INSTANCE {
        return Aabb { min: a.into(), max: b.into() };
    }
    let Some(Bounds { min, max }) = shape::bounds(primitive) else { return Aabb::EMPTY };
    let exact = Aabb { min: min.into(), max: max.into() };
    exact.padded(2.0 * tolerance(exact))
}

#[inline]
fn vertex_bounds(triangle: &Primitive) -> Aabb {
    Aabb::point(triangle.a).union(Aabb::point(triangle.b)).union(Aabb::point(triangle.c))
}

/// How far outside a primitive with these bounds rounding can put a hit, leaving aside the part that grows
/// with the ray's length. A tighter box could cull a ray that only this primitive accepts.
#[inline]
fn tolerance(bounds: Aabb) -> Vec3A {
    f32::EPSILON * (bounds.magnitude() + 4.0 * bounds.size().max_element())
}

/// Cuts the part of a primitive within `bounds` by a plane, and gives the boxes below and above it. Either may
/// be empty.
#[inline]
pub fn clip(primitive: &Primitive, bounds: Aabb, axis: usize, position: f32) -> [Aabb; 2] {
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
    // The tolerance is doubled to cover the rounding of the points where edges cross the plane.
    let padding = 2.0 * tolerance(vertex_bounds(primitive));
    [(sides[0], below), (sides[1], above)].map(|(side, half)| {
        let part = side.padded(padding).intersection(half);
        if part.is_empty() { Aabb::EMPTY } else { part }
    })
}
