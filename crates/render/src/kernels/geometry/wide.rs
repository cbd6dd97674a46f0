//! The CPU's tree: uncompressed, and laid out for SIMD. `accel::simd` makes it and walks it.

use super::instance::Instance;
use super::primitive::{Attributes, Features, Primitive};

/// A cache line of words.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct Line(pub [u32; 16]);

/// The trees, whose roots are the first blocks, starting with the world's. It is empty in a geometry built for a GPU.
#[derive(Debug, Default)]
pub struct WideTree {
    /// The most children of a node, and the most triangles and corners in a leaf: 8 or 16.
    pub width: usize,
    /// The most levels of nodes that a ray passes.
    pub depth: usize,
    /// The words of the blocks, each of which is a node or a leaf of triangles.
    pub lines: Vec<Line>,
    /// The primitives that are leaves by themselves: the analytic shapes and the instances.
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
