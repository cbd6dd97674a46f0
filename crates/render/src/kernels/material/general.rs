//! General models: those with an `eval`, a `pdf` and a `sample` of their own.
//!
//! Another crate's materials are of this kind, and so is a built-in one that the shared lobes cannot express. They are trait
//! objects in a list, whose concrete types are compiled into a shader. A scene with none pays nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Linkable};
use raywarp_scene::MaterialId;

use super::flags::{self, TANGENT_MAP, TILTED, TRANSMITS};
use super::lobes::{BsdfSample, Evaluation, TransportMode};
use super::models::LOBE_MODELS;
use super::record::State;
use super::{Bsdf, Rgb};
use crate::kernels::KERNELS;
use crate::kernels::color::Color;
use crate::kernels::frame::Frame;
use crate::kernels::surface::Surface;
use crate::kernels::texture::Textures;

/// The model number that all general models share. The record's `features` tell them apart.
pub const GENERAL: usize = LOBE_MODELS;

/// A BSDF model of any kind. [`Renderer::replace_material`](crate::Renderer::replace_material) puts one into a scene, and
/// `docs/extending.md` is the guide to writing one.
///
/// Directions are unit vectors that point away from the surface, in the frame of the [`ShadingPoint`]. Its z axis is the
/// shading normal on the viewer's side, so `to_viewer.z` is positive, and light with a negative z is transmitted.
pub trait Model: Linkable {
    /// What the model keeps of a point, such as the values of its textures or a ready [`Lobe`](super::lobes::Lobe). It has
    /// at most 32 words.
    type Inputs: Data;

    /// Reads textures and the surface. This runs once at each point.
    fn inputs(&self, point: &ShadingPoint) -> Self::Inputs;

    /// The BSDF times the absolute cosine at the light, without any delta lobes.
    fn eval(&self, inputs: &Self::Inputs, to_viewer: Vec3, to_light: Vec3, mode: TransportMode) -> Color;

    /// The density, by solid angle, with which [`Self::sample`] gives `to_light`, without any delta lobes.
    fn pdf(&self, inputs: &Self::Inputs, to_viewer: Vec3, to_light: Vec3) -> f32;

    /// Draws a direction from uniform numbers in `[0, 1)`: `u` makes any discrete choice, and `uv` picks the direction.
    /// `None` means that the light is absorbed.
    fn sample(
        &self,
        inputs: &Self::Inputs,
        to_viewer: Vec3,
        u: f32,
        uv: Vec2,
        mode: TransportMode,
    ) -> Option<BsdfSample>;

    /// On the host: what the renderer must know of the model before it compiles its kernels.
    fn properties(&self) -> Properties {
        Properties::default()
    }

    /// How widely the model scatters, from 0 for a mirror to 1 for a matte surface. Path guiding aims fewer rays from a
    /// narrow lobe. At 0 there is no next-event estimation, so return 0 only if every lobe is a delta lobe.
    #[inline]
    fn spread(&self, _inputs: &Self::Inputs) -> f32 {
        1.0
    }

    /// Roughly the fraction of the light that is scattered at all, for the albedo AOV. The default takes four fixed samples.
    #[inline]
    fn albedo(&self, inputs: &Self::Inputs, to_viewer: Vec3) -> Color {
        let mut sum = Color::ZERO;
        for index in 0..4_u32 {
            let u = (index as f32 + 0.5) / 4.0;
            let uv = Vec2::new((index & 1) as f32, (index >> 1) as f32) * 0.5 + 0.25;
            if let Some(sample) = self.sample(inputs, to_viewer, u, uv, TransportMode::Importance) {
                sum += sample.weight;
            }
        }
        sum * 0.25
    }
}

/// What the renderer must know of a [`Model`] beforehand. The default suits any opaque model that is black from behind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Properties {
    /// What the model does on the back of the surface.
    pub sides: Sides,
    /// Whether the model in [`TransportMode::Importance`] is exactly the adjoint of that in [`TransportMode::Radiance`]. If
    /// not, paths from the lights evaluate the latter with the directions swapped, which is slower.
    pub is_reciprocal: bool,
    /// Whether the model does not care where the x axis of its frame points, which saves computing the surface's tangent.
    pub is_isotropic: bool,
}

/// What a [`Model`] does on the back of the surface.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sides {
    /// The model only reflects, and is black from behind.
    #[default]
    Front,
    /// The model only reflects, and the back is shaded as the front is.
    Both,
    /// The model reflects and transmits, from either side.
    Transmitting {
        /// The index of refraction behind the surface, over that in front of it. It is 1 for a thin sheet.
        eta: f32,
    },
}

/// The point at which a [`Model`] reads its inputs.
#[derive(Clone, Copy, Debug)]
pub struct ShadingPoint<'a> {
    /// The position, the normals, the texture coordinates and the mesh's attributes, in world space.
    pub surface: &'a Surface,
    /// The frame of the model's directions, after any bump or normal map. Unless the model is
    /// [isotropic](Properties::is_isotropic), the x axis follows the mesh's tangent if there is one, and otherwise ∂p/∂u.
    pub frame: Frame,
    /// The direction towards the viewer, in that frame.
    pub to_viewer: Vec3,
    /// For a model that [transmits](Sides::Transmitting), the index of refraction beyond the surface over that on the
    /// viewer's side. It takes account of any solid around this one.
    pub eta: f32,
    /// Whether the viewer is behind a surface that transmits.
    pub is_inside: bool,
    /// The index of the scene's material that the model stands in for. A model that replaces many can look up a `Table` by it.
    pub material: u32,
    pub(super) textures: &'a Textures,
}

impl ShadingPoint<'_> {
    /// The value of the scene's texture with this index.
    #[inline]
    pub fn texture(&self, texture: u32) -> Rgb {
        Rgb(self.textures.on_surface(texture, self.surface).color)
    }

    /// The colour that a stored value has at this point.
    #[inline]
    pub fn color(&self, rgb: Rgb) -> Color {
        rgb.to_color()
    }
}

/// A [`Model`] whose inputs lie in the shared registers, so that it can be a trait object.
pub trait DynModel: Linkable {
    /// The model's inputs, and its spread.
    fn instantiate(&self, point: &ShadingPoint) -> (State, f32);
    fn evaluate(&self, state: State, to_viewer: Vec3, to_light: Vec3, mode: TransportMode) -> Evaluation;
    fn sample(
        &self,
        state: State,
        to_viewer: Vec3,
        u: f32,
        uv: Vec2,
        mode: TransportMode,
    ) -> Option<BsdfSample>;
    fn albedo(&self, state: State, to_viewer: Vec3) -> Color;
    fn is_reciprocal(&self) -> bool;
}

#[derive(Bindings, Linkable)]
struct Erased<M> {
    model: M,
    is_reciprocal: bool,
}

impl<M: Model> DynModel for Erased<M> {
    fn instantiate(&self, point: &ShadingPoint) -> (State, f32) {
        let inputs = self.model.inputs(point);
        (State::new(inputs), self.model.spread(&inputs).clamp(0.0, 1.0))
    }

    fn evaluate(&self, state: State, to_viewer: Vec3, to_light: Vec3, mode: TransportMode) -> Evaluation {
        let inputs = state.get::<M::Inputs>();
        let value = self.model.eval(&inputs, to_viewer, to_light, mode);
        Evaluation { value, pdf: self.model.pdf(&inputs, to_viewer, to_light) }
    }

    fn sample(
        &self,
        state: State,
        to_viewer: Vec3,
        u: f32,
        uv: Vec2,
        mode: TransportMode,
    ) -> Option<BsdfSample> {
        self.model.sample(&state.get::<M::Inputs>(), to_viewer, u, uv, mode)
    }

    fn albedo(&self, state: State, to_viewer: Vec3) -> Color {
        self.model.albedo(&state.get::<M::Inputs>(), to_viewer)
    }

    fn is_reciprocal(&self) -> bool {
        self.is_reciprocal
    }
}

/// On the host: a general model, and the scene's materials that it stands in for.
#[derive(Clone)]
pub struct Replacement {
    pub(super) model: Arc<dyn DynModel>,
    pub(crate) properties: Properties,
    pub(crate) materials: BTreeSet<MaterialId>,
}

impl Replacement {
    /// Puts `model` in the place of each of `materials`.
    pub fn new(materials: impl IntoIterator<Item = MaterialId>, model: impl Model + 'static) -> Self {
        let properties = model.properties();
        Self {
            model: Arc::new(Erased { model, is_reciprocal: properties.is_reciprocal }),
            properties,
            materials: BTreeSet::from_iter(materials),
        }
    }
}

impl Bsdf<'_> {
    /// Whether the material has a general model. In a shader for a scene with none, this is a constant.
    #[inline]
    pub(super) fn is_general(&self) -> bool {
        !self.materials.general.is_empty() && flags::is_model(self.flags, GENERAL)
    }

    /// The inputs of the general model at this point, and its spread.
    #[inline]
    pub(super) fn instantiate_general(
        &self,
        textures: &Textures,
        material: u32,
        surface: &Surface,
    ) -> (State, f32) {
        let Self { frame, to_viewer, eta, is_inside, .. } = *self;
        let point = ShadingPoint { surface, frame, to_viewer, eta, is_inside, material, textures };
        let instance = self.materials.general.with(self.features as usize, |model| model.instantiate(&point));
        instance.unwrap_or((self.state, 0.0))
    }

    #[inline]
    pub(super) fn eval_general(&self, to_light: Vec3) -> Evaluation {
        let own = self.materials.general.with(self.features as usize, |model| {
            model.evaluate(self.state, self.to_viewer, to_light, self.mode)
        });
        self.restrict(to_light, own.unwrap_or_default(), false)
    }

    #[inline]
    pub(super) fn sample_general(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        if let Some(direction) = given {
            let Evaluation { value, pdf } = self.eval_general(direction);
            return BsdfSample::new(direction, value, pdf);
        }
        let general = &self.materials.general;
        let sample = general.with(self.features as usize, |model| {
            model.sample(self.state, self.to_viewer, u, uv, self.mode)
        })??;
        let own = Evaluation { value: sample.weight, pdf: sample.pdf };
        let Evaluation { value: weight, pdf } = self.restrict(sample.direction, own, sample.delta);
        (pdf > 0.0 && !weight.is_zero()).then_some(BsdfSample { weight, ..sample })
    }

    /// Takes away the light that the material's sides or a tilted normal forbid. The model has no separate diffuse lobe, so
    /// its spread decides how much a map in glTF's tangent space shadows it.
    #[inline]
    fn restrict(&self, to_light: Vec3, own: Evaluation, is_delta: bool) -> Evaluation {
        if to_light.z < 0.0 && !self.has(TRANSMITS) {
            return Evaluation::default();
        }
        let mut value = own.value;
        if self.has(TANGENT_MAP) && !is_delta {
            value *= 1.0 + (self.terminator(to_light) - 1.0) * self.lobes.diffuse_probability;
        }
        let unshaded = Evaluation { value, pdf: own.pdf };
        if self.has(TILTED) { self.shade_tilt(to_light, unshaded) } else { unshaded }
    }

    #[inline]
    pub(super) fn general_albedo(&self) -> Color {
        let general = &self.materials.general;
        general
            .with(self.features as usize, |model| model.albedo(self.state, self.to_viewer))
            .unwrap_or_default()
    }

    #[inline]
    pub(super) fn is_general_reciprocal(&self) -> bool {
        self.materials.general.with(self.features as usize, |model| model.is_reciprocal()).unwrap_or(false)
    }
}
