//! The built-in bodies, and the changes that can be made to any body's air.

mod earth;
mod mars;
mod sun;

use crate::error::{Result, require, within};
use crate::{Atmosphere, Body, Constituent, Density, Error, Kind, Phase, Spectrum, Star};

/// The astronomical unit, in km.
pub(crate) const AU: f64 = 149_597_870.7;
/// The wavelengths that the built-in data cover.
const FIRST_NM: f64 = 360.0;
const LAST_NM: f64 = 830.0;

/// The airless bodies, each with its mean radius in km and its mean distance from the Sun in AU.
const AIRLESS: [(&str, f64, f64); 7] = [
    ("airless", 6371.0, 1.0),
    ("moon", 1737.4, 1.0),
    ("mercury", 2439.7, 0.3871),
    ("io", 1821.6, 5.203),
    ("europa", 1560.8, 5.203),
    ("ganymede", 2634.1, 5.203),
    ("callisto", 2410.3, 5.203),
];

/// How much aerosol there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aerosol {
    /// No aerosol.
    None,
    /// The body's own aerosol.
    Clear,
    /// The body's own aerosol, and a veil of optical depth 0.1 at 22 km, as after a great eruption.
    Volcanic,
}

impl Body {
    /// The names of the built-in bodies. `airless` is Earth without its air.
    pub fn names() -> impl Iterator<Item = &'static str> {
        ["earth", "mars"].into_iter().chain(AIRLESS.map(|body| body.0))
    }

    /// A built-in body, by its name in any letter case.
    pub fn named(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "earth" => Ok(earth::earth()),
            "mars" => Ok(mars::mars()),
            lower => match AIRLESS.iter().find(|body| body.0 == lower) {
                Some(&(name, radius, au)) => Ok(Self::airless(name, radius, Star::sun(au * AU))),
                None => Err(Error::Invalid(format!(
                    "there is no built-in body {name:?}: choose from {}",
                    Vec::from_iter(Self::names()).join(", ")
                ))),
            },
        }
    }

    /// Replaces the body's ozone by a column of `dobson` units. It keeps its profile, or gets Earth's if it had none.
    pub fn set_ozone(&mut self, dobson: f64) -> Result<()> {
        within("the ozone column in Dobson units", dobson, 0.0, 1e5)?;
        let own = self.remove(Kind::Ozone);
        if dobson > 0.0 {
            let air = self.air_for("ozone")?;
            let density = match &own[..] {
                [] => earth::ozone_shape(air.height),
                [only] => only.density.clone(),
                // Each layer keeps its share of the absorption in the Chappuis band.
                layers => Density::Linear(crate::Curve::sampled(0.0, air.height, 1000, |height| {
                    layers.iter().map(|layer| layer.absorption.at(600.0) * layer.density.at(height)).sum()
                })),
            };
            require!(
                density.column(air.height) > 0.0,
                "the ozone's density is 0 everywhere, so it cannot be scaled"
            );
            air.constituents.push(earth::ozone(dobson, density, air.height));
        }
        Ok(())
    }

    /// Sets the body's aerosol.
    pub fn set_aerosol(&mut self, aerosol: Aerosol) -> Result<()> {
        match aerosol {
            Aerosol::None => drop(self.remove(Kind::Aerosol)),
            Aerosol::Clear => {}
            Aerosol::Volcanic => {
                let air = self.air_for("volcanic aerosol")?;
                let layer = Density::Layer { height: 22.0, width: 4.0 };
                layer.validate("the volcanic veil", air.height)?;
                air.constituents.push(haze("volcanic veil", layer, air.height, [0.1, 0.3, 1.0]));
            }
        }
        Ok(())
    }

    fn remove(&mut self, kind: Kind) -> Vec<Constituent> {
        let Some(air) = &mut self.atmosphere else { return Vec::new() };
        air.constituents.extract_if(.., |part| part.kind == kind).collect()
    }

    fn air_for(&mut self, what: &str) -> Result<&mut Atmosphere> {
        self.atmosphere
            .as_mut()
            .ok_or_else(|| Error::Invalid(format!("{:?} has no air to hold {what}", self.name)))
    }
}

/// An aerosol, from its vertical optical depth at 550 nm, its Ångström exponent and its single-scattering albedo.
fn haze(name: &str, density: Density, top: f64, [depth, exponent, albedo]: [f64; 3]) -> Constituent {
    let extinction = depth / density.column(top);
    Constituent {
        name: name.to_owned(),
        kind: Kind::Aerosol,
        density,
        scattering: Spectrum::PowerLaw { at_550: albedo * extinction, exponent },
        absorption: Spectrum::PowerLaw { at_550: (1.0 - albedo) * extinction, exponent },
        phase: Phase::HenyeyGreenstein(Spectrum::Constant(0.7)),
    }
}

/// Tabulates `function` at every nanometre of the built-in range.
fn tabulated(function: impl Fn(f64) -> f64) -> Spectrum {
    Spectrum::Table(crate::Curve::sampled(FIRST_NM, LAST_NM, (LAST_NM - FIRST_NM) as u32, function))
}

/// A gas with Rayleigh scattering. Where its density is 1, it has `molecules` in a m³ and the given `refractivity`.
fn gas(
    density: Density,
    refractivity: impl Fn(f64) -> f64,
    molecules: f64,
    depolarisation: f64,
) -> Constituent {
    let king = (6.0 + 3.0 * depolarisation) / (6.0 - 7.0 * depolarisation);
    let per_metre = |nm: f64| {
        32.0 / 3.0 * std::f64::consts::PI.powi(3) * refractivity(nm).powi(2) * king
            / (molecules * (1e-9 * nm).powi(4))
    };
    Constituent {
        name: "molecules".to_owned(),
        kind: Kind::Gas,
        density,
        scattering: tabulated(|nm| 1e3 * per_metre(nm)),
        absorption: Spectrum::Constant(0.0),
        phase: Phase::Rayleigh(depolarisation),
    }
}
