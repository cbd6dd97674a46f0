//! Light paths beside camera paths. Whatever their number, the techniques' weights must add up to the path tracer's image.

mod caustics;
mod film;
mod scattering;

use glam::{Affine3A, UVec2, Vec3};
use raywarp_render::{Renderer, forced_light_paths};
use raywarp_runtime::Device;
use raywarp_scene::{Integrator, Material, Scene};

use crate::agreement::{UNBIASED, compare, render_blocks};
use crate::stage::*;

/// The slack where there is merging. In a few samples of so small a film it darkens edges by this much of a block.
const MERGED: f64 = 0.01;

/// Compares the path tracer with itself beside so many light paths for each camera path, in so many blocks across and down.
fn compare_forced(
    device: &Device,
    scene: &Scene,
    ratio: f32,
    merges: bool,
    blocks: UVec2,
) -> Result<Option<f64>, String> {
    let mut renderer = Renderer::new(scene, device).unwrap();
    let expected = render_blocks(&mut renderer, scene, Integrator::Path, blocks);
    let mut renderer = renderer.with_integrator(forced_light_paths(ratio, merges));
    compare(
        &expected,
        &render_blocks(&mut renderer, scene, Integrator::Auto, blocks),
        if merges { MERGED } else { UNBIASED },
    )
}

/// Checks that they agree in 16 blocks, and that the images are lit and clean enough to tell.
#[track_caller]
fn check_on(device: &Device, scene: &Scene, ratio: f32, merges: bool) {
    let noise = compare_forced(device, scene, ratio, merges, UVec2::splat(4)).unwrap().unwrap();
    assert!(noise < 0.025, "the noise is {noise}");
}

/// Checks the weights of connections.
#[track_caller]
pub fn check_connections(scene: &Scene) {
    check_on(&Device::scalar(), scene, 2.0, false);
}

/// Checks the weights of merging, for a scene that its camera sees from above.
#[track_caller]
pub fn check_merging(scene: &Scene) {
    let mut scene = behind_a_window(scene);
    scene.settings.spp = scene.settings.spp.clamp(6, 8);
    check_on(&Device::scalar(), &scene, 2.0, true);
}

/// The same view through glass, which no connection can cross. The glass reflects nothing, and is too far up to be in any
/// light's way, so it casts no caustic that the path tracer would miss.
fn behind_a_window(scene: &Scene) -> Scene {
    let mut scene = scene.clone();
    scene.camera.to_world.translation.z += 30.0;
    if scene.camera.near_clip > 0.1 {
        scene.camera.near_clip += 30.0;
    }
    scene.settings.max_depth = scene.settings.max_depth.map(|depth| depth + 1);
    let height = scene.camera.to_world.translation.z - scene.camera.near_clip - 0.01;
    let (specular_reflectance, specular_transmittance) = (scene.add_scalar(0.0), scene.add_scalar(1.0));
    let glass =
        Material::Dielectric { eta: 1.01, specular_reflectance, specular_transmittance, roughness: None };
    let (material, rectangle) = (scene.add_material(glass), rectangle(&mut scene));
    let to_world = Affine3A::from_translation(Vec3::Z * height) * Affine3A::from_scale(Vec3::splat(1.3));
    add_shape(&mut scene, rectangle, to_world, 0.0).material = material;
    scene
}
