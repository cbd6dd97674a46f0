//! Builds the tree of a few references from the bottom up, always joining the two with the smallest box around
//! them. For so few that is quicker than binning.

use super::Node;
use super::reference::Reference;

/// The most references.
pub const MOST: usize = 8;

/// Appends the tree of at least one reference, in preorder.
pub fn build(references: &[Reference], out: &mut Vec<Node>) {
    // The leaves and then their ancestors, the children of each, and the nodes that have no parent yet.
    let (mut nodes, mut children) = ([Node::default(); 2 * MOST], [[0; 2]; 2 * MOST]);
    let mut orphans: [usize; MOST] = std::array::from_fn(|index| index);
    let mut boxes = [references[0].bounds(); MOST];
    for (index, reference) in references.iter().enumerate() {
        (nodes[index], boxes[index]) = (Node::leaf(reference), reference.bounds());
    }
    for (parent, last) in (references.len()..).zip((1..references.len()).rev()) {
        // Areas have the order of their bits, whose lowest make way for the pair.
        let mut best = u32::MAX;
        for b in 1..=last {
            for a in 0..b {
                best = best.min(boxes[a].union(boxes[b]).half_area().to_bits() & !0xff | (a << 4 | b) as u32);
            }
        }
        let (a, b) = ((best >> 4) as usize % MOST, best as usize % MOST);
        children[parent] = [orphans[a], orphans[b]];
        nodes[parent] = Node::above(&nodes[orphans[a]], &nodes[orphans[b]]);
        (orphans[a], boxes[a]) = (parent, boxes[a].union(boxes[b]));
        (orphans[b], boxes[b]) = (orphans[last], boxes[last]);
    }
    // Parents come after their children here, so going backwards meets each node after it has its place.
    let (count, mut places) = (2 * references.len() - 1, [0; 2 * MOST]);
    for parent in (references.len()..count).rev() {
        let [left, right] = children[parent];
        places[left] = places[parent] + 1;
        places[right] = places[left] + nodes[left].span();
    }
    let first = out.len();
    out.extend_from_slice(&nodes[..count]);
    for index in 0..count {
        out[first + places[index]] = nodes[index];
    }
}
