//! The JSON of a glTF file, as far as a still picture depends on it. Defaults are the specification's.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// Declares objects in which every key may be left out: `key: Type = default`.
macro_rules! objects {
    ($(struct $name:ident { $($(#[$meta:meta])* $key:ident: $type:ty $(= $default:expr)?,)* })*) => {$(
        #[derive(Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        pub struct $name {
            $($(#[$meta])* pub $key: $type,)*
        }

        #[allow(clippy::derivable_impls)]
        impl Default for $name {
            fn default() -> Self {
                Self { $($key: objects!(@default $($default)?),)* }
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// An index, a size or a code: 32 bits, which JSON may also spell as `1.0` or `1e3`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "f64")]
pub struct Int(pub usize);

impl TryFrom<f64> for Int {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let whole = f64::from(number as u32) == number;
        whole.then_some(Self(number as usize)).ok_or_else(|| format!("{number:?} is not an index or a size"))
    }
}

/// The default of an index that must be given.
pub const MISSING: Int = Int(usize::MAX);

/// The accessor of each attribute, by the attribute's name.
pub type Attributes = BTreeMap<String, Int>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a glTF object")]
pub struct Root<'a> {
    pub extensions_used: Vec<String>,
    pub extensions_required: Vec<String>,
    pub scene: Option<Int>,
    pub scenes: Vec<Scene>,
    pub nodes: Vec<Node>,
    pub meshes: Vec<Mesh>,
    pub skins: Vec<Skin>,
    pub cameras: Vec<Camera>,
    pub materials: Vec<Material>,
    pub textures: Vec<Texture>,
    pub samplers: Vec<Sampler>,
    #[serde(borrow)]
    pub images: Vec<Image<'a>>,
    pub accessors: Vec<Accessor>,
    pub buffer_views: Vec<BufferView>,
    #[serde(borrow)]
    pub buffers: Vec<Buffer<'a>>,
    pub extensions: RootExtensions,
}

/// A URI. It is borrowed, since a data URI may be most of the file.
#[derive(Deserialize)]
pub struct Uri<'a>(#[serde(borrow)] pub Cow<'a, str>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
pub struct Image<'a> {
    #[serde(borrow)]
    pub uri: Option<Uri<'a>>,
    pub buffer_view: Option<Int>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
pub struct Buffer<'a> {
    #[serde(borrow)]
    pub uri: Option<Uri<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum AlphaMode {
    #[default]
    Opaque,
    Mask,
    Blend,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LightKind {
    Point,
    Spot,
    Directional,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Codec {
    #[default]
    Attributes,
    Triangles,
    Indices,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Filter {
    #[default]
    None,
    Octahedral,
    Quaternion,
    Exponential,
    Color,
}

// The scene graph.
objects! {
    struct Scene {
        nodes: Vec<Int>,
    }
    struct Node {
        name: String,
        children: Vec<Int>,
        matrix: Option<Box<[f64; 16]>>,
        translation: [f64; 3],
        rotation: [f64; 4] = [0.0, 0.0, 0.0, 1.0],
        scale: [f64; 3] = [1.0; 3],
        mesh: Option<Int>,
        skin: Option<Int>,
        camera: Option<Int>,
        weights: Option<Vec<f32>>,
        extensions: NodeExtensions,
    }
    struct NodeExtensions {
        #[serde(rename = "KHR_lights_punctual")]
        light: Option<NodeLight>,
        #[serde(rename = "EXT_mesh_gpu_instancing")]
        instancing: Option<Instancing>,
        #[serde(rename = "KHR_node_visibility")]
        visibility: Visibility,
    }
    struct NodeLight {
        light: Int = MISSING,
    }
    struct Instancing {
        attributes: Attributes,
    }
    struct Visibility {
        visible: bool = true,
    }
    struct Skin {
        joints: Vec<Int>,
        inverse_bind_matrices: Option<Int>,
    }
    struct Camera {
        name: String,
        #[serde(rename = "type")]
        kind: String,
        perspective: Option<Lens>,
        orthographic: Option<Lens>,
    }
    struct Lens {
        aspect_ratio: Option<f32>,
        yfov: f32,
        xmag: f32,
        ymag: f32,
        znear: f32,
        zfar: f32 = f32::INFINITY,
    }
    struct RootExtensions {
        #[serde(rename = "KHR_lights_punctual")]
        punctual: Lights,
    }
    struct Lights {
        lights: Vec<Light>,
    }
    struct Light {
        #[serde(rename = "type")]
        kind: Option<LightKind>,
        color: [f32; 3] = [1.0; 3],
        intensity: f32 = 1.0,
        range: Option<f32>,
        spot: Cone,
    }
    struct Cone {
        inner_cone_angle: f32,
        outer_cone_angle: f32 = std::f32::consts::FRAC_PI_4,
    }
}

// Geometry.
objects! {
    struct Mesh {
        primitives: Vec<Primitive>,
        weights: Vec<f32>,
    }
    struct Primitive {
        attributes: Attributes,
        indices: Option<Int>,
        material: Option<Int>,
        mode: Int = Int(4),
        targets: Vec<Attributes>,
        extensions: BTreeMap<String, IgnoredAny>,
    }
    struct Accessor {
        buffer_view: Option<Int>,
        byte_offset: Int,
        component_type: Int,
        normalized: bool,
        count: Int,
        #[serde(rename = "type")]
        shape: String,
        sparse: Option<Sparse>,
    }
    struct Sparse {
        count: Int,
        indices: SparsePart,
        values: SparsePart,
    }
    struct SparsePart {
        buffer_view: Int = MISSING,
        byte_offset: Int,
        component_type: Int,
    }
    struct BufferView {
        buffer: Int = MISSING,
        byte_offset: Int,
        byte_length: Int,
        byte_stride: Int,
        extensions: ViewExtensions,
    }
    struct ViewExtensions {
        #[serde(rename = "EXT_meshopt_compression", alias = "KHR_meshopt_compression")]
        meshopt: Option<Meshopt>,
    }
    struct Meshopt {
        buffer: Int = MISSING,
        byte_offset: Int,
        byte_length: Int,
        byte_stride: Int,
        count: Int,
        mode: Codec,
        filter: Filter,
    }
}

// Textures.
objects! {
    struct Texture {
        source: Option<Int>,
        sampler: Option<Int>,
        extensions: TextureExtensions,
    }
    struct TextureExtensions {
        #[serde(rename = "EXT_texture_webp")]
        webp: Option<Source>,
        #[serde(rename = "KHR_texture_basisu")]
        ktx2: Option<IgnoredAny>,
    }
    struct Source {
        source: Option<Int>,
    }
    struct Sampler {
        mag_filter: Int,
        wrap_s: Int,
        wrap_t: Int,
    }
    struct TextureInfo {
        index: Int = MISSING,
        tex_coord: Int,
        /// The scale of a normal map.
        scale: f32 = 1.0,
        extensions: InfoExtensions,
    }
    struct InfoExtensions {
        #[serde(rename = "KHR_texture_transform")]
        transform: Transform,
    }
    struct Transform {
        offset: [f32; 2],
        rotation: f32,
        scale: [f32; 2] = [1.0; 2],
        tex_coord: Option<Int>,
    }
}

/// An optional texture. It is boxed, since most of a material's textures are absent.
pub type Map = Option<Box<TextureInfo>>;

// Materials.
objects! {
    struct Material {
        name: String,
        pbr_metallic_roughness: MetallicRoughness,
        normal_texture: Map,
        emissive_factor: [f32; 3],
        emissive_texture: Map,
        alpha_mode: AlphaMode,
        alpha_cutoff: f32 = 0.5,
        double_sided: bool,
        extensions: MaterialExtensions,
    }
    struct MetallicRoughness {
        base_color_factor: [f32; 4] = [1.0; 4],
        base_color_texture: Map,
        metallic_factor: f32 = 1.0,
        roughness_factor: f32 = 1.0,
        metallic_roughness_texture: Map,
    }
    struct MaterialExtensions {
        #[serde(rename = "KHR_materials_pbrSpecularGlossiness")]
        specular_glossiness: Option<SpecularGlossiness>,
        #[serde(rename = "KHR_materials_unlit")]
        unlit: Option<IgnoredAny>,
        #[serde(rename = "KHR_materials_emissive_strength")]
        emission: Emission,
        #[serde(rename = "KHR_materials_ior")]
        ior: Ior,
        #[serde(rename = "KHR_materials_specular")]
        specular: Specular,
        #[serde(rename = "KHR_materials_transmission")]
        transmission: Transmission,
        #[serde(rename = "KHR_materials_volume")]
        volume: Volume,
        #[serde(rename = "KHR_materials_clearcoat")]
        clearcoat: Clearcoat,
        #[serde(rename = "KHR_materials_sheen")]
        sheen: Sheen,
        #[serde(rename = "KHR_materials_anisotropy")]
        anisotropy: Anisotropy,
        #[serde(rename = "KHR_materials_diffuse_transmission")]
        translucency: Translucency,
        #[serde(rename = "KHR_materials_iridescence")]
        iridescence: Iridescence,
        #[serde(rename = "KHR_materials_dispersion")]
        dispersion: Dispersion,
    }
    struct SpecularGlossiness {
        diffuse_factor: [f32; 4] = [1.0; 4],
        diffuse_texture: Map,
        specular_factor: [f32; 3] = [1.0; 3],
        glossiness_factor: f32 = 1.0,
        specular_glossiness_texture: Map,
    }
    struct Emission {
        emissive_strength: f32 = 1.0,
    }
    struct Ior {
        ior: f32 = 1.5,
    }
    struct Specular {
        specular_factor: f32 = 1.0,
        specular_texture: Map,
        specular_color_factor: [f32; 3] = [1.0; 3],
        specular_color_texture: Map,
    }
    struct Transmission {
        transmission_factor: f32,
        transmission_texture: Map,
    }
    struct Volume {
        thickness_factor: f32,
        attenuation_distance: f32 = f32::INFINITY,
        attenuation_color: [f32; 3] = [1.0; 3],
    }
    struct Clearcoat {
        clearcoat_factor: f32,
        clearcoat_texture: Map,
        clearcoat_roughness_factor: f32,
        clearcoat_roughness_texture: Map,
        clearcoat_normal_texture: Map,
    }
    struct Sheen {
        sheen_color_factor: [f32; 3],
        sheen_color_texture: Map,
        sheen_roughness_factor: f32,
        sheen_roughness_texture: Map,
    }
    struct Anisotropy {
        anisotropy_strength: f32,
        anisotropy_rotation: f32,
        anisotropy_texture: Map,
    }
    struct Translucency {
        diffuse_transmission_factor: f32,
    }
    struct Iridescence {
        iridescence_factor: f32,
    }
    struct Dispersion {
        dispersion: f32,
    }
}
