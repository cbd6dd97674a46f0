//! The CPU's traversal: one ray against eight boxes, or against a block of triangles, at a time.
//!
//! A search is inlined into one function for each instruction set, so it pays for one dispatch. This file has
//! the search for one ray, and `stream` the one for the rays of a gang.

mod boxes;
#[cfg(target_arch = "x86_64")]
mod stream;
mod triangles;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4};
use glam::Vec3A;
use raywarp_kernel::{Gang, GangFunctions, Stack};

use self::boxes::BoxRay;
use self::triangles::{Hits, TriangleRay};
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::ray::{BOX_SLACK, LEAST_COMPONENT};
use crate::kernels::geometry::wide::{BLOCK, LANES, LIST_LEN, List, SINGLE, WideNode, WideTree};
use crate::kernels::geometry::{Hit, LARGE_STACK, Ray, analytic};

/// The most vectors of triangles that are quicker to test in turn than through the tree.
const LIST_VECTORS: usize = 5;

impl WideTree {
    /// [`Geometry::trace`](crate::kernels::geometry::Geometry::trace) for one ray.
    #[inline]
    pub fn trace(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        self.trace_at(Level::new(), ray, any_hit)
    }

    /// [`Self::trace`] with the instructions of one level.
    pub fn trace_at(&self, level: Level, ray: &Ray, any_hit: bool) -> Option<Hit> {
        self.trace_from(level, 0, ray, any_hit)
    }

    fn trace_from(&self, level: Level, root: u32, ray: &Ray, any_hit: bool) -> Option<Hit> {
        if any_hit {
            dispatch!(level, simd => search::<_, true>(simd, self, root, ray))
        } else {
            dispatch!(level, simd => search::<_, false>(simd, self, root, ray))
        }
    }

    /// Where `ray` meets a leaf that is an analytic shape or an instance.
    #[inline]
    fn intersect_single(&self, leaf: u32, ray: &Ray, any_hit: bool) -> Option<Hit> {
        let single = &self.singles[(leaf ^ SINGLE) as usize];
        if single.kind() != Primitive::INSTANCE {
            return analytic::intersect(single, leaf, ray, &self.features);
        }
        let instance = &self.instances[single.face as usize];
        let hit = self.trace_from(Level::new(), instance.root, &instance.entrance.local(ray), any_hit)?;
        Some(Hit { instance: single.face, ..hit })
    }

    /// The primitive that a hit names.
    #[inline]
    pub fn primitive(&self, index: u32) -> Primitive {
        if index & SINGLE != 0 {
            self.singles[(index ^ SINGLE) as usize]
        } else {
            self.blocks[index as usize / LANES].triangle(index as usize % LANES)
        }
    }

    #[inline(always)]
    fn prefetch_attributes(&self, primitive: u32) {
        if let Some(block) = self.blocks.get(primitive as usize / LANES) {
            let [_, _, attributes] = block.labels[primitive as usize % LANES];
            prefetch::<1>(self.attributes.as_ptr().wrapping_add(attributes as usize).cast());
        }
    }
}

impl GangFunctions for WideTree {
    fn call(&self, function: u32, gang: &mut Gang) {
        match function {
            #[cfg(target_arch = "x86_64")]
            Self::TRACE if stream::trace(self, gang) => {}
            Self::TRACE => gang.each_lane().for_each(|lane| {
                let (any, nearest): (Ray, Ray) = gang.input(lane);
                gang.output(
                    lane,
                    [self.trace(&any, true), self.trace(&nearest, false)].map(|hit| hit.unwrap_or(Hit::NONE)),
                );
            }),
            Self::PRIMITIVE => {
                gang.each_lane().for_each(|lane| gang.output(lane, self.primitive(gang.input(lane))))
            }
            _ => gang
                .each_lane()
                .for_each(|lane| gang.output(lane, self.attributes[gang.input::<u32>(lane) as usize])),
        }
    }
}

/// Asks for the cache lines from `address` on, which need not be valid.
#[inline(always)]
fn prefetch<const LINES: usize>(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..LINES {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it faults on no address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.wrapping_add(64 * line)) };
    }
    let _ = address;
}

/// `Ray::inverse_direction`, in one register.
#[inline(always)]
fn inverse_direction(ray: &Ray) -> Vec3A {
    let (direction, least) = (Vec3A::from(ray.direction), Vec3A::splat(LEAST_COMPONENT));
    Vec3A::select(direction.abs().cmplt(least), least, direction).recip()
}

/// The bits of the farthest distance at which a box may hold a hit before `t_max`.
#[inline(always)]
fn limit_for(t_max: f32) -> i32 {
    (t_max * BOX_SLACK).to_bits() as i32
}

#[inline(always)]
fn search<S: Simd, const ANY_HIT: bool>(simd: S, tree: &WideTree, root: u32, ray: &Ray) -> Option<Hit> {
    let inverse = inverse_direction(ray);
    match &tree.list {
        Some(list) if list.triangles as usize <= LIST_VECTORS * S::f32s::LEN => {
            test_all::<S, ANY_HIT>(simd, tree, list, ray, inverse)
        }
        // A NaN could pass for a hit on a node's unused slots.
        _ if !(Vec3A::from(ray.origin) * inverse).is_finite() => None,
        _ => traverse::<S, ANY_HIT>(simd, tree, root, ray, inverse),
    }
}

/// Tests every primitive of a tiny scene. That takes no branch that the CPU could mispredict.
#[inline(always)]
fn test_all<S: Simd, const ANY_HIT: bool>(
    simd: S,
    tree: &WideTree,
    list: &List,
    ray: &Ray,
    inverse: Vec3A,
) -> Option<Hit> {
    let triangles = TriangleRay::<S::f32s>::new(simd, ray, inverse);
    let zero = S::f32s::splat(simd, 0.0);
    let (mut best, mut firsts) = (Hits { t: S::f32s::splat(simd, f32::INFINITY), u: zero, v: zero }, zero);
    let count = (list.triangles as usize).min(LIST_LEN);
    for first in (0..count.div_ceil(S::f32s::LEN)).map(|vector| vector * S::f32s::LEN) {
        let hits = triangles.hits(simd, &triangles.project(simd, &list.corners, first));
        let is_nearer = hits.t.simd_lt(best.t);
        best = Hits {
            t: hits.t.min(best.t),
            u: is_nearer.select(hits.u, best.u),
            v: is_nearer.select(hits.v, best.v),
        };
        firsts = is_nearer.select(S::f32s::splat(simd, f32::from_bits(SINGLE | first as u32)), firsts);
    }
    let mut nearest = best.nearest(ray.t_max);
    if let Some(hit) = &mut nearest {
        hit.primitive += firsts[hit.primitive as usize].to_bits();
        if ANY_HIT {
            return nearest;
        }
    }
    for (index, shape) in tree.singles.iter().enumerate().skip(count) {
        let ray = Ray { t_max: nearest.map_or(ray.t_max, |hit| hit.t), ..*ray };
        nearest = analytic::intersect(shape, SINGLE | index as u32, &ray, &tree.features).or(nearest);
    }
    nearest
}

/// A child to visit: the bits of the distance to its box, above its entry in [`WideNode::children`].
type Pending = u64;

/// Each level of the tree leaves at most seven children waiting.
type Waiting = Stack<Pending, { 7 * LARGE_STACK }>;

#[inline(always)]
fn traverse<S: Simd, const ANY_HIT: bool>(
    simd: S,
    tree: &WideTree,
    root: u32,
    ray: &Ray,
    inverse: Vec3A,
) -> Option<Hit> {
    let (nodes, blocks) = (&*tree.nodes, &*tree.blocks);
    let boxes = BoxRay::new(simd, ray.origin.into(), inverse);
    let triangles = TriangleRay::<f32x4<S>>::new(simd, ray, inverse);
    let (mut t_max, mut nearest) = (ray.t_max, None);
    let mut limit = limit_for(t_max);
    let mut waiting = Waiting::new();
    let mut current = root;
    loop {
        if current < SINGLE {
            let node = &nodes[current as usize];
            let (near, far) = boxes.intersect(simd, node, limit);
            let slots = near.simd_le(far).to_bitmask() as u32;
            if slots != 0 {
                current = descend::<ANY_HIT>(node, slots, near.as_array(), &mut waiting);
                continue;
            }
        } else {
            let found = if current & BLOCK != 0 {
                let index = current ^ BLOCK;
                let projected = triangles.project(simd, &blocks[index as usize].corners, 0);
                if projected.covers().any_true() {
                    let hit = triangles.hits(simd, &projected).nearest(t_max);
                    hit.map(|hit| Hit { primitive: index * LANES as u32 + hit.primitive, ..hit })
                } else {
                    None
                }
            } else {
                tree.intersect_single(current, &Ray { t_max, ..*ray }, ANY_HIT)
            };
            if let Some(hit) = found {
                if ANY_HIT {
                    return found;
                }
                (t_max, nearest) = (hit.t, found);
                limit = limit_for(t_max);
            }
        }
        current = loop {
            let Some(next) = waiting.pop() else { return nearest };
            if ANY_HIT || (next >> 32) as i32 <= limit {
                break next as u32;
            }
        };
    }
}

/// Chooses which of the children in `slots` to visit, and leaves the others waiting. They are taken from
/// near to far, or for any hit in the order of their slots.
#[inline(always)]
fn descend<const ANY_HIT: bool>(
    node: &WideNode,
    mut slots: u32,
    near: &[i32; 8],
    waiting: &mut Waiting,
) -> u32 {
    let take = |slots: &mut u32| {
        let slot = slots.trailing_zeros() as usize % 8;
        *slots &= *slots - 1;
        u64::from(node.children[slot]) | if ANY_HIT { 0 } else { (near[slot] as Pending) << 32 }
    };
    let order = |a: Pending, b: Pending| (a.min(b), a.max(b));
    let a = take(&mut slots);
    if slots == 0 {
        return a as u32;
    }
    if ANY_HIT {
        let mut last = a;
        while slots != 0 {
            waiting.push(last);
            last = take(&mut slots);
        }
        return last as u32;
    }
    let (a, b) = order(a, take(&mut slots));
    if slots == 0 {
        waiting.push(b);
        return a as u32;
    }
    // The three nearest are kept in order. The rest are seldom reached, and wait unsorted.
    let (b, mut c) = order(b, take(&mut slots));
    let (mut a, mut b) = order(a, b);
    while slots != 0 {
        let farthest;
        (c, farthest) = order(c, take(&mut slots));
        (b, c) = order(b, c);
        (a, b) = order(a, b);
        waiting.push(farthest);
    }
    waiting.push(c);
    waiting.push(b);
    a as u32
}
