//! The built-in models, and the lists that register them with the renderer and with the statistical tests.

mod coated_conductor;
mod coated_diffuse;
mod conductor;
mod dielectric;
mod diffuse;
mod diffuse_transmission;
mod disney;
pub mod metallic_roughness;
mod null;
mod plastic;
mod principled;
mod principled_thin;
mod thin_dielectric;
mod unlit;

use glam::Vec3;
use raywarp_scene::{Material, Scene};

use super::Replacement;
use super::lobe_model::LobeModel;

/// Shows each lobe model to `visitor`, with a number of its own.
#[inline(always)]
pub fn visit_lobe_models(visitor: &mut impl Visitor) {
    visitor.visit::<diffuse::Diffuse, 0>();
    visitor.visit::<plastic::Plastic, 1>();
    visitor.visit::<conductor::Conductor, 2>();
    visitor.visit::<dielectric::Dielectric, 3>();
    visitor.visit::<thin_dielectric::ThinDielectric, 4>();
    visitor.visit::<null::Null, 5>();
    visitor.visit::<principled::Principled, 6>();
    visitor.visit::<metallic_roughness::MetallicRoughness, 7>();
    visitor.visit::<coated_diffuse::CoatedDiffuse, 8>();
    visitor.visit::<coated_conductor::CoatedConductor, 9>();
    visitor.visit::<diffuse_transmission::DiffuseTransmission, 10>();
    visitor.visit::<unlit::Unlit, 11>();
    visitor.visit::<principled_thin::PrincipledThin, 12>();
}

/// The number of lobe models. The build fails if a model's number is not below it.
pub const LOBE_MODELS: usize = 13;

/// The built-in models that implement [`Model`](super::Model), because the shared lobes cannot express them.
pub const GENERAL_MODELS: &[GeneralModel] = &[];

/// Something to do for each [`LobeModel`].
pub trait Visitor {
    /// Does it for the model `M`, which has this `NUMBER`.
    fn visit<M: LobeModel, const NUMBER: usize>(&mut self);
}

/// The registration of a built-in [`Model`](super::Model).
pub struct GeneralModel {
    /// Makes one model for all the scene's materials of its kind, if the scene has any.
    pub prepare: fn(&Scene) -> Option<Replacement>,
    /// See [`LobeModel::examples`].
    pub examples: fn(&mut Scene, Vec3) -> Vec<Material>,
    /// See [`LobeModel::ALBEDO_RANGE`].
    pub albedo_range: [f32; 2],
}

/// The name of each lobe model, at the position of its [key](super::Materials::key).
pub fn key_names() -> [&'static str; LOBE_MODELS] {
    let mut names = Names([""; LOBE_MODELS]);
    visit_lobe_models(&mut names);
    names.0
}

struct Names([&'static str; LOBE_MODELS]);

impl Visitor for Names {
    fn visit<M: LobeModel, const NUMBER: usize>(&mut self) {
        self.0[NUMBER] = std::any::type_name::<M>().rsplit("::").next().unwrap_or_default();
    }
}
