//! The renderer's entry points: which thread traces which paths, and the order of their [steps](super::path).
//!
//! A CPU thread keeps to one pixel. GPU threads take paths from a shared counter, so that a warp stays full
//! to the end of a batch; a second kernel then adds the paths up in a fixed order.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use glam::{UVec2, Vec3};
use raywarp_kernel::{Data, kernel};

use super::KERNELS;
use super::film::{Layout, Sum};
use super::path::{Path, Shadow, World};

/// The words that [`trace_batch`] writes for a path: its radiance, and its number of rays.
pub const PATH_WORDS: usize = 4;

/// The number of no path.
const NONE: u32 = u32::MAX;

/// The work of one launch: the same samples of a run of pixels. Its paths are numbered pixel by pixel.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Batch {
    /// The first pixel's position in the [`Layout`].
    pub first_pixel: u32,
    /// The number of pixels.
    pub pixels: u32,
    /// The first sample's number.
    pub first_sample: u32,
    /// The number of samples.
    pub samples: u32,
    /// Always 0, for [`Sum::add`].
    pub zero: u32,
}

/// Where a thread gets its paths, and leaves their values.
trait Work {
    /// Claims a path: a number that tells it from the one before, its pixel and its sample number.
    fn claim(&mut self) -> Option<(u32, UVec2, u32)>;

    fn deliver(&mut self, path: u32, radiance: Vec3, rays: u32);
}

/// Traces paths until there are no more.
///
/// There is one loop, of one bounce a turn, so that a thread whose path ends starts the next without waiting
/// for the longest path of its warp. A turn traces the last turn's shadow ray along with the new ray, even
/// when the shadow ray is the end of one path and the new ray the start of another.
#[inline(always)]
fn trace(world: &World, work: &mut impl Work) {
    let Some((mut current, pixel, sample)) = work.claim() else { return };
    let mut path = Path::start(world, pixel, sample);
    let (mut previous, mut rays) = (current, 0);
    let mut shadow: Option<Shadow> = None;
    loop {
        let (is_lit, hit) = world.geometry.trace_both(shadow.map(|shadow| shadow.ray), &path.ray);
        if let Some(shadow) = shadow.filter(|_| is_lit) {
            path.illuminate(world, &shadow);
        }
        if previous != current {
            work.deliver(previous, path.take_radiance(), rays);
            if current == NONE {
                return;
            }
            (previous, rays) = (current, 0);
        }
        let step = path.shade(world, hit);
        shadow = step.shadow;
        rays += 1 + u32::from(shadow.is_some());
        if !step.continues {
            let (next, pixel, sample) = work.claim().unwrap_or((NONE, UVec2::ZERO, 0));
            path.replace(Path::start(world, pixel, sample));
            current = next;
            if current == NONE {
                path.ray.t_max = 0.0;
            }
        }
    }
}

/// The samples of one lane of one pixel.
struct OwnSamples<'a> {
    pixel: UVec2,
    batch: Batch,
    /// The next sample, counted from the batch's first.
    next: u32,
    lanes: u32,
    sum: &'a mut Sum,
}

impl Work for OwnSamples<'_> {
    #[inline]
    fn claim(&mut self) -> Option<(u32, UVec2, u32)> {
        let next = self.next;
        self.next = next.saturating_add(self.lanes);
        (next < self.batch.samples).then(|| (next, self.pixel, self.batch.first_sample + next))
    }

    #[inline]
    fn deliver(&mut self, _: u32, radiance: Vec3, rays: u32) {
        self.sum.add(radiance, rays, self.batch.zero);
    }
}

/// Adds to each sum its samples of a batch that covers every pixel.
#[kernel]
pub fn trace_pixels(thread: u32, world: &World, layout: &Layout, batch: Batch, sum: &mut Sum) {
    let (pixel, next) =
        (layout.pixel(thread / layout.lanes), layout.samples_before(thread, batch.first_sample));
    trace(world, &mut OwnSamples { pixel, batch, next, lanes: layout.lanes, sum });
}

/// The paths of a batch that no thread has claimed yet.
struct SharedPaths<'a> {
    layout: &'a Layout,
    batch: Batch,
    claimed: &'a AtomicU32,
    values: &'a [AtomicU32],
}

impl Work for SharedPaths<'_> {
    fn claim(&mut self) -> Option<(u32, UVec2, u32)> {
        let (path, batch) = (self.claimed.fetch_add(1, Relaxed), self.batch);
        let (pixel, sample) = (path / batch.samples, path % batch.samples);
        (pixel < batch.pixels)
            .then(|| (path, self.layout.pixel(batch.first_pixel + pixel), batch.first_sample + sample))
    }

    fn deliver(&mut self, path: u32, radiance: Vec3, rays: u32) {
        let value = &self.values[path as usize * PATH_WORDS..][..PATH_WORDS];
        value[0].store(radiance.x.to_bits(), Relaxed);
        value[1].store(radiance.y.to_bits(), Relaxed);
        value[2].store(radiance.z.to_bits(), Relaxed);
        value[3].store(rays, Relaxed);
    }
}

/// Traces a batch with any number of threads, and writes the value of each path. `claimed` starts at 0.
#[kernel]
pub fn trace_batch(
    _: u32,
    world: &World,
    layout: &Layout,
    batch: Batch,
    claimed: &[AtomicU32],
    values: &[AtomicU32],
) {
    trace(world, &mut SharedPaths { layout, batch, claimed: &claimed[0], values });
}

/// Adds the values of a traced batch to the sums of its pixels, and sets `claimed` back to 0.
#[kernel]
pub fn add_batch(
    thread: u32,
    layout: &Layout,
    batch: Batch,
    claimed: &[AtomicU32],
    values: &[u32],
    sum: &mut Sum,
) {
    if thread == 0 {
        claimed[0].store(0, Relaxed);
    }
    let pixel = (thread / layout.lanes).wrapping_sub(batch.first_pixel);
    if pixel >= batch.pixels {
        return;
    }
    let (mut total, mut sample) = (*sum, layout.samples_before(thread, batch.first_sample));
    while sample < batch.samples {
        let value = &values[(pixel * batch.samples + sample) as usize * PATH_WORDS..][..PATH_WORDS];
        let radiance =
            Vec3::new(f32::from_bits(value[0]), f32::from_bits(value[1]), f32::from_bits(value[2]));
        total.add(radiance, value[3], batch.zero);
        sample += layout.lanes;
    }
    *sum = total;
}
