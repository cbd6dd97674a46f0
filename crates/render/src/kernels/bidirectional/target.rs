//! Targets: the places at which light paths are aimed.
//!
//! A light path runs through a point that is drawn from a target. The points have the density of a Plummer sphere, which is
//! Student's t in three dimensions. It has a heavy tail, so light that a target was not fitted to is still sampled well, and
//! its integral along a ray has a closed form.

use std::f32::consts::FRAC_1_PI;

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use crate::kernels::frame::Frame;
use crate::kernels::sampler::Stream;
use crate::kernels::warp;

/// The number of targets in a [strategy](super::Strategy).
pub(crate) const TARGETS: usize = 8;

/// One component of the mixture from which light paths take their points.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Target {
    pub centre: Vec3,
    /// Half of the rays from a distant light pass within this distance of the centre.
    pub radius: f32,
    /// The direction from which most light comes. The points are stratified across it.
    pub axis: Vec3,
    /// The share of the light paths that are aimed at it.
    pub probability: f32,
}

/// Light on its way from a light source, at one point.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arrival {
    pub position: Vec3,
    /// The unit vector towards the light.
    pub to_light: Vec3,
    /// The inverse of the distance to the light, which is 0 for a light at infinity.
    pub nearness: f32,
}

impl Arrival {
    /// The light at `position` that comes from along `to_light`: from a `source`, or else from infinity.
    #[inline]
    pub fn new(position: Vec3, to_light: Vec3, source: Option<Vec3>) -> Self {
        let nearness =
            source.map_or(0.0, |source| source.distance_squared(position).max(1e-30).sqrt().recip());
        Self { position, to_light, nearness }
    }

    /// The squared distance between `point` and the line of the light.
    #[inline]
    pub fn miss2(&self, point: Vec3) -> f32 {
        (point - self.position).cross(self.to_light).length_squared()
    }
}

impl Target {
    /// A point, for uniform numbers `uv` and more `random` ones.
    #[inline]
    pub fn sample(&self, uv: Vec2, mut random: Stream) -> Vec3 {
        let across = warp::disk(uv);
        // The median of three numbers has the density 1 - x² on [-1, 1].
        let (a, b, c) = (random.number(), random.number(), random.number());
        let median = 2.0 * a.max(b).min(a.min(b).max(c)) - 1.0;
        let stretch = |square: f32| (1.0 - square).max(1e-7).sqrt().recip();
        let local = across.extend(median * stretch(median * median)) * stretch(across.length_squared());
        self.centre + Frame::around(self.axis).to_world(local) * self.radius
    }

    /// The number of its rays through a unit area that faces the light, for each light path. It leaves out the choice of
    /// the light and of the point on it, which is that of next-event estimation.
    #[inline]
    pub fn density(&self, arrival: &Arrival) -> f32 {
        let spread2 = self.radius * self.radius + arrival.miss2(self.centre);
        // These are the centre's distance along the ray and its softened distance from the light, over the point's.
        let along = 1.0 - (self.centre - arrival.position).dot(arrival.to_light) * arrival.nearness;
        let nearness2 = arrival.nearness * arrival.nearness;
        let sum = (along * along + spread2 * nearness2).sqrt() + along.abs();
        let root = self.radius * if along >= 0.0 { sum / spread2 } else { nearness2 / sum };
        0.25 * FRAC_1_PI * self.probability * root * root
    }
}

#[cfg(test)]
mod tests {
    use glam::UVec2;

    use super::*;
    use crate::kernels::sampler::Sampler;

    /// Rays through a target's points, each weighed by the inverse of its density, must measure a window's true area.
    #[test]
    fn the_density_is_that_of_the_rays_through_its_points() {
        let target =
            Target { centre: Vec3::new(0.3, -0.2, 0.4), radius: 0.7, axis: Vec3::X, probability: 1.0 };
        // The window is the unit disk in the plane z = 0. The last light lies between it and the target's centre.
        for source in [None, Some(Vec3::new(1.0, 0.5, 3.0)), Some(Vec3::new(0.2, 0.0, 0.25))] {
            let (count, mut area) = (1 << 18, 0.0);
            for sampler in (0..count).map(|number| Sampler::new(0, UVec2::ZERO, number)) {
                let point = target.sample(sampler.point(0), sampler.stream(0));
                let to_light = source.map_or(Vec3::new(0.6, 0.0, 0.8), |source| (source - point).normalize());
                let crossing = point - to_light * (point.z / to_light.z);
                if to_light.z > 0.0 && crossing.length() < 1.0 {
                    area += f64::from(
                        (target.density(&Arrival::new(crossing, to_light, source)) * to_light.z).recip(),
                    );
                }
            }
            assert!(
                (area / f64::from(count) / std::f64::consts::PI - 1.0).abs() < 0.02,
                "{source:?}: {area}"
            );
        }
    }
}
