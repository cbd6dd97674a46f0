//! Sizes and launches the passes over the image.
//!
//! A pass gives every cell the same samples. It is one batch of several samples, or where the device is slow
//! or the image large, several batches of one.

use std::ops::{ControlFlow, Range};

use raywarp_kernel::{Buffer, Spec};
use raywarp_runtime::{Device, DeviceKind, Launch, Pacer};
use raywarp_scene::Crop;

use crate::kernels::film::{PATH_WORDS, Pass};
use crate::kernels::path::World;
use crate::kernels::schedule::{Batch, COUNTER_WORDS, trace_batch};
use crate::{Error, Film};

/// The most paths in a batch, whose values take 256 MiB.
const MOST_PATHS: u32 = 1 << 24;

/// On a GPU a batch is one submission, and its threads are one team. These fill the largest GPU; on a smaller
/// one, those that start late find no path left.
const GPU_THREADS: u32 = 1 << 18;
/// The sums that let `add_pass` fill a GPU.
const GPU_SUMS: u32 = 1 << 16;

/// On a CPU each gang is a team, with this many paths for each of its threads. A gang idles for about one long
/// path at its end, and the cores for about one gang at the end of a batch.
const PATHS_A_THREAD: u32 = 128;
const PATHS_A_CORE: u32 = 1 << 18;
const CPU_SUMS: u32 = 1 << 12;

/// On a software adapter a team is a few threads with a few paths each, since lavapipe before Mesa 25 ends all of a
/// thread's loops after 65,535 turns in total.
const SOFTWARE_TEAM: (u32, u32) = (8, 8 * 8);

pub(crate) struct Passes {
    device: Device,
    pacer: Pacer,
    values: Buffer<u32>,
    stamp: u32,
}

/// The size of the first of the fewest equal parts of `total` that are at most `most` each. A small last part
/// would leave a device half idle.
fn even_share(total: u32, most: u32) -> u32 {
    total.div_ceil(total.div_ceil(most.max(1)))
}

impl Passes {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), pacer: Pacer::new(device), values: Buffer::zeroed(0), stamp: 0 }
    }

    /// Compiles the kernels, uploads the scene, and gives an empty film for about `spp` samples.
    pub fn prepare(&mut self, world: &World, window: Crop, spp: u32, layers: bool) -> Result<Film, Error> {
        let is_gpu = self.device.gang().is_none();
        let mut film =
            Film::new(window, &world.filter, if is_gpu { GPU_SUMS } else { CPU_SUMS }, spp, is_gpu)?;
        if layers {
            film.keep_layers();
        }
        self.trace(world, &film, Batch::default(), &mut |_| {})?;
        film.add(&self.device, world, Pass::default(), &self.values)?;
        Ok(film)
    }

    /// Adds as many of the first `samples` as suit one pass, and returns how many. `progress` is told the
    /// paths of this pass that are done.
    pub fn run(
        &mut self,
        world: &World,
        film: &mut Film,
        samples: Range<u32>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<u32, Error> {
        let cells = film.layout.cells.len() as u32;
        // Passes start small, so that a render which is stopped early stops at once.
        let grown = (3 * film.spp).clamp(film.layout.lanes.into(), MOST_PATHS.into()) as u32;
        let count = even_share(samples.len() as u32, grown.min(self.most_paths() / cells));
        let paths = cells * count;
        if self.values.len() < paths as usize * PATH_WORDS {
            self.values =
                Buffer::zeroed(paths.next_power_of_two().min(MOST_PATHS).max(paths) as usize * PATH_WORDS);
        }
        self.stamp = self.stamp % 255 + 1;
        let pass = Pass { first_sample: samples.start, samples: count, stamp: self.stamp, zero: 0 };
        let (mut batch, pixels) = (Batch { pass, ..Batch::default() }, film.pixels());
        while batch.end < paths {
            batch.start = batch.end;
            batch.end += even_share(paths - batch.start, self.most_paths());
            let mut report = |done| progress(u64::from(batch.start + done) * pixels / u64::from(cells));
            self.trace(world, film, batch, &mut report)?;
        }
        film.add(&self.device, world, pass, &self.values)?;
        Ok(count)
    }

    fn most_paths(&self) -> u32 {
        let paths = match self.device.gang() {
            Some(_) => rayon::current_num_threads() as u64 * u64::from(PATHS_A_CORE),
            None => self.pacer.allowed(),
        };
        paths.min(MOST_PATHS.into()) as u32
    }

    fn trace(
        &mut self,
        world: &World,
        film: &Film,
        mut batch: Batch,
        progress: &mut dyn FnMut(u32),
    ) -> Result<(), Error> {
        let (paths, layout) = (batch.end - batch.start, &film.layout);
        let team = match self.device.gang() {
            Some(gang) => Some((gang, gang * PATHS_A_THREAD)),
            None => (self.device.info().kind == DeviceKind::Software).then_some(SOFTWARE_TEAM),
        };
        let team_threads;
        (team_threads, batch.team_paths) = team.unwrap_or((paths.min(GPU_THREADS), MOST_PATHS));
        let teams = paths.div_ceil(batch.team_paths);
        let mut claimed = Buffer::zeroed(teams as usize * COUNTER_WORDS);
        let launch = Launch::new(teams * team_threads).whole(&self.pacer, paths.into()).progress(|threads| {
            progress(paths.min(threads * PATHS_A_THREAD));
            ControlFlow::Continue(())
        });
        self.device.launch(
            launch,
            trace_batch::call(
                world,
                layout,
                batch,
                Spec(team.map(|(threads, _)| threads)),
                &mut claimed,
                &mut self.values,
            ),
        )?;
        progress(paths);
        Ok(())
    }
}
