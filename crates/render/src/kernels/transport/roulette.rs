//! Russian roulette: ending weak paths at random, and strengthening the rest to match.

use raywarp_kernel::Data;
use raywarp_scene::{self as scene, Settings};

/// From this many vertices on even a path that loses nothing can end, so that all do.
const LONG_PATH: u32 = 256;
/// The chance of reaching a later vertex falls as this power of its number. The weights of the survivors then grow only
/// as that power. Under a constant chance they would grow exponentially, and their variance could be infinite.
const LONG_PATH_DECAY: f32 = 3.0;

/// A rule for a path's survival probability.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Roulette {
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
            // Ending a path adds more variance than the time saved makes up for, until its throughput is below about
            // 1 / 3.5. An earlier start would strengthen the fireflies of caustics.
            scene::Roulette::Auto | scene::Roulette::Plain => Self { start: 3, scale: 3.5, most: 1.0 },
            scene::Roulette::Mitsuba => Self { start: settings.rr_depth, scale: 1.0, most: 0.95 },
        }
    }

    /// The chance of going on from vertex number `vertex` on a surface, for a path whose `chance` was learned.
    #[inline]
    pub fn limit(vertex: u32, chance: f32) -> f32 {
        if vertex >= LONG_PATH { chance.min(1.0 - LONG_PATH_DECAY / vertex as f32) } else { chance }
    }

    /// The chance of going on from vertex number `vertex`, counting from 1, for a path of this `strength`.
    ///
    /// In a medium, `longest_walk` is the number of vertices that it may take to get out. Until then only a weak path ends.
    #[inline]
    pub fn survival(&self, vertex: u32, strength: f32, longest_walk: Option<u32>) -> f32 {
        let (most, long) = longest_walk.map_or((self.most, LONG_PATH), |walk| (1.0, walk.max(LONG_PATH)));
        if vertex >= long {
            return (strength * self.scale).min(most).min(1.0 - LONG_PATH_DECAY / vertex as f32);
        }
        if vertex < self.start && strength > 0.0 { 1.0 } else { (strength * self.scale).min(most) }
    }
}
