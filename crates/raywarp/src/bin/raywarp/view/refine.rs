//! Progressive refinement: renders a view in steps that are short enough to stop between.
//!
//! The first step is the whole view, as coarse as it must be. Then the resolution doubles until it is the window's,
//! and then the samples grow. A step that would be too long is cut into bands of rows, each with a film of its own.
//! A view with light paths is never cut, since a thin band catches few of them. Its long steps can be cancelled.

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use raywarp::render::{Error, Film};
use raywarp::runtime;
use raywarp::scene::glam::UVec2;
use raywarp::scene::{Crop, Integrator};

use super::picture::Picture;
use super::source::Stage;

/// The seconds that a step should take.
const STEP: f64 = 0.04;
/// The rate, in paths a second, that is assumed until one is measured.
const FIRST_RATE: f64 = 1e5;
/// The widest that a pixel gets, in pixels of the window.
const COARSEST: u32 = 32;
/// The picture is updated only once its samples have grown by this factor, since developing a film can take as long as
/// a step.
const REDISPLAY_FACTOR: f64 = 1.1;

/// What a step did to the picture.
#[derive(Clone, Copy, PartialEq)]
pub enum Painted {
    Nothing,
    /// It painted a band, and more are to come.
    Part,
    /// It painted the last band.
    All,
}

/// What has been traced, over all views.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub paths: u64,
    pub seconds: f64,
}

pub struct Refiner {
    pub work: Work,
    max_spp: u32,
    /// The rate in paths a second, as a running geometric mean in which the last step counts for half.
    rate: f64,
    /// The width of a pixel, in pixels of the window.
    pixel_size: u32,
    resolution: UVec2,
    band_height: u32,
    /// The bands' films so far, from the top.
    films: Vec<Film>,
    /// The band that is next.
    band: u32,
    /// The samples that each band gets in this round.
    round: Range<u32>,
}

impl Refiner {
    /// A refiner with nothing to do.
    pub fn new(max_spp: u32) -> Self {
        Self {
            work: Work::default(),
            max_spp,
            rate: FIRST_RATE,
            pixel_size: 1,
            resolution: UVec2::ONE,
            band_height: 1,
            films: Vec::new(),
            band: 0,
            round: 0..0,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.round.is_empty()
    }

    /// Starts afresh. The next step paints all of `picture`.
    pub fn restart(&mut self, picture: &mut Picture) {
        let size = picture.frame.size;
        let pixel_size = (size.as_dvec2().element_product() / (STEP * self.rate)).sqrt().ceil() as u32;
        self.start_level(size, pixel_size.clamp(1, COARSEST));
        self.band_height = self.resolution.y;
        picture.frame.spp = 0;
    }

    /// Renders a little more. If `go_on` returns `Break`, the step is lost, and the refiner must be restarted.
    pub fn step(
        &mut self,
        stage: &mut Stage,
        picture: &mut Picture,
        mut go_on: impl FnMut() -> ControlFlow<()>,
    ) -> Result<Painted, Error> {
        let start = Instant::now();
        if self.round.start == 0 {
            let film = self.prepare_band(stage)?;
            self.films.push(film);
        }
        // Preparing runs a pilot, whose time does not fall with the pixels. Counting it would make the picture ever coarser.
        let (rows, film, tracing) = (self.rows(), &mut self.films[self.band as usize], Instant::now());
        match stage.renderer.add_samples_or_cancel(film, self.round.clone(), |_| go_on()) {
            Err(Error::Device(runtime::Error::Cancelled)) => return Ok(Painted::Nothing),
            added => added?,
        }
        let (paths, seconds) =
            (film.pixels() * self.round.len() as u64, start.elapsed().as_secs_f64().max(1e-6));
        self.work = Work { paths: self.work.paths + paths, seconds: self.work.seconds + seconds };
        self.rate = (self.rate * paths as f64 / tracing.elapsed().as_secs_f64().max(1e-6)).sqrt();

        let spp = self.round.end;
        let is_shown =
            spp == self.max_spp || f64::from(spp) >= REDISPLAY_FACTOR * f64::from(picture.frame.spp);
        if is_shown {
            picture.paint(&film.develop()?.image, rows.clone(), self.resolution.y);
        }
        if rows.end < self.resolution.y {
            self.band += 1;
            return Ok(if is_shown { Painted::Part } else { Painted::Nothing });
        }
        if self.pixel_size > 1 {
            self.start_level(picture.frame.size, self.pixel_size / 2);
            return Ok(Painted::All);
        }
        let affordable = STEP * self.rate / (f64::from(self.resolution.x) * f64::from(self.band_height));
        let end = spp.saturating_add((affordable as u32).clamp(1, spp));
        (self.band, self.round) = (0, spp..end.min(self.max_spp));
        if !is_shown {
            return Ok(Painted::Nothing);
        }
        picture.frame.spp = spp;
        Ok(Painted::All)
    }

    /// The rows of the band that is next.
    fn rows(&self) -> Range<u32> {
        let top = self.band * self.band_height;
        top..self.resolution.y.min(top + self.band_height)
    }

    /// The film of the next band. The first grows to the whole view if that has light paths.
    fn prepare_band(&mut self, Stage { scene, renderer, .. }: &mut Stage) -> Result<Film, Error> {
        scene.film.resolution = self.resolution;
        scene.settings.spp = if self.pixel_size == 1 { self.max_spp } else { 1 };
        let asked = scene.settings.integrator;
        let mut prepare = |rows: Range<u32>, integrator| {
            let size = self.resolution.with_y(rows.len() as u32);
            scene.film.crop = Some(Crop { offset: UVec2::new(0, rows.start), size });
            scene.settings.integrator = integrator;
            let updated = renderer.update_view(scene);
            scene.settings.integrator = asked;
            updated.and_then(|()| renderer.prepare())
        };
        if asked != Integrator::Auto || self.band_height == self.resolution.y {
            return prepare(self.rows(), asked);
        }
        if self.band == 0 {
            let whole = prepare(0..self.resolution.y, asked)?;
            if whole.light_paths() > 0 {
                self.band_height = self.resolution.y;
                return Ok(whole);
            }
        }
        // The pilot has found the path tracer best for the view, so no band needs a pilot of its own.
        prepare(self.rows(), Integrator::Path)
    }

    fn start_level(&mut self, size: UVec2, pixel_size: u32) {
        self.pixel_size = pixel_size;
        self.resolution = size.map(|side| side.div_ceil(pixel_size));
        let most_rows = ((STEP * self.rate / f64::from(self.resolution.x)) as u32).max(1);
        self.band_height = self.resolution.y.div_ceil(self.resolution.y.div_ceil(most_rows));
        self.films.clear();
        (self.band, self.round) = (0, 0..1);
    }
}
