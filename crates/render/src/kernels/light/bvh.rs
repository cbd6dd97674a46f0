//! The light BVH. It chooses among the lights nearby by what each could give one point, after Conty Estevez and Kulla, "Importance
//! Sampling of Many Lights with Adaptive LightBvh Splitting", 2018.
//!
//! Nodes have four children, and their bounds are spheres, both of positions and of normals. So weighing a child
//! takes a few products and no angles.

use glam::{IVec3, UVec4, Vec3, Vec4};
use raywarp_kernel::{Bindings, Data, Table};

use super::{Kinds, NONE};
use crate::kernels::sampler::{hash, to_unit};
use crate::kernels::warp::BELOW_ONE;

/// Marks a child that is an emitter and not a node.
pub(crate) const LEAF: u32 = 1 << 31;

/// Past a choice this unlikely, too few bits of the random number are left, and a new one takes over.
const FEW_BITS: f32 = 1.0 / 4096.0;

/// A point for which a light is chosen.
#[derive(Clone, Copy, Debug)]
pub struct ReferencePoint {
    /// Where it is.
    pub position: Vec3,
    /// The normal on the side from which it takes light.
    pub lit_side: PackedNormal,
}

impl ReferencePoint {
    /// The point at `position` that takes light from all sides.
    #[inline]
    pub fn at(position: Vec3) -> Self {
        Self { position, lit_side: PackedNormal::NONE }
    }
}

/// A normal in one word, so that a path can carry it: 10 signed bits for each axis.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct PackedNormal(u32);

impl PackedNormal {
    /// No normal: the point takes light from all sides.
    pub const NONE: Self = Self(0);
    const SCALE: f32 = 511.0;
    /// A bound on the length of the rounding error.
    const ERROR: f32 = 2.0 / Self::SCALE;

    /// Packs a unit vector, or zero.
    #[inline]
    pub fn new(normal: Vec3) -> Self {
        let bits = (normal * Self::SCALE).as_ivec3().as_uvec3() & 1023;
        Self(bits.x << 22 | bits.y << 12 | bits.z << 2)
    }

    /// The vector that it was made from, but for rounding.
    #[inline]
    pub fn unpack(self) -> Vec3 {
        let bits = self.0 as i32;
        IVec3::new(bits >> 22, bits << 10 >> 22, bits << 20 >> 22).as_vec3() * (1.0 / Self::SCALE)
    }

    /// A vector and a number, whose `vector · direction + number` is at least the cosine towards a direction.
    #[inline]
    fn bound(self) -> (Vec3, f32) {
        (self.unpack(), if self.0 == 0 { 1.0 } else { Self::ERROR })
    }
}

/// Four groups of lights, side by side. A group's intensity towards the unit vector `v` is about
/// `intensity * (axis · v + spread)`.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Node {
    pub centre: [Vec4; 3],
    pub radius: Vec4,
    /// What is added to squared distances: a quarter of the squared radius, and never 0.
    pub softening: Vec4,
    pub axis: [Vec4; 3],
    pub spread: Vec4,
    /// How far any light lies behind the centre, along its own normal.
    pub setback: Vec4,
    /// Each child's share of the node's intensity, which is 0 where there is no child.
    pub intensity: Vec4,
    /// Positions of nodes, or of emitters with [`LEAF`].
    pub children: UVec4,
}

/// The BVH of the lights that are not at infinity.
#[derive(Bindings, Debug, Default)]
pub(crate) struct LightBvh {
    /// The position of the scene's root or, with [`LEAF`], of its only emitter.
    pub root: u32,
    /// The nodes of the scene's BVH, and of the BVHs that [placements](super::area::Placement) share.
    pub nodes: Table<Node>,
    /// For each node, four times its parent's position plus its place there. A root has [`NONE`].
    pub links: Table<u32>,
}

/// An emitter that [`LightBvh::choose`] chose.
pub(crate) struct Pick {
    pub emitter: u32,
    pub probability: f32,
    /// What is left of the random number: uniform in `[0, 1)`.
    pub remainder: f32,
}

impl Node {
    /// Each child's probability. One is 0 only if none of its light can reach `point`. With no point they follow the intensities.
    #[inline(always)]
    fn probabilities(&self, kinds: Kinds, point: Option<ReferencePoint>) -> Vec4 {
        let Some(point) = point else { return self.intensity };
        let (normal, lift) = point.lit_side.bound();
        let x = self.centre[0] - point.position.x;
        let y = self.centre[1] - point.position.y;
        let z = self.centre[2] - point.position.z;
        // Close up, a group is no point: its cosines and its distance level off.
        let distance2 = x * x + y * y + z * z + self.softening;
        let near = distance2.sqrt().recip();
        let arriving = (x * normal.x + y * normal.y + z * normal.z + self.radius) * near + lift;
        let mut weights = self.intensity * near * near * arriving.saturate();
        if kinds.directed {
            let leaving = self.setback - (self.axis[0] * x + self.axis[1] * y + self.axis[2] * z);
            weights *= (leaving * near + self.spread).saturate();
        }
        weights * weights.element_sum().max(f32::MIN_POSITIVE).recip()
    }
}

impl LightBvh {
    /// An emitter under the node at position `root` for the uniform number `u`, unless the choice runs into lights that all
    /// face away. `noise` is any random word.
    #[inline(always)]
    pub fn choose(
        &self,
        kinds: Kinds,
        root: u32,
        point: Option<ReferencePoint>,
        u: f32,
        noise: u32,
    ) -> Option<Pick> {
        let (mut next, mut probability, mut u, mut spent) =
            (if kinds.deep_bvh { root } else { 0 }, 1.0, u, 1.0);
        loop {
            let node = &self.nodes[next as usize];
            let probabilities = node.probabilities(kinds, point);
            let (second, third) =
                (probabilities.x + probabilities.y, probabilities.x + probabilities.y + probabilities.z);
            let (below, share, child) = if u < probabilities.x {
                (0.0, probabilities.x, node.children.x)
            } else if u < second {
                (probabilities.x, probabilities.y, node.children.y)
            } else if u < third {
                (second, probabilities.z, node.children.z)
            } else {
                (third, probabilities.w, node.children.w)
            };
            if share < f32::MIN_POSITIVE {
                return None;
            }
            (next, probability, spent) = (child, probability * share, spent * share);
            u = ((u - below) / share).min(BELOW_ONE);
            if kinds.deep_bvh && spent < FEW_BITS {
                (u, spent) = (to_unit(hash(noise ^ hash(next))), 1.0);
            }
            if !kinds.deep_bvh || next & LEAF != 0 {
                return Some(Pick { emitter: next - LEAF, probability, remainder: u });
            }
        }
    }

    /// The probability that [`Self::choose`] gives the emitter that hangs at `link`.
    #[inline(always)]
    pub fn probability(&self, kinds: Kinds, point: ReferencePoint, link: u32) -> f32 {
        let (mut link, mut probability) = (link, 1.0);
        while link != NONE {
            let probabilities = self.nodes[if kinds.deep_bvh { link as usize / 4 } else { 0 }]
                .probabilities(kinds, Some(point));
            let (even, odd) = if link & 2 == 0 {
                (probabilities.x, probabilities.y)
            } else {
                (probabilities.z, probabilities.w)
            };
            probability *= if link & 1 == 0 { even } else { odd };
            if !kinds.deep_bvh {
                break;
            }
            link = self.links[link as usize / 4];
        }
        probability
    }
}
