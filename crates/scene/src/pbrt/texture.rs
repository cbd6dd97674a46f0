//! Textures.

use std::collections::HashMap;

use glam::{Affine2, Affine3A, Mat3, Vec2, Vec3};
use raywarp_files as files;
use raywarp_files::{Location, Result, quoted};

use super::Builder;
use super::images::Images;
use super::parameters::{Parameter, Statement, Type};
use crate::spectral::SpectralColor;
use crate::{
    Function, Image, ImageSampler, Interpolation, Mapping, Pixels, Quantity, Texture, TextureId, Wrap,
};

/// What a texture is for. Float textures have names of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Float,
    Spectrum,
    /// A spectrum whose images are clamped to 1.
    Albedo,
}

impl Role {
    /// The types of the parameters that can give such a texture.
    pub fn types(self) -> &'static [Type] {
        match self {
            Self::Float => &[Type::Texture, Type::Float],
            Self::Spectrum | Self::Albedo => &[Type::Texture, Type::Rgb, Type::Blackbody, Type::Spectrum],
        }
    }
}

/// The textures that were made.
#[derive(Default)]
pub struct Textures {
    named: HashMap<(*const Statement, Role), TextureId>,
    /// For each of the scene's textures, its place in the text and whether it stays within `[0, 1]`.
    facts: Vec<(Location, bool)>,
}

/// pbrt's images have their origin at the bottom left.
pub const FLIP_V: Affine2 = Affine2::from_cols(Vec2::X, Vec2::NEG_Y, Vec2::Y);

impl Builder {
    /// Adds a texture. One whose parts are all constant is folded into a constant.
    pub(super) fn add_texture(&mut self, texture: Texture, at: &Location) -> TextureId {
        let is_unit = |id: TextureId| self.textures.facts[id.index()].1;
        let within = |color: Vec3| color == color.clamp(Vec3::ZERO, Vec3::ONE);
        let parts = texture.children();
        let stays_within = match texture {
            Texture::Sampled(sampler) => self.images.is_low_range(sampler.image),
            Texture::Checkerboard { color0, color1, .. } => within(color0) && within(color1),
            Texture::Map(_, Function::Clamp { min, max }) => min >= 0.0 && max <= 1.0,
            // The reader's other functions are monotonic.
            Texture::Map(input, function) => {
                is_unit(input) && [Vec3::ZERO, Vec3::ONE].into_iter().all(|end| within(function.apply(end)))
            }
            _ => parts.iter().copied().all(is_unit),
        };
        let folds = parts.iter().all(|&part| self.value_of(part).is_some());
        let id = self.scene.add_texture(texture);
        let value = if folds { self.scene.constant(id) } else { None };
        self.scene[id] = value.map_or(texture, Texture::Constant);
        if let Some(color) = self.folded_color(texture) {
            self.scene.spectra.keep(Quantity::Constant(id), color);
        }
        self.textures.facts.push((at.clone(), value.map_or(stays_within, within)));
        id
    }

    /// The colour of a texture that is computed from constant parts, with the spectrum that follows from theirs.
    fn folded_color(&self, texture: Texture) -> Option<SpectralColor> {
        let part = |id| self.constant_color(id);
        Some(match texture {
            Texture::Product(a, b) => part(a)? * &part(b)?,
            Texture::Map(input, Function::Affine { scale, offset: Vec3::ZERO }) => {
                part(input)? * &SpectralColor::from(scale)
            }
            Texture::Map(input, function) => SpectralColor::combine([&part(input)?], |[x]| function.apply(x)),
            Texture::Mix { weight, first, second } => {
                SpectralColor::combine([&part(weight)?, &part(first)?, &part(second)?], |[t, a, b]| {
                    (1.0 - t) * a + t * b
                })
            }
            _ => return None,
        })
    }

    /// The colour of a texture with its spectrum, unless the texture varies.
    pub(super) fn constant_color(&self, texture: TextureId) -> Option<SpectralColor> {
        self.value_of(texture).map(|rgb| self.scene.spectra.color(Quantity::Constant(texture), rgb))
    }

    /// The value of a texture, unless it varies.
    pub(super) fn value_of(&self, texture: TextureId) -> Option<Vec3> {
        if let Texture::Constant(value) = self.scene[texture] { Some(value) } else { None }
    }

    pub(super) fn constant(&mut self, color: impl Into<SpectralColor>, at: &Location) -> TextureId {
        let color = color.into();
        let id = self.add_texture(Texture::Constant(color.rgb), at);
        self.scene.spectra.keep(Quantity::Constant(id), color);
        id
    }

    pub(super) fn map(&mut self, texture: TextureId, function: Function) -> TextureId {
        let at = self.textures.facts[texture.index()].0.clone();
        self.add_texture(Texture::Map(texture, function), &at)
    }

    pub(super) fn scaled(&mut self, texture: TextureId, scale: Vec3) -> TextureId {
        if scale == Vec3::ONE {
            texture
        } else {
            self.map(texture, Function::Affine { scale, offset: Vec3::ZERO })
        }
    }

    /// The texture, clamped to `[0, 1]` if it needs to be.
    pub(super) fn clamped(&mut self, texture: TextureId) -> TextureId {
        let is_unit = self.textures.facts[texture.index()].1;
        if is_unit { texture } else { self.map(texture, Function::Clamp { min: 0.0, max: 1.0 }) }
    }

    /// Checks all textures. The images must be loaded.
    pub(super) fn check_textures(&self) -> Result<()> {
        let mut textures = self.scene.textures.iter().zip(&self.textures.facts);
        textures.try_for_each(|(texture, (at, _))| {
            texture.check(&self.scene).map_err(|problem| at.invalid(problem))
        })
    }

    /// The texture that a parameter of one of the role's types gives or names.
    pub(super) fn texture_of(&mut self, parameter: &Parameter, role: Role) -> Result<TextureId> {
        let value = match parameter.kind {
            Type::Texture => return self.named_texture(parameter.string()?, role, &parameter.at),
            Type::Float => Vec3::splat(parameter.float()?).into(),
            _ => self.color_of(parameter)?.reflectance(),
        };
        Ok(self.constant(value, &parameter.at))
    }

    pub(super) fn optional_texture(
        &mut self,
        owner: &Statement,
        name: &str,
        role: Role,
    ) -> Result<Option<TextureId>> {
        owner.find(name, role.types()).map(|parameter| self.texture_of(parameter, role)).transpose()
    }

    pub(super) fn texture(
        &mut self,
        owner: &Statement,
        name: &str,
        role: Role,
        default: f32,
    ) -> Result<TextureId> {
        let given = self.optional_texture(owner, name, role)?;
        Ok(given.unwrap_or_else(|| self.constant(Vec3::splat(default), &owner.at)))
    }

    fn named_texture(&mut self, name: &str, role: Role, at: &Location) -> Result<TextureId> {
        let names = if role == Role::Float {
            &self.declared.float_textures
        } else {
            &self.declared.spectrum_textures
        };
        let statement = names.get(name, at)?;
        let key = (std::ptr::from_ref(&*statement), role);
        if let Some(&id) = self.textures.named.get(&key) {
            return Ok(id);
        }
        let id = self.read(&statement, |this, texture| this.make_texture(texture, role))?;
        self.textures.named.insert(key, id);
        Ok(id)
    }

    fn make_texture(&mut self, texture: &Statement, role: Role) -> Result<TextureId> {
        let at = &texture.at;
        let made = match texture.kind.as_str() {
            "constant" => return self.texture(texture, "value", role, 1.0),
            "imagemap" => return self.image_texture(texture, role),
            "scale" => Texture::Product(
                self.texture(texture, "tex", role, 1.0)?,
                self.texture(texture, "scale", Role::Float, 1.0)?,
            ),
            "mix" => Texture::Mix {
                weight: self.texture(texture, "amount", Role::Float, 0.5)?,
                first: self.texture(texture, "tex1", role, 0.0)?,
                second: self.texture(texture, "tex2", role, 1.0)?,
            },
            "checkerboard" => return self.checkerboard(texture, role),
            "bilerp" => return self.bilerp(texture, role),
            "directionmix" => {
                self.substitute(texture, "its first texture is used");
                return self.texture(texture, "tex1", role, 0.0);
            }
            "dots" => {
                self.substitute(texture, "its background is used");
                return self.texture(texture, "outside", role, 0.0);
            }
            kind => {
                self.substitute(texture, "it is a constant");
                Texture::Constant(Vec3::splat(if matches!(kind, "fbm" | "windy") { 0.0 } else { 0.5 }))
            }
        };
        Ok(self.add_texture(made, at))
    }

    fn checkerboard(&mut self, texture: &Statement, role: Role) -> Result<TextureId> {
        let (first, second) =
            (self.texture(texture, "tex1", role, 1.0)?, self.texture(texture, "tex2", role, 0.0)?);
        // pbrt's squares have a side of 1.
        let squares = |color0, color1| {
            move |to_uv| Texture::Checkerboard {
                color0,
                color1,
                to_uv: Affine2::from_scale(Vec2::splat(0.5)) * to_uv,
            }
        };
        let weight =
            match (texture.integer("dimension", 2)?, self.constant_color(first), self.constant_color(second))
            {
                (2, Some(color0), Some(color1)) => {
                    let [flat, whole] = self.add_mapped(texture, squares(color0.rgb, color1.rgb))?;
                    self.scene.spectra.keep(Quantity::Color0(flat), color0);
                    self.scene.spectra.keep(Quantity::Color1(flat), color1);
                    return Ok(whole);
                }
                (2, ..) => self.add_mapped(texture, squares(Vec3::ZERO, Vec3::ONE))?[1],
                (3, ..) => {
                    // Cubes are the squares of x and y, with their colours swapped in every second layer of z.
                    let flat =
                        self.add_texture(squares(Vec3::ZERO, Vec3::ONE)(Affine2::IDENTITY), &texture.at);
                    let only_z = Mat3::from_cols(Vec3::ZERO, Vec3::ZERO, Vec3::X);
                    let layers = Affine3A::from_mat3_translation(only_z, 0.5 * Vec3::Y);
                    let [across, weight] = [Affine3A::IDENTITY, layers].map(|axes| {
                        let to_local = axes * texture.to_world.inverse().as_affine3a();
                        self.add_texture(
                            Texture::Projected { texture: flat, to_local, mapping: Mapping::Planar },
                            &texture.at,
                        )
                    });
                    let swapped = self.map(across, Function::INVERT);
                    self.add_texture(Texture::Mix { weight, first: across, second: swapped }, &texture.at)
                }
                _ => {
                    return Err(texture
                        .location("dimension")
                        .invalid("a checkerboard has 2 or 3 dimensions"));
                }
            };
        Ok(self.add_texture(Texture::Mix { weight, first, second }, &texture.at))
    }

    /// Adds a texture under the statement's mapping. `flat` makes it from the mapping's transform of uv. The result is
    /// the id of that texture, and then the id of the whole, which may be a projection of it.
    fn add_mapped(
        &mut self,
        texture: &Statement,
        flat: impl FnOnce(Affine2) -> Texture,
    ) -> Result<[TextureId; 2]> {
        const MAPPINGS: &[(&str, Option<Mapping>)] = &[
            ("uv", None),
            ("planar", Some(Mapping::Planar)),
            ("cylindrical", Some(Mapping::Cylindrical)),
            ("spherical", Some(Mapping::Spherical)),
        ];
        let mapping = self.tolerate(texture.choice("mapping", MAPPINGS), "uv is used").flatten();
        let (mut to_uv, mut to_local) = (Affine2::IDENTITY, texture.to_world.inverse().as_affine3a());
        if mapping.is_none() {
            to_uv =
                Affine2::from_scale(Vec2::new(texture.float("uscale", 1.0)?, texture.float("vscale", 1.0)?));
        }
        if matches!(mapping, None | Some(Mapping::Planar)) {
            to_uv.translation = Vec2::new(texture.float("udelta", 0.0)?, texture.float("vdelta", 0.0)?);
        }
        if mapping == Some(Mapping::Planar) {
            let axis = |name, default| Ok(texture.array(name, Type::Vector3)?.map_or(default, Vec3::from));
            let onto_axes =
                Mat3::from_cols(axis("v1", Vec3::X)?, axis("v2", Vec3::Y)?, Vec3::ZERO).transpose();
            to_local = Affine3A::from_mat3(onto_axes) * to_local;
        }
        let flat = self.add_texture(flat(to_uv), &texture.at);
        let projected =
            |mapping| self.add_texture(Texture::Projected { texture: flat, to_local, mapping }, &texture.at);
        Ok([flat, mapping.map_or(flat, projected)])
    }

    fn image_texture(&mut self, texture: &Statement, role: Role) -> Result<TextureId> {
        const WRAPS: &[(&str, Wrap)] = &[
            ("repeat", Wrap::Repeat),
            ("clamp", Wrap::Clamp),
            ("black", Wrap::Black),
            // Mirroring differs from this mode only within half a texel of the edges.
            ("octahedralsphere", Wrap::Mirror),
        ];
        // The other filters use MIP maps, which are needless with many samples a pixel.
        texture.ignore(&["maxanisotropy"]);
        let is_point = texture.string("filter", "bilinear")? == "point";
        let filename = texture.require("filename", Type::String)?;
        let gamma =
            gamma(texture)?.filter(|_| files::extension(filename.string().unwrap_or("").as_ref()) == "png");
        let sampler = ImageSampler {
            interpolation: if is_point { Interpolation::Nearest } else { Interpolation::Bilinear },
            wrap: [texture.choice("wrap", WRAPS)?; 2],
            ..ImageSampler::new(self.image(filename, gamma.is_some(), role)?)
        };
        let flipped = |to_uv| Texture::Sampled(ImageSampler { to_uv: FLIP_V * to_uv, ..sampler });
        let [flat, mut id] = self.add_mapped(texture, flipped)?;
        if role == Role::Float {
            self.images.scalars.push(flat);
        }
        if let Some(gamma) = gamma.filter(|&gamma| gamma != 1.0) {
            id = self.map(id, Function::Power(gamma));
        }
        if role == Role::Float {
            id = self.map(id, Function::Dot(Vec3::splat(1.0 / 3.0)));
        }
        id = self.scaled(id, Vec3::splat(texture.float("scale", 1.0)?));
        let inverts = texture.flag("invert", false)?;
        if inverts {
            id = self.map(id, Function::INVERT);
        }
        let needs_no_clamp = self.textures.facts[id.index()].1 || role == Role::Float && !inverts;
        let max = if role == Role::Albedo { 1.0 } else { f32::MAX };
        Ok(if needs_no_clamp { id } else { self.map(id, Function::Clamp { min: 0.0, max }) })
    }

    /// The bilinear function of four values at the corners of the unit square, as an image of two by two texels.
    fn bilerp(&mut self, texture: &Statement, role: Role) -> Result<TextureId> {
        /// pbrt extrapolates the function beyond the unit square, so the texels lie this far outside it.
        const MARGIN: f32 = 31.5;
        let mut corner = |name, default| match role {
            Role::Float => texture.float(name, default).map(Vec3::splat),
            _ => self.reflectance(texture, name, default).map(|color| color.rgb),
        };
        let [a, b, c, d] =
            [corner("v00", 0.0)?, corner("v10", 0.0)?, corner("v01", 1.0)?, corner("v11", 1.0)?];
        let ends = [-MARGIN, 1.0 + MARGIN];
        let texels = ends.map(|v| ends.map(|u| a.lerp(b, u).lerp(c.lerp(d, u), v).to_array()));
        let pixels = Pixels::F32(texels.as_flattened().as_flattened().into());
        let image = Image { width: 2, height: 2, channels: 3, pixels };
        image.check().map_err(|problem| texture.at.invalid(problem))?;
        let scale = Vec2::splat(0.5 / (1.0 + 2.0 * MARGIN));
        let to_texels = Affine2::from_scale_angle_translation(scale, 0.0, 0.25 + MARGIN * scale);
        let sampler = ImageSampler { wrap: [Wrap::Clamp; 2], ..ImageSampler::new(Images::PENDING) };
        let sampled = |to_uv| Texture::Sampled(ImageSampler { to_uv: to_texels * to_uv, ..sampler });
        let [flat, whole] = self.add_mapped(texture, sampled)?;
        self.images.pending.push((flat, image));
        Ok(whole)
    }
}

/// The exponent that undoes an image's encoding. There is none for sRGB.
fn gamma(texture: &Statement) -> Result<Option<f32>> {
    let encoding = texture.string("encoding", "sRGB")?;
    let power = match encoding {
        "sRGB" => return Ok(None),
        "linear" => Some(1.0),
        _ => encoding.strip_prefix("gamma").and_then(|power| power.trim().parse::<f32>().ok()),
    };
    let problem = || format!("the encoding {} is not sRGB, linear or a gamma", quoted(encoding));
    let power = power.filter(|&power| power > 0.0 && power.is_finite());
    power.map(Some).ok_or_else(|| texture.location("encoding").invalid(problem()))
}
