//! The photon tracer as a long job.

use std::time::Duration;

use raywarp::eclipse::{Body, Light, Method, Screens, Settings, Shadow};
use raywarp::job::{Ending, Plan, Supervisor};
use raywarp::runtime::Device;
use raywarp_testing::gpu;
use tempfile::TempDir;

use super::{eager, lose_at, stop_at};

/// It has no air, so its photons are quick.
fn moon() -> Body {
    Body::named("moon").unwrap()
}

/// Rings just outside the Moon's limb, whose light is all from photons.
fn rings() -> Screens {
    Screens::planes(&[3000.0], 1760.0, 176).unwrap()
}

fn trace(
    device: &Device,
    screens: &Screens,
    nm: &[f64],
    count: Option<u64>,
    supervisor: Supervisor,
) -> (Vec<Light>, Ending, u64) {
    let (body, settings) =
        (moon(), Settings { method: Method::Photons { count, seed: 3 }, scattering: false });
    let shadow = Shadow::new(&body, device, settings).unwrap().supervised(supervisor).unwrap();
    let light = shadow.compute(screens, nm).unwrap();
    (light, shadow.ending(), shadow.report().photons.unwrap().photons)
}

/// Within what the standard errors of `found` allow.
#[track_caller]
fn assert_unbiased(found: &Light, expected: &Light) {
    let cells = found.fractions.iter().zip(found.errors.as_ref().unwrap()).zip(&expected.fractions);
    for (cell, ((found, error), expected)) in cells.enumerate().filter(|(_, (_, expected))| **expected > 0.1)
    {
        assert!(
            (found - expected).abs() < 5.0 * error + 0.01,
            "cell {cell} is {found} ± {error}, not {expected}"
        );
    }
}

#[test]
fn stopped_photons_are_unbiased_and_resume_exactly() {
    let (folder, cpu, count) = (TempDir::new().unwrap(), Device::cpu(), 1_100_000);
    let plan = Plan { checkpoint: Some(folder.path().join("state")), ..Plan::default() };
    let run = |count, supervisor| trace(&cpu, &rings(), &[550.0], Some(count), supervisor);
    let (whole, ..) = run(count, Supervisor::default());

    let (part, ending, photons) = run(count, stop_at(0.0, plan.clone()));
    assert!(matches!(ending, Ending::Stopped) && photons < count / 2, "{photons}");
    assert_unbiased(&part[0], &whole[0]);

    let (resumed, ending, photons) = run(count, stop_at(2.0, plan.clone()));
    assert!(matches!(ending, Ending::Finished) && photons == count);
    assert_eq!(resumed, whole);

    let (more, _, photons) = run(count + 320_000, stop_at(2.0, plan));
    assert!(photons == count + 320_000 && more != whole, "{photons}");
    assert_unbiased(&more[0], &whole[0]);
}

#[test]
fn a_stop_leaves_no_wavelength_out() {
    // So many cells that each wavelength is traced by itself.
    let screens = Screens::planes(&[3000.0], 3000.0, 140_000).unwrap();
    let (folder, cpu, nm) = (TempDir::new().unwrap(), Device::cpu(), [450.0, 650.0]);
    let plan = Plan { checkpoint: Some(folder.path().join("state")), ..Plan::default() };
    let (part, _, photons) = trace(&cpu, &screens, &nm, Some(20_480), stop_at(0.0, plan.clone()));
    assert!(part.len() == 2 && photons == 10_240 + 2048, "{photons}");
    let [resumed, whole] = [stop_at(2.0, plan), Supervisor::default()]
        .map(|supervisor| trace(&cpu, &screens, &nm, Some(20_480), supervisor).0);
    assert!(resumed == whole && part[0] == whole[0] && part[1] != whole[1]);
}

#[test]
fn a_time_alone_decides_the_number_of_photons() {
    let (cpu, plan) = (Device::cpu(), Plan { time: Some(Duration::from_millis(100)), ..eager(None) });
    let (light, ending, _) = trace(&cpu, &rings(), &[550.0], None, stop_at(2.0, plan));
    assert!(matches!(ending, Ending::OutOfTime));
    assert_unbiased(&light[0], &trace(&cpu, &rings(), &[550.0], Some(200_000), Supervisor::default()).0[0]);
}

#[test]
fn photons_outlive_a_lost_gpu() {
    let Some(device) = gpu() else { return };
    let (run, mut notices) =
        (|supervisor| trace(&device, &rings(), &[550.0], Some(530_000), supervisor), String::new());
    let whole = run(Supervisor::default());
    let mended = run(lose_at(0.9, &device, &mut notices));
    assert_eq!((mended.0, mended.2), (whole.0, whole.2));
    assert!(notices.contains("was lost"), "{notices}");
}
