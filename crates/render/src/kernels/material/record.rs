//! A material as it lies in memory, and how its parameters are fetched at a point.
//!
//! A model's parameters are a struct of its own, which shared code handles as plain words. Constants are stored in those
//! words. For each textured parameter, a [`Binding`] says which words its texture overwrites.

use glam::Vec2;
use raywarp_kernel::{Data, Union};

use super::Materials;
use super::flags::{BUMP_MAP, EXTENDED, TEXTURED};
use super::lobes::Microfacets;
use crate::kernels::surface::Surface;
use crate::kernels::texture::{Textures, luminance};

/// The words of a model's parameters that fit in a [`Record`], and the further ones that fit in its [`Extension`].
pub const RECORD_WORDS: usize = 11;
pub const EXTENSION_WORDS: usize = 16;

/// The registers that all models share. They hold a material's parameters at first, and then what its model makes of them
/// at the point. A shader keeps only the words that its scene's models use.
pub type State = Union<32>;

/// Four 16-byte loads, of which a shader makes only those that its scene needs.
#[derive(Clone, Copy, Debug, Data)]
pub struct Record {
    /// See [`flags`](super::flags).
    pub flags: u32,
    pub parameters: Union<RECORD_WORDS>,
    /// The roughness of the specular lobe, along the tangent and the bitangent.
    pub alpha: Vec2,
    /// The index of refraction behind the surface, over that in front of it.
    pub eta: f32,
    /// The model's own [features](super::lobe_model::Features), or the index of a [general](super::general) model.
    pub features: u32,
}

/// The parameters that do not fit in a [`Record`].
pub type Extension = Union<EXTENSION_WORDS>;

/// Connects a texture to a parameter. A material's first binding has the material's own index.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Binding {
    pub texture: u32,
    /// One of the constants below. The first two are added to the parameter's offset in words.
    pub target: u32,
    /// The index of the material's next binding, or 0 if this is its last.
    pub next: u32,
}

impl Binding {
    /// The texture's three channels go to a parameter.
    pub const RGB: u32 = 0;
    /// Its luminance goes to a parameter.
    pub const SCALAR: u32 = 32;
    /// Its luminance goes to both axes of the specular lobe's roughness.
    pub const ALPHA: u32 = 64;
    /// Its luminance goes to the roughness along the bitangent. This binding comes after any for both axes.
    pub const ALPHA_V: u32 = 65;
}

/// Which [bindings](Binding) a scene has. A shader holds no code for the others.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct BindingsInUse {
    /// Each bit stands for the target at that offset.
    rgb_offsets: u32,
    scalar_offsets: u32,
    has_alpha: bool,
    has_alpha_v: bool,
    /// Whether any material has more than one binding.
    has_several: bool,
}

impl BindingsInUse {
    /// Takes in the bindings of one material.
    pub fn add(&mut self, bindings: &[Binding]) {
        for binding in bindings {
            match binding.target {
                Binding::ALPHA => self.has_alpha = true,
                Binding::ALPHA_V => self.has_alpha_v = true,
                target @ Binding::SCALAR.. => self.scalar_offsets |= 1 << (target - Binding::SCALAR),
                target => self.rgb_offsets |= 1 << (target - Binding::RGB),
            }
        }
        self.has_several |= bindings.len() > 1;
    }
}

/// A [`Record`] with all its parameters, and with its textures' values in them.
#[derive(Clone, Copy, Debug)]
pub struct Fetched {
    pub flags: u32,
    pub parameters: State,
    pub alpha: Vec2,
    pub eta: f32,
    pub features: u32,
}

impl Materials {
    /// The parameters of `material` at a point. Wrappers and lobe models read textures only here, so that a shader has one
    /// copy of the texture code for all of them.
    #[inline]
    pub(super) fn fetch(&self, textures: &Textures, material: u32, surface: &Surface) -> Fetched {
        let Record { flags, parameters, mut alpha, eta, features } = self.records[material as usize];
        let mut parameters = State::new(parameters);
        if self.has(flags, EXTENDED) {
            parameters.set_at(RECORD_WORDS as u32, self.extensions[material as usize], 1 << RECORD_WORDS);
        }
        if self.has(flags, TEXTURED) {
            let (in_use, mut index) = (&self.present.0.bindings, material);
            loop {
                let binding = &self.bindings[index as usize];
                let lookup = textures.on_surface(binding.texture, surface);
                // Loading these only now keeps two registers free while the texture is filtered.
                let (target, next) = (binding.target, binding.next);
                let rgb = if self.has(flags, BUMP_MAP) { lookup.slope.extend(0.0) } else { lookup.color };
                let scalar = luminance(rgb);
                parameters.set_at(target, rgb, in_use.rgb_offsets);
                parameters.set_at(target.wrapping_sub(Binding::SCALAR), scalar, in_use.scalar_offsets);
                if in_use.has_alpha && target == Binding::ALPHA {
                    alpha = Vec2::splat(scalar.max(Microfacets::MIN_ALPHA));
                }
                if in_use.has_alpha_v && target == Binding::ALPHA_V {
                    alpha.y = scalar.max(Microfacets::MIN_ALPHA);
                }
                if !in_use.has_several || next == 0 {
                    break;
                }
                index = next;
            }
        }
        Fetched { flags, parameters, alpha, eta, features }
    }
}
