//! From the scene's materials to records, on the host.

use std::collections::HashMap;

use glam::{Vec3, Vec4};
use raywarp_kernel::Spec;
use raywarp_scene::{Distribution, Material, MaterialId, Roughness, Scene, Texture, TextureId};

use super::record::{
    ALPHA_U, ALPHA_V, ANISOTROPIC, BECKMANN, BLEND, BOUNDED, CORRELATED, EXTENDED, Extras, FIRST_MODEL,
    FIRST_SCALAR, GGX, INPUTS, ROUGH, Record, SECOND_LOBE, TEXTURED, THIN, TRANSLUCENT, TRANSMITS, WRAPPER,
};
use super::{Materials, Model, Parameters, Present, Visitor, transparency, visit_models, wrappers};

/// A record in the making, with the textures of its inputs.
#[derive(Clone, Copy, Debug)]
pub struct Draft {
    /// For a model to set those that no texture drives.
    pub parameters: Parameters,
    pub(super) flags: u32,
    pub(super) children: [u32; 2],
    /// A bit for each input that a texture drives.
    inputs: u32,
    textures: [u32; INPUTS as usize],
}

impl Default for Draft {
    fn default() -> Self {
        let parameters = Parameters::new(&Record { eta: 1.0, ..Record::default() }, u32::MAX);
        Self { parameters, flags: 0, children: [0; 2], inputs: 0, textures: [0; INPUTS as usize] }
    }
}

impl Draft {
    /// A constant goes into the record itself.
    pub(super) fn connect(&mut self, scene: &Scene, input: u32, texture: TextureId) {
        // A texture for the first alpha sets both, so the second must be set again after it.
        let overwritten = input == ALPHA_V && self.inputs & 1 << ALPHA_U != 0;
        match scene.constant(texture) {
            Some(value) if !overwritten => self.parameters.set_input(input, value, u32::MAX),
            _ => {
                self.inputs |= 1 << input;
                self.textures[input as usize] = texture.0;
            }
        }
    }

    /// Connects the first of the scalars.
    pub(super) fn connect_scalars(&mut self, scene: &Scene, scalars: &[TextureId]) {
        for (input, &texture) in (FIRST_SCALAR..).zip(scalars) {
            self.connect(scene, input, texture);
        }
    }

    /// Turns `feature` on unless `strength` is 0 everywhere.
    pub(super) fn feature_for(&mut self, scene: &Scene, feature: u32, strength: TextureId) {
        if !is_zero(scene, strength) {
            self.parameters.features |= feature;
        }
    }

    /// Up to an α of 0.2, few facets reflect into the surface. An α of 0 is one that is set at each point.
    fn may_be_very_rough(&self) -> bool {
        let alpha = self.parameters.alpha.min_element();
        alpha == 0.0 || alpha > 0.2
    }

    fn finish(&self) -> (Record, Extras) {
        let Parameters { colors: [a, b, c, color], scalars, alpha, eta, tables, features, .. } =
            self.parameters;
        let [table, tables @ ..] = tables;
        let extended = features != 0 || self.inputs > TEXTURED || scalars != [Vec4::ZERO; 3];
        let flags = self.flags | self.inputs & TEXTURED | if extended { EXTENDED } else { 0 };
        (
            Record { flags, colors: [a, b, c], alpha, eta, table, children: self.children },
            Extras { scalars, color, features, inputs: self.inputs, tables },
        )
    }
}

pub(super) fn is_zero(scene: &Scene, texture: TextureId) -> bool {
    scene.constant(texture) == Some(Vec3::ZERO)
}

/// Whether two textures are seen to be the same.
pub(super) fn are_equal(scene: &Scene, a: TextureId, b: TextureId) -> bool {
    scene[a] == scene[b] || scene.constant(a).is_some_and(|value| Some(value) == scene.constant(b))
}

/// What a [`Model`] prepares its materials with.
#[derive(Debug)]
pub struct Builder<'a> {
    pub(super) scene: &'a Scene,
    /// Whether any material of the scene tilts normals.
    pub(super) tilts: bool,
    tables: Vec<Vec4>,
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
            draft.flags |= match distribution {
                Distribution::Beckmann => BECKMANN,
                Distribution::Ggx => GGX,
                Distribution::CorrelatedGgx => GGX | CORRELATED,
            };
            draft.connect(self.scene, ALPHA_U, alpha_u);
            if !are_equal(self.scene, alpha_u, alpha_v) {
                draft.flags |= ANISOTROPIC;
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
        compute: impl FnOnce() -> Vec<Vec4>,
    ) -> (u32, &[Vec4]) {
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
            let transmits = M::TRANSMITS && self.material.transmits(self.builder.scene);
            draft.flags |= FIRST_MODEL << number | if transmits { TRANSMITS } else { 0 };
            if draft.flags & GGX != 0
                && (!transmits || draft.parameters.uses(THIN))
                && draft.may_be_very_rough()
            {
                draft.flags |= BOUNDED;
            }
            self.draft = Some(draft);
        }
    }
}

impl Materials {
    /// Prepares the materials of a valid scene.
    pub fn new(scene: &Scene) -> Self {
        let tilts = scene.materials.iter().any(|material| {
            use Material::{BumpMap, NormalMap, TangentNormalMap};
            matches!(material, BumpMap { .. } | NormalMap { .. } | TangentNormalMap { .. })
        });
        let mut builder = Builder { scene, tilts, tables: Vec::new(), starts: HashMap::new() };
        // The holes of masks are made of one more material, after the scene's own.
        let has_holes = scene.materials.iter().any(|material| matches!(material, Material::Mask { .. }));
        let materials = scene.materials.iter().chain(has_holes.then_some(&Material::Null));
        let drafts = Vec::from_iter(materials.map(|material| builder.prepare(material)));
        let (records, extras): (Vec<_>, Vec<_>) = drafts.iter().map(Draft::finish).unzip();
        let ids = (0..scene.materials.len() as u32).map(MaterialId);
        let veils = Vec::from_iter(ids.clone().map(|id| transparency::veil(scene, id)));

        let unlit = scene.materials.iter().any(|material| matches!(material, Material::Unlit { .. }));
        let mut present = Present { unlit, ..Present::default() };
        for (record, extras) in records.iter().zip(&extras) {
            present.flags |= record.flags | if extras.features & SECOND_LOBE == 0 { 0 } else { GGX };
            let spreads = record.flags & ROUGH != 0 || extras.features & TRANSLUCENT != 0;
            present.scatter_through |= record.flags & TRANSMITS != 0 && spreads;
            present.inputs |= extras.inputs;
            present.features |= extras.features;
        }
        present.veil_flags = veils.iter().fold(0, |all, veil| all | veil.flags);
        Self {
            keys: ids.map(|id| key(&records, id.0)).collect(),
            records: records.into(),
            extras: extras.into(),
            textures: drafts.iter().flat_map(|draft| draft.textures).collect(),
            tables: builder.tables.into(),
            veils: veils.into(),
            present: Spec(present),
        }
    }
}

/// The number of the material's model, or of that of its front or its solid part.
fn key(records: &[Record], material: u32) -> u32 {
    let record = &records[material as usize];
    if record.flags & WRAPPER == 0 {
        (record.flags / FIRST_MODEL).trailing_zeros()
    } else {
        key(records, record.children[usize::from(record.flags & BLEND != 0)])
    }
}

/// Adds a constant texture for an example.
pub(super) fn constant(scene: &mut Scene, color: Vec3) -> TextureId {
    scene.add_texture(Texture::Constant(color))
}

/// The roughness of an example, in pbrt's distribution.
pub(super) fn correlated(scene: &mut Scene, alphas: Option<[f32; 2]>) -> Option<Roughness> {
    let [alpha_u, alpha_v] = alphas?.map(|alpha| scene.add_scalar(alpha));
    Some(Roughness { distribution: Distribution::CorrelatedGgx, alpha_u, alpha_v })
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
