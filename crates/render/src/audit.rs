//! Checks a GPU's ray queries on a scene before a render relies on them.

use raywarp_kernel::Buffer;
use raywarp_runtime::{self as runtime, Device};

use crate::kernels::audit::audit;
use crate::kernels::path::World;

/// The random walks that are traced both ways.
const WALKS: u32 = 1 << 14;

/// One ray in this many may disagree. Rays that graze an edge do so by rounding alone.
const RAYS_A_DISAGREEMENT: u32 = 2000;

/// Turns the world's ray queries off unless `device` finds with them what it finds in the software BVH. If they are turned
/// off, it gives a notice that says why.
pub(crate) fn check_ray_queries(
    world: &mut World,
    device: &Device,
) -> Result<Option<String>, runtime::Error> {
    if !world.geometry.queries.is_used.0 || !device.has_ray_queries() {
        return Ok(None);
    }
    let mut tallies = Buffer::zeroed(WALKS as usize);
    let launched = device.launch(WALKS, audit::call(&world.geometry, &world.camera, &mut tallies));
    let fault = match launched.and_then(|()| device.finish()).and_then(|()| Ok(tallies.into_vec()?)) {
        Ok(tallies) => {
            let rays: u32 = tallies.iter().map(|tally| tally.rays).sum();
            let wrong: u32 = tallies.iter().map(|tally| tally.disagreements).sum();
            if wrong <= rays / RAYS_A_DISAGREEMENT {
                return Ok(None);
            }
            format!("disagree with the software BVH on {wrong} of {rays} rays of this scene")
        }
        // The device must be opened again, and the queries are not tried on it a second time.
        Err(error @ runtime::Error::Lost { .. }) => {
            world.geometry.queries = Default::default();
            return Err(error);
        }
        Err(error) => format!("failed ({error})"),
    };
    world.geometry.queries = Default::default();
    Ok(Some(format!("the ray queries of {} {fault}, so they are not used", device.name())))
}

#[cfg(test)]
mod tests {
    use glam::{Affine3A, Vec3};
    use raywarp_kernel::{Accelerator, Placement};

    use super::*;
    use crate::accel::Layout;

    #[test]
    fn ray_queries_that_disagree_are_turned_off() {
        let Some(device) = raywarp_testing::ray_queries() else { return };
        let mut world = crate::world::build(&raywarp_scene::smallpt(), Layout::Queries).unwrap();
        assert_eq!(check_ray_queries(&mut world, &device).unwrap(), None);
        assert!(world.geometry.queries.is_used.0);

        // A driver that puts the triangles a little out of place.
        let sound = &world.geometry.queries.accelerator;
        let shift = |placement: &Placement| Placement {
            to_world: Affine3A::from_translation(Vec3::X * 0.1),
            ..*placement
        };
        world.geometry.queries.accelerator =
            Accelerator::new(sound.meshes().to_vec(), sound.placements().iter().map(shift).collect());
        let notice = check_ray_queries(&mut world, &device).unwrap().unwrap();
        assert!(notice.contains("disagree with the software BVH"), "{notice}");
        assert!(!world.geometry.queries.is_used.0);
    }
}
