//! Builds the acceleration structures that rays are traced through.
//!
//! Shapes are dealt to the world's tree or to trees that instances share (`plan`), and become primitives
//! (`flatten`, `instances`). Those of each tree become a binary tree (`binary`, `reinsert`), and that a wide
//! tree (`collapse`). All are then laid out together for one kind of device (`encode`, `simd`).

mod aabb;
mod binary;
mod cluster;
mod collapse;
mod encode;
mod flatten;
mod fragment;
mod instances;
mod memory;
mod pieces;
mod plan;
mod queries;
mod reinsert;
mod sample;
pub(crate) mod simd;
mod split;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rayon::prelude::*;
use raywarp_kernel::{Native, Spec, Table};
use raywarp_runtime::Device;
use raywarp_scene::Scene;

use self::collapse::Costs;
use self::flatten::Flattened;
pub(crate) use self::memory::Footprint;
pub use self::memory::memory;
use self::plan::Plan;
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::{Bounds, Geometry, LARGE_STACK, compressed, wide};

/// The most triangles, analytic shapes and instances in a scene. What instances share counts once.
pub const MAX_PRIMITIVES: usize = 1 << 27;

/// The most shapes in a scene's list.
pub const MAX_SHAPES: usize = 1 << 26;

/// The most by which an instance may enlarge or shrink its shapes.
pub const MAX_SCALE: f32 = 1e10;

/// The largest size of a world-space coordinate. Areas, and sums of them, must fit an `f32`.
pub const MAX_COORDINATE: f32 = 1e14;

/// The fewest primitives that are worth a task of their own.
const GRAIN: usize = 4096;

/// The form of the tree, which suits one kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// For SIMD on the CPU. A GPU cannot trace it.
    Native,
    /// Like `Native` on a CPU without AVX-512, whatever this one has.
    Narrow,
    /// Compressed, for a GPU. The CPU can trace it too, slowly.
    Gpu,
    /// For a GPU that [has ray queries](Device::has_ray_queries), whose driver builds a tree of the triangles beside that of `Gpu`.
    Queries,
}

impl Layout {
    /// The one that `device` traces fastest.
    pub fn of(device: &Device) -> Self {
        match device.lanes() {
            Some(8) => Self::Narrow,
            _ if device.calls_natives() => Self::Native,
            _ if device.has_ray_queries() => Self::Queries,
            _ => Self::Gpu,
        }
    }
}

/// Choices that change the time and memory that a geometry takes, but not what rays find in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The most primitives that copying repeated shapes into world space may add. Past it they are instanced,
    /// which is slower to trace. By default it is 2²⁰, or half of the scene's own if that is more.
    pub copies: Option<usize>,
}

/// Why a scene's geometry could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    /// The scene is past [`MAX_PRIMITIVES`].
    #[error("the scene has {count} triangles, shapes and instances, and the limit is {MAX_PRIMITIVES}")]
    TooManyPrimitives {
        /// How many it has.
        count: usize,
    },
    /// The scene is past [`MAX_SHAPES`].
    #[error("the scene has {count} shapes, and the limit is {MAX_SHAPES}")]
    TooManyShapes {
        /// How many it has.
        count: usize,
    },
    /// An instance is past [`MAX_COORDINATE`] or [`MAX_SCALE`].
    #[error(
        "the instance at {position} reaches past ±{MAX_COORDINATE:e}, or scales by more than {MAX_SCALE:e} either way"
    )]
    InstanceOutOfRange {
        /// Where its origin is.
        position: String,
    },
    /// The world's tree and an instanced one are too deep together, which takes sizes that differ absurdly.
    #[error("the tree of the scene's instances is more than {LARGE_STACK} levels deep")]
    TooDeep,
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

/// The number of triangles, shapes and instances.
pub(crate) fn size(scene: &Scene) -> u32 {
    let triangle_count: usize = scene.meshes.iter().map(|mesh| mesh.triangles.len()).sum();
    u32::try_from(triangle_count + scene.shapes.len() + scene.instances.len()).unwrap_or(u32::MAX)
}

/// Builds the geometry of a scene that passes [`Scene::validate`], on all of rayon's threads.
pub fn build(scene: &Scene, layout: Layout) -> Result<Geometry, BuildError> {
    build_with(scene, layout, Options::default())
}

/// Like [`build`], with choices of your own.
pub fn build_with(scene: &Scene, layout: Layout, options: Options) -> Result<Geometry, BuildError> {
    let plan = Plan::new(scene, options.copies);
    let (flat, instances) = (flatten::flatten(scene, &plan)?, instances::records(&plan.placements)?);
    let width = if layout == Layout::Native { simd::best_width() } else { 8 };
    let costs = match layout {
        Layout::Native | Layout::Narrow => Costs {
            leaf_size: width,
            corners: Some(width),
            leaf_cost: 1.4,
            triangle_cost: 0.0,
            instance_nodes: false,
        },
        Layout::Gpu | Layout::Queries => Costs {
            leaf_size: compressed::LEAF_SIZE as usize,
            corners: None,
            leaf_cost: 0.0,
            triangle_cost: 0.4,
            instance_nodes: true,
        },
    };
    // The CPU tests a leaf's triangles all at once. With shared corners, any four neighbours are likely to fit one.
    let batch = if costs.corners.is_some() { 4 } else { 1 };
    let Flattened { mut primitives, trees, attributes, extras, features } = flat;
    let binary = binary_trees(&mut primitives, &trees, &instances, batch)?;
    let collapse = if width == 8 { collapse::collapse::<8> } else { collapse::collapse::<16> };
    let tree = collapse(&binary, &primitives, costs)?;
    let mut geometry = Geometry {
        bounds: binary[0]
            .first()
            .map_or_else(Bounds::default, |root| Bounds { min: root.min, max: root.max }),
        size: size(scene),
        features: Spec(features),
        stack_size: Spec(0),
        is_deep: Spec(false),
        skips: Spec(true),
        opaque: compressed::Opaque::VALUES,
        nodes: Table::default(),
        primitives: Table::default(),
        attributes: Table::default(),
        extras: extras.into(),
        instances: instances.into(),
        queries: Default::default(),
        wide: Native::default(),
        tiny: Default::default(),
    };
    match layout {
        Layout::Native | Layout::Narrow => {
            if let Some((tiny, primitives)) = simd::facets::tiny(&primitives) {
                (geometry.tiny, geometry.primitives) = (tiny, primitives.into());
                geometry.attributes = attributes.clone().into();
            }
            let instances = geometry.instances.to_vec();
            geometry.wide.0 = wide::WideTree {
                attributes,
                instances,
                features,
                ..wide::WideTree::new(&tree, &primitives, width)?
            }
        }
        Layout::Gpu | Layout::Queries => {
            encode::compressed(&tree, &primitives, &mut geometry)?;
            geometry.attributes = attributes.into();
        }
    }
    if layout == Layout::Queries {
        drop(tree);
        drop(binary);
        queries::add_to(&mut geometry, primitives, &trees, costs)?;
    }
    Ok(geometry)
}

/// Builds the shared trees, gives the instances their primitives, and then builds the world's tree, which
/// comes first in the result.
fn binary_trees(
    primitives: &mut [Primitive],
    ranges: &[Range<usize>],
    instances: &[Instance],
    batch: usize,
) -> Result<Vec<Vec<binary::Node>>, BuildError> {
    let shared = ranges[1..].par_iter().with_max_len(1).map(|range| {
        // There may be thousands, so the time to improve each is kept in proportion to its size.
        let top_nodes = reinsert::TOP_NODES.min(range.len() / 64);
        reinsert::improve(binary::build(primitives, range.clone(), batch)?, top_nodes)
    });
    let mut trees: Vec<_> = shared.collect::<Result<_, _>>()?;
    let (shapes, all) = (ranges[0].end, ranges[0].end + instances.len());
    instances::place(instances, &trees, &mut primitives[shapes..all])?;
    trees.insert(0, reinsert::improve(binary::build(primitives, 0..all, batch)?, reinsert::TOP_NODES)?);
    Ok(trees)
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
