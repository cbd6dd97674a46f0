//! Infinite lights and their portals. The model has one environment, so those of a scene are added up.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use glam::{Affine3A, Mat3, UVec2, Vec2, Vec3};
use raywarp_files::{Location, Result};

use super::Builder;
use super::images::{image_from_fn, weighted_mean};
use super::parameters::{Statement, Type};
use crate::spectral::SpectralColor;
use crate::{Image, ImageId, Light, Quantity, Spectrum, luminance};

/// An equal-area image, and the transform from its directions to world space.
type Map = (ImageId, Mat3);

/// One infinite light.
pub struct Sky {
    /// The radiance, or a grey factor on the map.
    color: SpectralColor,
    map: Option<Map>,
    /// The transform of a [`Light::Portal`].
    portal: Option<Affine3A>,
    at: Location,
}

impl Sky {
    fn light(&self) -> Light {
        match self.map {
            Some((image, to_world)) => Light::EqualAreaMap { image, scale: self.color.rgb.x, to_world },
            None => Light::Constant { radiance: self.color.rgb },
        }
    }
}

impl Builder {
    /// Reads an infinite light. Its image must be loaded.
    pub(super) fn sky(&mut self, light: &Statement, image: Option<ImageId>) -> Result<Sky> {
        let portal = self.portal(light)?;
        let color = match (image, self.color(light, "L")?) {
            (Some(image), _) => {
                self.require_square(light, image)?;
                // pbrt gives the texels half their solid angle here, so its light is twice as strong as was asked.
                let illuminance = |this: &Self| {
                    let cosine = |at: Vec2| (1.0 - (2.0 * at - 1.0).abs().element_sum().powi(2)).max(0.0);
                    TAU * luminance(weighted_mean(&this.scene[image], cosine))
                };
                Vec3::splat(self.exposure * self.strength(light, "illuminance", illuminance)?).into()
            }
            (None, Some(spectrum)) if portal.is_some() => {
                // Here pbrt makes an image of the spectrum, and does not normalise it.
                let color = spectrum.emission();
                let strength = self.strength(light, "illuminance", |_| FRAC_PI_2 * luminance(color.rgb))?;
                self.sensed(color) * strength
            }
            (None, _) => self.emitted(light, "L", "illuminance", |_| PI)?,
        };
        let map = image.map(|image| (self.light_colors(image), light.to_world.as_affine3a().matrix3.into()));
        let sky = Sky { color, map, portal, at: light.at.clone() };
        sky.light().check(&self.scene).map_err(|problem| light.at.invalid(problem))?;
        Ok(sky)
    }

    /// Reads a portal. Its corners are in world space, whatever the current transform is, and run anticlockwise as seen
    /// from inside.
    fn portal(&mut self, light: &Statement) -> Result<Option<Affine3A>> {
        let Some(parameter) = light.find("portal", &[Type::Point3]) else { return Ok(None) };
        let corners: &[f32; 12] = parameter.exactly(&parameter.floats)?;
        let [a, b, c, d] = [0, 3, 6, 9].map(|first| Vec3::from_slice(&corners[first..]));
        let (x, y) = (d - a, b - a);
        let z = x.cross(y).try_normalize().ok_or_else(|| parameter.invalid("has no area"))?;
        if (a + x + y).distance(c) > 1e-3 * a.distance(c) {
            self.scene.notice(&parameter.at, "the portal is no parallelogram, so its third corner is moved");
        }
        Ok(Some(Affine3A::from_cols(x.into(), y.into(), z.into(), a.into())))
    }

    pub(super) fn add_skies(&mut self, skies: &[Sky]) -> Result<()> {
        let [first, ..] = skies else { return Ok(()) };
        let has_one_map = skies.iter().all(|sky| sky.map == first.map);
        let portal = |sky: &Sky| {
            Some((Light::Portal { to_world: sky.portal?, factor: sky.color.rgb }, sky.color.clone()))
        };
        let portals = skies.iter().map(portal).collect::<Option<Vec<_>>>().filter(|_| has_one_map);
        if let (None, Some(sky)) = (&portals, skies.iter().find(|sky| sky.portal.is_some())) {
            let cause =
                sky.at.unsupported("a portal beside an infinite light that has none, or has another image,");
            self.scene.approximate(cause, "all shine from all around");
        }
        let (color, map) = match portals {
            Some(_) => (Vec3::ONE.into(), first.map),
            None if has_one_map => (total_color(skies), first.map),
            None => (Vec3::ONE.into(), self.sum_of(skies)),
        };
        let environment = Sky { color, map, portal: None, at: first.at.clone() };
        for (light, color) in portals.into_iter().flatten().chain([(environment.light(), environment.color)])
        {
            self.scene.spectra.keep(Quantity::Light(self.scene.lights.len()), color);
            light.check(&self.scene).map_err(|problem| first.at.invalid(problem))?;
            self.scene.lights.push(light);
        }
        Ok(())
    }

    /// Adds up all infinite lights in one image, with the size and orientation of the largest map.
    fn sum_of(&mut self, skies: &[Sky]) -> Option<Map> {
        /// Each texel takes the mean of other maps at this many points along each of its sides.
        const SAMPLES: u32 = 4;
        let largest =
            skies.iter().filter_map(|sky| sky.map).max_by_key(|&(image, _)| self.scene[image].width)?;
        let side = self.scene[largest.0].width;
        let turns = Vec::from_iter(skies.iter().map(|sky| sky.map.map(|map| map.1.inverse() * largest.1)));
        let radiance = |sky: &Sky, turn: Option<Mat3>, texel: UVec2| match sky.map.zip(turn) {
            None => sky.color.rgb,
            Some((map, _)) if map == largest => sky.color.rgb * self.scene[map.0].texel(texel.x, texel.y),
            Some(((image, _), turn)) => {
                let sample = |index: u32| {
                    let point = texel * SAMPLES + UVec2::new(index % SAMPLES, index / SAMPLES);
                    let direction = direction_at((point.as_vec2() + 0.5) / (side * SAMPLES) as f32);
                    look_up(&self.scene[image], (turn * direction).normalize())
                };
                sky.color.rgb * (0..SAMPLES * SAMPLES).map(sample).sum::<Vec3>() / (SAMPLES * SAMPLES) as f32
            }
        };
        let total = |texel| skies.iter().zip(&turns).map(|(sky, &turn)| radiance(sky, turn, texel)).sum();
        let image = image_from_fn(UVec2::splat(side), total);
        Some((self.scene.add_image(image), largest.1))
    }
}

/// The sum of the skies' colours. It has a spectrum only if each of them has one.
fn total_color(skies: &[Sky]) -> SpectralColor {
    let spectra: Option<Vec<_>> = skies.iter().map(|sky| sky.color.spectrum.as_ref()).collect();
    let spectrum = spectra.map(|spectra| match spectra[..] {
        [only] => only.clone(),
        _ => Spectrum::from_fn(|nm| spectra.iter().map(|spectrum| spectrum.at(nm)).sum()),
    });
    SpectralColor { rgb: skies.iter().map(|sky| sky.color.rgb).sum(), spectrum }
}

/// The direction at a point of an equal-area image, as [`Light::EqualAreaMap`] lays it out.
fn direction_at(point: Vec2) -> Vec3 {
    let centred = 2.0 * point - 1.0;
    let height = 1.0 - centred.abs().element_sum();
    let ring = 1.0 - height.abs();
    let azimuth = FRAC_PI_4 * (1.0 + (centred.y.abs() - centred.x.abs()) / ring.max(f32::MIN_POSITIVE));
    let z = 1.0 - ring * ring;
    (Vec2::from_angle(azimuth) * (1.0 - z * z).sqrt()).extend(z).copysign(centred.extend(height))
}

/// The texel of an equal-area image that holds a unit vector.
fn look_up(image: &Image, direction: Vec3) -> Vec3 {
    let share = direction.truncate().abs().to_angle() / FRAC_PI_2;
    let upper = Vec2::new(1.0 - share, share) * (1.0 - direction.z.abs()).max(0.0).sqrt();
    let folded = if direction.z < 0.0 { 1.0 - Vec2::new(upper.y, upper.x) } else { upper };
    let texel = ((folded.copysign(direction.truncate()) + 1.0) / 2.0 * image.width as f32).as_uvec2();
    image.texel(texel.x.min(image.width - 1), texel.y.min(image.height - 1))
}
