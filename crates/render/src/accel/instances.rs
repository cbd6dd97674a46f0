//! Prepares instances: their transforms for the kernels, and their boxes for the top-level BVH.

use glam::{Mat3, Vec3, Vec3A};
use rayon::prelude::*;

use super::aabb::Aabb;
use super::binary::{self, Node};
use super::parallel::collect;
use super::plan::Placement;
use super::{BuildError, MAX_COORDINATE, MAX_SCALE};
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::ray::RELATIVE_MARGIN;
use crate::kernels::geometry::transform::{Transform, abs_product};

/// An instance's box encloses the transformed boxes this many levels down its BVH. Under a rotation, the root's
/// box alone would leave more empty space.
const BOX_LEVELS: u32 = 5;

/// The instances as kernels read them. Each has the index of its BVH as its root.
pub fn records(placements: &[Placement]) -> Result<Vec<Instance>, BuildError> {
    let records = collect(placements.par_iter().map(|placement| {
        let (first_shape, is_flipped) = placement.shape;
        Instance {
            transform: Transform::new(placement.to_world),
            root: placement.bvh as u32,
            first_shape,
            facing: if is_flipped { -1.0 } else { 1.0 },
        }
    }))?;
    let is_moderate = |matrix: Mat3| matrix.to_cols_array().iter().all(|element| element.abs() <= MAX_SCALE);
    let is_extreme = |record: &&Instance| {
        !(is_moderate(record.transform.to_world) && is_moderate(record.transform.to_object.linear))
    };
    match records.par_iter().find_first(is_extreme) {
        Some(extreme) => Err(out_of_range(extreme)),
        None => Ok(records),
    }
}

fn out_of_range(instance: &Instance) -> BuildError {
    BuildError::InstanceOutOfRange { position: instance.transform.to_object.origin.to_string() }
}

/// Writes the primitive of each instance to `out`. `shared` has the bottom-level BVHs.
pub fn place(instances: &[Instance], shared: &[Vec<Node>], out: &mut [Primitive]) -> Result<(), BuildError> {
    let boxes = Vec::from_iter(shared.iter().map(|bvh| top_boxes(bvh, BOX_LEVELS)));
    let placed = instances.par_iter().map(|instance| bounds(instance, &boxes[instance.root as usize - 1]));
    for (index, (out, bounds)) in out.iter_mut().zip(Vec::from_par_iter(placed)).enumerate() {
        let Aabb { min, max } = bounds?;
        let (a, b, attributes) = (min.into(), max.into(), Primitive::NO_ATTRIBUTES);
        *out = Primitive { a, tag: Primitive::INSTANCE, b, face: index as u32, c: Vec3::ZERO, attributes };
    }
    Ok(())
}

/// A world-space box around some boxes of the instance's BVH.
fn bounds(instance: &Instance, local: &[Aabb]) -> Result<Aabb, BuildError> {
    let all = local.iter().map(|&local| in_world(instance, local)).fold(Aabb::EMPTY, Aabb::union);
    let is_in_range = local.is_empty() || all.magnitude().cmple(Vec3A::splat(MAX_COORDINATE)).all();
    if is_in_range { Ok(all) } else { Err(out_of_range(instance)) }
}

/// The boxes of the nodes that lie `levels` below the root, and of the leaves above them.
fn top_boxes(bvh: &[Node], levels: u32) -> Vec<Aabb> {
    if levels == 0 || bvh.len() <= 1 {
        return bvh.iter().take(1).map(Node::bounds).collect();
    }
    let (left, right) = binary::children(bvh);
    [top_boxes(left, levels - 1), top_boxes(right, levels - 1)].concat()
}

/// A world-space box around one box of the instance's BVH, padded for the rounding of a ray's transform to
/// object space.
fn in_world(instance: &Instance, local: Aabb) -> Aabb {
    let (to_world, origin) = (&instance.transform.to_world, instance.transform.to_object.origin);
    let error =
        RELATIVE_MARGIN * (origin.abs() + abs_product(to_world, local.magnitude().into()).max_element());
    let half_size = abs_product(to_world, 0.5 * Vec3::from(local.size()));
    Aabb::point(origin + *to_world * Vec3::from(local.centre())).padded((half_size + error).into())
}
