//! How surfaces scatter light. `docs/materials.md` describes the design.
//!
//! [`Materials::bsdf`] resolves a material at a point to a flat [`Bsdf`], which has a diffuse lobe
//! and a specular one. All materials share the code that samples the lobes and evaluates their
//! microfacets, so that the lanes of a GPU stay together; a [`Model`] gives the lobes their colours.

mod bsdf;
mod conductor;
mod dielectric;
mod diffuse;
mod fresnel;
mod microfacet;
mod null;
mod plastic;
mod prepare;
mod record;
mod thin_dielectric;
mod wrappers;

use glam::Vec3;
use raywarp_kernel::{Bindings, Spec, Table};
use raywarp_scene::{Material, Scene};

pub use bsdf::{Bsdf, BsdfSample, Evaluation};
pub use prepare::{Builder, Draft};
pub use record::Parameters;
use record::Record;

/// Shows every model to `visitor`, with a number of its own below 12.
///
/// A line here is all that registers a model, with the renderer and with the tests.
#[inline]
pub fn visit_models(visitor: &mut impl Visitor) {
    visitor.visit::<diffuse::Diffuse>(0);
    visitor.visit::<plastic::Plastic>(1);
    visitor.visit::<conductor::Conductor>(2);
    visitor.visit::<dielectric::Dielectric>(3);
    visitor.visit::<thin_dielectric::ThinDielectric>(4);
    visitor.visit::<null::Null>(5);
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
    /// Whether light passes through the specular lobe. A model that does not transmit is black from behind.
    const TRANSMITS: bool = false;

    /// On the host: the parameters of `material`, if it is of this model.
    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft>;

    /// On the host: materials for the tests, which reach every branch of the model. Their tints are
    /// `color`, and with white they must not gain energy.
    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material>;

    /// The chance with which to sample the diffuse lobe, which is 0 only if that is black.
    ///
    /// This runs once at each point, and may leave what depends only on the viewer in `parameters`.
    #[inline]
    fn begin(_parameters: &mut Parameters, _to_viewer: Vec3, _tables: &[f32]) -> f32 {
        0.0
    }

    /// π times the diffuse lobe's BRDF.
    #[inline]
    fn diffuse(_parameters: &Parameters, _to_viewer: Vec3, _to_light: Vec3, _tables: &[f32]) -> Vec3 {
        Vec3::ZERO
    }

    /// The fraction of the energy that a facet reflects, or else transmits.
    #[inline]
    fn specular(_parameters: &Parameters, _cos: f32, _transmitted: bool) -> Vec3 {
        Vec3::ZERO
    }

    /// The chance with which to follow the light that a facet transmits.
    #[inline]
    fn transmission_chance(_parameters: &Parameters, _cos: f32) -> f32 {
        0.0
    }
}

/// The materials of a scene, under the scene's own ids.
#[derive(Debug, Bindings)]
pub struct Materials {
    records: Table<Record>,
    /// For each record, the textures of its inputs.
    textures: Table<u32>,
    /// What the models have tabulated.
    tables: Table<f32>,
    /// Every flag that some record has. A shader holds no code for the others.
    present: Spec<u32>,
}

impl Materials {
    #[inline]
    fn has(&self, flags: u32, any_of: u32) -> bool {
        self.present.0 & any_of != 0 && flags & any_of != 0
    }
}

/// Refuses the parts of the scene model that have no kernel code yet.
pub(crate) fn refuse_unimplemented(scene: &Scene) -> Result<(), raywarp_scene::InvalidScene> {
    use raywarp_scene::Texture;
    let texture = scene.textures.iter().find(|texture| {
        !matches!(texture, Texture::Constant(_) | Texture::Image { .. } | Texture::Checkerboard { .. })
    });
    let material = scene.materials.iter().find(|material| {
        matches!(
            material,
            Material::Principled(_)
                | Material::MetallicRoughness(_)
                | Material::CoatedDiffuse { .. }
                | Material::CoatedConductor { .. }
                | Material::DiffuseTransmission { .. }
                | Material::Unlit { .. }
                | Material::TangentNormalMap { .. }
        )
    });
    match texture.map(|it| format!("{it:?}")).or(material.map(|it| format!("{it:?}"))) {
        Some(part) => Err(raywarp_scene::InvalidScene { part, problem: "it cannot be rendered yet".into() }),
        None => Ok(()),
    }
}
