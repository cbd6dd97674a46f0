//! Turns spectral fractions into colours.

use glam::{DVec3, Vec3};

use crate::Star;
use crate::error::{Result, require};

/// The weight of each wavelength in the mean of a fraction over the star's spectrum, as three detectors with the
/// given `response` see it. Unshadowed light is 1 in each. The wavelengths may be in any order, and a repeat has no weight.
pub fn weights(star: &Star, wavelengths: &[f64], response: impl Fn(f64) -> DVec3) -> Result<Vec<Vec3>> {
    let (order, mut weights) = (super::monotonic(wavelengths), vec![DVec3::ZERO; wavelengths.len()]);
    for (rank, &index) in order.iter().enumerate() {
        let [before, nm, after] = [rank.saturating_sub(1), rank, (rank + 1).min(order.len() - 1)]
            .map(|rank| wavelengths[order[rank]]);
        weights[index] =
            response(nm) * (after - before).abs() * star.spectrum.check("the star's spectrum", nm)?;
    }
    let white: DVec3 = weights.iter().sum();
    require!(white.min_element() > 0.0, "a colour needs starlight at red, green and blue wavelengths");
    Ok(weights.iter().map(|weight| (weight / white).as_vec3()).collect())
}

/// Adds one wavelength's fractions to `colours`.
pub fn add(colors: &mut [Vec3], fractions: &[f32], weight: Vec3) {
    colors.iter_mut().zip(fractions).for_each(|(color, fraction)| *color += weight * *fraction);
}
