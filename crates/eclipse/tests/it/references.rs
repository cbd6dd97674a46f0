//! Shadows that others computed or observed.

use raywarp_eclipse::products::{Observation, Profile, Scattered, write_map};
use raywarp_eclipse::{Aerosol, Body, Settings, Shadow};
use raywarp_runtime::Device;
use raywarp_testing::shared;

use crate::{GATHER, body, gather, pages, rows};

fn profile(body: &Body, settings: Settings, distance: f64, wavelengths: &[f64]) -> Profile {
    Profile::compute(&Shadow::new(body, &Device::cpu(), settings).unwrap(), distance, wavelengths).unwrap()
}

fn map(body: &Body, settings: Settings) -> Vec<f32> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("map.tif");
    write_map(&Shadow::new(body, &Device::cpu(), settings).unwrap(), 256, Scattered::Colour, &path).unwrap();
    pages(&path).remove(0)
}

fn magnitudes(ours: f32, theirs: f32) -> f32 {
    2.5 * (ours / theirs).log10().abs()
}

#[test]
fn clean_air_matches_the_paraxial_quadrature() {
    let Some(path) = shared("eclipse/quadrature_384400km.csv") else { return };
    let mut earth = body("earth");
    earth.set_aerosol(Aerosol::None).unwrap();
    earth.set_ozone(300.0).unwrap();
    let profile = profile(&earth, GATHER, 384_400.0, &[450.0, 550.0, 650.0, 730.0]);
    for row in rows(&path) {
        for (band, expected) in row[1..].iter().enumerate() {
            let ratio = f64::from(profile.at(band, row[0])) / expected;
            assert!((ratio - 1.0).abs() < 0.03, "band {band} at {} km: {ratio}", row[0]);
        }
    }
}

#[test]
fn the_default_earth_is_within_a_magnitude_of_the_eclipse_of_2011() {
    let Some(path) = shared("eclipse/ugolnikov2011_observed.csv") else { return };
    let mut earth = body("earth");
    earth.star.distance *= 1.01576;
    let profile = profile(&earth, gather(1024), 374_395.0, &[503.0, 677.0]);
    let observations = Observation::read(path).unwrap();
    assert_eq!(observations.len(), 18);
    for seen in observations {
        let ours = profile.at(usize::from(seen.wavelength > 600.0), seen.offset(profile.distance));
        assert!(magnitudes(ours, seen.fraction as f32) < 1.0, "{seen:?}: {ours}");
    }
}

#[test]
fn an_airless_map_matches_cosmoscouts() {
    let Some(path) = shared("eclipse/cosmoscout/fallbackShadow.tif") else { return };
    let mut body = body("airless");
    body.star.set_grey_limb(&[0.4, 0.6]);
    let worst = map(&body, GATHER)
        .iter()
        .zip(&pages(&path)[0])
        .map(|(ours, theirs)| (ours - theirs).abs())
        .fold(0.0, f32::max);
    assert!(worst < 1e-3, "{worst}");
}

#[test]
fn cosmoscouts_atmosphere_gives_its_map() {
    let Some(folder) = shared("eclipse/cosmoscout") else { return };
    let ours = map(&Body::read(folder.join("earth.json")).unwrap(), Settings::default());
    let theirs = pages(&folder.join("earthShadow.tif")).remove(0);
    for limit in [f32::INFINITY, 0.01] {
        let texels = ours
            .chunks(3)
            .zip(theirs.chunks(3))
            .filter(|(_, theirs)| theirs.iter().any(|&value| value < limit));
        let close =
            Vec::from_iter(texels.map(|(ours, theirs)| {
                (0..3).all(|channel| magnitudes(ours[channel], theirs[channel]) <= 0.15)
            }));
        let share = close.iter().filter(|&&close| close).count() as f64 / close.len() as f64;
        assert!(share >= 0.9, "{share} of the texels under {limit} are close");
    }
}
