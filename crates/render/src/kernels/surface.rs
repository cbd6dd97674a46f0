//! The point where a ray meets a shape.

use glam::{Vec2, Vec3};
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
}
