//! The primitives in the leaves of a BVH, and their vertex attributes.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;

use crate::kernels::shape::ShapeTypes;

/// A triangle, an analytic shape or an instance, in the space of its BVH. It takes three 16-byte loads.
///
/// | Kind | `a` | `b` and `c` | `face` |
/// |---|---|---|---|
/// | Triangle | A vertex | The other vertices | Its index in its mesh |
/// | Analytic shape | Its origin | Two of its [axes](crate::kernels::shape::AnalyticShape::axes) | The number of its type |
/// | Instance | The least corner of its box | `b` is the greatest corner | The index of the `Instance` |
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Primitive {
    pub a: Vec3,
    /// The kind and the flags in the high bits, and the shape's index in the scene's list in the low bits.
    pub tag: u32,
    pub b: Vec3,
    pub face: u32,
    pub c: Vec3,
    /// The index of a triangle's [`Attributes`], or [`Self::NO_ATTRIBUTES`].
    pub attributes: u32,
}

impl Primitive {
    /// The kind of a triangle.
    pub const TRIANGLE: u32 = 0;
    /// The kind of an [analytic shape](crate::kernels::shape).
    pub const ANALYTIC: u32 = 1 << 30;
    /// The kind of an instance of a bottom-level BVH. No hit names such a primitive.
    pub const INSTANCE: u32 = 2 << 30;
    /// The flag that reverses the geometric normal.
    pub const FLIPPED: u32 = 1 << 28;
    /// The flag of an analytic shape whose axes are left-handed.
    pub const MIRRORED: u32 = 1 << 27;
    /// The flag of a primitive in a bottom-level BVH, which rays reach through instances.
    pub const INSTANCED: u32 = 1 << 26;
    /// The bits of a tag that hold the shape's index.
    const SHAPE_BITS: u32 = (1 << 26) - 1;
    /// Marks a triangle whose mesh has nothing but positions.
    pub const NO_ATTRIBUTES: u32 = u32::MAX;

    /// [`Self::TRIANGLE`], [`Self::ANALYTIC`] or [`Self::INSTANCE`].
    #[inline]
    pub fn kind(&self) -> u32 {
        self.tag & (3 << 30)
    }

    /// The shape's index in the scene's list.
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

/// A triangle's vertex attributes. They fill one cache line, and are copied for each triangle so that a hit
/// follows no indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
#[repr(C, align(64))]
pub struct Attributes {
    /// Shading normals, of unit length or zero, already reversed if the shape asks for it.
    pub normals: [Vec3; 3],
    /// The index of the triangle's first [`Extra`], or [`Primitive::NO_ATTRIBUTES`].
    pub extras: u32,
    /// Texture coordinates.
    pub uvs: [Vec2; 3],
}

/// A rarer attribute of a triangle's three vertices.
///
/// A triangle has either no extras, or all that the scene's [`Features`] name. Their order is colours,
/// tangents, and then further texture coordinates, two sets to an extra.
pub type Extra = [Vec4; 3];

/// The features that a scene's geometry uses. Its shaders hold no code for the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Data)]
pub struct Features {
    /// The types of analytic shape that occur.
    pub shapes: ShapeTypes,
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
        !self.shapes.is_empty()
    }

    /// How many [`Extra`]s a triangle has, if it has any.
    #[inline]
    pub fn extras(&self) -> u32 {
        u32::from(self.colors) + u32::from(self.tangents) + self.extra_uvs.div_ceil(2)
    }
}
