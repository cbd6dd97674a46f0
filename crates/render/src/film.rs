//! The samples of a render so far, and the image that they make.

use std::io;
use std::time::Duration;

use glam::UVec2;
use raywarp_job::checkpoint::Writer;
use raywarp_kernel::host::Call;
use raywarp_kernel::{Buffer, Data};
use raywarp_runtime::{self as runtime, Launch};
use raywarp_scene::Crop;

use crate::kernels::aov::add_aovs;
use crate::kernels::film::{Accumulator, add_pass, add_squares};
use crate::kernels::filter::Filter;
use crate::kernels::pass::Layout;
use crate::kernels::{Estimate, Pass, World};
use crate::splats::Splats;
use crate::totals::{self, LAYERED_PLANES, Totals};
use crate::{Error, Rendering, Workload};

/// The side of the squares of cells that are rendered together.
const TILE: u32 = 8;
/// The most camera rays that one thread follows for the AOVs, which keeps it short.
const AOV_RAYS: u32 = 16;

/// What a film keeps beside the radiance of camera paths.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contents {
    pub layers: bool,
    pub splats: bool,
}

/// The sums of the samples rendered so far. They stay on the device, and their size does not depend on
/// the number of samples.
#[derive(Debug)]
pub struct Film {
    /// The order of the cells, and the samples that were traced last.
    pub(crate) pass: Pass,
    /// The accumulators of the radiance, and then of any layers: its square, the albedo, the normal and the depth.
    planes: Vec<Buffer<Accumulator>>,
    /// What the integrator has planned for this film, and the time that it took to do so.
    pub(crate) workload: Workload,
    pub(crate) pilot_time: Duration,
    /// The halves of the sums of the splats, or none.
    pub(crate) splats: Buffer<u64>,
    /// The samples that every pixel has.
    pub(crate) spp: u64,
    /// Whether a failure has left the sums with only a part of some pass.
    pub(crate) is_torn: bool,
}

impl Film {
    /// The most pixels in a film, which is 32,768 squared.
    pub const MAX_PIXELS: u64 = 1 << 30;

    /// The pixels of `window`, unless they are too many.
    pub(crate) fn check(window: Crop) -> Result<u64, Error> {
        let UVec2 { x: width, y: height } = window.size;
        let pixels = u64::from(width) * u64::from(height);
        if pixels > Self::MAX_PIXELS { Err(Error::FilmTooLarge { width, height }) } else { Ok(pixels) }
    }

    /// An empty film with at least so many `accumulators`, unless that would be more than `spp` to a pixel. If
    /// `scattered`, any run of its cells is an even sample of the image, and so predicts the cost of the next.
    pub(crate) fn new(
        window: Crop,
        filter: &Filter,
        accumulators: u32,
        spp: u32,
        scattered: bool,
        contents: Contents,
    ) -> Result<Self, Error> {
        let pixels = Self::check(window)?;
        let accumulators = accumulators.div_ceil(pixels as u32).next_power_of_two().min(spp);
        let size = window.size + 2 * filter.border();
        let across = size.x.div_ceil(TILE);
        let mut tiles = Vec::from_iter(0..across * size.y.div_ceil(TILE));
        if scattered {
            tiles.sort_unstable_by_key(|tile| tile.reverse_bits());
        }
        let mut positions = vec![0; size.element_product() as usize];
        let mut cells = Vec::with_capacity(positions.len());
        for tile in tiles {
            let start = UVec2::new(tile % across, tile / across) * TILE;
            let end = (start + TILE).min(size);
            for y in start.y..end.y {
                for x in start.x..end.x {
                    positions[(y * size.x + x) as usize] = cells.len() as u32;
                    cells.push((window.offset.x + x) | (window.offset.y + y) << 16);
                }
            }
        }
        let layout = Layout {
            cells: cells.into(),
            positions: positions.into(),
            corner: window.offset,
            size: window.size,
            accumulators,
            has_layers: contents.layers,
        };
        let planes = 0..if contents.layers { LAYERED_PLANES } else { 1 };
        Ok(Self {
            pass: Pass { first_sample: 0, samples: 0, stamp: 0, layout },
            planes: planes.map(|_| Buffer::zeroed(pixels as usize * accumulators as usize)).collect(),
            splats: Buffer::zeroed(if contents.splats {
                Splats::length(pixels, contents.layers) as usize
            } else {
                0
            }),
            workload: Workload::default(),
            pilot_time: Duration::ZERO,
            spp: 0,
            is_torn: false,
        })
    }

    /// The number of pixels.
    pub fn pixels(&self) -> u64 {
        self.pass.layout.size.element_product().into()
    }

    /// The samples that every pixel has so far.
    pub fn spp(&self) -> u64 {
        self.spp
    }

    /// The light paths that join the camera paths of each sample. It is 0 where they do not pay.
    pub fn light_paths(&self) -> u32 {
        self.workload.strategy.paths
    }

    /// Fetches the sums and averages them. A film without samples is black.
    pub fn develop(&self) -> Result<Rendering, Error> {
        Ok(self.totals()?.develop())
    }

    /// Adds the `estimates` of the pass that was traced last. `run` launches each kernel, or only compiles it.
    pub(crate) fn add(
        &mut self,
        run: impl Fn(Launch, Call) -> Result<(), runtime::Error>,
        world: &World,
        estimates: &Buffer<Estimate>,
    ) -> Result<(), Error> {
        let (pass, layout, threads) = (&self.pass, &self.pass.layout, self.planes[0].len() as u32);
        let launch = |samples: u32| {
            let threads = if samples == 0 { 0 } else { threads };
            Launch::new(threads).short_threads().cost(samples.div_ceil(layout.accumulators).max(1).into())
        };
        run(launch(pass.samples), add_pass::call(pass, &world.filter, estimates, &mut self.planes[0]))?;
        let [_, squares, albedo, normal, depth] = &mut self.planes[..] else { return Ok(()) };
        run(launch(pass.samples), add_squares::call(pass, &world.filter, estimates, squares))?;
        let most = AOV_RAYS * layout.accumulators;
        for offset in (0..pass.samples.max(1)).step_by(most as usize) {
            let (first, count) = (pass.first_sample + offset, most.min(pass.samples - offset));
            run(launch(count), add_aovs::call(world, layout, (first, first + count), albedo, normal, depth))?;
        }
        Ok(())
    }

    /// A copy of the sums.
    pub(crate) fn totals(&self) -> Result<Totals, Error> {
        let planes = self.planes.iter().map(copy).collect::<Result<_, _>>()?;
        let Layout { size, accumulators, has_layers, .. } = self.pass.layout;
        Ok(Totals {
            size,
            accumulators,
            spp: self.spp,
            planes,
            splats: Splats { halves: copy(&self.splats)?, has_layers },
        })
    }

    /// The sums themselves. The device's copy of each plane is freed as soon as it is fetched.
    pub(crate) fn into_totals(self) -> Result<Totals, Error> {
        let Layout { size, accumulators, has_layers, .. } = self.pass.layout;
        drop(self.pass);
        let planes = self.planes.into_iter().map(Buffer::into_vec).collect::<Result<_, _>>();
        let (planes, halves) =
            planes.and_then(|planes| Ok((planes, self.splats.into_vec()?))).map_err(runtime::Error::from)?;
        Ok(Totals { size, accumulators, spp: self.spp, planes, splats: Splats { halves, has_layers } })
    }

    /// Writes the sums to a checkpoint, without a copy of them.
    pub(crate) fn write(&self, out: &mut Writer) -> io::Result<()> {
        totals::write(out, self.spp, self.pass.layout.accumulators, &self.planes, &self.splats)
    }

    /// Replaces the sums by `totals`, which are of the same pixels and layers.
    pub(crate) fn restore(&mut self, totals: Totals) {
        let Totals { spp, planes, splats, .. } = totals.with_accumulators(self.pass.layout.accumulators);
        (self.spp, self.planes) = (spp, planes.into_iter().map(Buffer::from).collect());
        if !splats.halves.is_empty() {
            self.splats = splats.halves.into();
        }
    }
}

fn copy<T: Data + Clone>(buffer: &Buffer<T>) -> Result<Vec<T>, runtime::Error> {
    let mut values = Vec::new();
    buffer.read_into(&mut values)?;
    Ok(values)
}
