//! The CPU's traversal: one ray against eight boxes, or against a block of triangles, at a time.
//!
//! Everything below [`trace`] is inlined into one function for each instruction set, so a ray pays for
//! one dispatch.

mod boxes;
mod triangles;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4};
use glam::Vec3A;
use raywarp_kernel::Stack;

use self::boxes::BoxRay;
use self::triangles::{Hits, TriangleRay};
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::ray::{BOX_SLACK, LEAST_COMPONENT};
use crate::kernels::geometry::wide::{BLOCK, LANES, LIST_LEN, List, SINGLE, WideNode};
use crate::kernels::geometry::{Geometry, Hit, LARGE_STACK, Ray, analytic};

/// The most vectors of triangles that are quicker to test in turn than through the tree.
const LIST_VECTORS: usize = 5;

/// [`Geometry::trace`] in the CPU's layout.
#[inline]
pub fn trace(geometry: &Geometry, ray: &Ray, any_hit: bool) -> Option<Hit> {
    trace_at(Level::new(), geometry, ray, any_hit)
}

/// [`trace`] with the instructions of one level.
pub fn trace_at(level: Level, geometry: &Geometry, ray: &Ray, any_hit: bool) -> Option<Hit> {
    if any_hit {
        dispatch!(level, simd => search::<_, true>(simd, geometry, ray))
    } else {
        dispatch!(level, simd => search::<_, false>(simd, geometry, ray))
    }
}

/// The primitive that a hit names, in either layout.
#[inline]
pub fn primitive(geometry: &Geometry, index: u32) -> Primitive {
    if geometry.stack_size() != 0 || index & SINGLE != 0 {
        geometry.primitives[(index & !SINGLE) as usize]
    } else {
        geometry.wide.blocks[index as usize / LANES].triangle(index as usize % LANES)
    }
}

#[inline(always)]
fn search<S: Simd, const ANY_HIT: bool>(simd: S, geometry: &Geometry, ray: &Ray) -> Option<Hit> {
    // `Ray::inverse_direction`, in one register.
    let (direction, least) = (Vec3A::from(ray.direction), Vec3A::splat(LEAST_COMPONENT));
    let inverse = Vec3A::select(direction.abs().cmplt(least), least, direction).recip();
    match geometry.wide.list.first() {
        Some(list) if list.triangles as usize <= LIST_VECTORS * S::f32s::LEN => {
            test_all::<S, ANY_HIT>(simd, geometry, list, ray, inverse)
        }
        // A NaN could pass for a hit on a node's unused slots.
        _ if !(Vec3A::from(ray.origin) * inverse).is_finite() => None,
        _ => traverse::<S, ANY_HIT>(simd, geometry, ray, inverse),
    }
}

/// Tests every primitive of a tiny scene. That takes no branch that the CPU could mispredict.
#[inline(always)]
fn test_all<S: Simd, const ANY_HIT: bool>(
    simd: S,
    geometry: &Geometry,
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
    for (index, shape) in geometry.primitives.iter().enumerate().skip(count) {
        let ray = Ray { t_max: nearest.map_or(ray.t_max, |hit| hit.t), ..*ray };
        nearest = analytic::intersect(shape, SINGLE | index as u32, &ray, &geometry.features.0).or(nearest);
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
    geometry: &Geometry,
    ray: &Ray,
    inverse: Vec3A,
) -> Option<Hit> {
    let (nodes, blocks) = (&*geometry.wide.nodes, &*geometry.wide.blocks);
    let boxes = BoxRay::new(simd, ray.origin.into(), inverse);
    let triangles = TriangleRay::<f32x4<S>>::new(simd, ray, inverse);
    let (mut t_max, mut nearest) = (ray.t_max, None);
    let mut limit = (t_max * BOX_SLACK).to_bits() as i32;
    let mut waiting = Waiting::new();
    let mut current = 0;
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
                let shape = &geometry.primitives[(current ^ SINGLE) as usize];
                analytic::intersect(shape, current, &Ray { t_max, ..*ray }, &geometry.features.0)
            };
            if let Some(hit) = found {
                if ANY_HIT {
                    return found;
                }
                (t_max, nearest) = (hit.t, found);
                limit = (t_max * BOX_SLACK).to_bits() as i32;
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
