//! The identity of a job of photons, by which a checkpoint is known to belong to it.
//!
//! A body is identified by its optical properties, not by how they are described. Its numbers are rounded to 32 bits,
//! which hides the last bits in which one machine's `exp` differs from another's.

use raywarp_job::{Digest, Identity};

use crate::{Body, Density, Screens, Shadow};

/// The version of the photon tracer's estimator, which checkpoints record. Raise it with any change to the estimator's
/// mean.
const ESTIMATOR_VERSION: u32 = 1;

/// The number of steps in height at which densities are compared.
const HEIGHTS: u32 = 4096;

fn add(digest: &mut Digest, values: impl IntoIterator<Item = f64>) {
    digest.add(Vec::from_iter(values.into_iter().flat_map(|value| (value as f32).to_le_bytes())));
}

fn digest_body(body: &Body, wavelengths: &[f64]) -> Digest {
    let (mut digest, star) = (Digest::default(), &body.star);
    let spectrum = |spectrum: &crate::Spectrum| Vec::from_iter(wavelengths.iter().map(|&nm| spectrum.at(nm)));
    add(&mut digest, [body.radius, body.opaque_height, star.radius, star.distance]);
    star.limb_darkening.iter().for_each(|term| add(&mut digest, spectrum(term)));
    let Some(air) = &body.atmosphere else { return digest };

    let heights = (0..=HEIGHTS).map(|level| air.height * f64::from(level) / f64::from(HEIGHTS));
    let density = |density: &Density| Vec::from_iter(heights.clone().map(|height| density.at(height)));
    add(&mut digest, [air.height]);
    let refraction =
        air.refraction.iter().flat_map(|gas| [spectrum(&gas.refractivity), density(&gas.density)]);
    add(&mut digest, refraction.flatten());
    for part in &air.constituents {
        add(
            &mut digest,
            [density(&part.density), spectrum(&part.scattering), spectrum(&part.absorption)].concat(),
        );
        for phase in wavelengths.iter().map(|&nm| part.phase.at(nm)) {
            add(&mut digest, (0..=256).map(|step| phase(2.0 * (f64::from(step) / 256.0).powi(2))));
        }
    }
    digest
}

/// The identity of a job that traces each of `lists` of wavelengths in turn.
pub fn identity(shadow: &Shadow, screens: &Screens, lists: &[&[f64]], seed: u32) -> Identity {
    let (mut places, mut spectrum, wavelengths) = (Digest::default(), Digest::default(), lists.concat());
    add(&mut places, screens.columns.iter().flat_map(|column| [column.distance, column.start, column.step]));
    lists.iter().for_each(|list| add(&mut spectrum, list.iter().copied()));
    let kind = if screens.is_spherical() { "spheres" } else { "planes" };
    Identity::new("body", [digest_body(shadow.body, &wavelengths)])
        .by_estimators([ESTIMATOR_VERSION])
        .with("size", format_args!("{}x{}", screens.width(), screens.height()))
        .with("set of screens", format_args!("{kind} {:08x}", places.finish() as u32))
        .with(
            "list of wavelengths",
            format_args!("{} from {} nm {:08x}", wavelengths.len(), wavelengths[0], spectrum.finish() as u32),
        )
        .with("scattering", if shadow.settings.scattering { "on" } else { "off" })
        .with("seed", seed)
}
