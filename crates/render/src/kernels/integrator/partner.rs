//! How a camera path works together with light paths.

use crate::kernels::bidirectional::Strategy;
use crate::kernels::bidirectional::mis::{Bounce, CameraSide, Densities};
use crate::kernels::bidirectional::target::Arrival;
use crate::kernels::color::Color;
use crate::kernels::material::BsdfSample;
use crate::kernels::transport::{Vertex, Walk};
use crate::kernels::world::World;

/// Follows a [camera path](super::path::Path) from vertex to vertex, and says what share of each light it keeps.
///
/// A `light_pdf` is the density by solid angle of [`Lights::sample_incident`](crate::kernels::light::Lights::sample_incident),
/// whatever a guide makes of it.
pub(crate) trait Partner {
    /// The `walk` has come to `vertex`.
    #[inline]
    fn visit(&mut self, _world: &World, _walk: &Walk, _vertex: &impl Vertex) {}

    /// The `walk` is about to leave `vertex` along `sample`.
    #[inline]
    fn leave(&mut self, _world: &World, _walk: &Walk, _vertex: &impl Vertex, _sample: &BsdfSample) {}

    /// The path's ray has crossed a surface at which shadow rays stop.
    #[inline]
    fn lose_next_event(&mut self) {}

    /// The share of a sampled light, for which `vertex` has this `value`. `light_pdf` is `None` if no ray can hit the light.
    #[inline]
    fn share_of_next_event(
        &mut self,
        _world: &World,
        _walk: &Walk,
        _vertex: &impl Vertex,
        _value: Color,
        _arrival: &Arrival,
        _light_pdf: Option<f32>,
    ) -> f32 {
        1.0
    }

    /// The share of a light that the path's ray has hit.
    #[inline]
    fn share_of_hit(&mut self, _arrival: &Arrival, _light_pdf: f32) -> f32 {
        1.0
    }
}

/// The partner of a path that keeps all its light.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alone;

impl Partner for Alone {}

/// The partner that leaves light paths their share by MIS, if the strategy gives them one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sharing<'a> {
    pub strategy: &'a Strategy,
    pub side: CameraSide,
}

impl<'a> Sharing<'a> {
    /// The partner of a path of the sample with this number.
    #[inline]
    pub fn new(strategy: &'a Strategy, sample: u32) -> Self {
        Self { strategy, side: CameraSide::new(strategy, sample) }
    }

    /// Takes in that `walk` leaves `vertex` along `sample`.
    #[inline(always)]
    pub fn follow(&mut self, world: &World, walk: &Walk, vertex: &impl Vertex, sample: &BsdfSample) {
        let (site, to_camera) = (vertex.site(world), (walk.depth == 0).then_some(-walk.ray.direction));
        let bounce = Bounce::of_sample(&site, sample);
        self.side = self.side.after(world, self.strategy, &site, bounce, to_camera, sample.direction);
    }

    /// The densities for [`Partner::share_of_next_event`].
    #[inline(always)]
    pub fn next_event(
        &self,
        world: &World,
        walk: &Walk,
        vertex: &impl Vertex,
        value: Color,
        arrival: &Arrival,
        light_pdf: Option<f32>,
    ) -> Densities {
        let (site, to_camera) = (vertex.site(world), (walk.depth == 0).then_some(-walk.ray.direction));
        let bounce = Bounce::new(&site, arrival.to_light, value);
        let side = self.side.after(world, self.strategy, &site, bounce, to_camera, arrival.to_light);
        side.densities(self.strategy, arrival, light_pdf)
    }
}

impl Partner for Sharing<'_> {
    #[inline(always)]
    fn leave(&mut self, world: &World, walk: &Walk, vertex: &impl Vertex, sample: &BsdfSample) {
        if self.strategy.is_shared() {
            self.follow(world, walk, vertex, sample);
        }
    }

    #[inline]
    fn lose_next_event(&mut self) {
        self.side.lose_next_event();
    }

    #[inline(always)]
    fn share_of_next_event(
        &mut self,
        world: &World,
        walk: &Walk,
        vertex: &impl Vertex,
        value: Color,
        arrival: &Arrival,
        light_pdf: Option<f32>,
    ) -> f32 {
        if !self.strategy.is_shared() {
            return 1.0;
        }
        self.next_event(world, walk, vertex, value, arrival, light_pdf).camera_weight()
    }

    #[inline(always)]
    fn share_of_hit(&mut self, arrival: &Arrival, light_pdf: f32) -> f32 {
        if !self.strategy.is_shared() {
            return 1.0;
        }
        self.side.densities(self.strategy, arrival, Some(light_pdf)).camera_weight()
    }
}
