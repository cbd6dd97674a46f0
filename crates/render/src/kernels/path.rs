//! The steps of a path, which [`schedule`](super::schedule) puts in order.
//!
//! At each [vertex](super::vertex) the path samples a light and a direction to go on in, and weighs the two by the
//! power heuristic (Veach and Guibas, 1995). Either may instead be aimed at one of the scene's [foci](super::focus).

use std::f32::consts::TAU;

use glam::{UVec2, Vec2, Vec3};

use super::contact::Contest;
use super::dimension::Use;
use super::film::is_valid;
use super::focus::{Aim, Foci, MOST_AIMED};
use super::geometry::{Hit, Ray, Skip};
use super::light::{Arrival, Facing, LightSample, Viewer};
use super::material::BsdfSample;
use super::medium::Surroundings;
use super::sampler::{Sampler, to_fraction, to_unit};
pub use super::shadow::Shadow;
use super::vertex::{InMedium, OnSurface, Vertex};
use super::warp::BELOW_ONE;
pub use super::world::{HiddenBacks, Rules, Viewpoint, World};

/// The `pdf` of a direction that sampling a light cannot give.
const SPECULAR: f32 = 0.0;
/// The `pdf` of a ray that still runs as it left the camera. It counts as specular.
const UNBENT: f32 = -1.0;

/// The light of a path that is inside more solids than it can keep track of. It is not [valid](is_valid).
const OVERFLOW: f32 = f32::MAX;

/// Aiming makes no path stronger than this.
const MOST_STRENGTH: f32 = 1.6;
/// The factor by which a path's [worth](Path::worth) falls at each bounce.
const WORTH_DECAY: f32 = 0.9;

/// All that a path carries from one vertex to the next. A shader keeps only what its scene has a use for.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The ray to trace next.
    pub ray: Ray,
    /// The light found so far.
    radiance: Vec3,
    /// The factor on any light that `ray` finds.
    throughput: Vec3,
    /// The density by solid angle of the ray's direction, or `SPECULAR`, or `UNBENT`.
    pub(super) pdf: f32,
    /// The share of the last vertex's shadow rays that were not aimed, and the density along the ray of those that were.
    unaimed: f32,
    portal_pdf: f32,
    /// The side from which the last vertex took light.
    pub(super) facing: Facing,
    /// How far the ray's origin is from that vertex, if it has passed through holes or panes.
    travelled: f32,
    /// The index of refraction around the ray, over that around the camera.
    eta: f32,
    /// How much more light than usual lies ahead. A ray towards a focus has little throughput, but is no less important.
    worth: f32,
    /// What the ray starts in.
    surroundings: Surroundings,
    /// Whether the ray is looking for the first of several surfaces in one place.
    contest: Contest,
    /// The segments before `ray`.
    pub(super) depth: u32,
    /// The holes and panes that the path has passed through.
    holes: u32,
    /// Whether only smooth mirrors and glass have bent the path, so that it shows the camera an image.
    is_sharp: bool,
    sampler: Sampler,
}

/// What is left to do after [`Path::shade`].
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// A shadow ray to test, and then to give to [`Path::illuminate`].
    pub shadow: Option<Shadow>,
    /// Whether [`Path::ray`] is a new ray to trace.
    pub continues: bool,
    /// The [breadth](Vertex::breadth) of the vertex, if there was one.
    pub(super) breadth: f32,
}

impl Step {
    const END: Self = Self { shadow: None, continues: false, breadth: 0.0 };
}

impl Path {
    /// The path of sample number `sample` of a [cell](super::filter), as it leaves the camera.
    #[inline(always)]
    pub fn start(world: &World, cell: UVec2, sample: u32) -> Self {
        Self::through(world, world.filter.place(cell, sample), Sampler::new(world.rules.seed, cell, sample))
    }

    /// The path through a point of the film, in pixels.
    #[inline(always)]
    pub(super) fn through(world: &World, film_point: Vec2, sampler: Sampler) -> Self {
        let lens = if world.camera.has_lens() { sampler.point(Use::Lens.at(0)) } else { Vec2::ZERO };
        let (ray, mut surroundings) = (world.camera.ray(film_point, lens), world.viewpoint.surroundings);
        if world.viewpoint.straddles.0 {
            surroundings = world.surroundings_at(ray.origin, world.camera.position, surroundings);
        }
        Self {
            ray,
            radiance: Vec3::ZERO,
            throughput: if world.rules.max_depth == 0 { Vec3::ZERO } else { Vec3::ONE },
            pdf: UNBENT,
            unaimed: 1.0,
            portal_pdf: 0.0,
            facing: Facing::ALL,
            travelled: 0.0,
            eta: 1.0,
            worth: 1.0,
            surroundings,
            contest: Contest::Open,
            depth: 0,
            holes: 0,
            is_sharp: true,
            sampler,
        }
    }

    /// Takes in what [`ray`](Self::ray) found, and scatters there or in the medium on the way.
    #[inline(always)]
    pub fn shade(&mut self, world: &World, foci: &Foci, hit: Option<Hit>) -> Step {
        let is_open = !world.contacts.reorder.0 || matches!(self.contest, Contest::Open);
        if is_open && let Some(position) = self.cross_medium(world, hit) {
            let phase = world.media.phase(world.media.medium(self.surroundings), self.ray.direction);
            let vertex = InMedium { position, phase, surroundings: self.surroundings };
            return if self.is_complete(world) { Step::END } else { self.scatter(world, foci, &vertex) };
        }
        let Some(hit) = hit else {
            if self.is_probing(world) {
                self.contest = self.contest.settle(&mut self.ray);
                return Step { continues: true, ..Step::END };
            }
            self.escape(world);
            return Step::END;
        };
        let surface = world.surface(&self.ray, &hit);
        if world.contacts.reorder.0 {
            let origin = self.ray.origin;
            self.contest = world.contacts.judge(self.contest, &mut self.ray, hit.t, &surface);
            if !matches!(self.contest, Contest::Open) {
                self.travelled += (self.ray.origin - origin).dot(self.ray.direction);
                return Step { continues: true, ..Step::END };
            }
        }
        let (arrival, t) = (self.ray, hit.t);
        let interface = world.interface(&surface, &arrival, t, self.surroundings);
        if world.media.nest() && interface.overflows {
            self.radiance = Vec3::splat(OVERFLOW);
            return Step::END;
        }
        let is_hidden = world.hides_any() && self.depth == 0 && world.hides(&surface, arrival.direction);
        if !is_hidden
            && let Some(light) =
                world.lights.emitted(&world.textures, self.viewer(world), arrival.direction, &surface)
        {
            self.receive(light, 0.0);
        }
        let (is_void, has_unlit) = (world.media.nest() && interface.is_void, world.materials.has_unlit());
        if is_void && self.pdf > 0.0 {
            // Shadow rays stop here, so this ray alone finds the light beyond.
            self.pdf = SPECULAR;
        }
        if !is_hidden && !is_void {
            if self.is_complete(world) && !world.is_see_through(surface.shape) && !has_unlit {
                return Step::END;
            }
            let bsdf = world.bsdf(
                &surface,
                &arrival,
                &interface,
                self.sampler.number(self.dimension(world, Use::Layer)),
            );
            if has_unlit && self.is_sharp {
                self.radiance += self.throughput * bsdf.glow().to_rgb();
            }
            if !(world.has_holes() && bsdf.is_hole()) {
                let is_sealed = world.has_shading_normals() && !bsdf.is_glass();
                let vertex = OnSurface { surface, bsdf, interface, arrival, t, is_sealed };
                let may_be_complete = world.has_holes() || world.has_panes() || has_unlit;
                if !(may_be_complete && self.is_complete(world)) {
                    return self.scatter(world, foci, &vertex);
                }
                // The last segment cannot scatter, but it goes on through thin glass.
                if !vertex.is_pane(world) {
                    return Step::END;
                }
                self.throughput *= bsdf.clarity().to_rgb();
            }
        }
        self.pass(surface.pass(&arrival, t), interface.beyond);
        Step { continues: self.ray.t_max > 0.0 && self.throughput != Vec3::ZERO, ..Step::END }
    }

    /// Takes in the light of a shadow ray, given any one hit along it.
    #[inline(always)]
    pub fn illuminate(&mut self, world: &World, shadow: &Shadow, blocker: Option<Hit>) {
        if let Some(light) = shadow.light(world, blocker) {
            self.radiance += light;
        }
    }

    /// Takes in the light of a ray that hit nothing, and has been through any medium. It must not be [probing](Self::is_probing).
    #[inline]
    pub fn escape(&mut self, world: &World) {
        if !(world.rules.hide_emitters.0 && self.pdf == UNBENT) {
            let mut arrival = world.lights.escaped(self.ray.direction);
            arrival.radiance *= world.lights.portals.factor(self.viewer(world).position, self.ray.direction);
            self.receive(arrival, self.portal_pdf);
        }
    }

    /// Whether the ray only looks for another surface in the place of the last one, so that a miss does not end the path.
    #[inline]
    pub fn is_probing(&self, world: &World) -> bool {
        world.contacts.reorder.0 && matches!(self.contest, Contest::Probing { .. })
    }

    /// The light found so far. It is not [valid](is_valid) if any step went wrong.
    #[inline]
    pub fn value(&self) -> Vec3 {
        if is_valid(self.throughput) { self.radiance } else { self.throughput }
    }

    /// Gives the light found so far, and forgets it.
    #[inline]
    pub(super) fn take_light(&mut self) -> Vec3 {
        let light = self.radiance;
        self.radiance = Vec3::ZERO;
        light
    }

    /// The throughput, but for refraction's scaling of radiance, which leaving the medium undoes.
    #[inline]
    fn strength(&self) -> f32 {
        self.throughput.max_element() * self.eta * self.eta
    }

    /// The factor on the chance of aiming a bounce. Each that is not aimed makes the path stronger, which among white
    /// walls would go on without bound.
    #[inline]
    fn boldness(&self) -> f32 {
        ((1.0 - self.strength() * (1.0 / MOST_STRENGTH)) * (1.0 / MOST_AIMED.x)).clamp(0.0, 1.0)
    }

    /// Whether the ray is the last segment that the path may have.
    #[inline]
    fn is_complete(&self, world: &World) -> bool {
        self.depth + 1 >= world.rules.max_depth
    }

    /// Each ray of a path has dimensions of its own.
    #[inline]
    fn dimension(&self, world: &World, purpose: Use) -> u32 {
        let may_pass = world.has_holes() || world.has_panes() || world.hides_any() || world.media.nest();
        purpose.at(if may_pass { self.depth + self.holes } else { self.depth })
    }

    /// The last vertex, as the lights saw it.
    #[inline]
    fn viewer(&self, world: &World) -> Viewer {
        let may_pass = world.has_holes() || world.has_panes() || world.contacts.reorder.0;
        let behind = if may_pass { self.ray.direction * self.travelled } else { Vec3::ZERO };
        Viewer { position: self.ray.origin - behind, facing: self.facing }
    }

    /// Takes the path through the medium before `hit`, and gives the point at which it scatters, if it does.
    #[inline(always)]
    fn cross_medium(&mut self, world: &World, hit: Option<Hit>) -> Option<Vec3> {
        if !world.media.exist() {
            return None;
        }
        let (dimension, segment) = (self.dimension(world, Use::Distance), self.ray.up_to(hit));
        let medium = world.media.medium(self.surroundings);
        let flight = world.media.fly(medium, &segment, self.throughput, self.sampler, dimension);
        self.throughput = flight.throughput;
        self.radiance += flight.emitted;
        flight.scatters_at.map(|t| segment.at(t))
    }

    /// Goes on with the `rest` of the ray beyond a surface. That is no bounce.
    #[inline]
    fn pass(&mut self, rest: Ray, surroundings: Surroundings) {
        self.travelled += (rest.origin - self.ray.origin).dot(rest.direction);
        (self.ray, self.surroundings) = (rest, surroundings);
        self.holes += 1;
    }

    /// Adds light that the ray has found by itself, and that aimed shadow rays find with the density `portal_pdf`.
    #[inline]
    fn receive(&mut self, arrival: Arrival, portal_pdf: f32) {
        let light_pdf = arrival.pdf * self.unaimed + portal_pdf;
        let share = if self.pdf > 0.0 { power_heuristic(self.pdf, light_pdf) } else { 1.0 };
        self.radiance += self.throughput * arrival.radiance * share;
    }

    #[inline(always)]
    fn scatter(&mut self, world: &World, foci: &Foci, vertex: &impl Vertex) -> Step {
        let facing = Facing::new(vertex.facing());
        let aim = foci.aim(vertex, self.boldness());
        let shadow = if vertex.is_smooth() { self.sample_light(world, vertex, facing, &aim) } else { None };
        let continues = self.bounce(world, vertex, facing, &aim) && self.survives(world, vertex);
        Step { shadow, continues, breadth: vertex.breadth() }
    }

    /// A light or an aimed direction to the sky, and the density of aimed bounces along it.
    #[inline(always)]
    fn choose_light(
        &self,
        world: &World,
        viewer: Viewer,
        aim: &Aim,
        dimension: u32,
    ) -> Option<(LightSample, f32)> {
        let fractions = self.sampler.point_bits(dimension);
        if !aim.has_shadows() {
            return Some((world.lights.sample(&world.textures, viewer, fractions)?, 0.0));
        }
        let (uv, unaimed) = (Vec2::new(to_unit(fractions.x), to_unit(fractions.y)), 1.0 - aim.chances.y);
        let is_aimed = uv.x < aim.chances.y;
        let light = if is_aimed {
            world.lights.sky(aim.sample(false, uv))
        } else {
            let rest = to_fraction((uv.x - aim.chances.y) / unaimed, fractions.y);
            world.lights.sample(&world.textures, viewer, fractions.with_x(rest))?
        };
        let aimed = aim.densities(light.direction);
        let is_sky = is_aimed || light.position.is_none() && light.pdf > 0.0;
        let pdf = light.pdf * unaimed + if is_sky { aimed.y } else { 0.0 };
        if is_sky && pdf < 1e-20 {
            return None;
        }
        let (times, over) =
            if is_sky { (if is_aimed { 1.0 } else { light.pdf }, pdf) } else { (1.0, unaimed) };
        Some((LightSample { weight: light.weight * (times / over), pdf, ..light }, aimed.x))
    }

    #[inline(always)]
    fn sample_light(&self, world: &World, vertex: &impl Vertex, facing: Facing, aim: &Aim) -> Option<Shadow> {
        let dimension = self.dimension(world, Use::Light);
        let viewer = Viewer { position: vertex.position(), facing };
        let (mut light, aimed) = self.choose_light(world, viewer, aim, dimension)?;
        if light.position.is_none() && light.pdf > 0.0 {
            light.weight *= world.lights.portals.factor(viewer.position, light.direction);
        }
        let scattering = vertex.evaluate(light.direction);
        if scattering.value.is_zero() {
            return None;
        }
        // Without portals, the weights lose nothing by ignoring the foci, which saves looking at them.
        let bounce_pdf =
            if aim.has_shadows() { scattering.pdf * (1.0 - aim.chances.x) + aimed } else { scattering.pdf };
        let share = if light.pdf > 0.0 { power_heuristic(light.pdf, bounce_pdf) } else { 1.0 };
        let (mut ray, surroundings) = vertex.spawn(world, light.direction);
        if !world.shadows_skip() {
            ray.skip = Skip::NONE;
        }
        if let Some(position) = light.position {
            ray = ray.aimed_at(position);
        } else if world.media.exist() && light.pdf == 0.0 {
            // No sunlight would get through a medium without end. As in pbrt and Mitsuba, it crosses the scene's width.
            ray.t_max = world.geometry.bounds.min.distance(world.geometry.bounds.max);
        }
        Some(Shadow {
            ray,
            gain: self.throughput * scattering.value.to_rgb() * light.weight * share,
            pdf: light.pdf,
            deferred: light.deferred,
            surroundings,
            random: self.sampler.stream(dimension),
        })
    }

    /// Samples the next ray, and says whether there is one.
    #[inline(always)]
    fn bounce(&mut self, world: &World, vertex: &impl Vertex, facing: Facing, aim: &Aim) -> bool {
        let lobe = self.sampler.number(self.dimension(world, Use::Lobe));
        let (mut uv, mut given) = (self.sampler.point(self.dimension(world, Use::Direction)), None);
        let unaimed = 1.0 - aim.chances.x;
        if aim.has_bounces() {
            given = (uv.x < aim.chances.x).then(|| aim.sample(true, uv));
            uv.x = ((uv.x - aim.chances.x) / unaimed).min(BELOW_ONE);
        }
        let sample = vertex.sample_or_take(lobe, uv, given);
        if vertex.is_pane(world)
            && let Some(sample) = sample
            && let Some((rest, surroundings)) = vertex.pass(&sample)
        {
            self.throughput *= sample.weight.to_rgb() / unaimed;
            self.pass(rest, surroundings);
            return true;
        }
        (self.facing, self.travelled, self.depth) = (facing, 0.0, self.depth + 1);
        let Some(sample) = sample else { return false };
        self.turn(world, vertex, sample, aim);
        true
    }

    /// Starts a new segment along `sample`.
    #[inline(always)]
    fn turn(&mut self, world: &World, vertex: &impl Vertex, mut sample: BsdfSample, aim: &Aim) {
        if aim.has_bounces() {
            let aimed = if sample.delta { Vec2::ZERO } else { aim.densities(sample.direction) };
            let pdf = sample.pdf * (1.0 - aim.chances.x) + aimed.x;
            sample.weight *= sample.pdf / pdf;
            // Aiming lowers the throughput of a diffuse bounce by about this much.
            self.worth = (1.0 + TAU * aimed.x).max(self.worth * WORTH_DECAY);
            if aim.has_shadows() {
                (sample.pdf, self.unaimed, self.portal_pdf) = (pdf, 1.0 - aim.chances.y, aimed.y);
            }
        }
        let is_unbent = world.rules.hide_emitters.0 && self.pdf == UNBENT && vertex.pass(&sample).is_some();
        if !is_unbent {
            self.pdf = if sample.delta { SPECULAR } else { sample.pdf };
        }
        (self.ray, self.surroundings) = vertex.spawn(world, sample.direction);
        self.throughput *= sample.weight.to_rgb();
        self.eta *= sample.eta;
        self.is_sharp &= sample.delta;
    }

    /// Russian roulette, once the path has left `vertex`.
    #[inline]
    fn survives(&mut self, world: &World, vertex: &impl Vertex) -> bool {
        let u = self.sampler.number(self.dimension(world, Use::Roulette));
        let strength = self.strength() * self.worth;
        let chance = world.rules.roulette.survival(self.depth, strength, vertex.longest_walk(world));
        if u < chance {
            self.throughput *= chance.recip();
        }
        u < chance
    }
}

/// The weight of a sample drawn with the positive density `used`, which could also be drawn with `other`.
#[inline]
#[expect(clippy::manual_clamp, reason = "`clamp` spends instructions on NaN, which `used` never is")]
fn power_heuristic(used: f32, other: f32) -> f32 {
    // Within these bounds the squares neither overflow nor vanish.
    let (used, other) = (used.min(1e18).max(1e-18), other.min(1e18));
    used * used / (used * used + other * other)
}
