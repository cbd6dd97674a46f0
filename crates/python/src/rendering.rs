//! Repeated renders of a scene, which rebuild only what has changed.

use std::ops::ControlFlow;
use std::time::Instant;

use pyo3::prelude::*;
use raywarp::render::{Renderer, Rendering};
use raywarp::scene::{Guiding, Integrator, Scene};
use raywarp::{denoise, runtime};

use crate::device::Device;
use crate::failure::Result;
use crate::task::Monitor;

/// The arguments of `Scene.render`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    layers: bool,
    denoise: bool,
    spp: Option<u32>,
    time: Option<f64>,
    pub resolution: Option<[u32; 2]>,
    /// -1 is no limit.
    max_depth: Option<i64>,
    seed: Option<u32>,
    /// "auto", "path" or "light".
    integrator: Option<String>,
    guiding: Option<bool>,
}

/// What has changed since the last render. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    #[default]
    View,
    Materials,
    Lights,
    Shapes,
}

/// The last render's renderer.
#[derive(Default)]
pub struct Cache {
    renderer: Option<Renderer>,
    device: Option<Py<Device>>,
    change: Change,
}

impl Cache {
    pub fn note(&mut self, change: Change) {
        self.change = self.change.max(change);
    }

    /// Renders `scene` as `request` says, and leaves it as it was.
    pub fn render(
        &mut self,
        scene: &mut Scene,
        request: &Request,
        device: &Bound<Device>,
        progress: Option<Py<PyAny>>,
    ) -> Result<Rendering> {
        if request.denoise {
            denoise::check()?;
        }
        if !self.device.replace(device.clone().unbind()).is_some_and(|old| old.is(device)) {
            self.note(Change::Shapes);
        }
        let saved = (scene.film, scene.settings);
        request.apply(scene);
        let result = device.get().run(device.py(), progress, |device, monitor| {
            request.run(self.update(scene, device)?, scene, monitor)
        });
        (scene.film, scene.settings) = saved;
        if let Some(notice) = self.renderer.as_ref().and_then(Renderer::notice) {
            let py = device.py();
            py.import("warnings")?
                .call_method1("warn", (notice, py.import("raywarp.errors")?.getattr("Notice")?))?;
        }
        result
    }

    fn update(&mut self, scene: &Scene, device: &runtime::Device) -> Result<&Renderer> {
        scene.validate_view()?;
        // The old renderer is dropped first, so that two never take memory at once.
        let mut renderer = match self.renderer.take().filter(|_| self.change < Change::Shapes) {
            Some(renderer) => renderer,
            None => {
                self.change = Change::View;
                Renderer::new(scene, device)?
            }
        };
        match std::mem::take(&mut self.change) {
            Change::View => {}
            Change::Materials => renderer.update_materials(scene)?,
            Change::Lights | Change::Shapes => renderer.update_lights(scene)?,
        }
        renderer.update_view(scene)?;
        Ok(self.renderer.insert(renderer))
    }
}

impl Request {
    fn apply(&self, scene: &mut Scene) {
        if let Some(resolution) = self.resolution {
            scene.film.resize(resolution.into());
        }
        let settings = &mut scene.settings;
        settings.spp = self.spp.or(self.time.and(Some(u32::MAX))).unwrap_or(settings.spp);
        settings.share_samples &= !self.denoise;
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.integrator = match self.integrator.as_deref() {
            Some("auto") => Integrator::Auto,
            Some("path") => Integrator::Path,
            Some("light") => Integrator::Light,
            _ => settings.integrator,
        };
        settings.guiding =
            self.guiding.map_or(settings.guiding, |is_on| if is_on { Guiding::On } else { Guiding::Off });
        settings.max_depth = self.max_depth.map_or(settings.max_depth, |depth| depth.try_into().ok());
    }

    fn run(&self, renderer: &Renderer, scene: &Scene, monitor: &mut Monitor) -> Result<Rendering> {
        let mut film =
            if self.layers || self.denoise { renderer.prepare_with_layers() } else { renderer.prepare() }?;
        let start = Instant::now();
        renderer.add_samples(&mut film, 0..scene.settings.spp, |progress| {
            let spent = self.time.map_or(0.0, |budget| start.elapsed().as_secs_f64() / budget);
            monitor.report(spent.max(progress.paths as f64 / progress.total_paths as f64))?;
            if spent < 1.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let mut rendering = film.develop()?;
        if self.denoise && monitor.report(1.0).is_continue() {
            denoise::denoise(&mut rendering)?;
        }
        Ok(rendering)
    }
}
