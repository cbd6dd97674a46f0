//! Integrators from another crate, through the public interface alone.

use std::sync::atomic::AtomicU64;

use glam::{Vec2, Vec3, vec3};
use raywarp_kernel::{kernel, kernels};
use raywarp_render::kernels::{Color, Estimate, Pass, ShadowRay, Use, Vertex, World};
use raywarp_render::{Error, Integrator, Renderer, Rendering, Work};
use raywarp_runtime::Device;
use raywarp_scene::{Geometry, Light, Material, Scene};
use raywarp_testing::{every_lanes, gpu};

use crate::stage::*;

kernels!(raywarp_render::kernels);

/// Direct light by next-event estimation alone.
#[kernel]
fn direct_light(thread: u32, world: &World, pass: &Pass, estimate: &mut Estimate) {
    let (mut walk, mut radiance) = (pass.camera_walk(world, thread), Color::ZERO);
    if let Some(crossing) = walk.next_surface(world) {
        let vertex = walk.vertex(world, &crossing);
        radiance = vertex.emitted(world);
        let dimension = walk.dimension(world, Use::Light);
        let fractions = walk.sampler.point_bits(dimension);
        if let Some(light) =
            world.lights.sample_incident(&world.textures, vertex.reference_point(), fractions)
        {
            let factor = vertex.evaluate(light.direction).value;
            radiance +=
                ShadowRay::new(world, &vertex, &light, factor, walk.sampler.stream(dimension)).trace(world);
        }
    }
    *estimate = pass.estimate(radiance, 2);
}

/// The time of the camera's ray in red, and in green how far that of any later ray differs from it.
#[kernel]
fn times(thread: u32, world: &World, pass: &Pass, estimate: &mut Estimate) {
    let mut walk = pass.camera_walk(world, thread);
    let (time, mut drift, mut vertices) = (walk.ray.time, 0.0, 0.0);
    while walk.depth < 4
        && let Some(crossing) = walk.next_surface(world)
    {
        let vertex = walk.vertex(world, &crossing);
        let Some(sample) = vertex.sample(walk.number(world, Use::Lobe), walk.point(world, Use::Direction))
        else {
            break;
        };
        walk.scatter(world, &vertex, &sample);
        (drift, vertices) = (drift + (walk.ray.time - time).abs(), vertices + 1.0);
    }
    *estimate = pass.estimate(Color::from_rgb(Vec3::new(time, drift, vertices)), walk.depth);
}

/// Splats 1 and -1 evenly over the film, in red and green.
#[kernel]
fn even_splats(
    thread: u32,
    world: &World,
    pass: &Pass,
    size: Vec2,
    splats: &[AtomicU64],
    estimate: &mut Estimate,
) {
    let sampler = pass.light_sampler(world, thread);
    let value = Color::from_rgb(Vec3::new(1.0, -1.0, 0.0)) * size.element_product();
    pass.splat(
        world,
        splats,
        sampler.point(Use::Custom.at(0)) * size,
        value,
        sampler.point(Use::Custom.at(1)),
    );
    *estimate = pass.estimate(Color::ZERO, 0);
}

#[derive(Clone, Copy)]
enum Own {
    DirectLight,
    Times,
    EvenSplats,
    /// It forgets to launch anything.
    Idle,
}

impl Integrator for Own {
    fn trace(&mut self, work: &mut Work) -> Result<(), Error> {
        let (world, pass, size) = (work.world, work.pass, Vec2::splat(SIDE as f32));
        match self {
            Self::DirectLight => work.launcher.launch(direct_light::call(world, pass, work.estimates)),
            Self::Times => work.launcher.launch(times::call(world, pass, work.estimates)),
            Self::EvenSplats => {
                work.launcher.launch(even_splats::call(world, pass, size, work.splats, work.estimates))
            }
            Self::Idle => Ok(()),
        }
    }

    fn splats(&self) -> bool {
        matches!(self, Self::EvenSplats)
    }
}

const SIDE: u32 = 16;

/// A floor under a point light, with a ball that is half holes.
fn scene() -> Scene {
    let mut scene = empty(3.0, 1.0, SIDE, 16);
    let floor = rectangle(&mut scene);
    let material = add_shape(&mut scene, floor, place(1.0, Vec3::ZERO), 0.6).material;
    let opacity = scene.add_scalar(0.5);
    let masked = scene.add_material(Material::Mask { opacity, material });
    add_shape(&mut scene, Geometry::Sphere, place(0.4, Vec3::Z * 0.5), 0.0).material = masked;
    scene.lights.push(Light::Point { position: vec3(0.5, 0.3, 1.5), intensity: Vec3::ONE });
    scene
}

fn render_with(integrator: Own, device: &Device) -> Result<Rendering, Error> {
    Renderer::new(&scene(), device)?.with_integrator(integrator).render()
}

fn devices() -> impl Iterator<Item = Device> {
    every_lanes().into_iter().chain([Device::scalar()]).chain(gpu())
}

#[test]
fn direct_light_is_the_path_tracer_s_at_a_depth_of_two() {
    let mut limited = scene();
    limited.settings.max_depth = Some(2);
    let expected = render(&limited).image.to_rgb();
    assert!(expected.iter().sum::<f32>() > 10.0);
    for device in devices() {
        let found = render_with(Own::DirectLight, &device).unwrap().image.to_rgb();
        found.iter().zip(&expected).for_each(|(&found, &expected)| assert_near(found, expected, 1e-3));
    }
}

#[test]
fn a_path_keeps_one_time_and_a_pixel_s_times_are_stratified() {
    for device in devices() {
        let image = render_with(Own::Times, &device).unwrap().image.to_rgb();
        assert!(image.chunks(3).all(|pixel| (pixel[0] - 0.5).abs() <= 1.0 / 32.0 && pixel[1] == 0.0));
        assert!(image.chunks(3).any(|pixel| pixel[2] > 1.0));
    }
}

#[test]
fn splats_of_either_sign_are_averaged_over_the_light_paths() {
    for device in devices() {
        // The 256 paths of a sample are stratified, so each pixel gets one.
        let image = render_with(Own::EvenSplats, &device).unwrap().image.to_rgb();
        assert_eq!(image, [1.0, -1.0, 0.0].repeat((SIDE * SIDE) as usize));
    }
}

#[test]
fn a_missing_estimate_is_an_error() {
    let error = render_with(Own::Idle, &Device::cpu()).unwrap_err();
    assert!(error.to_string().contains("left unfinished"), "{error}");
}

#[test]
fn it_outlasts_a_change_of_view() {
    let (mut scene, device) = (scene(), Device::scalar());
    let mut renderer = Renderer::new(&scene, &device).unwrap().with_integrator(Own::Times);
    scene.settings.integrator = raywarp_scene::Integrator::Light;
    renderer.update_view(&scene).unwrap();
    assert_eq!(renderer.render().unwrap().image, render_with(Own::Times, &device).unwrap().image);
}
