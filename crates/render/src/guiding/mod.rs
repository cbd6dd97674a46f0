//! Trains the path tracer's [guide](crate::kernels::guiding), from the paths of a training pass.
//!
//! The training pass depends on the scene, its settings and the size of the whole film, and on no crop or number of samples.
//! Every choice here is made by a hash of a path's number, so a path that two devices round apart changes only its own part.

mod ellipsoid;
mod fit;
mod training_set;

use glam::{UVec2, Vec2};
use raywarp_kernel::Buffer;
use raywarp_runtime::{self as runtime, Device, Launch};
use raywarp_scene::Scene;

use self::training_set::{BrightPath, TrainingSet};
use crate::accel;
use crate::kernels::World;
use crate::kernels::guiding::Guide;
use crate::kernels::integrator::training::{
    BLOCKS, Contribution, PathRecord, Segment, gather_records, trace_training_path,
};
use crate::kernels::sampler::{hash, to_unit};

/// The paths of a training pass.
const PATHS: usize = 1 << 16;
/// The bytes that the training pass's buffers and the compilation of its kernels take, as measured on Linux.
const TRAINING_BYTES: u64 = 34 << 20;

/// When guiding is worth its cost. That cost weighs more in a small scene, whose rays are cheap.
struct Thresholds {
    /// The paths of the whole film that come before the training pass, so that a short render never pays for it.
    paths_before: u32,
    /// The predicted gain that makes up for weighing the regions at every vertex. The true gain is mostly larger, since the
    /// prediction leaves out the brightest paths, and counts the square of the mean as variance.
    least_gain: f32,
}

impl Thresholds {
    /// The thresholds for a scene of this [size](accel::size).
    fn of(size: u32) -> Self {
        match size {
            ..1000 => Self { paths_before: 1 << 25, least_gain: 1.7 },
            _ => Self { paths_before: 1 << 17, least_gain: 1.25 },
        }
    }

    fn samples_before(&self, resolution: UVec2) -> u32 {
        self.paths_before.div_ceil(resolution.x.saturating_mul(resolution.y))
    }
}

/// About how many of the brightest paths the regions are fitted to, and how many others stand for all vertices.
const BRIGHT_PATHS: f32 = 1024.0;
const TYPICAL: usize = 256;
/// This many of the very brightest count no more than the next, since they are too rare to learn from.
const OUTLIERS: usize = 96;

/// The number of the first sample that may be guided.
pub(crate) fn first_sample(world: &World) -> u32 {
    let first = Thresholds::of(world.geometry.size).samples_before(world.camera.resolution);
    if world.settings.is_guided { first } else { u32::MAX }
}

/// What a training pass adds to the memory of a render of `scene`, which has none if it ends before any sample is guided.
pub(crate) fn memory(scene: &Scene) -> u64 {
    let first = Thresholds::of(accel::size(scene)).samples_before(scene.film.resolution);
    if scene.settings.is_guided() && first < scene.settings.spp { TRAINING_BYTES } else { 0 }
}

/// Compiles each kernel that [`train`] launches.
pub(crate) fn compile(device: &Device, world: &World) -> Result<(), runtime::Error> {
    let (mut contributions, mut records) = (Buffer::zeroed(PATHS), Buffer::zeroed(PATHS));
    device.compile(
        launch(0),
        trace_training_path::call(world, &Guide::default(), &mut contributions, &mut records),
    )?;
    device
        .compile(launch(0), gather_records::call(&Buffer::zeroed(TYPICAL), &records, &mut Buffer::zeroed(0)))
}

fn launch(threads: usize) -> Launch<'static> {
    Launch::new(threads as u32).short_threads()
}

/// The guide for `world`, which is empty unless it promises less variance in a given time.
pub(crate) fn train(device: &Device, world: &World) -> Result<Guide, runtime::Error> {
    let (mut contributions, mut records) = (Buffer::zeroed(PATHS), Buffer::zeroed(PATHS));
    let none = Guide::default();
    device
        .launch(launch(PATHS), trace_training_path::call(world, &none, &mut contributions, &mut records))?;
    let contributions = contributions.read()?;
    let paths = select(&second_moments(contributions));
    if paths.is_empty() {
        return Ok(none);
    }

    let numbers = Vec::from_iter((0..TYPICAL as u32).chain(paths.iter().map(|&(number, _)| number)));
    let mut picked = Buffer::<PathRecord>::zeroed(numbers.len());
    device.launch(launch(numbers.len()), gather_records::call(&numbers.into(), &records, &mut picked))?;
    let (typical, bright) = picked.read()?.split_at(TYPICAL);
    let typical =
        typical.iter().map(|record| record.typical).filter(|segment| segment.pdf > 0.0 && is_sound(segment));
    let path = |(&(number, moment), record): (&(u32, f32), &PathRecord)| {
        record.bright.iter().all(is_sound).then_some(BrightPath { number, moment, segments: record.bright })
    };
    let training_set = TrainingSet {
        paths: paths.iter().zip(bright).filter_map(path).collect(),
        typical: typical.collect(),
        has_environment: world.lights.has_environment(),
    };
    Ok(fit::guide(&training_set, world.geometry.bounds, Thresholds::of(world.geometry.size).least_gain)
        .unwrap_or(none))
}

fn is_sound(segment: &Segment) -> bool {
    (segment.origin + segment.direction + segment.lit_side).is_finite()
        && (segment.spread + segment.pdf + segment.length).is_finite()
}

/// The square of the most light that each path found at once, relative to the mean of its block, over the number of paths.
fn second_moments(contributions: &[Contribution]) -> Vec<f32> {
    const COUNT: usize = (BLOCKS * BLOCKS) as usize;
    let mut sums = [(0.0, 0.0); COUNT];
    for (number, found) in contributions.iter().enumerate().filter(|(_, found)| found.total.is_finite()) {
        let (light, paths) = &mut sums[number % COUNT];
        (*light, *paths) = (*light + found.total, *paths + f32::from(found.vertices > 0));
    }
    let means = sums.map(|(light, paths)| light / f32::max(paths, 1.0));
    let mut lit = Vec::from_iter(means.into_iter().filter(|&mean| mean > 0.0));
    lit.sort_by(f32::total_cmp);
    // Noise in a block that is far darker than most is not seen.
    let floor = lit.get(lit.len() / 2).map_or(f32::INFINITY, |median| 0.5 * median);
    let scales = means.map(|mean| Vec2::new(mean / floor, 1.0).length_recip() / floor);
    let moment = |(found, scale): (&Contribution, &f32)| (found.brightest * scale).powi(2);
    contributions.iter().zip(scales.iter().cycle()).map(moment).map(|square| square / PATHS as f32).collect()
}

/// The numbers of about [`BRIGHT_PATHS`] paths, each with the second moment that it stands for.
fn select(second_moments: &[f32]) -> Vec<(u32, f32)> {
    let mut noisy = Vec::from_iter(second_moments.iter().copied().filter(|&moment| moment > 0.0));
    if noisy.len() <= 2 * OUTLIERS {
        return Vec::new();
    }
    let cap = *noisy.select_nth_unstable_by(OUTLIERS, |a, b| b.total_cmp(a)).1;
    let capped = || second_moments.iter().map(|moment| moment.min(cap));
    let share = capped().sum::<f32>() / BRIGHT_PATHS;
    let chosen = (0..).zip(capped()).filter(|&(number, moment)| moment > share * to_unit(hash(number)));
    chosen.map(|(number, moment)| (number, moment.max(share))).collect()
}
