//! Affine transforms between object space and world space, with bounds on their rounding errors.

use glam::{Affine3A, Mat3, Vec3};
use raywarp_kernel::Data;

use super::ray::{ROUNDING, Ray};
use crate::kernels::surface::Surface;

/// The transform from world space to object space.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct ToObject {
    /// The origin of object space, in world space. Subtracting it first keeps an object precise however far it
    /// is from the world's origin.
    pub origin: Vec3,
    pub linear: Mat3,
}

impl ToObject {
    #[inline]
    pub fn point(&self, point: Vec3) -> Vec3 {
        self.linear * (point - self.origin)
    }

    /// The ray in object space. It has the same points at the same `t`, so its direction is not a unit vector.
    #[inline]
    pub fn ray(&self, ray: &Ray) -> Ray {
        Ray { origin: self.point(ray.origin), direction: self.linear * ray.direction, ..*ray }
    }
}

/// An invertible affine transform, in both directions.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Transform {
    pub to_object: ToObject,
    /// The linear part of the transform to world space.
    pub to_world: Mat3,
}

impl Transform {
    pub fn new(to_world: Affine3A) -> Self {
        let (origin, to_world) = (to_world.translation.into(), Mat3::from(to_world.matrix3));
        Self { to_object: ToObject { origin, linear: to_world.as_dmat3().inverse().as_mat3() }, to_world }
    }

    /// Transforms a normal to world space. Its length is divided by the transform's stretch along it.
    #[inline]
    pub fn normal(&self, local: Vec3) -> Vec3 {
        self.to_object.linear.transpose() * local
    }

    /// Transforms a surface to world space, except for its shading normal and vertex attributes. Gives the
    /// stretch along its normal.
    ///
    /// The new margin covers three errors: that in object space, the rounding of the point's transform to world
    /// space, and the rounding of the next ray's transform back. Only the last grows with a non-uniform scale.
    /// Ray tracing hardware need not subtract the origin first, so with `is_hardware` the origin adds to the
    /// last error too.
    #[inline]
    pub fn surface(&self, surface: &mut Surface, is_hardware: bool) -> f32 {
        let (origin, local_normal) = (self.to_object.origin, surface.geometric_normal);
        let normal = self.normal(local_normal);
        let stretch = 1.0 / normal.length();
        let terms = abs_product(&self.to_world, surface.position.abs());
        let outward = (origin.abs() + terms).dot(normal.abs()) * stretch;
        let rounded = if is_hardware { origin.abs() + terms } else { terms };
        let inward = abs_product(&self.to_object.linear, rounded).dot(local_normal.abs()) * stretch;
        surface.margin = surface.margin * stretch + ROUNDING * outward.max(inward);
        surface.position = origin + self.to_world * surface.position;
        surface.geometric_normal = normal * stretch;
        surface.dp_du = self.to_world * surface.dp_du;
        surface.dp_dv = self.to_world * surface.dp_dv;
        stretch
    }
}

/// The product of `size` with the absolute values of `matrix`. It bounds the terms of `matrix * vector` for any
/// vector within `±size`.
#[inline]
pub fn abs_product(matrix: &Mat3, size: Vec3) -> Vec3 {
    matrix.x_axis.abs() * size.x + matrix.y_axis.abs() * size.y + matrix.z_axis.abs() * size.z
}
