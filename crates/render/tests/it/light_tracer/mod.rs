//! The light tracer must agree with the path tracer wherever both can see the light.

mod cameras;
mod film;
pub mod lights;
mod materials;

use glam::{Affine3A, UVec2, vec3};
use raywarp_render::Renderer;
use raywarp_runtime::Device;
use raywarp_scene::{Geometry, Integrator, Scene};

use crate::agreement::{self, UNBIASED, render_blocks};
use crate::stage::*;

/// Compares the light tracer with the path tracer. See [`agreement::compare`].
fn compare(renderer: &mut Renderer, scene: &Scene, count: UVec2) -> Result<Option<f64>, String> {
    let [expected, found] =
        [Integrator::Path, Integrator::Light].map(|name| render_blocks(renderer, scene, name, count));
    agreement::compare(&expected, &found, UNBIASED)
}

/// Checks that the integrators agree in 16 blocks, and that the images are lit and clean enough to tell.
#[track_caller]
fn check_on(device: &Device, scene: Scene) {
    let noise =
        compare(&mut Renderer::new(&scene, device).unwrap(), &scene, UVec2::splat(4)).unwrap().unwrap();
    assert!(noise < 0.025, "the noise is {noise}");
}

#[track_caller]
fn check(scene: Scene) {
    check_on(&Device::scalar(), scene);
}

/// A floor with a wall and a ball on it, seen from above. Nothing lights it yet.
pub fn corner() -> Scene {
    let mut scene = empty(3.0, 1.1, 64, 4);
    let rectangle = rectangle(&mut scene);
    add_shape(&mut scene, rectangle, Affine3A::IDENTITY, 0.7);
    let upright = Affine3A::from_translation(vec3(-0.9, 0.0, 0.4)) * Affine3A::from_rotation_y(1.3);
    add_shape(&mut scene, rectangle, upright * Affine3A::from_scale(vec3(0.4, 1.0, 1.0)), 0.8);
    add_shape(&mut scene, Geometry::Sphere, place(0.3, vec3(0.3, -0.2, 0.3)), 0.5);
    scene
}

/// Adds a square lamp that faces down, beside the view of [`corner`].
pub fn add_ceiling_lamp(scene: &mut Scene) {
    let rectangle = rectangle(scene);
    add_lamp(scene, rectangle, place(0.4, vec3(0.3, 1.0, 1.0)), WHITE).flip_normals = true;
}
