//! What the code that the macros generate calls. It is no part of the API.

pub use raywarp_macros::check_kernels;

use crate::Data;
pub use crate::host::guard::{enter, poll};
pub use crate::workgroup::run_workgroups;

/// Encodes `value` at the front of `words`, and moves past it.
#[inline]
pub fn put<T: Data>(words: &mut &mut [u32], value: &T) {
    value.encode(deal(words, T::WORDS));
}

/// Decodes a value from the front of `words`, and moves past it.
#[inline]
pub fn take<T: Data>(words: &mut &[u32]) -> T {
    let value = T::decode(words);
    *words = &words[T::WORDS..];
    value
}

/// Splits the first `count` elements off `rest`.
#[inline]
pub fn deal<'a, T>(rest: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    let (front, back) = std::mem::take(rest).split_at_mut(count);
    *rest = back;
    front
}
