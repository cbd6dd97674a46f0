//! The disk, which a transform may make an ellipse. Its primitive holds the centre, and the x and y axes.

use std::f64::consts::PI;

use glam::{Mat3, Vec2, Vec3};
use raywarp_scene::Geometry;

use super::quadric::{Polar, ellipse_extent};
use super::{AnalyticShape, LocalSurface, MISS, Pose};
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::light::bounds::LightBounds;
use crate::kernels::surface::Surface;
use crate::kernels::warp;

pub(super) struct Disk;

impl AnalyticShape for Disk {
    fn geometry(&self) -> Geometry {
        Geometry::Disk
    }

    fn bounds(&self, disk: &Primitive) -> Bounds {
        let extent = ellipse_extent(disk.b, disk.c);
        Bounds { min: disk.a - extent, max: disk.a + extent }
    }

    #[inline]
    fn distance(&self, disk: &Primitive, origin: Vec3, direction: Vec3, t_min: Vec2) -> f32 {
        let normal = plane_normal(disk);
        let cosine = direction.dot(normal);
        let t = -origin.dot(normal) / cosine;
        let is_inside = coordinates(disk, normal, origin + t * direction).length_squared() <= 1.0;
        let t_min = if cosine * disk.sign(Primitive::MIRRORED) > 0.0 { t_min.y } else { t_min.x };
        if cosine != 0.0 && is_inside && t > t_min { t } else { MISS }
    }

    #[inline]
    fn surface(&self, disk: &Primitive, point: Vec3) -> LocalSurface {
        let normal = plane_normal(disk);
        let local = coordinates(disk, normal, point);
        let polar = Polar::new(local);
        LocalSurface {
            point: local.x * disk.b + local.y * disk.c,
            normal: normal * disk.sign(Primitive::MIRRORED),
            uv: Vec2::new(polar.radius, polar.turns),
            dp_du: polar.outward(disk.b, disk.c),
            dp_dv: polar.radius * polar.around(disk.b, disk.c),
        }
    }

    /// The z axis does not affect a disk, so the unit normal takes its place.
    fn pose_axes(&self, to_world: Mat3) -> Mat3 {
        let normal = to_world.x_axis.as_dvec3().cross(to_world.y_axis.as_dvec3()).normalize().as_vec3();
        Mat3::from_cols(
            to_world.x_axis,
            to_world.y_axis,
            if to_world.determinant() < 0.0 { -normal } else { normal },
        )
    }

    fn area(&self, disk: &Pose) -> f64 {
        PI * disk.axes.x_axis.as_dvec3().cross(disk.axes.y_axis.as_dvec3()).length()
    }

    fn light_bounds(&self, disk: &Pose, intensity: f64) -> LightBounds {
        let Mat3 { x_axis: x, y_axis: y, z_axis: normal } = disk.axes;
        let radius = (x.length_squared().max(y.length_squared()) + x.dot(y).abs()).sqrt();
        LightBounds { centre: disk.origin, radius, axis: normal * disk.facing, spread: 0.0, intensity }
    }

    /// The concentric map keeps samples better stratified, but the polar map gives the texture coordinates.
    #[inline]
    fn sample(&self, disk: &Pose, sample: Vec2, needs_uv: bool) -> Surface {
        let uv = if needs_uv { self.uv_of_sample(sample) } else { Vec2::ZERO };
        let at = if needs_uv { warp::circle(uv.y) * uv.x } else { warp::disk(sample) };
        let (x, y) = (disk.axes.x_axis, disk.axes.y_axis);
        disk.point(x * at.x + y * at.y, disk.axes.z_axis, uv, x.abs().max(y.abs()))
    }

    #[inline]
    fn uv_of_sample(&self, sample: Vec2) -> Vec2 {
        Vec2::new(sample.x.sqrt(), sample.y)
    }

    #[inline]
    fn sample_of_uv(&self, uv: Vec2) -> Vec2 {
        Vec2::new(uv.x * uv.x, uv.y)
    }
}

/// The unit normal of a disk's plane. Normalising the axes first keeps their cross product in range at any scale.
#[inline]
fn plane_normal(disk: &Primitive) -> Vec3 {
    disk.b.normalize().cross(disk.c.normalize()).normalize()
}

/// The coordinates of `point` along a disk's axes, which need not be perpendicular.
#[inline]
fn coordinates(disk: &Primitive, normal: Vec3, point: Vec3) -> Vec2 {
    let (across_y, across_x) = (disk.c.cross(normal), normal.cross(disk.b));
    Vec2::new(point.dot(across_y), point.dot(across_x)) / disk.b.dot(across_y)
}
