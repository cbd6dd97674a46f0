//! What the pilot decides by itself: light that no camera path finds is rendered, and a plain scene gets no light paths.

use glam::{Affine3A, Vec3, vec3};
use raywarp_render::Renderer;
use raywarp_runtime::Device;
use raywarp_scene::{Geometry, Integrator, Light, Material, Scene};

use crate::light_tracer::lights::fog;
use crate::light_tracer::{add_ceiling_lamp, corner};
use crate::stage::*;

const ETA: f32 = 1.33;

/// A floor under still water of this half `width`, in the sun, and seen from above at `centre`.
pub fn pool(width: f32, centre: Vec3, side: u32, spp: u32) -> Scene {
    let mut scene = empty(3.0, 0.5, side, spp);
    scene.camera.to_world = Affine3A::from_translation(centre) * scene.camera.to_world;
    let (rectangle, water) = (rectangle(&mut scene), glass(&mut scene, ETA));
    add_shape(&mut scene, rectangle, place(width, Vec3::ZERO), 0.5);
    add_shape(&mut scene, rectangle, place(width, Vec3::Z * 0.05), 0.0).material = water;
    scene.lights.push(Light::Distant { direction: vec3(0.6, 0.0, -0.8), irradiance: Vec3::splat(3.0) });
    scene.settings.integrator = Integrator::Auto;
    scene
}

/// Fresnel's reflectance, at this cosine and ratio of the far index to the near one.
fn reflectance(cosine: f32, eta: f32) -> f32 {
    let refracted = (1.0 - (1.0 - cosine * cosine) / (eta * eta)).max(0.0).sqrt();
    let amplitude = |a: f32, b: f32| ((a - b) / (a + b)).powi(2);
    0.5 * (amplitude(cosine, eta * refracted) + amplitude(eta * cosine, refracted))
}

/// The radiance of [`pool`] after one bounce on the floor, and after all.
fn radiance_of_pool() -> (f32, f32) {
    let once = 0.5 * 3.0 * 0.8 * (1.0 - reflectance(0.8, ETA)) * (1.0 - reflectance(1.0, ETA))
        / (std::f32::consts::PI * ETA * ETA);
    let from_below: f32 =
        (0..1000).map(|step| reflectance(((step as f32 + 0.5) / 1000.0).sqrt(), 1.0 / ETA) / 1000.0).sum();
    (once, once / (1.0 - 0.5 * from_below))
}

fn light_paths(scene: &Scene) -> u32 {
    Renderer::new(scene, &Device::scalar()).unwrap().prepare().unwrap().light_paths()
}

#[test]
fn a_sunlit_pool_has_its_closed_form_however_wide_it_is() {
    let (once, all) = radiance_of_pool();
    for (width, centre) in [(3.0, Vec3::ZERO), (300.0, vec3(130.0, -70.0, 0.0)), (3e4, Vec3::ZERO)] {
        assert_near(mean(&pool(width, centre, 64, 8)), all, 0.01);
    }
    let mut scene = pool(3.0, Vec3::ZERO, 64, 8);
    scene.settings.max_depth = Some(4);
    assert_near(mean(&scene), once, 0.01);
    scene.settings.integrator = Integrator::Path;
    assert_eq!(mean(&scene), 0.0);
}

#[test]
fn a_mirror_doubles_a_point_light() {
    let mut scene = empty(3.0, 0.5, 64, 8);
    let (rectangle, light) =
        (rectangle(&mut scene), |x| Light::Point { position: vec3(x, 0.0, 1.0), intensity: Vec3::ONE });
    add_shape(&mut scene, rectangle, place(0.6, Vec3::ZERO), 0.5);
    let mut mirrored = Scene { lights: vec![light(0.0)], ..scene.clone() };
    scene.lights.extend([light(0.0), light(-2.0)]);

    // Glass of a huge index of refraction reflects all light.
    let wall = Affine3A::from_translation(Vec3::NEG_X)
        * Affine3A::from_rotation_y(std::f32::consts::FRAC_PI_2)
        * place(3.0, Vec3::ZERO);
    add_shape(&mut mirrored, rectangle, wall, 0.0).material = glass(&mut mirrored, 1e4);
    mirrored.settings.integrator = Integrator::Auto;
    assert_near(mean(&mirrored), mean(&scene), 0.003);
}

#[test]
fn a_small_bead_far_from_the_view_is_noticed() {
    let mut scene = corner();
    scene.lights.push(Light::Point { position: vec3(0.0, 0.0, 2.0), intensity: Vec3::ONE });
    scene.settings.integrator = Integrator::Auto;
    let without = light_paths(&scene);
    let material = glass(&mut scene, 1.5);
    add_shape(&mut scene, Geometry::Sphere, place(0.005, vec3(0.2, 0.2, 1.4)), 0.0).material = material;
    assert_eq!(without, 0);
    assert!(light_paths(&scene) > 0);
}

#[test]
fn a_beam_through_glass_lights_fog() {
    let mut scene = empty(3.0, 0.5, 32, 16);
    let (medium, rectangle) = (fog(&mut scene), rectangle(&mut scene));
    (scene.camera_medium, scene.settings.max_depth) = (Some(medium), Some(2));
    scene.lights.push(Light::Point { position: vec3(-1.0, 0.0, 2.0), intensity: Vec3::ONE });
    scene.settings.spp = 256;
    let in_the_open = mean(&scene);

    // The glass around the light bends and reflects nothing, but is a bounce, and stops shadow rays.
    let (specular_reflectance, specular_transmittance) = (scene.add_scalar(0.0), scene.add_scalar(1.0));
    let material = scene.add_material(Material::Dielectric {
        eta: 1.0001,
        specular_reflectance,
        specular_transmittance,
        roughness: None,
    });
    let wall = Affine3A::from_translation(vec3(-0.99, 0.0, 2.0))
        * Affine3A::from_rotation_y(std::f32::consts::FRAC_PI_2);
    add_shape(&mut scene, rectangle, wall, 0.0).material = material;
    (scene.settings.max_depth, scene.settings.spp) = (Some(3), 32);
    assert!(mean(&scene) < 0.5 * in_the_open);
    scene.media[0].albedo.color *= 1e-3;
    scene.settings.integrator = Integrator::Auto;
    assert_near(mean(&scene), 1e-3 * in_the_open, 0.02);
}

#[test]
fn the_sun_crosses_glass_in_a_fog_without_end() {
    let mut scene = pool(3.0, Vec3::ZERO, 32, 32);
    (scene.camera_medium, scene.camera.near_clip) = (Some(fog(&mut scene)), 2.97);
    scene.media[0].extinction.color = Vec3::splat(0.1);
    scene.settings.max_depth = Some(3);
    // The water is a sheet that bends no light. So shadow rays pass through thin glass in its place, and find the same.
    let (specular_reflectance, specular_transmittance) = (scene.add_scalar(0.0), scene.add_scalar(1.0));
    let water = scene.shapes[1].material;
    scene[water] =
        Material::Dielectric { eta: 1.0001, specular_reflectance, specular_transmittance, roughness: None };
    let through_glass = mean(&scene);
    scene[water] = Material::ThinDielectric { eta: 1.0001, specular_reflectance, specular_transmittance };
    (scene.settings.integrator, scene.settings.max_depth) = (Integrator::Path, Some(2));
    assert_near(through_glass, mean(&scene), 0.02);
}

#[test]
fn a_plain_scene_gets_the_path_tracers_image() {
    let mut scene = corner();
    add_ceiling_lamp(&mut scene);
    let by_path = render(&scene).image.to_rgb().to_vec();
    scene.settings.integrator = Integrator::Auto;
    assert_eq!(light_paths(&scene), 0);
    assert_eq!(*render(&scene).image.to_rgb(), *by_path);
}
