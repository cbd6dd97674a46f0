//! One ray against a triangle in each lane, by the test of Woop, Benthin and Wald, "Watertight Ray/Triangle
//! Intersection", 2013.

use fearless_simd::prelude::*;
use glam::Vec3A;

use crate::kernels::geometry::wide::Corners;
use crate::kernels::geometry::{Hit, Ray};

/// The sheared space in which a ray is the z axis. Its members are in the order of `axes`.
pub struct TriangleRay<V> {
    /// The world's axes, ending with the one along which the ray moves fastest.
    axes: [usize; 3],
    origin: [V; 3],
    slope: [V; 2],
    inverse: V,
}

/// Triangles as seen along a ray.
pub struct Projected<V> {
    /// For each corner, twice the signed area between the ray and the opposite edge.
    areas: [V; 3],
    depths: [V; 3],
}

/// The distance to a hit in each lane, infinite for a miss, and the weights of the second and third corners.
#[derive(Clone, Copy)]
pub struct Hits<V> {
    pub t: V,
    pub u: V,
    pub v: V,
}

impl<V> TriangleRay<V> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, ray: &Ray, inverse: Vec3A) -> Self
    where
        V: SimdFloat<S, Element = f32>,
    {
        let size = ray.direction.abs();
        let is_z = (size.z > size.x) & (size.z > size.y);
        let z = std::hint::select_unpredictable(is_z, 2, usize::from(size.y > size.x));
        let (x, y) = (usize::from(z == 0), 2 - usize::from(is_z));
        let [origin, direction] = [ray.origin.as_ref(), ray.direction.as_ref()];
        let inverse = inverse.to_array()[z];
        Self {
            axes: [x, y, z],
            origin: [V::splat(simd, origin[x]), V::splat(simd, origin[y]), V::splat(simd, origin[z])],
            slope: [V::splat(simd, -direction[x] * inverse), V::splat(simd, -direction[y] * inverse)],
            inverse: V::splat(simd, inverse),
        }
    }

    #[inline(always)]
    fn corner<S: Simd, const N: usize>(
        &self,
        simd: S,
        corners: &Corners<N>,
        corner: usize,
        first: usize,
    ) -> [V; 3]
    where
        V: SimdFloat<S, Element = f32>,
    {
        let x = V::from_slice(simd, &corners[self.axes[0]][corner][first..][..V::LEN]) - self.origin[0];
        let y = V::from_slice(simd, &corners[self.axes[1]][corner][first..][..V::LEN]) - self.origin[1];
        let z = V::from_slice(simd, &corners[self.axes[2]][corner][first..][..V::LEN]) - self.origin[2];
        [z.mul_add(self.slope[0], x), z.mul_add(self.slope[1], y), z]
    }

    /// A vector's worth of triangles, starting at lane `first`.
    #[inline(always)]
    pub fn project<S: Simd, const N: usize>(
        &self,
        simd: S,
        corners: &Corners<N>,
        first: usize,
    ) -> Projected<V>
    where
        V: SimdFloat<S, Element = f32>,
    {
        let a = self.corner(simd, corners, 0, first);
        let b = self.corner(simd, corners, 1, first);
        let c = self.corner(simd, corners, 2, first);
        // rustc never fuses these, so an edge's two triangles get exactly opposite values.
        let areas = [b[0] * c[1] - b[1] * c[0], c[0] * a[1] - c[1] * a[0], a[0] * b[1] - a[1] * b[0]];
        Projected { areas, depths: [a[2], b[2], c[2]] }
    }

    /// The hits in front of the ray's origin.
    #[inline(always)]
    pub fn hits<S: Simd>(&self, simd: S, projected: &Projected<V>) -> Hits<V>
    where
        V: SimdFloat<S, Element = f32>,
    {
        let ([w, u, v], [a, b, c]) = (projected.areas, projected.depths);
        let scale = V::splat(simd, 1.0) / (w + u + v);
        let (w, u, v) = (w * scale, u * scale, v * scale);
        let t = w.mul_add(a * self.inverse, u.mul_add(b * self.inverse, v * (c * self.inverse)));
        // An unused lane, or a triangle seen edge on, has a NaN here.
        let is_hit = projected.covers() & t.simd_gt(0.0);
        Hits { t: is_hit.select(t, V::splat(simd, f32::INFINITY)), u, v }
    }
}

impl<V> Projected<V> {
    /// Which triangles the ray's line passes through.
    #[inline(always)]
    pub fn covers<S: Simd>(&self) -> V::Mask
    where
        V: SimdFloat<S, Element = f32>,
    {
        let [w, u, v] = self.areas;
        w.min(u).min(v).simd_ge(0.0) | w.max(u).max(v).simd_le(0.0)
    }
}

impl<V> Hits<V> {
    /// The nearest hit, if it is before `t_max`. Its primitive is its lane.
    #[inline(always)]
    pub fn nearest<S: Simd>(&self, t_max: f32) -> Option<Hit>
    where
        V: SimdFloat<S, Element = f32>,
    {
        if !self.t.simd_lt(t_max).any_true() {
            return None;
        }
        let t = self.t.reduce_min();
        let lane = self.t.simd_eq(t).to_bitmask().trailing_zeros() as usize % V::LEN;
        Some(Hit { t, primitive: lane as u32, u: self.u[lane], v: self.v[lane], ..Hit::NONE })
    }
}
