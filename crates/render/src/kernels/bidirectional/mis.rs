//! Multiple importance sampling (MIS) between camera paths and light paths, by the power heuristic.
//!
//! A vertex draws a direction about as densely from either side, since both follow its BSDF. So the weights here take every
//! vertex's two densities to be the same, and all inner vertices cancel. What is left depends on the path's two ends:
//!
//! | Technique | Its density, up to a common factor |
//! |---|---|
//! | Next-event estimation | 1 / p, where p is the density of the direction from the *first vertex* to the light |
//! | Hitting the light | 1 / q, where q is the density with which next-event estimation samples that direction |
//! | Connecting or merging at a vertex | ρ a / p⊥, for ρ light paths a unit area at the first vertex, the area a of a pixel or of the merging, and the density p⊥ of the direction to the light there |
//!
//! The first vertex is the one next to the light. Both sides take a direction's density from the value of the BSDF, which is
//! the same for both, so the weights add up to 1 whatever the true densities are, and no BSDF is set up twice.
//!
//! Only the first vertex from the camera is connected. Later ones are merged for as long as all bounces before them were
//! [sharp](Bounce::is_sharp). The first vertex from the light is left to next-event estimation, unless it is in a medium.

use std::f32::consts::PI;

use glam::{Vec2, Vec3};

use super::target::Arrival;
use super::{Scope, Strategy};
use crate::kernels::color::Color;
use crate::kernels::material::BsdfSample;
use crate::kernels::transport::Site;
use crate::kernels::world::World;

/// A bounce into less than this projected solid angle is sharp. It is that of a metal with α = 0.1.
const SHARP_WIDTH: f32 = 0.125;
/// No factor of a density exceeds this, so that the square of the product of two is finite.
const LARGEST: f32 = 1e9;

/// One scattering of a path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounce {
    /// The inverse of its density by projected solid angle, which is 0 for a delta lobe.
    width: f32,
}

impl Bounce {
    /// The scattering at `site` whose [evaluation](crate::kernels::Vertex::evaluate) for `direction` has this `value`.
    #[inline]
    pub fn new(site: &Site, direction: Vec3, value: Color) -> Self {
        let widest = if site.is_in_medium() { 4.0 * PI } else { PI };
        Self { width: (site.cosine(direction) / value.max_channel().max(1e-30)).min(widest) }
    }

    /// The scattering at `site` that drew `sample`.
    #[inline]
    pub fn of_sample(site: &Site, sample: &BsdfSample) -> Self {
        if sample.delta {
            Self { width: 0.0 }
        } else {
            Self::new(site, sample.direction, sample.weight * sample.pdf)
        }
    }

    /// Whether it keeps an image fairly sharp, as mirrors, glass and polished surfaces do. A connection at such a vertex
    /// rarely carries any light.
    #[inline]
    pub fn is_sharp(self) -> bool {
        self.width < SHARP_WIDTH
    }

    /// The squared density of next-event estimation, if this is the first vertex.
    #[inline]
    fn next_event(self, site: &Site, to_light: Vec3) -> f32 {
        square(self.width / site.cosine(to_light).max(1e-6))
    }

    /// The squared density of a connection or a merging with this `area`, but for the density of the light paths.
    #[inline]
    fn joining(self, area: f32) -> f32 {
        square(area * self.width)
    }
}

#[inline]
fn square(factor: f32) -> f32 {
    factor.min(LARGEST) * factor.min(LARGEST)
}

/// The squared density of hitting a light that next-event estimation samples with `light_pdf`, or that no ray can hit.
#[inline]
fn hitting(light_pdf: Option<f32>) -> f32 {
    light_pdf.map_or(0.0, |pdf| square(pdf.max(1e-30).recip()))
}

/// The squared densities of the techniques that can find one path.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Densities {
    /// The sum for next-event estimation and for hitting the light.
    pub camera: f32,
    /// That of the connection in x, and the sum for all mergings in y, both without the factor `light_paths`.
    pub joining: Vec2,
    /// The squared density of the light paths at the first vertex.
    pub light_paths: f32,
}

impl Densities {
    /// The weight of the path tracer's two techniques together.
    #[inline]
    pub fn camera_weight(&self) -> f32 {
        let others = self.joining.element_sum() * self.light_paths;
        if others > 0.0 { self.camera / (self.camera + others) } else { 1.0 }
    }

    /// The weight of the connection or merging whose part of `joining` is `own`.
    #[inline]
    pub fn light_weight(&self, own: f32) -> f32 {
        let total = self.camera + self.joining.element_sum() * self.light_paths;
        own * self.light_paths / total.max(f32::MIN_POSITIVE)
    }
}

impl Strategy {
    /// [`Densities::light_paths`] for a path that begins with `arrival`, and that camera paths can find if it `is_reachable`.
    #[inline(always)]
    pub fn light_paths(&self, arrival: &Arrival, is_reachable: bool) -> f32 {
        if self.is_boundless.0 && is_reachable && arrival.nearness == 0.0 {
            return 0.0;
        }
        square(self.density(arrival) * self.footprint.width * self.footprint.width / self.camera_worth)
    }
}

/// What a camera path knows of the other techniques.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CameraSide {
    /// The sample's [radius](Strategy::radius).
    radius: f32,
    /// [`Densities::joining`] for a path that meets a light next.
    joining: Vec2,
    /// What the last vertex adds to that once it is not the first from the light.
    pending: Vec2,
    /// The squared density of next-event estimation at the last vertex.
    next_event: f32,
    /// Whether all bounces have been sharp.
    pub is_sharp: bool,
}

impl CameraSide {
    #[inline]
    pub fn new(strategy: &Strategy, sample: u32) -> Self {
        let radius = strategy.radius(sample);
        Self { radius, joining: Vec2::ZERO, pending: Vec2::ZERO, next_event: 0.0, is_sharp: true }
    }

    /// The state after a `bounce` at `site`. `to_camera` is the way back, if this is the camera's first vertex.
    #[inline(always)]
    pub fn after(
        self,
        world: &World,
        strategy: &Strategy,
        site: &Site,
        bounce: Bounce,
        to_camera: Option<Vec3>,
        to_light: Vec3,
    ) -> Self {
        let own = match to_camera {
            Some(to_camera) => {
                Vec2::new(bounce.joining(strategy.connection_area(world, site, to_camera)), 0.0)
            }
            None if strategy.merges.0 && self.is_sharp => {
                Vec2::new(0.0, bounce.joining(strategy.merging_area(world, site, self.radius)))
            }
            None => Vec2::ZERO,
        };
        let (now, pending) = if site.is_in_medium() { (own, Vec2::ZERO) } else { (Vec2::ZERO, own) };
        Self {
            radius: self.radius,
            joining: self.so_far() + now,
            pending,
            next_event: bounce.next_event(site, to_light),
            is_sharp: self.is_sharp && bounce.is_sharp(),
        }
    }

    /// [`Densities::joining`] of all vertices so far.
    #[inline]
    pub fn so_far(&self) -> Vec2 {
        self.joining + self.pending
    }

    /// Notes that the path's ray has crossed a surface at which shadow rays stop.
    #[inline]
    pub fn lose_next_event(&mut self) {
        self.next_event = 0.0;
    }

    /// The densities of the path that ends in a light which next-event estimation samples with `light_pdf`.
    #[inline(always)]
    pub fn densities(&self, strategy: &Strategy, arrival: &Arrival, light_pdf: Option<f32>) -> Densities {
        let light_paths = if self.joining == Vec2::ZERO { 0.0 } else { strategy.light_paths(arrival, true) };
        Densities { camera: self.next_event + hitting(light_pdf), joining: self.joining, light_paths }
    }
}

/// What a light path knows of the other techniques.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LightSide {
    /// The sample's [radius](Strategy::radius).
    pub radius: f32,
    /// Its `joining` is that of the mergings at earlier vertices that are still possible.
    densities: Densities,
    /// Whether the first segment has crossed a surface at which shadow rays stop.
    pub lacks_next_event: bool,
    /// Whether the path carries nothing that camera paths can find.
    is_reserved: bool,
}

impl LightSide {
    #[inline]
    pub fn new(strategy: &Strategy, sample: u32) -> Self {
        Self { radius: strategy.radius(sample), ..Self::default() }
    }

    /// Notes the `arrival` at the first vertex, from which next-event estimation samples the light with `light_pdf`.
    #[inline(always)]
    pub fn arrive(&mut self, strategy: &Strategy, arrival: &Arrival, light_pdf: Option<f32>) {
        (self.densities.camera, self.densities.light_paths) =
            (hitting(light_pdf), strategy.light_paths(arrival, false));
        self.is_reserved = matches!(strategy.scope.0, Scope::Unreachable)
            || strategy.is_boundless.0 && arrival.nearness == 0.0;
    }

    /// The state after a `bounce` at `site`, but for any merging there. `to_light` is the way back, if this is the first
    /// vertex.
    #[inline]
    pub fn after(mut self, site: &Site, bounce: Bounce, to_light: Option<Vec3>) -> Self {
        if let Some(to_light) = to_light.filter(|_| !self.lacks_next_event) {
            self.densities.camera += bounce.next_event(site, to_light);
        }
        if !bounce.is_sharp() {
            self.densities.joining = Vec2::ZERO;
        }
        self
    }

    /// Counts the connection at the vertex just passed, and gives its squared density.
    #[inline]
    pub fn add_connection(
        &mut self,
        world: &World,
        strategy: &Strategy,
        site: &Site,
        bounce: Bounce,
        to_camera: Vec3,
    ) -> f32 {
        self.densities.joining.x = bounce.joining(strategy.connection_area(world, site, to_camera));
        self.densities.joining.x
    }

    /// Counts the merging at the vertex just passed, and gives its squared density.
    #[inline]
    pub fn add_merging(&mut self, world: &World, strategy: &Strategy, site: &Site, bounce: Bounce) -> f32 {
        let own = if strategy.merges.0 {
            bounce.joining(strategy.merging_area(world, site, self.radius))
        } else {
            0.0
        };
        self.densities.joining.y += own;
        own
    }

    /// The densities of the whole path, if the camera's part has this [`CameraSide::so_far`].
    #[inline]
    pub fn densities(&self, camera_part: Vec2) -> Densities {
        Densities { joining: self.densities.joining + camera_part, ..self.densities }
    }

    /// The chance with which a path should go on from its first vertex. It is low where the path tracer's techniques will
    /// get nearly all the weight.
    #[inline]
    pub fn survival(&self, strategy: &Strategy) -> f32 {
        const LEAST: f32 = 1.0 / 16.0;
        let Densities { camera, light_paths, .. } = self.densities;
        if camera == 0.0 || strategy.is_unweighed() {
            1.0
        } else if self.is_reserved {
            0.0
        } else {
            (2.0 * PI * strategy.footprint.large_area * (light_paths / camera).sqrt()).clamp(LEAST, 1.0)
        }
    }
}

#[cfg(test)]
mod tests {
    use raywarp_kernel::Spec;

    use super::*;
    use crate::kernels::bidirectional::Footprint;
    use crate::kernels::bidirectional::target::{TARGETS, Target};
    use crate::kernels::sampler::{Sampler, Stream};
    use crate::kernels::warp;

    /// A vertex, with its bounce and its directions to the camera's side and to the light's.
    type Corner = (Site, Bounce, Vec3, Vec3);

    /// Up to six vertices from the camera on: on surfaces and in media, with delta, sharp and wide bounces.
    fn random_path(random: &mut Stream) -> Vec<Corner> {
        let count = 1 + (6.0 * random.number()) as usize;
        let corner = |_| {
            let [position, normal, back, on] =
                [(); 4].map(|()| warp::sphere(Vec2::new(random.number(), random.number())));
            let (kind, width) = (random.number(), 10f32.powf(3.0 * random.number() - 2.5));
            let site = if kind < 0.2 {
                Site::in_medium(200.0 * position, Color::ONE)
            } else {
                Site::on_surface(200.0 * position, normal)
            };
            (site, Bounce { width: if kind > 0.7 { 0.0 } else { width } }, back, on)
        };
        (0..count).map(corner).collect()
    }

    #[test]
    fn the_weights_that_camera_paths_and_light_paths_give_one_path_add_up_to_one() {
        let world = &crate::world::build(&raywarp_scene::smallpt(), crate::accel::Layout::Gpu).unwrap();
        let (mut random, mut joined) = (Sampler::default().stream(0), 0);
        for _ in 0..20_000 {
            let strategy = &Strategy {
                scope: Spec(Scope::Shared),
                merges: Spec(true),
                paths: 1 << (20.0 * random.number()) as u32,
                targets: [Target { centre: Vec3::ZERO, radius: 200.0, axis: Vec3::Z, probability: 0.125 };
                    TARGETS],
                footprint: Footprint { width: 3.0, nearness: 0.01, ..Footprint::default() },
                first_radius: 2.0,
                camera_worth: 2.5,
                stride: 1,
                ..Strategy::default()
            };
            let (path, sample) = (random_path(&mut random), (100.0 * random.number()) as u32);
            let light_pdf = Some(100.0 * random.number()).filter(|&pdf| pdf < 70.0);
            let &(first, first_bounce, _, to_light) = path.last().unwrap();
            let arrival = Arrival { position: first.position, to_light, nearness: 0.01 };

            let mut cameras = vec![CameraSide::new(strategy, sample)];
            for (depth, &(site, bounce, back, on)) in path.iter().enumerate() {
                cameras.push(cameras[depth].after(
                    world,
                    strategy,
                    &site,
                    bounce,
                    (depth == 0).then_some(back),
                    on,
                ));
            }
            let is_reachable = light_pdf.is_some() || first_bounce.width > 0.0;
            let camera_weight = cameras[path.len()].densities(strategy, &arrival, light_pdf).camera_weight();
            let (mut light, mut light_weight) = (LightSide::new(strategy, sample), 0.0);
            light.arrive(strategy, &arrival, light_pdf);
            for (depth, &(site, bounce, back, on)) in path.iter().enumerate().rev() {
                let is_first = depth + 1 == path.len();
                light = light.after(&site, bounce, is_first.then_some(on));
                if is_first && !site.is_in_medium() {
                    continue;
                }
                let own = match depth {
                    0 => light.add_connection(world, strategy, &site, bounce, back),
                    _ => light.add_merging(world, strategy, &site, bounce),
                };
                if cameras[depth].is_sharp {
                    light_weight += light.densities(cameras[depth].so_far()).light_weight(own);
                }
            }
            if is_reachable || light_weight > 0.0 {
                assert!(
                    (camera_weight + light_weight - 1.0).abs() < 1e-4,
                    "{camera_weight} + {light_weight}: {path:?}"
                );
                joined += u32::from((0.1..0.9).contains(&light_weight));
            }
        }
        assert!(joined > 1000, "only {joined} paths were shared");
    }
}
