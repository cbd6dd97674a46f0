//! A point that shines equally in all directions. Other lights at a point build on its two functions.

use glam::{Vec2, Vec3};
use raywarp_kernel::{Data, Linkable};
use raywarp_scene::Light;

use super::{Description, LightModel, Slide};
use crate::kernels::color::Color;
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::geometry::{Bounds, Ray};
use crate::kernels::light::bounds::{LightBounds, brightness};
use crate::kernels::light::{Deferred, LightSample};
use crate::kernels::{KERNELS, warp};

#[derive(Clone, Copy, Data, Debug, Linkable)]
pub(super) struct Point {
    position: Vec3,
}

impl LightModel for Point {
    fn prepare(light: &Light) -> Option<(Self, Description)> {
        let &Light::Point { position, intensity } = light else { return None };
        let bounds = Some(LightBounds::round(position, 0.0, brightness(intensity)));
        Some((Self { position }, Description { rgb: intensity, bounds, texture: None }))
    }

    #[inline]
    fn sample_incident(&self, _: Slide, point: Vec3, _: Vec2) -> Option<LightSample> {
        incident(self.position, point, |_| Color::ONE)
    }

    #[inline]
    fn sample_emission(&self, _: Slide, scene: Bounds, _: Vec2, direction: Vec2) -> (Ray, Color) {
        (leave(self.position, warp::sphere(direction), scene), Color::splat(1.0 / warp::SPHERE_PDF))
    }
}

/// The light that `point` gets from a light at `position`, whose `intensity` depends on the direction in which light leaves.
#[inline]
pub(super) fn incident(
    position: Vec3,
    point: Vec3,
    intensity: impl Fn(Vec3) -> Color,
) -> Option<LightSample> {
    let direction = (position - point).try_normalize()?;
    let distance2 = position.distance_squared(point);
    let end = position - direction * clearance(position, direction, distance2.sqrt());
    let weight = intensity(-direction) / distance2;
    let sample =
        LightSample { direction, position: Some(end), weight, deferred: Deferred::NOTHING, pdf: 0.0 };
    (!weight.is_zero()).then_some(sample)
}

/// The ray that leaves a light at `position` along `direction`.
#[inline]
pub(super) fn leave(position: Vec3, direction: Vec3, scene: Bounds) -> Ray {
    let distance = (scene.max - scene.min).min_element();
    Ray::new(position + direction * clearance(position, direction, distance), direction)
}

/// How far from the light a ray that goes this `distance` starts or ends. A light may have been put exactly on a surface,
/// which must not shadow it.
#[inline]
fn clearance(position: Vec3, direction: Vec3, distance: f32) -> f32 {
    ROUNDING * (16.0 * distance + position.abs().dot(direction.abs()))
}
