//! Thin glass, which passes light without a bounce.

use std::f32::consts::PI;

use glam::{Affine2, Vec3};
use raywarp_scene::{Geometry, Light, Material, MaterialId, MetallicRoughness, Scene, Texture};
use raywarp_testing::gpu;

use crate::stage::*;

/// What a face of index 1.5 reflects head-on, and what gets through a sheet with two.
const FACE: f32 = 0.04;
const SHEET: f32 = (1.0 - FACE) / (1.0 + FACE);

fn thin_dielectric(scene: &mut Scene) -> MaterialId {
    let white = scene.add_scalar(1.0);
    scene.add_material(Material::ThinDielectric {
        eta: 1.5,
        specular_reflectance: white,
        specular_transmittance: white,
    })
}

fn gltf_glass(scene: &mut Scene, roughness: Texture, transmission: f32) -> MaterialId {
    let [metallic, transmission] = [0.0, transmission].map(|value| scene.add_scalar(value));
    let glass = MetallicRoughness {
        metallic,
        transmission,
        roughness: scene.add_texture(roughness),
        ..MetallicRoughness::new(scene)
    };
    scene.add_material(Material::MetallicRoughness(glass))
}

/// A speck of white floor under two panes and a light that alone would make it 1, with room for direct light only.
fn under_panes(light: u32, pane: impl FnOnce(&mut Scene) -> MaterialId) -> Scene {
    let mut scene = empty(0.5, 1e-3, 8, 64);
    scene.settings.max_depth = Some(2);
    add_shape(&mut scene, Geometry::Disk, place(0.01, Vec3::ZERO), 1.0);
    let material = pane(&mut scene);
    for height in [1.0, 2.0] {
        add_shape(&mut scene, Geometry::Disk, place(9.0, height * Vec3::Z), 0.0).material = material;
    }
    match light {
        0 => scene.lights.push(Light::Distant { direction: Vec3::NEG_Z, irradiance: Vec3::splat(PI) }),
        1 => scene.lights.push(Light::Point { position: 4.0 * Vec3::Z, intensity: Vec3::splat(16.0 * PI) }),
        _ => {
            _ = add_lamp(
                &mut scene,
                Geometry::Sphere,
                place(1.0, 4.0 * Vec3::Z),
                Texture::Constant(Vec3::splat(16.0)),
            )
        }
    }
    scene
}

#[test]
fn every_light_shines_through_every_kind_of_pane() {
    const SMOOTH: Texture = Texture::Constant(Vec3::ZERO);
    const POLISHED: Texture =
        Texture::Checkerboard { color0: Vec3::ZERO, color1: Vec3::splat(0.02), to_uv: Affine2::IDENTITY };
    let masked = |scene: &mut Scene| {
        let (material, opacity) = (thin_dielectric(scene), scene.add_scalar(0.5));
        scene.add_material(Material::Mask { opacity, material })
    };
    type Maker = fn(&mut Scene) -> MaterialId;
    let panes: [(Maker, f32); 6] = [
        (thin_dielectric, SHEET),
        (masked, 0.5 + 0.5 * SHEET),
        (|scene| glass(scene, 1.0), 1.0),
        (|scene| gltf_glass(scene, SMOOTH, 1.0), 1.0 - FACE),
        (|scene| gltf_glass(scene, SMOOTH, 0.6), 0.6 * (1.0 - FACE)),
        (|scene| gltf_glass(scene, POLISHED, 1.0), 1.0 - FACE),
    ];
    for (pane, through) in panes {
        (0..3).for_each(|light| assert_near(mean(&under_panes(light, pane)), through * through, 0.01));
    }
}

#[test]
fn a_pane_is_no_bounce_for_the_camera() {
    let mut scene = under_panes(2, thin_dielectric);
    scene.camera.to_world = raywarp_scene::Camera::look_at(0.5 * Vec3::Z, Vec3::Z, Vec3::Y);
    scene.settings.max_depth = Some(1);
    assert_near(mean(&scene), 16.0 * SHEET * SHEET, 1e-3);
}

#[test]
fn where_panes_are_bounces_every_light_still_shines_through_once() {
    for light in 0..3 {
        let mut scene = under_panes(light, thin_dielectric);
        (scene.settings.holes_are_bounces, scene.settings.max_depth, scene.settings.spp) =
            (true, Some(4), 1024);
        assert_near(mean(&scene), SHEET * SHEET, 0.03);
    }
}

#[test]
fn a_gpu_traces_the_same_paths_through_panes() {
    let Some(device) = gpu() else { return };
    let mut scene = under_panes(2, |scene| gltf_glass(scene, Texture::Constant(Vec3::ZERO), 0.6));
    (scene.settings.max_depth, scene.settings.spp) = (Some(4), 4);
    check_same_paths(&scene, &device);
}
