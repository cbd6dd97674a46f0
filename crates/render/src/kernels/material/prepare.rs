//! From the scene's materials to records, on the host.

use std::collections::HashMap;

use glam::Vec3;
use raywarp_kernel::Spec;
use raywarp_scene::{Distribution, Material, Roughness, Scene, Texture, TextureId};

use super::record::{ALPHA_U, ALPHA_V, ANISOTROPIC, BECKMANN, FIRST_MODEL, GGX, INPUTS, Record, TRANSMITS};
use super::{Materials, Model, Parameters, Visitor, visit_models, wrappers};

/// A record in the making, with the textures of its inputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Draft {
    pub(super) record: Record,
    pub(super) textures: [u32; INPUTS as usize],
}

impl Draft {
    /// The parameters, for a model to set those that no texture drives.
    pub fn parameters(&mut self) -> &mut Parameters {
        &mut self.record.parameters
    }

    /// A constant goes into the record itself.
    fn connect(&mut self, scene: &Scene, input: u32, texture: TextureId) {
        if let Texture::Constant(value) = scene[texture] {
            self.record.set_input(input, value);
        } else {
            self.record.flags |= 1 << input;
            self.textures[input as usize] = texture.0;
        }
    }
}

/// What a [`Model`] prepares its materials with.
#[derive(Debug)]
pub struct Builder<'a> {
    pub(super) scene: &'a Scene,
    tables: Vec<f32>,
    starts: HashMap<(&'static str, Vec<u32>), u32>,
}

impl Builder<'_> {
    /// A material whose first colours are `colors`, and whose specular lobe has `roughness`.
    pub fn draft(&self, colors: &[TextureId], roughness: Option<Roughness>) -> Draft {
        let mut draft = Draft::default();
        for (input, &texture) in (0..ALPHA_U).zip(colors) {
            draft.connect(self.scene, input, texture);
        }
        if let Some(Roughness { distribution, alpha_u, alpha_v }) = roughness {
            draft.record.flags |= match distribution {
                Distribution::Beckmann => BECKMANN,
                Distribution::Ggx | Distribution::CorrelatedGgx => GGX,
            };
            draft.connect(self.scene, ALPHA_U, alpha_u);
            if self.scene[alpha_u] != self.scene[alpha_v] {
                draft.record.flags |= ANISOTROPIC;
                draft.connect(self.scene, ALPHA_V, alpha_v);
            }
        }
        draft
    }

    /// Where the table of this name and key starts, and its values. It is computed only once.
    pub fn table(
        &mut self,
        name: &'static str,
        key: &[f32],
        compute: impl FnOnce() -> Vec<f32>,
    ) -> (u32, &[f32]) {
        let key = (name, key.iter().map(|value| value.to_bits()).collect());
        let start = *self.starts.entry(key).or_insert_with(|| {
            let start = self.tables.len() as u32;
            self.tables.extend(compute());
            start
        });
        (start, &self.tables[start as usize..])
    }

    pub(super) fn prepare(&mut self, material: &Material) -> Draft {
        let mut offer = Offer { material, builder: self, draft: None };
        visit_models(&mut offer);
        offer.draft.unwrap_or_else(|| wrappers::prepare(material, self))
    }
}

/// Finds the model that takes a material.
struct Offer<'a, 'scene> {
    material: &'a Material,
    builder: &'a mut Builder<'scene>,
    draft: Option<Draft>,
}

impl Visitor for Offer<'_, '_> {
    fn visit<M: Model>(&mut self, number: u32) {
        if let Some(mut draft) = M::prepare(self.material, self.builder) {
            draft.record.flags |= FIRST_MODEL << number | if M::TRANSMITS { TRANSMITS } else { 0 };
            self.draft = Some(draft);
        }
    }
}

impl Materials {
    /// Prepares the materials of a valid scene.
    pub fn new(scene: &Scene) -> Self {
        let mut builder = Builder { scene, tables: Vec::new(), starts: HashMap::new() };
        // The holes of masks are made of one more material, after the scene's own.
        let has_holes = scene.materials.iter().any(|material| matches!(material, Material::Mask { .. }));
        let materials = scene.materials.iter().chain(has_holes.then_some(&Material::Null));
        let drafts = Vec::from_iter(materials.map(|material| builder.prepare(material)));
        Self {
            records: drafts.iter().map(|draft| draft.record).collect(),
            textures: drafts.iter().flat_map(|draft| draft.textures).collect(),
            tables: builder.tables.into(),
            present: Spec(drafts.iter().fold(0, |all, draft| all | draft.record.flags)),
        }
    }
}

/// Adds a constant texture for an example.
pub(super) fn constant(scene: &mut Scene, color: Vec3) -> TextureId {
    scene.add_texture(Texture::Constant(color))
}

/// The finishes of examples: smooth, then rough in each distribution with each pair of alphas.
pub(super) fn finishes(scene: &mut Scene, alphas: &[[f32; 2]]) -> Vec<Option<Roughness>> {
    let mut finishes = vec![None];
    for pair in alphas {
        let [alpha_u, alpha_v] = pair.map(|alpha| constant(scene, Vec3::splat(alpha)));
        let distributions = [Distribution::Beckmann, Distribution::Ggx];
        finishes.extend(distributions.map(|distribution| Some(Roughness { distribution, alpha_u, alpha_v })));
    }
    finishes
}
