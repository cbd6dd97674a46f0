//! Lights at a point whose intensity is shaped by a range or by a map of all directions.

use std::f32::consts::PI;

use glam::{Mat3, Vec2, Vec3};
use raywarp_kernel::Data;

use super::environment::sphere_to_square;

/// A point or spot light that ends at a distance.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Ranged {
    pub position: Vec3,
    /// With `offset`, gives the ramp across the edge of the cone from the direction of the light that leaves.
    axis: Vec3,
    offset: f32,
    inverse_range: f32,
}

impl Ranged {
    pub fn new(position: Vec3, direction: Vec3, [beam_angle, cutoff_angle]: [f32; 2], range: f32) -> Self {
        // The least width is the one in glTF's KHR_lights_punctual.
        let sharpness = (beam_angle.cos() - cutoff_angle.cos()).max(1e-3).recip();
        let (axis, offset) = if beam_angle == PI {
            (Vec3::ZERO, 1.0)
        } else {
            (direction * sharpness, -cutoff_angle.cos() * sharpness)
        };
        Self { position, axis, offset, inverse_range: range.recip() }
    }

    /// The share of its intensity that reaches `viewer`, from where it is seen along the unit vector `to_light`.
    #[inline]
    pub fn share(&self, viewer: Vec3, to_light: Vec3) -> f32 {
        let ramp = (self.offset - self.axis.dot(to_light)).clamp(0.0, 1.0);
        let square = ((viewer - self.position) * self.inverse_range).length_squared();
        ramp * ramp * (1.0 - square * square).max(0.0)
    }
}

/// A point light with a texture over all directions.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Goniometric {
    pub position: Vec3,
    /// World directions to the light's own.
    pub to_local: Mat3,
}

impl Goniometric {
    /// Where the texture is read for a viewer who sees the light along `to_light`.
    #[inline]
    pub fn uv(&self, to_light: Vec3) -> Vec2 {
        let local = (self.to_local * -to_light).normalize();
        sphere_to_square(local, local.truncate().length())
    }
}
