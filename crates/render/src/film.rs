//! The samples of a render so far, and the image that they make.

use std::io;

use glam::UVec2;
use raywarp_job::checkpoint::Writer;
use raywarp_kernel::Buffer;
use raywarp_kernel::host::{Call, TransferError};
use raywarp_runtime::{self as runtime, Launch};
use raywarp_scene::Crop;

use crate::kernels::film::{Layout, Outcome, Pass, Sum, add_pass, add_squares};
use crate::kernels::filter::Filter;
use crate::kernels::guides::add_guides;
use crate::kernels::path::World;
use crate::totals::{self, LAYERED_PLANES, Totals};
use crate::{Error, Rendering};

/// The side of the squares of cells that are rendered together.
const TILE: u32 = 8;
/// The most camera rays that one thread follows for the guides, which keeps it short.
const GUIDE_RAYS: u32 = 16;

/// The sums of the samples rendered so far. They stay on the device, and their size does not depend on
/// the number of samples.
#[derive(Debug)]
pub struct Film {
    window: Crop,
    pub(crate) layout: Layout,
    /// Those of the radiance, and then of any layers: its square, the albedo, the normal and the depth.
    sums: Vec<Buffer<Sum>>,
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

    /// An empty film with at least `sums` sums, unless it would have more than `spp` to a pixel. If `scattered`,
    /// any run of its cells is an even sample of the image, and so predicts the cost of the next.
    pub(crate) fn new(
        window: Crop,
        filter: &Filter,
        sums: u32,
        spp: u32,
        scattered: bool,
        layers: bool,
    ) -> Result<Self, Error> {
        let pixels = Self::check(window)?;
        let lanes = sums.div_ceil(pixels as u32).next_power_of_two().min(spp);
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
        let layout = Layout { cells: cells.into(), positions: positions.into(), width: window.size.x, lanes };
        let planes = 0..if layers { LAYERED_PLANES } else { 1 };
        let sums = planes.map(|_| Buffer::zeroed(pixels as usize * lanes as usize)).collect();
        Ok(Self { window, layout, sums, spp: 0, is_torn: false })
    }

    /// The number of pixels.
    pub fn pixels(&self) -> u64 {
        self.window.size.element_product().into()
    }

    /// The samples that every pixel has so far.
    pub fn spp(&self) -> u64 {
        self.spp
    }

    /// Fetches the sums and averages them. A film without samples is black.
    pub fn develop(&self) -> Result<Rendering, Error> {
        Ok(self.totals()?.develop())
    }

    /// Adds the `values` of a traced pass. `run` launches each kernel, or only compiles it.
    pub(crate) fn add(
        &mut self,
        run: impl Fn(Launch, Call) -> Result<(), runtime::Error>,
        world: &World,
        pass: Pass,
        values: &Buffer<Outcome>,
    ) -> Result<(), Error> {
        let (layout, threads) = (&self.layout, self.sums[0].len() as u32);
        let launch = |pass: Pass| {
            let threads = if pass.samples == 0 { 0 } else { threads };
            Launch::new(threads).short_threads().cost(pass.samples.div_ceil(layout.lanes).max(1).into())
        };
        run(launch(pass), add_pass::call(layout, &world.filter, pass, values, &mut self.sums[0]))?;
        let [_, squares, albedo, normal, depth] = &mut self.sums[..] else { return Ok(()) };
        run(launch(pass), add_squares::call(layout, &world.filter, pass, values, squares))?;
        let most = GUIDE_RAYS * layout.lanes;
        for first in (0..pass.samples.max(1)).step_by(most as usize) {
            let part = Pass {
                first_sample: pass.first_sample + first,
                samples: most.min(pass.samples - first),
                ..pass
            };
            run(
                launch(part),
                add_guides::call(world, layout, self.window.offset, part, albedo, normal, depth),
            )?;
        }
        Ok(())
    }

    /// A copy of the sums.
    pub(crate) fn totals(&self) -> Result<Totals, Error> {
        let copy = |sums: &Buffer<Sum>| {
            let mut plane = Vec::new();
            plane
                .try_reserve_exact(sums.len())
                .map_err(|_| TransferError::OutOfMemory { elements: sums.len() })?;
            sums.read_in_pieces(|piece| plane.extend_from_slice(piece)).map(|()| plane)
        };
        let planes = self.sums.iter().map(copy).collect::<Result<_, _>>().map_err(runtime::Error::from)?;
        Ok(Totals { size: self.window.size, lanes: self.layout.lanes, spp: self.spp, planes })
    }

    /// The sums themselves. The device's copy of each plane is freed as soon as it is fetched.
    pub(crate) fn into_totals(self) -> Result<Totals, Error> {
        let Self { window, layout: Layout { lanes, .. }, spp, .. } = self;
        drop(self.layout);
        let planes = self.sums.into_iter().map(Buffer::into_vec).collect::<Result<_, _>>();
        Ok(Totals { size: window.size, lanes, spp, planes: planes.map_err(runtime::Error::from)? })
    }

    /// Writes the sums to a checkpoint, without a copy of them.
    pub(crate) fn write(&self, out: &mut Writer) -> io::Result<()> {
        totals::write(out, self.spp, self.layout.lanes, &self.sums)
    }

    /// Replaces the sums by `totals`, which are of the same pixels and layers.
    pub(crate) fn restore(&mut self, totals: Totals) {
        let Totals { spp, planes, .. } = totals.with_lanes(self.layout.lanes);
        (self.spp, self.sums) = (spp, planes.into_iter().map(Buffer::from).collect());
    }
}
