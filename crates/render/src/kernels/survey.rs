//! Traces paths that add nothing to the image, and reports how each found its light. [Foci](super::focus) are fitted to that.

use glam::{UVec2, Vec3};
use raywarp_kernel::{Data, kernel};

use super::KERNELS;
use super::dimension::Use;
use super::focus::Foci;
use super::geometry::Ray;
use super::path::{Path, Shadow, World};
use super::sampler::{Sampler, hash};

/// The film is surveyed in this many blocks across and down. Neighbouring threads take different ones.
pub(crate) const BLOCKS: u32 = 16;

/// The most rays that are followed from one vertex to the next, which keeps a thread short.
const MOST_STEPS: u32 = 16;

/// Stands for the density of the one direction to a point or a sun.
const CERTAIN: f32 = 1e20;

/// A ray that leaves a vertex.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Leg {
    pub origin: Vec3,
    /// See [`Vertex`](super::vertex::Vertex) for these two.
    pub breadth: f32,
    pub facing: Vec3,
    /// The density by solid angle of the direction, or 0 if there is no such leg.
    pub pdf: f32,
    pub direction: Vec3,
    /// The distance to what it hit, or 0 if that was the sky.
    pub length: f32,
}

/// What a path found, in sums of the colour channels.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Findings {
    /// All the light but for what the camera saw of the lights themselves.
    pub light: f32,
    /// The most that one ray found.
    pub brightest: f32,
    /// Those of mirrors and glass do not count.
    pub bounces: u32,
}

/// Some of the legs of a path.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Route {
    /// The last three bounces on the way to [`Findings::brightest`], and then the shadow ray, if it found that.
    pub bright: [Leg; 4],
    /// One of all the bounces, at random.
    pub typical: Leg,
}

/// Takes in `light` that was found by way of `legs`.
#[inline]
fn note(found: &mut Findings, route: &mut Route, light: Vec3, legs: [Leg; 4]) {
    let light = if legs[2].pdf > 0.0 || legs[3].pdf > 0.0 { light.element_sum() } else { 0.0 };
    found.light += light;
    if light > found.brightest {
        (found.brightest, route.bright) = (light, legs);
    }
}

/// Follows one path, from anywhere on the film. `foci` are none.
#[kernel]
pub(crate) fn survey(thread: u32, world: &World, foci: &Foci, findings: &mut Findings, route: &mut Route) {
    let block = UVec2::new(thread % BLOCKS, thread / BLOCKS % BLOCKS);
    // The seed is not the image's, so that the foci do not depend on its samples.
    let sampler = Sampler::new(hash(!world.rules.seed), block, thread / (BLOCKS * BLOCKS));
    let point = (block.as_vec2() + sampler.point(Use::Pixel.at(0))) * world.camera.resolution.as_vec2();
    let mut path = Path::through(world, point / BLOCKS as f32, sampler);

    let (mut found, mut kept, mut random) =
        (Findings::default(), Route::default(), sampler.stream(Use::Pixel.at(0)));
    let [mut oldest, mut older, mut newer, mut bounce, mut to_light] = [Leg::default(); 5];
    let mut shadow: Option<Shadow> = None;
    for _ in 0..MOST_STEPS {
        let (blocker, hit) = world.geometry.trace_both(shadow.map(|shadow| shadow.ray), &path.ray);
        if let Some(shadow) = shadow {
            path.illuminate(world, &shadow, blocker);
        }
        note(&mut found, &mut kept, path.take_light(), [oldest, older, newer, to_light]);
        if path.ray.t_max == 0.0 {
            break;
        }
        if bounce.pdf > 0.0 {
            (oldest, older, newer) = (older, newer, Leg { length: hit.map_or(0.0, |hit| hit.t), ..bounce });
            found.bounces += 1;
            if random.number() * (found.bounces as f32) < 1.0 {
                kept.typical = newer;
            }
        }

        let depth = path.depth;
        let step = path.shade(world, foci, hit);
        note(&mut found, &mut kept, path.take_light(), [oldest, older, newer, Leg::default()]);
        let leg = |ray: Ray, pdf: f32| {
            let (origin, direction, length) =
                (ray.origin, ray.direction, if ray.is_open() { 0.0 } else { ray.t_max });
            Leg { origin, breadth: step.breadth, facing: path.facing.normal(), pdf, direction, length }
        };
        bounce = leg(path.ray, if path.depth > depth { path.pdf } else { 0.0 });
        shadow = step.shadow;
        to_light =
            shadow.map_or(Leg::default(), |own| leg(own.ray, if own.pdf > 0.0 { own.pdf } else { CERTAIN }));
        if !step.continues {
            path.ray.t_max = 0.0;
        }
    }
    (*findings, *route) = (found, kept);
}

/// Copies the routes with these `numbers`, so that the host need not fetch the rest.
#[kernel]
pub(crate) fn pick(thread: u32, numbers: &[u32], routes: &[Route], picked: &mut Route) {
    *picked = routes[numbers[thread as usize] as usize];
}
