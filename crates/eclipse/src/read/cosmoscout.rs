//! The settings of CosmoScout VR's `bruneton-preprocessor`, whose lengths and wavelengths are in metres.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Log;
use super::table::Table;
use crate::error::{Result, require};
use crate::{Atmosphere, Body, Constituent, Curve, Density, Error, Kind, Phase, Refraction, Spectrum, Star};

/// The prefixes of the keys that only set the sizes of CosmoScout's own tables and integrals.
const NUMERICAL_KEYS: [&str; 7] = [
    "irradianceTexture",
    "maxSunZenithAngle",
    "multiScatteringOrder",
    "sampleCount",
    "scatteringTexture",
    "stepSize",
    "transmittanceTexture",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    sun_distance: f64,
    min_altitude: f64,
    max_altitude: f64,
    refraction: Option<bool>,
    ior: f64,
    molecules: Component,
    aerosols: Component,
    ozone: Option<Component>,
    ground_albedo: Option<f64>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Component {
    phase: Option<String>,
    beta_sca: Option<String>,
    beta_abs: String,
    density: String,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

pub(super) fn read(path: &Path, log: &Log) -> Result<Body> {
    let settings: Settings =
        serde_json::from_str(&super::text(path)?).map_err(|error| Error::file(path, None, error))?;
    let (ground, top) = (settings.min_altitude, settings.max_altitude);
    require!(top > ground, "maxAltitude is {top}, but must be above minAltitude, {ground}");
    let height = 1e-3 * (top - ground);

    for key in settings.others.keys().filter(|key| !NUMERICAL_KEYS.iter().any(|start| key.starts_with(start)))
    {
        log.notice(path, format_args!("the key {key:?} is unknown, and is ignored"));
    }
    if let Some(albedo @ f64::MIN_POSITIVE..) = settings.ground_albedo {
        log.notice(path, format_args!("the groundAlbedo of {albedo} is ignored: the surface is black"));
    }

    let find = |name: &str| log.table(find(path, name));
    let mut constituents = Vec::new();
    for (name, kind, component) in [
        ("molecules", Kind::Gas, Some(settings.molecules)),
        ("aerosols", Kind::Aerosol, Some(settings.aerosols)),
        ("ozone", Kind::Ozone, settings.ozone),
    ] {
        let Some(Component { phase, beta_sca, beta_abs, density, others }) = component else { continue };
        for key in others.keys() {
            log.notice(path, format_args!("the key {key:?} of {name} is unknown, and is ignored"));
        }
        require!(
            kind == Kind::Ozone || (phase.is_some() && beta_sca.is_some()),
            "{name} needs a phase and a betaSca"
        );
        let coefficient = |name: &str| Table::read(&find(name))?.curve([1e9, 1e3]).map(Spectrum::Table);
        constituents.push(Constituent {
            name: name.to_owned(),
            kind,
            density: Density::Logarithmic(Curve::even(
                0.0,
                height,
                Table::read_column(&find(&density))?.into_iter(),
            )),
            scattering: beta_sca.map_or(Ok(Spectrum::Constant(0.0)), |name| coefficient(&name))?,
            absorption: coefficient(&beta_abs)?,
            phase: phase.map_or(Ok(Phase::Rayleigh(0.0)), |name| read_phase(&find(&name)))?,
        });
    }
    let refraction = Refraction {
        refractivity: Spectrum::Constant(settings.ior),
        density: constituents[0].density.clone(),
    };
    let refraction = settings.refraction.unwrap_or(true).then_some(refraction);

    // This is the Sun of CosmoScout's shadow generator.
    let mut star = Star { radius: 696_340.0, ..Star::sun(1e-3 * settings.sun_distance) };
    star.set_grey_limb(&[0.4, 0.6]);
    let atmosphere = Some(Atmosphere { height, refraction, constituents });
    Ok(Body { atmosphere, ..Body::airless(&super::stem(path), 1e-3 * ground, star) })
}

/// Finds a table. Its path is relative to CosmoScout's root, which is some folder above the settings, or else it has
/// been copied to lie beside them.
fn find(settings: &Path, name: &str) -> PathBuf {
    let name = name.replace('\\', "/");
    let whole = std::path::absolute(settings).unwrap_or_else(|_| settings.to_owned());
    let from_root = whole.ancestors().skip(1).map(|root| root.join(&name)).find(|path| path.exists());
    from_root.unwrap_or_else(|| super::beside(settings, name.rsplit('/').next().unwrap_or_default()))
}

/// Reads a phase function. Each row holds a wavelength, and values at evenly spaced angles.
fn read_phase(path: &Path) -> Result<Phase> {
    let table = Table::read(path)?.ascending()?;
    if table.rows[0].values.len() < 3 {
        return Err(table.fault(table.rows[0].line, "a phase function needs two angles or more"));
    }
    let rows = table
        .rows
        .iter()
        .map(|row| (1e9 * row.values[0], Curve::even(0.0, 180.0, row.values[1..].iter().copied())));
    Ok(Phase::Table(rows.collect()))
}
