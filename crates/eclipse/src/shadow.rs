//! Computes a shadow, a few wavelengths at a time.

use std::cell::{Cell, RefCell};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use glam::{FloatExt, Vec2, Vec3};
use rayon::prelude::*;
use raywarp_job::{Ending, Event, Next, Supervisor};
use raywarp_kernel::Buffer;
use raywarp_runtime::Device;

use crate::error::{Error, Result, require, within};
use crate::identity::identity;
use crate::kernels::scattered::ScatteredLight;
use crate::methods::gather::Observers;
use crate::methods::lattice::LatticePlan;
use crate::methods::optics::Medium;
use crate::methods::photons::{Chunk, Parts, Tally, Tracer};
use crate::methods::refraction::refraction_table;
use crate::methods::scattered::{Gathered, Gatherer, Goal};
use crate::methods::{Progress, bands, median, while_compiling};
use crate::photon_job::PhotonJob;
use crate::{Body, PhotonCounts, Screens};

/// The number of values that are computed at once, unless one wavelength has more.
const CHUNK_VALUES: usize = 1 << 23;
/// The cells that are enough for a median.
const MEDIAN_CELLS: usize = 1 << 16;
/// The most wavelengths whose tables are on the device at once.
const GROUP: usize = 512;
/// The most wavelengths of a job.
const MAX_WAVELENGTHS: usize = 100_000;
/// The number of photons of each wavelength, if the user does not choose.
const DEFAULT_PHOTONS: u64 = 300_000;
/// The fewest and the most paths that may be asked for from one place.
const PATHS: (u32, u32) = (8, 1 << 22);
/// The fraction of the progress that scattered light stands for.
const SCATTERED_PART: f64 = 0.5;
/// The thickness, in radii, of the vacuum round an airless body through which photons are traced.
const VACUUM: f64 = 0.02;

/// How the light that meets the air is computed. The light that misses it is always an integral.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Quadrature for unscattered light, and backward path tracing with fixed random numbers for scattered light.
    Gather {
        /// The number of paths from each place at which scattered light is gathered. It is rounded up to a multiple of
        /// 128. By default each place gets as many as bring its standard error under 2%.
        paths: Option<u32>,
    },
    /// Forward photon tracing from the star, which gives standard errors.
    Photons {
        /// The number of photons over all wavelengths. By default there are 300,000 for each, or as many as a
        /// [time](Shadow::supervised) allows.
        count: Option<u64>,
        /// Selects the random numbers.
        seed: u32,
    },
}

/// How a shadow is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The method.
    pub method: Method,
    /// Whether scattered light is traced into the shadow. It is lost from the direct beam either way.
    pub scattering: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { method: Method::Gather { paths: None }, scattering: true }
    }
}

/// The light of one wavelength in every cell of some [`Screens`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Light {
    /// The fraction of the unshadowed light.
    pub fractions: Vec<f32>,
    /// Its standard error, if photons were traced.
    pub errors: Option<Vec<f32>>,
}

/// What a [`Shadow`] has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    /// The time spent computing, with tables and transfers, but without compiling or handling the results.
    pub time: Duration,
    /// What became of the photons.
    pub photons: Option<PhotonCounts>,
    /// The median relative standard error over the last job's cells that photons reached and that are darker than 0.5,
    /// averaged over wavelengths.
    pub relative_error: Option<f64>,
    /// The largest standard error of the scattered light that the last job gathered, as a fraction of all the light at
    /// its place.
    pub scattering_uncertainty: Option<f64>,
}

/// The shadow of a body, on a device.
pub struct Shadow<'a> {
    pub(crate) body: &'a Body,
    pub(crate) device: &'a Device,
    pub(crate) settings: Settings,
    pub(crate) supervisor: RefCell<Supervisor<'a>>,
    /// Whether this is a dry run, in which a job ends once it has checked its input.
    pub(crate) is_dry_run: bool,
    report: Cell<Report>,
}

impl<'a> Shadow<'a> {
    /// Checks the body and the settings.
    pub fn new(body: &'a Body, device: &'a Device, settings: Settings) -> Result<Self> {
        body.validate()?;
        if let Method::Gather { paths: Some(paths) } = settings.method {
            within("the number of paths", paths.into(), PATHS.0.into(), PATHS.1.into())?;
        }
        Ok(Self {
            body,
            device,
            settings,
            supervisor: RefCell::default(),
            is_dry_run: false,
            report: Cell::default(),
        })
    }

    /// Calls `progress` many times a second with the fraction of a job that is done.
    #[must_use]
    pub fn with_progress(self, mut progress: impl FnMut(f64) + 'a) -> Self {
        let observer = move |event: Event| {
            if let Event::Progress(done) = event {
                progress(done);
            }
            ControlFlow::Continue(())
        };
        Self { supervisor: Supervisor::observed(observer).into(), ..self }
    }

    /// Runs its next job under `supervisor`, in place of [`Self::with_progress`].
    ///
    /// Photons that are stopped give an unbiased result for every wavelength, though those not yet reached get only a few
    /// thousand. `Gather` has no partial result: a stop cancels it, and it takes no time limit or checkpoint.
    pub fn supervised(self, supervisor: Supervisor<'a>) -> Result<Self> {
        let plan = supervisor.plan();
        require!(
            self.has_errors() || (plan.time.is_none() && plan.checkpoint.is_none()),
            "a time limit or a checkpoint needs the method photons, not gather"
        );
        Ok(Self { supervisor: supervisor.into(), ..self })
    }

    /// Makes a dry run, to find out whether `job` would refuse its input, its checkpoint or the name of its file. The
    /// job is ended before it computes anything, so the device is not used. The supervisor is given back for the real
    /// run.
    pub fn dry_run<T>(self, job: impl FnOnce(&Self) -> Result<T>) -> Result<Supervisor<'a>> {
        let shadow = Self { is_dry_run: true, ..self };
        match job(&shadow) {
            Ok(_) | Err(Error::Device(raywarp_runtime::Error::Cancelled)) => Ok(shadow.into_supervisor()),
            Err(error) => Err(error),
        }
    }

    /// Ends a [dry run](Self::dry_run). A job calls this after its checks, and before it first uses the device.
    pub(crate) fn end_dry_run(&self) -> Result<()> {
        if self.is_dry_run { Err(raywarp_runtime::Error::Cancelled.into()) } else { Ok(()) }
    }

    /// Gives back the supervisor, so that it can be told that the result is saved.
    pub fn into_supervisor(self) -> Supervisor<'a> {
        self.supervisor.into_inner()
    }

    /// The [`Supervisor::destination`] of its last job's result, which is where [`products`](crate::products) write.
    pub fn destination(&self, path: &Path) -> PathBuf {
        self.supervisor.borrow_mut().destination(path)
    }

    /// Why its last job ended.
    pub fn ending(&self) -> Ending {
        self.supervisor.borrow().ending().clone()
    }

    /// What it has done so far.
    pub fn report(&self) -> Report {
        self.report.get()
    }

    /// Whether its results have standard errors.
    pub fn has_errors(&self) -> bool {
        matches!(self.settings.method, Method::Photons { .. })
    }

    /// The light at each of `wavelengths`, in nm.
    pub fn compute(&self, screens: &Screens, wavelengths: &[f64]) -> Result<Vec<Light>> {
        let mut all = Vec::new();
        self.stream(screens, wavelengths, Light::collect(&mut all))?;
        Ok(all)
    }

    /// Hands the fractions and standard errors at each of `wavelengths` in turn to `sink`. The memory that this
    /// takes, on the device and on the host, does not grow with their number.
    pub fn stream(
        &self,
        screens: &Screens,
        wavelengths: &[f64],
        mut sink: impl FnMut(&[f32], Option<&[f32]>) -> Result<()>,
    ) -> Result<()> {
        self.check(wavelengths)?;
        match self.settings.method {
            Method::Gather { .. } => self.gather(screens, wavelengths, &mut sink),
            Method::Photons { count, seed } => {
                let count = self.photons(count, wavelengths.len());
                let mut photon_job = PhotonJob::open(self, || identity(self, screens, &[wavelengths], seed))?;
                let job = PhotonRun { count, seed, parts: Parts::All, progress: (0.0, 1.0) };
                self.trace(&mut photon_job, screens, wavelengths, job, &mut sink)?;
                photon_job.close();
                Ok(())
            }
        }
    }

    /// Refuses wavelengths that the body's data do not cover.
    pub(crate) fn check(&self, wavelengths: &[f64]) -> Result<()> {
        let count = wavelengths.len();
        require!(
            (1..=MAX_WAVELENGTHS).contains(&count),
            "there are {count} wavelengths, but must be from 1 to {MAX_WAVELENGTHS}"
        );
        wavelengths.iter().try_for_each(|&nm| self.body.check_wavelength(nm))
    }

    /// The number of photons of a job on this many `wavelengths`, or `None` if its time decides.
    fn photons(&self, chosen: Option<u64>, wavelengths: usize) -> Option<u64> {
        let is_timed = self.supervisor.borrow().plan().time.is_some();
        chosen.or((!is_timed).then_some(DEFAULT_PHOTONS * wavelengths as u64))
    }

    pub(crate) fn show(&self, done: f64) -> ControlFlow<()> {
        match self.supervisor.borrow_mut().poll(done) {
            Next::Stop => ControlFlow::Break(()),
            Next::Go | Next::Save => ControlFlow::Continue(()),
        }
    }

    /// Runs `work`, and adds its time to the report. Where it collects what a GPU did meanwhile, that time counts if it is longer.
    pub(crate) fn timed<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let statistics = || self.device.widest().statistics();
        let (start, before) = (Instant::now(), statistics());
        let (result, after) = (work(), statistics());
        let waited = start.elapsed().saturating_sub(after.compile_time - before.compile_time);
        self.spend(waited.max(after.busy_time - before.busy_time));
        result
    }

    fn spend(&self, time: Duration) {
        self.report.update(|report| Report { time: report.time + time, ..report });
    }

    /// The light in three channels: unscattered at `wavelengths`, and scattered as the sum that `colour` describes.
    pub(crate) fn compute_mixed(
        &self,
        screens: &Screens,
        wavelengths: &[f64; 3],
        mixture: &Mixture,
    ) -> Result<Vec<Light>> {
        let medium = Medium::new(self.body, 0.0);
        if !self.scatters(&medium) {
            return self.compute(screens, wavelengths);
        }
        self.check(wavelengths)?;
        self.check(&mixture.wavelengths)?;
        let mut light = Vec::new();
        let Method::Photons { count, seed } = self.settings.method else {
            let (mut observers, plan) = self.observe(&medium, screens)?;
            let scatter =
                |plan| self.scatter(&medium, &plan, mixture.wavelengths.clone(), (0.0, SCATTERED_PART));
            let gathered = plan.map(scatter).transpose()?;
            let scattered_light = gathered
                .map_or_else(ScatteredLight::default, |gathered| gathered.mixed(self.body, &mixture.weights));
            let progress = |done| self.show(SCATTERED_PART.lerp(1.0, done));
            let mut fractions = Vec::new();
            self.timed(|| {
                let refraction_table = refraction_table(self.body, wavelengths)?;
                observers.gather(self.device, &refraction_table, &scattered_light, 0..3, progress)?;
                observers.fetch(&mut fractions)
            })?;
            fractions.chunks(screens.cells()).try_for_each(|band| Light::collect(&mut light)(band, None))?;
            return Ok(light);
        };
        let count = self.photons(count, wavelengths.len() + mixture.wavelengths.len());
        let halves = [count.map(|count| count / 2), count.map(|count| count.div_ceil(2))];
        let both = [&wavelengths[..], &mixture.wavelengths];
        let mut photon_job = PhotonJob::open(self, || identity(self, screens, &both, seed))?;
        let job = PhotonRun { count: halves[0], seed, parts: Parts::Unscattered, progress: (0.0, 0.3) };
        self.trace(&mut photon_job, screens, wavelengths, job, &mut Light::collect(&mut light))?;
        let job = PhotonRun { count: halves[1], seed: !seed, parts: Parts::Scattered, progress: (0.3, 1.0) };
        let mut weights = mixture.weights.iter();
        self.trace(&mut photon_job, screens, &mixture.wavelengths, job, &mut |fractions, errors| {
            for (channel, weight) in light.iter_mut().zip(weights.next().map_or([0.0; 3], Vec3::to_array)) {
                channel
                    .fractions
                    .iter_mut()
                    .zip(fractions)
                    .for_each(|(sum, fraction)| *sum += weight * fraction);
                let pairs = channel.errors.iter_mut().flatten().zip(errors.unwrap_or_default());
                pairs.for_each(|(sum, error)| *sum = sum.hypot(weight * error));
            }
            Ok(())
        })?;
        photon_job.close();
        light
            .iter_mut()
            .flat_map(|channel| &mut channel.fractions)
            .for_each(|fraction| *fraction = fraction.max(0.0));
        Ok(light)
    }

    pub(crate) fn scatters(&self, medium: &Medium) -> bool {
        self.settings.scattering && medium.scatters()
    }

    /// The number of paths that the user chose, if any.
    pub(crate) fn paths(&self) -> Option<u32> {
        let Method::Gather { paths } = self.settings.method else { return None };
        paths
    }

    /// Works out what the cells see, and where to gather their scattered light if that is on.
    fn observe<'m>(
        &self,
        medium: &'m Medium,
        screens: &Screens,
    ) -> Result<(Observers, Option<LatticePlan<'m>>)> {
        self.end_dry_run()?;
        let views = while_compiling(self.device, self.scatters(medium), || {
            let start = Instant::now();
            let views = screens.views(self.body, medium.top());
            self.spend(start.elapsed());
            views
        });
        self.report.update(|report| Report { scattering_uncertainty: None, ..report });
        self.timed(|| {
            let is_needed = self.scatters(medium) && !views.views.is_empty();
            let plan =
                is_needed.then(|| LatticePlan::new(medium, &views.views, screens.is_line(medium.top())));
            Ok((Observers::new(self.device, views)?, plan))
        })
    }

    /// Gathers the scattered light at `wavelengths`, which must increase. The progress runs from the start of `span` to
    /// its end.
    fn scatter(
        &self,
        medium: &Medium,
        plan: &LatticePlan,
        wavelengths: Vec<f64>,
        span: (f64, f64),
    ) -> Result<Gathered> {
        let goal = Goal { sector: None, paths: self.paths() };
        let gathered = self.timed(|| {
            Gatherer::new(medium, plan, wavelengths)?.gather(self.device, goal, self.meter(span))
        })?;
        let largest = self.report().scattering_uncertainty.unwrap_or(0.0).max(gathered.uncertainty);
        self.report.update(|report| Report { scattering_uncertainty: Some(largest), ..report });
        Ok(gathered)
    }

    /// The progress callback for a piece of work that takes the whole job from the start of `span` to its end.
    fn meter(&self, span: (f64, f64)) -> impl Progress + use<'_, 'a> {
        move |done| self.show(span.0.lerp(span.1, done))
    }

    fn gather(&self, screens: &Screens, wavelengths: &[f64], sink: &mut Sink) -> Result<()> {
        let medium = Medium::new(self.body, 0.0);
        let ((mut observers, plan), mut fractions) = (self.observe(&medium, screens)?, Vec::new());
        let mut deliver = |bands: &[f32]| bands.chunks(screens.cells()).try_for_each(|band| sink(band, None));
        for (before, group) in (0..).step_by(GROUP).zip(wavelengths.chunks(GROUP)) {
            let (mut span, mut scattered_light) =
                (part((0.0, 1.0), before, &(0..group.len()), wavelengths.len()), ScatteredLight::default());
            if let Some(plan) = &plan {
                let (chosen, middle) =
                    (self.timed(|| Ok(bands::choose(&medium, group)))?, span.0.lerp(span.1, SCATTERED_PART));
                scattered_light =
                    self.scatter(&medium, plan, chosen, (span.0, middle))?.scattered_light(self.body, group);
                span.0 = middle;
            }
            let refraction_table = self.timed(|| refraction_table(self.body, group))?;
            for bands in chunks(group.len(), CHUNK_VALUES / screens.cells()) {
                let meter = self.meter(part(span, 0, &bands, group.len()));
                self.timed(|| {
                    observers.gather(self.device, &refraction_table, &scattered_light, bands, meter)
                })?;
                // A GPU works on these bands while the sink takes those before.
                deliver(&fractions)?;
                self.timed(|| observers.fetch(&mut fractions))?;
            }
        }
        deliver(&fractions)
    }

    fn trace(
        &self,
        photon_job: &mut PhotonJob,
        screens: &Screens,
        wavelengths: &[f64],
        job: PhotonRun,
        sink: &mut Sink,
    ) -> Result<()> {
        let medium = Medium::new(self.body, VACUUM);
        let parts = if self.scatters(&medium) { job.parts } else { Parts::Unscattered };
        let mut tracer =
            self.timed(|| Tracer::new(&medium, screens, wavelengths.len(), job.count, parts, job.seed))?;
        self.end_dry_run()?;
        let sky = match parts {
            Parts::Scattered => Buffer::zeroed(screens.cells()),
            // This buffer is copied to the host, so that it outlives a lost device.
            _ => photon_job.with_recovery(|photon_job| {
                let observe = || Observers::new(&photon_job.device, screens.views(self.body, medium.top()));
                self.timed(|| Ok(observe()?.sky.into_vec()?.into()))
            })?,
        };
        let (mut relative_errors, mut fractions, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        let mut deliver = |tally: &Tally| {
            tally.estimates.chunks(screens.cells()).try_for_each(|band| {
                rayon::in_place_scope(|scope| {
                    if parts != Parts::Scattered {
                        scope.spawn(|_| relative_errors.extend(median_relative_error(band)));
                    }
                    band.par_iter()
                        .map(|estimate| (estimate.x, estimate.y))
                        .unzip_into_vecs(&mut fractions, &mut errors);
                    sink(&fractions, Some(&errors))
                })
            })
        };
        let mut counts = PhotonCounts::default();
        for (before, group) in (0..).step_by(GROUP).zip(wavelengths.chunks(GROUP)) {
            let tables = self.timed(|| tracer.tables(before, group))?;
            for bands in chunks(group.len(), tracer.chunk) {
                let span = part(job.progress, before, &bands, wavelengths.len());
                let chunk = Chunk { tables: &tables, bands, sky: &sky };
                let tally = photon_job.trace(&mut tracer, &chunk, span, &mut deliver)?;
                counts = counts + tracer.counts(tally);
            }
        }
        photon_job.deliver(&mut deliver)?;
        let mean_error = (!relative_errors.is_empty())
            .then(|| relative_errors.iter().sum::<f64>() / relative_errors.len() as f64);
        self.report.update(|report| Report {
            photons: Some(report.photons.unwrap_or_default() + counts),
            relative_error: mean_error.or(report.relative_error),
            ..report
        });
        Ok(())
    }
}

/// Wavelengths, and the weight of each in three channels.
pub(crate) struct Mixture {
    pub wavelengths: Vec<f64>,
    pub weights: Vec<Vec3>,
}

/// One run of photons.
#[derive(Clone, Copy)]
struct PhotonRun {
    count: Option<u64>,
    seed: u32,
    parts: Parts,
    /// The fractions of the whole job that are done when this run starts and when it ends.
    progress: (f64, f64),
}

impl Light {
    /// A sink that appends to `all`.
    fn collect(all: &mut Vec<Self>) -> impl FnMut(&[f32], Option<&[f32]>) -> Result<()> {
        |fractions, errors| {
            all.push(Self { fractions: fractions.to_vec(), errors: errors.map(<[f32]>::to_vec) });
            Ok(())
        }
    }
}

type Sink<'a> = dyn FnMut(&[f32], Option<&[f32]>) -> Result<()> + 'a;

/// The part of `span` that belongs to `bands`, which are counted after the first `before` of `all` wavelengths.
fn part(span: (f64, f64), before: usize, bands: &Range<usize>, all: usize) -> (f64, f64) {
    [bands.start, bands.end].map(|band| span.0.lerp(span.1, (before + band) as f64 / all as f64)).into()
}

/// Splits the indices below `count` into ranges of `size`, or of 1 if that is 0.
fn chunks(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(size.max(1)).map(move |first| first..count.min(first + size.max(1)))
}

/// The median relative error of the shadowed cells, in an even sample if they are many. Each of `estimates` is a fraction and
/// its standard error.
fn median_relative_error(estimates: &[Vec2]) -> Option<f64> {
    let sample = estimates.iter().step_by((estimates.len() / MEDIAN_CELLS) | 1);
    let shadowed = sample.filter(|estimate| estimate.x < 0.5 && estimate.y > 0.0);
    median(shadowed.map(|estimate| estimate.y / estimate.x).collect())
}
