//! A slow reference in `f64`, which shares nothing with the library but the description of a body.
//!
//! Rays are stepped in Cartesian coordinates by the eikonal equation. The body is at the origin, and its star along -x.

mod scattered;
mod unscattered;

use glam::DVec3;
use raywarp_eclipse::Body;

pub use scattered::Scattered;
pub use unscattered::Unscattered;

/// The intervals at which the air is tabulated.
const LEVELS: usize = 1 << 14;

/// A body's air at one wavelength.
struct Air {
    ground: f64,
    top: f64,
    /// By level: n - 1, and the extinction.
    levels: Vec<(f64, f64)>,
    /// The number of steps for a ray that rises through the whole atmosphere.
    steps: f64,
}

/// A point of a ray, with the optical depth from its start.
#[derive(Clone, Copy)]
struct Point {
    position: DVec3,
    direction: DVec3,
    depth: f64,
}

impl Air {
    fn new(body: &Body, nm: f64, steps: f64) -> Self {
        let (ground, top) = (body.opaque_radius(), body.outer_radius());
        let level = |index: usize| {
            let Some(air) = &body.atmosphere else { return (0.0, 0.0) };
            let height = body.opaque_height + (top - ground) * index as f64 / LEVELS as f64;
            let excess = air.refraction.as_ref().map_or(0.0, |gas| {
                gas.refractivity.at(nm) * (gas.density.at(height) - gas.density.at(air.height))
            });
            let parts = air.constituents.iter();
            (
                excess,
                parts
                    .map(|part| (part.scattering.at(nm) + part.absorption.at(nm)) * part.density.at(height))
                    .sum(),
            )
        };
        Self { ground, top, levels: (0..=LEVELS).map(level).collect(), steps }
    }

    /// The rate at which a ray at `position` turns, and the extinction there.
    fn rates(&self, position: DVec3, direction: DVec3) -> (DVec3, f64) {
        let (radius, density) = (position.length(), LEVELS as f64 / (self.top - self.ground));
        let place = ((radius - self.ground) * density).clamp(0.0, LEVELS as f64 - 1e-6);
        let (below, above) = (self.levels[place as usize], self.levels[place as usize + 1]);
        let gradient = position * ((above.0 - below.0) * density / ((1.0 + below.0) * radius));
        let extinction = below.1 + (above.1 - below.1) * (place - place as usize as f64);
        (gradient - direction * gradient.dot(direction), extinction)
    }

    /// The point `length` further on, by the midpoint rule.
    fn advance(&self, from: Point, length: f64) -> Point {
        let (turn, extinction) = self.rates(from.position + 0.5 * length * from.direction, from.direction);
        let direction = (from.direction + length * turn).normalize();
        let position = from.position + 0.5 * length * (from.direction + direction);
        Point { position, direction, depth: from.depth + length * extinction }
    }

    /// Follows a ray, and calls `visit` with each step's ends and length. Returns where it leaves the atmosphere, if it
    /// does.
    fn trace(
        &self,
        position: DVec3,
        direction: DVec3,
        mut visit: impl FnMut(Point, Point, f64),
    ) -> Option<Point> {
        let rise = (self.top - self.ground) / self.steps;
        let mut point = Point { position, direction, depth: 0.0 };
        while point.depth < 80.0 {
            let (radius, along) = (point.position.length(), point.position.dot(point.direction));
            let root = |sphere: f64| (along * along + (sphere - radius) * (sphere + radius)).sqrt();
            let free = rise / (along.abs() / radius + (rise / radius).sqrt() * 2.0);
            let to_ground = Some(-along - root(self.ground)).filter(|&length| along < 0.0 && length < free);
            let to_space = root(self.top).max(0.0) - along;
            let length = to_ground.unwrap_or(free.min(to_space)).max(0.0);
            let next = self.advance(point, length);
            visit(point, next, length);
            if to_ground.is_some() || next.position.length() < self.ground {
                return None;
            } else if to_space <= free {
                return Some(next);
            }
            point = next;
        }
        None
    }

    /// Follows the ray that comes along +x with the impact parameter `impact` in y.
    fn cross(&self, impact: f64) -> Option<Point> {
        let entry = DVec3::new(-(self.top * self.top - impact * impact).sqrt(), impact, 0.0);
        self.trace(entry, DVec3::X, |_, _, _| {})
    }
}

/// The radiance at `mu` of a star whose limb darkening has `terms`.
fn radiance(terms: &[f64], mu: f64) -> f64 {
    terms.iter().rev().fold(0.0, |sum, term| sum * mu + term)
}

fn limb_darkening(body: &Body, nm: f64) -> Vec<f64> {
    body.star.limb_darkening.iter().map(|term| term.at(nm)).collect()
}

/// The integral of `function` from `from` to `to`, by `count` nodes that crowd at the ends.
fn integrate(from: f64, to: f64, count: u32, function: impl Fn(f64) -> f64) -> f64 {
    let node = |index: u32| {
        let t = (f64::from(index) + 0.5) / f64::from(count);
        let (place, slope) = (t * t * t * (10.0 - 15.0 * t + 6.0 * t * t), 30.0 * (t * (1.0 - t)).powi(2));
        slope * function(from + (to - from) * place)
    };
    (0..count).map(node).sum::<f64>() * (to - from) / f64::from(count)
}

/// The integral of the star's radiance over its disc, from `distance`.
fn starlight(body: &Body, terms: &[f64], distance: f64) -> f64 {
    let sine = body.star.radius / distance;
    let ring =
        |angle: f64| radiance(terms, (1.0 - (angle.sin() / sine).powi(2)).max(0.0).sqrt()) * angle.sin();
    std::f64::consts::TAU * integrate(0.0, sine.asin(), 64, ring)
}
