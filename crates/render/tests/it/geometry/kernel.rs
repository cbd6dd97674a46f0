//! The kernel through which the tests trace.

use raywarp_kernel::{kernel, kernels};
use raywarp_render::kernels::Surface;
use raywarp_render::kernels::geometry::{Geometry, Hit, Ray};

kernels!(raywarp_render::kernels);

#[kernel]
pub fn probe(
    index: u32,
    geometry: &Geometry,
    any_hit: bool,
    rays: &[Ray],
    found: &mut Option<(Hit, Surface)>,
) {
    let ray = rays[index as usize];
    *found = geometry.trace(&ray, any_hit).map(|hit| (hit, geometry.surface(&ray, &hit)));
}
