//! Emission through a given point: next-event estimation from that point, run backwards.
//!
//! It needs nothing of a light but its `sample_incident`, and the light BVH chooses among the lights for the point.

use glam::{UVec2, Vec3};

use super::emission::{Emission, Origin};
use super::{Lights, NONE, ReferencePoint, Source};
use crate::kernels::bidirectional::target::Arrival;
use crate::kernels::geometry::{Bounds, Ray};
use crate::kernels::texture::Textures;

/// The start of a light path, with what it takes to know how next-event estimation would find the same light.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Departure {
    pub emission: Emission,
    /// The position of the emitter, or [`NONE`] if no ray can hit it.
    emitter: u32,
    /// The position of its [placement](super::area::Placement), or [`NONE`].
    placement: u32,
    /// The density of the point on a surface, over that of an even choice on it.
    density: f32,
    /// The cosine between the ray and a surface that emits it.
    cosine: f32,
    /// Whether the light is not at infinity.
    pub is_nearby: bool,
}

impl Departure {
    /// An emission that no technique of a camera path is weighed against.
    #[inline]
    pub fn unweighed(emission: Emission) -> Self {
        Self { emission, emitter: NONE, placement: NONE, density: 0.0, cosine: 0.0, is_nearby: true }
    }

    /// Its light at a `position` on its ray.
    #[inline]
    pub fn arrival(&self, position: Vec3) -> Arrival {
        let ray = self.emission.ray;
        Arrival::new(position, -ray.direction, self.is_nearby.then_some(ray.origin))
    }

    /// Whether a ray from the scene can hit the light.
    #[inline]
    pub fn can_be_hit(&self) -> bool {
        self.emitter != NONE
    }
}

impl Lights {
    /// Chooses a ray from a light that runs through `point`, for random fractions in units of 2⁻³². Its power is the
    /// irradiance that it gives `point`, over its density. It also gives the light's arrival at the point. `scene` holds
    /// all surfaces.
    #[inline(always)]
    pub(crate) fn sample_departure(
        &self,
        textures: &Textures,
        scene: Bounds,
        point: Vec3,
        fractions: UVec2,
    ) -> Option<(Departure, Arrival)> {
        let reference = ReferencePoint::at(point);
        let (choice, fraction) = self.choose(Some(reference), fractions)?;
        let (mut emitter, mut placement, mut cosine) = (choice.emitter, NONE, 0.0);
        let (light, origin, density) = match self.emitters[emitter as usize].source {
            Source::Model(id) if !self.models.is_empty() => {
                (self.sample_model(textures, choice, id, point)?, Origin::Model(id), 0.0)
            }
            Source::EnvironmentMap if self.kinds.0.environment_map => {
                let light = self.sample_environment(reference.lit_side, UVec2::new(fraction, fractions.y));
                (light, Origin::Environment, 0.0)
            }
            _ if self.kinds.0.area() => {
                let choice = self.choose_face(choice, Some(reference), fractions.x)?;
                let (surface, probability) = self.sample_point(choice, Some(point))?;
                let mut light = self.light_from(textures, choice, &surface, probability, point)?;
                // The second margin clears a surface that the light lies on.
                light.position = Some(surface.origin_for(-light.direction, 2.0 * surface.margin));
                (emitter, placement) = (choice.emitter, choice.placement);
                cosine = surface.geometric_normal.dot(light.direction);
                (light, Origin::Surface, probability / choice.probability)
            }
            _ => return None,
        };
        let start = light.position.or_else(|| entrance(scene, point, light.direction))?;
        let (ray, power) = (Ray::new(start, -light.direction), light.weight * self.resolve(light.deferred));
        let emitter = if light.pdf > 0.0 { emitter } else { NONE };
        let emission = Emission { ray, power, origin };
        Some((
            Departure { emission, emitter, placement, density, cosine, is_nearby: light.position.is_some() },
            Arrival::new(point, light.direction, light.position),
        ))
    }

    /// The density by solid angle with which [`Self::sample_incident`] finds the light of `departure` from `point`, which
    /// lies on its ray. It is `None` if no ray can hit that light.
    #[inline(always)]
    pub(crate) fn incident_pdf(&self, departure: &Departure, point: ReferencePoint) -> Option<f32> {
        if !departure.can_be_hit() {
            return None;
        }
        if self.kinds.0.environment_map && !departure.is_nearby {
            return Some(self.environment_map.locate(point.lit_side, -departure.emission.ray.direction).1);
        }
        if !self.kinds.0.area() {
            return None;
        }
        let emitter = &self.emitters[departure.emitter as usize];
        let probability = self.choice_probability(emitter, departure.placement, point) * departure.density;
        let distance2 = point.position.distance_squared(departure.emission.ray.origin);
        Some(probability * self.pdf(emitter, point.position, distance2, departure.cosine))
    }
}

/// The point just outside `scene` at which light from infinity enters it on its way through `point`, unless it misses.
#[inline]
fn entrance(scene: Bounds, point: Vec3, to_light: Vec3) -> Option<Vec3> {
    let margin = 1e-3 * scene.min.distance(scene.max) + 1e-5 * scene.magnitude();
    let slowness = Ray::new(point, to_light).inverse_direction();
    let (low, high) = ((scene.min - margin - point) * slowness, (scene.max + margin - point) * slowness);
    let distance = low.max(high).min_element();
    (low.min(high).max_element() < distance).then_some(point + to_light * distance)
}
