//! The path tracer's training passes: trace paths that add nothing to the image, and record how they found their light.

use std::sync::atomic::AtomicU64;

use glam::{UVec2, Vec3};
use raywarp_kernel::{Data, kernel};

use super::partner::Alone;
use super::path::Path;
use crate::kernels::KERNELS;
use crate::kernels::color::Color;
use crate::kernels::dimension::Use;
use crate::kernels::geometry::Ray;
use crate::kernels::guiding::statistics::{self, Visit};
use crate::kernels::guiding::{Guide, TILES};
use crate::kernels::sampler::{Sampler, hash};
use crate::kernels::transport::{ShadowRay, Walk};
use crate::kernels::world::World;

/// The most rays of a path that are followed, which keeps a thread short.
const MOST_STEPS: usize = 16;

/// Stratification leaves about this share of the deviation of the direct light at a path's first vertex.
const DIRECT_DEVIATION: f32 = 0.4;

/// Stands for the density of the one direction to a point light or a sun.
const DELTA_PDF: f32 = 1e20;

/// A ray that leaves a vertex.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Segment {
    pub origin: Vec3,
    /// The vertex's [spread](crate::kernels::Vertex::spread).
    pub spread: f32,
    /// The vertex's [lit side](crate::kernels::Vertex::lit_side).
    pub lit_side: Vec3,
    /// The density by solid angle of the direction, or 0 if there is no such segment.
    pub pdf: f32,
    pub direction: Vec3,
    /// The distance to what the ray hit, or 0 if it left the scene.
    pub length: f32,
}

/// The light that a path found, summed over the colour channels.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Contribution {
    /// All of it, but for what the camera saw of the lights themselves.
    pub total: f32,
    /// The most that one ray found.
    pub brightest: f32,
    /// The total, with each part weighted by the share of its deviation that stratification leaves.
    pub unstratified: f32,
    /// The number of vertices.
    pub vertices: u32,
}

/// Some of the segments of a path.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct PathRecord {
    /// The last three on the way to [`Contribution::brightest`], and then the shadow ray, if it was a shadow ray that found
    /// that light.
    pub bright: [Segment; 4],
    /// One of all the path's segments, at random.
    pub typical: Segment,
}

/// One training pass.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Round {
    /// Its position among the passes, which selects its random numbers.
    pub number: u32,
    /// One over the radiance that counts as 1 in the cells' [`statistics`].
    pub inverse_unit: f32,
}

/// What a path has found so far.
#[derive(Default)]
struct Findings {
    contribution: Contribution,
    record: PathRecord,
}

impl Findings {
    /// Takes in `light` that was found by way of `segments`, after so many `bounces`, and gives its sum.
    #[inline]
    fn note(&mut self, light: Color, bounces: u32, segments: [Segment; 4]) -> f32 {
        let (found, light) = (&mut self.contribution, if bounces > 0 { light.sum() } else { 0.0 });
        found.total += light;
        found.unstratified += if bounces == 1 { light * DIRECT_DEVIATION } else { light };
        if light > found.brightest && (segments[2].pdf > 0.0 || segments[3].pdf > 0.0) {
            (found.brightest, self.record.bright) = (light, segments);
        }
        light
    }
}

/// The path of `thread`. Two neighbouring threads share a camera ray, so their difference shows the variance that splitting
/// would lower. Neighbouring pairs take different tiles.
#[inline(always)]
fn start(thread: u32, world: &World, guide: &Guide, round: Round) -> Path<Alone> {
    let (pair, tiles) = (thread / 2, TILES * TILES);
    let tile = UVec2::new(pair % TILES, pair / TILES % TILES);
    // The seeds are not the image's, so that the guide does not depend on the image's samples.
    let seed = hash(!world.settings.seed).wrapping_add(4 * round.number);
    let sampler = Sampler::new(seed, tile, pair / tiles);
    let point = (tile.as_vec2() + sampler.point(Use::Pixel.at(0))) * world.camera.resolution.as_vec2();
    let mut path = Path::new(world, Walk::from_camera(world, point / TILES as f32, sampler), Alone);
    path.walk.sampler = Sampler::new(seed.wrapping_add(1 + thread % 2), tile, pair / tiles);
    path.guiding.importance = guide.tiles[(pair % tiles) as usize].importance;
    path
}

/// Follows one path. If the guide has cells, it adds to their `sums`.
#[kernel]
pub(crate) fn trace_training_path(
    thread: u32,
    world: &World,
    guide: &Guide,
    round: Round,
    sums: &[AtomicU64],
    contribution: &mut Contribution,
    record: &mut PathRecord,
) {
    let (mut path, mut findings) = (start(thread, world, guide, round), Findings::default());
    let (mut random, mut segments) = (path.walk.sampler.stream(Use::Pixel.at(0)), 0.0_f32);
    let (mut visits, mut steps) = ([Visit::NONE; MOST_STEPS], 0);
    let (importance, mut visit) = (path.guiding.importance, Visit::NONE);
    let relative = |light: f32| light * round.inverse_unit * importance;
    let [mut oldest, mut older, mut newer, mut next, mut to_light] = [Segment::default(); 5];
    let mut shadow: Option<ShadowRay> = None;
    while steps < MOST_STEPS {
        let (blocker, hit) = world.geometry.trace_both(shadow.map(|shadow| shadow.ray), &path.walk.ray);
        if let Some(shadow) = shadow {
            path.illuminate(world, &shadow, blocker);
        }
        let (depth, bounces) = (path.walk.depth, findings.contribution.vertices);
        visit.sampled =
            relative(findings.note(path.take_radiance(), bounces, [oldest, older, newer, to_light]));
        if path.walk.ray.t_max == 0.0 {
            (visits[steps], steps) = (visit, steps + 1);
            break;
        }
        if next.pdf > 0.0 {
            (oldest, older, newer) = (older, newer, Segment { length: hit.map_or(0.0, |hit| hit.t), ..next });
            segments += 1.0;
            if random.number() * segments < 1.0 {
                findings.record.typical = newer;
            }
        }

        let arriving = path.strength() * importance;
        let step = path.advance(world, guide, hit);
        visit.hit = relative(findings.note(
            path.take_radiance(),
            bounces,
            [oldest, older, newer, Segment::default()],
        ));
        (visits[steps], steps) = (visit, steps + 1);
        let leaving = if step.continues { path.strength() * importance } else { 0.0 };
        visit = step.choices.map_or(Visit::NONE, |choices| Visit::new(&choices, arriving, leaving));
        findings.contribution.vertices += u32::from(step.choices.is_some());

        let segment = |ray: Ray, pdf: f32| Segment {
            origin: ray.origin,
            spread: step.choices.map_or(0.0, |choices| choices.spread),
            lit_side: path.lit_side.unpack(),
            pdf,
            direction: ray.direction,
            length: if ray.is_unbounded() { 0.0 } else { ray.t_max },
        };
        next = segment(path.walk.ray, if path.walk.depth > depth { path.pdf } else { 0.0 });
        shadow = step.shadow;
        to_light = shadow.map_or(Segment::default(), |own| {
            segment(own.ray, if own.pdf > 0.0 { own.pdf } else { DELTA_PDF })
        });
        if !step.continues {
            path.walk.ray.t_max = 0.0;
        }
    }
    if guide.has_cells {
        let mut beyond = statistics::Beyond::default();
        for back in 0..steps {
            let visit = visits[steps - 1 - back];
            visit.add_to(sums, &mut beyond);
        }
    }
    (*contribution, *record) = (findings.contribution, findings.record);
}

/// Copies the records with these `numbers`, so that the host need not fetch the rest.
#[kernel]
pub(crate) fn gather_records(
    thread: u32,
    numbers: &[u32],
    records: &[PathRecord],
    gathered: &mut PathRecord,
) {
    *gathered = records[numbers[thread as usize] as usize];
}
