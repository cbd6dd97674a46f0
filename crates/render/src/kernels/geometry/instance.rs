//! Instances: rays go into the space of a shared tree, and surfaces come out of it.

use glam::{Mat3, Vec3};
use raywarp_kernel::Data;

use super::primitive::Primitive;
use super::ray::{ROUNDING, Ray};
use crate::kernels::surface::Surface;

/// The way from world space to the space of a tree.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Entrance {
    /// Where the tree's origin lies in the world. Subtracting it first keeps an instance precise however far
    /// it is from the world's origin.
    pub origin: Vec3,
    /// World-space vectors to those of the tree.
    pub to_local: Mat3,
}

impl Entrance {
    /// The same points at the same `t`, so its direction is not a unit vector.
    #[inline]
    pub fn local(&self, ray: &Ray) -> Ray {
        let origin = self.to_local * (ray.origin - self.origin);
        Ray { origin, direction: self.to_local * ray.direction, ..*ray }
    }
}

/// A placed copy of a tree.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Instance {
    /// The way in.
    pub entrance: Entrance,
    /// The tree's vectors to world space.
    pub to_world: Mat3,
    /// The position of the tree's root among the nodes.
    pub root: u32,
    /// What is added to the number of each shape. It is not 0 where ordinary shapes share a mesh.
    pub first_shape: u32,
    /// -1 if such a shape reverses its normals, and otherwise 1.
    pub facing: f32,
}

impl Primitive {
    /// The position in the scene's list of its shape, for a ray that met it through `instance` or in world space.
    #[inline]
    pub fn shape_through(&self, instance: Option<Instance>) -> u32 {
        instance.map_or(self.shape(), |instance| instance.shape(self))
    }
}

impl Instance {
    /// A normal in world space. Its length is that of `local` over the stretch in its direction.
    #[inline]
    pub fn normal(&self, local: Vec3) -> Vec3 {
        self.entrance.to_local.transpose() * (self.facing * local)
    }

    /// -1 if the cross product of a normal and a tangent changes sides on the way to the world, and 1 if not.
    #[inline]
    pub fn handedness(&self) -> f32 {
        if self.to_world.determinant() < 0.0 { -self.facing } else { self.facing }
    }

    /// The position in the scene's list of the shape to which one of the tree's primitives belongs.
    #[inline]
    pub fn shape(&self, primitive: &Primitive) -> u32 {
        self.first_shape + primitive.shape()
    }

    /// Brings a surface that has only its geometric normal to world space.
    ///
    /// The margin covers the error within the tree, the rounding of the point on its way out, and that of
    /// the next ray's origin on its way back in. Only the last grows with an uneven scale. Hardware need
    /// not subtract the instance's origin first, so there that adds to it.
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
