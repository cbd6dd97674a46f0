//! A point that shines into a cone, perhaps through a slide.

use glam::{Mat3, Vec2, Vec3};
use raywarp_kernel::{Data, Linkable};
use raywarp_scene::{Falloff, Light};

use super::{Description, LightModel, Slide, point};
use crate::kernels::angles::angle_of;
use crate::kernels::color::Color;
use crate::kernels::geometry::{Bounds, Ray};
use crate::kernels::light::LightSample;
use crate::kernels::light::bounds::{LightBounds, brightness};
use crate::kernels::{KERNELS, warp};

#[derive(Clone, Copy, Data, Debug, Linkable)]
pub(super) struct Spot {
    position: Vec3,
    /// World directions to the light's own, in which it shines along +z.
    to_local: Mat3,
    /// The inverse of `to_local`, scaled so that it keeps volumes.
    to_world: Mat3,
    cutoff_angle: f32,
    /// The cosine of the cutoff, unless the beam fades by the angle itself.
    cutoff_cosine: Option<f32>,
    /// One over the range of angles or cosines across which the beam fades.
    sharpness: f32,
    /// The coefficients of the first three powers of the ramp across that range.
    curve: Vec3,
}

impl Spot {
    /// The factor on the intensity along a world `direction`.
    #[inline]
    fn beam(&self, slide: Slide, direction: Vec3) -> Color {
        let local = self.to_local * direction;
        let inside = match self.cutoff_cosine {
            Some(cutoff) => local.z * local.length_recip() - cutoff,
            None => self.cutoff_angle - angle_of(Vec2::new(local.z, local.truncate().length())),
        };
        if inside <= 0.0 {
            return Color::ZERO;
        }
        let ramp = (inside * self.sharpness).min(1.0);
        slide.at(|| 0.5 + 0.5 * local.truncate() / (local.z * self.cutoff_angle.tan()))
            * (ramp * self.curve.dot(Vec3::new(1.0, ramp, ramp * ramp)))
    }
}

impl LightModel for Spot {
    fn prepare(light: &Light) -> Option<(Self, Description)> {
        let &Light::Spot { to_world, intensity, beam_angle, cutoff_angle, falloff, texture } = light else {
            return None;
        };
        let by_cosine = (Some(cutoff_angle.cos()), beam_angle.cos() - cutoff_angle.cos());
        let ((cutoff_cosine, range), curve) = match falloff {
            Falloff::Linear => ((None, cutoff_angle - beam_angle), Vec3::X),
            Falloff::Quadratic => (by_cosine, Vec3::Y),
            Falloff::Smooth => (by_cosine, Vec3::new(0.0, 3.0, -2.0)),
        };
        let axes = Mat3::from(to_world.matrix3);
        let spot = Self {
            position: to_world.translation.into(),
            to_local: axes.inverse(),
            to_world: axes / axes.determinant().abs().cbrt(),
            cutoff_angle,
            cutoff_cosine,
            sharpness: range.max(1e-9).recip(),
            curve,
        };
        let bounds = Some(LightBounds::cone(to_world, cutoff_angle, brightness(intensity)));
        Some((spot, Description { rgb: intensity, bounds, texture }))
    }

    #[inline]
    fn sample_incident(&self, slide: Slide, point: Vec3, _: Vec2) -> Option<LightSample> {
        point::incident(self.position, point, |direction| self.beam(slide, direction))
    }

    #[inline]
    fn sample_emission(&self, slide: Slide, scene: Bounds, _: Vec2, direction: Vec2) -> (Ray, Color) {
        let sine = (0.5 * self.cutoff_angle).sin();
        let height = 2.0 * sine * sine;
        let (direction, stretch) = (self.to_world * warp::cone(direction, height)).normalize_and_length();
        // A map that keeps volumes crowds directions together by the cube of the factor by which it lengthens them.
        let pdf = warp::cone_pdf(height) * stretch * stretch * stretch;
        (point::leave(self.position, direction, scene), self.beam(slide, direction) / pdf)
    }
}
