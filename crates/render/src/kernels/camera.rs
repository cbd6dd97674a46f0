//! The camera: rays from points of the film, and the points of the film at which it sees the scene.

use glam::{Mat3, UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Spec};
use raywarp_scene as scene;

use super::dimension::Use;
use super::geometry::Ray;
use super::sampler::Sampler;
use super::warp;

/// Stands for an infinite far clip, with room to be multiplied.
const FARTHEST: f32 = 1e30;

#[derive(Clone, Copy, Data, Debug)]
enum Projection {
    Pinhole,
    ThinLens,
    Orthographic,
}

/// A camera for a film of one resolution. [`scene::Camera`] defines camera space and the window.
#[derive(Bindings, Debug)]
pub struct Camera {
    projection: Spec<Projection>,
    /// The size of the whole film, in pixels.
    pub(crate) resolution: UVec2,
    pub(crate) position: Vec3,
    to_world: Mat3,
    to_camera: Mat3,
    /// The pixels in a unit of the window's area, over the factor by which `to_world` enlarges volumes.
    pixel_density: f32,
    /// The film point, in pixels, that lies on the camera's axis.
    axis_pixel: Vec2,
    /// The step in the window for one pixel to the right and one down.
    pixel_step: Vec2,
    near_clip: f32,
    /// The depth from the near clip to the far one.
    clip_depth: f32,
    aperture_radius: f32,
    inverse_focus_distance: f32,
}

/// Where the camera sees a point of the scene.
#[derive(Clone, Copy, Debug)]
pub struct Projected {
    /// The point on the film, in pixels from its top left corner. It may lie outside the film.
    pub film_point: Vec2,
    /// The camera's ray that runs through the point.
    pub ray: Ray,
    /// The area in pixels that a unit area at the point covers, if it faces the camera. A light path's contribution is its
    /// power, times the scattering towards the camera, times this.
    pub importance: f32,
}

impl Camera {
    /// Prepares a scene's camera.
    pub(crate) fn new(camera: &scene::Camera, resolution: UVec2) -> Self {
        let (projection, aperture_radius, focus_distance) = match camera.projection {
            scene::Projection::Perspective { aperture_radius: 0.0, .. } => (Projection::Pinhole, 0.0, 1.0),
            scene::Projection::Perspective { aperture_radius, focus_distance, .. } => {
                (Projection::ThinLens, aperture_radius, focus_distance)
            }
            scene::Projection::Orthographic { .. } => (Projection::Orthographic, 0.0, 1.0),
        };
        let to_world = Mat3::from(camera.to_world.matrix3);
        let pixel_step = camera.half_extents(resolution) * Vec2::new(2.0, -2.0) / resolution.as_vec2();
        let volume = to_world.as_dmat3().determinant() * pixel_step.as_dvec2().element_product();
        Self {
            projection: Spec(projection),
            resolution,
            position: camera.to_world.translation.into(),
            to_world,
            to_camera: to_world.as_dmat3().inverse().as_mat3(),
            pixel_density: volume.abs().recip() as f32,
            axis_pixel: (0.5 - camera.principal_point_offset) * resolution.as_vec2(),
            pixel_step,
            near_clip: camera.near_clip,
            clip_depth: (camera.far_clip - camera.near_clip).min(FARTHEST),
            aperture_radius,
            inverse_focus_distance: focus_distance.recip(),
        }
    }

    /// The sample for the lens at a depth along a path. It costs nothing if the camera has no lens.
    #[inline]
    pub fn sample_lens(&self, sampler: Sampler, depth: u32) -> Vec2 {
        if matches!(self.projection.0, Projection::ThinLens) {
            sampler.point(Use::Lens.at(depth))
        } else {
            Vec2::ZERO
        }
    }

    /// How far `point` is in front of the camera, along its axis.
    #[inline]
    pub fn depth(&self, point: Vec3) -> f32 {
        (point - self.position).dot(self.to_world.z_axis.normalize())
    }

    /// The length of the longer side of what the film shows at the depth of `point`.
    pub(crate) fn view_width(&self, point: Vec3) -> f32 {
        let window = (self.pixel_step * self.resolution.as_vec2()).abs().max_element();
        match self.projection.0 {
            Projection::Orthographic => window * self.to_world.x_axis.length(),
            _ => window * self.depth(point),
        }
    }

    /// The ray for a point on the film, in pixels from its top left corner, and a sample in `[0, 1)²`.
    #[inline(always)]
    pub fn ray(&self, film_point: Vec2, lens_sample: Vec2) -> Ray {
        let window = (film_point - self.axis_pixel) * self.pixel_step;
        // The ray crosses z = 0 at `start`, and moves by `slope` for each unit of z.
        let (start, slope) = match self.projection.0 {
            Projection::Pinhole => (Vec2::ZERO, window),
            Projection::ThinLens => {
                let lens = warp::disk(lens_sample) * self.aperture_radius;
                (lens, window - lens * self.inverse_focus_distance)
            }
            Projection::Orthographic => (window, Vec2::ZERO),
        };
        let near = (start + slope * self.near_clip).extend(self.near_clip);
        let step = self.to_world * slope.extend(1.0);
        let shrink = step.length_recip();
        let t_max = self.clip_depth * (step.length_squared() * shrink);
        Ray { t_max, ..Ray::new(self.position + self.to_world * near, step * shrink) }
    }

    /// Where the camera sees `point` through the part of the lens that `lens_sample` picks, unless the clipping planes cut
    /// the point off. It is the inverse of [`Self::ray`].
    #[inline(always)]
    pub fn project(&self, point: Vec3, lens_sample: Vec2) -> Option<Projected> {
        let local = self.to_camera * (point - self.position);
        if local.z <= self.near_clip.max(0.0) || local.z - self.near_clip >= self.clip_depth {
            return None;
        }
        let (lens, nearness) = (warp::disk(lens_sample) * self.aperture_radius, local.z.recip());
        // `shrink` is the window's area for each unit of area in the plane of the point.
        let (window, slope, shrink) = match self.projection.0 {
            Projection::Orthographic => (local.truncate(), Vec2::ZERO, 1.0),
            _ => {
                let slope = (local.truncate() - lens) * nearness;
                (slope + lens * self.inverse_focus_distance, slope, nearness * nearness)
            }
        };
        let film_point = window / self.pixel_step + self.axis_pixel;
        let importance = self.pixel_density * shrink * (self.to_world * slope.extend(1.0)).length();
        Some(Projected { film_point, ray: self.ray(film_point, lens_sample), importance })
    }
}
