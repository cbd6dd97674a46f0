//! Reads glTF 2.0, as `.gltf` and `.glb`, in the pose that it has when no animation plays.
//!
//! [`document`] and [`json`] give the file's objects, and [`buffer`] its bytes. The [`Reader`] walks the
//! nodes and notes the meshes and images that they need, which are then decoded in parallel.

mod accessor;
mod buffer;
mod cameras_and_lights;
mod document;
mod json;
mod material;
mod meshopt;
mod node;
mod primitive;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use glam::{DAffine3, DVec3};
use rayon::prelude::*;
use raywarp_files as files;
use raywarp_files::{Location, Result, quoted};
use raywarp_image::Convention;

use self::buffer::{Budget, Buffers};
use self::document::Document;
use self::json::{Int, Root};
use self::material::Appearance;
use self::primitive::{MeshKey, Plan};
use crate::assets::{Finder, Images};
use crate::stage::{self, Recentring};
use crate::{Encoding, ImageId, LoadOptions, MeshId, Scene};

/// The extensions that are read, or that are reported where they take effect.
const HANDLED: &[&str] = &[
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "EXT_texture_webp",
    "KHR_draco_mesh_compression",
    "KHR_lights_punctual",
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_diffuse_transmission",
    "KHR_materials_dispersion",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_volume",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
    "KHR_node_visibility",
    "KHR_texture_basisu",
    "KHR_texture_transform",
];

/// The extensions that leave a still picture of the default scene as it is.
const WITHOUT_EFFECT: &[&str] = &[
    "EXT_mesh_manifold",
    "EXT_mesh_primitive_restart",
    "KHR_animation_pointer",
    "KHR_interactivity",
    "KHR_materials_variants",
    "KHR_node_hoverability",
    "KHR_node_selectability",
    "KHR_xmp",
    "KHR_xmp_json_ld",
    "MSFT_lod",
];

/// By glTF's naming convention, an extension with one of these in its name changes the image.
const VISIBLE_SCOPES: &[&str] = &["_materials_", "_lights_", "_techniques_", "_splatting"];

pub fn load(file: &Location, options: &LoadOptions) -> Result<Scene> {
    let bytes = files::read_unpacked(file)?;
    let document = &Document::open(&bytes, file)?;
    let root = &document.root()?;
    let mut finder = Finder::default();
    let buffers = Buffers::read(document, root, &mut finder)?;
    let budget = buffers.budget(bytes.len());
    let views = &buffers.views(document, root, &budget)?;
    let reader = Reader {
        document,
        root,
        views,
        budget,
        finder,
        scene: stage::empty_scene(),
        transforms: Vec::new(),
        appearances: HashMap::new(),
        images: Images::new(Convention::Viewer),
        image_ids: HashMap::new(),
        plans: Vec::new(),
        mesh_ids: HashMap::new(),
    };
    reader.read(options)
}

/// A scene under construction.
struct Reader<'a> {
    document: &'a Document<'a>,
    root: &'a Root<'a>,
    /// The bytes of each buffer view.
    views: &'a [Cow<'a, [u8]>],
    budget: Budget,
    finder: Finder,
    scene: Scene,
    /// The transform from each node's space to world space.
    transforms: Vec<DAffine3>,
    /// The materials that were read, by their index and by whether vertex colours multiply them.
    appearances: HashMap<(Option<Int>, bool), Appearance>,
    images: Images<'a>,
    /// The id of each image that was requested, or `None` for one that is left out.
    image_ids: HashMap<(Int, Encoding), Option<ImageId>>,
    /// The plan for decoding each mesh of the scene.
    plans: Vec<Plan<'a>>,
    mesh_ids: HashMap<MeshKey<'a>, MeshId>,
}

impl Reader<'_> {
    fn read(mut self, options: &LoadOptions) -> Result<Scene> {
        self.report_extensions();
        let (nodes, visible) = self.walk_nodes()?;
        let groups = self.groups(&visible)?;
        options.accept(&self.scene)?;

        let (images, file_bytes, plans) =
            (std::mem::take(&mut self.images), self.budget.file_bytes, &self.plans);
        let (images, meshes): (_, Vec<_>) =
            rayon::join(|| images.load(file_bytes), || plans.par_iter().map(Plan::decode).collect());
        self.scene.meshes = meshes.into_iter().collect::<Result<_>>()?;
        images?.add_to(&mut self.scene);
        self.scene.drop_opaque_masks();

        let mut origin = DVec3::ZERO;
        self.place(&groups, origin);
        if let Some(recentring) = self.scene.bounds().and_then(Recentring::shift) {
            origin = recentring.origin;
            self.place(&groups, origin);
            self.scene.notice(self.document.file, &recentring.to_string());
        }
        self.camera(&nodes, origin, options)?;
        self.lights(&visible, origin)?;
        self.finder.record(&mut self.scene.origin);
        Ok(self.scene)
    }

    fn report_extensions(&mut self) {
        let required = &self.root.extensions_required;
        let mut seen = HashSet::<&str>::from_iter(HANDLED.iter().chain(WITHOUT_EFFECT).copied());
        for (list, names) in
            [("extensionsRequired", required), ("extensionsUsed", &self.root.extensions_used)]
        {
            for (index, name) in names.iter().enumerate() {
                if !seen.insert(name) {
                    continue;
                }
                let (at, feature) =
                    (self.document.part(list, index).location(), format!("the extension {}", quoted(name)));
                if list == "extensionsRequired" || VISIBLE_SCOPES.iter().any(|scope| name.contains(scope)) {
                    self.scene.approximate(at.unsupported(feature), "it is ignored");
                } else {
                    self.scene.notice(&at, &format!("{feature} is ignored"));
                }
            }
        }
    }
}
