//! The traversal's accesses to memory that have no bounds check.
//!
//! Its inner loops read rows of blocks and entries of stacks at computed offsets, where checks would cost time.
//! Each type here keeps such offsets in private fields, and clamps them as they are stored, a whole vector at a
//! time. Everything that this module exports is safe to call with any arguments: a bug elsewhere can give wrong
//! hits or a panic, but no access out of bounds.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::prelude::*;

use super::blocks::{ROWS, WIDEST};
use super::stacks::{ChildHits, Entries};
use super::state::{Column, NUMBERS};
use super::steps::Cursor;
use super::vectors::{Vector, WINDOW};

/// A [`Row`] counts eighths of a row. With that unit, an x86 address can scale it to bytes in a BVH of either width.
const EIGHTHS: u32 = 8;

/// One of the rows of a block.
///
/// Invariant: the field is at most that of [`Self::LAST`].
#[derive(Clone, Copy, Default)]
pub struct Row(u32);

impl Row {
    const LAST: Self = Self::new(ROWS - 1);

    /// Panics unless `number` is below [`ROWS`].
    #[inline(always)]
    pub const fn new(number: usize) -> Self {
        assert!(number < ROWS);
        Self(number as u32 * EIGHTHS)
    }
}

/// A [`Row`] for each ray.
///
/// Invariant: every word is the field of a valid `Row`.
#[derive(Clone, Copy)]
pub struct RowColumn(Column);

impl Default for RowColumn {
    fn default() -> Self {
        Self(Column([0; _]))
    }
}

impl RowColumn {
    /// Sets the rows of the rays from number `first` on, from the bits of a row's number in each lane.
    #[inline(always)]
    pub fn set_all<S: Simd, V: Vector<S>>(&mut self, first: usize, numbers: V) {
        let rows = (numbers.to_bits() * EIGHTHS).min(Row::LAST.0);
        rows.store_slice(&mut self.0.0[first..][..V::LEN]);
    }

    /// Sets one ray's row, from the row's number.
    #[inline(always)]
    pub fn set(&mut self, ray: usize, number: u32) {
        self.0.0[ray] = number.min(ROWS as u32 - 1) * EIGHTHS;
    }

    #[inline(always)]
    pub fn get(&self, ray: usize) -> Row {
        Row(self.0.0[ray % NUMBERS])
    }

    /// The row that a vector of rays from number `first` on have in common, if they all have the same.
    #[inline(always)]
    pub fn common<S: Simd, V: Vector<S>>(&self, simd: S, first: usize) -> Option<Row> {
        let row = self.get(first);
        self.0.load::<S, V>(simd, first).to_bits().simd_eq(row.0).all_true().then_some(row)
    }
}

/// A node or a leaf, whose rows are vectors of type `V`.
///
/// Invariant: `words` has the length `ROWS * V::LEN`.
#[derive(Clone, Copy)]
pub struct Block<'a, S, V> {
    pub simd: S,
    words: &'a [u32],
    vector: PhantomData<V>,
}

/// The words of the block with this number.
#[inline(always)]
fn block_range<S: Simd, V: Vector<S>>(number: u32) -> Range<usize> {
    let start = number as usize * ROWS * V::LEN;
    start..start + ROWS * V::LEN
}

impl<'a, S: Simd, V: Vector<S>> Block<'a, S, V> {
    /// The block with this number among the `words` of all blocks. Panics if there is none.
    #[inline(always)]
    pub fn new(simd: S, words: &'a [u32], number: u32) -> Self {
        Self { simd, words: &words[block_range::<S, V>(number)][..ROWS * V::LEN], vector: PhantomData }
    }

    #[inline(always)]
    pub fn words(self) -> &'a [u32] {
        self.words
    }

    #[inline(always)]
    pub fn row(self, row: Row) -> &'a [u32] {
        let start = row.0 as usize * (V::LEN / EIGHTHS as usize);
        // SAFETY: by the invariant of `Row`, `start` is at most `(ROWS - 1) * V::LEN`. The block has
        // `ROWS * V::LEN` words.
        unsafe { self.words.get_unchecked(start..start + V::LEN) }
    }

    #[inline(always)]
    pub fn load(self, row: Row) -> V {
        V::load(self.simd, self.row(row))
    }
}

/// A queue of rays that are about to visit a block, stored as a structure of arrays. It holds up to `N - WIDEST` rays.
///
/// These invariants hold for every element of the arrays, whatever `len` is:
/// - each of `blocks` is at most `last_block`;
/// - each of `tops` lies in `WINDOW..=last_top`;
/// - each of `new_tops` lies in `WINDOW..=last_top + WIDEST`.
#[repr(C, align(64))]
pub struct BlockQueue<const N: usize> {
    pub rays: [u32; N],
    /// The bits of each ray's [limit](Cursor::limit).
    pub limits: [u32; N],
    blocks: [u32; N],
    /// The top of each ray's stack before its visit.
    tops: [u32; N],
    /// The top of each ray's stack after its visit.
    new_tops: [u32; N],
    pub len: usize,
    last_block: u32,
    last_top: u32,
}

impl<const N: usize> BlockQueue<N> {
    pub const EMPTY: Self = Self {
        rays: [0; N],
        limits: [0; N],
        blocks: [0; N],
        tops: [WINDOW as u32; N],
        new_tops: [WINDOW as u32; N],
        len: 0,
        last_block: 0,
        last_top: WINDOW as u32,
    };

    /// Empties the queue, for a BVH of this many `blocks` and for stacks with this many `entries` in all.
    #[inline(always)]
    pub fn reset(&mut self, blocks: usize, entries: usize) {
        let bounds = ((blocks - 1) as u32, ((entries - WIDEST) as u32).clamp(WINDOW as u32, i32::MAX as u32));
        if bounds != (self.last_block, self.last_top) {
            std::hint::cold_path();
            *self = Self { last_block: bounds.0, last_top: bounds.1, ..Self::EMPTY };
        }
        self.len = 0;
    }

    /// Appends the lanes of `mask`. The vectors hold the bits of the rays, the blocks' numbers, the tops and
    /// the limits.
    #[inline(always)]
    pub fn extend<S: Simd, V: Vector<S>>(&mut self, [rays, blocks, tops, limits]: [V; 4], mask: u32) {
        let lanes = self.len..self.len + V::LEN;
        rays.pack(mask).store(&mut self.rays[lanes.clone()]);
        limits.pack(mask).store(&mut self.limits[lanes.clone()]);
        blocks.pack(mask).to_bits().min(self.last_block).store_slice(&mut self.blocks[lanes.clone()]);
        let tops = tops.pack(mask).to_bits().max(WINDOW as u32).min(self.last_top);
        tops.store_slice(&mut self.tops[lanes.clone()]);
        tops.store_slice(&mut self.new_tops[lanes]);
        self.len += mask.count_ones() as usize;
    }

    /// Appends one ray, whose child is the number of its block.
    #[inline(always)]
    pub fn push(&mut self, Cursor { ray, child, top, limit }: Cursor) {
        let (index, top) = (self.len, top.max(WINDOW as u32).min(self.last_top));
        (self.rays[index], self.limits[index]) = (ray, limit.to_bits());
        (self.blocks[index], self.tops[index], self.new_tops[index]) = (child.min(self.last_block), top, top);
        self.len += 1;
    }

    /// Writes `count` copies of the last ray beyond the end, so that a loop may run past it. Visiting a copy
    /// repeats the work of the original.
    #[inline(always)]
    pub fn pad(&mut self, count: usize) {
        let Some(last) = self.len.checked_sub(1) else { return };
        for column in [&mut self.rays, &mut self.limits, &mut self.blocks, &mut self.tops] {
            let word = column[last];
            column[last + 1..][..count].fill(word);
        }
    }

    #[inline(always)]
    pub fn blocks(&self) -> &[u32; N] {
        &self.blocks
    }

    #[inline(always)]
    pub fn new_tops(&self) -> &[u32; N] {
        &self.new_tops
    }

    /// Joins the queue to the `words` of all blocks and the `entries` of all stacks. Panics if they are smaller
    /// than the sizes that it was [reset](Self::reset) for.
    #[inline(always)]
    pub fn visit<'a, S: Simd, V: Vector<S>>(
        &'a mut self,
        simd: S,
        words: &'a [u32],
        entries: Entries<'a>,
    ) -> Visit<'a, S, V, N> {
        const { assert!(V::LEN <= WIDEST && u16::BITS as usize <= WIDEST) };
        assert!((self.last_block as usize) < words.len() / (ROWS * V::LEN));
        assert!(self.last_top as usize + WIDEST <= entries.keys.len().min(entries.children.len()));
        Visit { queue: self, simd, words, entries, vector: PhantomData }
    }
}

/// A [`BlockQueue`] with the memory that its offsets point into.
///
/// Invariant: `words` holds the queue's last block, and both arrays of `entries` have at least
/// `last_top + WIDEST` elements.
pub struct Visit<'a, S, V, const N: usize> {
    queue: &'a mut BlockQueue<N>,
    simd: S,
    words: &'a [u32],
    entries: Entries<'a>,
    vector: PhantomData<V>,
}

impl<'a, S: Simd, V: Vector<S>, const N: usize> Visit<'a, S, V, N> {
    #[inline(always)]
    pub fn queue(&self) -> &BlockQueue<N> {
        self.queue
    }

    /// The block that the ray at `index` visits.
    #[inline(always)]
    pub fn block(&self, index: usize) -> Block<'a, S, V> {
        // SAFETY: the number is at most the queue's `last_block`, and `words` holds that block.
        let words = unsafe { self.words.get_unchecked(block_range::<S, V>(self.queue.blocks[index])) };
        Block { simd: self.simd, words, vector: PhantomData }
    }

    /// Pushes children onto the stack of the ray at `index`.
    #[inline(always)]
    pub fn push(&mut self, index: usize, hits: ChildHits<V>) {
        let top = self.queue.tops[index];
        // SAFETY: `top` is at most `last_top`, and `V::LEN` is at most `WIDEST`.
        unsafe { self.entries_unchecked(top as usize..top as usize + V::LEN) }.write(hits);
        // The mask has at most `WIDEST` bits, so this keeps the invariant of `new_tops`.
        let mask: u16 = hits.mask;
        self.queue.new_tops[index] = top + mask.count_ones();
    }

    /// Does [`Entries::pop_nearest`] for the stack of the ray at `index`, whose top is then one below its `new_tops`.
    #[inline(always)]
    pub fn pop_nearest(&mut self, index: usize) -> (u32, u32) {
        let (top, simd) = (self.queue.new_tops[index] as usize, self.simd);
        // SAFETY: `top` lies in `WINDOW..=last_top + WIDEST`.
        unsafe { self.entries_unchecked(top - WINDOW..top) }.pop_nearest(simd)
    }

    /// # Safety
    /// `range` must lie within `0..last_top + WIDEST`.
    #[inline(always)]
    unsafe fn entries_unchecked(&mut self, range: Range<usize>) -> Entries<'_> {
        let Entries { keys, children } = &mut self.entries;
        // SAFETY: both arrays have at least `last_top + WIDEST` elements.
        unsafe {
            Entries {
                keys: keys.get_unchecked_mut(range.clone()),
                children: children.get_unchecked_mut(range),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch, f32x8};

    use super::*;

    const BLOCK_WORDS: usize = ROWS * 8;

    /// Feeds a queue and a column with offsets that are far out of range, as a bug elsewhere might.
    fn visit_with_stray_offsets<S: Simd>(simd: S) {
        let (words, mut keys, mut children) = (Vec::from_iter(0..3 * BLOCK_WORDS as u32), [7; 40], [9; 40]);
        let (mut queue, mut rows) = (BlockQueue::<32>::EMPTY, RowColumn::default());
        queue.reset(3, keys.len());
        for stray in [0, 3, 1 << 20, u32::MAX] {
            queue.extend([f32x8::word(simd, stray); 4], 0x7f);
            queue.push(Cursor { ray: stray, child: stray, top: stray, limit: 0.0 });
        }
        rows.set_all(0, f32x8::word(simd, 1000));
        rows.set(1, u32::MAX);
        let mut visit =
            queue.visit::<S, f32x8<S>>(simd, &words, Entries { keys: &mut keys, children: &mut children });
        for index in 0..32 {
            let block = visit.block(index);
            let last_word = if index < 8 { BLOCK_WORDS - 1 } else { words.len() - 1 };
            assert_eq!(block.row(rows.get(index % 2))[7], last_word as u32);
            visit.push(index, ChildHits::new(0xff, f32x8::word(simd, 0), f32x8::word(simd, 5)));
            assert_eq!(visit.pop_nearest(index).1, 5);
        }
        assert!(queue.new_tops().iter().all(|&top| (WINDOW..=keys.len()).contains(&(top as usize))));
    }

    #[test]
    fn stray_offsets_stay_in_bounds() {
        dispatch!(Level::baseline(), simd => visit_with_stray_offsets(simd));
    }

    #[test]
    #[should_panic(expected = "last_block")]
    fn a_queue_refuses_a_smaller_bvh() {
        let (mut queue, entries) =
            (BlockQueue::<32>::EMPTY, Entries { keys: &mut [0; 40], children: &mut [0; 40] });
        queue.reset(2, 40);
        dispatch!(Level::baseline(), simd => { queue.visit::<_, f32x8<_>>(simd, &[0; BLOCK_WORDS], entries); });
    }
}
