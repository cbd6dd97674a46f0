//! What the leaves of a tree hold.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;

/// A triangle or an analytic shape in the space of its tree, or an instance, in three 16-byte loads.
///
/// | Kind | `a` | `b` | `c` |
/// |---|---|---|---|
/// | triangle | a corner | a corner | a corner |
/// | sphere, disk | the centre | the x axis | the y axis |
/// | cylinder | the centre of the base | the x axis | the z axis |
/// | instance | the least corner of its box | the greatest corner | |
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Primitive {
    /// See the table above.
    pub a: Vec3,
    /// The kind and the flags, above the shape's position in the scene's list.
    pub tag: u32,
    /// See the table above.
    pub b: Vec3,
    /// The triangle's position in its mesh, or that of the [`Instance`](super::instance::Instance).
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
    pub const SPHERE: u32 = 1 << 29;
    /// The kind of a disk.
    pub const DISK: u32 = 2 << 29;
    /// The kind of a cylinder.
    pub const CYLINDER: u32 = 3 << 29;
    /// The kind of an instance of another tree. No hit names one.
    pub const INSTANCE: u32 = 4 << 29;
    /// The flag that reverses the geometric normal.
    pub const FLIPPED: u32 = 1 << 28;
    /// The flag of an analytic shape whose axes are left-handed.
    pub const MIRRORED: u32 = 1 << 27;
    /// The flag of a primitive that rays meet through instances, and not in world space.
    pub const INSTANCED: u32 = 1 << 26;
    /// The bits of a tag that number the shape.
    pub const SHAPE_BITS: u32 = (1 << 26) - 1;
    /// Marks a triangle whose mesh has nothing but positions.
    pub const NO_ATTRIBUTES: u32 = u32::MAX;

    /// One of the five kinds.
    #[inline]
    pub fn kind(&self) -> u32 {
        self.tag & (7 << 29)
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
    /// Shading normals, of unit length or zero, already reversed if the shape asks for it.
    pub normals: [Vec3; 3],
    /// The position of the triangle's first [`Extra`], or [`Primitive::NO_ATTRIBUTES`].
    pub extras: u32,
    /// Texture coordinates.
    pub uvs: [Vec2; 3],
}

/// A rarer value at each of a triangle's corners. A triangle has none, or all that the scene's [`Features`]
/// name: its colours, its tangents, and then its further texture coordinates, two sets at a time.
pub type Extra = [Vec4; 3];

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
    /// Whether a mesh has vertex colours.
    pub colors: bool,
    /// Whether a mesh has tangents.
    pub tangents: bool,
    /// The most further sets of texture coordinates that a mesh has.
    pub extra_uvs: u32,
    /// Whether there is an instance.
    pub instances: bool,
}

impl Features {
    /// Whether there is a shape that is not made of triangles.
    #[inline]
    pub fn analytic(&self) -> bool {
        self.spheres || self.disks || self.cylinders
    }

    /// How many [`Extra`]s a triangle has, if it has any.
    #[inline]
    pub fn extras(&self) -> u32 {
        u32::from(self.colors) + u32::from(self.tangents) + self.extra_uvs.div_ceil(2)
    }
}
