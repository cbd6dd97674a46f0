//! Computes the surface at a hit, from the primitive, its vertex attributes and its instance.

use glam::{Vec2, Vec3, Vec4};

use super::instance::Instance;
use super::primitive::Primitive;
use super::traversal::Traversal;
use super::{Geometry, Hit, Ray, triangle};
use crate::kernels::shape;
use crate::kernels::surface::Surface;

impl Geometry {
    /// The surface at a hit that [`Self::trace`] found along `ray`.
    #[inline]
    pub fn surface(&self, ray: &Ray, hit: &Hit) -> Surface {
        self.traversal.get().surface(self, ray, hit)
    }

    /// Implements [`Traversal::surface`] for any `traversal`.
    #[inline]
    pub(super) fn interpolate<T: Traversal + ?Sized>(&self, traversal: &T, ray: &Ray, hit: &Hit) -> Surface {
        let features = self.features.0;
        let primitive = traversal.primitive(hit.primitive);
        let instance = self.instance(&primitive, hit.instance);
        let local = instance.map_or(*ray, |instance| instance.transform.to_object.ray(ray));
        let mut surface = if features.analytic() && primitive.kind() != Primitive::TRIANGLE {
            shape::surface(&primitive, &local, hit, &features)
        } else {
            triangle::surface(&primitive, &local, hit)
        };
        if let Some(instance) = instance {
            instance.place(&mut surface, traversal.uses_hardware());
            surface.shape = instance.shape(&primitive);
        }
        let has_attributes = features.normals || features.uvs || features.extras() != 0;
        if has_attributes && primitive.attributes != Primitive::NO_ATTRIBUTES {
            let mut attributes = traversal.attributes(primitive.attributes);
            // Each normal is normalised in world space before interpolation, as it is in a mesh that was copied there.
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

    /// Interpolates the triangle's extras, which start at index `first`.
    #[inline(always)]
    fn interpolate_extras(&self, surface: &mut Surface, first: u32, hit: &Hit, instance: Option<Instance>) {
        let features = self.features.0;
        let extra = |number: u32| -> Vec4 {
            let values = self.extras[(first + number) as usize];
            values[0] + hit.u * (values[1] - values[0]) + hit.v * (values[2] - values[0])
        };
        if features.colors {
            surface.vertex.color = extra(0);
        }
        if features.tangents {
            let local = extra(u32::from(features.colors));
            let tangent =
                instance.map_or(local.truncate(), |instance| instance.transform.to_world * local.truncate());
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
}
