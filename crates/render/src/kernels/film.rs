//! The order of the paths, and their sums.

use glam::{UVec2, Vec3};
use raywarp_kernel::{Bindings, Data, Table, kernel};

use super::KERNELS;
use super::filter::Filter;

/// A sample of this size or more has overflowed. Below it, no number of samples can overflow a sum.
const LARGEST_SAMPLE: f32 = 1e28;

/// The same samples of every cell. Their paths are numbered cell by cell, in the [`Layout`]'s order.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Pass {
    /// The first sample's number.
    pub first_sample: u32,
    /// The number of samples.
    pub samples: u32,
    /// From 1 to 255, and not that of the pass before. It tells this pass's values from stale ones.
    pub stamp: u32,
}

/// What a path leaves for [`add_pass`].
#[derive(Clone, Copy, Data, Debug)]
pub struct Outcome {
    radiance: Vec3,
    /// Its number of rays, above the stamp of its pass.
    tally: u32,
}

impl Outcome {
    /// That of a path of `pass`.
    #[inline]
    pub fn new(radiance: Vec3, rays: u32, pass: Pass) -> Self {
        Self { radiance, tally: rays << 8 | pass.stamp }
    }
}

/// Orders the [cells](super::filter) of a film, and assigns its pixels to sums, row by row. Where there are too few
/// pixels to fill a device, each has several neighbouring sums, its lanes.
#[derive(Bindings, Debug)]
pub struct Layout {
    /// The cells in the order in which they are rendered, each with x in its low half and y in its high.
    pub cells: Table<u32>,
    /// Row by row, each cell's position in that order.
    pub positions: Table<u32>,
    /// The pixels in a row.
    pub width: u32,
    /// The sums for each pixel. Sample number `n` belongs to lane `n % lanes`.
    pub lanes: u32,
}

impl Layout {
    /// The cell at `position` in the order.
    #[inline]
    pub fn cell(&self, position: u32) -> UVec2 {
        let packed = self.cells[position as usize];
        UVec2::new(packed & 0xffff, packed >> 16)
    }

    /// The cells in a row.
    #[inline]
    fn row(&self, filter: &Filter) -> u32 {
        self.width + 2 * filter.border()
    }

    /// The cell of a pixel. Both are numbered row by row.
    #[inline]
    pub(crate) fn own_cell(&self, filter: &Filter, pixel: u32) -> u32 {
        (pixel / self.width + filter.border()) * self.row(filter) + pixel % self.width + filter.border()
    }

    /// The number in `pass` of the first path of such a cell.
    #[inline]
    pub(crate) fn first_path(&self, cell: u32, pass: Pass) -> u32 {
        self.positions[cell as usize] * pass.samples
    }

    /// How many samples from number `start` on come before the first that belongs to `sum`.
    #[inline]
    pub fn samples_before(&self, sum: u32, start: u32) -> u32 {
        (sum % self.lanes + self.lanes - start % self.lanes) % self.lanes
    }
}

/// The totals of the samples of one lane of a pixel.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Sum {
    /// The radiance, rounded.
    pub radiance: Vec3,
    /// The rays traced.
    pub rays: u32,
    /// What the rounding of `radiance` has left out.
    pub residue: Vec3,
    /// The samples with a path that was not finite, and so counted as black.
    pub invalid: u32,
}

impl Sum {
    /// Adds a [valid](is_valid) sample by Kahan's compensated summation, whose error does not grow with their number.
    #[inline]
    pub fn add(&mut self, radiance: Vec3) {
        let term = radiance + self.residue;
        let total = self.radiance + term;
        self.residue = term - (total - self.radiance);
        self.radiance = total;
    }
}

/// Adds the values of a traced pass to the sums of the pixels.
#[kernel]
pub fn add_pass(
    thread: u32,
    layout: &Layout,
    filter: &Filter,
    pass: Pass,
    values: &[Outcome],
    sum: &mut Sum,
) {
    let mut total = *sum;
    for_each_sample(thread, layout, filter, pass, values, |value| {
        total.add(value.radiance);
        total.rays = total.rays.wrapping_add(value.rays);
        total.invalid += u32::from(!value.is_valid);
    });
    *sum = total;
}

/// Adds their squares instead.
#[kernel]
pub fn add_squares(
    thread: u32,
    layout: &Layout,
    filter: &Filter,
    pass: Pass,
    values: &[Outcome],
    sum: &mut Sum,
) {
    let mut total = *sum;
    for_each_sample(thread, layout, filter, pass, values, |value| {
        let size = value.radiance.abs().min(Vec3::splat(LARGEST_SAMPLE.sqrt()));
        total.add(size * size);
    });
    *sum = total;
}

/// Gives `add` each sample of a traced pass that belongs to the sum numbered `sum`.
#[inline(always)]
fn for_each_sample(
    sum: u32,
    layout: &Layout,
    filter: &Filter,
    pass: Pass,
    values: &[Outcome],
    mut add: impl FnMut(Value),
) {
    let (cell, row) = (layout.own_cell(filter, sum / layout.lanes), layout.row(filter));

    let mut sample = layout.samples_before(sum, pass.first_sample);
    while sample < pass.samples {
        let value = |cell: u32| Value::read(values, layout.first_path(cell, pass) + sample, pass);
        let mut own = value(cell);
        if let Some((is_after, weight)) = filter.neighbours(pass.first_sample + sample) {
            let beside = if is_after.x { cell + 1 } else { cell - 1 };
            let in_next_row = |cell: u32| value(if is_after.y { cell + row } else { cell - row });
            let (across, down, diagonal) = (value(beside), in_next_row(cell), in_next_row(beside));
            // Interpolating by differences keeps a constant exact.
            let near = own.radiance + (across.radiance - own.radiance) * weight.x;
            let far = down.radiance + (diagonal.radiance - down.radiance) * weight.x;
            own.radiance = near + (far - near) * weight.y;
            own.is_valid &= across.is_valid & down.is_valid & diagonal.is_valid;
        }
        add(own);
        sample += layout.lanes;
    }
}

/// What a path found.
struct Value {
    /// Black unless it is valid.
    radiance: Vec3,
    is_valid: bool,
    rays: u32,
}

impl Value {
    #[inline]
    fn read(values: &[Outcome], path: u32, pass: Pass) -> Self {
        let Outcome { radiance, tally } = values[path as usize];
        assert!(tally & 0xff == pass.stamp, "the device left a path unfinished");
        let is_valid = is_valid(radiance);
        Self { radiance: if is_valid { radiance } else { Vec3::ZERO }, is_valid, rays: tally >> 8 }
    }
}

/// Whether no channel is NaN or has overflowed. It compares bits, since a shader may assume that NaN
/// never occurs.
#[inline]
pub fn is_valid(color: Vec3) -> bool {
    const MAGNITUDE: u32 = 0x7fff_ffff;
    let (x, y, z) = (color.x.to_bits(), color.y.to_bits(), color.z.to_bits());
    (x & MAGNITUDE).max(y & MAGNITUDE).max(z & MAGNITUDE) < LARGEST_SAMPLE.to_bits()
}
