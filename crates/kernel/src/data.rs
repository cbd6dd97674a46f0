//! The layout that host and device share.

use glam::{
    Affine2, Affine3, Affine3A, DAffine2, DAffine3, DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, Mat3A,
    Vec3A,
};
use glam::{IVec2, IVec3, IVec4, Mat2, Mat3, Mat4, Quat, UVec2, UVec3, UVec4, Vec2, Vec3, Vec4};
use half::f16;

/// A value that can cross to a device as a run of 32-bit words. Implement it with `#[derive(Data)]`.
///
/// Fields follow each other in declaration order with no padding, so a `Vec3` is three words. An enum
/// is its variant's position, then that variant's fields, padded with zeros to the longest variant.
/// A 64-bit number is two words, low then high. One of 8 or 16 bits takes a word, except as the element of an
/// array or buffer: there four or two share a word, from the low bits up.
/// Elements of a multiple of four words are the fastest for a GPU to load.
pub trait Data: Copy + Send + Sync + 'static {
    /// How many words a value takes.
    const WORDS: usize;

    /// How many values share a word in an array. It is 1 for all but the numbers of 8 and 16 bits.
    #[doc(hidden)]
    const PER_WORD: usize = 1;

    /// Writes the value to the first [`Self::WORDS`] of `words`.
    fn encode(&self, words: &mut [u32]);

    /// Reads a value from the first [`Self::WORDS`] of `words`. Any words give a valid value.
    fn decode(words: &[u32]) -> Self;
}

/// Fills `words` with as many of `values` as fit, laid out as an array.
#[inline]
pub(crate) fn encode_all<T: Data>(values: &[T], words: &mut [u32]) {
    if T::PER_WORD == 1 {
        let places = words.chunks_exact_mut(T::WORDS.max(1));
        return values.iter().zip(places).for_each(|(value, words)| value.encode(words));
    }
    let bits = 32 / T::PER_WORD;
    for (values, word) in values.chunks(T::PER_WORD).zip(words) {
        *word = values.iter().rfold(0, |higher, value| {
            let mut own = [0];
            value.encode(&mut own);
            higher << bits | own[0] & u32::MAX >> (32 - bits)
        });
    }
}

/// The value at `index` of the array that lies in `words`.
#[inline]
fn decode_at<T: Data>(words: &[u32], index: usize) -> T {
    match T::PER_WORD {
        1 => T::decode(&words[index * T::WORDS..]),
        count => T::decode(&[words[index / count] >> (index % count * (32 / count))]),
    }
}

/// Appends the values that `words` have room for to `values`, but at most `most`.
pub(crate) fn decode_all<T: Data>(words: &[u32], most: usize, values: &mut Vec<T>) {
    if T::PER_WORD == 1 {
        return values.extend(words.chunks_exact(T::WORDS.max(1)).take(most).map(T::decode));
    }
    values.extend((0..most.min(words.len() * T::PER_WORD)).map(|index| decode_at::<T>(words, index)));
}

macro_rules! word {
    ($($ty:ty, $per_word:literal: $encode:expr, $decode:expr;)*) => {$(
        impl Data for $ty {
            const WORDS: usize = 1;
            const PER_WORD: usize = $per_word;

            #[inline]
            fn encode(&self, words: &mut [u32]) {
                words[0] = $encode(*self);
            }

            #[inline]
            fn decode(words: &[u32]) -> Self {
                $decode(words[0])
            }
        }
    )*};
}

word! {
    u32, 1: u32::from, u32::from;
    i32, 1: i32::cast_unsigned, u32::cast_signed;
    f32, 1: f32::to_bits, f32::from_bits;
    bool, 1: u32::from, |word| word != 0;
    u8, 4: u32::from, |word| word as u8;
    i8, 4: |value| value as u32, |word| word as i8;
    u16, 2: u32::from, |word| word as u16;
    i16, 2: |value| value as u32, |word| word as i16;
    f16, 2: |value: f16| value.to_bits().into(), |word| f16::from_bits(word as u16);
}

macro_rules! as_array {
    ($($ty:ty: $array:ty, $to:expr, $from:expr;)*) => {$(
        impl Data for $ty {
            const WORDS: usize = <$array>::WORDS;

            #[inline]
            fn encode(&self, words: &mut [u32]) {
                $to(self).encode(words);
            }

            #[inline]
            fn decode(words: &[u32]) -> Self {
                $from(&<$array>::decode(words))
            }
        }
    )*};
}

macro_rules! vector {
    ($($ty:ty: $array:ty),*) => {
        as_array! { $($ty: $array, |v: &$ty| v.to_array(), |array: &$array| <$ty>::from_array(*array);)* }
    };
}

vector!(Vec2: [f32; 2], Vec3: [f32; 3], Vec4: [f32; 4], Quat: [f32; 4]);
vector!(UVec2: [u32; 2], UVec3: [u32; 3], UVec4: [u32; 4]);
vector!(IVec2: [i32; 2], IVec3: [i32; 3], IVec4: [i32; 4]);
vector!(DVec2: [f64; 2], DVec3: [f64; 3], DVec4: [f64; 4], DQuat: [f64; 4], Vec3A: [f32; 3]);

macro_rules! matrix {
    ($($ty:ty: $array:ty),*) => {
        as_array! { $($ty: $array, <$ty>::to_cols_array, <$ty>::from_cols_array;)* }
    };
}

matrix!(Mat2: [f32; 4], Mat3: [f32; 9], Mat3A: [f32; 9], Mat4: [f32; 16]);
matrix!(DMat2: [f64; 4], DMat3: [f64; 9], DMat4: [f64; 16]);
matrix!(Affine2: [f32; 6], Affine3: [f32; 12], Affine3A: [f32; 12], DAffine2: [f64; 6], DAffine3: [f64; 12]);

as_array! {
    i64: u64, |v: &i64| *v as u64, |bits: &u64| *bits as i64;
    usize: u64, |v: &usize| *v as u64, |bits: &u64| *bits as usize;
    isize: u64, |v: &isize| *v as u64, |bits: &u64| *bits as isize;
    f64: u64, |v: &f64| v.to_bits(), |bits: &u64| f64::from_bits(*bits);
    u64: [u32; 2], |v: &u64| [*v as u32, (*v >> 32) as u32], |w: &[u32; 2]| u64::from(w[0]) | u64::from(w[1]) << 32;
}

impl<T: Data, const N: usize> Data for [T; N] {
    const WORDS: usize = T::WORDS * N.div_ceil(T::PER_WORD);

    #[inline]
    fn encode(&self, words: &mut [u32]) {
        encode_all(self, &mut words[..Self::WORDS]);
    }

    #[inline]
    fn decode(words: &[u32]) -> Self {
        std::array::from_fn(|i| decode_at(words, i))
    }
}

impl<T: Data> Data for Option<T> {
    const WORDS: usize = 1 + T::WORDS;

    #[inline]
    fn encode(&self, words: &mut [u32]) {
        words[0] = self.is_some().into();
        match self {
            Some(value) => value.encode(&mut words[1..]),
            None => words[1..Self::WORDS].fill(0),
        }
    }

    #[inline]
    fn decode(words: &[u32]) -> Self {
        (words[0] != 0).then(|| T::decode(&words[1..]))
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt),*) => {
        impl<$($name: Data),*> Data for ($($name,)*) {
            const WORDS: usize = 0 $(+ $name::WORDS)*;

            #[inline]
            fn encode(&self, mut words: &mut [u32]) {
                $(crate::generated::put(&mut words, &self.$index);)*
            }

            #[inline]
            fn decode(mut words: &[u32]) -> Self {
                ($(crate::generated::take::<$name>(&mut words),)*)
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
