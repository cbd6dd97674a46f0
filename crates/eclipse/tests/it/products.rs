//! The files that are written.

use std::fs;

use raywarp_eclipse::products::{
    Moon, Observation, Profile, Scattered, compute_map, error_path, write_grid, write_limb_map,
};
use raywarp_eclipse::{Aerosol, Body, Screens, Shadow};
use raywarp_runtime::Device;

use crate::{GATHER, body, gather, pages, photons, rows};

#[test]
fn a_grids_files_hold_its_values() {
    let (earth, device, folder) = (body("earth"), Device::cpu(), tempfile::tempdir().unwrap());
    let (screens, wavelengths) = (Screens::grid(&earth, 7, 5, None).unwrap(), [450.0, 550.0, 650.0]);
    let shadow = Shadow::new(&earth, &device, photons(3000, false)).unwrap();
    let light = shadow.compute(&screens, &wavelengths).unwrap();
    let written = |name: &str| {
        write_grid(&shadow, &screens, &wavelengths, &folder.path().join(name)).unwrap();
        fs::read(folder.path().join(name)).unwrap()
    };

    let npy = written("grid.npy");
    assert!(String::from_utf8_lossy(&npy[..128]).contains("'shape': (3, 5, 7)"));
    assert_eq!(
        npy[128..],
        Vec::from_iter(light.iter().flat_map(|light| &light.fractions).flat_map(|value| value.to_le_bytes()))
    );
    assert_eq!(fs::read(folder.path().join("grid.error.npy")).unwrap().len(), npy.len());

    let mut values = Vec::from_iter(
        [screens.offsets(), screens.distances()].concat().into_iter().flat_map(f64::to_be_bytes),
    );
    for (nm, light) in wavelengths.iter().zip(&light) {
        values.extend(nm.to_be_bytes());
        values.extend(
            light.fractions.iter().chain(light.errors.iter().flatten()).flat_map(|value| value.to_be_bytes()),
        );
    }
    let netcdf = written("grid.nc");
    assert!(netcdf.starts_with(b"CDF\x02\0\0\0\x03") && netcdf.ends_with(&values));
    // The header ends with where the last variable starts, which is the first record's errors.
    let header = netcdf.len() - values.len();
    assert_eq!(netcdf[header - 8..header], ((header + 8 * (5 + 7 + 1) + 4 * 35) as u64).to_be_bytes());

    written("grid.exr");
    let picture = raywarp_image::read(folder.path().join("grid.exr")).unwrap().to_rgb().to_vec();
    assert!(picture[..3].iter().all(|value| (value - 1.0).abs() < 1e-5), "the top left is in white light");
    assert_eq!(picture[3 * 28..][..3], [0.0; 3], "the bottom left is inside the body");
}

#[test]
fn a_failed_job_leaves_no_file() {
    let (earth, device, folder) = (body("earth"), Device::cpu(), tempfile::tempdir().unwrap());
    let shadow = Shadow::new(&earth, &device, photons(1, false)).unwrap();
    let error = write_grid(
        &shadow,
        &Screens::grid(&earth, 4, 4, None).unwrap(),
        &[500.0],
        &folder.path().join("grid.npy"),
    );
    assert!(error.unwrap_err().to_string().contains("1 photons"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_profile_is_a_table_or_a_plot() {
    let (earth, device, folder) =
        (Body { name: "<b>&".into(), ..body("earth") }, Device::cpu(), tempfile::tempdir().unwrap());
    let profile = Profile::compute(
        &Shadow::new(&earth, &device, photons(2000, false)).unwrap(),
        384_400.0,
        &[450.0, 550.5],
    )
    .unwrap();
    let table = folder.path().join("profile.csv");
    profile.write(&table, &[]).unwrap();
    assert!(fs::read_to_string(&table).unwrap().starts_with("offset_km,450,550.5\n0,"));
    assert!((rows(&table)[300][2] / f64::from(profile.at(1, 6000.0)) - 1.0).abs() < 1e-6);
    assert_eq!(rows(&error_path(&table)).len(), profile.offsets.len());

    let seen = [Observation { wavelength: 550.0, angle: 0.4, fraction: 1e-4 }];
    assert!(profile.write(&table, &seen).is_err(), "a table cannot show observations");
    profile.write(&folder.path().join("plot.svg"), &seen).unwrap();
    let svg = fs::read_to_string(folder.path().join("plot.svg")).unwrap();
    assert!(
        ["&lt;b&gt;&amp;", "550.5 nm", "observed", "offset from the axis, km"]
            .iter()
            .all(|text| svg.contains(text))
    );
    profile.write(&folder.path().join("plot.png"), &seen).unwrap();
    assert!(
        raywarp_image::read(folder.path().join("plot.png"))
            .unwrap()
            .to_rgb()
            .iter()
            .any(|&value| value < 0.05)
    );
}

#[test]
fn the_moon_is_red_in_the_umbra_and_darker_after_an_eruption() {
    let (device, folder) = (Device::cpu(), tempfile::tempdir().unwrap());
    let dimming = |aerosol, offset| {
        let mut earth = body("earth");
        earth.set_aerosol(aerosol).unwrap();
        let moon = Moon { radius: 1737.4, distance: 384_400.0, offset, size: 9, exposure: None };
        moon.write(&Shadow::new(&earth, &device, GATHER).unwrap(), &folder.path().join("moon.exr")).unwrap()
    };
    assert!(dimming(Aerosol::Clear, 20_000.0).v.abs() < 1e-5);
    let (veiled, clear) = (dimming(Aerosol::Volcanic, 0.0), dimming(Aerosol::Clear, 0.0));
    assert!(
        clear.b > clear.v + 1.0 && clear.v > clear.r + 1.0 && veiled.v > clear.v + 2.0,
        "{clear:?} {veiled:?}"
    );
    let picture = raywarp_image::read(folder.path().join("moon.exr")).unwrap().to_rgb().to_vec();
    assert!(picture[3 * 40] > 10.0 * picture[3 * 40 + 2].abs() && picture[0] == 0.0);
}

#[test]
fn the_limbs_luminance_adds_up_to_the_light_in_the_umbra() {
    const SIZE: usize = 24;
    let (earth, device, folder) = (body("earth"), Device::cpu(), tempfile::tempdir().unwrap());
    let (shadow, path) = (Shadow::new(&earth, &device, gather(128)).unwrap(), folder.path().join("limb.tif"));
    write_limb_map(&shadow, SIZE, 2, Scattered::Monochromatic, &path).unwrap();
    let (pages, map) = (pages(&path), compute_map(&shadow, SIZE, Scattered::Monochromatic).unwrap());
    assert_eq!(pages.len(), 2 * SIZE);

    // Red light by refraction, and blue by scattering.
    for (column, row, channel) in [(6, 4, 0), (2, 2, 2)] {
        let distance = Screens::map(&earth, SIZE).unwrap().distances()[column];
        let [ground, top] = [6371.0, 6471.0].map(|radius: f64| (radius / distance).asin());
        let texel = 3 * ((SIZE - 1 - row) * SIZE + column) + channel;
        let mean = pages.iter().map(|page| f64::from(page[texel])).sum::<f64>() / pages.len() as f64;
        let illuminance = mean * std::f64::consts::TAU * (ground.cos() - top.cos());
        let unshadowed =
            3.75e28 / (4.0 * std::f64::consts::PI * (1e3 * (earth.star.distance + distance)).powi(2));
        let ratio = illuminance / unshadowed / f64::from(map[channel].fractions[row * SIZE + column]);
        assert!((ratio - 1.0).abs() < 0.15, "column {column}: {ratio}");
    }
}

#[test]
fn coordinates_are_monotonic_however_they_are_given() {
    let (earth, device, folder) = (body("earth"), Device::cpu(), tempfile::tempdir().unwrap());
    let shadow = Shadow::new(&earth, &device, GATHER).unwrap();
    let grid = |name: &str, distances: &[f64], wavelengths: &[f64]| {
        let screens = Screens::planes(distances, 9000.0, 3).unwrap();
        write_grid(&shadow, &screens, wavelengths, &folder.path().join(name)).unwrap();
        fs::read(folder.path().join(name)).unwrap()
    };
    let (sorted, muddled) = ([450.0, 550.0, 650.0], [550.0, 650.0, 450.0, 550.0]);
    assert!(grid("a.nc", &[3e5, 1e5, 2e5, 1e5], &muddled) == grid("b.nc", &[1e5, 2e5, 3e5], &sorted));
    let falling = grid("c.nc", &[1e5], &[650.0, 450.0]);
    assert_eq!(falling[falling.len() - 8 - 4 * 3..][..8], 450_f64.to_be_bytes());

    let colours = [("a.exr", &muddled[..]), ("b.exr", &sorted)].map(|(name, wavelengths)| {
        grid(name, &[1e5], wavelengths);
        raywarp_image::read(folder.path().join(name)).unwrap().to_rgb().to_vec()
    });
    assert!(colours[0].iter().zip(&colours[1]).all(|(a, b)| (a - b).abs() < 1e-6), "{colours:?}");

    let tables = [("a.csv", &muddled[..]), ("b.csv", &sorted)].map(|(name, wavelengths)| {
        Profile::compute(&shadow, 4e5, wavelengths).unwrap().write(&folder.path().join(name), &[]).unwrap();
        fs::read_to_string(folder.path().join(name)).unwrap()
    });
    assert!(tables[0] == tables[1] && tables[0].starts_with("offset_km,450,550,650\n"));
}
