//! Parallel allocation and scheduling for the builders.

use rayon::prelude::*;

use super::BuildError;

/// The fewest primitives that are worth a task of their own.
pub const GRAIN: usize = 4096;

/// The fewest wide nodes that are worth a task of their own.
pub const NODE_GRAIN: usize = 512;

/// A vector of default values. All threads fill it, since touching fresh pages is most of the cost.
pub fn allocate<T: Clone + Default + Send>(len: usize) -> Result<Vec<T>, BuildError> {
    collect(rayon::iter::repeat_n(T::default(), len))
}

/// Collects in parallel. If memory runs out, it returns an error and does not abort.
pub fn collect<T: Send>(items: impl IndexedParallelIterator<Item = T>) -> Result<Vec<T>, BuildError> {
    let mut values = Vec::new();
    values.try_reserve_exact(items.len()).map_err(|_| BuildError::OutOfMemory)?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(values.spare_capacity_mut());
    values.par_extend(items.with_min_len(GRAIN));
    Ok(values)
}

/// Runs two jobs, in parallel if they cover enough primitives.
pub fn join<A: Send, B: Send>(
    primitives: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if primitives > GRAIN { rayon::join(a, b) } else { (a(), b()) }
}

/// Cuts `items` into the slices between consecutive `offsets`, which start at 0.
pub fn split_at_offsets<'a, T>(mut items: &'a mut [T], offsets: &[usize]) -> Vec<&'a mut [T]> {
    offsets.windows(2).filter_map(|pair| items.split_off_mut(..pair[1] - pair[0])).collect()
}

/// Asks the kernel to back `memory` with huge pages. Rays jump all over a BVH, and with small pages most jumps
/// would miss the TLB as well as the cache.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies within `memory`, and this advice changes no contents. A refusal is harmless.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}
