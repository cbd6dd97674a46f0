//! From a primitive to a hit on it, and from a hit to its surface.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::is_native;

use super::instance::Instance;
use super::primitive::{Attributes, Primitive};
use super::triangle::Shear;
use super::wide::WideTree;
use super::{Geometry, Hit, Ray, Skip, analytic, triangle};
use crate::kernels::surface::Surface;

impl Geometry {
    /// The position in the scene's list of the shape that was hit. It is quicker than [`Self::surface`].
    #[inline]
    pub fn shape(&self, hit: &Hit) -> u32 {
        let primitive = self.primitive(hit.primitive);
        primitive.shape_through(self.instance(&primitive, hit.instance))
    }

    /// Like [`Self::shape`], with no checks and no native call. `None` in the CPU's layout.
    #[inline]
    pub(crate) fn shape_on_gpu(&self, hit: &Hit) -> Option<u32> {
        let primitive = self.primitives.get(hit.primitive as usize)?;
        Some(primitive.shape_through(self.instance(primitive, hit.instance)))
    }

    /// The surface at a hit that [`Self::trace`] found along `ray`.
    #[inline]
    pub fn surface(&self, ray: &Ray, hit: &Hit) -> Surface {
        let features = self.features.0;
        let primitive = self.primitive(hit.primitive);
        let instance = self.instance(&primitive, hit.instance);
        let local = instance.map_or(*ray, |instance| instance.entrance.local(ray));
        let mut surface = if features.analytic() && primitive.kind() != Primitive::TRIANGLE {
            analytic::surface(&primitive, &local, hit, &features)
        } else {
            triangle::surface(&primitive, &local, hit)
        };
        if let Some(instance) = instance {
            instance.place(&mut surface, self.queries.is_used.0);
            surface.shape = instance.shape(&primitive);
        }
        let has_attributes = features.normals || features.uvs || features.extras() != 0;
        if has_attributes && primitive.attributes != Primitive::NO_ATTRIBUTES {
            let mut attributes = self.attributes(primitive.attributes);
            // Each normal gets unit length in the world first, as it does in a mesh that was copied there.
            if let Some(instance) = instance {
                let placed = |normal: Vec3| instance.normal(normal).normalize_or_zero();
                let normals = attributes.normals;
                attributes.normals = [placed(normals[0]), placed(normals[1]), placed(normals[2])];
            }
            triangle::interpolate(&mut surface, &attributes, &features);
            if features.extras() != 0 && attributes.extras != Primitive::NO_ATTRIBUTES {
                self.interpolate_extras(&mut surface, attributes.extras, hit, instance);
            }
        }
        surface.vertex.barycentric = Vec2::new(hit.u, hit.v);
        surface
    }

    #[inline]
    fn interpolate_extras(&self, surface: &mut Surface, first: u32, hit: &Hit, instance: Option<Instance>) {
        let features = self.features.0;
        let extra = |number: u32| -> Vec4 {
            let corners = self.extras[(first + number) as usize];
            corners[0] + hit.u * (corners[1] - corners[0]) + hit.v * (corners[2] - corners[0])
        };
        if features.colors {
            surface.vertex.color = extra(0);
        }
        if features.tangents {
            let local = extra(u32::from(features.colors));
            let tangent = instance.map_or(local.truncate(), |instance| instance.to_world * local.truncate());
            let side = local.w * instance.map_or(1.0, |instance| instance.handedness());
            surface.vertex.tangent = tangent.normalize_or_zero();
            surface.vertex.bitangent = side * surface.shading_normal.cross(surface.vertex.tangent);
        }
        let first_pair = u32::from(features.colors) + u32::from(features.tangents);
        if features.extra_uvs > 0 {
            let pair = extra(first_pair);
            surface.vertex.extra_uvs[0] = Vec2::new(pair.x, pair.y);
            surface.vertex.extra_uvs[1] = Vec2::new(pair.z, pair.w);
        }
        if features.extra_uvs > 2 {
            let pair = extra(first_pair + 1);
            surface.vertex.extra_uvs[2] = Vec2::new(pair.x, pair.y);
        }
    }

    /// The instance at position `index`, through which a ray met `primitive`, unless that lies in world space.
    #[inline]
    pub(super) fn instance(&self, primitive: &Primitive, index: u32) -> Option<Instance> {
        let is_instanced = self.features.0.instances && primitive.tag & Primitive::INSTANCED != 0;
        is_instanced.then(|| self.instances[index as usize])
    }

    /// Where `ray` meets a triangle or an analytic shape, which is primitive number `index`. The ray is in the
    /// primitive's space, and came through the instance at position `instance` unless that is the world's.
    #[inline]
    pub(super) fn intersect(
        &self,
        primitive: &Primitive,
        index: u32,
        instance: u32,
        ray: &Ray,
        shear: &Shear,
    ) -> Option<Hit> {
        if self.features.0.analytic() && primitive.kind() != Primitive::TRIANGLE {
            return self.intersect_analytic(primitive, index, instance, ray);
        }
        let (hit, is_along) = triangle::intersect(primitive, index, ray, shear)?;
        let is_skipped = self.skips.0
            && hit.t < ray.skip.reach
            && ray.skip.names(Skip::through(primitive, self.instance(primitive, instance), is_along));
        if is_skipped { None } else { Some(hit) }
    }

    /// [`Self::intersect`] for an analytic shape.
    #[inline]
    pub(super) fn intersect_analytic(
        &self,
        shape: &Primitive,
        index: u32,
        instance: u32,
        ray: &Ray,
    ) -> Option<Hit> {
        let least = if self.skips.0 {
            ray.skip.least_distances(shape, self.instance(shape, instance))
        } else {
            Vec2::ZERO
        };
        analytic::intersect(shape, index, ray, least, &self.features.0)
    }

    #[inline]
    fn primitive(&self, index: u32) -> Primitive {
        if self.stack_size.0 != 0 || !is_native() && self.is_tiny() {
            self.primitives[index as usize]
        } else if is_native() {
            self.wide.primitive(index)
        } else {
            self.wide.call(WideTree::PRIMITIVE, index)
        }
    }

    #[inline]
    fn attributes(&self, index: u32) -> Attributes {
        if self.stack_size.0 != 0 || !is_native() && self.is_tiny() {
            self.attributes[index as usize]
        } else if is_native() {
            self.wide.attributes[index as usize]
        } else {
            self.wide.call(WideTree::ATTRIBUTES, index)
        }
    }
}
