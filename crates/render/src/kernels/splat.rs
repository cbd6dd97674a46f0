//! Splats: contributions that any thread may add to any pixel.
//!
//! They are summed as 128-bit fixed-point integers in two's complement, each in two cells with its low half first. Integer addition is associative, so the sums do not depend on the order
//! of the threads or on how samples are divided into passes. The range is so wide that no scene needs a scale.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use glam::{Vec2, Vec3};
use raywarp_kernel::add_with_carry;

use super::color::Color;
use super::pass::Pass;
use super::world::World;

/// The bits of a sum that lie below its binary point.
pub(crate) const FRACTION_BITS: u32 = 56;
/// A splat of this size or more has overflowed. It is 2⁵², so a sum holds half a million of the largest.
const LARGEST_SPLAT: f32 = 4_503_599_627_370_496.0;

/// The position of the first of a pixel's sums, which are red, green and blue, and then with layers their squares.
///
/// The sum at position 0 holds two counts: in its low half the splats that were not valid, and in its high half rays.
#[inline]
pub(crate) fn first_sum(pixel: u32, has_layers: bool) -> u32 {
    1 + pixel * sums_of_pixel(has_layers)
}

/// The number of sums that a pixel has.
#[inline]
pub(crate) fn sums_of_pixel(has_layers: bool) -> u32 {
    if has_layers { 6 } else { 3 }
}

impl Pass {
    /// Whether a splat at a point of the film, in pixels from its top left corner, can reach a pixel that is rendered.
    #[inline]
    pub fn sees(&self, world: &World, film_point: Vec2) -> bool {
        let (point, radius) = (film_point - self.layout.corner.as_vec2() - 0.5, world.filter.radius());
        point.min_element() > -radius && (point - self.layout.size.as_vec2()).max_element() < radius - 1.0
    }

    /// Adds a light path's contribution at a point of the film. `value` includes the camera's
    /// [importance](super::Projected::importance), and the film averages over the light paths of all threads.
    ///
    /// The uniform numbers `uv` choose up to four pixels by the pixel filter, so a splat costs little under any filter.
    #[inline(always)]
    pub fn splat(&self, world: &World, splats: &[AtomicU64], film_point: Vec2, value: Color, uv: Vec2) {
        self.filter_splat(world, splats, film_point, value * self.share_of_thread(), uv);
    }

    /// The part of a sample that one thread has.
    #[inline]
    pub(crate) fn share_of_thread(&self) -> f32 {
        (self.layout.cells.len() as f32).recip()
    }

    /// Like [`Self::splat`], for a `value` that is added to a sample as it is.
    #[inline(always)]
    pub(crate) fn filter_splat(
        &self,
        world: &World,
        splats: &[AtomicU64],
        film_point: Vec2,
        value: Color,
        uv: Vec2,
    ) {
        let (point, size) = (film_point - self.layout.corner.as_vec2(), self.layout.size);
        let (columns, rows) = (
            world.filter.choose_pixels(point.x, size.x, uv.x),
            world.filter.choose_pixels(point.y, size.y, uv.y),
        );
        for corner in 0..world.filter.pixels_of_splat() {
            let (x, across) = if corner % 2 == 0 { columns[0] } else { columns[1] };
            let (y, down) = if corner < 2 { rows[0] } else { rows[1] };
            if across * down > 0.0 {
                self.add_splat(splats, y * size.x + x, value * (across * down));
            }
        }
    }

    /// Adds `value` to a sample of one `pixel`. The pixels that are rendered are numbered row by row.
    #[inline(always)]
    pub(crate) fn add_splat(&self, splats: &[AtomicU64], pixel: u32, value: Color) {
        let layout = &self.layout;
        if !value.is_valid() || value.abs().max_channel() >= LARGEST_SPLAT {
            count_invalid(splats);
            return;
        }
        let (first, rgb) = (first_sum(pixel, layout.has_layers), value.to_rgb());
        add_channels(splats, first, rgb);
        if layout.has_layers {
            add_channels(splats, first + 3, (rgb * rgb).min(Vec3::splat(LARGEST_SPLAT)));
        }
    }
}

/// Counts a light path or a splat that was not valid.
#[inline]
pub(crate) fn count_invalid(splats: &[AtomicU64]) {
    splats[0].fetch_add(1, Relaxed);
}

/// Counts rays that belong to no [estimate](super::Estimate).
#[inline]
pub(crate) fn count_rays(splats: &[AtomicU64], rays: u32) {
    splats[1].fetch_add(u64::from(rays), Relaxed);
}

/// Adds `values` to three sums from the position `first` on. A thread waits long for an atomic's result, so it asks for those of
/// all three before it uses one.
#[inline]
fn add_channels(splats: &[AtomicU64], first: u32, values: Vec3) {
    let terms = [Term::of(values.x), Term::of(values.y), Term::of(values.z)];
    let sums = &splats[2 * first as usize..][..6];
    let carries = [terms[0].add_low(&sums[0]), terms[1].add_low(&sums[2]), terms[2].add_low(&sums[4])];
    terms[0].add_high(&sums[1], carries[0]);
    terms[1].add_high(&sums[3], carries[1]);
    terms[2].add_high(&sums[5], carries[2]);
}

/// The halves of what is added to a sum. Whichever thread makes the low half wrap carries into the high one, so the sum is
/// right once all threads have ended.
#[derive(Clone, Copy)]
struct Term {
    low: u64,
    high: u64,
}

impl Term {
    /// `value`, but for its bits below the sum's lowest.
    #[inline]
    fn of(value: f32) -> Self {
        // A float is its 24-bit significand times two to the power of its exponent field less 150.
        const UNSHIFTED: u32 = 150 - FRACTION_BITS;
        let bits = value.to_bits();
        let (exponent, significand) = (bits >> 23 & 0xff, bits & 0x7f_ffff | 0x80_0000);
        let dropped = (UNSHIFTED - exponent.min(UNSHIFTED)).min(24);
        let (magnitude, shift) = (u64::from(significand >> dropped), exponent.max(UNSHIFTED) - UNSHIFTED);
        let (shifted, spilled) = (magnitude << (shift % 64), magnitude >> 1 >> (63 - shift % 64));
        let (low, high) = if shift < 64 { (shifted, spilled) } else { (0, shifted) };
        if bits >> 31 == 0 {
            Self { low, high }
        } else {
            Self { low: low.wrapping_neg(), high: (!high).wrapping_add(u64::from(low == 0)) }
        }
    }

    /// Adds the low half, and gives the carry.
    #[inline]
    fn add_low(self, cell: &AtomicU64) -> bool {
        self.low != 0 && add_with_carry(cell, self.low)
    }

    #[inline]
    fn add_high(self, cell: &AtomicU64, carry: bool) {
        let high = self.high.wrapping_add(u64::from(carry));
        if high != 0 {
            cell.fetch_add(high, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;
    use crate::kernels::sampler::{hash, to_unit};

    #[test]
    fn sums_are_exact_in_any_order_and_over_the_whole_range() {
        let value =
            |number: u32| (to_unit(hash(number)) - 0.45) * 2f32.powi((hash(!number) % 110) as i32 - 65);
        let words = [0; 6].map(AtomicU64::new);
        let channels = |number: u32| Vec3::from([0, 1, 2].map(|channel| value(3 * number + channel)));
        (0..100_000).into_par_iter().for_each(|number| add_channels(&words, 0, channels(number)));
        for (channel, words) in words.chunks(2).enumerate() {
            let found = words.iter().rfold(0, |sum, word| sum << 64 | u128::from(word.load(Relaxed)));
            let exact =
                |number| (f64::from(channels(number)[channel]) * 2f64.powi(FRACTION_BITS as i32)) as i128;
            assert_eq!(found as i128, (0..100_000).map(exact).sum());
        }
    }
}
