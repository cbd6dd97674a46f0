//! The default integrator: the path tracer, and the light paths that a [pilot](crate::pilot) finds worth their time.

use raywarp_kernel::Buffer;
use raywarp_scene::Crop;

use super::path::PathTracer;
use super::{Integrator, Work};
use crate::Error;
use crate::kernels::World;
use crate::kernels::bidirectional::Scope;
use crate::kernels::bidirectional::gather::{Links, Spot, Viewer, lists};
use crate::kernels::guiding::Guide;
use crate::kernels::integrator::gathering::{Batch, clear_list, find_gather_point, link_gather_point};
use crate::kernels::integrator::light::trace_aimed_light_path;
use crate::pilot::{self, Plan};

/// The most gather points in a batch of several samples: as many as fill a GPU, or stay in a CPU's caches.
const GPU_BATCH: u32 = 1 << 21;
const CPU_BATCH: u32 = 1 << 18;
/// The most light paths in a batch of several samples.
const MOST_PATHS: u32 = 1 << 30;

/// The buffers of the [gather points](crate::kernels::bidirectional::gather) of a batch.
pub(super) struct Grids {
    pub heads: Buffer<u32>,
    pub links: Buffer<Links>,
    pub spots: Buffer<Spot>,
    pub viewers: Buffer<Viewer>,
}

impl Grids {
    /// Room for so many `samples`, each with so many gather `points`.
    pub fn new(samples: u32, points: u32) -> Self {
        let count = samples as usize * points as usize;
        let heads = Buffer::zeroed(samples as usize * lists(points) as usize);
        Self {
            heads,
            links: Buffer::zeroed(count),
            spots: Buffer::zeroed(count),
            viewers: Buffer::zeroed(count),
        }
    }
}

pub(super) struct Auto {
    path_tracer: PathTracer,
    plan: Plan,
    /// The gather points of each sample, or 0 without merging.
    points: u32,
    grids: Grids,
}

impl Auto {
    pub fn new() -> Self {
        Self { path_tracer: PathTracer::new(), plan: Plan::default(), points: 0, grids: Grids::new(0, 0) }
    }

    fn has_light_paths(&self) -> bool {
        self.plan.strategy.scope.0 != Scope::Nothing
    }

    /// The most samples in a batch.
    fn batch_size(&self, work: &Work) -> u32 {
        let points = if work.launcher.device().gang().is_some() { CPU_BATCH } else { GPU_BATCH };
        points.checked_div(self.points).unwrap_or(u32::MAX).min(MOST_PATHS / self.plan.strategy.paths).max(1)
    }

    /// Traces the light paths of so many `samples`, from the one with the number `first_sample`.
    fn trace_batch(&mut self, work: &mut Work, first_sample: u32, samples: u32) -> Result<(), Error> {
        let (world, pass, strategy, launcher) =
            (work.world, work.pass, &self.plan.strategy, &mut work.launcher);
        let (batch, points) = (Batch { first_sample, points: self.points }, samples * self.points);
        if self.grids.spots.len() < points as usize {
            self.grids = Grids::new(samples, self.points);
        }
        let Grids { heads, links, spots, viewers } = &mut self.grids;
        if strategy.merges.0 {
            let unguided = &Guide::default();
            let find = find_gather_point::call(world, unguided, strategy, pass, batch, spots, viewers);
            launcher.launch_beside("gather points", points, false, find)?;
            launcher.launch_beside(
                "emptying grids",
                samples * lists(self.points),
                true,
                clear_list::call(heads),
            )?;
            let link = link_gather_point::call(world, strategy, batch, spots, heads, links);
            launcher.launch_beside("filling grids", points, true, link)?;
        }
        let trace = trace_aimed_light_path::call(
            world,
            strategy,
            pass,
            batch,
            heads,
            links,
            spots,
            viewers,
            work.splats,
        );
        launcher.launch_beside("light paths", samples * strategy.paths, false, trace)
    }
}

impl Integrator for Auto {
    fn plan(&mut self, world: &World, window: Crop) {
        self.plan = pilot::plan(world, window);
        let strategy = &self.plan.strategy;
        self.path_tracer.share_with(strategy);
        self.points =
            if strategy.merges.0 { window.size.element_product().div_ceil(strategy.stride) } else { 0 };
        self.grids = Grids::new(self.points.min(1), self.points);
    }

    fn prepare(&mut self, work: &mut Work) -> Result<(), Error> {
        self.path_tracer.prepare(work)?;
        if self.has_light_paths() { self.trace_batch(work, 0, 0) } else { Ok(()) }
    }

    fn trace(&mut self, work: &mut Work) -> Result<(), Error> {
        self.path_tracer.trace(work)?;
        if !self.has_light_paths() {
            return Ok(());
        }
        let (first, count, size) = (work.pass.first_sample, work.pass.samples, self.batch_size(work));
        (0..count)
            .step_by(size as usize)
            .try_for_each(|offset| self.trace_batch(work, first + offset, size.min(count - offset)))
    }

    fn cost(&self) -> f32 {
        self.plan.cost
    }

    fn splats(&self) -> bool {
        self.has_light_paths()
    }

    fn end_of_phase(&self, world: &World, sample: u32) -> u32 {
        self.path_tracer.end_of_phase(world, sample)
    }
}
