//! How SIMD lanes trace a scene of a few dozen primitives: every ray meets every one, with no tree and no branch.
//!
//! Triangles are met as flat facets, two at a time where they form a parallelogram. That test is a third of the
//! watertight one, but cannot be trusted near an edge. So facets are enlarged by its error, and a ray whose nearest
//! hit lies that close to an edge or to its own origin is traced again with the watertight test.

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Spec, Table};

use super::primitive::Primitive;
use super::ray::RELATIVE_MARGIN;
use super::triangle::Shear;
use super::{Geometry, Hit, Ray};

/// `dot(slope, point) + offset`.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Gradient {
    pub slope: Vec3,
    pub offset: f32,
}

impl Gradient {
    #[inline]
    fn at(&self, point: Vec3) -> f32 {
        point.z * self.slope.z + (point.y * self.slope.y + (point.x * self.slope.x + self.offset))
    }
}

/// The part of a plane where two coordinates lie in `[-1, 1]`. Its first triangle is the half where their sum is
/// negative, and there may be no second.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Facet {
    /// The height above the plane, times `size`.
    pub height: Gradient,
    pub coordinates: [Gradient; 2],
    /// The least distance over which a coordinate changes by 1.
    pub size: f32,
    /// The [crossing](super::Skip::crossing) of a ray whose `height` rises.
    pub rising: u32,
}

/// Where a ray crosses the plane of a [`Facet`].
struct Crossing {
    t: f32,
    at: Vec2,
    /// How far `at` is from the middle: 1 on an edge.
    extent: f32,
    /// What an error in the ray's position does to `at`.
    sensitivity: f32,
    rises: bool,
}

impl Facet {
    #[inline]
    fn cross(&self, ray: &Ray, is_whole: bool) -> Crossing {
        let slowness = -1.0 / ray.direction.dot(self.height.slope);
        let t = self.height.at(ray.origin) * slowness;
        let point = ray.origin + t * ray.direction;
        let at = Vec2::new(self.coordinates[0].at(point), self.coordinates[1].at(point));
        let square = at.x.abs().max(at.y.abs());
        let extent = if is_whole { square } else { square.max(at.x + at.y + 1.0) };
        Crossing { t, at, extent, sensitivity: slowness.abs(), rises: slowness < 0.0 }
    }
}

/// The sizes of the three runs of a tiny scene's primitives.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Runs {
    /// The facets of two triangles.
    pub pairs: u32,
    /// The facets of one.
    pub lone: u32,
    /// The analytic shapes.
    pub shapes: u32,
}

/// The facets of a tiny scene, whose primitives and attributes are in the [`Geometry`]'s tables.
#[derive(Debug, Bindings)]
pub struct Tiny {
    /// All 0 unless the scene is tiny.
    pub runs: Spec<Runs>,
    /// A bound on the sum of the sizes of a corner's coordinates.
    pub reach: f32,
    pub facets: Table<Facet>,
    /// For each triangle, the weights of its second and third corners, from its facet's coordinates and 1.
    pub weights: Table<[Vec3; 2]>,
}

impl Geometry {
    /// Whether SIMD lanes have no need of the tree.
    #[inline]
    pub(super) fn is_tiny(&self) -> bool {
        let runs = self.tiny.runs.0;
        runs.pairs + runs.lone + runs.shapes != 0
    }

    /// The nearest hit in a tiny scene.
    #[inline]
    pub(super) fn trace_tiny(&self, ray: &Ray) -> Option<Hit> {
        let runs = self.tiny.runs.0;
        let mut nearest = self.meet_facets(ray);
        for shape in 0..runs.shapes {
            let index = 2 * runs.pairs + runs.lone + shape;
            let shorter = Ray { t_max: nearest.t, ..*ray };
            nearest = self
                .intersect_analytic(&self.primitives[index as usize], index, 0, &shorter)
                .unwrap_or(nearest);
        }
        nearest.found()
    }

    /// The nearest hit on a triangle. Without one, its distance is the ray's length.
    #[inline]
    fn meet_facets(&self, ray: &Ray) -> Hit {
        let (tiny, runs) = (&self.tiny, self.tiny.runs.0);
        let error = RELATIVE_MARGIN * (ray.origin.abs().element_sum() + tiny.reach);
        let mut nearest = self.nearest_facet::<false>(ray, error);
        if self.skips.0 && nearest.t < ray.skip.reach {
            nearest = self.nearest_facet::<true>(ray, error);
        }
        let index = nearest.primitive;
        if index == Hit::NONE.primitive {
            return nearest;
        }
        let (facet, is_whole) = (&tiny.facets[index as usize], runs.lone == 0 || index < runs.pairs);
        let Crossing { t, at, extent, sensitivity, .. } = facet.cross(ray, is_whole);
        if (extent + error * sensitivity >= 1.0) | (t <= error * sensitivity * facet.size) {
            return self.meet_triangles(ray);
        }
        let primitive = if is_whole { 2 * index + u32::from(at.x + at.y > 0.0) } else { runs.pairs + index };
        let [u, v] = tiny.weights[primitive as usize];
        Hit { primitive, u: u.dot(at.extend(1.0)), v: v.dot(at.extend(1.0)), ..nearest }
    }

    /// The nearest facet, each enlarged by `error`, as a hit's primitive. Only with `SKIPS` does the ray skip any.
    #[inline]
    fn nearest_facet<const SKIPS: bool>(&self, ray: &Ray, error: f32) -> Hit {
        let runs = self.tiny.runs.0;
        let mut nearest = Hit { t: ray.t_max, ..Hit::NONE };
        for index in 0..runs.pairs + runs.lone {
            let facet = &self.tiny.facets[index as usize];
            let Crossing { t, extent, sensitivity, rises, .. } = facet.cross(ray, index < runs.pairs);
            let is_skipped = SKIPS && (t < ray.skip.reach) & ray.skip.names(facet.rising ^ u32::from(!rises));
            if (t > 0.0) & (extent - error * sensitivity <= 1.0) & (t < nearest.t) & !is_skipped {
                nearest.t = t;
                nearest.primitive = index;
            }
        }
        nearest
    }

    /// [`Self::meet_facets`] by the watertight test.
    #[inline]
    fn meet_triangles(&self, ray: &Ray) -> Hit {
        let shear = Shear::new(ray.direction, ray.inverse_direction(), &self.features.0);
        let mut nearest = Hit { t: ray.t_max, ..Hit::NONE };
        for index in 0..self.tiny.weights.len() {
            let (primitive, shorter): (&Primitive, _) =
                (&self.primitives[index], Ray { t_max: nearest.t, ..*ray });
            nearest = self.intersect(primitive, index as u32, 0, &shorter, &shear).unwrap_or(nearest);
        }
        nearest
    }
}
