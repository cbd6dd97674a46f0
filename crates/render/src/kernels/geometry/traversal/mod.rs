//! The layouts of the acceleration structure, behind one interface.
//!
//! | Type | Device | Method |
//! |---|---|---|
//! | [`CompressedBvh`] | GPU | Walks a compressed 8-wide BVH |
//! | [`RayQueries`] | GPU | Hands triangles to the ray tracing hardware |
//! | [`WideBvh`] | CPU | Calls native SIMD code, which walks an 8-wide or 16-wide BVH |
//! | [`BruteForce`] | CPU | Tests every primitive of a tiny scene |
//!
//! Each type holds its own data, and has a builder in [`accel`](crate::accel).

pub(crate) mod brute_force;
pub(crate) mod compressed;
pub(crate) mod compressed_node;
mod ray_queries;
pub(crate) mod wide;

use raywarp_kernel::Linkable;

pub(crate) use self::brute_force::BruteForce;
pub(crate) use self::compressed::CompressedBvh;
pub(crate) use self::ray_queries::RayQueries;
pub(crate) use self::wide::WideBvh;
use super::primitive::{Attributes, Primitive};
use super::{Geometry, Hit, Ray};
use crate::kernels::surface::Surface;

/// An acceleration structure, which owns the scene's primitives and finds them along rays.
///
/// The `geometry` that the methods take is the one that holds the structure. It supplies the instances and the
/// intersection tests. Each structure numbers the primitives in its own way, so a [`Hit`] has no meaning for
/// another structure.
pub(crate) trait Traversal: Linkable {
    /// Implements [`Geometry::trace`].
    fn trace(&self, geometry: &Geometry, ray: &Ray, any_hit: bool) -> Option<Hit>;

    /// Implements [`Geometry::trace_both`].
    #[inline]
    fn trace_both(&self, geometry: &Geometry, shadow: Option<Ray>, ray: &Ray) -> (Option<Hit>, Option<Hit>) {
        self.trace_in_turn(geometry, shadow, ray)
    }

    /// Gives the result of [`Self::trace_both`] by two calls of [`Self::trace`].
    #[inline]
    fn trace_in_turn(
        &self,
        geometry: &Geometry,
        shadow: Option<Ray>,
        ray: &Ray,
    ) -> (Option<Hit>, Option<Hit>) {
        let blocker = if let Some(shadow) = &shadow { self.trace(geometry, shadow, true) } else { None };
        (blocker, if ray.t_max > 0.0 { self.trace(geometry, ray, false) } else { None })
    }

    /// Implements [`Geometry::surface`]. As a method it makes one virtual call in rustc's code, and inlines the fetches.
    #[inline]
    fn surface(&self, geometry: &Geometry, ray: &Ray, hit: &Hit) -> Surface {
        geometry.interpolate(self, ray, hit)
    }

    /// The primitive that a [`Hit::primitive`] names.
    fn primitive(&self, index: u32) -> Primitive;

    /// The result of [`Self::primitive`] if it takes only a load, which cannot fail and which the compiler may remove.
    #[inline]
    fn primitive_on_gpu(&self, _index: u32) -> Option<Primitive> {
        None
    }

    /// The vertex attributes that a [`Primitive::attributes`] names.
    fn attributes(&self, index: u32) -> Attributes;

    /// Whether ray tracing hardware transforms rays into instances, with its own rounding. In a shader this is
    /// a constant.
    #[inline]
    fn uses_hardware(&self) -> bool {
        false
    }

    /// The structure itself if it uses ray queries, so that the host can [check them](crate::audit).
    fn as_ray_queries(&self) -> Option<&RayQueries> {
        None
    }
}
