//! The two kinds of vertex at which a path scatters: on a surface, and in a medium.

use glam::{Vec2, Vec3};

use crate::kernels::color::Color;
use crate::kernels::geometry::Ray;
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::light::{PackedNormal, ReferencePoint};
use crate::kernels::material::{Bsdf, BsdfSample, Evaluation};
use crate::kernels::medium::{Interface, Phase, Surroundings};
use crate::kernels::surface::Surface;
use crate::kernels::world::World;

/// A point at which a path scatters. Directions are unit vectors that point away from it.
pub trait Vertex {
    /// Where it is.
    fn position(&self) -> Vec3;

    /// What it is, apart from how it scatters.
    fn site(&self, world: &World) -> Site;

    /// The chance that a path which comes here finds a vertex and not a hole. It is 0 where no path can find a
    /// [connectible](Self::is_connectible) one.
    fn presence(&self, world: &World) -> f32;

    /// Whether it has a lobe that is no delta function, so that connecting it to a light or the camera can help.
    fn is_connectible(&self) -> bool;

    /// The normal on the side from which light can come, or zero if light can come from all sides.
    fn lit_side(&self) -> Vec3;

    /// How widely it scatters: from 0 for a mirror to 1 for a matte surface.
    fn spread(&self) -> f32;

    /// The BSDF times the cosine, or the phase function, and the density with which [`Self::sample`] gives `direction`.
    fn evaluate(&self, direction: Vec3) -> Evaluation;

    /// Like [`Self::sample`], but a direction that is `given` stands for one that was drawn.
    fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample>;

    /// The ray that leaves along `direction`, and what it starts in.
    fn spawn(&self, world: &World, direction: Vec3) -> (Ray, Surroundings);

    /// Where a ray from the camera's point `origin` must end so that it stops just short of the vertex. It is `None` if the
    /// scene hides the vertex from the camera.
    fn seen_from(&self, world: &World, origin: Vec3) -> Option<Vec3>;

    /// The surface that `sample` crosses, if it goes straight on through the vertex.
    fn straight_through(&self, sample: &BsdfSample) -> Option<Crossing>;

    /// Whether it is thin glass, which a path and its shadow rays pass through within one segment.
    fn is_pane(&self, world: &World) -> bool;

    /// In a medium, the number of vertices within which nearly every random walk finds its way out.
    fn longest_walk(&self, world: &World) -> Option<u32>;

    /// Draws a direction from uniform numbers in `[0, 1)`: `u` picks a lobe, and `uv` a direction in it. `None` means that
    /// the path ends.
    #[inline]
    fn sample(&self, u: f32, uv: Vec2) -> Option<BsdfSample> {
        self.sample_or_take(u, uv, None)
    }

    /// The vertex as the choice of a light sees it.
    #[inline]
    fn reference_point(&self) -> ReferencePoint {
        ReferencePoint { position: self.position(), lit_side: PackedNormal::new(self.lit_side()) }
    }
}

/// The place of a vertex, on a surface or in a medium.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// Where it is.
    pub position: Vec3,
    /// The normal of the true surface, or zero in a medium.
    pub normal: Vec3,
    /// The medium's scattering coefficient, or 1 on a surface.
    pub scattering: Color,
    is_in_medium: bool,
}

impl Site {
    #[inline]
    pub(crate) fn on_surface(position: Vec3, normal: Vec3) -> Self {
        Self { position, normal, scattering: Color::ONE, is_in_medium: false }
    }

    #[inline]
    pub(crate) fn in_medium(position: Vec3, scattering: Color) -> Self {
        Self { position, normal: Vec3::ZERO, scattering, is_in_medium: true }
    }

    /// Whether it is in a medium.
    #[inline]
    pub fn is_in_medium(&self) -> bool {
        self.is_in_medium
    }

    /// The magnitude of the cosine between `direction` and the true surface, or 1 in a medium.
    #[inline]
    pub fn cosine(&self, direction: Vec3) -> f32 {
        if self.is_in_medium { 1.0 } else { self.normal.dot(direction).abs() }
    }
}

/// A ray's meeting with a surface, before the material has had a say.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    /// The surface. Its shading normal shows the ray the same side as the true surface does.
    pub surface: Surface,
    /// The ray that came.
    pub arrival: Ray,
    /// The distance at which the ray met the surface.
    pub t: f32,
    /// The media on the two sides.
    pub interface: Interface,
    /// The shading normal as the shape has it, whichever way the ray came.
    pub(super) unbent_normal: Vec3,
}

impl Crossing {
    /// `surface` has the shape's own shading normal, and the ray started in `surroundings`.
    #[inline(always)]
    pub(super) fn new(
        world: &World,
        mut surface: Surface,
        arrival: Ray,
        t: f32,
        surroundings: Surroundings,
    ) -> Self {
        let interface = world.interface(&surface, &arrival, t, surroundings);
        let unbent_normal = surface.shading_normal;
        world.bend_normal(&mut surface, arrival.direction);
        Self { surface, arrival, t, interface, unbent_normal }
    }

    /// Whether the surface lies within a solid that fills the space on both its sides, so that it is no boundary at all.
    #[inline]
    pub(crate) fn is_void(&self, world: &World) -> bool {
        world.media.nest() && self.interface.is_void
    }

    /// Whether the ray would be inside more solids than a path can keep track of.
    #[inline]
    pub(crate) fn overflows(&self, world: &World) -> bool {
        world.media.nest() && self.interface.overflows
    }
}

/// A vertex on a surface.
#[derive(Clone, Copy, Debug)]
pub struct SurfaceVertex<'a> {
    /// The surface, and the ray that met it.
    pub crossing: &'a Crossing,
    /// How the surface scatters light back along that ray.
    pub bsdf: Bsdf<'a>,
    /// Whether the shading normal may lean away from the true one. In a shader this is a constant.
    may_lean: bool,
}

impl<'a> SurfaceVertex<'a> {
    /// `choice` is a uniform number that picks among the parts of masks and blends.
    #[inline(always)]
    pub(crate) fn new(world: &'a World, crossing: &'a Crossing, choice: f32) -> Self {
        Self {
            crossing,
            bsdf: world.bsdf(&crossing.surface, &crossing.arrival, &crossing.interface, choice),
            may_lean: world.has_shading_normals(),
        }
    }

    /// The radiance that the surface emits back along the ray.
    #[inline]
    pub fn emitted(&self, world: &World) -> Color {
        let Crossing { surface, arrival, .. } = *self.crossing;
        let point = ReferencePoint::at(arrival.origin);
        let light = world.lights.emitted(&world.textures, point, arrival.direction, &surface);
        light.map_or(Color::ZERO, |light| light.radiance)
    }

    /// Whether the ray has met a hole in a mask, or a null surface, and goes on within the same segment.
    #[inline]
    pub(crate) fn is_hole(&self, world: &World) -> bool {
        world.has_holes() && self.bsdf.is_hole()
    }

    /// Whether the BSDF and the true surface disagree on which side `direction` leads to. Clear glass is exempt, since light
    /// crosses it anyway.
    #[inline]
    fn leaks(&self, direction: Vec3) -> bool {
        self.may_lean
            && !self.bsdf.is_refractive()
            && self.is_crossed(direction) != self.bsdf.is_transmission(direction)
    }

    #[inline]
    pub(super) fn is_crossed(&self, direction: Vec3) -> bool {
        self.crossing.surface.is_crossed(self.crossing.arrival.direction, direction)
    }
}

impl Vertex for SurfaceVertex<'_> {
    #[inline]
    fn position(&self) -> Vec3 {
        self.crossing.surface.position
    }

    #[inline]
    fn site(&self, _: &World) -> Site {
        Site::on_surface(self.crossing.surface.position, self.crossing.surface.geometric_normal)
    }

    #[inline]
    fn presence(&self, world: &World) -> f32 {
        let surface = &self.crossing.surface;
        if !self.bsdf.is_part() {
            f32::from(self.is_connectible())
        } else if self.bsdf.is_hole() {
            0.0
        } else {
            1.0 - world.materials.transparency(&world.textures, world.material(surface.shape), surface)
        }
    }

    #[inline]
    fn is_connectible(&self) -> bool {
        self.bsdf.is_smooth()
    }

    #[inline]
    fn lit_side(&self) -> Vec3 {
        self.bsdf.lit_side()
    }

    #[inline]
    fn spread(&self) -> f32 {
        self.bsdf.spread()
    }

    #[inline]
    fn evaluate(&self, direction: Vec3) -> Evaluation {
        if self.leaks(direction) { Evaluation::default() } else { self.bsdf.evaluate(direction) }
    }

    #[inline]
    fn sample_or_take(&self, u: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let mut sample = self.bsdf.sample_or_take(u, uv, given)?;
        if self.leaks(sample.direction) {
            if !sample.delta {
                return None;
            }
            // The ray would meet the true surface again at once, so a mirror reflects it a second time.
            sample.direction = sample.direction.reflect(self.crossing.surface.geometric_normal);
        }
        Some(sample)
    }

    #[inline]
    fn spawn(&self, world: &World, direction: Vec3) -> (Ray, Surroundings) {
        let Crossing { surface, arrival, t, interface, .. } = self.crossing;
        let surroundings = if self.is_crossed(direction) { interface.beyond } else { interface.before };
        (world.spawn(surface, arrival, *t, direction), surroundings)
    }

    #[inline]
    fn seen_from(&self, world: &World, origin: Vec3) -> Option<Vec3> {
        let surface = &self.crossing.surface;
        let sight = surface.position - origin;
        let height = surface.margin.max(world.contacts.margin(surface)) + ROUNDING * sight.length();
        (!world.hides(surface, sight)).then(|| surface.origin_for(-sight, height))
    }

    #[inline]
    fn straight_through(&self, sample: &BsdfSample) -> Option<Crossing> {
        let is_straight =
            sample.delta && self.bsdf.transmits_straight() && self.bsdf.is_transmission(sample.direction);
        is_straight.then_some(*self.crossing)
    }

    #[inline]
    fn is_pane(&self, world: &World) -> bool {
        world.has_panes() && world.materials.is_pane(world.material(self.crossing.surface.shape))
    }

    #[inline]
    fn longest_walk(&self, _: &World) -> Option<u32> {
        None
    }
}

/// A vertex in a medium. A phase function is symmetric, so it serves paths from the camera and from lights alike.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MediumVertex {
    pub position: Vec3,
    pub phase: Phase,
    pub surroundings: Surroundings,
    pub time: f32,
}

impl Vertex for MediumVertex {
    #[inline]
    fn position(&self) -> Vec3 {
        self.position
    }

    #[inline]
    fn site(&self, world: &World) -> Site {
        let scattering = world.media.scattering(world.media.medium(self.surroundings), self.position);
        Site::in_medium(self.position, scattering)
    }

    #[inline]
    fn presence(&self, _: &World) -> f32 {
        1.0
    }

    #[inline]
    fn is_connectible(&self) -> bool {
        true
    }

    #[inline]
    fn lit_side(&self) -> Vec3 {
        Vec3::ZERO
    }

    #[inline]
    fn spread(&self) -> f32 {
        self.phase.spread()
    }

    #[inline]
    fn evaluate(&self, direction: Vec3) -> Evaluation {
        let pdf = self.phase.eval(direction);
        Evaluation { value: Color::splat(pdf), pdf }
    }

    #[inline]
    fn sample_or_take(&self, _: f32, uv: Vec2, given: Option<Vec3>) -> Option<BsdfSample> {
        let direction = given.unwrap_or_else(|| self.phase.sample(uv));
        let pdf = self.phase.eval(direction);
        Some(BsdfSample { direction, weight: Color::ONE, pdf, eta: 1.0, delta: false })
    }

    #[inline]
    fn spawn(&self, _: &World, direction: Vec3) -> (Ray, Surroundings) {
        (Ray { time: self.time, ..Ray::new(self.position, direction) }, self.surroundings)
    }

    #[inline]
    fn seen_from(&self, _: &World, _: Vec3) -> Option<Vec3> {
        Some(self.position)
    }

    #[inline]
    fn straight_through(&self, _: &BsdfSample) -> Option<Crossing> {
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
