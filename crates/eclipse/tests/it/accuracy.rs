//! `gather` has the accuracy that `docs/eclipse.md` states, on every device.

use glam::DVec2;
use raywarp_eclipse::products::Profile;
use raywarp_eclipse::{Body, Screens, Settings, Shadow};
use raywarp_runtime::Device;
use raywarp_testing::{gpu, lanes};

use crate::oracle::{Scattered, Unscattered};
use crate::{GATHER, body, data, gather, light};

/// The documented errors without and with scattering, relative to the light plus `FAINTEST`.
const UNSCATTERED: f64 = 0.01;
const SCATTERED: f64 = 0.1;
const FAINTEST: f64 = 1e-12;

fn devices() -> Vec<Device> {
    [Some(Device::scalar()), lanes(), gpu()].into_iter().flatten().collect()
}

fn world(name: &str) -> Body {
    if name.ends_with(".toml") { Body::read(data(name)).unwrap() } else { body(name) }
}

fn relative_error(value: f32, exact: f64) -> f64 {
    (f64::from(value) - exact).abs() / (exact + FAINTEST)
}

/// About `count` indices of `fractions`, evenly spread over the changes in their logarithm.
fn informative_indices(fractions: &[f32], count: u32) -> Vec<usize> {
    let change = |pair: &[f32]| ((pair[1] + 1e-13) / (pair[0] + 1e-13)).ln().abs() + 1e-3;
    let (step, mut sum) = (fractions.windows(2).map(change).sum::<f32>() / count as f32, f32::MAX);
    let is_due = |&index: &usize| {
        sum += change(&fractions[index..]);
        sum >= step && std::mem::take(&mut sum) > 0.0
    };
    (0..fractions.len() - 1).filter(is_due).collect()
}

#[test]
fn unscattered_light_matches_the_oracle() {
    let devices = devices();
    for (name, nm) in [
        ("earth", 420.0),
        ("earth", 700.0),
        ("mars", 600.0),
        ("layered.toml", 600.0),
        ("giant.toml", 600.0),
        ("large_star.toml", 600.0),
        ("dusty_shell.toml", 600.0),
    ] {
        let world = world(name);
        let (oracle, mut worst) = (Unscattered::new(&world, nm), 0.0_f64);
        for radii in [1.001, 3.0, 60.0, 600.0] {
            let distance = radii * world.outer_radius();
            let screens = Screens::profile(&world, distance).unwrap();
            let compute =
                |device| Shadow::new(&world, device, GATHER).unwrap().compute(&screens, &[nm]).unwrap();
            let results = Vec::from_iter(devices.iter().map(|device| compute(device).remove(0).fractions));
            for index in informative_indices(&results[0], 10) {
                // At a discontinuity, the bound is on its position and not on the value.
                let offset = screens.offsets()[index];
                let shift = 1e-3 * (world.radius - offset).abs() + 1e-5 * world.radius;
                let exact = |shift: f64| oracle.at(DVec2::new(distance, (offset + shift).abs()));
                let middle = exact(0.0);
                for (device, fractions) in devices.iter().zip(&results) {
                    let (value, mut error) = (fractions[index], relative_error(fractions[index], middle));
                    if error > UNSCATTERED {
                        let (low, high) = (exact(-shift).min(middle), exact(shift).max(middle));
                        error = relative_error(value, f64::from(value).clamp(low, high));
                    }
                    let place =
                        format!("{name} at {nm} nm, {distance} and {offset} km, on {}", device.name());
                    assert!(error <= UNSCATTERED, "{place}: {value}, not {middle}");
                    worst = worst.max(error);
                }
            }
        }
        println!("{name} at {nm} nm: the largest error is {:.2}%", 100.0 * worst);
    }
}

/// A row of `scattered.csv`.
struct Record {
    name: String,
    nm: f64,
    point: DVec2,
    /// The oracle's steps, fading and paths.
    effort: (f64, f64, u32),
    fraction: f64,
    error: f64,
}

fn records() -> Vec<Record> {
    let record = |line: &str| {
        let (name, rest) = line.split_once(',').unwrap();
        let cells = Vec::from_iter(rest.split(',').map(|cell| cell.parse::<f64>().unwrap()));
        let [nm, distance, offset, steps, fading, paths, fraction, error] = cells[..] else {
            panic!("{line}")
        };
        let (point, effort) = (DVec2::new(distance, offset), (steps, fading, paths as u32));
        Record { name: name.to_owned(), nm, point, effort, fraction, error }
    };
    std::fs::read_to_string(data("scattered.csv")).unwrap().lines().skip(1).map(record).collect()
}

#[test]
#[ignore = "it takes minutes"]
fn the_oracle_gives_its_recorded_values() {
    for Record { name, nm, point, effort: (steps, fading, paths), fraction, error } in records() {
        let world = world(&name);
        let (scattered, fresh_error) = Scattered::new(&world, nm, steps, fading).at(point, paths);
        let fresh = scattered + Unscattered::new(&world, nm).at(point);
        println!(
            "{name},{nm},{},{},{steps},{fading},{paths},{fresh:.4e},{fresh_error:.1e}",
            point.x, point.y
        );
        assert!((fresh - fraction).abs() < 4.0 * error.hypot(fresh_error));
    }
}

#[test]
fn scattered_light_matches_the_oracle() {
    for device in devices() {
        // Native code and software adapters are slow, so they leave out the thick air.
        let is_quick =
            device.lanes().is_some() || device.info().kind == raywarp_runtime::DeviceKind::Discrete;
        for Record { name, nm, point, fraction, error, .. } in records() {
            if !is_quick && name != "earth" {
                continue;
            }
            let world = world(&name);
            // Rings a kilometre wide stand for points.
            let rows = point.y as usize + 1;
            let screens = Screens::planes(&[point.x], point.y + 0.5, rows).unwrap();
            let shadow = Shadow::new(&world, &device, Settings::default()).unwrap();
            let value = shadow.compute(&screens, &[nm]).unwrap()[0].fractions[rows - 1];
            let ratio = f64::from(value) / fraction;
            println!(
                "{name} at {point} on {}: {ratio:.3} ± {:.3} of the oracle",
                device.name(),
                error / fraction
            );
            // Half the stated error is over three standard errors of a single place.
            let allowed = (0.5 * SCATTERED).hypot(3.0 * error / fraction);
            assert!(
                relative_error(value, fraction) < allowed,
                "{name} at {point} on {}: {ratio}",
                device.name()
            );
            assert!(shadow.report().scattering_uncertainty.unwrap() < 0.02);
        }
    }
}

#[test]
fn scattered_light_is_interpolated_between_distances() {
    let (earth, distances) = (body("earth"), [0.0, 6500.0, 9000.0, 17_000.0, 19_000.0, 27_000.0, 384_400.0]);
    let planes = |distances: &[f64]| Screens::planes(distances, 7000.0, 280).unwrap();
    let device = gpu()
        .filter(|gpu| gpu.info().kind == raywarp_runtime::DeviceKind::Discrete)
        .unwrap_or_else(Device::cpu);
    let shadow = Shadow::new(&earth, &device, Settings::default()).unwrap();
    let all = shadow.compute(&planes(&distances), &[550.0]).unwrap().remove(0).fractions;
    for (column, &distance) in distances.iter().enumerate().skip(1) {
        let alone = light(&earth, gather(8192), &planes(&[distance]), 550.0).fractions;
        for (row, exact) in alone.into_iter().enumerate() {
            let value = all[row * distances.len() + column];
            assert!(
                relative_error(value, exact.into()) < SCATTERED,
                "{distance} km, row {row}: {value}, not {exact}"
            );
        }
    }
}

#[test]
fn scattered_light_is_interpolated_between_wavelengths() {
    // A band of absorption that is far narrower than any regular spacing.
    let mut earth = body("earth");
    let band = vec![(500.0, 0.0), (608.0, 0.0), (610.0, 0.05), (612.0, 0.0), (700.0, 0.0)];
    let absorption = raywarp_eclipse::Spectrum::Table(raywarp_eclipse::Curve::new(band).unwrap());
    earth.atmosphere.as_mut().unwrap().constituents[0].absorption = absorption;
    let (device, wavelengths) = (Device::cpu(), Vec::from_iter((560..=620).map(f64::from)));
    let shadow = Shadow::new(&earth, &device, Settings::default()).unwrap();
    let all = Profile::compute(&shadow, 40_000.0, &wavelengths).unwrap();
    for band in [7, 28, 49, 50] {
        let alone = Profile::compute(&shadow, 40_000.0, &wavelengths[band..=band]).unwrap();
        for (value, &exact) in all.light[band].fractions.iter().zip(&alone.light[0].fractions) {
            assert!(
                relative_error(*value, exact.into()) < 0.6 * SCATTERED,
                "band {band}: {value}, not {exact}"
            );
        }
    }
    assert!(all.at(50, 0.0) < 0.7 * all.at(45, 0.0));
}

#[test]
fn a_wide_ring_holds_the_mean_of_its_light() {
    const SPLIT: usize = 200;
    for (name, radius, settings) in
        [("earth", 24_000.0, GATHER), ("mars", 5000.0, GATHER), ("earth", 9000.0, gather(512))]
    {
        let world = world(name);
        for distance in [7000.0, 90_000.0, 384_400.0, 2e6] {
            let rings =
                |rows| light(&world, settings, &Screens::planes(&[distance], radius, rows).unwrap(), 480.0);
            let (wide, narrow) = (rings(16).fractions, rings(16 * SPLIT).fractions);
            for (row, value) in wide.into_iter().enumerate() {
                let parts = row * SPLIT..(row + 1) * SPLIT;
                let sum: f64 = parts.map(|part| f64::from(narrow[part]) * (2 * part + 1) as f64).sum();
                let mean = sum / ((2 * row + 1) * SPLIT * SPLIT) as f64;
                let allowed = if settings.scattering { SCATTERED } else { UNSCATTERED };
                assert!(
                    relative_error(value, mean) < allowed,
                    "{name} at {distance}, row {row}: {value}, not {mean}"
                );
            }
        }
    }
}
