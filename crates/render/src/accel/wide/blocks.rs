//! The memory layout of the CPU's BVH.
//!
//! The BVH is a list of *blocks*. A block is a node or a leaf of triangles, and has seven rows, each of one
//! SIMD vector:
//!
//! | Row | Node | Leaf |
//! |---|---|---|
//! | 0 to 2 | The children's lower x, upper x and lower y | The x, y and z of the leaf's distinct vertices |
//! | 3 | The children's upper y | For each triangle, a byte for each vertex's lane |
//! | 4 to 6 | The children's lower and upper z, and then the children | Each triangle's `tag`, `face` and `attributes` in turn |
//!
//! An unused lane has an empty box in a node, and a triangle without area in a leaf.

use glam::Vec3;

use crate::kernels::geometry::primitive::Primitive;

pub const ROWS: usize = 7;
pub const CHILDREN_ROW: usize = 6;
pub const TRIANGLES_ROW: usize = 3;
pub const IDS_ROW: usize = 4;

/// The most lanes in a row.
pub const WIDEST: usize = 16;

/// The flag of a child that is a leaf of triangles. Its other bits number the block. A child without any flag
/// is a node.
pub const LEAF: u32 = 1 << 31;
/// The flag of a child, or of a hit's primitive, that is an analytic shape or an instance. Its other bits are
/// an index among the BVH's singles. A hit's primitive without this flag numbers a triangle's lane, counting
/// through all blocks.
pub const SINGLE: u32 = 1 << 30;

/// A cache line of words.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Line(pub [u32; 16]);

// SAFETY: a `Line` is an array of `u32`, for which all zeros are valid.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: a `Line` is an array of `u32`, for which any bits are valid. Its size equals its alignment, so it has
// no padding.
unsafe impl bytemuck::Pod for Line {}

/// The triangle that a hit's primitive names, in blocks of this `width`.
#[inline(always)]
pub fn triangle(words: &[u32], width: usize, index: u32) -> Primitive {
    let (block, lane) = (index as usize / width, index as usize % width);
    let leaf = &words[block * ROWS * width..][..ROWS * width];
    let vertex = |byte: usize| {
        let vertex = (leaf[TRIANGLES_ROW * width + lane] >> (8 * byte)) as usize % width;
        let along = |axis: usize| f32::from_bits(leaf[axis * width + vertex]);
        Vec3::new(along(0), along(1), along(2))
    };
    let [tag, face, attributes] = leaf[IDS_ROW * width..].as_chunks::<3>().0[lane];
    Primitive { a: vertex(0), tag, b: vertex(1), face, c: vertex(2), attributes }
}
