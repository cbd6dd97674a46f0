//! The layout of the CPU's tree.
//!
//! It is a list of *blocks*, each of seven rows with a word for each lane of a vector:
//!
//! | Row | Node | Leaf |
//! |---|---|---|
//! | 0 to 2 | The children's lower x, upper x and lower y | The x, y and z of its distinct corners |
//! | 3 | Their upper y | For each triangle, a byte for each corner's lane |
//! | 4 to 6 | Their lower and upper z, then the children | Each triangle's `tag`, `face` and `attributes` in turn |
//!
//! A node's unused lane has an empty box, and a leaf's has a triangle without area.

use glam::Vec3;
use rayon::prelude::*;

use crate::accel::collapse::{Child, Tree};
use crate::accel::encode::{CHUNK, offsets, slices};
use crate::accel::{BuildError, allocate, binary};
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::wide::{Line, WideTree};

pub const ROWS: usize = 7;
pub const CHILDREN_ROW: usize = 6;
pub const TRIANGLES_ROW: usize = 3;
pub const LABELS_ROW: usize = 4;

/// The most lanes in a row.
pub const WIDEST: usize = 16;

/// Marks a child that is a leaf of triangles. One without a mark is a node.
pub const LEAF: u32 = 1 << 31;
/// Marks a child, or a hit's primitive, that is one of [`WideTree::singles`]. Any other hit's primitive counts
/// the lanes of the blocks.
pub const SINGLE: u32 = 1 << 30;

// SAFETY: it is an array of words, which fills its alignment.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Line {}

/// The distinct corners of some triangles.
#[derive(Default)]
pub struct Corners {
    /// The bits of their coordinates, by axis.
    rows: [[u32; WIDEST]; 3],
    len: usize,
}

impl Corners {
    /// Adds a triangle's corners, and gives a byte for each one's lane, unless they come to more than `most`.
    #[inline]
    pub fn add(&mut self, triangle: &Primitive, most: usize) -> Option<u32> {
        let mut lanes = 0;
        for (byte, corner) in [triangle.a, triangle.b, triangle.c].into_iter().enumerate() {
            let ([x, y, z], [xs, ys, zs]) = (corner.to_array().map(f32::to_bits), &mut self.rows);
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

impl WideTree {
    /// The tree, without its attributes, instances and features.
    pub fn new(tree: &Tree, primitives: &[Primitive], width: usize) -> Result<Self, BuildError> {
        let positions: Vec<usize> =
            primitives.par_iter().positions(|p| p.kind() != Primitive::TRIANGLE).collect();
        let single = |child: &Child| positions.binary_search(&binary::primitives(child.subtree).next()?).ok();
        let node_offsets = offsets(tree, |child| usize::from(!child.is_leaf));
        let mut leaf_offsets = offsets(tree, |child| usize::from(child.is_leaf && single(&child).is_none()));
        let (node_count, block_words) = (tree.nodes.len(), ROWS * width);
        let blocks = node_count + leaf_offsets[node_count];
        if blocks * width >= SINGLE as usize {
            return Err(BuildError::OutOfMemory);
        }
        let mut lines: Vec<Line> = allocate((blocks * block_words).div_ceil(WIDEST))?;
        let (nodes, leaves) =
            bytemuck::cast_slice_mut::<_, u32>(&mut lines).split_at_mut(node_count * block_words);
        leaf_offsets.iter_mut().for_each(|offset| *offset *= block_words);

        let jobs = nodes.par_chunks_mut(block_words).zip(slices(leaves, &leaf_offsets)).enumerate();
        jobs.with_min_len(CHUNK).for_each(|(index, (node, leaves))| {
            for (row, planes) in node.chunks_mut(width).take(CHILDREN_ROW).enumerate() {
                planes.fill([f32::INFINITY, f32::NEG_INFINITY][row % 2].to_bits());
            }
            let mut inner = tree.roots() + node_offsets[index]..;
            let mut leaves =
                (node_count + leaf_offsets[index] / block_words..).zip(leaves.chunks_mut(block_words));
            for (lane, child) in tree.children(&tree.nodes[index]).enumerate() {
                let binary::Node { min, max, .. } = child.subtree[0];
                for (row, plane) in [min.x, max.x, min.y, max.y, min.z, max.z].into_iter().enumerate() {
                    node[row * width + lane] = plane.to_bits();
                }
                let reference = if !child.is_leaf {
                    inner.next().map(|block| block as u32)
                } else if let Some(position) = single(&child) {
                    Some(SINGLE | position as u32)
                } else {
                    leaves.next().map(|(block, leaf)| {
                        fill_leaf(leaf, binary::primitives(child.subtree).map(|index| &primitives[index]));
                        LEAF | block as u32
                    })
                };
                node[CHILDREN_ROW * width + lane] = reference.unwrap_or_default();
            }
        });
        let singles = positions.iter().map(|&position| primitives[position]).collect();
        Ok(Self { width, depth: tree.depth, lines, singles, ..Self::default() })
    }

    /// The words of all blocks.
    #[inline(always)]
    pub fn words(&self) -> &[u32] {
        bytemuck::cast_slice(&self.lines)
    }

    /// The primitive that a hit names.
    #[inline]
    pub fn primitive(&self, index: u32) -> Primitive {
        match self.width {
            _ if index & SINGLE != 0 => self.singles[(index ^ SINGLE) as usize],
            WIDEST => triangle(self.words(), WIDEST, index),
            _ => triangle(self.words(), 8, index),
        }
    }
}

/// The triangle in the lane with this number, counting through all blocks.
#[inline(always)]
pub fn triangle(words: &[u32], width: usize, index: u32) -> Primitive {
    let (block, lane) = (index as usize / width, index as usize % width);
    let leaf = &words[block * ROWS * width..][..ROWS * width];
    let corner = |byte: usize| {
        let corner = (leaf[TRIANGLES_ROW * width + lane] >> (8 * byte)) as usize % width;
        let along = |axis: usize| f32::from_bits(leaf[axis * width + corner]);
        Vec3::new(along(0), along(1), along(2))
    };
    let labels = leaf[LABELS_ROW * width..].as_chunks::<3>().0[lane];
    let label = |word: usize| labels[word];
    Primitive {
        a: corner(0),
        tag: label(0),
        b: corner(1),
        face: label(1),
        c: corner(2),
        attributes: label(2),
    }
}

fn fill_leaf<'a>(leaf: &mut [u32], triangles: impl Iterator<Item = &'a Primitive>) {
    let (width, mut corners) = (leaf.len() / ROWS, Corners::default());
    for (lane, triangle) in triangles.enumerate() {
        leaf[TRIANGLES_ROW * width + lane] =
            corners.add(triangle, width).expect("the leaf was chosen to fit");
        leaf[LABELS_ROW * width + 3 * lane..][..3].copy_from_slice(&[
            triangle.tag,
            triangle.face,
            triangle.attributes,
        ]);
    }
    leaf.chunks_mut(width).zip(&corners.rows).for_each(|(row, words)| row.copy_from_slice(&words[..width]));
}
