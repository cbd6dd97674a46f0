//! Scattering at one point: the code that all models share.

use std::f32::consts::FRAC_1_PI;

use glam::{Vec2, Vec3};

use super::microfacet::{Facet, Microfacets};
use super::record::{
    BECKMANN, BERRY, BOUNDED, CORRELATED, FIRST_MODEL, GGX, ROUGH, SECOND_LOBE, SECOND_UNTILTED, TANGENT_MAP,
    THIN, TILTED, TRANSLUCENT, TRANSMITS,
};
use super::transparency::CLEAR_ALPHA;
use super::{Materials, Model, Parameters, Visitor, fresnel, second_lobe, visit_models};
use crate::kernels::color::Color;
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
    mode: TransportMode,
}

/// The quantity that a path carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransportMode {
    /// The path starts at the camera, and gathers radiance.
    Radiance,
    /// The path starts at a light, and gathers importance. Refraction does not scale that.
    Importance,
}

/// A [`Bsdf`] for one direction of the light, without its delta lobes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evaluation {
    /// The BSDF times the cosine at the light.
    pub value: Color,
    /// The density, by solid angle, with which [`Bsdf::sample`] gives that direction.
    pub pdf: f32,
}

impl Evaluation {
    #[inline]
    fn plus(self, other: Self) -> Self {
        Self { value: self.value + other.value, pdf: self.pdf + other.pdf }
    }
}

/// A direction drawn from a [`Bsdf`].
#[derive(Clone, Copy, Debug)]
pub struct BsdfSample {
    /// Where the path goes on.
    pub direction: Vec3,
    /// The BSDF times the cosine, over `pdf`. Refraction scales it by `1 / eta²`, as it does radiance.
    pub weight: Color,
    /// The density by solid angle, or the probability of a delta lobe.
    pub pdf: f32,
    /// The index of refraction where the path goes on, over that on the viewer's side.
    pub eta: f32,
    /// Whether the direction is one that [`Bsdf::eval`] knows nothing of.
    pub delta: bool,
}

impl<'a> Bsdf<'a> {
    #[inline]
    pub(super) fn new(
        materials: &'a Materials,
        flags: u32,
        parameters: Parameters,
        frame: Frame,
        level_normal: Vec3,
        to_viewer: Vec3,
    ) -> Self {
        let to_viewer = frame.to_local(to_viewer);
        let mut begin = Begin {
            bsdf: Self {
                materials,
                flags: if to_viewer.z > 0.0 { flags } else { 0 },
                parameters,
                frame,
                to_viewer,
                level_normal: frame.to_local(level_normal),
                diffuse_chance: 0.0,
                mode: TransportMode::Radiance,
            },
        };
        visit_models(&mut begin);
        let parameters = &begin.bsdf.parameters;
        if materials.has_panes() && parameters.uses(THIN) && parameters.alpha.max_element() <= CLEAR_ALPHA {
            begin.bsdf.flags &= !ROUGH;
        }
        begin.bsdf
    }

    /// The same BSDF for a path that carries another quantity.
    #[inline]
    pub fn with_mode(self, mode: TransportMode) -> Self {
        Self { mode, ..self }
    }

    /// Whether the BSDF in [`TransportMode::Importance`] is exactly the adjoint of that in [`TransportMode::Radiance`].
    #[inline]
    pub fn is_reciprocal(&self) -> bool {
        self.summary().is_reciprocal && !self.has(TILTED)
    }

    /// Whether [`eval`](Self::eval) can be other than black, so that sampling lights can help.
    #[inline]
    pub fn is_smooth(&self) -> bool {
        self.diffuse_chance > 0.0 || self.has(ROUGH) || self.has_second_lobe()
    }

    /// How widely it scatters: from 0 for a mirror to 1 for a matte surface.
    #[inline]
    pub fn breadth(&self) -> f32 {
        let alpha = self.parameters.alpha;
        let specular = if self.has(ROUGH) { (4.0 * alpha.x * alpha.y).min(1.0) } else { 0.0 };
        self.diffuse_chance + (1.0 - self.diffuse_chance) * specular
    }

    /// The shading normal, after any map has tilted it.
    #[inline]
    pub fn normal(&self) -> Vec3 {
        self.frame.normal
    }

    /// The normal on the side from which it takes light, or zero if it takes light from both.
    #[inline]
    pub fn facing(&self) -> Vec3 {
        if self.has(TRANSMITS) || self.parameters.uses(SECOND_UNTILTED) {
            Vec3::ZERO
        } else {
            self.frame.normal
        }
    }

    /// Whether the point is a hole in a mask or lies on a null surface, so that every sample goes straight on.
    #[inline]
    pub fn is_hole(&self) -> bool {
        self.summary().is_hole
    }

    /// The share of the light from straight behind that comes through unbent, as through thin glass or a hole.
    #[inline]
    pub fn clarity(&self) -> Color {
        if self.is_clear() { self.respond(-self.to_viewer, true).value } else { Color::ZERO }
    }

    /// Whether any light that its specular lobe transmits goes straight on.
    #[inline]
    pub fn is_clear(&self) -> bool {
        self.has(TRANSMITS) && !self.has(ROUGH) && (self.parameters.uses(THIN) || self.parameters.eta == 1.0)
    }

    /// Whether it is the boundary of a solid that is more glass than paint.
    #[inline]
    pub fn is_glass(&self) -> bool {
        self.has(TRANSMITS)
            && !self.parameters.uses(THIN)
            && self.parameters.eta != 1.0
            && self.diffuse_chance < 0.1
    }

    /// Whether it takes light along `direction` to come from its far side.
    #[inline]
    pub fn is_beyond(&self, direction: Vec3) -> bool {
        self.has(TRANSMITS) && self.frame.normal.dot(direction) < 0.0
    }

    /// An estimate, from 0 to 1, of the fraction of the light that is scattered at all. It guides denoisers.
    #[inline]
    pub fn albedo(&self) -> Color {
        Color::from_rgb(self.summary().albedo.saturate())
    }

    /// The colour of an unlit material, which only the camera sees. It is black for all others.
    #[inline]
    pub fn glow(&self) -> Color {
        Color::from_rgb(self.summary().glow)
    }

    /// The BSDF times the cosine, for light that comes from `direction`.
    #[inline]
    pub fn eval(&self, direction: Vec3) -> Color {
        self.eval_pdf(direction).value
    }

    /// The density, by solid angle, with which [`Self::sample`] gives `direction`.
    #[inline]
    pub fn pdf(&self, direction: Vec3) -> f32 {
        self.eval_pdf(direction).pdf
    }

    /// Both [`Self::eval`] and [`Self::pdf`], for the price of one.
    #[inline]
    pub fn eval_pdf(&self, direction: Vec3) -> Evaluation {
        let to_light = self.frame.to_local(direction);
        let first = self.respond(to_light, false);
        if self.has_second_lobe() { first.plus(self.respond_second(to_light)) } else { first }
    }

    /// Draws a direction from uniform numbers in `[0, 1)`: `u` picks a lobe and `uv` a direction in it.
    /// `None` means that the path ends.
    #[inline]
    pub fn sample(&self, u: f32, uv: Vec2) -> Option<BsdfSample> {
        self.sample_or_take(u, uv, None)
    }

    /// Likewise, but if a direction is `given`, it stands for one that was drawn.
    #[inline]
    pub fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let second = self.has_second_lobe() && u >= 1.0 - self.parameters.second.chance;
        let (mut eta, mut delta) = (1.0, false);
        let to_light = if let Some(direction) = given {
            self.frame.to_local(direction)
        } else if u < self.diffuse_chance {
            let to_light = warp::cosine_hemisphere(uv);
            let through =
                self.parameters.uses(TRANSLUCENT) && u < self.diffuse_chance * self.parameters.translucency;
            if through { to_light.with_z(-to_light.z) } else { to_light }
        } else {
            if self.flags == 0 {
                return None;
            }
            // Unlike `delta`, this is a constant in a shader with nothing rough.
            let is_flat = !second && !self.has(ROUGH);
            let (to_light, transmitted) = self.sample_facet(u, uv, second, is_flat)?;
            delta = is_flat;
            if transmitted && !self.parameters.uses(THIN) {
                eta = self.parameters.eta;
            }
            to_light
        };
        let mut sum = self.respond(to_light, delta);
        if self.has_second_lobe() && !delta {
            let other = self.respond_second(to_light);
            // A tilt can forbid a direction to the lobe that drew it, and not to the other.
            if given.is_none() && (if second { other.pdf } else { sum.pdf }) == 0.0 {
                return None;
            }
            sum = sum.plus(other);
        }
        let Evaluation { value, pdf } = sum;
        // The least density is far above those whose reciprocals overflow.
        if pdf > 1e-20 && !value.is_zero() {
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

    /// A direction of one of the specular lobes, and whether it is transmitted.
    #[inline]
    fn sample_facet(&self, u: f32, uv: Vec2, second: bool, delta: bool) -> Option<(Vec3, bool)> {
        let parameters = &self.parameters;
        let (alpha, to_viewer) = if second {
            (parameters.second.alpha, second_lobe::enter(parameters, self.to_viewer))
        } else {
            (parameters.alpha, self.to_viewer)
        };
        let normal = if delta {
            Vec3::Z
        } else if second && parameters.uses(BERRY) {
            second_lobe::sample_berry(alpha.x, uv)
        } else {
            self.microfacets(alpha).sample(to_viewer, uv)
        };
        let cos = to_viewer.dot(normal);
        let mut transmission = Transmission { bsdf: self, cos, chance: 0.0 };
        visit_models(&mut transmission);
        let transmitted = !second && u - self.diffuse_chance < transmission.chance * self.specular_chance();
        let reflected = normal * (2.0 * cos) - to_viewer;
        let to_light = if !transmitted {
            reflected
        } else if parameters.uses(THIN) {
            reflected.with_z(-reflected.z)
        } else {
            fresnel::refract(to_viewer, normal, cos, parameters.eta)
        };
        // A steep facet can send light to the wrong side of the surface.
        if (to_light.z < 0.0) != transmitted {
            return None;
        }
        Some((if second { second_lobe::leave(parameters, to_light)? } else { to_light }, transmitted))
    }

    #[inline]
    fn has(&self, any_of: u32) -> bool {
        self.materials.has(self.flags, any_of)
    }

    #[inline]
    fn has_second_lobe(&self) -> bool {
        self.parameters.uses(SECOND_LOBE) && self.parameters.second.chance > 0.0
    }

    /// The chance of sampling the first specular lobe.
    #[inline]
    fn specular_chance(&self) -> f32 {
        let rest = 1.0 - self.diffuse_chance;
        if self.has_second_lobe() { (rest - self.parameters.second.chance).max(0.0) } else { rest }
    }

    #[inline]
    fn microfacets(&self, alpha: Vec2) -> Microfacets {
        let beckmann = self.has(BECKMANN) || self.materials.present.0.flags & GGX == 0;
        Microfacets { alpha, beckmann, correlated: self.has(CORRELATED), bounded: self.has(BOUNDED) }
    }

    /// Callers take one field, and inlining drops the work for the others.
    #[inline(always)]
    fn summary(&self) -> Summary<'_> {
        let mut summary =
            Summary { bsdf: self, is_hole: false, is_reciprocal: true, albedo: Vec3::ZERO, glow: Vec3::ZERO };
        visit_models(&mut summary);
        summary
    }

    /// The delta lobe that `to_light` lies in, or else the sum of the diffuse and first specular lobes.
    #[inline]
    fn respond(&self, to_light: Vec3, delta: bool) -> Evaluation {
        let parameters = &self.parameters;
        let transmitted = to_light.z < 0.0;
        if transmitted && !self.has(TRANSMITS) {
            return Evaluation::default();
        }
        let facet = if delta {
            Facet { cos: self.to_viewer.z, pdf: 1.0, lit: 1.0 }
        } else if self.has(ROUGH) {
            let to_light = if parameters.uses(THIN) { to_light.with_z(to_light.z.abs()) } else { to_light };
            self.microfacets(parameters.alpha).between(self.to_viewer, to_light, parameters.eta)
        } else {
            Facet::default()
        };
        let mut diffuse_pdf = if delta || transmitted { 0.0 } else { to_light.z * FRAC_1_PI };
        let mut diffuse_chance = self.diffuse_chance;
        if parameters.uses(TRANSLUCENT) && !delta {
            diffuse_pdf = to_light.z.abs() * FRAC_1_PI;
            diffuse_chance *=
                if transmitted { parameters.translucency } else { 1.0 - parameters.translucency };
        }
        let sum = Evaluation { value: Color::ZERO, pdf: diffuse_chance * diffuse_pdf };
        let diffuse_weight =
            if self.has(TANGENT_MAP) { diffuse_pdf * self.terminator(to_light) } else { diffuse_pdf };
        let mut response = Response { bsdf: self, to_light, facet, diffuse_weight, sum };
        visit_models(&mut response);
        if self.has(TILTED) { self.shade_tilt(to_light, response.sum) } else { response.sum }
    }

    #[inline]
    fn respond_second(&self, to_light: Vec3) -> Evaluation {
        let (parameters, lobe) = (&self.parameters, self.parameters.second);
        let untilted = parameters.uses(SECOND_UNTILTED);
        let facet = second_lobe::between(parameters, self.microfacets(lobe.alpha), self.to_viewer, to_light);
        if facet.pdf == 0.0 || (untilted && to_light.dot(self.level_normal) <= 0.0) {
            return Evaluation::default();
        }
        let mut second = Second { bsdf: self, cos: facet.cos, to_light, color: Vec3::ZERO };
        visit_models(&mut second);
        let sum = Evaluation {
            value: Color::from_rgb(second.color) * (facet.pdf * facet.lit),
            pdf: lobe.chance * facet.pdf,
        };
        if self.has(TILTED) && !untilted { self.shade_tilt(to_light, sum) } else { sum }
    }

    /// Stops light from leaking through a surface whose normal is tilted, and shadows it. Under a map in
    /// glTF's tangent space only the diffuse lobe is shadowed, as in Cycles, and it already is.
    #[inline]
    fn shade_tilt(&self, to_light: Vec3, unshaded: Evaluation) -> Evaluation {
        if to_light.dot(self.level_normal) * to_light.z <= 0.0 {
            Evaluation::default()
        } else if self.has(TANGENT_MAP) {
            unshaded
        } else {
            Evaluation { value: unshaded.value * self.terminator(to_light), pdf: unshaded.pdf }
        }
    }

    /// Softens the edge of a tilted surface's shadow (Conty Estevez et al., "A Microfacet-Based Shadowing
    /// Function to Solve the Bump Terminator Problem", 2019).
    #[inline]
    fn terminator(&self, to_light: Vec3) -> f32 {
        let cos = to_light.dot(self.level_normal).abs();
        let (cos2, upright) = (cos * cos, self.level_normal.z * self.level_normal.z);
        let alpha2 = (0.125 * self.level_normal.truncate().length_squared() / upright).min(1.0);
        2.0 * cos / (cos + (cos2 + alpha2 * (1.0 - cos2)).sqrt()).max(1e-20)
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
    /// The factor on the diffuse colour.
    diffuse_weight: f32,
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
        self.sum.value = Color::from_rgb(diffuse) * self.diffuse_weight;
        if self.facet.pdf > 0.0 {
            let Facet { cos, pdf, lit } = self.facet;
            let transmitted = M::TRANSMITS && self.to_light.z < 0.0;
            let through = M::transmission_chance(parameters, cos);
            let chance = if transmitted { through } else { 1.0 - through };
            let refracted = transmitted && !parameters.uses(THIN) && bsdf.mode == TransportMode::Radiance;
            let radiance_scale = if refracted { 1.0 / (parameters.eta * parameters.eta) } else { 1.0 };
            let lit = if M::hides(bsdf.to_viewer, self.to_light) { 0.0 } else { lit };
            self.sum.value +=
                Color::from_rgb(M::specular(parameters, cos, transmitted)) * (pdf * lit * radiance_scale);
            self.sum.pdf += bsdf.specular_chance() * chance * pdf;
        }
    }
}

/// Calls [`Model::second`].
struct Second<'a> {
    bsdf: &'a Bsdf<'a>,
    cos: f32,
    to_light: Vec3,
    color: Vec3,
}

impl Visitor for Second<'_> {
    #[inline]
    fn visit<M: Model>(&mut self, number: u32) {
        if self.bsdf.has(FIRST_MODEL << number) {
            self.color = M::second(&self.bsdf.parameters, self.cos, self.to_light);
        }
    }
}

/// What the model says of the point as a whole.
struct Summary<'a> {
    bsdf: &'a Bsdf<'a>,
    is_hole: bool,
    is_reciprocal: bool,
    albedo: Vec3,
    glow: Vec3,
}

impl Visitor for Summary<'_> {
    #[inline(always)]
    fn visit<M: Model>(&mut self, number: u32) {
        let bsdf = self.bsdf;
        if bsdf.has(FIRST_MODEL << number) {
            if M::IS_HOLE {
                self.is_hole = true;
            }
            if !M::IS_RECIPROCAL {
                self.is_reciprocal = false;
            }
            if M::GLOWS {
                self.glow = bsdf.parameters.colors[0];
            }
            self.albedo = M::albedo(&bsdf.parameters, bsdf.to_viewer, &bsdf.materials.tables);
        }
    }
}
