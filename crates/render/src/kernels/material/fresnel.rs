//! Reflection and refraction of unpolarised light at a smooth boundary.
//!
//! `cos` is the cosine of the angle of incidence, which is not negative, and `eta` is the index of
//! refraction beyond the boundary over that before it.

use glam::{Vec3, Vec4};

/// `eta` times the cosine of the refracted ray, or 0 where all light is reflected.
#[inline]
fn scaled_refracted_cos(cos: f32, eta: f32) -> f32 {
    (eta * eta - 1.0 + cos * cos).max(0.0).sqrt()
}

/// `eta`, or for a rough boundary a close one. Facets between equal indices could not spread what they transmit.
#[inline]
pub fn scattering_eta(eta: f32) -> f32 {
    if (eta - 1.0).abs() < 1e-3 { 1.001 } else { eta }
}

/// The direction in which light from `incident` goes on. Both point away from the boundary.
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
pub fn conductor(cos: f32, eta: Vec3, k: Vec3) -> Vec3 {
    // Four lanes are one SIMD register on a CPU, and a GPU drops the unused one.
    let (eta, k) = (eta.extend(1.0), k.extend(1.0));
    let cos2 = cos * cos;
    let sin2 = 1.0 - cos2;
    // These are the parts and the modulus of (eta + i k)² - sin².
    let real = eta * eta - k * k - sin2;
    let imaginary = 2.0 * eta * k;
    let modulus = (real * real + imaginary * imaginary).sqrt();
    let cross = (2.0 * (modulus + real)).max(Vec4::ZERO).sqrt() * cos;
    let s = modulus + cos2;
    let p = modulus * cos2 + (sin2 * sin2 + 1e-20);
    ((s - cross) * p / ((s + cross) * (p + cross * sin2))).truncate()
}

/// The fraction that a dielectric reflects head-on.
#[inline]
pub fn head_on(eta: f32) -> f32 {
    let amplitude = (eta - 1.0) / (eta + 1.0);
    amplitude * amplitude
}

/// How far reflectance has risen from its head-on value towards 1, by Schlick's approximation.
#[inline]
pub fn schlick(cos: f32) -> f32 {
    let fall = (1.0 - cos).max(0.0);
    (fall * fall) * (fall * fall) * fall
}
