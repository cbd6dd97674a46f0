//! Every kind of light, and what lies between the lights and the surfaces.

use std::f32::consts::PI;

use glam::{Affine3A, Mat3, UVec2, Vec3, vec3};
use raywarp_render::{Error, Renderer};
use raywarp_runtime::Device;
use raywarp_scene::{Boundary, Falloff, Field, Geometry, Integrator, Light, Material, Medium, Mesh, Scene};
use raywarp_testing::{every_lanes, gpu};

use super::{add_ceiling_lamp, check_on, corner};
use crate::light_paths;
use crate::stage::*;

const COLOR: Vec3 = vec3(1.0, 0.6, 0.3);
const ABOVE: Vec3 = vec3(0.2, 0.4, 1.2);

/// Compares the path tracer with the light tracer, and with light paths that join it.
#[track_caller]
fn check(scene: Scene) {
    light_paths::check_connections(&scene);
    if scene.camera_medium.is_none() {
        light_paths::check_merging(&scene);
    }
    super::check(scene);
}

fn lit_by(light: impl FnOnce(&mut Scene) -> Light) -> Scene {
    let mut scene = corner();
    let light = light(&mut scene);
    scene.lights.push(light);
    scene
}

/// A light's transform that points down, and stretches its beam.
fn downwards() -> Affine3A {
    Affine3A::from_translation(ABOVE)
        * Affine3A::from_rotation_x(2.9)
        * Affine3A::from_scale(vec3(1.3, 0.7, 1.0))
}

fn spot(scene: &mut Scene, falloff: Falloff) -> Light {
    let texture = (falloff == Falloff::Linear).then(|| scene.add_texture(CHEQUERED));
    Light::Spot {
        to_world: downwards(),
        intensity: COLOR,
        beam_angle: 0.3,
        cutoff_angle: 0.7,
        falloff,
        texture,
    }
}

fn ranged(beam_angle: f32, cutoff_angle: f32) -> Light {
    Light::Ranged {
        position: ABOVE,
        direction: Vec3::NEG_Z,
        intensity: COLOR,
        beam_angle,
        cutoff_angle,
        range: 1.6,
    }
}

fn sun() -> Light {
    Light::Distant { direction: vec3(-0.5, 0.3, -0.8).normalize(), irradiance: COLOR }
}

fn add_sky(scene: &mut Scene) {
    add_environment(scene, UVec2::splat(8), Mat3::from_rotation_x(1.0), |x, y| {
        0.1 + ((x + 2 * y) % 5) as f32
    });
}

#[test]
fn lights_at_a_point() {
    check(lit_by(|_| Light::Point { position: ABOVE, intensity: COLOR }));
    for falloff in [Falloff::Linear, Falloff::Smooth, Falloff::Quadratic] {
        check(lit_by(|scene| spot(scene, falloff)));
    }
    check(lit_by(|_| ranged(0.4, 0.8)));
    check(lit_by(|_| ranged(PI, PI)));
    check(lit_by(|scene| Light::Goniometric {
        to_world: downwards(),
        intensity: COLOR,
        texture: scene.add_texture(CHEQUERED),
    }));
}

#[test]
fn lights_at_infinity() {
    check(lit_by(|_| sun()));
    let mut scene = corner();
    // Few of the rays from the whole sky meet the floor.
    scene.settings.spp = 24;
    check(Scene { lights: vec![Light::Constant { radiance: COLOR }], ..scene.clone() });
    add_sky(&mut scene);
    check(scene.clone());
    make_equal_area(&mut scene);
    check(scene.clone());
    scene.lights.push(Light::Portal { to_world: place(2.5, vec3(-1.0, -1.0, 0.9)), factor: COLOR });
    check(scene);
}

#[test]
fn emitting_shapes() {
    let tilt = Affine3A::from_translation(vec3(0.2, 0.5, 0.8)) * Affine3A::from_rotation_x(2.6);
    for kind in 0..5 {
        for (radiance, emits_both_sides) in [(WHITE, false), (CHEQUERED, true)] {
            let mut scene = corner();
            let geometry = match kind {
                0 => rectangle(&mut scene),
                1 => Geometry::Mesh(scene.add_mesh(crooked_mesh())),
                2 => Geometry::Disk,
                3 => Geometry::Cylinder,
                _ => Geometry::Sphere,
            };
            // The lamp would outshine the floor, whose light is what is compared.
            (scene.settings.hide_emitters, scene.settings.spp) = (true, 12);
            add_lamp(&mut scene, geometry, tilt * place(0.2, Vec3::ZERO), radiance).emits_both_sides =
                emits_both_sides;
            check(scene);
        }
    }
}

#[test]
fn copies_of_an_emitting_mesh_that_share_its_faces() {
    let mut scene = corner();
    let mut mesh = Mesh::rectangle();
    // So many faces, although they have no area, make the copies share them.
    mesh.triangles.extend(vec![[0, 0, 0]; 40_000]);
    let (mesh, emission) = (Geometry::Mesh(scene.add_mesh(mesh)), scene.add_texture(WHITE));
    for copy in 0..3 {
        let to_world = place(0.1 + 0.1 * copy as f32, vec3(0.6 * copy as f32 - 0.6, 0.6, 0.8));
        add_shape(&mut scene, mesh, to_world * Affine3A::from_rotation_x(3.0), 0.0).emission = Some(emission);
    }
    check(scene);
}

pub fn every_kind_at_once() -> Scene {
    let mut scene = lit_by(|scene| spot(scene, Falloff::Linear));
    scene.lights.extend([sun(), ranged(0.4, 0.8), Light::Constant { radiance: Vec3::splat(0.3) }]);
    add_ceiling_lamp(&mut scene);
    scene.settings.spp = 8;
    scene
}

#[test]
fn all_kinds_together_on_every_device() {
    for device in every_lanes().into_iter().chain(gpu()) {
        check_on(&device, every_kind_at_once());
    }
}

#[test]
fn the_greatest_depth_counts_the_same_segments() {
    for depth in 1..=3 {
        let mut scene = every_kind_at_once();
        scene.settings.max_depth = Some(depth);
        check(scene);
    }
}

pub fn fog(scene: &mut Scene) -> raywarp_scene::MediumId {
    let field = |color| Field { color, volume: None };
    let (extinction, albedo) = (field(vec3(0.4, 0.7, 1.0)), field(Vec3::splat(0.8)));
    scene.add_medium(Medium { extinction, albedo, emission: field(Vec3::ZERO), anisotropy: 0.4 })
}

#[test]
fn media_with_and_without_a_boundary() {
    let mut scene = every_kind_at_once();
    let (inside, material) = (Some(fog(&mut scene)), scene.add_material(Material::Null));
    // The lights nearby are within the ball.
    let ball = add_shape(&mut scene, Geometry::Sphere, place(1.2, vec3(0.0, 0.3, 0.6)), 0.0);
    (ball.material, ball.boundary) = (material, Some(Boundary { inside, outside: None }));
    scene.settings.spp = 32;
    check(scene);

    let mut scene = lit_by(|scene| spot(scene, Falloff::Smooth));
    (scene.camera_medium, scene.camera.near_clip) = (Some(fog(&mut scene)), 2.2);
    scene.settings.spp = 16;
    check(scene);
}

#[test]
fn light_that_no_path_can_start_from_is_refused() {
    let mut glowing = corner();
    glowing.camera_medium = Some(fog(&mut glowing));
    let mut sunlit = glowing.clone();
    glowing.media[0].emission.color = Vec3::ONE;
    sunlit.lights.push(sun());
    for (mut scene, cause) in [(glowing, "a medium that emits"), (sunlit, "no boundary")] {
        scene.settings.integrator = Integrator::Light;
        let error = Renderer::new(&scene, &Device::scalar()).unwrap().render().unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }) && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_lamp_that_lies_on_a_ceiling() {
    let mut scene = corner();
    add_ceiling_lamp(&mut scene);
    let ceiling = rectangle(&mut scene);
    add_shape(&mut scene, ceiling, place(30.0, Vec3::Z), 0.5).flip_normals = true;
    scene.camera.near_clip = 2.05;
    check(scene);
}
