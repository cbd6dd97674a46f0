//! A film's [splats](crate::kernels::splat) on the host.

use glam::DVec3;
use rayon::prelude::*;

use crate::kernels::splat::{FRACTION_BITS, first_sum, sums_of_pixel};

/// The halves of the fixed-point sums of all pixels. It is empty for an integrator that does not splat.
#[derive(Clone, Debug, Default)]
pub(crate) struct Splats {
    pub halves: Vec<u64>,
    pub has_layers: bool,
}

fn decode(halves: &[u64]) -> i128 {
    halves.iter().rfold(0, |sum, &half| sum << 64 | i128::from(half))
}

impl Splats {
    /// The number of halves for a film of so many pixels.
    pub fn length(pixels: u64, has_layers: bool) -> u64 {
        (1 + pixels * u64::from(sums_of_pixel(has_layers))) * 2
    }

    /// Adds the sums of other samples of the same pixels.
    pub fn absorb(&mut self, other: &Self) {
        if self.halves.is_empty() {
            self.clone_from(other);
            return;
        }
        self.halves.par_chunks_mut(2).zip(other.halves.par_chunks(2)).for_each(|(own, theirs)| {
            let sum = decode(own).wrapping_add(decode(theirs));
            own.copy_from_slice(&[sum as u64, (sum >> 64) as u64]);
        });
    }

    /// The number of splats that were not finite or too large, and so were left out.
    pub fn invalid(&self) -> u64 {
        self.sum(0) as u64
    }

    /// The rays of the light paths that belong to no camera path.
    pub fn rays(&self) -> u64 {
        (self.sum(0) >> 64) as u64
    }

    /// The sum of a pixel's splats.
    pub fn radiance(&self, pixel: usize) -> DVec3 {
        self.rgb(pixel, 0)
    }

    /// The sum of the squares of a pixel's splats, on a film with layers.
    pub fn squares(&self, pixel: usize) -> DVec3 {
        self.rgb(pixel, 3)
    }

    fn rgb(&self, pixel: usize, offset: usize) -> DVec3 {
        let first = first_sum(pixel as u32, self.has_layers) as usize + offset;
        DVec3::from_array([0, 1, 2].map(|channel| self.sum(first + channel) as f64))
            / (1u64 << FRACTION_BITS) as f64
    }

    fn sum(&self, position: usize) -> i128 {
        self.halves.get(position * 2..(position + 1) * 2).map_or(0, decode)
    }
}
