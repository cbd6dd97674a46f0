//! Collapses binary trees into the wide trees of least cost, by the dynamic programme of Ylitie, Karras
//! and Laine, "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide BVHs", 2017.

use rayon::prelude::*;

use super::binary::{self, Node};
use super::simd::blocks::{Corners, WIDEST};
use super::{BuildError, collect, join};
use crate::kernels::geometry::LARGE_STACK;
use crate::kernels::geometry::primitive::Primitive;

/// What a layout's leaves can hold, and what they cost.
#[derive(Clone, Copy)]
pub struct Costs {
    /// The most triangles in a leaf. Any other primitive has a leaf to itself.
    pub leaf_size: usize,
    /// The most distinct corners in a leaf, if that is limited.
    pub corners: Option<usize>,
    /// The time to test a leaf, and for each primitive in it, in units of the time to visit a node.
    pub leaf_cost: f32,
    pub triangle_cost: f32,
    /// Whether an instance is a node with no children, and not a leaf.
    pub instance_nodes: bool,
}

/// The children of a wide node, as positions in a binary tree.
#[derive(Clone, Copy, Default)]
pub struct Group {
    /// Which binary tree.
    tree: u32,
    /// The node of an instance has no children, and its own position first.
    roots: [u32; WIDEST],
    len: u8,
    /// A bit for each child that is a leaf.
    leaves: u16,
}

/// A child of a wide node.
#[derive(Clone, Copy)]
pub struct Child<'a> {
    /// The binary subtree that it stands for.
    pub subtree: &'a [Node],
    /// Whether that is a leaf. If not, it is a node.
    pub is_leaf: bool,
}

/// A wide tree over each binary one. The first is the world's.
pub struct Tree<'a> {
    binary: &'a [Vec<Node>],
    /// The nodes in breadth-first order, so the [roots](Self::roots) come first.
    pub nodes: Vec<Group>,
    /// The levels of nodes in the world's tree, and in the deepest of the others, together.
    pub depth: usize,
}

impl<'a> Tree<'a> {
    /// The number of trees. Even an empty one has a root.
    pub fn roots(&self) -> usize {
        self.binary.len()
    }

    /// A node's children. Those that are nodes follow each other in this order in [`Self::nodes`].
    pub fn children(&self, group: &Group) -> impl Iterator<Item = Child<'a>> {
        let binary = &self.binary[group.tree as usize];
        group.roots[..group.len.into()].iter().enumerate().map(|(index, &root)| {
            let rest = &binary[root as usize..];
            Child { subtree: &rest[..rest[0].span()], is_leaf: group.leaves >> index & 1 != 0 }
        })
    }

    /// If this is the node of an instance, the position of that primitive.
    pub fn instance(&self, group: &Group) -> Option<usize> {
        let is_instance = group.len == 0 && group.tree == 0;
        is_instance.then(|| binary::primitives(&self.binary[0][group.roots[0] as usize..]).next())?
    }
}

/// Element `i` is the least cost of a subtree as at most `i + 1` children of a node. The last is its cost as a
/// leaf, which is infinite if it cannot be one.
type Row<const WIDTH: usize> = [f32; WIDTH];

/// The place of a binary subtree: its root, and its root's row. Only inner nodes have rows.
#[derive(Clone, Copy)]
struct Place {
    node: usize,
    row: usize,
}

/// A node whose children are yet to be placed, and those among them that are nodes.
#[derive(Default)]
struct Expansion {
    group: Group,
    rows: [u32; WIDEST],
}

/// Gives each node up to `WIDTH` children, unless the tree is then too deep to trace.
pub fn collapse<'a, const WIDTH: usize>(
    binary: &'a [Vec<Node>],
    primitives: &[Primitive],
    costs: Costs,
) -> Result<Tree<'a>, BuildError> {
    let is_mixed = costs.corners.is_some()
        || primitives.par_iter().any(|primitive| primitive.kind() != Primitive::TRIANGLE);
    let pricer = Pricer { primitives: if is_mixed { primitives } else { &[] }, costs };
    let price = |binary: &'a Vec<Node>| {
        let mut rows = collect(rayon::iter::repeat_n([0.0; WIDTH], binary.len() / 2))?;
        if !binary.is_empty() {
            pricer.price(binary, &mut rows, false);
        }
        Ok(Chooser { binary, rows, pricer })
    };
    let choosers: Vec<Chooser<WIDTH>> = binary.par_iter().map(price).collect::<Result<_, _>>()?;

    let mut tree = Tree { binary, nodes: Vec::new(), depth: 0 };
    let mut level = Vec::from_iter((0..binary.len() as u32).map(|tree| (tree, Place { node: 0, row: 0 })));
    while let (Some(&(first, _)), Some(&(last, _))) = (level.first(), level.last()) {
        let is_root = tree.nodes.is_empty();
        let expand = |&(tree, place): &(u32, Place)| choosers[tree as usize].expand(tree, place, is_root);
        let expansions: Vec<_> = level.par_iter().with_min_len(256).map(expand).collect();
        level.clear();
        for Expansion { group, rows } in expansions {
            let inner = (0..group.len.into()).filter(|index: &usize| group.leaves >> index & 1 == 0);
            level.extend(
                inner.map(|i| (group.tree, Place { node: group.roots[i] as usize, row: rows[i] as usize })),
            );
            tree.nodes.push(group);
        }
        tree.depth += usize::from(first == 0) + usize::from(last != 0);
    }
    if tree.depth > LARGE_STACK { Err(BuildError::TooDeep) } else { Ok(tree) }
}

/// Of `slots` children that two subtrees share at least cost, how many the left one gets.
#[inline]
fn share(left: &[f32], right: &[f32], slots: usize) -> usize {
    let options = (1..slots).map(|taken| (left[taken - 1] + right[slots - taken - 1], taken));
    options.fold((f32::INFINITY, 1), |best, option| if option.0 < best.0 { option } else { best }).1
}

/// Element `i` is the least cost of two subtrees that share `i + 1` children. The first has use for only `most`.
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

/// The pass from the leaves up.
#[derive(Clone, Copy)]
struct Pricer<'a> {
    /// Empty if all are triangles whose corners do not matter, which saves looking each one up.
    primitives: &'a [Primitive],
    costs: Costs,
}

impl Pricer<'_> {
    #[inline]
    fn kind(&self, primitive: usize) -> u32 {
        self.primitives.get(primitive).map_or(Primitive::TRIANGLE, Primitive::kind)
    }

    /// Whether a subtree can be one leaf.
    #[inline]
    fn fits(&self, subtree: &[Node]) -> bool {
        let (count, mut corners) = (subtree[0].leaves as usize, Corners::default());
        let joins = |index| {
            self.kind(index) == Primitive::TRIANGLE
                && self.costs.corners.is_none_or(|most| corners.add(&self.primitives[index], most).is_some())
        };
        count == 1 || count <= self.costs.leaf_size && binary::primitives(subtree).all(joins)
    }

    #[inline]
    fn leaf_cost(&self, root: &Node) -> f32 {
        root.bounds().half_area() * (self.costs.leaf_cost + root.leaves as f32 * self.costs.triangle_cost)
    }

    /// Fills in the rows of a subtree's inner nodes, in preorder, and returns its root's. Whatever is below a subtree
    /// that `fits` a leaf does too.
    fn price<const WIDTH: usize>(&self, subtree: &[Node], rows: &mut [Row<WIDTH>], fits: bool) -> Row<WIDTH> {
        let fits = fits || self.fits(subtree);
        let as_leaf = if fits { self.leaf_cost(&subtree[0]) } else { f32::INFINITY };
        let Some((row, rows)) = rows.split_first_mut() else { return [as_leaf; WIDTH] };
        let (left, right) = binary::children(subtree);
        let (left_rows, right_rows) = rows.split_at_mut(left.len() / 2);
        let counts = [left[0].leaves as usize, right[0].leaves as usize];
        let (left, right) = join(
            subtree.len() / 2,
            || self.price(left, left_rows, fits),
            || self.price(right, right_rows, fits),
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

/// The pass from the root down, which recovers the choices behind the costs.
struct Chooser<'a, const WIDTH: usize> {
    binary: &'a [Node],
    rows: Vec<Row<WIDTH>>,
    pricer: Pricer<'a>,
}

impl<const WIDTH: usize> Chooser<'_, WIDTH> {
    fn expand(&self, tree: u32, place: Place, is_root: bool) -> Expansion {
        let mut expansion = Expansion { group: Group { tree, ..Group::default() }, rows: [0; WIDEST] };
        match self.binary.get(place.node).map(|node| node.leaves) {
            None => {}
            Some(1) if is_root => self.add_child(place, f32::INFINITY, &mut expansion),
            Some(1) => expansion.group.roots[0] = place.node as u32,
            Some(_) => self.distribute(place, WIDTH, &mut expansion),
        }
        expansion
    }

    fn row(&self, place: Place) -> Row<WIDTH> {
        match self.binary[place.node].leaves {
            1 => [self.pricer.leaf_cost(&self.binary[place.node]); WIDTH],
            _ => self.rows[place.row],
        }
    }

    /// Shares `slots` between the two subtrees of an inner node.
    fn distribute(&self, place: Place, slots: usize, expansion: &mut Expansion) {
        let left = Place { node: place.node + 1, row: place.row + 1 };
        let span = self.binary[left.node].span();
        let right = Place { node: left.node + span, row: left.row + span / 2 };
        let rows = [self.row(left), self.row(right)];
        let taken = share(&rows[0], &rows[1], slots);
        for (place, row, slots) in [(left, rows[0], taken), (right, rows[1], slots - taken)] {
            if row[slots - 1] < row[0] {
                self.distribute(place, slots, expansion);
            } else {
                self.add_child(place, row[0], expansion);
            }
        }
    }

    /// Makes a subtree one child, whose least cost is `cost`.
    fn add_child(&self, place: Place, cost: f32, Expansion { group, rows }: &mut Expansion) {
        let mut only = binary::primitives(&self.binary[place.node..=place.node]);
        let is_node = self.pricer.costs.instance_nodes
            && only.any(|index| self.pricer.kind(index) == Primitive::INSTANCE);
        let index = usize::from(group.len);
        (group.roots[index], rows[index]) = (place.node as u32, place.row as u32);
        group.leaves |= u16::from(!is_node && self.row(place)[WIDTH - 1] <= cost) << index;
        group.len += 1;
    }
}
