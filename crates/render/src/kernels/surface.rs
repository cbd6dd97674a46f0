//! The differential geometry at a point on a shape.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;

use super::geometry::Ray;

/// A shading normal that would show a ray the wrong side is bent until it has this cosine to the ray.
const BENT_COSINE: f32 = 0.02;

/// A point on a shape, as materials and lights see it. It is pbrt's `SurfaceInteraction`. Vectors are in world space.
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
    /// The position's derivative with respect to `uv.x`.
    pub dp_du: Vec3,
    /// The position's derivative with respect to `uv.y`.
    pub dp_dv: Vec3,
    /// A bound on the position's error along the normal. A ray that starts this far off the surface is on the
    /// intended side.
    pub margin: f32,
    /// The shape's index in the scene's list.
    pub shape: u32,
    /// The triangle's index in its mesh, or 0 on an analytic shape.
    pub face: u32,
    /// The mesh's rarer vertex attributes.
    pub vertex: VertexValues,
}

impl Surface {
    /// A point that was sampled on a shape and not hit by a ray. It has no derivatives, and names no shape.
    #[inline]
    pub(crate) fn sampled(position: Vec3, normal: Vec3, uv: Vec2, margin: f32) -> Self {
        Self {
            position,
            geometric_normal: normal,
            shading_normal: normal,
            uv,
            dp_du: Vec3::ZERO,
            dp_dv: Vec3::ZERO,
            margin,
            shape: 0,
            face: 0,
            vertex: VertexValues::absent(uv),
        }
    }

    /// Bends the shading normal, if need be, until it shows a ray along `direction` the same side as the true
    /// surface does.
    #[inline]
    pub(super) fn bend_shading_normal(&mut self, direction: Vec3) {
        let (geometric, shading) = (self.geometric_normal, self.shading_normal);
        let side = geometric.dot(direction) * geometric.dot(shading);
        if side * shading.dot(direction) <= 0.0 {
            let cosine = BENT_COSINE.copysign(side);
            let across = (shading - direction * shading.dot(direction)).normalize_or_zero();
            self.shading_normal = (across + direction * cosine).normalize();
        }
    }

    /// Slides the point within its plane to where `ray` crosses the plane. On a huge primitive that is the more
    /// precise position.
    #[inline]
    pub(super) fn move_onto(&mut self, ray: &Ray) {
        let normal = self.geometric_normal;
        let crossing = ray.at(normal.dot(self.position - ray.origin) / normal.dot(ray.direction));
        let step = crossing - self.position;
        // At a grazing angle the crossing is less precise than the point, or is NaN.
        if step.abs().cmplt(Vec3::splat(self.margin)).all() {
            self.position = crossing - normal * normal.dot(step);
        }
    }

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

/// The interpolated vertex attributes of a [`Mesh`](raywarp_scene::Mesh), other than its normals and first
/// texture coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Data)]
pub struct VertexValues {
    /// Linear RGB and opacity.
    pub color: Vec4,
    /// The texture coordinates of sets 1 to 3.
    pub extra_uvs: [Vec2; 3],
    /// The tangent for normal maps, of any length, or zero.
    pub tangent: Vec3,
    /// The bitangent that goes with `tangent`, of any length, or zero.
    pub bitangent: Vec3,
    /// On a triangle, the barycentric coordinates of its second and third vertices.
    pub barycentric: Vec2,
}

impl VertexValues {
    /// The values on a shape that has no such attributes, where the texture coordinates are `uv`.
    #[inline]
    pub const fn absent(uv: Vec2) -> Self {
        Self {
            color: Vec4::ONE,
            extra_uvs: [uv; 3],
            tangent: Vec3::ZERO,
            bitangent: Vec3::ZERO,
            barycentric: Vec2::ZERO,
        }
    }
}
