//! Lights, in pbrt's photometric units: a spectrum gives only the hue, and `scale` the luminance.

use std::f32::consts::{PI, TAU};

use glam::{Affine2, Affine3A, Mat3, Quat, Vec2, Vec3};
use raywarp_files::Result;

use super::Builder;
use super::color::ColorValue;
use super::images::weighted_mean;
use super::parameters::{Statement, Type};
use super::shape::Emitter;
use super::texture::{FLIP_V, Role};
use crate::spectral::SpectralColor;
use crate::{
    Falloff, Function, ImageId, ImageSampler, Interpolation, Light, Quantity, Shape, Texture, Wrap, luminance,
};

impl Builder {
    /// Requests the image of a light, if it has one.
    pub(super) fn light_image(&mut self, light: &Statement) -> Result<Option<ImageId>> {
        let Some(filename) = light.find("filename", &[Type::String]).filter(|it| it.strings != [""]) else {
            return Ok(None);
        };
        // A light with a portal may have both, and pbrt then uses the image.
        if light.find("L", &Type::COLORS).is_some() && light.find("portal", &[Type::Point3]).is_none() {
            return Err(light.invalid("cannot have both \"L\" and \"filename\""));
        }
        self.image(filename, false, Role::Spectrum).map(Some)
    }

    /// The light's colour `name` as the sensor records it, times the light's [strength](Self::strength).
    pub(super) fn emitted(
        &mut self,
        light: &Statement,
        name: &str,
        total: &str,
        unit_total: impl FnOnce(&Self) -> f32,
    ) -> Result<SpectralColor> {
        let color = self.color(light, name)?.unwrap_or(ColorValue::Rgb(Vec3::ONE, light.space));
        Ok(self.sensed(color.photometric()) * self.strength(light, total, unit_total)?)
    }

    /// The RGB of [`Self::emitted`], for the light that is added next. This keeps its spectrum.
    fn light_color(
        &mut self,
        light: &Statement,
        name: &str,
        total: &str,
        unit_total: impl FnOnce(&Self) -> f32,
    ) -> Result<Vec3> {
        let color = self.emitted(light, name, total, unit_total)?;
        Ok(self.scene.spectra.keep(Quantity::Light(self.scene.lights.len()), color))
    }

    /// The factor on a light's colour: its `scale`, times any ratio of its parameter `total`, which is a power or an
    /// illuminance, to `unit_total`, which is that quantity for a luminance of 1.
    pub(super) fn strength(
        &self,
        light: &Statement,
        total: &str,
        unit_total: impl FnOnce(&Self) -> f32,
    ) -> Result<f32> {
        let wanted = light.float(total, -1.0)?;
        Ok(light.float("scale", 1.0)? * if wanted > 0.0 { wanted / unit_total(self) } else { 1.0 })
    }

    /// Makes a shape emit. The light's image must be loaded. A `power` is yet to be [spread](Self::spread_power).
    pub(super) fn emit(&mut self, index: usize, emitter: &Emitter) -> Result<()> {
        self.read(&emitter.light, |this, light| {
            if light.kind != "diffuse" {
                return Err(light.at.unsupported(format!("{light} on a shape")));
            }
            let both_sides = light.flag("twosided", false)?;
            let unit_power = PI * if both_sides { 2.0 } else { 1.0 };
            let mut emission = match emitter.image {
                Some(image) => {
                    let mean = |this: &Self| luminance(weighted_mean(&this.scene[image], |_| 1.0));
                    let strength =
                        this.exposure * this.strength(light, "power", |this| unit_power * mean(this))?;
                    if strength < 0.0 {
                        return Err(light.invalid("has a negative scale"));
                    }
                    let sampler = ImageSampler {
                        to_uv: FLIP_V,
                        wrap: [Wrap::Clamp; 2],
                        ..ImageSampler::new(this.light_colors(image))
                    };
                    let texture = this.add_texture(Texture::Sampled(sampler), &light.at);
                    this.scaled(texture, Vec3::splat(strength))
                }
                None => {
                    let radiance = this.emitted(light, "L", "power", |_| unit_power)?;
                    this.constant(radiance, &light.at)
                }
            };
            // An alpha of 0 hides a light without dimming it.
            let is_hidden = emitter.opacity.is_some_and(|id| this.value_of(id) == Some(Vec3::ZERO));
            if let Some(opacity) = emitter.opacity.filter(|_| !is_hidden) {
                let opacity = this.clamped(opacity);
                emission = this.add_texture(Texture::Product(emission, opacity), &light.at);
            }
            let shape = &mut this.scene.shapes[index];
            *shape = Shape {
                emission: Some(emission),
                emits_both_sides: both_sides,
                hides_emission: is_hidden,
                ..*shape
            };
            Ok(())
        })
    }

    /// Adds the lights that have no surface. `images` holds the result of [`Self::light_image`] for each, and they must
    /// be loaded.
    pub(super) fn lights(&mut self, lights: &[Statement], images: &[Option<ImageId>]) -> Result<()> {
        let mut skies = Vec::new();
        for (statement, &image) in lights.iter().zip(images) {
            if statement.kind == "infinite" {
                skies.push(self.read(statement, |this, light| this.sky(light, image))?);
            } else if let Some(light) = self.read(statement, |this, light| this.light(light, image))? {
                light.check(&self.scene).map_err(|problem| statement.at.invalid(problem))?;
                self.scene.lights.push(light);
            }
        }
        self.add_skies(&skies)
    }

    fn light(&mut self, light: &Statement, image: Option<ImageId>) -> Result<Option<Light>> {
        let to_world = light.to_world.as_affine3a();
        let axis = || {
            let axis = (light.point("to", Vec3::Z)? - light.point("from", Vec3::ZERO)?).try_normalize();
            axis.ok_or_else(|| light.invalid("has its \"from\" and \"to\" in the same place"))
        };
        Ok(Some(match light.kind.as_str() {
            "point" => Light::Point {
                position: to_world.transform_point3(light.point("from", Vec3::ZERO)?),
                intensity: self.light_color(light, "I", "power", |_| 2.0 * TAU)?,
            },
            "spot" => {
                let cutoff = light.float("coneangle", 30.0)?.clamp(0.0, 180.0);
                let beam = (cutoff - light.float("conedeltaangle", 5.0)?).abs().min(cutoff);
                let [beam_angle, cutoff_angle] = [beam, cutoff].map(f32::to_radians);
                let solid_angle = PI * (2.0 - beam_angle.cos() - cutoff_angle.cos());
                let turn = Quat::from_rotation_arc(Vec3::Z, axis()?);
                Light::Spot {
                    to_world: to_world
                        * Affine3A::from_rotation_translation(turn, light.point("from", Vec3::ZERO)?),
                    intensity: self.light_color(light, "I", "power", |_| solid_angle)?,
                    beam_angle,
                    cutoff_angle,
                    falloff: Falloff::Smooth,
                    texture: None,
                }
            }
            "distant" => Light::Distant {
                direction: to_world.transform_vector3(axis()?).normalize(),
                irradiance: self.light_color(light, "L", "illuminance", |_| 1.0)?,
            },
            "projection" => {
                self.projector(light, image.ok_or_else(|| light.invalid("lacks a \"filename\""))?)?
            }
            "goniometric" => self.goniometric(light, image)?,
            _ => {
                self.substitute(light, "it is left out");
                return Ok(None);
            }
        }))
    }

    /// Reads a point light whose intensity an equal-area image modulates. The image's +z is the light's +y.
    fn goniometric(&mut self, light: &Statement, image: Option<ImageId>) -> Result<Light> {
        let mean =
            |this: &Self| image.map_or(1.0, |id| weighted_mean(&this.scene[id], |_| 1.0).element_sum() / 3.0);
        let intensity = self.light_color(light, "I", "power", |this| 2.0 * TAU * mean(this))?;
        let to_world =
            light.to_world.as_affine3a() * Affine3A::from_mat3(Mat3::from_cols(Vec3::X, Vec3::Z, Vec3::Y));
        let Some(image) = image else {
            self.scene
                .notice(&light.at, "a goniometric light without an image shines equally in all directions");
            return Ok(Light::Point { position: to_world.translation.into(), intensity });
        };
        self.require_square(light, image)?;
        let sampler = ImageSampler {
            interpolation: Interpolation::Nearest,
            wrap: [Wrap::Clamp; 2],
            ..ImageSampler::new(image)
        };
        let colors = self.add_texture(Texture::Sampled(sampler), &light.at);
        let grey = self.map(colors, Function::Dot(Vec3::splat(1.0 / 3.0)));
        let texture = self.map(grey, Function::Clamp { min: 0.0, max: f32::MAX });
        Ok(Light::Goniometric { to_world, intensity, texture })
    }

    pub(super) fn require_square(&self, light: &Statement, image: ImageId) -> Result<()> {
        if self.scene[image].width != self.scene[image].height {
            return Err(light
                .invalid("needs a square, equal-area image: make one with pbrt's `imgtool makeequiarea`"));
        }
        Ok(())
    }

    /// Reads a projector, as a spot light whose cone just contains the image.
    fn projector(&mut self, light: &Statement, image: ImageId) -> Result<Light> {
        let size = Vec2::new(self.scene[image].width as f32, self.scene[image].height as f32);
        // This is half of the image's size, at a distance of 1.
        let reach = size / size.min_element() * (light.float("fov", 90.0)?.to_radians() / 2.0).tan();
        let unit_power = |this: &Self| {
            let density = |at: Vec2| ((2.0 * at - 1.0) * reach).extend(1.0).length_recip().powi(3);
            4.0 * reach.element_product() * luminance(weighted_mean(&this.scene[image], density))
        };
        let middle = Affine2::from_translation(Vec2::splat(0.5));
        let sampler = ImageSampler {
            to_uv: middle
                * Affine2::from_scale(Vec2::new(1.0, -1.0) * reach.length() / reach)
                * middle.inverse(),
            interpolation: Interpolation::Nearest,
            wrap: [Wrap::Black; 2],
            ..ImageSampler::new(self.light_colors(image))
        };
        let angle = reach.length().atan();
        Ok(Light::Spot {
            to_world: light.to_world.as_affine3a(),
            intensity: Vec3::splat(self.exposure * self.strength(light, "power", unit_power)?),
            beam_angle: angle,
            cutoff_angle: angle,
            falloff: Falloff::Linear,
            texture: Some(self.add_texture(Texture::Sampled(sampler), &light.at)),
        })
    }
}
