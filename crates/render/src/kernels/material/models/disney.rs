//! What the two Disney models have in common: the diffuse lobe with its sheen, and the mapping of roughness.

use std::f32::consts::PI;

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;
use raywarp_scene::TextureId;

use crate::kernels::color::Color;
use crate::kernels::material::lobe_model::Context;
use crate::kernels::material::lobes::fresnel;
use crate::kernels::material::prepare::Builder;
use crate::kernels::material::setup::{Setup, bits};

// The features of both models. Each numbers its own from `FIRST_OWN_FEATURE` on.
const SHEEN: u32 = 1 << 0;
const FLATNESS: u32 = 1 << 1;
const ANISOTROPY: u32 = 1 << 2;
pub const FIRST_OWN_FEATURE: u32 = 1 << 3;

/// The parameters that shape the lobes of both models. They mean what those of [`raywarp_scene::Principled`] do.
#[derive(Clone, Copy, Data)]
pub struct Shape {
    sheen: f32,
    sheen_tint: f32,
    pub flatness: f32,
    anisotropic: f32,
}

impl Shape {
    /// On the host: the parameters, and the options that they need. The textures are in the order of the fields.
    pub fn prepare(builder: &mut Builder, textures: [TextureId; 4]) -> (Self, Setup) {
        let [has_sheen, _, is_flat, is_anisotropic] = textures.map(|texture| builder.is_nonzero(texture));
        let features = bits([(SHEEN, has_sheen), (FLATNESS, is_flat), (ANISOTROPY, is_anisotropic)]);
        let [sheen, sheen_tint, flatness, anisotropic] = textures.map(|texture| builder.scalar(texture));
        let setup = Setup { has_computed_roughness: true, is_anisotropic, features, ..Setup::default() };
        (Self { sheen, sheen_tint, flatness, anisotropic }, setup)
    }

    /// The α along the tangent and the bitangent, for a perceptual `roughness`.
    #[inline]
    pub fn alpha(&self, context: &Context, roughness: f32) -> Vec2 {
        let mut alpha = Vec2::splat(roughness * roughness);
        if context.has(ANISOTROPY) {
            let aspect = (1.0 - 0.9 * self.anisotropic).max(1e-4).sqrt();
            alpha *= Vec2::new(1.0 / aspect, aspect);
        }
        alpha.max(Vec2::splat(1e-3))
    }

    /// The colour of the sheen on a `share` of the surface. Its sampling weight is added to that of the diffuse lobe.
    #[inline]
    pub fn sheen(&self, context: &Context, hue: Color, share: f32, diffuse_weight: &mut f32) -> Color {
        if !context.has(SHEEN) {
            return Color::ZERO;
        }
        let sheen = Color::ONE.lerp(hue, self.sheen_tint) * (PI * self.sheen * share);
        *diffuse_weight += 0.02 * sheen.abs().sum();
        sheen
    }
}

/// Burley's diffuse reflection, with its retro-reflection, its fake subsurface scattering and its sheen.
#[derive(Clone, Copy)]
pub struct Diffuse {
    pub color: Color,
    pub sheen: Color,
    pub roughness: f32,
    pub flatness: f32,
}

impl Diffuse {
    /// π times the BRDF.
    #[inline]
    pub fn eval(self, context: &Context, to_light: Vec3) -> Color {
        let to_viewer = context.to_viewer;
        // This is twice the squared cosine between either direction and the half vector.
        let closeness = (1.0 + to_viewer.dot(to_light)).max(0.0);
        let retro = self.roughness * closeness;
        let (view, light) = (fresnel::schlick_weight(to_viewer.z), fresnel::schlick_weight(to_light.z));
        let mut shape =
            (1.0 - 0.5 * view) * (1.0 - 0.5 * light) + retro * (view + light + view * light * (retro - 1.0));
        if context.has(FLATNESS) {
            let grazing = (1.0 + (0.5 * retro - 1.0) * view) * (1.0 + (0.5 * retro - 1.0) * light);
            let flat = 1.25 * (grazing * (1.0 / (to_viewer.z + to_light.z.abs()) - 0.5) + 0.5);
            shape += (flat - shape) * self.flatness;
        }
        let color = self.color * shape;
        if context.has(SHEEN) {
            color + self.sheen * fresnel::schlick_weight((0.5 * closeness).sqrt())
        } else {
            color
        }
    }
}

/// The weight of Schlick's approximation, at the angle on the side of the lower index of refraction.
#[inline]
pub fn schlick_weight(cos: f32, eta: f32) -> f32 {
    fresnel::schlick_weight(if eta > 1.0 {
        cos
    } else {
        (1.0 - (1.0 - cos * cos) / (eta * eta)).max(0.0).sqrt()
    })
}
