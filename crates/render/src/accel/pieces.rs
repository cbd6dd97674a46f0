//! A binary tree whose subtrees were built by different tasks, and lie where those left them.

use std::borrow::Cow;

use rayon::prelude::*;

use super::binary::{self, Node};
use super::{BuildError, allocate};

pub enum Pieces {
    /// A tree in preorder. Only a whole tree may be empty.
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

    /// The whole tree, which must not be empty.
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

    /// Those of a subtree that is not a leaf.
    pub fn children(self) -> [Self; 2] {
        match self {
            Self::Whole(nodes) => <[_; 2]>::from(binary::children(nodes)).map(Self::Whole),
            Self::Fork(_, children) => children.each_ref().map(Pieces::all),
        }
    }

    /// Appends its nodes in preorder, as runs.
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

/// The tree that consists of these runs of nodes.
pub fn concatenate(runs: Vec<Cow<[Node]>>) -> Result<Vec<Node>, BuildError> {
    let mut tree = allocate(runs[0][0].span())?;
    let mut free = &mut tree[..];
    let places = Vec::from_iter(runs.iter().filter_map(|run| free.split_off_mut(..run.len())));
    places.into_par_iter().zip(runs).for_each(|(place, run)| place.copy_from_slice(&run));
    Ok(tree)
}
