//! The rough reflection of a layer: a clear coat, or a metal under a coat.
//!
//! The lobe may have a space of its own, which is turned to another normal or refracted. In that space it is an ordinary
//! microfacet reflection.

use std::f32::consts::FRAC_1_PI;

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use super::microfacet::Facet;
use super::{BsdfSample, Evaluation, Fresnel, Lobe, Microfacets, Scattered, TransportMode, reflect};
use crate::kernels::frame::Frame;
use crate::kernels::warp;

/// A rough reflection that lies over or under the other lobes of a material.
#[derive(Clone, Copy, Debug, Data)]
pub struct CoatLobe<F> {
    pub(crate) fresnel: F,
    pub(crate) microfacets: Microfacets,
    /// Whether the facets have the GTR1 distribution, with the roughness of `microfacets`.
    pub(crate) is_gtr1: bool,
    /// Whether the lobe lies around `normal`, and not around the z axis.
    pub(crate) has_own_normal: bool,
    pub(crate) normal: Vec3,
    /// Whether the lobe lies under a smooth boundary whose relative index of refraction is `eta`.
    pub(crate) is_submerged: bool,
    pub(crate) eta: f32,
}

impl<F: Fresnel> CoatLobe<F> {
    #[inline]
    fn plain(fresnel: F, microfacets: Microfacets) -> Self {
        let (is_gtr1, has_own_normal, is_submerged) = (false, false, false);
        Self { fresnel, microfacets, is_gtr1, has_own_normal, normal: Vec3::Z, is_submerged, eta: 1.0 }
    }

    /// The clear coat of the Disney BSDF, as Mitsuba has it. `alpha` is below 1.
    #[inline]
    pub fn disney(fresnel: F, alpha: f32) -> Self {
        Self { is_gtr1: true, ..Self::plain(fresnel, Microfacets::ggx(Vec2::splat(alpha))) }
    }

    /// A reflection around a unit `normal` of its own.
    #[inline]
    pub fn with_normal(fresnel: F, microfacets: Microfacets, normal: Vec3) -> Self {
        Self { has_own_normal: true, normal, ..Self::plain(fresnel, microfacets) }
    }

    /// A reflection that is seen through a smooth boundary, whose relative index of refraction `eta` is at least 1. The
    /// boundary bends the light. What it reflects or traps is for `fresnel` to take away.
    #[inline]
    pub fn submerged(fresnel: F, microfacets: Microfacets, eta: f32) -> Self {
        Self { is_submerged: true, eta, ..Self::plain(fresnel, microfacets) }
    }

    /// Takes a direction into the lobe's space.
    #[inline]
    pub(crate) fn enter(&self, direction: Vec3) -> Vec3 {
        if self.has_own_normal {
            Frame::around(self.normal).to_local(direction)
        } else if self.is_submerged {
            bend(direction, 1.0 / self.eta)
        } else {
            direction
        }
    }

    /// Takes a direction out of the lobe's space, unless total internal reflection traps it there.
    #[inline]
    pub(crate) fn leave(&self, direction: Vec3) -> Option<Vec3> {
        if self.has_own_normal {
            Some(Frame::around(self.normal).to_world(direction))
        } else if self.is_submerged {
            Some(bend(direction, self.eta)).filter(|outside| outside.z > 0.0)
        } else {
            Some(direction)
        }
    }

    /// The facets that reflect `to_viewer` into `to_light`, neither of which is in the lobe's space yet.
    #[inline]
    fn facet_between(&self, to_viewer: Vec3, to_light: Vec3) -> Facet {
        let (viewer, light) = (self.enter(to_viewer), self.enter(to_light));
        if light.z <= 0.0 || viewer.z <= 0.0 {
            return Facet::default();
        }
        if self.is_gtr1 {
            return gtr1_between(self.microfacets.alpha.x, viewer, light);
        }
        let mut facet = self.microfacets.between(viewer, light, 1.0);
        if self.is_submerged {
            facet.pdf *= to_light.z / (self.eta * self.eta * light.z);
        }
        facet
    }
}

impl<F: Fresnel> Lobe for CoatLobe<F> {
    #[inline]
    fn evaluate(&self, to_viewer: Vec3, to_light: Vec3, _mode: TransportMode) -> Evaluation {
        let Facet { cos, pdf, shadowing } = self.facet_between(to_viewer, to_light);
        if pdf == 0.0 {
            return Evaluation::default();
        }
        Evaluation { value: self.fresnel.fraction(cos, to_light) * (pdf * shadowing), pdf }
    }

    #[inline]
    fn sample(&self, to_viewer: Vec3, _u: f32, uv: Vec2, mode: TransportMode) -> Option<BsdfSample> {
        let viewer = self.enter(to_viewer);
        let normal = if self.is_gtr1 {
            sample_gtr1(self.microfacets.alpha.x, uv)
        } else {
            self.microfacets.sample(viewer, uv)
        };
        let to_light = self.leave(reflect(viewer, normal, viewer.dot(normal)))?;
        Scattered::unrefracted(to_light).weigh(self.evaluate(to_viewer, to_light, mode))
    }
}

/// Snell's law: the direction whose part along the surface is `factor` times that of `direction`, on the same side. If there
/// is none, the result is on the horizon.
#[inline]
pub fn bend(direction: Vec3, factor: f32) -> Vec3 {
    let cos2 = 1.0 - factor * factor + (factor * direction.z) * (factor * direction.z);
    (direction.truncate() * factor).extend(cos2.max(0.0).sqrt().copysign(direction.z))
}

/// Draws a normal of the GTR1 (Berry) distribution, in proportion to its projected area (Burley, "Physically-Based Shading
/// at Disney", 2012). `alpha` is below 1.
#[inline]
pub fn sample_gtr1(alpha: f32, uv: Vec2) -> Vec3 {
    let alpha2 = alpha * alpha;
    let sin2 = ((alpha2.powf(1.0 - uv.y) - alpha2) / (1.0 - alpha2)).clamp(0.0, 1.0);
    (warp::circle(uv.x) * sin2.sqrt()).extend((1.0 - sin2).sqrt())
}

/// The GTR1 facets between two directions. Their `shadowing` makes the lobe Mitsuba's clear coat, which has the shadowing of
/// GGX at a roughness of 0.25, and lacks the usual division by four times both cosines.
#[inline]
fn gtr1_between(alpha: f32, to_viewer: Vec3, to_light: Vec3) -> Facet {
    let Some(normal) = (to_viewer + to_light).try_normalize() else { return Facet::default() };
    let (alpha2, cos) = (alpha * alpha, to_viewer.dot(normal).max(1e-6));
    let width = normal.truncate().length_squared() + alpha2 * normal.z * normal.z;
    let density = (alpha2 - 1.0) * FRAC_1_PI / (alpha2.ln() * width);
    let ggx = Microfacets::ggx(Vec2::splat(0.25));
    let smith = ggx.shadowing(to_viewer, to_light) * ggx.shadowing(to_light, to_viewer);
    Facet { cos, pdf: density * normal.z / (4.0 * cos), shadowing: smith * 4.0 * cos * to_light.z / normal.z }
}
