//! The path tracer.
//!
//! At each vertex a path samples a light, which is next-event estimation, and samples the BSDF for a direction to go on in.
//! Multiple importance sampling (MIS) weighs the two by the balance heuristic. A [`Guide`] may draw some of either sample,
//! split a sample into several paths, and decide Russian roulette.
//! Where there are light paths too, a [`Partner`] takes their share of the light off.

use glam::{Vec2, Vec3};
use raywarp_kernel::{Data, kernel, regroup};

use super::partner::{Alone, Partner, Sharing};
use super::{OVERFLOW, shading_key};
use crate::kernels::KERNELS;
use crate::kernels::bidirectional::Strategy;
use crate::kernels::bidirectional::target::Arrival;
use crate::kernels::color::Color;
use crate::kernels::dimension::Use;
use crate::kernels::geometry::Hit;
use crate::kernels::guiding::{Choices, Guide, GuideState, LocalGuide};
use crate::kernels::light::{Incident, PackedNormal, ReferencePoint};
use crate::kernels::pass::{Estimate, Pass};
use crate::kernels::transport::{Roulette, ShadowRay, Vertex, Walk, balance_heuristic};
use crate::kernels::world::World;

/// The `pdf` of a direction that next-event estimation cannot give.
const SPECULAR: f32 = 0.0;
/// The `pdf` of a ray that still runs as it left the camera. It counts as specular.
const UNBENT: f32 = -1.0;

/// A sample's camera ray, and what it has hit.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct FirstHit {
    /// The point of the film that the ray goes through. Reading it is quicker than sampling the pixel filter again.
    film_point: Vec2,
    hit: Hit,
}

/// Traces the ray with which each path leaves the camera, and ends the samples that see only the environment. Neighbouring
/// rays run through the BVH together and mostly end alike, so they cost far less here than among the later rays of other paths.
#[kernel]
pub(crate) fn trace_camera_ray(
    thread: u32,
    world: &World,
    pass: &Pass,
    first: &mut FirstHit,
    estimate: &mut Estimate,
) {
    let film_point = pass.film_point(world, thread);
    let walk = pass.walk_through(world, thread, film_point);
    let hit = world.geometry.trace(&walk.ray, false);
    *first = FirstHit { film_point, hit: hit.unwrap_or(Hit::NONE) };
    let mut path = Path::new(world, walk, Alone);
    if path.escapes(world, hit) {
        *estimate = pass.estimate(path.radiance(), 1);
    }
}

/// Whether a ray that has found `hit` may scatter, there or in a medium.
#[inline]
fn may_go_on(world: &World, hit: Option<Hit>) -> bool {
    hit.is_some() || world.media.exist()
}

/// Follows the paths of each sample from their common first hit to their ends.
#[kernel]
pub(crate) fn trace_path(
    thread: u32,
    world: &World,
    guide: &Guide,
    strategy: &Strategy,
    pass: &Pass,
    first_hits: &[FirstHit],
    estimate: &mut Estimate,
) {
    let (mut sum, mut rays, mut part) = (Color::ZERO, 1, 0);
    loop {
        let ((cell, sample), FirstHit { film_point, hit }) =
            (pass.locate(thread), first_hits[thread as usize]);
        if !may_go_on(world, hit.found()) {
            break;
        }
        let tile = guide.tile(world, cell);
        let (walk, parts) = (pass.walk_through(world, thread, film_point), tile.paths);
        let mut path = Path::new(world, walk, Sharing::new(strategy, sample));
        if guide.is_trained() {
            path.walk.sampler = path.walk.sampler.split(part, parts);
            (path.radiance, path.guiding.importance) = (sum, tile.importance);
        }
        rays += follow(world, guide, &mut path, hit.found());
        (sum, part) = (path.radiance(), part + 1);
        if !guide.is_trained() || part >= parts {
            *estimate = pass.estimate(sum * (parts as f32).recip(), rays);
            break;
        }
    }
}

/// Follows a path from its first `hit` to its end, and gives the number of rays that it traced.
///
/// A turn of the loop shades a vertex, and then traces its shadow ray together with the next ray. Whatever ends the path
/// ends it at the bottom of that turn, so a thread never spends a turn on a last shadow ray or on a ray that escaped. Nothing but
/// the rays lies between the two regroups, so as a stage they need few registers.
#[inline(always)]
fn follow(world: &World, guide: &Guide, path: &mut Path<Sharing>, mut hit: Option<Hit>) -> u32 {
    let mut rays = 0;
    loop {
        let step = path.shade(world, guide, hit);
        if !step.continues {
            path.walk.ray.t_max = 0.0;
        }
        rays += u32::from(step.shadow.is_some()) + u32::from(step.continues);

        regroup(0);
        let (blocker, next) = world.geometry.trace_both(step.shadow.map(|shadow| shadow.ray), &path.walk.ray);
        regroup(shading_key(world, next));

        if let Some(shadow) = step.shadow {
            path.illuminate(world, &shadow, blocker);
        }
        hit = next;
        if !step.continues || path.escapes(world, hit) {
            break;
        }
    }
    rays
}

/// A path from the camera.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Path<P: Partner> {
    pub walk: Walk,
    pub partner: P,
    /// The density by solid angle of the segment's direction, or [`SPECULAR`], or [`UNBENT`].
    pub pdf: f32,
    /// The side from which the last vertex took light.
    pub lit_side: PackedNormal,
    /// Whether the path ends with its first segment, whatever the scene's settings say.
    pub is_one_segment: bool,
    /// The light found so far.
    radiance: Color,
    /// The index of refraction around the ray, over that around the camera.
    eta: f32,
    /// Whether only smooth mirrors and glass have bent the path, so that it shows the camera a sharp image.
    is_specular: bool,
    pub guiding: GuideState,
}

/// What is left to do after [`Path::advance`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    /// A shadow ray to trace, and then to give to [`Path::illuminate`].
    pub shadow: Option<ShadowRay>,
    /// Whether the walk has a new ray to trace.
    pub continues: bool,
    /// What the guide chose at the vertex, if there was one.
    pub choices: Option<Choices>,
}

impl Step {
    const END: Self = Self { shadow: None, continues: false, choices: None };
    const GO_ON: Self = Self { shadow: None, continues: true, choices: None };
}

impl<P: Partner> Path<P> {
    /// The path of a `walk` that is leaving the camera.
    #[inline(always)]
    pub fn new(world: &World, mut walk: Walk, partner: P) -> Self {
        if world.settings.max_depth == 0 {
            walk.throughput = Color::ZERO;
        }
        Self {
            walk,
            partner,
            pdf: UNBENT,
            lit_side: PackedNormal::NONE,
            is_one_segment: false,
            radiance: Color::ZERO,
            eta: 1.0,
            is_specular: true,
            guiding: GuideState::UNGUIDED,
        }
    }

    /// Takes in what the walk's ray found, and scatters there or in the medium on the way.
    #[inline(always)]
    pub fn advance(&mut self, world: &World, guide: &Guide, hit: Option<Hit>) -> Step {
        if self.escapes(world, hit) { Step::END } else { self.shade(world, guide, hit) }
    }

    /// Whether the ray, which has found `hit`, goes to the environment with nothing on its way. If so, this takes in its light.
    #[inline(always)]
    fn escapes(&mut self, world: &World, hit: Option<Hit>) -> bool {
        let escapes = !may_go_on(world, hit) && !self.walk.is_probing(world);
        if escapes {
            self.escape(world);
        }
        escapes
    }

    /// [`Self::advance`], for a ray that has not [escaped](Self::escapes).
    #[inline(always)]
    fn shade(&mut self, world: &World, guide: &Guide, hit: Option<Hit>) -> Step {
        if world.media.exist() {
            let (vertex, emitted) = self.walk.cross_medium(world, hit);
            self.radiance += emitted;
            if let Some(vertex) = vertex {
                return if self.is_last_segment(world) {
                    Step::END
                } else {
                    self.scatter(world, guide, &vertex)
                };
            }
        }
        let Some(hit) = hit else {
            if self.walk.turns_back(world) {
                return Step::GO_ON;
            }
            if world.media.exist() {
                self.escape(world);
            }
            return Step::END;
        };
        let Some(crossing) = self.walk.arrive(world, &hit) else { return Step::GO_ON };
        if crossing.overflows(world) {
            self.radiance = Color::splat(OVERFLOW);
            return Step::END;
        }
        let (surface, direction) = (&crossing.surface, crossing.arrival.direction);
        let is_hidden = self.walk.is_hidden(world, &crossing);
        if !is_hidden
            && let Some(light) =
                world.lights.emitted(&world.textures, self.last_vertex(world), direction, surface)
        {
            self.receive(world, light, Some(surface.position));
        }
        let (is_void, has_unlit) = (crossing.is_void(world), world.materials.has_unlit());
        if is_void && self.pdf > 0.0 {
            // Shadow rays stop here, so this ray alone finds the light beyond.
            self.pdf = SPECULAR;
            self.partner.lose_next_event();
        }
        if !is_hidden && !is_void {
            if self.is_last_segment(world) && !world.is_see_through(surface.shape) && !has_unlit {
                return Step::END;
            }
            let vertex = self.walk.vertex(world, &crossing);
            if has_unlit && self.is_specular {
                self.radiance += self.walk.throughput * vertex.bsdf.glow();
            }
            if !vertex.is_hole(world) {
                let may_be_last = world.has_holes() || world.has_panes() || has_unlit;
                if !(may_be_last && self.is_last_segment(world)) {
                    return self.scatter(world, guide, &vertex);
                }
                // The last segment cannot scatter, but it goes on through thin glass.
                if !vertex.is_pane(world) {
                    return Step::END;
                }
                self.walk.throughput *= vertex.bsdf.straight_transmittance();
            }
        }
        self.walk.pass_through(&crossing);
        Step { continues: self.walk.is_alive(), ..Step::END }
    }

    /// Takes in the light of a shadow ray, given any one hit along it.
    #[inline(always)]
    pub fn illuminate(&mut self, world: &World, shadow: &ShadowRay, blocker: Option<Hit>) {
        if let Some(light) = shadow.resolve(world, blocker) {
            self.radiance += light;
        }
    }

    /// The light found so far. It is not [valid](Color::is_valid) if any step went wrong.
    #[inline]
    pub fn radiance(&self) -> Color {
        if self.walk.throughput.is_valid() { self.radiance } else { self.walk.throughput }
    }

    /// Gives the light found so far, and forgets it.
    #[inline]
    pub fn take_radiance(&mut self) -> Color {
        let radiance = self.radiance;
        self.radiance = Color::ZERO;
        radiance
    }

    /// Takes in the light of the environment, for a ray that has left the scene.
    #[inline]
    fn escape(&mut self, world: &World) {
        if !(world.settings.hide_emitters.0 && self.pdf == UNBENT) {
            let light = world.lights.escaped(self.last_vertex(world), self.walk.ray.direction);
            self.receive(world, light, None);
        }
    }

    /// Adds light that the ray has hit, at a `position` or at infinity, weighed against the other techniques.
    #[inline]
    fn receive(&mut self, world: &World, light: Incident, position: Option<Vec3>) {
        let light_pdf = self.guiding.light_pdf(light.pdf, position.is_none());
        let mis_weight = if self.pdf > 0.0 { balance_heuristic(self.pdf, light_pdf) } else { 1.0 };
        let arrival = Arrival::new(self.walk.segment_start(world), self.walk.ray.direction, position);
        let share = self.partner.share_of_hit(&arrival, light.pdf);
        self.radiance += self.walk.throughput * light.radiance * (mis_weight * share);
    }

    /// The largest channel of the throughput, without refraction's scaling of radiance, which leaving the solid undoes.
    #[inline]
    pub fn strength(&self) -> f32 {
        self.walk.throughput.max_channel() * self.eta * self.eta
    }

    #[inline]
    fn is_last_segment(&self, world: &World) -> bool {
        self.is_one_segment || self.walk.depth + 1 >= world.settings.max_depth
    }

    /// The last vertex, as the choice of a light saw it.
    #[inline]
    fn last_vertex(&self, world: &World) -> ReferencePoint {
        ReferencePoint { position: self.walk.segment_start(world), lit_side: self.lit_side }
    }

    #[inline(always)]
    fn scatter(&mut self, world: &World, guide: &Guide, vertex: &impl Vertex) -> Step {
        self.partner.visit(world, &self.walk, vertex);
        let (point, mut guide) = (vertex.reference_point(), guide.at(vertex, self.strength()));
        let uv = self.walk.lattice_point(world, Use::Roulette);
        let chance = guide.shadow_ray_chance(self.strength() * self.guiding.importance);
        let is_lit = vertex.is_connectible() && uv.y < chance;
        let shadow = if is_lit { self.next_event(world, vertex, point, &mut guide, chance) } else { None };
        let continues = self.sample_direction(world, vertex, point, &mut guide)
            && self.survives(world, vertex, &guide, uv.x);
        Step { shadow, continues, choices: Some(guide.choices) }
    }

    /// Plays Russian roulette, by the uniform number `u`, once the path has left `vertex`.
    #[inline(always)]
    fn survives(&mut self, world: &World, vertex: &impl Vertex, guide: &LocalGuide, u: f32) -> bool {
        let (strength, depth, longest_walk) = (self.strength(), self.walk.depth, vertex.longest_walk(world));
        let chance = match guide.survival(strength * self.guiding.importance) {
            Some(chance) if longest_walk.is_none() && vertex.is_connectible() => {
                // The path has earned its weight, so the mirrors and the glass that come next must not take it for weak.
                self.guiding.expected_contribution = chance / strength.max(1e-20);
                Roulette::limit(depth, chance)
            }
            _ => world.settings.roulette.survival(
                depth,
                strength * self.guiding.expected_contribution,
                longest_walk,
            ),
        };
        self.walk.survives_with(chance, u)
    }

    /// Next-event estimation: samples a light, and gives the shadow ray to it. The vertex had this `chance` of doing so.
    #[inline(always)]
    fn next_event(
        &mut self,
        world: &World,
        vertex: &impl Vertex,
        point: ReferencePoint,
        guide: &mut LocalGuide,
        chance: f32,
    ) -> Option<ShadowRay> {
        let (sampler, dimension) = (self.walk.sampler, self.walk.dimension(world, Use::Light));
        let (light, guided_pdf, unguided_pdf) =
            guide.sample_light(world, point, self.walk.lattice_bits(world, Use::Light))?;
        let scattering = vertex.evaluate(light.direction);
        if scattering.value.is_zero() {
            return None;
        }
        let direction_pdf = guide.mis_pdf(scattering.pdf, guided_pdf);
        let mis_weight = if light.pdf > 0.0 { balance_heuristic(light.pdf, direction_pdf) } else { 1.0 };
        let arrival = Arrival::new(point.position, light.direction, light.position);
        let light_pdf = (light.pdf > 0.0).then_some(unguided_pdf);
        let share = self.partner.share_of_next_event(
            world,
            &self.walk,
            vertex,
            scattering.value,
            &arrival,
            light_pdf,
        );
        let factor = self.walk.throughput * scattering.value * (mis_weight * share / chance);
        Some(ShadowRay::new(world, vertex, &light, factor, sampler.stream(dimension)))
    }

    /// Samples the next ray, and says whether there is one.
    #[inline(always)]
    fn sample_direction(
        &mut self,
        world: &World,
        vertex: &impl Vertex,
        point: ReferencePoint,
        guide: &mut LocalGuide,
    ) -> bool {
        let (uv, guided) = guide.sample_direction(self.walk.lattice_point(world, Use::Direction));
        let Some(mut sample) = vertex.sample_or_take(self.walk.lattice_point(world, Use::Lobe).x, uv, guided)
        else {
            self.lit_side = point.lit_side;
            return false;
        };
        if self.walk.passes_pane(world, vertex, &sample) {
            self.walk.throughput *= guide.unguided_share().recip();
            return true;
        }
        self.partner.leave(world, &self.walk, vertex, &sample);
        guide.reweigh(&mut sample, &mut self.guiding);
        let stays_unbent = world.settings.hide_emitters.0
            && self.pdf == UNBENT
            && vertex.straight_through(&sample).is_some();
        if !stays_unbent {
            self.pdf = if sample.delta { SPECULAR } else { sample.pdf };
        }
        self.walk.scatter(world, vertex, &sample);
        (self.lit_side, self.eta) = (point.lit_side, self.eta * sample.eta);
        self.is_specular &= sample.delta;
        true
    }
}
