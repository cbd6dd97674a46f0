//! The weights at every kind of vertex: all materials, sharp bounces, holes and media.

use glam::{Affine3A, UVec2, Vec3, vec3};
use raywarp_runtime::Device;
use raywarp_scene::{Boundary, Camera, FovAxis, Geometry, Light, Material, MaterialId, Projection, Scene};
use raywarp_testing::{every_lanes, gpu};

use super::{behind_a_window, check_connections, check_merging, check_on, compare_forced};
use crate::light_tracer::lights::{every_kind_at_once, fog};
use crate::light_tracer::{add_ceiling_lamp, corner};
use crate::materials::every_material;
use crate::stage::*;

/// A white floor, and a wall beside it. A lamp faces the wall, from which the floor gets most of its
/// light. The floor is the first shape, and the wall the second. It slopes so that a mirror shows the wall, and there is ground
/// below it for glass to show.
fn floor_and_wall(mut scene: Scene, spp: u32) -> Scene {
    let Scene { camera, film, settings, .. } = empty(3.0, 0.8, 32, spp);
    (scene.camera, scene.film, scene.settings) = (camera, film, settings);
    let rectangle = rectangle(&mut scene);
    add_shape(&mut scene, rectangle, Affine3A::from_rotation_y(-0.35), 0.8);
    let upright =
        |x: f32, angle: f32| Affine3A::from_translation(vec3(x, 0.0, 1.0)) * Affine3A::from_rotation_y(angle);
    add_shape(&mut scene, rectangle, upright(-1.1, 1.6), 0.8);
    let over_floor = upright(-0.2, -1.57) * Affine3A::from_scale(vec3(0.5, 0.8, 1.0));
    add_lamp(&mut scene, rectangle, Affine3A::from_translation(Vec3::Z * 0.5) * over_floor, WHITE);
    add_shape(&mut scene, rectangle, place(2.0, Vec3::Z * -0.6), 0.8);
    scene.settings.max_depth = Some(5);
    scene
}

/// Gives the shape at this `position` each material in turn. Most images must be clean enough to show an error of a few percent.
fn check_each_material(position: usize, merges: bool) {
    let scene = floor_and_wall(every_material(), 12);
    let mut scene = if merges { behind_a_window(&scene) } else { scene };
    let (count, mut failures, mut noises) = (every_material().materials.len(), Vec::new(), Vec::new());
    for id in (0..count as u32).map(MaterialId) {
        scene.shapes[position].material = id;
        match compare_forced(&Device::scalar(), &scene, 2.0, merges, UVec2::ONE) {
            Ok(noise) => noises.extend(noise),
            Err(why) => failures.push(format!("{id:?} {:?}: {why}", scene[id])),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    noises.sort_by(f64::total_cmp);
    assert!(noises.len() > count / 2 && noises[noises.len() * 3 / 4] < 0.02, "{noises:?}");
}

#[test]
fn every_material_as_the_vertex_that_is_connected() {
    check_each_material(0, false);
}

#[test]
fn every_material_as_the_vertex_that_is_merged() {
    check_each_material(0, true);
}

#[test]
fn every_material_as_the_first_vertex_from_the_light() {
    check_each_material(1, false);
}

/// [`corner`] under a lamp, with a ball of glass.
fn with_glass() -> Scene {
    let mut scene = corner();
    add_ceiling_lamp(&mut scene);
    scene.shapes[2].material = glass(&mut scene, 1.5);
    scene.settings.spp = 8;
    scene
}

#[test]
fn few_light_paths_or_many_give_the_same_image() {
    // With few, pixels share their gather points.
    for ratio in [1.0 / 32.0, 0.5, 8.0] {
        check_on(&Device::scalar(), &behind_a_window(&with_glass()), ratio, true);
    }
}

#[test]
fn in_perspective_the_radius_grows_with_the_distance() {
    let mut scene = with_glass();
    scene.camera.to_world = Camera::look_at(vec3(0.9, -0.9, 0.5), vec3(0.0, 0.0, 0.1), Vec3::Z);
    scene.camera.projection =
        Projection::Perspective { fov: 0.9, axis: FovAxis::X, aperture_radius: 0.02, focus_distance: 1.0 };
    scene.settings.hide_emitters = true;
    // All is seen from within a ball of glass.
    let (material, eye) = (glass(&mut scene, 1.1), scene.camera.to_world.translation.into());
    add_shape(&mut scene, Geometry::Sphere, place(0.1, eye), 0.0).material = material;
    check_on(&Device::scalar(), &scene, 4.0, true);
}

#[test]
fn holes_and_thin_glass_whether_they_are_bounces_or_not() {
    for holes_are_bounces in [false, true] {
        let mut scene = corner();
        let (white, half, rectangle) = (scene.add_scalar(1.0), scene.add_scalar(0.5), rectangle(&mut scene));
        let pane = Material::ThinDielectric {
            eta: 1.5,
            specular_reflectance: scene.add_scalar(0.0),
            specular_transmittance: white,
        };
        let pane = scene.add_material(pane);
        add_shape(&mut scene, rectangle, place(3.0, Vec3::Z * 0.9), 0.0).material = pane;
        scene.shapes[0].material =
            scene.add_material(Material::Mask { opacity: half, material: scene.shapes[0].material });
        scene.lights.push(Light::Point { position: vec3(0.5, 0.0, 1.5), intensity: Vec3::ONE });
        (scene.settings.holes_are_bounces, scene.settings.spp) = (holes_are_bounces, 8);
        check_connections(&scene);
        check_merging(&scene);
    }
}

#[test]
fn fog_within_glass() {
    let mut scene = with_glass();
    let inside = Some(fog(&mut scene));
    scene.media[0].extinction.color *= 3.0;
    let ball = &mut scene.shapes[2];
    (ball.to_world, ball.boundary) =
        (place(0.6, vec3(0.2, 0.0, 0.61)), Some(Boundary { inside, outside: None }));
    // The floor is black, so that the fog's own light counts.
    scene.shapes[0].material = scene.shapes[3].material;
    (scene.settings.spp, scene.settings.max_depth) = (96, Some(8));
    check_on(&Device::scalar(), &scene, 1.0, true);
}

#[test]
fn on_every_device() {
    for device in every_lanes().into_iter().chain(gpu()) {
        let mut scene = behind_a_window(&every_kind_at_once());
        scene.settings.spp = 2;
        check_on(&device, &scene, 2.0, true);
    }
}
