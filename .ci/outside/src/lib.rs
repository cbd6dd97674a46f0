//! A library whose kernel integrates any function over the hemisphere, with the renderer's sampler and warp.

use raywarp::kernel::glam::{UVec2, Vec3};
use raywarp::kernel::{Dyn, Linkable, kernel, kernels};
use raywarp::render::kernels::{sampler::Sampler, warp};

kernels!(raywarp::render::kernels);

pub trait Integrand: Linkable {
    fn value(&self, direction: Vec3) -> f32;
}

/// Evaluates the integrand in a direction that is sampled by its cosine.
#[kernel]
pub fn evaluate(sample: u32, integrand: &Dyn<dyn Integrand>, value: &mut f32) {
    let point = Sampler::new(0, UVec2::ZERO, sample).point(0);
    *value = integrand.get().value(warp::cosine_hemisphere(point));
}
