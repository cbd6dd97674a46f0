//! Turns a scene's media into tables.

use glam::{UVec2, Vec3};
use raywarp_kernel::Spec;
use raywarp_scene::{Field, MediumId, Scene};

use super::majorants::Cells;
use super::{Grids, Kinds, Media, Record, UNCHANGED, VACUUM};
use crate::kernels::volume::{GridsTooLarge, Packer, Placed};

/// The most mean free paths across a grid, at its densest. Shorter steps would be lost to rounding.
const MAX_OPTICAL_DEPTH: f32 = 1e6;

/// Why a scene's media cannot be rendered.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum MediaError {
    /// There are too many voxels.
    #[error(transparent)]
    TooLarge(#[from] GridsTooLarge),
    /// A grid is too dense.
    #[error(
        "medium {medium} is {depth:e} mean free paths across at its densest, and the limit is {MAX_OPTICAL_DEPTH:e}"
    )]
    TooDense {
        /// Its position in the scene's list.
        medium: usize,
        /// Its greatest extinction, times the sum of its sides.
        depth: f32,
    },
}

impl Media {
    /// Prepares the media of a valid scene.
    pub fn new(scene: &Scene) -> Result<Self, MediaError> {
        let (mut kinds, mut packer) = (Kinds::default(), Packer::default());
        let (mut records, mut grids, mut majorants) = (Vec::new(), Vec::new(), Vec::new());
        for (number, medium) in scene.media.iter().enumerate() {
            let [extinction, albedo, emission] = medium.fields().map(|field| field.color);
            let position = medium.extinction.volume.map(|_| grids.len() as u32);
            records.push(Record {
                extinction,
                albedo,
                emission,
                anisotropy: medium.anisotropy,
                grids: position,
            });
            kinds.scattering |= albedo != Vec3::ZERO;
            kinds.emission |= emission != Vec3::ZERO;
            let Some(volume) = medium.extinction.volume else {
                kinds.homogeneous = true;
                continue;
            };
            let first = majorants.len();
            let cells = Cells::new(&scene[volume.grid], extinction, &mut majorants);
            let sides: f32 =
                Vec3::AXES.map(|axis| volume.to_world.transform_vector3(axis).length()).iter().sum();
            let depth = sides * majorants[first..].iter().copied().fold(0.0, f32::max);
            if depth > MAX_OPTICAL_DEPTH {
                return Err(MediaError::TooDense { medium: number, depth });
            }
            let mut place =
                |field: Field| field.volume.map_or(Ok(Placed::default()), |at| packer.place(scene, at));
            let (albedo, emission) = (place(medium.albedo)?, place(medium.emission)?);
            grids.push(Grids { cells, extinction: place(medium.extinction)?, albedo, emission });
            kinds.grid = true;
            kinds.more_grids |= albedo.exists() || emission.exists();
        }
        let number = |medium: Option<MediumId>| medium.map_or(VACUUM, |id| id.0);
        let boundaries = scene.shapes.iter().filter(|_| !records.is_empty()).map(|shape| {
            shape.boundary.map_or(UVec2::splat(UNCHANGED), |sides| {
                UVec2::new(number(sides.inside), number(sides.outside))
            })
        });
        Ok(Self {
            kinds: Spec(kinds),
            boundaries: boundaries.collect(),
            records: records.into(),
            grids: grids.into(),
            volumes: packer.finish(),
            majorants: majorants.into(),
            around_camera: number(scene.camera_medium),
        })
    }
}
