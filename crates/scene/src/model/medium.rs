//! Fog, smoke and tinted liquids: what fills the space between surfaces.

use glam::{Affine3A, UVec3, Vec3};

use super::{GridId, Interpolation, MediumId};

/// Matter that absorbs, scatters and emits light along a ray.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Medium {
    /// The rate at which light is absorbed or scattered, for each unit of length. With a
    /// [`Volume`], the medium ends at that volume's box. Without one, the other fields have none either.
    pub extinction: Field,
    /// The share of the extinction that is scattering, from 0 to 1.
    pub albedo: Field,
    /// The radiance of the part that absorbs: what an infinitely deep layer shows if it scatters nothing.
    pub emission: Field,
    /// The mean cosine of Henyey and Greenstein's phase function, between -1 and 1. Positive is forwards.
    pub anisotropy: f32,
}

impl Medium {
    /// A medium that is the same everywhere, scatters evenly and does not glow.
    pub fn homogeneous(extinction: Vec3, albedo: Vec3) -> Self {
        Self {
            extinction: Field::constant(extinction),
            albedo: Field::constant(albedo),
            emission: Field::constant(Vec3::ZERO),
            anisotropy: 0.0,
        }
    }

    /// Its extinction, albedo and emission.
    pub fn fields(&self) -> [Field; 3] {
        [self.extinction, self.albedo, self.emission]
    }
}

/// A colour at each point in space.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Field {
    /// The value, or the factor on `volume`.
    pub color: Vec3,
    /// How it varies.
    pub volume: Option<Volume>,
}

impl Field {
    /// The same value everywhere.
    pub fn constant(color: Vec3) -> Self {
        Self { color, volume: None }
    }
}

/// A grid placed in the world. The grid fills the cube `[0, 1]³`, with voxel centres at `(i + 0.5) / size`,
/// and its outermost voxels continue beyond them.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Volume {
    /// The voxels.
    pub grid: GridId,
    /// The unit cube to world space.
    pub to_world: Affine3A,
    /// How voxels are combined: [`Interpolation::Bilinear`] takes the eight nearest.
    pub interpolation: Interpolation,
}

/// A box of voxels with interleaved channels. x varies fastest, and z slowest.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// Voxels along each axis, at least 1.
    pub size: UVec3,
    /// 1 for grey or 3 for RGB.
    pub channels: u32,
    /// `size.x * size.y * size.z * channels` finite values, none negative.
    pub values: Vec<f32>,
}

/// A closed shape that holds a substance, and says nothing of what is outside it.
///
/// Solids nest and overlap by themselves. The one that a ray entered last fills the space that they share, the index of
/// refraction of its material counts against that of the solid around it, and the camera may be inside any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Solid {
    /// The medium behind the geometric normal. `None` is clear.
    pub medium: Option<MediumId>,
}

/// The media on the two sides of a shape. `None` is a vacuum.
///
/// A ray that leaves the shape is in the medium of the side that it leaves on, whatever it was in before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Boundary {
    /// The medium behind the geometric normal.
    pub inside: Option<MediumId>,
    /// The medium to which the geometric normal points.
    pub outside: Option<MediumId>,
}
