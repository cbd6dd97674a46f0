//! Participating media, such as fog, smoke and tinted liquids.

use glam::{Affine3A, UVec3, Vec3};

use super::{GridId, Interpolation, MediumId};

/// Matter that absorbs, scatters and emits light along a ray.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Medium {
    /// The extinction coefficient σₜ, for each unit of length. If it has a [`Volume`], the medium ends at that volume's
    /// box. If it has none, the other fields must have none either.
    pub extinction: Field,
    /// The single-scattering albedo, from 0 to 1.
    pub albedo: Field,
    /// The emitted radiance, which is weighted by the absorption: an infinitely deep layer that scatters nothing shows
    /// this value.
    pub emission: Field,
    /// The mean cosine g of the Henyey-Greenstein phase function, between -1 and 1. A positive one scatters forwards.
    pub anisotropy: f32,
}

impl Medium {
    /// A homogeneous medium that scatters isotropically and does not emit.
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
    /// The grid by which the colour varies, if it does.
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
    /// The transform from the unit cube to world space.
    pub to_world: Affine3A,
    /// How voxels are interpolated. [`Interpolation::Bilinear`] is trilinear here.
    pub interpolation: Interpolation,
}

/// A box of voxels with interleaved channels. x varies fastest, and z slowest.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// The number of voxels along each axis, at least 1.
    pub size: UVec3,
    /// 1 for grey or 3 for RGB.
    pub channels: u32,
    /// `size.x * size.y * size.z * channels` finite values, none negative.
    pub values: Vec<f32>,
}

/// The interior of a closed shape, for formats that do not name the medium outside it.
///
/// Solids may nest and overlap. The one that a ray entered last fills the space that they share, the index of
/// refraction of its material is taken relative to that of the solid around it, and the camera may be inside any of
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Solid {
    /// The medium behind the geometric normal. With `None` the solid is clear.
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
