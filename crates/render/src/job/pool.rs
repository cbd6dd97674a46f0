//! The pool of devices that work on a job. Each has a film of its own, and takes runs of samples as it needs them.

use std::ops::{ControlFlow, Range};
use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use raywarp_job::Next;
use raywarp_runtime::Device;
use raywarp_scene::{Integrator, Scene};

use super::Job;
use crate::accel::Layout;
use crate::integrator::Stop;
use crate::kernels::World;
use crate::passes::Passes;
use crate::renderer::layout_for;
use crate::totals::Totals;
use crate::{Error, Film, integrator};

/// The seconds of work that one of several devices takes at a time. A GPU drains between runs, and a pause waits for them.
const RUN_SECONDS: f64 = 0.25;

/// An error, with the position in the job's list of the device that met it.
pub struct DeviceFailure {
    pub device: usize,
    pub error: Error,
}

/// A scene in each layout that is needed. Devices of one layout share it.
pub struct Worlds<'a> {
    scene: &'a Scene,
    built: Vec<(Layout, World)>,
    pub build_time: Duration,
}

impl<'a> Worlds<'a> {
    pub fn new(scene: &'a Scene) -> Self {
        Self { scene, built: Vec::new(), build_time: Duration::ZERO }
    }

    pub fn build(&mut self, layout: Layout) -> Result<(), Error> {
        if self.built.iter().all(|(own, _)| *own != layout) {
            let start = Instant::now();
            self.built.push((layout, crate::world::build(self.scene, layout)?));
            self.build_time += start.elapsed();
        }
        Ok(())
    }

    /// Whether the scene has a light that no ray can hit, so that camera paths may miss some of its light.
    pub fn may_hide_light(&self) -> bool {
        self.built.iter().any(|(_, world)| world.lights.has_unreachable())
    }

    /// Drops the layouts that none of `devices` reads, and builds those that are missing.
    pub fn suit(&mut self, devices: &[Device]) -> Result<(), Error> {
        self.built.retain(|(layout, _)| devices.iter().any(|device| layout_for(device) == *layout));
        devices.iter().try_for_each(|device| self.build(layout_for(device)))
    }

    /// Checks the ray queries of each device that has them, and gives a notice for each on which they are turned off.
    pub fn check_ray_queries(&mut self, devices: &[Device]) -> Result<Vec<String>, DeviceFailure> {
        let mut notices = Vec::new();
        for (_, world) in &mut self.built {
            for (index, device) in devices.iter().enumerate() {
                let notice = crate::audit::check_ray_queries(world, device);
                notices.extend(notice.map_err(|error| DeviceFailure { device: index, error: error.into() })?);
            }
        }
        Ok(notices)
    }

    fn of(&self, device: &Device) -> &World {
        let found = self.built.iter().find(|(layout, _)| *layout == layout_for(device));
        &found.expect("the worlds suit the devices").1
    }
}

/// One device of a pool.
struct Member<'a> {
    world: &'a World,
    passes: Passes,
    film: Film,
}

/// Assigns runs of samples in order. Every run that is assigned is finished, so the samples that are done have no gap.
struct Scheduler {
    rest: Range<u32>,
    is_paused: bool,
    /// The samples a second of each device, or 0 until that is known.
    speeds: Vec<f64>,
    /// The samples in each device's film, with the part of a pass that is done.
    spp: Vec<f64>,
}

impl Scheduler {
    fn assign(&mut self, device: usize) -> Option<Range<u32>> {
        if self.is_paused || self.rest.is_empty() {
            return None;
        }
        let left = self.rest.len() as f64;
        // Towards the end each takes its share of the rest, so that all finish together.
        let seconds = RUN_SECONDS.min(left / self.speeds.iter().sum::<f64>());
        let count =
            if self.speeds.len() == 1 { left } else { (self.speeds[device] * seconds).clamp(1.0, left) };
        let start = self.rest.start;
        self.rest.start += count as u32;
        Some(start..self.rest.start)
    }
}

/// The devices of a job, each with its film.
pub struct DevicePool<'a> {
    members: Vec<Member<'a>>,
    scheduler: Mutex<Scheduler>,
}

fn lock(scheduler: &Mutex<Scheduler>) -> MutexGuard<'_, Scheduler> {
    scheduler.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `first` on the first of `items` on this thread, and `other` on each of the rest on a thread of its own.
fn each<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    first: impl FnOnce(I) -> Result<T, Error>,
    other: impl Fn(I) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, DeviceFailure> {
    thread::scope(|scope| {
        let (mut items, other) = (items.into_iter(), &other);
        let own = items.next();
        let threads = Vec::from_iter(items.map(|item| scope.spawn(move || other(item))));
        let others =
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        let results = own.map(first).into_iter().chain(others).enumerate();
        results.map(|(device, result)| result.map_err(|error| DeviceFailure { device, error })).collect()
    })
}

impl<'a> DevicePool<'a> {
    /// Compiles and uploads on every device, for sample numbers below `end`. The first film starts as `start`.
    pub fn prepare(
        job: &Job,
        integrator: Integrator,
        worlds: &'a Worlds,
        devices: &[Device],
        end: u32,
        start: Option<Totals>,
    ) -> Result<Self, DeviceFailure> {
        let prepare = |device: &Device, start| {
            let (world, mut passes) =
                (worlds.of(device), Passes::new(device, job.schedule, integrator::built_in(integrator)));
            let film = passes.prepare(world, job.scene.film.window(), end, job.layers, start)?;
            Ok(Member { world, passes, film })
        };
        let members = each(devices, |first| prepare(first, start), |other| prepare(other, None))?;
        let scheduler =
            Scheduler { rest: 0..0, is_paused: false, speeds: vec![0.0; members.len()], spp: Vec::new() };
        Ok(Self { members, scheduler: scheduler.into() })
    }

    /// Renders the `samples` that the films lack, until `poll`, which is told the samples so far, wants a pause.
    pub fn work(
        &mut self,
        samples: Range<u32>,
        mut poll: impl FnMut(f64) -> Next,
    ) -> Result<(), DeviceFailure> {
        let (scheduler, is_alone) = (&self.scheduler, self.members.len() == 1);
        let done = self.spp() as u32;
        {
            let mut scheduler = lock(scheduler);
            (scheduler.rest, scheduler.is_paused) = (samples.start + done..samples.end, false);
            scheduler.spp = self.members.iter().map(|member| member.film.spp as f64).collect();
        }
        let supervise = || {
            let spp = lock(scheduler).spp.iter().sum();
            if poll(spp) == Next::Go {
                return ControlFlow::Continue(());
            }
            lock(scheduler).is_paused = true;
            // A device that is alone has been assigned everything, and can stop anywhere.
            if is_alone { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let worked = each(
            self.members.iter_mut().enumerate(),
            |(index, member)| member.work(index, scheduler, supervise),
            |(index, member)| member.work(index, scheduler, || ControlFlow::Continue(())),
        );
        worked.map(drop)
    }

    /// The samples in all the films.
    pub fn spp(&self) -> u64 {
        self.members.iter().map(|member| member.film.spp).sum()
    }

    /// The first device's film.
    pub fn film(&self) -> &Film {
        &self.members[0].film
    }

    /// Fetches copies of the films, and adds them up.
    pub fn totals(&self) -> Result<Totals, DeviceFailure> {
        each(self.members.iter().map(|member| &member.film), Film::totals, Film::totals).map(add_up)
    }

    /// Frees the memory of the paths, and then fetches the films and adds them up.
    pub fn into_totals(self) -> Result<Totals, DeviceFailure> {
        let films = Vec::from_iter(self.members.into_iter().map(|member| member.film));
        each(films, Film::into_totals, Film::into_totals).map(add_up)
    }
}

fn add_up(mut all: Vec<Totals>) -> Totals {
    let mut totals = all.remove(0);
    all.iter().for_each(|other| totals.absorb(other));
    totals
}

impl Member<'_> {
    fn work(
        &mut self,
        index: usize,
        scheduler: &Mutex<Scheduler>,
        mut supervise: impl FnMut() -> ControlFlow<()>,
    ) -> Result<(), Error> {
        loop {
            let Some(samples) = lock(scheduler).assign(index) else { return Ok(()) };
            let (start, before, pixels) = (Instant::now(), self.film.spp as f64, self.film.pixels() as f64);
            let added =
                self.passes.add_samples(self.world, &mut self.film, samples, Stop::AfterPass, |progress| {
                    lock(scheduler).spp[index] = before + progress.paths as f64 / pixels;
                    supervise()
                });
            added.inspect_err(|_| lock(scheduler).is_paused = true)?;
            lock(scheduler).speeds[index] =
                (self.film.spp as f64 - before) / start.elapsed().as_secs_f64().max(1e-6);
        }
    }
}
