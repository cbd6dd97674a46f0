//! The textures of Mitsuba 0.x.

use glam::{Affine2, Vec3};
use raywarp_files::Result;

use crate::mitsuba::Builder;
use crate::mitsuba::color::Role;
use crate::mitsuba::object::{Class, Object};
use crate::mitsuba::texture::{SpectralTexture, mean};
use crate::{Channel, Encoding, Function, ImageSampler, Interpolation, Texture, TextureId, Wrap};

impl<'a> Builder<'a> {
    /// Adds a texture as a scalar, which is the mean of its channels.
    pub(in crate::mitsuba) fn add_mean(&mut self, texture: Texture) -> TextureId {
        let scalar = match texture {
            Texture::Constant(color) => Texture::Constant(mean(color)),
            _ => Texture::Map(self.add_texture(texture), Function::Dot(Vec3::splat(1.0 / 3.0))),
        };
        self.add_texture(scalar)
    }

    /// The plugin `scale`.
    pub(in crate::mitsuba) fn scale_texture(
        &mut self,
        texture: &'a Object,
        role: Role,
    ) -> Result<SpectralTexture> {
        let factor = self.color(texture, "scale", Role::Unbounded, 1.0)?;
        let inner = match self.child(texture, Class::Texture)? {
            Some(inner) => self.read(inner, |this, inner| this.texture_plugin(inner, role))?,
            None if texture.has("value") => self.texture_value(texture, "value", role, 0.0)?,
            None => return Err(texture.at.invalid(format!("{texture} must hold a <texture>"))),
        };
        self.scaled(inner, factor, texture)
    }

    pub(in crate::mitsuba) fn legacy_bitmap(
        &mut self,
        texture: &'a Object,
        to_uv: Affine2,
    ) -> Result<Texture> {
        // MIP maps only blur what the pixel filter's samples average anyway.
        const FILTERS: &[(&str, Interpolation)] = &[
            ("ewa", Interpolation::Bilinear),
            ("trilinear", Interpolation::Bilinear),
            ("bilinear", Interpolation::Bilinear),
            ("nearest", Interpolation::Nearest),
        ];
        const CHANNELS: &[(&str, Channel)] = &[
            ("", Channel::Rgb),
            ("y", Channel::Red),
            ("r", Channel::Red),
            ("g", Channel::Green),
            ("b", Channel::Blue),
            ("a", Channel::Alpha),
        ];
        texture.ignore(&["max_anisotropy", "cache", "wrap_mode"]);
        let (interpolation, channel) =
            (texture.choice("filter_type", FILTERS)?, texture.choice("channel", CHANNELS)?);
        let wrap = [self.wrap(texture, "wrap_mode_u")?, self.wrap(texture, "wrap_mode_v")?];
        let gamma = if texture.get_or("raw", false)? { Some(1.0) } else { gamma(texture)? };
        let (path, named_at) = self.file(texture)?;
        let image = self.assets.image(
            path,
            if gamma.is_some() { Encoding::Linear } else { Encoding::Srgb },
            named_at,
        );
        if channel == Channel::Alpha {
            self.assets.images.keep_alpha(image);
        }
        let sampled = if channel == Channel::Rgb && wrap[0] == wrap[1] {
            Texture::Image { image, to_uv, interpolation, wrap: wrap[0] }
        } else {
            Texture::Sampled(ImageSampler { image, uv_set: 0, to_uv, interpolation, wrap, channel })
        };
        Ok(match gamma.filter(|&gamma| gamma != 1.0 && channel != Channel::Alpha) {
            Some(gamma) => Texture::Map(self.add_texture(sampled), Function::Power(gamma)),
            None => sampled,
        })
    }

    /// The wrap mode that the property `name` gives to one axis, or else the mode for both axes.
    fn wrap(&mut self, texture: &Object, name: &str) -> Result<Wrap> {
        const WRAPS: &[(&str, Option<Wrap>)] = &[
            ("repeat", Some(Wrap::Repeat)),
            ("mirror", Some(Wrap::Mirror)),
            ("clamp", Some(Wrap::Clamp)),
            ("zero", Some(Wrap::Black)),
            ("black", Some(Wrap::Black)),
            ("one", None),
            ("white", None),
        ];
        let name = if texture.has(name) { name } else { "wrap_mode" };
        Ok(texture.choice(name, WRAPS)?.unwrap_or_else(|| {
            self.approximate(texture, name, "white around an image", "its edges continue");
            Wrap::Clamp
        }))
    }
}

/// The exponent that makes the values of an object's image linear. There is none if the file's own curve or sRGB's
/// applies.
pub fn gamma(object: &Object) -> Result<Option<f32>> {
    if !object.legacy {
        return Ok(None);
    }
    match object.get_or::<f32>("gamma", 0.0)? {
        0.0 | -1.0 => Ok(None),
        gamma if gamma > 0.0 => Ok(Some(gamma)),
        _ => Err(object.location("gamma").invalid("the gamma must be positive, or -1 for sRGB's curve")),
    }
}
