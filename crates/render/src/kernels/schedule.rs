//! The renderer's entry points: which thread traces which paths, and the order of their [steps](super::path).
//!
//! Threads take paths from a shared counter, so that the lanes of a warp stay full to the end of a batch. A
//! [second kernel](super::film::add_pass) then adds the paths up in a fixed order.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use raywarp_kernel::{Data, Spec, kernel};

use super::KERNELS;
use super::film::{Layout, PATH_WORDS, Pass};
use super::path::{Path, Shadow, World};

/// The words between the counters of two teams, which keep each in a cache line of its own.
pub const COUNTER_WORDS: usize = 32;

/// The number of no path.
const NONE: u32 = u32::MAX;

/// The work of one launch: a run of the paths of a pass.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Batch {
    /// What it is part of.
    pub pass: Pass,
    /// The number of the first path.
    pub start: u32,
    /// The number after that of the last.
    pub end: u32,
    /// The consecutive paths that a team traces. A team is the threads that share a counter.
    pub team_paths: u32,
}

/// The paths of one team.
struct Queue<'a> {
    claimed: &'a AtomicU32,
    first: u32,
    end: u32,
}

impl Queue<'_> {
    /// The number and the start of a path that no thread has yet. With none left, that is [`NONE`] and a path
    /// whose ray has no length.
    #[inline(always)]
    fn claim(&self, world: &World, layout: &Layout, batch: Batch) -> (u32, Path) {
        let number = (self.first + self.claimed.fetch_add(1, Relaxed)).min(self.end);
        let (position, sample) = (number / batch.pass.samples, number % batch.pass.samples);
        let cell = layout.cell(position.min(layout.cells.len() as u32 - 1));
        let mut path = Path::start(world, cell, batch.pass.first_sample + sample);
        if number == self.end {
            path.ray.t_max = 0.0;
        }
        (if number == self.end { NONE } else { number }, path)
    }
}

/// Traces a batch, and writes the value of each path. The counters in `claimed` start at 0. With no
/// `team_threads` all threads are one team.
///
/// There is one loop, of one bounce a turn, so that a thread whose path ends starts the next without waiting
/// for the longest path of its warp. A turn traces the last turn's shadow ray along with the new ray, even
/// when the shadow ray is the end of one path and the new ray the start of another.
#[kernel]
pub fn trace_batch(
    thread: u32,
    world: &World,
    layout: &Layout,
    batch: Batch,
    team_threads: Spec<Option<u32>>,
    claimed: &[AtomicU32],
    values: &[AtomicU32],
) {
    let team = team_threads.0.map_or(0, |threads| thread / threads);
    let first = batch.start + team * batch.team_paths;
    let end = (first + batch.team_paths).min(batch.end);
    let queue = Queue { claimed: &claimed[team as usize * COUNTER_WORDS], first, end };
    let (mut current, mut path) = queue.claim(world, layout, batch);
    if current == NONE {
        return;
    }
    let (mut previous, mut rays) = (current, 0);
    let mut shadow: Option<Shadow> = None;
    loop {
        let (blocker, hit) = world.geometry.trace_both(shadow.map(|shadow| shadow.ray), &path.ray);
        if let Some(shadow) = shadow {
            path.illuminate(world, &shadow, blocker);
        }
        if previous != current {
            let (value, radiance) =
                (&values[previous as usize * PATH_WORDS..][..PATH_WORDS], path.take_radiance());
            value[0].store(radiance.x.to_bits(), Relaxed);
            value[1].store(radiance.y.to_bits(), Relaxed);
            value[2].store(radiance.z.to_bits(), Relaxed);
            value[3].store(rays << 8 | batch.pass.stamp, Relaxed);
            if current == NONE {
                return;
            }
            (previous, rays) = (current, 0);
        }
        let step = path.shade(world, hit);
        shadow = step.shadow;
        rays += 1 + u32::from(shadow.is_some());
        if !step.continues {
            let (number, next) = queue.claim(world, layout, batch);
            path.replace(next);
            current = number;
        }
    }
}
