//! Calls the [`LobeModel`] that a material's flags name.
//!
//! Kernels have no generic closures, so each kind of call is a small struct. A shader holds a branch for each model that the
//! scene has and that answers the call.

use std::marker::PhantomData;

use glam::Vec3;
use raywarp_kernel::is_native;

use super::lobe_model::{Axes, Features, LobeModel};
use super::lobes::{DiffuseColor, Fresnel};
use super::models::{Visitor, visit_lobe_models};
use super::record::{Fetched, State};
use super::{Bsdf, Materials, flags};
use crate::kernels::color::Color;
use crate::kernels::surface::Surface;

/// A question that any model can answer.
trait Call {
    type Answer;

    /// Puts the answer of the model `M` in `answer`, or leaves that as it is if `M` has none of its own.
    fn call<M: LobeModel>(&self, features: Features, answer: &mut Self::Answer);
}

struct Dispatch<'a, C: Call> {
    materials: &'a Materials,
    flags: u32,
    features: u32,
    call: C,
    answer: C::Answer,
}

impl<C: Call> Visitor for Dispatch<'_, C> {
    #[inline(always)]
    fn visit<M: LobeModel, const NUMBER: usize>(&mut self) {
        // Without the first test, rustc can turn the chain of comparisons into one jump.
        if is_native() || self.materials.present.0.models[NUMBER].is_used {
            self.try_model::<M, NUMBER>();
        }
    }
}

impl<C: Call> Dispatch<'_, C> {
    #[inline(always)]
    fn try_model<M: LobeModel, const NUMBER: usize>(&mut self) {
        if flags::is_model(self.flags, NUMBER) {
            let of_scene = &self.materials.present.0.models[NUMBER].features;
            self.call.call::<M>(Features { of_material: self.features, of_scene }, &mut self.answer);
        }
    }
}

impl Materials {
    /// The answer of the model that `flags` name, or `default` if it has none or is no lobe model.
    #[inline(always)]
    fn dispatch<C: Call>(&self, flags: u32, features: u32, call: C, default: C::Answer) -> C::Answer {
        let mut dispatch = Dispatch { materials: self, flags, features, call, answer: default };
        visit_lobe_models(&mut dispatch);
        dispatch.answer
    }

    /// See [`LobeModel::orient`].
    #[inline(always)]
    pub(super) fn orient(&self, record: &Fetched, surface: &Surface, axes: Axes) -> Axes {
        self.dispatch(record.flags, record.features, Orient { parameters: &record.parameters, surface }, axes)
    }
}

impl Bsdf<'_> {
    /// Replaces the parameters in the state by what the lobe model [makes of them](LobeModel::new), and sets the lobes.
    #[inline(always)]
    pub(super) fn instantiate_lobe_model(self) -> Self {
        self.materials.dispatch(self.flags, self.features, Instantiate(PhantomData), self)
    }
}

/// The lobe model of a [`Bsdf`], whichever that is. It gives the shared lobes their colours.
#[derive(Clone, Copy)]
pub struct AnyModel<'a>(pub &'a Bsdf<'a>);

impl AnyModel<'_> {
    #[inline(always)]
    fn ask<C: Call>(&self, call: C, default: C::Answer) -> C::Answer {
        self.0.materials.dispatch(self.0.flags, self.0.features, call, default)
    }

    /// See [`LobeModel::albedo`].
    #[inline(always)]
    pub fn albedo(&self) -> Color {
        self.ask(Albedo(self.0), Color::ZERO)
    }

    /// The colour of an [unlit](LobeModel::IS_UNLIT) model, and black for all others.
    #[inline(always)]
    pub fn unlit_color(&self) -> Color {
        self.ask(UnlitColor(self.0), Color::ZERO)
    }

    /// See [`LobeModel::IS_NULL`].
    #[inline(always)]
    pub fn is_null(&self) -> bool {
        self.ask(IsNull, false)
    }

    /// See [`LobeModel::IS_RECIPROCAL`]. It is false where the surface is black.
    #[inline(always)]
    pub fn is_reciprocal(&self) -> bool {
        self.ask(IsReciprocal, false)
    }
}

impl DiffuseColor for AnyModel<'_> {
    #[inline(always)]
    fn color(&self, _to_viewer: Vec3, to_light: Vec3) -> Color {
        self.ask(Diffuse { bsdf: self.0, to_light }, Color::ZERO)
    }
}

/// The Fresnel term of the specular lobe.
impl Fresnel for AnyModel<'_> {
    #[inline(always)]
    fn fraction(&self, cos: f32, to_light: Vec3) -> Color {
        self.fraction_and_probability(cos, to_light).0
    }

    #[inline(always)]
    fn transmission_probability(&self, cos: f32) -> f32 {
        self.ask(TransmissionProbability { bsdf: self.0, cos }, 0.0)
    }

    #[inline(always)]
    fn fraction_and_probability(&self, cos: f32, to_light: Vec3) -> (Color, f32) {
        self.ask(Specular { bsdf: self.0, cos, to_light }, (Color::ZERO, 0.0))
    }
}

/// The Fresnel term of the coat lobe of a [`Bsdf`], whichever its model is.
#[derive(Clone, Copy)]
pub struct AnyCoat<'a>(pub &'a Bsdf<'a>);

impl Fresnel for AnyCoat<'_> {
    #[inline(always)]
    fn fraction(&self, cos: f32, to_light: Vec3) -> Color {
        AnyModel(self.0).ask(Coat { bsdf: self.0, cos, to_light }, Color::ZERO)
    }
}

struct Orient<'a> {
    parameters: &'a State,
    surface: &'a Surface,
}

impl Call for Orient<'_> {
    type Answer = Axes;

    #[inline(always)]
    fn call<M: LobeModel>(&self, features: Features, axes: &mut Axes) {
        M::orient(&self.parameters.get::<M::Parameters>(), features, self.surface, axes);
    }
}

/// Its answer is the whole BSDF, which it changes in place.
struct Instantiate<'a>(PhantomData<Bsdf<'a>>);

impl<'a> Call for Instantiate<'a> {
    type Answer = Bsdf<'a>;

    #[inline(always)]
    fn call<M: LobeModel>(&self, features: Features, bsdf: &mut Bsdf<'a>) {
        let context = bsdf.context(features);
        let model = M::new(bsdf.state.get::<M::Parameters>(), &context, &mut bsdf.lobes);
        bsdf.state.set(model);
    }
}

struct Diffuse<'a> {
    bsdf: &'a Bsdf<'a>,
    to_light: Vec3,
}

impl Call for Diffuse<'_> {
    type Answer = Color;

    #[inline(always)]
    fn call<M: LobeModel>(&self, features: Features, color: &mut Color) {
        if M::HAS_DIFFUSE {
            *color = self.bsdf.state.get::<M>().diffuse(&self.bsdf.context(features), self.to_light);
        }
    }
}

struct Specular<'a> {
    bsdf: &'a Bsdf<'a>,
    cos: f32,
    to_light: Vec3,
}

impl Call for Specular<'_> {
    type Answer = (Color, f32);

    #[inline(always)]
    fn call<M: LobeModel>(&self, features: Features, (fraction, probability): &mut (Color, f32)) {
        let (model, context) = (self.bsdf.state.get::<M>(), self.bsdf.context(features));
        if M::HAS_SPECULAR {
            *fraction = model.specular(&context, self.cos, self.to_light);
        }
        if M::HAS_SPECULAR_TRANSMISSION {
            *probability = model.transmission_probability(&context, self.cos);
        }
    }
}

struct TransmissionProbability<'a> {
    bsdf: &'a Bsdf<'a>,
    cos: f32,
}

impl Call for TransmissionProbability<'_> {
    type Answer = f32;

    #[inline(always)]
    fn call<M: LobeModel>(&self, features: Features, probability: &mut f32) {
        if M::HAS_SPECULAR_TRANSMISSION {
            let model = self.bsdf.state.get::<M>();
            *probability = model.transmission_probability(&self.bsdf.context(features), self.cos);
        }
    }
}

struct Coat<'a> {
    bsdf: &'a Bsdf<'a>,
    cos: f32,
    to_light: Vec3,
}

impl Call for Coat<'_> {
    type Answer = Color;

    #[inline(always)]
    fn call<M: LobeModel>(&self, features: Features, fraction: &mut Color) {
        if M::HAS_COAT {
            *fraction =
                self.bsdf.state.get::<M>().coat(&self.bsdf.context(features), self.cos, self.to_light);
        }
    }
}

struct Albedo<'a>(&'a Bsdf<'a>);

impl Call for Albedo<'_> {
    type Answer = Color;

    #[inline(always)]
    fn call<M: LobeModel>(&self, features: Features, albedo: &mut Color) {
        *albedo = self.0.state.get::<M>().albedo(&self.0.context(features));
    }
}

struct UnlitColor<'a>(&'a Bsdf<'a>);

impl Call for UnlitColor<'_> {
    type Answer = Color;

    #[inline(always)]
    fn call<M: LobeModel>(&self, features: Features, color: &mut Color) {
        if M::IS_UNLIT {
            Albedo(self.0).call::<M>(features, color);
        }
    }
}

struct IsNull;

impl Call for IsNull {
    type Answer = bool;

    #[inline(always)]
    fn call<M: LobeModel>(&self, _features: Features, is_null: &mut bool) {
        if M::IS_NULL {
            *is_null = true;
        }
    }
}

struct IsReciprocal;

impl Call for IsReciprocal {
    type Answer = bool;

    #[inline(always)]
    fn call<M: LobeModel>(&self, _features: Features, is_reciprocal: &mut bool) {
        if M::IS_RECIPROCAL {
            *is_reciprocal = true;
        }
    }
}
