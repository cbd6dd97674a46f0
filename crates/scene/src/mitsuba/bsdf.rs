//! BSDFs.

use glam::Vec3;
use raywarp_files::{Result, quoted};

use super::color::Role;
use super::object::{Class, Object};
use super::texture::SpectralTexture;
use super::value::Value;
use super::{Builder, ior};
use crate::{
    Distribution, Function, Material, MaterialId, Principled, PrincipledThin, Roughness, Texture, TextureId,
    luminance,
};

impl<'a> Builder<'a> {
    /// The material of a bsdf, which is made once however often it is referred to.
    pub(super) fn material(&mut self, bsdf: &'a Object) -> Result<MaterialId> {
        let address = (std::ptr::from_ref(bsdf), self.textured_shape.map(std::ptr::from_ref));
        if let Some(&id) = self.materials.get(&address) {
            return Ok(id);
        }
        let material = self.read(bsdf, Self::bsdf)?;
        material.check(&self.scene).map_err(|problem| bsdf.at.invalid(problem))?;
        let id = self.scene.add_material(material);
        self.materials.insert(address, id);
        self.scene.origin.material_names.extend(bsdf.ids.iter().map(|name| (name.clone(), id)));
        Ok(id)
    }

    fn bsdf(&mut self, bsdf: &'a Object) -> Result<Material> {
        if bsdf.legacy {
            bsdf.ignore(&["ensure_energy_conservation"]);
        }
        Ok(match bsdf.plugin.as_str() {
            "diffuse" => {
                let old_name = "diffuse_reflectance";
                let name = if bsdf.legacy && bsdf.has(old_name) { old_name } else { "reflectance" };
                Material::Diffuse { reflectance: self.texture(bsdf, name, Role::Reflectance, 0.5)? }
            }
            "conductor" | "roughconductor" => {
                let (eta, k) = self.complex_ior(bsdf)?;
                let specular_reflectance = self.tint(bsdf, "specular_reflectance")?;
                Material::Conductor { eta, k, specular_reflectance, roughness: self.roughness(bsdf)? }
            }
            "dielectric" | "roughdielectric" => Material::Dielectric {
                eta: relative_ior(bsdf, "bk7")?,
                specular_reflectance: self.tint(bsdf, "specular_reflectance")?,
                specular_transmittance: self.tint(bsdf, "specular_transmittance")?,
                roughness: self.roughness(bsdf)?,
            },
            "thindielectric" => Material::ThinDielectric {
                eta: relative_ior(bsdf, "bk7")?,
                specular_reflectance: self.tint(bsdf, "specular_reflectance")?,
                specular_transmittance: self.tint(bsdf, "specular_transmittance")?,
            },
            "plastic" | "roughplastic" => Material::Plastic {
                eta: relative_ior(bsdf, "polypropylene")?,
                diffuse_reflectance: self.texture(bsdf, "diffuse_reflectance", Role::Reflectance, 0.5)?,
                specular_reflectance: self.tint(bsdf, "specular_reflectance")?,
                nonlinear: bsdf.get_or("nonlinear", false)?,
                roughness: self.roughness(bsdf)?,
            },
            "principled" => Material::Principled(self.principled(bsdf)?),
            "principledthin" => Material::PrincipledThin(self.principled_thin(bsdf)?),
            "twosided" => match (bsdf.get_or("allow_transmission", false)?, &self.nested(bsdf)?[..]) {
                (true, &[both]) => self.on_both_sides(bsdf, both),
                (_, &[both]) => Material::TwoSided { front: both, back: both },
                (_, &[front, back]) => Material::TwoSided { front, back },
                _ => return Err(bsdf.at.invalid(format!("{bsdf} must hold one or two <bsdf> elements"))),
            },
            "blendbsdf" => match self.nested(bsdf)?[..] {
                _ if !bsdf.has("weight") && !bsdf.legacy => return Err(bsdf.lacks("weight")),
                [first, second] => self.blend(bsdf, first, second)?,
                _ => return Err(bsdf.at.invalid(format!("{bsdf} must hold two <bsdf> elements"))),
            },
            "mask" => Material::Mask {
                opacity: if bsdf.legacy {
                    self.legacy_opacity(bsdf)?
                } else {
                    self.scalar(bsdf, "opacity", 0.5)?
                },
                material: self.only_nested(bsdf)?,
            },
            "bumpmap" => {
                let height = self.perturbation(bsdf)?;
                let height =
                    if bsdf.legacy { self.add_texture(height) } else { self.add_scalar(height.rgb()) };
                Material::BumpMap {
                    height,
                    scale: bsdf.get_or("scale", 1.0)?,
                    material: self.only_nested(bsdf)?,
                }
            }
            "normalmap" => {
                let normals = self.perturbation(bsdf)?;
                Material::NormalMap { normals: self.add_texture(normals), material: self.only_nested(bsdf)? }
            }
            "null" => Material::Null,
            "mixturebsdf" if bsdf.legacy => self.mixture(bsdf)?,
            "difftrans" if bsdf.legacy => self.diffuse_transmission(bsdf)?,
            _ => self.fallback_bsdf(bsdf)?,
        })
    }

    /// Reads a `blendbsdf`. A blend picks one of its parts at random, so two diffuse parts are instead mixed as
    /// textures, which adds no noise. That is not done if they have ids, by which a program may later replace them.
    fn blend(&mut self, bsdf: &'a Object, first: MaterialId, second: MaterialId) -> Result<Material> {
        let weight = self.scalar(bsdf, "weight", 0.5)?;
        if let [Material::Diffuse { reflectance: first }, Material::Diffuse { reflectance: second }] =
            [self.scene[first], self.scene[second]]
            && self.children(bsdf, Class::Bsdf).iter().all(|part| part.ids.is_empty())
        {
            let known = self.scene.textures.len();
            let scalar = Function::Dot(Vec3::AXES.map(luminance).into());
            let weight = [scalar, Function::Clamp { min: 0.0, max: 1.0 }]
                .into_iter()
                .fold(weight, |input, function| self.add_texture(Texture::Map(input, function)));
            let mix = Texture::Mix { weight, first, second };
            if mix.check(&self.scene).is_ok() {
                return Ok(Material::Diffuse { reflectance: self.add_texture(mix) });
            }
            // The mix has too many parts for a texture.
            self.scene.textures.truncate(known);
        }
        Ok(Material::Blend { weight, first, second })
    }

    /// Puts `material` on both sides of a surface, even if it transmits light.
    fn on_both_sides(&mut self, bsdf: &Object, material: MaterialId) -> Material {
        let two_sided = Material::TwoSided { front: material, back: material };
        let (inner, is_opaque) = (self.scene[material], two_sided.check(&self.scene).is_ok());
        let mut part = |inner| {
            let part = self.on_both_sides(bsdf, inner);
            self.scene.add_material(part)
        };
        match inner {
            _ if is_opaque => two_sided,
            Material::Mask { opacity, material } => Material::Mask { opacity, material: part(material) },
            Material::Blend { weight, first, second } => {
                Material::Blend { weight, first: part(first), second: part(second) }
            }
            // These materials are the same on both sides already.
            Material::Null | Material::ThinDielectric { .. } | Material::PrincipledThin(_) => inner,
            _ => {
                self.approximate(
                    bsdf,
                    "allow_transmission",
                    "this bsdf on both sides",
                    "its back is its own",
                );
                inner
            }
        }
    }

    /// The material that stands in for a bsdf which is not supported.
    fn fallback_bsdf(&mut self, bsdf: &'a Object) -> Result<Material> {
        if let Some(inner) = self.children(bsdf, Class::Bsdf).first() {
            self.substitute(bsdf, "the first bsdf inside it is used");
            return self.read(inner, Self::bsdf);
        }
        self.substitute(bsdf, "it is diffuse");
        let name = if bsdf.has("reflectance") { "reflectance" } else { "diffuse_reflectance" };
        Ok(Material::Diffuse { reflectance: self.texture(bsdf, name, Role::Unbounded, 0.5)? })
    }

    fn principled(&mut self, bsdf: &'a Object) -> Result<Principled> {
        bsdf.ignore(&[
            "main_specular_sampling_rate",
            "clearcoat_sampling_rate",
            "diffuse_reflectance_sampling_rate",
        ]);
        bsdf.exclusive("eta", "specular")?;
        let spec_trans = self.scalar(bsdf, "spec_trans", 0.0)?;
        let mut specular: f32 = bsdf.get_or("specular", 0.5)?;
        // Mitsuba nudges an index of 1, at which rough refraction is not defined.
        let refracts = self.scene.constant(spec_trans) != Some(Vec3::ZERO);
        let eta = bsdf.get("eta")?.map(|eta: f32| if refracts && eta == 1.0 { 1.001 } else { eta });
        if specular == 0.0 && refracts {
            specular = 1e-3;
        }
        if !(0.0..12.5).contains(&specular) {
            return Err(bsdf.location("specular").invalid("\"specular\" must be at least 0 and below 12.5"));
        }
        Ok(Principled {
            base_color: self.texture(bsdf, "base_color", Role::Reflectance, 0.5)?,
            roughness: self.scalar(bsdf, "roughness", 0.5)?,
            anisotropic: self.scalar(bsdf, "anisotropic", 0.0)?,
            metallic: self.scalar(bsdf, "metallic", 0.0)?,
            spec_trans,
            // A `specular` of 1 is a reflectance of 8% at normal incidence.
            eta: eta.unwrap_or(2.0 / (1.0 - (0.08 * specular).sqrt()) - 1.0),
            spec_tint: self.scalar(bsdf, "spec_tint", 0.0)?,
            sheen: self.scalar(bsdf, "sheen", 0.0)?,
            sheen_tint: self.scalar(bsdf, "sheen_tint", 0.0)?,
            flatness: self.scalar(bsdf, "flatness", 0.0)?,
            clearcoat: self.scalar(bsdf, "clearcoat", 0.0)?,
            clearcoat_gloss: self.scalar(bsdf, "clearcoat_gloss", 0.0)?,
        })
    }

    fn principled_thin(&mut self, bsdf: &'a Object) -> Result<PrincipledThin> {
        bsdf.ignore(&["specular_reflectance_sampling_rate", "specular_transmittance_sampling_rate"]);
        bsdf.ignore(&["diffuse_reflectance_sampling_rate", "diffuse_transmittance_sampling_rate"]);
        Ok(PrincipledThin {
            base_color: self.texture(bsdf, "base_color", Role::Reflectance, 0.5)?,
            roughness: self.scalar(bsdf, "roughness", 0.5)?,
            anisotropic: self.scalar(bsdf, "anisotropic", 0.0)?,
            spec_trans: self.scalar(bsdf, "spec_trans", 0.0)?,
            diff_trans: self.scalar(bsdf, "diff_trans", 0.0)?,
            eta: self.color(bsdf, "eta", Role::Unbounded, 1.5)?.rgb.element_sum() / 3.0,
            spec_tint: self.scalar(bsdf, "spec_tint", 0.0)?,
            sheen: self.scalar(bsdf, "sheen", 0.0)?,
            sheen_tint: self.scalar(bsdf, "sheen_tint", 0.0)?,
            flatness: self.scalar(bsdf, "flatness", 0.0)?,
        })
    }

    pub(super) fn nested(&mut self, bsdf: &'a Object) -> Result<Vec<MaterialId>> {
        self.children(bsdf, Class::Bsdf).into_iter().map(|child| self.material(child)).collect()
    }

    fn only_nested(&mut self, bsdf: &'a Object) -> Result<MaterialId> {
        let child = self.child(bsdf, Class::Bsdf)?;
        self.material(child.ok_or_else(|| bsdf.at.invalid(format!("{bsdf} must hold a <bsdf>")))?)
    }

    fn tint(&mut self, bsdf: &'a Object, name: &str) -> Result<TextureId> {
        self.texture(bsdf, name, Role::Reflectance, 1.0)
    }

    /// The texture of a bump or normal map.
    fn perturbation(&mut self, bsdf: &'a Object) -> Result<SpectralTexture> {
        for name in ["flip_invalid_normals", "use_shadowing_function"] {
            if !bsdf.get_or(name, true)? {
                self.approximate(bsdf, name, &format!("turning \"{name}\" off"), "it stays on");
            }
        }
        match self.child(bsdf, Class::Texture)? {
            Some(texture) => {
                self.read(texture, |this, texture| this.texture_plugin(texture, Role::Unbounded))
            }
            None if bsdf.plugin == "normalmap" && bsdf.has("normalmap") => {
                self.texture_value(bsdf, "normalmap", Role::Reflectance, 0.0)
            }
            None => Err(bsdf.at.invalid(format!("{bsdf} must hold a <texture>"))),
        }
    }

    fn roughness(&mut self, bsdf: &'a Object) -> Result<Option<Roughness>> {
        if !bsdf.plugin.starts_with("rough") {
            return Ok(None);
        }
        bsdf.ignore(&["sample_visible"]);
        let distribution = if bsdf.legacy && matches!(bsdf.get("distribution")?, Some("phong" | "as")) {
            self.approximate(bsdf, "distribution", "Phong's distribution", "Beckmann's is used");
            Distribution::Beckmann
        } else {
            bsdf.choice("distribution", &[("beckmann", Distribution::Beckmann), ("ggx", Distribution::Ggx)])?
        };
        let (alpha_u, alpha_v) = match (bsdf.has("alpha_u"), bsdf.has("alpha_v")) {
            (true, true) => {
                bsdf.exclusive("alpha", "alpha_u")?;
                (self.scalar(bsdf, "alpha_u", 0.0)?, self.scalar(bsdf, "alpha_v", 0.0)?)
            }
            (true, false) => return Err(bsdf.lacks("alpha_v")),
            (false, true) => return Err(bsdf.lacks("alpha_u")),
            (false, false) => self.scalar(bsdf, "alpha", 0.1).map(|alpha| (alpha, alpha))?,
        };
        Ok(Some(Roughness { distribution, alpha_u, alpha_v }))
    }

    /// A conductor's η and k.
    fn complex_ior(&mut self, bsdf: &'a Object) -> Result<(TextureId, TextureId)> {
        let name: &str = bsdf.get_or("material", if bsdf.legacy { "Cu" } else { "none" })?;
        let unknown = || bsdf.location("material").invalid(format!("no conductor is named {}", quoted(name)));
        let mut parts = ior::conductor(name).ok_or_else(unknown)?.map(SpectralTexture::Constant);
        for (part, property) in parts.iter_mut().zip(["eta", "k"]).filter(|it| bsdf.has(it.1)) {
            // In Mitsuba 0.x, `eta` and `k` may each replace the named metal's.
            if !bsdf.legacy && !name.eq_ignore_ascii_case("none") {
                bsdf.exclusive("material", property)?;
            }
            *part = self.texture_value(bsdf, property, Role::Unbounded, 0.0)?;
        }
        // In Mitsuba 0.x, a conductor may lie in something other than a vacuum.
        if bsdf.legacy {
            let outside = named_ior(bsdf, "ext_eta", "air")?;
            for part in &mut parts {
                *part = self.scaled(part.clone(), Vec3::splat(outside.recip()), bsdf)?;
            }
        }
        Ok(parts.map(|part| self.add_texture(part)).into())
    }
}

/// The index of refraction inside over that outside.
fn relative_ior(bsdf: &Object, inside: &str) -> Result<f32> {
    let eta = named_ior(bsdf, "int_ior", inside)? / named_ior(bsdf, "ext_ior", "air")?;
    if eta == 1.0 && bsdf.plugin.starts_with("rough") {
        return Err(bsdf
            .at
            .invalid(format!("{bsdf} needs different indices of refraction inside and outside")));
    }
    Ok(eta)
}

/// An index of refraction given as a number or as the name of a substance.
fn named_ior(bsdf: &Object, property: &str, default: &str) -> Result<f32> {
    let name = match bsdf.property(property) {
        None => default,
        Some(given) => match &given.value {
            Value::String(name) => name,
            _ => {
                return Some(bsdf.require(property)?)
                    .filter(|&ior| ior > 0.0)
                    .ok_or_else(|| given.must_be("positive"));
            }
        },
    };
    ior::dielectric(name)
        .ok_or_else(|| bsdf.location(property).invalid(format!("no substance is named {}", quoted(name))))
}
