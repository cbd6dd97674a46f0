//! Guiding, inside a matte sphere that is lit through a small hole. Its wall has one radiance everywhere, which is known.

use std::f32::consts::{PI, TAU};
use std::ops::{ControlFlow, Range};

use glam::{Affine3A, Mat3, UVec2, Vec2, Vec3, vec3};
use raywarp_render::{Renderer, Rendering};
use raywarp_runtime::Device;
use raywarp_scene::{Crop, Geometry, Guiding, Light, Material, Mesh, Scene};
use raywarp_testing::{every_lanes, gpu};

use crate::stage::*;

/// The hole's share of the sphere.
const HOLE: f32 = 0.01;
/// With this film, the samples from `FIRST_GUIDED` on are guided.
const SIDE: u32 = 128;
const FIRST_GUIDED: u32 = 8;

/// The sphere, with its hole behind the camera. Nothing shines in yet.
fn cavity(albedo: f32) -> Scene {
    const RINGS: u32 = 40;
    const SECTORS: u32 = 64;
    let rim = (1.0 - 2.0 * HOLE).acos();
    let corner = |index: u32| {
        let polar = rim + (PI - rim) * (index / SECTORS) as f32 / RINGS as f32;
        let (sin, cos) = (TAU * (index % SECTORS) as f32 / SECTORS as f32).sin_cos();
        vec3(cos * polar.sin(), sin * polar.sin(), polar.cos())
    };
    let quad = |first: u32| {
        let next = first / SECTORS * SECTORS + (first + 1) % SECTORS;
        [[first, next, first + SECTORS], [next, next + SECTORS, first + SECTORS]]
    };
    let (positions, triangles) =
        ((0..(RINGS + 1) * SECTORS).map(corner), (0..RINGS * SECTORS).flat_map(quad));
    let mut scene = empty(0.1, 0.6, SIDE, 32);
    let mesh = scene.add_mesh(Mesh {
        positions: positions.collect(),
        triangles: triangles.collect(),
        ..Mesh::default()
    });
    add_shape(&mut scene, Geometry::Mesh(mesh), Affine3A::IDENTITY, albedo);
    scene
}

fn under_a_sky(albedo: f32) -> Scene {
    let mut scene = cavity(albedo);
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    scene
}

fn radiance(albedo: f32) -> f32 {
    albedo * HOLE / (1.0 - albedo * (1.0 - HOLE))
}

fn some_samples(scene: &Scene, device: &Device, samples: Range<u32>) -> Rendering {
    let renderer = Renderer::new(scene, device).unwrap();
    let mut film = renderer.prepare().unwrap();
    renderer.add_samples(&mut film, samples, |_| ControlFlow::Continue(())).unwrap();
    film.develop().unwrap()
}

/// The mean and the variance of the pixels.
fn moments(rendering: &Rendering) -> (f32, f32) {
    assert_eq!(rendering.invalid_paths, 0);
    let values = rendering.image.to_rgb();
    let mean = |term: &dyn Fn(f64) -> f64| {
        values.iter().map(|&value| term(value.into())).sum::<f64>() / values.len() as f64
    };
    let first = mean(&|value| value);
    (first as f32, mean(&|value| (value - first).powi(2)) as f32)
}

/// Checks the mean of guided samples, and that their variance is `gain` times lower than that of plain ones.
#[track_caller]
fn check(mut scene: Scene, device: &Device, expected: f32, gain: f32) {
    let (mean, variance) = moments(&some_samples(&scene, device, FIRST_GUIDED..FIRST_GUIDED + 16));
    assert_near(mean, expected, 0.01);
    scene.settings.guiding = Guiding::Off;
    let (_, plain) = moments(&some_samples(&scene, &Device::cpu(), FIRST_GUIDED..FIRST_GUIDED + 16));
    assert!(variance * gain < plain, "the variance is {variance}, and {plain} with no guiding");
}

#[test]
fn shadow_rays_find_the_sky_through_the_hole() {
    for device in every_lanes().into_iter().chain([Device::scalar()]).chain(gpu()) {
        check(under_a_sky(0.5), &device, radiance(0.5), 20.0);
    }
}

#[test]
fn they_share_an_environment_map_with_its_own_samples() {
    let mut scene = cavity(0.5);
    // The bright part lies where no wall sees it, but draws most of the map's samples.
    add_environment(&mut scene, UVec2::new(8, 9), Mat3::from_rotation_x(0.5 * PI), |_, y| {
        if y == 8 { 50.0 } else { 1.0 }
    });
    check(scene, &Device::cpu(), radiance(0.5), 20.0);
}

#[test]
fn another_light_keeps_its_mean_beside_them() {
    let mut scene = under_a_sky(0.5);
    // At the centre, a point adds its intensity to the irradiance of every wall.
    let intensity = PI * HOLE;
    scene.lights.push(Light::Point { position: Vec3::ZERO, intensity: Vec3::splat(intensity) });
    check(scene, &Device::cpu(), 2.0 * radiance(0.5), 10.0);
}

#[test]
fn bounces_find_a_lamp_behind_glass() {
    let mut scene = cavity(0.5);
    // Shadow rays would otherwise find the lamp through the glass.
    scene.settings.holes_are_bounces = true;
    let (white, rim) = (scene.add_texture(WHITE), 1.0 - 2.0 * HOLE);
    let glass =
        Material::ThinDielectric { eta: 1.0, specular_reflectance: white, specular_transmittance: white };
    let glass = scene.add_material(glass);
    add_shape(&mut scene, Geometry::Disk, place(0.25, Vec3::Z * rim), 0.0).material = glass;
    add_lamp(&mut scene, Geometry::Disk, place(0.5, Vec3::Z * (rim + 0.001)), WHITE).flip_normals = true;
    check(scene, &Device::cpu(), radiance(0.5), 5.0);
}

#[test]
fn white_walls_make_no_fireflies() {
    check(under_a_sky(0.95), &Device::cpu(), radiance(0.95), 5.0);
}

#[test]
fn shadow_rays_learn_which_lights_are_blocked() {
    let mut scene = cavity(0.5);
    let point =
        |position: Vec3, power: f32| Light::Point { position, intensity: Vec3::splat(power * PI * HOLE) };
    let outside = |number: u32| point(Vec2::from_angle(0.4 * number as f32).extend(-0.5) * 2.0, 5.0);
    scene.lights.extend((0..15).map(outside).chain([point(Vec3::ZERO, 1.0)]));
    check(scene, &Device::cpu(), radiance(0.5), 2.0);
}

#[test]
fn samples_are_split_where_the_noise_is() {
    // From outside, the sphere is black and the sky has no noise, and the wall behind the hole has much.
    let mut scene = under_a_sky(0.5);
    scene.camera = empty(3.0, 2.0, SIDE, 1).camera;
    for device in [Device::cpu()].into_iter().chain(gpu()) {
        let mut render_at = |offset: UVec2, guiding: Guiding, samples: u32| {
            (scene.film.crop, scene.settings.guiding) =
                (Some(Crop { offset, size: UVec2::splat(8) }), guiding);
            some_samples(&scene, &device, FIRST_GUIDED..FIRST_GUIDED + samples)
        };
        let [hole, plain] =
            [Guiding::On, Guiding::Off].map(|guiding| render_at(UVec2::splat(60), guiding, 512));
        assert_near(moments(&hole).0, radiance(0.5), 0.03);
        assert!(hole.rays > 4 * plain.rays && 4.0 * moments(&hole).1 < moments(&plain).1);
        let shell = render_at(UVec2::splat(44), Guiding::On, 16);
        assert!(moments(&shell).0 == 0.0 && shell.rays < 2 * shell.paths);
    }
}

#[test]
fn the_scale_of_the_scene_does_not_matter() {
    for scale in [1e-6, 1e6] {
        let mut scene = under_a_sky(0.5);
        scene.shapes[0].to_world = place(scale, Vec3::ZERO);
        scene.camera = empty(0.1 * scale, 0.6 * scale, SIDE, 1).camera;
        (scene.camera.near_clip, scene.camera.far_clip) = (0.0, f32::INFINITY);
        check(scene, &Device::cpu(), radiance(0.5), 20.0);
    }
}

#[test]
fn all_kernels_are_compiled_before_the_first_sample() {
    let device = Device::cpu().widest();
    let renderer = Renderer::new(&under_a_sky(0.5), &device).unwrap();
    let (mut film, compile_time) = (renderer.prepare().unwrap(), device.statistics().compile_time);
    renderer.add_samples(&mut film, 0..2 * FIRST_GUIDED, |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(device.statistics().compile_time, compile_time);
}

#[test]
fn the_first_samples_are_not_guided() {
    let mut scene = under_a_sky(0.5);
    let guided = some_samples(&scene, &Device::cpu(), 0..FIRST_GUIDED);
    scene.settings.guiding = Guiding::Off;
    assert_eq!(guided.image, some_samples(&scene, &Device::cpu(), 0..FIRST_GUIDED).image);
}

#[test]
fn a_sample_depends_on_no_crop_and_no_other_samples() {
    let (mut scene, device) = (under_a_sky(0.5), Device::cpu());
    let parts = [6..9, 9..12].map(|samples| some_samples(&scene, &device, samples).image.to_rgb());
    let corner = UVec2::new(40, 90);
    (scene.film.crop, scene.settings.spp) = (Some(Crop { offset: corner, size: UVec2::new(16, 1) }), 1000);
    let first = 3 * (corner.y * SIDE + corner.x) as usize;
    for (index, &whole) in some_samples(&scene, &device, 6..12).image.to_rgb().iter().enumerate() {
        assert_near(0.5 * (parts[0][first + index] + parts[1][first + index]), whole, 1e-5);
    }
}
