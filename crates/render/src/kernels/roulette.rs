//! Russian roulette: ending weak paths at random, and strengthening the rest to match.

use raywarp_kernel::Data;
use raywarp_scene::{self as scene, Settings};

/// From this many vertices on even a path that loses nothing can end, so that all do. A lower limit would make
/// dense, white media very noisy.
const LONG_PATH: u32 = 64;
const LONG_PATH_SURVIVAL: f32 = 0.99;

/// A rule for a path's chance of going on.
#[derive(Clone, Copy, Data, Debug)]
pub(super) struct Roulette {
    /// The first vertex at which it is played.
    start: u32,
    /// One over the throughput below which a path may end.
    scale: f32,
    /// The highest chance.
    most: f32,
}

impl Roulette {
    pub fn new(settings: &Settings) -> Self {
        match settings.roulette {
            // Ending a path saves less than a ray's worth of noise until it is about this weak. An earlier start
            // would strengthen the fireflies of caustics.
            scene::Roulette::Auto | scene::Roulette::Plain => Self { start: 3, scale: 3.5, most: 1.0 },
            scene::Roulette::Mitsuba => Self { start: settings.rr_depth, scale: 1.0, most: 0.95 },
        }
    }

    /// The chance of going on from vertex number `vertex`, counting from 1, for a path of this `strength`.
    #[inline]
    pub fn survival(&self, vertex: u32, strength: f32) -> f32 {
        let most = if vertex < LONG_PATH { self.most } else { self.most.min(LONG_PATH_SURVIVAL) };
        if vertex < self.start && strength > 0.0 { 1.0 } else { (strength * self.scale).min(most) }
    }
}
