//! The BSDF of any material at one point, in world space.

use glam::{Vec2, Vec3};

use super::Materials;
use super::dispatch::AnyModel;
use super::flags::{BLEND, COAT_OWN_NORMAL, MIRRORED, ROUGH, TANGENT_MAP, THIN, TILTED, TRANSMITS};
use super::lobe_model::Lobes;
use super::lobes::{BsdfSample, Evaluation, TransportMode};
use super::record::State;
use crate::kernels::color::Color;
use crate::kernels::frame::Frame;

/// How one point scatters light towards one viewer. Its methods take and give unit vectors in world space, which point away
/// from the surface.
#[derive(Clone, Copy, Debug)]
pub struct Bsdf<'a> {
    pub(super) materials: &'a Materials,
    /// The record's [flags](super::flags), and those of the maps around it. They are all 0 where the surface is black.
    pub(super) flags: u32,
    /// See [`Record::features`](super::record::Record::features).
    pub(super) features: u32,
    /// What the model keeps of the point.
    pub(super) state: State,
    /// A general model has none of these lobes. It keeps its spread in `diffuse_probability`, which has the same effect on
    /// next-event estimation and on guiding.
    pub(super) lobes: Lobes,
    /// The index of refraction beyond the surface, over that on the viewer's side.
    pub(super) eta: f32,
    /// Whether the viewer is behind a surface that transmits.
    pub(super) is_inside: bool,
    /// The shading frame, whose normal is on the viewer's side unless the surface is black.
    pub(super) frame: Frame,
    /// The direction towards the viewer, in `frame`.
    pub(super) to_viewer: Vec3,
    /// The shading normal before any map tilted it, in `frame`.
    pub(super) untilted_normal: Vec3,
    pub(super) mode: TransportMode,
}

impl Bsdf<'_> {
    /// The same BSDF for a path that carries another quantity. A new BSDF is in [`TransportMode::Radiance`].
    #[inline]
    pub fn with_mode(self, mode: TransportMode) -> Self {
        Self { mode, ..self }
    }

    /// The BSDF times the cosine, for light that comes from `direction`. Delta lobes are left out.
    #[inline]
    pub fn eval(&self, direction: Vec3) -> Color {
        self.evaluate(direction).value
    }

    /// The density, by solid angle, with which [`Self::sample`] gives `direction`.
    #[inline]
    pub fn pdf(&self, direction: Vec3) -> f32 {
        self.evaluate(direction).pdf
    }

    /// Both [`Self::eval`] and [`Self::pdf`], for the price of one.
    #[inline]
    pub fn evaluate(&self, direction: Vec3) -> Evaluation {
        let to_light = self.frame.to_local(direction);
        if self.is_general() { self.eval_general(to_light) } else { self.eval_mixture(to_light) }
    }

    /// Draws a direction from uniform numbers in `[0, 1)`: `u` picks a lobe, and `uv` a direction in it. `None` means that
    /// the path ends.
    #[inline]
    pub fn sample(&self, u: f32, uv: Vec2) -> Option<BsdfSample> {
        self.sample_or_take(u, uv, None)
    }

    /// Does what [`Self::sample`] does, unless a direction is `given`. That direction is then weighted as if it had been
    /// drawn. Lanes that sample the BSDF and lanes that follow a guide thus share one evaluation.
    #[inline]
    pub fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let given = given.map(|direction| self.frame.to_local(direction));
        let sample = if self.is_general() {
            self.sample_general(u, uv, given)?
        } else {
            self.sample_mixture(u, uv, given)?
        };
        Some(BsdfSample { direction: self.frame.to_world(sample.direction), ..sample })
    }

    /// Whether the BSDF in [`TransportMode::Importance`] is exactly the adjoint of that in [`TransportMode::Radiance`].
    ///
    /// It is not for layers that are weighted by the view, under bump and normal maps, or for a material that transmits and
    /// takes both of its sides for the front. Where the surface is black from the viewer's side, the answer is false too.
    #[inline]
    pub fn is_reciprocal(&self) -> bool {
        let model =
            if self.is_general() { self.is_general_reciprocal() } else { AnyModel(self).is_reciprocal() };
        model && !self.has(TILTED) && !(self.has(TRANSMITS) && self.has(MIRRORED))
    }

    /// Whether it has a lobe that is not a delta lobe, so that connecting it to a light or to the camera can help.
    /// The name is that of Mitsuba's flag, which speaks of the function and not of the surface.
    #[inline]
    pub fn is_smooth(&self) -> bool {
        self.lobes.diffuse_probability > 0.0 || self.has(ROUGH) || self.has_coat()
    }

    /// Whether it is one part of a mask or blend, so that another path may find another BSDF at the same point.
    #[inline]
    pub(crate) fn is_part(&self) -> bool {
        self.has(BLEND)
    }

    /// How widely it scatters: from 0 for a mirror to 1 for a matte surface.
    #[inline]
    pub fn spread(&self) -> f32 {
        let Lobes { alpha, diffuse_probability, .. } = self.lobes;
        let specular = if self.has(ROUGH) { (4.0 * alpha.x * alpha.y).min(1.0) } else { 0.0 };
        diffuse_probability + (1.0 - diffuse_probability) * specular
    }

    /// The shading normal, after any map has tilted it.
    #[inline]
    pub fn normal(&self) -> Vec3 {
        self.frame.normal
    }

    /// The axis of the hemisphere from which it takes light, or zero if light can come from outside any such hemisphere.
    #[inline]
    pub fn lit_side(&self) -> Vec3 {
        if self.has(TRANSMITS | COAT_OWN_NORMAL) { Vec3::ZERO } else { self.frame.normal }
    }

    /// Whether the point is a hole in a mask or lies on a null surface, so that every sample goes straight on.
    #[inline]
    pub fn is_hole(&self) -> bool {
        AnyModel(self).is_null()
    }

    /// The fraction of the light from straight behind that comes through unbent, as through thin glass or a hole.
    #[inline]
    pub fn straight_transmittance(&self) -> Color {
        if self.transmits_straight() { self.eval_base(-self.to_viewer, true).value } else { Color::ZERO }
    }

    /// Whether its specular lobe is a delta lobe that transmits light straight on.
    #[inline]
    pub fn transmits_straight(&self) -> bool {
        self.has(TRANSMITS) && !self.has(ROUGH) && (self.has(THIN) || self.eta == 1.0) && !self.is_general()
    }

    /// Whether it is the boundary of a solid that refracts most of the light that it does not reflect.
    #[inline]
    pub fn is_refractive(&self) -> bool {
        let refracts = self.has(TRANSMITS) && !self.has(THIN) && self.eta != 1.0;
        refracts && (self.lobes.diffuse_probability < 0.1 || self.is_general())
    }

    /// Whether it treats `direction` as transmitted, which depends on the shading normal.
    #[inline]
    pub fn is_transmission(&self, direction: Vec3) -> bool {
        self.has(TRANSMITS) && self.frame.normal.dot(direction) < 0.0
    }

    /// An estimate, from 0 to 1, of the fraction of the light that is scattered at all. It is the albedo AOV.
    #[inline]
    pub fn albedo(&self) -> Color {
        (if self.is_general() { self.general_albedo() } else { AnyModel(self).albedo() }).saturate()
    }

    /// The colour of an unlit material, which only the camera sees. It is black for all others.
    #[inline]
    pub fn glow(&self) -> Color {
        AnyModel(self).unlit_color()
    }

    /// Whether any of these flags is set. In a shader that is false at no cost if no material has them.
    #[inline]
    pub(super) fn has(&self, any_of: u32) -> bool {
        self.materials.has(self.flags, any_of)
    }

    /// Stops light from leaking through a surface whose normal a map has tilted, and applies the [terminator's
    /// shadowing](Self::terminator). Under a map in glTF's tangent space only diffuse light is shadowed, as in Cycles, and
    /// the caller has done that.
    #[inline]
    pub(super) fn shade_tilt(&self, to_light: Vec3, unshaded: Evaluation) -> Evaluation {
        if to_light.dot(self.untilted_normal) * to_light.z <= 0.0 {
            Evaluation::default()
        } else if self.has(TANGENT_MAP) {
            unshaded
        } else {
            Evaluation { value: unshaded.value * self.terminator(to_light), pdf: unshaded.pdf }
        }
    }

    /// The factor that softens the shadow terminator of a tilted normal (Conty Estevez et al., "A Microfacet-Based Shadowing
    /// Function to Solve the Bump Terminator Problem", 2019).
    #[inline]
    pub(super) fn terminator(&self, to_light: Vec3) -> f32 {
        let normal = self.untilted_normal;
        let cos = to_light.dot(normal).abs();
        let alpha2 = (0.125 * normal.truncate().length_squared() / (normal.z * normal.z)).min(1.0);
        2.0 * cos / (cos + (cos * cos + alpha2 * (1.0 - cos * cos)).sqrt()).max(1e-20)
    }
}
