//! How surfaces scatter light. `docs/materials.md` describes the design.
//!
//! [`Materials::bsdf`] resolves a material at a point to a flat [`Bsdf`], which has a diffuse lobe, a
//! specular one and perhaps a second specular one. All materials share the code that samples the lobes
//! and evaluates their microfacets, so that the lanes of a GPU stay together; a [`Model`] gives the
//! lobes their colours.

mod bsdf;
mod coated_conductor;
mod coated_diffuse;
mod conductor;
mod dielectric;
mod diffuse;
mod diffuse_transmission;
mod fresnel;
mod grid;
mod layer;
mod metallic_roughness;
mod microfacet;
mod null;
mod plastic;
mod prepare;
mod principled;
mod principled_thin;
mod record;
mod second_lobe;
mod thin_dielectric;
mod transparency;
mod unlit;
mod wrappers;

use glam::{Vec3, Vec4};
use raywarp_kernel::{Bindings, Data, Spec, Table};
use raywarp_scene::{Material, Scene};

pub use bsdf::{Bsdf, BsdfSample, Evaluation, TransportMode};
pub(super) use metallic_roughness::coat_reflectance;
pub use prepare::{Builder, Draft};
pub use record::Parameters;
use record::{Extras, Record};
use transparency::Veil;

/// Shows every model to `visitor`, with a number of its own below [`Materials::KEYS`].
///
/// A line here is all that registers a model, with the renderer and with the tests.
#[inline(always)]
pub fn visit_models(visitor: &mut impl Visitor) {
    visitor.visit::<diffuse::Diffuse>(0);
    visitor.visit::<plastic::Plastic>(1);
    visitor.visit::<conductor::Conductor>(2);
    visitor.visit::<dielectric::Dielectric>(3);
    visitor.visit::<thin_dielectric::ThinDielectric>(4);
    visitor.visit::<null::Null>(5);
    visitor.visit::<principled::Principled>(6);
    visitor.visit::<metallic_roughness::MetallicRoughness>(7);
    visitor.visit::<coated_diffuse::CoatedDiffuse>(8);
    visitor.visit::<coated_conductor::CoatedConductor>(9);
    visitor.visit::<diffuse_transmission::DiffuseTransmission>(10);
    visitor.visit::<unlit::Unlit>(11);
    visitor.visit::<principled_thin::PrincipledThin>(12);
}

/// Something to do for each [`Model`].
pub trait Visitor {
    /// Does it for `M`.
    fn visit<M: Model>(&mut self, number: u32);
}

/// A material that wraps no other.
///
/// Directions are in a frame whose z axis is on the viewer's side. `cos` is the positive cosine
/// between the viewer and a microfacet's normal, or the surface's where it is smooth.
pub trait Model {
    /// Whether light can pass through a material of this model. One that does not transmit is black from behind.
    const TRANSMITS: bool = false;
    /// Whether light does not notice the surface.
    const IS_HOLE: bool = false;
    /// Whether the first colour is a radiance that only the camera sees.
    const GLOWS: bool = false;
    /// Whether the viewer and the light can change places. Layers that are weighed by the view alone cannot.
    const IS_RECIPROCAL: bool = true;
    /// The range of the albedo of the model's white examples, from the front.
    const ALBEDO: [f32; 2] = [0.4, 1.0];

    /// On the host: the parameters of `material`, if it is of this model.
    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft>;

    /// On the host: materials for the tests, which reach every branch of the model. Their tints are
    /// `color`, and with white their albedo is within [`ALBEDO`](Self::ALBEDO).
    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material>;

    /// The chance with which to sample the diffuse lobe, which is 0 only if that is black.
    ///
    /// This runs once at each point, and may leave what depends only on the viewer in `parameters`.
    /// A model that has a second lobe gives that its roughness and its chance here.
    #[inline]
    fn begin(_parameters: &mut Parameters, _to_viewer: Vec3, _tables: &[Vec4]) -> f32 {
        0.0
    }

    /// π times the diffuse lobe's BRDF.
    #[inline]
    fn diffuse(_parameters: &Parameters, _to_viewer: Vec3, _to_light: Vec3, _tables: &[Vec4]) -> Vec3 {
        Vec3::ZERO
    }

    /// The fraction of the energy that a facet reflects, or else transmits.
    #[inline]
    fn specular(_parameters: &Parameters, _cos: f32, _transmitted: bool) -> Vec3 {
        Vec3::ZERO
    }

    /// Whether the specular lobe is black between two directions, although facets join them.
    #[inline]
    fn hides(_to_viewer: Vec3, _to_light: Vec3) -> bool {
        false
    }

    /// The chance with which to follow the light that a facet transmits.
    #[inline]
    fn transmission_chance(_parameters: &Parameters, _cos: f32) -> f32 {
        0.0
    }

    /// The fraction of the energy that a facet of the second lobe reflects.
    #[inline]
    fn second(_parameters: &Parameters, _cos: f32, _to_light: Vec3) -> Vec3 {
        Vec3::ZERO
    }

    /// Roughly the fraction of the light that is scattered at all.
    #[inline]
    fn albedo(parameters: &Parameters, to_viewer: Vec3, tables: &[Vec4]) -> Vec3 {
        let diffuse = Self::diffuse(parameters, to_viewer, Vec3::new(0.6, 0.0, 0.8), tables);
        let through =
            if Self::TRANSMITS { Self::specular(parameters, to_viewer.z, true) } else { Vec3::ZERO };
        diffuse + through + Self::specular(parameters, to_viewer.z, false)
    }
}

/// The share of a facet's light that it transmits, for a model's [`transmission_chance`](Model::transmission_chance).
#[inline]
fn transmitted_share<M: Model>(parameters: &Parameters, cos: f32) -> f32 {
    let through = M::specular(parameters, cos, true).abs().element_sum();
    through / (through + M::specular(parameters, cos, false).abs().element_sum()).max(1e-20)
}

/// The materials of a scene, under the scene's own ids.
#[derive(Debug, Bindings)]
pub struct Materials {
    records: Table<Record>,
    /// For each record, what does not fit in it.
    extras: Table<Extras>,
    /// For each record, the textures of its inputs.
    textures: Table<u32>,
    /// What the models have tabulated.
    tables: Table<Vec4>,
    veils: Table<Veil>,
    keys: Table<u32>,
    present: Spec<Present>,
}

/// Every bit that some material has. A shader holds no code for the others.
#[derive(Clone, Copy, Debug, Default, Data)]
struct Present {
    flags: u32,
    /// The inputs that textures drive.
    inputs: u32,
    features: u32,
    veil_flags: u32,
    unlit: bool,
    scatter_through: bool,
}

impl Materials {
    /// The number of [keys](Self::key).
    pub const KEYS: u32 = 32 - record::MODEL_SHIFT;

    /// The number of the model that mostly shades `material`. Threads with one key run much the same code.
    #[inline]
    pub fn key(&self, material: u32) -> u32 {
        // With no check, nothing is left of this where the key goes unused.
        self.keys.get(material as usize).map_or(0, |&key| key)
    }

    /// Whether any material has a [glow](Bsdf::glow). In a shader this is a constant.
    #[inline]
    pub fn has_unlit(&self) -> bool {
        self.present.0.unlit
    }

    /// Whether any material spreads the light that it transmits, so that a shadow ray may leave by its far side. In a shader
    /// this is a constant.
    #[inline]
    pub(super) fn scatter_through(&self) -> bool {
        self.present.0.scatter_through
    }

    /// Whether light can get through any material.
    pub(crate) fn transmit(&self) -> bool {
        self.present.0.flags & record::TRANSMITS != 0
    }

    #[inline]
    fn has(&self, flags: u32, any_of: u32) -> bool {
        self.present.0.flags & any_of != 0 && flags & any_of != 0
    }
}
