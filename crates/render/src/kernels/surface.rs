//! The point where a ray meets a shape.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;

/// What materials and lights know of a point on a shape. Vectors are in world space.
#[derive(Clone, Copy, Debug, Data)]
pub struct Surface {
    /// The point.
    pub position: Vec3,
    /// The unit normal of the true surface.
    pub geometric_normal: Vec3,
    /// The unit normal for shading. It marks the front side.
    pub shading_normal: Vec3,
    /// Texture coordinates.
    pub uv: Vec2,
    /// The position's derivative by `uv.x`.
    pub dp_du: Vec3,
    /// The position's derivative by `uv.y`.
    pub dp_dv: Vec3,
    /// How far off the surface a ray must start, so that rounding cannot put it on the wrong side.
    pub margin: f32,
    /// The shape's position in the scene's list.
    pub shape: u32,
    /// The triangle's position in its mesh, or 0 on an analytic shape.
    pub face: u32,
    /// The mesh's rarer attributes.
    pub vertex: VertexValues,
}

impl Surface {
    /// The texture coordinates of one set. Set 0 is [`Self::uv`].
    #[inline]
    pub fn uv_set(&self, set: u32) -> Vec2 {
        match set {
            0 => self.uv,
            1 => self.vertex.extra_uvs[0],
            2 => self.vertex.extra_uvs[1],
            _ => self.vertex.extra_uvs[2],
        }
    }
}

/// What a [`Mesh`](raywarp_scene::Mesh) may give beside normals and its first texture coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Data)]
pub struct VertexValues {
    /// Linear RGB and opacity.
    pub color: Vec4,
    /// The texture coordinates of sets 1 to 3.
    pub extra_uvs: [Vec2; 3],
    /// The tangent for normal maps, of any length, or zero.
    pub tangent: Vec3,
    /// The bitangent that goes with it, of any length, or zero.
    pub bitangent: Vec3,
}

impl VertexValues {
    /// The values on a shape that has none, where the texture coordinates are `uv`.
    #[inline]
    pub const fn absent(uv: Vec2) -> Self {
        Self { color: Vec4::ONE, extra_uvs: [uv; 3], tangent: Vec3::ZERO, bitangent: Vec3::ZERO }
    }
}
