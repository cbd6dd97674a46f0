//! Turns spectra into linear RGB.

use glam::{DVec3, DVec4, Vec3};

use crate::{cie, xyz_to_rgb};

/// The CIE table's entry at `fraction` of the way through it.
fn cie_at(fraction: f64) -> DVec4 {
    let position = fraction * (cie::TABLE.len() - 1) as f64;
    let row = (position as usize).min(cie::TABLE.len() - 2);
    DVec4::from(cie::TABLE[row]).lerp(cie::TABLE[row + 1].into(), position - row as f64)
}

/// The linear sRGB colour of one wavelength. It lies outside the gamut, so a channel is negative.
pub fn rgb_response(nm: f64) -> DVec3 {
    let fraction = (nm - cie::FIRST_NM) / (cie::LAST_NM - cie::FIRST_NM);
    if (0.0..=1.0).contains(&fraction) { xyz_to_rgb(cie_at(fraction).truncate()) } else { DVec3::ZERO }
}

/// The light under which a spectrum is seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Illuminant {
    /// The spectrum is itself the light.
    None,
    /// Daylight, under which a spectrum of 1 is white.
    D65,
}

/// The colour of `spectrum`, a function of the wavelength in nm. A spectrum of 1 has a luminance of 1.
/// Colours outside the gamut are clamped at 0.
pub fn to_rgb(spectrum: impl Fn(f64) -> f64, illuminant: Illuminant) -> Vec3 {
    xyz_to_rgb(to_xyz(spectrum, illuminant)).max(DVec3::ZERO).as_vec3()
}

/// Like [`to_rgb`], in CIE XYZ.
pub fn to_xyz(spectrum: impl Fn(f64) -> f64, illuminant: Illuminant) -> DVec3 {
    const STEPS: u32 = 1000;
    let (mut xyz, mut white) = (DVec3::ZERO, 0.0);
    for step in 0..STEPS {
        let fraction = f64::from(step) / f64::from(STEPS - 1);
        let entry = cie_at(fraction);
        let weight = entry.truncate() * if illuminant == Illuminant::D65 { entry.w } else { 1.0 };
        xyz += weight * spectrum(cie::FIRST_NM + fraction * (cie::LAST_NM - cie::FIRST_NM));
        white += weight.y;
    }
    xyz / white
}

/// Planck's law: the radiance of a black body, in W / (m² sr nm).
pub fn planck(nm: f64, kelvin: f64) -> f64 {
    /// 2hc², in W m² / sr.
    const C1: f64 = 1.191_042_972e-16;
    /// hc / k, in m K.
    const C2: f64 = 1.438_776_877e-2;
    let metres = nm * 1e-9;
    1e-9 * C1 / (metres.powi(5) * (C2 / (metres * kelvin)).exp_m1())
}

/// A spectrum that is linear between samples and 0 outside them.
#[derive(Clone, Debug)]
pub struct Sampled(Vec<(f64, f64)>);

impl Sampled {
    /// From pairs of a wavelength in nm and a value.
    pub fn new(samples: Vec<(f64, f64)>) -> Result<Self, &'static str> {
        if samples.len() < 2 || !samples.is_sorted_by(|a, b| a.0 < b.0) {
            return Err("a spectrum needs two or more wavelengths, in increasing order");
        }
        Ok(Self(samples))
    }

    /// The value at the wavelength `nm`.
    pub fn at(&self, nm: f64) -> f64 {
        let after = self.0.partition_point(|sample| sample.0 < nm).clamp(1, self.0.len() - 1);
        let ((nm0, value0), (nm1, value1)) = (self.0[after - 1], self.0[after]);
        if (nm0..=nm1).contains(&nm) { value0 + (value1 - value0) * (nm - nm0) / (nm1 - nm0) } else { 0.0 }
    }
}
