//! A scene, as the kernels read it.

use glam::{Vec3, Vec4};
use raywarp_kernel::{Bindings, Spec, Table};
use raywarp_scene::{self as scene, Scene, Settings};

use super::camera::Camera;
use super::contact::Contacts;
use super::filter::Filter;
use super::geometry::ray::ROUNDING;
use super::geometry::{Geometry, Hit, Ray};
use super::light::Lights;
use super::material::{Bsdf, Materials};
use super::medium::{Interface, Media, Surroundings};
use super::surface::Surface;
use super::texture::Textures;
use super::transport::Roulette;

/// Everything that a path can meet.
#[derive(Bindings, Debug)]
pub struct World {
    /// The surfaces.
    pub geometry: Geometry,
    /// Where surfaces coincide.
    pub(crate) contacts: Contacts,
    /// The material of each shape.
    pub(crate) material_of_shape: Table<u32>,
    /// The shapes that the camera sees from one side only.
    pub(crate) backs: HiddenBacks,
    /// The balls around shapes that may cast a caustic, for the [pilot](crate::pilot). No kernel reads them.
    pub(crate) suspects: Table<Vec4>,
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
    /// What follows from the camera's place in the scene.
    pub(crate) viewpoint: Viewpoint,
    /// The pixel filter.
    pub(crate) filter: Filter,
    /// How paths are traced.
    pub settings: PathSettings,
    /// Whether rays keep their [`Skip`](super::geometry::Skip)s in any scene, as they must for an integrator of another
    /// crate, whose needs are unknown.
    pub(crate) always_skips: bool,
}

/// What follows from the camera's place in the scene.
#[derive(Bindings, Debug)]
pub(crate) struct Viewpoint {
    /// The medium and the solids that the camera is in.
    pub(crate) surroundings: Surroundings,
    /// Whether some of its rays start in other surroundings, as where the near plane cuts through water.
    pub(crate) straddles: Spec<bool>,
    /// Whether some of its rays may start inside a solid.
    pub(crate) is_in_solid: Spec<bool>,
    /// Whether some primitive is so much larger than what the camera sees that an offset by its margin would show.
    pub(crate) limits_offsets: Spec<bool>,
    /// The largest offset of a ray from its surface that is too small to show.
    pub(crate) most_offset: f32,
}

/// The shapes that have [`hides_back`](raywarp_scene::Shape::hides_back).
#[derive(Bindings, Debug)]
pub(crate) struct HiddenBacks {
    exist: Spec<bool>,
    of_shape: Table<u32>,
}

impl HiddenBacks {
    pub fn new(scene: &Scene) -> Self {
        let exist = scene.shapes.iter().any(|shape| shape.hides_back);
        let flags = scene.shapes.iter().filter(|_| exist).map(|shape| u32::from(shape.hides_back));
        Self { exist: Spec(exist), of_shape: flags.collect() }
    }
}

/// The [`Settings`] that a path depends on.
#[derive(Bindings, Debug)]
pub struct PathSettings {
    /// The most segments in a path, or `u32::MAX` for no limit.
    pub max_depth: u32,
    /// Selects the sequence of random numbers.
    pub seed: u32,
    pub(crate) roulette: Roulette,
    /// Whether the path tracer may be [guided](super::guiding).
    pub(crate) is_guided: bool,
    /// Whether a guide may also decide Russian roulette and splitting.
    pub(crate) learns_roulette: bool,
    pub(crate) hide_emitters: Spec<bool>,
    pub(crate) holes_are_bounces: Spec<bool>,
}

impl PathSettings {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            max_depth: settings.max_depth.unwrap_or(u32::MAX),
            roulette: Roulette::new(settings),
            seed: settings.seed,
            is_guided: settings.is_guided(),
            learns_roulette: settings.roulette != scene::Roulette::Mitsuba,
            hide_emitters: Spec(settings.hide_emitters),
            holes_are_bounces: Spec(settings.holes_are_bounces),
        }
    }
}

impl World {
    /// The surface that `ray` meets at a hit, ready for shading: its shading normal shows the ray the same side as the true
    /// surface does.
    #[inline]
    pub fn surface(&self, ray: &Ray, hit: &Hit) -> Surface {
        let mut surface = self.unbent_surface(ray, hit);
        self.bend_normal(&mut surface, ray.direction);
        surface
    }

    /// The surface that `ray` meets at a hit, with the shading normal that the shape gives it.
    #[inline(always)]
    pub(crate) fn unbent_surface(&self, ray: &Ray, hit: &Hit) -> Surface {
        let mut surface = self.geometry.surface(ray, hit);
        if self.viewpoint.limits_offsets.0 {
            surface.move_onto(ray);
        }
        surface
    }

    /// Bends the shading normal, if need be, until it shows a ray along `direction` the same side as the true surface does.
    #[inline]
    pub(crate) fn bend_normal(&self, surface: &mut Surface, direction: Vec3) {
        if self.has_shading_normals() {
            surface.bend_shading_normal(direction);
        }
    }

    /// The ray along `direction` of a path that came by `arrival` and met `surface` at the distance `t`.
    #[inline]
    pub fn spawn(&self, surface: &Surface, arrival: &Ray, t: f32, direction: Vec3) -> Ray {
        let mut offset = surface.margin;
        if self.viewpoint.limits_offsets.0 {
            let rounding = ROUNDING * surface.position.abs().dot(surface.geometric_normal.abs());
            offset = offset.min(self.viewpoint.most_offset + rounding);
        }
        offset = offset.max(self.contacts.margin(surface));
        let is_crossing = self.geometry.skips.0 && surface.is_crossed(arrival.direction, direction);
        if is_crossing || self.viewpoint.limits_offsets.0 {
            surface.depart(arrival, t, offset, direction)
        } else {
            Ray { time: arrival.time, ..Ray::new(surface.origin_for(direction, offset), direction) }
        }
    }

    /// Whether a shadow ray may start before a surface, or within its margin. In a shader this is a constant.
    #[inline]
    pub(crate) fn shadows_skip(&self) -> bool {
        self.materials.has_rough_transmission() || self.viewpoint.limits_offsets.0
    }

    /// The two sides of `surface`, for a `ray` in `surroundings` that met it at the distance `t`.
    #[inline]
    pub(crate) fn interface(
        &self,
        surface: &Surface,
        ray: &Ray,
        t: f32,
        surroundings: Surroundings,
    ) -> Interface {
        let enters = surface.geometric_normal.dot(ray.direction) < 0.0;
        let is_in_contact = t < ray.skip.reach + surface.distance_to_rise(ray.direction, surface.margin);
        self.media.interface(surface.shape, enters, is_in_contact && ray.skip.reach > 0.0, surroundings)
    }

    /// How `surface` scatters light back along `ray`. `choice` is a uniform number, for masks and blends.
    #[inline(always)]
    pub(crate) fn bsdf(&self, surface: &Surface, ray: &Ray, interface: &Interface, choice: f32) -> Bsdf<'_> {
        let outer_eta = (self.media.nest() && interface.outer_eta != 0.0).then_some(interface.outer_eta);
        let material = self.material(surface.shape);
        self.materials.submerged_bsdf(&self.textures, material, surface, -ray.direction, choice, outer_eta)
    }

    /// The medium and the solids around a `point`. It takes a ray from the camera to find them.
    #[inline]
    pub fn surroundings_of(&self, point: Vec3) -> Surroundings {
        let around_camera = self.viewpoint.surroundings;
        if self.media.exist() || self.media.nest() {
            self.surroundings_at(point, self.camera.position, around_camera)
        } else {
            around_camera
        }
    }

    /// The medium and the solids around the `origin` of a ray from the camera.
    #[inline]
    pub(crate) fn surroundings_of_camera_ray(&self, origin: Vec3) -> Surroundings {
        if self.viewpoint.straddles.0 { self.surroundings_of(origin) } else { self.viewpoint.surroundings }
    }

    /// The medium and the solids around `end`, given those around `start`.
    #[inline]
    pub(crate) fn surroundings_at(&self, end: Vec3, start: Vec3, at_start: Surroundings) -> Surroundings {
        let (mut ray, mut surroundings) = (Ray::new(start, Vec3::Z).aimed_at(end), at_start);
        while let Some(hit) = self.geometry.trace(&ray, false) {
            let surface = self.geometry.surface(&ray, &hit);
            surroundings = self.interface(&surface, &ray, hit.t, surroundings).beyond;
            ray = surface.pass(&ray, hit.t);
        }
        surroundings
    }

    /// The length of the diagonal of a box around all surfaces.
    #[inline]
    pub(crate) fn width(&self) -> f32 {
        self.geometry.bounds.min.distance(self.geometry.bounds.max)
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

    /// Whether any shading normal may differ from the geometric one. In a shader this is a constant.
    #[inline]
    pub(crate) fn has_shading_normals(&self) -> bool {
        self.geometry.features.0.normals
    }

    /// Whether the camera sees through some surface that other rays meet. In a shader this is a constant.
    #[inline]
    pub(crate) fn hides_any(&self) -> bool {
        self.settings.hide_emitters.0 || self.backs.exist.0
    }

    /// Whether a camera ray along `direction` passes through `surface` without seeing it.
    #[inline]
    pub(crate) fn hides(&self, surface: &Surface, direction: Vec3) -> bool {
        let is_behind = self.backs.exist.0 && surface.geometric_normal.dot(direction) > 0.0;
        is_behind && self.backs.of_shape[surface.shape as usize] != 0
            || self.settings.hide_emitters.0 && self.lights.is_light(surface.shape)
    }

    /// Whether rays can pass some surface as if it were not there. In a shader this is a constant.
    #[inline]
    pub(crate) fn has_holes(&self) -> bool {
        self.materials.has_holes() && !self.settings.holes_are_bounces.0
    }

    /// Whether rays can go straight through thin glass without a bounce. In a shader this is a constant.
    #[inline]
    pub(crate) fn has_panes(&self) -> bool {
        self.materials.has_panes() && !self.settings.holes_are_bounces.0
    }

    /// Whether a segment of a path may go on through `shape`.
    #[inline]
    pub(crate) fn is_see_through(&self, shape: u32) -> bool {
        (self.has_holes() || self.has_panes()) && self.materials.passes_light(self.material(shape))
    }
}
