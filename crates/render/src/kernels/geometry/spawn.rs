//! Spawns the rays that leave a surface or continue through it, without self-intersection.

use glam::Vec3;

use super::ray::{ROUNDING, Ray};
use super::skip::Skip;
use crate::kernels::surface::Surface;

/// A ray that goes straight through a surface restarts before it, by this fraction of the distance that it has come. A
/// coincident surface may be far larger, and so have an error far beyond the first surface's margin.
const BACK_OFF: f32 = 1.0 / 16.0;

/// The cosine between a ray and a normal is clamped to this, so that distances stay finite at grazing angles.
const LEAST_COSINE: f32 = 1e-3;

impl Surface {
    /// The ray that leaves along a unit vector, on either side, and does not hit this point again.
    #[inline]
    pub fn spawn(&self, direction: Vec3) -> Ray {
        Ray::new(self.origin_for(direction, self.margin), direction)
    }

    /// The ray that stops just short of `target`, and so misses the surface on which the target lies.
    #[inline]
    pub fn spawn_towards(&self, target: Vec3) -> Ray {
        Ray::between(self.origin_for(target - self.position, self.margin), target)
    }

    /// The continuation of a `ray` that hit this point at the distance `t`. It still finds coincident surfaces.
    #[inline]
    pub fn pass(&self, ray: &Ray, t: f32) -> Ray {
        let slack = self.distance_to_rise(ray.direction, self.margin + ROUNDING * t);
        let (start, end, earlier) = if t - slack >= ray.skip.reach {
            ((t - slack - BACK_OFF * t).max(ray.skip.reach), t + slack, Skip::NONE)
        } else if ray.skip.is_full() {
            // With no room for another crossing, the ray steps over all other surfaces here, or it could hit
            // them forever.
            let beyond = (t + slack).max(ray.skip.reach);
            (beyond, beyond + slack, Skip::NONE)
        } else {
            (0.0, (t + slack).max(ray.skip.reach), ray.skip)
        };
        Ray {
            origin: ray.origin + ray.direction * start,
            direction: ray.direction,
            t_max: (ray.t_max - start).max(0.0),
            skip: earlier.with(self.crossing(ray.direction), end - start),
            time: ray.time,
        }
    }

    /// The ray along `direction` of a path that came by `arrival` and hit this point at the distance `t`.
    ///
    /// A reflected ray starts `offset` off the surface, which may be less than the margin. A transmitted ray
    /// starts before the surface, and so finds coincident surfaces.
    #[inline]
    pub(crate) fn depart(&self, arrival: &Ray, t: f32, offset: f32, direction: Vec3) -> Ray {
        let (mut height, mut earlier) = (offset, Skip::NONE);
        if self.is_crossed(arrival.direction, direction) {
            let cosine = self.geometric_normal.dot(arrival.direction).abs();
            let is_in_contact = (t - arrival.skip.reach) * cosine < self.margin;
            if !(is_in_contact && arrival.skip.is_full()) {
                height = -offset.min(t * cosine);
                earlier = if is_in_contact { arrival.skip } else { Skip::NONE };
            }
        }
        let reach = self.distance_to_rise(direction, (self.margin - height).max(0.0));
        let skip = earlier.with(self.crossing(direction), reach);
        Ray { skip, time: arrival.time, ..Ray::new(self.origin_for(direction, height), direction) }
    }

    /// Whether a path that comes along `arrival` and goes on along `departure` crosses the surface.
    #[inline]
    pub(crate) fn is_crossed(&self, arrival: Vec3, departure: Vec3) -> bool {
        (self.geometric_normal.dot(arrival) < 0.0) == (self.geometric_normal.dot(departure) < 0.0)
    }

    /// The distance in which a ray along `direction` gains `height` over the surface.
    #[inline]
    pub(crate) fn distance_to_rise(&self, direction: Vec3, height: f32) -> f32 {
        height / self.geometric_normal.dot(direction).abs().max(LEAST_COSINE)
    }

    #[inline]
    fn crossing(&self, direction: Vec3) -> u32 {
        Skip::crossing(self.shape, self.geometric_normal.dot(direction) > 0.0)
    }

    /// The point at `height` over the surface, on the side that `direction` points to.
    #[inline]
    pub(crate) fn origin_for(&self, direction: Vec3, height: f32) -> Vec3 {
        let height = if self.geometric_normal.dot(direction) < 0.0 { -height } else { height };
        self.position + height * self.geometric_normal
    }
}
