//! How much of a shadow ray gets through masks and null surfaces, and which materials are thin glass.

use glam::Vec2;
use raywarp_kernel::{Data, Stack};
use raywarp_scene::{Material, MaterialId, Scene, TextureId};

use super::Materials;
use super::prepare::is_zero;
use crate::kernels::surface::Surface;
use crate::kernels::texture::{Textures, luminance};

/// The weight comes from a texture.
const TEXTURED: u32 = 1 << 0;
/// The weight is that of the first part.
const SWAPPED: u32 = 1 << 1;
/// The first part has a veil of its own.
const NESTED: u32 = 1 << 2;
/// So has the second.
const FORKED: u32 = 1 << 3;
const HOLES: u32 = 1 << 4;
/// Some part of it may be [clear](super::Bsdf::is_clear), and is no hole.
const PANE: u32 = 1 << 5;

/// A thin sheet of at most this roughness counts as smooth, as in pbrt-v4. No ray would find the sun through it otherwise.
pub(super) const CLEAR_ALPHA: f32 = 1e-3;

/// A material's transparency, as a blend of that of two parts.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Veil {
    pub flags: u32,
    texture: u32,
    /// The weight of the second part.
    weight: f32,
    /// The transparency of each part where that is constant, and otherwise 0.
    ends: Vec2,
    /// The first is the smaller, so that few wait while it is followed.
    parts: [u32; 2],
}

impl Materials {
    /// Whether any material has holes. In a shader this is a constant.
    #[inline]
    pub fn has_holes(&self) -> bool {
        self.present.0.veil_flags & HOLES != 0
    }

    /// Whether any material is thin glass. In a shader this is a constant.
    #[inline]
    pub fn has_panes(&self) -> bool {
        self.present.0.veil_flags & PANE != 0
    }

    /// Whether `material` may have a [clarity](super::Bsdf::clarity) where it has no hole.
    #[inline]
    pub fn is_pane(&self, material: u32) -> bool {
        self.has_panes() && self.veils[material as usize].flags & PANE != 0
    }

    /// Whether [`transparency`](Self::transparency) can be above 0.
    #[inline]
    pub fn is_see_through(&self, material: u32) -> bool {
        self.has_holes() && self.veils[material as usize].flags & HOLES != 0
    }

    /// Whether light can go straight through `material`, by holes or as through a pane.
    #[inline]
    pub fn passes_light(&self, material: u32) -> bool {
        (self.has_holes() || self.has_panes()) && self.veils[material as usize].flags & (HOLES | PANE) != 0
    }

    /// The chance that [`bsdf`](Self::bsdf) finds a [hole](super::Bsdf::is_hole).
    #[inline]
    pub fn transparency(&self, textures: &Textures, material: u32, surface: &Surface) -> f32 {
        // The binary logarithm of the most parts in a material.
        let mut waiting = Stack::<(u32, f32), 8>::new();
        let (mut material, mut share, mut sum) = (material, 1.0, 0.0);
        loop {
            let veil = &self.veils[material as usize];
            let has = |flag: u32| self.present.0.veil_flags & flag != 0 && veil.flags & flag != 0;
            let weight = if has(TEXTURED) {
                luminance(textures.on_surface(veil.texture, surface).color).clamp(0.0, 1.0)
            } else {
                veil.weight
            };
            let weight = if has(SWAPPED) { 1.0 - weight } else { weight };
            let shares = Vec2::new(1.0 - weight, weight) * share;
            sum += shares.dot(veil.ends);
            if has(FORKED) {
                waiting.push((veil.parts[1], shares.y));
            }
            if has(NESTED) {
                (material, share) = (veil.parts[0], shares.x);
            } else if self.present.0.veil_flags & FORKED == 0 {
                return sum;
            } else {
                let Some(next) = waiting.pop() else { return sum };
                (material, share) = next;
            }
        }
    }
}

/// A part of a blend, on the host.
#[derive(Clone, Copy)]
enum Part {
    Constant(f32),
    /// A material, and the number of veils in it.
    Varying(MaterialId, u32),
}

pub fn veil(scene: &Scene, id: MaterialId) -> Veil {
    let veil = analyse(scene, id).0;
    let is_opaque = veil.flags == 0 && veil.ends == Vec2::ZERO;
    let pane = if has_pane(scene, id) { PANE } else { 0 };
    Veil { flags: pane | if is_opaque { 0 } else { veil.flags | HOLES }, ..veil }
}

fn has_pane(scene: &Scene, id: MaterialId) -> bool {
    let may_be_smooth = |roughness, scale: f32| {
        scene.constant(roughness).is_none_or(|value| (scale * luminance(value)).powi(2) <= CLEAR_ALPHA)
    };
    let material = &scene[id];
    match *material {
        Material::ThinDielectric { .. } => true,
        Material::Dielectric { eta, .. } => eta == 1.0,
        Material::MetallicRoughness(it) => {
            material.transmits(scene) && (it.thin_walled || it.eta == 1.0) && may_be_smooth(it.roughness, 1.0)
        }
        Material::PrincipledThin(it) => {
            !is_zero(scene, it.spec_trans) && may_be_smooth(it.roughness, 0.65 * it.eta - 0.35)
        }
        _ => material.children().into_iter().any(|child| has_pane(scene, child)),
    }
}

fn analyse(scene: &Scene, id: MaterialId) -> (Veil, Part) {
    let part = |id| analyse(scene, id).1;
    match scene[id] {
        Material::Null => uniform(1.0),
        Material::Mask { opacity, material } => {
            blend(scene, id, opacity, [Part::Constant(1.0), part(material)])
        }
        Material::Blend { weight, first, second } => blend(scene, id, weight, [first, second].map(part)),
        Material::BumpMap { material, .. }
        | Material::NormalMap { material, .. }
        | Material::TangentNormalMap { material, .. } => analyse(scene, material),
        _ => uniform(0.0),
    }
}

fn uniform(transparency: f32) -> (Veil, Part) {
    (Veil { ends: Vec2::splat(transparency), ..Veil::default() }, Part::Constant(transparency))
}

fn blend(scene: &Scene, id: MaterialId, texture: TextureId, mut parts: [Part; 2]) -> (Veil, Part) {
    let weight = scene.constant(texture).map(|color| luminance(color).clamp(0.0, 1.0));
    let swapped = match (parts, weight) {
        ([Part::Constant(a), Part::Constant(b)], _) if a == b => return uniform(a),
        ([Part::Constant(a), Part::Constant(b)], Some(weight)) => return uniform(a + (b - a) * weight),
        ([Part::Varying(_, a), Part::Varying(_, b)], _) => b < a,
        ([_, second], _) => matches!(second, Part::Varying(..)),
    };
    let mut veil = Veil { texture: texture.0, weight: weight.unwrap_or(0.0), ..Veil::default() };
    if weight.is_none() {
        veil.flags |= TEXTURED;
    }
    if swapped {
        parts.reverse();
        veil.flags |= SWAPPED;
    }
    let mut size = 1;
    for (index, (part, flag)) in parts.into_iter().zip([NESTED, FORKED]).enumerate() {
        match part {
            Part::Constant(transparency) => veil.ends[index] = transparency,
            Part::Varying(material, veils) => {
                veil.flags |= flag;
                veil.parts[index] = material.0;
                size += veils;
            }
        }
    }
    (veil, Part::Varying(id, size))
}
