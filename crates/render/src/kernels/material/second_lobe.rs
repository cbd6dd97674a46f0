//! The second specular lobe: a clear coat, or a metal under a coat. It reflects, and is never smooth.
//!
//! It may have a space of its own, turned to another normal or refracted, in which it is an ordinary lobe.

use std::f32::consts::FRAC_1_PI;

use glam::{Vec2, Vec3};

use super::Parameters;
use super::microfacet::{Facet, Microfacets};
use super::record::{BERRY, SECOND_UNTILTED, SUBMERGED};
use crate::kernels::frame::Frame;
use crate::kernels::warp;

#[derive(Clone, Copy, Debug, Default)]
pub struct SecondLobe {
    /// The chance of sampling it, which is 0 only if it is black.
    pub chance: f32,
    pub alpha: Vec2,
    /// Its own normal, if it is `SECOND_UNTILTED`.
    pub normal: Vec3,
}

/// The index of refraction over a submerged lobe. One below 1 would hide the lobe from some views.
#[inline]
pub fn cover(eta: f32) -> f32 {
    eta.max(1.0)
}

/// The direction above the surface whose part along it is `factor` times that of `direction`, or else
/// one on the horizon.
#[inline]
pub fn bend(direction: Vec3, factor: f32) -> Vec3 {
    let cos2 = 1.0 - factor * factor + (factor * direction.z) * (factor * direction.z);
    (direction.truncate() * factor).extend(cos2.max(0.0).sqrt().copysign(direction.z))
}

/// A direction in the lobe's space.
#[inline]
pub fn enter(parameters: &Parameters, direction: Vec3) -> Vec3 {
    if parameters.uses(SECOND_UNTILTED) {
        Frame::around(parameters.second.normal).to_local(direction)
    } else if parameters.uses(SUBMERGED) {
        bend(direction, 1.0 / cover(parameters.eta))
    } else {
        direction
    }
}

/// Undoes [`enter`], unless the direction is trapped under the boundary.
#[inline]
pub fn leave(parameters: &Parameters, direction: Vec3) -> Option<Vec3> {
    if parameters.uses(SECOND_UNTILTED) {
        Some(Frame::around(parameters.second.normal).to_world(direction))
    } else if parameters.uses(SUBMERGED) {
        Some(bend(direction, cover(parameters.eta))).filter(|outside| outside.z > 0.0)
    } else {
        Some(direction)
    }
}

/// The lobe's facets that reflect `to_viewer` into `to_light`, neither of which is in its space yet.
#[inline]
pub fn between(parameters: &Parameters, facets: Microfacets, to_viewer: Vec3, to_light: Vec3) -> Facet {
    let (viewer, light) = (enter(parameters, to_viewer), enter(parameters, to_light));
    if light.z <= 0.0 || viewer.z <= 0.0 {
        return Facet::default();
    }
    if parameters.uses(BERRY) {
        return berry_between(facets.alpha.x, viewer, light);
    }
    let mut facet = facets.between(viewer, light, 1.0);
    if parameters.uses(SUBMERGED) {
        let eta = cover(parameters.eta);
        facet.pdf *= to_light.z / (eta * eta * light.z);
    }
    facet
}

/// A normal of Berry's distribution, in proportion to its area seen from above (Burley, "Physically-Based
/// Shading at Disney", 2012, where it is GTR1). `alpha` is below 1.
#[inline]
pub fn sample_berry(alpha: f32, uv: Vec2) -> Vec3 {
    let alpha2 = alpha * alpha;
    let sin2 = ((alpha2.powf(1.0 - uv.y) - alpha2) / (1.0 - alpha2)).clamp(0.0, 1.0);
    (warp::circle(uv.x) * sin2.sqrt()).extend((1.0 - sin2).sqrt())
}

/// `lit` is what makes the lobe Mitsuba's clear coat. That has the shadowing of GGX at a roughness of
/// 0.25, and lacks the usual division by four times both cosines.
#[inline]
fn berry_between(alpha: f32, to_viewer: Vec3, to_light: Vec3) -> Facet {
    let Some(normal) = (to_viewer + to_light).try_normalize() else { return Facet::default() };
    let (alpha2, cos) = (alpha * alpha, to_viewer.dot(normal).max(1e-6));
    let width = normal.truncate().length_squared() + alpha2 * normal.z * normal.z;
    let density = (alpha2 - 1.0) * FRAC_1_PI / (alpha2.ln() * width);
    let shadows = Microfacets::ggx(0.25, false);
    let lit = shadows.lit(to_viewer, to_light) * shadows.lit(to_light, to_viewer);
    Facet { cos, pdf: density * normal.z / (4.0 * cos), lit: lit * 4.0 * cos * to_light.z / normal.z }
}
