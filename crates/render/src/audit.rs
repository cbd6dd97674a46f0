//! Checks a GPU's ray queries on a scene before a render relies on them.

use std::sync::Arc;

use raywarp_kernel::{Buffer, Dyn};
use raywarp_runtime::{self as runtime, Device};

use crate::kernels::World;
use crate::kernels::audit::audit;

/// The number of random walks that are traced both by ray queries and in software.
const WALKS: u32 = 1 << 14;

/// One ray in this many may disagree. Rays that graze an edge do so by rounding alone.
const RAYS_PER_DISAGREEMENT: u32 = 2000;

/// Turns the world's ray queries off unless `device` finds the same hits with them as in the software BVH. If
/// it turns them off, it returns a notice that says why.
pub(crate) fn check_ray_queries(
    world: &mut World,
    device: &Device,
) -> Result<Option<String>, runtime::Error> {
    let Some(queries) = world.geometry.traversal.get().as_ray_queries().filter(|_| device.has_ray_queries())
    else {
        return Ok(None);
    };
    let mut tallies = Buffer::zeroed(WALKS as usize);
    let launched =
        device.launch(WALKS, audit::call(&world.geometry, &queries.software, &world.camera, &mut tallies));
    let fault = match launched.and_then(|()| device.finish()).and_then(|()| Ok(tallies.into_vec()?)) {
        Ok(tallies) => {
            let rays: u32 = tallies.iter().map(|tally| tally.rays).sum();
            let wrong: u32 = tallies.iter().map(|tally| tally.disagreements).sum();
            if wrong <= rays / RAYS_PER_DISAGREEMENT {
                return Ok(None);
            }
            Ok(format!("disagree with the software BVH on {wrong} of {rays} rays of this scene"))
        }
        // The caller must open the device again. The queries are turned off all the same, so that they do not
        // lose it twice.
        Err(error @ runtime::Error::Lost { .. }) => Err(error),
        Err(error) => Ok(format!("failed ({error})")),
    };
    world.geometry.traversal = Dyn::new(Arc::new(queries.software.duplicate()));
    Ok(Some(format!("the ray queries of {} {}, so they are not used", device.name(), fault?)))
}

#[cfg(test)]
mod tests {
    use glam::{Affine3A, Vec3};
    use raywarp_kernel::{Accelerator, Placement};

    use super::*;
    use crate::accel::Layout;
    use crate::kernels::geometry::traversal::RayQueries;

    #[test]
    fn ray_queries_that_disagree_are_turned_off() {
        let Some(device) = raywarp_testing::ray_queries() else { return };
        let mut world = crate::world::build(&raywarp_scene::smallpt(), Layout::Queries).unwrap();
        assert_eq!(check_ray_queries(&mut world, &device).unwrap(), None);
        let sound = world.geometry.traversal.get().as_ray_queries().unwrap();

        // This stands for a driver that puts the triangles a little out of place.
        let shift = |placement: &Placement| Placement {
            to_world: Affine3A::from_translation(Vec3::X * 0.1),
            ..*placement
        };
        let placements = sound.accelerator.placements().iter().map(shift).collect();
        world.geometry.traversal = Dyn::new(Arc::new(RayQueries {
            accelerator: Accelerator::new(sound.accelerator.meshes().to_vec(), placements),
            first_triangles: sound.first_triangles.to_vec().into(),
            software: sound.software.duplicate(),
            analytic_root: sound.analytic_root,
        }));
        let notice = check_ray_queries(&mut world, &device).unwrap().unwrap();
        assert!(notice.contains("disagree with the software BVH"), "{notice}");
        assert!(world.geometry.traversal.get().as_ray_queries().is_none());
    }
}
