//! Scattered light, by backward Monte Carlo with next-event estimation.
//!
//! Paths are biased towards the day side by a formula, where the library uses a table.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use glam::{DVec2, DVec3};
use raywarp_eclipse::{Body, Phase};

use super::{Air, Point, integrate, limb_darkening, radiance};

/// The heights, and the directions from each, in which the star is tabulated.
const HEIGHTS: usize = 400;
const DIRECTIONS: usize = 160;
/// The equal steps of angle in a phase function.
const ANGLES: usize = 3600;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((x ^ x >> 31) >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// An angle from -π to π, mostly within `scale` of 0.
    fn azimuth(&mut self, scale: f64) -> f64 {
        scale * ((2.0 * self.next() - 1.0) * (PI / scale).atan()).tan()
    }
}

fn azimuth_density(azimuth: f64, scale: f64) -> f64 {
    scale / (2.0 * (PI / scale).atan() * (scale * scale + azimuth * azimuth))
}

/// The direction at the angle with `cosine` to `axis`, and `azimuth` round from `first`, which is across it.
fn turned(axis: DVec3, first: DVec3, cosine: f64, azimuth: f64) -> DVec3 {
    let round = first * azimuth.cos() + axis.cross(first) * azimuth.sin();
    axis * cosine + round * (1.0 - cosine * cosine).max(0.0).sqrt()
}

fn step_cosine(step: usize) -> f64 {
    (PI * step as f64 / ANGLES as f64).cos()
}

/// The CDF of the scattering angle, at each step of angle. A tabulated phase function must be the same at all
/// wavelengths.
fn cumulative(phase: &Phase, nm: f64) -> Vec<f64> {
    let value = |cosine: f64| match phase {
        Phase::Rayleigh(ratio) => 1.0 + cosine * cosine * (1.0 - ratio) / (1.0 + ratio),
        Phase::HenyeyGreenstein(mean) => (1.0 + mean.at(nm) * (mean.at(nm) - 2.0 * cosine)).powf(-1.5),
        Phase::Table(rows) => rows[0].1.at(cosine.acos().to_degrees()),
    };
    let mut sums = vec![0.0];
    (0..ANGLES).for_each(|step| {
        sums.push(sums[step] + integrate(step_cosine(step + 1), step_cosine(step), 4, value))
    });
    sums.iter().map(|sum| sum / sums[ANGLES]).collect()
}

pub struct Scattered<'a> {
    body: &'a Body,
    nm: f64,
    air: Air,
    /// The angle in which twilight fades by about a factor of e.
    fading: f64,
    terms: Vec<f64>,
    phases: Vec<Vec<f64>>,
    /// By height, for rays that reach space: the sines of their first and last elevations.
    skies: Vec<Vec<[f64; 2]>>,
}

impl<'a> Scattered<'a> {
    /// `steps` is the number of steps for a ray that rises through the whole atmosphere. `fading` affects only the
    /// variance.
    pub fn new(body: &'a Body, nm: f64, steps: f64, fading: f64) -> Self {
        let air = Air::new(body, nm, steps);
        let sky = |row: usize| {
            let radius = air.ground + (air.top - air.ground) * (row as f64 + 0.5) / HEIGHTS as f64;
            let horizon = -(air.ground / radius).acos();
            let ray = |index: usize| {
                let elevation = horizon + (FRAC_PI_2 - horizon) * (index as f64 / DIRECTIONS as f64).powi(3);
                let end =
                    air.trace(radius * DVec3::Y, DVec2::from_angle(elevation).extend(0.0), |_, _, _| {})?;
                Some([elevation.sin(), end.direction.y])
            };
            (0..=DIRECTIONS).filter_map(ray).collect()
        };
        let parts = body.atmosphere.iter().flat_map(|air| &air.constituents);
        let (phases, skies) =
            (parts.map(|part| cumulative(&part.phase, nm)).collect(), (0..HEIGHTS).map(sky).collect());
        Self { body, nm, air, fading, terms: limb_darkening(body, nm), phases, skies }
    }

    /// The fraction of the light at `point`, and its standard error.
    pub fn at(&self, point: DVec2, paths: u32) -> (f64, f64) {
        let mut random = Random(point.x.to_bits() ^ point.y.to_bits().rotate_left(32));
        let (mut sum, mut squares) = (0.0, 0.0);
        for _ in 0..paths {
            let light = self.path(point.extend(0.0), &mut random);
            (sum, squares) = (sum + light, squares + light * light);
        }
        let (count, distance) = (f64::from(paths), self.body.star.distance);
        let mean_radiance = integrate(0.0, 1.0, 32, |area| radiance(&self.terms, area.sqrt()));
        let scale = (point + distance * DVec2::X).length_squared() / (distance * distance * mean_radiance);
        (scale * sum / count, scale * (squares - sum * sum / count).sqrt() / count)
    }

    /// A guess at the light at `position`, from a source in the direction `star`.
    fn importance(&self, position: DVec3, star: DVec3) -> f64 {
        let dip = (2.0 * (position.length() / self.air.ground - 1.0).max(0.0)).sqrt().atan();
        let night = (-position.normalize().dot(star) - 0.7 * dip).max(0.0) / self.fading;
        0.9 * (-night.powi(2)).exp() + 0.1 * (-night).exp() + 1e-30
    }

    fn path(&self, observer: DVec3, random: &mut Random) -> f64 {
        let (Air { ground, top, .. }, star) = (&self.air, &self.body.star);
        let (area, size) = (random.next(), (star.radius / star.distance).asin());
        let source = turned(DVec3::NEG_X, DVec3::Y, 1.0 - area * (1.0 - size.cos()), TAU * random.next());

        // Most first rays pass through the limb, or near it, on the star's side.
        let (inward, distance) = (-observer.normalize(), observer.length());
        let rim = (ground - 0.3 * (top - ground)).max(0.5 * ground);
        let (from, to, share) = if random.next() < 0.75 { (rim, *top, 0.75) } else { (0.0, rim, 0.25) };
        let [from, to] = [from, to].map(|impact: f64| (impact / distance).min(1.0).asin());
        let scale = (self.fading / inward.cross(source).length()).sqrt().min(PI);
        let (angle, azimuth) = (from + (to - from) * random.next(), random.azimuth(scale));
        let mut direction = turned(inward, source.reject_from(inward).normalize(), angle.cos(), azimuth);
        let mut weight = radiance(&self.terms, (1.0 - area).sqrt()) * (to - from) * angle.sin()
            / (share * azimuth_density(azimuth, scale));
        let inside = (top * top - (distance * angle.sin()).powi(2)).max(0.0).sqrt();
        let mut position = observer + direction * (distance * angle.cos() - inside);

        let (mut sum, mut most) = (0.0, 0.0_f64);
        while let Some((collision, factor)) = self.collide(position, direction, source, random) {
            (position, direction, weight) = (collision.position, collision.direction, weight * factor);
            let shares = self.shares(position);
            let to_star = source * star.distance - position;
            if let Some((apparent, light)) = self.starlight(position, to_star.normalize()) {
                let dimming = star.distance.powi(2) / to_star.length_squared();
                sum += weight * light * dimming * self.scattering(&shares, direction.dot(apparent));
            }
            let promise = weight * self.importance(position, source);
            most = most.max(promise);
            let survival = (20.0 * promise / most).clamp(0.3, 1.0);
            if random.next() >= survival || weight <= 0.0 {
                break;
            }
            let (next, factor) = self.scatter(collision, &shares, source, random);
            (direction, weight) = (next, weight * factor / survival);
        }
        sum
    }

    /// A collision on a ray, and its weight.
    fn collide(
        &self,
        position: DVec3,
        direction: DVec3,
        star: DVec3,
        random: &mut Random,
    ) -> Option<(Point, f64)> {
        let (mut total, mut chosen) = (0.0, None);
        self.air.trace(position, direction, |from, to, length| {
            let importance = self.importance(from.position, star);
            let mass = importance * (-from.depth).exp() * -(from.depth - to.depth).exp_m1();
            total += mass;
            if random.next() * total < mass {
                chosen = Some((from, to.depth - from.depth, length, importance));
            }
        });
        let (from, depth, length, importance) = chosen?;
        let part = -(random.next() * (-depth).exp_m1()).ln_1p() / depth;
        Some((self.air.advance(from, part * length), total / importance))
    }

    /// For each constituent, the probability that it scatters a collision at `position`.
    fn shares(&self, position: DVec3) -> Vec<f64> {
        let height = position.length() - self.body.radius;
        let parts = || self.body.atmosphere.iter().flat_map(|air| &air.constituents);
        let scattering =
            Vec::from_iter(parts().map(|part| part.scattering.at(self.nm) * part.density.at(height)));
        let absorption: f64 = parts().map(|part| part.absorption.at(self.nm) * part.density.at(height)).sum();
        let extinction = absorption + scattering.iter().sum::<f64>() + f64::MIN_POSITIVE;
        scattering.iter().map(|part| part / extinction).collect()
    }

    /// The pdf, by solid angle, of scattering through the angle with `cosine`.
    fn scattering(&self, shares: &[f64], cosine: f64) -> f64 {
        let step = ((cosine.clamp(-1.0, 1.0).acos() / PI * ANGLES as f64) as usize).min(ANGLES - 1);
        let chances =
            shares.iter().zip(&self.phases).map(|(share, sums)| share * (sums[step + 1] - sums[step]));
        chances.sum::<f64>() / (TAU * (step_cosine(step) - step_cosine(step + 1)))
    }

    /// The next direction and its weight. In thin air at night, half are aimed just over the horizon.
    fn scatter(&self, from: Point, shares: &[f64], star: DVec3, random: &mut Random) -> (DVec3, f64) {
        const SCALE: f64 = 0.4;
        let (up, albedo) = (from.position.normalize(), shares.iter().sum::<f64>());
        let (first, range) = (star.reject_from(up).normalize(), (8.0 * self.fading).min(1.0));
        let horizon = -(1.0 - (self.air.ground / from.position.length()).powi(2)).max(0.0).sqrt();
        let is_thin = self.air.rates(from.position, up).1 * (self.air.top - self.air.ground) < 3.0;
        let aimed = if is_thin && up.dot(star) < 0.0 { 0.5 } else { 0.0 };
        let direction = if random.next() < aimed {
            turned(up, first, horizon + range * random.next(), random.azimuth(SCALE))
        } else {
            let mut rest = albedo * random.next();
            let part = shares.iter().position(|share| {
                rest -= share;
                rest < 0.0
            });
            let number = random.next();
            let step = self.phases[part.unwrap_or(0)].partition_point(|&sum| sum <= number) - 1;
            let cosine = step_cosine(step) + (step_cosine(step + 1) - step_cosine(step)) * random.next();
            turned(from.direction, from.direction.any_orthonormal_vector(), cosine, TAU * random.next())
        };
        let scattering = self.scattering(shares, from.direction.dot(direction));
        let azimuth = direction.dot(up.cross(first)).atan2(direction.dot(first));
        let in_range = f64::from((horizon..horizon + range).contains(&direction.dot(up)));
        let density =
            aimed * in_range * azimuth_density(azimuth, SCALE) / range + (1.0 - aimed) * scattering / albedo;
        (direction, if scattering > 0.0 { scattering / density } else { 0.0 })
    }

    /// The apparent direction and the light of a point source, at `position`.
    fn starlight(&self, position: DVec3, star: DVec3) -> Option<(DVec3, f64)> {
        let (Air { ground, top, .. }, up) = (&self.air, position.normalize());
        let sky = &self.skies
            [(((position.length() - ground) / (top - ground) * HEIGHTS as f64) as usize).min(HEIGHTS - 1)];
        let above = sky.iter().rposition(|ray| ray[1] <= up.dot(star))? + 1;
        let (low, high) = (sky[above - 1], *sky.get(above)?);
        let sine = low[0] + (high[0] - low[0]) * (up.dot(star) - low[1]) / (high[1] - low[1]);
        let apparent = turned(up, star.reject_from(up).normalize(), sine, 0.0);
        let end = self.air.trace(position, apparent, |_, _, _| {})?;
        Some((apparent, (-end.depth).exp() * (high[0] - low[0]) / (high[1] - low[1])))
    }
}
