//! Emitters.

use glam::{DVec3, Vec3};
use raywarp_files::Result;

use super::color::Role;
use super::object::{Class, Object};
use super::{Builder, legacy};
use crate::{Encoding, Falloff, Image, Light, Pixels, Quantity, Scene, TextureId};

impl<'a> Builder<'a> {
    /// The radiance of an emitter inside a shape.
    pub(super) fn emission(&mut self, emitter: &'a Object) -> Result<TextureId> {
        match emitter.plugin.as_str() {
            "area" => {}
            "directionalarea" => self.substitute(emitter, "it shines in all directions"),
            _ => return Err(emitter.at.unsupported(format!("{emitter} inside a shape"))),
        }
        self.ignore_sampling(emitter);
        self.texture(emitter, "radiance", Role::Emission, 1.0)
    }

    /// Adds an emitter that is directly inside the scene.
    pub(super) fn light(&mut self, emitter: &'a Object) -> Result<()> {
        if matches!(emitter.plugin.as_str(), "area" | "directionalarea") {
            // An area emitter shines only from the shapes that refer to it, and is read with them.
            if emitter.ids.is_empty() {
                self.notice(&emitter.at, &format!("{emitter} is in no shape, and gives no light"));
            }
            emitter.properties.iter().for_each(|property| property.used.set(true));
            return Ok(());
        }
        self.ignore_sampling(emitter);
        let to_world = emitter.to_world()?;
        let light = match emitter.plugin.as_str() {
            "point" => {
                emitter.exclusive("position", "to_world")?;
                Light::Point {
                    position: emitter.get_or("position", to_world.translation)?.as_vec3(),
                    intensity: self.light_color(emitter, "intensity")?,
                }
            }
            "spot" => {
                let cutoff: f32 = emitter.get_or("cutoff_angle", 20.0)?;
                let slide =
                    emitter.has("texture").then(|| self.texture(emitter, "texture", Role::Reflectance, 1.0));
                Light::Spot {
                    to_world: to_world.as_affine3a(),
                    intensity: self.light_color(emitter, "intensity")?,
                    beam_angle: emitter.get_or("beam_width", 0.75 * cutoff)?.min(cutoff).to_radians(),
                    cutoff_angle: cutoff.to_radians(),
                    falloff: Falloff::Linear,
                    texture: slide.transpose()?,
                }
            }
            "directional" => {
                emitter.exclusive("direction", "to_world")?;
                let direction =
                    emitter.get_or("direction", to_world.transform_vector3(DVec3::Z))?.try_normalize();
                Light::Distant {
                    direction: direction
                        .ok_or_else(|| emitter.at.invalid("the direction is zero"))?
                        .as_vec3(),
                    irradiance: self.light_color(emitter, "irradiance")?,
                }
            }
            "constant" => Light::Constant { radiance: self.light_color(emitter, "radiance")? },
            "envmap" => {
                emitter.ignore(&["mis_compensation", "cache"]);
                let encoding = match legacy::gamma(emitter)? {
                    None => Encoding::Srgb,
                    Some(1.0) => Encoding::Linear,
                    Some(_) => {
                        self.approximate(emitter, "gamma", "this gamma", "the sRGB curve is used");
                        Encoding::Srgb
                    }
                };
                let (path, named_at) = self.file(emitter)?;
                Light::EnvironmentMap {
                    image: self.assets.image(path, encoding, named_at),
                    scale: emitter.get_or("scale", 1.0)?,
                    to_world: to_world.matrix3.as_mat3(),
                }
            }
            "sky" | "sunsky" | "timed_sunsky" if !self.scene.lights.iter().any(Light::is_environment) => {
                self.substitute(emitter, "it is an even white sky");
                Light::Constant { radiance: Vec3::ONE }
            }
            _ => {
                self.substitute(emitter, "it is left out");
                return Ok(());
            }
        };
        self.scene.lights.push(light);
        light.check(&self.scene).map_err(|problem| emitter.at.invalid(problem))
    }

    /// Reads the colour `name` of the light that is added next, and keeps its spectrum.
    fn light_color(&mut self, emitter: &'a Object, name: &str) -> Result<Vec3> {
        let color = self.color(emitter, name, Role::Emission, 1.0)?;
        Ok(self.scene.spectra.keep(Quantity::Light(self.scene.lights.len()), color))
    }

    /// Accepts and ignores an emitter's sampling weight, and the medium in which Mitsuba's light tracers start their
    /// paths.
    fn ignore_sampling(&self, emitter: &'a Object) {
        emitter.ignore(&["sampling_weight"]);
        self.children(emitter, Class::Medium);
    }
}

/// Repeats the last row of an environment map that has two, since Mitsuba pads it to three.
pub fn pad_environment(scene: &mut Scene) {
    for light in &mut scene.lights {
        if let Light::EnvironmentMap { image, .. } = light
            && scene.images[image.index()].height == 2
        {
            let mut padded = Image { height: 3, ..scene.images[image.index()].clone() };
            match &mut padded.pixels {
                Pixels::U8(bytes, _) => bytes.extend_from_within(bytes.len() / 2..),
                Pixels::F32(values) => values.extend_from_within(values.len() / 2..),
            }
            image.0 = scene.images.len() as u32;
            scene.images.push(padded);
        }
    }
}
