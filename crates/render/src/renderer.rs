//! Prepares a scene, and renders it in passes.

mod custom;
mod edit;

use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use raywarp_runtime::{Device, Schedule};
use raywarp_scene::{Crop, Scene};

use crate::kernels::material::Replacement;
use crate::kernels::path::World;
use crate::pass::Passes;
use crate::totals::Totals;
use crate::{Error, Film, Rendering, accel, audit, world};

/// How far [`Renderer::add_samples`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The paths that are done.
    pub paths: u64,
    /// The paths that were asked for.
    pub total_paths: u64,
}

/// A scene in the form that one device's kernels read. It keeps no reference to the scene.
///
/// A sample depends only on the scene, its settings, the pixel and the sample's number.
pub struct Renderer {
    world: World,
    /// The models of other crates that stand in for some of the scene's materials.
    replacements: Vec<Replacement>,
    notice: Option<String>,
    window: Crop,
    spp: u32,
    worker: Mutex<Worker>,
}

impl Renderer {
    /// Checks `scene`, and builds its acceleration structure and tables.
    pub fn new(scene: &Scene, device: &Device) -> Result<Self, Error> {
        let mut world = world::build(scene, layout_for(device))?;
        Ok(Self {
            notice: audit::check_ray_queries(&mut world, device)?,
            world,
            replacements: Vec::new(),
            worker: Mutex::new(Worker::new(device, Schedule::Auto)),
            window: scene.film.window(),
            spp: scene.settings.spp,
        })
    }

    /// Why the device's ray queries are not used, if they failed their check on this scene. Show it to the user.
    pub fn notice(&self) -> Option<&str> {
        self.notice.as_deref()
    }

    /// Sets how a GPU schedules the paths, which changes no image.
    pub fn with_schedule(self, schedule: Schedule) -> Self {
        self.worker().passes.schedule = schedule;
        self
    }

    /// The tables that kernels read, for kernels of your own.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// Renders as many samples as the scene asks for.
    pub fn render(&self) -> Result<Rendering, Error> {
        let mut film = self.prepare()?;
        self.add_samples(&mut film, 0..self.spp, |_| ControlFlow::Continue(()))?;
        film.develop()
    }

    /// Compiles the kernel, uploads the scene, and gives an empty film.
    pub fn prepare(&self) -> Result<Film, Error> {
        self.worker().prepare(&self.world, self.window, self.spp, false, None)
    }

    /// Like [`Self::prepare`], but the film keeps [`Layers`](crate::Layers) too.
    pub fn prepare_with_layers(&self) -> Result<Film, Error> {
        self.worker().prepare(&self.world, self.window, self.spp, true, None)
    }

    /// Adds the samples numbered `samples` to every pixel of `film`, and waits for them.
    ///
    /// `progress` is called many times a second. Once it returns `Break`, the pass under way is the last,
    /// and [`Film::spp`] tells how far the film got. After an error, discard the film.
    pub fn add_samples(
        &self,
        film: &mut Film,
        samples: Range<u32>,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.worker().add_samples(&self.world, film, samples, progress)
    }

    fn worker(&self) -> MutexGuard<'_, Worker> {
        self.worker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The form of a scene's geometry that `device` traces.
pub(crate) fn layout_for(device: &Device) -> accel::Layout {
    accel::Layout::of(&device.widest())
}

/// One device's part of a renderer. Several can share a world.
pub(crate) struct Worker {
    device: Device,
    passes: Passes,
}

impl Worker {
    pub fn new(device: &Device, schedule: Schedule) -> Self {
        let device = device.widest();
        Self { passes: Passes::new(&device, schedule), device }
    }

    /// See [`Renderer::prepare`]. The film starts as `start`, if there is one.
    pub fn prepare(
        &mut self,
        world: &World,
        window: Crop,
        spp: u32,
        layers: bool,
        start: Option<Totals>,
    ) -> Result<Film, Error> {
        let film = self.passes.prepare(world, window, spp, layers, start)?;
        self.device.finish()?;
        Ok(film)
    }

    /// See [`Renderer::add_samples`].
    pub fn add_samples(
        &mut self,
        world: &World,
        film: &mut Film,
        samples: Range<u32>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let pixels = film.pixels();
        let total_paths = pixels * samples.len() as u64;
        let (mut rest, mut done, mut stopped) = (samples, 0, false);
        while !rest.is_empty() && !stopped {
            let mut report =
                |paths| stopped |= progress(Progress { paths: done + paths, total_paths }).is_break();
            let count = self.passes.run(world, film, rest.clone(), &mut report)?;
            film.spp += u64::from(count);
            rest.start += count;
            done += pixels * u64::from(count);
        }
        self.device.finish()?;
        let _ = progress(Progress { paths: done, total_paths });
        Ok(())
    }
}
