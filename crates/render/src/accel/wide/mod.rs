//! The CPU's wide BVH. A ray is tested against all the boxes of a node, or all the triangles of a leaf, in one
//! SIMD vector.
//!
//! | Module | Its job |
//! |---|---|
//! | `blocks`, `build` | The memory layout, and its construction |
//! | `state`, `stacks` | What a ray keeps between steps, and the nodes that it has yet to visit |
//! | `steps` | The visits to nodes, leaves, instances and analytic shapes |
//! | `single`, `stream`, `packet` | The orders of those steps: for one ray, for many incoherent rays, and for coherent ones |
//! | `fetch` | Hands primitives and attributes to kernels in SIMD lanes |
//! | `unchecked` | Every access without a bounds check, behind safe types |
//! | `vectors` | SIMD operations that the library lacks |
//!
//! All of the traversal is inlined into one function for each instruction set.

pub(super) mod blocks;
pub(super) mod build;
mod fetch;
mod packet;
mod single;
mod stacks;
mod state;
mod steps;
mod stream;
mod unchecked;
mod vectors;

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use raywarp_kernel::Gang;

use self::blocks::{Line, SINGLE, WIDEST};
use self::steps::{Scratch, Tracer};
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::{Attributes, Features, Primitive};
use crate::kernels::geometry::{Hit, Ray};

thread_local! {
    // Each call takes these and puts them back. One that panics drops them, so the next finds no half-finished state.
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
    static QUEUES: Cell<Option<Box<stream::Queues>>> = const { Cell::new(None) };
}

/// The top-level BVH and the bottom-level ones, whose roots are the first blocks in that order.
pub(crate) struct Bvh {
    /// The most children of a node, and the most triangles and vertices in a leaf: 8 or 16.
    width: usize,
    /// The most levels of nodes that a ray passes.
    depth: usize,
    /// The words of the [blocks].
    lines: Vec<Line>,
    /// The primitives that are leaves by themselves, which are the analytic shapes and the instances.
    singles: Vec<Primitive>,
    attributes: Vec<Attributes>,
    instances: Vec<Instance>,
    features: Features,
}

/// The width of the BVH that this processor traverses fastest.
pub(super) fn best_width() -> usize {
    #[cfg(target_arch = "x86_64")]
    if Level::new().as_avx512().is_some() {
        return WIDEST;
    }
    8
}

/// Evaluates `$job` with a [`Tracer`] for `$bvh`, which uses the best instructions that `$level` and the BVH's
/// width allow.
macro_rules! with_tracer {
    ($bvh:expr, $level:expr, $tracer:ident => $job:expr) => {{
        let (mut scratch, level): (_, Level) = (Scratch::for_bvh(SCRATCH.take(), $bvh), $level);
        let result = match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) if $bvh.width == WIDEST => simd.vectorize(
                #[inline(always)]
                || {
                    let $tracer = Tracer::<_, fearless_simd::f32x16<_>>::new(simd, $bvh, &mut scratch);
                    $job
                },
            ),
            #[cfg(target_arch = "x86_64")]
            _ if let Some(simd) = level.as_avx2() => simd.vectorize(
                #[inline(always)]
                || {
                    let $tracer = Tracer::<_, f32x8<_>>::new(simd, $bvh, &mut scratch);
                    $job
                },
            ),
            _ => dispatch!(Level::baseline(), simd => {
                let $tracer = Tracer::<_, f32x8<_>>::new(simd, $bvh, &mut scratch);
                $job
            }),
        };
        SCRATCH.set(Some(scratch));
        result
    }};
}

impl Bvh {
    /// The closest hit along one ray, or with `any_hit` the first hit that is found.
    #[inline]
    pub fn trace(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        self.trace_with(Level::new(), ray, any_hit)
    }

    /// Does what [`Self::trace`] does with the instructions of `level`, whose vectors must be as wide as the BVH.
    pub(super) fn trace_with(&self, level: Level, ray: &Ray, any_hit: bool) -> Option<Hit> {
        with_tracer!(self, level, tracer => single::trace(tracer, ray, any_hit))
    }

    /// Takes an any-hit ray and a closest-hit ray in each lane of the gangs, and gives a hit for each.
    pub fn trace_gangs(&self, gangs: &mut [Gang]) {
        let mut queues = QUEUES.take().unwrap_or_default();
        for gangs in gangs.chunks_mut(stream::GANGS) {
            with_tracer!(self, Level::new(), tracer => stream::trace(tracer, &mut queues, gangs));
        }
        QUEUES.set(Some(queues));
    }

    /// Computes [`Self::primitive`] for each lane of the gangs.
    pub fn fetch_primitives(&self, gangs: &mut [Gang]) {
        with_tracer!(self, Level::new(), tracer => fetch::primitives(tracer, gangs));
    }

    /// Computes [`Self::attributes`] for each lane of the gangs.
    pub fn fetch_attributes(&self, gangs: &mut [Gang]) {
        with_tracer!(self, Level::new(), tracer => fetch::attributes(tracer, gangs));
    }

    /// The primitive that a [`Hit::primitive`] names.
    #[inline]
    pub fn primitive(&self, index: u32) -> Primitive {
        match self.width {
            _ if index & SINGLE != 0 => self.singles[(index ^ SINGLE) as usize],
            WIDEST => blocks::triangle(self.words(), WIDEST, index),
            _ => blocks::triangle(self.words(), 8, index),
        }
    }

    /// The vertex attributes that a [`Primitive::attributes`] names.
    #[inline]
    pub fn attributes(&self, index: u32) -> Attributes {
        self.attributes[index as usize]
    }

    /// The words of all blocks.
    #[inline(always)]
    pub(super) fn words(&self) -> &[u32] {
        bytemuck::cast_slice(&self.lines)
    }
}
