//! The two kinds of point at which a path scatters.

use glam::{Vec2, Vec3};

use super::geometry::Ray;
use super::material::{Bsdf, BsdfSample, Evaluation};
use super::medium::{Media, Phase};
use super::surface::Surface;

/// A point at which a path scatters. Directions are unit vectors that point away from it.
pub(super) trait Vertex {
    fn position(&self) -> Vec3;

    /// Whether sampling a light can help.
    fn is_smooth(&self) -> bool;

    /// The side from which light can come, or zero if it can come from all.
    fn facing(&self) -> Vec3;

    /// See [`Bsdf::breadth`].
    fn breadth(&self) -> f32;

    /// See [`Bsdf::evaluate`].
    fn evaluate(&self, direction: Vec3) -> Evaluation;

    /// See [`Bsdf::sample_or_take`].
    fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample>;

    /// The ray that leaves along `direction`.
    fn spawn(&self, direction: Vec3) -> Ray;

    /// The ray that stops just short of `target`.
    fn spawn_towards(&self, target: Vec3) -> Ray;

    /// The medium of a ray that leaves along `direction`, for a path that came in `current`.
    fn medium_along(&self, media: &Media, direction: Vec3, current: u32) -> u32;
}

pub(super) struct OnSurface<'a> {
    pub surface: Surface,
    pub bsdf: Bsdf<'a>,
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
        self.bsdf.evaluate(direction)
    }

    #[inline]
    fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        self.bsdf.sample_or_take(u, uv, given)
    }

    #[inline]
    fn spawn(&self, direction: Vec3) -> Ray {
        self.surface.spawn(direction)
    }

    #[inline]
    fn spawn_towards(&self, target: Vec3) -> Ray {
        self.surface.spawn_towards(target)
    }

    #[inline]
    fn medium_along(&self, media: &Media, direction: Vec3, current: u32) -> u32 {
        media.after(self.surface.shape, self.surface.geometric_normal.dot(direction), current)
    }
}

pub(super) struct InMedium {
    pub position: Vec3,
    pub phase: Phase,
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
        Evaluation { value: Vec3::splat(pdf), pdf }
    }

    #[inline]
    fn sample_or_take(&self, _: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let direction = given.unwrap_or_else(|| self.phase.sample(uv));
        Some(BsdfSample {
            direction,
            weight: Vec3::ONE,
            pdf: self.phase.evaluate(direction),
            eta: 1.0,
            delta: false,
        })
    }

    #[inline]
    fn spawn(&self, direction: Vec3) -> Ray {
        Ray::new(self.position, direction)
    }

    #[inline]
    fn spawn_towards(&self, target: Vec3) -> Ray {
        Ray::between(self.position, target)
    }

    #[inline]
    fn medium_along(&self, _: &Media, _: Vec3, current: u32) -> u32 {
        current
    }
}
