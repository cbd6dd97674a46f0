//! Sizes and launches the passes over the image. A pass gives every cell the same samples.

use std::ops::{ControlFlow, Range};
use std::thread;

use glam::UVec2;
use raywarp_kernel::Buffer;
use raywarp_kernel::host::Call;
use raywarp_runtime::{Device, DeviceKind, Launch, Pacer, Schedule};
use raywarp_scene::Crop;

use crate::kernels::film::{Outcome, Pass};
use crate::kernels::focus::Foci;
use crate::kernels::geometry::Hit;
use crate::kernels::path::World;
use crate::kernels::schedule::{trace_camera_ray, trace_path};
use crate::totals::Totals;
use crate::{Error, Film, guiding};

/// The most paths in a pass of several samples. Their first hits and outcomes take 288 MiB.
const MOST_PATHS: u64 = 1 << 23;
/// The paths in a pass for each core of a CPU. The cores idle for a moment at the end of each pass.
const PATHS_A_CORE: u64 = 1 << 18;

/// The most bytes that the passes take, in a render of `spp` samples of so many `cells`.
pub(crate) fn memory(cells: u64, spp: u32, is_on_cpu: bool) -> u64 {
    let most = if is_on_cpu { PATHS_A_CORE * rayon::current_num_threads() as u64 } else { MOST_PATHS };
    room_for(cells.saturating_mul(spp.into()).min(most.min(MOST_PATHS)).max(cells))
        * (size_of::<Hit>() + size_of::<Outcome>()) as u64
}

/// The paths for which room is made, once a pass has this many.
fn room_for(paths: u64) -> u64 {
    paths.next_power_of_two().min(MOST_PATHS).max(paths)
}

/// The sizes that suit a kind of device.
struct Sizes {
    /// The paths that it is sure to trace in a moment, whatever the scene.
    first_paths: u64,
    /// The paths in a pass, unless the time of its submissions decides that.
    paths: Option<u64>,
    /// The paths that a pass is sure to grow to. Room for them is made at the start, since that stalls a GPU.
    reserved: u64,
    /// The sums that let `add_pass` fill it.
    sums: u32,
}

impl Sizes {
    fn of(device: &Device) -> Self {
        let cores = || rayon::current_num_threads() as u64;
        let (first_paths, paths, sums) = match device.info().kind {
            DeviceKind::Discrete => (1 << 17, None, 1 << 16),
            DeviceKind::Software => (1 << 10, None, 1 << 16),
            DeviceKind::Cpu => (0, Some(cores() * PATHS_A_CORE), 1 << 12),
            _ => (1 << 13, None, 1 << 16),
        };
        let reserved = paths.unwrap_or(first_paths << 6).min(MOST_PATHS);
        Self { first_paths, paths, reserved, sums }
    }
}

pub(crate) struct Passes {
    device: Device,
    sizes: Sizes,
    pub schedule: Schedule,
    /// Those of the camera rays and of the paths.
    pacers: [Pacer; 2],
    first_hits: Buffer<Hit>,
    outcomes: Buffer<Outcome>,
    stamp: u32,
    /// The foci of the world that was prepared last, once they have been learned.
    foci: Option<Foci>,
}

impl Passes {
    pub fn new(device: &Device, schedule: Schedule) -> Self {
        let sizes = Sizes::of(device);
        let pacers = [MOST_PATHS, sizes.first_paths].map(|first| Pacer::new(device).starting_at(first));
        let (first_hits, outcomes) = (Buffer::zeroed(0), Buffer::zeroed(0));
        Self { device: device.clone(), sizes, schedule, pacers, first_hits, outcomes, stamp: 0, foci: None }
    }

    /// Compiles the kernels, uploads the scene, and gives a film for about `spp` samples. It starts as `start`, or empty.
    pub fn prepare(
        &mut self,
        world: &World,
        window: Crop,
        spp: u32,
        layers: bool,
        start: Option<Totals>,
    ) -> Result<Film, Error> {
        let (sums, scattered, pass) = (self.sizes.sums, self.sizes.paths.is_none(), Pass::default());
        let new_film = |window| Film::new(window, &world.filter, sums, spp, scattered, layers);
        let mut film = new_film(window)?;
        start.into_iter().for_each(|totals| film.restore(totals));
        self.foci = None;
        self.reserve((film.layout.cells.len() as u64 * u64::from(spp)).min(self.sizes.reserved));
        if self.stamp == 0 && !self.device.is_native() {
            let spare = new_film(Crop { size: UVec2::ONE, ..window })?;
            self.compile(world, &film, spare, spp)?;
        }
        self.launch(world, &mut film, pass, 0, &mut |_| {})?;
        Ok(film)
    }

    /// Uploads the scene and compiles the kernel for paths, and meanwhile the others. A failure of theirs recurs at
    /// their launch. `spare` is a small film like `film`.
    fn compile(&mut self, world: &World, film: &Film, mut spare: Film, spp: u32) -> Result<(), Error> {
        let (device, layout, pass, schedule) =
            (&self.device.clone(), &film.layout, Pass::default(), self.schedule);
        let compile = |launch: Launch, call: Call| device.compile(launch, call);
        // The code of SIMD lanes depends on whether a buffer that it reads is small.
        let room = self.outcomes.len();
        thread::scope(|scope| {
            scope.spawn(|| {
                let launch = Launch::new(0).short_threads();
                compile(launch, trace_camera_ray::call(world, layout, pass, &mut Buffer::zeroed(0)))
            });
            scope.spawn(|| spare.add(compile, world, pass, &Buffer::zeroed(room)));
            if guiding::first_sample(world) < spp {
                scope.spawn(|| guiding::kernels(world, compile));
                scope.spawn(|| {
                    let (foci, hits) = (Foci::new(Vec::new(), world.lights.has_sky()), Buffer::zeroed(room));
                    let launch = Launch::new(0).whole(&Pacer::new(device), 0).schedule(schedule);
                    let launch = launch.followed_by(layout.cells.len() as u64 * u64::from(spp));
                    compile(
                        launch,
                        trace_path::call(world, &foci, layout, pass, &hits, &mut Buffer::zeroed(0)),
                    )
                });
            }
            self.trace_paths(world, film, pass, spp, &mut |_| {})
        })
    }

    /// Adds as many of the first `samples` as suit one pass, and returns how many. `progress` is told the
    /// paths of this pass that are done.
    pub fn run(
        &mut self,
        world: &World,
        film: &mut Film,
        samples: Range<u32>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<u32, Error> {
        let first_guided = guiding::first_sample(world);
        if samples.start >= first_guided && self.foci.is_none() {
            self.foci = Some(guiding::learn(&self.device, world)?);
        }
        let samples = samples.start..if samples.start < first_guided {
            samples.end.min(first_guided)
        } else {
            samples.end
        };
        let (cells, wanted) = (film.layout.cells.len() as u64, samples.len() as u32);
        // Passes start small, so that a render which is stopped early stops at once.
        let grown = (3 * film.spp).max(film.layout.lanes.into()).saturating_mul(cells);
        let paths = self.sizes.paths.map_or_else(|| self.pacers[1].allowed(), |paths| paths.min(grown));
        // They are of equal size, since a small last one would leave the device half idle.
        let count = wanted.div_ceil(wanted.div_ceil((paths.min(MOST_PATHS) / cells).max(1) as u32));

        let paths = cells * u64::from(count);
        self.reserve(paths);
        self.stamp = self.stamp % 255 + 1;
        let pass = Pass { first_sample: samples.start, samples: count, stamp: self.stamp };
        // A render without end is stopped by a clock, so its length is unknown.
        let later = if samples.end == u32::MAX { 0 } else { wanted - count };
        self.launch(world, film, pass, later, progress)?;
        Ok(count)
    }

    /// Makes room for a pass of this many paths.
    fn reserve(&mut self, paths: u64) {
        if self.outcomes.len() < paths as usize {
            let room = room_for(paths) as usize;
            (self.first_hits, self.outcomes) = (Buffer::zeroed(room), Buffer::zeroed(room));
        }
    }

    /// Traces a pass, after which `later` samples are to come, and adds it to the film.
    fn launch(
        &mut self,
        world: &World,
        film: &mut Film,
        pass: Pass,
        later: u32,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(), Error> {
        let (layout, [of_rays, of_paths]) = (&film.layout, &self.pacers);
        let paths = layout.cells.len() as u64 * u64::from(pass.samples);
        let launch = Launch::new(paths as u32).short_threads().cost(1.0);
        // If the paths fit one submission, so do their first rays.
        let launch = if paths <= of_paths.allowed() { launch.whole(of_rays, paths) } else { launch };
        self.device.launch(launch, trace_camera_ray::call(world, layout, pass, &mut self.first_hits))?;
        self.trace_paths(world, film, pass, later, progress)?;
        let added = film.add(|launch, call| self.device.launch(launch, call), world, pass, &self.outcomes);
        added.inspect_err(|_| film.is_torn = true)
    }

    /// Follows the paths of a pass from their first hits.
    fn trace_paths(
        &mut self,
        world: &World,
        film: &Film,
        pass: Pass,
        later: u32,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(), Error> {
        let (layout, pixels, [_, of_paths]) = (&film.layout, film.pixels(), &self.pacers);
        let cells = layout.cells.len() as u64;
        let paths = cells * u64::from(pass.samples);
        let launch = Launch::new(paths as u32).whole(of_paths, paths).schedule(self.schedule);
        let launch = launch.followed_by(cells * u64::from(later)).progress(|done| {
            progress(u64::from(done) * pixels / cells);
            ControlFlow::Continue(())
        });
        let none = Foci::default();
        let foci =
            self.foci.as_ref().filter(|_| pass.first_sample >= guiding::first_sample(world)).unwrap_or(&none);
        self.device.launch(
            launch,
            trace_path::call(world, foci, layout, pass, &self.first_hits, &mut self.outcomes),
        )?;
        progress(pixels * u64::from(pass.samples));
        Ok(())
    }
}
