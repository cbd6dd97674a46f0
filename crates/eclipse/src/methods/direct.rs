//! Tabulates the direct beam: the unscattered starlight inside the atmosphere.

use std::f32::consts::FRAC_PI_2;

use glam::{FloatExt, Vec3, Vec4};
use rayon::prelude::*;

use super::optics::Medium;
use crate::error::Result;
use crate::kernels::air::{Air, FlightEnd, LEVELS, OPAQUE, Ray};
use crate::kernels::direct::{DIRECTIONS, DirectLight, HEIGHTS};

/// Tabulates the light of `medium`'s star in `air`, which holds the tables for `wavelengths`.
pub fn direct_light(medium: &Medium, air: &Air, wavelengths: &[f64]) -> Result<DirectLight> {
    let band = |band: u32| {
        let levels = tabulated_levels(air, band, HEIGHTS);
        (positions(&levels), Vec::from_iter(levels.iter().flat_map(|&level| rays(air, band, level))))
    };
    let (positions, rays): (Vec<_>, Vec<_>) = (0..wavelengths.len() as u32).into_par_iter().map(band).unzip();
    let star = &medium.body.star;
    Ok(DirectLight {
        versine: star.versine(star.distance) as f32,
        inverse_distance: star.distance.recip() as f32,
        bands: medium.bands(wavelengths)?.into(),
        positions: positions.concat().into(),
        rays: rays.concat().into(),
    })
}

/// The ray that leaves `height` in the plane z = 0, where +y is up, at the elevation with the given `sine`.
pub fn leaving(air: &Air, band: u32, height: f32, sine: f32) -> Ray {
    let level = band * LEVELS + air.level_position(height).round() as u32;
    let w = (air.radius + height) * (1.0 + air.levels[level as usize].x);
    let cosine = (1.0 - sine * sine).max(0.0).sqrt();
    let (direction, outward) = (Vec3::new(cosine, sine, 0.0), Vec3::new(-sine, cosine, 0.0));
    Ray { height, direction, outward, along: w * sine, impact: w * cosine }
}

/// The fractional index of each level of the atmosphere among the tabulated `levels`.
pub fn positions(levels: &[u32]) -> Vec<f32> {
    let between = |(pair, row): (&[u32], u32)| {
        let (low, high) = (pair[0], pair[1]);
        (low..high).map(move |level| row as f32 + (level - low) as f32 / (high - low) as f32)
    };
    levels.windows(2).zip(0..).flat_map(between).chain([(levels.len() - 1) as f32]).collect()
}

/// Chooses the levels for a table of light with this many `rows`, from the ground to the top. They are closer together
/// near the ground and inside layers, where the light is far from linear in the height.
pub fn tabulated_levels(air: &Air, band: u32, rows: u32) -> Vec<u32> {
    let last = LEVELS - 1;
    let faint = 0.1 / (air.radius * air.thickness).sqrt();
    let log = |level: u32| (air.levels[(band * LEVELS + level) as usize].z + faint).ln();
    let changes = Vec::from_iter((0..last).map(|level| (log(level + 1) - log(level)).abs()));
    let scale = 0.5 / changes.iter().sum::<f32>().max(8.0);
    let mut measures = vec![0.0];
    let mut changed = 0.0;
    for (level, change) in (1..).zip(changes) {
        let height = level as f32 / last as f32;
        changed += scale * change;
        measures.push(changed + 0.5 * height.lerp(height.sqrt(), 0.3));
    }
    let mut levels: Vec<u32> = Vec::new();
    for row in 0..rows {
        let wanted = measures[last as usize] * (row as f32 / (rows - 1) as f32);
        let level = measures.partition_point(|&measure| measure < wanted) as u32;
        let least = levels.last().map_or(0, |below| below + 1);
        levels.push(level.clamp(least, last - (rows - 1 - row)));
    }
    levels
}

/// The rays that are traced to space from `level`.
fn rays(air: &Air, band: u32, level: u32) -> Vec<Vec4> {
    let height = |level: u32| air.thickness * level as f32 / (LEVELS - 1) as f32;
    let lift = |level: u32| {
        height(level) + (air.radius + height(level)) * air.levels[(band * LEVELS + level) as usize].x
    };
    let drop = lift(level) - (0..=level).map(lift).fold(f32::MAX, f32::min);
    let horizon = -2.0 * (0.4995 * drop / (air.radius + lift(level))).sqrt().asin();
    // Directions are evenly spaced within this angle of the horizon, and geometrically beyond.
    let near = 0.1 * (air.thickness / air.radius).sqrt().min(1.0);
    let range = ((FRAC_PI_2 - horizon) / near).asinh();
    let trace = |index: u32| {
        let sine = (horizon + near * (range * index as f32 / (DIRECTIONS - 1) as f32).sinh()).sin();
        let flight = air.propagate(band, leaving(air, band, height(level), sine), OPAQUE);
        let depth = if flight.end == FlightEnd::Space { flight.depth } else { OPAQUE };
        Vec4::new(flight.ray.direction.y, sine, (depth + 1e-6).ln(), 0.0)
    };
    let mut rays = Vec::from_iter((0..DIRECTIONS).map(trace));
    // The kernel's binary search needs increasing values, which caustics and terminated rays would break.
    for index in (0..rays.len() - 1).rev() {
        let above = rays[index + 1];
        rays[index].x = rays[index].x.min(above.x - 0.5 * (above.y - rays[index].y) - 1e-7);
    }
    rays
}
