//! The phase function of Henyey and Greenstein (1941).

use glam::{Vec2, Vec3};

use crate::kernels::frame::Frame;
use crate::kernels::warp;

/// How a point of a medium scatters one ray.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    /// The unit vector along which the ray travels.
    pub forward: Vec3,
    /// The mean cosine between that and the scattered ray.
    pub anisotropy: f32,
}

impl Phase {
    /// How widely it scatters: from 0 for one direction to 1 for all alike.
    #[inline]
    pub fn spread(&self) -> f32 {
        (1.0 - self.anisotropy.abs()) * (1.0 - self.anisotropy.abs())
    }

    /// The value for a ray that goes on along `direction`, which is also its density by solid angle.
    #[inline]
    pub fn eval(self, direction: Vec3) -> f32 {
        let g = self.anisotropy;
        // This is 1 + g² - 2g cos θ, without the cancellation in a sharp peak.
        let base = (direction - self.forward * g).length_squared();
        warp::SPHERE_PDF * (1.0 - g * g) / (base * base.sqrt())
    }

    /// A direction with that density.
    #[inline]
    pub fn sample(self, uv: Vec2) -> Vec3 {
        // The inverse of the cumulative distribution, expanded so that it does not divide by g.
        let (g, s) = (self.anisotropy, 2.0 * uv.x - 1.0);
        let ratio = (s + g) / (1.0 + g * s);
        let cos = (ratio + 0.5 * g * (1.0 - ratio * ratio)).clamp(-1.0, 1.0);
        Frame::around(self.forward).to_world((warp::circle(uv.y) * (1.0 - cos * cos).sqrt()).extend(cos))
    }
}
