//! The renderer's entry points: one thread takes one path through its [steps](super::path).
//!
//! A [further kernel](super::film::add_pass) then adds the paths up in a fixed order.

use raywarp_kernel::{kernel, regroup};

use super::KERNELS;
use super::film::{Layout, Outcome, Pass};
use super::focus::Foci;
use super::geometry::Hit;
use super::path::{Path, World};

/// The path with this number in `pass`, as it leaves the camera.
#[inline(always)]
fn start(number: u32, world: &World, layout: &Layout, pass: Pass) -> Path {
    Path::start(world, layout.cell(number / pass.samples), pass.first_sample + number % pass.samples)
}

/// Traces the ray with which each path leaves the camera. Neighbours' rays run together through the tree, so they
/// cost far less here than among the later rays of other paths.
#[kernel]
pub fn trace_camera_ray(thread: u32, world: &World, layout: &Layout, pass: Pass, hit: &mut Hit) {
    *hit = world.geometry.trace(&start(thread, world, layout, pass).ray, false).unwrap_or(Hit::NONE);
}

/// Follows each path from its first hit to its end.
///
/// A turn of the loop shades a vertex, and then traces its shadow ray together with the next ray. Whatever ends the
/// path ends it within that turn, so its lane never spends one on a last shadow ray or on a ray that escaped.
#[kernel]
pub fn trace_path(
    thread: u32,
    world: &World,
    foci: &Foci,
    layout: &Layout,
    pass: Pass,
    first_hits: &[Hit],
    outcome: &mut Outcome,
) {
    let (mut path, mut rays) = (start(thread, world, layout, pass), 1);
    let mut hit = first_hits[thread as usize].found();
    loop {
        regroup(hit.map_or(0, |hit| 1 + world.material_key(&hit)));
        let step = path.shade(world, foci, hit);
        if !step.continues {
            if step.shadow.is_none() {
                break;
            }
            path.ray.t_max = 0.0;
        }

        regroup(0);
        let (blocker, next) = world.geometry.trace_both(step.shadow.map(|shadow| shadow.ray), &path.ray);
        rays += u32::from(step.shadow.is_some()) + u32::from(step.continues);
        if let Some(shadow) = step.shadow {
            path.illuminate(world, &shadow, blocker);
        }
        hit = next;
        if !step.continues {
            break;
        }
        if hit.is_none() && !world.media.exist() && !path.is_probing(world) {
            path.escape(world);
            break;
        }
    }
    *outcome = Outcome::new(path.value(), rays, pass);
}
