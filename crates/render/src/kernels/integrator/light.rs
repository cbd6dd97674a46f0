//! The kernels that trace [light paths](super::light_path): those of the light tracer, and those that join camera paths.

use std::sync::atomic::AtomicU64;

use glam::Vec2;
use raywarp_kernel::kernel;

use super::OVERFLOW;
use super::gathering::Batch;
use super::light_path::{Contribution, LightPath, Receiver, aim, light_sampler};
use super::partner::Alone;
use super::path::Path;
use crate::kernels::bidirectional::Strategy;
use crate::kernels::bidirectional::gather::{GatherPoints, Grid, Links, Spot, Viewer};
use crate::kernels::color::Color;
use crate::kernels::dimension::Use;
use crate::kernels::guiding::Guide;
use crate::kernels::light::Departure;
use crate::kernels::pass::{Estimate, Pass};
use crate::kernels::world::World;
use crate::kernels::{KERNELS, splat};

/// One light path in this many counts its rays for all, since they would wait for each other at the counter.
const COUNTED: u32 = 64;

/// Adds the contributions of light paths to the film.
struct Splatter<'a> {
    pass: &'a Pass,
    splats: &'a [AtomicU64],
}

impl Receiver for Splatter<'_> {
    #[inline]
    fn sees(&self, world: &World, film_point: Vec2) -> bool {
        self.pass.sees(world, film_point)
    }

    #[inline(always)]
    fn connect(&mut self, world: &World, film_point: Vec2, light: Contribution, uv: Vec2) {
        self.pass.filter_splat(world, self.splats, film_point, light.value, uv);
    }

    #[inline(always)]
    fn merge(&mut self, pixel: u32, light: Contribution) {
        self.pass.add_splat(self.splats, pixel, light.value);
    }
}

/// Traces one of the light paths that `strategy` asks of each sample of a `batch`.
#[kernel]
#[expect(clippy::too_many_arguments, reason = "each buffer is a binding of its own")]
pub(crate) fn trace_aimed_light_path(
    thread: u32,
    world: &World,
    strategy: &Strategy,
    pass: &Pass,
    batch: Batch,
    heads: &[u32],
    links: &[Links],
    spots: &[Spot],
    viewers: &[Viewer],
    splats: &[AtomicU64],
) {
    let (position, number) = (thread / strategy.paths, thread % strategy.paths);
    let sample = batch.first_sample + position;
    let sampler = light_sampler(world.settings.seed, sample, strategy.paths, number);
    let Some(departure) = aim(world, strategy, sampler) else { return };
    let points = (GatherPoints { heads, links, spots, viewers }, batch.grid(strategy, position));
    let mut path = LightPath::new(world, strategy, points, departure, (sample, sampler));
    if !path.trace(world, &mut Splatter { pass, splats }) {
        splat::count_invalid(splats);
    }
    if number % COUNTED == 0 {
        splat::count_rays(splats, path.rays * COUNTED.min(strategy.paths - number));
    }
}

/// The light tracer: traces one light path, and one camera ray for the lights that the camera sees directly. `unguided` is
/// an empty guide, and there are no gather points.
#[kernel]
#[expect(clippy::too_many_arguments, reason = "each buffer is a binding of its own")]
pub(crate) fn trace_light_path(
    thread: u32,
    world: &World,
    unguided: &Guide,
    strategy: &Strategy,
    pass: &Pass,
    heads: &[u32],
    links: &[Links],
    spots: &[Spot],
    viewers: &[Viewer],
    splats: &[AtomicU64],
    estimate: &mut Estimate,
) {
    let (mut camera_path, mut rays) = (Path::new(world, pass.camera_walk(world, thread), Alone), 1);
    camera_path.is_one_segment = true;
    while camera_path.advance(world, unguided, world.geometry.trace(&camera_path.walk.ray, false)).continues {
        rays += 1;
    }
    let (mut radiance, sampler) = (camera_path.radiance(), pass.light_sampler(world, thread));
    let (fractions, uv) = (sampler.point_bits(Use::Light.at(0)), sampler.point(Use::Emission.at(0)));
    if let Some(mut emission) =
        world.lights.sample_emission(&world.textures, world.geometry.bounds, fractions, uv)
    {
        emission.power *= pass.share_of_thread();
        let points = (GatherPoints { heads, links, spots, viewers }, Grid::new(strategy, 0, 0, 0.0));
        let mut path = LightPath::new(world, strategy, points, Departure::unweighed(emission), (0, sampler));
        if !path.trace(world, &mut Splatter { pass, splats }) {
            radiance = Color::splat(OVERFLOW);
        }
        rays += path.rays;
    }
    *estimate = pass.estimate(radiance, rays);
}
