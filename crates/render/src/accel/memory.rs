//! Estimates the memory of a scene's geometry before it is built.

use raywarp_scene::Scene;

use super::flatten::{self, Counts};
use super::plan::{Plan, mesh_of};
use super::{Layout, binary, estimate};
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::{Attributes, Extra, Primitive};
use crate::kernels::geometry::traversal::compressed_node::Node;

/// The bytes that building takes for each shape and each instance, in the plan and in the tasks that flatten them.
const BYTES_TO_PLACE: u64 = 300;

/// The bytes that a geometry takes.
pub(crate) struct Footprint {
    /// The size of the result of [`build`](super::build).
    pub built: u64,
    /// The part of `built` that kernels read as tables in every layout. The rest is the BVH and the vertex attributes.
    pub tables: u64,
    /// The most that building takes on top of `built`.
    pub scratch: u64,
    /// The part of `scratch` that the allocator does not give back to the system, since it is in many small pieces.
    pub retained: u64,
}

impl Footprint {
    /// Estimates more closely than [`memory`], by reading every triangle and building BVHs for some of them.
    pub fn measure(scene: &Scene, layout: Layout) -> Self {
        let plan = Plan::new(scene, None);
        let meshes = plan.bvhs.iter().flatten().filter_map(|(_, shape)| mesh_of(scene, shape));
        let triangles = meshes.map(|mesh| mesh.triangles.len()).sum();
        let own_layout = if layout == Layout::Queries { Layout::Gpu } else { layout };
        let mut footprint = Self::of_plan(scene, &plan, layout);
        if let Some(bytes) = estimate::bytes_per_triangle(scene, &plan, triangles, own_layout) {
            let excess = (bytes - bvh_bytes(own_layout) as f64) * triangles as f64;
            footprint.built = footprint.built.saturating_add_signed(excess as i64);
            // Each further node also has its entries in the lists from which the BVH is laid out.
            footprint.scratch += excess.max(0.0) as u64 / 4;
        }
        footprint
    }

    fn of_plan(scene: &Scene, plan: &Plan, layout: Layout) -> Self {
        let Counts { primitives, attributes, extras } =
            Counts::of_plan(scene, plan, &flatten::features(scene, plan));
        let (instances, members) = (plan.placements.len(), plan.bvhs.iter().map(Vec::len).sum::<usize>());
        let total = |parts: &[(usize, usize)]| {
            parts.iter().map(|&(count, bytes)| count as u64 * bytes as u64).sum::<u64>()
        };
        let tables = total(&[(extras, size_of::<Extra>()), (instances, size_of::<Instance>())]);
        let bvh = total(&[
            (primitives, bvh_bytes(layout)),
            (attributes, size_of::<Attributes>()),
            (instances, size_of::<Node>() + bvh_bytes(layout) / 4),
        ]);
        // A binary BVH has two nodes for each primitive, and is built in pieces that are then joined.
        let binary = total(&[(primitives + instances, 2 * size_of::<binary::Node>())]);
        let flat = total(&[(primitives + instances, size_of::<Primitive>())]);
        let placing = BYTES_TO_PLACE * (members + instances) as u64;
        Self { built: tables + bvh, tables, scratch: flat + 7 * binary / 4 + placing, retained: binary }
    }
}

/// About how many bytes the result of [`build`](super::build) takes on its device. The time that this takes
/// grows with the number of shapes and instances, and not with the number of triangles.
pub fn memory(scene: &Scene, layout: Layout) -> u64 {
    Footprint::of_plan(scene, &Plan::new(scene, None), layout).built
}

/// The bytes of leaves and nodes for each primitive, as measured on furnished rooms.
fn bvh_bytes(layout: Layout) -> usize {
    match layout {
        Layout::Native | Layout::Narrow => 65,
        Layout::Gpu => 58,
        // This is a guess, since each driver has its own BVH, and wgpu does not tell its size.
        Layout::Queries => 58 + 48 + 64,
    }
}
