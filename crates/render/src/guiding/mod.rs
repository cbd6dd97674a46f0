//! Trains the path tracer's [guide](crate::kernels::guiding), from paths that add nothing to the image.
//!
//! The first training pass is unguided. From it the focal regions are [fitted](fit), and the scene is [divided](partition) into
//! cells. The later passes use those, and each improves the [cells](cells). All of them measure the film's [tiles](tiles).
//!
//! Training depends on the scene, its settings and the size of the whole film, and on no crop or number of samples. Every
//! choice here is made by a hash of a path's number, so a path that two devices round apart changes only its own part.

mod cells;
mod fit;
mod partition;
mod region;
mod tiles;
mod training_set;

use std::iter;

use glam::UVec2;
use raywarp_kernel::Buffer;
use raywarp_runtime::{self as runtime, Device, Launch};
use raywarp_scene::Scene;

use self::cells::Learner;
use self::partition::Partition;
use self::region::Region;
use self::tiles::{Exposure, Tiles};
use self::training_set::{BrightPath, TrainingSet};
use crate::accel;
use crate::kernels::World;
use crate::kernels::guiding::focal::{FocalRegion, REGIONS};
use crate::kernels::guiding::grid::Cell;
use crate::kernels::guiding::statistics::SUMS;
use crate::kernels::guiding::{Guide, TILES, Tile};
use crate::kernels::integrator::training::{
    Contribution, PathRecord, Round, Segment, gather_records, trace_training_path,
};
use crate::kernels::sampler::{hash, to_unit};

/// The paths of a training pass.
const PATHS: usize = 1 << 16;
/// The bytes that the training pass's buffers and the compilation of its kernels take, as measured on Linux.
const TRAINING_BYTES: u64 = 34 << 20;

/// The training passes from which the cells learn.
const LEARNING_PASSES: u32 = 2;

/// The predicted gain that makes up for weighing the regions at every vertex. The true gain is mostly larger, since the
/// prediction leaves out the brightest paths, and counts the square of the mean as variance.
const LEAST_GAIN: f32 = 1.1;
/// Without regions, the cells pay for their look-ups if their choice of lights divides the variance by this much, or if paths
/// have this many vertices, of which Russian roulette can save some.
const LEAST_PROGRESS: f64 = 1.15;
const LONG_PATHS: f64 = 3.0;

/// A scene below this [size](accel::size) has such cheap rays that training weighs far more.
const SMALL_SCENE: u32 = 1000;
/// About how many plain paths a guided sample is worth.
const TYPICAL_GAIN: f32 = 2.5;
/// A guided sample takes at most about this many times as long as a plain one.
pub(crate) const MOST_SLOWDOWN: f64 = 5.0;

/// The samples that come before training, so that a short render never pays for it.
fn samples_before(size: u32, resolution: UVec2) -> u32 {
    let paths: u32 = if size < SMALL_SCENE { 1 << 25 } else { 1 << 17 };
    paths.div_ceil(resolution.x.saturating_mul(resolution.y))
}

/// About how many of the brightest paths the regions are fitted to, and how many others stand for all vertices.
const BRIGHT_PATHS: f32 = 1024.0;
const TYPICAL: usize = 256;
/// The paths that each give one vertex to the sample for which the grid is made.
const GRID_PATHS: usize = 4096;
/// This many of the very brightest count no more than the next, since they are too rare to learn from.
const OUTLIERS: usize = 96;

/// The number of the first sample that may be guided.
pub(crate) fn first_sample(world: &World) -> u32 {
    let first = samples_before(world.geometry.size, world.camera.resolution);
    if world.settings.is_guided { first } else { u32::MAX }
}

/// About how many plain paths a sample is worth in a render of ordinary length.
pub(crate) fn expected_gain(world: &World) -> f32 {
    if world.settings.is_guided && world.geometry.size >= SMALL_SCENE { TYPICAL_GAIN } else { 1.0 }
}

/// What training adds to the memory of a render of `scene`, which has none if it ends before any sample is guided.
pub(crate) fn memory(scene: &Scene) -> u64 {
    let first = samples_before(accel::size(scene), scene.film.resolution);
    if scene.settings.is_guided() && first < scene.settings.spp { TRAINING_BYTES } else { 0 }
}

/// Compiles each kernel that [`train`] launches.
pub(crate) fn compile(device: &Device, world: &World) -> Result<(), runtime::Error> {
    let Trainer { guide, mut contributions, mut records, .. } = Trainer::new(device, world);
    let (round, sums) = (Round::default(), &mut sums_for(&guide));
    device.compile(
        launch(0),
        trace_training_path::call(world, &guide, round, sums, &mut contributions, &mut records),
    )?;
    device.compile(
        launch(0),
        gather_records::call(&Buffer::zeroed(GRID_PATHS), &records, &mut Buffer::zeroed(0)),
    )
}

fn launch(threads: usize) -> Launch<'static> {
    Launch::new(threads as u32).short_threads()
}

fn sums_for(guide: &Guide) -> Buffer<u64> {
    Buffer::zeroed(SUMS * guide.cells.len())
}

/// The guide for `world`, which is the default unless it promises less variance in a given time.
pub(crate) fn train(device: &Device, world: &World) -> Result<Guide, runtime::Error> {
    let mut trainer = Trainer::new(device, world);
    trainer.trace()?;
    let Some(mut exposure) = trainer.tiles.exposure() else { return Ok(Guide::default()) };
    let (training_set, vertices) = trainer.gather(&exposure)?;
    if !vertices.is_empty() {
        let regions = fit::regions(&training_set, world.geometry.bounds, LEAST_GAIN).unwrap_or_default();
        trainer.learn_cells(&vertices, &regions, &exposure)?;
        exposure = trainer.tiles.exposure().map(|better| better.in_unit(exposure.unit)).unwrap_or(exposure);
    }
    let Trainer { mut guide, tiles, .. } = trainer;
    let allocated = tiles.allocate(&exposure, world.settings.learns_roulette);
    let pays = guide.used_regions > 0
        || allocated.iter().any(|tile| tile.paths > 1)
        || guide.plays_roulette && world.geometry.size >= SMALL_SCENE && tiles.mean_cost() > LONG_PATHS
        || tiles.progress(&exposure, PATHS) > LEAST_PROGRESS;
    guide.tiles = allocated.into();
    Ok(if pays { guide } else { Guide::default() })
}

/// A guide in training, and the buffers of its passes.
struct Trainer<'a> {
    device: &'a Device,
    world: &'a World,
    guide: Guide,
    /// The next pass.
    round: Round,
    tiles: Tiles,
    contributions: Buffer<Contribution>,
    records: Buffer<PathRecord>,
}

impl<'a> Trainer<'a> {
    fn new(device: &'a Device, world: &'a World) -> Self {
        let (guide, round) = (Guide::blank(world.lights.has_environment()), Round::default());
        let (contributions, records) = (Buffer::zeroed(PATHS), Buffer::zeroed(PATHS));
        Self { device, world, guide, round, tiles: Tiles::new(), contributions, records }
    }

    /// Traces a pass with the guide as it stands, and gives the sums of its cells.
    fn trace(&mut self) -> Result<Buffer<u64>, runtime::Error> {
        let Self { device, world, guide, round, tiles, contributions, records } = self;
        let mut sums = sums_for(guide);
        device.launch(
            launch(PATHS),
            trace_training_path::call(world, guide, *round, &mut sums, contributions, records),
        )?;
        tiles.add(contributions.read()?);
        round.number += 1;
        Ok(sums)
    }

    /// Gives the guide the `regions` and cells around the `vertices`, and improves the cells with more passes.
    fn learn_cells(
        &mut self,
        vertices: &[Segment],
        regions: &[Region],
        exposure: &Exposure,
    ) -> Result<(), runtime::Error> {
        let (grid, partition) = Partition::new(vertices, self.world.geometry.bounds);
        let mut learner = Learner::new(partition, vertices, regions, self.world.lights.has_environment());
        let shapes = regions.iter().map(|region| region.shape).chain(iter::repeat(FocalRegion::default()));
        let guide = &mut self.guide;
        (guide.grid, guide.regions) = (grid, shapes.take(REGIONS).collect());
        (guide.has_cells, guide.used_regions) = (true, regions.len() as u32);
        guide.tiles = exposure.importances.iter().map(|&importance| Tile { paths: 1, importance }).collect();
        if guide.used_regions > 0 {
            self.tiles.forget_noise();
        }
        // The sums of all passes must have one unit.
        self.round.inverse_unit = exposure.unit.recip();
        self.set_cells(&learner.cells);
        for pass in 1..=LEARNING_PASSES {
            learner.learn(self.trace()?.read()?, pass == LEARNING_PASSES);
            self.set_cells(&learner.cells);
        }
        self.guide.plays_roulette = self.world.settings.learns_roulette;
        Ok(())
    }

    fn set_cells(&mut self, cells: &[Cell]) {
        let padded = cells.iter().copied().chain(iter::repeat(Cell::PLAIN));
        self.guide.cells = padded.take(cells.len().max(Guide::LEAST_TABLE)).collect();
    }

    /// From the first pass: the paths to which regions are fitted, and a sample of vertices in which the noisy ones abound.
    fn gather(&self, exposure: &Exposure) -> Result<(TrainingSet, Vec<Segment>), runtime::Error> {
        let paths = select(&second_moments(self.contributions.read()?, exposure));
        // The second path of a pair starts where the first does. The odd factor scatters each run of pairs over the tiles.
        let tiles = TILES * TILES;
        let firsts = (0..GRID_PATHS as u32).map(|pair| 2 * (pair / tiles * tiles + pair * 397 % tiles));
        let numbers = Vec::from_iter(firsts.chain(paths.iter().map(|&(number, _)| number)));
        let mut picked = Buffer::<PathRecord>::zeroed(numbers.len());
        let gather = launch(numbers.len());
        self.device.launch(gather, gather_records::call(&numbers.into(), &self.records, &mut picked))?;
        let (typical, bright) = picked.read()?.split_at(GRID_PATHS);
        let is_vertex = |segment: &Segment| segment.pdf > 0.0 && is_sound(segment);
        let mut vertices = Vec::from_iter(typical.iter().map(|record| record.typical).filter(is_vertex));
        let path = |(&(number, moment), record): (&(u32, f32), &PathRecord)| {
            record.bright.iter().all(is_sound).then_some(BrightPath {
                number,
                moment,
                segments: record.bright,
            })
        };
        let training_set = TrainingSet {
            paths: paths.iter().zip(bright).filter_map(path).collect(),
            typical: vertices.iter().copied().take(TYPICAL).collect(),
            has_environment: self.world.lights.has_environment(),
        };
        vertices.extend(training_set.paths.iter().flat_map(|path| path.segments).filter(is_vertex));
        Ok((training_set, vertices))
    }
}

fn is_sound(segment: &Segment) -> bool {
    (segment.origin + segment.direction + segment.lit_side).is_finite()
        && (segment.spread + segment.pdf + segment.length).is_finite()
}

/// The square of the most light that each path found at once, relative to the brightness of its tile, over the number of paths.
fn second_moments(contributions: &[Contribution], exposure: &Exposure) -> Vec<f32> {
    let scales = exposure.importances.iter().flat_map(|importance| [importance / exposure.unit; 2]);
    let moment = |(found, scale): (&Contribution, f32)| (found.brightest * scale).powi(2) / PATHS as f32;
    contributions.iter().zip(scales.cycle()).map(moment).collect()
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
