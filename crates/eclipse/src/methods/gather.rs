//! Runs the `gather` method for unscattered light.
//!
//! Bends and optical depths come from Abel integrals over the radius in `f64`, which share nothing with the stepping
//! of photons but the air itself.

use std::f64::consts::{FRAC_PI_2, PI};
use std::ops::Range;

use glam::{Vec2, Vec4};
use rayon::prelude::*;
use raywarp_kernel::Buffer;
use raywarp_runtime::Device;

use super::optics::Medium;
use crate::error::Result;
use crate::kernels::gather::{Lens, PASSAGES, RINGS, Rules, Views, gather, open_sky};
use crate::kernels::glow::Glow;
use crate::kernels::star::{TERMS, Visible};

/// The nodes in one integral across the air, across the open sky, and along a ray.
const AIR_NODES: u32 = 32;
const SKY_NODES: u32 = 16;
const RAY_NODES: u32 = 256;
/// The most optical depth that a table holds, at which nothing is left of the light.
const DEEPEST: f64 = 200.0;

/// The nodes and weights of Gauss and Legendre's rule on 0..1, by Newton's method.
fn gauss(count: u32) -> impl Iterator<Item = (f64, f64)> {
    let order = f64::from(count);
    (0..count).map(move |index| {
        let (mut x, mut slope) = ((PI * (f64::from(index) + 0.75) / (order + 0.5)).cos(), 0.0);
        for _ in 0..6 {
            let next = |(lower, value): (f64, f64), n: f64| {
                (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * lower) / n)
            };
            let (lower, value) = (2..=count).map(f64::from).fold((1.0, x), next);
            slope = order * (x * value - lower) / (x * x - 1.0);
            x -= value / slope;
        }
        (0.5 * (1.0 - x), 1.0 / ((1.0 - x * x) * slope * slope))
    })
}

/// Gauss's rule after the substitution (1 - cos πx) / 2, which takes a square root at either end away.
fn crowded(count: u32) -> impl Iterator<Item = Vec2> {
    gauss(count).map(|(x, weight)| {
        Vec2::new((FRAC_PI_2 * x).sin().powi(2) as f32, (weight * FRAC_PI_2 * (PI * x).sin()) as f32)
    })
}

fn rules() -> Rules {
    let nodes = Vec::from_iter(gauss(48).map(|(x, weight)| ((FRAC_PI_2 * x).sin_cos(), FRAC_PI_2 * weight)));
    let entry = |index: u32| {
        let ratio = 1.0 - (f64::from(index % RINGS) / f64::from(RINGS - 1)).powi(2);
        let mut moments = [0.0; TERMS + 2];
        for &((sin, cos), weight) in &nodes {
            let root = (1.0 - ratio * sin * sin).sqrt();
            // A ring that leaves the disc is integrated in u, where sin t = √w sin u.
            let (mu, measure) = if index < RINGS { (root, weight) } else { (cos, weight * cos / root) };
            moments
                .iter_mut()
                .zip(0..TERMS as i32)
                .for_each(|(moment, power)| *moment += measure * mu.powi(power));
        }
        moments.map(|moment| moment as f32)
    };
    Rules {
        rings: (0..2 * RINGS).map(entry).collect(),
        air: crowded(AIR_NODES).collect(),
        sky: crowded(SKY_NODES).collect(),
    }
}

/// The bend, the optical depth and the bend's two envelopes of every tabulated ray.
fn passages(medium: &Medium, nm: f64) -> Vec<Vec4> {
    let optics = medium.optics(nm);
    let (lifts, span, spacing) = (medium.lifts(&optics), medium.span(&optics), medium.spacing());
    let passage = |index: u32| {
        let lift = medium.thickness - span * (1.0 - (f64::from(index) / f64::from(PASSAGES - 1)).powi(2));
        // The ray turns at the highest level whose n r is its impact parameter.
        let below = lifts[..lifts.len() - 1].iter().rposition(|&level| level <= lift + 1e-9).unwrap_or(0);
        let lowest = below as f64 + (lift - lifts[below]) / (lifts[below + 1] - lifts[below]);
        let (impact, levels) = (medium.radius + lift, (lifts.len() - 1) as f64 - lowest);
        let (mut bend, mut depth) = (0.0, 0.0);
        // The height above the turning point grows as t², which cancels the root that vanishes there.
        for t in (0..RAY_NODES).map(|node| (f64::from(node) + 0.5) / f64::from(RAY_NODES)) {
            let position = lowest + levels * t * t;
            let level = (position as usize).min(lifts.len() - 2);
            let at = |values: &[f64]| {
                values[level] + (values[level + 1] - values[level]) * (position - level as f64)
            };
            let w = medium.radius + at(&lifts);
            let root = ((at(&lifts) - lift) * (w + impact)).max(1e-12).sqrt();
            let measure = 4.0 * levels * spacing * t / (root * f64::from(RAY_NODES));
            bend -= measure * impact * at(&optics.gradient) / (1.0 + at(&optics.refractivity));
            depth += measure * w * at(&optics.extinction);
        }
        Vec4::splat(bend.clamp(-PI, PI) as f32).with_y(depth.min(DEEPEST) as f32)
    };
    let mut table = Vec::from_iter((0..PASSAGES).map(passage));
    for low in 0..table.len() - 1 {
        let high = table.len() - 2 - low;
        table[high].z = table[high].z.max(table[high + 1].z);
        table[low + 1].w = table[low + 1].w.min(table[low].w);
    }
    table
}

/// The air as a lens at `wavelengths`.
pub fn lens(medium: &Medium, wavelengths: &[f64]) -> Result<Lens> {
    let traced = if medium.thickness > 0.0 { wavelengths } else { &[] };
    let passages: Vec<Vec4> = traced.par_iter().flat_map_iter(|&nm| passages(medium, nm)).collect();
    Ok(Lens { top: medium.top() as f32, bands: medium.bands(wavelengths)?.into(), passages: passages.into() })
}

/// What the cells of some screens see, whatever the wavelength.
pub struct Observers {
    rules: Rules,
    pub views: Views,
    /// The part of the star that is clear of the air.
    pub sky: Buffer<Visible>,
}

impl Observers {
    pub fn new(device: &Device, views: Views) -> Result<Self> {
        let (rules, mut sky) = (rules(), Buffer::zeroed(views.starts.len() - 1));
        device.launch(super::launch(sky.len()), open_sky::call(&rules, &views, &mut sky))?;
        Ok(Self { rules, views, sky })
    }

    /// The light of some of the `bands` of `lens` and `glow`, by band and cell. It tells `progress` the part done.
    pub fn gather(
        &self,
        device: &Device,
        lens: &Lens,
        glow: &Glow,
        bands: Range<usize>,
        progress: impl super::Meter,
    ) -> Result<Vec<f32>> {
        let mut fractions = Buffer::zeroed(bands.len() * self.sky.len());
        let launch = super::reporting(fractions.len(), progress).cost(1.0);
        device.launch(
            launch,
            gather::call(&self.rules, lens, glow, &self.views, &self.sky, bands.start as u32, &mut fractions),
        )?;
        Ok(fractions.into_vec()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Body;
    use crate::kernels::air::{End, OPAQUE};
    use crate::methods::optics::FINE;

    #[test]
    fn a_ray_that_grazes_the_sea_bends_66_arcminutes() {
        let earth = Body::named("earth").unwrap();
        let medium = Medium::new(&earth, 0.0);
        assert!((medium.optics(550.0).refractivity[0] - 2.778e-4).abs() < 5e-8);
        let minutes = 60.0 * passages(&medium, 550.0)[0].x.to_degrees();
        assert!((minutes - 66.0).abs() < 0.15, "{minutes}");
    }

    #[test]
    fn stepped_rays_match_the_integrals() {
        for name in ["earth", "mars"] {
            let body = Body::named(name).unwrap();
            let medium = Medium::new(&body, 0.0);
            let (air, span) = (medium.air(&[550.0], FINE), medium.bands(&[550.0]).unwrap()[0].span);
            for (index, passage) in passages(&medium, 550.0).iter().enumerate().skip(8) {
                let depth = span * (1.0 - (index as f32 / (PASSAGES - 1) as f32).powi(2));
                let flight = air.fly(0, air.entering(depth), OPAQUE);
                let bend = -flight.ray.direction.y.asin();
                assert_eq!(flight.end, End::Space, "{name} {index}");
                assert!(
                    (bend - passage.x).abs() < 0.01 * passage.x + 1e-6,
                    "{name} {index}: {bend} {passage}"
                );
                assert!(
                    (flight.depth - passage.y).abs() < 1e-3 * passage.y + 2e-4,
                    "{name} {index}: {flight:?} {passage}"
                );
            }
        }
    }
}
