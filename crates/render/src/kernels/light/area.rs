//! Points on emitting surfaces. Each shape maps the unit square evenly onto its area, but for [`Sphere::sample_visible`].
//!
//! A point is a [`Surface`] whose geometric normal points to the side that emits.

use std::f32::consts::{PI, TAU};

use glam::{Mat3, Vec2, Vec3, Vec4};
use raywarp_kernel::Data;

use crate::kernels::angles::{angle_of, turns_of};
use crate::kernels::frame::Frame;
use crate::kernels::geometry::instance::{Entrance, magnify};
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::surface::{Surface, VertexValues};
use crate::kernels::warp;

#[inline]
fn point(position: Vec3, normal: Vec3, uv: Vec2, margin: f32) -> Surface {
    Surface {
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

/// The margin of a point on an analytic shape about `origin` with axes of this `size`.
#[inline]
fn margin(origin: Vec3, size: Vec3) -> f32 {
    ROUNDING * (origin.abs() + 4.0 * size.abs()).max_element()
}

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
        let mut point =
            point(self.corner + self.edge_u * at.x + self.edge_v * at.y, self.normal, at, self.margin);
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
    pub entrance: Entrance,
    pub to_world: Mat3,
    /// The factor by which it enlarges volumes.
    pub volume_scale: f32,
    /// The root of the patches' [BVH](super::bvh).
    pub root: u32,
    /// Where it hangs in the scene's BVH.
    pub link: u32,
}

impl Placement {
    /// A point of the world, in the mesh's space.
    #[inline]
    pub fn local(&self, position: Vec3) -> Vec3 {
        self.entrance.to_local * (position - self.entrance.origin)
    }

    /// A unit normal of the mesh in the world, and the factor by which an area with that normal grows.
    #[inline]
    pub fn normal(&self, local: Vec3) -> (Vec3, f32) {
        let (normal, length) = (self.entrance.to_local.transpose() * local).normalize_and_length();
        (normal, length * self.volume_scale)
    }

    /// Brings a point of the mesh into the world, and gives the factor by which an area there grows.
    #[inline]
    pub fn place(&self, point: &mut Surface) -> f32 {
        let (normal, area_scale) = self.normal(point.geometric_normal);
        let reach = self.entrance.origin.abs() + magnify(&self.to_world, point.position.abs());
        point.margin = point.margin * (self.volume_scale / area_scale) + ROUNDING * reach.dot(normal.abs());
        point.position = self.entrance.origin + self.to_world * point.position;
        (point.geometric_normal, point.shading_normal) = (normal, self.normal(point.shading_normal).0);
        area_scale
    }
}

#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Sphere {
    pub centre: Vec3,
    pub radius: f32,
    /// Turns world directions to the sphere's own axes.
    pub to_local: Mat3,
    /// 1 if it faces outwards, and -1 if inwards.
    pub facing: f32,
    /// Whether all of it is sampled, and not only the part that a point outside sees.
    pub is_sampled_whole: bool,
}

impl Sphere {
    /// A point anywhere on it. The sample's x is its u, and its y the drop from the pole.
    #[inline]
    pub fn sample_whole(self, sample: Vec2, is_textured: bool) -> Surface {
        let ring = 2.0 * (sample.y * (1.0 - sample.y)).max(0.0).sqrt();
        let local = (warp::circle(sample.x) * ring).extend(1.0 - 2.0 * sample.y);
        self.point((self.to_local.transpose() * local).normalize(), is_textured)
    }

    /// The sample for which [`Self::sample_whole`] gives these texture coordinates.
    #[inline]
    pub fn locate(uv: Vec2) -> Vec2 {
        Vec2::new(uv.x, 0.5 - 0.5 * warp::circle(0.5 * uv.y).x)
    }

    /// A point on a sphere that faces outwards, uniform in the solid angle that the sphere fills as seen
    /// from `origin` (Shirley and Wang, 1994). From inside, the point faces away.
    #[inline]
    pub fn sample_visible(self, origin: Vec3, sample: Vec2, is_textured: bool) -> Surface {
        let outwards = origin - self.centre;
        let sin2_max = self.sin2_of_outline(origin);
        let versine = sample.x * versine_of(sin2_max);
        let sin2 = versine * (2.0 - versine);
        // The direction at that angle from the centre meets the sphere at the angle α from its nearest point.
        let ratio = (sin2 / sin2_max).min(1.0);
        let cos_alpha = ratio * sin2_max.sqrt() + (1.0 - versine) * (1.0 - ratio).sqrt();
        let sin_alpha = (1.0 - cos_alpha * cos_alpha).max(0.0).sqrt();
        let frame = Frame::around(outwards.normalize_or(Vec3::Z));
        self.point(frame.to_world((warp::circle(sample.y) * sin_alpha).extend(cos_alpha)), is_textured)
    }

    /// The solid angle that the sphere fills as seen from `origin`.
    #[inline]
    pub fn solid_angle(self, origin: Vec3) -> f32 {
        TAU * versine_of(self.sin2_of_outline(origin))
    }

    #[inline]
    fn sin2_of_outline(self, origin: Vec3) -> f32 {
        let radius2 = self.radius * self.radius;
        radius2 / origin.distance_squared(self.centre).max(radius2)
    }

    /// The point along `outwards`, which gets its `uv` only if the sphere `is_textured`.
    #[inline]
    fn point(self, outwards: Vec3, is_textured: bool) -> Surface {
        let uv = if is_textured { self.uv(outwards) } else { Vec2::ZERO };
        let margin = margin(self.centre, Vec3::splat(self.radius));
        point(self.centre + outwards * self.radius, outwards * self.facing, uv, margin)
    }

    #[inline]
    fn uv(self, outwards: Vec3) -> Vec2 {
        let local = self.to_local * outwards;
        let polar = angle_of(Vec2::new(local.z, local.truncate().length()));
        Vec2::new(turns_of(local.truncate()), polar * (1.0 / PI))
    }
}

/// 1 - cos θ from sin² θ, without the cancellation that would ruin it for small angles.
#[inline]
fn versine_of(sin2: f32) -> f32 {
    sin2 / (1.0 + (1.0 - sin2).max(0.0).sqrt())
}

/// An ellipse.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Disk {
    pub centre: Vec3,
    pub axis_x: Vec3,
    pub axis_y: Vec3,
    pub normal: Vec3,
}

impl Disk {
    /// A point. Only if the disk `is_textured` does it get its `uv`, which is the root of the sample's x, and its y.
    #[inline]
    pub fn sample(self, sample: Vec2, is_textured: bool) -> Surface {
        let uv = if is_textured { Vec2::new(sample.x.sqrt(), sample.y) } else { Vec2::ZERO };
        let at = if is_textured { warp::circle(uv.y) * uv.x } else { warp::disk(sample) };
        let margin = margin(self.centre, self.axis_x.abs().max(self.axis_y.abs()));
        point(self.centre + self.axis_x * at.x + self.axis_y * at.y, self.normal, uv, margin)
    }
}

#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Cylinder {
    pub base: Vec3,
    pub to_world: Mat3,
    /// One over the radius, negated if the cylinder faces inwards.
    pub curvature: f32,
}

impl Cylinder {
    /// The point whose `uv` is the sample.
    #[inline]
    pub fn sample(self, sample: Vec2) -> Surface {
        let radial = self.to_world * warp::circle(sample.x).extend(0.0);
        let position = self.base + radial + self.to_world.z_axis * sample.y;
        let margin = margin(self.base, self.to_world.x_axis.abs().max(self.to_world.z_axis.abs()));
        point(position, radial * self.curvature, sample, margin)
    }
}
