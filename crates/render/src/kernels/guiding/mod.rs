//! Path guiding: spending a path's rays where they lower the image's variance most.
//!
//! The guide holds a few [focal regions](focal), such as windows and brightly lit patches, and a [grid] of cells. A vertex's cell
//! says what share of its directions to draw towards each region, and what share of its shadow rays through each to the
//! environment, which makes windows into portals. It also says which lights are worth a shadow ray, and how likely the path is
//! to survive Russian roulette. The film's [tiles](Tile) say into how many paths a sample is split.
//!
//! The host [trains](super::integrator::training) it from paths that add nothing to the image.

pub(crate) mod focal;
pub(crate) mod grid;
pub(crate) mod statistics;

use std::f32::consts::TAU;

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Spec, Table};

use self::focal::{FocalRegion, REGIONS};
use self::grid::{Cell, Grid};
use super::light::{LightSample, NONE, ReferencePoint};
use super::material::BsdfSample;
use super::sampler::{to_fraction, to_unit};
use super::transport::Vertex;
use super::warp::BELOW_ONE;
use super::world::World;

/// The film is divided into this many tiles across and down.
pub(crate) const TILES: u32 = 32;

/// The factor by which a path's [expected contribution](GuideState::expected_contribution) falls at each vertex.
const CONTRIBUTION_DECAY: f32 = 0.9;
/// The least chance that learned Russian roulette gives a path or a shadow ray. It bounds the harm of a cell that learned wrongly.
const LEAST_CHANCE: f32 = 0.2;

/// What has been learned of a scene. The default guides nothing, and a shader then holds no code for it.
#[derive(Bindings, Debug, Default)]
pub(crate) struct Guide {
    is_trained: Spec<bool>,
    /// Whether the scene has an environment, to which shadow rays can be guided.
    has_environment: Spec<bool>,
    /// Whether vertices look up their cells. These three are no `Spec`s, so that one shader can be compiled ahead of training.
    pub has_cells: bool,
    /// How many of the regions the cells draw rays towards.
    pub used_regions: u32,
    /// Whether the cells decide Russian roulette.
    pub plays_roulette: bool,
    pub regions: Table<FocalRegion>,
    pub grid: Grid,
    pub cells: Table<Cell>,
    /// Row by row.
    pub tiles: Table<Tile>,
}

/// What has been learned of one part of the film.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Tile {
    /// The number of paths that each sample follows from its first hit.
    pub paths: u32,
    /// How much the noise of one such path matters. Times a throughput and a cell's worth, it is a chance of survival.
    pub importance: f32,
}

impl Tile {
    pub const PLAIN: Self = Self { paths: 1, importance: 1.0 };
}

/// What guiding adds to the state of a path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GuideState {
    /// See [`Tile::importance`].
    pub importance: f32,
    /// How much more light than usual lies ahead, for Russian roulette where no cell decides it. A guided ray has a low
    /// throughput, but is no less important for that.
    pub expected_contribution: f32,
    /// The last vertex's [`Cell::light_factor`].
    light_factor: f32,
    /// The density of the last vertex's guided shadow rays along the path's ray.
    guided_shadow_pdf: f32,
}

/// What the guide chose at one vertex, from which a training pass learns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Choices {
    /// The number of the vertex's cell, or [`NONE`] if it took none.
    pub cell: u32,
    /// The vertex's [spread](Vertex::spread).
    pub spread: f32,
    /// The region that the direction was drawn towards, or [`REGIONS`] if the BSDF drew it.
    pub direction: u32,
    /// The region that the shadow ray was drawn through, or [`REGIONS`] plus its stratum.
    pub light: u32,
    /// The density of the direction, over that of the BSDF.
    pub density_ratio: f32,
    /// How fast the logarithm of the chance of what drew the direction changes with the cell's shares. For a region it is
    /// given as 1, and the host divides by the region's share.
    pub sensitivity: f32,
}

/// The guide at one vertex.
#[derive(Clone, Copy)]
pub(crate) struct LocalGuide<'a> {
    guide: &'a Guide,
    cell: Cell,
    position: Vec3,
    /// The factor on the cell's shares of directions.
    share_scale: f32,
    pub choices: Choices,
}

impl Guide {
    /// The fewest elements of a table of cells or entries. Code for SIMD lanes depends on the size of a shorter one.
    pub const LEAST_TABLE: usize = 256;

    /// The guide that has learned nothing yet, but whose shader is that of any trained one.
    pub fn blank(has_environment: bool) -> Self {
        Self {
            is_trained: Spec(true),
            has_environment: Spec(has_environment),
            regions: vec![FocalRegion::default(); REGIONS].into(),
            grid: Grid { entries: vec![0; Self::LEAST_TABLE].into(), ..Grid::default() },
            cells: vec![Cell::PLAIN; Self::LEAST_TABLE].into(),
            tiles: vec![Tile::PLAIN; (TILES * TILES) as usize].into(),
            ..Self::default()
        }
    }

    /// Whether it is any other than the default. In a shader this is a constant.
    #[inline]
    pub fn is_trained(&self) -> bool {
        self.is_trained.0
    }

    /// The tile of a cell of the film.
    #[inline]
    pub fn tile(&self, world: &World, cell: UVec2) -> Tile {
        if !self.is_trained.0 {
            return Tile::PLAIN;
        }
        let centre = cell.as_vec2() + (0.5 - world.filter.border() as f32);
        let place = (centre * (TILES as f32 / world.camera.resolution.as_vec2())).as_uvec2();
        self.tiles[(place.y.min(TILES - 1) * TILES + place.x.min(TILES - 1)) as usize]
    }

    /// The guide at a vertex of a path whose throughput has this `strength`.
    #[inline(always)]
    pub fn at(&self, vertex: &impl Vertex, strength: f32) -> LocalGuide<'_> {
        let (position, spread) = (vertex.position(), vertex.spread());
        let (mut number, mut cell) = (NONE, Cell::PLAIN);
        if self.uses_cells() && vertex.is_connectible() {
            number = self.grid.cell(position, vertex.lit_side());
            cell = self.cells[number as usize];
        }
        // Each unguided direction strengthens a path. Unless roulette is learned too, one that has grown strong is left alone.
        let share_scale =
            if self.plays_roulette { spread } else { spread * (2.0 - 0.5 * strength).clamp(0.0, 1.0) };
        let (direction, light) = (REGIONS as u32, REGIONS as u32);
        let choices =
            Choices { cell: number, spread, direction, light, density_ratio: 1.0, sensitivity: 1.0 };
        LocalGuide { guide: self, cell, position, share_scale, choices }
    }

    #[inline]
    fn uses_cells(&self) -> bool {
        self.is_trained.0 && self.has_cells
    }

    #[inline]
    fn guides_directions(&self) -> bool {
        self.is_trained.0 && self.used_regions > 0
    }

    #[inline]
    fn guides_shadow_rays(&self) -> bool {
        self.has_environment.0 && self.used_regions > 0
    }
}

impl GuideState {
    pub const UNGUIDED: Self =
        Self { importance: 1.0, expected_contribution: 1.0, light_factor: 1.0, guided_shadow_pdf: 0.0 };

    /// The density, as MIS counts it, with which next-event estimation finds a light that the path's ray has hit.
    /// `unguided_pdf` is the density of the lights' own sampling.
    #[inline]
    pub fn light_pdf(&self, unguided_pdf: f32, is_environment: bool) -> f32 {
        unguided_pdf * self.light_factor + if is_environment { self.guided_shadow_pdf } else { 0.0 }
    }
}

impl LocalGuide<'_> {
    /// The share of the vertex's directions that are left to its BSDF.
    #[inline]
    pub fn unguided_share(&self) -> f32 {
        if self.guide.guides_directions() {
            1.0 - self.cell.directions.total() * self.share_scale
        } else {
            1.0
        }
    }

    #[inline]
    fn plays_roulette(&self) -> bool {
        self.guide.is_trained.0 && self.guide.plays_roulette
    }

    /// The chance that the vertex samples a light, for a path whose strength times its importance is `weight`.
    #[inline]
    pub fn shadow_ray_chance(&self, weight: f32) -> f32 {
        if self.plays_roulette() { (weight * self.cell.shadow_worth).clamp(LEAST_CHANCE, 1.0) } else { 1.0 }
    }

    /// The chance that a path goes on, if the guide decides that. Its strength times its importance is `weight` once it has left.
    ///
    /// It is the rule of Rath et al., "EARS: Efficiency-Aware Russian Roulette and Splitting", 2022.
    #[inline]
    pub fn survival(&self, weight: f32) -> Option<f32> {
        let chance = (weight * self.choices.density_ratio * self.cell.path_worth).clamp(LEAST_CHANCE, 1.0);
        (self.plays_roulette() && weight > 0.0).then_some(chance)
    }

    /// The densities along `direction` of the guided directions, and of the guided shadow rays.
    #[inline(always)]
    fn pdfs(&self, direction: Vec3) -> Vec2 {
        let shares = [self.cell.directions, self.cell.shadow_rays];
        focal::pdfs(&self.guide.regions, self.guide.used_regions, shares, self.position, direction)
            * Vec2::new(self.share_scale, 1.0)
    }

    /// Samples a light, or a guided direction to the environment, for random fractions in units of 2⁻³². It also gives the
    /// density of guided path directions there, for [`Self::mis_pdf`], and the density that the light has without the guide.
    #[inline(always)]
    pub fn sample_light(
        &mut self,
        world: &World,
        point: ReferencePoint,
        mut fractions: UVec2,
    ) -> Option<(LightSample, f32, f32)> {
        let (lights, guide) = (&world.lights, self.guide);
        let uv = Vec2::new(to_unit(fractions.x), to_unit(fractions.y));
        let probability = if guide.guides_shadow_rays() { self.cell.shadow_rays.total() } else { 0.0 };
        let (is_guided, mut density) = (guide.guides_shadow_rays() && uv.x < probability, 1.0);
        let light = if is_guided {
            let (region, direction) = self.cell.shadow_rays.sample(&guide.regions, self.position, uv);
            self.choices.light = region;
            lights.environment_along(point, direction)
        } else {
            if guide.uses_cells() {
                let rest = ((uv.x - probability) / (1.0 - probability)).min(BELOW_ONE);
                let (stratum, warped, of_stratum) = self.cell.strata.warp(rest);
                (self.choices.light, density) = (REGIONS as u32 + stratum, of_stratum * (1.0 - probability));
                fractions.x = to_fraction(warped, fractions.y);
            }
            lights.sample_incident(&world.textures, point, fractions)?
        };
        if !guide.is_trained.0 {
            return Some((light, 0.0, light.pdf));
        }

        let (own, mut guided) = (light.pdf * self.cell.light_factor, Vec2::ZERO);
        let (mut pdf, mut factor) = (own, density.recip());
        if guide.guides_shadow_rays() {
            guided = self.pdfs(light.direction);
            if is_guided || light.position.is_none() && light.pdf > 0.0 {
                // Both kinds of shadow ray can find the environment, and the balance heuristic divides it between them.
                pdf += guided.y;
                if pdf < 1e-20 {
                    return None;
                }
                factor *= if is_guided { 1.0 } else { own } / pdf;
            }
        }
        Some((LightSample { weight: light.weight * factor, pdf, ..light }, guided.x, light.pdf))
    }

    /// The density of a path direction, as MIS counts it. Unless shadow rays are guided too, the weights lose little by
    /// ignoring the guide, which saves evaluating it.
    #[inline]
    pub fn mis_pdf(&self, bsdf_pdf: f32, guided_pdf: f32) -> f32 {
        if self.guide.guides_shadow_rays() { bsdf_pdf * self.unguided_share() + guided_pdf } else { bsdf_pdf }
    }

    /// Decides by the uniform numbers `uv` who draws the path's next direction. It gives numbers for the BSDF, and the
    /// direction if the guide drew it.
    #[inline(always)]
    pub fn sample_direction(&mut self, uv: Vec2) -> (Vec2, Option<Vec3>) {
        if !self.guide.guides_directions() {
            return (uv, None);
        }
        let unguided = self.unguided_share();
        if uv.x >= 1.0 - unguided {
            self.choices.sensitivity = self.share_scale / unguided;
            return (uv.with_x(((uv.x - (1.0 - unguided)) / unguided).min(BELOW_ONE)), None);
        }
        let within = uv.with_x(uv.x / self.share_scale);
        let (region, direction) = self.cell.directions.sample(&self.guide.regions, self.position, within);
        self.choices.direction = region;
        (uv, Some(direction))
    }

    /// Gives a BSDF's `sample` the weight that it has in the mixture with the guide, and the density that MIS counts.
    #[inline(always)]
    pub fn reweigh(&mut self, sample: &mut BsdfSample, state: &mut GuideState) {
        if self.guide.is_trained.0 {
            state.light_factor = self.cell.light_factor;
        }
        if !self.guide.guides_directions() {
            return;
        }
        let guided = if sample.delta { Vec2::ZERO } else { self.pdfs(sample.direction) };
        let pdf = sample.pdf * self.unguided_share() + guided.x;
        sample.weight *= sample.pdf / pdf;
        self.choices.density_ratio = pdf / sample.pdf;
        // Guiding lowers the throughput of a diffuse vertex by about this much.
        state.expected_contribution =
            (1.0 + TAU * guided.x).max(state.expected_contribution * CONTRIBUTION_DECAY);
        if self.guide.guides_shadow_rays() {
            (sample.pdf, state.guided_shadow_pdf) = (pdf, guided.y);
        }
    }
}
