//! The open cylinder. Its primitive holds the centre of the base, the x axis, whose length is the radius, and
//! the z axis, whose length is the height.

use std::f64::consts::TAU;

use glam::{Mat3, Vec2, Vec3};
use raywarp_scene::Geometry;

use super::quadric::{Polar, ellipse_extent, sphere_roots};
use super::{AnalyticShape, LocalSurface, MISS, Pose};
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::light::bounds::LightBounds;
use crate::kernels::surface::Surface;
use crate::kernels::warp;

pub(super) struct Cylinder;

impl AnalyticShape for Cylinder {
    fn geometry(&self) -> Geometry {
        Geometry::Cylinder
    }

    fn axes(&self, to_world: Mat3) -> [Vec3; 2] {
        [to_world.x_axis, to_world.z_axis]
    }

    fn bounds(&self, cylinder: &Primitive) -> Bounds {
        let Primitive { a: base, b: x, c: z, .. } = *cylinder;
        let extent = ellipse_extent(x, z.normalize().cross(x.normalize()) * x.length());
        Bounds { min: base.min(base + z) - extent, max: base.max(base + z) + extent }
    }

    #[inline]
    fn distance(&self, cylinder: &Primitive, origin: Vec3, direction: Vec3, t_min: Vec2) -> f32 {
        let height = cylinder.c.length();
        let axis = cylinder.c / height;
        let (start, climb) = (origin.dot(axis), direction.dot(axis));
        let across = direction - climb * axis;
        let speed = across.length();
        if speed == 0.0 {
            return MISS;
        }
        // Projected along the axis, the cylinder is a great circle of the sphere of the same radius.
        let (near, far) = sphere_roots(origin - start * axis, across / speed, cylinder.b.length_squared());
        let (near, far) = (near / speed, far / speed);
        let middle = 0.5 * height;
        if near > t_min.x && (start + near * climb - middle).abs() <= middle {
            near
        } else if far > t_min.y && (start + far * climb - middle).abs() <= middle {
            far
        } else {
            MISS
        }
    }

    #[inline]
    fn surface(&self, cylinder: &Primitive, point: Vec3) -> LocalSurface {
        let (radius, height) = (cylinder.b.length(), cylinder.c.length());
        let (x, z) = (cylinder.b / radius, cylinder.c / height);
        let y = z.cross(x) * cylinder.sign(Primitive::MIRRORED);
        let polar = Polar::new(Vec2::new(point.dot(x), point.dot(y)));
        let (normal, level) = (polar.outward(x, y), point.dot(z));
        LocalSurface {
            point: radius * normal + level * z,
            normal,
            uv: Vec2::new(polar.turns, level / height),
            dp_du: radius * polar.around(x, y),
            dp_dv: cylinder.c,
        }
    }

    fn area(&self, cylinder: &Pose) -> f64 {
        TAU * f64::from(cylinder.scale) * f64::from(cylinder.axes.z_axis.length())
    }

    fn light_bounds(&self, cylinder: &Pose, intensity: f64) -> LightBounds {
        let half = cylinder.axes.z_axis / 2.0;
        LightBounds::convex(cylinder.origin + half, (half + cylinder.axes.x_axis).length(), intensity)
    }

    #[inline]
    fn sample(&self, cylinder: &Pose, sample: Vec2, _: bool) -> Surface {
        let (axes, around) = (cylinder.axes, warp::circle(sample.x));
        let radial = axes.x_axis * around.x + axes.y_axis * around.y;
        let size = axes.x_axis.abs().max(axes.z_axis.abs());
        cylinder.point(radial + axes.z_axis * sample.y, radial * cylinder.scale.recip(), sample, size)
    }
}
