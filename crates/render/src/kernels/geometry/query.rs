//! Traversal by the GPU's own ray queries.

use raywarp_kernel::{Accelerator, Bindings, Spec, Table};

use super::{Geometry, Hit, Ray};

/// The triangles of a scene, where the hardware traces them.
#[derive(Debug, Default, Bindings)]
pub struct Queries {
    /// Whether it does.
    pub is_used: Spec<bool>,
    /// It has a mesh for each tree, and a placement for each instance and then one for the world.
    pub accelerator: Accelerator,
    /// For each placement, the position of its mesh's first triangle among the geometry's primitives.
    pub first_triangles: Table<u32>,
    /// The position among the geometry's nodes of a second tree, which holds only the analytic shapes.
    pub analytic_root: u32,
}

impl Geometry {
    /// Asks the hardware for triangles, and then looks for a nearer analytic shape. The hardware cannot tell apart
    /// triangles in the same place, so the stretch in which a ray [skips](super::Skip) some is traced in software.
    #[inline]
    pub(super) fn trace_by_query(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        let (queries, features) = (&self.queries, self.features.0);
        // The two stretches overlap, since each has its own rounding.
        let start = if self.skips.0 { 1.5 * ray.skip.reach } else { 0.0 };
        if self.skips.0 && start > 0.0 {
            let near = self.trace_compressed(
                0,
                &Ray { t_max: (2.0 * ray.skip.reach).min(ray.t_max), ..*ray },
                any_hit,
            );
            if near.is_some() || start >= ray.t_max {
                return near;
            }
        }
        let found = queries.accelerator.trace(ray.at(start), ray.direction, ray.t_max - start, any_hit);
        let triangle = found.map(|found| Hit {
            t: start + found.t,
            primitive: queries.first_triangles[found.placement as usize] + found.triangle,
            u: found.u,
            v: found.v,
            instance: found.placement,
        });
        if !features.analytic() || any_hit && triangle.is_some() {
            return triangle;
        }
        let rest = Ray { t_max: triangle.map_or(ray.t_max, |hit| hit.t), ..*ray };
        self.trace_compressed(queries.analytic_root, &rest, any_hit).or(triangle)
    }
}
