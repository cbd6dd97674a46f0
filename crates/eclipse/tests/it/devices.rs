//! A GPU gives what the CPU does, within small limits.

use raywarp_eclipse::{Screens, Shadow};
use raywarp_runtime::{Device, Limits};
use raywarp_testing::limited_gpu;

use crate::{body, gather, photons};

#[test]
fn a_gpu_with_small_bindings_matches_the_cpu() {
    let Some(gpu) = limited_gpu(Limits { binding_bytes: 1 << 20, ..Limits::NONE }) else { return };
    let earth = body("earth");
    let screens = Screens::planes(&[500.0, 50_000.0, 384_400.0, 5e6], 25_000.0, 600).unwrap();
    for settings in [gather(64), photons(20_000, true)] {
        let [ours, native] = [&gpu, &Device::cpu()].map(|device| {
            Shadow::new(&earth, device, settings).unwrap().compute(&screens, &[450.0, 650.0]).unwrap()
        });
        for (ours, native) in ours.iter().zip(&native) {
            // Rounding moves a few photons into the next cell.
            let close = ours
                .fractions
                .iter()
                .zip(&native.fractions)
                .filter(|&(a, b)| (a - b).abs() <= 0.01 * b + 1e-12)
                .count();
            assert!(close >= screens.cells() * 99 / 100, "{close} cells are close with {settings:?}");
        }
    }
}

#[test]
fn device_memory_does_not_grow_with_the_wavelengths() {
    let moon = body("moon");
    let screens = Screens::planes(&[1000.0], 1e6, 1 << 12).unwrap();
    let peak = |count: u32| {
        let gpu = limited_gpu(Limits::NONE)?;
        let (wavelengths, mut seen) =
            (Vec::from_iter((0..count).map(|step| 400.0 + 0.1 * f64::from(step))), 0);
        let count_bands = |_: &[f32], _: Option<&[f32]>| {
            seen += 1;
            Ok(())
        };
        Shadow::new(&moon, &gpu, crate::GATHER).unwrap().stream(&screens, &wavelengths, count_bands).unwrap();
        assert_eq!(seen, count);
        Some(gpu.statistics().peak_device_bytes)
    };
    let Some(few) = peak(1100) else { return };
    assert!(peak(4000).unwrap() < few * 3 / 2);
}
