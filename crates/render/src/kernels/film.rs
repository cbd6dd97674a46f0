//! Which thread renders which pixel, and the sums that threads keep.

use glam::{UVec2, Vec3};
use raywarp_kernel::Data;

/// The height of the bands in which threads run through the image.
const BAND_ROWS: u32 = 8;
/// A sample of this size or more has overflowed. Below it, no number of samples can overflow a sum.
const LARGEST_SAMPLE: f32 = 1e28;

/// Assigns pixels to threads.
///
/// Threads run down the columns of each band of rows, so that a warp covers a tile. Where there are too
/// few pixels to fill a device, each has several neighbouring threads, its lanes.
#[derive(Clone, Copy, Data, Debug)]
pub struct Layout {
    /// The top left pixel that is rendered.
    pub offset: UVec2,
    /// The width and height that are rendered.
    pub size: UVec2,
    /// The threads for each pixel. Sample number `n` belongs to lane `n % lanes`.
    pub lanes: u32,
}

impl Layout {
    /// The pixel of `thread`, counted from `offset`.
    #[inline]
    pub fn pixel(self, thread: u32) -> UVec2 {
        let index = thread / self.lanes;
        let top = index / self.size.x / BAND_ROWS * BAND_ROWS;
        let in_band = index - top * self.size.x;
        let rows = BAND_ROWS.min(self.size.y - top);
        UVec2::new(in_band / rows, top + in_band % rows)
    }

    /// How many of the sample numbers below `end` belong to `thread`.
    #[inline]
    pub fn samples_below(self, thread: u32, end: u32) -> u32 {
        end / self.lanes + u32::from(thread % self.lanes < end % self.lanes)
    }

    /// The number of the `nth` sample that belongs to `thread`.
    #[inline]
    pub fn sample(self, thread: u32, nth: u32) -> u32 {
        nth * self.lanes + thread % self.lanes
    }
}

/// The totals of one thread's samples.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Sum {
    /// The radiance, rounded.
    pub radiance: Vec3,
    /// The rays traced.
    pub rays: u32,
    /// What the rounding of `radiance` has left out.
    pub residue: Vec3,
    /// The samples that were not finite, and so added nothing.
    pub invalid: u32,
}

impl Sum {
    /// Adds a sample by Kahan's compensated summation, whose error does not grow with their number.
    ///
    /// `zero` is 0, but must reach the kernel at run time. Shader compilers treat floats as real numbers
    /// and would simplify the compensation away, unless it passes through bits that they cannot know.
    #[inline]
    pub fn add(&mut self, radiance: Vec3, rays: u32, zero: u32) {
        self.rays = self.rays.wrapping_add(rays);
        if !is_valid(radiance) {
            self.invalid += 1;
            return;
        }
        let term = opaque(radiance + self.residue, zero);
        let total = opaque(self.radiance + term, zero);
        self.residue = term - opaque(total - self.radiance, zero);
        self.radiance = total;
    }
}

#[inline]
fn opaque(v: Vec3, zero: u32) -> Vec3 {
    Vec3::new(
        f32::from_bits(v.x.to_bits() | zero),
        f32::from_bits(v.y.to_bits() | zero),
        f32::from_bits(v.z.to_bits() | zero),
    )
}

/// Whether no channel is NaN or has overflowed. It compares bits, since a shader may assume that NaN
/// never occurs.
#[inline]
pub fn is_valid(color: Vec3) -> bool {
    const MAGNITUDE: u32 = 0x7fff_ffff;
    let (x, y, z) = (color.x.to_bits(), color.y.to_bits(), color.z.to_bits());
    (x & MAGNITUDE).max(y & MAGNITUDE).max(z & MAGNITUDE) < LARGEST_SAMPLE.to_bits()
}
