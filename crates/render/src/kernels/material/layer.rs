//! The layer of dielectric that pbrt's coated models have, and the random walks through it that fill their tables.
//!
//! pbrt-v4 walks through the layer at every evaluation. Here the host does so beforehand, by the same rules.

use glam::{UVec2, Vec2, Vec3, Vec4};
use raywarp_scene::{Coat, Distribution, Roughness};

use super::albedo_table::Split;
use super::lobes::Microfacets;
use super::prepare::Builder;
use super::setup::Setup;
use crate::kernels::medium::Phase;
use crate::kernels::sampler::Sampler;

/// The isotropic α that loses about as much light from `direction` as `alpha` does.
#[inline]
pub fn effective_alpha(alpha: Vec2, direction: Vec3) -> f32 {
    let squares = alpha * alpha;
    (direction * direction).dot(squares.extend(0.5 * squares.element_sum())).sqrt()
}

/// The index of refraction by which a coat bends the light of a lobe under it. One below 1 would hide the lobe from some views.
#[inline]
pub fn submerged_eta(eta: f32) -> f32 {
    eta.max(1.0)
}

/// The one α that a table needs for `roughness`, which is 0 for a smooth surface. It is `None` if the table needs every α.
pub fn fixed_alpha(builder: &Builder, roughness: Option<Roughness>) -> Option<f32> {
    let Some(roughness) = roughness else { return Some(0.0) };
    builder.constant_alpha(roughness.alpha_u).filter(|_| !builder.is_anisotropic(roughness))
}

/// A [`Coat`], on the host.
#[derive(Clone, Copy)]
pub struct Layer {
    pub coat: Coat,
    /// Whether its microfacets have height-correlated shadowing.
    pub correlated: bool,
    /// The [`fixed_alpha`] of its top.
    pub alpha: Option<f32>,
    /// The number of walks for each entry of a table. A table with many rows takes fewer, since its rows average the noise out.
    pub walks: u32,
}

impl Layer {
    /// The layer of `coat`, over a base with the roughness `base`.
    pub fn new(builder: &Builder, coat: Coat, base: Option<Roughness>) -> Self {
        // Facets between equal indices scatter nothing.
        let top = coat.roughness.filter(|_| coat.eta != 1.0);
        let correlated = top.or(base).is_some_and(|rough| rough.distribution == Distribution::CorrelatedGgx);
        let alpha = fixed_alpha(builder, top);
        let axes = [alpha, fixed_alpha(builder, base)].iter().filter(|alpha| alpha.is_none()).count();
        Self { coat: Coat { roughness: top, ..coat }, correlated, alpha, walks: [2048, 512, 128][axes] }
    }

    /// The options of a material whose specular lobe is the top of this layer.
    pub fn setup(&self) -> Setup {
        Setup { roughness: self.coat.roughness, eta: self.coat.eta, ..Setup::default() }
    }

    /// Whether the layer's medium scatters light.
    pub fn is_hazy(&self) -> bool {
        self.coat.albedo != Vec3::ZERO
    }

    /// The values that the layer's tables depend on.
    pub fn key(&self) -> Vec<f32> {
        let Coat { eta, thickness, albedo, g, max_depth, .. } = self.coat;
        let top = [eta, self.alpha.unwrap_or(-1.0), self.correlated.into()];
        [&top[..], &[thickness, g, max_depth as f32], &albedo.to_array()].concat()
    }

    /// The layer's microfacets at a roughness of `alpha`, or `None` if that is 0.
    pub fn facets(&self, alpha: f32) -> Option<Microfacets> {
        (alpha > 0.0)
            .then_some(Microfacets { correlated: self.correlated, ..Microfacets::ggx(Vec2::splat(alpha)) })
    }

    /// The means of what `tally` makes of walks under a top of roughness `alpha`. Each walk starts at the base.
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

/// A random walk of light through the layer.
pub struct Walk {
    coat: Coat,
    top: Option<Microfacets>,
    sampler: Sampler,
    dimension: u32,
    height: f32,
    pub direction: Vec3,
    /// The throughput, in the linear RGB that the tables store.
    pub weight: Vec3,
    /// The number of scattering events since the light came in.
    pub events: u32,
    /// Whether the medium has scattered the light.
    pub scattered: bool,
    /// Whether the light has met total internal reflection at the top.
    pub trapped: bool,
}

impl Walk {
    /// Past this many events nothing is left, unless nothing absorbs and the walk would be endless.
    const MOST_EVENTS: u32 = 256;

    /// The next pair of uniform numbers.
    pub fn random(&mut self) -> Vec2 {
        self.dimension += 1;
        self.sampler.point(self.dimension)
    }

    /// Restarts the walk as light that comes in through the top, and gives the fraction that the top reflects.
    pub fn enter(&mut self, to_viewer: Vec3) -> f32 {
        let split = Split::new(self.top, to_viewer, self.coat.eta, self.random());
        (self.height, self.direction) = (self.coat.thickness, split.refracted.direction);
        self.weight *= split.transmitted();
        split.returned()
    }

    /// Walks on until the light meets the base, and returns false if it never will. `escape` is given the weight of the light
    /// that leaves through the top on the way.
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

    /// Moves the light to the next boundary, unless the medium scatters it first. Returns whether the medium did.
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
