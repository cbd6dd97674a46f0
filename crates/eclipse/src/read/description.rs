//! The TOML description of a body, which `docs/eclipse.md` documents.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::table::Table;
use super::{Log, beside, stem};
use crate::builtin::AU;
use crate::error::{Result, require};
use crate::{Atmosphere, Body, Constituent, Density, Error, Kind, Phase, Refraction, Spectrum, Star};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    name: Option<String>,
    radius_km: f64,
    #[serde(default)]
    opaque_height_km: f64,
    air_height_km: Option<f64>,
    #[serde(default)]
    star: StarEntry,
    #[serde(default)]
    constituent: Vec<ConstituentEntry>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct StarEntry {
    distance_km: Option<f64>,
    radius_km: Option<f64>,
    temperature_k: Option<f64>,
    spectrum: Option<String>,
    limb_darkening: Option<Vec<f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConstituentEntry {
    name: Option<String>,
    kind: Kind,
    density: DensityEntry,
    refractivity: Option<SpectrumEntry>,
    scattering_per_km: Option<SpectrumEntry>,
    absorption_per_km: Option<SpectrumEntry>,
    asymmetry: Option<SpectrumEntry>,
    phase: Option<String>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a file's name, { scale_height_km = .. } or { height_km = .., width_km = .. }"
)]
enum DensityEntry {
    File(String),
    Exponential { scale_height_km: f64 },
    Layer { height_km: f64, width_km: f64 },
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a number, a file's name or { at_550 = .., exponent = .. }"
)]
enum SpectrumEntry {
    Constant(f64),
    File(String),
    PowerLaw { at_550: f64, exponent: f64 },
}

pub(super) fn read(path: &Path, log: &Log) -> Result<Body> {
    let text = super::text(path)?;
    let description: Description = toml::from_str(&text).map_err(|error| {
        let line = error
            .span()
            .map(|span| 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() as u64);
        Error::file(path, line, error.message())
    })?;
    require!(
        description.air_height_km.is_some() || description.constituent.is_empty(),
        "there are constituents, so air_height_km must be given"
    );
    for (entry, number) in description.constituent.iter().zip(1..) {
        if let Some(reason) = entry.idle_part() {
            let name =
                entry.name.as_ref().map_or(format!("constituent {number}"), |name| format!("{name:?}"));
            log.notice(path, format_args!("{name} {reason}"));
        }
    }
    let find = |name: &str| log.table(beside(path, name));
    let air = |height| {
        let mut air = Atmosphere { height, refraction: None, constituents: Vec::new() };
        description.constituent.into_iter().try_for_each(|entry| entry.add_to(&mut air, find)).map(|()| air)
    };
    Ok(Body {
        name: description.name.unwrap_or_else(|| stem(path)),
        radius: description.radius_km,
        opaque_height: description.opaque_height_km,
        atmosphere: description.air_height_km.map(air).transpose()?,
        star: description.star.build(find)?,
    })
}

impl StarEntry {
    fn build(self, find: impl Fn(&str) -> PathBuf) -> Result<Star> {
        require!(
            self.temperature_k.is_none() || self.spectrum.is_none(),
            "a star has a temperature_k or a spectrum, not both"
        );
        let mut star = Star::sun(self.distance_km.unwrap_or(AU));
        star.radius = self.radius_km.unwrap_or(star.radius);
        if let Some(name) = self.spectrum {
            star.spectrum = Spectrum::read(find(&name))?;
        } else if let Some(kelvin) = self.temperature_k {
            star.spectrum = Spectrum::BlackBody(kelvin);
        }
        if let Some(coefficients) = self.limb_darkening {
            star.set_grey_limb(&coefficients);
        }
        Ok(star)
    }
}

impl ConstituentEntry {
    /// Why some or all of the constituent has no effect on the light, if that is so.
    fn idle_part(&self) -> Option<&'static str> {
        if self.scattering_per_km.is_some() {
            None
        } else if self.asymmetry.is_some() || self.phase.is_some() {
            Some("has no scattering_per_km, so its phase function has no effect")
        } else if self.absorption_per_km.is_some() || self.refractivity.is_some() {
            None
        } else if self.kind == Kind::Ozone {
            Some("has no absorption_per_km, so it has no effect unless a column of ozone is given")
        } else {
            Some("has no refractivity, scattering_per_km or absorption_per_km, so it has no effect")
        }
    }

    fn add_to(self, air: &mut Atmosphere, find: impl Fn(&str) -> PathBuf) -> Result<()> {
        let name = self.name.unwrap_or_else(|| format!("constituent {}", air.constituents.len() + 1));
        let curve = |file: &str| Table::read(&find(file))?.curve([1.0, 1.0]);
        let profile = |file: &str| Table::read_by_height(&find(file))?.curve([1.0, 1.0]);
        let spectrum = |entry: Option<SpectrumEntry>| match entry.unwrap_or(SpectrumEntry::Constant(0.0)) {
            SpectrumEntry::Constant(value) => Ok(Spectrum::Constant(value)),
            SpectrumEntry::PowerLaw { at_550, exponent } => Ok(Spectrum::PowerLaw { at_550, exponent }),
            SpectrumEntry::File(file) => curve(&file).map(Spectrum::Table),
        };
        let density = match self.density {
            DensityEntry::File(file) if self.kind == Kind::Gas => Density::Logarithmic(profile(&file)?),
            DensityEntry::File(file) => Density::Linear(profile(&file)?),
            DensityEntry::Exponential { scale_height_km } => Density::Exponential(scale_height_km),
            DensityEntry::Layer { height_km, width_km } => {
                Density::Layer { height: height_km, width: width_km }
            }
        };
        require!(
            self.asymmetry.is_none() || self.phase.is_none(),
            "{name:?} has an asymmetry or a phase, not both"
        );
        let phase = match self.phase {
            Some(file) => Phase::Table(vec![(550.0, curve(&file)?)]),
            None if self.asymmetry.is_some() => Phase::HenyeyGreenstein(spectrum(self.asymmetry)?),
            None => {
                require!(
                    self.kind != Kind::Aerosol || self.scattering_per_km.is_none(),
                    "the aerosol {name:?} scatters, so it needs an asymmetry or a phase"
                );
                Phase::Rayleigh(0.0)
            }
        };
        if self.refractivity.is_some() {
            require!(air.refraction.is_none(), "{name:?} has a refractivity, but only one constituent may");
            air.refraction =
                Some(Refraction { refractivity: spectrum(self.refractivity)?, density: density.clone() });
        }
        let (scattering, absorption) = (spectrum(self.scattering_per_km)?, spectrum(self.absorption_per_km)?);
        air.constituents.push(Constituent { name, kind: self.kind, density, scattering, absorption, phase });
        Ok(())
    }
}
