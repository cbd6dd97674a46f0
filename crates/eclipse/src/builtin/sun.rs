//! The Sun.

use super::{FIRST_NM, LAST_NM, tabulated};
use crate::{Curve, Spectrum, Star};

/// The irradiance at 1 AU in W / (m² nm), as means over 10 nm (Chance and Kurucz 2010, JQSRT 111, 1289).
const IRRADIANCE: [f64; 48] = [
    0.99, 1.16, 1.10, 1.04, 1.51, 1.73, 1.77, 1.63, 1.90, 2.03, 2.09, 2.05, 2.08, 1.94, 1.95, 1.92, 1.82,
    1.88, 1.88, 1.90, 1.85, 1.84, 1.83, 1.77, 1.76, 1.74, 1.69, 1.67, 1.64, 1.60, 1.51, 1.54, 1.51, 1.49,
    1.46, 1.42, 1.37, 1.34, 1.30, 1.29, 1.26, 1.21, 1.19, 1.16, 1.14, 1.12, 1.09, 1.08,
];

/// The limb darkening: the coefficients of μ⁰ to μ⁵, each a quadratic in 550 nm / λ - 1. They are a least-squares fit
/// to the table of Neckel and Labs (1994, Solar Physics 153, 91) from 374 to 870 nm, within 0.02 of the central
/// radiance.
const LIMB: [[f64; 3]; 6] = [
    [0.2574, -0.4583, 0.2992],
    [1.3720, -0.1135, -1.7977],
    [-1.6759, 1.8177, 4.3227],
    [2.0841, -2.5552, -5.2967],
    [-1.4502, 1.8334, 3.3341],
    [0.4125, -0.5241, -0.8616],
];

impl Star {
    /// The Sun, `distance` km away.
    pub fn sun(distance: f64) -> Self {
        let term =
            |[a, b, c]: [f64; 3]| tabulated(|nm| a + (550.0 / nm - 1.0) * (b + (550.0 / nm - 1.0) * c));
        Self {
            radius: 695_700.0,
            distance,
            spectrum: Spectrum::Table(Curve::even(FIRST_NM, LAST_NM, IRRADIANCE.into_iter())),
            limb_darkening: LIMB.map(term).into(),
        }
    }
}
