//! Finds the [gather points](crate::kernels::bidirectional::gather) of some samples, and links them into their grids.

use std::sync::atomic::AtomicU32;

use glam::UVec2;
use raywarp_kernel::{Data, kernel, regroup};

use super::partner::{Partner, Sharing};
use super::path::Path;
use super::shading_key;
use crate::kernels::KERNELS;
use crate::kernels::bidirectional::Strategy;
use crate::kernels::bidirectional::gather::{Grid, Links, Spot, Viewer};
use crate::kernels::dimension::Use;
use crate::kernels::guiding::Guide;
use crate::kernels::light::PackedNormal;
use crate::kernels::material::BsdfSample;
use crate::kernels::pass::Pass;
use crate::kernels::sampler::{Sampler, hash};
use crate::kernels::transport::{Vertex, Walk};
use crate::kernels::world::World;

/// A polished surface is chosen for the gather point at least this often, relative to a matte one.
const LEAST_SPREAD: f32 = 0.02;

/// The samples whose light paths one launch traces.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Batch {
    pub first_sample: u32,
    /// The gather points of each sample.
    pub points: u32,
}

impl Batch {
    /// The grid of the batch's sample at this `position`.
    #[inline]
    pub fn grid(self, strategy: &Strategy, position: u32) -> Grid {
        Grid::new(strategy, position, self.points, strategy.radius(self.first_sample + position))
    }
}

/// The partner of a camera path that chooses one of its vertices for the gather point, by reservoir sampling.
pub(crate) struct Gatherer<'a> {
    pub sharing: Sharing<'a>,
    grid: Grid,
    spot: Spot,
    /// Its importance is divided by the weight that it was chosen with.
    viewer: Viewer,
    /// The sum of the weights of the vertices so far.
    weights: f32,
}

impl<'a> Gatherer<'a> {
    #[inline]
    pub fn new(sharing: Sharing<'a>, grid: Grid) -> Self {
        Self { sharing, grid, spot: Spot::default(), viewer: Viewer::default(), weights: 0.0 }
    }

    /// The gather point, for a path that stands for this many samples of a `pixel`.
    #[inline]
    pub fn finish(&self, pixel: u32, samples: f32) -> (Spot, Viewer) {
        (
            self.spot,
            Viewer { pixel, importance: self.viewer.importance * (self.weights * samples), ..self.viewer },
        )
    }
}

impl Partner for Gatherer<'_> {
    #[inline(always)]
    fn visit(&mut self, world: &World, walk: &Walk, vertex: &impl Vertex) {
        if walk.depth == 0 || !self.sharing.side.is_sharp {
            return;
        }
        let presence = vertex.presence(world);
        let weight = walk.throughput.max_channel() * vertex.spread().max(LEAST_SPREAD);
        if presence <= 0.0 || weight <= 0.0 {
            return;
        }
        self.weights += weight;
        if walk.number(world, Use::Emission) * self.weights < weight {
            let site = vertex.site(world);
            let (spot, inverse_area) = self.grid.place(world, self.sharing.strategy, &site);
            self.spot = spot;
            self.viewer = Viewer {
                direction: -walk.ray.direction,
                importance: walk.throughput * inverse_area / (weight * presence),
                segments: walk.depth + 1,
                joining: self.sharing.side.so_far(),
                normal: PackedNormal::new(site.normal),
                ..self.viewer
            };
        }
    }

    #[inline(always)]
    fn leave(&mut self, world: &World, walk: &Walk, vertex: &impl Vertex, sample: &BsdfSample) {
        self.sharing.follow(world, walk, vertex, sample);
    }
}

/// Follows a camera path for as long as its bounces are sharp, and stores its gather point. `unguided` is an empty guide.
#[kernel]
#[expect(clippy::too_many_arguments, reason = "each buffer is a binding of its own")]
pub(crate) fn find_gather_point(
    thread: u32,
    world: &World,
    unguided: &Guide,
    strategy: &Strategy,
    pass: &Pass,
    batch: Batch,
    spot: &mut Spot,
    viewer: &mut Viewer,
) {
    let (position, number, size) = (thread / batch.points, thread % batch.points, pass.layout.size);
    let (sample, seed) = (batch.first_sample + position, hash(world.settings.seed ^ 1));
    // The pixels that share a gather point take turns.
    let pixel = number * strategy.stride
        + (sample % strategy.stride + hash(number ^ seed) % strategy.stride) % strategy.stride;
    let place = UVec2::new(pixel % size.x, pixel / size.x) + pass.layout.corner;
    let turn = sample / strategy.stride;
    let walk =
        Walk::from_camera(world, world.filter.place_alone(place, turn), Sampler::new(seed, place, turn));
    let mut path =
        Path::new(world, walk, Gatherer::new(Sharing::new(strategy, sample), batch.grid(strategy, position)));
    let mut continues = pixel < size.x * size.y;
    while continues {
        regroup(0);
        let hit = world.geometry.trace(&path.walk.ray, false);
        regroup(shading_key(world, hit));
        continues = path.advance(world, unguided, hit).continues && path.partner.sharing.side.is_sharp;
    }
    (*spot, *viewer) = path.partner.finish(pixel, strategy.stride as f32);
}

/// Empties a list.
#[kernel]
pub(crate) fn clear_list(_thread: u32, head: &mut u32) {
    *head = 0;
}

/// Adds a gather point to its sample's grid.
#[kernel]
pub(crate) fn link_gather_point(
    thread: u32,
    world: &World,
    strategy: &Strategy,
    batch: Batch,
    spots: &[Spot],
    heads: &[AtomicU32],
    links: &mut Links,
) {
    let spot = spots[thread as usize];
    if spot.level != 0 {
        *links = batch.grid(strategy, thread / batch.points).link(world, heads, thread, spot);
    }
}
