//! Prepares a scene, and renders it in passes.

mod edit;

use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, PoisonError};

use raywarp_runtime::Device;
use raywarp_scene::{Crop, Scene};

use crate::kernels::camera::Camera;
use crate::kernels::filter::Filter;
use crate::kernels::material::Materials;
use crate::kernels::medium::Media;
use crate::kernels::path::{Rules, World};
use crate::kernels::texture::Textures;
use crate::pass::Passes;
use crate::{Error, Film, Rendering, accel, lights};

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
    device: Device,
    world: World,
    window: Crop,
    spp: u32,
    passes: Mutex<Passes>,
}

impl Renderer {
    /// Checks `scene`, and builds its acceleration structure and tables.
    pub fn new(scene: &Scene, device: &Device) -> Result<Self, Error> {
        scene.validate()?;
        let device = &device.widest();
        let world = World {
            geometry: accel::build(scene, accel::Layout::of(device))?,
            material_of_shape: scene.shapes.iter().map(|shape| shape.material.0).collect(),
            materials: Materials::new(scene),
            textures: Textures::new(scene)?,
            media: Media::new(scene)?,
            lights: lights::build(scene),
            camera: Camera::new(&scene.camera, scene.film.resolution),
            filter: Filter::new(&scene.film, &scene.settings),
            rules: Rules::new(&scene.settings),
        };
        Ok(Self {
            passes: Mutex::new(Passes::new(device)),
            device: device.clone(),
            world,
            window: scene.film.window(),
            spp: scene.settings.spp,
        })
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
        let mut passes = self.passes.lock().unwrap_or_else(PoisonError::into_inner);
        let film = passes.prepare(&self.world, self.window, self.spp)?;
        self.device.finish()?;
        Ok(film)
    }

    /// Adds the samples numbered `samples` to every pixel of `film`, and waits for them.
    ///
    /// `progress` is called many times a second. Once it returns `Break`, the pass under way is the last,
    /// and [`Film::spp`] tells how far the film got. After an error, discard the film.
    pub fn add_samples(
        &self,
        film: &mut Film,
        samples: Range<u32>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut passes = self.passes.lock().unwrap_or_else(PoisonError::into_inner);
        let pixels = film.pixels();
        let total_paths = pixels * samples.len() as u64;
        let (mut rest, mut done, mut stopped) = (samples, 0, false);
        while !rest.is_empty() && !stopped {
            let mut report =
                |paths| stopped |= progress(Progress { paths: done + paths, total_paths }).is_break();
            let count = passes.run(&self.world, film, rest.clone(), &mut report)?;
            film.spp += u64::from(count);
            rest.start += count;
            done += pixels * u64::from(count);
        }
        self.device.finish()?;
        let _ = progress(Progress { paths: done, total_paths });
        Ok(())
    }
}
