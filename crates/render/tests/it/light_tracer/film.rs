//! Splats are summed in integers, so neither the order of the threads nor the size of the passes changes them.

use std::ops::ControlFlow;

use glam::Vec3;
use raywarp_render::Renderer;
use raywarp_runtime::{Device, Schedule};
use raywarp_scene::{Integrator, Light, Scene};
use raywarp_testing::gpu;

use super::corner;
use crate::stage::*;

fn under_a_sun(irradiance: Vec3) -> Scene {
    let mut scene = corner();
    scene.lights.push(Light::Distant { direction: Vec3::NEG_Z, irradiance });
    (scene.settings.integrator, scene.settings.spp) = (Integrator::Light, 12);
    scene
}

#[test]
fn the_image_does_not_depend_on_the_passes() {
    for device in [Device::cpu()].into_iter().chain(gpu()) {
        let renderer =
            Renderer::new(&under_a_sun(Vec3::ONE), &device).unwrap().with_schedule(Schedule::Single);
        let mut film = renderer.prepare().unwrap();
        for samples in [7..12, 0..1, 1..7] {
            renderer.add_samples(&mut film, samples, |_| ControlFlow::Continue(())).unwrap();
        }
        let image = film.develop().unwrap().image;
        assert!(image.to_rgb().iter().any(|&value| value > 0.0));
        assert_eq!(image, renderer.render().unwrap().image);
    }
}

#[test]
fn faint_and_bright_light_keep_their_precision() {
    let expected = mean(&under_a_sun(Vec3::ONE));
    let irradiance = Vec3::new(1e-9, 1e12, 1.0);
    let found = mean_color(&under_a_sun(irradiance)) / irradiance;
    found.to_array().into_iter().for_each(|channel| assert_near(channel, expected, 1e-5));
}

#[test]
fn a_splat_past_the_range_is_reported() {
    assert!(render(&under_a_sun(Vec3::splat(1e20))).invalid_paths > 0);
}

#[test]
fn the_variance_layer_counts_the_splats() {
    // Independent light paths would give each pixel of a sunlit floor a Poisson number of equal splats.
    let mut scene = under_a_sun(Vec3::ONE);
    scene.shapes.truncate(1);
    let renderer = Renderer::new(&scene, &Device::scalar()).unwrap();
    let mut film = renderer.prepare_with_layers().unwrap();
    renderer.add_samples(&mut film, 0..scene.settings.spp, |_| ControlFlow::Continue(())).unwrap();
    let rendering = film.develop().unwrap();
    let [light, variance] =
        [rendering.image, rendering.layers.unwrap().variance].map(|image| image.to_rgb().iter().sum::<f32>());
    // The paths start on a disk of radius √2, and the film shows a square of side 2.2.
    let splat = 0.7 * 2.0 / (2.2 * 2.2) / scene.settings.spp as f32;
    assert_near(variance / light, splat, 1e-3);
}
