//! An integrator of your own: direct light by next-event estimation, with ambient occlusion in place of all other light.
//!
//! `cargo run --release --example custom_integrator [SCENE]` writes `custom_integrator.png`.

use raywarp::kernel::{kernel, kernels};
use raywarp::render::kernels::light::ReferencePoint;
use raywarp::render::kernels::{Color, Estimate, Pass, ShadowRay, Use, Vertex, World};
use raywarp::render::{Error, Integrator, Renderer, Work};
use raywarp::runtime::Device;

kernels!(raywarp::render::kernels);

/// The radiance that is taken to come from every open direction.
const AMBIENT: f32 = 0.4;

/// Follows the path of one sample to its first matte or glossy surface, and lights that. Surfaces farther away than
/// `reach` do not occlude.
#[kernel]
fn preview(thread: u32, world: &World, pass: &Pass, reach: f32, estimate: &mut Estimate) {
    let (mut walk, mut radiance, mut rays) = (pass.camera_walk(world, thread), Color::ZERO, 0);
    while walk.depth < 8 {
        rays += 1;
        let Some(crossing) = walk.next_surface(world) else {
            radiance += walk.throughput
                * world.lights.escaped(ReferencePoint::at(walk.ray.origin), walk.ray.direction).radiance;
            break;
        };
        let vertex = walk.vertex(world, &crossing);
        radiance += walk.throughput * vertex.emitted(world);

        let dimension = walk.dimension(world, Use::Light);
        let fractions = walk.sampler.point_bits(dimension);
        if let Some(light) =
            world.lights.sample_incident(&world.textures, vertex.reference_point(), fractions)
        {
            let factor = walk.throughput * vertex.evaluate(light.direction).value;
            radiance +=
                ShadowRay::new(world, &vertex, &light, factor, walk.sampler.stream(dimension)).trace(world);
            rays += 1;
        }

        let (lobe, direction) = (walk.number(world, Use::Lobe), walk.point(world, Use::Direction));
        let Some(sample) = vertex.sample(lobe, direction) else { break };
        walk.scatter(world, &vertex, &sample);
        // The walk goes on through mirrors and glass. Elsewhere its next ray only tests for occlusion.
        if !sample.delta {
            walk.ray.t_max = reach;
            if world.geometry.trace(&walk.ray, true).is_none() {
                radiance += walk.throughput * AMBIENT;
            }
            rays += 1;
            break;
        }
    }
    *estimate = pass.estimate(radiance, rays);
}

struct Preview;

impl Integrator for Preview {
    fn trace(&mut self, work: &mut Work) -> Result<(), Error> {
        let bounds = work.world.geometry.bounds;
        let reach = 0.1 * bounds.min.distance(bounds.max);
        work.launcher.launch(preview::call(work.world, work.pass, reach, work.estimates))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scene = match std::env::args_os().nth(1) {
        Some(path) => raywarp::scene::load(path, &Default::default())?,
        None => raywarp::scene::smallpt(),
    };
    let device = Device::auto()?;
    Renderer::new(&scene, &device)?.with_integrator(Preview).render()?.save("custom_integrator.png")?;
    println!("wrote custom_integrator.png on {}", device.info().name);
    Ok(())
}
