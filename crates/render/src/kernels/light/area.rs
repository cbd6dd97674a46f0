//! Points on emitting meshes. Analytic shapes [sample themselves](crate::kernels::shape).
//!
//! A point is a [`Surface`] whose geometric normal points to the side that emits.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;

use crate::kernels::geometry::transform::Transform;
use crate::kernels::surface::Surface;
use crate::kernels::warp;

/// A triangle of a mesh, or two that form a parallelogram.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Patch {
    pub corner: Vec3,
    pub edge_u: Vec3,
    pub edge_v: Vec3,
    pub normal: Vec3,
    /// How far its points may lie from where a ray finds the mesh.
    pub margin: f32,
    pub is_triangle: bool,
    /// The position of its [`Corners`], or [`NONE`](super::NONE) if it shines alike all over.
    pub corners: u32,
}

/// What is interpolated over a triangular [`Patch`].
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Corners {
    pub normals: [Vec3; 3],
    pub uvs: [Vec2; 3],
    pub shape: u32,
    pub face: u32,
}

/// What few emitters' textures read beside their [`Corners`].
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct RareCorners {
    pub colors: [Vec4; 3],
    /// By set, and then by corner.
    pub extra_uvs: [[Vec2; 3]; 3],
}

impl Patch {
    /// A point, whose `uv` holds the weights of the two edges. With `is_warped`, a triangle is the half of the square
    /// below its diagonal, and the other half is folded onto it.
    #[inline]
    pub fn sample(self, sample: Vec2, is_warped: bool) -> Surface {
        let at = if is_warped {
            if sample.x + sample.y > 1.0 { Vec2::new(1.0 - sample.y, 1.0 - sample.x) } else { sample }
        } else if self.is_triangle {
            warp::triangle(sample)
        } else {
            sample
        };
        let mut point = Surface::sampled(
            self.corner + self.edge_u * at.x + self.edge_v * at.y,
            self.normal,
            at,
            self.margin,
        );
        point.vertex.barycentric = at;
        point
    }
}

#[inline]
fn mix(uvs: [Vec2; 3], at: Vec2) -> Vec2 {
    uvs[0] + (uvs[1] - uvs[0]) * at.x + (uvs[2] - uvs[0]) * at.y
}

impl Corners {
    /// Gives a point from [`Patch::sample`] its shading normal and texture coordinates.
    #[inline]
    pub fn interpolate(&self, point: &mut Surface) {
        let (at, normals) = (point.vertex.barycentric, self.normals);
        let normal = normals[0] * (1.0 - at.x - at.y) + normals[1] * at.x + normals[2] * at.y;
        point.shading_normal = normal.normalize_or(point.shading_normal);
        (point.uv, point.shape, point.face) = (mix(self.uvs, at), self.shape, self.face);
    }
}

impl RareCorners {
    /// Gives such a point its colour and its further texture coordinates.
    #[inline]
    pub fn interpolate(&self, point: &mut Surface) {
        let (at, colors, uvs) = (point.vertex.barycentric, self.colors, self.extra_uvs);
        point.vertex.color = colors[0] * (1.0 - at.x - at.y) + colors[1] * at.x + colors[2] * at.y;
        point.vertex.extra_uvs = [mix(uvs[0], at), mix(uvs[1], at), mix(uvs[2], at)];
    }
}

/// One of many shapes that share a mesh's patches, which then lie in the mesh's own space.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Placement {
    pub transform: Transform,
    /// The factor by which it enlarges volumes.
    pub volume_scale: f32,
    /// The root of the patches' [BVH](super::bvh).
    pub root: u32,
    /// Where it hangs in the scene's BVH.
    pub link: u32,
}

impl Placement {
    /// A unit normal of the mesh in the world, and the factor by which an area with that normal grows.
    #[inline]
    pub fn normal(&self, local: Vec3) -> (Vec3, f32) {
        let (normal, length) = self.transform.normal(local).normalize_and_length();
        (normal, length * self.volume_scale)
    }

    /// Brings a point of the mesh into the world, and gives the factor by which an area there grows.
    #[inline]
    pub fn place(&self, point: &mut Surface) -> f32 {
        point.shading_normal = self.normal(point.shading_normal).0;
        self.volume_scale / self.transform.surface(point, false)
    }
}
