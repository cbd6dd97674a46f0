//! Cameras.

use glam::{Affine3A, Vec2, Vec3};
use raywarp_files::Result;

use super::Builder;
use super::parameters::{Statement, Type};
use crate::{Camera, FovAxis, Projection};

impl Builder {
    /// Reads the camera. The film must have been read already.
    pub(super) fn camera(&mut self, camera: &Statement) -> Result<()> {
        let shutter = camera.float("shutterclose", 1.0)? - camera.float("shutteropen", 0.0)?;
        if shutter <= 0.0 {
            let instead = if shutter == 0.0 { "the image is black" } else { "the two times are swapped" };
            self.tolerate::<()>(
                Err(camera.invalid("does not open its shutter before it closes it")),
                instead,
            );
        }
        self.exposure *= shutter.abs();

        let is_orthographic = camera.kind == "orthographic";
        if !is_orthographic && camera.kind != "perspective" {
            self.substitute(camera, "a pinhole with a field of view of 90 degrees is used");
        }
        let film = self.scene.film.resolution.as_vec2();
        let square_pixels = film / film.min_element();
        let screen = self.tolerate(camera.array("screenwindow", Type::Float), "it is ignored").flatten();
        let (centre, mut half_size) = window(camera, screen, film.x / film.y)?;
        let principal_point_offset = centre / half_size * Vec2::new(0.5, -0.5);

        // The transform's scale is moved into the screen window, and any mirroring of the window into the transform.
        let to_world = camera.to_world.inverse().as_affine3a();
        let scale = Vec3::from(Vec3::AXES.map(|axis| to_world.transform_vector3(axis).length()));
        let to_world = to_world * Affine3A::from_scale(half_size.signum().extend(1.0) / scale);
        half_size = half_size.abs() * scale.truncate() / square_pixels;
        if (half_size.x / half_size.y - 1.0).abs() > 5e-3 {
            let cause = camera.at.unsupported("a window that makes pixels oblong");
            self.scene.approximate(cause, "they are square, and the shorter side keeps its view");
        }
        let half_extent = if film.x > film.y { half_size.y } else { half_size.x };

        let aperture_radius = camera.float("lensradius", 0.0)?.max(0.0) * scale.x;
        let focus_distance = camera.float("focaldistance", 1e6)? * scale.z;
        let axis = FovAxis::Smaller;
        let projection = if is_orthographic {
            if aperture_radius > 0.0 {
                self.scene.approximate(camera.at.unsupported("an orthographic lens"), "all is in focus");
            }
            Projection::Orthographic { half_extent, axis }
        } else {
            let degrees = camera.float("fov", 90.0)?;
            if degrees <= 0.0 || degrees >= 180.0 {
                return Err(camera
                    .location("fov")
                    .invalid("the field of view must be between 0 and 180 degrees"));
            }
            let fov = 2.0 * ((degrees.to_radians() / 2.0).tan() * half_extent / scale.z).atan();
            Projection::Perspective { fov, axis, aperture_radius, focus_distance }
        };
        self.scene.camera = Camera { to_world, projection, principal_point_offset, ..Camera::default() };
        Ok(())
    }
}

/// The centre of the screen window and half its size, which is negative along an axis that it mirrors.
fn window(camera: &Statement, screen: Option<[f32; 4]>, film_aspect: f32) -> Result<(Vec2, Vec2)> {
    let aspect = camera.float("frameaspectratio", film_aspect)?;
    Ok(match screen {
        Some([left, right, bottom, top]) => {
            (Vec2::new(left + right, bottom + top) / 2.0, Vec2::new(right - left, top - bottom) / 2.0)
        }
        None if aspect > 1.0 => (Vec2::ZERO, Vec2::new(aspect, 1.0)),
        None => (Vec2::ZERO, Vec2::new(1.0, aspect.recip())),
    })
}
