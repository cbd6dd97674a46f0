//! Shadow rays, and the share of the light that gets along them.

use super::vertex::Vertex;
use crate::kernels::color::Color;
use crate::kernels::geometry::{Hit, Ray, Skip};
use crate::kernels::light::{Deferred, LightSample};
use crate::kernels::medium::Surroundings;
use crate::kernels::sampler::Stream;
use crate::kernels::world::World;

/// The ray of next-event estimation, with the light that reaches a path if nothing is in its way.
#[derive(Clone, Copy, Debug)]
pub struct ShadowRay {
    /// The way to the light.
    pub ray: Ray,
    /// The density by solid angle of the direction, or 0 if no other ray can hit the light.
    pub pdf: f32,
    /// What the path gains, but for the `deferred` factor.
    contribution: Color,
    deferred: Deferred,
    /// The medium and the solids in which the ray starts.
    surroundings: Surroundings,
    random: Stream,
}

/// The surfaces that a ray may pass through.
#[derive(Clone, Copy)]
pub(crate) struct Passage {
    /// The holes of masks, and null surfaces.
    pub holes: bool,
    /// Thin glass.
    pub panes: bool,
    /// Whatever a ray from the camera ignores.
    pub is_from_camera: bool,
}

impl ShadowRay {
    /// The ray from `vertex` to a sample of a `light`. `factor` multiplies the sample's weight, and `random` serves the media
    /// and the blends on the way.
    #[inline(always)]
    pub fn new(
        world: &World,
        vertex: &impl Vertex,
        light: &LightSample,
        factor: Color,
        random: Stream,
    ) -> Self {
        let (mut ray, surroundings) = vertex.spawn(world, light.direction);
        if !world.shadows_skip() {
            ray.skip = Skip::NONE;
        }
        let mut contribution = factor * light.weight;
        if let Some(position) = light.position {
            ray = ray.aimed_at(position);
        } else if light.pdf > 0.0 {
            contribution *= world.lights.portals.factor(vertex.position(), light.direction);
        } else if world.media.exist() {
            // No sunlight would get through a medium without end. As in pbrt and Mitsuba, it crosses the scene's width.
            ray.t_max = world.width();
        }
        Self { ray, pdf: light.pdf, contribution, deferred: light.deferred, surroundings, random }
    }

    /// Traces the ray, and gives what the path gains.
    #[inline(always)]
    pub fn trace(&self, world: &World) -> Color {
        self.resolve(world, world.geometry.trace(&self.ray, true)).unwrap_or(Color::ZERO)
    }

    /// What the path gains, given any one hit along the ray.
    #[inline(always)]
    pub(crate) fn resolve(&self, world: &World, blocker: Option<Hit>) -> Option<Color> {
        // Where thin glass ends a segment, paths find the lights behind it by themselves, unless no ray can hit those.
        let panes = world.has_panes()
            || world.materials.has_panes() && world.lights.has_unreachable() && self.pdf == 0.0;
        let passage = Passage { holes: world.has_holes(), panes, is_from_camera: false };
        let through = match blocker {
            None => {
                let medium = world.media.medium(self.surroundings);
                world.media.transmittance(medium, &self.ray.up_to(None), self.random)
            }
            Some(hit) if passage.may_pass(world, &hit) => {
                transmittance(world, self.ray, self.surroundings, self.random, passage)?.0
            }
            Some(_) => return None,
        };
        Some(self.contribution * through * world.lights.resolve(self.deferred))
    }
}

impl Passage {
    #[inline]
    pub fn may_pass(self, world: &World, hit: &Hit) -> bool {
        (self.holes || self.panes) && world.materials.passes_light(world.material(world.geometry.shape(hit)))
    }
}

/// An estimate of the share of light that gets along a `ray` which starts in `surroundings`, unless that is 0, and the number
/// of holes and panes on the way. It goes from surface to surface, since the media between them depend on their order.
#[inline(always)]
pub(crate) fn transmittance(
    world: &World,
    mut ray: Ray,
    mut surroundings: Surroundings,
    mut random: Stream,
    passage: Passage,
) -> Option<(Color, u32)> {
    let (mut through, mut surfaces) = (Color::ONE, 0);
    loop {
        let (hit, medium) = (world.geometry.trace(&ray, false), world.media.medium(surroundings));
        through *= world.media.transmittance(medium, &ray.up_to(hit), random.split());
        let Some(hit) = hit else { return Some((through, surfaces)) };
        let mut surface = world.geometry.surface(&ray, &hit);
        let interface = world.interface(&surface, &ray, hit.t, surroundings);
        let is_first_segment = surfaces == 0 || !world.settings.holes_are_bounces.0;
        if !(passage.is_from_camera
            && (interface.is_void || is_first_segment && world.hides(&surface, ray.direction)))
        {
            let (material, mut share) = (world.material(surface.shape), Color::ZERO);
            if passage.holes {
                share = Color::splat(world.materials.transparency(&world.textures, material, &surface));
            }
            if passage.panes && world.materials.is_pane(material) {
                if interface.is_void {
                    return None;
                }
                surface.bend_shading_normal(ray.direction);
                let bsdf = world.bsdf(&surface, &ray, &interface, random.number());
                if !bsdf.is_hole() {
                    share += bsdf.straight_transmittance();
                }
            }
            (through, surfaces) = (through * share, surfaces + 1);
            if through.max_channel() < f32::MIN_POSITIVE {
                return None;
            }
        }
        (ray, surroundings) = (surface.pass(&ray, hit.t), interface.beyond);
    }
}
