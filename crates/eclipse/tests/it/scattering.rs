//! Scattered light.

use std::f64::consts::PI;

use raywarp_eclipse::{Body, Screens, Settings, Shadow, Spectrum};
use raywarp_runtime::Device;

use crate::{GATHER, body, data, gather, light, photons, rows};

#[test]
fn both_methods_match_mitsuba_on_a_dusty_shell() {
    let shell = Body::read(data("dusty_shell.toml")).unwrap();
    let screens = Screens::planes(&[1600.0, 4000.0, 20_000.0], 900.0, 9).unwrap();
    let traced = light(&shell, photons(600_000, true), &screens, 550.0);
    for row in rows(&data("dusty_shell.csv")) {
        let column = screens.distances().iter().position(|&distance| distance == row[0]).unwrap();
        let (cell, expected) = (row[1] as usize / 100 * 3 + column, row[2] as f32);
        let error = traced.errors.as_ref().unwrap()[cell].hypot(row[3] as f32);
        assert!(
            error < 0.15 * expected && (traced.fractions[cell] - expected).abs() < 3.5 * error,
            "{row:?}: {} ± {error}",
            traced.fractions[cell]
        );
        let plane = Screens::planes(&[row[0]], 900.0, 9).unwrap();
        let gathered = light(&shell, Settings::default(), &plane, 550.0).fractions[cell / 3];
        assert!((gathered / expected - 1.0).abs() < 0.06, "{row:?}: {gathered}");
    }
}

#[test]
fn air_that_absorbs_nothing_loses_light_only_to_the_ground() {
    // A small core, so that most of the light scatters several times and leaves.
    let mut cloud = Body { radius: 100.0, ..Body::read(data("dusty_shell.toml")).unwrap() };
    let air = cloud.atmosphere.as_mut().unwrap();
    (air.height, air.constituents[0].absorption) = (900.0, Spectrum::Constant(0.0));

    let (device, radius, zones) = (Device::cpu(), 50_000.0, 400);
    let shadow = Shadow::new(&cloud, &device, photons(200_000, true)).unwrap();
    let sphere =
        shadow.compute(&Screens::sphere(&cloud, radius, zones).unwrap(), &[550.0]).unwrap().remove(0);
    let counts = shadow.report().photons.unwrap();
    let beam = PI * 1000.0 * 1000.0;
    assert!((counts.entered / beam - 1.0).abs() < 1e-3, "{counts:?}");
    assert!(counts.absorbed < 1e-5 * beam && counts.grounded < 0.05 * beam, "{counts:?}");
    assert!(((counts.escaped + counts.grounded) / beam - 1.0).abs() < 3e-3, "{counts:?}");

    // The rays that are aimed at the screens must carry the same light. Outside the shadow, it adds to the star's.
    let area = |zone: usize| {
        2.0 * PI
            * radius
            * radius
            * [0, 1]
                .map(|edge| ((zone + edge) as f64 * PI / zones as f64).cos())
                .into_iter()
                .reduce(|a, b| a - b)
                .unwrap()
    };
    let open = light(
        &Body { radius: 1000.0, atmosphere: None, ..cloud.clone() },
        GATHER,
        &Screens::sphere(&cloud, radius, zones).unwrap(),
        550.0,
    );
    let received: f64 =
        (0..zones).map(|zone| f64::from(sphere.fractions[zone] - open.fractions[zone]) * area(zone)).sum();
    assert!((received / counts.escaped - 1.0).abs() < 0.03, "{received} of {counts:?}");
}

#[test]
fn the_methods_agree_in_the_dusty_umbra_of_mars() {
    let (mars, screens) = (body("mars"), Screens::planes(&[23_500.0, 100_000.0], 2800.0, 2).unwrap());
    let (traced, gathered) =
        (light(&mars, photons(300_000, true), &screens, 650.0), light(&mars, gather(8192), &screens, 650.0));
    assert!(light(&mars, GATHER, &screens, 650.0).fractions.iter().all(|&unscattered| unscattered == 0.0));
    for ((value, error), expected) in
        traced.fractions.iter().zip(traced.errors.unwrap()).zip(gathered.fractions)
    {
        assert!(
            error < 0.15 * expected && (value - expected).abs() < 3.5 * error.hypot(0.02 * expected),
            "{value} ± {error}, not {expected}"
        );
    }
}
