//! Nearest-neighbour queries in a k-d tree (Friedman, Bentley and Finkel, 1977).

use raywarp::kernel::glam::Vec3;
use raywarp::kernel::{Data, kernel, unbounded};

use super::KERNELS;

/// The child that a node does not have.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Data)]
pub struct Node {
    point: Vec3,
    axis: u32,
    /// The children on either side of the point, along the axis.
    below: u32,
    above: u32,
    padding: [u32; 2],
}

#[derive(Clone, Copy, Data, Default)]
pub struct Neighbour {
    pub distance_squared: f32,
    node: u32,
}

#[unbounded]
fn search(nodes: &[Node], at: u32, query: Vec3, mut best: Neighbour) -> Neighbour {
    if at == NONE {
        return best;
    }
    let node = nodes[at as usize];
    let offset = query - node.point;
    let distance_squared = offset.length_squared();
    if distance_squared < best.distance_squared {
        best = Neighbour { distance_squared, node: at };
    }
    let across = match node.axis {
        0 => offset.x,
        1 => offset.y,
        _ => offset.z,
    };
    let (near, far) = if across < 0.0 { (node.below, node.above) } else { (node.above, node.below) };
    best = search(nodes, near, query, best);
    if across * across < best.distance_squared { search(nodes, far, query, best) } else { best }
}

#[kernel]
pub fn nearest(item: u32, nodes: &[Node], queries: &[Vec3], found: &mut Neighbour) {
    *found = search(nodes, 0, queries[item as usize], Neighbour { distance_squared: f32::MAX, node: NONE });
}

/// The balanced tree of `points`, with its nodes in preorder. It leaves the points in the tree's order.
pub fn build(points: &mut [Vec3]) -> Vec<Node> {
    fn add(nodes: &mut Vec<Node>, points: &mut [Vec3], axis: usize) -> u32 {
        if points.is_empty() {
            return NONE;
        }
        let (below, &mut point, above) =
            points.select_nth_unstable_by(points.len() / 2, |a, b| a[axis].total_cmp(&b[axis]));
        let at = nodes.len();
        nodes.push(Node { point, axis: axis as u32, below: NONE, above: NONE, padding: [0; 2] });
        let children = [below, above].map(|points| add(nodes, points, (axis + 1) % 3));
        [nodes[at].below, nodes[at].above] = children;
        at as u32
    }
    let mut nodes = Vec::new();
    add(&mut nodes, points, 0);
    nodes
}
