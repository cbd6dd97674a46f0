//! Builds binary BVHs from the top down and in parallel, by the surface area heuristic (SAH) with spatial splits.
//!
//! Each leaf holds one [reference](reference) to a primitive. The result does not depend on the number of threads.

mod pieces;
pub(super) mod reference;
mod reinsert;
mod split;

use std::ops::Range;

use glam::Vec3;
use rayon::prelude::*;

use self::pieces::Pieces;
use self::reference::Reference;
use self::split::Split;
use super::aabb::Aabb;
use super::parallel::{GRAIN, collect};
use super::{BuildError, instances};
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::traversal::compressed::MAX_DEPTH;

/// A spatial split is tried where the sides of the best object split overlap by this fraction of the scene's
/// area. It is the α of Stich, Friedrich and Dietrich.
const SCENE_OVERLAP: f32 = 3e-5;

/// A spatial split must cost less than this fraction of the object split, since it deepens the BVH.
const SPATIAL_GAIN: f32 = 0.9;

/// A node of a binary BVH. The nodes are stored in preorder, so that each subtree is a slice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Node {
    pub min: Vec3,
    /// The number of leaves in the subtree.
    pub leaves: u32,
    pub max: Vec3,
    /// A leaf's primitive, or an inner node's height.
    payload: u32,
}

impl Node {
    #[inline]
    fn new(bounds: Aabb, leaves: u32, payload: u32) -> Self {
        Self { min: bounds.min.into(), leaves, max: bounds.max.into(), payload }
    }

    #[inline]
    pub fn leaf(reference: &Reference) -> Self {
        Self::new(reference.bounds(), 1, reference.primitive())
    }

    /// The parent of two nodes.
    #[inline]
    pub fn above(left: &Self, right: &Self) -> Self {
        Self::new(
            left.bounds().union(right.bounds()),
            left.leaves + right.leaves,
            left.height().max(right.height()) + 1,
        )
    }

    /// How many levels the deepest leaf is below this node.
    #[inline]
    pub fn height(&self) -> u32 {
        if self.leaves == 1 { 0 } else { self.payload }
    }

    #[inline]
    pub fn bounds(&self) -> Aabb {
        Aabb { min: self.min.into(), max: self.max.into() }
    }

    /// The number of nodes in the subtree.
    #[inline]
    pub fn span(&self) -> usize {
        2 * self.leaves as usize - 1
    }
}

/// The two children of a subtree that is not a leaf.
#[inline]
pub fn children(subtree: &[Node]) -> (&[Node], &[Node]) {
    subtree[1..].split_at(subtree[1].span())
}

/// The indices of the primitives in a subtree's leaves.
#[inline]
pub fn primitives(subtree: &[Node]) -> impl Iterator<Item = usize> {
    subtree.iter().filter(|node| node.leaves == 1).map(|node| node.payload as usize)
}

/// Builds a BVH for each of the `ranges` of `primitives`. The first is the top-level BVH, which also holds the
/// `instances`: their primitives are written to the blanks after its range.
pub fn build_all(
    primitives: &mut [Primitive],
    ranges: &[Range<usize>],
    instances: &[Instance],
) -> Result<Vec<Vec<Node>>, BuildError> {
    let bottom_level = ranges[1..].par_iter().with_max_len(1).map(|range| {
        // There may be thousands of these BVHs, so the time to improve each is kept in proportion to its size.
        let top_nodes = reinsert::TOP_NODES.min(range.len() / 64);
        reinsert::improve(build(primitives, range.clone())?, top_nodes)
    });
    let mut bvhs: Vec<_> = bottom_level.collect::<Result<_, _>>()?;
    let (shapes, all) = (ranges[0].end, ranges[0].end + instances.len());
    instances::place(instances, &bvhs, &mut primitives[shapes..all])?;
    bvhs.insert(0, reinsert::improve(build(primitives, 0..all)?, reinsert::TOP_NODES)?);
    Ok(bvhs)
}

/// The BVH of those primitives in `range` that a ray can hit. Any instances must come last. No leaf is more
/// than [`MAX_DEPTH`] levels below the root.
fn build(primitives: &[Primitive], range: Range<usize>) -> Result<Pieces, BuildError> {
    // Spatial splits may add half as many references again, and more in a small scene.
    let (first, own) = (range.start, &primitives[range]);
    let count = own.len();
    let room = count + (count / 2).max((4 * count).min(1 << 17));
    let mut references = collect((0..room).into_par_iter().map(|index| {
        Reference::new(own.get(index).map_or(Aabb::EMPTY, reference::bounds), (first + index) as u32)
    }))?;
    let (len, [extent, _]) = partition(&mut references[..count], &|reference| !reference.bounds().is_empty());
    if len == 0 {
        return Ok(Pieces::Whole(Vec::new()));
    }
    let least_overlap = SCENE_OVERLAP * detail_area(&references[..len], extent.bounds);
    let shapes = own.partition_point(|primitive| primitive.kind() != Primitive::INSTANCE);
    let first_instance = (shapes < count).then_some((first + shapes) as u32);
    let builder = Builder { primitives, first_instance, least_overlap };
    Ok(builder.build_pieces(Set { buffer: &mut references, len, extent, depth: 0 }))
}

/// The half area of the region that holds most primitives. Unlike the scene's bounds, a vast floor or sky does
/// not inflate it.
fn detail_area(references: &[Reference], all: Aabb) -> f32 {
    // A sparse sample is unlikely to meet the few outliers.
    let step = references.len().div_ceil(256);
    let sample = references.iter().skip(step / 2).step_by(step);
    let centres =
        sample.map(|reference| Aabb::point(reference.bounds().centre())).fold(Aabb::EMPTY, Aabb::union);
    all.half_area().min(16.0 * centres.half_area())
}

/// The bounds of some references, and the bounds of their centres.
#[derive(Clone, Copy)]
struct Extent {
    bounds: Aabb,
    centres: Aabb,
}

impl Extent {
    const EMPTY: Self = Self { bounds: Aabb::EMPTY, centres: Aabb::EMPTY };

    #[inline]
    fn of(references: &[Reference]) -> Self {
        let one = |bounds: Aabb| Self { bounds, centres: Aabb::point(bounds.centre()) };
        references.iter().map(|reference| one(reference.bounds())).fold(Self::EMPTY, Self::union)
    }

    #[inline]
    fn union(self, other: Self) -> Self {
        Self { bounds: self.bounds.union(other.bounds), centres: self.centres.union(other.centres) }
    }
}

/// The number of references on the first side of a split, and the extents of both sides.
type Sides = (usize, [Extent; 2]);

/// Moves the references that pass a test to the front.
fn partition(references: &mut [Reference], is_first: &(impl Fn(&Reference) -> bool + Sync)) -> Sides {
    if references.len() <= 2 * GRAIN {
        let mut count = 0;
        for index in 0..references.len() {
            let passes = is_first(&references[index]);
            references.swap(count, index);
            count += usize::from(passes);
        }
        return (count, [Extent::of(&references[..count]), Extent::of(&references[count..])]);
    }
    let (front, back) = references.split_at_mut(references.len() / 2);
    let ((in_front, a), (in_back, b)) =
        rayon::join(|| partition(front, is_first), || partition(back, is_first));
    let misplaced = in_back.min(front.len() - in_front);
    front[in_front..][..misplaced]
        .par_chunks_mut(2 * GRAIN)
        .zip(back[in_back - misplaced..in_back].par_chunks_mut(2 * GRAIN))
        .for_each(|(front, back)| front.swap_with_slice(back));
    (in_front + in_back, [a[0].union(b[0]), a[1].union(b[1])])
}

/// The references of one subtree, at the front of a buffer whose rest is room for spatial splits.
struct Set<'a> {
    buffer: &'a mut [Reference],
    len: usize,
    extent: Extent,
    depth: usize,
}

impl<'a> Set<'a> {
    fn references(&mut self) -> &mut [Reference] {
        &mut self.buffer[..self.len]
    }

    /// Makes a set of each side. Half of the spare room is divided by the sides' counts, and half by their SAH costs.
    fn into_sides(self, (count, extents): Sides) -> [Set<'a>; 2] {
        let counts = [count, self.len - count];
        let [a, b] = [0, 1].map(|side| extents[side].bounds.half_area() * counts[side] as f32);
        let share = 0.5 * (count as f32 / self.len as f32 + a / (a + b).max(f32::MIN_POSITIVE));
        let room = self.buffer.len() - self.len;
        let gap = ((room as f32 * share + 0.5) as usize).min(room);
        let moved = gap.min(counts[1]);
        self.buffer.copy_within(count..count + moved, self.len + gap - moved);
        let (first, second) = self.buffer.split_at_mut(count + gap);
        [(first, 0), (second, 1)].map(|(buffer, side)| Set {
            buffer,
            len: counts[side],
            extent: extents[side],
            depth: self.depth + 1,
        })
    }

    /// Halves the set at the median of its longest axis, which always makes progress.
    fn halve(&mut self) -> Sides {
        let (axis, half) = (self.extent.centres.size().max_position(), self.len / 2);
        let key = |reference: &Reference| reference.bounds().centre()[axis];
        let references = self.references();
        references.select_nth_unstable_by(half, |a, b| key(a).total_cmp(&key(b)));
        (half, [Extent::of(&references[..half]), Extent::of(&references[half..])])
    }
}

struct Builder<'a> {
    primitives: &'a [Primitive],
    /// The index of the first instance. Instances are never split, since a ray would traverse all of one for
    /// each of its parts.
    first_instance: Option<u32>,
    /// The half area by which the sides of an object split must overlap for a spatial split to be tried.
    least_overlap: f32,
}

impl Builder<'_> {
    fn build_pieces(&self, set: Set) -> Pieces {
        if set.len <= GRAIN {
            let mut nodes = Vec::with_capacity(2 * set.len);
            self.build_into(set, &mut nodes);
            return Pieces::Whole(nodes);
        }
        let [left, right] = self.divide(set);
        let (left, right) = rayon::join(|| self.build_pieces(left), || self.build_pieces(right));
        Pieces::fork(left, right)
    }

    fn build_into(&self, set: Set, nodes: &mut Vec<Node>) {
        match &set.buffer[..set.len] {
            [only] => nodes.push(Node::leaf(only)),
            [first, second] => {
                let (left, right) = (Node::leaf(first), Node::leaf(second));
                nodes.extend([Node::above(&left, &right), left, right]);
            }
            _ => {
                let root = nodes.len();
                nodes.push(Node::default());
                let [left, right] = self.divide(set).map(|side| {
                    let position = nodes.len();
                    self.build_into(side, nodes);
                    position
                });
                nodes[root] = Node::above(&nodes[left], &nodes[right]);
            }
        }
    }

    fn divide<'a>(&self, mut set: Set<'a>) -> [Set<'a>; 2] {
        // Once only halving can keep the BVH within its depth, nothing else is tried.
        let levels_needed = set.buffer.len().next_power_of_two().ilog2() as usize;
        let sides = if set.depth + levels_needed < MAX_DEPTH { self.split(&mut set) } else { None };
        let sides = sides.filter(|&(count, _)| 0 < count && count < set.len).unwrap_or_else(|| set.halve());
        set.into_sides(sides)
    }

    fn split(&self, set: &mut Set) -> Option<Sides> {
        let (Extent { bounds, centres }, room) = (set.extent, set.buffer.len() - set.len);
        let object = split::object(set.references(), bounds, centres);
        let overlap = object.map_or(bounds, |split| split.bounds[0].intersection(split.bounds[1]));
        let cost = object.map_or(bounds.half_area() * set.len as f32, |split| split.cost);
        if room > 0
            && !overlap.is_empty()
            && overlap.half_area() > self.least_overlap
            && self.first_instance.is_none_or(|first| set.references().iter().all(|f| f.primitive() < first))
            && let Some(spatial) = split::spatial(set.references(), self.primitives, bounds)
            && spatial.cost < SPATIAL_GAIN * cost
            && spatial.counts[0] + spatial.counts[1] <= set.buffer.len()
        {
            return Some(self.split_space(set, &spatial));
        }
        let object = object?;
        Some(partition(set.references(), &|reference| object.is_below(reference)))
    }

    /// Makes a spatial split. It cuts the references that straddle the plane, except those that cost less whole
    /// on one side.
    fn split_space(&self, set: &mut Set, split: &Split) -> Sides {
        let (axis, position) = (split.axis, split.position());
        let crosses = |reference: &Reference| {
            let bounds = reference.bounds();
            (bounds.min[axis] < position) & (position < bounds.max[axis])
        };
        let crossing: Vec<usize> = if set.len > GRAIN {
            set.references().par_iter().with_min_len(GRAIN).positions(crosses).collect()
        } else {
            (0..set.len).filter(|&index| crosses(&set.buffer[index])).collect()
        };
        for index in crossing {
            let (whole, primitive) = (set.buffer[index].bounds(), set.buffer[index].primitive());
            // A whole reference goes to the side of its centre.
            let side = usize::from(whole.centre()[axis] >= position);
            let growth = split.bounds[side].union(whole).half_area() - split.bounds[side].half_area();
            if growth * (split.counts[side] as f32) < split.bounds[1 - side].half_area() {
                continue;
            }
            match reference::clip(&self.primitives[primitive as usize], whole, axis, position) {
                [below, above] if below.is_empty() && above.is_empty() => {}
                [part, none] | [none, part] if none.is_empty() => {
                    set.buffer[index] = Reference::new(part, primitive)
                }
                [below, above] if set.len < set.buffer.len() => {
                    set.buffer[index] = Reference::new(below, primitive);
                    set.buffer[set.len] = Reference::new(above, primitive);
                    set.len += 1;
                }
                _ => {}
            }
        }
        partition(set.references(), &|reference| reference.bounds().centre()[axis] < position)
    }
}
