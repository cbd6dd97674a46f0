//! Instances of bottom-level BVHs. Rays are transformed into object space, and surfaces out of it.

use glam::{Mat3, Vec3};
use raywarp_kernel::Data;

use super::primitive::Primitive;
use super::ray::{ROUNDING, Ray};
use crate::kernels::surface::Surface;

/// The transform from world space to object space.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Entrance {
    /// The origin of object space, in world space. Subtracting it first keeps an instance precise however far
    /// it is from the world's origin.
    pub origin: Vec3,
    /// The linear part of the transform.
    pub to_local: Mat3,
}

impl Entrance {
    /// The ray in object space. It has the same points at the same `t`, so its direction is not a unit vector.
    #[inline]
    pub fn local(&self, ray: &Ray) -> Ray {
        let origin = self.to_local * (ray.origin - self.origin);
        Ray { origin, direction: self.to_local * ray.direction, ..*ray }
    }
}

/// One appearance of a bottom-level BVH in the world.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Instance {
    pub entrance: Entrance,
    /// The linear part of the transform to world space.
    pub to_world: Mat3,
    /// The index of the BVH's root among the nodes.
    pub root: u32,
    /// What is added to the shape index of each primitive. It is 0 for an instance of a group. For an ungrouped shape that
    /// shares its mesh with others, it is that shape's index.
    pub first_shape: u32,
    /// -1 if the instance stands for an ungrouped shape that flips its normals, and otherwise 1.
    pub facing: f32,
}

impl Primitive {
    /// The index in the scene's list of the primitive's shape, for a ray that reached it through `instance` or in world space.
    #[inline]
    pub fn shape_through(&self, instance: Option<Instance>) -> u32 {
        instance.map_or(self.shape(), |instance| instance.shape(self))
    }
}

impl Instance {
    /// Transforms a normal to world space. Its length is divided by the instance's stretch along it.
    #[inline]
    pub fn normal(&self, local: Vec3) -> Vec3 {
        self.entrance.to_local.transpose() * (self.facing * local)
    }

    /// -1 if the transform to world space reverses the cross product of a normal and a tangent, and otherwise 1.
    #[inline]
    pub fn handedness(&self) -> f32 {
        if self.to_world.determinant() < 0.0 { -self.facing } else { self.facing }
    }

    /// The index in the scene's list of the shape to which one of the BVH's primitives belongs.
    #[inline]
    pub fn shape(&self, primitive: &Primitive) -> u32 {
        self.first_shape + primitive.shape()
    }

    /// Transforms a surface to world space, before it has any vertex attributes.
    ///
    /// The margin covers three errors: that in object space, the rounding of the point's transform to world space, and the
    /// rounding of the next ray's transform back. Only the last grows with a non-uniform scale. Ray tracing hardware need not
    /// subtract the instance's origin first, so with `is_hardware` the origin adds to the last error too.
    #[inline]
    pub fn place(&self, surface: &mut Surface, is_hardware: bool) {
        let (local_normal, normal) = (surface.geometric_normal, self.normal(surface.geometric_normal));
        let stretch = 1.0 / normal.length();
        let reach = magnify(&self.to_world, surface.position.abs());
        let outward = (self.entrance.origin.abs() + reach).dot(normal.abs()) * stretch;
        let rounded = if is_hardware { self.entrance.origin.abs() + reach } else { reach };
        let inward = magnify(&self.entrance.to_local, rounded).dot(local_normal.abs()) * stretch;
        surface.margin = surface.margin * stretch + ROUNDING * outward.max(inward);
        surface.position = self.entrance.origin + self.to_world * surface.position;
        surface.geometric_normal = normal * stretch;
        surface.shading_normal = surface.geometric_normal;
        surface.dp_du = self.to_world * surface.dp_du;
        surface.dp_dv = self.to_world * surface.dp_dv;
    }
}

/// Bounds the terms of `matrix * vector` for any vector within `±size`.
#[inline]
pub fn magnify(matrix: &Mat3, size: Vec3) -> Vec3 {
    matrix.x_axis.abs() * size.x + matrix.y_axis.abs() * size.y + matrix.z_axis.abs() * size.z
}
