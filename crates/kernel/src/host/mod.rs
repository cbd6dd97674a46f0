//! The contract between kernels and a runtime. The macros generate code against it, and kernel authors
//! have no need of it.

mod call;
mod guard;
mod storage;

pub use call::{Argument, Arguments, Call, Dealer, Entry, Job, Prepared, Target, cells, deal};
pub use guard::{Stop, Watch, enter, poll};
pub use storage::{Mirror, Mirrors, Storage, StorageMut, TransferError};

use crate::Data;

/// The kernel code of one module tree, as [`kernels!`](crate::kernels) embeds it.
#[derive(Debug)]
pub struct Kernels {
    /// The `module_path!()` of the tree's root.
    pub module: &'static str,
    /// The files of the tree, the one that holds its root first.
    pub files: &'static [SourceFile],
    /// The trees that this one calls, each with the path by which its source names it.
    pub uses: &'static [(&'static str, &'static Kernels)],
}

/// One file of kernel code.
#[derive(Debug)]
pub struct SourceFile {
    /// The file's module below the tree's root, such as `shapes::sphere`; empty for the root.
    pub module: &'static str,
    /// The path that messages show.
    pub path: &'static str,
    /// The file's text.
    pub text: &'static str,
}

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
