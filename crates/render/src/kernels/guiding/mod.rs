//! Path guiding: sending more of a path's rays to where the light comes from.
//!
//! The guide holds a few [focal regions](focal), such as windows and brightly lit patches. At each vertex it draws a share
//! of the path's directions towards them. It also draws a share of the shadow rays through them to the environment, which
//! makes windows into portals. The host [trains](super::integrator::training) it from paths that add nothing to the image.

pub(crate) mod focal;

use std::f32::consts::TAU;

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Spec, Table};

use self::focal::{FocalRegion, MOST_GUIDED, Mixture, REGIONS};
use super::light::{LightSample, ReferencePoint};
use super::material::BsdfSample;
use super::sampler::{to_fraction, to_unit};
use super::transport::Vertex;
use super::warp::BELOW_ONE;
use super::world::World;

/// Each direction that is not guided raises a path's throughput, which among white walls would go on without bound. So the
/// guiding probability falls to 0 as the throughput nears this.
const MOST_STRENGTH: f32 = 1.6;
/// The factor by which a path's [expected contribution](GuideState::expected_contribution) falls at each vertex.
const CONTRIBUTION_DECAY: f32 = 0.9;

/// What has been learned of a scene. The default guides nothing, and a shader then holds no code for it.
#[derive(Bindings, Debug, Default)]
pub(crate) struct Guide {
    guides_directions: Spec<bool>,
    guides_shadow_rays: Spec<bool>,
    /// Empty, or [`REGIONS`] long.
    regions: Table<FocalRegion>,
}

/// What guiding adds to the state of a path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GuideState {
    /// How much more light than usual lies ahead, for Russian roulette. A guided ray has a low throughput, but is no less
    /// important for that.
    pub expected_contribution: f32,
    /// The share of the last vertex's shadow rays that were not guided.
    unguided_shadow_rays: f32,
    /// The density of the last vertex's guided shadow rays along the path's ray.
    guided_shadow_pdf: f32,
}

/// The guide at one vertex.
#[derive(Clone, Copy)]
pub(crate) struct LocalGuide<'a> {
    guide: &'a Guide,
    mixture: Mixture,
}

impl Guide {
    /// The guide for up to [`REGIONS`] regions. Shadow rays are guided only if the scene `has_environment`.
    pub fn new(regions: Vec<FocalRegion>, has_environment: bool) -> Self {
        let unused = std::iter::repeat(FocalRegion { softening: 1.0, ..FocalRegion::default() });
        let regions = regions.into_iter().chain(unused).take(REGIONS).collect();
        Self { guides_directions: Spec(true), guides_shadow_rays: Spec(has_environment), regions }
    }

    /// The guide at a vertex of a path whose throughput has this `strength`.
    #[inline(always)]
    pub fn at(&self, vertex: &impl Vertex, strength: f32) -> LocalGuide<'_> {
        let mut mixture = Mixture::empty(vertex.position());
        if self.guides_directions.0 && vertex.is_connectible() {
            let restraint =
                ((1.0 - strength * (1.0 / MOST_STRENGTH)) * (1.0 / MOST_GUIDED.x)).clamp(0.0, 1.0);
            mixture.weigh(&self.regions, vertex.lit_side(), vertex.spread() * restraint);
        }
        LocalGuide { guide: self, mixture }
    }
}

impl GuideState {
    pub const UNGUIDED: Self =
        Self { expected_contribution: 1.0, unguided_shadow_rays: 1.0, guided_shadow_pdf: 0.0 };

    /// The density with which next-event estimation finds a light that the path's ray has hit. `unguided_pdf` is the density
    /// of the lights' own sampling.
    #[inline]
    pub fn light_pdf(&self, unguided_pdf: f32, is_environment: bool) -> f32 {
        unguided_pdf * self.unguided_shadow_rays + if is_environment { self.guided_shadow_pdf } else { 0.0 }
    }
}

impl LocalGuide<'_> {
    /// The share of the vertex's directions that are left to its BSDF.
    #[inline]
    pub fn unguided_share(&self) -> f32 {
        1.0 - self.mixture.probabilities.x
    }

    /// Samples a light, or a guided direction to the environment, for random fractions in units of 2⁻³². It also gives the
    /// density of guided path directions there, for [`Self::mis_pdf`], and the density that the light has without the guide.
    #[inline(always)]
    pub fn sample_light(
        &self,
        world: &World,
        point: ReferencePoint,
        fractions: UVec2,
    ) -> Option<(LightSample, f32, f32)> {
        let (lights, regions) = (&world.lights, &self.guide.regions);
        if !self.guide.guides_shadow_rays.0 {
            let light = lights.sample_incident(&world.textures, point, fractions)?;
            return Some((light, 0.0, light.pdf));
        }
        let (uv, probability) =
            (Vec2::new(to_unit(fractions.x), to_unit(fractions.y)), self.mixture.probabilities.y);
        let (is_guided, unguided) = (uv.x < probability, 1.0 - probability);
        let light = if is_guided {
            lights.environment_along(self.mixture.sample(regions, false, uv))
        } else {
            let rest = to_fraction((uv.x - probability) / unguided, fractions.y);
            lights.sample_incident(&world.textures, point, fractions.with_x(rest))?
        };
        let guided = self.mixture.pdfs(regions, light.direction);
        let is_environment = is_guided || light.position.is_none() && light.pdf > 0.0;
        let pdf = light.pdf * unguided + if is_environment { guided.y } else { 0.0 };
        if is_environment && pdf < 1e-20 {
            return None;
        }
        let (times, over) =
            if is_environment { (if is_guided { 1.0 } else { light.pdf }, pdf) } else { (1.0, unguided) };
        Some((LightSample { weight: light.weight * (times / over), pdf, ..light }, guided.x, light.pdf))
    }

    /// The density of a path direction, as MIS counts it. Unless shadow rays are guided too, the weights lose nothing by
    /// ignoring the guide, which saves evaluating it.
    #[inline]
    pub fn mis_pdf(&self, bsdf_pdf: f32, guided_pdf: f32) -> f32 {
        if self.guide.guides_shadow_rays.0 { bsdf_pdf * self.unguided_share() + guided_pdf } else { bsdf_pdf }
    }

    /// Decides by the uniform numbers `uv` who draws the path's next direction. It gives numbers for the BSDF, and the
    /// direction if the guide drew it.
    #[inline(always)]
    pub fn sample_direction(&self, uv: Vec2) -> (Vec2, Option<Vec3>) {
        if !self.guide.guides_directions.0 {
            return (uv, None);
        }
        let probability = self.mixture.probabilities.x;
        let guided = (uv.x < probability).then(|| self.mixture.sample(&self.guide.regions, true, uv));
        (uv.with_x(((uv.x - probability) / self.unguided_share()).min(BELOW_ONE)), guided)
    }

    /// Gives a BSDF's `sample` the weight that it has in the mixture with the guide, and the density that MIS counts.
    #[inline(always)]
    pub fn reweigh(&self, sample: &mut BsdfSample, state: &mut GuideState) {
        if !self.guide.guides_directions.0 {
            return;
        }
        let guided =
            if sample.delta { Vec2::ZERO } else { self.mixture.pdfs(&self.guide.regions, sample.direction) };
        let pdf = sample.pdf * self.unguided_share() + guided.x;
        sample.weight *= sample.pdf / pdf;
        // Guiding lowers the throughput of a diffuse vertex by about this much.
        state.expected_contribution =
            (1.0 + TAU * guided.x).max(state.expected_contribution * CONTRIBUTION_DECAY);
        if self.guide.guides_shadow_rays.0 {
            sample.pdf = pdf;
            (state.unguided_shadow_rays, state.guided_shadow_pdf) =
                (1.0 - self.mixture.probabilities.y, guided.y);
        }
    }
}
