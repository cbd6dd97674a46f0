//! The order of the pixels, and their sums.

use glam::{UVec2, Vec3};
use raywarp_kernel::{Bindings, Data, Table};

/// A sample of this size or more has overflowed. Below it, no number of samples can overflow a sum.
const LARGEST_SAMPLE: f32 = 1e28;

/// Assigns pixels to sums. Where there are too few pixels to fill a device, each has several neighbouring
/// sums, its lanes.
#[derive(Bindings, Debug)]
pub struct Layout {
    /// The pixels in the order in which they are rendered, each with x in its low half and y in its high.
    pub pixels: Table<u32>,
    /// The sums for each pixel. Sample number `n` belongs to lane `n % lanes`.
    pub lanes: u32,
}

impl Layout {
    /// The pixel at `position` in the order.
    #[inline]
    pub fn pixel(&self, position: u32) -> UVec2 {
        let packed = self.pixels[position as usize];
        UVec2::new(packed & 0xffff, packed >> 16)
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
