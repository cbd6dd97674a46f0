//! Shadow rays, and how much light gets along them.

use glam::Vec3;

use super::geometry::{Hit, Ray};
use super::light::Deferred;
use super::sampler::Stream;
use super::world::World;

/// Light that reaches a path if nothing is in its way.
#[derive(Clone, Copy, Debug)]
pub struct Shadow {
    /// The way to the light.
    pub ray: Ray,
    /// What the path gains, but for the `deferred` factor.
    pub(super) gain: Vec3,
    /// The density by solid angle of the direction, or 0 if there was no choice.
    pub(super) pdf: f32,
    pub(super) deferred: Deferred,
    /// The medium that the ray starts in.
    pub(super) medium: u32,
    pub(super) random: Stream,
}

impl Shadow {
    /// What the path gains, given any one hit along the ray.
    #[inline(always)]
    pub(super) fn light(&self, world: &World, blocker: Option<Hit>) -> Option<Vec3> {
        let through = match blocker {
            None => world.media.transmittance(self.medium, &self.ray, self.random),
            Some(hit) if world.is_see_through(&hit) => self.through_holes(world)?,
            Some(_) => return None,
        };
        Some(self.gain * through * world.lights.resolve(self.deferred))
    }

    /// Goes from surface to surface, since the media between them depend on their order.
    #[inline(always)]
    fn through_holes(&self, world: &World) -> Option<Vec3> {
        let (mut ray, mut medium, mut random) = (self.ray, self.medium, self.random);
        let mut through = Vec3::ONE;
        loop {
            let hit = world.geometry.trace(&ray, false);
            through *= world.media.transmittance(medium, &ray.up_to(hit), random.split());
            let Some(hit) = hit else { return Some(through) };
            let surface = world.surface(&ray, &hit);
            through *= world.materials.transparency(&world.textures, world.material(surface.shape), &surface);
            if through.max_element() < f32::MIN_POSITIVE {
                return None;
            }
            medium = world.media.after(surface.shape, surface.geometric_normal.dot(ray.direction), medium);
            ray = surface.pass(&ray, hit.t);
        }
    }
}
