//! Prepares an environment map for look-ups and sampling.

use std::f64::consts::PI;
use std::ops::Range;

use glam::{Mat3, UVec2, Vec3};
use rayon::prelude::*;
use raywarp_scene::{Image, luminance};

use crate::kernels::distribution::Distribution;
use crate::kernels::light::EnvironmentMap;

/// The finest grid of cells. A cell is a third as wide as the sun.
const MAX_CELLS: UVec2 = UVec2::new(2048, 1024);

/// The map, which is yet to be given its `chance`, and its luminance integrated over the sphere.
pub(super) fn build(image: &Image, scale: f32, light_to_world: Mat3) -> (EnvironmentMap, f64) {
    // An image of one row gets it at both poles.
    let intervals = UVec2::new(image.width, image.height.max(2) - 1);
    let row = |y: u32| (0..=image.width).map(move |x| image.texel(x % image.width, y % image.height) * scale);
    let texels: Vec<Vec3> = (0..=intervals.y).into_par_iter().flat_map_iter(row).collect();

    let grid = intervals.min(MAX_CELLS);
    let cell_weights: Vec<f64> =
        (0..grid.element_product()).into_par_iter().map(|i| weight(&texels, intervals, grid, i)).collect();
    let row_weights = Vec::from_iter(cell_weights.chunks(grid.x as usize).map(|row| row.iter().sum::<f64>()));
    let integral = row_weights.iter().sum::<f64>() * 2.0 * PI * PI / f64::from(grid.element_product());

    let to_first_column = Mat3::from_rotation_z(std::f32::consts::PI / image.width as f32);
    let to_world = light_to_world * Mat3::from_cols(Vec3::NEG_Z, Vec3::X, Vec3::Y) * to_first_column;
    let to_world = to_world / to_world.determinant().abs().cbrt();
    let map = EnvironmentMap {
        texels: texels.into(),
        intervals,
        to_world,
        to_map: to_world.inverse(),
        rows: Distribution::new(&row_weights, grid.y as usize),
        cells: Distribution::new(&cell_weights, grid.x as usize),
        chance: 0.0,
    };
    (map, integral)
}

/// The mean brightness of cell number `index`, times the sine of its angle from the pole.
fn weight(texels: &[Vec3], intervals: UVec2, grid: UVec2, index: u32) -> f64 {
    let overlapped = |cell: u32, cells: u32, intervals: u32| -> Range<usize> {
        let (cell, cells, intervals) = (cell as usize, cells as usize, intervals as usize);
        cell * intervals / cells..((cell + 1) * intervals).div_ceil(cells)
    };
    let cell = UVec2::new(index % grid.x, index / grid.x);
    let (columns, rows) = (overlapped(cell.x, grid.x, intervals.x), overlapped(cell.y, grid.y, intervals.y));
    let stride = intervals.x as usize + 1;
    // The mean of a bilinear patch is that of its corners.
    let corners = |first: usize| [first, first + 1, first + stride, first + stride + 1];
    let count = 4 * columns.len() * rows.len();
    let patches = rows.flat_map(|y| columns.clone().map(move |x| y * stride + x));
    let sum: f64 = patches.flat_map(corners).map(|i| f64::from(luminance(texels[i].abs()))).sum();
    sum / count as f64 * (PI * (f64::from(cell.y) + 0.5) / f64::from(grid.y)).sin()
}
