//! One ray against the eight boxes of a node.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use glam::Vec3A;

use crate::kernels::geometry::ray::BOX_SLACK;
use crate::kernels::geometry::wide::WideNode;

/// A ray, ready to meet boxes: a plane at `p` is at distance `p * scale + offset`.
pub struct BoxRay<S: Simd> {
    /// For each axis, which of a node's planes the ray meets first.
    near_planes: [usize; 3],
    near_scale: [f32x8<S>; 3],
    near_offset: [f32x8<S>; 3],
    far_scale: [f32x8<S>; 3],
    far_offset: [f32x8<S>; 3],
}

impl<S: Simd> BoxRay<S> {
    #[inline(always)]
    pub fn new(simd: S, origin: Vec3A, inverse: Vec3A) -> Self {
        let negative = inverse.is_negative_bitmask() as usize;
        let stretched = inverse * BOX_SLACK;
        // The offsets are rounded before they cancel against the planes, so each leans outwards.
        let error = (origin * inverse).abs() * (2.0 * f32::EPSILON);
        Self {
            near_planes: [negative & 1, 2 | negative >> 1 & 1, 4 | negative >> 2 & 1],
            near_scale: splat_each(simd, inverse),
            near_offset: splat_each(simd, -error - origin * inverse),
            far_scale: splat_each(simd, stretched),
            far_offset: splat_each(simd, error - origin * stretched),
        }
    }

    #[inline(always)]
    fn slab(&self, simd: S, node: &WideNode, axis: usize) -> (i32x8<S>, i32x8<S>) {
        let near = f32x8::load_array_ref(simd, &node.planes[self.near_planes[axis]]);
        let far = f32x8::load_array_ref(simd, &node.planes[self.near_planes[axis] ^ 1]);
        (
            near.mul_add(self.near_scale[axis], self.near_offset[axis]).bitcast(),
            far.mul_add(self.far_scale[axis], self.far_offset[axis]).bitcast(),
        )
    }

    /// The bits of the distances at which the ray enters and leaves each child's box. Distances that are
    /// not negative have the same order as their bits, and integers are quicker to compare.
    #[inline(always)]
    pub fn intersect(&self, simd: S, node: &WideNode, limit: i32) -> (i32x8<S>, i32x8<S>) {
        let (x, y, z) = (self.slab(simd, node, 0), self.slab(simd, node, 1), self.slab(simd, node, 2));
        (x.0.max(y.0).max(z.0.max(0)), x.1.min(y.1).min(z.1.min(limit)))
    }
}

#[inline(always)]
fn splat_each<S: Simd>(simd: S, vector: Vec3A) -> [f32x8<S>; 3] {
    [f32x8::splat(simd, vector.x), f32x8::splat(simd, vector.y), f32x8::splat(simd, vector.z)]
}
