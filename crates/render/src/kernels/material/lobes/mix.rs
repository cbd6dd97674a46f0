//! The weighted sum of two lobes.

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use super::{BsdfSample, Evaluation, Lobe, Scattered, TransportMode};
use crate::kernels::warp;

/// `(1 - weight) * first + weight * second`. Each lobe is sampled in proportion to its weight, and the two are combined by
/// one-sample multiple importance sampling (MIS) with the balance heuristic. A `Mix` can hold another.
#[derive(Clone, Copy, Debug, Data)]
pub struct Mix<A, B> {
    /// The lobe at a weight of 0.
    pub first: A,
    /// The lobe at a weight of 1.
    pub second: B,
    /// A number from 0 to 1.
    pub weight: f32,
}

impl<A: Lobe, B: Lobe> Lobe for Mix<A, B> {
    #[inline]
    fn evaluate(&self, to_viewer: Vec3, to_light: Vec3, mode: TransportMode) -> Evaluation {
        let first = self.first.evaluate(to_viewer, to_light, mode);
        let second = self.second.evaluate(to_viewer, to_light, mode);
        Evaluation {
            value: first.value.lerp(second.value, self.weight),
            pdf: first.pdf * (1.0 - self.weight) + second.pdf * self.weight,
        }
    }

    #[inline]
    fn sample(&self, to_viewer: Vec3, u: f32, uv: Vec2, mode: TransportMode) -> Option<BsdfSample> {
        let (is_second, u) = warp::choose(u, self.weight);
        let (sample, probability) = if is_second {
            (self.second.sample(to_viewer, u, uv, mode)?, self.weight)
        } else {
            (self.first.sample(to_viewer, u, uv, mode)?, 1.0 - self.weight)
        };
        if sample.delta {
            return Some(BsdfSample { pdf: sample.pdf * probability, ..sample });
        }
        let scattered = Scattered { direction: sample.direction, eta: sample.eta, is_delta: false };
        scattered.weigh(self.evaluate(to_viewer, sample.direction, mode))
    }
}
