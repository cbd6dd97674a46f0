//! The words of a buffer, in a form that machine code can read safely.

use std::sync::atomic::AtomicU32;

use memmap2::MmapMut;

/// The words after every memory. An access starts at most at a memory's length, and stays within these.
pub(crate) const PADDING: u32 = 64;

/// Words that all cores share.
#[derive(Debug)]
pub struct Memory {
    pages: MmapMut,
    /// The start of `pages`, taken while they were borrowed exclusively.
    start: usize,
    len: usize,
}

impl Memory {
    /// `len` words of zeros.
    pub fn zeroed(len: usize) -> std::io::Result<Self> {
        let mut pages = MmapMut::map_anon(len.saturating_add(PADDING as usize).saturating_mul(4))?;
        // Lanes read all over a buffer, and with small pages would miss the TLB as often as the cache.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Ok(Self { start: pages.as_mut_ptr().expose_provenance(), pages, len })
    }

    /// The words, to fill.
    pub fn words_mut(&mut self) -> &mut [u32] {
        &mut bytemuck::cast_slice_mut(&mut self.pages)[..self.len]
    }

    /// The words, which kernels may be changing.
    pub fn cells(&self) -> &[AtomicU32] {
        // SAFETY: the pages are aligned, writable and initialised, and live as long as `self`. The one other
        // way to them, `words_mut`, borrows `self` exclusively.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.start), self.len) }
    }
}
