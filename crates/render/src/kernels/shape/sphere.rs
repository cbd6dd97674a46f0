//! The sphere. Its primitive holds the centre, and the x and y axes, whose length is the radius.

use std::f32::consts::{FRAC_1_PI, PI, TAU};

use glam::{Mat3, Vec2, Vec3};
use raywarp_scene::Geometry;

use super::quadric::{Polar, sphere_roots};
use super::{AnalyticShape, LocalSurface, MISS, Pose};
use crate::kernels::angles::{angle_of, turns_of};
use crate::kernels::frame::Frame;
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::light::bounds::LightBounds;
use crate::kernels::surface::Surface;
use crate::kernels::warp;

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

    /// The inverse transpose, whose own transpose takes directions to object space.
    fn pose_axes(&self, to_world: Mat3) -> Mat3 {
        to_world.inverse().transpose()
    }

    fn area(&self, sphere: &Pose) -> f64 {
        4.0 * std::f64::consts::PI * f64::from(sphere.scale).powi(2)
    }

    fn light_bounds(&self, sphere: &Pose, intensity: f64) -> LightBounds {
        LightBounds::convex(sphere.origin, sphere.scale, intensity)
    }

    /// The sample's x is the longitude, and its y is the depth below the north pole.
    #[inline]
    fn sample(&self, sphere: &Pose, sample: Vec2, needs_uv: bool) -> Surface {
        let ring = 2.0 * (sample.y * (1.0 - sample.y)).max(0.0).sqrt();
        let local = (warp::circle(sample.x) * ring).extend(1.0 - 2.0 * sample.y);
        point_towards(sphere, (sphere.axes * local).normalize(), needs_uv)
    }

    fn uv_of_sample(&self, sample: Vec2) -> Vec2 {
        sample.with_y((1.0 - 2.0 * sample.y).acos() * FRAC_1_PI)
    }

    #[inline]
    fn sample_of_uv(&self, uv: Vec2) -> Vec2 {
        Vec2::new(uv.x, 0.5 - 0.5 * warp::circle(0.5 * uv.y).x)
    }

    fn samples_solid_angle(&self) -> bool {
        true
    }

    /// Samples the cone that the sphere subtends (Shirley and Wang, 1994). From inside the sphere, the point
    /// faces away.
    #[inline]
    fn sample_visible(&self, sphere: &Pose, origin: Vec3, sample: Vec2, needs_uv: bool) -> Surface {
        let sin2_max = sin2_of_cone(sphere, origin);
        let versine = sample.x * versine_of(sin2_max);
        let sin2 = versine * (2.0 - versine);
        // The direction at that angle from the centre hits the sphere at the angle α from its nearest point.
        let ratio = (sin2 / sin2_max).min(1.0);
        let cos_alpha = ratio * sin2_max.sqrt() + (1.0 - versine) * (1.0 - ratio).sqrt();
        let sin_alpha = (1.0 - cos_alpha * cos_alpha).max(0.0).sqrt();
        let frame = Frame::around((origin - sphere.origin).normalize_or(Vec3::Z));
        point_towards(
            sphere,
            frame.to_world((warp::circle(sample.y) * sin_alpha).extend(cos_alpha)),
            needs_uv,
        )
    }

    #[inline]
    fn solid_angle(&self, sphere: &Pose, origin: Vec3) -> f32 {
        TAU * versine_of(sin2_of_cone(sphere, origin))
    }
}

/// The point of a sphere that has the unit normal `outwards`.
#[inline]
fn point_towards(sphere: &Pose, outwards: Vec3, needs_uv: bool) -> Surface {
    let mut uv = Vec2::ZERO;
    if needs_uv {
        let local = sphere.axes.transpose() * outwards;
        let polar_angle = angle_of(Vec2::new(local.z, local.truncate().length()));
        uv = Vec2::new(turns_of(local.truncate()), polar_angle * (1.0 / PI));
    }
    sphere.point(outwards * sphere.scale, outwards, uv, Vec3::splat(sphere.scale))
}

/// The squared sine of the half angle of the cone that a sphere subtends at `origin`.
#[inline]
fn sin2_of_cone(sphere: &Pose, origin: Vec3) -> f32 {
    let radius2 = sphere.scale * sphere.scale;
    radius2 / origin.distance_squared(sphere.origin).max(radius2)
}

/// Computes 1 - cos θ from sin² θ, without the cancellation that would ruin it for small angles.
#[inline]
fn versine_of(sin2: f32) -> f32 {
    sin2 / (1.0 + (1.0 - sin2).max(0.0).sqrt())
}
