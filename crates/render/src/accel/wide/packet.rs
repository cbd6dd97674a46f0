//! Packet traversal, for a vector of coherent rays such as a camera's.
//!
//! One test in interval arithmetic finds the boxes that any of the rays may hit, and each triangle is tested
//! against all rays at once. The triangle test rounds as it does for a single ray, so a ray's hit does not
//! depend on its packet.

use fearless_simd::prelude::*;

use super::blocks::{CHILDREN_ROW, IDS_ROW, LEAF, TRIANGLES_ROW, WIDEST};
use super::stacks::{ChildHits, DONE};
use super::state::{HIT_T, Sheared, State, TriangleHits};
use super::steps::Tracer;
use super::unchecked::{Block, Row};
use super::vectors::Vector;
use crate::kernels::geometry::Hit;
use crate::kernels::geometry::ray::BOX_SLACK;
use crate::kernels::geometry::watertight::{self, EdgeFunctions};

/// A packet is abandoned after this many leaves, since its rays are then quicker to trace apart.
const MAX_LEAVES: u32 = 12;

/// The bounds of a packet's rays on one axis.
#[derive(Clone, Copy, Default)]
struct Interval {
    /// The rows of the planes that the rays meet first and last, each with the origin that makes the test most
    /// conservative.
    planes: [(Row, f32); 2],
    /// The least and the greatest reciprocal of a direction.
    inverses: [f32; 2],
}

/// The closest hit of each ray so far.
struct Closest<V> {
    /// The words of a [`Hit`] before its instance.
    words: [V; 4],
    /// The `tag` and the `face` of the triangle. They identify one that spatial splits have put into several leaves.
    ids: [V; 2],
    /// A bit for each ray that has hit two different triangles at one distance. Which of them counts depends on
    /// the order.
    ties: u32,
}

/// Finds the closest hits of the vector of started rays from number `first` on, which leave `origin`.
///
/// Gives a bit for each ray that must still be traced by itself. Returns `None`, with no ray changed, if the
/// rays are not coherent or reach an instance or an analytic shape.
#[inline(always)]
pub fn trace<S: Simd, V: Vector<S>>(tracer: &mut Tracer<S, V>, first: usize, origin: [V; 3]) -> Option<u32> {
    let (simd, mut intervals, mut vertex_rows) = (tracer.simd, [Interval::default(); 3], [Row::default(); 3]);
    if tracer.state.skip_reach.load::<S, V>(simd, first).simd_gt(0.0).any_true() {
        return None;
    }
    for (axis, setup) in tracer.state.axes.iter().enumerate() {
        let (near_row, far_row) = (setup.near_row.common::<S, V>(simd, first)?, setup.far_row.get(first));
        let (inverse, mut ends) = (setup.inverse.load::<S, V>(simd, first), extremes(origin[axis]));
        if inverse[0] > 0.0 {
            ends.reverse();
        }
        intervals[axis] =
            Interval { planes: [(near_row, ends[0]), (far_row, ends[1])], inverses: extremes(inverse) };
        vertex_rows[axis] = setup.vertex_row.common::<S, V>(simd, first)?;
    }
    let (t_max, zero) = (tracer.state.hit[HIT_T].load::<S, V>(simd, first), V::word(simd, 0));
    let misses = [t_max, V::word(simd, Hit::NONE.primitive), zero, zero];
    let mut closest = Closest { words: misses, ids: [zero; 2], ties: 0 };

    let (mut child, mut top) = (0, tracer.stacks.bottom(first));
    let (mut limit, mut leaves) = (t_max.reduce_max() * BOX_SLACK, 0);
    while child != DONE {
        let number = child & !LEAF;
        let hits = match child & DONE {
            0 => Some(test_node(tracer.block(number), &intervals, limit)),
            LEAF if leaves < MAX_LEAVES => {
                test_leaf(tracer.state, first, (number, tracer.block(number)), vertex_rows, &mut closest);
                (limit, leaves) = (closest.words[HIT_T].reduce_max() * BOX_SLACK, leaves + 1);
                None
            }
            _ => return None,
        };
        (child, top) = tracer.stacks.advance(simd, top, hits, limit);
    }
    let is_tie = V::Mask::from_bitmask(simd, closest.ties.into());
    for ((column, found), miss) in tracer.state.hit.iter_mut().zip(closest.words).zip(misses) {
        is_tie.select(miss, found).store(&mut column.0[first..]);
    }
    Some(closest.ties)
}

#[inline(always)]
fn extremes<S: Simd, V: Vector<S>>(values: V) -> [f32; 2] {
    [values.reduce_min(), values.reduce_max()]
}

/// The children of a node whose boxes any ray within the intervals may hit before `limit`.
#[inline(always)]
fn test_node<S: Simd, V: Vector<S>>(
    node: Block<S, V>,
    intervals: &[Interval; 3],
    limit: f32,
) -> ChildHits<V> {
    let (mut near, mut far) = (V::splat(node.simd, 0.0), V::splat(node.simd, limit));
    for &Interval { planes: [first, last], inverses: [low, high] } in intervals {
        let (to_first, to_last) = (node.load(first.0) - first.1, node.load(last.0) - last.1);
        near = near.max((to_first * low).min(to_first * high));
        far = far.min((to_last * low).max(to_last * high) * BOX_SLACK);
    }
    ChildHits::new(near.simd_le(far).to_bitmask() as u16, near, node.load(Row::new(CHILDREN_ROW)))
}

/// Tests the rays from number `first` on against each triangle of a leaf, which is given with its number.
#[inline(always)]
fn test_leaf<S: Simd, V: Vector<S>>(
    state: &State,
    first: usize,
    (number, leaf): (u32, Block<S, V>),
    vertex_rows: [Row; 3],
    closest: &mut Closest<V>,
) {
    let (simd, rows) = (leaf.simd, vertex_rows.map(|row| leaf.row(row)));
    let origin = state.axes.each_ref().map(|setup| &setup.origin.0[first..][..V::LEN]);
    let shear = state.axes.each_ref().map(|setup| &setup.shear.0[first..][..V::LEN]);
    let mut sheared = [[V::word(simd, 0); 2]; WIDEST];
    for (vertex, point) in sheared[..V::LEN].iter_mut().enumerate() {
        for (axis, coordinate) in point.iter_mut().enumerate() {
            *coordinate = offset::<S, V>(simd, rows[2][vertex], origin[2])
                .mul_add(V::load(simd, shear[axis]), offset::<S, V>(simd, rows[axis][vertex], origin[axis]));
        }
    }

    let triangles = leaf.row(Row::new(TRIANGLES_ROW));
    let mut rest = V::load(simd, triangles).to_bits().simd_gt(0).to_bitmask() as u32;
    while rest != 0 {
        let lane = rest.trailing_zeros() as usize % V::LEN;
        rest &= rest - 1;
        let vertices = [0, 8, 16].map(|shift| (triangles[lane] >> shift) as usize % V::LEN);
        let [a, b, c] = [&sheared[vertices[0]], &sheared[vertices[1]], &sheared[vertices[2]]];
        let edges = EdgeFunctions::new([a[0], b[0], c[0]], [a[1], b[1], c[1]]);
        if !edges.cover().0.any_true() {
            continue;
        }
        let mut triangle = Sheared { edges: edges.values(), depths: [V::word(simd, 0); 3] };
        for (depth, vertex) in triangle.depths.iter_mut().zip(vertices) {
            *depth = offset::<S, V>(simd, rows[2][vertex], origin[2]) * V::load(simd, shear[2]);
        }
        let TriangleHits { lanes: is_hit, t, u, v } = triangle.hits(watertight::normaliser(triangle.edges));
        let (old, ids) = (closest.words[HIT_T], &leaf.words()[IDS_ROW * V::LEN + 3 * lane..]);
        let (is_closer, ids) = (is_hit & t.simd_lt(old), [V::word(simd, ids[0]), V::word(simd, ids[1])]);
        let changes =
            (ids[0].to_bits() ^ closest.ids[0].to_bits()) | (ids[1].to_bits() ^ closest.ids[1].to_bits());
        closest.ties |= (is_hit & t.simd_eq(old) & changes.simd_gt(0)).to_bitmask() as u32;
        let found = [t, V::word(simd, number * V::LEN as u32 + lane as u32), u, v, ids[0], ids[1]];
        for (kept, found) in closest.words.iter_mut().chain(&mut closest.ids).zip(found) {
            *kept = is_closer.select(found, *kept);
        }
    }
}

/// The offsets from the rays' origins to a vertex, on one axis.
#[inline(always)]
fn offset<S: Simd, V: Vector<S>>(simd: S, vertex: u32, origins: &[u32]) -> V {
    V::word(simd, vertex) - V::load(simd, origins)
}
