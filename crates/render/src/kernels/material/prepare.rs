//! Turns the scene's materials into records, on the host.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::{Data, DynList, Spec, Union};
use raywarp_scene::{Material, MaterialId, Roughness, Scene, TextureId};

use super::flags::{self, ANISOTROPIC, COAT, EXTENDED, GGX, ROUGH, TEXTURED, TRANSLUCENT, TRANSMITS};
use super::general::{GENERAL, Properties, Replacement, Sides};
use super::lobe_model::LobeModel;
use super::lobes::Microfacets;
use super::models::{GENERAL_MODELS, Visitor, visit_lobe_models};
use super::record::{Binding, EXTENSION_WORDS, Extension, RECORD_WORDS, Record};
use super::setup::{Setup, bits};
use super::{Materials, Present, Rgb, opacity, wrappers};
use crate::kernels::texture::luminance;

/// The first of the bit patterns that stand in for textured parameters until [`Builder::bind`] finds them. They are NaNs
/// that no arithmetic produces, and as integers they are past any index.
const FIRST_PLACEHOLDER: u32 = 0x7ffd_0000;

/// A material's record, and all that goes with it.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) record: Record,
    extension: Extension,
    bindings: Vec<Binding>,
    /// For a wrapper, the child whose key it takes.
    pub(super) main_child: Option<MaterialId>,
    /// See [`Setup::may_be_pane`].
    pub(super) may_be_pane: bool,
    /// See [`LobeModel::IS_NULL`].
    pub(super) is_null: bool,
}

/// What models prepare their materials with.
pub struct Builder<'a> {
    pub scene: &'a Scene,
    /// Whether any material of the scene is a bump or normal map.
    pub has_maps: bool,
    /// For each material that a general model stands in for, the index of that model and its properties.
    replaced: HashMap<MaterialId, (u32, Properties)>,
    /// The texture and the kind of target of each placeholder that the current material has been given.
    placeholders: Vec<(TextureId, u32)>,
    tables: Vec<Vec4>,
    table_starts: HashMap<TableKey, u32>,
}

/// The name of a table, and the bits of all that it depends on.
type TableKey = (&'static str, Vec<u32>);

/// The table with this key. The process remembers its tables, since filling them is most of the time of an edit to a material.
fn remembered(key: &TableKey, compute: impl FnOnce() -> Vec<Vec4>) -> Vec<Vec4> {
    /// Past this many, all are forgotten. The largest takes half a megabyte, and most a few kilobytes.
    const MOST_TABLES: usize = 256;
    static TABLES: Mutex<BTreeMap<TableKey, Vec<Vec4>>> = Mutex::new(BTreeMap::new());
    let tables = || TABLES.lock().unwrap_or_else(PoisonError::into_inner);
    let known = tables().get(key).cloned();
    known.unwrap_or_else(|| {
        let (table, mut tables) = (compute(), tables());
        if tables.len() >= MOST_TABLES {
            tables.clear();
        }
        tables.insert(key.clone(), table.clone());
        table
    })
}

impl Builder<'_> {
    /// A colour parameter that `texture` drives. Store the result as it is, since it may be a placeholder.
    pub fn rgb(&mut self, texture: TextureId) -> Rgb {
        Rgb(self.vector(texture))
    }

    /// A parameter of three numbers that `texture` drives. Store the result as it is, since it may be a placeholder.
    pub fn vector(&mut self, texture: TextureId) -> Vec3 {
        self.scene
            .constant(texture)
            .unwrap_or_else(|| Vec3::ZERO.with_x(self.placeholder(texture, Binding::RGB)))
    }

    /// A scalar parameter that `texture` drives. Store the result as it is, since it may be a placeholder.
    pub fn scalar(&mut self, texture: TextureId) -> f32 {
        self.scene.constant(texture).map_or_else(|| self.placeholder(texture, Binding::SCALAR), luminance)
    }

    fn placeholder(&mut self, texture: TextureId, kind: u32) -> f32 {
        self.placeholders.push((texture, kind));
        f32::from_bits(FIRST_PLACEHOLDER + self.placeholders.len() as u32 - 1)
    }

    /// Whether `texture` may differ from 0 anywhere.
    pub fn is_nonzero(&self, texture: TextureId) -> bool {
        self.scene.constant(texture) != Some(Vec3::ZERO)
    }

    /// Whether `roughness` may differ between the tangent and the bitangent.
    pub fn is_anisotropic(&self, Roughness { alpha_u, alpha_v, .. }: Roughness) -> bool {
        let constant = self.scene.constant(alpha_u);
        self.scene[alpha_u] != self.scene[alpha_v]
            && (constant.is_none() || constant != self.scene.constant(alpha_v))
    }

    /// The α that `texture` gives, if that is a constant.
    pub fn constant_alpha(&self, texture: TextureId) -> Option<f32> {
        Some(luminance(self.scene.constant(texture)?).max(Microfacets::MIN_ALPHA))
    }

    /// Where the table with this name and key starts, and its values. `compute` must depend on nothing but those two.
    pub fn table(
        &mut self,
        name: &'static str,
        key: &[f32],
        compute: impl FnOnce() -> Vec<Vec4>,
    ) -> (u32, &[Vec4]) {
        let key = (name, key.iter().map(|value| value.to_bits()).collect());
        let start = *self.table_starts.entry(key).or_insert_with_key(|key| {
            let start = self.tables.len() as u32;
            self.tables.extend(remembered(key, compute));
            start
        });
        (start, &self.tables[start as usize..])
    }

    /// The record of a material of the lobe model `M`.
    pub fn draft<M: LobeModel>(&mut self, parameters: M::Parameters, setup: Setup) -> Draft {
        let mut draft = self.bind(parameters);
        if let Some(roughness) = setup.roughness {
            self.bind_roughness(roughness, &mut draft);
        }
        draft.record.flags |= setup.flags(draft.record.alpha);
        (draft.record.eta, draft.record.features) = (setup.eta, setup.features);
        Draft { may_be_pane: setup.may_be_pane, is_null: M::IS_NULL, ..draft }
    }

    /// A record that holds `parameters`, with a binding for each placeholder in them.
    pub(super) fn bind<P: Data>(&mut self, parameters: P) -> Draft {
        const WORDS: usize = RECORD_WORDS + EXTENSION_WORDS;
        let mut words: [u32; WORDS] = Union::<WORDS>::new(parameters).get();
        let mut bindings = Vec::new();
        for (offset, word) in (0..).zip(&mut words) {
            if let Some(&(texture, kind)) =
                self.placeholders.get(word.wrapping_sub(FIRST_PLACEHOLDER) as usize)
            {
                bindings.push(Binding { texture: texture.0, target: kind + offset, next: 0 });
                *word = 0;
            }
        }
        self.placeholders.clear();
        let (first, rest) = words.split_at(RECORD_WORDS);
        let flags = bits([(EXTENDED, rest.iter().any(|&word| word != 0))]);
        let record =
            Record { flags, parameters: Union::decode(first), alpha: Vec2::ZERO, eta: 1.0, features: 0 };
        let extension = Extension::decode(rest);
        Draft { record, extension, bindings, main_child: None, may_be_pane: false, is_null: false }
    }

    fn bind_roughness(&self, roughness: Roughness, draft: &mut Draft) {
        let binding = |texture: TextureId, target| Binding { texture: texture.0, target, next: 0 };
        let alpha_u = self.constant_alpha(roughness.alpha_u);
        match alpha_u {
            Some(alpha) => draft.record.alpha = Vec2::splat(alpha),
            None => draft.bindings.push(binding(roughness.alpha_u, Binding::ALPHA)),
        }
        if self.is_anisotropic(roughness) {
            draft.record.flags |= ANISOTROPIC;
            // The first texture overwrites both axes, so even a constant must be bound after it.
            match alpha_u.and(self.constant_alpha(roughness.alpha_v)) {
                Some(alpha) => draft.record.alpha.y = alpha,
                None => draft.bindings.push(binding(roughness.alpha_v, Binding::ALPHA_V)),
            }
        }
    }

    /// The record of one of the scene's materials.
    pub(super) fn prepare(&mut self, id: MaterialId) -> Draft {
        let Some(&(index, properties)) = self.replaced.get(&id) else {
            return self.prepare_builtin(&self.scene[id]);
        };
        let mut setup = Setup { is_anisotropic: !properties.is_isotropic, ..Setup::default() };
        match properties.sides {
            Sides::Front => {}
            Sides::Both => setup.is_two_sided = true,
            Sides::Transmitting { eta } => (setup.transmits, setup.eta) = (true, eta),
        }
        let mut draft = self.bind(0_u32);
        draft.record.flags = flags::of_model(GENERAL) | setup.flags(Vec2::ZERO);
        (draft.record.eta, draft.record.features) = (setup.eta, index);
        draft
    }

    fn prepare_builtin(&mut self, material: &Material) -> Draft {
        let mut offer = Offer { material, builder: self, draft: None };
        visit_lobe_models(&mut offer);
        let draft = offer.draft.or_else(|| wrappers::prepare(material, self));
        draft.unwrap_or_else(|| unreachable!("no model is registered for {material:?}"))
    }
}

/// Offers a material to each lobe model in turn.
struct Offer<'a, 'scene> {
    material: &'a Material,
    builder: &'a mut Builder<'scene>,
    draft: Option<Draft>,
}

impl Visitor for Offer<'_, '_> {
    fn visit<M: LobeModel, const NUMBER: usize>(&mut self) {
        const { assert!(NUMBER < GENERAL, "`LOBE_MODELS` must be above every model's number") };
        if let Some(mut draft) = M::prepare(self.material, self.builder) {
            draft.record.flags |= flags::of_model(NUMBER);
            self.draft = Some(draft);
        }
    }
}

/// Notes what the lobe models of a scene's records need.
struct Census<'a> {
    drafts: &'a [Draft],
    present: &'a mut Present,
}

impl Visitor for Census<'_> {
    fn visit<M: LobeModel, const NUMBER: usize>(&mut self) {
        for draft in self.drafts.iter().filter(|draft| flags::is_model(draft.record.flags, NUMBER)) {
            self.present.models[NUMBER].is_used = true;
            self.present.models[NUMBER].features |= draft.record.features;
            self.present.has_diffuse |= M::HAS_DIFFUSE;
            self.present.has_specular |= M::HAS_SPECULAR;
            self.present.has_unlit |= M::IS_UNLIT;
        }
    }
}

impl Materials {
    /// Prepares the materials of a valid scene.
    pub fn new(scene: &Scene) -> Self {
        Self::with_replacements(scene, &[])
    }

    /// Prepares the materials of a valid scene, with general models in the place of some. Where two `replacements` name one
    /// material, the later holds.
    pub(crate) fn with_replacements(scene: &Scene, replacements: &[Replacement]) -> Self {
        let builtin = Vec::from_iter(GENERAL_MODELS.iter().filter_map(|model| (model.prepare)(scene)));
        let (mut general, mut replaced) = (DynList::default(), HashMap::new());
        for (index, replacement) in (0..).zip(builtin.iter().chain(replacements)) {
            general.push(replacement.model.clone());
            replaced.extend(replacement.materials.iter().map(|&id| (id, (index, replacement.properties))));
        }
        let has_maps = scene.materials.iter().any(|material| {
            use Material::{BumpMap, NormalMap, TangentNormalMap};
            matches!(material, BumpMap { .. } | NormalMap { .. } | TangentNormalMap { .. })
        });
        let (placeholders, tables, table_starts) = Default::default();
        let mut builder = Builder { scene, has_maps, replaced, placeholders, tables, table_starts };

        let ids = (0..scene.materials.len() as u32).map(MaterialId);
        let mut drafts = Vec::from_iter(ids.clone().map(|id| builder.prepare(id)));
        // The holes of masks are made of one more material, after the scene's own.
        if scene.materials.iter().any(|material| matches!(material, Material::Mask { .. })) {
            drafts.push(builder.prepare_builtin(&Material::Null));
        }
        for draft in drafts.iter_mut().filter(|draft| !draft.bindings.is_empty()) {
            draft.record.flags |= TEXTURED;
        }
        let opacities = Vec::from_iter(ids.clone().map(|id| opacity::prepare(scene, &drafts, id)));
        let opacity_flags = opacities.iter().fold(0, |all, node| all | node.flags);
        Self {
            records: drafts.iter().map(|draft| draft.record).collect(),
            extensions: drafts.iter().map(|draft| draft.extension).collect(),
            bindings: link_bindings(&drafts).into(),
            tables: builder.tables.into(),
            opacities: opacities.into(),
            keys: ids.map(|id| key(&drafts, id)).collect(),
            general,
            present: Spec(Present { opacity_flags, ..present(&drafts) }),
        }
    }
}

/// What the records need of a shader.
fn present(drafts: &[Draft]) -> Present {
    let mut present = Present::decode(&[0; Present::WORDS]);
    for Draft { record, bindings, .. } in drafts {
        // A coat has GGX microfacets even over a smooth specular lobe.
        present.flags |= record.flags | bits([(GGX, record.flags & COAT != 0)]);
        let spreads = record.flags & (ROUGH | TRANSLUCENT) != 0 || flags::is_model(record.flags, GENERAL);
        present.has_rough_transmission |= record.flags & TRANSMITS != 0 && spreads;
        present.bindings.add(bindings);
    }
    visit_lobe_models(&mut Census { drafts, present: &mut present });
    present
}

/// The first binding of each material, and then all later ones, each linked from the one before.
fn link_bindings(drafts: &[Draft]) -> Vec<Binding> {
    let mut table =
        Vec::from_iter(drafts.iter().map(|draft| draft.bindings.first().copied().unwrap_or_default()));
    for (mut previous, draft) in drafts.iter().enumerate() {
        for &binding in draft.bindings.iter().skip(1) {
            table[previous].next = table.len() as u32;
            previous = table.len();
            table.push(binding);
        }
    }
    table
}

/// See [`Materials::key`].
fn key(drafts: &[Draft], id: MaterialId) -> u32 {
    let Draft { record, main_child, .. } = &drafts[id.index()];
    match *main_child {
        Some(child) => key(drafts, child),
        None if flags::is_model(record.flags, GENERAL) => GENERAL as u32 + record.features,
        None => flags::model(record.flags),
    }
}
