//! What the leaves of a tree hold.

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

/// A triangle or an analytic shape in world space, in three 16-byte loads.
///
/// | Kind | `a` | `b` | `c` |
/// |---|---|---|---|
/// | triangle | a corner | a corner | a corner |
/// | sphere, disk | the centre | the x axis | the y axis |
/// | cylinder | the centre of the base | the x axis | the z axis |
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Primitive {
    /// See the table above.
    pub a: Vec3,
    /// The kind and the flags, above the shape's position in the scene's list.
    pub tag: u32,
    /// See the table above.
    pub b: Vec3,
    /// The triangle's position in its mesh.
    pub face: u32,
    /// See the table above.
    pub c: Vec3,
    /// The position of the triangle's [`Attributes`], or [`Self::NO_ATTRIBUTES`].
    pub attributes: u32,
}

impl Primitive {
    /// The kind of a triangle.
    pub const TRIANGLE: u32 = 0;
    /// The kind of a sphere.
    pub const SPHERE: u32 = 1 << 30;
    /// The kind of a disk.
    pub const DISK: u32 = 2 << 30;
    /// The kind of a cylinder.
    pub const CYLINDER: u32 = 3 << 30;
    /// The flag that reverses the geometric normal.
    pub const FLIPPED: u32 = 1 << 29;
    /// The flag of an analytic shape whose axes are left-handed.
    pub const MIRRORED: u32 = 1 << 28;
    /// The bits of a tag that number the shape.
    pub const SHAPE_BITS: u32 = (1 << 28) - 1;
    /// Marks a triangle whose mesh has neither normals nor texture coordinates.
    pub const NO_ATTRIBUTES: u32 = u32::MAX;

    /// One of the four kinds.
    #[inline]
    pub fn kind(&self) -> u32 {
        self.tag & (3 << 30)
    }

    /// The shape's position in the scene's list.
    #[inline]
    pub fn shape(&self) -> u32 {
        self.tag & Self::SHAPE_BITS
    }

    /// -1 if `flag` is set, and 1 if not.
    #[inline]
    pub fn sign(&self, flag: u32) -> f32 {
        if self.tag & flag == 0 { 1.0 } else { -1.0 }
    }
}

/// The values at a triangle's corners. They fill one cache line, so a hit follows no vertex indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
#[repr(C, align(64))]
pub struct Attributes {
    /// World-space shading normals, of unit length or zero, already reversed if the shape asks for it.
    pub normals: [Vec3; 3],
    /// Rounds the size up to whole 16-byte loads.
    pub padding: u32,
    /// Texture coordinates.
    pub uvs: [Vec2; 3],
}

/// What a scene's geometry uses. Code for the rest stays out of its shaders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Data)]
pub struct Features {
    /// Whether there is a sphere.
    pub spheres: bool,
    /// Whether there is a disk.
    pub disks: bool,
    /// Whether there is a cylinder.
    pub cylinders: bool,
    /// Whether a mesh has shading normals.
    pub normals: bool,
    /// Whether a mesh has texture coordinates.
    pub uvs: bool,
}

impl Features {
    /// Whether there is anything but triangles.
    #[inline]
    pub fn analytic(&self) -> bool {
        self.spheres || self.disks || self.cylinders
    }
}
