//! The BSDFs that only Mitsuba 0.x has, and its rules for their colours.

use glam::Vec3;
use raywarp_files::Result;

use crate::mitsuba::color::Role;
use crate::mitsuba::object::Object;
use crate::mitsuba::texture::SpectralTexture;
use crate::mitsuba::{Builder, value};
use crate::{Material, Texture, TextureId};

/// The factor by which Mitsuba 0.x scales a reflectance, so that it does not exceed 1.
pub fn conserving_factor(reflectance: Vec3) -> f32 {
    if reflectance.max_element() > 1.0 { 0.99 / reflectance.max_element() } else { 1.0 }
}

impl<'a> Builder<'a> {
    /// Scales down a reflectance that exceeds 1, unless the bsdf asks to keep it.
    pub(in crate::mitsuba) fn conserve_energy(
        &mut self,
        bsdf: &Object,
        name: &str,
        texture: SpectralTexture,
    ) -> Result<SpectralTexture> {
        let factor = match texture.rgb() {
            Texture::Constant(color) => conserving_factor(color),
            Texture::Checkerboard { color0, color1, .. } => conserving_factor(color0.max(color1)),
            _ => return Ok(texture),
        };
        if factor == 1.0 || !bsdf.get_or("ensure_energy_conservation", true)? {
            return Ok(texture);
        }
        self.notice(bsdf.location(name), "as in Mitsuba 0.x, a reflectance above 1 is scaled down to 0.99");
        self.scaled(texture, Vec3::splat(factor), bsdf)
    }

    /// The opacity of a mask, which may be a colour.
    pub(in crate::mitsuba) fn legacy_opacity(&mut self, mask: &'a Object) -> Result<TextureId> {
        let opacity = self.texture(mask, "opacity", Role::Reflectance, 0.5)?;
        let is_coloured = |color: Vec3| color.max_element() - color.min_element() > 1e-3;
        if self.scene.constant(opacity).is_some_and(is_coloured) {
            self.approximate(mask, "opacity", "a coloured opacity", "its luminance is used");
        }
        Ok(opacity)
    }

    pub(in crate::mitsuba) fn diffuse_transmission(&mut self, bsdf: &'a Object) -> Result<Material> {
        let name = if bsdf.has("transmittance") { "transmittance" } else { "diffuse_transmittance" };
        let transmittance = self.texture(bsdf, name, Role::Reflectance, 0.5)?;
        Ok(Material::DiffuseTransmission { reflectance: self.constant(Vec3::ZERO), transmittance })
    }

    /// A weighted sum of bsdfs, as a chain of blends. Weights that add up to more than 1 are normalised.
    pub(in crate::mitsuba) fn mixture(&mut self, bsdf: &'a Object) -> Result<Material> {
        let at = bsdf.location("weights");
        let mut weights = value::numbers(&bsdf.require::<&str>("weights")?.replace(';', " "), at)?;
        let (mut parts, total) = (self.nested(bsdf)?, weights.iter().sum::<f64>());
        if weights.len() != parts.len() || total <= 0.0 || weights.iter().any(|&weight| weight < 0.0) {
            return Err(at.invalid("each <bsdf> needs a weight, none of them negative and not all of them 0"));
        }
        if total > 1.0 && !bsdf.get_or("ensure_energy_conservation", true)? {
            self.approximate(bsdf, "weights", "a sum of weights above 1", "they are normalised");
        }
        if total < 1.0 - 1e-6 {
            let reflectance = self.constant(Vec3::ZERO);
            parts.push(self.scene.add_material(Material::Diffuse { reflectance }));
            weights.push(1.0 - total);
        }
        let (mut mixture, mut sum) = (self.scene[parts[0]], weights[0]);
        for (second, weight) in parts.into_iter().zip(weights).skip(1).filter(|part| part.1 > 0.0) {
            sum += weight;
            let weight = self.constant(Vec3::splat((weight / sum) as f32));
            mixture = Material::Blend { weight, first: self.scene.add_material(mixture), second };
        }
        Ok(mixture)
    }
}
