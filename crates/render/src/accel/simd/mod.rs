//! The CPU's traversal: one ray against all the boxes of a node, or all the triangles of a leaf, at a time.
//!
//! `blocks` lays the tree out, and `steps` moves a ray through it. This file has the search for one ray, and `pool`
//! the one for the rays of a core's gangs. Each is inlined into one function for each instruction set.

pub(super) mod blocks;
pub(super) mod facets;
mod pool;
mod steps;
mod vectors;

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use raywarp_kernel::{Data, Gang, GangFunctions};

use self::blocks::{LEAF, SINGLE, WIDEST};
use self::steps::{DONE, Rays, Search};
use self::vectors::{Vector, prefetch};
use crate::kernels::geometry::primitive::{Attributes, Primitive};
use crate::kernels::geometry::wide::WideTree;
use crate::kernels::geometry::{Hit, Ray};

thread_local! {
    static RAYS_OF_THREAD: Cell<Option<Box<Rays>>> = const { Cell::new(None) };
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

    /// The triangles are fetched apart from the singles, which lets each word go straight to its output.
    #[inline(never)]
    fn fetch_primitives<const WIDTH: usize>(&self, lanes: u32, indices: &Row, outputs: &mut [Row]) {
        let singles = (0..Gang::LANES)
            .fold(0, |singles, lane| singles | u32::from(indices[lane] & SINGLE != 0) << lane);
        let (words, mut gang) = (
            self.words(),
            Gang { lanes: lanes & !singles, inputs: &[], outputs: &mut outputs[..Primitive::WORDS] },
        );
        for lane in gang.each_lane() {
            let triangle = blocks::triangle::<WIDTH>(words, indices[lane]);
            gang.output(lane, triangle);
            prefetch(self.attributes.as_ptr().wrapping_add(triangle.attributes as i32 as usize).cast(), 1);
        }
        gang.lanes = lanes & singles;
        gang.each_lane().for_each(|lane| gang.output(lane, self.singles[(indices[lane] ^ SINGLE) as usize]));
    }

    #[inline(never)]
    fn fetch_attributes(&self, lanes: u32, indices: &Row, outputs: &mut [Row]) {
        let (attributes, mut gang) =
            (&*self.attributes, Gang { lanes, inputs: &[], outputs: &mut outputs[..Attributes::WORDS] });
        gang.each_lane().for_each(|lane| gang.output(lane, attributes[indices[lane] as usize]));
    }
}

/// A word for each lane of a gang.
type Row = [u32; Gang::LANES];

impl GangFunctions for WideTree {
    fn call(&self, function: u32, gang: &mut Gang) {
        match function {
            Self::TRACE => self.call_together(function, std::slice::from_mut(gang)),
            Self::PRIMITIVE if self.width == WIDEST => {
                self.fetch_primitives::<WIDEST>(gang.lanes, &gang.inputs[0], gang.outputs)
            }
            Self::PRIMITIVE => self.fetch_primitives::<8>(gang.lanes, &gang.inputs[0], gang.outputs),
            _ => self.fetch_attributes(gang.lanes, &gang.inputs[0], gang.outputs),
        }
    }

    fn call_together(&self, function: u32, gangs: &mut [Gang]) {
        if function != Self::TRACE {
            return gangs.iter_mut().for_each(|gang| self.call(function, gang));
        }
        for gangs in gangs.chunks_mut(pool::GANGS) {
            with_search!(self, Level::new(), search => pool::trace(search, gangs));
        }
    }
}

#[inline(always)]
fn trace_alone<S: Simd, V: Vector<S>>(mut search: Search<S, V>, ray: &Ray, any_hit: bool) -> Option<Hit> {
    if search.start(0, search.spread(ray), any_hit) == 0 {
        return None;
    }
    let mut child = 0;
    loop {
        match child & DONE {
            0 => search.push(0, search.test_node(0, child)),
            LEAF => {
                let [found] = search.test_leaves(&[0], &[child]);
                if found.key < f32::INFINITY {
                    search.keep_found(0, child, found);
                }
            }
            _ if search.visit_other(0, child, || *ray) => {}
            _ => return Hit::decode(&search.state.hit.each_ref().map(|words| words.0[0])).found(),
        }
        child = search.pop(0);
    }
}
