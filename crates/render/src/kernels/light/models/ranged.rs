//! A point or spot light that ends at a distance, as glTF's do.

use std::f32::consts::PI;

use glam::{Affine3A, Quat, Vec2, Vec3};
use raywarp_kernel::{Data, Linkable};
use raywarp_scene::Light;

use super::{Description, LightModel, Slide, point};
use crate::kernels::color::Color;
use crate::kernels::frame::Frame;
use crate::kernels::geometry::{Bounds, Ray};
use crate::kernels::light::LightSample;
use crate::kernels::light::bounds::{LightBounds, brightness};
use crate::kernels::{KERNELS, warp};

#[derive(Clone, Copy, Data, Debug, Linkable)]
pub(super) struct Ranged {
    position: Vec3,
    /// The unit vector along which the cone points.
    axis: Vec3,
    /// One less the cosine of the cone's half-angle.
    cone_height: f32,
    /// The slope and the offset that turn a cosine to the axis into the ramp across the edge of the cone.
    ramp: Vec2,
    inverse_range: f32,
}

impl Ranged {
    /// The factor on the intensity along `direction`.
    #[inline]
    fn beam(&self, direction: Vec3) -> f32 {
        let ramp = (self.ramp.x * self.axis.dot(direction) + self.ramp.y).clamp(0.0, 1.0);
        ramp * ramp
    }
}

impl LightModel for Ranged {
    fn prepare(light: &Light) -> Option<(Self, Description)> {
        let &Light::Ranged { position, direction, intensity, beam_angle, cutoff_angle, range } = light else {
            return None;
        };
        // The least width is the one in glTF's KHR_lights_punctual.
        let sharpness = (beam_angle.cos() - cutoff_angle.cos()).max(1e-3).recip();
        let ramp = if beam_angle == PI { Vec2::Y } else { Vec2::new(1.0, -cutoff_angle.cos()) * sharpness };
        let (axis, cone_height) = (direction.normalize(), 1.0 - cutoff_angle.cos());
        let to_world = Affine3A::from_rotation_translation(Quat::from_rotation_arc(Vec3::Z, axis), position);
        let bounds = Some(LightBounds::cone(to_world, cutoff_angle, brightness(intensity)));
        let model = Self { position, axis, cone_height, ramp, inverse_range: range.recip() };
        Some((model, Description { rgb: intensity, bounds, texture: None }))
    }

    #[inline]
    fn sample_incident(&self, _: Slide, point: Vec3, _: Vec2) -> Option<LightSample> {
        point::incident(self.position, point, |direction| Color::splat(self.beam(direction)))
    }

    #[inline]
    fn sample_emission(&self, _: Slide, scene: Bounds, _: Vec2, direction: Vec2) -> (Ray, Color) {
        let direction = Frame::around(self.axis).to_world(warp::cone(direction, self.cone_height));
        let weight = self.beam(direction) / warp::cone_pdf(self.cone_height);
        (point::leave(self.position, direction, scene), Color::splat(weight))
    }

    #[inline]
    fn attenuation(&self, point: Vec3) -> f32 {
        let square = ((point - self.position) * self.inverse_range).length_squared();
        (1.0 - square * square).max(0.0)
    }
}
