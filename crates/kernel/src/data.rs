//! The layout that host and device share.

use glam::{IVec2, IVec3, IVec4, Mat2, Mat3, Mat4, Quat, UVec2, UVec3, UVec4, Vec2, Vec3, Vec4};

/// A value that can cross to a device as a run of 32-bit words. Implement it with `#[derive(Data)]`.
///
/// Fields follow each other in declaration order with no padding, so a `Vec3` is three words. An enum
/// is its variant's position, then that variant's fields, padded with zeros to the longest variant.
/// Elements of a multiple of four words are the fastest for a GPU to load.
pub trait Data: Copy + Send + Sync + 'static {
    /// How many words a value takes.
    const WORDS: usize;

    /// Writes the value to the first [`Self::WORDS`] of `words`.
    fn encode(&self, words: &mut [u32]);

    /// Reads a value from the first [`Self::WORDS`] of `words`. Any words give a valid value.
    fn decode(words: &[u32]) -> Self;
}

macro_rules! word {
    ($($ty:ty: $encode:expr, $decode:expr;)*) => {$(
        impl Data for $ty {
            const WORDS: usize = 1;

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
    u32: u32::from, u32::from;
    i32: i32::cast_unsigned, u32::cast_signed;
    f32: f32::to_bits, f32::from_bits;
    bool: u32::from, |word| word != 0;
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

as_array! {
    Mat2: [f32; 4], Mat2::to_cols_array, Mat2::from_cols_array;
    Mat3: [f32; 9], Mat3::to_cols_array, Mat3::from_cols_array;
    Mat4: [f32; 16], Mat4::to_cols_array, Mat4::from_cols_array;
    u64: [u32; 2], |v: &u64| [*v as u32, (*v >> 32) as u32], |w: &[u32; 2]| u64::from(w[0]) | u64::from(w[1]) << 32;
}

impl<T: Data, const N: usize> Data for [T; N] {
    const WORDS: usize = T::WORDS * N;

    #[inline]
    fn encode(&self, words: &mut [u32]) {
        for (i, element) in self.iter().enumerate() {
            element.encode(&mut words[i * T::WORDS..]);
        }
    }

    #[inline]
    fn decode(words: &[u32]) -> Self {
        std::array::from_fn(|i| T::decode(&words[i * T::WORDS..]))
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
