//! Scattering for paths that start at a light (Veach, "Non-symmetric Scattering in Light Transport Algorithms", 1996).
//!
//! The image is defined by what camera paths see. A light path gives the same image if it scatters by the *adjoint* BSDF,
//! which is the camera's with its two directions swapped. Three things make the adjoint differ from the BSDF itself:
//!
//! - Refraction scales radiance, and not importance. [`TransportMode`] covers that.
//! - A shading normal changes the cosines.
//! - Normal maps, bent normals and layers that are weighed by the view depend on which direction is the viewer's.
//!
//! For the last two, the vertex is set up a second time, as a camera path that came the other way would find it.

use std::f32::consts::FRAC_1_PI;

use glam::{Vec2, Vec3};

use super::vertex::{Crossing, Site, SurfaceVertex, Vertex};
use crate::kernels::color::Color;
use crate::kernels::frame::Frame;
use crate::kernels::geometry::Ray;
use crate::kernels::material::{BsdfSample, Evaluation, TransportMode};
use crate::kernels::medium::Surroundings;
use crate::kernels::warp;
use crate::kernels::world::World;

/// The share of directions that are drawn by their cosine alone, where the BSDF is not symmetric. Its adjoint can then be
/// bright in directions that the BSDF itself never samples.
const DEFENSIVE_SHARE: f32 = 0.125;

/// A shading normal counts as the geometric one above this cosine between them.
const FLAT_COSINE: f32 = 1.0 - 1e-6;

/// A vertex of a light path on a surface.
pub(crate) struct AdjointVertex<'a> {
    world: &'a World,
    /// The vertex with the light in the viewer's place.
    forward: SurfaceVertex<'a>,
    /// The number that picked among the parts of masks and blends.
    choice: f32,
    /// Whether `forward` is its own adjoint.
    is_symmetric: bool,
}

impl<'a> AdjointVertex<'a> {
    /// `choice` is a uniform number that picks among the parts of masks and blends.
    #[inline(always)]
    pub fn new(world: &'a World, crossing: &'a Crossing, choice: f32) -> Self {
        let mut forward = SurfaceVertex::new(world, crossing, choice);
        forward.bsdf = forward.bsdf.with_mode(TransportMode::Importance);
        let is_flat = !world.has_shading_normals()
            || crossing.unbent_normal.dot(crossing.surface.geometric_normal).abs() > FLAT_COSINE;
        Self { world, forward, choice, is_symmetric: is_flat && forward.bsdf.is_reciprocal() }
    }

    /// See [`SurfaceVertex::is_hole`].
    #[inline]
    pub fn is_hole(&self) -> bool {
        self.forward.is_hole(self.world)
    }

    /// Whether it is thin glass that a shadow ray to a point, a spot or a sun passes through, though other rays bounce.
    #[inline]
    pub fn passes_shadow_rays(&self) -> bool {
        self.world.materials.is_pane(self.world.material(self.forward.crossing.surface.shape))
            && !self.forward.bsdf.is_hole()
    }

    #[inline]
    fn to_light(&self) -> Vec3 {
        -self.forward.crossing.arrival.direction
    }

    /// The cosine of `direction` to the true surface.
    #[inline]
    fn true_cosine(&self, direction: Vec3) -> f32 {
        self.forward.crossing.surface.geometric_normal.dot(direction).abs()
    }

    /// The BSDF times the cosine towards the light, for a camera path that comes from `direction`.
    #[inline(always)]
    fn reversed(&self, direction: Vec3) -> Color {
        let mut crossing = *self.forward.crossing;
        (crossing.arrival.direction, crossing.surface.shading_normal) = (-direction, crossing.unbent_normal);
        self.world.bend_normal(&mut crossing.surface, -direction);
        SurfaceVertex::new(self.world, &crossing, self.choice).evaluate(self.to_light()).value
    }

    /// Turns a camera path's factor for light that leaves along `direction` into a light path's.
    #[inline]
    fn swap_cosines(&self, factor: Color, direction: Vec3) -> Color {
        factor * (self.true_cosine(direction) / self.true_cosine(self.to_light()).max(1e-6))
    }

    #[inline]
    fn defensive_share(&self) -> f32 {
        if !self.is_symmetric && self.forward.is_connectible() { DEFENSIVE_SHARE } else { 0.0 }
    }

    /// The weight of a delta lobe's `sample`, on a surface that is not symmetric.
    #[inline(always)]
    fn delta_weight(&self, sample: &BsdfSample) -> Color {
        let normal = self.forward.bsdf.normal();
        let mut weight = sample.weight;
        // A mirror keeps the cosine to the shading normal, and refraction does not.
        if self.forward.is_crossed(sample.direction) || sample.eta != 1.0 {
            weight *= normal.dot(self.to_light()).abs() / normal.dot(sample.direction).abs().max(1e-6);
        }
        self.swap_cosines(weight, sample.direction)
    }
}

impl Vertex for AdjointVertex<'_> {
    #[inline(always)]
    fn evaluate(&self, direction: Vec3) -> Evaluation {
        let forward = self.forward.evaluate(direction);
        if self.is_symmetric {
            return forward;
        }
        let value = self.swap_cosines(self.reversed(direction), direction);
        // The BSDF gives no sample where it is black.
        let (sampled, share) =
            (if forward.value.is_zero() { 0.0 } else { forward.pdf }, self.defensive_share());
        Evaluation {
            value,
            pdf: (1.0 - share) * sampled + share * 0.5 * FRAC_1_PI * self.true_cosine(direction),
        }
    }

    #[inline(always)]
    fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let (is_defensive, u) = warp::choose(u, self.defensive_share());
        let mut sample = if is_defensive && given.is_none() {
            let normal = self.forward.crossing.surface.geometric_normal;
            let frame = Frame::around(if u < 0.5 { normal } else { -normal });
            let direction = frame.to_world(warp::cosine_hemisphere(uv));
            BsdfSample { direction, weight: Color::ZERO, pdf: 0.0, eta: 1.0, delta: false }
        } else {
            self.forward.sample_or_take(u, uv, given)?
        };
        if self.is_symmetric {
            return Some(sample);
        }
        if sample.delta {
            sample.weight = self.delta_weight(&sample) / (1.0 - self.defensive_share());
        } else {
            let Evaluation { value, pdf } = self.evaluate(sample.direction);
            (sample.weight, sample.pdf) = (value / pdf.max(1e-20), pdf);
        }
        (!sample.weight.is_zero()).then_some(sample)
    }

    #[inline]
    fn position(&self) -> Vec3 {
        self.forward.position()
    }

    #[inline]
    fn site(&self, world: &World) -> Site {
        self.forward.site(world)
    }

    #[inline]
    fn presence(&self, world: &World) -> f32 {
        self.forward.presence(world)
    }

    #[inline]
    fn is_connectible(&self) -> bool {
        self.forward.is_connectible()
    }

    #[inline]
    fn lit_side(&self) -> Vec3 {
        self.forward.lit_side()
    }

    #[inline]
    fn spread(&self) -> f32 {
        self.forward.spread()
    }

    #[inline]
    fn spawn(&self, world: &World, direction: Vec3) -> (Ray, Surroundings) {
        self.forward.spawn(world, direction)
    }

    #[inline]
    fn seen_from(&self, world: &World, origin: Vec3) -> Option<Vec3> {
        self.forward.seen_from(world, origin)
    }

    #[inline]
    fn straight_through(&self, sample: &BsdfSample) -> Option<Crossing> {
        self.forward.straight_through(sample)
    }

    #[inline]
    fn is_pane(&self, world: &World) -> bool {
        self.forward.is_pane(world)
    }

    #[inline]
    fn longest_walk(&self, _: &World) -> Option<u32> {
        None
    }
}
