//! Lays an 8-wide tree out for a GPU.

use glam::{BVec3A, UVec4, Vec3A};
use rayon::prelude::*;
use raywarp_kernel::Spec;

use super::aabb::Aabb;
use super::collapse::{Child, Tree};
use super::{BuildError, allocate, binary};
use crate::kernels::geometry::compressed::{LEAF_SIZE, Node};
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::{Geometry, LARGE_STACK, SMALL_STACK};

/// The nodes that one task encodes.
pub const CHUNK: usize = 512;

/// The most levels in a tree that every ray of a warp gets through in about the same time.
const SHALLOW_DEPTH: usize = 3;

/// The share of a grid cell by which boxes grow before they are rounded outwards. The traversal's
/// rounding moves a plane by less than a quarter of this.
const CELL_MARGIN: f32 = 1.0 / 32.0;

/// For each node, and then for the end, the sum of `count` over the children of all nodes before it.
pub fn offsets(tree: &Tree, count: impl Fn(Child) -> usize + Sync) -> Vec<usize> {
    let counts =
        tree.nodes.par_iter().with_min_len(CHUNK).map(|group| tree.children(group).map(&count).sum());
    let mut offsets: Vec<usize> = rayon::iter::once(0).chain(counts).collect();
    for index in 1..offsets.len() {
        offsets[index] += offsets[index - 1];
    }
    offsets
}

/// Cuts `items` into the slice of each node, given their [`offsets`].
pub fn slices<'a, T>(mut items: &'a mut [T], offsets: &[usize]) -> Vec<&'a mut [T]> {
    offsets.windows(2).filter_map(|pair| items.split_off_mut(..pair[1] - pair[0])).collect()
}

fn bounds(child: &Child) -> Aabb {
    child.subtree[0].bounds()
}

/// Appends a tree to the GPU's lists in `geometry`, which has its instances.
pub fn compressed(tree: &Tree, primitives: &[Primitive], geometry: &mut Geometry) -> Result<(), BuildError> {
    let node_offsets = offsets(tree, |child| usize::from(!child.is_leaf));
    let leaf_offsets =
        offsets(tree, |child| if child.is_leaf { child.subtree[0].leaves as usize } else { 0 });
    let mut leaves: Vec<Primitive> = allocate(leaf_offsets[tree.nodes.len()])?;
    let mut nodes: Vec<Node> = allocate(tree.nodes.len())?;
    // For each node, the slots of the children that are nodes, in the tree's order.
    let mut inner_slots: Vec<[u8; 8]> = allocate(tree.nodes.len())?;
    let jobs = (&mut nodes, &mut inner_slots, slices(&mut leaves, &leaf_offsets)).into_par_iter().enumerate();
    jobs.with_min_len(CHUNK).for_each(|(index, (node, inner_slots, leaves))| {
        if let Some(primitive) = tree.instance(&tree.nodes[index]) {
            let instance = primitives[primitive].face;
            *node = Node::of_instance(&geometry.instances[instance as usize], instance);
            return;
        }
        let slots = assign_slots(tree.children(&tree.nodes[index]), inner_slots);
        *node = quantise(&slots);
        (node.first_child, node.first_primitive) =
            ((tree.roots() + node_offsets[index]) as u32, leaf_offsets[index] as u32);
        let in_slot_order = slots.iter().flatten().filter(|child| child.is_leaf);
        for (leaf, source) in leaves.iter_mut().zip(in_slot_order.flat_map(|c| binary::primitives(c.subtree)))
        {
            *leaf = primitives[source];
        }
    });
    // Siblings must lie in slot order. A node says where its own children are, so it can move freely.
    let families = slices(&mut nodes[tree.roots()..], &node_offsets).into_par_iter().zip(inner_slots);
    families.with_min_len(CHUNK).for_each(|(siblings, slots)| {
        let (slots, mut sorted) = (&slots[..siblings.len()], [Node::default(); 8]);
        for (sibling, slot) in siblings.iter().zip(slots) {
            sorted[slots.iter().filter(|&other| other < slot).count()] = *sibling;
        }
        siblings.copy_from_slice(&sorted[..slots.len()]);
    });
    // The stack holds at most one entry for each level below the root.
    let stack_size = if tree.depth - 1 <= SMALL_STACK { SMALL_STACK } else { LARGE_STACK };
    geometry.stack_size = Spec(geometry.stack_size.0.max(stack_size as u32));
    geometry.is_deep.0 |= tree.depth > SHALLOW_DEPTH;
    if !geometry.nodes.is_empty() {
        let moved = nodes
            .iter()
            .map(|node| node.after(geometry.nodes.len() as u32, geometry.primitives.len() as u32));
        nodes = geometry.nodes.iter().copied().chain(moved).collect();
        leaves = [&geometry.primitives, &leaves[..]].concat();
    }
    geometry.nodes = nodes.into();
    geometry.primitives = leaves.into();
    Ok(())
}

/// Puts each child that is a node in the slot whose corner it lies towards, as far as they can all have
/// their way, and notes those slots. Leaves are tested at once, so they take whichever slots are left.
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

/// The node with these children, but for the positions of the first child and primitive.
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
