//! Builds a scene's [`World`], and the parts of it that take tracing to find.

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::Spec;
use raywarp_scene::{Integrator, Scene};

use crate::kernels::camera::Camera;
use crate::kernels::filter::Filter;
use crate::kernels::geometry::Ray;
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::material::Materials;
use crate::kernels::medium::{Media, Surroundings, VACUUM};
use crate::kernels::texture::Textures;
use crate::kernels::warp;
use crate::kernels::world::{HiddenBacks, PathSettings, Viewpoint, World};
use crate::{Error, accel, contacts, lights};

/// An offset of this share of the width of the view is too small to show.
const HIDDEN_OFFSET: f32 = 1.0 / 4096.0;

/// The view is probed by this many rays across and down.
const PROBES: u32 = 17;

/// The lines along which the camera's solids are counted. A solid with a hole in it misleads only a few.
const LINES: u32 = 9;

/// Checks `scene`, and builds its acceleration structure and tables.
pub(crate) fn build(scene: &Scene, layout: accel::Layout) -> Result<World, Error> {
    scene.validate()?;
    let (geometry, (materials, textures, media)) = rayon::join(
        || accel::build(scene, layout),
        || (Materials::new(scene), Textures::new(scene), Media::new(scene)),
    );
    let geometry = geometry?;
    // Both count on the checks of the geometry.
    let (contacts, lights) =
        rayon::join(|| contacts::find(scene, &geometry, &materials), || lights::build(scene));
    let mut world = World {
        geometry,
        contacts,
        suspects: crate::pilot::suspects(scene),
        backs: HiddenBacks::new(scene),
        material_of_shape: scene.shapes.iter().map(|shape| shape.material.0).collect(),
        materials,
        textures: textures?,
        media: media?,
        lights,
        camera: Camera::new(&scene.camera, scene.film.resolution),
        viewpoint: Viewpoint::in_the_open(scene),
        filter: Filter::new(&scene.film, &scene.settings),
        settings: PathSettings::new(&scene.settings),
        always_skips: false,
    };
    world.place_camera(scene);
    Ok(world)
}

impl Viewpoint {
    fn in_the_open(scene: &Scene) -> Self {
        Self {
            surroundings: Surroundings::within(scene.camera_medium),
            straddles: Spec(false),
            is_in_solid: Spec(false),
            limits_offsets: Spec(false),
            most_offset: 0.0,
        }
    }
}

impl World {
    /// Finds the contacts and the suspects anew, after a change of materials. [`Self::place_camera`] must follow.
    pub(crate) fn find_contacts(&mut self, scene: &Scene) {
        self.geometry.skips = Spec(true);
        self.contacts = contacts::find(scene, &self.geometry, &self.materials);
        self.suspects = crate::pilot::suspects(scene);
    }

    /// Works out the [`Viewpoint`], once all else is up to date.
    pub(crate) fn place_camera(&mut self, scene: &Scene) {
        self.geometry.skips = Spec(true);
        let (mut viewpoint, rays) = (Viewpoint::in_the_open(scene), self.probes());
        let eye = self.camera.position;
        if let Some(start) = scene.camera_medium_at {
            let moved = self.surroundings_at(eye, start, viewpoint.surroundings);
            viewpoint.surroundings = viewpoint.surroundings.with_medium_of(moved);
        }
        if self.media.nest() {
            let around_eye = self.around_eye(viewpoint.surroundings);
            let differs = |ray: &Ray| self.surroundings_at(ray.origin, eye, around_eye) != around_eye;
            (viewpoint.surroundings, viewpoint.straddles) = (around_eye, Spec(rays.iter().any(differs)));
            viewpoint.is_in_solid = Spec(around_eye.is_in_solid() || viewpoint.straddles.0);
        }
        let width = |ray: &Ray| Some(self.camera.view_width(ray.at(self.geometry.trace(ray, false)?.t)));
        let mut widths = Vec::from_iter(rays.iter().filter_map(width));
        widths.sort_by(f32::total_cmp);
        if let Some(near_width) = widths.get(widths.len() / 4) {
            // A power of two is the same whichever layout was traced.
            viewpoint.most_offset = (HIDDEN_OFFSET * near_width).log2().floor().exp2();
            viewpoint.limits_offsets =
                Spec(2.0 * ROUNDING * self.geometry.bounds.magnitude() > viewpoint.most_offset);
        }
        self.viewpoint = viewpoint;
        let light_paths_skip = match scene.settings.integrator {
            Integrator::Path => false,
            Integrator::Auto => self.media.exist(),
            Integrator::Light => true,
        };
        self.geometry.skips = Spec(self.always_skips || light_paths_skip || self.path_tracer_skips());
    }

    /// Whether a medium fills the space around all surfaces.
    pub(crate) fn has_boundless_medium(&self) -> bool {
        let bounds = self.geometry.bounds;
        let outside = bounds.max + (bounds.max - bounds.min).length().max(1.0);
        self.media.medium(self.surroundings_of(outside)) != VACUUM
    }

    /// Lets rays have skips in any scene from now on.
    pub(crate) fn keep_skips(&mut self) {
        (self.always_skips, self.geometry.skips) = (true, Spec(true));
    }

    /// Whether the path tracer may give a ray a skip, by passing or crossing a surface.
    fn path_tracer_skips(&self) -> bool {
        self.materials.has_transmission() && self.contacts.may_be_crossed
            || self.has_holes()
            || self.materials.has_panes() && (self.has_panes() || self.lights.has_unreachable())
            || self.hides_any()
            || self.media.nest()
            || self.contacts.reorder.0
            || self.viewpoint.limits_offsets.0
    }

    /// Camera rays from all over the film, its edges included, and from the rim of the lens.
    fn probes(&self) -> Vec<Ray> {
        let probe = |number: u32| {
            let place = UVec2::new(number % PROBES, number / PROBES).as_vec2() / (PROBES - 1) as f32;
            let rim = Vec2::new((number % 2) as f32, (number / 2 % 2) as f32);
            self.camera.ray(place * self.camera.resolution.as_vec2(), rim)
        };
        (0..PROBES * PROBES).map(probe).collect()
    }

    /// What most lines from outside the scene find around the camera's position.
    fn around_eye(&self, outside: Surroundings) -> Surroundings {
        let (eye, bounds) = (self.camera.position, self.geometry.bounds);
        let distance = 1.01 * (eye - bounds.min).abs().max((eye - bounds.max).abs()).length();
        let votes = Vec::from_iter((0..LINES).map(|line| {
            let height = 1.0 - (2 * line + 1) as f32 / LINES as f32;
            let around =
                warp::circle((0.1 + 0.618_034 * line as f32).fract()) * (1.0 - height * height).sqrt();
            self.surroundings_at(eye, eye + distance * Vec3::from((around, height)), outside)
                .with_medium_of(outside)
        }));
        let count = |vote: &Surroundings| votes.iter().filter(|&other| other == vote).count();
        votes.iter().copied().max_by_key(|vote| (count(vote), *vote == outside)).unwrap_or(outside)
    }
}
