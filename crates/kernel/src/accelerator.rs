//! An acceleration structure for a GPU's ray tracing hardware.

use glam::{Affine3A, Vec3};

use crate::host::{Argument, Arguments, Mirrors, Storage, TransferError};
use crate::{Bindings, Data};

/// Meshes, placed any number of times, through which a kernel [traces](Self::trace) rays with the GPU's own ray
/// queries. It may be a field of a `#[derive(Bindings)]` struct.
///
/// The first launch on each GPU that traces it builds the driver's structure, which lives as long as this does.
/// Keep the calls behind a [`Spec`](crate::Spec), since only a device that `has_ray_queries()` can make them.
#[derive(Debug, Default)]
pub struct Accelerator {
    meshes: Vec<Vec<[Vec3; 3]>>,
    placements: Vec<Placement>,
    mirrors: Mirrors,
}

/// One instance of a mesh in an [`Accelerator`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// The mesh's position in the list.
    pub mesh: u32,
    /// The transform from the mesh's space to world space. It must be invertible.
    pub to_world: Affine3A,
}

/// Where a ray meets an [`Accelerator`].
#[derive(Clone, Copy, Debug, PartialEq, Data)]
pub struct Intersection {
    /// The point is `origin + t * direction`.
    pub t: f32,
    /// The barycentric weight of the triangle's second corner.
    pub u: f32,
    /// The barycentric weight of its third corner.
    pub v: f32,
    /// The placement's position in the list.
    pub placement: u32,
    /// The triangle's position in its mesh.
    pub triangle: u32,
}

impl Accelerator {
    /// A longer mesh is built in pieces of this many triangles, so that no submission takes long. It is traced fastest
    /// if the triangles of each piece lie together in space.
    pub const PIECE: usize = 1 << 18;

    /// Makes an accelerator. Each mesh is a list of the corners of its triangles, which must be finite.
    pub fn new(meshes: Vec<Vec<[Vec3; 3]>>, placements: Vec<Placement>) -> Self {
        Self { meshes, placements, mirrors: Mirrors::default() }
    }

    /// The meshes.
    pub fn meshes(&self) -> &[Vec<[Vec3; 3]>] {
        &self.meshes
    }

    /// The placements.
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// The nearest intersection with `0 < t < t_max`, on either side of a triangle, or with `any_hit` the first
    /// that is found. A ray that is not finite meets nothing.
    ///
    /// # Panics
    /// Where rustc compiled the kernel, which fails the launch.
    #[track_caller]
    pub fn trace(&self, origin: Vec3, direction: Vec3, t_max: f32, any_hit: bool) -> Option<Intersection> {
        let _ = (origin, direction, t_max, any_hit);
        panic!("the CPU has no ray queries");
    }
}

/// An accelerator is bound as a table with no elements, so that the code which hands on a launch's buffers hands it on
/// too.
impl Storage for Accelerator {
    fn elements(&self) -> usize {
        0
    }

    fn element_words(&self) -> usize {
        1
    }

    fn is_zeroed(&self) -> bool {
        true
    }

    fn encode(&self, _: usize, _: &mut [u32]) -> Result<(), TransferError> {
        Ok(())
    }

    fn mirrors(&self) -> &Mirrors {
        &self.mirrors
    }

    fn as_accelerator(&self) -> Option<&Accelerator> {
        Some(self)
    }
}

impl Bindings for Accelerator {
    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>) {
        arguments.buffer(Argument::Read(self));
    }
}
