//! Prepares a scene, and renders it in passes.

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::time::{Duration, Instant};

use raywarp_runtime::{Device, Launch};
use raywarp_scene::{Crop, Scene};

use crate::kernels::camera::Camera;
use crate::kernels::filter::Filter;
use crate::kernels::material::Materials;
use crate::kernels::path::{Rules, World};
use crate::kernels::schedule::{Pass, trace_paths};
use crate::kernels::texture::Textures;
use crate::{Error, Film, Rendering, accel, lights};

/// How long a pass over the image should take.
const PASS_TIME: Duration = Duration::from_millis(250);
/// The most that a pass grows over the last, since a GPU may still be running what was timed.
const GROWTH: u32 = 4;

/// The amounts of work that suit a kind of device.
struct Appetite {
    /// The threads that keep it full.
    threads: u32,
    /// The samples for a thread in one pass.
    samples: RangeInclusive<u32>,
}

impl Appetite {
    fn of(device: &Device) -> Self {
        if device.is_native() {
            Self { threads: 1 << 12, samples: 1..=4096 }
        } else {
            // With fewer samples the threads of a warp end far apart, and with more the GPU idles for
            // longer at the end of each submission, waiting for its last threads.
            Self { threads: 1 << 19, samples: 8..=16 }
        }
    }
}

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
}

impl Renderer {
    /// Checks `scene`, and builds its acceleration structure and tables.
    pub fn new(scene: &Scene, device: &Device) -> Result<Self, Error> {
        scene.validate()?;
        let layout = if device.is_native() { accel::Layout::Native } else { accel::Layout::Gpu };
        let world = World {
            geometry: accel::build(scene, layout)?,
            material_of_shape: scene.shapes.iter().map(|shape| shape.material.0).collect(),
            materials: Materials::new(scene),
            textures: Textures::new(scene)?,
            lights: lights::build(scene),
            camera: Camera::new(&scene.camera, scene.film.resolution),
            filter: Filter::new(scene.film.filter),
            rules: Rules::new(&scene.settings),
        };
        Ok(Self { device: device.clone(), world, window: scene.film.window(), spp: scene.settings.spp })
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
        let mut film = Film::new(self.window, Appetite::of(&self.device).threads, self.spp)?;
        let pass = Pass { layout: film.layout, start: 0, end: 0, zero: 0 };
        self.device.prepare(trace_paths::call(&self.world, pass, &mut film.sums))?;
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
        let (layout, pixels, threads) = (film.layout, film.pixels(), film.sums.len() as u32);
        let total_paths = pixels * samples.len() as u64;
        let (fewest, most) = Appetite::of(&self.device).samples.into_inner();
        let (mut start, mut per_thread, mut stopped) = (samples.start, fewest, false);
        while start < samples.end && !stopped {
            let count = even_share(samples.end - start, per_thread, layout.lanes);
            let per_lane = count.div_ceil(layout.lanes);
            let before = pixels * u64::from(start - samples.start);
            let launch = Launch::new(threads).cost(per_lane.into()).progress(|finished| {
                let paths = before + u64::from(finished) * u64::from(count) / u64::from(layout.lanes);
                stopped |= progress(Progress { paths, total_paths }).is_break();
                ControlFlow::Continue(())
            });
            let pass = Pass { layout, start, end: start + count, zero: 0 };
            let clock = Instant::now();
            self.device.launch(launch, trace_paths::call(&self.world, pass, &mut film.sums))?;
            let fitting = (f64::from(per_lane) * PASS_TIME.div_duration_f64(clock.elapsed())) as u32;
            per_thread = fitting.min(GROWTH * per_thread).clamp(fewest, most);
            film.spp += u64::from(count);
            start += count;
        }
        self.device.finish()?;
        let _ = progress(Progress { paths: pixels * u64::from(start - samples.start), total_paths });
        Ok(())
    }
}

/// The samples of the next pass: at most `per_thread` for each of `lanes`, and such that the `remaining`
/// ones divide into passes with no small one at the end.
fn even_share(remaining: u32, per_thread: u32, lanes: u32) -> u32 {
    let rounds = remaining.div_ceil(lanes);
    rounds.div_ceil(rounds.div_ceil(per_thread)).saturating_mul(lanes).min(remaining)
}
