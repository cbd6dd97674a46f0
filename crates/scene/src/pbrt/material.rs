//! Materials. pbrt shades both sides of every surface.

use std::collections::HashMap;
use std::rc::Rc;

use glam::Vec3;
use raywarp_files::{Location, Result, quoted};

use super::color::{self, ColorValue};
use super::directives::CurrentMaterial;
use super::parameters::{Parameter, Statement, Type};
use super::texture::{FLIP_V, Role};
use super::{Builder, named};
use crate::spectral::SpectralColor;
use crate::{
    Coat, Distribution, Function, ImageSampler, Material, MaterialId, Quantity, Roughness, Texture, TextureId,
};

/// Below this α, pbrt takes a surface to be smooth.
const SMOOTH: f32 = 1e-3;

/// The materials that were made.
#[derive(Default)]
pub struct Materials {
    /// The material of each statement, by the statement's address. The entry keeps the statement alive, so that its
    /// address is not reused.
    made: HashMap<*const Statement, (MaterialId, Rc<Statement>)>,
    masked: HashMap<(MaterialId, TextureId), MaterialId>,
}

impl Builder {
    pub(super) fn current_material(&mut self, current: &CurrentMaterial) -> Result<MaterialId> {
        match current {
            CurrentMaterial::Given(statement) => self.material(statement, None),
            CurrentMaterial::Named(reference) => self.named_material(&reference.name, &reference.at),
        }
    }

    fn named_material(&mut self, name: &str, at: &Location) -> Result<MaterialId> {
        self.material(&self.declared.materials.get(name, at)?, Some(name))
    }

    fn material(&mut self, statement: &Rc<Statement>, name: Option<&str>) -> Result<MaterialId> {
        if let Some(&(id, _)) = self.materials.made.get(&Rc::as_ptr(statement)) {
            return Ok(id);
        }
        let id = self.read(statement, Self::make_material)?;
        self.materials.made.insert(Rc::as_ptr(statement), (id, statement.clone()));
        self.scene.origin.material_names.extend(name.map(|name| (name.into(), id)));
        Ok(id)
    }

    pub(super) fn add_material(&mut self, material: Material, at: &Location) -> Result<MaterialId> {
        material.check(&self.scene).map_err(|problem| at.invalid(problem))?;
        Ok(self.scene.add_material(material))
    }

    /// Wraps a material in the mask that a shape's `alpha` gives.
    pub(super) fn masked(
        &mut self,
        material: MaterialId,
        opacity: TextureId,
        at: &Location,
    ) -> Result<MaterialId> {
        if let Some(&id) = self.materials.masked.get(&(material, opacity)) {
            return Ok(id);
        }
        let id = match self.value_of(opacity).map(|value| value.x) {
            Some(1.0..) => material,
            Some(..=0.0) => self.scene.add_material(Material::Null),
            _ => self.add_material(Material::Mask { opacity, material }, at)?,
        };
        self.materials.masked.insert((material, opacity), id);
        Ok(id)
    }

    fn make_material(&mut self, material: &Statement) -> Result<MaterialId> {
        let at = &material.at;
        let surface = match material.kind.as_str() {
            "interface" | "none" | "" => {
                material.ignore_all();
                return self.add_material(Material::Null, at);
            }
            "mix" => return self.mix(material),
            "matte" | "plastic" | "glass" | "metal" | "mirror" | "substrate" | "uber" | "translucent"
            | "disney" => {
                return Err(super::older_version(at, material));
            }
            _ => self.surface(material)?,
        };
        let mut id = self.add_material(surface, at)?;
        if !surface.transmits(&self.scene) {
            id = self.add_material(Material::TwoSided { front: id, back: id }, at)?;
        }

        // A normal map takes the place of a displacement.
        if let Some(filename) = material.find("normalmap", &[Type::String]).filter(|it| it.strings != [""]) {
            material.ignore(&["displacement"]);
            let sampler = ImageSampler {
                to_uv: FLIP_V,
                ..ImageSampler::new(self.image(filename, true, Role::Spectrum)?)
            };
            let normals = self.add_texture(Texture::Sampled(sampler), at);
            return self.add_material(Material::NormalMap { normals, material: id }, at);
        }
        match self.optional_texture(material, "displacement", Role::Float)? {
            Some(height) => self.bumped(id, height, at),
            None => Ok(id),
        }
    }

    pub(super) fn bumped(
        &mut self,
        material: MaterialId,
        height: TextureId,
        at: &Location,
    ) -> Result<MaterialId> {
        if self.value_of(height).is_some() {
            return Ok(material);
        }
        self.add_material(Material::BumpMap { height, scale: 1.0, material }, at)
    }

    fn mix(&mut self, material: &Statement) -> Result<MaterialId> {
        material.ignore(&["normalmap"]);
        let names = material.require("materials", Type::String)?;
        let [first, second] = names.exactly(&names.strings)?;
        let blend = Material::Blend {
            weight: self.texture(material, "amount", Role::Float, 0.5)?,
            first: self.named_material(first, &names.at)?,
            second: self.named_material(second, &names.at)?,
        };
        self.add_material(blend, &material.at)
    }

    fn surface(&mut self, material: &Statement) -> Result<Material> {
        let white = |this: &mut Self| this.constant(Vec3::ONE, &material.at);
        Ok(match material.kind.as_str() {
            "diffuse" => Material::Diffuse { reflectance: self.albedo(material, "reflectance", 0.5, 1.0)? },
            "diffusetransmission" => {
                let scale = material.float("scale", 1.0)?;
                Material::DiffuseTransmission {
                    reflectance: self.albedo(material, "reflectance", 0.25, scale)?,
                    transmittance: self.albedo(material, "transmittance", 0.25, scale)?,
                }
            }
            "conductor" => {
                let [eta, k] = self.conductor(material, "")?;
                let roughness = self.roughness(material, "")?;
                Material::Conductor { eta, k, specular_reflectance: white(self), roughness }
            }
            "dielectric" => {
                let (eta, white) = (self.eta(material, "eta", 1.5)?, white(self));
                let roughness = self.roughness(material, "")?.filter(|_| eta != 1.0);
                Material::Dielectric {
                    eta,
                    specular_reflectance: white,
                    specular_transmittance: white,
                    roughness,
                }
            }
            "thindielectric" => {
                let (eta, white) = (self.eta(material, "eta", 1.5)?, white(self));
                Material::ThinDielectric { eta, specular_reflectance: white, specular_transmittance: white }
            }
            "coateddiffuse" => {
                let (mut reflectance, coat) =
                    (self.albedo(material, "reflectance", 0.5, 1.0)?, self.coat(material, "")?);
                if let Some(albedo) = self.constant_color(reflectance) {
                    let rgb = color::under_coat(albedo.rgb, &coat);
                    reflectance = self.constant(SpectralColor { rgb, ..albedo }, &material.at);
                }
                Material::CoatedDiffuse { reflectance, coat }
            }
            "coatedconductor" => {
                let [eta, k] = self.conductor(material, "conductor.")?;
                let roughness = self.roughness(material, "conductor.")?;
                Material::CoatedConductor { eta, k, roughness, coat: self.coat(material, "interface.")? }
            }
            "subsurface" => self.subsurface_fallback(material)?,
            "hair" => self.hair_fallback(material)?,
            _ => {
                self.substitute(material, "it is diffuse");
                Material::Diffuse { reflectance: self.albedo(material, "reflectance", 0.5, 1.0)? }
            }
        })
    }

    fn albedo(&mut self, material: &Statement, name: &str, default: f32, scale: f32) -> Result<TextureId> {
        let texture = self.texture(material, name, Role::Albedo, default)?;
        let texture = self.scaled(texture, Vec3::splat(scale));
        Ok(self.clamped(texture))
    }

    /// The id of the material that [`Self::surface`] is reading, which is added next.
    fn surface_id(&self) -> MaterialId {
        MaterialId(self.scene.materials.len() as u32)
    }

    /// The index of refraction of a dielectric or a coat. Of a spectrum it is the value at 550 nm, and the whole is kept.
    fn eta(&mut self, material: &Statement, name: &str, default: f32) -> Result<f32> {
        let (mut eta, mut spectrum) = match self.color(material, name)? {
            Some(ColorValue::Tabulated(samples)) => {
                if samples.at(450.0) != samples.at(650.0) {
                    self.scene.notice(
                        material.location(name),
                        "glass does not disperse: it has its index at 550 nm",
                    );
                }
                (samples.at(550.0) as f32, Some(samples))
            }
            Some(other) => (other.reflectance().rgb.y, None),
            None => (default, None),
        };
        // Of several numbers, pbrt takes the first.
        if let Some(&first) = material.find(name, &[Type::Float]).and_then(|it| it.floats.first()) {
            (eta, spectrum) = (first, None);
        }
        let rgb = Vec3::splat(if eta == 0.0 { 1.0 } else { eta });
        Ok(self.scene.spectra.keep(Quantity::Eta(self.surface_id()), SpectralColor { rgb, spectrum }).x)
    }

    /// Reads a conductor's η and k. The names of their parameters start with `prefix`.
    fn conductor(&mut self, material: &Statement, prefix: &str) -> Result<[TextureId; 2]> {
        let [eta, k] =
            ["eta", "k"].map(|name| material.find(&format!("{prefix}{name}"), Role::Spectrum.types()));
        if let Some(reflectance) = material.find("reflectance", Role::Spectrum.types()) {
            if eta.is_some() || k.is_some() {
                return Err(material.invalid("cannot have both \"reflectance\" and \"eta\" or \"k\""));
            }
            let reflectance = self.texture_of(reflectance, Role::Albedo)?;
            return Ok([self.constant(Vec3::ONE, &material.at), self.map(reflectance, Function::Extinction)]);
        }
        // A parameter that names a texture gets a placeholder here, and its texture below.
        let mut spectrum = |given: Option<&Rc<Parameter>>, copper| match given {
            Some(parameter) if parameter.kind == Type::Texture => Ok(ColorValue::Known(Vec3::ONE.into())),
            Some(parameter) => self.color_of(parameter),
            None => {
                Ok(ColorValue::Tabulated(named::index_of_refraction(copper).expect("copper is in the table")))
            }
        };
        let [eta_color, k_color] =
            color::conductor(&spectrum(eta, "metal-Cu-eta")?, &spectrum(k, "metal-Cu-k")?);
        let mut texture = |given: Option<&Rc<Parameter>>, color| match given {
            Some(parameter) if parameter.kind == Type::Texture => self.texture_of(parameter, Role::Spectrum),
            _ => Ok(self.constant(color, &material.at)),
        };
        Ok([texture(eta, eta_color)?, texture(k, k_color)?])
    }

    /// Reads a roughness, whose parameters' names start with `prefix`. A smooth surface has none.
    fn roughness(&mut self, material: &Statement, prefix: &str) -> Result<Option<Roughness>> {
        let remaps = material.flag("remaproughness", true)?;
        let find = |name| material.find(&format!("{prefix}{name}"), Role::Float.types());
        let both = find("roughness");
        let (u, v) = (find("uroughness").or(both), find("vroughness").or(both));
        let mut alpha = |given: Option<&Rc<Parameter>>| {
            let Some(parameter) = given else { return Ok(self.constant(Vec3::ZERO, &material.at)) };
            let roughness = self.texture_of(parameter, Role::Float)?;
            Ok(if remaps { self.map(roughness, Function::SquareRoot) } else { roughness })
        };
        let alpha_u = alpha(u)?;
        let is_isotropic = u.zip(v).is_some_and(|(u, v)| u.floats == v.floats && u.strings == v.strings);
        let alpha_v = if is_isotropic { alpha_u } else { alpha(v)? };
        let is_smooth =
            [alpha_u, alpha_v].iter().all(|&id| self.value_of(id).is_some_and(|alpha| alpha.x < SMOOTH));
        Ok((!is_smooth).then_some(Roughness { distribution: Distribution::CorrelatedGgx, alpha_u, alpha_v }))
    }

    /// Reads a coat. The names of its interface's parameters start with `prefix`.
    fn coat(&mut self, material: &Statement, prefix: &str) -> Result<Coat> {
        material.ignore(&["nsamples"]);
        let default = Coat::default();
        let mut constant = |name, role, default| {
            let texture = self.texture(material, name, role, default)?;
            Ok(self.constant_color(texture).unwrap_or_else(|| {
                let cause = material.location(name).unsupported(format!("a texture for a coat's {name}"));
                self.scene.approximate(cause, "the default is used");
                Vec3::splat(default).into()
            }))
        };
        let thickness = constant("thickness", Role::Float, default.thickness)?.rgb.x.max(0.0);
        let albedo = constant("albedo", Role::Albedo, 0.0)?;
        let g = constant("g", Role::Float, 0.0)?.rgb.x.clamp(-0.99, 0.99);
        let albedo = SpectralColor { rgb: albedo.rgb.min(Vec3::ONE), ..albedo };
        Ok(Coat {
            thickness,
            albedo: self.scene.spectra.keep(Quantity::CoatAlbedo(self.surface_id()), albedo),
            g,
            eta: self.eta(material, &format!("{prefix}eta"), default.eta)?,
            roughness: self.roughness(material, prefix)?,
            max_depth: material.count("maxdepth", default.max_depth)?,
        })
    }

    /// Stands in for subsurface scattering: a plastic with the colour of a deep layer of the material.
    fn subsurface_fallback(&mut self, material: &Statement) -> Result<Material> {
        self.substitute(material, "it is an opaque plastic of its colour");
        let preset = match material.string("name", "")? {
            "" if material.find("sigma_a", &Type::COLORS).is_some() => None,
            "" => named::medium("Wholemilk"),
            name => Some(
                named::medium(name).ok_or_else(|| material.invalid(format!("knows no {}", quoted(name))))?,
            ),
        };
        let (absorption, scattering) = match preset {
            Some(coefficients) => coefficients,
            None => (
                self.reflectance(material, "sigma_a", 1.0)?.rgb,
                self.reflectance(material, "sigma_s", 1.0)?.rgb,
            ),
        };
        let reflectance = match self.optional_texture(material, "reflectance", Role::Albedo)? {
            Some(texture) => texture,
            None => {
                // This is the two-flux reflectance of a half-space that scatters isotropically.
                let root = (absorption / (absorption + scattering + f32::MIN_POSITIVE)).map(f32::sqrt);
                self.constant((1.0 - root) / (1.0 + root), &material.at)
            }
        };
        let (eta, roughness) = (material.float("eta", 1.33)?, self.roughness(material, "")?);
        Ok(Material::CoatedDiffuse { reflectance, coat: Coat { eta, roughness, ..Coat::default() } })
    }

    /// Stands in for hair: a diffuse surface with the colour of a mass of the fibres.
    fn hair_fallback(&mut self, material: &Statement) -> Result<Material> {
        self.substitute(material, "it is a diffuse surface of its colour");
        for name in ["reflectance", "color"] {
            if material.find(name, Role::Spectrum.types()).is_some() {
                return Ok(Material::Diffuse { reflectance: self.albedo(material, name, 0.5, 1.0)? });
            }
        }
        // The pigments' absorption, and its relation to the colour at the default roughness, are pbrt's.
        let pheomelanin = material.float("pheomelanin", 0.0)?;
        let eumelanin = material.float("eumelanin", if pheomelanin > 0.0 { 0.0 } else { 1.3 })?;
        let pigments = eumelanin * Vec3::new(0.419, 0.697, 1.37) + pheomelanin * Vec3::new(0.187, 0.4, 1.05);
        let absorption = self.color(material, "sigma_a")?.map_or(pigments, |color| color.reflectance().rgb);
        let color = (-5.89 * absorption.max(Vec3::ZERO).map(f32::sqrt)).exp();
        Ok(Material::Diffuse { reflectance: self.constant(color, &material.at) })
    }
}
