//! Points on emitting surfaces. Each shape samples uniformly by area, but for [`Sphere::sample_visible`].

use std::f32::consts::{PI, TAU};

use glam::{Mat3, Vec2, Vec3};
use raywarp_kernel::Data;

use crate::kernels::angles::{angle_of, turns_of};
use crate::kernels::frame::Frame;
use crate::kernels::warp;

/// A point on an emitting surface.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SurfacePoint {
    pub position: Vec3,
    /// The unit normal of the true surface.
    pub normal: Vec3,
    /// Points to the side that emits. It has any length.
    pub front: Vec3,
    pub uv: Vec2,
}

impl SurfacePoint {
    #[inline]
    fn new(position: Vec3, normal: Vec3, uv: Vec2) -> Self {
        Self { position, normal, front: normal, uv }
    }
}

/// A triangle of a mesh, or two that form a parallelogram.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Patch {
    pub corner: Vec3,
    pub edge_u: Vec3,
    pub edge_v: Vec3,
    pub normal: Vec3,
    pub is_triangle: bool,
    /// The position of its [`Corners`], or [`NONE`](super::NONE) if it is flat and of one colour.
    pub corners: u32,
}

/// What is interpolated over a triangular [`Patch`].
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Corners {
    pub normals: [Vec3; 3],
    pub uvs: [Vec2; 3],
}

impl Patch {
    /// A point, whose `uv` holds the weights of the two edges.
    #[inline]
    pub fn sample(self, sample: Vec2) -> SurfacePoint {
        let at = if self.is_triangle { warp::triangle(sample) } else { sample };
        SurfacePoint::new(self.corner + self.edge_u * at.x + self.edge_v * at.y, self.normal, at)
    }
}

impl Corners {
    /// Gives a point from [`Patch::sample`] its shading normal and texture coordinates.
    #[inline]
    pub fn interpolate(&self, point: &mut SurfacePoint) {
        let (a, b, c) = (1.0 - point.uv.x - point.uv.y, point.uv.x, point.uv.y);
        point.front = self.normals[0] * a + self.normals[1] * b + self.normals[2] * c;
        point.uv = self.uvs[0] * a + self.uvs[1] * b + self.uvs[2] * c;
    }
}

#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Sphere {
    pub centre: Vec3,
    pub radius: f32,
    /// Turns world directions to the sphere's own axes.
    pub to_local: Mat3,
    pub faces_inwards: bool,
}

impl Sphere {
    /// A point on a sphere that faces inwards.
    #[inline]
    pub fn sample_inside(self, sample: Vec2) -> SurfacePoint {
        let mut point = self.point(warp::sphere(sample));
        point.front = -point.normal;
        point
    }

    /// A point on a sphere that faces outwards, uniform in the solid angle that the sphere fills as seen
    /// from `viewer` (Shirley and Wang, 1994). From inside, the point faces away.
    #[inline]
    pub fn sample_visible(self, viewer: Vec3, sample: Vec2) -> SurfacePoint {
        let outwards = viewer - self.centre;
        let sin2_max = self.sin2_of_outline(viewer);
        let versine = sample.x * versine_of(sin2_max);
        let sin2 = versine * (2.0 - versine);
        // The direction at that angle from the centre meets the sphere at the angle α from its nearest point.
        let ratio = (sin2 / sin2_max).min(1.0);
        let cos_alpha = ratio * sin2_max.sqrt() + (1.0 - versine) * (1.0 - ratio).sqrt();
        let sin_alpha = (1.0 - cos_alpha * cos_alpha).max(0.0).sqrt();
        let frame = Frame::around(outwards.normalize_or(Vec3::Z));
        self.point(frame.to_world((warp::circle(sample.y) * sin_alpha).extend(cos_alpha)))
    }

    /// The solid angle that the sphere fills as seen from `viewer`.
    #[inline]
    pub fn solid_angle(self, viewer: Vec3) -> f32 {
        TAU * versine_of(self.sin2_of_outline(viewer))
    }

    #[inline]
    fn sin2_of_outline(self, viewer: Vec3) -> f32 {
        let radius2 = self.radius * self.radius;
        radius2 / viewer.distance_squared(self.centre).max(radius2)
    }

    /// The point along `outwards`, without its `uv`.
    #[inline]
    fn point(self, outwards: Vec3) -> SurfacePoint {
        SurfacePoint::new(self.centre + outwards * self.radius, outwards, Vec2::ZERO)
    }

    /// The texture coordinates of the point along `outwards`.
    #[inline]
    pub fn uv(self, outwards: Vec3) -> Vec2 {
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
    /// A point, which gets its `uv` only if the disk `is_textured`.
    #[inline]
    pub fn sample(self, sample: Vec2, is_textured: bool) -> SurfacePoint {
        let at = warp::disk(sample);
        let uv = if is_textured { Vec2::new(at.length(), turns_of(at)) } else { Vec2::ZERO };
        SurfacePoint::new(self.centre + self.axis_x * at.x + self.axis_y * at.y, self.normal, uv)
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
    #[inline]
    pub fn sample(self, sample: Vec2) -> SurfacePoint {
        let radial = self.to_world * warp::circle(sample.x).extend(0.0);
        let position = self.base + radial + self.to_world.z_axis * sample.y;
        SurfacePoint::new(position, radial * self.curvature, sample)
    }
}
