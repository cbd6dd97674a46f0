//! The interface of the built-in models that are made of the shared lobes. They are the fast path.
//!
//! Such a model is the sum of a diffuse lobe, a specular lobe and a coat, any of which it may lack. It says how rough each
//! lobe is, how often to sample it, and what colour it has. The [mixture](super::mixture) does the rest in code that all these
//! models share, so the lanes of a GPU diverge only for a Fresnel term and a few products.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use super::Rgb;
use super::prepare::{Builder, Draft};
use crate::kernels::color::Color;
use crate::kernels::surface::Surface;

/// A model that gives colours to the shared lobes. A value of the type is the model at one point, for one viewer.
///
/// All models keep those values in the same [registers](super::record::State), from the first on. So put the fields that
/// every material needs first, and those of rare features last.
///
/// Directions are in the [lobes' frame](super::lobes). `cos` is the positive cosine between the viewer and the normal of a
/// microfacet, or of the surface if that is smooth.
pub trait LobeModel: Data {
    /// What a material of this model stores. Textures can drive its [`Rgb`], `Vec3` and `f32` fields.
    type Parameters: Data;

    /// Whether the model implements [`Self::diffuse`].
    const HAS_DIFFUSE: bool = false;
    /// Whether the model implements [`Self::specular`].
    const HAS_SPECULAR: bool = false;
    /// Whether the model implements [`Self::coat`].
    const HAS_COAT: bool = false;
    /// Whether the model implements [`Self::transmission_probability`].
    const HAS_SPECULAR_TRANSMISSION: bool = false;
    /// Whether light passes through the surface as if it were not there.
    const IS_NULL: bool = false;
    /// Whether the [albedo](Self::albedo) is a radiance that only the camera sees.
    const IS_UNLIT: bool = false;
    /// Whether the viewer and the light can change places. In layers that are weighted by the view alone they cannot.
    const IS_RECIPROCAL: bool = true;
    /// The range of the albedo of the model's white [examples](Self::examples), seen from the front.
    const ALBEDO_RANGE: [f32; 2] = [0.4, 1.0];

    /// On the host: the record of `material`, if it is of this model.
    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft>;

    /// On the host: materials for the statistical tests, which reach every branch of the model. Their tints are `color`.
    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material>;

    /// Changes the `axes` from which the shading frame is made, for a model that has directions among its parameters.
    #[inline]
    fn orient(_parameters: &Self::Parameters, _features: Features, _surface: &Surface, _axes: &mut Axes) {}

    /// Works out what depends only on the point and the viewer, and sets the probabilities of the `lobes`. It also sets
    /// their roughness, unless the record holds that.
    fn new(parameters: Self::Parameters, context: &Context, lobes: &mut Lobes) -> Self;

    /// π times the BSDF of the diffuse lobe.
    #[inline]
    fn diffuse(&self, _context: &Context, _to_light: Vec3) -> Color {
        Color::ZERO
    }

    /// The fraction of the energy that a facet of the specular lobe sends along `to_light`, on either side of the surface.
    #[inline]
    fn specular(&self, _context: &Context, _cos: f32, _to_light: Vec3) -> Color {
        Color::ZERO
    }

    /// The probability of sampling the light that a facet of the specular lobe transmits.
    #[inline]
    fn transmission_probability(&self, _context: &Context, _cos: f32) -> f32 {
        0.0
    }

    /// The fraction of the energy that a facet of the coat lobe reflects along `to_light`.
    #[inline]
    fn coat(&self, _context: &Context, _cos: f32, _to_light: Vec3) -> Color {
        Color::ZERO
    }

    /// Roughly the fraction of the light that is scattered at all, for the albedo AOV.
    fn albedo(&self, context: &Context) -> Color;
}

/// An estimate of the albedo of a model that only reflects, from one direction of each lobe.
#[inline]
pub fn reflected_albedo(model: &impl LobeModel, context: &Context) -> Color {
    model.diffuse(context, Vec3::new(0.6, 0.0, 0.8)) + model.specular(context, context.to_viewer.z, Vec3::Z)
}

/// The share of a facet's light that it transmits, which is a good [probability](LobeModel::transmission_probability).
#[inline]
pub fn transmitted_share(model: &impl LobeModel, context: &Context, cos: f32) -> f32 {
    let transmitted = model.specular(context, cos, Vec3::NEG_Z).abs().sum();
    transmitted / (transmitted + model.specular(context, cos, Vec3::Z).abs().sum()).max(1e-20)
}

/// The [sum](Color::sum) of a grey colour, for comparing a colourless lobe's light with that of others.
#[inline]
pub fn grey_sum(value: f32) -> f32 {
    Color::CHANNELS as f32 * value
}

/// The optional parts of a model that one material uses. Each model gives the bits its own meaning.
#[derive(Clone, Copy, Debug)]
pub struct Features<'a> {
    pub(super) of_material: u32,
    /// The features of all the scene's materials of this model. Through a reference they stay a constant in every function.
    pub(super) of_scene: &'a u32,
}

impl Features<'_> {
    /// Whether the material has `feature`. If no material of the model has it, a shader holds no code for it.
    #[inline]
    pub fn has(self, feature: u32) -> bool {
        *self.of_scene & feature != 0 && self.of_material & feature != 0
    }
}

/// What a [`LobeModel`] knows of a shading point, beside its own fields.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub to_viewer: Vec3,
    /// The roughness of the specular lobe, which is 0 if that is smooth.
    pub alpha: Vec2,
    /// The index of refraction beyond the surface, over that on the viewer's side.
    pub eta: f32,
    /// Whether the viewer is behind a surface that transmits.
    pub is_inside: bool,
    pub features: Features<'a>,
    /// What the models have [tabulated](Builder::table).
    pub tables: &'a [Vec4],
}

impl Context<'_> {
    /// See [`Features::has`].
    #[inline]
    pub fn has(&self, feature: u32) -> bool {
        self.features.has(feature)
    }

    /// The colour that a stored value has at this point.
    #[inline]
    pub fn color(&self, rgb: Rgb) -> Color {
        rgb.to_color()
    }
}

/// The world-space directions from which a shading frame is made.
#[derive(Clone, Copy, Debug)]
pub struct Axes {
    /// The unit vector towards the viewer, which a model only reads.
    pub to_viewer: Vec3,
    /// The direction along which the first roughness runs. It need not be a unit vector, nor square to the normal.
    pub tangent: Vec3,
    /// The unit normal of a coat that has [its own](super::setup::CoatKind::OwnNormal), on the front of the surface.
    pub coat_normal: Vec3,
}

/// The shapes of the shared lobes at one point, and the probabilities of sampling them. A lobe's probability is 0 only if
/// it is black, and the specular lobe takes what the others leave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lobes {
    /// The roughness of the specular lobe, along the tangent and the bitangent.
    pub alpha: Vec2,
    pub diffuse_probability: f32,
    /// The share of a translucent diffuse lobe's samples that go through the surface.
    pub diffuse_transmission_probability: f32,
    pub coat_probability: f32,
    pub coat_alpha: Vec2,
    /// [`Axes::coat_normal`] in the lobes' frame, on the viewer's side.
    pub coat_normal: Vec3,
}

impl Lobes {
    /// Makes each lobe's probability proportional to its weight, which should be about the [sum](Color::sum) of its albedo.
    #[inline]
    pub fn weigh(&mut self, diffuse: f32, specular: f32, coat: f32) {
        let scale = 1.0 / (diffuse + specular + coat).max(1e-20);
        (self.diffuse_probability, self.coat_probability) = (diffuse * scale, coat * scale);
    }
}
