//! The search for a vector of rays that run side by side, as a camera's do.
//!
//! One test with intervals finds the boxes that any of them may meet, and each triangle is tested against all at once. The
//! arithmetic is that of the search for one ray, so a ray's hit does not depend on its company.

use fearless_simd::prelude::*;

use super::blocks::{CHILDREN_ROW, LABELS_ROW, LEAF, ROWS, TRIANGLES_ROW, WIDEST};
use super::stacks::{DONE, Met};
use super::steps::{AXIS_ROW, FAR_ROW, INVERSE, NEAR_ROW, ORIGIN, SHEAR, Search, Sheared};
use super::vectors::Vector;
use crate::kernels::geometry::Hit;
use crate::kernels::geometry::ray::BOX_SLACK;

/// Past this many leaves, the rays are quicker apart.
const MOST_LEAVES: u32 = 12;

/// What the rays have in common along one axis.
#[derive(Clone, Copy, Default)]
struct Slab {
    /// The rows of the planes that they meet first and last, each with the origin that is worst for it.
    sides: [(usize, f32); 2],
    inverses: [f32; 2],
}

/// The nearest hit of each ray so far.
struct Nearest<V> {
    /// The words of a [`Hit`], up to its instance.
    words: [V; 4],
    /// The `tag` and the `face` of its triangle, which are the same in every leaf that has a part of it.
    labels: [V; 2],
    /// A bit for each ray that has met two triangles at one distance. Which counts depends on the order.
    ties: u32,
}

/// Finds the nearest hits of the started rays from number `first` on, which fill a vector and leave `origin`. Gives a bit
/// for each that has yet to be searched alone, or `None` if that is all.
#[inline(always)]
pub fn trace<S: Simd, V: Vector<S>>(search: &mut Search<S, V>, first: usize, origin: [V; 3]) -> Option<u32> {
    let (simd, mut slabs, mut axes) = (search.simd, [Slab::default(); 3], [0; 3]);
    if V::load(simd, &search.state.reach.0[first..]).simd_gt(0.0).any_true() {
        return None;
    }
    for axis in 0..3 {
        let (near_row, inverse) =
            (shared(search.aims(first, NEAR_ROW, axis))?, search.aims(first, INVERSE, axis));
        let (far_row, mut ends) =
            (search.aims(first, FAR_ROW, axis)[0].to_bits() as usize, extremes(origin[axis]));
        if inverse[0] > 0.0 {
            ends.reverse();
        }
        slabs[axis] = Slab { sides: [(near_row, ends[0]), (far_row, ends[1])], inverses: extremes(inverse) };
        axes[axis] = shared(search.aims(first, AXIS_ROW, axis))?;
    }
    let (lengths, zero) = (V::load(simd, &search.state.hit[0].0[first..]), V::word(simd, 0));
    let words = [lengths, V::word(simd, Hit::NONE.primitive), zero, zero];
    let mut nearest = Nearest { words, labels: [zero; 2], ties: 0 };

    let (mut child, mut top) = (0, search.stacks.bottoms(V::word(simd, first as u32))[0].to_bits());
    let (mut limit, mut leaves) = (lengths.reduce_max() * BOX_SLACK, 0);
    while child != DONE {
        let (number, words) = (child & !LEAF, search.words);
        let block = || &words[number as usize * ROWS * V::LEN..][..ROWS * V::LEN];
        let met = match child & DONE {
            0 => Some(test_node::<S, V>(simd, block(), &slabs, limit)),
            LEAF if leaves < MOST_LEAVES => {
                test_leaf(search, first, (number, block()), axes, &mut nearest);
                (limit, leaves) = (nearest.words[0].reduce_max() * BOX_SLACK, leaves + 1);
                None
            }
            _ => return None,
        };
        (child, top) = search.stacks.advance(simd, top, met, limit);
    }
    let is_tie = V::Mask::from_bitmask(simd, nearest.ties.into());
    for ((field, found), untouched) in search.state.hit.iter_mut().zip(nearest.words).zip(words) {
        is_tie.select(untouched, found).store(&mut field.0[first..]);
    }
    Some(nearest.ties)
}

/// The word that every lane has, if there is one.
#[inline(always)]
fn shared<S: Simd, V: Vector<S>>(words: V) -> Option<usize> {
    let first = words[0].to_bits();
    words.to_bits().simd_eq(first).all_true().then_some(first as usize)
}

#[inline(always)]
fn extremes<S: Simd, V: Vector<S>>(values: V) -> [f32; 2] {
    [values.reduce_min(), values.reduce_max()]
}

#[inline(always)]
fn test_node<S: Simd, V: Vector<S>>(simd: S, node: &[u32], slabs: &[Slab; 3], limit: f32) -> Met<V> {
    let (mut near, mut far) = (V::splat(simd, 0.0), V::splat(simd, limit));
    for &Slab { sides: [first, last], inverses: [low, high] } in slabs {
        let (to_first, to_last) =
            (V::load(simd, &node[first.0..]) - first.1, V::load(simd, &node[last.0..]) - last.1);
        near = near.max((to_first * low).min(to_first * high));
        far = far.min((to_last * low).max(to_last * high) * BOX_SLACK);
    }
    Met::of(near.simd_le(far).to_bitmask() as u32, near, V::load(simd, &node[CHILDREN_ROW * V::LEN..]))
}

#[inline(always)]
fn test_leaf<S: Simd, V: Vector<S>>(
    search: &Search<S, V>,
    first: usize,
    (block, leaf): (u32, &[u32]),
    axes: [usize; 3],
    nearest: &mut Nearest<V>,
) {
    let (simd, rows) = (search.simd, axes.map(|row| &leaf[row..][..V::LEN]));
    let aims = |part: usize| [0, 1, 2].map(|axis| &search.state.aim[part][axis].0[first..][..V::LEN]);
    let (origin, shear) = (aims(ORIGIN), aims(SHEAR));
    let mut sheared = [[V::word(simd, 0); 2]; WIDEST];
    for (corner, point) in sheared[..V::LEN].iter_mut().enumerate() {
        for (axis, coordinate) in point.iter_mut().enumerate() {
            *coordinate = offset::<S, V>(simd, rows[2][corner], origin[2])
                .mul_add(V::load(simd, shear[axis]), offset::<S, V>(simd, rows[axis][corner], origin[axis]));
        }
    }

    let triangles = &leaf[TRIANGLES_ROW * V::LEN..][..V::LEN];
    let mut rest = V::load(simd, triangles).to_bits().simd_gt(0).to_bitmask() as u32;
    while rest != 0 {
        let lane = rest.trailing_zeros() as usize % V::LEN;
        rest &= rest - 1;
        let corners = [0, 8, 16].map(|shift| (triangles[lane] >> shift) as usize % V::LEN);
        let [a, b, c] = [&sheared[corners[0]], &sheared[corners[1]], &sheared[corners[2]]];
        let mut triangle = Sheared::new([a[0], b[0], c[0]], [a[1], b[1], c[1]], [a[0]; 3]);
        if !triangle.may_cover() {
            continue;
        }
        for (z, corner) in triangle.z.iter_mut().zip(corners) {
            *z = offset::<S, V>(simd, rows[2][corner], origin[2]) * V::load(simd, shear[2]);
        }
        let (is_hit, [t, u, v]) = triangle.cover(triangle.scale());
        let (old, labels) = (nearest.words[0], &leaf[LABELS_ROW * V::LEN + 3 * lane..]);
        let (is_nearer, labels) =
            (is_hit & t.simd_lt(old), [V::word(simd, labels[0]), V::word(simd, labels[1])]);
        let changes = (labels[0].to_bits() ^ nearest.labels[0].to_bits())
            | (labels[1].to_bits() ^ nearest.labels[1].to_bits());
        nearest.ties |= (is_hit & t.simd_eq(old) & changes.simd_gt(0)).to_bitmask() as u32;
        let found = [t, V::word(simd, block * V::LEN as u32 + lane as u32), u, v, labels[0], labels[1]];
        for (kept, found) in nearest.words.iter_mut().chain(&mut nearest.labels).zip(found) {
            *kept = is_nearer.select(found, *kept);
        }
    }
}

/// From the rays' origins to a corner, along one axis.
#[inline(always)]
fn offset<S: Simd, V: Vector<S>>(simd: S, corner: u32, origins: &[u32]) -> V {
    V::word(simd, corner) - V::load(simd, origins)
}
