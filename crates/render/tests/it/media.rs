//! Media and see-through surfaces, on scenes with exact answers.

use std::f32::consts::PI;

use glam::{Affine3A, UVec2, UVec3, Vec3, vec3};
use raywarp_render::kernels::medium::Phase;
use raywarp_render::kernels::sampler::Sampler;
use raywarp_render::kernels::warp;
use raywarp_render::{Error, Renderer};
use raywarp_runtime::Device;
use raywarp_scene::{
    Boundary, Field, Geometry, Grid, Interpolation, Light, LoadOptions, Material, Medium, Mesh, Roulette,
    Scene, Texture, View, Volume,
};
use raywarp_testing::gpu;

use crate::stage::*;

const EXTINCTION: Vec3 = vec3(0.3, 1.0, 2.0);

/// Fills the cube `[-1, 1]³` with a medium.
fn add_cube(scene: &mut Scene, medium: Medium) {
    let boundary = Some(Boundary { inside: Some(scene.add_medium(medium)), outside: None });
    let (cube, null) = (Geometry::Mesh(scene.add_mesh(Mesh::cube())), scene.add_material(Material::Null));
    let shape = add_shape(scene, cube, Affine3A::IDENTITY, 0.0);
    (shape.material, shape.boundary) = (null, boundary);
}

/// A grid over that cube whose every column along z has the mean 1, and is empty in its upper half.
fn ramp(scene: &mut Scene, interpolation: Interpolation) -> Option<Volume> {
    let size = UVec3::new(5, 9, 20);
    let values = (0..size.element_product()).map(|i| (9.5 - (i / 45) as f32).max(0.0) * 0.4).collect();
    let grid = scene.add_grid(Grid { size, channels: 1, values });
    Some(Volume { grid, to_world: place(2.0, Vec3::NEG_ONE), interpolation })
}

/// Checks the mean of the image for a homogeneous medium, and for two grids with the same optical depth.
#[track_caller]
fn check(medium: Medium, tolerance: f32, expected: Vec3, make: impl Fn(Medium, &mut Scene)) {
    for interpolation in [None, Some(Interpolation::Nearest), Some(Interpolation::Bilinear)] {
        let mut scene = empty(3.0, 0.01, 16, 256);
        let volume = interpolation.and_then(|interpolation| ramp(&mut scene, interpolation));
        make(Medium { extinction: Field { volume, ..medium.extinction }, ..medium }, &mut scene);
        let found = mean_color(&scene);
        assert!(found.abs_diff_eq(expected, tolerance), "{interpolation:?}: {found}, expected {expected}");
    }
}

#[test]
fn a_slab_absorbs_and_emits_by_beers_law() {
    let medium =
        Medium { emission: Field::constant(Vec3::splat(3.0)), ..Medium::homogeneous(EXTINCTION, Vec3::ZERO) };
    let through = (-2.0 * EXTINCTION).exp();
    check(medium, 0.02, through + 3.0 * (1.0 - through), |medium, scene| {
        scene.lights.push(Light::Constant { radiance: Vec3::ONE });
        add_cube(scene, medium);
    });
}

#[test]
fn a_medium_in_balance_with_its_surroundings_vanishes() {
    let medium = Medium {
        emission: Field::constant(Vec3::ONE),
        anisotropy: 0.6,
        ..Medium::homogeneous(EXTINCTION, vec3(1.0, 0.5, 0.9))
    };
    check(medium, 0.015, Vec3::ONE, |medium, scene| {
        add_lamp(scene, Geometry::Sphere, place(5.0, Vec3::ZERO), WHITE).flip_normals = true;
        add_cube(scene, medium);
    });
}

#[test]
fn shadow_rays_cross_media_and_their_boundaries() {
    check(Medium::homogeneous(EXTINCTION, Vec3::ZERO), 0.005, (-2.0 * EXTINCTION).exp(), |medium, scene| {
        // The camera is between the cube and the floor, and no bounce is left for the boundaries.
        (scene.camera.near_clip, scene.settings.max_depth) = (4.5, Some(2));
        scene.lights.push(Light::Distant { direction: Vec3::NEG_Z, irradiance: Vec3::splat(PI) });
        add_shape(scene, Geometry::Disk, place(1.0, -2.0 * Vec3::Z), 1.0);
        add_cube(scene, medium);
    });
}

#[test]
fn sunlight_scatters_once_by_the_phase_function() {
    let medium = Medium { anisotropy: -0.5, ..Medium::homogeneous(EXTINCTION, Vec3::splat(0.8)) };
    let backwards = 1.5 / (4.0 * PI * 0.25);
    let expected = 0.8 * backwards * (1.0 - (-4.0 * EXTINCTION).exp()) / 2.0;
    check(medium, 0.003, expected, |medium, scene| {
        scene.settings.max_depth = Some(2);
        scene.lights.push(Light::Distant { direction: Vec3::NEG_Z, irradiance: Vec3::ONE });
        add_cube(scene, medium);
    });
}

#[test]
fn the_camera_can_be_in_a_medium() {
    let mut scene = empty(2.0, 0.01, 2, 1);
    scene.camera_medium = Some(scene.add_medium(Medium::homogeneous(EXTINCTION, Vec3::ZERO)));
    add_lamp(&mut scene, Geometry::Disk, Affine3A::IDENTITY, WHITE);
    assert!(mean_color(&scene).abs_diff_eq((-2.0 * EXTINCTION).exp(), 1e-5));
}

#[test]
fn the_phase_function_is_sampled_with_its_density() {
    for anisotropy in [-0.9, 0.0, 1e-4, 0.5] {
        let phase = Phase { forward: vec3(0.6, 0.0, 0.8), anisotropy };
        let (mut cosines, mut squares, mut total) = (0.0, 0.0, 0.0);
        for index in 0..1 << 14 {
            let uv = Sampler::new(0, UVec2::ZERO, index).point(0);
            let cosine = phase.sample(uv).dot(phase.forward);
            (cosines, squares) = (cosines + cosine, squares + cosine * cosine);
            total += phase.eval(warp::sphere(uv)) / warp::SPHERE_PDF;
        }
        // Its Legendre moments are the powers of the anisotropy.
        let (found, expected) = (
            vec3(cosines, squares, total) / 16384.0,
            vec3(anisotropy, (1.0 + 2.0 * anisotropy * anisotropy) / 3.0, 1.0),
        );
        assert!(found.abs_diff_eq(expected, 0.01), "{found}, expected {expected}");
    }
}

#[test]
fn holes_let_light_through_unless_they_are_bounces() {
    let lit = |holes_are_bounces, is_point| {
        let mut scene = empty(0.5, 1e-3, 8, 256);
        (scene.settings.holes_are_bounces, scene.settings.max_depth) = (holes_are_bounces, Some(4));
        add_shape(&mut scene, Geometry::Disk, place(0.01, Vec3::ZERO), 1.0);
        if is_point {
            scene.lights.push(Light::Point { position: 2.0 * Vec3::Z, intensity: Vec3::splat(PI) });
        } else {
            add_lamp(&mut scene, Geometry::Sphere, place(1.0, 2.0 * Vec3::Z), WHITE);
        }
        for height in [0.6, 0.8] {
            let material = add_shape(&mut scene, Geometry::Disk, place(9.0, height * Vec3::Z), 0.0).material;
            let opacity = scene.add_texture(Texture::Constant(Vec3::splat(0.2)));
            scene.shapes.last_mut().unwrap().material =
                scene.add_material(Material::Mask { opacity, material });
        }
        mean(&scene)
    };
    for (holes_are_bounces, is_point) in [(false, false), (false, true), (true, false)] {
        assert_near(lit(holes_are_bounces, is_point), 0.25 * 0.64, 0.03);
    }
    assert_eq!(lit(true, true), 0.0);
}

#[test]
fn a_camera_that_is_moved_finds_its_medium() {
    let mut scene = empty(3.0, 0.01, 4, 1);
    add_cube(&mut scene, Medium::homogeneous(Vec3::ONE, Vec3::ZERO));
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    for (height, depth) in [(0.5, 1.5f32), (-2.0, 0.0), (4.0, 2.0)] {
        let view = View { eye: Some(height * Vec3::Z), ..View::default() };
        LoadOptions { view, ..LoadOptions::default() }.apply(&mut scene).unwrap();
        assert_near(mean(&scene), (-depth).exp(), 1e-4);
    }
}

#[test]
fn a_dense_white_medium_keeps_all_its_light_under_either_roulette() {
    for roulette in [Roulette::Auto, Roulette::Mitsuba] {
        let mut scene = empty(3.0, 0.5, 8, 16);
        scene.settings.roulette = roulette;
        add_cube(&mut scene, Medium::homogeneous(Vec3::splat(100.0), Vec3::ONE));
        scene.lights.push(Light::Constant { radiance: Vec3::ONE });
        // No path is cut short, so there is no noise at all.
        assert_near(mean(&scene), 1.0, 2e-3);
    }
}

#[test]
fn a_grid_too_dense_to_step_through_is_refused() {
    let mut scene = Scene::default();
    let extinction = Field { color: Vec3::splat(1e9), volume: ramp(&mut scene, Interpolation::Nearest) };
    add_cube(&mut scene, Medium { extinction, ..Medium::homogeneous(Vec3::ONE, Vec3::ONE) });
    assert!(matches!(Renderer::new(&scene, &Device::cpu()), Err(Error::Media(_))));
}

#[test]
fn a_gpu_traces_the_same_paths_through_media() {
    let Some(device) = gpu() else { return };
    let mut scene = empty(3.0, 1.5, 24, 4);
    scene.settings.max_depth = Some(5);
    let volume = ramp(&mut scene, Interpolation::Bilinear);
    let fog = Medium { anisotropy: 0.3, ..Medium::homogeneous(EXTINCTION, Vec3::splat(0.7)) };
    let emission = Field { color: Vec3::splat(0.1), volume };
    add_cube(&mut scene, Medium { extinction: Field { volume, ..fog.extinction }, emission, ..fog });
    scene.camera_medium = Some(scene.add_medium(Medium::homogeneous(0.1 * EXTINCTION, Vec3::ONE)));
    add_lamp(&mut scene, Geometry::Sphere, place(0.5, 2.0 * Vec3::X), WHITE);
    check_same_paths(&scene, &device);
}
