//! A render that may be long: on several devices, for a time, from a checkpoint, or as one shard of many.

mod former;
mod identity;
mod pool;
mod shard;

use std::cell::LazyCell;
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use raywarp_job::{Devices, Ending, Supervisor};
use raywarp_runtime::{self as runtime, Device};
use raywarp_scene::{Integrator, LoadOptions, Scene};

use self::pool::{DeviceFailure, DevicePool, Worlds};
pub use self::shard::{Label, merge};
use crate::accel::Layout;
use crate::totals::Totals;
use crate::{Error, Film, Rendering, memory};

/// A scene whose tables take fewer bytes than this is built in a few milliseconds.
const SMALL_SCENE_BYTES: u64 = 1 << 20;
/// The bytes of tables that one core builds in about the time that a GPU takes to open.
const BYTES_BUILT_WHILE_OPENING: u64 = 24 << 20;

/// The samples that a [`Job`] renders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Samples {
    /// As many as the scene asks for.
    All,
    /// As many as there is time for.
    Endless,
    /// A range of the scene's samples, for [`merge`].
    Shard(Range<u32>),
}

/// A render from start to end, under a [`Supervisor`].
///
/// ```
/// use std::{ops::ControlFlow, time::Duration};
/// use raywarp_job::{Plan, Supervisor};
/// use raywarp_render::{Job, Samples};
///
/// let mut scene = raywarp_scene::smallpt();
/// scene.film.resize([32, 24].into());
/// let mut job = Job::new(&scene);
/// job.samples = Samples::Endless;
/// let plan = Plan { time: Some(Duration::from_millis(20)), ..Plan::default() };
/// let mut supervisor = Supervisor::new(plan, |_| ControlFlow::Continue(()))?;
/// let outcome = job.run(raywarp_runtime::Device::cpu(), &mut supervisor)?;
/// assert!(!outcome.samples.is_empty());
/// # Ok::<(), raywarp_render::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job<'a> {
    /// What is rendered.
    pub scene: &'a Scene,
    /// The samples to render.
    pub samples: Samples,
    /// Whether the image gets [`Layers`](crate::Layers).
    pub layers: bool,
    /// The options that the scene was loaded with. Give them only if nothing has changed since but its samples, seed, depth,
    /// integrator, roulette, guiding and sharing of samples. Its checkpoints and shards then hold
    /// on other machines and in later releases too.
    pub loaded_with: Option<LoadOptions>,
    /// How a GPU schedules the paths, which changes no image.
    pub schedule: raywarp_runtime::Schedule,
}

/// What a [`Job`] made. [`Supervisor::ending`] tells whether that is all that was asked for.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The image.
    pub rendering: Rendering,
    /// The samples in it, of which there is at least one.
    pub samples: Range<u32>,
    /// If the image is a shard, the label that saves it as one.
    pub label: Option<Label>,
    /// The devices, after any change of them.
    pub devices: Vec<Device>,
    /// The paths that this run traced, and did not take from a checkpoint.
    pub new_paths: u64,
    /// The rays of those paths, and of their light paths.
    pub new_rays: u64,
    /// The light paths that joined the camera paths of each sample, on the first device.
    pub light_paths: u32,
    /// The time that the acceleration structure and the tables took.
    pub build_time: Duration,
    /// The time that the pilot and the samples took, without compiling, uploading or saving.
    pub render_time: Duration,
}

impl<'a> Job<'a> {
    /// All the samples of `scene`, without layers.
    pub fn new(scene: &'a Scene) -> Self {
        Self { scene, samples: Samples::All, layers: false, loaded_with: None, schedule: Default::default() }
    }

    /// Renders on all of `devices` at once.
    ///
    /// On one device the image does not depend on where the job was stopped and resumed. On several it depends on which
    /// took which samples, but only through rounding, or within its noise if devices of different kinds guide their paths.
    pub fn run(&self, devices: impl Into<Devices>, supervisor: &mut Supervisor) -> Result<Outcome, Error> {
        let outcome = self.render(devices.into(), supervisor);
        supervisor.release();
        outcome
    }

    fn render(&self, mut devices: Devices, supervisor: &mut Supervisor) -> Result<Outcome, Error> {
        let samples = self.range()?;
        let (identity, mut integrator) =
            (LazyCell::new(|| identity::of(self)), self.scene.settings.integrator);
        if integrator == Integrator::Auto && supervisor.checkpoint_lacks("integrator") {
            integrator = Integrator::Path;
        }
        let identity = LazyCell::new(|| identity::with_integrator(&identity, integrator));
        // The files are read now, since they may change during the render.
        let shard_of = matches!(self.samples, Samples::Shard(_)).then(|| (*identity).clone());
        let secured = supervisor.resume(
            || (*identity).clone().with("first sample", samples.start),
            |file| match Totals::read(file, self.scene.film.window().size, self.layers)? {
                totals if totals.spp <= samples.len() as u64 => Ok(totals),
                totals => Err(io::Error::other(format!(
                    "it has {} samples a pixel, and only {} are asked for",
                    totals.spp,
                    samples.len()
                ))),
            },
        )?;
        let (old_spp, old_rays) = secured.as_ref().map_or((0, 0), |totals| (totals.spp, totals.rays()));
        if integrator != self.scene.settings.integrator {
            supervisor.notice(
                "the checkpoint was made by the integrator \"path\", so the render goes on with that",
            );
        }
        if secured.is_some() {
            supervisor
                .notice(format_args!("resuming from the checkpoint, which has {old_spp} samples a pixel"));
        }

        raywarp_runtime::preload(&crate::kernels::KERNELS);
        let worlds = self.build_while_opening(&mut devices)?;
        let mut run = Run {
            job: self,
            integrator,
            samples,
            old_spp,
            worlds,
            secured,
            render_time: None,
            light_paths: 0,
        };
        let may_take_the_cpu = devices.may_take_the_cpu();
        let mut devices = devices.wait()?;
        devices.iter().filter_map(Device::notice).for_each(|notice| supervisor.notice(notice));
        let rendering = run.render_with_recovery(&mut devices, may_take_the_cpu, supervisor)?;

        let pixels = u64::from(self.scene.film.window().size.element_product());
        let samples = run.samples.start..run.samples.start + (rendering.paths / pixels) as u32;
        if samples == run.samples {
            supervisor.finish();
        }
        let shard_of = shard_of.map(|identity| {
            let estimators = match supervisor.plan().checkpoint {
                Some(_) => supervisor.estimators(),
                None => identity.estimators(),
            };
            // The default integrator may complete the first release's shards, unless it finds light that those lack.
            let has_no_light_paths = run.light_paths == 0 && samples.len() as u64 > old_spp;
            let has_same_mean = has_no_light_paths || !run.worlds.may_hide_light();
            let former = (integrator == Integrator::Auto && has_same_mean).then_some(("integrator", "path"));
            identity.clone().by_estimators(estimators.clone()).with_former_settings(former)
        });
        Ok(Outcome {
            label: shard_of.map(|identity| Label::new(identity, samples.clone(), self.scene)),
            new_paths: rendering.paths - old_spp * pixels,
            new_rays: rendering.rays.saturating_sub(old_rays),
            light_paths: run.light_paths,
            build_time: run.worlds.build_time,
            render_time: run.render_time.unwrap_or_default(),
            rendering,
            samples,
            devices,
        })
    }

    /// Starts to open `devices`, and meanwhile builds the scene for a GPU, unless that would cost much if they turn out to
    /// need another layout.
    fn build_while_opening(&self, devices: &mut Devices) -> Result<Worlds<'a>, Error> {
        let mut worlds = Worlds::new(self.scene);
        if !devices.await_a_gpu() {
            return Ok(worlds);
        }
        self.scene.validate()?;
        let bytes = memory::rough_bytes(self.scene);
        // Building finds what is past a limit, so where it takes no time it comes before any driver is loaded.
        if bytes > SMALL_SCENE_BYTES {
            devices.start();
        }
        if bytes <= BYTES_BUILT_WHILE_OPENING * rayon::current_num_threads() as u64 && devices.await_a_gpu() {
            worlds.build(Layout::Gpu)?;
        }
        Ok(worlds)
    }

    fn range(&self) -> Result<Range<u32>, Error> {
        self.scene.validate_view()?;
        Film::check(self.scene.film.window())?;
        let spp = self.scene.settings.spp;
        match self.samples.clone() {
            Samples::All => Ok(0..spp),
            Samples::Endless => Ok(0..u32::MAX),
            Samples::Shard(samples) if !samples.is_empty() && samples.end <= spp => Ok(samples),
            Samples::Shard(samples) => Err(Error::NoSuchSamples { samples, spp }),
        }
    }
}

/// The state of a job that outlives its devices.
struct Run<'a> {
    job: &'a Job<'a>,
    integrator: Integrator,
    /// See [`Outcome::light_paths`].
    light_paths: u32,
    samples: Range<u32>,
    /// The samples that came from a checkpoint.
    old_spp: u64,
    worlds: Worlds<'a>,
    /// The last good state. While the CPU renders alone there is none, since its film cannot be lost.
    secured: Option<Totals>,
    /// The time that the samples have taken. It is `None` before the first sample.
    render_time: Option<Duration>,
}

impl Run<'_> {
    /// Renders, and after each failure of a device goes on from the last good state with whatever still works.
    fn render_with_recovery(
        &mut self,
        devices: &mut Vec<Device>,
        may_take_the_cpu: bool,
        supervisor: &mut Supervisor,
    ) -> Result<Rendering, Error> {
        loop {
            if let Some(all) = self.secured.as_ref().filter(|totals| totals.spp == self.samples.len() as u64)
            {
                return Ok(all.develop());
            }
            self.worlds.suit(devices)?;
            let attempt = self.worlds.check_ray_queries(devices).and_then(|notices| {
                notices.into_iter().for_each(|notice| supervisor.notice(notice));
                self.attempt(devices, supervisor)
            });
            let (index, error) = match attempt {
                Ok(rendering) => return Ok(rendering),
                Err(DeviceFailure { device, error: Error::Device(error) }) => (device, error),
                Err(failure) => return Err(failure.error),
            };
            let is_gpu = devices[index].gang().is_none();
            match supervisor.recover(&devices[index], error) {
                Ok(reopened) => devices[index] = reopened,
                Err(error) if is_gpu && may_take_the_cpu && Error::Device(error.clone()).is_too_large() => {
                    supervisor.notice(format_args!(
                        "the scene is too large for the GPU ({error}), so the CPU is used"
                    ));
                    devices[index] = Device::cpu();
                }
                Err(error @ runtime::Error::Lost { .. }) if devices.len() > 1 => {
                    supervisor.notice(format_args!("{error}; the other devices go on without it"));
                    devices.remove(index);
                }
                Err(error) => {
                    let so_far = self.secured.as_ref().ok_or_else(|| error.clone())?.develop();
                    supervisor.fail(error);
                    return Ok(so_far);
                }
            }
        }
    }

    /// Renders until the job is done or stopped, and secures its state whenever the supervisor asks.
    fn attempt(
        &mut self,
        devices: &[Device],
        supervisor: &mut Supervisor,
    ) -> Result<Rendering, DeviceFailure> {
        let is_cpu_alone = matches!(devices, [only] if only.gang().is_some());
        let start = if is_cpu_alone { self.secured.take() } else { self.secured.clone() };
        let mut pool =
            DevicePool::prepare(self.job, self.integrator, &self.worlds, devices, self.samples.end, start)?;
        if self.render_time.is_none() {
            supervisor.start();
        }
        *self.render_time.get_or_insert_default() += pool.film().pilot_time;
        self.light_paths = pool.film().light_paths();
        let (wanted, old) = (self.samples.len() as u64, self.old_spp as f64);
        loop {
            let start = Instant::now();
            let worked =
                pool.work(self.samples.clone(), |spp| supervisor.poll((spp - old) / (wanted as f64 - old)));
            *self.render_time.get_or_insert_default() += start.elapsed();
            if let Err(failure) = worked {
                if is_cpu_alone && pool.spp() > 0 && !pool.film().is_torn {
                    self.secured = pool.into_totals().ok();
                }
                return Err(failure);
            }
            if pool.spp() == wanted || supervisor.is_stopping() {
                let totals = pool.into_totals()?;
                self.secured = None;
                supervisor.save_state(|out| totals.write(out));
                return Ok(totals.develop());
            }
            if is_cpu_alone {
                supervisor.save_state(|out| pool.film().write(out));
            } else {
                let totals = self.secured.insert(pool.totals()?);
                supervisor.save_state(|out| totals.write(out));
            }
            // A checkpoint that cannot be saved stops the job.
            if matches!(supervisor.ending(), Ending::Failed(_)) {
                return Ok(self.secured.take().map_or_else(|| pool.into_totals(), Ok)?.develop());
            }
        }
    }
}
