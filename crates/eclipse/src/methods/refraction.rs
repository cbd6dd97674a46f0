//! Tabulates the bend and the optical depth of the rays that cross the air.
//!
//! Both come from Abel integrals over the radius in `f64`, which share no code with the stepping of photons. The table
//! is made of [segments](SEGMENT_RAYS), each of which is halved until linear interpolation between its rays is accurate
//! enough.

use std::collections::VecDeque;
use std::f64::consts::PI;

use glam::FloatExt;
use rayon::prelude::*;

use super::optics::Medium;
use crate::Body;
use crate::error::Result;
use crate::kernels::gather::{LimbRay, RefractionTable, SEGMENT_RAYS};

/// The number of heights at which the atmosphere is sampled.
const LEVELS: u32 = 8193;
/// The number of steps in an integral along a ray.
const RAY_STEPS: u32 = 256;
/// The number of segments that a table starts with, and the most that it may have.
const SEGMENTS: (usize, usize) = (8, 256);
/// The narrowest segment, as a fraction of the range of positions.
const NARROWEST: f64 = 1.0 / 16384.0;
/// The optical depth beyond which no light matters.
const DARK: f64 = 32.0;
/// The largest optical depth that a table holds.
const DEEPEST: f64 = 200.0;
/// A segment is halved if the error of interpolating its optical depth exceeds the first value, or the change across it
/// exceeds the second.
const DEPTH_TOLERANCE: (f64, f64) = (2e-3, 4.0);
/// The tolerance for the error of interpolating the bend, as fractions of the bend and of the star's angular radius.
const BEND_TOLERANCE: (f64, f64) = (5e-5, 5e-4);

/// A ray at a [position](LimbRay::position).
#[derive(Clone, Copy)]
struct Ray {
    position: f64,
    bend: f64,
    depth: f64,
}

/// The air at one wavelength, by level.
struct Layers<'a> {
    medium: &'a Medium<'a>,
    /// The *lift* at each level, which is n r less the body's radius.
    lifts: Vec<f64>,
    /// The least lift from each level up.
    least_lifts: Vec<f64>,
    /// The second difference of the lifts from each level to the next, or 0 at a kink. Over a duct, where the lift hardly
    /// changes with the height, this decides the bend.
    curvatures: Vec<f64>,
    /// The refractivity n - 1 at each level, and the vertical optical depth from there to the top.
    columns: Vec<[f64; 2]>,
}

impl<'a> Layers<'a> {
    fn new(medium: &'a Medium, nm: f64) -> Self {
        let optics = medium.optics(nm);
        let lifts = medium.lifts(&optics);
        let (mut least_lifts, mut columns) = (lifts.clone(), vec![[0.0; 2]; lifts.len()]);
        for level in (0..lifts.len() - 1).rev() {
            least_lifts[level] = lifts[level].min(least_lifts[level + 1]);
            let gain = medium.spacing() * optics.extinction[level].midpoint(optics.extinction[level + 1]);
            columns[level] = [optics.refractivity[level], columns[level + 1][1] + gain];
        }
        let second = |level: usize| {
            let middle = level.clamp(1, lifts.len() - 2);
            lifts[middle - 1] - 2.0 * lifts[middle] + lifts[middle + 1]
        };
        let curvatures =
            (0..lifts.len() - 1).map(|level| second(level).min(second(level + 1)).max(0.0)).collect();
        Self { medium, lifts, least_lifts, curvatures, columns }
    }

    /// The lift `part` of the way from `level` to the next.
    fn lift(&self, level: usize, part: f64) -> f64 {
        self.lifts[level].lerp(self.lifts[level + 1], part)
            - 0.5 * self.curvatures[level] * part * (1.0 - part)
    }

    fn ray(&self, position: f64) -> Ray {
        let Self { medium, lifts, least_lifts, curvatures, columns } = self;
        let last = lifts.len() - 1;
        let lift =
            medium.thickness.lerp(least_lifts[0], (1.0 - position * position).powi(2)).max(least_lifts[0]);
        // The ray turns at the highest level whose n r is its impact parameter.
        let below = least_lifts[..last].partition_point(|&least| least <= lift) - 1;
        let (climb, slope) = (lift - lifts[below], lifts[below + 1] - lifts[below] - 0.5 * curvatures[below]);
        let root = (slope * slope + 2.0 * curvatures[below] * climb).sqrt();
        let lowest = below as f64
            + if slope > 0.0 { 2.0 * climb / (root + slope) } else { (root - slope) / curvatures[below] };
        // The height above the turning point grows as the square of the step, which cancels the root that vanishes there.
        let locate = |step: f64| {
            let place = lowest + (last as f64 - lowest) * (step / f64::from(RAY_STEPS)).powi(2);
            let level = (place as u32 as usize).min(last - 1);
            (level, place - level as f64)
        };
        let column = |(level, part): (usize, f64)| {
            let (low, high) = (columns[level], columns[level + 1]);
            (low[0].lerp(high[0], part), low[1].lerp(high[1], part))
        };
        let (impact, mut before) = (medium.radius + lift, column(locate(0.0)));
        let (mut bend, mut depth) = (0.0, 0.0);
        for step in (0..RAY_STEPS).map(f64::from) {
            // Differences of the columns take in all of a layer that is thinner than the step.
            let ((level, part), after) = (locate(step + 0.5), column(locate(step + 1.0)));
            let rise = self.lift(level, part) - lift;
            let secant = 2.0 / (rise * (rise + 2.0 * impact)).max(1e-24).sqrt();
            bend += secant * impact * (before.0 - after.0) / (1.0 + before.0.midpoint(after.0));
            depth += secant * (impact + rise) * (before.1 - after.1);
            before = after;
        }
        Ray { position, bend: bend.clamp(-PI, PI), depth: depth.min(DEEPEST) }
    }

    /// Whether the `rays` of a segment are too far apart.
    fn is_coarse(&self, rays: &[Ray]) -> bool {
        let star = &self.medium.body.star;
        let star = star.angular_radius(star.distance);
        let (least, most) = rays
            .iter()
            .fold((DEEPEST, 0.0_f64), |(least, most), ray| (least.min(ray.depth), most.max(ray.depth)));
        // A line between neighbours is out by an eighth of the second difference.
        let is_curved = |three: &[Ray]| {
            let error =
                |of: fn(&Ray) -> f64| (of(&three[0]) - 2.0 * of(&three[1]) + of(&three[2])).abs() / 8.0;
            error(|ray| ray.depth) > DEPTH_TOLERANCE.0
                || error(|ray| ray.bend) > BEND_TOLERANCE.0 * three[1].bend.abs() + BEND_TOLERANCE.1 * star
        };
        least < DARK && (most - least > DEPTH_TOLERANCE.1 || rays.windows(3).any(is_curved))
    }

    /// The rays of all segments, from the lowest up.
    fn rays(&self) -> Vec<Ray> {
        let steps = SEGMENT_RAYS as usize;
        let count = SEGMENTS.0 * steps;
        let first = Vec::from_iter((0..=count).map(|index| self.ray(index as f64 / count as f64)));
        let mut pending = VecDeque::from_iter(first.windows(steps + 1).step_by(steps).map(<[Ray]>::to_vec));
        let (mut rays, mut segments) = (vec![first[0]], SEGMENTS.0);
        while let Some(segment) = pending.pop_front() {
            let width = segment[steps].position - segment[0].position;
            if segments < SEGMENTS.1 && width > NARROWEST && self.is_coarse(&segment) {
                let halve = |pair: &[Ray]| [self.ray(pair[0].position.midpoint(pair[1].position)), pair[1]];
                let finer =
                    Vec::from_iter([segment[0]].into_iter().chain(segment.windows(2).flat_map(halve)));
                pending.extend([finer[..=steps].to_vec(), finer[steps..].to_vec()]);
                segments += 1;
            } else {
                rays.extend(&segment[1..]);
            }
        }
        rays.sort_by(|a, b| a.position.total_cmp(&b.position));
        rays
    }
}

/// Tabulates the rays of one wavelength.
fn limb_rays(medium: &Medium, nm: f64) -> Vec<LimbRay> {
    let limb_ray = |ray: Ray| {
        let [position, bend, depth] = [ray.position, ray.bend, ray.depth].map(|value| value as f32);
        LimbRay { position, bend, depth, max_bend: bend, min_bend: bend }
    };
    let mut table = Vec::from_iter(Layers::new(medium, nm).rays().into_iter().map(limb_ray));
    for low in 0..table.len() - 1 {
        let high = table.len() - 2 - low;
        table[high].max_bend = table[high].max_bend.max(table[high + 1].max_bend);
        table[low + 1].min_bend = table[low + 1].min_bend.min(table[low].min_bend);
    }
    table
}

/// Tabulates the rays through the limb of `body` at `wavelengths`.
pub fn refraction_table(body: &Body, wavelengths: &[f64]) -> Result<RefractionTable> {
    let medium = Medium::sampled(body, 0.0, if body.atmosphere.is_some() { LEVELS } else { 2 });
    let traced = if medium.thickness > 0.0 { wavelengths } else { &[] };
    let tables: Vec<Vec<LimbRay>> = traced.par_iter().map(|&nm| limb_rays(&medium, nm)).collect();
    let mut starts = vec![0];
    tables.iter().for_each(|table| starts.push(starts[starts.len() - 1] + table.len() as u32));
    let (top, bands) = (medium.top() as f32, medium.bands(wavelengths)?.into());
    Ok(RefractionTable { top, bands, starts: starts.into(), limb_rays: tables.concat().into() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::air::{FlightEnd, OPAQUE};
    use crate::kernels::gather::depth_at;
    use crate::methods::optics::{COARSE, FINE};
    use crate::{Density, Refraction, Spectrum};

    #[test]
    fn a_ray_that_grazes_the_sea_bends_66_arcminutes() {
        let earth = Body::named("earth").unwrap();
        assert!((Medium::new(&earth, 0.0).optics(550.0).refractivity[0] - 2.778e-4).abs() < 5e-8);
        let minutes = 60.0 * refraction_table(&earth, &[550.0]).unwrap().limb_rays[0].bend.to_degrees();
        assert!((minutes - 66.0).abs() < 0.15, "{minutes}");
    }

    #[test]
    fn rays_that_are_nearly_trapped_bend_as_far_as_they_should() {
        let mut body = Body { radius: 6000.0, ..Body::named("earth").unwrap() };
        let (refractivity, density) = (Spectrum::Constant(3e-3), Density::Exponential(6.0));
        let air = body.atmosphere.as_mut().unwrap();
        (air.refraction, air.constituents) = (Some(Refraction { refractivity, density }), Vec::new());
        let refraction_table = refraction_table(&body, &[550.0]).unwrap();
        let span = f64::from(refraction_table.bands[0].span);

        let excess = |height: f64| 3e-3 * (-height / 6.0).exp();
        let lift = |height: f64| height + (6000.0 + height) * excess(height);
        // Rays that turn from 3 km to 100 m above the height at which they would circle the body.
        for lowest in [9.6, 7.6, 6.9, 6.7] {
            let integrand = |t: f64| {
                let (height, impact) = (lowest + (100.0 - lowest) * t * t, 6000.0 + lift(lowest));
                let root = ((6000.0 + lift(height)).powi(2) - impact * impact).sqrt();
                4.0 * (100.0 - lowest) * t * impact * excess(height) / (6.0 * (1.0 + excess(height)) * root)
            };
            let exact =
                (0..4000).map(|step| integrand((f64::from(step) + 0.5) / 4000.0)).sum::<f64>() / 4000.0;
            let position = (1.0 - ((100.0 - lift(lowest)) / span).sqrt()).sqrt() as f32;
            let above = refraction_table.limb_rays.partition_point(|limb_ray| limb_ray.position < position);
            let (low, high) = (refraction_table.limb_rays[above - 1], refraction_table.limb_rays[above]);
            let bend = low.bend.lerp(high.bend, (position - low.position) / (high.position - low.position));
            assert!((f64::from(bend) / exact - 1.0).abs() < 2e-3, "from {lowest} km: {bend}, not {exact}");
        }
    }

    #[test]
    fn no_step_passes_over_a_thin_layer() {
        let body = Body::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/layered.toml")).unwrap();
        let (air, refraction_table) =
            (Medium::new(&body, 0.0).air(&[600.0], COARSE), refraction_table(&body, &[600.0]).unwrap());
        for limb_ray in refraction_table.limb_rays.iter().filter(|limb_ray| limb_ray.position > 0.015) {
            let flight = air.propagate(
                0,
                air.entering(depth_at(refraction_table.bands[0].span, limb_ray.position)),
                OPAQUE,
            );
            assert!(
                (flight.depth - limb_ray.depth).abs() < 0.03 * limb_ray.depth + 2e-3,
                "{flight:?} {limb_ray:?}"
            );
        }
    }

    #[test]
    fn stepped_rays_match_the_integrals() {
        for name in ["earth", "mars"] {
            let body = Body::named(name).unwrap();
            let (air, refraction_table) =
                (Medium::new(&body, 0.0).air(&[550.0], FINE), refraction_table(&body, &[550.0]).unwrap());
            for limb_ray in refraction_table.limb_rays.iter().filter(|limb_ray| limb_ray.position > 0.015) {
                let flight = air.propagate(
                    0,
                    air.entering(depth_at(refraction_table.bands[0].span, limb_ray.position)),
                    OPAQUE,
                );
                let bend = -flight.ray.direction.y.asin();
                assert_eq!(flight.end, FlightEnd::Space, "{name}: {limb_ray:?}");
                assert!(
                    (bend - limb_ray.bend).abs() < 0.01 * limb_ray.bend + 1e-6,
                    "{name}: {bend} {limb_ray:?}"
                );
                assert!(
                    (flight.depth - limb_ray.depth).abs() < 1e-3 * limb_ray.depth + 2e-4,
                    "{name}: {flight:?} {limb_ray:?}"
                );
            }
        }
    }
}
