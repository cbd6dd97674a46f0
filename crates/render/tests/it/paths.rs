//! The path tracer, the camera and the film, on scenes with exact answers.

use std::ops::ControlFlow;

use glam::{Affine3A, Mat3, UVec2, Vec3, vec3};
use raywarp_render::Renderer;
use raywarp_runtime::Device;
use raywarp_scene::{
    Crop, Falloff, Filter, FovAxis, Geometry, Integrator, Light, Material, Projection, Roulette, Scene,
    Settings, Texture, smallpt,
};
use raywarp_testing::gpu;

use crate::stage::*;

/// The inside of a sphere that emits 1 and reflects `albedo`.
fn furnace(albedo: f32) -> Scene {
    let mut scene = empty(0.1, 0.1, 8, 256);
    let emission = Some(scene.add_texture(WHITE));
    let sphere = add_shape(&mut scene, Geometry::Sphere, Affine3A::IDENTITY, albedo);
    (sphere.emission, sphere.flip_normals) = (emission, true);
    scene
}

#[test]
fn each_depth_adds_one_term_of_the_furnace_series() {
    let mut scene = furnace(0.5);
    for (max_depth, expected) in [(0, 0.0), (1, 1.0), (2, 1.5), (3, 1.75), (8, 2.0 - 1.0 / 128.0)] {
        scene.settings.max_depth = Some(max_depth);
        assert_near(mean(&scene), expected, 2e-3);
    }
}

#[test]
fn roulette_ends_paths_without_bias() {
    let mut scene = furnace(0.9);
    assert_near(mean(&scene), 10.0, 0.01);
    (scene.settings.roulette, scene.settings.rr_depth) = (Roulette::Mitsuba, 1);
    assert_near(mean(&scene), 10.0, 0.02);
    // A path has 10 surfaces on average, each with the ray that finds it and a shadow ray.
    let rendering = render(&scene);
    assert_near(rendering.rays as f32 / rendering.paths as f32, 20.0, 0.02);
}

#[test]
fn a_path_that_loses_nothing_ends() {
    let mut scene = furnace(1.0);
    scene.settings.spp = 16;
    let rendering = render(&scene);
    // A path has 384 surfaces on average, each with two rays.
    assert_near(rendering.rays as f32 / rendering.paths as f32, 768.0, 0.1);
}

#[test]
fn glass_vanishes_in_a_uniform_environment() {
    let mut scene = empty(3.0, 1.0, 8, 256);
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    let white = scene.add_texture(WHITE);
    let glass = Material::Dielectric {
        eta: 1.5,
        specular_reflectance: white,
        specular_transmittance: white,
        roughness: None,
    };
    add_shape(&mut scene, Geometry::Sphere, Affine3A::IDENTITY, 0.0).material = scene.add_material(glass);
    assert_near(mean(&scene), 1.0, 2e-3);
}

#[test]
fn hidden_emitters_still_light_the_scene() {
    let mut scene = empty(3.0, 1e-3, 4, 256);
    scene.settings.hide_emitters = true;
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    add_lamp(&mut scene, Geometry::Sphere, place(0.5, Vec3::Z), WHITE);
    let null = scene.add_material(Material::Null);
    add_shape(&mut scene, Geometry::Disk, Affine3A::IDENTITY, 0.5).material = null;
    assert_eq!(mean(&scene), 0.0);
    scene.shapes.pop();
    add_shape(&mut scene, Geometry::Disk, Affine3A::IDENTITY, 0.5);
    assert_near(mean(&scene), 0.5, 5e-3);
}

#[test]
fn a_hidden_back_lets_the_camera_through_but_casts_its_shadow() {
    let mut scene = empty(3.0, 1e-3, 2, 4);
    scene.settings.max_depth = Some(2);
    scene
        .lights
        .push(Light::Distant { direction: Vec3::NEG_Z, irradiance: Vec3::splat(std::f32::consts::PI) });
    let glow = Some(scene.add_texture(WHITE));
    add_shape(&mut scene, Geometry::Disk, Affine3A::IDENTITY, 0.5).emission = glow;
    add_shape(&mut scene, Geometry::Disk, place(1.0, Vec3::Z), 0.0).hides_back = true;
    assert_eq!(mean(&scene), 0.0);
    scene.shapes[1].flip_normals = true;
    assert_near(mean(&scene), 1.0, 1e-5);
}

/// A lamp that fills the half plane x > 0, under a camera at height 4 whose pixels are 1 wide there.
fn edge() -> Scene {
    let mut scene = empty(4.0, 4.0, 8, 4096);
    scene.film.crop = Some(Crop { offset: UVec2::new(0, 4), size: UVec2::new(8, 1) });
    let square = rectangle(&mut scene);
    add_lamp(&mut scene, square, place(20.0, 20.0 * Vec3::X), WHITE);
    scene
}

/// Checks the pixels of [`edge`] against the share of the lamp in a pixel centred on x.
#[track_caller]
fn check_edge(scene: &Scene, share: impl Fn(f32) -> f32) {
    let image = render(scene).image;
    for x in 0..8 {
        let (found, expected) = (image.texel(x, 0).x, share(x as f32 - 3.5));
        assert!((found - expected).abs() < 4e-3, "pixel {x} is {found}, expected {expected}");
    }
}

/// The share of a profile over `[-radius, radius]` that lies below `x`.
fn share_below(x: f32, radius: f32, profile: impl Fn(f32) -> f32) -> f32 {
    let points = (-2000..2000).map(|i| (i as f32 + 0.5) * radius / 2000.0);
    points.clone().filter(|&at| at < x).map(&profile).sum::<f32>() / points.map(&profile).sum::<f32>()
}

#[test]
fn filters_blur_an_edge_by_their_profiles() {
    let mut scene = edge();
    scene.camera.principal_point_offset.x = 0.25 / 8.0;
    check_edge(&scene, |x| share_below(x + 0.25, 0.5, |_| 1.0));
    for share_samples in [true, false] {
        scene.settings.share_samples = share_samples;
        for radius in [0.7, 1.0, 2.0] {
            scene.film.filter = Filter::Tent { radius };
            check_edge(&scene, |x| share_below(x + 0.25, radius, |at| radius - at.abs()));
        }
        scene.film.filter = Filter::Gaussian { stddev: 1.0, radius: 2.0 };
        check_edge(&scene, |x| share_below(x + 0.25, 2.0, |at| (-at * at / 2.0).exp() - (-2f32).exp()));
        // Mitsuba's default, a bell whose radius is far past its end, and one so wide that it is a parabola.
        for radius in [2.0, 100.0] {
            scene.film.filter = Filter::Gaussian { stddev: 0.5, radius };
            check_edge(&scene, |x| share_below(x + 0.25, 2.0, |at| (-2.0 * at * at).exp()));
        }
        scene.film.filter = Filter::Gaussian { stddev: 1e12, radius: 1.5 };
        check_edge(&scene, |x| share_below(x + 0.25, 1.5, |at| 2.25 - at * at));
    }
}

#[test]
fn sharing_samples_lessens_the_variance() {
    let mut scene = furnace(0.7);
    // With more samples, stratification would hide some of the gain.
    scene.film.resize(UVec2::splat(256));
    scene.settings = Settings { spp: 1, roulette: Roulette::Mitsuba, rr_depth: 1, ..scene.settings };
    for filter in [Filter::Tent { radius: 1.0 }, Filter::Gaussian { stddev: 0.5, radius: 2.0 }] {
        scene.film.filter = filter;
        let [shared, alone] = [true, false].map(|share_samples| {
            scene.settings.share_samples = share_samples;
            render(&scene).image.to_rgb().iter().map(|value| (value - 1.0 / 0.3).powi(2)).sum::<f32>()
        });
        assert!(shared < 0.7 * alone, "{filter:?}: {shared} against {alone}");
    }
}

#[test]
fn a_thin_lens_blurs_what_is_out_of_focus() {
    let mut scene = edge();
    scene.film.filter = Filter::Tent { radius: 1e-3 };
    for (focus_distance, blur) in [(4.0, 1e-3f32), (2.0, 3.0), (8.0, 1.5)] {
        let fov = 90f32.to_radians();
        scene.camera.projection =
            Projection::Perspective { fov, axis: FovAxis::X, aperture_radius: 3.0, focus_distance };
        check_edge(&scene, |x| share_below(x, blur, |at| (blur * blur - at * at).sqrt()));
    }
}

#[test]
fn clipping_planes_are_flat() {
    let mut scene = edge();
    let fov = 90f32.to_radians();
    let pinhole =
        Projection::Perspective { fov, axis: FovAxis::X, aperture_radius: 0.0, focus_distance: 1.0 };
    for projection in [scene.camera.projection, pinhole] {
        scene.camera.projection = projection;
        for (near, far, expected) in [(3.9, 4.1, 0.5), (4.1, 9.0, 0.0), (0.0, 3.9, 0.0)] {
            (scene.camera.near_clip, scene.camera.far_clip) = (near, far);
            assert_near(mean(&scene), expected, 1e-3);
        }
    }
}

fn small_box(width: u32, height: u32, spp: u32) -> Scene {
    let mut scene = smallpt();
    scene.film.resize(UVec2::new(width, height));
    (scene.settings.spp, scene.settings.integrator) = (spp, Integrator::Path);
    scene
}

#[test]
fn an_image_does_not_depend_on_how_the_work_is_divided() {
    let mut scene = small_box(21, 13, 37);
    let whole = render(&scene).image;

    let renderer = Renderer::new(&scene, &Device::cpu()).unwrap();
    let mut film = renderer.prepare().unwrap();
    renderer.add_samples(&mut film, 0..37, |_| ControlFlow::Break(())).unwrap();
    let stop = film.spp() as u32;
    assert!(0 < stop && stop < 30);
    for samples in [stop..30, 30..30, 30..37] {
        renderer.add_samples(&mut film, samples, |_| ControlFlow::Continue(())).unwrap();
    }
    assert_eq!(film.develop().unwrap().image, whole);

    scene.film.crop = Some(Crop { offset: UVec2::new(17, 9), size: UVec2::ONE });
    assert!(render(&scene).image.texel(0, 0).abs_diff_eq(whole.texel(17, 9), 1e-6));
    scene.settings.seed = 1;
    assert_ne!(render(&scene).image.texel(0, 0), whole.texel(17, 9));
}

fn check_precision(device: &Device) {
    let radiance = vec3(0.1, 1e-9 / 3.0, 7e9 / 3.0);
    let mut scene = empty(1.0, 1.0, 1, 1);
    scene.lights.push(Light::Constant { radiance });
    let renderer = Renderer::new(&scene, device).unwrap();
    // A film for one sample has one thread, which here gets them all.
    let mut film = renderer.prepare().unwrap();
    let samples = if device.is_native() { 1 << 20 } else { 1 << 14 };
    renderer.add_samples(&mut film, 0..samples, |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(film.develop().unwrap().image.texel(0, 0), radiance);
}

#[test]
fn a_million_samples_lose_no_precision() {
    check_precision(&Device::cpu());
}

#[test]
fn a_gpu_keeps_the_compensation_of_its_sums() {
    if let Some(device) = gpu() {
        check_precision(&device);
    }
}

#[test]
fn paths_that_overflow_are_counted_and_left_out() {
    let mut scene = edge();
    scene.settings.spp = 4;
    scene.shapes[0].emission = Some(scene.add_texture(Texture::Constant(Vec3::splat(f32::MAX))));
    let rendering = render(&scene);
    assert_eq!(rendering.invalid_paths, rendering.paths / 2);
    assert!(rendering.image.to_rgb().iter().all(|&value| value == 0.0));
}

#[test]
fn a_gpu_traces_the_same_paths_as_the_cpu() {
    let Some(device) = gpu() else { return };
    let mut scene = small_box(48, 36, 4);
    // The front wall makes way for the lights at infinity.
    scene.shapes.remove(5);
    scene.film.filter = Filter::Gaussian { stddev: 0.5, radius: 2.0 };
    let mesh = Geometry::Mesh(scene.add_mesh(crooked_mesh()));
    for (x, geometry) in [(20.0, mesh), (50.0, Geometry::Sphere), (80.0, Geometry::Cylinder)] {
        add_lamp(&mut scene, geometry, place(6.0, vec3(x, 50.0, 40.0)), CHEQUERED);
    }
    let (intensity, texture) = (Vec3::splat(300.0), Some(scene.add_texture(CHEQUERED)));
    let to_world = place(1.0, vec3(50.0, 70.0, 90.0)) * Affine3A::from_rotation_x(2.0);
    scene.lights.extend([
        Light::Point { position: vec3(30.0, 60.0, 110.0), intensity },
        Light::Spot {
            to_world,
            intensity,
            beam_angle: 0.3,
            cutoff_angle: 0.7,
            falloff: Falloff::Linear,
            texture,
        },
        Light::Distant { direction: vec3(0.0, -0.6, -0.8), irradiance: Vec3::ONE },
    ]);
    add_environment(&mut scene, UVec2::new(9, 5), Mat3::IDENTITY, |x, y| (x * y % 3) as f32);

    check_same_paths(&scene, &device);
}

#[test]
fn unlit_surfaces_show_their_colour_and_light_nothing() {
    let mut scene = empty(3.0, 0.1, 4, 16);
    let [zero, half, one] = [0.0, 0.5, 1.0].map(|value| scene.add_scalar(value));
    let unlit = scene.add_material(Material::Unlit { color: half });
    add_shape(&mut scene, Geometry::Sphere, place(5.0, Vec3::ZERO), 0.0).material = unlit;
    scene.settings.max_depth = Some(1);
    assert_near(mean(&scene), 0.5, 1e-5);
    scene.settings.max_depth = None;
    add_shape(&mut scene, Geometry::Disk, Affine3A::IDENTITY, 1.0);
    assert_eq!(mean(&scene), 0.0);
    let mirror = Material::Conductor { eta: zero, k: one, specular_reflectance: half, roughness: None };
    scene.shapes[1].material = scene.add_material(mirror);
    assert_near(mean(&scene), 0.25, 1e-5);
}
