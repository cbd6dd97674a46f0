//! Specular reflection and transmission: a microfacet lobe on a rough surface, and a delta lobe on a smooth one.
//!
//! A smooth surface is treated as a single facet, so that both kinds share the code of their Fresnel term.

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use super::microfacet::Facet;
use super::{BsdfSample, Evaluation, Fresnel, Lobe, Microfacets, Scattered, TransportMode, fresnel, reflect};

/// The light that a smooth or rough boundary reflects, and perhaps transmits.
#[derive(Clone, Copy, Debug, Data)]
pub struct SpecularLobe<F> {
    pub(crate) fresnel: F,
    /// Only a rough lobe uses them.
    pub(crate) microfacets: Microfacets,
    pub(crate) is_rough: bool,
    pub(crate) transmits: bool,
    /// Whether light is transmitted into the mirror image of its reflection, and not refracted.
    pub(crate) is_thin: bool,
    /// The index of refraction beyond the surface, over that on the viewer's side.
    pub(crate) eta: f32,
}

impl<F: Fresnel> SpecularLobe<F> {
    /// A lobe that only reflects. Without `microfacets` it is the delta lobe of a mirror.
    #[inline]
    pub fn reflection(fresnel: F, microfacets: Option<Microfacets>) -> Self {
        let (is_rough, microfacets) =
            (microfacets.is_some(), microfacets.unwrap_or(Microfacets::ggx(Vec2::ONE)));
        Self { fresnel, microfacets, is_rough, transmits: false, is_thin: false, eta: 1.0 }
    }

    /// A lobe that reflects and refracts. `eta` is the index of refraction beyond the surface, over that on the viewer's
    /// side.
    #[inline]
    pub fn refraction(fresnel: F, microfacets: Option<Microfacets>, eta: f32) -> Self {
        let eta = if microfacets.is_some() { fresnel::rough_eta(eta) } else { eta };
        Self { transmits: true, eta, ..Self::reflection(fresnel, microfacets) }
    }

    /// A lobe that reflects, and that transmits as a thin sheet does: light is blurred, but not bent.
    #[inline]
    pub fn thin_sheet(fresnel: F, microfacets: Option<Microfacets>) -> Self {
        Self { transmits: true, is_thin: true, ..Self::reflection(fresnel, microfacets) }
    }

    /// Reflects or transmits `to_viewer` at a facet with this `normal`. `u` is uniform from 0 to `u_range`, and a range of 0
    /// always reflects.
    #[inline]
    pub(crate) fn scatter(&self, to_viewer: Vec3, normal: Vec3, u: f32, u_range: f32) -> Option<Scattered> {
        let cos = to_viewer.dot(normal);
        let is_transmitted = self.transmits && u < self.fresnel.transmission_probability(cos) * u_range;
        let reflected = reflect(to_viewer, normal, cos);
        let (direction, eta) = if !is_transmitted {
            (reflected, 1.0)
        } else if self.is_thin {
            (reflected.with_z(-reflected.z), 1.0)
        } else {
            (fresnel::refract(to_viewer, normal, cos, self.eta), self.eta)
        };
        // A steep facet can send light to the wrong side of the surface.
        if (direction.z < 0.0) != is_transmitted {
            return None;
        }
        Some(Scattered { direction, eta, is_delta: !self.is_rough })
    }

    /// Evaluates a direction on a side that the lobe reaches. With `is_delta`, `to_light` is one of the lobe's delta
    /// directions, and the result is the light that goes that way and its probability.
    #[inline]
    pub(crate) fn eval_direction(
        &self,
        to_viewer: Vec3,
        to_light: Vec3,
        is_delta: bool,
        mode: TransportMode,
    ) -> Evaluation {
        let facet = if is_delta {
            Facet { cos: to_viewer.z, pdf: 1.0, shadowing: 1.0 }
        } else if self.is_rough {
            let to_light = if self.is_thin { to_light.with_z(to_light.z.abs()) } else { to_light };
            self.microfacets.between(to_viewer, to_light, self.eta)
        } else {
            Facet::default()
        };
        if facet.pdf > 0.0 {
            let is_transmitted = self.transmits && to_light.z < 0.0;
            let (fraction, transmission) = self.fresnel.fraction_and_probability(facet.cos, to_light);
            let is_scaled = is_transmitted && !self.is_thin && mode == TransportMode::Radiance;
            let scale = if is_scaled { 1.0 / (self.eta * self.eta) } else { 1.0 };
            let reflection = if self.transmits { 1.0 - transmission } else { 1.0 };
            let probability = if is_transmitted { transmission } else { reflection };
            Evaluation {
                value: fraction * (facet.pdf * facet.shadowing * scale),
                pdf: probability * facet.pdf,
            }
        } else {
            Evaluation::default()
        }
    }
}

impl<F: Fresnel> Lobe for SpecularLobe<F> {
    #[inline]
    fn evaluate(&self, to_viewer: Vec3, to_light: Vec3, mode: TransportMode) -> Evaluation {
        if to_light.z < 0.0 && !self.transmits {
            return Evaluation::default();
        }
        self.eval_direction(to_viewer, to_light, false, mode)
    }

    #[inline]
    fn sample(&self, to_viewer: Vec3, u: f32, uv: Vec2, mode: TransportMode) -> Option<BsdfSample> {
        let normal = if self.is_rough { self.microfacets.sample(to_viewer, uv) } else { Vec3::Z };
        let scattered = self.scatter(to_viewer, normal, u, 1.0)?;
        scattered.weigh(self.eval_direction(to_viewer, scattered.direction, scattered.is_delta, mode))
    }
}
