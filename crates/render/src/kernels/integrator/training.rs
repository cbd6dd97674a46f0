//! The path tracer's training pass for guiding: traces paths that add nothing to the image, and records how each found its light.

use glam::{UVec2, Vec3};
use raywarp_kernel::{Data, kernel};

use super::partner::Alone;
use super::path::Path;
use crate::kernels::KERNELS;
use crate::kernels::color::Color;
use crate::kernels::dimension::Use;
use crate::kernels::geometry::Ray;
use crate::kernels::guiding::Guide;
use crate::kernels::sampler::{Sampler, hash};
use crate::kernels::transport::{ShadowRay, Walk};
use crate::kernels::world::World;

/// The film is divided into this many blocks across and down. Neighbouring threads take different blocks.
pub(crate) const BLOCKS: u32 = 16;

/// The most rays of a path that are followed, which keeps a thread short.
const MOST_STEPS: u32 = 16;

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
    /// The number of vertices, without those on mirrors and glass.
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

/// Takes in `light` that was found by way of `segments`.
#[inline]
fn note(found: &mut Contribution, record: &mut PathRecord, light: Color, segments: [Segment; 4]) {
    let light = if segments[2].pdf > 0.0 || segments[3].pdf > 0.0 { light.sum() } else { 0.0 };
    found.total += light;
    if light > found.brightest {
        (found.brightest, record.bright) = (light, segments);
    }
}

/// Follows one path, from anywhere on the film. `unguided` is an empty guide.
#[kernel]
pub(crate) fn trace_training_path(
    thread: u32,
    world: &World,
    unguided: &Guide,
    contribution: &mut Contribution,
    record: &mut PathRecord,
) {
    let block = UVec2::new(thread % BLOCKS, thread / BLOCKS % BLOCKS);
    // The seed is not the image's, so that the guide does not depend on the image's samples.
    let sampler = Sampler::new(hash(!world.settings.seed), block, thread / (BLOCKS * BLOCKS));
    let point = (block.as_vec2() + sampler.point(Use::Pixel.at(0))) * world.camera.resolution.as_vec2();
    let mut path = Path::new(world, Walk::from_camera(world, point / BLOCKS as f32, sampler), Alone);

    let (mut found, mut kept) = (Contribution::default(), PathRecord::default());
    let mut random = sampler.stream(Use::Pixel.at(0));
    let [mut oldest, mut older, mut newer, mut next, mut to_light] = [Segment::default(); 5];
    let mut shadow: Option<ShadowRay> = None;
    for _ in 0..MOST_STEPS {
        let (blocker, hit) = world.geometry.trace_both(shadow.map(|shadow| shadow.ray), &path.walk.ray);
        if let Some(shadow) = shadow {
            path.illuminate(world, &shadow, blocker);
        }
        note(&mut found, &mut kept, path.take_radiance(), [oldest, older, newer, to_light]);
        if path.walk.ray.t_max == 0.0 {
            break;
        }
        if next.pdf > 0.0 {
            (oldest, older, newer) = (older, newer, Segment { length: hit.map_or(0.0, |hit| hit.t), ..next });
            found.vertices += 1;
            if random.number() * (found.vertices as f32) < 1.0 {
                kept.typical = newer;
            }
        }

        let depth = path.walk.depth;
        let step = path.shade(world, unguided, hit);
        note(&mut found, &mut kept, path.take_radiance(), [oldest, older, newer, Segment::default()]);
        let segment = |ray: Ray, pdf: f32| Segment {
            origin: ray.origin,
            spread: step.spread,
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
    (*contribution, *record) = (found, kept);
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
