//! The contract between kernels and a runtime. The macros generate code against it, and kernel authors
//! have no need of it.

mod call;
mod guard;
mod source;
mod storage;

pub use call::{Argument, Arguments, Call, Dealer, Job, Prepared, Target, cells, deal};
pub use guard::{Stop, Watch, enter, poll};
pub use raywarp_macros::check_kernels;
pub use source::{ConcreteType, ItemPath, Kernels, SourceFile};
pub use storage::{Mirror, Mirrors, Storage, StorageMut, TransferError};

use crate::Data;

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
