//! Prepares a scene, and renders it in passes.

mod custom;
mod edit;

use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use raywarp_runtime::{Device, Schedule};
use raywarp_scene::{Crop, Scene};

use crate::integrator::Stop;
use crate::kernels::World;
use crate::kernels::material::Replacement;
use crate::passes::Passes;
use crate::{Error, Film, Integrator, Progress, Rendering, accel, audit, integrator, world};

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
    /// The built-in integrator that is in use, unless it is one of the user's.
    built_in: Option<raywarp_scene::Integrator>,
    passes: Mutex<Passes>,
}

impl Renderer {
    /// Checks `scene`, and builds its acceleration structure and tables.
    pub fn new(scene: &Scene, device: &Device) -> Result<Self, Error> {
        let mut world = world::build(scene, layout_for(device))?;
        Ok(Self {
            notice: audit::check_ray_queries(&mut world, device)?,
            world,
            replacements: Vec::new(),
            passes: Mutex::new(Passes::new(
                device,
                Schedule::Auto,
                integrator::built_in(scene.settings.integrator),
            )),
            window: scene.film.window(),
            spp: scene.settings.spp,
            built_in: Some(scene.settings.integrator),
        })
    }

    /// Why the device's ray queries are not used, if they failed their check on this scene. Show it to the user.
    pub fn notice(&self) -> Option<&str> {
        self.notice.as_deref()
    }

    /// Sets how a GPU schedules the paths, which changes no image.
    pub fn with_schedule(self, schedule: Schedule) -> Self {
        self.passes().schedule = schedule;
        self
    }

    /// Renders with an integrator of your own, in place of the one that the scene's settings name.
    pub fn with_integrator(mut self, integrator: impl Integrator + 'static) -> Self {
        self.passes().integrator = Box::new(integrator);
        self.built_in = None;
        self.world.keep_skips();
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

    /// Compiles the kernels, uploads the scene, and gives an empty film.
    pub fn prepare(&self) -> Result<Film, Error> {
        self.passes().prepare(&self.world, self.window, self.spp, false, None)
    }

    /// Like [`Self::prepare`], but the film keeps [`Layers`](crate::Layers) too.
    pub fn prepare_with_layers(&self) -> Result<Film, Error> {
        self.passes().prepare(&self.world, self.window, self.spp, true, None)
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
        self.passes().add_samples(&self.world, film, samples, Stop::AfterPass, progress)
    }

    /// Like [`Self::add_samples`], but `Break` gives up the pass under way, with the device's error
    /// [`Cancelled`](raywarp_runtime::Error::Cancelled). That suits a viewer whose camera has moved.
    pub fn add_samples_or_cancel(
        &self,
        film: &mut Film,
        samples: Range<u32>,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.passes().add_samples(&self.world, film, samples, Stop::AtOnce, progress)
    }

    fn passes(&self) -> MutexGuard<'_, Passes> {
        self.passes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The form of a scene's geometry that `device` traces.
pub(crate) fn layout_for(device: &Device) -> accel::Layout {
    accel::Layout::of(&device.widest())
}
