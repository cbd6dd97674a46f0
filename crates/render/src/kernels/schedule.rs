//! The renderer's entry point: the order in which a thread runs the steps of [`path`](super::path).

use raywarp_kernel::{Data, kernel};

use super::KERNELS;
use super::film::{Layout, Sum};
use super::path::{Path, World};

/// The work of one launch.
#[derive(Clone, Copy, Data, Debug)]
pub struct Pass {
    /// The pixel and lane of each thread.
    pub layout: Layout,
    /// The first sample number.
    pub start: u32,
    /// The sample number after the last.
    pub end: u32,
    /// Always 0, for [`Sum::add`].
    pub zero: u32,
}

/// Adds the samples of `pass` that belong to `thread` to its sum.
///
/// There is one loop, of one bounce a turn, so that a thread whose path ends starts its next sample
/// without waiting for the longest path of its warp.
#[kernel]
pub fn trace_paths(thread: u32, world: &World, pass: Pass, sum: &mut Sum) {
    let layout = pass.layout;
    let pixel = layout.offset + layout.pixel(thread);
    let mut next = layout.samples_below(thread, pass.start);
    let end = layout.samples_below(thread, pass.end);
    if next == end {
        return;
    }
    let mut path = Path::start(world, pixel, layout.sample(thread, next));
    let mut rays = 0;
    loop {
        let hit = world.geometry.trace(&path.ray, false);
        rays += 1;
        let step = path.shade(world, hit);
        if let Some(shadow) = step.shadow {
            rays += 1;
            if world.geometry.trace(&shadow.ray, true).is_none() {
                path.illuminate(world, &shadow);
            }
        }
        if !step.continues {
            sum.add(path.finish(), rays, pass.zero);
            next += 1;
            if next == end {
                return;
            }
            path = Path::start(world, pixel, layout.sample(thread, next));
            rays = 0;
        }
    }
}
