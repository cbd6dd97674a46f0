//! The SIMD operations that the traversal needs beyond those of `fearless_simd`.
//!
//! Vectors of floats also carry integer words, as their bits.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, u32x8};

use super::blocks::WIDEST;
use crate::kernels::geometry::watertight::Real;

/// The number of keys among which [`least_key`] chooses.
pub const WINDOW: usize = 8;

/// A stack's key is the bits of a distance, without the sign and without this many low bits.
pub const KEY_SHIFT: u32 = 15;

/// A vector that holds one row of a block.
pub trait Vector<S: Simd>: SimdFloat<S, Element = f32> + Real<Bool = <Self as SimdBase<S>>::Mask> {
    /// Loads the start of `words`.
    #[inline(always)]
    fn load(simd: S, words: &[u32]) -> Self {
        Self::from_slice(simd, bytemuck::cast_slice(&words[..Self::LEN]))
    }

    /// Overwrites the start of `words`.
    #[inline(always)]
    fn store(self, words: &mut [u32]) {
        self.store_slice(bytemuck::cast_slice_mut(&mut words[..Self::LEN]));
    }

    /// The same word in every lane.
    #[inline(always)]
    fn word(simd: S, word: u32) -> Self {
        Self::splat(simd, f32::from_bits(word))
    }

    /// The consecutive integers from `first` on.
    #[inline(always)]
    fn count_from(simd: S, first: usize) -> Self {
        Self::from_fn(simd, |lane| f32::from_bits(first as u32 + lane as u32))
    }

    /// Gathers lanes of `self`. Each of `lanes` holds the number of its source lane, in the bits from `SHIFT` on.
    fn permute<const SHIFT: u32>(self, lanes: Self) -> Self;

    /// Moves the lanes of `mask` to the front. Unlike `compress`, it leaves the other lanes arbitrary, which is
    /// quicker.
    fn pack(self, mask: u32) -> Self;

    /// The key of the distance in each lane. Any further keys are arbitrary.
    #[inline(always)]
    fn keys(self) -> [u16; WIDEST] {
        let words = self.to_bits() >> KEY_SHIFT;
        std::array::from_fn(|lane| words[lane % Self::LEN] as u16)
    }
}

macro_rules! impl_real {
    ($($vector:ty),*) => {$(
        impl<S: Simd> Real for $vector {
            type Bool = <Self as SimdBase<S>>::Mask;

            #[inline(always)]
            fn is_at_least(self, other: Self) -> Self::Bool {
                self.simd_ge(other)
            }

            #[inline(always)]
            fn reciprocal(self) -> Self {
                self.recip()
            }

            #[inline(always)]
            fn times_plus(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

impl_real!(f32x8<S>, f32x16<S>);

/// Transposes the square matrix in the first `V::LEN` rows.
#[inline(always)]
pub fn transpose<S: Simd, V: Vector<S>>(rows: &mut [V; WIDEST]) {
    for _ in 0..V::LEN.ilog2() {
        let old = *rows;
        for row in 0..V::LEN / 2 {
            (rows[2 * row], rows[2 * row + 1]) = old[row].interleave(old[row + V::LEN / 2]);
        }
    }
}

/// For each mask, the numbers of its lanes in ascending order, at four bits each.
static PACKINGS: [u32; 256] = {
    let (mut table, mut mask) = ([0; 256], 1usize);
    while mask < 256 {
        table[mask] = table[mask & (mask - 1)] << 4 | mask.trailing_zeros();
        mask += 1;
    }
    table
};

impl<S: Simd> Vector<S> for f32x8<S> {
    #[inline(always)]
    fn permute<const SHIFT: u32>(self, lanes: Self) -> Self {
        let lanes = lanes.to_bits() >> SHIFT;
        #[cfg(target_arch = "x86_64")]
        if self.simd.level().as_avx2().is_some() {
            let (values, lanes) = (bytemuck::cast(self.to_array()), bytemuck::cast(lanes.to_array()));
            // SAFETY: the SIMD token's level proves that the processor has AVX2.
            let permuted = unsafe { _mm256_permutevar8x32_ps(values, lanes) };
            return Self::load_array(self.simd, bytemuck::cast(permuted));
        }
        self.swizzle_dyn(((lanes & 7) * 0x0404_0404 + 0x0302_0100).to_bytes())
    }

    #[inline(always)]
    fn pack(self, mask: u32) -> Self {
        let shifts = u32x8::load_array(self.simd, [0, 4, 8, 12, 16, 20, 24, 28]);
        self.permute::<0>(Self::from_bits(u32x8::splat(self.simd, PACKINGS[mask as usize % 256]) >> shifts))
    }
}

#[cfg(target_arch = "x86_64")]
impl Vector<fearless_simd::Avx512> for f32x16<fearless_simd::Avx512> {
    #[inline(always)]
    fn permute<const SHIFT: u32>(self, lanes: Self) -> Self {
        // SAFETY: a vector of this type holds an `Avx512` token, which proves that the processor has AVX-512.
        unsafe { _mm512_permutexvar_ps((lanes.to_bits() >> SHIFT).into(), self.into()) }.simd_into(self.simd)
    }

    /// This merges into `self`, since the form that zeroes the other lanes has a false dependency on AMD's processors.
    #[inline(always)]
    fn pack(self, mask: u32) -> Self {
        // SAFETY: a vector of this type holds an `Avx512` token, which proves that the processor has AVX-512.
        unsafe { _mm512_mask_compress_ps(self.into(), mask as u16, self.into()) }.simd_into(self.simd)
    }

    #[inline(always)]
    fn keys(self) -> [u16; WIDEST] {
        // SAFETY: a vector of this type holds an `Avx512` token, which proves that the processor has AVX-512.
        bytemuck::cast(unsafe { _mm512_cvtepi32_epi16((self.to_bits() >> KEY_SHIFT).into()) })
    }
}

/// A word with the least of the keys in its low half, and that key's index.
#[inline(always)]
pub fn least_key<S: Simd>(simd: S, keys: [u16; WINDOW]) -> (u32, usize) {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_sse4_2().is_some() {
        // SAFETY: the SIMD token's level proves that the processor has SSE4.1.
        let found = unsafe { _mm_cvtsi128_si32(_mm_minpos_epu16(bytemuck::cast(keys))) } as u32;
        // SAFETY: the instruction gives an index below 8 in bits 16 to 18, and zeros above them.
        unsafe { std::hint::assert_unchecked(found >> 16 < WINDOW as u32) };
        return (found, (found >> 16) as usize);
    }
    let least = u32x8::from_fn(simd, |index| u32::from(keys[index]) << 16 | index as u32).reduce_min();
    (least >> 16, least as usize % WINDOW)
}

/// Prefetches the cache lines that hold `count` words from `address` on, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const u32, count: usize) {
    #[cfg(target_arch = "x86_64")]
    for word in (0..count).step_by(16) {
        // SAFETY: every x86-64 processor has the instruction, and it faults on no address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.wrapping_add(word).cast()) };
    }
    let _ = (address, count);
}
