//! The two kinds of point at which a path scatters.

use glam::{Vec2, Vec3};

use super::color::Color;
use super::geometry::Ray;
use super::material::{Bsdf, BsdfSample, Evaluation};
use super::medium::{Interface, Phase, Surroundings};
use super::surface::Surface;
use super::world::World;

/// A point at which a path scatters. Directions are unit vectors that point away from it.
pub(super) trait Vertex {
    fn position(&self) -> Vec3;

    /// Whether sampling a light can help.
    fn is_smooth(&self) -> bool;

    /// The side from which light can come, or zero if it can come from all.
    fn facing(&self) -> Vec3;

    /// See [`Bsdf::breadth`].
    fn breadth(&self) -> f32;

    /// See [`Bsdf::eval_pdf`].
    fn evaluate(&self, direction: Vec3) -> Evaluation;

    /// See [`Bsdf::sample_or_take`].
    fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample>;

    /// The ray that leaves along `direction`, and what it is in.
    fn spawn(&self, world: &World, direction: Vec3) -> (Ray, Surroundings);

    /// If `sample` goes straight on through the vertex, the rest of the ray that came to it, and what that is in.
    fn pass(&self, sample: &BsdfSample) -> Option<(Ray, Surroundings)>;

    /// Whether it is thin glass, which a path and its shadow rays pass without a bounce.
    fn is_pane(&self, world: &World) -> bool;

    /// See [`Media::longest_walk`](super::medium::Media::longest_walk). It is `None` on a surface.
    fn longest_walk(&self, world: &World) -> Option<u32>;
}

pub(super) struct OnSurface<'a> {
    pub surface: Surface,
    pub bsdf: Bsdf<'a>,
    pub interface: Interface,
    /// The ray that came, and the distance at which it met the surface.
    pub arrival: Ray,
    pub t: f32,
    /// Whether light must be kept from crossing the true surface where the shading normal leans.
    pub is_sealed: bool,
}

impl OnSurface<'_> {
    /// Whether the BSDF and the true surface disagree on which side `direction` leads to.
    #[inline]
    fn leaks(&self, direction: Vec3) -> bool {
        self.is_sealed
            && self.surface.is_crossed(self.arrival.direction, direction) != self.bsdf.is_beyond(direction)
    }
}

impl Vertex for OnSurface<'_> {
    #[inline]
    fn position(&self) -> Vec3 {
        self.surface.position
    }

    #[inline]
    fn is_smooth(&self) -> bool {
        self.bsdf.is_smooth()
    }

    #[inline]
    fn facing(&self) -> Vec3 {
        self.bsdf.facing()
    }

    #[inline]
    fn breadth(&self) -> f32 {
        self.bsdf.breadth()
    }

    #[inline]
    fn evaluate(&self, direction: Vec3) -> Evaluation {
        if self.leaks(direction) { Evaluation::default() } else { self.bsdf.eval_pdf(direction) }
    }

    #[inline]
    fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let mut sample = self.bsdf.sample_or_take(u, uv, given)?;
        if self.leaks(sample.direction) {
            if !sample.delta {
                return None;
            }
            // The ray would meet the true surface again at once, so that a mirror reflects it a second time.
            sample.direction = sample.direction.reflect(self.surface.geometric_normal);
        }
        Some(sample)
    }

    #[inline]
    fn spawn(&self, world: &World, direction: Vec3) -> (Ray, Surroundings) {
        let is_through = self.surface.is_crossed(self.arrival.direction, direction);
        let surroundings = if is_through { self.interface.beyond } else { self.interface.before };
        (world.spawn(&self.surface, &self.arrival, self.t, direction), surroundings)
    }

    #[inline]
    fn pass(&self, sample: &BsdfSample) -> Option<(Ray, Surroundings)> {
        let is_straight = sample.delta && self.bsdf.is_clear() && self.bsdf.is_beyond(sample.direction);
        is_straight.then(|| (self.surface.pass(&self.arrival, self.t), self.interface.beyond))
    }

    #[inline]
    fn is_pane(&self, world: &World) -> bool {
        world.has_panes() && world.materials.is_pane(world.material(self.surface.shape))
    }

    #[inline]
    fn longest_walk(&self, _: &World) -> Option<u32> {
        None
    }
}

pub(super) struct InMedium {
    pub position: Vec3,
    pub phase: Phase,
    pub surroundings: Surroundings,
}

impl Vertex for InMedium {
    #[inline]
    fn position(&self) -> Vec3 {
        self.position
    }

    #[inline]
    fn is_smooth(&self) -> bool {
        true
    }

    #[inline]
    fn facing(&self) -> Vec3 {
        Vec3::ZERO
    }

    #[inline]
    fn breadth(&self) -> f32 {
        self.phase.breadth()
    }

    #[inline]
    fn evaluate(&self, direction: Vec3) -> Evaluation {
        let pdf = self.phase.evaluate(direction);
        Evaluation { value: Color::splat(pdf), pdf }
    }

    #[inline]
    fn sample_or_take(&self, _: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let direction = given.unwrap_or_else(|| self.phase.sample(uv));
        Some(BsdfSample {
            direction,
            weight: Color::ONE,
            pdf: self.phase.evaluate(direction),
            eta: 1.0,
            delta: false,
        })
    }

    #[inline]
    fn spawn(&self, _: &World, direction: Vec3) -> (Ray, Surroundings) {
        (Ray::new(self.position, direction), self.surroundings)
    }

    #[inline]
    fn pass(&self, _: &BsdfSample) -> Option<(Ray, Surroundings)> {
        None
    }

    #[inline]
    fn is_pane(&self, _: &World) -> bool {
        false
    }

    #[inline]
    fn longest_walk(&self, world: &World) -> Option<u32> {
        Some(world.media.longest_walk(world.media.medium(self.surroundings)))
    }
}
