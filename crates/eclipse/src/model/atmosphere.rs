//! Atmospheres: what they are made of, and how that varies with height.

use super::curve::check_range;
use super::{Curve, Spectrum};
use crate::error::{Result, require, within};

/// The most constituents in an atmosphere.
const MAX_CONSTITUENTS: usize = 16;
/// The largest fraction of the surface refractivity that may be left at the top, where the atmosphere must join the
/// vacuum with no jump.
const THIN: f64 = 0.01;

/// The air of a body.
#[derive(Clone, Debug)]
pub struct Atmosphere {
    /// The height of its top.
    pub height: f64,
    /// Its refraction, if rays bend.
    pub refraction: Option<Refraction>,
    /// What scatters and absorbs.
    pub constituents: Vec<Constituent>,
}

/// A refractive index: n - 1 is the product of the two fields.
#[derive(Clone, Debug)]
pub struct Refraction {
    /// The refractivity n - 1 where the density is 1.
    pub refractivity: Spectrum,
    /// The density of the refracting gas.
    pub density: Density,
}

/// The class of a constituent, by which the options that change an atmosphere select it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A gas other than ozone.
    Gas,
    /// Dust, haze or droplets.
    Aerosol,
    /// Ozone.
    Ozone,
}

/// Something in the air that scatters or absorbs.
#[derive(Clone, Debug)]
pub struct Constituent {
    /// Its name in messages.
    pub name: String,
    /// Its class.
    pub kind: Kind,
    /// Its density, in any unit.
    pub density: Density,
    /// Its scattering coefficient per km, where the density is 1.
    pub scattering: Spectrum,
    /// Its absorption coefficient per km, where the density is 1.
    pub absorption: Spectrum,
    /// Its phase function.
    pub phase: Phase,
}

/// A function of the height.
#[derive(Clone, Debug)]
pub enum Density {
    /// An exponential profile with this scale height, which is 1 at the surface. Infinity makes it uniform.
    Exponential(f64),
    /// A Gaussian layer whose peak is 1.
    Layer {
        /// The height of the peak.
        height: f64,
        /// The standard deviation.
        width: f64,
    },
    /// A table that is linear between its rows.
    Linear(Curve),
    /// A table whose logarithm is linear between its rows, as a gas's nearly is.
    Logarithmic(Curve),
}

impl Density {
    /// The density at `height`.
    pub fn at(&self, height: f64) -> f64 {
        match self {
            Self::Exponential(scale) => (-height / scale).exp(),
            Self::Layer { height: peak, width } => (-0.5 * ((height - peak) / width).powi(2)).exp(),
            Self::Linear(curve) => curve.at(height),
            Self::Logarithmic(curve) => match curve.bracket(height) {
                (below, above, part) if below > 0.0 && above > 0.0 => below * (above / below).powf(part),
                _ => curve.at(height),
            },
        }
    }

    /// The column density: the integral from the surface to `top`, in km.
    pub fn column(&self, top: f64) -> f64 {
        const STEPS: u32 = 8192;
        let step = top / f64::from(STEPS);
        (0..STEPS).map(|i| self.at((f64::from(i) + 0.5) * step)).sum::<f64>() * step
    }

    pub(crate) fn validate(&self, owner: &str, top: f64) -> Result<()> {
        // Anything thinner would fall between the levels at which the air is tabulated.
        let thinnest = top / 1000.0;
        match self {
            Self::Exponential(scale) => {
                within(&format!("the scale height of {owner} in km"), *scale, thinnest, f64::INFINITY)
            }
            Self::Layer { height, width } => {
                within(&format!("the height of {owner} in km"), *height, 0.0, top)?;
                within(&format!("the width of {owner} in km"), *width, thinnest, f64::INFINITY)
            }
            Self::Linear(curve) | Self::Logarithmic(curve) => {
                let ((first, last), least) = (curve.range(), curve.least());
                require!(least >= 0.0, "the density of {owner} is {least}, but must not be negative");
                require!(
                    first <= 0.0 && last >= top,
                    "the density of {owner} is too short: it runs from {first} to {last} km, and the air from 0 to {top} km"
                );
                Ok(())
            }
        }
    }
}

/// A phase function. It need not be normalised.
#[derive(Clone, Debug)]
pub enum Phase {
    /// Rayleigh's phase function, with this depolarisation ratio.
    Rayleigh(f64),
    /// The Henyey-Greenstein phase function, with this asymmetry parameter g.
    HenyeyGreenstein(Spectrum),
    /// Wavelengths in increasing order, each with a table from 0 to 180 degrees. A single one serves for all.
    Table(Vec<(f64, Curve)>),
}

impl Phase {
    /// The phase function at a wavelength, as a function of 1 - cos of the scattering angle.
    pub(crate) fn at(&self, nm: f64) -> Box<dyn Fn(f64) -> f64 + '_> {
        match self {
            Self::Rayleigh(ratio) => {
                Box::new(move |versine| 1.0 + ratio + (1.0 - ratio) * (1.0 - versine).powi(2))
            }
            Self::HenyeyGreenstein(mean) => {
                let g = mean.at(nm);
                Box::new(move |versine| ((1.0 - g).powi(2) + 2.0 * g * versine).powf(-1.5))
            }
            Self::Table(rows) => {
                let after = rows.partition_point(|row| row.0 < nm).min(rows.len() - 1);
                let ((nm0, before), (nm1, after)) = (&rows[after.saturating_sub(1)], &rows[after]);
                let part = if nm1 > nm0 { (nm - nm0) / (nm1 - nm0) } else { 0.0 };
                Box::new(move |versine| {
                    let degrees = 2.0 * (0.5 * versine).sqrt().asin().to_degrees();
                    (1.0 - part) * before.at(degrees) + part * after.at(degrees)
                })
            }
        }
    }

    fn validate(&self, what: &str) -> Result<()> {
        match self {
            Self::Rayleigh(ratio) => within(&format!("the depolarisation in {what}"), *ratio, 0.0, 1.0)?,
            Self::HenyeyGreenstein(_) => {}
            Self::Table(rows) => {
                require!(!rows.is_empty(), "{what} has no rows");
                require!(rows.is_sorted_by(|a, b| a.0 < b.0), "the wavelengths of {what} must increase");
                for (_, curve) in rows {
                    let ((first, last), least) = (curve.range(), curve.least());
                    require!(least >= 0.0, "{what} is {least}, but must not be negative");
                    require!(curve.points().iter().any(|point| point.1 > 0.0), "{what} is 0 at every angle");
                    require!(
                        first == 0.0 && last == 180.0,
                        "{what} runs from {first} to {last} degrees, not from 0 to 180"
                    );
                }
            }
        }
        Ok(())
    }

    fn check_wavelength(&self, what: &str, nm: f64) -> Result<()> {
        match self {
            Self::HenyeyGreenstein(mean) => {
                within(&format!("the asymmetry of {what}"), mean.check(what, nm)?, -0.9, 0.99)
            }
            Self::Table(rows) if rows.len() > 1 => check_range(what, nm, (rows[0].0, rows[rows.len() - 1].0)),
            _ => Ok(()),
        }
    }
}

impl Constituent {
    fn describe(&self, property: &str) -> String {
        format!("the {property} of {:?}", self.name)
    }
}

impl Atmosphere {
    pub(super) fn validate(&self, radius: f64) -> Result<()> {
        within("the height of the air in km", self.height, 1e-5 * radius, 100.0 * radius)?;
        let count = self.constituents.len();
        require!(
            count <= MAX_CONSTITUENTS,
            "the air has {count} constituents, and the limit is {MAX_CONSTITUENTS}"
        );
        if let Some(Refraction { refractivity, density }) = &self.refraction {
            refractivity.check_sign("the refractivity")?;
            density.validate("the refracting gas", self.height)?;
            let (surface, top) = (density.at(0.0), density.at(self.height));
            require!(
                top <= THIN * surface,
                "the refracting gas has a density of {top:.3e} at the top of the air, at {} km, and {surface:.3e} at the \
                 surface: raise the top until it is under {THIN} of that",
                self.height
            );
        }
        for part in &self.constituents {
            part.density.validate(&format!("{:?}", part.name), self.height)?;
            part.scattering.check_sign(&part.describe("scattering"))?;
            part.absorption.check_sign(&part.describe("absorption"))?;
            part.phase.validate(&part.describe("phase function"))?;
        }
        Ok(())
    }

    pub(super) fn check_wavelength(&self, nm: f64) -> Result<()> {
        if let Some(Refraction { refractivity, density }) = &self.refraction {
            within(
                "n - 1 at the surface",
                refractivity.check("the refractivity", nm)? * density.at(0.0),
                0.0,
                0.1,
            )?;
        }
        for part in &self.constituents {
            let extinction = part.scattering.check(&part.describe("scattering"), nm)?
                + part.absorption.check(&part.describe("absorption"), nm)?;
            within(
                &part.describe("extinction per km at the surface"),
                extinction * part.density.at(0.0),
                0.0,
                1e6,
            )?;
            part.phase.check_wavelength(&part.describe("phase function"), nm)?;
        }
        Ok(())
    }
}
