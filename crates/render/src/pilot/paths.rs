//! Traces the pilot's paths, and records how each found its light.

use std::sync::atomic::AtomicU32;

use glam::{UVec2, Vec2, Vec3};
use rayon::prelude::*;
use raywarp_kernel::Spec;
use raywarp_scene::Crop;

use super::fit::{Place, Targets};
use crate::kernels::bidirectional::gather::{GatherPoints, Grid, Links, Spot, Viewer, lists};
use crate::kernels::bidirectional::mis::{Bounce, Densities};
use crate::kernels::bidirectional::target::{Arrival, TARGETS, Target};
use crate::kernels::bidirectional::{Scope, Strategy};
use crate::kernels::guiding::Guide;
use crate::kernels::integrator::gathering::Gatherer;
use crate::kernels::integrator::light_path::{Contribution, LightPath, Receiver, aim, light_sampler};
use crate::kernels::integrator::partner::{Partner, Sharing};
use crate::kernels::integrator::path::Path;
use crate::kernels::material::BsdfSample;
use crate::kernels::medium::Surroundings;
use crate::kernels::sampler::{Sampler, hash};
use crate::kernels::{Color, Use, Vertex, Walk, World};

/// The window is divided into this many blocks across and down. Noise counts relative to the brightness of its block.
const SIDE: u32 = 8;
pub(super) const BLOCKS: usize = (SIDE * SIDE) as usize;
/// The most rays of a camera path that are followed.
const MOST_STEPS: u32 = 64;
/// The most light paths that try the shapes which may cast a caustic, in all and for one shape.
const SUSPECT_PATHS: u32 = 1 << 13;
const PATHS_A_SUSPECT: u32 = 256;
/// The paths that one thread takes at a time.
const CHUNK: u32 = 64;

/// Light that one technique has found along one path.
#[derive(Clone, Copy, Debug)]
pub(super) struct Find {
    pub block: usize,
    /// What it adds to a pixel of the pilot, before the weight of MIS between camera paths and light paths.
    pub value: f32,
    /// The light at the path's first vertex.
    pub arrival: Arrival,
    pub densities: Densities,
    /// The squared density of the technique that found it.
    pub own: f32,
}

/// What the paths of one kind have found, and the work that it took.
#[derive(Default)]
pub(super) struct Findings {
    /// The finds of each chunk of paths.
    pub finds: Vec<Vec<Find>>,
    pub rays: u32,
    /// For camera paths, the rays that finding their gather points takes. For light paths, the mergings.
    pub merging_work: u32,
    /// The vertices of camera paths after their first.
    pub vertices: Vec<Place>,
    /// Those of them at which a sharp bounce can throw a caustic onto an earlier one.
    pub casters: Vec<Place>,
    /// What the light paths started in, without repeats in a row.
    pub surroundings: Vec<Surroundings>,
    points: Vec<(Spot, Viewer)>,
}

impl Findings {
    /// Runs `trace` for so many `paths`, and joins what they find in the order of their numbers.
    fn gather(paths: u32, trace: impl Fn(u32, &mut Self) + Sync) -> Self {
        let chunk = |first: u32| {
            let mut own = Self { finds: vec![Vec::new()], ..Self::default() };
            (first..paths.min(first + CHUNK)).for_each(|number| trace(number, &mut own));
            own
        };
        let mut all = Self::default();
        for own in Vec::from_par_iter((0..paths).into_par_iter().step_by(CHUNK as usize).map(chunk)) {
            all.finds.extend(own.finds);
            (all.rays, all.merging_work) = (all.rays + own.rays, all.merging_work + own.merging_work);
            all.vertices.extend(own.vertices);
            all.casters.extend(own.casters);
            all.surroundings.extend(own.surroundings);
            all.points.extend(own.points);
        }
        all.surroundings.dedup();
        all
    }
}

/// The partner of the pilot's camera paths. It leaves them all their light.
struct Recorder<'a> {
    gatherer: Gatherer<'a>,
    findings: &'a mut Findings,
    /// The last light that was hit, and the last that was sampled.
    hit: Option<(Arrival, Densities)>,
    sampled: Option<(Arrival, Densities)>,
    /// Whether some bounce was not sharp, or could have been.
    has_receiver: bool,
}

impl Partner for Recorder<'_> {
    fn visit(&mut self, world: &World, walk: &Walk, vertex: &impl Vertex) {
        self.gatherer.visit(world, walk, vertex);
    }

    fn leave(&mut self, world: &World, walk: &Walk, vertex: &impl Vertex, sample: &BsdfSample) {
        let place = Place {
            position: vertex.position(),
            to_light: Vec3::ZERO,
            weight: walk.throughput.max_channel(),
        };
        if self.has_receiver {
            self.findings.vertices.push(place);
            if Bounce::of_sample(&vertex.site(world), sample).is_sharp() {
                self.findings.casters.push(place);
            }
        }
        self.has_receiver |= !sample.delta;
        self.gatherer.leave(world, walk, vertex, sample);
    }

    fn lose_next_event(&mut self) {
        self.gatherer.sharing.lose_next_event();
    }

    fn share_of_next_event(
        &mut self,
        world: &World,
        walk: &Walk,
        vertex: &impl Vertex,
        value: Color,
        arrival: &Arrival,
        light_pdf: Option<f32>,
    ) -> f32 {
        self.sampled = Some((
            *arrival,
            self.gatherer.sharing.next_event(world, walk, vertex, value, arrival, light_pdf),
        ));
        1.0
    }

    fn share_of_hit(&mut self, arrival: &Arrival, light_pdf: f32) -> f32 {
        let Sharing { strategy, side } = self.gatherer.sharing;
        self.hit = self.has_receiver.then(|| (*arrival, side.densities(strategy, arrival, Some(light_pdf))));
        1.0
    }
}

/// The camera paths of a pilot, with their gather points.
pub(super) struct CameraPaths {
    window: Crop,
    /// The pilot's own strategy, which has a light path for each camera path, and no targets.
    pub strategy: Strategy,
    pub findings: Findings,
    grid: Grid,
    heads: Vec<u32>,
    links: Vec<Links>,
    spots: Vec<Spot>,
    viewers: Vec<Viewer>,
}

/// The seed of a round of the pilot. It is not the image's, so that the plan does not depend on the image's samples.
fn seed(world: &World, round: u32) -> u32 {
    hash(hash(world.settings.seed) ^ !round)
}

impl CameraPaths {
    /// Traces a camera path for each of the light paths of `strategy`.
    pub fn trace(world: &World, window: Crop, strategy: Strategy) -> Self {
        let (grid, unguided) =
            (Grid::new(&strategy, 0, strategy.paths, strategy.radius(0)), Guide::default());
        let mut findings = Findings::gather(strategy.paths, |number, findings| {
            let block = number as usize % BLOCKS;
            let corner = UVec2::new(number % SIDE, number / SIDE % SIDE);
            let sampler = Sampler::new(seed(world, u32::MAX), corner, number / BLOCKS as u32);
            let place = (corner.as_vec2() + sampler.point(Use::Pixel.at(0))) / SIDE as f32;
            let walk =
                Walk::from_camera(world, window.offset.as_vec2() + place * window.size.as_vec2(), sampler);
            let gatherer = Gatherer::new(Sharing::new(&strategy, 0), grid);
            let recorder = Recorder { gatherer, findings, hit: None, sampled: None, has_receiver: false };
            follow(world, &unguided, Path::new(world, walk, recorder), block);
        });
        let (spots, viewers): (Vec<Spot>, _) = std::mem::take(&mut findings.points).into_iter().unzip();
        let heads = Vec::from_iter((0..lists(strategy.paths)).map(|_| AtomicU32::new(0)));
        let links =
            (0..).zip(&spots).map(|(position, &spot)| grid.link(world, &heads, position, spot)).collect();
        let heads = heads.into_iter().map(AtomicU32::into_inner).collect();
        Self { window, strategy, findings, grid, heads, links, spots, viewers }
    }

    pub fn has_gather_points(&self) -> bool {
        !self.spots.is_empty()
    }

    /// Traces a `round` of light paths at `targets`, and gives the strategy that they followed too.
    pub fn trace_light_paths(&self, world: &World, targets: Targets, round: u32) -> (Strategy, Findings) {
        let strategy = Strategy { targets, ..self.strategy };
        let trace =
            |number, findings: &mut _| self.trace_light_path(world, &strategy, round, number, findings);
        let findings = Findings::gather(strategy.paths, trace);
        (strategy, findings)
    }

    /// Aims some light paths at each of the world's [suspects](super::suspects), and gives the first vertices of the light
    /// that they find and camera paths cannot.
    pub fn try_suspects(&self, world: &World) -> Vec<Place> {
        let each = (SUSPECT_PATHS / world.suspects.len().max(1) as u32).min(PATHS_A_SUSPECT);
        let findings = Findings::gather(each * world.suspects.len() as u32, |number, findings| {
            let ball = world.suspects[(number / each) as usize];
            let target =
                Target { centre: ball.truncate(), radius: 0.5 * ball.w, axis: Vec3::Z, probability: 0.0 };
            let mut strategy =
                Strategy { scope: Spec(Scope::Unreachable), targets: [target; TARGETS], ..self.strategy };
            strategy.targets[0].probability = 1.0;
            self.trace_light_path(world, &strategy, u32::MAX - 1, number, findings);
        });
        let place = |find: &Find| Place {
            position: find.arrival.position,
            to_light: find.arrival.to_light,
            weight: find.value,
        };
        findings.finds.iter().flatten().map(place).collect()
    }

    fn trace_light_path(
        &self,
        world: &World,
        strategy: &Strategy,
        round: u32,
        number: u32,
        findings: &mut Findings,
    ) {
        let Self { heads, links, spots, viewers, .. } = self;
        let points = (GatherPoints { heads, links, spots, viewers }, self.grid);
        let (sampler, before) =
            (light_sampler(seed(world, round), 0, strategy.paths, number), findings.finds[0].len());
        let Some(departure) = aim(world, strategy, sampler) else { return };
        let mut path = LightPath::new(world, strategy, points, departure, (0, sampler));
        path.trace(world, &mut Collector { camera: self, findings });
        findings.surroundings.push(path.surroundings);
        findings.rays += path.rays;
        for find in &mut findings.finds[0][before..] {
            find.arrival = departure.arrival(path.first_vertex);
        }
    }
}

/// Follows a camera path of a `block` to its end.
fn follow(world: &World, unguided: &Guide, mut path: Path<Recorder>, block: usize) {
    let note = |path: &mut Path<Recorder>, light: Option<(Arrival, Densities)>| {
        let value = path.take_radiance().sum();
        let find = |(arrival, densities): (_, Densities)| Find {
            block,
            value,
            arrival,
            densities,
            own: densities.camera,
        };
        path.partner.findings.finds[0].extend(light.filter(|_| value > 0.0).map(find));
    };
    for _ in 0..MOST_STEPS {
        path.partner.findings.merging_work += u32::from(path.partner.gatherer.sharing.side.is_sharp);
        let step = path.advance(world, unguided, world.geometry.trace(&path.walk.ray, false));
        let (hit, sampled) = (path.partner.hit.take(), path.partner.sampled.take());
        note(&mut path, hit);
        if let Some(shadow) = step.shadow {
            path.illuminate(world, &shadow, world.geometry.trace(&shadow.ray, true));
            note(&mut path, sampled);
        }
        path.partner.findings.rays += 1 + u32::from(step.shadow.is_some());
        if !step.continues {
            break;
        }
    }
    let Recorder { gatherer, findings, .. } = path.partner;
    findings.points.extend(Some(gatherer.finish(block as u32, 1.0)).filter(|(spot, _)| spot.level != 0));
}

/// Records the contributions of the pilot's light paths.
struct Collector<'a> {
    camera: &'a CameraPaths,
    findings: &'a mut Findings,
}

impl Collector<'_> {
    /// A point of the film, as a share of the way across and down the window.
    fn place(&self, film_point: Vec2) -> Vec2 {
        (film_point - self.camera.window.offset.as_vec2()) / self.camera.window.size.as_vec2()
    }

    fn note(&mut self, block: usize, Contribution { value, densities, own }: Contribution, scale: f32) {
        let (value, own) = (value.sum() * scale / densities.light_weight(own), own * densities.light_paths);
        self.findings.finds[0].push(Find { block, value, arrival: Arrival::default(), densities, own });
    }
}

impl Receiver for Collector<'_> {
    fn sees(&self, _: &World, film_point: Vec2) -> bool {
        let place = self.place(film_point);
        place.min_element() >= 0.0 && place.max_element() < 1.0
    }

    fn connect(&mut self, _: &World, film_point: Vec2, light: Contribution, _: Vec2) {
        let corner = (self.place(film_point) * SIDE as f32).as_uvec2().min(UVec2::splat(SIDE - 1));
        let scale = self.camera.strategy.paths as f32 / self.camera.window.size.element_product() as f32;
        self.note((corner.y * SIDE + corner.x) as usize, light, scale);
    }

    fn merge(&mut self, block: u32, light: Contribution) {
        self.findings.merging_work += 1;
        self.note(block as usize, light, 1.0);
    }
}
