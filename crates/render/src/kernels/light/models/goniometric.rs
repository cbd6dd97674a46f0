//! A point light whose intensity is a texture over all directions.

use glam::{Mat3, Vec2, Vec3};
use raywarp_kernel::{Data, Linkable};
use raywarp_scene::Light;

use super::{Description, LightModel, Slide, point};
use crate::kernels::color::Color;
use crate::kernels::geometry::{Bounds, Ray};
use crate::kernels::light::LightSample;
use crate::kernels::light::bounds::{LightBounds, brightness};
use crate::kernels::light::environment::sphere_to_square;
use crate::kernels::{KERNELS, warp};

#[derive(Clone, Copy, Data, Debug, Linkable)]
pub(super) struct Goniometric {
    position: Vec3,
    /// World directions to the light's own.
    to_local: Mat3,
}

impl Goniometric {
    /// The factor on the intensity along a world `direction`.
    #[inline]
    fn beam(&self, slide: Slide, direction: Vec3) -> Color {
        let local = (self.to_local * direction).normalize();
        slide.at(|| sphere_to_square(local, local.truncate().length()))
    }
}

impl LightModel for Goniometric {
    fn prepare(light: &Light) -> Option<(Self, Description)> {
        let &Light::Goniometric { to_world, intensity, texture } = light else { return None };
        let (position, to_local) = (to_world.translation.into(), to_world.matrix3.inverse().into());
        let bounds = Some(LightBounds::round(position, 0.0, brightness(intensity)));
        Some((Self { position, to_local }, Description { rgb: intensity, bounds, texture: Some(texture) }))
    }

    #[inline]
    fn sample_incident(&self, slide: Slide, point: Vec3, _: Vec2) -> Option<LightSample> {
        point::incident(self.position, point, |direction| self.beam(slide, direction))
    }

    #[inline]
    fn sample_emission(&self, slide: Slide, scene: Bounds, _: Vec2, direction: Vec2) -> (Ray, Color) {
        let direction = warp::sphere(direction);
        (point::leave(self.position, direction, scene), self.beam(slide, direction) / warp::SPHERE_PDF)
    }
}
