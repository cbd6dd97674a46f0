//! Divides a render into passes, has an integrator trace each, and adds it to the film.

use std::ops::{ControlFlow, Range};
use std::thread;
use std::time::Instant;

use glam::UVec2;
use raywarp_kernel::Buffer;
use raywarp_kernel::host::Call;
use raywarp_runtime::{Device, DeviceKind, Launch, Pacer, Schedule};
use raywarp_scene::Crop;

use crate::film::Contents;
use crate::integrator::{Integrator, Launcher, Observer, Stop, Work};
use crate::kernels::{Estimate, World};
use crate::totals::Totals;
use crate::{Error, Film};

/// The most paths in a pass of several samples. The path tracer's first hits and estimates for them take 352 MiB.
const MOST_PATHS: u64 = 1 << 23;
/// The paths in a pass for each core of a CPU. The cores idle for a moment at the end of each pass.
const PATHS_A_CORE: u64 = 1 << 18;

/// The most bytes that the passes take in a render of `spp` samples of so many `cells`, for an integrator that keeps
/// `bytes_of_path` of its own for each path.
pub(crate) fn memory(cells: u64, spp: u32, bytes_of_path: u64, is_on_cpu: bool) -> u64 {
    let most = if is_on_cpu { PATHS_A_CORE * rayon::current_num_threads() as u64 } else { MOST_PATHS };
    room_for(cells.saturating_mul(spp.into()).min(most.min(MOST_PATHS)).max(cells))
        * (bytes_of_path + size_of::<Estimate>() as u64)
}

/// The paths for which room is made, once a pass has this many.
fn room_for(paths: u64) -> u64 {
    paths.next_power_of_two().min(MOST_PATHS).max(paths)
}

/// How far [`Renderer::add_samples`](crate::Renderer::add_samples) has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The paths that are done.
    pub paths: u64,
    /// The paths that were asked for.
    pub total_paths: u64,
}

/// The sizes that suit a kind of device.
struct Sizes {
    /// The paths that it is sure to trace in a moment, whatever the scene.
    first_paths: u64,
    /// The paths in a pass, unless the time of its submissions decides that.
    paths: Option<u64>,
    /// The paths that a pass is sure to grow to. Room for them is made at the start, since that stalls a GPU.
    reserved: u64,
    /// The number of accumulators with which adding a pass to the film fills the device.
    accumulators: u32,
}

impl Sizes {
    fn of(device: &Device) -> Self {
        let cores = || rayon::current_num_threads() as u64;
        let (first_paths, paths, accumulators) = match device.info().kind {
            DeviceKind::Discrete => (1 << 17, None, 1 << 16),
            DeviceKind::Software => (1 << 10, None, 1 << 16),
            DeviceKind::Cpu => (0, Some(cores() * PATHS_A_CORE), 1 << 12),
            _ => (1 << 13, None, 1 << 16),
        };
        let reserved = paths.unwrap_or(first_paths << 6).min(MOST_PATHS);
        Self { first_paths, paths, reserved, accumulators }
    }
}

/// One device's part of a renderer. Several can share a world.
pub(crate) struct Passes {
    device: Device,
    sizes: Sizes,
    pub schedule: Schedule,
    pub integrator: Box<dyn Integrator>,
    /// See [`Launcher::pacer`].
    pacer: Pacer,
    /// See [`Launcher::short_pacer`].
    short_pacer: Pacer,
    estimates: Buffer<Estimate>,
    /// The stamp of the last pass, or 0 before the first.
    stamp: u32,
}

impl Passes {
    pub fn new(device: &Device, schedule: Schedule, integrator: Box<dyn Integrator>) -> Self {
        let device = device.widest();
        let sizes = Sizes::of(&device);
        let [short_pacer, pacer] =
            [MOST_PATHS, sizes.first_paths].map(|first| Pacer::new(&device).starting_at(first));
        Self {
            device,
            sizes,
            schedule,
            integrator,
            pacer,
            short_pacer,
            estimates: Buffer::zeroed(0),
            stamp: 0,
        }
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
        let (accumulators, scattered) = (self.sizes.accumulators, self.sizes.paths.is_none());
        let started = Instant::now();
        let workload = self.integrator.plan(world, window);
        let pilot_time = started.elapsed();
        let contents = Contents { layers, splats: self.integrator.splats() };
        let new_film = |window| Film::new(window, &world.filter, accumulators, spp, scattered, contents);
        let mut film = new_film(window)?;
        (film.workload, film.pilot_time) = (workload, pilot_time);
        start.into_iter().for_each(|totals| film.restore(totals));
        self.reserve((film.pass.cells() * u64::from(spp)).min(self.sizes.reserved));

        // The film's kernels compile beside the integrator's, for a small film of their own. A failure recurs at their launch.
        let (device, room) = (self.device.clone(), self.estimates.len());
        let spare =
            (self.stamp == 0 && !device.is_native()).then(|| new_film(Crop { size: UVec2::ONE, ..window }));
        thread::scope(|scope| {
            if let Some(mut spare) = spare.transpose()? {
                let compile = |launch: Launch, call: Call| device.compile(launch, call);
                scope.spawn(move || spare.add(compile, world, &Buffer::zeroed(room)));
            }
            let observer = Observer::Progress(&mut |_| ControlFlow::Continue(()), Stop::AfterPass);
            self.with_work(world, &mut film, spp, observer, Integrator::prepare)
        })?;
        film.add(|launch, call| device.launch(launch, call), world, &self.estimates)?;
        device.finish()?;
        Ok(film)
    }

    /// See [`Renderer::add_samples`](crate::Renderer::add_samples).
    pub fn add_samples(
        &mut self,
        world: &World,
        film: &mut Film,
        samples: Range<u32>,
        stop: Stop,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let (pixels, cells) = (film.pixels(), film.pass.cells());
        let total_paths = pixels * samples.len() as u64;
        let (mut rest, mut done, mut stopped) = (samples, 0, false);
        while !rest.is_empty() && !stopped {
            let phase =
                rest.start..rest.end.min(self.integrator.end_of_phase(world, rest.start).max(rest.start + 1));
            let count = self.size_of_pass(film, phase.len() as u32);
            // A render without end is stopped by a clock, so its length is unknown.
            let samples_to_come = if phase.end == u32::MAX { 0 } else { phase.len() as u32 - count };
            let mut report = |threads: u32| {
                let paths = done + u64::from(threads) * pixels / cells;
                stopped |= progress(Progress { paths, total_paths }).is_break();
                if stopped && stop == Stop::AtOnce {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            let traced = self.trace(
                world,
                film,
                rest.start..rest.start + count,
                samples_to_come,
                Observer::Progress(&mut report, stop),
            );
            let traced = traced.and_then(|()| {
                report(cells as u32 * count).continue_value().ok_or(raywarp_runtime::Error::Cancelled.into())
            });
            // Splats go straight into the film.
            traced.inspect_err(|_| film.is_torn |= !film.splats.is_empty())?;
            let added = film.add(|launch, call| self.device.launch(launch, call), world, &self.estimates);
            added.inspect_err(|_| film.is_torn = true)?;
            film.spp += u64::from(count);
            rest.start += count;
            done += pixels * u64::from(count);
        }
        self.device.finish()?;
        let _ = progress(Progress { paths: done, total_paths });
        Ok(())
    }

    /// Has the integrator trace one pass of these `samples`, without adding its estimates to the film.
    pub fn trace<'a>(
        &'a mut self,
        world: &'a World,
        film: &'a mut Film,
        samples: Range<u32>,
        samples_to_come: u32,
        observer: Observer<'a>,
    ) -> Result<(), Error> {
        self.stamp = self.stamp % 255 + 1;
        (film.pass.first_sample, film.pass.samples, film.pass.stamp) =
            (samples.start, samples.len() as u32, self.stamp);
        self.reserve(film.pass.threads());
        self.with_work(world, film, samples_to_come, observer, Integrator::trace)
    }

    /// How many of the `wanted` samples the next pass takes.
    fn size_of_pass(&self, film: &Film, wanted: u32) -> u32 {
        // Passes start small, so that a render which is stopped early stops at once.
        let grown =
            (3 * film.spp).max(film.pass.layout.accumulators.into()).saturating_mul(film.pass.cells());
        let paths = self.sizes.paths.map_or_else(|| self.pacer.allowed(), |paths| paths.min(grown));
        let paths = (paths as f32 / (1.0 + film.workload.extra_cost.max(0.0))) as u64;
        // They are of equal size, since a small last one would leave the device half idle.
        wanted.div_ceil(wanted.div_ceil((paths.min(MOST_PATHS) / film.pass.cells()).max(1) as u32))
    }

    /// Makes room for a pass of this many paths.
    fn reserve(&mut self, paths: u64) {
        if self.estimates.len() < paths as usize {
            self.estimates = Buffer::zeroed(room_for(paths) as usize);
        }
    }

    /// Gives the film's current pass to one of the integrator's methods.
    fn with_work<'a>(
        &'a mut self,
        world: &'a World,
        film: &'a mut Film,
        samples_to_come: u32,
        observer: Observer<'a>,
        method: impl FnOnce(&mut (dyn Integrator + 'static), &mut Work) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Self { device, schedule, pacer, short_pacer, estimates, integrator, .. } = self;
        let (pass, schedule) = (&film.pass, *schedule);
        let launcher = Launcher { device, schedule, pass, samples_to_come, pacer, short_pacer, observer };
        let (splats, strategy) = (&mut film.splats, &film.workload.strategy);
        method(&mut **integrator, &mut Work { world, pass, estimates, splats, strategy, launcher })
    }
}
