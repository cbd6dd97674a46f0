//! What a geometry will take, before it is built.

use raywarp_scene::Scene;

use super::Layout;
use super::flatten::{self, Counts};
use super::plan::Plan;
use crate::kernels::geometry::compressed::Node;
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::{Attributes, Extra};

/// About how many bytes the result of [`build`](super::build) takes on its device. The time that this needs
/// follows the number of shapes and instances, and not that of triangles.
pub fn memory(scene: &Scene, layout: Layout) -> u64 {
    // The leaves and nodes for each primitive, as measured on furnished rooms.
    let tree_bytes = match layout {
        Layout::Native | Layout::Narrow => 65,
        Layout::Gpu => 58,
        // This one is a guess: each driver has its own tree, and wgpu does not tell its size.
        Layout::Queries => 58 + 48 + 64,
    };
    let plan = Plan::new(scene, None);
    let Counts { primitives, attributes, extras } =
        Counts::of_plan(scene, &plan, &flatten::features(scene, &plan));
    let parts = [
        (primitives, tree_bytes),
        (attributes, size_of::<Attributes>()),
        (extras, size_of::<Extra>()),
        (plan.placements.len(), size_of::<Instance>() + size_of::<Node>() + tree_bytes / 4),
    ];
    parts.iter().map(|&(count, bytes)| count as u64 * bytes as u64).sum()
}
