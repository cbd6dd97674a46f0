//! Traces refracted rays through a spherically layered atmosphere.
//!
//! A ray stays in a plane through the body's centre, and keeps its impact parameter b = n r sin z (Bouguer's
//! invariant). With w = n r and u = w cos z, its equations along the path s are
//!
//! ```text
//! dh/ds = u / w      du/ds = dw/dh      d(bend)/ds = -(dn/dh) b / (n w)
//! ```
//!
//! and its position is (u direction + b outward) / n, so no position is ever integrated.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::{Bindings, Table};

use super::{cos_sin, deflect, locate};

/// The number of *levels*, which are the evenly spaced heights at which the atmosphere is tabulated.
pub const LEVELS: u32 = 1025;
/// The number of bins of a phase function. function. Bin i starts where 1 - cos is 2 (i / PHASE_BINS)⁴, which resolves
/// forward peaks.
pub const PHASE_BINS: u32 = 256;
/// The optical depth at which a ray is terminated. It then has 1e-26 of its light left.
pub const OPAQUE: f32 = 60.0;
/// The most steps of a ray. One that needs more is trapped in a duct, and never leaves.
const MAX_STEPS: u32 = 4096;

/// An atmosphere at some wavelengths.
#[derive(Bindings, Default)]
pub struct Air {
    /// The radius of the opaque surface, from which heights count.
    pub radius: f32,
    /// The height of the top of the atmosphere.
    pub thickness: f32,
    /// The number of constituents that scatter.
    pub scatterers: u32,
    /// For each band and level: the refractivity n - 1, its gradient, the extinction coefficient, and the height that
    /// one step may span.
    pub levels: Table<Vec4>,
    /// For each band, level and scatterer: the probability that a collision is a scattering by that scatterer.
    pub shares: Table<f32>,
    /// For each band, scatterer and bin: the CDF at the start of the bin, and the phase function in it. One more entry
    /// ends each CDF.
    pub phases: Table<Vec2>,
}

/// A point of a ray.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ray {
    /// The height above the opaque surface.
    pub height: f32,
    /// The direction of travel.
    pub direction: Vec3,
    /// The unit vector across the ray, away from the body.
    pub outward: Vec3,
    /// u = n r cos z, which is negative until the ray's lowest point.
    pub along: f32,
    /// The impact parameter, b.
    pub impact: f32,
}

impl Ray {
    /// The position relative to the body's centre, times the refractive index.
    #[inline]
    pub fn position(self) -> Vec3 {
        self.direction * self.along + self.outward * self.impact
    }

    /// The ray that leaves the same point in another direction.
    #[inline]
    pub fn towards(self, direction: Vec3) -> Self {
        let position = self.position();
        let along = position.dot(direction);
        let across = position - direction * along;
        let impact = across.length();
        Self { height: self.height, direction, outward: across / impact.max(1e-20), along, impact }
    }

    /// The ray turned towards the body by `angle`.
    #[inline]
    pub fn bent(self, angle: f32) -> Self {
        let turn = cos_sin(angle.clamp(-6.0, 6.0));
        let direction = self.direction * turn.x - self.outward * turn.y;
        Self { direction, outward: self.outward * turn.x + self.direction * turn.y, ..self }
    }
}

/// Why a free flight ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FlightEnd {
    /// The ray left the air.
    Space,
    /// The ray met the opaque surface.
    Ground,
    /// The ray reached its limit of optical depth.
    Collision,
}

/// A free flight: a stretch of a ray without scattering.
#[derive(Clone, Copy, Debug)]
pub struct Flight {
    /// The ray at the end of the flight.
    pub ray: Ray,
    /// The optical depth along the flight.
    pub depth: f32,
    /// Why the flight ended.
    pub end: FlightEnd,
}

impl Flight {
    /// The transmittance to space, which is 0 unless the flight ends there.
    #[inline]
    pub fn escaping(self) -> f32 {
        if self.end == FlightEnd::Space { (-self.depth).exp() } else { 0.0 }
    }
}

/// A ray at the end of one step of a flight.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The height of the ray.
    pub height: f32,
    /// The ray's [`Ray::along`].
    pub along: f32,
    /// The angle by which the ray has been refracted since the flight began.
    pub bend: f32,
    /// The optical depth of this step alone.
    pub depth: f32,
}

/// The air at one height, and the rates of change of a ray there.
#[derive(Clone, Copy)]
struct Local {
    /// The optical radius w = n r, less the body's radius.
    lift: f32,
    /// The derivative du/ds.
    rise: f32,
    /// The derivative d(bend)/ds, divided by the impact parameter.
    curvature: f32,
    extinction: f32,
    stride: f32,
}

impl Air {
    /// The ray that enters along +x, above the centre in y, with an impact parameter `depth` short of the top.
    #[inline]
    pub fn entering(&self, depth: f32) -> Ray {
        let top = self.radius + self.thickness;
        let along = -(depth * (2.0 * top - depth)).max(0.0).sqrt();
        Ray { height: self.thickness, direction: Vec3::X, outward: Vec3::Y, along, impact: top - depth }
    }

    /// The fractional index of the level at `height`.
    #[inline]
    pub fn level_position(&self, height: f32) -> f32 {
        (height / self.thickness).clamp(0.0, 1.0) * (LEVELS - 1) as f32
    }

    #[inline]
    fn local(&self, band: u32, height: f32) -> Local {
        let (level, fraction) = locate(self.level_position(height), LEVELS);
        let index = (band * LEVELS + level) as usize;
        let air = self.levels[index].lerp(self.levels[index + 1], fraction);
        let (radius, index) = (self.radius + height, 1.0 + air.x);
        Local {
            lift: height + radius * air.x,
            rise: index + radius * air.y,
            curvature: -air.y / (index * index * radius),
            extinction: air.z,
            stride: air.w,
        }
    }

    /// The length of the next step, and the boundary that it reaches. `Collision` here means that it reaches none.
    #[inline]
    fn next_step(&self, ray: Ray, here: Local, ground_lift: f32) -> (f32, FlightEnd) {
        let (u, w) = (ray.along, self.radius + here.lift);
        let cosine = u.abs() / w;
        let free = 2.0 * here.stride / (cosine + (cosine * cosine + 2.0 * here.stride / w).sqrt());

        // w² - u² is constant, which gives u² at each boundary.
        let ground_sum = w + self.radius + ground_lift;
        let at_ground = u * u - (here.lift - ground_lift) * ground_sum;
        let top_sum = w + self.radius + self.thickness;
        let at_top = (u * u + (self.thickness - here.lift) * top_sum).max(0.0).sqrt();
        let (length, end) = if u >= 0.0 {
            ((self.thickness - ray.height) * top_sum / (at_top + u + 1e-20), FlightEnd::Space)
        } else if at_ground > 0.0 {
            (ray.height * ground_sum / (at_ground.sqrt() - u), FlightEnd::Ground)
        } else if ray.height + here.stride >= self.thickness {
            (at_top - u, FlightEnd::Space)
        } else {
            (f32::MAX, FlightEnd::Collision)
        };
        if length <= free { (length.max(0.0), end) } else { (free, FlightEnd::Collision) }
    }

    /// Traces `start` until it leaves the atmosphere, meets the ground, or has passed the optical depth `limit`. Steps
    /// are integrated by Simpson's rule.
    pub fn propagate(&self, band: u32, start: Ray, limit: f32) -> Flight {
        self.follow(band, start, limit, |_| true)
    }

    /// Like [`Self::propagate`], but calls `visit` after each whole step, and stops if that returns `false`.
    #[inline]
    pub fn follow(&self, band: u32, start: Ray, limit: f32, mut visit: impl FnMut(Step) -> bool) -> Flight {
        let ground_lift = self.radius * self.levels[(band * LEVELS) as usize].x;
        let (mut ray, mut here) = (start, self.local(band, start.height));
        let (mut depth, mut bend, mut end) = (0.0, 0.0, FlightEnd::Ground);
        for _ in 0..MAX_STEPS {
            let (step, boundary) = self.next_step(ray, here, ground_lift);
            let (u, w) = (ray.along, self.radius + here.lift);
            let climb = 0.5 * step * (u + 0.25 * step * here.rise) / w;
            let middle = self.local(band, ray.height + climb);
            let mean_u = u + step * (here.rise + 2.0 * middle.rise) * (1.0 / 6.0);
            let height = ray.height + step * mean_u / (self.radius + middle.lift);
            let there = self.local(band, height);

            let simpson = |a: f32, b: f32, c: f32| step * (a + 4.0 * b + c) * (1.0 / 6.0);
            let gain = simpson(here.extinction, middle.extinction, there.extinction);
            let turn = simpson(here.curvature, middle.curvature, there.curvature);
            let advance = simpson(here.rise, middle.rise, there.rise);
            if depth + gain > limit {
                let part = part_of_step((limit - depth) / gain, here.extinction, there.extinction);
                ray.height += part * step * (u + 0.5 * part * advance) / w;
                ray.along += part * advance;
                (depth, bend, end) = (limit, bend + part * turn, FlightEnd::Collision);
                break;
            }
            (ray.height, ray.along) = (height, u + advance);
            (depth, bend, here) = (depth + gain, bend + turn, there);
            let goes_on = visit(Step { height, along: ray.along, bend: bend * ray.impact, depth: gain });
            if boundary != FlightEnd::Collision || !goes_on {
                end = boundary;
                break;
            }
        }
        Flight { ray: ray.bent(bend * ray.impact), depth, end }
    }

    #[inline]
    fn first_share(&self, band: u32, height: f32) -> u32 {
        (band * LEVELS + (self.level_position(height) + 0.5) as u32) * self.scatterers
    }

    #[inline]
    fn first_bin(&self, band: u32, scatterer: u32) -> u32 {
        (band * self.scatterers + scatterer) * (PHASE_BINS + 1)
    }

    /// The single-scattering albedo at `height`.
    #[inline]
    pub fn albedo(&self, band: u32, height: f32) -> f32 {
        let first = self.first_share(band, height);
        (0..self.scatterers).map(|scatterer| self.shares[(first + scatterer) as usize]).sum()
    }

    /// The albedo times the phase function, for light that travels along `ray` and is scattered at its point into
    /// `direction`.
    #[inline]
    pub fn scattering(&self, band: u32, ray: Ray, direction: Vec3) -> f32 {
        self.scattering_through(band, ray.height, ray.direction.distance(direction))
    }

    /// The albedo times the phase function at `height`, between unit directions that are `chord` apart.
    #[inline]
    pub fn scattering_through(&self, band: u32, height: f32, chord: f32) -> f32 {
        let (first, mut sum) = (self.first_share(band, height), 0.0);
        for scatterer in 0..self.scatterers {
            sum += self.shares[(first + scatterer) as usize] * self.phase(band, scatterer, chord);
        }
        sum
    }

    /// The phase function of one scatterer, between directions that are `chord` apart.
    #[inline]
    pub fn phase(&self, band: u32, scatterer: u32, chord: f32) -> f32 {
        let bin = (((0.5 * chord).sqrt() * PHASE_BINS as f32) as u32).min(PHASE_BINS - 1);
        self.phases[(self.first_bin(band, scatterer) + bin) as usize].y
    }

    /// Samples the ray that leaves a collision, unless the light is absorbed. `choice` and `point` are uniform random
    /// numbers.
    #[inline]
    pub fn scatter(&self, band: u32, ray: Ray, choice: f32, point: Vec2) -> Option<Ray> {
        let first = self.first_share(band, ray.height);
        let (mut scatterer, mut rest) = (0, choice);
        while scatterer < self.scatterers {
            rest -= self.shares[(first + scatterer) as usize];
            if rest < 0.0 {
                break;
            }
            scatterer += 1;
        }
        if scatterer == self.scatterers {
            return None;
        }
        let cdf_at = |bin: u32| self.phases[(self.first_bin(band, scatterer) + bin) as usize].x;
        let (mut bin, mut half) = (0, PHASE_BINS / 2);
        while half > 0 {
            if cdf_at(bin + half) <= point.x {
                bin += half;
            }
            half /= 2;
        }
        let (low, high) = (cdf_at(bin), cdf_at(bin + 1));
        let (from, to) = (bin_versine(bin), bin_versine(bin + 1));
        let versine = from + (to - from) * (point.x - low) / (high - low);
        Some(ray.towards(deflect(ray.direction, versine, point.y).normalize()))
    }
}

/// The versine, 1 - cos, of the scattering angle at the start of a phase function's bin.
#[inline]
pub fn bin_versine(bin: u32) -> f32 {
    2.0 * (bin as f32 / PHASE_BINS as f32).powi(4)
}

/// The fraction of a step that holds `share` of its optical depth, if the extinction runs linearly from `first` to
/// `last`.
#[inline]
pub fn part_of_step(share: f32, first: f32, last: f32) -> f32 {
    let start = (first + 1e-30) / (first + last + 2e-30);
    (share / (start + (start * start + share * (1.0 - 2.0 * start)).max(1e-30).sqrt())).min(1.0)
}
