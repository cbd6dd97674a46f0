//! Splats: contributions that any thread may add to any pixel.
//!
//! They are summed as 128-bit fixed-point integers. Integer addition is associative, so the sums do not depend on the order
//! of the threads or on how samples are divided into passes. The range is so wide that no scene needs a scale.

use std::sync::atomic::{AtomicU32, Ordering};

use glam::{Vec2, Vec3};

use super::color::Color;
use super::pass::Pass;
use super::world::World;

/// The words of a sum, which is in two's complement with its lowest word first.
pub(crate) const SUM_WORDS: u32 = 4;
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
    pub fn splat(&self, world: &World, splats: &[AtomicU32], film_point: Vec2, value: Color, uv: Vec2) {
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
        splats: &[AtomicU32],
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
    pub(crate) fn add_splat(&self, splats: &[AtomicU32], pixel: u32, value: Color) {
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
pub(crate) fn count_invalid(splats: &[AtomicU32]) {
    Term::shifted(0, 1, 0, false).add(splats);
}

/// Counts rays that belong to no [estimate](super::Estimate).
#[inline]
pub(crate) fn count_rays(splats: &[AtomicU32], rays: u32) {
    Term::shifted(0, rays, 64, false).add(splats);
}

/// Adds `values` to three sums from the position `first` on. A thread waits long for an atomic's result, so it asks for those of
/// all three before it uses one.
#[inline]
fn add_channels(splats: &[AtomicU32], first: u32, values: Vec3) {
    let mut terms = [Term::of(first, values.x), Term::of(first + 1, values.y), Term::of(first + 2, values.z)];
    while terms[0].is_left() | terms[1].is_left() | terms[2].is_left() {
        let old = [terms[0].add_word(splats), terms[1].add_word(splats), terms[2].add_word(splats)];
        terms = [terms[0].rest(old[0]), terms[1].rest(old[1]), terms[2].rest(old[2])];
    }
}

/// What is yet to be added to a sum. Whichever thread makes a word wrap carries into the next, so the sum is right once all
/// threads have ended.
#[derive(Clone, Copy)]
struct Term {
    /// The position of the next word to add to, among the words of all sums.
    word: u32,
    /// The magnitudes for that word and for the one above it.
    low: u32,
    high: u32,
    is_negative: bool,
}

impl Term {
    /// `magnitude << shift`, for the sum at position `sum`.
    #[inline]
    fn shifted(sum: u32, magnitude: u32, shift: u32, is_negative: bool) -> Self {
        let (low, high) = (magnitude << (shift % 32), magnitude >> 1 >> (31 - shift % 32));
        Self { word: sum * SUM_WORDS + shift / 32, low, high, is_negative }
    }

    /// `value`, but for its bits below the sum's lowest.
    #[inline]
    fn of(sum: u32, value: f32) -> Self {
        // A float is its 24-bit significand times two to the power of its exponent field less 150.
        const UNSHIFTED: u32 = 150 - FRACTION_BITS;
        let bits = value.to_bits();
        let (exponent, significand) = (bits >> 23 & 0xff, bits & 0x7f_ffff | 0x80_0000);
        let dropped = (UNSHIFTED - exponent.min(UNSHIFTED)).min(24);
        Self::shifted(sum, significand >> dropped, exponent.max(UNSHIFTED) - UNSHIFTED, bits >> 31 != 0)
    }

    #[inline]
    fn is_left(self) -> bool {
        self.low | self.high != 0
    }

    /// Adds the low word, and gives what the sum's word was before.
    #[inline]
    fn add_word(self, splats: &[AtomicU32]) -> u32 {
        let signed = if self.is_negative { self.low.wrapping_neg() } else { self.low };
        if signed != 0 { splats[self.word as usize].fetch_add(signed, Ordering::Relaxed) } else { 0 }
    }

    /// What is left after [`Self::add_word`] has given `old`.
    #[inline]
    fn rest(self, old: u32) -> Self {
        let has_wrapped = if self.is_negative { old < self.low } else { old.wrapping_add(self.low) < old };
        let low = if self.word % SUM_WORDS == SUM_WORDS - 1 { 0 } else { self.high + u32::from(has_wrapped) };
        Self { word: self.word + 1, low, high: 0, ..self }
    }

    #[inline]
    fn add(mut self, splats: &[AtomicU32]) {
        while self.is_left() {
            self = self.rest(self.add_word(splats));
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
        let words = [0; 3 * SUM_WORDS as usize].map(AtomicU32::new);
        let channels = |number: u32| Vec3::from([0, 1, 2].map(|channel| value(3 * number + channel)));
        (0..100_000).into_par_iter().for_each(|number| add_channels(&words, 0, channels(number)));
        for (channel, words) in words.chunks(SUM_WORDS as usize).enumerate() {
            let found =
                words.iter().rfold(0, |sum, word| sum << 32 | u128::from(word.load(Ordering::Relaxed)));
            let exact =
                |number| (f64::from(channels(number)[channel]) * 2f64.powi(FRACTION_BITS as i32)) as i128;
            assert_eq!(found as i128, (0..100_000).map(exact).sum());
        }
    }
}
