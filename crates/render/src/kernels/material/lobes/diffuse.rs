//! Diffuse reflection and transmission, sampled by the cosine.

use std::f32::consts::FRAC_1_PI;

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use super::{BsdfSample, Evaluation, Lobe, Scattered, TransportMode};
use crate::kernels::color::Color;
use crate::kernels::warp;

/// The colour of a [`DiffuseLobe`]. A plain [`Color`] makes the lobe Lambertian.
pub trait DiffuseColor {
    /// π times the BSDF.
    fn color(&self, to_viewer: Vec3, to_light: Vec3) -> Color;
}

impl DiffuseColor for Color {
    #[inline]
    fn color(&self, _to_viewer: Vec3, _to_light: Vec3) -> Color {
        *self
    }
}

/// A lobe that is close enough to Lambertian to be sampled by the cosine.
#[derive(Clone, Copy, Debug, Data)]
pub struct DiffuseLobe<C> {
    pub(crate) color: C,
    pub(crate) transmits: bool,
    /// The probability of sampling the far side, if the lobe transmits.
    pub(crate) transmission_probability: f32,
}

impl<C: DiffuseColor> DiffuseLobe<C> {
    /// A lobe on the viewer's side of the surface.
    #[inline]
    pub fn reflection(color: C) -> Self {
        Self { color, transmits: false, transmission_probability: 0.0 }
    }

    /// A lobe on both sides of the surface, of which the far side is sampled with `transmission_probability`.
    #[inline]
    pub fn translucent(color: C, transmission_probability: f32) -> Self {
        Self { color, transmits: true, transmission_probability }
    }

    /// Draws a direction. `u` is uniform from 0 to `u_range`, which spares a mixture of lobes the division that rescales it.
    #[inline]
    pub(crate) fn scatter(&self, u: f32, u_range: f32, uv: Vec2) -> Scattered {
        let above = warp::cosine_hemisphere(uv);
        let is_transmitted = self.transmits && u < u_range * self.transmission_probability;
        Scattered::unrefracted(if is_transmitted { above.with_z(-above.z) } else { above })
    }

    /// Like [`Lobe::evaluate`], with a `factor` on the value.
    #[inline]
    pub(crate) fn eval_scaled(&self, to_viewer: Vec3, to_light: Vec3, factor: f32) -> Evaluation {
        let cosine_pdf = (if self.transmits { to_light.z.abs() } else { to_light.z.max(0.0) }) * FRAC_1_PI;
        let far = self.transmission_probability;
        let pdf = if self.transmits {
            cosine_pdf * if to_light.z < 0.0 { far } else { 1.0 - far }
        } else {
            cosine_pdf
        };
        Evaluation { value: self.color.color(to_viewer, to_light) * (cosine_pdf * factor), pdf }
    }
}

impl<C: DiffuseColor> Lobe for DiffuseLobe<C> {
    #[inline]
    fn evaluate(&self, to_viewer: Vec3, to_light: Vec3, _mode: TransportMode) -> Evaluation {
        if to_light.z < 0.0 && !self.transmits {
            return Evaluation::default();
        }
        self.eval_scaled(to_viewer, to_light, 1.0)
    }

    #[inline]
    fn sample(&self, to_viewer: Vec3, u: f32, uv: Vec2, mode: TransportMode) -> Option<BsdfSample> {
        let scattered = self.scatter(u, 1.0, uv);
        scattered.weigh(self.evaluate(to_viewer, scattered.direction, mode))
    }
}
