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
}

impl Geometry {
    /// Asks the hardware for triangles, and then looks for a nearer analytic shape in the tree, which holds
    /// nothing else.
    #[inline]
    pub(super) fn trace_by_query(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        let (queries, features) = (&self.queries, self.features.0);
        let triangle =
            queries.accelerator.trace(ray.origin, ray.direction, ray.t_max, any_hit).map(|found| {
                // Without instances the world's triangles come first.
                let first =
                    if features.instances { queries.first_triangles[found.placement as usize] } else { 0 };
                Hit {
                    t: found.t,
                    primitive: first + found.triangle,
                    u: found.u,
                    v: found.v,
                    instance: found.placement,
                }
            });
        if !features.analytic() || any_hit && triangle.is_some() {
            return triangle;
        }
        let rest = Ray { t_max: triangle.map_or(ray.t_max, |hit| hit.t), ..*ray };
        self.trace_compressed(&rest, any_hit).or(triangle)
    }
}
