//! Textures, and the colours and spectra that may stand in for them.

use glam::{Affine2, DAffine3, DVec3, Vec2, Vec3};
use raywarp_color::{self as spectrum, Illuminant, Sampled};
use raywarp_files::Result;

use super::Builder;
use super::object::{Class, Object, Property};
use super::value::{self, Value};
use crate::mesh::VERTEX_COLOR;
use crate::{Encoding, Function, Interpolation, Texture, TextureId, Wrap};

/// What a colour is for, which decides how a spectrum becomes RGB.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A fraction of light, from 0 to 1.
    Reflectance,
    /// Any other property of a surface.
    Unbounded,
    Emission,
}

impl Role {
    fn rgb_of(self, spectrum: impl Fn(f64) -> f64) -> Vec3 {
        match self {
            Self::Reflectance => spectrum::to_rgb(spectrum, Illuminant::D65).min(Vec3::ONE),
            Self::Unbounded => spectrum::to_rgb(spectrum, Illuminant::D65),
            Self::Emission => spectrum::to_rgb(spectrum, Illuminant::None),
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

    /// Like [`Self::texture`], for a parameter with one channel.
    pub(super) fn scalar(&mut self, owner: &'a Object, name: &str, default: f32) -> Result<TextureId> {
        let texture = self.texture_value(owner, name, Role::Unbounded, default)?;
        Ok(if owner.legacy { self.add_mean(texture) } else { self.add_scalar(texture) })
    }

    /// Mitsuba reads a colour as a scalar by its mean, but an image by its luminance as the model does.
    /// As a scalar, its checkerboard has its squares the other way round.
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

    /// A property that cannot vary over a surface.
    pub(super) fn color(&mut self, owner: &'a Object, name: &str, role: Role, default: f32) -> Result<Vec3> {
        match self.texture_value(owner, name, role, default)? {
            Texture::Constant(color) => Ok(color),
            _ => Err(owner.location(name).unsupported(format!("a varying texture as \"{name}\" of {owner}"))),
        }
    }

    pub(super) fn add_texture(&mut self, texture: Texture) -> TextureId {
        match texture {
            Texture::Constant(color) => self.constant(color),
            _ => self.scene.add_texture(texture),
        }
    }

    pub(super) fn constant(&mut self, color: Vec3) -> TextureId {
        let bits = color.to_array().map(f32::to_bits);
        *self.constants.entry(bits).or_insert_with(|| self.scene.add_texture(Texture::Constant(color)))
    }

    pub(super) fn texture_value(
        &mut self,
        owner: &'a Object,
        name: &str,
        role: Role,
        default: f32,
    ) -> Result<Texture> {
        let Some(property) = owner.property(name) else { return Ok(Texture::Constant(Vec3::splat(default))) };
        match property.value {
            Value::Object(index) if self.objects[index].class == Class::Texture => {
                self.read(&self.objects[index], |this, texture| this.texture_plugin(texture, role))
            }
            _ => plain_color(property, role, owner.legacy).map(Texture::Constant),
        }
    }

    pub(super) fn texture_plugin(&mut self, texture: &'a Object, role: Role) -> Result<Texture> {
        let color = match texture.plugin.as_str() {
            "bitmap" => return self.bitmap(texture),
            "checkerboard" => return self.checkerboard(texture),
            "mesh_attribute" => return self.mesh_attribute(texture, role),
            "volume" => return self.volume_texture(texture),
            "scale" if texture.legacy => return self.scale_texture(texture, role),
            "vertexcolors" if texture.legacy => return Ok(self.attribute(VERTEX_COLOR)),
            "srgb" if texture.get_or("unbounded", false)? => {
                required_color(texture, "color", Role::Unbounded)?
            }
            "srgb" => required_color(texture, "color", Role::Reflectance)?,
            "rgb" | "spectrum" => required_color(texture, "value", Role::Reflectance)?,
            "rawconstant" => required_color(texture, "value", Role::Unbounded)?,
            "uniform" => {
                texture.ignore(&["wavelength_min", "wavelength_max"]);
                Vec3::splat(texture.require("value")?)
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
            "blackbody" => blackbody(texture)?,
            "regular" | "irregular" => {
                let samples = sampled_plugin(texture)?;
                role.rgb_of(|nm| samples.at(nm))
            }
            _ => {
                self.substitute(texture, "it is grey");
                Vec3::splat(0.5)
            }
        };
        finite(color).map(Texture::Constant).ok_or_else(|| texture.at.invalid("the colour is not finite"))
    }

    fn checkerboard(&mut self, texture: &'a Object) -> Result<Texture> {
        let first = self.texture_value(texture, "color0", Role::Reflectance, 0.4)?;
        let second = self.texture_value(texture, "color1", Role::Reflectance, 0.2)?;
        let to_uv = to_uv(texture)?;
        if let (Texture::Constant(color0), Texture::Constant(color1)) = (first, second) {
            return Ok(Texture::Checkerboard { color0, color1, to_uv });
        }
        let squares = Texture::Checkerboard { color0: Vec3::ZERO, color1: Vec3::ONE, to_uv };
        let [weight, first, second] = [squares, first, second].map(|part| self.add_texture(part));
        let mix = Texture::Mix { weight, first, second };
        mix.check(&self.scene).map_err(|problem| texture.at.invalid(problem))?;
        Ok(mix)
    }

    /// `texture` times `factor`, for the object that asks for it.
    pub(super) fn scaled(&mut self, texture: Texture, factor: Vec3, object: &Object) -> Result<Texture> {
        let product = match texture {
            _ if factor == Vec3::ONE => texture,
            Texture::Constant(color) => Texture::Constant(color * factor),
            Texture::Checkerboard { color0, color1, to_uv } => {
                Texture::Checkerboard { color0: color0 * factor, color1: color1 * factor, to_uv }
            }
            _ => Texture::Product(self.add_texture(texture), self.constant(factor)),
        };
        // An image is checked once it is loaded.
        if product.sampler().is_none() {
            product.check(&self.scene).map_err(|problem| object.at.invalid(problem))?;
        }
        Ok(product)
    }

    fn volume_texture(&mut self, texture: &'a Object) -> Result<Texture> {
        if !texture.has("volume") {
            return Err(texture.lacks("volume"));
        }
        let field = self.field(texture, "volume", 0.0, false)?;
        let Some(volume) = field.volume else { return Ok(Texture::Constant(field.color)) };
        volume.check(&self.scene).map_err(|problem| texture.at.invalid(problem))?;
        Ok(Texture::Volume(volume))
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

fn finite(color: Vec3) -> Option<Vec3> {
    color.is_finite().then_some(color)
}

/// The colour of a constant texture, which may also be written as a vector.
fn required_color(texture: &Object, name: &str, role: Role) -> Result<Vec3> {
    match texture.property(name).ok_or_else(|| texture.lacks(name))? {
        Property { value: Value::Vector(color), .. } => Ok(color.as_vec3()),
        property => plain_color(property, role, false),
    }
}

/// The colour of a property that is not an object.
fn plain_color(property: &Property, role: Role, legacy: bool) -> Result<Vec3> {
    let color = match property.value {
        // Mitsuba 0.x treats all colours alike: it sets no bound, one number is grey, and a spectrum is not lit
        // by daylight.
        Value::Rgb(color) if legacy => color,
        Value::Uniform(value) if legacy => Vec3::splat(value as f32),
        Value::Spectrum(ref samples) if legacy => Role::Emission.rgb_of(|nm| samples.at(nm)),
        Value::Rgb(color) if role == Role::Reflectance && color != color.clamp(Vec3::ZERO, Vec3::ONE) => {
            return Err(property.must_be("between 0 and 1"));
        }
        Value::Rgb(color) => color,
        Value::Integer(value) => Vec3::splat(value as f32),
        // Light with equal power at all wavelengths is pinker than sRGB's white.
        Value::Uniform(value) if role == Role::Emission => {
            spectrum::xyz_to_rgb(DVec3::splat(value)).as_vec3()
        }
        Value::Float(value) | Value::Uniform(value) => Vec3::splat(value as f32),
        Value::Spectrum(ref samples) => role.rgb_of(|nm| samples.at(nm)),
        _ => return Err(property.must_be("a <float>, <rgb>, <spectrum> or <texture>")),
    };
    finite(color).ok_or_else(|| property.must_be("finite"))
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

/// Mitsuba's RGB variants refuse a black body. This is the colour that its spectral ones show.
fn blackbody(texture: &Object) -> Result<Vec3> {
    let kelvin: f64 = texture.require("temperature")?;
    if kelvin <= 0.0 {
        return Err(texture.location("temperature").invalid("the temperature must be positive"));
    }
    let range = texture.get_or("wavelength_min", 0.0)?..=texture.get_or("wavelength_max", f64::INFINITY)?;
    let scale = if texture.legacy { texture.get_or("scale", 1.0)? } else { 1.0 };
    Ok(Role::Emission
        .rgb_of(|nm| if range.contains(&nm) { scale * spectrum::planck(nm, kelvin) } else { 0.0 }))
}

/// The samples of a `regular` or `irregular` spectrum.
fn sampled_plugin(texture: &Object) -> Result<Sampled> {
    if let Some(Property { value: Value::Spectrum(samples), .. }) = texture.property("value") {
        return Ok(samples.clone());
    }
    let list = |name| value::numbers(texture.require(name)?, texture.location(name));
    let values = list("values")?;
    let wavelengths = if texture.plugin == "regular" {
        let (first, last): (f64, f64) =
            (texture.require("wavelength_min")?, texture.require("wavelength_max")?);
        (0..values.len())
            .map(|index| first + (last - first) * index as f64 / (values.len() - 1) as f64)
            .collect()
    } else {
        list("wavelengths")?
    };
    if wavelengths.len() != values.len() {
        return Err(texture.at.invalid("the spectrum must have one value for each wavelength"));
    }
    value::sampled(wavelengths.into_iter().zip(values).collect(), &texture.at)
}
