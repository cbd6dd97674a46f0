//! Builds the acceleration structures that rays are traced through.
//!
//! Shapes become world-space primitives (`flatten`), the primitives a binary tree (`binary`, `reinsert`),
//! and that an 8-wide tree (`collapse`), which is then laid out for one kind of device (`encode`).

mod aabb;
mod binary;
mod collapse;
mod encode;
mod flatten;
mod fragment;
mod reinsert;
pub(crate) mod simd;
mod split;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use raywarp_kernel::{Native, Spec, Table};
use raywarp_scene::Scene;

use self::collapse::Costs;
use crate::kernels::geometry::{Bounds, Geometry, compressed, wide};

/// The most triangles and analytic shapes in a scene.
pub const MAX_PRIMITIVES: usize = 1 << 27;

/// The largest size of a world-space coordinate. Areas, and sums of them, must fit an `f32`.
pub const MAX_COORDINATE: f32 = 1e14;

/// The fewest primitives that are worth a task of their own.
const GRAIN: usize = 4096;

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
pub fn build(scene: &Scene, layout: Layout) -> Result<Geometry, BuildError> {
    let flatten::Flattened { primitives, attributes, features } = flatten::flatten(scene)?;
    let costs = match layout {
        Layout::Native => Costs { leaf_size: wide::LANES, batch: wide::LANES, batch_cost: 0.7 },
        Layout::Gpu => Costs { leaf_size: compressed::LEAF_SIZE as usize, batch: 1, batch_cost: 0.4 },
    };
    let binary = reinsert::improve(binary::build(&primitives, costs.batch)?)?;
    let tree = collapse::collapse(&binary, &primitives, costs)?;
    let mut geometry = Geometry {
        bounds: binary.first().map_or_else(Bounds::default, |root| Bounds { min: root.min, max: root.max }),
        features: Spec(features),
        stack_size: Spec(0),
        is_deep: Spec(false),
        opaque: compressed::Opaque::VALUES,
        nodes: Table::default(),
        primitives: Table::default(),
        attributes: Table::default(),
        wide: Native::default(),
    };
    match layout {
        Layout::Native => {
            geometry.wide.0 = wide::WideTree { attributes, features, ..encode::for_simd(&tree, &primitives)? }
        }
        Layout::Gpu => {
            encode::compressed(&tree, &primitives, &mut geometry)?;
            geometry.attributes = attributes.into();
        }
    }
    Ok(geometry)
}

/// A vector of default values. All threads fill it, since touching fresh pages is most of the cost.
fn allocate<T: Clone + Default + Send>(len: usize) -> Result<Vec<T>, BuildError> {
    collect(rayon::iter::repeat_n(T::default(), len))
}

/// Collects in parallel, with an error in place of an abort if memory runs out.
fn collect<T: Send>(items: impl IndexedParallelIterator<Item = T>) -> Result<Vec<T>, BuildError> {
    let mut values = Vec::new();
    values.try_reserve_exact(items.len()).map_err(|_| BuildError::OutOfMemory)?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(values.spare_capacity_mut());
    values.par_extend(items.with_min_len(GRAIN));
    Ok(values)
}

/// Runs two jobs, in parallel if they cover enough primitives.
fn join<A: Send, B: Send>(
    primitives: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if primitives > GRAIN { rayon::join(a, b) } else { (a(), b()) }
}

/// Rays jump all over the tree, and with small pages most jumps would miss the TLB as well as the cache.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies within `memory`, and this advice changes no contents. A refusal is harmless.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}
