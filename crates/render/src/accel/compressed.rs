//! Writes a collapsed 8-wide BVH in the GPU's compressed layout.

use glam::{BVec3A, UVec4, Vec3A};
use rayon::prelude::*;
use raywarp_kernel::Spec;

use super::aabb::Aabb;
use super::collapse::{self, Child, Collapsed, Costs};
use super::flatten::Flattened;
use super::parallel::{NODE_GRAIN, allocate, split_at_offsets};
use super::{BuildError, binary};
use crate::kernels::geometry::Bounds;
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::traversal::CompressedBvh;
use crate::kernels::geometry::traversal::compressed::SHORT_STACK;
use crate::kernels::geometry::traversal::compressed_node::{LEAF_SIZE, Node};

const COSTS: Costs = Costs {
    leaf_size: LEAF_SIZE as usize,
    leaf_vertices: None,
    leaf_cost: 0.0,
    triangle_cost: 0.4,
    instance_nodes: true,
};

/// The most levels in a BVH that all threads of a warp get through in about the same time.
const SHALLOW_DEPTH: usize = 3;

/// The fraction of a grid cell by which boxes grow before they are rounded outwards. The traversal's rounding
/// moves a plane by less than a quarter of this.
const CELL_MARGIN: f32 = 1.0 / 32.0;

/// Builds the BVH, and gives its bounds. It takes the attributes out of `flat`.
pub fn build(flat: &mut Flattened) -> Result<(CompressedBvh, Bounds), BuildError> {
    let binary = binary::build_all(&mut flat.primitives, &flat.ranges, &flat.instances)?;
    let collapsed = collapse::collapse::<8>(&binary, &flat.primitives, COSTS)?;
    let (nodes, primitives) = encode(&collapsed, &flat.primitives, &flat.instances)?;
    let bvh = CompressedBvh {
        nodes: nodes.into(),
        primitives: primitives.into(),
        attributes: std::mem::take(&mut flat.attributes).into(),
        is_deep: Spec(collapsed.depth > SHALLOW_DEPTH),
        fits_short_stack: Spec(collapsed.depth <= SHORT_STACK),
        constants: Default::default(),
    };
    Ok((bvh, collapsed.bounds()))
}

/// The nodes of a BVH, and its primitives in the order of the leaves.
fn encode(
    collapsed: &Collapsed,
    primitives: &[Primitive],
    instances: &[Instance],
) -> Result<(Vec<Node>, Vec<Primitive>), BuildError> {
    let count = collapsed.nodes.len();
    let node_offsets = collapsed.offsets(|child| usize::from(!child.is_leaf));
    let leaf_offsets =
        collapsed.offsets(|child| if child.is_leaf { child.subtree[0].leaves as usize } else { 0 });
    let mut leaves: Vec<Primitive> = allocate(leaf_offsets[count])?;
    let mut nodes: Vec<Node> = allocate(count)?;
    // For each node, this holds the slots of the children that are nodes, in the order that they have in `collapsed`.
    let mut inner_slots: Vec<[u8; 8]> = allocate(count)?;
    let jobs = (&mut nodes, &mut inner_slots, split_at_offsets(&mut leaves, &leaf_offsets)).into_par_iter();
    jobs.enumerate().with_min_len(NODE_GRAIN).for_each(|(index, (node, inner_slots, leaves))| {
        if let Some(primitive) = collapsed.instance(&collapsed.nodes[index]) {
            let instance = primitives[primitive].face;
            *node = Node::of_instance(&instances[instance as usize], instance);
            return;
        }
        let slots = assign_slots(collapsed.children(&collapsed.nodes[index]), inner_slots);
        *node = quantise(&slots);
        (node.first_child, node.first_primitive) =
            ((collapsed.roots() + node_offsets[index]) as u32, leaf_offsets[index] as u32);
        let in_slot_order = slots.iter().flatten().filter(|child| child.is_leaf);
        for (leaf, source) in leaves.iter_mut().zip(in_slot_order.flat_map(|c| binary::primitives(c.subtree)))
        {
            *leaf = primitives[source];
        }
    });
    // Siblings must lie in slot order. A node says where its own children are, so it can move freely.
    let families =
        split_at_offsets(&mut nodes[collapsed.roots()..], &node_offsets).into_par_iter().zip(inner_slots);
    families.with_min_len(NODE_GRAIN).for_each(|(siblings, slots)| {
        let (slots, mut sorted) = (&slots[..siblings.len()], [Node::default(); 8]);
        for (sibling, slot) in siblings.iter().zip(slots) {
            sorted[slots.iter().filter(|&other| other < slot).count()] = *sibling;
        }
        siblings.copy_from_slice(&sorted[..slots.len()]);
    });
    Ok((nodes, leaves))
}

fn bounds(child: &Child) -> Aabb {
    child.subtree[0].bounds()
}

/// Assigns children to slots, and writes the slots of those that are nodes to `inner_slots`.
///
/// Each node should get the slot of the octant that it lies in, since that sets the order of traversal. Leaves
/// are tested at once, so they take whichever slots are left.
fn assign_slots<'a>(
    children: impl Iterator<Item = Child<'a>>,
    inner_slots: &mut [u8; 8],
) -> [Option<Child<'a>>; 8] {
    let mut slots = [None; 8];
    for (slot, child) in slots.iter_mut().zip(children) {
        *slot = Some(child);
    }
    let centre =
        |slot: &Option<Child>| slot.filter(|child| !child.is_leaf).map(|child| bounds(&child).centre());
    let count = slots.iter().filter_map(centre).count();
    let mean = slots.iter().filter_map(centre).sum::<Vec3A>() / count as f32;
    let pulls = slots.map(|slot| centre(&slot).map_or(Vec3A::ZERO, |centre| centre - mean));
    let corner = |slot: usize| {
        Vec3A::select(BVec3A::new(slot & 1 != 0, slot & 2 != 0, slot & 4 != 0), Vec3A::ONE, Vec3A::NEG_ONE)
    };
    // Swapping pairs while that helps comes close to the best assignment.
    let mut order: [usize; 8] = std::array::from_fn(|slot| slot);
    for _ in 0..if count > 1 { 4 } else { 0 } {
        for (a, b) in (0..8).flat_map(|a| (0..a).map(move |b| (a, b))) {
            if (pulls[order[a]] - pulls[order[b]]).dot(corner(a) - corner(b)) < 0.0 {
                order.swap(a, b);
            }
        }
    }
    for (inner_slot, child) in inner_slots.iter_mut().zip((0..8).filter(|&i| centre(&slots[i]).is_some())) {
        *inner_slot = order.iter().take_while(|&&other| other != child).count() as u8;
    }
    order.map(|child| slots[child])
}

/// The node with these children. Its `first_child` and `first_primitive` are left at 0.
fn quantise(slots: &[Option<Child>; 8]) -> Node {
    let Some(all) = slots.iter().flatten().map(bounds).reduce(Aabb::union) else { return Node::default() };
    let origin = (all.min - all.size() * (2.0 * CELL_MARGIN / 255.0)).map(f32::next_down);
    let least = ((all.max - origin) / (255.0 - 2.0 * CELL_MARGIN)).max(Vec3A::splat(1e-30));
    let [y, z] = [least.y, least.z].map(|spacing| spacing.to_bits().div_ceil(1 << 16));
    let mut node =
        Node { origin: origin.into(), spacing_x: least.x, spacing_yz: y << 16 | z, ..Node::default() };
    let density = Vec3A::from(node.spacing()).recip();
    let mut planes = [[0; 4]; 3];
    for (slot, child) in slots.iter().enumerate() {
        let Some(child) = child else { continue };
        let lower = (bounds(child).min - origin) * density - CELL_MARGIN;
        let upper = (bounds(child).max - origin) * density + CELL_MARGIN;
        for (axis, words) in planes.iter_mut().enumerate() {
            words[slot / 4] |= u32::from(lower[axis] as u8) << (slot % 4 * 8);
            words[slot / 4 + 2] |= u32::from(255 - (255.0 - upper[axis]) as u8) << (slot % 4 * 8);
        }
        node.contents |= match child.is_leaf {
            true => ((1 << child.subtree[0].leaves) - 1) << (8 + LEAF_SIZE * slot as u32),
            false => 1 << slot,
        };
    }
    node.planes = planes.map(UVec4::from_array);
    node
}
