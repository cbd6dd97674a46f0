//! Mitsuba's `.vol` files: a header of little-endian words, then voxels.

use std::path::Path;

use glam::{Affine3A, Quat, UVec3, Vec3};
use raywarp_files as files;
use raywarp_files::{Location, Result};

use crate::Grid;

const FLOATS: u32 = 1;
const BYTES: u32 = 3;

/// Reads the grid, and the transform from the unit cube to the box that the file gives it.
pub fn read(path: &Path) -> Result<(Grid, Affine3A)> {
    let file = Location::file(path);
    let bytes = files::read(&file)?;
    let (header, data) = (bytes.strip_prefix(b"VOL\x03").and_then(<[u8]>::split_first_chunk::<44>))
        .ok_or_else(|| file.invalid("this is not a volume file of version 3"))?;
    let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
    let point = |first: usize| Vec3::from_array([0, 1, 2].map(|axis| f32::from_bits(word(first + axis))));
    let values = match word(0) {
        FLOATS => data.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect(),
        BYTES => data.iter().map(|&value| f32::from(value) / 255.0).collect(),
        encoding => return Err(file.unsupported(format!("the voxel encoding {encoding}"))),
    };
    let grid = Grid { size: UVec3::new(word(1), word(2), word(3)), channels: word(4), values };
    grid.check().map_err(|problem| file.invalid(problem))?;
    Ok((grid, Affine3A::from_scale_rotation_translation(point(8) - point(5), Quat::IDENTITY, point(5))))
}
