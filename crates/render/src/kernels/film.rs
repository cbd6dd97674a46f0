//! Adds the estimates of a pass to the pixels, in a fixed order.

use glam::Vec3;
use raywarp_kernel::{Data, kernel};

use super::KERNELS;
use super::color::LARGEST_SAMPLE;
use super::filter::Filter;
use super::pass::{Estimate, Pass};

/// The totals of some of a pixel's samples.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Accumulator {
    /// The sum of their values, rounded.
    pub sum: Vec3,
    /// The rays traced.
    pub rays: u32,
    /// What the rounding of `sum` has left out.
    pub residue: Vec3,
    /// The samples with a path that was not finite, and so counted as black.
    pub invalid: u32,
}

impl Accumulator {
    /// Adds a finite value by Kahan's compensated summation, whose error does not grow with the number of terms.
    #[inline]
    pub fn add(&mut self, value: Vec3) {
        let term = value + self.residue;
        let total = self.sum + term;
        self.residue = term - (total - self.sum);
        self.sum = total;
    }
}

/// Adds the samples of a traced pass to the accumulators of the pixels.
#[kernel]
pub(crate) fn add_pass(
    thread: u32,
    pass: &Pass,
    filter: &Filter,
    estimates: &[Estimate],
    accumulator: &mut Accumulator,
) {
    let mut total = *accumulator;
    for_each_sample(thread, pass, filter, estimates, |sample| {
        total.add(sample.rgb);
        total.rays = total.rays.wrapping_add(sample.rays);
        total.invalid += u32::from(!sample.is_valid);
    });
    *accumulator = total;
}

/// Adds the squares of the samples of a traced pass, from which the variance follows.
#[kernel]
pub(crate) fn add_squares(
    thread: u32,
    pass: &Pass,
    filter: &Filter,
    estimates: &[Estimate],
    accumulator: &mut Accumulator,
) {
    let mut total = *accumulator;
    for_each_sample(thread, pass, filter, estimates, |sample| {
        let size = sample.rgb.abs().min(Vec3::splat(LARGEST_SAMPLE.sqrt()));
        total.add(size * size);
    });
    *accumulator = total;
}

/// Gives `add` each sample of a traced pass that belongs to the accumulator with this number.
#[inline(always)]
fn for_each_sample(
    accumulator: u32,
    pass: &Pass,
    filter: &Filter,
    estimates: &[Estimate],
    mut add: impl FnMut(Sample),
) {
    let layout = &pass.layout;
    let (cell, row) =
        (layout.cell_of(filter, accumulator / layout.accumulators), layout.cells_in_row(filter));

    let mut sample = layout.samples_before(accumulator, pass.first_sample);
    while sample < pass.samples {
        let read = |cell: u32| Sample::of(estimates[(pass.first_thread(cell) + sample) as usize], pass);
        let mut own = read(cell);
        if let Some((is_after, weight)) = filter.neighbours(pass.first_sample + sample) {
            let beside = if is_after.x { cell + 1 } else { cell - 1 };
            let in_next_row = |cell: u32| read(if is_after.y { cell + row } else { cell - row });
            let (across, down, diagonal) = (read(beside), in_next_row(cell), in_next_row(beside));
            // Interpolating by differences keeps a constant exact.
            let near = own.rgb + (across.rgb - own.rgb) * weight.x;
            let far = down.rgb + (diagonal.rgb - down.rgb) * weight.x;
            own.rgb = near + (far - near) * weight.y;
            own.is_valid &= across.is_valid & down.is_valid & diagonal.is_valid;
        }
        add(own);
        sample += layout.accumulators;
    }
}

/// An estimate, as the film takes it.
struct Sample {
    /// Black unless it is valid.
    rgb: Vec3,
    is_valid: bool,
    rays: u32,
}

impl Sample {
    #[inline]
    fn of(estimate: Estimate, pass: &Pass) -> Self {
        let Estimate { radiance, tally } = estimate;
        assert!(tally & 0xff == pass.stamp, "a path was left unfinished, by the device or by the integrator");
        let is_valid = radiance.is_valid();
        Self { rgb: if is_valid { radiance.to_rgb() } else { Vec3::ZERO }, is_valid, rays: tally >> 8 }
    }
}
