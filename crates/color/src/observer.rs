//! The colours of spectra, as the CIE 1931 standard observer sees them.

use glam::{DVec3, DVec4, Vec3};

use crate::{cie, xyz_to_rgb};

/// Interpolates the CIE table at `fraction` of the way from its first row to its last.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The colour of `spectrum` in CIE XYZ, on the same scale as [`to_rgb`].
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
