//! Improves the top of a binary BVH by moving subtrees to where they cost least (Meister and Bittner,
//! "Parallel Reinsertion for Bounding Volume Hierarchy Optimization", 2018).
//!
//! Splitting from the top down decides greedily, and its worst choices are in the large boxes that most
//! rays hit. Only those boxes are revisited, so the time taken hardly grows with the scene.

use std::borrow::Cow;
use std::collections::BinaryHeap;

use obvhs::bvh2::Bvh2;
use obvhs::bvh2::node::Bvh2Node;
use obvhs::bvh2::reinsertion::{find_reinsertion, reinsert_node};
use rayon::prelude::*;

use super::Node;
use super::pieces::{Pieces, Subtree, concatenate};
use crate::accel::BuildError;
use crate::kernels::geometry::traversal::compressed::MAX_DEPTH;

/// The number of inner nodes that are rearranged.
pub const TOP_NODES: usize = 4096;

/// The most times that each node is offered a move.
const PASSES: usize = 8;

/// The least saving worth a move, as a fraction of the root's area.
const LEAST_GAIN: f32 = 1e-6;

/// Joins the pieces of a BVH, and rearranges its `top_nodes` largest nodes unless that would make it too deep.
pub fn improve(bvh: Pieces, top_nodes: usize) -> Result<Vec<Node>, BuildError> {
    if bvh.is_empty() {
        return Ok(Vec::new());
    }
    let (mut top, parts) = open_largest(bvh.all(), top_nodes);
    top.init_parents_if_uninit();
    let least_gain = LEAST_GAIN * bvh.all().root().bounds().half_area();
    for _ in 0..PASSES {
        let gain = |node| (find_reinsertion(&top, node).area_diff, node);
        let mut moves: Vec<_> = (1..top.nodes.len())
            .into_par_iter()
            .with_min_len(64)
            .map(gain)
            .filter(|m| m.0 > least_gain)
            .collect();
        moves.sort_by(|a, b| b.0.total_cmp(&a.0));
        if moves.is_empty() {
            break;
        }
        for (_, node) in moves {
            // Earlier moves have changed the BVH, and a stale move could make a cycle.
            let fresh = find_reinsertion(&top, node);
            if fresh.area_diff > least_gain {
                reinsert_node(&mut top, node, fresh.to as usize);
            }
        }
    }
    let mut runs = Vec::with_capacity(parts.len());
    if list_runs(&top, &parts, 0, 0, &mut runs).is_none() {
        runs.clear();
        bvh.all().list(&mut runs);
    }
    concatenate(runs)
}

/// Copies the `count` largest inner nodes and their children into obvhs's form. Also gives the subtree below
/// each copied node.
fn open_largest(bvh: Subtree, count: usize) -> (Bvh2, Vec<Subtree>) {
    let leaf = |node: &Node, part: usize| {
        Bvh2Node::new(obvhs::aabb::Aabb::new(node.min.into(), node.max.into()), 1, part as u32)
    };
    let mut top = Bvh2 { nodes: vec![leaf(bvh.root(), 0)], ..Bvh2::default() };
    let mut parts = vec![bvh];
    let mut largest = BinaryHeap::from([(0, 0)]);
    while parts.len() < 2 * count
        && let Some((_, index)) = largest.pop()
    {
        if parts[index].root().leaves == 1 {
            continue;
        }
        top.nodes[index].make_inner(parts.len() as u32);
        for child in parts[index].children() {
            largest.push((child.root().bounds().half_area().to_bits(), parts.len()));
            top.nodes.push(leaf(child.root(), parts.len()));
            parts.push(child);
        }
    }
    (top, parts)
}

/// Lists the subtree at node `index` of `top` in preorder, and returns its root unless it is too deep.
fn list_runs<'a>(
    top: &Bvh2,
    parts: &[Subtree<'a>],
    index: usize,
    depth: usize,
    runs: &mut Vec<Cow<'a, [Node]>>,
) -> Option<Node> {
    let (node, place) = (top.nodes[index], runs.len());
    let first = node.first_index as usize;
    if node.is_leaf() {
        parts[first].list(runs);
    } else if depth < MAX_DEPTH {
        runs.push(Cow::default());
        let left = list_runs(top, parts, first, depth + 1, runs)?;
        let right = list_runs(top, parts, first + 1, depth + 1, runs)?;
        runs[place] = vec![Node::above(&left, &right)].into();
    }
    runs.get(place).map(|run| run[0]).filter(|root| root.height() as usize <= MAX_DEPTH)
}
