//! What happens to a ray between surfaces.
//!
//! A homogeneous medium has closed forms. In a grid, rays use spectral tracking (Kutz et al., 2017) and shadow rays
//! ratio tracking (Novák et al., 2014). Where the channels' extinctions differ, chances follow the path's throughput,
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
use super::geometry::Ray;
use super::sampler::{Sampler, Stream};
use super::volume::{Placed, Volumes};

/// In place of a medium's number: there is none.
pub const VACUUM: u32 = u32::MAX;
/// Likewise: a ray stays in the medium that it is in.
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
    /// An albedo or an emission that varies.
    more_grids: bool,
    /// The bits that number a substance, or 0 if there are no solids.
    substance_bits: u32,
}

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
    /// One for each shape.
    sides: Table<Sides>,
    substances: Table<Substance>,
}

/// What a medium did to a ray.
#[derive(Clone, Copy, Debug)]
pub struct Flight {
    /// The path's throughput after it.
    pub throughput: Vec3,
    /// The light that the path gains on the way.
    pub emitted: Vec3,
    /// The distance at which the ray scatters, unless it gets to its end.
    pub scatters_at: Option<f32>,
}

impl Media {
    /// Whether the scene has any. In a shader this is a constant.
    #[inline]
    pub fn exist(&self) -> bool {
        self.kinds.0.homogeneous || self.kinds.0.grid
    }

    /// The number of vertices within which nearly every random walk finds its way out of `medium`, or 0 if nothing bounds it.
    #[inline]
    pub(super) fn longest_walk(&self, medium: u32) -> u32 {
        self.records[medium as usize].longest_walk
    }

    /// How `medium` scatters a ray that travels along `forward`.
    #[inline]
    pub fn phase(&self, medium: u32, forward: Vec3) -> Phase {
        Phase { forward, anisotropy: self.records[medium as usize].anisotropy }
    }

    /// Follows `ray` through `medium`, for a path with this `throughput`, by one `dimension` of its sampler.
    #[inline(always)]
    pub fn fly(&self, medium: u32, ray: &Ray, throughput: Vec3, sampler: Sampler, dimension: u32) -> Flight {
        let (kinds, mut flight) =
            (self.kinds.0, Flight { throughput, emitted: Vec3::ZERO, scatters_at: None });
        if self.exist() && medium != VACUUM {
            let record = &self.records[medium as usize];
            match record.grids {
                Some(grids) if kinds.grid => {
                    self.fly_in_grid(&mut flight, record, grids, ray, sampler.stream(dimension))
                }
                _ if kinds.homogeneous => {
                    self.fly_evenly(&mut flight, record, ray.t_max, sampler.number(dimension))
                }
                _ => {}
            }
        }
        flight
    }

    /// An estimate of the share of light that gets along `ray` through `medium`.
    #[inline(always)]
    pub fn transmittance(&self, medium: u32, ray: &Ray, random: Stream) -> Vec3 {
        if !self.exist() || medium == VACUUM {
            return Vec3::ONE;
        }
        let record = &self.records[medium as usize];
        let Some(grids) = record.grids.filter(|_| self.kinds.0.grid) else {
            return attenuation(record.extinction, ray.t_max);
        };
        let (grids, mut left) = (&self.grids[grids as usize], Vec3::ONE);
        grids.cells.track(&self.majorants, &grids.extinction, ray, random, |at, u| {
            let extinction = record.extinction * self.volumes.look_up(&grids.extinction, at.point);
            left *= (1.0 - extinction / at.majorant).max(Vec3::ZERO);
            let chance = (left.max_element() / FAINT).min(1.0);
            left = if u < chance { left / chance } else { Vec3::ZERO };
            u >= chance
        });
        left
    }

    #[inline]
    fn fly_evenly(&self, flight: &mut Flight, record: &Record, length: f32, u: f32) {
        let through = attenuation(record.extinction, length);
        if self.kinds.0.emission {
            flight.emitted = flight.throughput * record.emission * (1.0 - record.albedo) * (1.0 - through);
        }
        if !self.kinds.0.scattering || record.albedo == Vec3::ZERO {
            flight.throughput *= through;
            return;
        }
        // Each channel draws the distance for its share of the throughput.
        let shares = flight.throughput / flight.throughput.element_sum().max(f32::MIN_POSITIVE);
        let (rate, below, share) = if u < shares.x {
            (record.extinction.x, 0.0, shares.x)
        } else if u < shares.x + shares.y || shares.z == 0.0 {
            (record.extinction.y, shares.x, shares.y)
        } else {
            (record.extinction.z, shares.x + shares.y, shares.z)
        };
        let depth = -(1.0 - (u - below) / share.max(f32::MIN_POSITIVE)).max(f32::EPSILON / 2.0).ln();
        let (value, density) = if depth < rate * length {
            flight.scatters_at = Some(depth / rate);
            let density = record.extinction * attenuation(record.extinction, depth / rate);
            (density * record.albedo, density)
        } else {
            (through, through)
        };
        flight.throughput *= value / shares.dot(density).max(f32::MIN_POSITIVE);
    }

    #[inline(always)]
    fn fly_in_grid(&self, flight: &mut Flight, record: &Record, grids: u32, ray: &Ray, random: Stream) {
        let grids = &self.grids[grids as usize];
        let (mut throughput, mut emitted) = (flight.throughput, Vec3::ZERO);
        let stop = grids.cells.track(&self.majorants, &grids.extinction, ray, random, |at, u| {
            let factor = |grid: &Placed| {
                if self.kinds.0.more_grids && grid.exists() {
                    self.volumes.look_up(grid, grid.point(ray.origin + ray.direction * at.t))
                } else {
                    Vec3::ONE
                }
            };
            let extinction = record.extinction * self.volumes.look_up(&grids.extinction, at.point);
            let real = throughput * (extinction / at.majorant).min(Vec3::ONE);
            let albedo = record.albedo * factor(&grids.albedo);
            if self.kinds.0.emission {
                emitted += real * (1.0 - albedo) * record.emission * factor(&grids.emission);
            }
            // Absorption takes no part in the choice, and lowers the weight of either outcome instead.
            let (scattered, passed) = (real * albedo, throughput - real);
            let total = scattered.element_sum() + passed.element_sum();
            let scatters = u * total < scattered.element_sum();
            let chosen = if scatters { scattered } else { passed };
            throughput = chosen * (total / chosen.element_sum().max(f32::MIN_POSITIVE));
            scatters || total < f32::MIN_POSITIVE
        });
        *flight = Flight { throughput, emitted, scatters_at: stop.filter(|_| self.kinds.0.scattering) };
    }
}

#[inline]
fn attenuation(extinction: Vec3, length: f32) -> Vec3 {
    (-(extinction * length).min(Vec3::splat(OPAQUE))).exp()
}
