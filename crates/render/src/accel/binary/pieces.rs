//! A binary BVH whose subtrees lie in separate allocations, as the parallel tasks that built them left them.

use std::borrow::Cow;

use rayon::prelude::*;

use super::Node;
use crate::accel::BuildError;
use crate::accel::parallel::allocate;

pub enum Pieces {
    /// A subtree in preorder. It is empty only if the whole BVH is.
    Whole(Vec<Node>),
    /// A root and its two subtrees.
    Fork(Node, Box<[Pieces; 2]>),
}

/// A subtree of [`Pieces`] that is not empty.
#[derive(Clone, Copy)]
pub enum Subtree<'a> {
    Whole(&'a [Node]),
    Fork(&'a Node, &'a [Pieces; 2]),
}

impl Pieces {
    pub fn fork(left: Self, right: Self) -> Self {
        Self::Fork(Node::above(left.all().root(), right.all().root()), Box::new([left, right]))
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Whole(nodes) if nodes.is_empty())
    }

    /// The whole BVH, which must not be empty.
    pub fn all(&self) -> Subtree<'_> {
        match self {
            Self::Whole(nodes) => Subtree::Whole(nodes),
            Self::Fork(root, children) => Subtree::Fork(root, children),
        }
    }
}

impl<'a> Subtree<'a> {
    pub fn root(self) -> &'a Node {
        match self {
            Self::Whole(nodes) => &nodes[0],
            Self::Fork(root, _) => root,
        }
    }

    /// The children of a subtree that is not a leaf.
    pub fn children(self) -> [Self; 2] {
        match self {
            Self::Whole(nodes) => <[_; 2]>::from(super::children(nodes)).map(Self::Whole),
            Self::Fork(_, children) => children.each_ref().map(Pieces::all),
        }
    }

    /// Appends the subtree's nodes in preorder, as contiguous runs.
    pub fn list(self, runs: &mut Vec<Cow<'a, [Node]>>) {
        match self {
            Self::Whole(nodes) => runs.push(nodes.into()),
            Self::Fork(root, _) => {
                runs.push(std::slice::from_ref(root).into());
                self.children().into_iter().for_each(|child| child.list(runs));
            }
        }
    }
}

/// Copies runs of nodes, which together form a BVH in preorder, into one allocation.
pub fn concatenate(runs: Vec<Cow<[Node]>>) -> Result<Vec<Node>, BuildError> {
    let mut bvh = allocate(runs[0][0].span())?;
    let mut free = &mut bvh[..];
    let places = Vec::from_iter(runs.iter().filter_map(|run| free.split_off_mut(..run.len())));
    places.into_par_iter().zip(runs).for_each(|(place, run)| place.copy_from_slice(&run));
    Ok(bvh)
}
