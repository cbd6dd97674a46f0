//! Traversal of a tiny scene in SIMD lanes: every ray is tested against every primitive, with no BVH and no branch.
//!
//! A cheap test against [quads](Quad) finds the closest triangle. It costs a third as much as the watertight
//! test, but cannot be trusted near an edge. So each quad is enlarged by the test's error, and a ray whose
//! closest hit lies that near to an edge, or to its own origin, is traced again with the watertight test.

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Linkable, Spec, Table, is_native};

use super::{Traversal, WideBvh};
use crate::kernels::KERNELS;
use crate::kernels::geometry::primitive::{Attributes, Primitive};
use crate::kernels::geometry::ray::RELATIVE_MARGIN;
use crate::kernels::geometry::triangle::Shear;
use crate::kernels::geometry::{Geometry, Hit, Ray};

/// The affine function `dot(gradient, point) + offset`.
#[derive(Clone, Copy, Debug, Default, Data)]
pub(crate) struct Affine {
    pub gradient: Vec3,
    pub offset: f32,
}

impl Affine {
    #[inline]
    fn at(&self, point: Vec3) -> f32 {
        point.z * self.gradient.z + (point.y * self.gradient.y + (point.x * self.gradient.x + self.offset))
    }
}

/// The parallelogram in which two coordinates of a plane lie in `[-1, 1]`.
///
/// Its first triangle is the half where the sum of the coordinates is negative. A *half quad* has no second triangle.
#[derive(Clone, Copy, Debug, Default, Data)]
pub(crate) struct Quad {
    /// The height above the plane, times `size`.
    pub height: Affine,
    pub coordinates: [Affine; 2],
    /// The least distance over which a coordinate changes by 1.
    pub size: f32,
    /// The [crossing](crate::kernels::geometry::Skip::crossing) of a ray whose `height` rises.
    pub rising: u32,
}

/// The point where a ray meets the plane of a [`Quad`].
struct PlaneHit {
    t: f32,
    coordinates: Vec2,
    /// The point's distance from the middle of the quad, in a measure that is 1 on its edges.
    extent: f32,
    /// The factor from an error in the ray's origin to the error in `coordinates`.
    sensitivity: f32,
    rises: bool,
}

impl Quad {
    #[inline]
    fn intersect_plane(&self, ray: &Ray, is_whole: bool) -> PlaneHit {
        let t_per_height = -1.0 / ray.direction.dot(self.height.gradient);
        let t = self.height.at(ray.origin) * t_per_height;
        let point = ray.origin + t * ray.direction;
        let at = Vec2::new(self.coordinates[0].at(point), self.coordinates[1].at(point));
        let square = at.x.abs().max(at.y.abs());
        let extent = if is_whole { square } else { square.max(at.x + at.y + 1.0) };
        PlaneHit { t, coordinates: at, extent, sensitivity: t_per_height.abs(), rises: t_per_height < 0.0 }
    }
}

/// The numbers of a tiny scene's quads and analytic shapes. Its primitives are stored in the order of these fields.
#[derive(Clone, Copy, Debug, Default, Data)]
pub(crate) struct Counts {
    pub whole_quads: u32,
    pub half_quads: u32,
    pub analytic: u32,
}

/// The layout for a tiny scene on a CPU.
#[derive(Bindings, Linkable)]
pub(crate) struct BruteForce {
    /// They are constants so that the compiler can unroll the loops.
    pub counts: Spec<Counts>,
    /// The largest L1 norm of a triangle's vertex.
    pub magnitude: f32,
    pub quads: Table<Quad>,
    /// For each triangle, the linear maps from its quad's coordinates and 1 to its barycentric coordinates `u` and `v`.
    pub barycentrics: Table<[Vec3; 2]>,
    pub primitives: Table<Primitive>,
    pub attributes: Table<Attributes>,
    /// The same scene for kernels that rustc compiled, since a BVH is quicker for one ray at a time.
    pub scalar: WideBvh,
}

impl BruteForce {
    #[inline]
    fn closest_hit(&self, geometry: &Geometry, ray: &Ray) -> Option<Hit> {
        let counts = self.counts.0;
        let mut closest = self.closest_triangle(geometry, ray);
        for shape in 0..counts.analytic {
            let index = 2 * counts.whole_quads + counts.half_quads + shape;
            let (primitive, shorter) = (&self.primitives[index as usize], Ray { t_max: closest.t, ..*ray });
            closest = geometry.intersect_analytic(primitive, index, 0, &shorter).unwrap_or(closest);
        }
        closest.found()
    }

    /// The closest hit on a triangle. A miss has the ray's `t_max` as its distance.
    #[inline]
    fn closest_triangle(&self, geometry: &Geometry, ray: &Ray) -> Hit {
        let counts = self.counts.0;
        let error = RELATIVE_MARGIN * (ray.origin.abs().element_sum() + self.magnitude);
        let mut closest = self.closest_quad::<false>(ray, error);
        if geometry.skips.0 && closest.t < ray.skip.reach {
            closest = self.closest_quad::<true>(ray, error);
        }
        let index = closest.primitive;
        if index == Hit::NONE.primitive {
            return closest;
        }
        let (quad, is_whole) =
            (&self.quads[index as usize], counts.half_quads == 0 || index < counts.whole_quads);
        let PlaneHit { t, coordinates: at, extent, sensitivity, .. } = quad.intersect_plane(ray, is_whole);
        if (extent + error * sensitivity >= 1.0) | (t <= error * sensitivity * quad.size) {
            return self.closest_triangle_watertight(geometry, ray);
        }
        let primitive =
            if is_whole { 2 * index + u32::from(at.x + at.y > 0.0) } else { counts.whole_quads + index };
        let [u, v] = self.barycentrics[primitive as usize];
        Hit { primitive, u: u.dot(at.extend(1.0)), v: v.dot(at.extend(1.0)), ..closest }
    }

    /// The closest hit on the quads, each enlarged by `error`, with the quad's index as its primitive. The ray's
    /// [`Skip`](crate::kernels::geometry::Skip) applies only with `SKIPS`.
    #[inline]
    fn closest_quad<const SKIPS: bool>(&self, ray: &Ray, error: f32) -> Hit {
        let counts = self.counts.0;
        let mut closest = Hit { t: ray.t_max, ..Hit::NONE };
        for index in 0..counts.whole_quads + counts.half_quads {
            let quad = &self.quads[index as usize];
            let PlaneHit { t, extent, sensitivity, rises, .. } =
                quad.intersect_plane(ray, index < counts.whole_quads);
            let is_skipped =
                SKIPS && (t < ray.skip.reach) & ray.skip.contains(quad.rising ^ u32::from(!rises));
            if (t > 0.0) & (extent - error * sensitivity <= 1.0) & (t < closest.t) & !is_skipped {
                closest.t = t;
                closest.primitive = index;
            }
        }
        closest
    }

    /// The result of [`Self::closest_triangle`], by the watertight test alone.
    #[inline]
    fn closest_triangle_watertight(&self, geometry: &Geometry, ray: &Ray) -> Hit {
        let shear = Shear::new(ray.direction, ray.inverse_direction(), &geometry.features.0);
        let mut closest = Hit { t: ray.t_max, ..Hit::NONE };
        for index in 0..self.barycentrics.len() {
            let (primitive, shorter): (&Primitive, _) =
                (&self.primitives[index], Ray { t_max: closest.t, ..*ray });
            geometry.intersect(primitive, index as u32, 0, &shorter, &shear, |hit| closest = hit);
        }
        closest
    }
}

impl Traversal for BruteForce {
    #[inline]
    fn trace(&self, geometry: &Geometry, ray: &Ray, any_hit: bool) -> Option<Hit> {
        if is_native() { self.scalar.trace(geometry, ray, any_hit) } else { self.closest_hit(geometry, ray) }
    }

    /// The closest-hit ray is traced even if it has no length, since a branch would only cost SIMD lanes instructions.
    #[inline]
    fn trace_both(&self, geometry: &Geometry, shadow: Option<Ray>, ray: &Ray) -> (Option<Hit>, Option<Hit>) {
        (shadow.and_then(|shadow| self.trace(geometry, &shadow, true)), self.trace(geometry, ray, false))
    }

    #[inline]
    fn primitive(&self, index: u32) -> Primitive {
        if is_native() { self.scalar.primitive(index) } else { self.primitives[index as usize] }
    }

    #[inline]
    fn attributes(&self, index: u32) -> Attributes {
        self.attributes[index as usize]
    }
}
