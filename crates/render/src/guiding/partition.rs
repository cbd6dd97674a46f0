//! Joins the entries of the guide's [grid](crate::kernels::guiding::grid) into cells that each get a fair number of vertices.
//!
//! The cells are the nodes of a k-d tree over the voxels, with a subtree for each way of facing. An inner node keeps the
//! entries of any child that would get too few vertices.

use glam::{UVec3, Vec3};

use crate::kernels::geometry::Bounds;
use crate::kernels::guiding::grid::{Contraction, FACINGS, Grid, VOXELS, entry, facing};
use crate::kernels::integrator::training::Segment;

/// The [reach](Contraction::reach), over the median distance of the vertices from their centre.
const REACH: f32 = 2.0;
/// The fewest vertices of the sample that make a cell.
const LEAST_VERTICES: usize = 3;

/// The cells of a grid. Cell 0 is the root, and a parent comes before its children.
pub(super) struct Partition {
    /// The parent of each cell. That of the root is the root.
    pub parents: Vec<usize>,
    /// The cell of each of the vertices that it was made for.
    pub cells: Vec<usize>,
    entries: Vec<u32>,
}

/// A box of voxels, for one way of facing.
#[derive(Clone, Copy)]
struct Block {
    corner: UVec3,
    size: UVec3,
    facing: u32,
}

impl Partition {
    /// The grid for a sample of the paths' `vertices`, which is not empty, and its cells.
    pub fn new(vertices: &[Segment], bounds: Bounds) -> (Grid, Self) {
        let contraction = contraction(vertices, bounds);
        let entries = vec![0; entry(UVec3::ZERO, FACINGS)];
        let mut partition = Self { parents: vec![0], cells: Vec::new(), entries };
        let places =
            vertices.iter().map(|vertex| (contraction.voxel(vertex.origin), facing(vertex.lit_side)));
        let places = Vec::from_iter(places);
        for facing in 0..FACINGS {
            let mut voxels = Vec::from_iter(places.iter().filter(|own| own.1 == facing).map(|own| own.0));
            let cell = partition.add_cell(0);
            partition.divide(
                Block { corner: UVec3::ZERO, size: UVec3::splat(VOXELS), facing },
                &mut voxels,
                cell,
            );
        }
        let entries = std::mem::take(&mut partition.entries);
        partition.cells =
            places.iter().map(|&(voxel, facing)| entries[entry(voxel, facing)] as usize).collect();
        (Grid { contraction, entries: entries.into() }, partition)
    }

    fn add_cell(&mut self, parent: usize) -> usize {
        self.parents.push(parent);
        self.parents.len() - 1
    }

    /// Gives a `block`, whose vertices lie in these `voxels`, to `cell` and to new cells below it.
    fn divide(&mut self, block: Block, voxels: &mut [UVec3], cell: usize) {
        if voxels.len() < 2 * LEAST_VERTICES || block.size == UVec3::ONE {
            return self.fill(block, cell);
        }
        let axis = block.size.max_position();
        let (mut lower, mut upper) = (block, block);
        lower.size[axis] /= 2;
        (upper.size, upper.corner[axis]) = (lower.size, block.corner[axis] + lower.size[axis]);
        voxels.sort_unstable_by_key(|voxel| voxel[axis] >= upper.corner[axis]);
        let (count, middle) =
            (voxels.len(), voxels.partition_point(|voxel| voxel[axis] < upper.corner[axis]));
        let (below, above) = voxels.split_at_mut(middle);
        for (half, own) in [(lower, below), (upper, above)] {
            let is_cell = (LEAST_VERTICES..count).contains(&own.len());
            let child = if is_cell { self.add_cell(cell) } else { cell };
            self.divide(half, own, child);
        }
    }

    fn fill(&mut self, Block { corner, size, facing }: Block, cell: usize) {
        for (y, z) in (0..size.z).flat_map(|z| (0..size.y).map(move |y| (y, z))) {
            let first = entry(corner + UVec3::new(0, y, z), facing);
            self.entries[first..first + size.x as usize].fill(cell as u32);
        }
    }
}

/// The contraction around the middle of the `vertices`. Medians ignore the few that lie far out on a wide floor.
fn contraction(vertices: &[Segment], bounds: Bounds) -> Contraction {
    let median = |of: &dyn Fn(Vec3) -> f32| {
        let mut values = Vec::from_iter(vertices.iter().map(|vertex| of(vertex.origin)));
        *values.select_nth_unstable_by(vertices.len() / 2, f32::total_cmp).1
    };
    let middle = Vec3::from_array([0, 1, 2].map(|axis| median(&|position| position[axis])));
    let least = 1e-6 * bounds.min.distance(bounds.max) + f32::MIN_POSITIVE;
    let reach = (REACH * median(&|position| position.distance(middle))).max(least);
    // The middle often lies on a floor or a wall, which must not run along a boundary between voxels.
    Contraction { centre: middle + reach / VOXELS as f32, reach }
}
