//! Sizes and launches the passes over the image, for the CPU and for a GPU.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use raywarp_kernel::Buffer;
use raywarp_runtime::{Device, Launch, Pacer};
use raywarp_scene::Crop;

use crate::kernels::path::World;
use crate::kernels::schedule::{Batch, PATH_WORDS, add_batch, trace_batch, trace_pixels};
use crate::{Error, Film};

/// How one kind of device gives every pixel more samples.
pub(crate) trait Passes: Send {
    /// Compiles the kernels, uploads the scene, and gives an empty film for about `spp` samples.
    fn prepare(&mut self, world: &World, window: Crop, spp: u32) -> Result<Film, Error>;

    /// Adds as many of the first `samples` as suit one pass, and returns how many. `progress` is told the
    /// paths of this pass that are done.
    fn run(
        &mut self,
        world: &World,
        film: &mut Film,
        samples: Range<u32>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<u32, Error>;
}

pub(crate) fn for_device(device: &Device) -> Box<dyn Passes> {
    let device = device.clone();
    if device.is_native() {
        return Box::new(PixelPasses { device, per_lane: 1 });
    }
    Box::new(BatchPasses {
        pacer: Pacer::new(&device),
        device,
        claimed: Buffer::zeroed(1),
        values: Buffer::zeroed(0),
    })
}

/// The size of the first of the fewest equal parts of `total` that are at most `most` each. A small last part
/// would leave a device half idle.
fn even_share(total: u32, most: u32) -> u32 {
    total.div_ceil(total.div_ceil(most.max(1)))
}

/// Each thread keeps to a pixel.
struct PixelPasses {
    device: Device,
    /// The samples for each sum in the next pass.
    per_lane: u32,
}

impl PixelPasses {
    /// The sums that keep every core busy.
    const SUMS: u32 = 1 << 12;
    /// How long a pass should take.
    const TIME: Duration = Duration::from_millis(250);
    /// The most samples for a sum in one pass, and the most that their number grows from pass to pass.
    const MOST_PER_LANE: u32 = 4096;
    const GROWTH: u32 = 4;
}

impl Passes for PixelPasses {
    fn prepare(&mut self, _: &World, window: Crop, spp: u32) -> Result<Film, Error> {
        Film::new(window, Self::SUMS, spp, false)
    }

    fn run(
        &mut self,
        world: &World,
        film: &mut Film,
        samples: Range<u32>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<u32, Error> {
        let lanes = film.layout.lanes;
        let count = even_share(samples.len() as u32, self.per_lane * lanes);
        let batch = Batch {
            pixels: film.pixels() as u32,
            first_sample: samples.start,
            samples: count,
            ..Batch::default()
        };
        let launch = Launch::new(film.sums.len() as u32).short_threads().progress(|finished| {
            progress(u64::from(finished) * u64::from(count) / u64::from(lanes));
            ControlFlow::Continue(())
        });
        let clock = Instant::now();
        self.device.launch(launch, trace_pixels::call(world, &film.layout, batch, &mut film.sums))?;
        let fitting = f64::from(count.div_ceil(lanes)) * Self::TIME.div_duration_f64(clock.elapsed());
        self.per_lane = (fitting as u32).min(Self::GROWTH * self.per_lane).clamp(1, Self::MOST_PER_LANE);
        Ok(count)
    }
}

/// Threads share the paths of a batch, which is one submission. A pass is one batch of several samples, or on
/// a slow GPU several batches of one.
struct BatchPasses {
    device: Device,
    pacer: Pacer,
    claimed: Buffer<u32>,
    values: Buffer<u32>,
}

impl BatchPasses {
    /// The threads that fill the largest GPU. On a smaller one, those that start late find no path left.
    const THREADS: u32 = 1 << 18;
    /// The sums that let [`add_batch`] fill a GPU.
    const SUMS: u32 = 1 << 16;
    /// The most paths in a batch, whose values take 256 MiB.
    const MOST_PATHS: u32 = 1 << 24;

    fn allowed(&self) -> u32 {
        self.pacer.allowed().min(Self::MOST_PATHS.into()) as u32
    }

    fn launch(&mut self, world: &World, film: &mut Film, batch: Batch) -> Result<(), Error> {
        let (paths, layout) = (batch.pixels * batch.samples, &film.layout);
        if self.values.len() < paths as usize * PATH_WORDS {
            self.values = Buffer::zeroed(paths.next_power_of_two() as usize * PATH_WORDS);
        }
        let launch = Launch::new(paths.min(Self::THREADS)).whole(&self.pacer, paths.into());
        self.device
            .launch(launch, trace_batch::call(world, layout, batch, &mut self.claimed, &mut self.values))?;
        let sums = (batch.first_pixel + batch.pixels) * layout.lanes;
        let launch =
            Launch::new(sums).short_threads().cost(batch.samples.div_ceil(layout.lanes).max(1).into());
        Ok(self.device.launch(
            launch,
            add_batch::call(layout, batch, &mut self.claimed, &self.values, &mut film.sums),
        )?)
    }
}

impl Passes for BatchPasses {
    fn prepare(&mut self, world: &World, window: Crop, spp: u32) -> Result<Film, Error> {
        let mut film = Film::new(window, Self::SUMS, spp, true)?;
        self.launch(world, &mut film, Batch::default())?;
        Ok(film)
    }

    fn run(
        &mut self,
        world: &World,
        film: &mut Film,
        samples: Range<u32>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<u32, Error> {
        let pixels = film.pixels() as u32;
        let count = even_share(samples.len() as u32, self.allowed() / pixels);
        let mut batch = Batch { first_sample: samples.start, samples: count, ..Batch::default() };
        while batch.first_pixel < pixels {
            batch.pixels = even_share(pixels - batch.first_pixel, self.allowed() / count);
            self.launch(world, film, batch)?;
            batch.first_pixel += batch.pixels;
            progress(u64::from(batch.first_pixel) * u64::from(count));
        }
        Ok(count)
    }
}
