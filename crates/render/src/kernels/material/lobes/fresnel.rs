//! Fresnel terms: the reflection and refraction of unpolarised light at a smooth boundary or facet.
//!
//! `cos` is the cosine of the angle of incidence, which is not negative, and `eta` is the index of
//! refraction beyond the boundary over that before it.

use glam::{Vec3, Vec4};
use raywarp_kernel::Data;

use crate::kernels::color::Color;

/// How a facet divides light between reflection and transmission. A plain [`Color`] is the same fraction at every angle.
pub trait Fresnel {
    /// The fraction of the energy that a facet sends along `to_light`, which is transmitted if its z is negative.
    fn fraction(&self, cos: f32, to_light: Vec3) -> Color;

    /// The probability with which a lobe that transmits should sample the transmission.
    #[inline]
    fn transmission_probability(&self, _cos: f32) -> f32 {
        0.0
    }

    /// Both [`Self::fraction`] and [`Self::transmission_probability`], for a term that can share their work.
    #[inline]
    fn fraction_and_probability(&self, cos: f32, to_light: Vec3) -> (Color, f32) {
        (self.fraction(cos, to_light), self.transmission_probability(cos))
    }
}

impl Fresnel for Color {
    #[inline]
    fn fraction(&self, _cos: f32, to_light: Vec3) -> Color {
        if to_light.z < 0.0 { Color::ZERO } else { *self }
    }
}

/// The exact Fresnel term of a clear dielectric.
#[derive(Clone, Copy, Debug, Data)]
pub struct Dielectric {
    /// The index of refraction beyond the surface, over that on the viewer's side.
    pub eta: f32,
}

impl Fresnel for Dielectric {
    #[inline]
    fn fraction(&self, cos: f32, to_light: Vec3) -> Color {
        let reflected = dielectric(cos, self.eta);
        Color::splat(if to_light.z < 0.0 { 1.0 - reflected } else { reflected })
    }

    #[inline]
    fn transmission_probability(&self, cos: f32) -> f32 {
        1.0 - dielectric(cos, self.eta)
    }
}

/// The exact Fresnel term of a metal, whose relative index of refraction is `eta + i k`.
#[derive(Clone, Copy, Debug, Data)]
pub struct Conductor {
    /// The real part of the index.
    pub eta: Color,
    /// The imaginary part of the index.
    pub k: Color,
}

impl Fresnel for Conductor {
    #[inline]
    fn fraction(&self, cos: f32, _to_light: Vec3) -> Color {
        conductor(cos, self.eta, self.k)
    }
}

/// `eta` times the cosine of the refracted ray, or 0 where all light is reflected.
#[inline]
fn scaled_refracted_cos(cos: f32, eta: f32) -> f32 {
    (eta * eta - 1.0 + cos * cos).max(0.0).sqrt()
}

/// Moves `eta` away from 1 for a rough boundary, since facets between equal indices could not spread what they transmit.
#[inline]
pub(crate) fn rough_eta(eta: f32) -> f32 {
    if (eta - 1.0).abs() < 1e-3 { 1.001 } else { eta }
}

/// The refracted direction of light from `incident`. Both directions point away from the boundary.
#[inline]
pub fn refract(incident: Vec3, normal: Vec3, cos: f32, eta: f32) -> Vec3 {
    (normal * (cos - scaled_refracted_cos(cos, eta)) - incident) * (1.0 / eta)
}

/// The fraction that a dielectric reflects.
#[inline]
pub fn dielectric(cos: f32, eta: f32) -> f32 {
    let refracted = scaled_refracted_cos(cos, eta);
    if refracted == 0.0 {
        return 1.0;
    }
    let s = (cos - refracted) / (cos + refracted);
    let p = (eta * eta * cos - refracted) / (eta * eta * cos + refracted);
    0.5 * (s * s + p * p)
}

/// The fraction that a conductor of index `eta + i k` reflects (Born and Wolf, "Principles of
/// Optics", section 14.2).
#[inline]
pub fn conductor(cos: f32, eta: Color, k: Color) -> Color {
    eta.zip_lanes(k, |eta, k| conductor_lanes(cos, eta, k))
}

#[inline]
fn conductor_lanes(cos: f32, eta: Vec4, k: Vec4) -> Vec4 {
    let cos2 = cos * cos;
    let sin2 = 1.0 - cos2;
    // These are the parts and the modulus of (eta + i k)² - sin².
    let real = eta * eta - k * k - sin2;
    let imaginary = 2.0 * eta * k;
    let modulus = (real * real + imaginary * imaginary).sqrt();
    let cross = (2.0 * (modulus + real)).max(Vec4::ZERO).sqrt() * cos;
    let s = modulus + cos2;
    let p = modulus * cos2 + (sin2 * sin2 + 1e-20);
    (s - cross) * p / ((s + cross) * (p + cross * sin2))
}

/// F0: the fraction that a dielectric reflects at normal incidence.
#[inline]
pub fn f0(eta: f32) -> f32 {
    let amplitude = (eta - 1.0) / (eta + 1.0);
    amplitude * amplitude
}

/// The weight of Schlick's approximation: how far reflectance has risen from F0 towards 1.
#[inline]
pub fn schlick_weight(cos: f32) -> f32 {
    let fall = (1.0 - cos).max(0.0);
    (fall * fall) * (fall * fall) * fall
}
