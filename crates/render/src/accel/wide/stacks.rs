//! The traversal stacks, which hold the children that each ray has yet to visit.
//!
//! A stack is not sorted. Each entry has a 16-bit *key* for the distance to the child's box, and the ray goes
//! on to the least key in the *window* of the top eight entries, which one instruction finds. An
//! [unbounded](crate::kernels::geometry::Ray::is_unbounded) any-hit ray has keys that fall with the distance.
//!
//! The stacks of all rays lie one after another in the same arrays. A *top* is the index there above a stack's
//! last entry.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::blocks::{LEAF, Line, SINGLE, WIDEST};
use super::vectors::{KEY_SHIFT, Vector, WINDOW, least_key};

/// Stands in place of a child, for a ray that has nothing left to visit in its BVH.
pub const DONE: u32 = LEAF | SINGLE;

/// The key of the sentinel entries below the bottom of a stack. It is beyond every distance.
const SENTINEL: u16 = u16::MAX;
/// The offset at which a stack starts within its part of the arrays, after more sentinels than a window reaches. It is also
/// the start of a cache line of children.
const BOTTOM: u32 = 16;

/// The children of a node whose boxes a ray hits.
#[derive(Clone, Copy)]
pub struct ChildHits<V> {
    /// A bit for each such child's lane in the node.
    pub mask: u16,
    /// These two vectors have those children in their first lanes.
    distances: V,
    children: V,
}

impl<V> ChildHits<V> {
    /// Selects the lanes of `mask` from a node's vectors.
    #[inline(always)]
    pub fn new<S: Simd>(mask: u16, distances: V, children: V) -> Self
    where
        V: Vector<S>,
    {
        Self { mask, distances: distances.pack(mask.into()), children: children.pack(mask.into()) }
    }
}

/// A run of stack entries.
pub struct Entries<'a> {
    pub keys: &'a mut [u16],
    pub children: &'a mut [u32],
}

impl Entries<'_> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> Entries<'_> {
        Entries { keys: self.keys, children: self.children }
    }

    #[inline(always)]
    fn part(&mut self, range: Range<usize>) -> Entries<'_> {
        Entries { keys: &mut self.keys[range.clone()], children: &mut self.children[range] }
    }

    /// Writes children to the start of a run that is as long as a vector.
    #[inline(always)]
    pub fn write<S: Simd, V: Vector<S>>(self, hits: ChildHits<V>) {
        let (keys, children) = (hits.distances.keys(), hits.children.to_bits());
        // Few rays hit more children than a window holds, and a stack that stays in one cache line leaves room
        // for the others.
        self.keys[..WINDOW].copy_from_slice(&keys[..WINDOW]);
        self.children[..WINDOW].copy_from_slice(&children.as_slice()[..WINDOW]);
        if hits.mask.count_ones() as usize > WINDOW {
            std::hint::cold_path();
            self.keys.copy_from_slice(&keys[..V::LEN]);
            children.store_slice(self.children);
        }
    }

    /// Removes the entry with the least key from a window, and moves the last entry into its place. Gives the
    /// removed key, for [`within`], and its child.
    #[inline(always)]
    pub fn pop_nearest<S: Simd>(self, simd: S) -> (u32, u32) {
        let Self { keys, children } = self;
        let (key, index) = least_key(simd, std::array::from_fn(|index| keys[index]));
        let child = children[index];
        (keys[index], children[index]) = (keys[WINDOW - 1], children[WINDOW - 1]);
        (key, child)
    }
}

/// The memory of [`Stacks`].
pub struct StackMemory {
    stride: u32,
    keys: Vec<Line>,
    children: Vec<Line>,
}

impl StackMemory {
    /// The entries that one stack needs in a BVH of this width and depth.
    fn needed(width: usize, depth: usize) -> usize {
        // A node's children end at most `width + WINDOW` entries above where the node lay, and entries only move down.
        (width + WINDOW) * depth + BOTTOM as usize + 2 + WIDEST
    }

    pub fn new(rays: usize, width: usize, depth: usize) -> Self {
        // With an odd number of lines for each, the stacks fall into different sets of the cache.
        let stride = (Self::needed(width, depth).div_ceil(32) | 1) * 32;
        let (sentinels, lines) = (Line(bytemuck::cast([SENTINEL; 32])), rays * stride / 32);
        Self {
            stride: stride as u32,
            keys: vec![sentinels; lines],
            children: vec![Line::default(); 2 * lines],
        }
    }

    /// Whether there are stacks for so many rays, and large enough for a BVH of this width and depth.
    pub fn suits(&self, rays: usize, width: usize, depth: usize) -> bool {
        self.stride as usize >= Self::needed(width, depth)
            && 32 * self.keys.len() >= rays * self.stride as usize
    }

    #[inline(always)]
    pub fn stacks(&mut self) -> Stacks<'_> {
        let keys: &mut [u16] = bytemuck::cast_slice_mut(&mut self.keys);
        // Once the compiler sees that the lengths are equal, one bounds check serves both arrays.
        let children = &mut bytemuck::cast_slice_mut(&mut self.children)[..keys.len()];
        Stacks { stride: self.stride, entries: Entries { keys, children } }
    }
}

/// A stack for each ray.
pub struct Stacks<'a> {
    /// The entries from the start of one stack to the start of the next.
    stride: u32,
    pub entries: Entries<'a>,
}

impl Stacks<'_> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> Stacks<'_> {
        Stacks { stride: self.stride, entries: self.entries.reborrow() }
    }

    /// The top of a ray's stack when it is empty.
    #[inline(always)]
    pub fn bottom(&self, ray: usize) -> u32 {
        ray as u32 * self.stride + BOTTOM
    }

    /// Computes [`Self::bottom`] for a ray in each lane.
    #[inline(always)]
    pub fn bottoms<S: Simd, V: Vector<S>>(&self, rays: V) -> V {
        V::from_bits(rays.to_bits() * self.stride + BOTTOM)
    }

    /// Does [`Entries::pop_nearest`] for the window below `top`. The new top is one less.
    #[inline(always)]
    fn pop_nearest<S: Simd>(&mut self, simd: S, top: u32) -> (u32, u32) {
        self.entries.part(top as usize - WINDOW..top as usize).pop_nearest(simd)
    }

    /// A bit for each ray whose stack may have entries below the window that it has just popped from.
    #[inline(always)]
    pub fn are_deep<S: Simd, V: Vector<S>>(&self, rays: V, tops: V) -> u32 {
        (tops.to_bits() - self.bottoms(rays).to_bits()).simd_ge(WINDOW as u32).to_bitmask() as u32
    }

    /// Follows a pop whose key was beyond `limit`: discards windows until one has a key within it. Gives the
    /// child to visit, or [`DONE`], and the new top.
    #[inline(always)]
    pub fn discard_windows<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        mut top: u32,
        limit: f32,
    ) -> (u32, u32) {
        while limit >= 0.0 && self.entries.keys[top as usize - WINDOW] != SENTINEL {
            top -= WINDOW as u32 - 1;
            let (key, child) = self.pop_nearest(simd, top);
            top -= 1;
            if within(V::word(simd, key), V::splat(simd, limit)).any_true() {
                return (child, top);
            }
        }
        (DONE, top)
    }

    /// Pushes any `hits`, and pops the next child that lies within `limit`. Gives that child, or [`DONE`], and
    /// the new top.
    #[inline(always)]
    pub fn advance<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        mut top: u32,
        hits: Option<ChildHits<V>>,
        limit: f32,
    ) -> (u32, u32) {
        if let Some(hits) = hits {
            self.entries.part(top as usize..top as usize + V::LEN).write(hits);
            top += hits.mask.count_ones();
        }
        let (key, child) = self.pop_nearest(simd, top);
        if within(V::word(simd, key), V::splat(simd, limit)).any_true() {
            (child, top - 1)
        } else {
            self.discard_windows::<S, V>(simd, top - 1, limit)
        }
    }
}

/// Whether each key is within its limit. A sentinel never is, since its key reads as NaN.
#[inline(always)]
pub fn within<S: Simd, V: Vector<S>>(keys: V, limits: V) -> V::Mask {
    V::from_bits(keys.to_bits() << KEY_SHIFT).abs().simd_le(limits)
}
