//! A material as it lies in memory.

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use crate::kernels::texture::luminance;

/// The inputs that a texture can drive: the three colours, then the two alphas.
pub const INPUTS: u32 = 5;
pub const ALPHA_U: u32 = 3;
pub const ALPHA_V: u32 = 4;

// The flags of a record. Each of the low bits says that one input comes from a texture.
pub const TEXTURED: u32 = (1 << INPUTS) - 1;
pub const BECKMANN: u32 = 1 << 5;
pub const GGX: u32 = 1 << 6;
pub const ROUGH: u32 = BECKMANN | GGX;
pub const ANISOTROPIC: u32 = 1 << 7;
pub const TRANSMITS: u32 = 1 << 8;
/// The back is shaded as the mirror image of the front. It costs no record of its own.
pub const MIRRORED: u32 = 1 << 9;
/// The first child is on the front, and the second on the back.
pub const SIDES: u32 = 1 << 10;
/// The first colour's luminance is the weight of the second child.
pub const BLEND: u32 = 1 << 11;
/// The first colour is a height, and the second is its scale.
pub const BUMP_MAP: u32 = 1 << 12;
/// The first colour is a normal.
pub const NORMAL_MAP: u32 = 1 << 13;
pub const TILTED: u32 = BUMP_MAP | NORMAL_MAP;
pub const WRAPPER: u32 = SIDES | BLEND | TILTED;
/// The flag of model 0. Each later model has the next bit.
pub const FIRST_MODEL: u32 = 1 << 20;

/// Four 16-byte loads, of which a shader makes only those that its scene needs.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Record {
    pub flags: u32,
    pub parameters: Parameters,
    pub children: [u32; 2],
}

/// What a [`Model`](super::Model) knows of its material at a point. All models share these
/// registers, so that they take no more together than the largest does.
#[derive(Clone, Copy, Debug, Data)]
pub struct Parameters {
    /// Colours that the model names as it likes. Textures can drive them.
    pub colors: [Vec3; 3],
    /// The roughness along the tangent and the bitangent. Textures can drive it.
    pub alpha: Vec2,
    /// The index of refraction beyond the surface over that on the viewer's side.
    pub eta: f32,
    /// Where the model's table starts.
    pub table: u32,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { colors: [Vec3::ZERO; 3], alpha: Vec2::ZERO, eta: 1.0, table: 0 }
    }
}

impl Record {
    /// Sets the inputs in order: the first alpha sets both, and an anisotropic material then sets the second.
    #[inline]
    pub fn set_input(&mut self, input: u32, value: Vec3) {
        // Mitsuba's least roughness, which keeps the densities finite.
        let alpha = luminance(value).max(1e-4);
        // A variable index would move the array from a GPU's registers to its memory.
        match input {
            0 => self.parameters.colors[0] = value,
            1 => self.parameters.colors[1] = value,
            2 => self.parameters.colors[2] = value,
            ALPHA_U => self.parameters.alpha = Vec2::splat(alpha),
            _ => self.parameters.alpha.y = alpha,
        }
    }
}
