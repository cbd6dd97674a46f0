//! Textures.

use glam::{Affine2, DAffine3, Vec2, Vec3};
use raywarp_files::Result;

use super::Builder;
use super::color::{self, Role};
use super::object::{Class, Object};
use super::value::Value;
use crate::mesh::VERTEX_COLOR;
use crate::spectral::SpectralColor;
use crate::{Encoding, Function, Interpolation, Quantity, Texture, TextureId, Wrap};

/// A texture that is not yet in the scene, and whose colours may have spectra.
#[derive(Clone)]
pub enum SpectralTexture {
    Constant(SpectralColor),
    Checkerboard {
        colors: [SpectralColor; 2],
        to_uv: Affine2,
    },
    /// Any other texture. It holds no colour itself.
    Other(Texture),
}

impl SpectralTexture {
    /// The texture without its spectra.
    pub fn rgb(&self) -> Texture {
        match *self {
            Self::Constant(ref color) => Texture::Constant(color.rgb),
            Self::Checkerboard { colors: [ref first, ref second], to_uv } => {
                Texture::Checkerboard { color0: first.rgb, color1: second.rgb, to_uv }
            }
            Self::Other(texture) => texture,
        }
    }
}

impl From<Texture> for SpectralTexture {
    fn from(texture: Texture) -> Self {
        match texture {
            Texture::Constant(color) => Self::Constant(color.into()),
            Texture::Checkerboard { color0, color1, to_uv } => {
                Self::Checkerboard { colors: [color0.into(), color1.into()], to_uv }
            }
            other => Self::Other(other),
        }
    }
}

impl<'a> Builder<'a> {
    /// Adds the texture that the property `name` gives.
    pub(super) fn texture(
        &mut self,
        owner: &'a Object,
        name: &str,
        role: Role,
        default: f32,
    ) -> Result<TextureId> {
        let mut texture = self.texture_value(owner, name, role, default)?;
        if owner.legacy && owner.class == Class::Bsdf && role == Role::Reflectance {
            texture = self.conserve_energy(owner, name, texture)?;
        }
        Ok(self.add_texture(texture))
    }

    /// Adds the texture that the property `name` gives to a scalar parameter.
    pub(super) fn scalar(&mut self, owner: &'a Object, name: &str, default: f32) -> Result<TextureId> {
        let texture = self.texture_value(owner, name, Role::Unbounded, default)?.rgb();
        Ok(if owner.legacy { self.add_mean(texture) } else { self.add_scalar(texture) })
    }

    /// Adds a texture for use as a scalar. Mitsuba then takes the mean of a colour, but the luminance of an image, as
    /// the scene model does. It also swaps the squares of a checkerboard.
    pub(super) fn add_scalar(&mut self, texture: Texture) -> TextureId {
        let scalar = match texture {
            Texture::Constant(color) => Texture::Constant(mean(color)),
            Texture::Checkerboard { color0, color1, to_uv } => {
                Texture::Checkerboard { color0: mean(color1), color1: mean(color0), to_uv }
            }
            Texture::Mix { weight, first, second } => {
                let [first, second] = [second, first].map(|square| self.add_scalar(self.scene[square]));
                Texture::Mix { weight, first, second }
            }
            _ => texture,
        };
        self.add_texture(scalar)
    }

    /// Reads a colour that cannot vary over a surface.
    pub(super) fn color(
        &mut self,
        owner: &'a Object,
        name: &str,
        role: Role,
        default: f32,
    ) -> Result<SpectralColor> {
        match self.texture_value(owner, name, role, default)? {
            SpectralTexture::Constant(color) => Ok(color),
            _ => Err(owner.location(name).unsupported(format!("a varying texture as \"{name}\" of {owner}"))),
        }
    }

    pub(super) fn add_texture(&mut self, texture: impl Into<SpectralTexture>) -> TextureId {
        let texture = texture.into();
        let rgb = texture.rgb();
        match texture {
            SpectralTexture::Constant(color) => self.constant(color),
            SpectralTexture::Checkerboard { colors: [first, second], .. } => {
                let id = self.scene.add_texture(rgb);
                self.scene.spectra.keep(Quantity::Color0(id), first);
                self.scene.spectra.keep(Quantity::Color1(id), second);
                id
            }
            SpectralTexture::Other(_) => self.scene.add_texture(rgb),
        }
    }

    /// Adds a constant texture, or finds an equal one.
    pub(super) fn constant(&mut self, color: impl Into<SpectralColor>) -> TextureId {
        let color = color.into();
        let key = (color.rgb.to_array().map(f32::to_bits), color.spectrum.is_some());
        if let Some(&id) = self.constants.get(&key)
            && self.scene.spectra.get(Quantity::Constant(id), color.rgb) == color.spectrum.as_ref()
        {
            return id;
        }
        let id = self.scene.add_texture(Texture::Constant(color.rgb));
        self.scene.spectra.keep(Quantity::Constant(id), color);
        self.constants.insert(key, id);
        id
    }

    /// Reads the texture or the colour that the property `name` gives, without adding it to the scene.
    pub(super) fn texture_value(
        &mut self,
        owner: &'a Object,
        name: &str,
        role: Role,
        default: f32,
    ) -> Result<SpectralTexture> {
        let Some(property) = owner.property(name) else {
            return Ok(Texture::Constant(Vec3::splat(default)).into());
        };
        match property.value {
            Value::Object(index) if self.objects[index].class == Class::Texture => {
                self.read(&self.objects[index], |this, texture| this.texture_plugin(texture, role))
            }
            _ => color::of_property(property, role, owner.legacy).map(SpectralTexture::Constant),
        }
    }

    pub(super) fn texture_plugin(&mut self, texture: &'a Object, role: Role) -> Result<SpectralTexture> {
        let color = match texture.plugin.as_str() {
            "bitmap" => return self.bitmap(texture).map(SpectralTexture::Other),
            "checkerboard" => return self.checkerboard(texture),
            "mesh_attribute" => return self.mesh_attribute(texture, role),
            "volume" => return self.volume_texture(texture),
            "scale" if texture.legacy => return self.scale_texture(texture, role),
            "vertexcolors" if texture.legacy => return Ok(self.attribute(VERTEX_COLOR).into()),
            "srgb" if texture.get_or("unbounded", false)? => {
                color::required(texture, "color", Role::Unbounded)?
            }
            "srgb" => color::required(texture, "color", Role::Reflectance)?,
            "rgb" | "spectrum" => color::required(texture, "value", Role::Reflectance)?,
            "rawconstant" => color::required(texture, "value", Role::Unbounded)?,
            "uniform" => {
                texture.ignore(&["wavelength_min", "wavelength_max"]);
                Vec3::splat(texture.require("value")?).into()
            }
            // Daylight is white in sRGB.
            "d65" => match self.child(texture, Class::Texture)? {
                Some(nested) => {
                    if texture.get_or("scale", 1.0)? != 1.0 {
                        let text = "as in Mitsuba's RGB variants, d65 does not scale a texture inside it";
                        self.notice(texture.location("scale"), text);
                    }
                    return self.read(nested, |this, nested| this.texture_plugin(nested, role));
                }
                None => {
                    self.color(texture, "color", Role::Unbounded, 1.0)?
                        * texture.get_or::<f32>("scale", 1.0)?
                }
            },
            "blackbody" => color::blackbody(texture)?,
            "regular" | "irregular" => {
                let known = self.spectra.get(&std::ptr::from_ref(texture)).cloned();
                let spectrum = known.map_or_else(|| color::tabulated(texture), Ok)?;
                self.spectra.insert(texture, spectrum.clone());
                role.color_of(spectrum)
            }
            _ => {
                self.substitute(texture, "it is grey");
                Vec3::splat(0.5).into()
            }
        };
        if !color.rgb.is_finite() {
            return Err(texture.at.invalid("the colour is not finite"));
        }
        Ok(SpectralTexture::Constant(color))
    }

    fn checkerboard(&mut self, texture: &'a Object) -> Result<SpectralTexture> {
        let first = self.texture_value(texture, "color0", Role::Reflectance, 0.4)?;
        let second = self.texture_value(texture, "color1", Role::Reflectance, 0.2)?;
        let to_uv = to_uv(texture)?;
        if let (SpectralTexture::Constant(first), SpectralTexture::Constant(second)) = (&first, &second) {
            return Ok(SpectralTexture::Checkerboard { colors: [first.clone(), second.clone()], to_uv });
        }
        let squares = Texture::Checkerboard { color0: Vec3::ZERO, color1: Vec3::ONE, to_uv };
        let [weight, first, second] = [squares.into(), first, second].map(|part| self.add_texture(part));
        let mix = Texture::Mix { weight, first, second };
        mix.check(&self.scene).map_err(|problem| texture.at.invalid(problem))?;
        Ok(mix.into())
    }

    /// Multiplies `texture` by `factor`. A fault in the product is reported at `object`.
    pub(super) fn scaled(
        &mut self,
        texture: SpectralTexture,
        factor: impl Into<SpectralColor>,
        object: &Object,
    ) -> Result<SpectralTexture> {
        let factor = factor.into();
        let product = match texture {
            _ if factor.rgb == Vec3::ONE => texture,
            SpectralTexture::Constant(color) => SpectralTexture::Constant(color * &factor),
            SpectralTexture::Checkerboard { colors, to_uv } => {
                SpectralTexture::Checkerboard { colors: colors.map(|color| color * &factor), to_uv }
            }
            _ => Texture::Product(self.add_texture(texture), self.constant(factor)).into(),
        };
        // An image is checked once it is loaded.
        if product.rgb().sampler().is_none() {
            product.rgb().check(&self.scene).map_err(|problem| object.at.invalid(problem))?;
        }
        Ok(product)
    }

    fn volume_texture(&mut self, texture: &'a Object) -> Result<SpectralTexture> {
        if !texture.has("volume") {
            return Err(texture.lacks("volume"));
        }
        let (color, volume) = self.field(texture, "volume", 0.0, false)?;
        let Some(volume) = volume else { return Ok(SpectralTexture::Constant(color)) };
        volume.check(&self.scene).map_err(|problem| texture.at.invalid(problem))?;
        Ok(Texture::Volume(volume).into())
    }

    fn bitmap(&mut self, texture: &'a Object) -> Result<Texture> {
        const FILTERS: &[(&str, Interpolation)] =
            &[("bilinear", Interpolation::Bilinear), ("nearest", Interpolation::Nearest)];
        const WRAPS: &[(&str, Wrap)] =
            &[("repeat", Wrap::Repeat), ("mirror", Wrap::Mirror), ("clamp", Wrap::Clamp)];
        texture.ignore(&["accel"]);
        let to_uv = to_uv(texture)?;
        if texture.legacy {
            return self.legacy_bitmap(texture, to_uv);
        }
        let encoding = if texture.get_or("raw", false)? { Encoding::Linear } else { Encoding::Srgb };
        let (path, named_at) = self.file(texture)?;
        let image = Texture::Image {
            image: self.assets.image(path, encoding, named_at),
            to_uv,
            interpolation: texture.choice("filter_type", FILTERS)?,
            wrap: texture.choice("wrap_mode", WRAPS)?,
        };
        // Of the formats in which Mitsuba may store the texels, only bytes cannot hold what is above 1.
        if texture.get("format")? == Some("uint8") {
            return Ok(Texture::Map(self.add_texture(image), Function::Clamp { min: 0.0, max: 1.0 }));
        }
        Ok(image)
    }
}

pub fn mean(color: Vec3) -> Vec3 {
    Vec3::splat((color.as_dvec3().element_sum() / 3.0) as f32)
}

fn to_uv(texture: &Object) -> Result<Affine2> {
    let transform = texture.get_or("to_uv", DAffine3::IDENTITY)?.as_affine3a();
    let [u, v, offset] =
        [transform.x_axis, transform.y_axis, transform.translation].map(|column| column.truncate());
    let mut to_uv = Affine2::from_cols(u, v, offset);
    if texture.legacy {
        let both = texture.get_or("uvscale", 1.0)?;
        let scale = Vec2::new(texture.get_or("uscale", both)?, texture.get_or("vscale", both)?);
        let offset = Vec2::new(texture.get_or("uoffset", 0.0)?, texture.get_or("voffset", 0.0)?);
        to_uv *= Affine2::from_translation(offset) * Affine2::from_scale(scale);
        texture.ignore(&["coordinates"]);
    }
    if to_uv.is_finite() { Ok(to_uv) } else { Err(texture.at.invalid("the transform is not finite")) }
}
