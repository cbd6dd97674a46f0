//! Shadow rays, and how much light gets along them.

use glam::Vec3;

use super::geometry::{Hit, Ray};
use super::light::Deferred;
use super::medium::Surroundings;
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
    /// What the ray starts in.
    pub(super) surroundings: Surroundings,
    pub(super) random: Stream,
}

impl Shadow {
    /// What the path gains, given any one hit along the ray.
    #[inline(always)]
    pub(super) fn light(&self, world: &World, blocker: Option<Hit>) -> Option<Vec3> {
        let through = match blocker {
            None => {
                let medium = world.media.medium(self.surroundings);
                world.media.transmittance(medium, &self.ray.up_to(None), self.random)
            }
            Some(hit) if self.may_pass(world, &hit) => self.through_surfaces(world)?,
            Some(_) => return None,
        };
        Some(self.gain * through * world.lights.resolve(self.deferred))
    }

    /// Whether it can get through thin glass. Where that counts as a bounce, paths find the lights behind it by themselves,
    /// but for those that no ray can hit.
    #[inline]
    fn passes_panes(&self, world: &World) -> bool {
        world.has_panes() || world.materials.has_panes() && world.lights.has_unreachable() && self.pdf == 0.0
    }

    #[inline]
    fn may_pass(&self, world: &World, hit: &Hit) -> bool {
        (world.has_holes() || self.passes_panes(world))
            && world.materials.passes_light(world.material(world.geometry.shape(hit)))
    }

    /// Goes from surface to surface, since the media between them depend on their order.
    #[inline(always)]
    fn through_surfaces(&self, world: &World) -> Option<Vec3> {
        let (mut ray, mut surroundings, mut random) = (self.ray, self.surroundings, self.random);
        let mut through = Vec3::ONE;
        loop {
            let hit = world.geometry.trace(&ray, false);
            through *=
                world.media.transmittance(world.media.medium(surroundings), &ray.up_to(hit), random.split());
            let Some(hit) = hit else { return Some(through) };
            let mut surface = world.geometry.surface(&ray, &hit);
            let (material, interface) =
                (world.material(surface.shape), world.interface(&surface, &ray, hit.t, surroundings));
            let mut share = Vec3::ZERO;
            if world.has_holes() {
                share += world.materials.transparency(&world.textures, material, &surface);
            }
            if self.passes_panes(world) && world.materials.is_pane(material) {
                if interface.is_void {
                    return None;
                }
                surface.face(ray.direction);
                let bsdf = world.bsdf(&surface, &ray, &interface, random.number());
                if !bsdf.is_hole() {
                    share += bsdf.clarity().to_rgb();
                }
            }
            through *= share;
            if through.max_element() < f32::MIN_POSITIVE {
                return None;
            }
            (ray, surroundings) = (surface.pass(&ray, hit.t), interface.beyond);
        }
    }
}
