//! Builds the acceleration structures that rays are traced through.

#[allow(dead_code)]
mod aabb;
mod flatten;

use raywarp_kernel::Spec;
use raywarp_scene::Scene;

use self::aabb::Aabb;
use crate::kernels::geometry::{Bounds, Geometry};

/// The most triangles and analytic shapes in a scene.
pub const MAX_PRIMITIVES: usize = 1 << 27;

/// The largest size of a world-space coordinate. Areas, and sums of them, must fit an `f32`.
pub const MAX_COORDINATE: f32 = 1e14;

/// The form of the tree, which suits one kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// For SIMD on the CPU. A GPU cannot trace it.
    Native,
    /// Compressed, for a GPU. The CPU can trace it too, slowly.
    Gpu,
}

/// Why a scene's geometry could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    /// The scene is past [`MAX_PRIMITIVES`].
    #[error("the scene has {count} triangles and shapes, and the limit is {MAX_PRIMITIVES}")]
    TooManyPrimitives {
        /// How many it has.
        count: usize,
    },
    /// A shape is past [`MAX_COORDINATE`].
    #[error("shape {shape} has a coordinate that is not a number within ±{MAX_COORDINATE:e}")]
    OutOfRange {
        /// The shape's position in the scene's list.
        shape: usize,
    },
    /// The host has no room for the geometry.
    #[error("there is not enough memory for the scene's geometry")]
    OutOfMemory,
}

/// Builds the geometry of a scene that passes [`Scene::validate`], on all of rayon's threads.
pub fn build(scene: &Scene, _layout: Layout) -> Result<Geometry, BuildError> {
    let flat = flatten::flatten(scene)?;
    let all = flat.primitives.iter().map(flatten::bounds).fold(Aabb::EMPTY, Aabb::union);
    Ok(Geometry {
        bounds: if all.is_empty() {
            Bounds::default()
        } else {
            Bounds { min: all.min.into(), max: all.max.into() }
        },
        features: Spec(flat.features),
        primitives: flat.primitives.into(),
        attributes: flat.attributes.into(),
    })
}
