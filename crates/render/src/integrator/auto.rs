//! The default integrator: the path tracer, and the light paths that a [pilot](crate::pilot) finds worth their time.

use std::thread;

use raywarp_kernel::Buffer;
use raywarp_kernel::host::Call;
use raywarp_scene::Crop;

use super::path::PathTracer;
use super::{Integrator, Work, Workload};
use crate::Error;
use crate::kernels::bidirectional::gather::{Links, Spot, Viewer, lists};
use crate::kernels::bidirectional::{Scope, Strategy};
use crate::kernels::guiding::Guide;
use crate::kernels::integrator::gathering::{Batch, clear_list, find_gather_point, link_gather_point};
use crate::kernels::integrator::light::trace_aimed_light_path;
use crate::kernels::{Pass, World};
use crate::pilot::{self, Choice};

/// The most gather points in a batch of several samples: as many as fill a GPU, or stay in a CPU's caches.
const GPU_BATCH: u32 = 1 << 21;
const CPU_BATCH: u32 = 1 << 18;
/// The most light paths in a batch of several samples.
const MOST_PATHS: u32 = 1 << 30;

/// The kernels of a batch, in their order.
#[derive(Clone, Copy)]
enum Step {
    FindPoints,
    ClearLists,
    LinkPoints,
    TraceLightPaths,
}

impl Step {
    fn all(strategy: &Strategy) -> &'static [Self] {
        match (strategy.scope.0, strategy.merges.0) {
            (Scope::Nothing, _) => &[],
            (_, false) => &[Self::TraceLightPaths],
            (_, true) => &[Self::FindPoints, Self::ClearLists, Self::LinkPoints, Self::TraceLightPaths],
        }
    }

    /// Its name in a profile, and its threads for each sample.
    fn describe(self, strategy: &Strategy, points: u32) -> (&'static str, u32) {
        match self {
            Self::FindPoints => ("gather points", points),
            Self::ClearLists => ("their grids", lists(points)),
            Self::LinkPoints => ("their grids", points),
            Self::TraceLightPaths => ("light paths", strategy.paths),
        }
    }

    /// Gives `run` the call of its kernel.
    fn call<T>(
        self,
        (world, strategy, pass, batch): (&World, &Strategy, &Pass, Batch),
        Grids { heads, links, spots, viewers }: &mut Grids,
        splats: &mut Buffer<u64>,
        run: impl FnOnce(Call) -> T,
    ) -> T {
        let unguided = &Guide::default();
        run(match self {
            Self::FindPoints => {
                find_gather_point::call(world, unguided, strategy, pass, batch, spots, viewers)
            }
            Self::ClearLists => clear_list::call(heads),
            Self::LinkPoints => link_gather_point::call(world, strategy, batch, spots, heads, links),
            Self::TraceLightPaths => trace_aimed_light_path::call(
                world, strategy, pass, batch, heads, links, spots, viewers, splats,
            ),
        })
    }
}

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
        let heads = Buffer::zeroed(if count == 0 { 0 } else { samples as usize * lists(points) as usize });
        Self {
            heads,
            links: Buffer::zeroed(count),
            spots: Buffer::zeroed(count),
            viewers: Buffer::zeroed(count),
        }
    }

    /// The samples that it has room for, each with so many gather `points`.
    fn room(&self, points: u32) -> u32 {
        let in_spots = (self.spots.len() as u32).checked_div(points);
        in_spots.map_or(u32::MAX, |samples| samples.min(self.heads.len() as u32 / lists(points)))
    }
}

/// The gather points of each sample, or 0 without merging.
fn points_of_sample(Work { strategy, pass, .. }: &Work) -> u32 {
    if strategy.merges.0 { pass.layout.size.element_product().div_ceil(strategy.stride) } else { 0 }
}

/// The most samples in a batch, as far as their light paths go.
fn most_samples(strategy: &Strategy) -> u32 {
    MOST_PATHS.checked_div(strategy.paths).unwrap_or(u32::MAX)
}

pub(super) struct Auto {
    path_tracer: PathTracer,
    /// What stands in for the pilot's choice, in a test.
    forced: Option<Choice>,
    /// Whether the film that was planned last has light paths.
    splats: bool,
    grids: Grids,
}

/// The default integrator, with so many light paths for each camera path whether they pay or not. It is for tests of MIS.
pub fn forced_light_paths(ratio: f32, merges: bool) -> impl Integrator {
    Auto::new(Some(Choice { scope: Scope::Shared, merges, ratio }))
}

impl Auto {
    pub fn new(forced: Option<Choice>) -> Self {
        Self { path_tracer: PathTracer::new(), forced, splats: false, grids: Grids::new(0, 0) }
    }

    /// Traces the light paths of so many `samples`, from the one with the number `first_sample`.
    fn trace_batch(&mut self, work: &mut Work, first_sample: u32, samples: u32) -> Result<(), Error> {
        let (strategy, points) = (work.strategy, points_of_sample(work));
        Step::all(strategy).iter().try_for_each(|step| {
            let (name, threads) = step.describe(strategy, points);
            let arguments = (work.world, strategy, work.pass, Batch { first_sample, points });
            let launch = |call: Call| work.launcher.launch_beside(name, samples * threads, call);
            step.call(arguments, &mut self.grids, work.splats, launch)
        })
    }
}

impl Integrator for Auto {
    fn plan(&mut self, world: &World, window: Crop) -> Workload {
        let (strategy, cost) = pilot::plan(world, window, self.forced).unwrap_or((Strategy::default(), 1.0));
        self.splats = strategy.paths > 0;
        Workload { extra_cost: cost - 1.0, strategy }
    }

    fn prepare(&mut self, work: &mut Work) -> Result<(), Error> {
        let (device, strategy, points) = (work.launcher.device(), work.strategy, points_of_sample(work));
        let most_points = if device.gang().is_some() { CPU_BATCH } else { GPU_BATCH };
        let fitting = most_points.checked_div(points).unwrap_or(u32::MAX);
        let size = fitting.min(most_samples(strategy)).min(work.launcher.samples_to_come).max(1);
        self.grids = Grids::new(size, points);

        // The kernels compile beside the path tracer's, for buffers of the same sizes. A failure recurs at their launch.
        let arguments = (work.world, strategy, work.pass, Batch { first_sample: 0, points });
        let (beside, halves) = (&work.launcher.beside(), work.splats.len());
        thread::scope(|scope| {
            for step in Step::all(strategy).iter().filter(|_| !device.is_native()) {
                let (mut grids, mut splats) = (Grids::new(size, points), Buffer::zeroed(halves));
                let compile = move |call: Call| device.compile(beside(0), call);
                scope.spawn(move || step.call(arguments, &mut grids, &mut splats, compile));
            }
            self.path_tracer.prepare(work)
        })?;
        self.trace_batch(work, 0, 0)
    }

    fn trace(&mut self, work: &mut Work) -> Result<(), Error> {
        self.path_tracer.trace(work)?;
        let points = points_of_sample(work);
        // The grids were made for the film that was prepared last, which may be a smaller one.
        if self.grids.room(points) == 0 {
            self.grids = Grids::new(1, points);
        }
        let size = self.grids.room(points).min(most_samples(work.strategy));
        let (first, count) = (work.pass.first_sample, work.pass.samples);
        (0..count)
            .step_by(size as usize)
            .try_for_each(|offset| self.trace_batch(work, first + offset, size.min(count - offset)))
    }

    fn splats(&self) -> bool {
        self.splats
    }

    fn end_of_phase(&self, world: &World, sample: u32) -> u32 {
        self.path_tracer.end_of_phase(world, sample)
    }
}
