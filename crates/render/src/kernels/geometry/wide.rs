//! The CPU's tree: uncompressed, and laid out for SIMD. Its traversal is in `accel::simd`.

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Table};

use super::primitive::Primitive;

/// The triangles in a [`Block`].
pub const LANES: usize = 4;

/// The most triangles in a [`List`].
pub const LIST_LEN: usize = 64;

/// The corners of triangles, by axis, corner and lane. An unused lane holds NaN.
pub type Corners<const N: usize> = [[[f32; N]; 3]; 3];

/// Marks a child that is a [`Block`].
pub const BLOCK: u32 = 1 << 31;
/// Marks a child, or a hit's primitive, that is one entry of the geometry's own table of primitives.
pub const SINGLE: u32 = 1 << 30;

/// Up to eight children. An unused slot has an empty box.
#[derive(Clone, Copy, Debug, Default, Data)]
#[repr(C, align(64))]
pub struct WideNode {
    /// The children's boxes: the lower and the upper bounds in x, then in y, then in z.
    pub planes: [[f32; 8]; 6],
    /// The position of a node, or a marked position of a leaf.
    pub children: [u32; 8],
}

/// The [`Primitive`]s of a leaf of triangles, one in each lane.
#[derive(Clone, Copy, Debug, Default, Data)]
#[repr(C, align(64))]
pub struct Block {
    /// Their corners.
    pub corners: Corners<LANES>,
    /// Each triangle's `tag`, `face` and `attributes`.
    pub labels: [[u32; 3]; LANES],
}

impl Block {
    /// The triangle in a lane.
    #[inline]
    pub fn triangle(&self, lane: usize) -> Primitive {
        let [x, y, z] = &self.corners;
        let [a, b, c] = [0, 1, 2].map(|corner| Vec3::new(x[corner][lane], y[corner][lane], z[corner][lane]));
        let [tag, face, attributes] = self.labels[lane];
        Primitive { a, tag, b, face, c, attributes }
    }
}

/// All triangles of a tiny scene. They also lead the geometry's own table, before the analytic shapes.
#[derive(Clone, Copy, Debug, Data)]
#[repr(C, align(64))]
pub struct List {
    /// Their corners.
    pub corners: Corners<LIST_LEN>,
    /// How many there are.
    pub triangles: u32,
}

/// The tree, whose first node is the root. It is empty in a geometry built for a GPU.
#[derive(Debug, Default, Bindings)]
pub struct WideTree {
    /// The inner nodes.
    pub nodes: Table<WideNode>,
    /// The leaves of triangles. A hit's primitive counts their lanes.
    pub blocks: Table<Block>,
    /// One list if the scene is tiny, and otherwise none.
    pub list: Table<List>,
}
