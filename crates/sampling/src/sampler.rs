//! Low-discrepancy random numbers.
//!
//! Every dimension is its own Owen-scrambled Sobol sequence of one or two coordinates, in its own
//! shuffled order (Burley, "Practical Hash-based Owen Scrambling", 2020). So dimensions are plentiful, there
//! is no table, and every aligned run of 2ᵏ samples is stratified, whatever the total.
//!
//! Two such dimensions are not stratified together. Where that matters, the sampler also gives the points of a rank-1 lattice
//! sequence (Hickernell et al., "Extensible Lattice Sequences for Quasi-Monte Carlo Quadrature", 2000), whose dimensions are.

use glam::{UVec2, Vec2};
use raywarp_kernel::is_native;

const GOLDEN_RATIO: u32 = 0x9e37_79b9;
/// The generating vector (1, this) gives an even lattice in the square for 2ᵏ points, whatever k.
const LATTICE_SLOPE: u32 = 0x69e5_b1a5;

/// The numbers of one sample of one pixel. Asking twice for a dimension gives the same number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sampler {
    /// A hash of the seed and the pixel.
    key: u32,
    /// The sample's number, with its bits reversed.
    reversed_index: u32,
}

impl Sampler {
    /// The number of dimensions that differ from each other.
    pub const DIMENSIONS: u32 = 1 << 30;

    /// The sampler for sample number `index` of `pixel`, whose coordinates are below 2¹⁶.
    #[inline]
    pub fn new(seed: u32, pixel: UVec2, index: u32) -> Self {
        Self { key: hash(hash(seed) ^ hash(pixel.x | pixel.y << 16)), reversed_index: index.reverse_bits() }
    }

    /// A number in `[0, 1)`.
    ///
    /// The shuffled index, left reversed, is already a van der Corput point, and 2ᵏ of them form an
    /// evenly spaced lattice with a random shift. For a choice between cases that beats a scramble.
    #[inline]
    pub fn number(self, dimension: u32) -> f32 {
        to_unit(scramble(self.reversed_index, self.seed(dimension, 0)))
    }

    /// A point in `[0, 1)²`.
    #[inline]
    pub fn point(self, dimension: u32) -> Vec2 {
        let bits = self.point_bits(dimension);
        Vec2::new(to_unit(bits.x), to_unit(bits.y))
    }

    /// The same point in units of 2⁻³², for choices that need more bits than a float has.
    #[inline]
    pub fn point_bits(self, dimension: u32) -> UVec2 {
        let index = scramble(self.reversed_index, self.seed(dimension, 0)).reverse_bits();
        // With their bits reversed, Sobol's first coordinate is the index, and its second is `pascal`.
        let x = scramble(index, self.seed(dimension, 1));
        let y = scramble(pascal(index), self.seed(dimension, 2));
        if is_native() {
            // x86 needs 16 instructions to reverse a word, but no more for two.
            let both = (u64::from(x) << 32 | u64::from(y)).reverse_bits();
            UVec2::new(both as u32, (both >> 32) as u32)
        } else {
            UVec2::new(x.reverse_bits(), y.reverse_bits())
        }
    }

    /// A point of a randomly shifted lattice, in units of 2⁻³².
    ///
    /// Every odd `multiplier` gives each aligned run of 2ᵏ samples the same even lattice, in another order. So the multipliers
    /// of two dimensions decide how well those are stratified together. With `None` the pixel has a random one.
    #[inline]
    pub fn lattice_bits(self, dimension: u32, multiplier: Option<u32>) -> UVec2 {
        let shift = UVec2::new(self.seed(dimension, 1), self.seed(dimension, 2));
        let x = self.reversed_index.wrapping_mul(multiplier.unwrap_or(self.seed(dimension, 0) | 1));
        UVec2::new(x.wrapping_add(shift.x), x.wrapping_mul(LATTICE_SLOPE).wrapping_add(shift.y))
    }

    /// The sampler for one of the `parts` into which this sample is split. The parts of all samples make one sequence.
    #[inline]
    pub fn split(self, part: u32, parts: u32) -> Self {
        let index = self.reversed_index.reverse_bits().wrapping_mul(parts).wrapping_add(part);
        Self { reversed_index: index.reverse_bits(), ..self }
    }

    /// Independent numbers, for a use that needs any number of them.
    #[inline]
    pub fn stream(self, dimension: u32) -> Stream {
        Stream(self.seed(dimension, 3) ^ hash(self.reversed_index))
    }

    #[inline]
    fn seed(self, dimension: u32, part: u32) -> u32 {
        hash(self.key.wrapping_add((dimension << 2 | part).wrapping_mul(GOLDEN_RATIO)))
    }
}

/// A sequence of pseudo-random numbers: the hashes of a Weyl sequence.
#[derive(Clone, Copy, Debug)]
pub struct Stream(u32);

impl Stream {
    /// The next number in `[0, 1)`.
    #[inline]
    pub fn number(&mut self) -> f32 {
        to_unit(self.split().0)
    }

    /// The next number, with the exponential distribution of mean 1.
    #[inline]
    pub fn exponential(&mut self) -> f32 {
        -(1.0 - self.number()).ln()
    }

    /// Another sequence, which is independent of the rest of this one.
    #[inline]
    pub fn split(&mut self) -> Self {
        self.0 = self.0.wrapping_add(GOLDEN_RATIO);
        Self(hash(self.0))
    }
}

/// The float in `[0, 1)` for a fraction in units of 2⁻³².
#[inline]
pub fn to_unit(bits: u32) -> f32 {
    (bits >> 8) as f32 * (1.0 / 16_777_216.0)
}

/// The reverse of [`to_unit`], for what is left of a number after a choice. The low bits, which a float lacks, are those
/// of `noise`.
#[inline]
pub fn to_fraction(unit: f32, noise: u32) -> u32 {
    ((unit * 8_388_608.0) as u32).min(8_388_607) << 9 | noise & 511
}

/// A bijection that mixes all bits: Wellons' `lowbias32` (<https://nullprogram.com/blog/2018/07/31/>).
#[inline]
pub fn hash(mut x: u32) -> u32 {
    x = (x ^ x >> 16).wrapping_mul(0x7feb_352d);
    x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
    x ^ x >> 16
}

/// Flips each bit by a hash of the bits below it, which is Owen's scramble of the reversed word.
/// The constants are from Vegdahl, "Building a Better LK Hash", 2021.
#[inline]
fn scramble(mut x: u32, seed: u32) -> u32 {
    x ^= x.wrapping_mul(0x3d20_adea);
    x = x.wrapping_add(seed).wrapping_mul(seed >> 16 | 1);
    x ^= x.wrapping_mul(0x0552_6c56);
    x ^ x.wrapping_mul(0x53a2_2864)
}

/// Multiplies by Pascal's triangle modulo 2. By Lucas' theorem, that adds to each bit every bit whose
/// position is a superset of its own, which takes one step for each bit of a position.
#[inline]
fn pascal(mut x: u32) -> u32 {
    x ^= x >> 1 & 0x5555_5555;
    x ^= x >> 2 & 0x3333_3333;
    x ^= x >> 4 & 0x0f0f_0f0f;
    x ^= x >> 8 & 0x00ff_00ff;
    x ^ x >> 16
}
