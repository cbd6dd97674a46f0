//! Mars, in round figures for a season with no dust storm.

use super::{AU, gas, tabulated};
use crate::{Atmosphere, Body, Constituent, Curve, Density, Kind, Phase, Refraction, Star};

const TOP: f64 = 120.0;
const SCALE_HEIGHT: f64 = 11.1;
/// The number of molecules in a m³ at the surface, at 610 Pa and 210 K.
const MOLECULES: f64 = 2.10e23;
/// The number of molecules in a m³ of gas at 0 °C and 1 atm.
const LOSCHMIDT: f64 = 2.687e25;
/// The dust's vertical optical depth, which hardly varies with the wavelength.
const DUST: f64 = 0.5;

/// The refractivity n - 1 at the surface, by Cauchy's formula for carbon dioxide.
fn refractivity(nm: f64) -> f64 {
    4.39e-4 * (1.0 + 6400.0 / (nm * nm)) * MOLECULES / LOSCHMIDT
}

pub(super) fn mars() -> Body {
    let density = Density::Exponential(SCALE_HEIGHT);
    // Iron oxides absorb blue light, so its albedo is lower and its scattering more strongly forwards.
    let albedo = Curve::even(400.0, 700.0, [0.72, 0.84, 0.94, 0.97].into_iter());
    let asymmetry = Curve::even(400.0, 700.0, [0.78, 0.73, 0.68, 0.66].into_iter());
    let extinction = DUST / density.column(TOP);
    let dust = Constituent {
        name: "dust".to_owned(),
        kind: Kind::Aerosol,
        density: density.clone(),
        scattering: tabulated(|nm| extinction * albedo.at(nm)),
        absorption: tabulated(|nm| extinction * (1.0 - albedo.at(nm))),
        phase: Phase::HenyeyGreenstein(tabulated(|nm| asymmetry.at(nm))),
    };
    let atmosphere = Atmosphere {
        height: TOP,
        constituents: vec![gas(density.clone(), refractivity, MOLECULES, 0.078), dust],
        refraction: Some(Refraction { refractivity: tabulated(refractivity), density }),
    };
    Body { atmosphere: Some(atmosphere), ..Body::airless("mars", 3389.5, Star::sun(1.5237 * AU)) }
}
