//! Solids, which nest and overlap by themselves.

use glam::{Affine3A, Vec3, vec3};
use raywarp_render::Renderer;
use raywarp_runtime::Device;
use raywarp_scene::{Camera, Geometry, Light, Material, Medium, Mesh, Scene, Solid};
use raywarp_testing::gpu;

use crate::stage::*;

/// A white sky, seen along the z axis from `height`.
fn sky(height: f32) -> Scene {
    let mut scene = empty(height, 0.1, 8, 256);
    scene.camera.to_world = Camera::look_at(height * Vec3::Z, (height - 1.0) * Vec3::Z, Vec3::Y);
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    scene
}

/// Adds a slab between two heights. Without an index its boundary is a null surface.
fn add_slab(scene: &mut Scene, [low, high]: [f32; 2], absorption: f32, eta: Option<f32>) {
    let material = eta.map(|eta| glass(scene, eta)).unwrap_or_else(|| scene.add_material(Material::Null));
    let medium = (absorption > 0.0)
        .then(|| scene.add_medium(Medium::homogeneous(Vec3::splat(absorption), Vec3::ZERO)));
    let (cube, half) = (Geometry::Mesh(scene.add_mesh(Mesh::cube())), (high - low) / 2.0);
    let to_world = Affine3A::from_translation((low + half) * Vec3::Z)
        * Affine3A::from_scale(vec3(2.0 + half, 2.0 + half, half));
    let slab = add_shape(scene, cube, to_world, 0.0);
    (slab.material, slab.solid) = (material, Some(Solid { medium }));
}

/// Slabs of absorption 0.5 and then 0.1, with a clear one inside the second.
fn nested(height: f32, eta: Option<f32>) -> Scene {
    let mut scene = sky(height);
    for (heights, absorption) in [([-1.0, 1.0], 0.5), ([-0.5, 0.7], 0.1), ([0.0, 0.2], 0.0)] {
        add_slab(&mut scene, heights, absorption, eta);
    }
    scene
}

#[test]
fn a_ray_that_leaves_a_solid_is_back_in_the_one_around_it() {
    for eta in [None, Some(1.0)] {
        assert_near(mean(&nested(3.0, eta)), (-0.5f32 * 0.8 - 0.1).exp(), 1e-3);
    }
}

#[test]
fn the_camera_may_start_in_any_solid_and_may_move() {
    let mut renderer = Renderer::new(&nested(3.0, Some(1.0)), &Device::cpu()).unwrap();
    for (height, depth) in [(0.9, 0.45), (0.5, 0.33), (0.1, 0.3), (-0.8, 0.1), (-2.0, 0.0f32)] {
        let scene = nested(height, Some(1.0));
        assert_near(mean(&scene), (-depth).exp(), 1e-3);
        renderer.update_view(&scene).unwrap();
        assert_eq!(renderer.render().unwrap().image, render(&scene).image);
    }
}

#[test]
fn each_ray_of_a_camera_at_a_waterline_starts_on_its_own_side() {
    let mut scene = sky(0.0);
    add_slab(&mut scene, [-2.0, 0.0], 0.5, None);
    // It looks along the surface from just above, so that a quarter of its rays start below.
    scene.camera.to_world = Camera::look_at(0.05 * Vec3::Z, vec3(1.0, 0.0, 0.05), Vec3::Z);
    assert_near(mean(&scene), 0.75 + 0.25 * (-1.5f32).exp(), 1e-3);
}

/// The light that gets through one slab of index 1.5 in air, head-on, with this transmittance inside.
fn through_glass(inside: f32) -> f32 {
    0.96 * 0.96 * inside / (1.0 - 0.04 * 0.04 * inside * inside)
}

/// The scene with a black ceiling over the camera, so that only light from below counts.
fn backlit(mut scene: Scene) -> Scene {
    add_shape(&mut scene, Geometry::Disk, place(9.0, 5.0 * Vec3::Z), 0.0);
    scene
}

#[test]
fn an_index_of_refraction_counts_against_that_around_it() {
    assert_near(mean(&backlit(nested(3.0, Some(1.5)))), through_glass((-0.5f32).exp()), 0.01);
}

#[test]
fn where_solids_overlap_the_later_one_fills_the_space() {
    for height in [3.0f32, -3.0] {
        let mut scene = sky(3.0);
        add_slab(&mut scene, if height > 0.0 { [0.0, 1.0] } else { [-1.0, 0.3] }, 0.5, Some(1.5));
        add_slab(&mut scene, if height > 0.0 { [-1.0, 0.3] } else { [0.0, 1.0] }, 0.1, Some(1.5));
        let depth: f32 = if height > 0.0 { 0.7 * 0.5 + 1.3 * 0.1 } else { 0.7 * 0.1 + 1.3 * 0.5 };
        assert_near(mean(&backlit(scene)), through_glass((-depth).exp()), 0.01);
    }
}

#[test]
fn shadow_rays_keep_track_of_solids() {
    let mut scene = nested(-1.5, None);
    scene.lights =
        vec![Light::Distant { direction: Vec3::NEG_Z, irradiance: Vec3::splat(std::f32::consts::PI) }];
    add_shape(&mut scene, Geometry::Disk, place(1.0, -2.0 * Vec3::Z), 1.0);
    assert_near(mean(&scene), (-0.5f32).exp(), 1e-3);
}

#[test]
fn solids_nested_past_the_limit_are_reported() {
    let invalid_paths = |layers: u32| {
        let mut scene = sky(99.0);
        scene.settings.spp = 1;
        (1..=layers).for_each(|layer| {
            add_slab(&mut scene, [-(layer as f32), layer as f32], 0.001 * layer as f32, None)
        });
        render(&scene).invalid_paths
    };
    assert_eq!((invalid_paths(25), invalid_paths(27)), (0, 64));
}

#[test]
fn a_gpu_traces_the_same_paths_through_solids() {
    let Some(device) = gpu() else { return };
    let mut scene = nested(0.9, Some(1.5));
    add_slab(&mut scene, [-3.0, -0.8], 0.2, Some(1.3));
    scene.settings.spp = 4;
    check_same_paths(&scene, &device);
}
