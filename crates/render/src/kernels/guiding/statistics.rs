//! The sums that a training pass keeps for each [cell](super::grid).
//!
//! A *moment* here is the square of the light that a ray found, with the rest of its path, relative to the brightness of the path's tile. The sums are
//! 64-bit fixed-point integers, so they do not depend on the order of the threads.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Choices;
use super::focal::REGIONS;
use super::grid::STRATA;
use crate::kernels::light::NONE;

/// The number of vertices.
pub(crate) const VERTICES: usize = 0;
/// The squares of the weights with which paths came to them.
pub(crate) const ARRIVING: usize = 1;
/// The number of paths that went on.
pub(crate) const PATHS: usize = 2;
/// The squares of the weights that those would have had with no guided directions.
pub(crate) const LEAVING: usize = 3;
/// The moments of all that those found.
pub(crate) const BEYOND: usize = 4;
/// The rays that they took to find it, without shadow rays.
pub(crate) const COST: usize = 5;
/// The first of the moments beyond the vertices by what drew the direction: each region, and then the BSDF.
pub(crate) const DIRECTIONS: usize = 6;
/// The first of the moments of the shadow rays by what drew them: each region, and then each stratum.
pub(crate) const SHADOW_RAYS: usize = DIRECTIONS + REGIONS + 1;
/// The number of sums that a cell has.
pub(crate) const SUMS: usize = SHADOW_RAYS + REGIONS + STRATA;

/// The integer that stands for 1.
pub(crate) const ONE: f32 = 65_536.0;

/// What a path did at one vertex, and what the two rays from there found.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    /// The cell, or [`NONE`] if there is nothing to learn here.
    cell: u32,
    /// See [`Choices::direction`] and [`Choices::light`]. The first is in the low byte.
    techniques: u32,
    /// See [`Choices::sensitivity`].
    sensitivity: f32,
    arriving: f32,
    leaving: f32,
    /// The light that the shadow ray found.
    pub sampled: f32,
    /// The light that the next ray hit.
    pub hit: f32,
}

/// Totals over the later vertices of a path.
#[derive(Default)]
pub(crate) struct Beyond {
    light: f32,
    cost: f32,
}

impl Visit {
    pub const NONE: Self = Self {
        cell: NONE,
        techniques: 0,
        sensitivity: 0.0,
        arriving: 0.0,
        leaving: 0.0,
        sampled: 0.0,
        hit: 0.0,
    };

    /// The visit of a path that had these weights before and after the vertex. The second is 0 if it ended there.
    #[inline]
    pub fn new(choices: &Choices, arriving: f32, leaving: f32) -> Self {
        Self {
            cell: choices.cell,
            techniques: choices.direction | choices.light << 8,
            sensitivity: choices.sensitivity,
            arriving,
            leaving: leaving * choices.density_ratio,
            ..Self::NONE
        }
    }

    /// Adds the visit to its cell's `sums`, and then to what lies `beyond` the vertex before. Visits come last first.
    #[inline(always)]
    pub fn add_to(&self, sums: &[AtomicU64], beyond: &mut Beyond) {
        (beyond.light, beyond.cost) = (beyond.light + self.hit, beyond.cost + 1.0);
        if self.cell != NONE {
            let first = self.cell as usize * SUMS;
            add(sums, first + VERTICES, 1.0);
            add(sums, first + ARRIVING, self.arriving * self.arriving);
            add(sums, first + SHADOW_RAYS + (self.techniques >> 8) as usize, self.sampled * self.sampled);
            if self.leaving > 0.0 {
                let moment = beyond.light * beyond.light;
                add(sums, first + PATHS, 1.0);
                add(sums, first + LEAVING, self.leaving * self.leaving);
                add(sums, first + BEYOND, moment);
                add(sums, first + COST, beyond.cost);
                add(sums, first + DIRECTIONS + (self.techniques & 255) as usize, moment * self.sensitivity);
            }
        }
        beyond.light += self.sampled;
    }
}

/// Adds `value` to the sum at position `sum`. The conversion saturates, so a value counts as 65,536 at most.
#[inline]
fn add(sums: &[AtomicU64], sum: usize, value: f32) {
    let term = (value * ONE) as u32;
    if term != 0 {
        sums[sum].fetch_add(u64::from(term), Ordering::Relaxed);
    }
}
