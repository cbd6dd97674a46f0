//! Opacity: how much of a shadow ray gets through masks and null surfaces, and which materials are panes of thin glass.

use glam::Vec2;
use raywarp_kernel::{Data, Stack};
use raywarp_scene::{Material, MaterialId, Scene, TextureId};

use super::Materials;
use super::flags::WRAPPER;
use super::prepare::Draft;
use crate::kernels::surface::Surface;
use crate::kernels::texture::{Textures, luminance};

/// The weight comes from a texture.
const TEXTURED: u32 = 1 << 0;
/// The parts have changed places, so the weight is that of the first.
const SWAPPED: u32 = 1 << 1;
/// The first part has a node of its own.
const NESTED: u32 = 1 << 2;
/// The second part has a node of its own too.
const FORKED: u32 = 1 << 3;
/// The material may have holes.
const HOLES: u32 = 1 << 4;
/// Some part of the material may [transmit straight on](super::Bsdf::transmits_straight), and is no hole.
const PANE: u32 = 1 << 5;

/// A thin sheet of at most this roughness counts as smooth, as in pbrt-v4. No ray would find the sun through it otherwise.
pub const PANE_ALPHA: f32 = 1e-3;

/// A material's transparency, which is 1 minus its opacity, as a blend of the transparencies of two parts.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct OpacityNode {
    pub flags: u32,
    texture: u32,
    /// The weight of the second part.
    weight: f32,
    /// The transparency of each part where that is constant, and otherwise 0.
    ends: Vec2,
    /// The materials whose nodes give the parts that vary. The first has fewer nodes, which keeps the stack of the walk short.
    parts: [u32; 2],
}

impl Materials {
    /// Whether any material has holes. In a shader this is a constant.
    #[inline]
    pub fn has_holes(&self) -> bool {
        self.present.0.opacity_flags & HOLES != 0
    }

    /// Whether any material is thin glass. In a shader this is a constant.
    #[inline]
    pub fn has_panes(&self) -> bool {
        self.present.0.opacity_flags & PANE != 0
    }

    /// Whether `material` may have a [straight transmittance](super::Bsdf::straight_transmittance) where it has no hole.
    #[inline]
    pub fn is_pane(&self, material: u32) -> bool {
        self.has_panes() && self.opacities[material as usize].flags & PANE != 0
    }

    /// Whether light can go straight through `material`, by holes or as through a pane.
    #[inline]
    pub fn passes_light(&self, material: u32) -> bool {
        (self.has_holes() || self.has_panes())
            && self.opacities[material as usize].flags & (HOLES | PANE) != 0
    }

    /// The chance that [`bsdf`](Self::bsdf) finds a [hole](super::Bsdf::is_hole).
    #[inline]
    pub fn transparency(&self, textures: &Textures, material: u32, surface: &Surface) -> f32 {
        // The stack's size is the binary logarithm of the most parts that a material may have.
        let mut waiting = Stack::<(u32, f32), 8>::new();
        let (mut material, mut share, mut sum) = (material, 1.0, 0.0);
        loop {
            let node = &self.opacities[material as usize];
            let has = |flag: u32| self.present.0.opacity_flags & flag != 0 && node.flags & flag != 0;
            let weight = if has(TEXTURED) {
                luminance(textures.on_surface(node.texture, surface).color).clamp(0.0, 1.0)
            } else {
                node.weight
            };
            let weight = if has(SWAPPED) { 1.0 - weight } else { weight };
            let shares = Vec2::new(1.0 - weight, weight) * share;
            sum += shares.dot(node.ends);
            if has(FORKED) {
                waiting.push((node.parts[1], shares.y));
            }
            if has(NESTED) {
                (material, share) = (node.parts[0], shares.x);
            } else if self.present.0.opacity_flags & FORKED == 0 {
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
    /// A material, and the number of nodes in it.
    Varying(MaterialId, u32),
}

/// On the host: whether a thin sheet may be smooth enough to be a pane, if its α is the square of `factor` times `roughness`.
pub fn may_be_pane(scene: &Scene, roughness: TextureId, factor: f32) -> bool {
    scene.constant(roughness).is_none_or(|value| (factor * luminance(value)).powi(2) <= PANE_ALPHA)
}

/// On the host: the node of a material, given the records of all.
pub fn prepare(scene: &Scene, drafts: &[Draft], id: MaterialId) -> OpacityNode {
    let node = analyse(scene, drafts, id).0;
    let is_opaque = node.flags == 0 && node.ends == Vec2::ZERO;
    let pane = if has_pane(scene, drafts, id) { PANE } else { 0 };
    OpacityNode { flags: pane | if is_opaque { 0 } else { node.flags | HOLES }, ..node }
}

fn has_pane(scene: &Scene, drafts: &[Draft], id: MaterialId) -> bool {
    let draft = &drafts[id.index()];
    let is_wrapper = draft.record.flags & WRAPPER != 0;
    draft.may_be_pane
        || is_wrapper && scene[id].children().into_iter().any(|child| has_pane(scene, drafts, child))
}

/// The node of a material, and the part that the material is in a blend.
fn analyse(scene: &Scene, drafts: &[Draft], id: MaterialId) -> (OpacityNode, Part) {
    let (draft, part) = (&drafts[id.index()], |id| analyse(scene, drafts, id).1);
    match scene[id] {
        _ if draft.record.flags & WRAPPER == 0 => uniform(draft.is_null.into()),
        Material::Mask { opacity, material } => {
            blend(scene, id, opacity, [Part::Constant(1.0), part(material)])
        }
        Material::Blend { weight, first, second } => blend(scene, id, weight, [first, second].map(part)),
        Material::BumpMap { material, .. }
        | Material::NormalMap { material, .. }
        | Material::TangentNormalMap { material, .. } => analyse(scene, drafts, material),
        _ => uniform(0.0),
    }
}

fn uniform(transparency: f32) -> (OpacityNode, Part) {
    (OpacityNode { ends: Vec2::splat(transparency), ..OpacityNode::default() }, Part::Constant(transparency))
}

fn blend(scene: &Scene, id: MaterialId, texture: TextureId, mut parts: [Part; 2]) -> (OpacityNode, Part) {
    let weight = scene.constant(texture).map(|color| luminance(color).clamp(0.0, 1.0));
    let swapped = match (parts, weight) {
        ([Part::Constant(a), Part::Constant(b)], _) if a == b => return uniform(a),
        ([Part::Constant(a), Part::Constant(b)], Some(weight)) => return uniform(a + (b - a) * weight),
        ([Part::Varying(_, a), Part::Varying(_, b)], _) => b < a,
        ([_, second], _) => matches!(second, Part::Varying(..)),
    };
    let mut node =
        OpacityNode { texture: texture.0, weight: weight.unwrap_or(0.0), ..OpacityNode::default() };
    if weight.is_none() {
        node.flags |= TEXTURED;
    }
    if swapped {
        parts.reverse();
        node.flags |= SWAPPED;
    }
    let mut size = 1;
    for (index, (part, flag)) in parts.into_iter().zip([NESTED, FORKED]).enumerate() {
        match part {
            Part::Constant(transparency) => node.ends[index] = transparency,
            Part::Varying(material, nodes) => {
                node.flags |= flag;
                node.parts[index] = material.0;
                size += nodes;
            }
        }
    }
    (node, Part::Varying(id, size))
}
