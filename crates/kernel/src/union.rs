//! Registers that values of several types take turns to use.

use crate::Data;

/// `N` words that hold one value of any [`Data`] type that fits, as a C union does.
///
/// An enum also shares words among its variants, but it must list them. With a `Union`, generic code can keep values of an
/// open set of types in the same registers, and record elsewhere which type it holds. Reading another type than was written
/// is safe, since any words are a valid `Data` value. Unlike a long array, a `Union` never lies in a GPU's memory.
#[derive(Clone, Copy, Debug)]
pub struct Union<const N: usize> {
    words: [u32; N],
}

impl<const N: usize> Union<N> {
    /// Holds `value`, followed by zeros.
    #[inline]
    pub fn new<T: Data>(value: T) -> Self {
        let mut union = Self { words: [0; N] };
        union.set(value);
        union
    }

    /// Reads the first words as a `T`.
    #[inline]
    pub fn get<T: Data>(&self) -> T {
        const { assert!(T::WORDS <= N, "the type does not fit in the union") };
        T::decode(&self.words)
    }

    /// Overwrites the first words with `value`, and keeps the rest.
    #[inline]
    pub fn set<T: Data>(&mut self, value: T) {
        const { assert!(T::WORDS <= N, "the type does not fit in the union") };
        value.encode(&mut self.words);
    }

    /// Overwrites the words from `offset` on with `value`, if it fits there and bit `offset` of `allowed` is set.
    ///
    /// Registers cannot be indexed, so a shader pays for each allowed offset. Take `allowed` from a [`Spec`](crate::Spec).
    #[inline]
    pub fn set_at<T: Data>(&mut self, offset: u32, value: T, allowed: u32) {
        if allowed.unbounded_shr(offset) & 1 != 0 && offset as usize + T::WORDS <= N {
            value.encode(&mut self.words[offset as usize..]);
        }
    }
}

impl<const N: usize> Data for Union<N> {
    const WORDS: usize = N;

    #[inline]
    fn encode(&self, words: &mut [u32]) {
        words[..N].copy_from_slice(&self.words);
    }

    #[inline]
    fn decode(words: &[u32]) -> Self {
        Self { words: std::array::from_fn(|index| words[index]) }
    }
}
