//! Instances of bottom-level BVHs.

use glam::Vec3;
use raywarp_kernel::Data;

use super::primitive::Primitive;
use super::transform::Transform;
use crate::kernels::surface::Surface;

/// One appearance of a bottom-level BVH in the world.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Instance {
    pub transform: Transform,
    /// The index of the BVH's root among the nodes.
    pub root: u32,
    /// What is added to the shape index of each primitive. It is 0 for an instance of a group. For an ungrouped
    /// shape that shares its mesh with others, it is that shape's index.
    pub first_shape: u32,
    /// -1 if the instance stands for an ungrouped shape that flips its normals, and otherwise 1.
    pub facing: f32,
}

impl Primitive {
    /// The index in the scene's list of the primitive's shape, for a ray that reached it through `instance` or
    /// in world space.
    #[inline]
    pub fn shape_through(&self, instance: Option<Instance>) -> u32 {
        instance.map_or(self.shape(), |instance| instance.shape(self))
    }
}

impl Instance {
    /// Transforms a normal to world space. Its length is divided by the instance's stretch along it.
    #[inline]
    pub fn normal(&self, local: Vec3) -> Vec3 {
        self.transform.normal(self.facing * local)
    }

    /// -1 if the transform to world space reverses the cross product of a normal and a tangent, and otherwise 1.
    #[inline]
    pub fn handedness(&self) -> f32 {
        if self.transform.to_world.determinant() < 0.0 { -self.facing } else { self.facing }
    }

    /// The index in the scene's list of the shape to which one of the BVH's primitives belongs.
    #[inline]
    pub fn shape(&self, primitive: &Primitive) -> u32 {
        self.first_shape + primitive.shape()
    }

    /// Transforms a surface to world space, before it has any vertex attributes. See [`Transform::surface`] for
    /// `is_hardware`.
    #[inline(always)]
    pub fn place(&self, surface: &mut Surface, is_hardware: bool) {
        self.transform.surface(surface, is_hardware);
        surface.geometric_normal *= self.facing;
        surface.shading_normal = surface.geometric_normal;
    }
}
