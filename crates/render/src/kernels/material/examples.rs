//! The example materials with which each built-in model takes the statistical tests.

use glam::Vec3;
use raywarp_scene::{Distribution, Material, Roughness, Scene, Texture, TextureId};

use super::lobe_model::LobeModel;
use super::models::{GENERAL_MODELS, Visitor, visit_lobe_models};

/// The examples of one model, and what the model claims of them.
#[derive(Clone, Debug)]
pub struct Examples {
    /// Materials that reach every branch of the model.
    pub materials: Vec<Material>,
    /// The range of their albedo from the front, if their tints are white.
    pub albedo_range: [f32; 2],
}

/// The examples of every registered model, whose tints are `color`. Their textures are added to `scene`.
pub fn examples(scene: &mut Scene, color: Vec3) -> Vec<Examples> {
    let mut collector = Collector { scene, color, examples: Vec::new() };
    visit_lobe_models(&mut collector);
    let general = GENERAL_MODELS.iter().map(|model| Examples {
        materials: (model.examples)(collector.scene, color),
        albedo_range: model.albedo_range,
    });
    collector.examples.into_iter().chain(general).collect()
}

struct Collector<'a> {
    scene: &'a mut Scene,
    color: Vec3,
    examples: Vec<Examples>,
}

impl Visitor for Collector<'_> {
    fn visit<M: LobeModel, const NUMBER: usize>(&mut self) {
        let materials = M::examples(self.scene, self.color);
        self.examples.push(Examples { materials, albedo_range: M::ALBEDO_RANGE });
    }
}

/// Adds a constant texture.
pub(super) fn constant(scene: &mut Scene, color: Vec3) -> TextureId {
    scene.add_texture(Texture::Constant(color))
}

/// A roughness in pbrt's distribution, which is GGX with height-correlated shadowing.
pub(super) fn correlated(scene: &mut Scene, alphas: [f32; 2]) -> Option<Roughness> {
    let [alpha_u, alpha_v] = alphas.map(|alpha| scene.add_scalar(alpha));
    Some(Roughness { distribution: Distribution::CorrelatedGgx, alpha_u, alpha_v })
}

/// A smooth finish, and then a rough one for each pair of `alphas` in Beckmann's distribution and in GGX.
pub(super) fn finishes(scene: &mut Scene, alphas: &[[f32; 2]]) -> Vec<Option<Roughness>> {
    let mut finishes = vec![None];
    for pair in alphas {
        let [alpha_u, alpha_v] = pair.map(|alpha| scene.add_scalar(alpha));
        let distributions = [Distribution::Beckmann, Distribution::Ggx];
        finishes.extend(distributions.map(|distribution| Some(Roughness { distribution, alpha_u, alpha_v })));
    }
    finishes
}
