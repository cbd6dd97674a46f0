//! The light tracer: paths start at the lights, and each vertex is connected to the camera and splatted onto the film.
//!
//! Lights that the camera sees directly are left to a camera ray, which finds the environment too.

use std::sync::atomic::AtomicU32;

use raywarp_kernel::{kernel, regroup};

use super::partner::Alone;
use super::path::Path;
use super::{OVERFLOW, shading_key};
use crate::kernels::KERNELS;
use crate::kernels::color::Color;
use crate::kernels::dimension::Use;
use crate::kernels::geometry::{Hit, Ray};
use crate::kernels::guiding::Guide;
use crate::kernels::light::Emission;
use crate::kernels::pass::{Estimate, Pass};
use crate::kernels::sampler::Sampler;
use crate::kernels::transport::{AdjointVertex, Passage, Vertex, Walk, transmittance};
use crate::kernels::world::World;

/// Traces one camera ray and one light path. `unguided` is an empty guide.
#[kernel]
pub(crate) fn trace_light_path(
    thread: u32,
    world: &World,
    unguided: &Guide,
    pass: &Pass,
    splats: &[AtomicU32],
    estimate: &mut Estimate,
) {
    let (mut camera_path, mut rays) = (Path::new(world, pass.camera_walk(world, thread), Alone), 1);
    camera_path.is_one_segment = true;
    while camera_path.shade(world, unguided, world.geometry.trace(&camera_path.walk.ray, false)).continues {
        rays += 1;
    }
    let mut radiance = camera_path.radiance();

    if let Some(mut path) = LightPath::start(world, pass.light_sampler(world, thread)) {
        let film = Film { pass, splats };
        while path.can_connect(world, 0) {
            regroup(0);
            let hit = world.geometry.trace(&path.walk.ray, false);
            path.rays += 1;
            regroup(shading_key(world, hit));
            if !path.shade(world, film, hit) {
                break;
            }
        }
        rays += path.rays;
        if !path.walk.throughput.is_valid() {
            radiance = path.walk.throughput;
        }
    }
    *estimate = pass.estimate(radiance, rays);
}

/// Where a light path's contributions go.
#[derive(Clone, Copy)]
struct Film<'a> {
    pass: &'a Pass,
    splats: &'a [AtomicU32],
}

/// A path from a light.
struct LightPath {
    /// Its throughput starts at 1, so that Russian roulette does not depend on the light's brightness.
    walk: Walk,
    emission: Emission,
    /// The number of rays traced.
    rays: u32,
}

impl LightPath {
    #[inline(always)]
    fn start(world: &World, sampler: Sampler) -> Option<Self> {
        let (fractions, uv) = (sampler.point_bits(Use::Light.at(0)), sampler.point(Use::Emission.at(0)));
        let mut emission =
            world.lights.sample_emission(&world.textures, world.geometry.bounds, fractions, uv)?;
        emission.ray.time = sampler.number(Use::Time.at(0));
        let walk = Walk::new(emission.ray, world.surroundings_of(emission.ray.origin), sampler);
        Some(Self { walk, emission, rays: 0 })
    }

    /// Whether the scene's greatest depth leaves room for the current segment, one to the camera, and `extra` more.
    #[inline]
    fn can_connect(&self, world: &World, extra: u32) -> bool {
        self.walk.depth + 2 + extra <= world.settings.max_depth
    }

    /// Scatters at what the walk's ray found, or in the medium on the way, and says whether there is another ray.
    #[inline(always)]
    fn shade(&mut self, world: &World, film: Film, hit: Option<Hit>) -> bool {
        if let (Some(vertex), _) = self.walk.cross_medium(world, hit) {
            return self.scatter(world, film, &vertex);
        }
        let Some(hit) = hit else { return self.walk.turns_back(world) };
        let Some(crossing) = self.walk.arrive(world, &hit) else { return true };
        if crossing.overflows(world) {
            self.walk.throughput = Color::splat(OVERFLOW);
            return false;
        }
        if !crossing.is_void(world) {
            let vertex = AdjointVertex::new(world, &crossing, self.walk.number(world, Use::Layer));
            if !vertex.is_hole() {
                return self.scatter(world, film, &vertex);
            }
        }
        self.walk.pass_through(&crossing);
        self.walk.is_alive()
    }

    #[inline(always)]
    fn scatter(&mut self, world: &World, film: Film, vertex: &impl Vertex) -> bool {
        let mut power = self.emission.power;
        if self.walk.depth == 0 {
            power *= world.lights.attenuation(&self.emission, vertex.position());
        }
        if vertex.is_connectible() {
            self.connect(world, film, vertex, power);
        }
        let (u, uv) = (self.walk.number(world, Use::Lobe), self.walk.point(world, Use::Direction));
        let Some(sample) = vertex.sample(u, uv) else { return false };
        if !self.walk.passes_pane(world, vertex, &sample) {
            self.emission.power = power;
            self.walk.scatter(world, vertex, &sample);
        }
        !power.is_zero() && self.walk.survives(world, vertex, self.walk.throughput.max_channel())
    }

    /// Splats the light that `vertex` scatters to the camera. The ray runs from the camera, and so passes through just
    /// what a camera path would.
    #[inline(always)]
    fn connect(&mut self, world: &World, film: Film, vertex: &impl Vertex, power: Color) {
        let (walk, position) = (&self.walk, vertex.position());
        let lens = world.camera.sample_lens(walk.sampler, walk.depth);
        let Some(image) = world.camera.project(position, lens) else { return };
        if !film.pass.sees(world, image.film_point) {
            return;
        }
        let Some(end) = vertex.seen_from(world, image.ray.origin) else { return };
        let scattered = vertex.evaluate(-image.ray.direction).value;
        if scattered.is_zero() {
            return;
        }

        let ray = Ray { time: walk.ray.time, ..image.ray }.aimed_at(end);
        let (holes, panes) = (world.materials.has_holes(), world.materials.has_panes());
        let (passage, dimension) =
            (Passage { holes, panes, is_from_camera: true }, walk.dimension(world, Use::Pixel));
        let surroundings = world.surroundings_of_camera_ray(ray.origin);
        if let Some((through, surfaces)) =
            transmittance(world, ray, surroundings, walk.sampler.stream(dimension), passage)
            && (!world.settings.holes_are_bounces.0 || self.can_connect(world, surfaces))
        {
            let value = power * walk.throughput * scattered * through * image.importance;
            film.pass.splat(world, film.splats, image.film_point, value, walk.sampler.point(dimension));
        }
        self.rays += 1;
    }
}
