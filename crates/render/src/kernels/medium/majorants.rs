//! Bounds on the extinction of a grid, in coarse cells, and the tentative collisions that they give a ray.

use glam::{IVec3, UVec3, Vec3};
use rayon::prelude::*;
use raywarp_kernel::Data;
use raywarp_scene::Grid;

use crate::kernels::geometry::Ray;
use crate::kernels::sampler::Stream;
use crate::kernels::volume::Placed;

/// The fewest voxels along the side of a cell, and the most cells along the side of a grid. Smaller cells bound
/// the extinction more closely, but a ray takes a step for each.
const MIN_CELL: u32 = 4;
const MAX_CELLS: u32 = 32;

/// The cells over one grid.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Cells {
    /// The voxels along each side of a cell.
    side: Vec3,
    count: UVec3,
    /// The position of the first cell's bound.
    first: u32,
}

/// A place on a ray where the medium may be in its way.
#[derive(Clone, Copy, Debug)]
pub struct Collision {
    /// The distance along the ray.
    pub t: f32,
    /// The point, in the grid's space.
    pub point: Vec3,
    /// The rate at which such places come. It is at least the extinction.
    pub majorant: f32,
}

impl Cells {
    /// Appends to `bounds` the greatest channel of `color` times `grid` in each cell.
    pub fn new(grid: &Grid, color: Vec3, bounds: &mut Vec<f32>) -> Self {
        let side = grid.size.map(|size| size.div_ceil(MAX_CELLS).max(MIN_CELL));
        let count = (grid.size + side - 1) / side;
        let [width, height, _] = grid.size.to_array().map(|size| size as usize);
        let factors = if grid.channels == 1 { vec![color.max_element()] } else { color.to_array().to_vec() };
        let greatest = |cell: u32| {
            let cell = UVec3::new(cell % count.x, cell / count.x % count.y, cell / (count.x * count.y));
            // Interpolation reaches one voxel further.
            let start = (cell * side).saturating_sub(UVec3::ONE).to_array().map(|at| at as usize);
            let end = ((cell + 1) * side + 1).min(grid.size).to_array().map(|at| at as usize);
            let rows =
                (start[2]..end[2]).flat_map(|z| (start[1]..end[1]).map(move |y| (z * height + y) * width));
            let values = rows
                .map(|row| &grid.values[(row + start[0]) * factors.len()..(row + end[0]) * factors.len()]);
            values
                .flat_map(|row| row.iter().zip(factors.iter().cycle()))
                .map(|(a, b)| a * b)
                .fold(0.0, f32::max)
        };
        let first = bounds.len() as u32;
        bounds.par_extend((0..count.element_product()).into_par_iter().map(greatest));
        Self { side: side.as_vec3(), count, first }
    }

    /// Shows `stops` each tentative collision of `ray` with `grid` in turn, with a uniform number, and gives the
    /// distance of the one at which it returns `true`. The cells are walked as by Amanatides and Woo (1987).
    #[inline(always)]
    pub fn track(
        &self,
        bounds: &[f32],
        grid: &Placed,
        ray: &Ray,
        mut random: Stream,
        mut stops: impl FnMut(Collision, f32) -> bool,
    ) -> Option<f32> {
        let local = Ray { origin: grid.point(ray.origin), direction: grid.vector(ray.direction), ..*ray };
        let inverse = local.inverse_direction();
        let (low, high) = (-local.origin * inverse, (grid.size.as_vec3() - local.origin) * inverse);
        let start = low.min(high).max_element().max(0.0);
        let length = low.max(high).min_element().min(ray.t_max) - start;

        // Distances are from where the ray enters, so that small steps are not lost to rounding.
        let origin = local.origin + local.direction * start;
        let (last, is_rising) = (self.count.as_ivec3() - 1, inverse.cmpgt(Vec3::ZERO));
        let mut cell = (origin / self.side).as_ivec3().clamp(IVec3::ZERO, last);
        let (mut t, mut depth_left) = (0.0, random.exponential());
        while t < length {
            let index = cell.as_uvec3().dot(UVec3::new(1, self.count.x, self.count.x * self.count.y));
            let majorant = bounds[(self.first + index) as usize];
            let exits = (IVec3::select(is_rising, cell + 1, cell).as_vec3() * self.side - origin) * inverse;
            let exit = exits.min_element().clamp(t, length);
            let depth = majorant * (exit - t);
            if depth_left < depth {
                t += depth_left / majorant;
                let collision = Collision { t: start + t, point: origin + local.direction * t, majorant };
                if stops(collision, random.number()) {
                    return Some(collision.t);
                }
                depth_left = random.exponential();
            } else {
                (t, depth_left) = (exit, depth_left - depth);
                let step = IVec3::select(is_rising, IVec3::ONE, IVec3::NEG_ONE);
                cell += IVec3::select(exits.cmpgt(Vec3::splat(exit)), IVec3::ZERO, step);
                if cell != cell.clamp(IVec3::ZERO, last) {
                    break;
                }
            }
        }
        None
    }
}
