//! Every registered material, alone and inside wrappers, on flat surfaces and under shading normals that lean.

use glam::{Affine3A, UVec2, Vec3, vec3};
use raywarp_render::Renderer;
use raywarp_runtime::Device;
use raywarp_scene::{Camera, Geometry, Light, MaterialId, Mesh, Scene};

use super::compare;
use crate::materials::every_material;
use crate::stage::*;

/// A scene with every material, whose first shape is a plate in the plane z = 0. Unless it `is_flat`, its shading normals
/// lean by about 15°.
fn plate(is_flat: bool, spp: u32) -> Scene {
    let Scene { camera, film, settings, .. } = empty(1.0, 1.2, 64, spp);
    let mut scene = Scene { camera, film, settings, ..every_material() };
    let mut mesh = Mesh::rectangle();
    if !is_flat {
        mesh.normals =
            Some(vec![vec3(0.2, 0.2, 1.0), vec3(0.3, -0.1, 1.0), vec3(0.1, 0.25, 1.0), vec3(0.25, 0.1, 1.0)]);
    }
    let mesh = Geometry::Mesh(scene.add_mesh(mesh));
    add_shape(&mut scene, mesh, Affine3A::IDENTITY, 0.0);
    scene
}

/// Compares the integrators with each material on the plate. Most images must be clean enough to show an error of a few
/// percent, so that the comparison means something.
fn check_each(mut scene: Scene, device: &Device, blocks: UVec2) {
    let (count, mut renderer) = (every_material().materials.len(), Renderer::new(&scene, device).unwrap());
    let (mut failures, mut noises) = (Vec::new(), Vec::new());
    for id in (0..count as u32).map(MaterialId) {
        scene.shapes[0].material = id;
        renderer.update_materials(&scene).unwrap();
        match compare(&mut renderer, &scene, blocks) {
            Ok(noise) => noises.extend(noise),
            Err(why) => failures.push(format!("{id:?} {:?}: {why}", scene[id])),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    noises.sort_by(f64::total_cmp);
    assert!(noises.len() > count / 3 && noises[noises.len() * 3 / 4] < 0.02, "{noises:?}");
}

/// The camera sees the plate itself, which tests the adjoint's value. The last view is so low that normals are bent.
fn seen_directly(is_flat: bool) {
    let device = Device::cpu();
    for eye in [vec3(1.5, 1.0, 3.0), vec3(1.5, 1.0, -3.0), vec3(-3.0, -0.5, 0.6)] {
        let mut scene = plate(is_flat, 1);
        scene.camera.to_world = Camera::look_at(eye, Vec3::ZERO, Vec3::Z);
        for direction in [vec3(0.6, 0.2, -0.4), vec3(0.3, 0.3, 1.0)] {
            scene.lights.push(Light::Distant { direction: direction.normalize(), irradiance: Vec3::ONE });
        }
        check_each(scene, &device, UVec2::ONE);
    }
}

/// The camera sees two walls that lean over the plate, one above it and one below, and get their light by way of it. That
/// tests the adjoint's samples and its delta lobes. The walls keep clear of the low angles at which normals are bent, where a
/// delta lobe has no exact adjoint.
fn seen_on_a_wall(is_flat: bool) {
    let device = Device::cpu();
    for side in [1.0, -1.0] {
        let mut scene = plate(is_flat, 6);
        let rectangle = rectangle(&mut scene);
        for half in [1.0, -1.0] {
            let (slope, centre) = (vec3(-0.4, 0.0, 0.35 * half), vec3(0.7, 0.0, 0.85 * half));
            let across = Vec3::Y * 1.2 * half;
            let to_world =
                Affine3A::from_cols(slope.into(), across.into(), slope.cross(across).into(), centre.into());
            add_shape(&mut scene, rectangle, to_world, 1.0);
        }
        let over_plate = Affine3A::from_translation(vec3(-0.2, 0.0, 0.5 * side))
            * Affine3A::from_scale(vec3(0.45, 0.8, 1.0));
        add_lamp(&mut scene, rectangle, over_plate, WHITE).flip_normals = side > 0.0;
        scene.camera.to_world = Camera::look_at(vec3(0.28, 0.0, 0.0), Vec3::X, Vec3::Z);
        scene.settings.max_depth = Some(3);
        check_each(scene, &device, UVec2::new(1, 2));
    }
}

#[test]
fn flat_and_seen_directly() {
    seen_directly(true);
}

#[test]
fn under_leaning_normals_and_seen_directly() {
    seen_directly(false);
}

#[test]
fn flat_and_seen_on_a_wall() {
    seen_on_a_wall(true);
}

#[test]
fn under_leaning_normals_and_seen_on_a_wall() {
    seen_on_a_wall(false);
}
