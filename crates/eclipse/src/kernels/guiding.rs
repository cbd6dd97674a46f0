//! Path guiding for scattered light.
//!
//! Deep in the shadow, light has come round the body in a few long free flights through thin air, which an unguided
//! random walk almost never samples. So a rough table of the fluence in the atmosphere guides both the distance
//! sampling, which places collisions where the table is bright, and the choice of directions. Errors in the table add
//! variance, but no bias.
//!
//! The table is indexed by height and by the star's *depression*, which is its angle below the local horizontal.

use std::f32::consts::FRAC_1_PI;

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::{Bindings, Table};
use raywarp_sampling::sampler::Stream;
use raywarp_sampling::warp::{SPHERE_PDF, circle};

use super::air::{Air, LEVELS, Ray, Step, part_of_step};
use super::{locate, mix};

/// The number of heights in the table. They are closer together inside layers.
pub const ROWS: u32 = 32;
/// The number of depressions in the table. They are evenly spaced.
pub const COLUMNS: u32 = 96;
/// The number of bins of a direction's elevation. It is a power of two.
pub const ELEVATIONS: u32 = 32;
/// The number of those bins that lie below the horizon.
const GROUND_BINS: f32 = 6.0;
/// The number of candidate directions that the phase function and the table each propose at a collision.
const CANDIDATES: u32 = 2;
/// A ray march stops when all that could lie further along is below this fraction of the light found so far.
const REMAINDER: f32 = 1e-4;

/// A rough table of the light in the air, for an irradiance of 1 on the body.
#[derive(Bindings, Default)]
pub struct GuidingTable {
    /// The depression of the first column.
    pub first: f32,
    /// The number of columns in a radian of depression.
    pub density: f32,
    /// The inverse of the star's distance.
    pub inverse_distance: f32,
    /// The angle over which twilight fades.
    pub twilight: f32,
    /// For each band, the scatterer with the highest forward peak.
    pub peaked: Table<u32>,
    /// For each band and level of the atmosphere: its fractional row, and the probabilities that a collision is a
    /// forward-peaked scattering and an isotropic one. One more word pads each entry.
    pub levels: Table<Vec4>,
    /// For each band, row and column: the fluence there and in the next column, and then the same two in the next row.
    pub fluences: Table<Vec4>,
    /// For each band, row and column: the fluence of scattered light, and the [width](WrappedCauchy) of its distribution of
    /// azimuths. The width is 0 in thick cloud, where directions are not guided.
    pub diffuse: Table<Vec2>,
    /// For each band, row and column: the CDF of that light over the bins of elevation, with one more entry to end it.
    pub elevations: Table<f32>,
}

/// The wrapped Cauchy distribution of an azimuth about 0.
#[derive(Clone, Copy)]
pub struct WrappedCauchy {
    /// The value of tan(azimuth / 2) at the quartiles. A width of 1 gives a uniform distribution.
    pub width: f32,
}

impl WrappedCauchy {
    /// Samples the cosine and sine of an azimuth.. Numbers from -1 to 1 give azimuths from -π to π.
    #[inline]
    pub fn sample(self, number: f32) -> Vec2 {
        let half = (circle(0.25 * number) * Vec2::new(1.0, self.width)).normalize();
        half.rotate(half)
    }

    /// The density at the azimuth with the given `cosine`.
    #[inline]
    pub fn density(self, cosine: f32) -> f32 {
        FRAC_1_PI * self.width / (1.0 - cosine + self.width * self.width * (1.0 + cosine))
    }
}

/// The horizon, as the sine of its elevation. The bins of elevation narrow towards it from both sides.
#[derive(Clone, Copy)]
pub struct Horizon {
    sine: f32,
}

impl Horizon {
    /// The horizon from `height`, without refraction.
    #[inline]
    pub fn new(air: &Air, height: f32) -> Self {
        let height = height.max(0.0);
        Self { sine: -(height * (2.0 * air.radius + height)).sqrt() / (air.radius + height) }
    }

    /// The signed range of sines, and of bins, from the horizon up to the zenith or down to the nadir.
    #[inline]
    fn side(self, is_above: bool) -> (f32, f32) {
        if is_above {
            (1.0 - self.sine, ELEVATIONS as f32 - GROUND_BINS)
        } else {
            (-1.0 - self.sine, -GROUND_BINS)
        }
    }

    /// The sine of the elevation at which `bin` starts.
    #[inline]
    pub fn edge(self, bin: u32) -> f32 {
        let position = bin as f32 - GROUND_BINS;
        let (sines, bins) = self.side(position > 0.0);
        self.sine + sines * (position / bins) * (position / bins)
    }

    /// The bin of the elevation with the given `sine`.
    #[inline]
    fn bin(self, sine: f32) -> u32 {
        let (sines, bins) = self.side(sine > self.sine);
        ((GROUND_BINS + bins * ((sine - self.sine) / sines).max(0.0).sqrt()) as u32).min(ELEVATIONS - 1)
    }
}

/// The result of a ray march through the table: the light along the ray, and one step that was sampled in proportion to
/// its share.
#[derive(Clone, Copy)]
pub struct RayMarch {
    /// The radiance: the integral of the source function over the ray's collisions.
    pub light: f32,
    /// The ray at the start of the chosen step.
    start: Step,
    /// The probability that light which enters that step collides in it.
    opacity: f32,
    /// The source function at the first and the last of those collisions.
    sources: Vec2,
}

impl RayMarch {
    /// Samples a collision within the chosen step from a uniform `number`, and returns it with its weight. `light` must
    /// be positive.
    #[inline]
    pub fn collide(self, air: &Air, band: u32, ray: Ray, number: f32) -> (Ray, f32) {
        let shares = self.sources / (self.sources.x + self.sources.y);
        let part = part_of_step(number, shares.x, shares.y);
        let start = Ray { height: self.start.height, along: self.start.along, ..ray }.bent(self.start.bend);
        let flight = air.propagate(band, start, -(-(part * self.opacity).min(0.999_999)).ln_1p());
        (flight.ray, self.light / mix(self.sources.x, self.sources.y, part))
    }
}

/// The direction in which a path goes on from a collision.
#[derive(Clone, Copy)]
pub struct DirectionSample {
    /// The sampled direction.
    pub direction: Vec3,
    /// The factor on the path's weight.
    pub weight: f32,
    /// The multiply scattered radiance that the table expects the collision to send along the path.
    pub light: f32,
}

/// An arcsine that is cheap, and within 0.07 of the true one.
#[inline]
fn rough_arcsine(sine: f32) -> f32 {
    let square = sine * sine;
    sine * (1.0 + square * (1.0 / 6.0 + 0.35 * square * square))
}

impl GuidingTable {
    /// The entry of [`Self::levels`] for `height`.
    #[inline]
    fn level(&self, air: &Air, band: u32, height: f32) -> Vec4 {
        self.levels[(band * LEVELS + (air.level_position(height) + 0.5) as u32) as usize]
    }

    /// The star's depression at `radius` from the centre. `sine` is the sine of its elevation before the correction for
    /// parallax.
    #[inline]
    fn depression(&self, radius: f32, sine: f32) -> f32 {
        rough_arcsine(radius * self.inverse_distance - sine)
    }

    /// The fractional column of `depression`.
    #[inline]
    fn column(&self, depression: f32) -> f32 {
        ((depression - self.first) * self.density).clamp(0.0, (COLUMNS - 1) as f32)
    }

    #[inline]
    fn fluence(&self, band: u32, row: f32, depression: f32) -> f32 {
        let ((column, across), (row, up)) = (locate(self.column(depression), COLUMNS), locate(row, ROWS));
        let corners = self.fluences[((band * ROWS + row) * COLUMNS + column) as usize];
        mix(mix(corners.x, corners.y, across), mix(corners.z, corners.w, across), up)
    }

    /// Marches `ray` through the table, with the star in the direction `star`, and picks one step by reservoir
    /// sampling.
    #[inline]
    pub fn march(&self, air: &Air, band: u32, ray: Ray, star: Vec3, numbers: &mut Stream) -> RayMarch {
        let (ahead, across) = (ray.direction.dot(star), ray.outward.dot(star));
        // By day the light comes from the star, and by night from the horizon above it.
        let aside = (1.0 - ahead * ahead - across * across).max(0.0).sqrt();
        let phase = |chord: f32| 0.9 * air.phase(band, self.peaked[band as usize], chord) + 0.1 * SPHERE_PDF;
        let chord = ray.direction.distance(star);
        let (by_day, by_night) =
            (phase(chord.max(0.2 * self.twilight)), phase(aside.hypot(2.0 * self.twilight)));
        let (brightest, dusk) = (by_day.max(by_night).max(SPHERE_PDF), 0.4 / self.twilight);
        let source = |step: Step| {
            let rise = step.along * (ahead - step.bend * across) + ray.impact * (across + step.bend * ahead);
            let (radius, level) = (air.radius + step.height, self.level(air, band, step.height));
            let depression = self.depression(radius, rise / radius);
            let peak = mix(by_day, by_night, (depression * dusk - 0.5).clamp(0.0, 1.0));
            self.fluence(band, level.x, depression) * (level.y * peak + level.z * SPHERE_PDF)
        };
        let mut before = Step { height: ray.height, along: ray.along, bend: 0.0, depth: 0.0 };
        let mut march = RayMarch { light: 0.0, start: before, opacity: 0.0, sources: Vec2::ONE };
        let (mut first, mut transmittance) = (source(before), 1.0);
        air.follow(band, ray, f32::MAX, |after| {
            let (last, passing) = (source(after), (-after.depth).exp());
            let opacity =
                if after.depth < 0.01 { after.depth * (1.0 - 0.5 * after.depth) } else { 1.0 - passing };
            // An opaque step's collisions lie within about a mean free path of its start.
            let reach = 1.0 / after.depth.max(1.0);
            let sources = Vec2::new(first, mix(first, last, reach));
            let light = transmittance * opacity * 0.5 * (sources.x + sources.y);
            march.light += light;
            if numbers.number() * march.light < light {
                (march.start, march.opacity, march.sources) = (before, opacity, sources);
            }
            (before, first, transmittance) = (after, last, transmittance * passing);
            transmittance * brightest > REMAINDER * march.light
        });
        march
    }

    /// Samples the sine of an elevation from the CDF that starts at the index `first`.
    #[inline]
    fn elevation(&self, first: u32, horizon: Horizon, numbers: &mut Stream) -> f32 {
        let (number, mut bin, mut half) = (numbers.number(), 0, ELEVATIONS / 2);
        while half > 0 {
            if self.elevations[(first + bin + half) as usize] <= number {
                bin += half;
            }
            half /= 2;
        }
        horizon.edge(bin) + (horizon.edge(bin + 1) - horizon.edge(bin)) * numbers.number()
    }

    /// Samples a direction at the collision `ray`, roughly in proportion to the phase function times the table's light.
    ///
    /// The phase function and the table each propose candidates. These are weighted by multiple importance sampling
    /// (MIS), and one is kept by resampled importance sampling (RIS).
    #[inline]
    pub fn sample_direction(
        &self,
        air: &Air,
        band: u32,
        ray: Ray,
        star: Vec3,
        numbers: &mut Stream,
    ) -> DirectionSample {
        let up = ray.position().normalize();
        let column = self.column(self.depression(air.radius + ray.height, up.dot(star)));
        let row = self.level(air, band, ray.height).x;
        let cell = (band * ROWS + (row + 0.5) as u32) * COLUMNS + (column + 0.5) as u32;
        let (diffuse, first) = (self.diffuse[cell as usize], cell * (ELEVATIONS + 1));
        let (horizon, azimuths) = (Horizon::new(air, ray.height), WrappedCauchy { width: diffuse.y });
        let sideways = up.cross(star).normalize_or_zero();
        let (starwards, albedo) = (sideways.cross(up), air.albedo(band, ray.height));
        let is_guided = azimuths.width > 0.0 && sideways != Vec3::ZERO;

        let (mut direction, mut total, mut chosen_density) = (ray.direction, 0.0, 1.0);
        for index in 0..if is_guided { 2 * CANDIDATES } else { 1 } {
            let candidate = if index % 2 == 0 {
                let point = Vec2::new(numbers.number(), numbers.number());
                air.scatter(band, ray, 0.999_99 * albedo * numbers.number(), point).unwrap_or(ray).direction
            } else {
                let sine = self.elevation(first, horizon, numbers);
                let round =
                    azimuths.sample(2.0 * numbers.number() - 1.0) * (1.0 - sine * sine).max(0.0).sqrt();
                up * sine + starwards * round.x + sideways * round.y
            };
            let (mut weight, mut density) = (albedo, SPHERE_PDF);
            if is_guided {
                let level = Vec2::new(candidate.dot(starwards), candidate.dot(sideways)).normalize_or_zero();
                let bin = horizon.bin(candidate.dot(up));
                let share =
                    self.elevations[(first + bin + 1) as usize] - self.elevations[(first + bin) as usize];
                density = share / (horizon.edge(bin + 1) - horizon.edge(bin)) * azimuths.density(level.x);
                let scattering = air.scattering(band, ray, candidate);
                weight = albedo * scattering / ((scattering + albedo * density) * CANDIDATES as f32 + 1e-30);
            }
            total += weight * density;
            if numbers.number() * total < weight * density {
                (direction, chosen_density) = (candidate, density);
            }
        }
        DirectionSample { direction, weight: total / chosen_density, light: total * diffuse.x }
    }
}
