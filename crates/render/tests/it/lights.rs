//! Sampling a light must agree with finding it by a ray, and both with closed forms.

use std::f32::consts::{FRAC_PI_2, PI};

use glam::{Affine3A, Mat3, Quat, UVec2, Vec2, Vec3, vec3};
use raywarp_render::Renderer;
use raywarp_render::kernels::World;
use raywarp_render::kernels::geometry::Ray;
use raywarp_render::kernels::light::{Incident, PackedNormal, ReferencePoint};
use raywarp_render::kernels::sampler::Sampler;
use raywarp_render::kernels::warp;
use raywarp_runtime::Device;
use raywarp_scene::{Falloff, Geometry, Light, Scene, Texture};

use crate::stage::*;

const ORIGIN: ReferencePoint = ReferencePoint { position: Vec3::ZERO, lit_side: PackedNormal::NONE };

/// The light that a ray from the origin finds, and how far away.
fn find(world: &World, point: ReferencePoint, direction: Vec3) -> (Incident, Option<f32>) {
    let ray = Ray::new(Vec3::ZERO, direction);
    let Some(hit) = world.geometry.trace(&ray, false) else {
        return (world.lights.escaped(point, direction), None);
    };
    let surface = world.geometry.surface(&ray, &hit);
    (world.lights.emitted(&world.textures, point, direction, &surface).unwrap_or_default(), Some(hit.t))
}

/// Checks that each light sample from the origin has the density and radiance that a ray finds there, and
/// that the samples add up, in each octant, to what uniform directions do.
#[track_caller]
pub fn check_sampling(scene: &Scene) {
    check_sampling_from(scene, ORIGIN);
}

/// The origin, on a surface with this normal.
fn facing(normal: Vec3) -> ReferencePoint {
    ReferencePoint { lit_side: PackedNormal::new(normal.normalize()), ..ORIGIN }
}

#[track_caller]
fn check_sampling_from(scene: &Scene, point: ReferencePoint) {
    const SAMPLES: u32 = 1 << 16;
    let renderer = Renderer::new(scene, &Device::cpu()).unwrap();
    let world = renderer.world();
    let octant = |direction: Vec3| direction.is_negative_bitmask() as usize;
    let (mut sampled, mut uniform, mut mismatches) = ([Vec3::ZERO; 8], [Vec3::ZERO; 8], 0);
    for index in 0..SAMPLES {
        let sampler = Sampler::new(0, UVec2::ZERO, index);
        let direction = warp::sphere(sampler.point(0));
        uniform[octant(direction)] += find(world, point, direction).0.radiance.to_rgb() / warp::SPHERE_PDF;

        let Some(sample) = world.lights.sample_incident(&world.textures, point, sampler.point_bits(1)) else {
            continue;
        };
        let (found, distance) = find(world, point, sample.direction);
        let reach = sample.position.map_or(f32::MAX, Vec3::length);
        if distance.is_none_or(|distance| distance > 0.999 * reach) {
            let weight = (sample.weight * world.lights.resolve(sample.deferred)).to_rgb();
            sampled[octant(sample.direction)] += weight;
            let agree = (found.pdf / sample.pdf - 1.0).abs() < 1e-2
                && found
                    .radiance
                    .to_rgb()
                    .abs_diff_eq(weight * sample.pdf, 1e-2 * found.radiance.to_rgb().length());
            mismatches += u32::from(!agree);
        }
    }
    // Rounding moves a few samples across an outline or a cell's edge.
    assert!(mismatches < SAMPLES / 1000, "{mismatches} samples differ from what their rays find");
    let total = uniform.iter().sum::<Vec3>().max_element();
    assert!(total > 0.0);
    for (sampled, uniform) in sampled.iter().zip(uniform) {
        assert!(sampled.abs_diff_eq(uniform, 0.01 * total), "{sampled} by sampling, {uniform} by rays");
    }
}

#[test]
fn area_lights_are_sampled_with_their_density() {
    let tilt = Affine3A::from_translation(vec3(0.2, -0.3, -1.6)) * Affine3A::from_rotation_x(0.5);
    for kind in 0..5 {
        for (radiance, mirror) in [(WHITE, 1.0), (CHEQUERED, 1.0), (CHEQUERED, -1.0)] {
            let mut scene = Scene::default();
            let (geometry, scale) = match kind {
                0 => (rectangle(&mut scene), vec3(1.0, 2.0, 1.0)),
                1 => (Geometry::Mesh(scene.add_mesh(crooked_mesh())), vec3(1.5, 1.0, 1.0)),
                2 => (Geometry::Disk, vec3(2.0, 1.0, 1.0)),
                3 => (Geometry::Cylinder, vec3(0.5, 0.5, 3.0)),
                _ => (Geometry::Sphere, Vec3::ONE),
            };
            add_lamp(
                &mut scene,
                geometry,
                tilt * Affine3A::from_scale(scale * vec3(mirror, 1.0, 1.0)),
                radiance,
            );
            check_sampling(&scene);
        }
    }
}

#[test]
fn lights_that_face_inwards_are_sampled_with_their_density() {
    for geometry in [Geometry::Sphere, Geometry::Cylinder] {
        let mut scene = Scene::default();
        add_lamp(&mut scene, geometry, place(2.0, vec3(0.5, 0.2, -1.0)), CHEQUERED).flip_normals = true;
        check_sampling(&scene);
    }
}

#[test]
fn environment_maps_are_sampled_with_their_density() {
    let sheared = Mat3::from_rotation_y(1.0) * Mat3::from_diagonal(vec3(-2.0, 1.0, 3.0));
    // The last has more texels than cells.
    for (size, to_world) in [([1, 1], Mat3::IDENTITY), ([13, 7], sheared), ([2501, 3], Mat3::IDENTITY)] {
        let mut scene = Scene::default();
        add_environment(&mut scene, size.into(), to_world, |x, y| ((x * x + 3 * y + 1) % 5).pow(3) as f32);
        check_sampling(&scene);
        check_sampling_from(&scene, facing(vec3(0.2, -0.7, 0.6)));
        // Beside other lights, it is chosen only part of the time.
        add_lamp(&mut scene, Geometry::Sphere, place(1.0, vec3(1.0, 1.0, 1.0)), CHEQUERED);
        add_lamp(&mut scene, Geometry::Disk, place(1.0, Vec3::NEG_Z), WHITE);
        check_sampling(&scene);
        make_equal_area(&mut scene);
        check_sampling(&scene);
    }
}

/// The light samples of a scene's environment, with the light of each over its density.
fn environment_samples(scene: &Scene, point: ReferencePoint) -> Vec<(Vec3, f32)> {
    let renderer = Renderer::new(scene, &Device::scalar()).unwrap();
    let World { lights, textures, .. } = renderer.world();
    Vec::from_iter((0..4096).map(|index| {
        let fractions = Sampler::new(0, UVec2::ZERO, index).point_bits(0);
        let light = lights.sample_incident(textures, point, fractions).unwrap();
        (light.direction, (light.weight * lights.resolve(light.deferred)).to_rgb().x)
    }))
}

#[test]
fn a_sun_of_one_texel_is_sampled_in_proportion() {
    let mut scene = Scene::default();
    add_environment(&mut scene, UVec2::new(500, 250), Mat3::IDENTITY, |x, y| f32::from((x, y) == (70, 93)));
    let weights = Vec::from_iter(environment_samples(&scene, ORIGIN).into_iter().map(|(_, weight)| weight));
    let [mean, square] =
        [1, 2].map(|power| weights.iter().map(|weight| weight.powi(power)).sum::<f32>() / 4096.0);
    let texel = (2.0 * PI / 500.0) * (PI / 249.0) * (PI * 93.0 / 249.0).sin();
    assert!((mean / texel - 1.0).abs() < 0.005, "{mean} against {texel}");
    // Cells as large as the texels would give 1.78.
    assert!(square / (mean * mean) < 1.02, "{square} and {mean}");
}

#[test]
fn a_surface_samples_the_sky_that_it_faces() {
    let mut scene = Scene::default();
    add_environment(&mut scene, UVec2::new(8, 4), Mat3::from_rotation_x(1.0), |_, _| 1.0);
    for index in 0..16 {
        let normal = warp::sphere(Sampler::new(0, UVec2::ZERO, index).point(0));
        let samples = environment_samples(&scene, facing(normal));
        let in_front = samples.iter().filter(|(direction, _)| direction.dot(normal) > 0.0).count();
        assert!(in_front > 3200, "{in_front} in front of {normal}");
    }
}

#[test]
fn an_equal_area_map_is_laid_out_as_in_pbrt() {
    let mut scene = Scene::default();
    add_environment(&mut scene, UVec2::splat(9), Mat3::IDENTITY, |x, y| (10 * x + y) as f32);
    make_equal_area(&mut scene);
    let renderer = Renderer::new(&scene, &Device::cpu()).unwrap();
    let texels = [
        (Vec3::Z, 44.0),
        (Vec3::X, 84.0),
        (Vec3::NEG_Y, 40.0),
        (vec3(-1.0, 1.0, 0.0), 26.0),
        (vec3(0.01, -0.01, -1.0), 80.0),
        (vec3(1.0, 0.2, -1.0), 86.0),
    ];
    for (direction, texel) in texels {
        assert_eq!(
            find(renderer.world(), ORIGIN, direction.normalize()).0.radiance.to_rgb().x,
            texel,
            "{direction}"
        );
    }
}

/// Lamps of all sizes and strengths that face every way, some with both sides.
fn scatter_lamps(scene: &mut Scene, count: u32) {
    let square = rectangle(scene);
    for index in 0..count {
        let sampler = Sampler::new(1, UVec2::ZERO, index);
        let position = warp::sphere(sampler.point(0)) * (2.0 + 6.0 * sampler.number(1));
        let rotation = Quat::from_rotation_arc(Vec3::Z, warp::sphere(sampler.point(2)));
        let to_world = Affine3A::from_scale_rotation_translation(
            Vec3::splat(0.2 + 0.5 * sampler.number(3)),
            rotation,
            position,
        );
        let geometry = [square, square, Geometry::Disk, Geometry::Sphere][index as usize % 4];
        let radiance = Texture::Constant(Vec3::splat(0.1 + sampler.number(4)));
        add_lamp(scene, geometry, to_world, radiance).emits_both_sides = index % 3 == 0;
    }
}

#[test]
fn a_tree_of_lights_is_sampled_with_its_density() {
    let mut scene = Scene::default();
    scatter_lamps(&mut scene, 150);
    check_sampling(&scene);
}

#[test]
fn a_tree_misses_no_light_and_finds_the_nearest() {
    // Point lights have no second way of being found.
    let (mut lights, mut expected) = (Vec::new(), 0.0);
    for index in 0..20_000 {
        let sampler = Sampler::new(2, UVec2::ZERO, index);
        let position = (sampler.point(0) * 200.0 - 100.0).extend(2.0 * sampler.number(1) - 0.5);
        expected += position.z.max(0.0) / position.length().powi(3);
        lights.push(Light::Point { position, intensity: Vec3::ONE });
    }
    let mut scene = empty(0.01, 1e-4, 16, 64);
    let floor = rectangle(&mut scene);
    add_shape(&mut scene, floor, place(0.01, Vec3::ZERO), 1.0);
    scene.lights = lights;
    assert_near(PI * mean(&scene), expected, 0.02);
    // Choosing by power, most pixels would have none of the few lights that matter.
    let pixels = render(&scene).image.to_rgb();
    assert!(pixels.iter().all(|value| (PI * value / expected - 1.0).abs() < 0.6));
}

/// Checks the irradiance at the origin, facing +z, by rendering a white floor there.
#[track_caller]
fn check_irradiance(expected: f32, add_lights: impl FnOnce(&mut Scene)) {
    let mut scene = empty(0.01, 1e-4, 4, 1024);
    let floor = rectangle(&mut scene);
    add_shape(&mut scene, floor, place(0.01, Vec3::ZERO), 1.0);
    add_lights(&mut scene);
    assert_near(PI * mean(&scene), expected, 3e-3);
}

#[test]
fn lights_without_area_match_their_closed_forms() {
    let point = Light::Point { position: vec3(3.0, 0.0, 4.0), intensity: Vec3::splat(50.0) };
    let distant = Light::Distant { direction: vec3(0.0, 0.8, -0.6), irradiance: Vec3::splat(5.0) };
    let constant = Light::Constant { radiance: Vec3::ONE };
    check_irradiance(1.6, |scene| scene.lights.push(point));
    check_irradiance(3.0, |scene| scene.lights.push(distant));
    check_irradiance(PI, |scene| scene.lights.push(constant));
    check_irradiance(4.6 + PI, |scene| scene.lights.extend([point, distant, constant]));

    let ramp = (0.5f32.cos() - 0.6f32.cos()) / (0.2f32.cos() - 0.6f32.cos());
    let smooth = ramp * ramp * (3.0 - 2.0 * ramp);
    for (falloff, between) in
        [(Falloff::Linear, 0.25), (Falloff::Quadratic, ramp * ramp), (Falloff::Smooth, smooth)]
    {
        for (angle, share) in [(0.1, 1.0), (0.5, between), (0.7, 0.0)] {
            let to_world = place(1.0, 2.0 * Vec3::Z) * Affine3A::from_rotation_x(PI + angle);
            let intensity = Vec3::splat(4.0);
            let spot = Light::Spot {
                to_world,
                intensity,
                beam_angle: 0.2,
                cutoff_angle: 0.6,
                falloff,
                texture: None,
            };
            check_irradiance(share + 1.6, |scene| scene.lights.extend([spot, point]));
        }
    }

    // A sky of radiance 1 + cos θ, with its pole turned to +z.
    let sky = |_, y| 1.0 + (PI * y as f32 / 63.0).cos();
    let upright = Mat3::from_rotation_x(FRAC_PI_2);
    check_irradiance(PI * 5.0 / 3.0, |scene| add_environment(scene, UVec2::new(8, 64), upright, sky));
}

#[test]
fn area_lights_match_their_closed_forms() {
    let check = |expected, geometry: Option<Geometry>, scale, height, flip_normals| {
        check_irradiance(expected, |scene| {
            let geometry = geometry.unwrap_or_else(|| rectangle(scene));
            add_lamp(scene, geometry, place(scale, height * Vec3::Z), WHITE).flip_normals = flip_normals;
        });
    };
    check(PI / 4.0, Some(Geometry::Sphere), 1.0, 2.0, false);
    check(PI * 1e-8, Some(Geometry::Sphere), 0.1, 1000.0, false);
    check(PI, Some(Geometry::Sphere), 3.0, 1.0, true);
    check(0.0, Some(Geometry::Sphere), 3.0, 1.0, false);
    check(PI / 5.0, Some(Geometry::Disk), 1.0, 2.0, true);
    check(0.0, Some(Geometry::Disk), 1.0, 2.0, false);
    check(PI / 2.0, Some(Geometry::Cylinder), 2.0, 0.0, true);
    // Lambert's formula: each edge of a square gives its angle times the cosine of its plane.
    let cosine = Vec2::new(1.0, 2.0).normalize().x;
    check(4.0 * cosine * cosine.atan(), None, 1.0, 2.0, true);
}

#[test]
fn a_gpu_reads_an_equal_area_map_as_the_cpu_does() {
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let mut scene = empty(3.0, 1.0, 8, 16);
    add_shape(&mut scene, Geometry::Sphere, place(0.3, Vec3::ZERO), 1.0);
    add_environment(&mut scene, UVec2::splat(7), Mat3::from_rotation_x(1.0), |x, y| (x * y % 5) as f32);
    make_equal_area(&mut scene);
    let image = Renderer::new(&scene, &gpu).unwrap().render().unwrap().image.to_rgb();
    assert_near(image.iter().sum::<f32>() / image.len() as f32, mean(&scene), 1e-3);
}
