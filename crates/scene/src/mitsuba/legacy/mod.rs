//! Where Mitsuba 0.5 and 0.6 differ from Mitsuba 3, according to the source of 0.6.

mod bsdf;
mod medium;
mod mesh;
mod mtl;
mod texture;

use glam::{Affine3A, Vec3};
use raywarp_files::Result;

pub use self::medium::grid_box;
pub use self::mesh::MeshFile;
pub use self::texture::gamma;
use super::Builder;
use super::object::{Class, Object};
use crate::{Camera, FovAxis, Light, Scene, stage};

impl<'a> Builder<'a> {
    /// Lights a scene that has no emitters. Mitsuba 0.x gives it a sun and a sky.
    pub(super) fn default_sky(&mut self, root: &'a Object) {
        let has_area_lights = self.scene.shapes.iter().any(|shape| shape.emission.is_some());
        if !has_area_lights && self.children(root, Class::Emitter).is_empty() {
            let cause =
                root.at.unsupported("the sun and sky that Mitsuba 0.x gives a scene without emitters");
            self.scene.approximate(cause, "it is an even white sky");
            self.scene.lights.push(Light::Constant { radiance: Vec3::ONE });
        }
    }

    /// Reads the exposure of an `ldrfilm`, which applies only to PNG output.
    pub(super) fn tone_mapping(&mut self, film: &Object) -> Result<()> {
        film.ignore(&["key", "burn"]);
        let (exposure, gamma): (f32, f32) = (film.get_or("exposure", 0.0)?, film.get_or("gamma", -1.0)?);
        let is_reinhards = film.choice("tonemap_method", &[("gamma", false), ("reinhard", true)])?;
        if !is_reinhards {
            self.scene.settings.exposure = exposure;
        }
        if is_reinhards || gamma != -1.0 {
            self.notice(&film.at, "a PNG gets raywarp's tone curve and sRGB, not the curve of this ldrfilm");
        }
        Ok(())
    }
}

/// Gives a scene without sensors a camera that looks at its shapes along +z.
pub fn default_camera(scene: &mut Scene) {
    let fov = 45f32.to_radians();
    let [min, max] = scene.bounds().unwrap_or_default();
    let distance = 0.5 * (max - min).truncate().max_element() / (0.5 * fov).tan();
    let eye = min.midpoint(max).with_z(min.z - distance);
    scene.camera = Camera {
        to_world: Affine3A::from_translation(eye) * Camera::look_at(Vec3::ZERO, Vec3::Z, Vec3::Y),
        projection: stage::pinhole(fov, FovAxis::X),
        ..Camera::default()
    };
}
