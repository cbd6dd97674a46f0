//! Earth, with the U.S. Standard Atmosphere of 1976.

use super::{AU, FIRST_NM, LAST_NM, gas, haze, tabulated};
use crate::{Atmosphere, Body, Constituent, Curve, Density, Kind, Phase, Refraction, Spectrum, Star};

const TOP: f64 = 100.0;
/// The number of molecules in a m³ at sea level.
const MOLECULES: f64 = 2.547e25;
/// The number of molecules over a cm² in a column of one Dobson unit.
const DOBSON: f64 = 2.687e16;

/// The layers of the standard atmosphere: the geopotential height in km at which each ends, and its temperature
/// gradient in K / km. The last layer is extended to the top.
const LAYERS: [(f64, f64); 8] = [
    (11.0, -6.5),
    (20.0, 0.0),
    (32.0, 1.0),
    (47.0, 2.8),
    (51.0, 0.0),
    (71.0, -2.8),
    (84.852, -2.0),
    (TOP, 0.0),
];

/// The standard atmosphere's ozone every 2 km from the surface, in 10¹² molecules a cm³. Above the table it falls off
/// exponentially.
const OZONE_SHAPE: [f64; 26] = [
    1.02, 0.68, 0.58, 0.57, 0.65, 1.13, 2.02, 2.35, 2.95, 4.04, 4.77, 4.86, 4.54, 4.03, 3.24, 2.52, 2.03,
    1.58, 1.22, 0.873, 0.607, 0.398, 0.274, 0.169, 0.103, 0.0664,
];

/// Ozone's cross-section at 295 K in 10⁻²³ cm², as means over 5 nm (Brion et al. 1998, J. Atmos. Chem. 30, 291).
const OZONE_CROSS_SECTION: [f64; 95] = [
    5.37, 3.06, 1.31, 0.854, 0.574, 0.542, 0.668, 0.953, 1.15, 1.59, 2.56, 2.96, 3.95, 6.53, 7.0, 8.82, 13.7,
    16.5, 18.4, 21.9, 36.4, 36.8, 40.9, 48.3, 75.2, 81.3, 81.6, 91.0, 121.0, 160.0, 158.0, 166.0, 184.0,
    219.0, 267.0, 287.0, 295.0, 319.0, 337.0, 358.0, 398.0, 439.0, 467.0, 480.0, 464.0, 446.0, 447.0, 476.0,
    513.0, 514.0, 478.0, 438.0, 406.0, 382.0, 356.0, 327.0, 297.0, 271.0, 251.0, 231.0, 210.0, 190.0, 170.0,
    151.0, 137.0, 126.0, 113.0, 98.9, 86.8, 78.5, 73.1, 69.6, 62.2, 54.3, 47.9, 44.2, 43.2, 44.7, 42.5, 33.9,
    28.6, 26.2, 26.0, 29.4, 31.8, 26.2, 20.8, 17.3, 15.7, 15.6, 18.6, 22.1, 20.6, 14.5, 10.8,
];

/// The density of the air relative to sea level, from the hydrostatic equation.
fn standard_density(height: f64) -> f64 {
    /// The hydrostatic constant g M / R, in K / km.
    const HYDROSTATIC: f64 = 34.1632;
    let geopotential = height * 6356.766 / (6356.766 + height);
    let (mut base, mut kelvin, mut density) = (0.0, 288.15, 1.0);
    for (end, gradient) in LAYERS {
        let rise = (geopotential.min(end) - base).max(0.0);
        let next: f64 = kelvin + gradient * rise;
        density *= if gradient == 0.0 {
            (-HYDROSTATIC * rise / kelvin).exp()
        } else {
            (kelvin / next).powf(1.0 + HYDROSTATIC / gradient)
        };
        (base, kelvin) = (end, next);
    }
    density
}

/// The refractivity n - 1 of dry air at sea level, by Edlén's formula of 1966.
fn refractivity(nm: f64) -> f64 {
    let square = (1e3 / nm).powi(2);
    1e-8 * (8342.13 + 2_406_030.0 / (130.0 - square) + 15_997.0 / (38.9 - square))
}

/// The standard atmosphere's ozone profile, up to the height `top`.
pub(super) fn ozone_shape(top: f64) -> Density {
    let table = Curve::even(0.0, 50.0, OZONE_SHAPE.into_iter());
    Density::Linear(Curve::sampled(0.0, top, 1000, |height| {
        table.at(height) * (-(height - 50.0).max(0.0) / 4.3).exp()
    }))
}

/// Ozone with the profile `density`, scaled to a column of `dobson` units up to the height `top`.
pub(super) fn ozone(dobson: f64, density: Density, top: f64) -> Constituent {
    let scale = 1e-23 * dobson * DOBSON / density.column(top);
    Constituent {
        name: "ozone".to_owned(),
        kind: Kind::Ozone,
        density,
        scattering: Spectrum::Constant(0.0),
        absorption: Spectrum::Table(Curve::even(
            FIRST_NM,
            LAST_NM,
            OZONE_CROSS_SECTION.iter().map(|area| area * scale),
        )),
        phase: Phase::Rayleigh(0.0),
    }
}

pub(super) fn earth() -> Body {
    let density = Density::Logarithmic(Curve::sampled(0.0, TOP, 2048, standard_density));
    let atmosphere = Atmosphere {
        height: TOP,
        constituents: vec![
            gas(density.clone(), refractivity, MOLECULES, 0.0284),
            ozone(300.0, ozone_shape(TOP), TOP),
            haze("tropospheric aerosol", Density::Exponential(3.0), TOP, [0.05, 1.3, 0.95]),
            haze(
                "stratospheric aerosol",
                Density::Layer { height: 16.0, width: 3.0 },
                TOP,
                [0.005, 1.3, 1.0],
            ),
        ],
        refraction: Some(Refraction { refractivity: tabulated(refractivity), density }),
    };
    Body { atmosphere: Some(atmosphere), ..Body::airless("earth", 6371.0, Star::sun(AU)) }
}
