//! Parallel light from infinitely far away.

use glam::{Vec2, Vec3};
use raywarp_kernel::{Data, Linkable};
use raywarp_scene::Light;

use super::{Description, LightModel, Slide};
use crate::kernels::KERNELS;
use crate::kernels::color::Color;
use crate::kernels::geometry::{Bounds, Ray};
use crate::kernels::light::emission::enter_scene;
use crate::kernels::light::{Deferred, LightSample};

#[derive(Clone, Copy, Data, Debug, Linkable)]
pub(super) struct Distant {
    /// The unit vector towards the light.
    direction: Vec3,
}

impl LightModel for Distant {
    fn prepare(light: &Light) -> Option<(Self, Description)> {
        let &Light::Distant { direction, irradiance } = light else { return None };
        Some((
            Self { direction: -direction.normalize() },
            Description { rgb: irradiance, bounds: None, texture: None },
        ))
    }

    #[inline]
    fn sample_incident(&self, _: Slide, _: Vec3, _: Vec2) -> Option<LightSample> {
        let direction = self.direction;
        Some(LightSample {
            direction,
            position: None,
            weight: Color::ONE,
            deferred: Deferred::NOTHING,
            pdf: 0.0,
        })
    }

    #[inline]
    fn sample_emission(&self, _: Slide, scene: Bounds, position: Vec2, _: Vec2) -> (Ray, Color) {
        let (ray, area) = enter_scene(scene, self.direction, position);
        (ray, Color::splat(area))
    }
}
