//! A pass over the film: which path each thread traces, and what it leaves behind.

use glam::{UVec2, Vec2};
use raywarp_kernel::{Bindings, Data, Table};

use super::color::Color;
use super::filter::Filter;
use super::sampler::{Sampler, hash};
use super::transport::Walk;
use super::world::World;

/// The same samples of every cell of a film. A *cell* is a pixel, or a place in the border that a wide pixel filter adds.
///
/// An integrator's kernel has a thread for each sample of each cell.
#[derive(Bindings, Debug)]
pub struct Pass {
    /// The number of the first sample.
    pub first_sample: u32,
    /// The number of samples.
    pub samples: u32,
    /// From 1 to 255, and not that of the pass before. It tells this pass's estimates from stale ones.
    pub(crate) stamp: u32,
    pub(crate) layout: Layout,
}

/// What one thread of a pass found along its camera ray.
#[derive(Clone, Copy, Data, Debug)]
pub struct Estimate {
    pub(super) radiance: Color,
    /// Its number of rays, above the 8 bits of its pass's stamp.
    pub(super) tally: u32,
}

impl Pass {
    /// The walk of `thread` as it leaves the camera. Its point on the film has the pixel filter's density.
    #[inline(always)]
    pub fn camera_walk(&self, world: &World, thread: u32) -> Walk {
        self.walk_through(world, thread, self.film_point(world, thread))
    }

    /// The point of the film that the camera ray of `thread` goes through.
    #[inline(always)]
    pub(crate) fn film_point(&self, world: &World, thread: u32) -> Vec2 {
        let (cell, sample) = self.locate(thread);
        world.filter.place(cell, sample)
    }

    /// [`Self::camera_walk`], for a thread whose [point of the film](Self::film_point) is known.
    #[inline(always)]
    pub(crate) fn walk_through(&self, world: &World, thread: u32, film_point: Vec2) -> Walk {
        let (cell, sample) = self.locate(thread);
        Walk::from_camera(world, film_point, Sampler::new(world.settings.seed, cell, sample))
    }

    /// Random numbers for the light path of `thread`. They are stratified over all the light paths of one sample.
    #[inline]
    pub fn light_sampler(&self, world: &World, thread: u32) -> Sampler {
        let (cell, sample) = self.locate(thread);
        let offset = cell - self.layout.corner;
        let number = offset.y * self.layout.cells_in_row(&world.filter) + offset.x;
        Sampler::new(hash(!world.settings.seed ^ hash(sample)), UVec2::ZERO, number)
    }

    /// The estimate of a thread that found this `radiance` by tracing so many `rays`. Every thread must store one. A
    /// radiance that is not [valid](Color::is_valid) counts as black, and is reported.
    #[inline]
    pub fn estimate(&self, radiance: Color, rays: u32) -> Estimate {
        Estimate { radiance, tally: rays << 8 | self.stamp }
    }

    /// The cell and the sample's number of a thread. The threads of one cell are neighbours.
    #[inline]
    pub(crate) fn locate(&self, thread: u32) -> (UVec2, u32) {
        let packed = self.layout.cells[(thread / self.samples) as usize];
        (UVec2::new(packed & 0xffff, packed >> 16), self.first_sample + thread % self.samples)
    }

    /// The first thread of a cell. Cells are numbered row by row.
    #[inline]
    pub(crate) fn first_thread(&self, cell: u32) -> u32 {
        self.layout.positions[cell as usize] * self.samples
    }

    /// The number of cells, on the host.
    pub(crate) fn cells(&self) -> u64 {
        self.layout.cells.len() as u64
    }

    /// The number of threads, on the host.
    pub(crate) fn threads(&self) -> u64 {
        self.cells() * u64::from(self.samples)
    }
}

/// Orders the cells of a film, and assigns its pixels to accumulators, row by row.
#[derive(Bindings, Debug)]
pub(crate) struct Layout {
    /// The cells in the order in which they are rendered, each with x in its low half and y in its high.
    pub cells: Table<u32>,
    /// Row by row, each cell's position in that order.
    pub positions: Table<u32>,
    /// The top left pixel of the part of the film that is rendered.
    pub corner: UVec2,
    /// The width and the height of that part.
    pub size: UVec2,
    /// The accumulators of each pixel: several, where there are too few pixels to fill a device. Sample number `n` belongs
    /// to the pixel's accumulator `n % accumulators`.
    pub accumulators: u32,
    /// Whether the film keeps AOVs and the squares of its samples.
    pub has_layers: bool,
}

impl Layout {
    #[inline]
    pub fn cells_in_row(&self, filter: &Filter) -> u32 {
        self.size.x + 2 * filter.border()
    }

    /// The cell of a pixel. Both are numbered row by row.
    #[inline]
    pub fn cell_of(&self, filter: &Filter, pixel: u32) -> u32 {
        (pixel / self.size.x + filter.border()) * self.cells_in_row(filter)
            + pixel % self.size.x
            + filter.border()
    }

    /// How many samples from number `start` on come before the first that belongs to `accumulator`.
    #[inline]
    pub fn samples_before(&self, accumulator: u32, start: u32) -> u32 {
        let count = self.accumulators;
        (accumulator % count + count - start % count) % count
    }
}
