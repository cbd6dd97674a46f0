//! The CPU's traversal: one ray against all the boxes of a node, or all the triangles of a leaf, at a time.
//!
//! `blocks` lays the tree out, `steps` moves a ray through it, and `stacks` keeps what that has yet to visit. This file has
//! the search for one ray, `pool` the one for the rays of a core's gangs, and `packet` the one for rays that run side by
//! side. Each is inlined into one function for each instruction set.

pub(super) mod blocks;
pub(super) mod facets;
mod fetch;
mod packet;
mod pool;
mod stacks;
mod steps;
mod vectors;

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use raywarp_kernel::{Data, Gang, GangFunctions};

use self::blocks::{LEAF, WIDEST};
use self::stacks::DONE;
use self::steps::{Cursor, Rays, Search};
use self::vectors::Vector;
use crate::kernels::geometry::wide::WideTree;
use crate::kernels::geometry::{Hit, Ray};

thread_local! {
    static RAYS_OF_THREAD: Cell<Option<Box<Rays>>> = const { Cell::new(None) };
    static QUEUES_OF_THREAD: Cell<Option<Box<pool::Queues>>> = const { Cell::new(None) };
}

/// The width of the tree that this processor walks fastest.
pub fn best_width() -> usize {
    #[cfg(target_arch = "x86_64")]
    if Level::new().as_avx512().is_some() {
        return WIDEST;
    }
    8
}

/// Evaluates `$job` with a [`Search`] of `$tree`, which uses no more instructions than `$level` and the tree's width
/// allow.
macro_rules! with_search {
    ($tree:expr, $level:expr, $search:ident => $job:expr) => {{
        let (mut rays, level): (_, Level) = (Rays::for_tree(RAYS_OF_THREAD.take(), $tree), $level);
        let result = match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) if $tree.width == WIDEST => simd.vectorize(
                #[inline(always)]
                || {
                    let $search = Search::<_, fearless_simd::f32x16<_>>::new(simd, $tree, &mut rays);
                    $job
                },
            ),
            #[cfg(target_arch = "x86_64")]
            _ if let Some(simd) = level.as_avx2() => simd.vectorize(
                #[inline(always)]
                || {
                    let $search = Search::<_, f32x8<_>>::new(simd, $tree, &mut rays);
                    $job
                },
            ),
            _ => dispatch!(Level::baseline(), simd => {
                let $search = Search::<_, f32x8<_>>::new(simd, $tree, &mut rays);
                $job
            }),
        };
        RAYS_OF_THREAD.set(Some(rays));
        result
    }};
}

impl WideTree {
    /// [`Geometry::trace`](crate::kernels::geometry::Geometry::trace) for one ray.
    #[inline]
    pub fn trace(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        self.trace_at(Level::new(), ray, any_hit)
    }

    /// [`Self::trace`] with the instructions of one level, which must have vectors as wide as the tree.
    pub(super) fn trace_at(&self, level: Level, ray: &Ray, any_hit: bool) -> Option<Hit> {
        with_search!(self, level, search => trace_alone(search, ray, any_hit))
    }
}

impl GangFunctions for WideTree {
    fn call(&self, function: u32, gang: &mut Gang) {
        self.call_together(function, std::slice::from_mut(gang));
    }

    fn call_together(&self, function: u32, gangs: &mut [Gang]) {
        for gangs in gangs.chunks_mut(pool::GANGS) {
            match function {
                Self::TRACE => {
                    // A search that ends leaves its rounds empty, and one that panics does not give them back.
                    let mut queues = QUEUES_OF_THREAD.take().unwrap_or_default();
                    with_search!(self, Level::new(), search => pool::trace(search, &mut queues, gangs));
                    QUEUES_OF_THREAD.set(Some(queues));
                }
                Self::PRIMITIVE => {
                    with_search!(self, Level::new(), search => fetch::primitives(search, gangs))
                }
                _ => with_search!(self, Level::new(), search => fetch::attributes(search, gangs)),
            }
        }
    }
}

#[inline(always)]
fn trace_alone<S: Simd, V: Vector<S>>(mut search: Search<S, V>, ray: &Ray, any_hit: bool) -> Option<Hit> {
    let (simd, (wanted, limits)) = (search.simd, search.start(0, search.spread(ray), any_hit));
    if wanted == 0 {
        return None;
    }
    let top = search.stacks.bottoms(V::word(simd, 0))[0].to_bits();
    let mut cursor = Cursor { ray: 0, child: 0, top, limit: limits[0] };
    loop {
        let (Cursor { child, limit, .. }, mut met) = (cursor, None);
        match child & DONE {
            // SAFETY: the child is the root or one of the tree's.
            0 => met = Some(unsafe { search.test_node(0, child, limit) }),
            LEAF => {
                // SAFETY: likewise.
                let sheared = unsafe { search.shear_leaf(0, child ^ LEAF) };
                let found = search.test_leaf(0, &sheared, sheared.scale());
                if found.lanes != 0 {
                    cursor.limit =
                        search.keep_found(Cursor { child: child ^ LEAF, ..cursor }, &found, || *ray);
                }
            }
            _ if search.visit_other(&mut cursor, || *ray) => {}
            _ => return Hit::decode(&search.state.hit.each_ref().map(|words| words.0[0])).found(),
        }
        (cursor.child, cursor.top) = search.stacks.advance(simd, cursor.top, met, cursor.limit);
    }
}
