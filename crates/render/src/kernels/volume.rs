//! Grids of voxels, placed in the world.

use std::collections::HashMap;

use glam::{Affine3A, Mat3, UVec3, Vec3};
use raywarp_kernel::{Bindings, Data, Spec, Table};
use raywarp_scene::{GridId, Interpolation, Scene, Volume};

/// The voxels of some grids.
#[derive(Bindings, Debug)]
pub struct Volumes {
    voxels: Table<f32>,
    /// Whether any grid has three channels.
    has_color: Spec<bool>,
}

/// One use of a grid of some [`Volumes`].
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct Placed {
    /// World space to the grid's, in which a voxel is a unit cube and the grid starts at the origin.
    to_grid: Mat3,
    translation: Vec3,
    /// The voxels along each axis.
    pub size: UVec3,
    /// The position of the first voxel's value.
    first: u32,
    /// 1 or 3, or 0 for no grid.
    channels: u32,
    is_nearest: bool,
}

/// The grids hold more values than a kernel can address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the scene's grids take more than 16 GiB")]
pub struct GridsTooLarge;

/// Gathers the grids of some volumes, each once.
#[derive(Debug, Default)]
pub struct Packer {
    voxels: Vec<f32>,
    firsts: HashMap<GridId, u32>,
    has_color: bool,
}

impl Packer {
    /// Adds a volume of a valid scene.
    pub fn place(&mut self, scene: &Scene, volume: Volume) -> Result<Placed, GridsTooLarge> {
        let grid = &scene[volume.grid];
        if !self.firsts.contains_key(&volume.grid) {
            u32::try_from(self.voxels.len() + grid.values.len()).map_err(|_| GridsTooLarge)?;
            self.firsts.insert(volume.grid, self.voxels.len() as u32);
            self.voxels.extend(&grid.values);
            self.has_color |= grid.channels == 3;
        }
        let to_grid = Affine3A::from_scale(grid.size.as_vec3()) * volume.to_world.inverse();
        Ok(Placed {
            to_grid: to_grid.matrix3.into(),
            translation: to_grid.translation.into(),
            size: grid.size,
            first: self.firsts[&volume.grid],
            channels: grid.channels,
            is_nearest: volume.interpolation == Interpolation::Nearest,
        })
    }

    /// The grids that were added.
    pub fn finish(self) -> Volumes {
        Volumes { voxels: self.voxels.into(), has_color: Spec(self.has_color) }
    }
}

impl Placed {
    /// Whether there is a grid. The default has none.
    #[inline]
    pub fn exists(&self) -> bool {
        self.channels != 0
    }

    /// A point of the world, in the grid's space.
    #[inline]
    pub fn point(&self, world: Vec3) -> Vec3 {
        self.to_grid * world + self.translation
    }

    /// A vector of the world, in the grid's space.
    #[inline]
    pub fn vector(&self, world: Vec3) -> Vec3 {
        self.to_grid * world
    }
}

impl Volumes {
    /// The value at a point in the [grid's space](Placed::point).
    #[inline]
    pub fn look_up(&self, grid: &Placed, point: Vec3) -> Vec3 {
        let last = grid.size - 1;
        let at = if grid.is_nearest { point.floor() } else { point - 0.5 }.clamp(Vec3::ZERO, last.as_vec3());
        let low = at.as_uvec3().min(last);
        let weight = at - low.as_vec3();
        let strides = UVec3::new(1, grid.size.x, grid.size.x * grid.size.y) * grid.channels;
        let steps = (last - low).min(UVec3::ONE) * strides;
        let row = |first: u32| self.voxel(grid, first).lerp(self.voxel(grid, first + steps.x), weight.x);
        let slice = |first: u32| row(first).lerp(row(first + steps.y), weight.y);
        let first = grid.first + low.dot(strides);
        slice(first).lerp(slice(first + steps.z), weight.z)
    }

    #[inline]
    fn voxel(&self, grid: &Placed, first: u32) -> Vec3 {
        let value = |channel: u32| self.voxels[(first + channel) as usize];
        if self.has_color.0 {
            let step = grid.channels / 3;
            Vec3::new(value(0), value(step), value(2 * step))
        } else {
            Vec3::splat(value(0))
        }
    }
}
