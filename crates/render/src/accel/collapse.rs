//! Collapses binary BVHs into the wide BVHs of least SAH cost, by the dynamic programme of Ylitie, Karras
//! and Laine, "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide BVHs", 2017.

use rayon::prelude::*;

use super::BuildError;
use super::binary::{self, Node};
use super::parallel::{NODE_GRAIN, collect, join};
use super::wide::blocks::WIDEST;
use super::wide::build::LeafVertices;
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::traversal::compressed::MAX_DEPTH;

/// What a layout's leaves can hold, and what they cost.
#[derive(Clone, Copy)]
pub struct Costs {
    /// The most triangles in a leaf. Any other primitive has a leaf to itself.
    pub leaf_size: usize,
    /// The most distinct vertices in a leaf, if that is limited.
    pub leaf_vertices: Option<usize>,
    /// The time to visit a leaf, in units of the time to visit a node.
    pub leaf_cost: f32,
    /// The further time for each primitive in a leaf, in the same units.
    pub triangle_cost: f32,
    /// Whether an instance is a node with no children, and not a leaf.
    pub instance_nodes: bool,
}

/// A node of a wide BVH, whose children are subtrees of a binary BVH.
#[derive(Clone, Copy, Default)]
pub struct WideNode {
    /// The index of the binary BVH.
    bvh: u32,
    /// The index of each child's root in the binary BVH. The node of an instance has no children, and keeps its
    /// own index first.
    roots: [u32; WIDEST],
    len: u8,
    /// A bit for each child that is a leaf.
    leaves: u16,
}

/// A child of a wide node.
#[derive(Clone, Copy)]
pub struct Child<'a> {
    /// The binary subtree that the child stands for.
    pub subtree: &'a [Node],
    /// Whether the whole subtree becomes one leaf. Otherwise the child is a wide node.
    pub is_leaf: bool,
}

/// A wide BVH over each binary one. The first is the top-level BVH.
pub struct Collapsed<'a> {
    binary: &'a [Vec<Node>],
    /// The nodes in breadth-first order, so the [roots](Self::roots) come first.
    pub nodes: Vec<WideNode>,
    /// The levels of nodes in the top-level BVH plus those in the deepest bottom-level one.
    pub depth: usize,
}

impl<'a> Collapsed<'a> {
    /// The number of BVHs. Even an empty one has a root.
    pub fn roots(&self) -> usize {
        self.binary.len()
    }

    /// The bounds of the top-level BVH, or the origin if it is empty.
    pub fn bounds(&self) -> Bounds {
        self.binary[0].first().map_or_else(Bounds::default, |root| Bounds { min: root.min, max: root.max })
    }

    /// For each node, and then for the end, the sum of `count` over the children of all nodes before it.
    pub fn offsets(&self, count: impl Fn(Child) -> usize + Sync) -> Vec<usize> {
        let counts =
            self.nodes.par_iter().with_min_len(NODE_GRAIN).map(|wide| self.children(wide).map(&count).sum());
        let mut offsets: Vec<usize> = rayon::iter::once(0).chain(counts).collect();
        for index in 1..offsets.len() {
            offsets[index] += offsets[index - 1];
        }
        offsets
    }

    /// A node's children. Those that are nodes follow each other in this order in [`Self::nodes`].
    pub fn children(&self, wide: &WideNode) -> impl Iterator<Item = Child<'a>> {
        let binary = &self.binary[wide.bvh as usize];
        wide.roots[..wide.len.into()].iter().enumerate().map(|(index, &root)| {
            let rest = &binary[root as usize..];
            Child { subtree: &rest[..rest[0].span()], is_leaf: wide.leaves >> index & 1 != 0 }
        })
    }

    /// The index of an instance's primitive, if `wide` is the node of an instance.
    pub fn instance(&self, wide: &WideNode) -> Option<usize> {
        let is_instance = wide.len == 0 && wide.bvh == 0;
        is_instance.then(|| binary::primitives(&self.binary[0][wide.roots[0] as usize..]).next())?
    }
}

/// A subtree's row in the table of costs. Element `i` is its least cost as at most `i + 1` children of a wide
/// node. The last element is its cost as a leaf, which is infinite if it cannot be one.
type Row<const WIDTH: usize> = [f32; WIDTH];

/// The indices of a binary subtree's root and of its [`Row`]. Only inner nodes have rows.
#[derive(Clone, Copy)]
struct Subtree {
    node: usize,
    row: usize,
}

/// A wide node, and the index of the [`Row`] of each of its children.
#[derive(Default)]
struct Expansion {
    wide: WideNode,
    rows: [u32; WIDEST],
}

/// Gives each node up to `WIDTH` children, or fails if the BVHs are then too deep to trace.
pub fn collapse<'a, const WIDTH: usize>(
    binary: &'a [Vec<Node>],
    primitives: &[Primitive],
    costs: Costs,
) -> Result<Collapsed<'a>, BuildError> {
    let is_mixed = costs.leaf_vertices.is_some()
        || primitives.par_iter().any(|primitive| primitive.kind() != Primitive::TRIANGLE);
    let model = CostModel { primitives: if is_mixed { primitives } else { &[] }, costs };
    let evaluate = |binary: &'a Vec<Node>| {
        let mut rows = collect(rayon::iter::repeat_n([0.0; WIDTH], binary.len() / 2))?;
        if !binary.is_empty() {
            model.evaluate(binary, &mut rows, false);
        }
        Ok(Decisions { binary, rows, model })
    };
    let decisions: Vec<Decisions<WIDTH>> = binary.par_iter().map(evaluate).collect::<Result<_, _>>()?;

    let mut collapsed = Collapsed { binary, nodes: Vec::new(), depth: 0 };
    let mut level = Vec::from_iter((0..binary.len() as u32).map(|bvh| (bvh, Subtree { node: 0, row: 0 })));
    while let (Some(&(first, _)), Some(&(last, _))) = (level.first(), level.last()) {
        let is_root = collapsed.nodes.is_empty();
        let expand = |&(bvh, at): &(u32, Subtree)| decisions[bvh as usize].expand(bvh, at, is_root);
        let expansions: Vec<_> = level.par_iter().with_min_len(256).map(expand).collect();
        level.clear();
        for Expansion { wide, rows } in expansions {
            let inner = (0..wide.len.into()).filter(|index: &usize| wide.leaves >> index & 1 == 0);
            level.extend(
                inner.map(|i| (wide.bvh, Subtree { node: wide.roots[i] as usize, row: rows[i] as usize })),
            );
            collapsed.nodes.push(wide);
        }
        collapsed.depth += usize::from(first == 0) + usize::from(last != 0);
    }
    if collapsed.depth > MAX_DEPTH { Err(BuildError::TooDeep) } else { Ok(collapsed) }
}

/// The number of children that the left subtree gets, when two subtrees share `slots` children at the least cost.
#[inline]
fn share(left: &[f32], right: &[f32], slots: usize) -> usize {
    let options = (1..slots).map(|taken| (left[taken - 1] + right[slots - taken - 1], taken));
    options.fold((f32::INFINITY, 1), |best, option| if option.0 < best.0 { option } else { best }).1
}

/// Element `i` is the least cost of two subtrees that share `i + 1` children. The `first` subtree has `most` leaves.
#[inline]
fn shares<const WIDTH: usize>(first: &Row<WIDTH>, most: usize, second: &Row<WIDTH>) -> [f32; WIDTH] {
    let (padded, mut least) = ([[f32::INFINITY; WIDTH], *second], [f32::INFINITY; WIDTH]);
    for taken in 1..=most.min(WIDTH - 1) {
        for (least, rest) in least.iter_mut().zip(&padded.as_flattened()[WIDTH - taken..][..WIDTH]) {
            let cost = first[taken - 1] + rest;
            *least = if cost < *least { cost } else { *least };
        }
    }
    least
}

/// Computes the table of costs, from the leaves up.
#[derive(Clone, Copy)]
struct CostModel<'a> {
    /// The primitives, or none if all are triangles whose vertices do not matter. That saves looking each one up.
    primitives: &'a [Primitive],
    costs: Costs,
}

impl CostModel<'_> {
    #[inline]
    fn kind(&self, primitive: usize) -> u32 {
        self.primitives.get(primitive).map_or(Primitive::TRIANGLE, Primitive::kind)
    }

    /// Whether a subtree can be one leaf.
    #[inline]
    fn fits(&self, subtree: &[Node]) -> bool {
        let (count, mut vertices) = (subtree[0].leaves as usize, LeafVertices::default());
        let joins = |index| {
            self.kind(index) == Primitive::TRIANGLE
                && self
                    .costs
                    .leaf_vertices
                    .is_none_or(|most| vertices.add(&self.primitives[index], most).is_some())
        };
        count == 1 || count <= self.costs.leaf_size && binary::primitives(subtree).all(joins)
    }

    #[inline]
    fn leaf_cost(&self, root: &Node) -> f32 {
        root.bounds().half_area() * (self.costs.leaf_cost + root.leaves as f32 * self.costs.triangle_cost)
    }

    /// Fills in the rows of a subtree's inner nodes, in preorder, and returns its root's row. `fits` says that
    /// an ancestor fits in a leaf, and so this subtree does too.
    fn evaluate<const WIDTH: usize>(
        &self,
        subtree: &[Node],
        rows: &mut [Row<WIDTH>],
        fits: bool,
    ) -> Row<WIDTH> {
        let fits = fits || self.fits(subtree);
        let as_leaf = if fits { self.leaf_cost(&subtree[0]) } else { f32::INFINITY };
        let Some((row, rows)) = rows.split_first_mut() else { return [as_leaf; WIDTH] };
        let (left, right) = binary::children(subtree);
        let (left_rows, right_rows) = rows.split_at_mut(left.len() / 2);
        let counts = [left[0].leaves as usize, right[0].leaves as usize];
        let (left, right) = join(
            subtree.len() / 2,
            || self.evaluate(left, left_rows, fits),
            || self.evaluate(right, right_rows, fits),
        );
        let shared = if counts[0] <= counts[1] {
            shares(&left, counts[0], &right)
        } else {
            shares(&right, counts[1], &left)
        };
        let whole = as_leaf.min(subtree[0].bounds().half_area() + shared[WIDTH - 1]);
        *row = shared.map(|cost| if cost < whole { cost } else { whole });
        row[WIDTH - 1] = as_leaf;
        *row
    }
}

/// Recovers the decisions behind the table of costs, from the root down.
struct Decisions<'a, const WIDTH: usize> {
    binary: &'a [Node],
    rows: Vec<Row<WIDTH>>,
    model: CostModel<'a>,
}

impl<const WIDTH: usize> Decisions<'_, WIDTH> {
    /// Makes a wide node of a subtree of the binary BVH at index `bvh`.
    fn expand(&self, bvh: u32, at: Subtree, is_root: bool) -> Expansion {
        let mut expansion = Expansion { wide: WideNode { bvh, ..WideNode::default() }, rows: [0; WIDEST] };
        match self.binary.get(at.node).map(|node| node.leaves) {
            None => {}
            Some(1) if is_root => self.add_child(at, f32::INFINITY, &mut expansion),
            Some(1) => expansion.wide.roots[0] = at.node as u32,
            Some(_) => self.distribute(at, WIDTH, &mut expansion),
        }
        expansion
    }

    fn row(&self, at: Subtree) -> Row<WIDTH> {
        match self.binary[at.node].leaves {
            1 => [self.model.leaf_cost(&self.binary[at.node]); WIDTH],
            _ => self.rows[at.row],
        }
    }

    /// Shares `slots` between the two subtrees of an inner node.
    fn distribute(&self, at: Subtree, slots: usize, expansion: &mut Expansion) {
        let left = Subtree { node: at.node + 1, row: at.row + 1 };
        let span = self.binary[left.node].span();
        let right = Subtree { node: left.node + span, row: left.row + span / 2 };
        let rows = [self.row(left), self.row(right)];
        let taken = share(&rows[0], &rows[1], slots);
        for (at, row, slots) in [(left, rows[0], taken), (right, rows[1], slots - taken)] {
            if row[slots - 1] < row[0] {
                self.distribute(at, slots, expansion);
            } else {
                self.add_child(at, row[0], expansion);
            }
        }
    }

    /// Makes a subtree one child, whose least cost is `cost`.
    fn add_child(&self, at: Subtree, cost: f32, Expansion { wide, rows }: &mut Expansion) {
        let mut only = binary::primitives(&self.binary[at.node..=at.node]);
        let is_node = self.model.costs.instance_nodes
            && only.any(|index| self.model.kind(index) == Primitive::INSTANCE);
        let index = usize::from(wide.len);
        (wide.roots[index], rows[index]) = (at.node as u32, at.row as u32);
        wide.leaves |= u16::from(!is_node && self.row(at)[WIDTH - 1] <= cost) << index;
        wide.len += 1;
    }
}
