//! Prepares a scene's triangles for the GPU's ray tracing hardware.

use std::ops::Range;

use glam::Affine3A;
use rayon::prelude::*;
use raywarp_kernel::{Accelerator, Placement};

use super::aabb::Aabb;
use super::binary::reference;
use super::flatten::Flattened;
use super::parallel::GRAIN;
use super::{BuildError, compressed};
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::transform::Transform;
use crate::kernels::geometry::traversal::{CompressedBvh, RayQueries};

/// The sizes of the meshes that a driver gets without scaling.
const ORDINARY_SIZES: Range<f32> = 1e-3..1e11;

/// Adds what ray queries need to the scene's `software` BVH. It takes the primitives out of `flat`.
pub fn build(flat: &mut Flattened, mut software: CompressedBvh) -> Result<RayQueries, BuildError> {
    let (triangles, mut analytic) = separate(flat);
    let (analytic_root, mut primitives) = (software.nodes.len() as u32, software.primitives.to_vec());
    if flat.features.analytic() {
        let (bvh, _) = compressed::build(&mut analytic)?;
        let appended = bvh.nodes.iter().map(|node| node.offset_by(analytic_root, primitives.len() as u32));
        software.nodes = software.nodes.iter().copied().chain(appended).collect();
        software.is_deep.0 |= bvh.is_deep.0;
        primitives.extend_from_slice(&bvh.primitives);
    }

    let units = Vec::from_iter(triangles.iter().map(|triangles| unit(bounds(triangles))));
    let vertices = |(triangles, &unit): (&Vec<Primitive>, &f32)| {
        triangles.par_iter().with_min_len(GRAIN).map(|t| [t.a / unit, t.b / unit, t.c / unit]).collect()
    };
    let meshes = triangles.iter().zip(&units).map(vertices).collect();
    let world = Instance { transform: Transform::new(Affine3A::IDENTITY), root: 0, ..Instance::default() };
    let placements = Vec::from_iter(flat.instances.iter().chain([&world]).map(|instance| {
        let linear = instance.transform.to_world * units[instance.root as usize];
        Placement {
            mesh: instance.root,
            to_world: Affine3A::from_mat3_translation(linear, instance.transform.to_object.origin),
        }
    }));

    let mut firsts = Vec::new();
    for mut own in triangles {
        firsts.push(primitives.len() as u32);
        primitives.append(&mut own);
    }
    software.primitives = primitives.into();
    Ok(RayQueries {
        first_triangles: placements.iter().map(|placement| firsts[placement.mesh as usize]).collect(),
        accelerator: Accelerator::new(meshes, placements),
        software,
        analytic_root,
    })
}

/// Takes the primitives out of `flat`. Gives the triangles of each BVH, and a scene with the same instances and
/// only the analytic shapes.
fn separate(flat: &mut Flattened) -> (Vec<Vec<Primitive>>, Flattened) {
    let (primitives, mut triangles) = (std::mem::take(&mut flat.primitives), Vec::new());
    let mut analytic = Flattened { instances: flat.instances.clone(), ..Flattened::default() };
    for (bvh, range) in flat.ranges.iter().enumerate() {
        let own = primitives[range.clone()].par_iter().with_min_len(GRAIN).copied();
        let (mut own, others): (Vec<_>, Vec<_>) =
            own.partition(|primitive| primitive.kind() == Primitive::TRIANGLE);
        cluster(&mut own);
        triangles.push(own);
        let start = analytic.primitives.len();
        analytic.ranges.push(start..start + others.len());
        let blanks = if bvh == 0 { flat.instances.len() } else { 0 };
        analytic
            .primitives
            .extend(others.into_iter().chain(std::iter::repeat_n(Primitive::default(), blanks)));
    }
    (triangles, analytic)
}

fn bounds(triangles: &[Primitive]) -> Aabb {
    triangles.par_iter().with_min_len(GRAIN).map(reference::bounds).reduce(|| Aabb::EMPTY, Aabb::union)
}

/// Orders triangles so that those of each [piece](Accelerator::PIECE) lie together in space.
fn cluster(triangles: &mut [Primitive]) {
    let middle = triangles.len().div_ceil(Accelerator::PIECE) / 2 * Accelerator::PIECE;
    if middle > 0 {
        let axis = bounds(triangles).size().max_position();
        let key = |triangle: &Primitive| (triangle.a + triangle.b + triangle.c)[axis];
        triangles.select_nth_unstable_by(middle, |a, b| key(a).total_cmp(&key(b)));
        let (first, second) = triangles.split_at_mut(middle);
        rayon::join(|| cluster(first), || cluster(second));
    }
}

/// The unit of length in which the driver gets a mesh with these bounds.
///
/// A driver may multiply three lengths, which overflows or underflows at scales that a scene may have. The unit
/// is a power of two, so dividing by it rounds no vertex.
fn unit(bounds: Aabb) -> f32 {
    let size = bounds.size().max_element();
    if size == 0.0 || ORDINARY_SIZES.contains(&size) {
        return 1.0;
    }
    // A huge mesh shrinks no further than it must, since it may have tiny triangles too.
    let ratio = size / size.clamp(1.0, ORDINARY_SIZES.end);
    2f32.powi(ratio.log2().ceil().max(-60.0) as i32)
}
