//! The scene's surfaces, and what a ray finds among them.

pub(crate) mod analytic;
pub(crate) mod primitive;
mod ray;
pub(crate) mod triangle;

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Spec, Table};

use self::primitive::{Attributes, Features, Primitive};
pub use self::ray::{Hit, Ray};
use super::surface::Surface;

/// An axis-aligned box.
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Bounds {
    /// The least coordinates.
    pub min: Vec3,
    /// The greatest coordinates.
    pub max: Vec3,
}

/// The surfaces of a scene, ready to trace. [`accel::build`](crate::accel::build) makes it.
#[derive(Debug, Bindings)]
pub struct Geometry {
    /// A box around every surface; the origin if there is none.
    pub bounds: Bounds,
    pub(crate) features: Spec<Features>,
    pub(crate) primitives: Table<Primitive>,
    pub(crate) attributes: Table<Attributes>,
}

impl Geometry {
    /// The nearest hit along `ray`, or with `any_hit` the first that is found.
    #[inline]
    pub fn trace(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        let shear = triangle::Shear::new(ray.direction, ray.direction.recip());
        let (mut ray, mut nearest) = (*ray, None);
        for index in 0..self.primitives.len() {
            let primitive = self.primitives[index];
            let found = if primitive.kind() == Primitive::TRIANGLE {
                triangle::intersect(&primitive, index as u32, &ray, &shear)
            } else {
                analytic::intersect(&primitive, index as u32, &ray, &self.features.0)
            };
            if let Some(hit) = found {
                ray.t_max = hit.t;
                nearest = found;
                if any_hit {
                    break;
                }
            }
        }
        nearest
    }

    /// The surface at a hit that [`Self::trace`] found along `ray`.
    #[inline]
    pub fn surface(&self, ray: &Ray, hit: &Hit) -> Surface {
        let features = self.features.0;
        let primitive = self.primitives[hit.primitive as usize];
        if features.analytic() && primitive.kind() != Primitive::TRIANGLE {
            return analytic::surface(&primitive, ray, hit, &features);
        }
        let mut surface = triangle::surface(&primitive, ray, hit);
        if (features.normals || features.uvs) && primitive.attributes != Primitive::NO_ATTRIBUTES {
            triangle::interpolate(&mut surface, &self.attributes[primitive.attributes as usize], &features);
        }
        surface
    }
}
