//! Participating media: distance sampling and transmittance.
//!
//! A homogeneous medium has closed forms. In a grid, rays use spectral tracking (Kutz et al., 2017) and shadow rays
//! ratio tracking (Novák et al., 2014). Where the channels' extinctions differ, probabilities follow the path's throughput,
//! which keeps its weights bounded.

mod majorants;
mod nesting;
mod phase;
mod prepare;

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Spec, Table};

use self::majorants::Cells;
pub use self::nesting::{Interface, Surroundings};
use self::nesting::{Sides, Substance};
pub use self::phase::Phase;
pub use self::prepare::MediaError;
use super::color::Color;
use super::geometry::Ray;
use super::sampler::{Sampler, Stream};
use super::volume::{Placed, Volumes};

/// In place of a medium's number: there is none.
pub const VACUUM: u32 = u32::MAX;
/// In place of a medium's number: a ray stays in the medium that it is in.
const UNCHANGED: u32 = u32::MAX - 1;

/// Past this optical depth nothing gets through, and the exponential is still a normal number.
const OPAQUE: f32 = 80.0;
/// A shadow ray plays Russian roulette to keep its transmittance above this.
const FAINT: f32 = 0.1;

/// What a scene's media use. The code for the rest is left out of its shader.
#[derive(Clone, Copy, Data, Debug, Default)]
struct Kinds {
    homogeneous: bool,
    grid: bool,
    scattering: bool,
    emission: bool,
    /// Whether some albedo or emission varies.
    more_grids: bool,
    /// The bits that number a substance, or 0 if there are no solids.
    substance_bits: u32,
}

/// One medium. Its colours are in linear RGB.
#[derive(Clone, Copy, Data, Debug)]
struct Record {
    extinction: Vec3,
    anisotropy: f32,
    albedo: Vec3,
    /// The position of its [`Grids`], if it is not homogeneous.
    grids: Option<u32>,
    emission: Vec3,
    /// See [`Media::longest_walk`].
    longest_walk: u32,
}

/// The factors on the colours of a [`Record`].
#[derive(Clone, Copy, Data, Debug)]
struct Grids {
    cells: Cells,
    extinction: Placed,
    albedo: Placed,
    emission: Placed,
}

/// The media of a scene, under the scene's own ids.
#[derive(Bindings, Debug)]
pub struct Media {
    kinds: Spec<Kinds>,
    records: Table<Record>,
    grids: Table<Grids>,
    volumes: Volumes,
    majorants: Table<f32>,
    /// The media on the two sides of each shape.
    sides: Table<Sides>,
    substances: Table<Substance>,
}

/// The outcome of sampling the distance at which a ray scatters in a medium.
#[derive(Clone, Copy, Debug)]
pub struct MediumSample {
    /// The path's throughput at that distance, or at the ray's end.
    pub throughput: Color,
    /// The light that the medium emits on the way, times the path's throughput.
    pub emitted: Color,
    /// The distance at which the ray scatters, unless it gets to its end.
    pub distance: Option<f32>,
}

impl Record {
    /// The extinction, the albedo and the emission, each before the factor of any grid.
    #[inline]
    fn colors(&self) -> (Color, Color, Color) {
        (Color::from_rgb(self.extinction), Color::from_rgb(self.albedo), Color::from_rgb(self.emission))
    }
}

impl Media {
    /// Whether the scene has any. In a shader this is a constant.
    #[inline]
    pub fn exist(&self) -> bool {
        self.kinds.0.homogeneous || self.kinds.0.grid
    }

    /// The number of vertices within which nearly every random walk finds its way out of `medium`, or 0 if nothing bounds it.
    #[inline]
    pub(crate) fn longest_walk(&self, medium: u32) -> u32 {
        self.records[medium as usize].longest_walk
    }

    /// How `medium` scatters a ray that travels along `forward`.
    #[inline]
    pub fn phase(&self, medium: u32, forward: Vec3) -> Phase {
        Phase { forward, anisotropy: self.records[medium as usize].anisotropy }
    }

    /// The scattering coefficient of `medium` at a `point`.
    #[inline]
    pub(crate) fn scattering(&self, medium: u32, point: Vec3) -> Color {
        let record = &self.records[medium as usize];
        let (extinction, albedo, _) = record.colors();
        let Some(grids) = record.grids.filter(|_| self.kinds.0.grid) else { return extinction * albedo };
        let grids = &self.grids[grids as usize];
        let density = self.look_up(&grids.extinction, grids.extinction.point(point));
        extinction * albedo * density * self.optional_factor(&grids.albedo, point)
    }

    /// The factor that a grid of the albedo or the emission has at a `point` of the world, or 1 if there is no such grid.
    #[inline]
    fn optional_factor(&self, grid: &Placed, point: Vec3) -> Color {
        if self.kinds.0.more_grids && grid.exists() {
            self.look_up(grid, grid.point(point))
        } else {
            Color::ONE
        }
    }

    /// Whether any medium emits light.
    pub(crate) fn emit(&self) -> bool {
        self.kinds.0.emission
    }

    /// Samples the distance at which `ray` scatters in `medium`, for a path with this `throughput`, by one `dimension` of
    /// the path's sampler.
    #[inline(always)]
    pub fn sample_distance(
        &self,
        medium: u32,
        ray: &Ray,
        throughput: Color,
        sampler: Sampler,
        dimension: u32,
    ) -> MediumSample {
        let (kinds, mut sample) =
            (self.kinds.0, MediumSample { throughput, emitted: Color::ZERO, distance: None });
        if self.exist() && medium != VACUUM {
            let record = &self.records[medium as usize];
            match record.grids {
                Some(grids) if kinds.grid => {
                    self.sample_grid(&mut sample, record, grids, ray, sampler.stream(dimension))
                }
                _ if kinds.homogeneous => {
                    self.sample_homogeneous(&mut sample, record, ray.t_max, sampler.number(dimension))
                }
                _ => {}
            }
        }
        sample
    }

    /// An estimate of the share of light that gets along `ray` through `medium`.
    #[inline(always)]
    pub fn transmittance(&self, medium: u32, ray: &Ray, random: Stream) -> Color {
        if !self.exist() || medium == VACUUM {
            return Color::ONE;
        }
        let record = &self.records[medium as usize];
        let Some(grids) = record.grids.filter(|_| self.kinds.0.grid) else {
            return attenuation(record.colors().0, ray.t_max);
        };
        let (grids, mut left) = (&self.grids[grids as usize], Color::ONE);
        grids.cells.track(&self.majorants, &grids.extinction, ray, random, |at, u| {
            let extinction = record.colors().0 * self.look_up(&grids.extinction, at.point);
            left *= (Color::ONE - extinction / at.majorant).max(Color::ZERO);
            let survival = (left.max_channel() / FAINT).min(1.0);
            left = if u < survival { left / survival } else { Color::ZERO };
            u >= survival
        });
        left
    }

    #[inline]
    fn look_up(&self, grid: &Placed, point: Vec3) -> Color {
        Color::from_rgb(self.volumes.look_up(grid, point))
    }

    #[inline]
    fn sample_homogeneous(&self, sample: &mut MediumSample, record: &Record, length: f32, u: f32) {
        let (extinction, albedo, emission) = record.colors();
        let through = attenuation(extinction, length);
        if self.kinds.0.emission {
            sample.emitted = sample.throughput * emission * (Color::ONE - albedo) * (Color::ONE - through);
        }
        if !self.kinds.0.scattering || albedo.is_zero() {
            sample.throughput *= through;
            return;
        }
        // Each channel draws the distance for its share of the throughput.
        let shares = sample.throughput / sample.throughput.sum().max(f32::MIN_POSITIVE);
        let (rate, u) = extinction.choose_channel(shares, u);
        let depth = -(1.0 - u).max(f32::EPSILON / 2.0).ln();
        let (value, density) = if depth < rate * length {
            sample.distance = Some(depth / rate);
            let density = extinction * attenuation(extinction, depth / rate);
            (density * albedo, density)
        } else {
            (through, through)
        };
        sample.throughput *= value / (shares * density).sum().max(f32::MIN_POSITIVE);
    }

    #[inline(always)]
    fn sample_grid(&self, sample: &mut MediumSample, record: &Record, grids: u32, ray: &Ray, random: Stream) {
        let grids = &self.grids[grids as usize];
        let (mut throughput, mut emitted) = (sample.throughput, Color::ZERO);
        let stop = grids.cells.track(&self.majorants, &grids.extinction, ray, random, |at, u| {
            let factor = |grid: &Placed| self.optional_factor(grid, ray.at(at.t));
            let (extinction, albedo, emission) = record.colors();
            let extinction = extinction * self.look_up(&grids.extinction, at.point);
            let real = throughput * (extinction / at.majorant).min(Color::ONE);
            let albedo = albedo * factor(&grids.albedo);
            if self.kinds.0.emission {
                emitted += real * (Color::ONE - albedo) * emission * factor(&grids.emission);
            }
            // Absorption takes no part in the choice between a real and a null collision. It lowers the weight of both.
            let (scattered, passed) = (real * albedo, throughput - real);
            let total = scattered.sum() + passed.sum();
            let scatters = u * total < scattered.sum();
            let chosen = if scatters { scattered } else { passed };
            throughput = chosen * (total / chosen.sum().max(f32::MIN_POSITIVE));
            scatters || total < f32::MIN_POSITIVE
        });
        *sample = MediumSample { throughput, emitted, distance: stop.filter(|_| self.kinds.0.scattering) };
    }
}

/// The transmittance of a homogeneous medium, by the Beer-Lambert law.
#[inline]
fn attenuation(extinction: Color, length: f32) -> Color {
    (extinction * length).map(|depth| (-depth.min(OPAQUE)).exp())
}
