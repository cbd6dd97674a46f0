//! Evaluates and samples the sum of the shared lobes, for every [lobe model](super::lobe_model) at once.
//!
//! One lobe is chosen to draw a direction, and the densities of all are then added up. That is one-sample multiple importance
//! sampling (MIS) with the balance heuristic. Directions here are in the lobes' frame.

use glam::{Vec2, Vec3};

use super::Bsdf;
use super::dispatch::{AnyCoat, AnyModel};
use super::flags::{
    BECKMANN, BOUNDED, COAT, COAT_GTR1, COAT_OWN_NORMAL, COAT_SUBMERGED, CORRELATED, GGX, ROUGH, TANGENT_MAP,
    THIN, TILTED, TRANSLUCENT, TRANSMITS,
};
use super::layer::submerged_eta;
use super::lobe_model::{Context, Features};
use super::lobes::{
    BsdfSample, CoatLobe, DiffuseLobe, Evaluation, Lobe, Microfacets, Scattered, SpecularLobe, sample_gtr1,
};

impl<'a> Bsdf<'a> {
    /// What the model with these `features` knows of the point.
    #[inline]
    pub(super) fn context(&self, features: Features<'a>) -> Context<'a> {
        Context {
            to_viewer: self.to_viewer,
            alpha: self.lobes.alpha,
            eta: self.eta,
            is_inside: self.is_inside,
            features,
            tables: &self.materials.tables,
        }
    }

    #[inline]
    fn diffuse_lobe(&self) -> DiffuseLobe<AnyModel<'_>> {
        DiffuseLobe {
            color: AnyModel(self),
            transmits: self.has(TRANSLUCENT),
            transmission_probability: self.lobes.diffuse_transmission_probability,
        }
    }

    #[inline]
    fn specular_lobe(&self) -> SpecularLobe<AnyModel<'_>> {
        SpecularLobe {
            fresnel: AnyModel(self),
            microfacets: self.microfacets(self.lobes.alpha),
            is_rough: self.has(ROUGH),
            transmits: self.has(TRANSMITS),
            is_thin: self.has(THIN),
            eta: self.eta,
        }
    }

    #[inline]
    fn coat_lobe(&self) -> CoatLobe<AnyCoat<'_>> {
        CoatLobe {
            fresnel: AnyCoat(self),
            microfacets: self.microfacets(self.lobes.coat_alpha),
            is_gtr1: self.has(COAT_GTR1),
            has_own_normal: self.has(COAT_OWN_NORMAL),
            normal: self.lobes.coat_normal,
            is_submerged: self.has(COAT_SUBMERGED),
            eta: submerged_eta(self.eta),
        }
    }

    #[inline]
    fn microfacets(&self, alpha: Vec2) -> Microfacets {
        // In a scene with one distribution, this is a constant.
        let beckmann = self.materials.present.0.flags & GGX == 0 || self.has(BECKMANN);
        Microfacets { alpha, beckmann, correlated: self.has(CORRELATED), bounded: self.has(BOUNDED) }
    }

    #[inline]
    pub(super) fn has_coat(&self) -> bool {
        self.has(COAT) && self.lobes.coat_probability > 0.0
    }

    #[inline]
    fn specular_probability(&self) -> f32 {
        let rest = 1.0 - self.lobes.diffuse_probability;
        if self.has_coat() { (rest - self.lobes.coat_probability).max(0.0) } else { rest }
    }

    /// The sum of the lobes that are not delta lobes.
    #[inline]
    pub(super) fn eval_mixture(&self, to_light: Vec3) -> Evaluation {
        let base = self.eval_base(to_light, false);
        if self.has_coat() { base.plus(self.eval_coat(to_light)) } else { base }
    }

    /// Draws a direction, or takes the one that is `given`, and weighs it.
    #[inline]
    pub(super) fn sample_mixture(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let is_coat = self.has_coat() && u >= 1.0 - self.lobes.coat_probability;
        let scattered = if let Some(direction) = given {
            Scattered::unrefracted(direction)
        } else if !self.materials.present.0.has_specular || u < self.lobes.diffuse_probability {
            self.diffuse_lobe().scatter(u, self.lobes.diffuse_probability, uv)
        } else {
            self.scatter_at_facet(u, uv, is_coat)?
        };
        let mut sum = self.eval_base(scattered.direction, scattered.is_delta);
        if self.has_coat() && !scattered.is_delta {
            let coat = self.eval_coat(scattered.direction);
            // A tilted normal can forbid a direction to the lobe that drew it, and not to the other.
            if given.is_none() && (if is_coat { coat.pdf } else { sum.pdf }) == 0.0 {
                return None;
            }
            sum = sum.plus(coat);
        }
        scattered.weigh(sum)
    }

    /// Draws a direction of the specular lobe or of the coat. The two share one copy of the code that samples microfacets.
    #[inline]
    fn scatter_at_facet(&self, u: f32, uv: Vec2, is_coat: bool) -> Option<Scattered> {
        let (specular, coat) = (self.specular_lobe(), self.coat_lobe());
        let (alpha, to_viewer, u_range) = if is_coat {
            (self.lobes.coat_alpha, coat.enter(self.to_viewer), 0.0)
        } else {
            (self.lobes.alpha, self.to_viewer, self.specular_probability())
        };
        let is_delta = !is_coat && !specular.is_rough;
        let normal = if is_delta {
            Vec3::Z
        } else if is_coat && coat.is_gtr1 {
            sample_gtr1(alpha.x, uv)
        } else {
            self.microfacets(alpha).sample(to_viewer, uv)
        };
        let Scattered { direction, eta, .. } =
            specular.scatter(to_viewer, normal, u - self.lobes.diffuse_probability, u_range)?;
        Some(Scattered { direction: if is_coat { coat.leave(direction)? } else { direction }, eta, is_delta })
    }

    /// The sum of the diffuse and specular lobes or, with `is_delta`, the delta lobe that `to_light` lies in.
    #[inline]
    pub(super) fn eval_base(&self, to_light: Vec3, is_delta: bool) -> Evaluation {
        if to_light.z < 0.0 && !self.has(TRANSMITS) {
            return Evaluation::default();
        }
        let present = &self.materials.present.0;
        let mut sum = Evaluation::default();
        if present.has_diffuse && !is_delta {
            let factor = if self.has(TANGENT_MAP) { self.terminator(to_light) } else { 1.0 };
            let diffuse = self.diffuse_lobe().eval_scaled(self.to_viewer, to_light, factor);
            sum = diffuse.chosen_with(self.lobes.diffuse_probability);
        }
        if present.has_specular {
            let specular = self.specular_lobe().eval_direction(self.to_viewer, to_light, is_delta, self.mode);
            sum = sum.plus(specular.chosen_with(self.specular_probability()));
        }
        if self.has(TILTED) { self.shade_tilt(to_light, sum) } else { sum }
    }

    #[inline]
    fn eval_coat(&self, to_light: Vec3) -> Evaluation {
        let coat = self.coat_lobe();
        if coat.has_own_normal && to_light.dot(self.untilted_normal) <= 0.0 {
            return Evaluation::default();
        }
        let own = coat.evaluate(self.to_viewer, to_light, self.mode).chosen_with(self.lobes.coat_probability);
        if self.has(TILTED) && !coat.has_own_normal { self.shade_tilt(to_light, own) } else { own }
    }
}
