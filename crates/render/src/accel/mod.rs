//! Builds the acceleration structure: a bounding volume hierarchy (BVH), in the layout that suits one kind of device.
//!
//! 1. `plan` assigns each shape to the top-level BVH, in world space, or to a bottom-level BVH that instances share.
//! 2. `flatten` and `instances` turn the shapes and instances into primitives.
//! 3. `binary` builds a binary BVH over the primitives of each.
//! 4. `collapse` turns each binary BVH into a wide one.
//! 5. `compressed`, `ray_queries`, `wide` or `brute_force` writes them in one layout.

mod aabb;
mod binary;
mod brute_force;
mod collapse;
mod compressed;
mod estimate;
mod flatten;
mod instances;
mod memory;
mod parallel;
mod plan;
mod ray_queries;
#[cfg(test)]
mod tests;
pub(crate) mod wide;

use std::sync::Arc;

use raywarp_kernel::{Dyn, Spec};
use raywarp_runtime::Device;
use raywarp_scene::Scene;

use self::flatten::Flattened;
pub(crate) use self::memory::Footprint;
pub use self::memory::memory;
use self::plan::Plan;
use crate::kernels::geometry::traversal::compressed::MAX_DEPTH;
use crate::kernels::geometry::traversal::{Traversal, WideBvh};
use crate::kernels::geometry::{Bounds, Geometry};

/// The most triangles, analytic shapes and instances in a scene. A primitive that instances share counts once.
pub const MAX_PRIMITIVES: usize = 1 << 27;

/// The most shapes in a scene's list.
pub const MAX_SHAPES: usize = 1 << 26;

/// The most by which an instance may enlarge or shrink its shapes.
pub const MAX_SCALE: f32 = 1e10;

/// The largest magnitude of a world-space coordinate. Areas, and sums of them, must fit an `f32`.
pub const MAX_COORDINATE: f32 = 1e14;

/// The form of the acceleration structure, which suits one kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A BVH as wide as this CPU's SIMD vectors. A GPU cannot trace it.
    Native,
    /// The 8-wide BVH that `Native` is on a CPU without AVX-512.
    Narrow,
    /// A compressed 8-wide BVH, for a GPU. The CPU can trace it too, slowly.
    Gpu,
    /// The BVH of `Gpu`, and one that the driver builds, for a GPU that [has ray queries](Device::has_ray_queries).
    Queries,
}

impl Layout {
    /// The layout that `device` traces fastest.
    pub fn of(device: &Device) -> Self {
        match device.lanes() {
            Some(8) => Self::Narrow,
            _ if device.calls_natives() => Self::Native,
            _ if device.has_ray_queries() => Self::Queries,
            _ => Self::Gpu,
        }
    }

    /// The width of the BVH in a layout for the CPU, and `None` in a layout for a GPU.
    fn cpu_width(self) -> Option<usize> {
        match self {
            Self::Native => Some(wide::best_width()),
            Self::Narrow => Some(8),
            Self::Gpu | Self::Queries => None,
        }
    }
}

/// Choices that change the time and memory that a geometry takes, but not what rays find in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The most primitives that copying repeated shapes into world space may add. Further ones are instanced,
    /// which is slower to trace. The default is 2²⁰, or half of the scene's unique primitives if that is more.
    pub copies: Option<usize>,
}

/// Why a scene's geometry could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    /// The scene is past [`MAX_PRIMITIVES`].
    #[error("the scene has {count} triangles, shapes and instances, and the limit is {MAX_PRIMITIVES}")]
    TooManyPrimitives {
        /// The number that the scene has.
        count: usize,
    },
    /// The scene is past [`MAX_SHAPES`].
    #[error("the scene has {count} shapes, and the limit is {MAX_SHAPES}")]
    TooManyShapes {
        /// The number that the scene has.
        count: usize,
    },
    /// An instance is past [`MAX_COORDINATE`] or [`MAX_SCALE`].
    #[error(
        "the instance at {position} reaches past ±{MAX_COORDINATE:e}, or scales by more than {MAX_SCALE:e} either way"
    )]
    InstanceOutOfRange {
        /// The position of the instance's origin.
        position: String,
    },
    /// The top-level BVH and a bottom-level one are too deep together. That takes shapes whose sizes differ absurdly.
    #[error("the BVH of the scene's instances is more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// A shape is past [`MAX_COORDINATE`].
    #[error("shape {shape} has a coordinate that is not a number within ±{MAX_COORDINATE:e}")]
    OutOfRange {
        /// The shape's index in the scene's list.
        shape: usize,
    },
    /// The host has no room for the geometry.
    #[error("there is not enough memory for the scene's geometry")]
    OutOfMemory,
}

/// The number of triangles, shapes and instances.
pub(crate) fn size(scene: &Scene) -> u32 {
    let triangle_count: usize = scene.meshes.iter().map(|mesh| mesh.triangles.len()).sum();
    u32::try_from(triangle_count + scene.shapes.len() + scene.instances.len()).unwrap_or(u32::MAX)
}

/// Builds the geometry of a scene that passes [`Scene::validate`], on all of rayon's threads.
pub fn build(scene: &Scene, layout: Layout) -> Result<Geometry, BuildError> {
    build_with(scene, layout, Options::default())
}

/// Does what [`build`] does, with other options.
pub fn build_with(scene: &Scene, layout: Layout, options: Options) -> Result<Geometry, BuildError> {
    let mut flat = flatten::flatten(scene, &Plan::new(scene, options.copies))?;
    let (traversal, bounds) = build_traversal(&mut flat, layout)?;
    Ok(Geometry {
        bounds,
        size: size(scene),
        features: Spec(flat.features),
        skips: Spec(true),
        extras: flat.extras.into(),
        instances: flat.instances.into(),
        traversal: Dyn::new(traversal),
    })
}

/// The acceleration structure and its bounds. It takes the primitives and attributes that it needs out of `flat`.
fn build_traversal(flat: &mut Flattened, layout: Layout) -> Result<(Arc<dyn Traversal>, Bounds), BuildError> {
    if let Some(width) = layout.cpu_width() {
        let tiny = brute_force::TinyScene::of(flat);
        let (bvh, bounds) = wide::build::build(flat, width)?;
        return Ok(match tiny {
            Some(tiny) => (Arc::new(tiny.with_bvh(WideBvh::new(bvh))), bounds),
            None => (Arc::new(WideBvh::new(bvh)), bounds),
        });
    }
    let (bvh, bounds) = compressed::build(flat)?;
    Ok(match layout {
        Layout::Queries => (Arc::new(ray_queries::build(flat, bvh)?), bounds),
        _ => (Arc::new(bvh), bounds),
    })
}
