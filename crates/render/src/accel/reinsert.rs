//! Improves the top of a binary tree by moving subtrees to where they cost least (Meister and Bittner,
//! "Parallel Reinsertion for Bounding Volume Hierarchy Optimization", 2018).
//!
//! Splitting from the top down decides greedily, and its worst choices are in the large boxes that most
//! rays meet. Only those are revisited, so the time taken hardly grows with the scene.

use std::borrow::Cow;
use std::collections::BinaryHeap;

use obvhs::bvh2::Bvh2;
use obvhs::bvh2::node::Bvh2Node;
use obvhs::bvh2::reinsertion::{find_reinsertion, reinsert_node};
use rayon::prelude::*;

use super::BuildError;
use super::binary::{self, Node};
use crate::kernels::geometry::LARGE_STACK;

/// The inner nodes that are rearranged. Sixteen times as many save under 1% of the tests in a furnished room.
pub const TOP_NODES: usize = 4096;

/// The most times that each node is offered a move.
const PASSES: usize = 8;

/// The least saving worth a move, as a share of the root's area.
const LEAST_GAIN: f32 = 1e-6;

/// The tree with its `top_nodes` largest nodes rearranged, or as it was if that would make it too deep.
pub fn improve(tree: Vec<Node>, top_nodes: usize) -> Result<Vec<Node>, BuildError> {
    let Some(root) = tree.first().filter(|_| top_nodes > 1) else { return Ok(tree) };
    let (mut top, parts) = open_largest(&tree, top_nodes);
    top.init_parents_if_uninit();
    let least_gain = LEAST_GAIN * root.bounds().half_area();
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
            // Earlier moves have changed the tree, and a stale move could tie it in a loop.
            let fresh = find_reinsertion(&top, node);
            if fresh.area_diff > least_gain {
                reinsert_node(&mut top, node, fresh.to as usize);
            }
        }
    }
    let mut pieces = Vec::with_capacity(parts.len());
    match list_pieces(&top, &parts, 0, 0, &mut pieces) {
        Some(_) => binary::concatenate(pieces),
        None => Ok(tree),
    }
}

/// The tree's `count` largest inner nodes with their children, and the subtree that each stood for.
fn open_largest(tree: &[Node], count: usize) -> (Bvh2, Vec<&[Node]>) {
    let leaf = |node: &Node, part: usize| {
        Bvh2Node::new(obvhs::aabb::Aabb::new(node.min.into(), node.max.into()), 1, part as u32)
    };
    let mut top = Bvh2 { nodes: vec![leaf(&tree[0], 0)], ..Bvh2::default() };
    let mut parts = vec![tree];
    let mut largest = BinaryHeap::from([(0, 0)]);
    while parts.len() < 2 * count
        && let Some((_, index)) = largest.pop()
    {
        if parts[index].len() == 1 {
            continue;
        }
        let (left, right) = binary::children(parts[index]);
        top.nodes[index].make_inner(parts.len() as u32);
        for child in [left, right] {
            largest.push((child[0].bounds().half_area().to_bits(), parts.len()));
            top.nodes.push(leaf(&child[0], parts.len()));
            parts.push(child);
        }
    }
    (top, parts)
}

/// Lists the subtree at node `index` of `top` in preorder, and returns its root unless it is too deep.
fn list_pieces<'a>(
    top: &Bvh2,
    parts: &[&'a [Node]],
    index: usize,
    depth: usize,
    pieces: &mut Vec<Cow<'a, [Node]>>,
) -> Option<Node> {
    let (node, place) = (top.nodes[index], pieces.len());
    let first = node.first_index as usize;
    if node.is_leaf() {
        pieces.push(parts[first].into());
    } else if depth < LARGE_STACK {
        pieces.push(Cow::default());
        let left = list_pieces(top, parts, first, depth + 1, pieces)?;
        let right = list_pieces(top, parts, first + 1, depth + 1, pieces)?;
        pieces[place] = vec![Node::above(&left, &right)].into();
    }
    pieces.get(place).map(|piece| piece[0]).filter(|root| root.height() as usize <= LARGE_STACK)
}
