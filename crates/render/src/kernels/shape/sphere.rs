//! The sphere. Its primitive holds the centre, and the x and y axes, whose length is the radius.

use std::f32::consts::PI;

use glam::{Vec2, Vec3};
use raywarp_scene::Geometry;

use super::quadric::{Polar, sphere_roots};
use super::{AnalyticShape, LocalSurface, MISS};
use crate::kernels::angles::turns_of;
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::primitive::Primitive;

pub(super) struct Sphere;

impl AnalyticShape for Sphere {
    fn geometry(&self) -> Geometry {
        Geometry::Sphere
    }

    fn bounds(&self, sphere: &Primitive) -> Bounds {
        Bounds { min: sphere.a - sphere.b.length(), max: sphere.a + sphere.b.length() }
    }

    #[inline]
    fn distance(&self, sphere: &Primitive, origin: Vec3, direction: Vec3, t_min: Vec2) -> f32 {
        let (near, far) = sphere_roots(origin, direction, sphere.b.length_squared());
        if near > t_min.x {
            near
        } else if far > t_min.y {
            far
        } else {
            MISS
        }
    }

    #[inline]
    fn surface(&self, sphere: &Primitive, point: Vec3) -> LocalSurface {
        let radius = sphere.b.length();
        let (x, y) = (sphere.b / radius, sphere.c / radius);
        let z = x.cross(y) * sphere.sign(Primitive::MIRRORED);
        let normal = point.try_normalize().unwrap_or(x);
        let (polar, height) = (Polar::new(Vec2::new(normal.dot(x), normal.dot(y))), normal.dot(z));
        LocalSurface {
            point: radius * normal,
            normal,
            uv: Vec2::new(polar.turns, 2.0 * turns_of(Vec2::new(height, polar.radius))),
            dp_du: (radius * polar.radius) * polar.around(x, y),
            dp_dv: (radius * PI) * (height * polar.outward(x, y) - polar.radius * z),
        }
    }
}
