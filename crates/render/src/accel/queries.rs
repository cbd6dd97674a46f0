//! Hands a scene's triangles to the GPU's ray tracing hardware.

use std::ops::Range;

use glam::{Affine3A, Mat3};
use rayon::prelude::*;
use raywarp_kernel::{Accelerator, Placement, Spec};

use super::aabb::Aabb;
use super::collapse::{self, Costs};
use super::{BuildError, GRAIN, binary_trees, encode, fragment};
use crate::kernels::geometry::Geometry;
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::query::Queries;

/// The sizes of the meshes that a driver gets as they are.
const ORDINARY_SIZES: Range<f32> = 1e-3..1e11;

/// Adds what ray queries need to a geometry in the GPU's layout. `trees` are the ranges of each tree's shapes in `primitives`.
pub fn add_to(
    geometry: &mut Geometry,
    primitives: Vec<Primitive>,
    trees: &[Range<usize>],
    costs: Costs,
) -> Result<(), BuildError> {
    let (mut triangles, mut analytic, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
    for (tree, range) in trees.iter().enumerate() {
        let own = primitives[range.clone()].par_iter().with_min_len(GRAIN).copied();
        let (mut own, others): (Vec<_>, Vec<_>) =
            own.partition(|primitive| primitive.kind() == Primitive::TRIANGLE);
        cluster(&mut own);
        triangles.push(own);
        ranges.push(analytic.len()..analytic.len() + others.len());
        analytic.extend(others);
        // The world's shapes are followed by room for its instances.
        let room = if tree == 0 { geometry.instances.len() } else { 0 };
        analytic.resize(analytic.len() + room, Primitive::default());
    }
    drop(primitives);
    let analytic_root = geometry.nodes.len() as u32;
    if geometry.features.0.analytic() {
        let binary = binary_trees(&mut analytic, &ranges, &geometry.instances, 1)?;
        let tree = collapse::collapse::<8>(&binary, &analytic, costs)?;
        encode::compressed(&tree, &analytic, geometry)?;
    }

    let units = Vec::from_iter(triangles.iter().map(|triangles| unit(bounds(triangles))));
    let corners = |(triangles, &unit): (&Vec<Primitive>, &f32)| {
        triangles.par_iter().with_min_len(GRAIN).map(|t| [t.a / unit, t.b / unit, t.c / unit]).collect()
    };
    let meshes = triangles.iter().zip(&units).map(corners).collect();
    let world = Instance { to_world: Mat3::IDENTITY, root: 0, ..Instance::default() };
    let placements = Vec::from_iter(geometry.instances.iter().chain([&world]).map(|instance| {
        let linear = instance.to_world * units[instance.root as usize];
        Placement {
            mesh: instance.root,
            to_world: Affine3A::from_mat3_translation(linear, instance.entrance.origin),
        }
    }));

    let (mut all, mut firsts) = (geometry.primitives.to_vec(), Vec::new());
    for mut own in triangles {
        firsts.push(all.len() as u32);
        all.append(&mut own);
    }
    geometry.primitives = all.into();
    geometry.queries = Queries {
        is_used: Spec(true),
        first_triangles: placements.iter().map(|placement| firsts[placement.mesh as usize]).collect(),
        accelerator: Accelerator::new(meshes, placements),
        analytic_root,
    };
    Ok(())
}

fn bounds(triangles: &[Primitive]) -> Aabb {
    triangles.par_iter().with_min_len(GRAIN).map(fragment::bounds).reduce(|| Aabb::EMPTY, Aabb::union)
}

/// Orders triangles so that those of each [piece](Accelerator::PIECE) lie together in space.
fn cluster(triangles: &mut [Primitive]) {
    let middle = triangles.len().div_ceil(Accelerator::PIECE) / 2 * Accelerator::PIECE;
    if middle > 0 {
        let axis = bounds(triangles).size().max_position();
        let place = |triangle: &Primitive| (triangle.a + triangle.b + triangle.c)[axis];
        triangles.select_nth_unstable_by(middle, |a, b| place(a).total_cmp(&place(b)));
        let (first, second) = triangles.split_at_mut(middle);
        rayon::join(|| cluster(first), || cluster(second));
    }
}

/// The length that the driver gets as 1 for a mesh in these bounds. A driver may multiply three lengths, which
/// overflows or vanishes at scales that a scene may have. A power of two changes no vertex by rounding.
fn unit(bounds: Aabb) -> f32 {
    let size = bounds.size().max_element();
    if size == 0.0 || ORDINARY_SIZES.contains(&size) {
        return 1.0;
    }
    // A huge mesh shrinks no further than it must, since it may have tiny triangles too.
    let ratio = size / size.clamp(1.0, ORDINARY_SIZES.end);
    2f32.powi(ratio.log2().ceil().max(-60.0) as i32)
}
