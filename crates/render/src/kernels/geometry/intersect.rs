//! The test of a ray against one primitive, which leaves out the crossings that the ray skips.

use glam::Vec2;

use super::instance::Instance;
use super::primitive::Primitive;
use super::triangle::Shear;
use super::{Geometry, Hit, Ray, Skip, triangle};
use crate::kernels::shape;

impl Geometry {
    /// The instance at `index`, through which a ray reached `primitive`, or `None` if the primitive lies in
    /// world space.
    #[inline]
    pub(super) fn instance(&self, primitive: &Primitive, index: u32) -> Option<Instance> {
        let is_instanced = self.features.0.instances && primitive.tag & Primitive::INSTANCED != 0;
        is_instanced.then(|| self.instances[index as usize])
    }

    /// Calls `on_hit` if `ray` hits a triangle or an analytic shape, which the hit names as `index`. A GPU would spend a tenth
    /// of the test on making an `Option` and taking it apart.
    ///
    /// The ray is in the primitive's space. If that is not world space, `instance` is the index of the instance
    /// that led there.
    #[inline]
    pub(super) fn intersect(
        &self,
        primitive: &Primitive,
        index: u32,
        instance: u32,
        ray: &Ray,
        shear: &Shear,
        mut on_hit: impl FnMut(Hit),
    ) {
        if self.features.0.analytic() && primitive.kind() != Primitive::TRIANGLE {
            if let Some(hit) = self.intersect_analytic(primitive, index, instance, ray) {
                on_hit(hit);
            }
            return;
        }
        triangle::intersect(primitive, index, ray, shear, |hit, is_along| {
            let is_skipped = self.skips.0
                && hit.t < ray.skip.reach
                && ray.skip.contains(Skip::through(primitive, self.instance(primitive, instance), is_along));
            if !is_skipped {
                on_hit(hit);
            }
        });
    }

    /// The hit that [`Self::intersect`] finds, for a primitive that is known to be an analytic shape.
    #[inline]
    pub(super) fn intersect_analytic(
        &self,
        primitive: &Primitive,
        index: u32,
        instance: u32,
        ray: &Ray,
    ) -> Option<Hit> {
        let t_min = if self.skips.0 {
            ray.skip.t_min(primitive, self.instance(primitive, instance))
        } else {
            Vec2::ZERO
        };
        shape::intersect(primitive, index, ray, t_min, &self.features.0)
    }
}
