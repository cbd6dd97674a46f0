//! The children that each ray has yet to visit.
//!
//! A stack is not kept in order. It holds a 16-bit key for the distance to each child's box, and the ray goes on to the
//! least of the top eight, which one instruction finds. An [open](crate::kernels::geometry::Ray::is_open) ray that ends at
//! any hit has keys that fall with the distance.

use fearless_simd::prelude::*;

use super::blocks::{LEAF, SINGLE, WIDEST};
use super::vectors::{KEY_SHIFT, Vector, WINDOW, least_key};
use crate::kernels::geometry::wide::Line;

/// The child of a ray that has nothing left to visit in its tree.
pub const DONE: u32 = LEAF | SINGLE;

/// The key of the entries below the bottom of a stack, which is beyond every distance.
const FLOOR: u16 = u16::MAX;
const FLOOR_LEN: u32 = WINDOW as u32 + 1;
/// Where in its room a stack starts, which is also the start of a cache line of children.
const BOTTOM: u32 = 16;

/// The children of a node that a ray meets, at the front of their vectors.
#[derive(Clone, Copy)]
pub struct Met<V> {
    distances: V,
    children: V,
    count: u32,
}

impl<V> Met<V> {
    /// Those in the lanes of `mask`.
    #[inline(always)]
    pub fn of<S: Simd>(mask: u32, distances: V, children: V) -> Self
    where
        V: Vector<S>,
    {
        Self { distances: distances.pack(mask), children: children.pack(mask), count: mask.count_ones() }
    }
}

/// A stack for each of some rays, one after another. A *top* is the position above a stack's last entry.
pub struct Stacks<K, C> {
    /// The entries of each.
    len: u32,
    keys: K,
    children: C,
}

pub type OwnedStacks = Stacks<Vec<Line>, Vec<Line>>;
pub type StacksMut<'a> = Stacks<&'a mut [u16], &'a mut [u32]>;

impl OwnedStacks {
    /// The entries that a stack needs in a tree of this width and depth.
    fn needed(width: usize, depth: usize) -> usize {
        // A node's children end at most `width + WINDOW` entries above where it lay, and entries only move down.
        (width + WINDOW) * depth + (BOTTOM + FLOOR_LEN) as usize + 2 + WIDEST
    }

    pub fn new(rays: usize, width: usize, depth: usize) -> Self {
        // With an odd number of lines, the stacks fall into different sets of the cache.
        let len = (Self::needed(width, depth).div_ceil(32) | 1) * 32;
        let (floor, lines) = (Line(bytemuck::cast([FLOOR; 32])), rays * len / 32);
        Self { len: len as u32, keys: vec![floor; lines], children: vec![Line::default(); 2 * lines] }
    }

    pub fn suit(&self, width: usize, depth: usize) -> bool {
        self.len as usize >= Self::needed(width, depth)
    }

    #[inline(always)]
    pub fn borrow(&mut self) -> StacksMut<'_> {
        let (keys, children) =
            (bytemuck::cast_slice_mut(&mut self.keys), bytemuck::cast_slice_mut(&mut self.children));
        Stacks { len: self.len, keys, children }
    }
}

impl StacksMut<'_> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> StacksMut<'_> {
        Stacks { len: self.len, keys: self.keys, children: self.children }
    }

    /// The tops of these rays' stacks when they are empty.
    #[inline(always)]
    pub fn bottoms<S: Simd, V: Vector<S>>(&self, rays: V) -> V {
        V::from_bits(rays.to_bits() * self.len + BOTTOM)
    }

    /// A bit for each of `tops` that is *sound*: a window fits below it, and a node's children above.
    #[inline(always)]
    pub fn sound<S: Simd, V: Vector<S>>(&self, tops: V) -> u32 {
        let room = (self.keys.len().min(self.children.len()) - WIDEST) as u32 - FLOOR_LEN;
        (tops.to_bits() - FLOOR_LEN).simd_le(room).to_bitmask() as u32
    }

    /// Gives the new top.
    ///
    /// # Safety
    /// `top` is [sound](Self::sound).
    #[inline(always)]
    pub unsafe fn push<S: Simd, V: Vector<S>>(&mut self, top: u32, met: Met<V>) -> u32 {
        let entries = top as usize..top as usize + V::LEN;
        // SAFETY: the caller's promise.
        let (keys, children) = unsafe {
            (self.keys.get_unchecked_mut(entries.clone()), self.children.get_unchecked_mut(entries))
        };
        let (new_keys, new_children) = (met.distances.keys(), met.children.to_bits());
        // Few rays meet more, and a stack that stays in one cache line leaves room for the others.
        keys[..WINDOW].copy_from_slice(&new_keys[..WINDOW]);
        children[..WINDOW].copy_from_slice(&new_children.as_slice()[..WINDOW]);
        if met.count as usize > WINDOW {
            std::hint::cold_path();
            keys.copy_from_slice(&new_keys[..V::LEN]);
            new_children.store_slice(children);
        }
        top + met.count
    }

    /// Takes out the least entry of the window, which lowers the top by 1. Gives its key, for [`within`], and its child.
    ///
    /// # Safety
    /// `top` is [sound](Self::sound), or the result of a push.
    #[inline(always)]
    pub unsafe fn take<S: Simd>(&mut self, simd: S, top: u32) -> (u32, u32) {
        let entries = top as usize - WINDOW..top as usize;
        // SAFETY: the caller's promise.
        let (keys, children) = unsafe {
            (self.keys.get_unchecked_mut(entries.clone()), self.children.get_unchecked_mut(entries))
        };
        let (key, position) = least_key(simd, std::array::from_fn(|position| keys[position]));
        let child = children[position];
        (keys[position], children[position]) = (keys[WINDOW - 1], children[WINDOW - 1]);
        (key, child)
    }

    /// After a [`take`](Self::take) from each, a bit for the stacks that may have entries below that window.
    #[inline(always)]
    pub fn deep<S: Simd, V: Vector<S>>(&self, rays: V, tops: V) -> u32 {
        (tops.to_bits() - self.bottoms(rays).to_bits()).simd_ge(WINDOW as u32).to_bitmask() as u32
    }

    /// Goes on after a take that was not within `limit`. Gives the child to visit, or [`DONE`], and the new top.
    #[inline(always)]
    pub fn dig<S: Simd, V: Vector<S>>(&mut self, simd: S, mut top: u32, limit: f32) -> (u32, u32) {
        while limit >= 0.0 && self.keys[top as usize - WINDOW] != FLOOR {
            top -= WINDOW as u32 - 1;
            assert!(self.sound(V::word(simd, top)) != 0);
            // SAFETY: as asserted.
            let (key, child) = unsafe { self.take(simd, top) };
            top -= 1;
            if within(V::word(simd, key), V::splat(simd, limit)) != 0 {
                return (child, top);
            }
        }
        (DONE, top)
    }

    /// Pushes what was `met`, if anything, and gives the child to visit next, or [`DONE`], and the new top.
    #[inline(always)]
    pub fn advance<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        mut top: u32,
        met: Option<Met<V>>,
        limit: f32,
    ) -> (u32, u32) {
        assert!(self.sound(V::word(simd, top)) != 0, "a ray's stack is full");
        // SAFETY: as asserted.
        let (key, child) = unsafe {
            if let Some(met) = met {
                top = self.push(top, met);
            }
            self.take(simd, top)
        };
        if within(V::word(simd, key), V::splat(simd, limit)) != 0 {
            (child, top - 1)
        } else {
            self.dig::<S, V>(simd, top - 1, limit)
        }
    }

    /// Starts a stack of one entry on top of another, and gives its top.
    #[inline(always)]
    pub fn nest(&mut self, top: u32, child: u32) -> u32 {
        let entry = (top + FLOOR_LEN) as usize;
        self.keys[top as usize..entry].fill(FLOOR);
        (self.keys[entry], self.children[entry]) = (0, child);
        entry as u32 + 1
    }
}

/// A bit for each key that is within its limit. The key of the floor is not a number.
#[inline(always)]
pub fn within<S: Simd, V: Vector<S>>(keys: V, limits: V) -> u32 {
    V::from_bits(keys.to_bits() << KEY_SHIFT).abs().simd_le(limits).to_bitmask() as u32
}
