//! Scattering at one point: the code that all models share.

use std::f32::consts::FRAC_1_PI;

use glam::{Vec2, Vec3};

use super::microfacet::{Facet, Microfacets};
use super::record::{BECKMANN, FIRST_MODEL, GGX, ROUGH, Record, TILTED, TRANSMITS};
use super::{Materials, Model, Parameters, Visitor, fresnel, visit_models};
use crate::kernels::frame::Frame;
use crate::kernels::warp;

/// How one point scatters light towards one viewer. Its methods take and give unit vectors in world
/// space, which point away from the surface.
#[derive(Clone, Copy, Debug)]
pub struct Bsdf<'a> {
    materials: &'a Materials,
    /// No flag is set where the surface is black.
    flags: u32,
    parameters: Parameters,
    frame: Frame,
    /// In `frame`, with a positive z unless the surface is black.
    to_viewer: Vec3,
    /// In `frame`: the shading normal before any map tilted it.
    level_normal: Vec3,
    diffuse_chance: f32,
}

/// A [`Bsdf`] for one direction of the light, without its delta lobes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evaluation {
    /// The BSDF times the cosine at the light.
    pub value: Vec3,
    /// The density, by solid angle, with which [`Bsdf::sample`] gives that direction.
    pub pdf: f32,
}

/// A direction drawn from a [`Bsdf`].
#[derive(Clone, Copy, Debug)]
pub struct BsdfSample {
    /// Where the path goes on.
    pub direction: Vec3,
    /// The BSDF times the cosine, over `pdf`. Refraction scales it by `1 / eta²`, as it does radiance.
    pub weight: Vec3,
    /// The density by solid angle, or the probability of a delta lobe.
    pub pdf: f32,
    /// The index of refraction where the path goes on, over that on the viewer's side.
    pub eta: f32,
    /// Whether the direction is one that [`Bsdf::evaluate`] knows nothing of.
    pub delta: bool,
}

impl<'a> Bsdf<'a> {
    #[inline]
    pub(super) fn new(
        materials: &'a Materials,
        record: &Record,
        frame: Frame,
        level_normal: Vec3,
        to_viewer: Vec3,
    ) -> Self {
        let to_viewer = frame.to_local(to_viewer);
        let mut begin = Begin {
            bsdf: Self {
                materials,
                flags: if to_viewer.z > 0.0 { record.flags } else { 0 },
                parameters: record.parameters,
                frame,
                to_viewer,
                level_normal: frame.to_local(level_normal),
                diffuse_chance: 0.0,
            },
        };
        visit_models(&mut begin);
        begin.bsdf
    }

    /// Whether [`evaluate`](Self::evaluate) can be other than black, so that sampling lights can help.
    #[inline]
    pub fn is_smooth(&self) -> bool {
        self.diffuse_chance > 0.0 || self.has(ROUGH)
    }

    /// The scattering of light that comes from `direction`.
    #[inline]
    pub fn evaluate(&self, direction: Vec3) -> Evaluation {
        self.respond(self.frame.to_local(direction), false)
    }

    /// Draws a direction from uniform numbers in `[0, 1)`: `u` picks a lobe and `uv` a direction in it.
    /// `None` means that the path ends.
    #[inline]
    pub fn sample(&self, u: f32, uv: Vec2) -> Option<BsdfSample> {
        let (mut eta, mut delta) = (1.0, false);
        let to_light = if u < self.diffuse_chance {
            warp::cosine_hemisphere(uv)
        } else {
            if self.flags == 0 {
                return None;
            }
            delta = !self.has(ROUGH);
            let normal = if delta { Vec3::Z } else { self.microfacets().sample(self.to_viewer, uv) };
            let cos = self.to_viewer.dot(normal);
            let mut transmission = Transmission { bsdf: self, cos, chance: 0.0 };
            visit_models(&mut transmission);
            let transmitted = u - self.diffuse_chance < transmission.chance * (1.0 - self.diffuse_chance);
            let to_light = if transmitted {
                eta = self.parameters.eta;
                fresnel::refract(self.to_viewer, normal, cos, eta)
            } else {
                normal * (2.0 * cos) - self.to_viewer
            };
            // A steep facet can send light to the wrong side of the surface.
            if (to_light.z < 0.0) != transmitted {
                return None;
            }
            to_light
        };
        let Evaluation { value, pdf } = self.respond(to_light, delta);
        // The least density is far above those whose reciprocals overflow.
        if pdf > 1e-20 && value != Vec3::ZERO {
            Some(BsdfSample {
                direction: self.frame.to_world(to_light),
                weight: value * (1.0 / pdf),
                pdf,
                eta,
                delta,
            })
        } else {
            None
        }
    }

    #[inline]
    fn has(&self, any_of: u32) -> bool {
        self.materials.has(self.flags, any_of)
    }

    #[inline]
    fn microfacets(&self) -> Microfacets {
        let beckmann = self.has(BECKMANN) || self.materials.present.0 & GGX == 0;
        Microfacets { alpha: self.parameters.alpha, beckmann }
    }

    /// The delta lobe that `to_light` lies in, or else the sum of the other lobes.
    #[inline]
    fn respond(&self, to_light: Vec3, delta: bool) -> Evaluation {
        let transmitted = to_light.z < 0.0;
        if transmitted && !self.has(TRANSMITS) {
            return Evaluation::default();
        }
        let facet = if delta {
            Facet { cos: self.to_viewer.z, pdf: 1.0, lit: 1.0 }
        } else if self.has(ROUGH) {
            self.microfacets().between(self.to_viewer, to_light, self.parameters.eta)
        } else {
            Facet::default()
        };
        let diffuse_pdf = if delta || transmitted { 0.0 } else { to_light.z * FRAC_1_PI };
        let mut response = Response { bsdf: self, to_light, facet, diffuse_pdf, sum: Evaluation::default() };
        visit_models(&mut response);
        if self.has(TILTED) { self.shade_tilt(to_light, response.sum) } else { response.sum }
    }

    /// Stops light from leaking through a surface whose normal is tilted, and softens the edge of
    /// its shadow (Conty Estevez et al., "A Microfacet-Based Shadowing Function to Solve the Bump
    /// Terminator Problem", 2019).
    #[inline]
    fn shade_tilt(&self, to_light: Vec3, unshaded: Evaluation) -> Evaluation {
        let cos = to_light.dot(self.level_normal);
        if cos * to_light.z <= 0.0 {
            return Evaluation::default();
        }
        let (cos2, upright) = (cos * cos, self.level_normal.z * self.level_normal.z);
        let alpha2 = (0.125 * self.level_normal.truncate().length_squared() / upright).min(1.0);
        let lit = 2.0 * cos.abs() / (cos.abs() + (cos2 + alpha2 * (1.0 - cos2)).sqrt());
        Evaluation { value: unshaded.value * lit, pdf: unshaded.pdf }
    }
}

/// Calls [`Model::begin`].
struct Begin<'a> {
    bsdf: Bsdf<'a>,
}

impl Visitor for Begin<'_> {
    #[inline]
    fn visit<M: Model>(&mut self, number: u32) {
        let bsdf = &mut self.bsdf;
        if bsdf.has(FIRST_MODEL << number) {
            bsdf.diffuse_chance = M::begin(&mut bsdf.parameters, bsdf.to_viewer, &bsdf.materials.tables);
        }
    }
}

/// Calls [`Model::transmission_chance`].
struct Transmission<'a> {
    bsdf: &'a Bsdf<'a>,
    cos: f32,
    chance: f32,
}

impl Visitor for Transmission<'_> {
    #[inline]
    fn visit<M: Model>(&mut self, number: u32) {
        if M::TRANSMITS && self.bsdf.has(FIRST_MODEL << number) {
            self.chance = M::transmission_chance(&self.bsdf.parameters, self.cos);
        }
    }
}

/// Adds up the model's lobes.
struct Response<'a> {
    bsdf: &'a Bsdf<'a>,
    to_light: Vec3,
    facet: Facet,
    diffuse_pdf: f32,
    sum: Evaluation,
}

impl Visitor for Response<'_> {
    #[inline]
    fn visit<M: Model>(&mut self, number: u32) {
        let bsdf = self.bsdf;
        if !bsdf.has(FIRST_MODEL << number) {
            return;
        }
        let parameters = &bsdf.parameters;
        let diffuse = M::diffuse(parameters, bsdf.to_viewer, self.to_light, &bsdf.materials.tables);
        self.sum =
            Evaluation { value: diffuse * self.diffuse_pdf, pdf: bsdf.diffuse_chance * self.diffuse_pdf };
        if self.facet.pdf > 0.0 {
            let Facet { cos, pdf, lit } = self.facet;
            let transmitted = M::TRANSMITS && self.to_light.z < 0.0;
            let through = M::transmission_chance(parameters, cos);
            let (chance, radiance_scale) = if transmitted {
                (through, 1.0 / (parameters.eta * parameters.eta))
            } else {
                (1.0 - through, 1.0)
            };
            self.sum.value += M::specular(parameters, cos, transmitted) * (pdf * lit * radiance_scale);
            self.sum.pdf += (1.0 - bsdf.diffuse_chance) * chance * pdf;
        }
    }
}
