//! The records of instances, and their boxes in the world.

use glam::{Mat3, Vec3};
use rayon::prelude::*;

use super::aabb::Aabb;
use super::binary::{self, Node};
use super::plan::Placement;
use super::{BuildError, GRAIN, MAX_SCALE, collect, flatten};
use crate::kernels::geometry::instance::{Entrance, Instance, magnify};
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::ray::RELATIVE_MARGIN;

/// An instance's box is that around the boxes this many levels down its tree. Turning the root's box would leave
/// much more empty space.
const BOX_LEVELS: u32 = 5;

pub fn records(placements: &[Placement]) -> Result<Vec<Instance>, BuildError> {
    let records = collect(placements.par_iter().map(|placement| {
        let (to_world, (first_shape, is_flipped)) = (Mat3::from(placement.to_world.matrix3), placement.shape);
        let to_local = to_world.as_dmat3().inverse().as_mat3();
        Instance {
            entrance: Entrance { origin: placement.to_world.translation.into(), to_local },
            to_world,
            root: placement.tree as u32,
            first_shape,
            facing: if is_flipped { -1.0 } else { 1.0 },
        }
    }))?;
    let is_moderate = |matrix: Mat3| matrix.to_cols_array().iter().all(|element| element.abs() <= MAX_SCALE);
    let is_extreme =
        |record: &&Instance| !(is_moderate(record.to_world) && is_moderate(record.entrance.to_local));
    match records.par_iter().find_first(is_extreme) {
        Some(extreme) => Err(out_of_range(extreme)),
        None => Ok(records),
    }
}

fn out_of_range(instance: &Instance) -> BuildError {
    BuildError::InstanceOutOfRange { position: instance.entrance.origin.to_string() }
}

/// Makes a primitive of each instance. `shared` has every tree but the world's.
pub fn place(instances: &[Instance], shared: &[Vec<Node>], out: &mut [Primitive]) -> Result<(), BuildError> {
    let boxes = Vec::from_iter(shared.iter().map(|tree| top_boxes(tree, BOX_LEVELS)));
    out.par_iter_mut().zip(instances).enumerate().with_min_len(GRAIN / 16).for_each(
        |(index, (out, instance))| {
            let placed = boxes[instance.root as usize - 1].iter().map(|&local| in_world(instance, local));
            // With no box, the least corner exceeds the greatest.
            let Aabb { min, max } =
                placed.reduce(Aabb::union).unwrap_or(Aabb { min: Vec3::ONE.into(), max: Vec3::ZERO.into() });
            let (a, b, attributes) = (min.into(), max.into(), Primitive::NO_ATTRIBUTES);
            *out =
                Primitive { a, tag: Primitive::INSTANCE, b, face: index as u32, c: Vec3::ZERO, attributes };
        },
    );
    match out.iter().position(|primitive| !flatten::is_in_range(primitive)) {
        Some(stray) => Err(out_of_range(&instances[stray])),
        None => Ok(()),
    }
}

fn top_boxes(tree: &[Node], levels: u32) -> Vec<Aabb> {
    if levels == 0 || tree.len() <= 1 {
        return tree.iter().take(1).map(Node::bounds).collect();
    }
    let (left, right) = binary::children(tree);
    [top_boxes(left, levels - 1), top_boxes(right, levels - 1)].concat()
}

/// A box around a box of the instance's tree, with room for the rounding of a ray on its way in.
fn in_world(instance: &Instance, local: Aabb) -> Aabb {
    let (to_world, origin) = (&instance.to_world, instance.entrance.origin);
    let error = RELATIVE_MARGIN * (origin.abs() + magnify(to_world, local.magnitude().into()).max_element());
    let half_size = magnify(to_world, 0.5 * Vec3::from(local.size()));
    Aabb::point(origin + *to_world * Vec3::from(local.centre())).padded((half_size + error).into())
}
