//! Spectral upsampling: the smooth spectrum of an RGB reflectance is a sigmoid of a parabola (Jakob and Hanika 2019, "A
//! Low-Dimensional Function Space for Efficient Spectral Upsampling").

use glam::{DMat3, DVec3};

use crate::{cie, xyz_to_rgb};

/// Upsamples `reflectance`, which is within `[0, 1]³`, applies `function` at each wavelength, and returns the colour of
/// the result under D65.
pub fn apply_to_spectrum(reflectance: DVec3, function: impl Fn(f64) -> f64) -> DVec3 {
    /// Colours of the sRGB cube take about five steps, and seldom over ten.
    const MAX_STEPS: u32 = 30;
    let colors = cie::TABLE.map(|[x, y, z, daylight]| xyz_to_rgb(DVec3::new(x, y, z) * daylight));
    let white: DVec3 = colors.iter().sum();
    // Each band holds its share of white, and the powers of its distance from 550 nm in units of 100 nm.
    let bands: [(DVec3, DVec3); cie::TABLE.len()] = std::array::from_fn(|row| {
        let nm = cie::FIRST_NM + (cie::LAST_NM - cie::FIRST_NM) * row as f64 / (cie::TABLE.len() - 1) as f64;
        let t = (nm - 550.0) / 100.0;
        (colors[row] / white, DVec3::new(t * t, t, 1.0))
    });
    let sigmoid = |x: f64| 0.5 + 0.5 * x / (1.0 + x * x).sqrt();

    // Newton's method fits the coefficients. Its steps are limited in proportion to their size.
    let mut coefficients = DVec3::ZERO;
    for _ in 0..MAX_STEPS {
        let (mut error, mut jacobian) = (-reflectance, DMat3::ZERO);
        for (share, powers) in bands {
            let x = powers.dot(coefficients);
            let slope = share * 0.5 / (1.0 + x * x).powf(1.5);
            error += share * sigmoid(x);
            jacobian += DMat3::from_cols(slope * powers.x, slope * powers.y, slope * powers.z);
        }
        let step = jacobian.inverse() * error;
        if error.abs().max_element() < 1e-4 || !step.is_finite() {
            break;
        }
        coefficients -= step.clamp_length_max(1.0 + 0.5 * coefficients.length());
    }
    bands.iter().map(|&(share, powers)| share * function(sigmoid(powers.dot(coefficients)))).sum()
}
