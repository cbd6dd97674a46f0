//! What the coated models share: their records' common part, and the random walks that fill their tables.
//!
//! pbrt-v4 walks through the layer at every evaluation. Here the host does so beforehand, by the same rules.

use glam::{UVec2, Vec2, Vec3, Vec4};
use raywarp_scene::{Coat, Distribution, Roughness, Scene, TextureId};

use super::grid::Split;
use super::microfacet::Microfacets;
use super::prepare::are_equal;
use super::record::{COAT_VARIES, HAZY};
use super::{Builder, Draft};
use crate::kernels::medium::Phase;
use crate::kernels::sampler::Sampler;
use crate::kernels::texture::luminance;

/// The isotropic α that loses about as much light from `direction` as `alpha` does.
#[inline]
pub fn seen_alpha(alpha: Vec2, direction: Vec3) -> f32 {
    let squares = alpha * alpha;
    (direction * direction).dot(squares.extend(0.5 * squares.element_sum())).sqrt()
}

/// The one α that a table needs for `roughness`, which is 0 if that is smooth, or `None` if it needs all.
pub fn fixed_alpha(scene: &Scene, roughness: Option<Roughness>) -> Option<f32> {
    let Some(Roughness { alpha_u, alpha_v, .. }) = roughness else { return Some(0.0) };
    let alpha = scene.constant(alpha_u).filter(|_| are_equal(scene, alpha_u, alpha_v))?;
    Some(luminance(alpha).max(1e-4))
}

/// A [`Coat`], on the host.
#[derive(Clone, Copy)]
pub struct Layer {
    pub coat: Coat,
    pub correlated: bool,
    /// The [`fixed_alpha`] of its top.
    pub alpha: Option<f32>,
    /// The walks for each entry of a table. One with many rows averages their noise out, and would take long.
    pub walks: u32,
}

impl Layer {
    /// Also starts a material with these `colors`, whose first specular lobe is the top of the coat.
    pub fn draft(
        builder: &Builder,
        colors: &[TextureId],
        coat: Coat,
        base: Option<Roughness>,
    ) -> (Self, Draft) {
        // Facets between equal indices scatter nothing.
        let top = coat.roughness.filter(|_| coat.eta != 1.0);
        let correlated = top.or(base).is_some_and(|rough| rough.distribution == Distribution::CorrelatedGgx);
        let alpha = fixed_alpha(builder.scene, top);
        let axes = [alpha, fixed_alpha(builder.scene, base)].iter().filter(|alpha| alpha.is_none()).count();
        let layer = Self { coat, correlated, alpha, walks: [2048, 512, 128][axes] };
        let mut draft = builder.draft(colors, top);
        draft.parameters.eta = coat.eta;
        draft.parameters.features |= if layer.alpha.is_none() { COAT_VARIES } else { 0 };
        draft.parameters.features |= if coat.albedo == Vec3::ZERO { 0 } else { HAZY };
        (layer, draft)
    }

    /// All that its tables depend on.
    pub fn key(&self) -> Vec<f32> {
        let Coat { eta, thickness, albedo, g, max_depth, .. } = self.coat;
        let top = [eta, self.alpha.unwrap_or(-1.0), self.correlated.into()];
        [&top[..], &[thickness, g, max_depth as f32], &albedo.to_array()].concat()
    }

    /// `None` for an α of 0.
    pub fn facets(&self, alpha: f32) -> Option<Microfacets> {
        (alpha > 0.0).then_some(Microfacets::ggx(alpha, self.correlated))
    }

    /// The means of what `tally` makes of walks under a top of roughness `alpha`. Each starts at the base.
    pub fn average<const N: usize>(&self, alpha: f32, tally: impl Fn(Walk) -> [Vec4; N]) -> [Vec4; N] {
        let mut sums = [Vec4::ZERO; N];
        for index in 0..self.walks {
            let walk = Walk {
                coat: self.coat,
                top: self.facets(alpha),
                sampler: Sampler::new(0, UVec2::ZERO, index),
                dimension: 0,
                height: 0.0,
                direction: Vec3::Z,
                weight: Vec3::ONE,
                events: 0,
                scattered: false,
                trapped: false,
            };
            sums.iter_mut().zip(tally(walk)).for_each(|(sum, value)| *sum += value);
        }
        sums.map(|sum| sum / self.walks as f32)
    }
}

/// Light on its way through the layer.
pub struct Walk {
    coat: Coat,
    top: Option<Microfacets>,
    sampler: Sampler,
    dimension: u32,
    height: f32,
    pub direction: Vec3,
    pub weight: Vec3,
    /// The times that it has scattered since it came in.
    pub events: u32,
    /// Whether the medium has scattered it.
    pub scattered: bool,
    /// Whether the top has reflected it totally.
    pub trapped: bool,
}

impl Walk {
    /// Past this many events nothing is left, unless nothing absorbs and the walk would be endless.
    const MOST_EVENTS: u32 = 256;

    pub fn random(&mut self) -> Vec2 {
        self.dimension += 1;
        self.sampler.point(self.dimension)
    }

    /// Comes in through the top instead, and gives the fraction that the top reflects.
    pub fn enter(&mut self, to_viewer: Vec3) -> f32 {
        let split = Split::new(self.top, to_viewer, self.coat.eta, self.random());
        (self.height, self.direction) = (self.coat.thickness, split.refracted.direction);
        self.weight *= split.transmitted();
        split.returned()
    }

    /// Goes on until it meets the base, or says that it never will. `escape` sees what leaves on the way.
    pub fn reach_base(&mut self, mut escape: impl FnMut(&Self, Vec3)) -> bool {
        while self.events < self.coat.max_depth.min(Self::MOST_EVENTS) && self.weight.max_element() > 1e-4 {
            self.events += 1;
            if self.cross_medium() {
                continue;
            }
            if self.direction.z < 0.0 {
                return true;
            }
            let flip = Vec3::new(1.0, 1.0, -1.0);
            let split = Split::new(self.top, -self.direction * flip, 1.0 / self.coat.eta, self.random());
            escape(self, self.weight * split.transmitted());
            self.weight *= split.returned();
            self.direction = split.reflected.direction * flip;
            self.trapped |= split.reflectance == 1.0;
        }
        false
    }

    /// Moves to the next boundary, or says that the medium has scattered the light first.
    fn cross_medium(&mut self) -> bool {
        let Coat { thickness, albedo, g, .. } = self.coat;
        let end = if self.direction.z < 0.0 { 0.0 } else { thickness };
        let depth = (end - self.height).abs() / self.direction.z.abs().max(1e-9);
        if albedo == Vec3::ZERO {
            self.weight *= (-depth).exp();
        } else {
            let distance = -(1.0 - self.random().x).ln();
            if distance < depth {
                self.height += distance * self.direction.z;
                self.direction = Phase { forward: self.direction, anisotropy: g }.sample(self.random());
                self.weight *= albedo;
                self.scattered = true;
                return true;
            }
        }
        self.height = end;
        false
    }
}
