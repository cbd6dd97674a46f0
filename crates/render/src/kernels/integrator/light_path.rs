//! A path from a light. Each of its vertices is connected to the camera, and merged with the gather points around it.

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::regroup;

use super::{OVERFLOW, shading_key};
use crate::kernels::bidirectional::Strategy;
use crate::kernels::bidirectional::gather::{GatherPoints, Grid, Search, Viewer};
use crate::kernels::bidirectional::mis::{Bounce, Densities, LightSide};
use crate::kernels::camera::Projected;
use crate::kernels::color::Color;
use crate::kernels::dimension::Use;
use crate::kernels::geometry::{Hit, Ray};
use crate::kernels::light::Departure;
use crate::kernels::medium::Surroundings;
use crate::kernels::sampler::{Sampler, hash};
use crate::kernels::transport::{AdjointVertex, Passage, Site, Vertex, Walk, transmittance};
use crate::kernels::world::World;

/// A connection of a lower MIS weight than this plays Russian roulette before its ray is traced.
const FAINT_WEIGHT: f32 = 0.1;

/// Light that a light path has brought to the camera.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contribution {
    /// What the image gains, with the MIS weight.
    pub value: Color,
    pub densities: Densities,
    /// The part of [`Densities::joining`] that belongs to the technique which found it.
    pub own: f32,
}

/// Takes the contributions of light paths.
pub(crate) trait Receiver {
    /// Whether a connection to this point of the film, in pixels from its top left corner, is of any use.
    fn sees(&self, world: &World, film_point: Vec2) -> bool;

    /// Takes a connection. `uv` holds uniform numbers.
    fn connect(&mut self, world: &World, film_point: Vec2, light: Contribution, uv: Vec2);

    /// Takes a merging with the gather point of a `pixel`.
    fn merge(&mut self, pixel: u32, light: Contribution);
}

/// A connection whose ray has yet to be traced. That runs from the camera, and so passes through just what a camera path would.
#[derive(Clone, Copy, Debug)]
struct Connection {
    ray: Ray,
    /// The ray that tells whether anything is in the way.
    shadow: Ray,
    film_point: Vec2,
    light: Contribution,
    /// The sampler's dimension for it.
    dimension: u32,
    /// The segments that the scene's greatest depth has left for holes.
    spare_segments: u32,
}

/// What is left to do after a vertex.
#[derive(Clone, Copy, Debug)]
struct Step {
    connection: Option<Connection>,
    continues: bool,
}

/// A path from a light.
pub(crate) struct LightPath<'a> {
    strategy: &'a Strategy,
    points: GatherPoints<'a>,
    grid: Grid,
    /// Its throughput starts at 1, so that Russian roulette does not depend on the light's brightness.
    walk: Walk,
    pub departure: Departure,
    side: LightSide,
    /// What it started in.
    pub surroundings: Surroundings,
    /// The first vertex, once there is one.
    pub first_vertex: Vec3,
    /// The number of rays traced.
    pub rays: u32,
}

/// The random numbers of the light path with this `number` among the `paths` of a `sample`. They are stratified over the paths
/// of all samples.
#[inline]
pub(crate) fn light_sampler(seed: u32, sample: u32, paths: u32, number: u32) -> Sampler {
    let index = u64::from(sample) * u64::from(paths) + u64::from(number);
    Sampler::new(hash(!seed ^ hash((index >> 32) as u32)), UVec2::ZERO, index as u32)
}

/// The start of a light path that is aimed at the targets of `strategy`. Its power is its part of one sample.
#[inline(always)]
pub(crate) fn aim(world: &World, strategy: &Strategy, sampler: Sampler) -> Option<Departure> {
    let point = strategy.aim(sampler.point(Use::Emission.at(0)), sampler.stream(Use::Emission.at(0)));
    let (bounds, fractions) = (world.geometry.bounds, sampler.point_bits(Use::Light.at(0)));
    let (mut departure, arrival) =
        world.lights.sample_departure(&world.textures, bounds, point, fractions)?;
    let density = strategy.density(&arrival);
    departure.emission.power *= density.recip();
    (density > 0.0).then_some(departure)
}

impl<'a> LightPath<'a> {
    /// A path of the sample with this number, whose gather `points` lie in `grid`.
    #[inline(always)]
    pub fn new(
        world: &World,
        strategy: &'a Strategy,
        (points, grid): (GatherPoints<'a>, Grid),
        departure: Departure,
        (sample, sampler): (u32, Sampler),
    ) -> Self {
        let ray = Ray { time: sampler.number(Use::Time.at(0)), ..departure.emission.ray };
        let surroundings = if strategy.lights_share_surroundings.0 {
            strategy.surroundings
        } else {
            world.surroundings_of(ray.origin)
        };
        let walk = Walk::new(ray, surroundings, sampler);
        let side = LightSide::new(strategy, sample);
        Self {
            strategy,
            points,
            grid,
            walk,
            departure,
            side,
            surroundings,
            first_vertex: Vec3::ZERO,
            rays: 0,
        }
    }

    /// Follows the path to its end, and says whether every step went right.
    ///
    /// A turn of the loop traces the last vertex's connection together with the next ray, and then shades.
    #[inline(always)]
    pub fn trace(&mut self, world: &World, receiver: &mut impl Receiver) -> bool {
        let mut step = Step { connection: None, continues: world.settings.max_depth >= 2 };
        loop {
            if !step.continues {
                self.walk.ray.t_max = 0.0;
            }
            regroup(0);
            let (blocker, hit) =
                world.geometry.trace_both(step.connection.map(|own| own.shadow), &self.walk.ray);
            self.rays += u32::from(step.connection.is_some()) + u32::from(step.continues);
            if let Some(connection) = step.connection {
                self.resolve(world, receiver, &connection, blocker);
            }
            if !step.continues || hit.is_none() && !world.media.exist() && !self.walk.is_probing(world) {
                break;
            }
            regroup(shading_key(world, hit));
            step = self.shade(world, receiver, hit);
            if !step.continues && step.connection.is_none() {
                break;
            }
        }
        self.walk.throughput.is_valid()
    }

    /// Scatters at what the walk's ray found, or in the medium on the way.
    #[inline(always)]
    fn shade(&mut self, world: &World, receiver: &mut impl Receiver, hit: Option<Hit>) -> Step {
        let step = |continues: bool| Step { connection: None, continues };
        if !self.is_in_boundless_medium()
            && let (Some(vertex), _) = self.walk.cross_medium(world, hit)
        {
            return self.scatter(world, receiver, &vertex, false);
        }
        let Some(hit) = hit else { return step(self.walk.turns_back(world)) };
        let Some(crossing) = self.walk.arrive(world, &hit) else { return step(true) };
        if crossing.overflows(world) {
            self.walk.throughput = Color::splat(OVERFLOW);
            return step(false);
        }
        if crossing.is_void(world) {
            self.side.lacks_next_event = true;
        } else {
            let vertex = AdjointVertex::new(world, &crossing, self.walk.number(world, Use::Layer));
            if !vertex.is_hole() {
                let is_passed = !self.strategy.is_unweighed()
                    && self.walk.depth == 0
                    && !self.departure.can_be_hit()
                    && vertex.passes_shadow_rays();
                return self.scatter(world, receiver, &vertex, is_passed);
            }
        }
        self.walk.pass_through(&crossing);
        step(self.walk.is_alive())
    }

    /// With `is_passed`, going straight through the vertex is no bounce, since next-event estimation does so too.
    #[inline(always)]
    fn scatter(
        &mut self,
        world: &World,
        receiver: &mut impl Receiver,
        vertex: &impl Vertex,
        is_passed: bool,
    ) -> Step {
        let (site, is_first) = (vertex.site(world), self.walk.depth == 0);
        let mut power = self.departure.emission.power;
        if is_first {
            power *= world.lights.attenuation(&self.departure.emission, site.position);
            if self.is_in_boundless_medium() {
                let (ray, surroundings) = vertex.spawn(world, -self.walk.ray.direction);
                let (ray, random) =
                    (Ray { t_max: world.width(), ..ray }, self.walk.sampler.stream(Use::Distance.at(0)));
                power *= world.media.transmittance(world.media.medium(surroundings), &ray, random);
            }
            self.first_vertex = site.position;
            if !self.strategy.is_unweighed() {
                let light_pdf = world.lights.incident_pdf(&self.departure, vertex.reference_point());
                self.side.arrive(self.strategy, &self.departure.arrival(site.position), light_pdf);
            }
        }
        let is_joined = !is_first || site.is_in_medium() && self.strategy.is_shared();
        let connection = if vertex.is_connectible() && (is_joined || self.strategy.is_unweighed()) {
            self.join(world, receiver, vertex, &site, power * self.walk.throughput)
        } else {
            None
        };
        let has_room = self.walk.depth + 3 <= world.settings.max_depth;
        let (u, uv) = (self.walk.number(world, Use::Lobe), self.walk.point(world, Use::Direction));
        let Some(sample) = vertex.sample(u, uv) else { return Step { connection, continues: false } };
        if let Some(crossing) =
            vertex.straight_through(&sample).filter(|_| is_passed || vertex.is_pane(world))
        {
            self.walk.throughput *= sample.weight;
            self.walk.pass_through(&crossing);
            return Step { connection, continues: self.walk.is_alive() };
        }

        let bounce = Bounce::of_sample(&site, &sample);
        self.side = self.side_after(&site, bounce);
        if is_joined {
            self.side.add_merging(world, self.strategy, &site, bounce);
        }
        let chance = if is_first { self.side.survival(self.strategy) } else { 1.0 };
        let survives = self.walk.number(world, Use::Emission) < chance && has_room && !power.is_zero();
        self.departure.emission.power = power / chance.max(f32::MIN_POSITIVE);
        self.walk.scatter(world, vertex, &sample);
        Step {
            connection,
            continues: survives && self.walk.survives(world, vertex, self.walk.throughput.max_channel()),
        }
    }

    /// Whether the path is still on its way in from infinity, through a [boundless](Strategy::is_boundless) medium.
    #[inline]
    fn is_in_boundless_medium(&self) -> bool {
        self.strategy.is_boundless.0 && self.walk.depth == 0 && !self.departure.is_nearby
    }

    #[inline]
    fn side_after(&self, site: &Site, bounce: Bounce) -> LightSide {
        self.side.after(site, bounce, (self.walk.depth == 0).then_some(-self.walk.ray.direction))
    }

    /// Takes what `vertex` scatters of this `power` to the gather points around it, and gives its connection to the camera.
    /// All of them share one copy of the code that evaluates the BSDF.
    #[inline(always)]
    fn join(
        &self,
        world: &World,
        receiver: &mut impl Receiver,
        vertex: &impl Vertex,
        site: &Site,
        power: Color,
    ) -> Option<Connection> {
        let (walk, strategy, mut connection) = (&self.walk, self.strategy, None);
        let mut image =
            world.camera.project(site.position, world.camera.sample_lens(walk.sampler, walk.depth));
        image = image.filter(|image| receiver.sees(world, image.film_point));
        let mut search = Search::new(world, strategy, self.grid, site);
        loop {
            let viewer = match image {
                Some(image) => Viewer { direction: -image.ray.direction, ..Viewer::default() },
                None if strategy.merges.0 => match search.next(world, self.points, self.grid, site) {
                    Some(viewer) => viewer,
                    None => break,
                },
                None => break,
            };
            let scattered = vertex.evaluate(viewer.direction).value;
            let bounce = Bounce::new(site, viewer.direction, scattered);
            let mut side = self.side_after(site, bounce);
            let own = match image {
                Some(_) => side.add_connection(world, strategy, site, bounce, viewer.direction),
                None => side.add_merging(world, strategy, site, bounce),
            };
            let densities = side.densities(viewer.joining);
            let weight = if strategy.is_unweighed() { 1.0 } else { densities.light_weight(own) };
            let light = Contribution { value: power * scattered * weight, densities, own };
            if let Some(image) = image {
                connection = self.connect(world, vertex, &image, light, weight);
            } else if viewer.segments + walk.depth < world.settings.max_depth && !light.value.is_zero() {
                // A gather point's importance is for each unit of the surface's area, and not of the area that it sees.
                let value = light.value * viewer.importance / site.cosine(viewer.direction).max(1e-6);
                receiver.merge(viewer.pixel, Contribution { value, ..light });
            }
            if !strategy.merges.0 {
                break;
            }
            image = None;
        }
        connection
    }

    /// The connection that takes `light` of this MIS `weight` from `vertex` to its `image`.
    #[inline(always)]
    fn connect(
        &self,
        world: &World,
        vertex: &impl Vertex,
        image: &Projected,
        light: Contribution,
        weight: f32,
    ) -> Option<Connection> {
        let (walk, chance) = (&self.walk, (weight / FAINT_WEIGHT).sqrt().min(1.0));
        if light.value.is_zero() || walk.number(world, Use::Pixel) >= chance {
            return None;
        }
        let ray =
            Ray { time: walk.ray.time, ..image.ray }.aimed_at(vertex.seen_from(world, image.ray.origin)?);
        // That ray ends a margin short of the surface. On a huge primitive another surface may lie within the margin.
        let shadow = if world.viewpoint.limits_offsets.0 {
            vertex.spawn(world, -ray.direction).0.aimed_at(ray.origin)
        } else {
            ray
        };
        Some(Connection {
            ray,
            shadow,
            film_point: image.film_point,
            light: Contribution { value: light.value * (image.importance / chance), ..light },
            dimension: walk.dimension(world, Use::Splat),
            spare_segments: world.settings.max_depth - (walk.depth + 2),
        })
    }

    /// Gives `receiver` what gets along a `connection`, given any one hit on its shadow ray.
    #[inline(always)]
    fn resolve(
        &self,
        world: &World,
        receiver: &mut impl Receiver,
        connection: &Connection,
        blocker: Option<Hit>,
    ) {
        // Where holes and thin glass are bounces of a camera path, what lies behind them is left to merging.
        let passes = self.strategy.is_unweighed() || !world.settings.holes_are_bounces.0;
        let (holes, panes) = (passes && world.materials.has_holes(), passes && world.materials.has_panes());
        let (passage, ray) = (Passage { holes, panes, is_from_camera: true }, connection.ray);
        let (surroundings, random) =
            (world.surroundings_of_camera_ray(ray.origin), self.walk.sampler.stream(connection.dimension));
        let through = match blocker {
            None => world.media.transmittance(world.media.medium(surroundings), &ray, random),
            Some(hit)
                if passage.may_pass(world, &hit) || world.hides_any() || world.viewpoint.is_in_solid.0 =>
            {
                match transmittance(world, ray, surroundings, random, passage) {
                    Some((through, surfaces))
                        if !world.settings.holes_are_bounces.0 || surfaces <= connection.spare_segments =>
                    {
                        through
                    }
                    _ => return,
                }
            }
            Some(_) => return,
        };
        let light = Contribution { value: connection.light.value * through, ..connection.light };
        receiver.connect(world, connection.film_point, light, self.walk.sampler.point(connection.dimension));
    }
}
