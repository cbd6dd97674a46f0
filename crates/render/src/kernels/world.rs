//! A scene, as the kernels read it.

use glam::Vec3;
use raywarp_kernel::{Bindings, Spec, Table};
use raywarp_scene::{Scene, Settings};

use super::camera::Camera;
use super::filter::Filter;
use super::geometry::{Geometry, Hit, Ray};
use super::light::Lights;
use super::material::Materials;
use super::medium::Media;
use super::roulette::Roulette;
use super::surface::Surface;
use super::texture::Textures;

/// Everything that a path can meet.
#[derive(Bindings, Debug)]
pub struct World {
    /// The surfaces.
    pub geometry: Geometry,
    /// The material of each shape.
    pub material_of_shape: Table<u32>,
    /// The shapes that the camera sees from one side only.
    pub backs: HiddenBacks,
    /// The materials.
    pub materials: Materials,
    /// The textures of materials and lights.
    pub textures: Textures,
    /// What lies between the surfaces.
    pub media: Media,
    /// The lights.
    pub lights: Lights,
    /// The camera.
    pub camera: Camera,
    /// The pixel filter.
    pub filter: Filter,
    /// How paths are traced.
    pub rules: Rules,
}

/// The shapes that have [`hides_back`](raywarp_scene::Shape::hides_back).
#[derive(Bindings, Debug)]
pub struct HiddenBacks {
    exist: Spec<bool>,
    of_shape: Table<u32>,
}

impl HiddenBacks {
    /// Finds them in a scene.
    pub fn new(scene: &Scene) -> Self {
        let exist = scene.shapes.iter().any(|shape| shape.hides_back);
        let flags = scene.shapes.iter().filter(|_| exist).map(|shape| u32::from(shape.hides_back));
        Self { exist: Spec(exist), of_shape: flags.collect() }
    }
}

/// The [`Settings`] that a path depends on.
#[derive(Bindings, Debug)]
pub struct Rules {
    pub(super) max_depth: u32,
    pub(super) roulette: Roulette,
    pub(super) seed: u32,
    /// Whether rays may be aimed at [foci](super::focus).
    pub(crate) is_guided: bool,
    ray_offset: f32,
    pub(super) hide_emitters: Spec<bool>,
    holes_are_bounces: Spec<bool>,
}

impl Rules {
    /// Takes them from a scene's settings.
    pub fn new(settings: &Settings) -> Self {
        Self {
            max_depth: settings.max_depth.unwrap_or(u32::MAX),
            roulette: Roulette::new(settings),
            seed: settings.seed,
            is_guided: settings.roulette == raywarp_scene::Roulette::Auto,
            ray_offset: settings.ray_offset,
            hide_emitters: Spec(settings.hide_emitters),
            holes_are_bounces: Spec(settings.holes_are_bounces),
        }
    }
}

impl World {
    /// The surface at a hit, with the margin that the scene asks for.
    #[inline]
    pub fn surface(&self, ray: &Ray, hit: &Hit) -> Surface {
        let mut surface = self.geometry.surface(ray, hit);
        let least_margin = self.rules.ray_offset * (1.0 + surface.position.abs().max_element());
        surface.margin = surface.margin.max(least_margin);
        surface
    }

    /// The material of the shape at this position in the scene's list.
    #[inline]
    pub fn material(&self, shape: u32) -> u32 {
        self.material_of_shape[shape as usize]
    }

    /// The [key](Materials::key) of the material at `hit`, or on a CPU any. It makes no checks, so nothing is left of
    /// it in a schedule that does not sort.
    #[inline]
    pub fn material_key(&self, hit: &Hit) -> u32 {
        let material =
            self.geometry.shape_on_gpu(hit).and_then(|shape| self.material_of_shape.get(shape as usize));
        material.map_or(0, |&material| self.materials.key(material))
    }

    /// Whether the camera sees through some surface that other rays meet. In a shader this is a constant.
    #[inline]
    pub(super) fn hides_any(&self) -> bool {
        self.rules.hide_emitters.0 || self.backs.exist.0
    }

    /// Whether a camera ray along `direction` does so at `surface`.
    #[inline]
    pub(super) fn hides(&self, surface: &Surface, direction: Vec3) -> bool {
        let is_behind = self.backs.exist.0 && surface.geometric_normal.dot(direction) > 0.0;
        is_behind && self.backs.of_shape[surface.shape as usize] != 0
            || self.rules.hide_emitters.0 && self.lights.is_light(surface.shape)
    }

    /// Whether rays can pass some surface as if it were not there. In a shader this is a constant.
    #[inline]
    pub(super) fn has_holes(&self) -> bool {
        self.materials.has_holes() && !self.rules.holes_are_bounces.0
    }

    /// Whether they may do so at `hit`.
    #[inline]
    pub(super) fn is_see_through(&self, hit: &Hit) -> bool {
        self.has_holes() && self.materials.is_see_through(self.material(self.geometry.shape(hit)))
    }
}
