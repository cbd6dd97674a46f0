//! A random walk through a scene, from the camera or from a light.

use glam::{UVec2, Vec2, Vec3};

use super::vertex::{Crossing, MediumVertex, SurfaceVertex, Vertex};
use crate::kernels::color::Color;
use crate::kernels::contact::TieBreak;
use crate::kernels::dimension::Use;
use crate::kernels::geometry::{Hit, Ray};
use crate::kernels::material::BsdfSample;
use crate::kernels::medium::Surroundings;
use crate::kernels::sampler::{Sampler, to_unit};
use crate::kernels::world::World;

/// What every kind of path carries from one vertex to the next. A shader keeps only the fields that its scene needs.
///
/// A *segment* joins two vertices. It takes several rays if it passes through holes or thin glass.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    /// The ray to trace next.
    pub ray: Ray,
    /// The product of the weights of all scattering so far.
    pub throughput: Color,
    /// The number of segments before the one that `ray` belongs to.
    pub depth: u32,
    /// The walk's random numbers.
    pub sampler: Sampler,
    /// The number of surfaces that the walk has passed through without scattering.
    passed: u32,
    /// The distance from the start of the segment to the ray's origin.
    travelled: f32,
    /// The medium and the solids in which the ray starts.
    surroundings: Surroundings,
    /// The state of the search for the first of several coincident surfaces.
    tie_break: TieBreak,
}

impl Walk {
    /// The walk that starts along `ray`, in these `surroundings`.
    #[inline(always)]
    pub fn new(ray: Ray, surroundings: Surroundings, sampler: Sampler) -> Self {
        let (throughput, tie_break) = (Color::ONE, TieBreak::Idle);
        Self { ray, throughput, depth: 0, sampler, passed: 0, travelled: 0.0, surroundings, tie_break }
    }

    /// The walk that leaves the camera through a point of the film, in pixels from its top left corner.
    #[inline(always)]
    pub fn from_camera(world: &World, film_point: Vec2, sampler: Sampler) -> Self {
        let lens = world.camera.sample_lens(sampler, 0);
        let ray = Ray { time: sampler.number(Use::Time.at(0)), ..world.camera.ray(film_point, lens) };
        Self::new(ray, world.surroundings_of_camera_ray(ray.origin), sampler)
    }

    /// The sampler's dimension for one use of random numbers. Each ray of a walk has dimensions of its own.
    #[inline]
    pub fn dimension(&self, world: &World, purpose: Use) -> u32 {
        purpose.at(self.ray_number(world))
    }

    #[inline]
    fn ray_number(&self, world: &World) -> u32 {
        let may_pass = world.has_holes() || world.has_panes() || world.hides_any() || world.media.nest();
        if may_pass { self.depth + self.passed } else { self.depth }
    }

    /// The current ray's point for one use, in units of 2⁻³², from a lattice that stratifies the first bounces together.
    #[inline(always)]
    pub(crate) fn lattice_bits(&self, world: &World, purpose: Use) -> UVec2 {
        self.sampler.lattice_bits(self.dimension(world, purpose), purpose.multiplier(self.ray_number(world)))
    }

    /// The same point in `[0, 1)²`.
    #[inline(always)]
    pub(crate) fn lattice_point(&self, world: &World, purpose: Use) -> Vec2 {
        let bits = self.lattice_bits(world, purpose);
        Vec2::new(to_unit(bits.x), to_unit(bits.y))
    }

    /// The current ray's number in `[0, 1)` for one use.
    #[inline]
    pub fn number(&self, world: &World, purpose: Use) -> f32 {
        self.sampler.number(self.dimension(world, purpose))
    }

    /// The current ray's point in `[0, 1)²` for one use.
    #[inline]
    pub fn point(&self, world: &World, purpose: Use) -> Vec2 {
        self.sampler.point(self.dimension(world, purpose))
    }

    /// Traces the walk to the next surface that scatters it, unless it leaves the scene first.
    ///
    /// It passes through holes and whatever the scene hides from the camera, and it ignores media.
    #[inline(always)]
    pub fn next_surface(&mut self, world: &World) -> Option<Crossing> {
        loop {
            let Some(hit) = world.geometry.trace(&self.ray, false) else {
                if self.turns_back(world) {
                    continue;
                }
                return None;
            };
            let Some(crossing) = self.arrive(world, &hit) else { continue };
            let is_absent = crossing.is_void(world) || self.is_hidden(world, &crossing);
            if !(is_absent || world.has_holes() && self.vertex(world, &crossing).is_hole(world)) {
                return Some(crossing);
            }
            self.pass_through(&crossing);
        }
    }

    /// The vertex at a `crossing` that the walk has come to. This reads the material's textures.
    #[inline(always)]
    pub fn vertex<'a>(&self, world: &'a World, crossing: &'a Crossing) -> SurfaceVertex<'a> {
        SurfaceVertex::new(world, crossing, self.number(world, Use::Layer))
    }

    /// Starts a new segment, which leaves `vertex` along `sample`.
    #[inline(always)]
    pub fn scatter(&mut self, world: &World, vertex: &impl Vertex, sample: &BsdfSample) {
        (self.ray, self.surroundings) = vertex.spawn(world, sample.direction);
        self.throughput *= sample.weight;
        (self.travelled, self.depth) = (0.0, self.depth + 1);
    }

    /// Plays Russian roulette once the walk has left `vertex`, and says whether it goes on. `strength` is the walk's
    /// expected contribution, relative to that of one that has lost nothing.
    #[inline]
    pub fn survives(&mut self, world: &World, vertex: &impl Vertex, strength: f32) -> bool {
        let chance = world.settings.roulette.survival(self.depth, strength, vertex.longest_walk(world));
        self.survives_with(chance, self.number(world, Use::Roulette))
    }

    /// Plays Russian roulette with this `chance` of survival, for the uniform number `u`.
    #[inline]
    pub(crate) fn survives_with(&mut self, chance: f32, u: f32) -> bool {
        if u < chance {
            self.throughput *= chance.recip();
        }
        u < chance
    }

    /// The vertex at which the current segment starts.
    #[inline]
    pub(crate) fn segment_start(&self, world: &World) -> Vec3 {
        let may_pass = world.has_holes() || world.has_panes() || world.contacts.reorder.0;
        self.ray.origin - if may_pass { self.ray.direction * self.travelled } else { Vec3::ZERO }
    }

    /// Takes the walk through the medium before `hit`. Gives the vertex at which it scatters there, if it does, and the
    /// light that the medium emits on the way, times the throughput.
    #[inline(always)]
    pub(crate) fn cross_medium(&mut self, world: &World, hit: Option<Hit>) -> (Option<MediumVertex>, Color) {
        // The rays that sort out coincident surfaces cover ground that the walk has already crossed.
        let is_new = !world.contacts.reorder.0 || matches!(self.tie_break, TieBreak::Idle);
        if !world.media.exist() || !is_new {
            return (None, Color::ZERO);
        }
        let (dimension, ray) = (self.dimension(world, Use::Distance), self.ray.up_to(hit));
        let medium = world.media.medium(self.surroundings);
        let sample = world.media.sample_distance(medium, &ray, self.throughput, self.sampler, dimension);
        self.throughput = sample.throughput;
        let vertex = sample.distance.map(|t| MediumVertex {
            position: ray.at(t),
            phase: world.media.phase(medium, self.ray.direction),
            surroundings: self.surroundings,
            time: self.ray.time,
        });
        (vertex, sample.emitted)
    }

    /// Whether the ray only looks for another surface in the place of the last one, so that a miss does not end the walk.
    #[inline]
    pub(crate) fn is_probing(&self, world: &World) -> bool {
        world.contacts.reorder.0 && matches!(self.tie_break, TieBreak::Probing { .. })
    }

    /// After a miss: whether the ray was [probing](Self::is_probing), and must now be traced back to the last surface.
    #[inline]
    pub(crate) fn turns_back(&mut self, world: &World) -> bool {
        let is_probing = self.is_probing(world);
        if is_probing {
            self.tie_break = self.tie_break.settle(&mut self.ray);
        }
        is_probing
    }

    /// The surface at `hit`. It is `None` while a coincident surface may come first, and the ray must then be traced again.
    #[inline(always)]
    pub(crate) fn arrive(&mut self, world: &World, hit: &Hit) -> Option<Crossing> {
        let surface = world.unbent_surface(&self.ray, hit);
        if world.contacts.reorder.0 {
            let origin = self.ray.origin;
            self.tie_break = world.contacts.break_tie(self.tie_break, &mut self.ray, hit.t, &surface);
            if !matches!(self.tie_break, TieBreak::Idle) {
                self.travelled += (self.ray.origin - origin).dot(self.ray.direction);
                return None;
            }
        }
        Some(Crossing::new(world, surface, self.ray, hit.t, self.surroundings))
    }

    /// Whether a walk from the camera is still on its first segment, and the scene hides this surface from it.
    #[inline]
    pub(crate) fn is_hidden(&self, world: &World, crossing: &Crossing) -> bool {
        world.hides_any() && self.depth == 0 && world.hides(&crossing.surface, crossing.arrival.direction)
    }

    /// Goes on with the same segment beyond a surface.
    #[inline]
    pub(crate) fn pass_through(&mut self, crossing: &Crossing) {
        let rest = crossing.surface.pass(&crossing.arrival, crossing.t);
        self.travelled += (rest.origin - self.ray.origin).dot(rest.direction);
        (self.ray, self.surroundings) = (rest, crossing.interface.beyond);
        self.passed += 1;
    }

    /// Goes on through `vertex` if that is thin glass and `sample` runs straight through it, and says whether it did.
    #[inline]
    pub(crate) fn passes_pane(&mut self, world: &World, vertex: &impl Vertex, sample: &BsdfSample) -> bool {
        if vertex.is_pane(world)
            && let Some(crossing) = vertex.straight_through(sample)
        {
            self.throughput *= sample.weight;
            self.pass_through(&crossing);
            return true;
        }
        false
    }

    /// Whether the ray has any length left, and carries anything.
    #[inline]
    pub(crate) fn is_alive(&self) -> bool {
        self.ray.t_max > 0.0 && !self.throughput.is_zero()
    }
}
