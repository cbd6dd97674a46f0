//! Turns a scene's media into tables.

use std::collections::HashMap;

use glam::{Affine3A, Vec3};
use raywarp_kernel::Spec;
use raywarp_scene::{Field, Geometry, MediumId, Scene, Shape};

use super::majorants::Cells;
use super::{Grids, Kinds, Media, Record, Sides, Substance, UNCHANGED, VACUUM};
use crate::kernels::volume::{GridsTooLarge, Packer, Placed};

/// The most mean free paths across a grid, at its densest. Shorter steps would be lost to rounding.
const MAX_OPTICAL_DEPTH: f32 = 1e6;

/// The most that [`Media::longest_walk`] gives. A single longer path would hold up a whole pass.
const MAX_WALK: u32 = 1 << 18;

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
        /// The medium's position in the scene's list.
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
        let widths = widths(scene);
        for (number, medium) in scene.media.iter().enumerate() {
            let [extinction, albedo, emission] = medium.fields().map(|field| field.color);
            let position = medium.extinction.volume.map(|_| grids.len() as u32);
            records.push(Record {
                extinction,
                albedo,
                emission,
                anisotropy: medium.anisotropy,
                grids: position,
                longest_walk: longest_walk(widths[number] * extinction.max_element()),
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
            records[number].longest_walk = longest_walk(depth);
            let mut place =
                |field: Field| field.volume.map_or(Ok(Placed::default()), |at| packer.place(scene, at));
            let (albedo, emission) = (place(medium.albedo)?, place(medium.emission)?);
            grids.push(Grids { cells, extinction: place(medium.extinction)?, albedo, emission });
            kinds.grid = true;
            kinds.more_grids |= albedo.exists() || emission.exists();
        }
        let mut media = Self {
            kinds: Spec(kinds),
            sides: Default::default(),
            substances: Default::default(),
            records: records.into(),
            grids: grids.into(),
            volumes: packer.finish(),
            majorants: majorants.into(),
        };
        media.update_sides(scene);
        Ok(media)
    }

    /// Takes what each shape holds, which depends on its material's index of refraction too.
    pub(crate) fn update_sides(&mut self, scene: &Scene) {
        let (sides, substances) = sides(scene);
        self.kinds.0.substance_bits = usize::BITS - substances.len().leading_zeros();
        self.sides = if self.exist() || self.nest() { sides.into() } else { Default::default() };
        self.substances = substances.into();
    }
}

/// A random walk takes about the square of a medium's optical depth to cross it.
fn longest_walk(depth: f32) -> u32 {
    ((depth * depth) as u32).min(MAX_WALK)
}

/// For each medium, the diagonal of the largest shape that holds it, or 0 if none does.
fn widths(scene: &Scene) -> Vec<f32> {
    let (mut of_mesh, mut of_group) = (HashMap::new(), HashMap::new());
    let stretch = |to_world: Affine3A| {
        Vec3::AXES.map(|axis| to_world.transform_vector3(axis).length()).into_iter().fold(0.0, f32::max)
    };
    for instance in scene.instances.iter().filter(|_| !scene.media.is_empty()) {
        let most: &mut f32 = of_group.entry(instance.group).or_default();
        *most = most.max(stretch(instance.to_world));
    }
    let mut widths = vec![0.0; scene.media.len()];
    for shape in &scene.shapes {
        let held =
            shape.solid.and_then(|solid| solid.medium).or(shape.boundary.and_then(|sides| sides.inside));
        let Some(medium) = held else { continue };
        let size = match shape.geometry {
            Geometry::Mesh(mesh) => *of_mesh.entry(mesh).or_insert_with(|| {
                let points = || scene[mesh].positions.iter().copied();
                points().reduce(Vec3::max).unwrap_or_default()
                    - points().reduce(Vec3::min).unwrap_or_default()
            }),
            _ => Vec3::splat(2.0),
        };
        let diagonal = (shape.to_world.matrix3.abs() * size).length();
        let scale = shape.group.and_then(|group| of_group.get(&group).copied()).unwrap_or(1.0);
        widths[medium.index()] = f32::max(widths[medium.index()], diagonal * scale);
    }
    widths
}

/// The sides of each shape, and the distinct substances that they number.
fn sides(scene: &Scene) -> (Vec<Sides>, Vec<Substance>) {
    let (mut numbers, mut substances) = (HashMap::new(), Vec::new());
    let number = |medium: Option<MediumId>| medium.map_or(VACUUM, |id| id.0);
    let of_shape = |shape: &Shape| {
        let [inside, outside] =
            shape.boundary.map_or([UNCHANGED; 2], |it| [it.inside, it.outside].map(number));
        let substance = shape.solid.map_or(0, |solid| {
            let (medium, eta) =
                (number(solid.medium), scene[shape.material].refraction(scene).unwrap_or(0.0));
            *numbers.entry((medium, eta.to_bits())).or_insert_with(|| {
                substances.push(Substance { medium, eta });
                substances.len() as u32
            })
        });
        Sides { inside, outside, substance }
    };
    (scene.shapes.iter().map(of_shape).collect(), substances)
}
