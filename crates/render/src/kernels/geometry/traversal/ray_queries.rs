//! Traversal by the GPU's ray queries.

use raywarp_kernel::{Accelerator, Bindings, Linkable, Table, is_native};

use super::{CompressedBvh, Traversal};
use crate::kernels::KERNELS;
use crate::kernels::geometry::primitive::{Attributes, Primitive};
use crate::kernels::geometry::{Geometry, Hit, Ray};

/// The layout for a GPU that has ray tracing hardware.
#[derive(Bindings, Linkable)]
pub(crate) struct RayQueries {
    /// The driver's structure. It has a mesh for each BVH, a placement for each instance, and a last placement
    /// for the world.
    pub accelerator: Accelerator,
    /// For each placement, the index of its mesh's first triangle among the primitives of `software`.
    pub first_triangles: Table<u32>,
    /// A complete BVH of the scene. Its tables go on with a BVH of the analytic shapes alone, and then with the
    /// triangles in the accelerator's order.
    pub software: CompressedBvh,
    /// The index of the root of the analytic shapes' BVH among the nodes of `software`.
    pub analytic_root: u32,
}

impl RayQueries {
    /// Asks the hardware for triangles, and then looks for a closer analytic shape.
    ///
    /// The hardware cannot tell coincident triangles apart, so the first part of a ray, in which it
    /// [skips](crate::kernels::geometry::Skip) some of them, is traced in software.
    #[inline]
    fn query(&self, geometry: &Geometry, ray: &Ray, any_hit: bool) -> Option<Hit> {
        // The two parts overlap, since each has its own rounding.
        let start = if geometry.skips.0 { 1.5 * ray.skip.reach } else { 0.0 };
        if geometry.skips.0 && start > 0.0 {
            let first_part = Ray { t_max: (2.0 * ray.skip.reach).min(ray.t_max), ..*ray };
            let near = self.software.trace(geometry, &first_part, any_hit);
            if near.is_some() || start >= ray.t_max {
                return near;
            }
        }
        let found = self.accelerator.trace(ray.at(start), ray.direction, ray.t_max - start, any_hit);
        let triangle = found.map(|found| Hit {
            t: start + found.t,
            primitive: self.first_triangles[found.placement as usize] + found.triangle,
            u: found.u,
            v: found.v,
            instance: found.placement,
        });
        if !geometry.features.0.analytic() || any_hit && triangle.is_some() {
            return triangle;
        }
        let rest = Ray { t_max: triangle.map_or(ray.t_max, |hit| hit.t), ..*ray };
        self.software.trace_from(geometry, self.analytic_root, &rest, any_hit).or(triangle)
    }
}

impl Traversal for RayQueries {
    #[inline]
    fn trace(&self, geometry: &Geometry, ray: &Ray, any_hit: bool) -> Option<Hit> {
        if is_native() {
            self.software.trace(geometry, ray, any_hit)
        } else {
            self.query(geometry, ray, any_hit)
        }
    }

    #[inline]
    fn primitive(&self, index: u32) -> Primitive {
        self.software.primitive(index)
    }

    #[inline]
    fn primitive_on_gpu(&self, index: u32) -> Option<Primitive> {
        self.software.primitive_on_gpu(index)
    }

    #[inline]
    fn attributes(&self, index: u32) -> Attributes {
        self.software.attributes(index)
    }

    #[inline]
    fn uses_hardware(&self) -> bool {
        true
    }

    fn as_ray_queries(&self) -> Option<&RayQueries> {
        Some(self)
    }
}
