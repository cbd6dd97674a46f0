//! The words of a buffer, in a form that machine code can access safely.

use std::sync::atomic::AtomicU32;

use memmap2::{MmapOptions, MmapRaw};

/// The words that are mapped after the end of every memory, in which accesses with clamped offsets land.
pub(crate) const PADDING: u32 = 64;

/// Words that all cores share, aligned to a page.
#[derive(Debug)]
pub struct Memory {
    /// The words and their padding.
    pages: MmapRaw,
    len: usize,
}

impl Memory {
    /// The most words in a memory that a kernel accesses, which is just under 8 GiB. A gather's offsets are
    /// signed.
    pub const MAX_WORDS: usize = i32::MAX as usize - PADDING as usize;

    /// Allocates `len` words of zeros.
    pub fn zeroed(len: usize) -> std::io::Result<Self> {
        let bytes = len.saturating_add(PADDING as usize).saturating_mul(size_of::<u32>());
        let pages = MmapOptions::new().len(bytes).map_anon()?;
        // Lanes read all over a buffer, and with small pages would miss the TLB as often as the cache.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Ok(Self { pages: pages.into(), len })
    }

    /// The words, while no kernel is using them.
    pub fn words_mut(&mut self) -> &mut [u32] {
        // SAFETY: the mapping is page-aligned, writable and initialised, holds at least `len` words, and
        // lives as long as `self`. Everything else that reaches it borrows `self`, which is borrowed
        // exclusively here.
        unsafe { std::slice::from_raw_parts_mut(self.pages.as_mut_ptr().cast(), self.len) }
    }

    /// The words, which kernels may be changing.
    pub fn cells(&self) -> &[AtomicU32] {
        // SAFETY: the mapping is as `words_mut` says, and an `AtomicU32` has the layout of a `u32`. While
        // `self` is shared, Rust reaches the words only through atomics. Machine code loads and stores
        // aligned words, each of which the processor treats as a relaxed atomic access.
        unsafe { std::slice::from_raw_parts(self.pages.as_mut_ptr().cast(), self.len) }
    }

    /// The address of the first word, through which machine code may reach the words and their [`PADDING`].
    pub(crate) fn address(&self) -> usize {
        self.pages.as_mut_ptr().expose_provenance()
    }
}
