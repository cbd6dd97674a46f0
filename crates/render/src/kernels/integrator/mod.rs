//! The kernels of the built-in integrators. Their hosts are in [`crate::integrator`].

pub(crate) mod gathering;
pub(crate) mod light;
pub(crate) mod light_path;
pub(crate) mod partner;
pub(crate) mod path;
pub(crate) mod training;

use super::geometry::Hit;
use super::world::World;

/// The radiance of a path that is inside more solids than it can keep track of. It is not valid, so the film counts it.
const OVERFLOW: f32 = f32::MAX;

/// The key by which threads regroup before they shade: 0 for a miss, and otherwise one more than the material's key.
#[inline(always)]
fn shading_key(world: &World, hit: Option<Hit>) -> u32 {
    hit.map_or(0, |hit| 1 + world.material_key(&hit))
}
