//! A material as it lies in memory, and as a model sees it.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;

use super::second_lobe::SecondLobe;
use crate::kernels::texture::luminance;

// The inputs that a texture can drive: three colours, two alphas, a fourth colour and twelve scalars.
pub const ALPHA_U: u32 = 3;
pub const ALPHA_V: u32 = 4;
pub const FOURTH_COLOR: u32 = 5;
pub const FIRST_SCALAR: u32 = 6;
pub const INPUTS: u32 = FIRST_SCALAR + 12;

// The flags of a record. Each of the low bits says that one input comes from a texture.
pub const TEXTURED: u32 = (1 << FOURTH_COLOR) - 1;
pub const BECKMANN: u32 = 1 << 5;
pub const GGX: u32 = 1 << 6;
pub const ROUGH: u32 = BECKMANN | GGX;
/// Both specular lobes have height-correlated shadowing.
pub const CORRELATED: u32 = 1 << 7;
pub const ANISOTROPIC: u32 = 1 << 8;
pub const TRANSMITS: u32 = 1 << 9;
/// The material has [`Extras`].
pub const EXTENDED: u32 = 1 << 10;
/// The back is shaded as the mirror image of the front. It costs no record of its own.
pub const MIRRORED: u32 = 1 << 11;
/// The first child is on the front, and the second on the back.
pub const SIDES: u32 = 1 << 12;
/// The first colour's luminance is the weight of the second child.
pub const BLEND: u32 = 1 << 13;
/// The first colour is a height, and the second's x is its scale.
pub const BUMP_MAP: u32 = 1 << 14;
/// The first colour is a normal.
pub const NORMAL_MAP: u32 = 1 << 15;
/// The first colour is a normal in glTF's tangent space, and the second's x is its scale.
pub const TANGENT_MAP: u32 = 1 << 16;
pub const TILTED: u32 = BUMP_MAP | NORMAL_MAP | TANGENT_MAP;
pub const WRAPPER: u32 = SIDES | BLEND | TILTED;
/// The specular lobes are of GGX and refract nothing, and are rough enough to gain by a tighter choice of facets.
pub const BOUNDED: u32 = 1 << 17;
/// The flag of model 0. Each later model has the next bit.
pub const FIRST_MODEL: u32 = 1 << MODEL_SHIFT;
pub const MODEL_SHIFT: u32 = 18;

// The features of extended materials. First those of the shared lobes.
/// The specular lobe transmits as a thin sheet does: into the mirror image of its reflection.
pub const THIN: u32 = 1 << 0;
/// The diffuse lobe transmits too.
pub const TRANSLUCENT: u32 = 1 << 1;
pub const SECOND_LOBE: u32 = 1 << 2;
/// The second lobe has Berry's distribution, and not GGX.
pub const BERRY: u32 = 1 << 3;
/// The second lobe lies under a boundary of the material's `eta`.
pub const SUBMERGED: u32 = 1 << 4;
/// The maps around the material do not tilt the second lobe.
pub const SECOND_UNTILTED: u32 = 1 << 5;
/// With that, the fourth colour is its normal in tangent space, and the ninth scalar is the scale.
pub const SECOND_NORMALS: u32 = 1 << 6;
// Then those of a coat's table.
/// It has a row for each roughness of the coat.
pub const COAT_VARIES: u32 = 1 << 7;
/// It has a row for each roughness of the base.
pub const BASE_VARIES: u32 = 1 << 8;
/// The coat's medium scatters.
pub const HAZY: u32 = 1 << 9;
// Then those that models test for themselves.
pub const BASE_ANISOTROPIC: u32 = 1 << 10;
pub const DISNEY_SHEEN: u32 = 1 << 11;
pub const DISNEY_FLATNESS: u32 = 1 << 12;
pub const DISNEY_GLASS: u32 = 1 << 13;
pub const DISNEY_ANISOTROPY: u32 = 1 << 14;
pub const GLTF_SHEEN: u32 = 1 << 15;
pub const GLTF_GLASS: u32 = 1 << 16;
pub const GLTF_CLEARCOAT: u32 = 1 << 17;
/// The tenth and eleventh scalars are the direction in glTF's tangent space along which `alpha.x` runs.
pub const GLTF_ANISOTROPY: u32 = 1 << 18;

/// Four 16-byte loads, of which a shader makes only those that its scene needs.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Record {
    pub flags: u32,
    pub colors: [Vec3; 3],
    pub alpha: Vec2,
    pub eta: f32,
    pub table: u32,
    pub children: [u32; 2],
}

/// What the larger models need beside a [`Record`].
#[derive(Clone, Copy, Debug, Data)]
pub struct Extras {
    pub scalars: [Vec4; 3],
    pub color: Vec3,
    pub features: u32,
    /// A bit for each input that comes from a texture.
    pub inputs: u32,
    pub tables: [u32; 3],
}

/// What a [`Model`](super::Model) knows of its material at a point. All models share these
/// registers, so that they take no more together than the largest in the scene does.
#[derive(Clone, Copy, Debug)]
pub struct Parameters {
    /// Colours that the model names as it likes. Textures can drive them.
    pub colors: [Vec3; 4],
    /// Numbers that the model names as it likes. Textures can drive them.
    pub scalars: [Vec4; 3],
    /// The roughness along the tangent and the bitangent. Textures can drive it.
    pub alpha: Vec2,
    /// The index of refraction beyond the surface over that on the viewer's side.
    pub eta: f32,
    /// Whether the viewer is behind a surface that transmits.
    pub inside: bool,
    /// Where the model's tables start.
    pub tables: [u32; 4],
    /// The share of a translucent diffuse lobe's samples that go through the surface.
    pub translucency: f32,
    /// For a model that learns its albedo as it begins.
    pub albedo: Vec3,
    pub(super) second: SecondLobe,
    pub(super) features: u32,
    /// The features of the whole scene, which a shader knows when it is compiled.
    present: u32,
}

impl Parameters {
    #[inline]
    pub(super) fn new(record: &Record, present: u32) -> Self {
        Self {
            colors: [record.colors[0], record.colors[1], record.colors[2], Vec3::ZERO],
            scalars: [Vec4::ZERO; 3],
            alpha: record.alpha,
            eta: record.eta,
            inside: false,
            tables: [record.table, 0, 0, 0],
            translucency: 0.0,
            albedo: Vec3::ZERO,
            second: SecondLobe::default(),
            features: 0,
            present,
        }
    }

    #[inline]
    pub(super) fn extend(&mut self, extras: &Extras) {
        self.colors[3] = extras.color;
        self.scalars = extras.scalars;
        self.tables = [self.tables[0], extras.tables[0], extras.tables[1], extras.tables[2]];
        self.features = extras.features;
    }

    /// Whether the material has a feature. Where no material has, a shader holds no code for it.
    #[inline]
    pub(super) fn uses(&self, feature: u32) -> bool {
        self.present & feature != 0 && self.features & feature != 0
    }

    /// Gives the second lobe its chance and returns the diffuse lobe's, each in proportion to its light.
    #[inline]
    pub(super) fn share_samples(&mut self, diffuse: f32, specular: f32, second: f32) -> f32 {
        let scale = 1.0 / (diffuse + specular + second).max(1e-20);
        self.second.chance = second * scale;
        diffuse * scale
    }

    /// Sets one of the inputs that are `possible`. They are set in order: the first alpha sets both, and
    /// an anisotropic material then sets the second.
    #[inline]
    pub(super) fn set_input(&mut self, input: u32, value: Vec3, possible: u32) {
        // A variable index would move an array from a GPU's registers to its memory.
        let is = |candidate: u32| possible >> candidate & 1 != 0 && input == candidate;
        // Mitsuba's least roughness, which keeps the densities finite.
        let alpha = luminance(value).max(1e-4);
        if is(0) {
            self.colors[0] = value;
        } else if is(1) {
            self.colors[1] = value;
        } else if is(2) {
            self.colors[2] = value;
        } else if is(ALPHA_U) {
            self.alpha = Vec2::splat(alpha);
        } else if is(ALPHA_V) {
            self.alpha.y = alpha;
        } else if is(FOURTH_COLOR) {
            self.colors[3] = value;
        }
        let group = |old: Vec4, first: u32| {
            let new = |old: f32, lane: u32| if is(first + lane) { luminance(value) } else { old };
            Vec4::new(new(old.x, 0), new(old.y, 1), new(old.z, 2), new(old.w, 3))
        };
        if possible >> FIRST_SCALAR != 0 {
            let [low, middle, high] = self.scalars;
            self.scalars =
                [group(low, FIRST_SCALAR), group(middle, FIRST_SCALAR + 4), group(high, FIRST_SCALAR + 8)];
        }
    }
}
