//! The two methods check each other.

use raywarp_eclipse::{Body, Light, Screens, Shadow};
use raywarp_runtime::Device;

use crate::{GATHER, body, light, photons};

/// Asserts that the photons scatter about `gathered` as their standard errors say, wherever those are under 20%.
fn assert_agreement(gathered: &[f32], traced: &Light) {
    let cells = gathered.iter().zip(&traced.fractions).zip(traced.errors.as_ref().unwrap());
    let resolved = cells.filter(|&((&exact, _), &error)| error > 0.0 && error < 0.2 * exact);
    // Stratified photons can be more exact than the quadrature.
    let scores =
        Vec::from_iter(resolved.map(|((exact, value), error)| (value - exact) / error.hypot(1e-3 * exact)));
    assert!(scores.len() >= 20, "only {} cells are resolved", scores.len());
    let count = scores.len() as f32;
    let (mean, square) =
        (scores.iter().sum::<f32>() / count, scores.iter().map(|z| z * z).sum::<f32>() / count);
    assert!(
        mean.abs() < 0.5 && square < 2.0,
        "the scores have a mean of {mean}, and a mean square of {square}: {scores:?}"
    );
}

fn compare(body: &Body, screens: &Screens, nm: f64) {
    assert_agreement(
        &light(body, GATHER, screens, nm).fractions,
        &light(body, photons(100_000, false), screens, nm),
    );
}

#[test]
fn they_agree_at_the_moon_and_beyond_the_umbra() {
    let screens = Screens::planes(&[384_400.0, 1e6, 3e6], 12_000.0, 60).unwrap();
    compare(&body("earth"), &screens, 450.0);
    compare(&body("earth"), &screens, 700.0);
    compare(&body("airless"), &screens, 550.0);
}

#[test]
fn they_agree_near_the_body_and_on_planes_that_cut_its_air() {
    let screens = Screens::planes(&[0.0, 600.0, 1500.0, 7000.0, 20_000.0], 6600.0, 660).unwrap();
    compare(&body("earth"), &screens, 600.0);
    compare(&Body { opaque_height: 8.0, ..body("earth") }, &screens, 700.0);
    compare(&body("mars"), &Screens::planes(&[2000.0, 9400.0], 3600.0, 720).unwrap(), 550.0);
}

#[test]
fn they_agree_on_a_map() {
    let earth = body("earth");
    let screens = Screens::map(&earth, 128).unwrap();
    let mut gathered = light(&earth, GATHER, &screens, 680.0).fractions;
    // Photons average a texel, and in the first columns one is as tall as the star. A 0 is never compared.
    gathered.chunks_mut(128).for_each(|row| row[..16].fill(0.0));
    assert_agreement(&gathered, &light(&earth, photons(100_000, false), &screens, 680.0));
}

#[test]
fn they_agree_under_a_large_star() {
    let mut earth = body("earth");
    (earth.star.radius, earth.star.distance) = (85_000.0, 1.7e6);
    compare(&earth, &Screens::planes(&[8000.0, 30_000.0, 100_000.0], 10_000.0, 100).unwrap(), 650.0);
}

#[test]
fn a_billionth_of_the_light_survives() {
    let (earth, screens) = (body("earth"), Screens::planes(&[384_400.0], 1000.0, 2).unwrap());
    let (exact, traced) = (
        light(&earth, GATHER, &screens, 410.0).fractions[0],
        light(&earth, photons(400_000, false), &screens, 410.0),
    );
    let (value, error) = (traced.fractions[0], traced.errors.unwrap()[0]);
    assert!(
        exact < 2e-9 && error < 0.3 * exact && (value - exact).abs() < 4.0 * error,
        "{value} ± {error}, not {exact}"
    );
}

#[test]
fn every_photon_is_counted_and_a_seed_repeats_itself() {
    let (earth, device) = (body("earth"), Device::cpu());
    let screens = Screens::planes(&[1e5, 2e5, 3e5], 20_000.0, 10).unwrap();
    for count in [6, 97, 10_007] {
        let shadow = Shadow::new(&earth, &device, photons(count, false)).unwrap();
        let first = shadow.compute(&screens, &[500.0, 600.0, 700.0]).unwrap();
        let counts = shadow.report().photons.unwrap();
        assert_eq!(counts.photons, count);
        assert!(counts.crossed as f64 > 0.8 * count as f64);
        assert_eq!(counts.cells, 3 * counts.crossed);
        assert_eq!(first, shadow.compute(&screens, &[500.0, 600.0, 700.0]).unwrap());
    }
}
