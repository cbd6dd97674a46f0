//! Surface-crossing tallies: the sums of the photons' weights where they cross the screens.
//!
//! Sums are 64-bit fixed-point integers, so they are exact in any order. A photon of full weight is 2³⁰ units, so
//! even on a GPU with no 64-bit atomics most additions are a single one. Weights are rounded stochastically, so the faintest still count.

use std::sync::atomic::AtomicU64;

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Spec, SyncCell, Table, add_with_carry, kernel};
use raywarp_sampling::angles::angle_of;

use super::KERNELS;
use super::star::{Band, Visible};

/// The length of a *run*: the photons that one thread tallies on one screen. They are neighbours in height, so near the
/// body they fall in one cell, and are summed before the atomic addition.
pub const RUN: u32 = 64;
/// The number of copies of each counter, over which threads spread their additions.
pub const COUNTER_COPIES: u32 = 256;
/// The number of counters.
pub const COUNTERS: u32 = 7;
/// The least cosine of the angle at which a ray crosses a screen. Smaller ones are clamped to it, which keeps weights
/// finite.
const GRAZING: f32 = 1e-3;

/// What is counted besides the light in the cells.
#[derive(Clone, Copy)]
pub enum Counter {
    /// The photons that were emitted.
    Photons,
    /// The photons whose unscattered light left the atmosphere.
    Crossed,
    /// The cells that their unscattered light crossed.
    Cells,
    /// The units of light that entered the air.
    Entered,
    /// The units of light that left the atmosphere.
    Escaped,
    /// The units of light that met the ground.
    Grounded,
    /// The units of light that the atmosphere absorbed.
    Absorbed,
}

/// Adds to one of `sums`.
#[inline]
pub fn add(sums: &[AtomicU64], index: u32, amount: u64) {
    assert!(
        amount == 0 || !add_with_carry(&sums[index as usize], amount),
        "a sum of photons is past 64 bits"
    );
}

/// Adds to a counter.
#[inline]
pub fn count(counters: &[AtomicU64], thread: u32, counter: Counter, amount: u64) {
    add(counters, counter as u32 * COUNTER_COPIES + thread % COUNTER_COPIES, amount);
}

/// Rounds `weight` stochastically, using the uniform number `dither`.
#[inline]
pub fn units(weight: f32, dither: f32) -> u64 {
    weight as u64 + u64::from(dither < weight.fract())
}

/// Light that leaves the air.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Exit {
    /// The point at which it leaves the atmosphere.
    pub position: Vec3,
    /// Its weight, in fixed-point units.
    pub weight: f32,
    /// Its direction.
    pub direction: Vec3,
    /// A uniform number for rounding the weight.
    pub dither: f32,
}

/// A surface that is cut into rings round the shadow's axis.
#[derive(Clone, Copy, Data, Debug)]
pub struct Screen {
    /// A plane's distance behind the body's centre, or a sphere's radius.
    pub distance: f32,
    /// The offset, or on a sphere the separation of star and body, at which the first ring starts.
    pub start: f32,
    /// The number of rings in a unit of that coordinate.
    pub density: f32,
}

/// The surfaces on which photons are tallied.
#[derive(Bindings)]
pub struct Detector {
    /// Whether the screens are spheres round the body, and not planes across the axis.
    pub spherical: Spec<bool>,
    /// The inverse of the star's distance.
    pub inverse_distance: f32,
    /// The number of rings of each screen.
    pub rows: u32,
    /// The screens.
    pub screens: Table<Screen>,
}

impl Detector {
    /// The coordinate at which `exit` crosses a screen, and the secant of its angle to the screen's normal. Both are 0
    /// if it misses.
    #[inline]
    fn crossing(&self, distance: f32, exit: Exit) -> Vec2 {
        let Exit { position, direction, .. } = exit;
        let outwards = position.dot(direction);
        if self.spherical.0 {
            let root =
                (outwards * outwards + (distance * distance - position.length_squared()).max(0.0)).sqrt();
            let point = position + direction * (root - outwards);
            let across = Vec2::new(point.y, point.z).length();
            let separation =
                angle_of(Vec2::new(point.x + distance * distance * self.inverse_distance, across));
            return Vec2::new(separation, 1.0 / (root / distance).max(GRAZING));
        }
        let (start, slope) = (Vec2::new(position.y, position.z), Vec2::new(direction.y, direction.z));
        let ahead = distance - position.x;
        if ahead < 0.0 && direction.x > 0.0 {
            // The plane cuts the air, so the light counts where it leaves it, as in `Screens::views`.
            Vec2::new(start.length(), position.x / outwards.max(GRAZING * position.x))
        } else if ahead * direction.x > 0.0 {
            let secant = 1.0 / direction.x.abs();
            Vec2::new((start + slope * (ahead.abs() * secant)).length(), secant.min(1.0 / GRAZING))
        } else {
            Vec2::ZERO
        }
    }
}

/// Adds photons to `sums`, which is indexed by stream, row and screen. Each stream has `runs` runs of `exits`.
///
/// Neighbouring threads take one run to neighbouring screens, so they read the same photon and write side by side.
#[kernel]
pub fn deposit(
    thread: u32,
    detector: &Detector,
    runs: u32,
    exits: &[[Exit; 2]],
    sums: &[AtomicU64],
    counters: &[AtomicU64],
) {
    let columns = detector.screens.len() as u32;
    let (run, column) = (thread / columns, thread % columns);
    let (screen, first) = (detector.screens[column as usize], run / runs * detector.rows * columns + column);
    let (mut row, mut pending, mut cells) = (0, 0_u64, 0_u32);
    #[allow(clippy::needless_range_loop)]
    for kind in 0..2 {
        for photon in run * RUN..(run + 1) * RUN {
            let exit = exits[photon as usize][kind];
            if exit.weight <= 0.0 {
                continue;
            }
            let crossing = detector.crossing(screen.distance, exit);
            let position = (crossing.x - screen.start) * screen.density;
            if crossing.y > 0.0 && position >= 0.0 && position < detector.rows as f32 {
                if position as u32 != row {
                    add(sums, first + row * columns, pending);
                    (row, pending) = (position as u32, 0);
                }
                pending += units(exit.weight * crossing.y, exit.dither);
                cells += u32::from(kind == 0);
            }
        }
    }
    add(sums, first + row * columns, pending);
    count(counters, thread, Counter::Cells, u64::from(cells));
}

/// Computes the fraction of the unshadowed light and its standard error, for each band from `first_band` on and each
/// cell, and clears the sums. The fraction is the light of the open `sky`, plus the mean of the band's `batches`
/// streams of `photons` each.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn resolve(
    thread: u32,
    batches: u32,
    photons: f32,
    first_band: u32,
    bands: &[Band],
    sky: &[Visible],
    scales: &[f32],
    sums: &[SyncCell<u64>],
    estimate: &mut Vec2,
) {
    let cells = scales.len() as u32;
    let (band, cell) = (thread / cells, thread % cells);
    // Welford's recurrence gives the mean and the variance of the batches.
    let (mut mean, mut squares) = (0.0, 0.0);
    for batch in 0..batches {
        let sum = &sums[((band * batches + batch) * cells + cell) as usize];
        let value = (sum.get() >> 32) as u32 as f32 + sum.get() as u32 as f32 * (1.0 / 4_294_967_296.0);
        sum.set(0);
        let change = value - mean;
        mean += change / (batch + 1) as f32;
        squares += change * (value - mean);
    }
    let error = (squares.max(0.0) / (batches * (batches - 1)) as f32).sqrt();
    let open = bands[(first_band + band) as usize].light(sky[cell as usize]);
    *estimate =
        Vec2::new(open, 0.0) + Vec2::new(mean, error) * (4_294_967_296.0 / photons * scales[cell as usize]);
}
