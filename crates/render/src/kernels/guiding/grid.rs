//! The guide's grid: divides the scene into cells, each of which holds what has been learned of the vertices in it.
//!
//! Space is contracted into a cube, so that voxels are small where paths go and grow without bound further off. Each voxel has
//! an entry for each of the six ways that a surface can face, and one for points that take light from all sides. The host
//! joins entries into cells by how many paths come there.

use glam::{UVec3, UVec4, Vec3};
use raywarp_kernel::{Bindings, Data, Table};

use super::focal::Shares;
use crate::kernels::warp::BELOW_ONE;

/// The voxels along each axis.
pub(crate) const VOXELS: u32 = 32;
/// The entries of a voxel.
pub(crate) const FACINGS: u32 = 7;
/// The number of [`Strata`].
pub(crate) const STRATA: usize = 16;

/// The map from space to voxels.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Contraction {
    pub centre: Vec3,
    /// Half of the voxels along an axis lie within this distance of the centre. It is positive.
    pub reach: f32,
}

impl Contraction {
    #[inline]
    pub fn voxel(&self, position: Vec3) -> UVec3 {
        let offset = position - self.centre;
        let contracted = offset / (offset.abs() + self.reach);
        ((contracted + 1.0) * (0.5 * VOXELS as f32)).as_uvec3().min(UVec3::splat(VOXELS - 1))
    }
}

/// The way that a vertex with this [lit side](crate::kernels::Vertex::lit_side) faces, below [`FACINGS`].
#[inline]
pub(crate) fn facing(lit_side: Vec3) -> u32 {
    let size = lit_side.abs();
    let (axis, along) = if size.x > size.y.max(size.z) {
        (0, lit_side.x)
    } else if size.y > size.z {
        (2, lit_side.y)
    } else {
        (4, lit_side.z)
    };
    if along == 0.0 { FACINGS - 1 } else { axis + u32::from(along > 0.0) }
}

/// The position of an entry in [`Grid::entries`].
#[inline]
pub(crate) fn entry(voxel: UVec3, facing: u32) -> usize {
    (((facing * VOXELS + voxel.z) * VOXELS + voxel.y) * VOXELS + voxel.x) as usize
}

/// Finds the cell of a vertex.
#[derive(Bindings, Debug, Default)]
pub(crate) struct Grid {
    pub contraction: Contraction,
    /// The number of each entry's cell.
    pub entries: Table<u32>,
}

impl Grid {
    #[inline]
    pub fn cell(&self, position: Vec3, lit_side: Vec3) -> u32 {
        self.entries[entry(self.contraction.voxel(position), facing(lit_side))]
    }
}

/// What has been learned of the vertices in one part of the scene.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Cell {
    /// How the shadow rays that are not guided choose their light.
    pub strata: Strata,
    /// The density with which those find the light that matters here, over that of the lights' own sampling. It stands for the
    /// true factor in MIS, so that a ray which hits a light need not find out its stratum.
    pub light_factor: f32,
    /// The root of the second moment of the light that a path finds beyond a vertex here, over its cost.
    pub path_worth: f32,
    /// The same for a shadow ray.
    pub shadow_worth: f32,
    /// The guided directions of a matte vertex.
    pub directions: Shares,
    /// The shadow rays that are guided to the environment.
    pub shadow_rays: Shares,
}

impl Cell {
    /// The cell that changes nothing.
    pub const PLAIN: Self = Self {
        strata: Strata { groups: EVEN_QUARTERS, members: UVec4::splat(EVEN_QUARTERS) },
        light_factor: 1.0,
        path_worth: 0.0,
        shadow_worth: 0.0,
        directions: Shares::NONE,
        shadow_rays: Shares::NONE,
    };
}

/// A distribution over equal strata of the random number that chooses a light.
///
/// The lights' own sampling keeps that number's order, so a stratum is a few neighbouring lights, a strip of one light, or a
/// sector of the environment. Drawing fewer numbers from the strata that are blocked thus works for every kind of light.
///
/// The strata form four groups of four. A word holds the running sums before each of four choices, as bytes in units of 1/256.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Strata {
    pub members: UVec4,
    pub groups: u32,
}

const EVEN_QUARTERS: u32 = 0xc080_4000;

/// One of the four choices in `word`, its probability, and what is left of the uniform number `u`.
#[inline(always)]
fn choose(word: u32, u: f32) -> (u32, f32, f32) {
    let scaled = (u * 256.0) as u32;
    let passes = |shift: u32| u32::from(scaled >= (word >> shift & 255));
    let choice = passes(8) + passes(16) + passes(24);
    let rest = word >> (8 * choice);
    let (start, end) = (rest & 255, if choice == 3 { 256 } else { rest >> 8 & 255 });
    let width = (end - start) as f32;
    (choice, width * (1.0 / 256.0), ((u * 256.0 - start as f32) / width).min(BELOW_ONE))
}

impl Strata {
    /// Turns a uniform number in `[0, 1)` into one that has this distribution. Gives its stratum, the number and its density.
    #[inline(always)]
    pub fn warp(&self, u: f32) -> (u32, f32, f32) {
        let (group, of_group, u) = choose(self.groups, u);
        let UVec4 { x, y, z, w } = self.members;
        let (even, odd) = if group < 2 { (x, y) } else { (z, w) };
        let (member, of_member, u) = choose(if group & 1 == 0 { even } else { odd }, u);
        let stratum = 4 * group + member;
        (stratum, (stratum as f32 + u) * (1.0 / STRATA as f32), of_group * of_member * STRATA as f32)
    }
}
