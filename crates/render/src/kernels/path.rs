//! The steps of a path, which [`schedule`](super::schedule) puts in order.
//!
//! At each surface the path samples a light and its material, and weighs the two by the power heuristic
//! (Veach and Guibas, 1995). Depth and Russian roulette follow Mitsuba's `path` integrator.

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Spec, Table};
use raywarp_scene::Settings;

use super::camera::Camera;
use super::film::is_valid;
use super::filter::Filter;
use super::geometry::{Geometry, Hit, Ray};
use super::light::{Arrival, Deferred, Lights};
use super::material::{Bsdf, Materials};
use super::sampler::{Sampler, Use};
use super::surface::Surface;
use super::texture::Textures;

/// The highest chance of surviving Russian roulette, so that even a path that loses nothing ends.
const MAX_SURVIVAL: f32 = 0.95;

/// The `pdf` of a direction that sampling a light cannot give.
const SPECULAR: f32 = 0.0;
/// The `pdf` of a ray that still runs as it left the camera. It counts as specular.
const UNBENT: f32 = -1.0;

/// Everything that a path can meet.
#[derive(Bindings, Debug)]
pub struct World {
    /// The surfaces.
    pub geometry: Geometry,
    /// The material of each shape.
    pub material_of_shape: Table<u32>,
    /// The materials.
    pub materials: Materials,
    /// The textures of materials and lights.
    pub textures: Textures,
    /// The lights.
    pub lights: Lights,
    /// The camera.
    pub camera: Camera,
    /// The pixel filter.
    pub filter: Filter,
    /// How paths are traced.
    pub rules: Rules,
}

/// The [`Settings`] that a path depends on.
#[derive(Bindings, Debug)]
pub struct Rules {
    max_depth: u32,
    roulette_depth: u32,
    seed: u32,
    ray_offset: f32,
    hide_emitters: Spec<bool>,
}

impl Rules {
    /// Takes them from a scene's settings.
    pub fn new(settings: &Settings) -> Self {
        Self {
            max_depth: settings.max_depth.unwrap_or(u32::MAX),
            roulette_depth: settings.rr_depth,
            seed: settings.seed,
            ray_offset: settings.ray_offset,
            hide_emitters: Spec(settings.hide_emitters),
        }
    }
}

/// All that a path carries from one surface to the next.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The ray to trace next.
    pub ray: Ray,
    /// The light found so far.
    radiance: Vec3,
    /// The factor on any light that `ray` finds.
    throughput: Vec3,
    /// The density by solid angle of the ray's direction, or `SPECULAR`, or `UNBENT`.
    pdf: f32,
    /// The index of refraction around the ray, over that around the camera.
    eta: f32,
    /// The segments before `ray`.
    depth: u32,
    sampler: Sampler,
}

/// Light that reaches a path if nothing is in its way.
#[derive(Clone, Copy, Debug)]
pub struct Shadow {
    /// The way to the light.
    pub ray: Ray,
    /// What the path gains, but for the `deferred` factor.
    gain: Vec3,
    deferred: Deferred,
}

/// What is left to do after [`Path::shade`].
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// A shadow ray to test, and to give to [`Path::illuminate`] if it hits nothing.
    pub shadow: Option<Shadow>,
    /// Whether [`Path::ray`] is a new ray to trace.
    pub continues: bool,
}

impl Path {
    /// The path of sample number `sample` of a [cell](super::filter), as it leaves the camera.
    #[inline(always)]
    pub fn start(world: &World, cell: UVec2, sample: u32) -> Self {
        let sampler = Sampler::new(world.rules.seed, cell, sample);
        let lens = if world.camera.has_lens() { sampler.point(Use::Lens.at(0)) } else { Vec2::ZERO };
        Self {
            ray: world.camera.ray(world.filter.place(cell, sample), lens),
            radiance: Vec3::ZERO,
            throughput: if world.rules.max_depth == 0 { Vec3::ZERO } else { Vec3::ONE },
            pdf: UNBENT,
            eta: 1.0,
            depth: 0,
            sampler,
        }
    }

    /// Takes in what [`ray`](Self::ray) found, and scatters there.
    #[inline(always)]
    pub fn shade(&mut self, world: &World, hit: Option<Hit>) -> Step {
        let hide_emitters = world.rules.hide_emitters.0;
        let Some(hit) = hit else {
            if !(hide_emitters && self.pdf == UNBENT) {
                self.receive(world.lights.escaped(self.ray.direction));
            }
            return Step { shadow: None, continues: false };
        };
        let mut surface = world.geometry.surface(&self.ray, &hit);
        let least_margin = world.rules.ray_offset * (1.0 + surface.position.abs().max_element());
        surface.margin = surface.margin.max(least_margin);
        if hide_emitters && self.depth == 0 && world.lights.is_light(surface.shape) {
            self.ray = Ray { t_max: self.ray.t_max - hit.t, ..surface.spawn(self.ray.direction) };
            return Step { shadow: None, continues: true };
        }
        if let Some(arrival) = world.lights.emitted(&world.textures, &self.ray, &surface) {
            self.receive(arrival);
        }
        self.depth += 1;
        if self.depth >= world.rules.max_depth {
            return Step { shadow: None, continues: false };
        }

        let material = world.material_of_shape[surface.shape as usize];
        let layer = self.sampler.number(Use::Layer.at(self.depth));
        let bsdf = world.materials.bsdf(&world.textures, material, &surface, -self.ray.direction, layer);
        let shadow = if bsdf.is_smooth() { self.sample_light(world, &surface, &bsdf) } else { None };
        let continues = self.bounce(&world.rules, &surface, &bsdf) && self.survives(&world.rules);
        Step { shadow, continues }
    }

    /// Takes in the light of a shadow ray that hit nothing.
    #[inline]
    pub fn illuminate(&mut self, world: &World, shadow: &Shadow) {
        self.radiance += shadow.gain * world.lights.resolve(shadow.deferred);
    }

    /// Ends the path. Its value stays until [`Self::take_radiance`], so that its last shadow ray can still add
    /// to it, and is not [valid](is_valid) if any step went wrong. `next` is the path that takes its place.
    #[inline(always)]
    pub fn replace(&mut self, next: Self) {
        *self = Self {
            radiance: if is_valid(self.throughput) { self.radiance } else { self.throughput },
            ..next
        };
    }

    /// Removes the light found so far.
    #[inline]
    pub fn take_radiance(&mut self) -> Vec3 {
        std::mem::replace(&mut self.radiance, Vec3::ZERO)
    }

    /// Adds light that the ray has found by itself.
    #[inline]
    fn receive(&mut self, arrival: Arrival) {
        let share = if self.pdf > 0.0 { power_heuristic(self.pdf, arrival.pdf) } else { 1.0 };
        self.radiance += self.throughput * arrival.radiance * share;
    }

    #[inline]
    fn sample_light(&self, world: &World, surface: &Surface, bsdf: &Bsdf) -> Option<Shadow> {
        let fractions = self.sampler.point_bits(Use::Light.at(self.depth));
        let light = world.lights.sample(&world.textures, surface.position, fractions)?;
        let scattering = bsdf.evaluate(light.direction);
        if scattering.value == Vec3::ZERO {
            return None;
        }
        let share = if light.pdf > 0.0 { power_heuristic(light.pdf, scattering.pdf) } else { 1.0 };
        let ray = match light.position {
            Some(position) => surface.spawn_towards(position),
            None => surface.spawn(light.direction),
        };
        let gain = self.throughput * scattering.value * light.weight * share;
        Some(Shadow { ray, gain, deferred: light.deferred })
    }

    /// Samples the next ray, and says whether there is one.
    #[inline]
    fn bounce(&mut self, rules: &Rules, surface: &Surface, bsdf: &Bsdf) -> bool {
        let lobe = self.sampler.number(Use::Lobe.at(self.depth));
        let Some(sample) = bsdf.sample(lobe, self.sampler.point(Use::Direction.at(self.depth))) else {
            return false;
        };
        let is_unbent = rules.hide_emitters.0
            && self.pdf == UNBENT
            && sample.eta == 1.0
            && sample.direction.abs_diff_eq(self.ray.direction, 1e-5);
        if !is_unbent {
            self.pdf = if sample.delta { SPECULAR } else { sample.pdf };
        }
        self.ray = surface.spawn(sample.direction);
        self.throughput *= sample.weight;
        self.eta *= sample.eta;
        true
    }

    /// Russian roulette. Refraction's scaling of radiance is left out of the chance, since leaving the
    /// medium undoes it.
    #[inline]
    fn survives(&mut self, rules: &Rules) -> bool {
        let strongest = self.throughput.max_element();
        if self.depth < rules.roulette_depth {
            return strongest > 0.0;
        }
        let chance = (strongest * self.eta * self.eta).min(MAX_SURVIVAL);
        let survives = self.sampler.number(Use::Roulette.at(self.depth)) < chance;
        if survives {
            self.throughput *= chance.recip();
        }
        survives
    }
}

/// The weight of a sample drawn with the positive density `used`, which could also be drawn with `other`.
#[inline]
fn power_heuristic(used: f32, other: f32) -> f32 {
    // Within these bounds the squares neither overflow nor vanish.
    let (used, other) = (used.clamp(1e-18, 1e18), other.min(1e18));
    used * used / (used * used + other * other)
}
