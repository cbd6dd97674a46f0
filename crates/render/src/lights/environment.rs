//! Prepares an environment map for look-ups and sampling.

use std::f64::consts::PI;
use std::ops::Range;

use glam::{DVec2, Mat3, UVec2, Vec3};
use rayon::prelude::*;
use raywarp_kernel::Spec;
use raywarp_scene::Image;

use crate::kernels::distribution::Distribution;
use crate::kernels::light::EnvironmentMap;
use crate::kernels::light::bounds::brightness;

/// The finest grid of cells. A cell is a third as wide as the sun.
const MAX_CELLS: UVec2 = UVec2::new(2048, 1024);
/// A grid of this many cells stays in the caches, and is not worth making coarser.
const FEW_CELLS: u32 = 128 * 64;
/// A coarser grid may raise the mean square of the samples by this factor, since it is faster to search.
const NOISE_ALLOWANCE: f64 = 1.05;
/// This share of the mean brightness is taken off each cell's, since BSDF sampling finds even light well (Karlík et al., "MIS
/// Compensation", 2019). A cell keeps at least the second share of its own, for places that see only the dim parts of the sky.
const COMPENSATION: f64 = 0.5;
const LEAST_KEPT: f64 = 0.2;

/// The map, which is yet to be given its `probability`, and its luminance integrated over the sphere.
pub(super) fn build(
    image: &Image,
    scale: f32,
    light_to_world: Mat3,
    equal_area: bool,
) -> (EnvironmentMap, f64) {
    // A latitude-longitude image of one row gets it at both poles.
    let intervals = UVec2::new(image.width, if equal_area { image.height } else { image.height.max(2) - 1 });
    let stride = image.width as usize + 1;
    let mut texels = vec![Vec3::ZERO; stride * (intervals.y as usize + 1)];
    texels.par_chunks_mut(stride).enumerate().for_each(|(y, row)| {
        let y = y as u32 % image.height;
        for (x, texel) in (0..image.width).chain([0]).zip(row) {
            *texel = image.texel(x, y) * scale;
        }
    });

    let grid = Grid::of_texels(&texels, intervals, equal_area).coarsest();
    let solid_angle = if equal_area { 4.0 * PI } else { 2.0 * PI * PI };
    let integral =
        grid.weighted().map(|moments| moments.x).sum::<f64>() * solid_angle / grid.moments.len() as f64;

    let left_to_bsdf = COMPENSATION * integral / (4.0 * PI);
    let compensate = |(weighted, moments): (DVec2, &DVec2)| {
        weighted.x * (1.0 - left_to_bsdf / moments.x.max(f64::MIN_POSITIVE)).max(LEAST_KEPT)
    };
    let cell_weights = Vec::from_iter(grid.weighted().zip(&grid.moments).map(compensate));
    let rows = cell_weights.chunks(grid.size.x as usize);
    let row_weights = Vec::from_iter(rows.map(|row| row.iter().sum::<f64>()));
    let to_first_column = Mat3::from_rotation_z(std::f32::consts::PI / image.width as f32);
    let to_light = Mat3::from_cols(Vec3::NEG_Z, Vec3::X, Vec3::Y) * to_first_column;
    let to_world = if equal_area { light_to_world } else { light_to_world * to_light };
    let to_world = to_world / to_world.determinant().abs().cbrt();
    let map = EnvironmentMap {
        equal_area: Spec(equal_area),
        texels: texels.into(),
        intervals,
        to_world,
        to_map: to_world.inverse(),
        rows: Distribution::new(&row_weights, grid.size.y as usize),
        cells: Distribution::new(&cell_weights, grid.size.x as usize),
        probability: 0.0,
    };
    (map, integral)
}

/// Equal cells over the map.
struct Grid {
    size: UVec2,
    /// Whether the cells also cover equal solid angles.
    equal_area: bool,
    /// Row by row, the mean of the brightness and of its square.
    moments: Vec<DVec2>,
}

impl Grid {
    fn of_texels(texels: &[Vec3], intervals: UVec2, equal_area: bool) -> Self {
        let stride = intervals.x as usize + 1;
        Self::averaging(intervals, intervals.min(MAX_CELLS), equal_area, |x, y| {
            // The mean of a bilinear patch is that of its corners.
            let (above, below) = (&texels[y * stride + x..], &texels[(y + 1) * stride + x..]);
            let mean = brightness(if equal_area {
                above[0]
            } else {
                (above[0] + above[1] + below[0] + below[1]) / 4.0
            });
            DVec2::new(mean, mean * mean)
        })
    }

    /// The grid of `size` in which each cell averages the cells of a `finer` grid that it overlaps.
    fn averaging(
        finer: UVec2,
        size: UVec2,
        equal_area: bool,
        moments: impl Fn(usize, usize) -> DVec2 + Sync,
    ) -> Self {
        let overlapped = |cell: usize, cells: u32, finer: u32| -> Range<usize> {
            let (cells, finer) = (cells as usize, finer as usize);
            cell * finer / cells..((cell + 1) * finer).div_ceil(cells)
        };
        let columns = Vec::from_iter((0..size.x as usize).map(|x| overlapped(x, size.x, finer.x)));
        let mut means = vec![DVec2::ZERO; size.element_product() as usize];
        means.par_chunks_mut(columns.len()).enumerate().for_each(|(y, row)| {
            let rows = overlapped(y, size.y, finer.y);
            for (mean, columns) in row.iter_mut().zip(&columns) {
                let along_row = |y| columns.clone().map(|x| moments(x, y)).sum::<DVec2>();
                *mean = rows.clone().map(along_row).sum::<DVec2>() / (rows.len() * columns.len()) as f64;
            }
        });
        Self { size, equal_area, moments: means }
    }

    /// Halves the grid for as long as that adds little noise. A soft sky needs few cells, and the samples
    /// of a sun fall in few of its many.
    fn coarsest(mut self) -> Self {
        let limit = NOISE_ALLOWANCE * self.mean_square();
        while self.size.element_product() > FEW_CELLS {
            let width = self.size.x as usize;
            let half = Self::averaging(self.size, (self.size + 1) / 2, self.equal_area, |x, y| {
                self.moments[y * width + x]
            });
            if half.mean_square() > limit {
                break;
            }
            self = half;
        }
        self
    }

    /// The moments, times the sine of the angle from the pole unless the cells are of equal area.
    fn weighted(&self) -> impl Iterator<Item = DVec2> {
        (0..).zip(self.moments.chunks(self.size.x as usize)).flat_map(|(y, row)| {
            let sine = (PI * (f64::from(y) + 0.5) / f64::from(self.size.y)).sin();
            let weight = if self.equal_area { 1.0 } else { sine };
            row.iter().map(move |moments| moments * weight)
        })
    }

    /// The mean square of brightness over density when sampling by this grid, up to a fixed factor.
    fn mean_square(&self) -> f64 {
        let cells = self.moments.iter().zip(self.weighted()).filter(|(moments, _)| moments.x > 0.0);
        let sums: DVec2 = cells.map(|(moments, weighted)| weighted / DVec2::new(1.0, moments.x)).sum();
        (sums / self.moments.len() as f64).element_product()
    }
}
