//! Writes a collapsed BVH in the CPU's [layout](super::blocks).

use rayon::prelude::*;

use super::Bvh;
use super::blocks::{CHILDREN_ROW, IDS_ROW, LEAF, Line, ROWS, SINGLE, TRIANGLES_ROW, WIDEST};
use crate::accel::collapse::{self, Child, Collapsed, Costs};
use crate::accel::flatten::Flattened;
use crate::accel::parallel::{NODE_GRAIN, allocate, split_at_offsets};
use crate::accel::{BuildError, binary};
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::primitive::Primitive;

/// The time to test a leaf, in units of the time to visit a node. It does not depend on the number of triangles.
const LEAF_COST: f32 = 1.4;

/// Builds the BVH of `width` 8 or 16, and gives its bounds. It takes the attributes out of `flat`.
pub(in crate::accel) fn build(flat: &mut Flattened, width: usize) -> Result<(Bvh, Bounds), BuildError> {
    let costs = Costs {
        leaf_size: width,
        leaf_vertices: Some(width),
        leaf_cost: LEAF_COST,
        triangle_cost: 0.0,
        instance_nodes: false,
    };
    let binary = binary::build_all(&mut flat.primitives, &flat.ranges, &flat.instances)?;
    let collapse = if width == WIDEST { collapse::collapse::<WIDEST> } else { collapse::collapse::<8> };
    let collapsed = collapse(&binary, &flat.primitives, costs)?;
    let singles =
        Vec::from_par_iter(flat.primitives.par_iter().positions(|p| p.kind() != Primitive::TRIANGLE));
    let bvh = Bvh {
        width,
        depth: collapsed.depth,
        lines: write_blocks(&collapsed, &flat.primitives, &singles, width)?,
        singles: singles.iter().map(|&index| flat.primitives[index]).collect(),
        attributes: std::mem::take(&mut flat.attributes),
        instances: flat.instances.clone(),
        features: flat.features,
    };
    assert!(
        has_valid_children(&bvh, collapsed.nodes.len()),
        "a node of the BVH names a child that does not exist"
    );
    Ok((bvh, collapsed.bounds()))
}

/// Whether each child of the first `nodes` blocks is one of those nodes, one of the leaves after them, or one
/// of the singles.
///
/// The traversal clamps a block's number where a bounds check would cost time, so it would not report a stray one.
fn has_valid_children(bvh: &Bvh, nodes: usize) -> bool {
    let blocks = bvh.words().par_chunks_exact(ROWS * bvh.width);
    let leaves = nodes..blocks.len();
    let is_valid = |&child: &u32| match (child & (LEAF | SINGLE), (child & !(LEAF | SINGLE)) as usize) {
        (0, number) => number < nodes,
        (LEAF, number) => leaves.contains(&number),
        (SINGLE, index) => index < bvh.singles.len(),
        _ => false,
    };
    blocks
        .take(nodes)
        .with_min_len(NODE_GRAIN)
        .all(|node| node[CHILDREN_ROW * bvh.width..].iter().all(is_valid))
}

/// The blocks of all nodes, and then those of all leaves. `singles` has the indices of the primitives that are
/// not triangles.
fn write_blocks(
    collapsed: &Collapsed,
    primitives: &[Primitive],
    singles: &[usize],
    width: usize,
) -> Result<Vec<Line>, BuildError> {
    let single = |child: &Child| singles.binary_search(&binary::primitives(child.subtree).next()?).ok();
    let node_offsets = collapsed.offsets(|child| usize::from(!child.is_leaf));
    let mut leaf_offsets = collapsed.offsets(|child| usize::from(child.is_leaf && single(&child).is_none()));
    let (node_count, block_words) = (collapsed.nodes.len(), ROWS * width);
    let blocks = node_count + leaf_offsets[node_count];
    if blocks * width >= SINGLE as usize {
        return Err(BuildError::OutOfMemory);
    }
    let mut lines: Vec<Line> = allocate((blocks * block_words).div_ceil(WIDEST))?;
    let (nodes, leaves) =
        bytemuck::cast_slice_mut::<_, u32>(&mut lines).split_at_mut(node_count * block_words);
    leaf_offsets.iter_mut().for_each(|offset| *offset *= block_words);

    let jobs = nodes.par_chunks_mut(block_words).zip(split_at_offsets(leaves, &leaf_offsets)).enumerate();
    jobs.with_min_len(NODE_GRAIN).for_each(|(index, (node, leaves))| {
        for (row, planes) in node.chunks_mut(width).take(CHILDREN_ROW).enumerate() {
            planes.fill([f32::INFINITY, f32::NEG_INFINITY][row % 2].to_bits());
        }
        let mut inner = collapsed.roots() + node_offsets[index]..;
        let mut leaves =
            (node_count + leaf_offsets[index] / block_words..).zip(leaves.chunks_mut(block_words));
        for (lane, child) in collapsed.children(&collapsed.nodes[index]).enumerate() {
            let binary::Node { min, max, .. } = child.subtree[0];
            for (row, plane) in [min.x, max.x, min.y, max.y, min.z, max.z].into_iter().enumerate() {
                node[row * width + lane] = plane.to_bits();
            }
            let word = if !child.is_leaf {
                inner.next().map(|block| block as u32)
            } else if let Some(index) = single(&child) {
                Some(SINGLE | index as u32)
            } else {
                leaves.next().map(|(block, leaf)| {
                    write_leaf(leaf, binary::primitives(child.subtree).map(|index| &primitives[index]));
                    LEAF | block as u32
                })
            };
            node[CHILDREN_ROW * width + lane] = word.unwrap_or_default();
        }
    });
    Ok(lines)
}

fn write_leaf<'a>(leaf: &mut [u32], triangles: impl Iterator<Item = &'a Primitive>) {
    let (width, mut vertices) = (leaf.len() / ROWS, LeafVertices::default());
    for (lane, triangle) in triangles.enumerate() {
        leaf[TRIANGLES_ROW * width + lane] =
            vertices.add(triangle, width).expect("the leaf was chosen to fit");
        let ids = [triangle.tag, triangle.face, triangle.attributes];
        leaf[IDS_ROW * width + 3 * lane..][..3].copy_from_slice(&ids);
    }
    leaf.chunks_mut(width).zip(&vertices.rows).for_each(|(row, words)| row.copy_from_slice(&words[..width]));
}

/// The distinct vertices of a leaf's triangles.
#[derive(Default)]
pub(in crate::accel) struct LeafVertices {
    /// The bits of the coordinates, by axis.
    rows: [[u32; WIDEST]; 3],
    len: usize,
}

impl LeafVertices {
    /// Adds a triangle's vertices, and gives a byte for each one's lane. Returns `None` if the leaf would have
    /// more than `most`.
    #[inline]
    pub fn add(&mut self, triangle: &Primitive, most: usize) -> Option<u32> {
        let mut lanes = 0;
        for (byte, vertex) in [triangle.a, triangle.b, triangle.c].into_iter().enumerate() {
            let ([x, y, z], [xs, ys, zs]) = (vertex.to_array().map(f32::to_bits), &mut self.rows);
            let is_same = |lane: usize| (xs[lane] == x) & (ys[lane] == y) & (zs[lane] == z);
            let same = (0..WIDEST).fold(0, |bits, lane| bits | u32::from(is_same(lane)) << lane);
            let lane = (same.trailing_zeros() as usize).min(self.len);
            if lane >= most.min(WIDEST) {
                return None;
            }
            (xs[lane], ys[lane], zs[lane], self.len) = (x, y, z, self.len.max(lane + 1));
            lanes |= (lane as u32) << (8 * byte);
        }
        Some(lanes)
    }
}
