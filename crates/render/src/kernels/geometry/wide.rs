//! The CPU's tree: uncompressed, and laid out for SIMD. Its traversal is in `accel::simd`.

use glam::Vec3;

use super::Bounds;
use super::instance::Instance;
use super::primitive::{Attributes, Features, Primitive};

/// The triangles in a [`Block`].
pub const LANES: usize = 4;

/// The most triangles in a [`List`].
pub const LIST_LEN: usize = 64;

/// The corners of triangles, by axis, corner and lane. An unused lane holds NaN.
pub type Corners<const N: usize> = [[[f32; N]; 3]; 3];

/// Marks a child that is a [`Block`].
pub const BLOCK: u32 = 1 << 31;
/// Marks a child, or a hit's primitive, that is one of [`WideTree::singles`].
pub const SINGLE: u32 = 1 << 30;

/// Up to eight children. An unused slot has an empty box.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct WideNode {
    /// The children's boxes: the lower and the upper bounds in x, then in y, then in z.
    pub planes: [[f32; 8]; 6],
    /// The position of a node, or a marked position of a leaf.
    pub children: [u32; 8],
}

/// The [`Primitive`]s of a leaf of triangles, one in each lane.
#[derive(Clone, Copy, Debug, Default)]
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
        let corner = |corner: usize| Vec3::new(x[corner][lane], y[corner][lane], z[corner][lane]);
        let [tag, face, attributes] = self.labels[lane];
        Primitive { a: corner(0), tag, b: corner(1), face, c: corner(2), attributes }
    }
}

/// All triangles of a tiny scene.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct List {
    /// Their corners.
    pub corners: Corners<LIST_LEN>,
    /// How many there are.
    pub triangles: u32,
    /// The box of each analytic shape.
    pub shapes: Vec<Bounds>,
}

/// The trees, whose roots are the first nodes, starting with the world's. It is empty in a geometry built for a GPU.
#[derive(Debug, Default)]
pub struct WideTree {
    /// The inner nodes.
    pub nodes: Vec<WideNode>,
    /// The leaves of triangles. A hit's primitive counts their lanes.
    pub blocks: Vec<Block>,
    /// There is one if the scene is tiny.
    pub list: Option<Box<List>>,
    /// The list's triangles, then the analytic shapes and the instances.
    pub singles: Vec<Primitive>,
    pub attributes: Vec<Attributes>,
    pub instances: Vec<Instance>,
    pub features: Features,
}

/// The functions that SIMD lanes call.
impl WideTree {
    /// From a ray that ends at any hit and a ray that looks for the nearest, to a `Hit` for each.
    pub const TRACE: u32 = 0;
    /// From a hit's primitive to the `Primitive`.
    pub const PRIMITIVE: u32 = 1;
    /// From a primitive's `attributes` to the `Attributes`.
    pub const ATTRIBUTES: u32 = 2;
}
