//! The disk, which a transform may make an ellipse. Its primitive holds the centre, and the x and y axes.

use glam::{Vec2, Vec3};
use raywarp_scene::Geometry;

use super::quadric::{Polar, ellipse_extent};
use super::{AnalyticShape, LocalSurface, MISS};
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::primitive::Primitive;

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
