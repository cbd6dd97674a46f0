//! Hands a scene's triangles to the GPU's ray tracing hardware.

use std::ops::Range;

use glam::{Affine3A, Mat3};
use rayon::prelude::*;
use raywarp_kernel::{Accelerator, Placement, Spec};

use super::aabb::Aabb;
use super::flatten::Flattened;
use super::{BuildError, GRAIN, fragment, instances};
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::query::Queries;
use crate::kernels::geometry::{Bounds, Geometry};

/// The sizes of the meshes that a driver gets as they are.
const ORDINARY_SIZES: Range<f32> = 1e-3..1e11;

/// The triangles of each tree, the world's first.
pub struct Triangles(Vec<Vec<Primitive>>);

impl Triangles {
    /// Takes them out of `flat`, which keeps the analytic shapes and the room for its instances.
    pub fn take(flat: &mut Flattened, instances: usize) -> Self {
        let (all, mut triangles) = (std::mem::take(&mut flat.primitives), Vec::new());
        for (tree, range) in flat.trees.iter_mut().enumerate() {
            let own = all[range.clone()].par_iter().with_min_len(GRAIN).copied();
            let (own, analytic): (_, Vec<_>) =
                own.partition(|primitive| primitive.kind() == Primitive::TRIANGLE);
            triangles.push(own);
            *range = flat.primitives.len()..flat.primitives.len() + analytic.len();
            flat.primitives.extend(analytic);
            flat.primitives.resize(range.end + if tree == 0 { instances } else { 0 }, Primitive::default());
        }
        Self(triangles)
    }

    /// Adds them to a geometry in the GPU's layout, before the primitives of its tree.
    pub fn add_to(self, geometry: &mut Geometry, tree_bounds: Aabb) -> Result<(), BuildError> {
        let around = |triangles: &Vec<Primitive>| {
            triangles.par_iter().with_min_len(GRAIN).map(fragment::bounds).reduce(|| Aabb::EMPTY, Aabb::union)
        };
        let boxes = Vec::from_iter(self.0.iter().map(around));
        let Aabb { min, max } = world_bounds(&boxes, &geometry.instances)?.union(tree_bounds);
        if min.cmple(max).all() {
            geometry.bounds = Bounds { min: min.into(), max: max.into() };
        }
        let units = Vec::from_iter(boxes.into_iter().map(unit));
        let corners = |(triangles, &unit): (&Vec<Primitive>, &f32)| {
            triangles.par_iter().with_min_len(GRAIN).map(|t| [t.a / unit, t.b / unit, t.c / unit]).collect()
        };
        let meshes = self.0.iter().zip(&units).map(corners).collect();
        let world = Instance { to_world: Mat3::IDENTITY, root: 0, ..Instance::default() };
        let placements = Vec::from_iter(geometry.instances.iter().chain([&world]).map(|instance| {
            let linear = instance.to_world * units[instance.root as usize];
            Placement {
                mesh: instance.root,
                to_world: Affine3A::from_mat3_translation(linear, instance.entrance.origin),
            }
        }));

        let (mut primitives, mut firsts) = (Vec::new(), Vec::new());
        for mut triangles in self.0 {
            firsts.push(primitives.len() as u32);
            primitives.append(&mut triangles);
        }
        geometry.nodes = geometry.nodes.iter().map(|node| node.after(primitives.len() as u32)).collect();
        primitives.extend_from_slice(&geometry.primitives);
        geometry.primitives = primitives.into();
        geometry.queries = Queries {
            is_used: Spec(true),
            first_triangles: placements.iter().map(|placement| firsts[placement.mesh as usize]).collect(),
            accelerator: Accelerator::new(meshes, placements),
        };
        Ok(())
    }
}

/// A box in world space around the world's box and the instances of the other trees' boxes.
fn world_bounds(boxes: &[Aabb], instances: &[Instance]) -> Result<Aabb, BuildError> {
    instances.iter().try_fold(boxes[0], |all, instance| {
        let local = Some(boxes[instance.root as usize]).filter(|local| !local.is_empty());
        Ok(all.union(instances::bounds(instance, local.as_slice())?))
    })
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
