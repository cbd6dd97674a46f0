//! Colours and spectra, and how Mitsuba turns a spectrum into RGB.

use glam::{DVec3, Vec3};
use raywarp_color::{Illuminant, Spectrum, to_rgb, xyz_to_rgb};
use raywarp_files::Result;

use super::object::{Object, Property};
use super::value::{self, Value};
use crate::spectral::SpectralColor;

/// What a colour is for, which decides how a spectrum becomes RGB.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A fraction of the light, from 0 to 1.
    Reflectance,
    /// Any other property of a surface or a medium.
    Unbounded,
    /// Emitted light.
    Emission,
}

impl Role {
    pub fn color_of(self, spectrum: Spectrum) -> SpectralColor {
        let rgb = match self {
            Self::Reflectance => to_rgb(|nm| spectrum.at(nm), Illuminant::D65).min(Vec3::ONE),
            Self::Unbounded => to_rgb(|nm| spectrum.at(nm), Illuminant::D65),
            Self::Emission => to_rgb(|nm| spectrum.at(nm), Illuminant::None),
        };
        SpectralColor { rgb, spectrum: Some(spectrum) }
    }
}

/// The colour in the property `name` of a constant texture, which may also be written as a vector.
pub fn required(texture: &Object, name: &str, role: Role) -> Result<SpectralColor> {
    match texture.property(name).ok_or_else(|| texture.lacks(name))? {
        Property { value: Value::Vector(color), .. } => Ok(color.as_vec3().into()),
        property => of_property(property, role, false),
    }
}

/// The colour of a property that is not an object.
pub fn of_property(property: &Property, role: Role, legacy: bool) -> Result<SpectralColor> {
    let color: SpectralColor = match property.value {
        // Mitsuba 0.x treats all colours alike: it sets no bound, one number is grey, and a spectrum is not lit
        // by daylight.
        Value::Rgb(color) if legacy => color.into(),
        Value::Uniform(value) if legacy => Vec3::splat(value as f32).into(),
        Value::Spectrum(ref spectrum) if legacy => Role::Emission.color_of(spectrum.clone()),
        Value::Rgb(color) if role == Role::Reflectance && color != color.clamp(Vec3::ZERO, Vec3::ONE) => {
            return Err(property.must_be("between 0 and 1"));
        }
        Value::Rgb(color) => color.into(),
        Value::Integer(value) => Vec3::splat(value as f32).into(),
        // Light with equal power at all wavelengths is pinker than sRGB's white.
        Value::Uniform(value) if role == Role::Emission => SpectralColor {
            rgb: xyz_to_rgb(DVec3::splat(value)).as_vec3(),
            spectrum: Some(Spectrum::constant(value)),
        },
        Value::Float(value) | Value::Uniform(value) => Vec3::splat(value as f32).into(),
        Value::Spectrum(ref spectrum) => role.color_of(spectrum.clone()),
        _ => return Err(property.must_be("a <float>, <rgb>, <spectrum> or <texture>")),
    };
    if color.rgb.is_finite() { Ok(color) } else { Err(property.must_be("finite")) }
}

/// The plugin `blackbody`. Mitsuba's RGB variants refuse it, so its colour is the one that the spectral variants show.
pub fn blackbody(texture: &Object) -> Result<SpectralColor> {
    let kelvin: f64 = texture.require("temperature")?;
    if kelvin <= 0.0 {
        return Err(texture.location("temperature").invalid("the temperature must be positive"));
    }
    let range = texture.get_or("wavelength_min", 0.0)?..=texture.get_or("wavelength_max", f64::INFINITY)?;
    let scale = if texture.legacy { texture.get_or("scale", 1.0)? } else { 1.0 };
    Ok(Role::Emission.color_of(Spectrum::blackbody(kelvin, range).scaled(scale)))
}

/// The spectrum of the plugin `regular` or `irregular`.
pub fn tabulated(texture: &Object) -> Result<Spectrum> {
    if let Some(Property { value: Value::Spectrum(spectrum), .. }) = texture.property("value") {
        return Ok(spectrum.clone());
    }
    let list = |name| value::numbers(texture.require(name)?, texture.location(name));
    let values = list("values")?;
    if texture.plugin == "regular" {
        let (first, last) = (texture.require("wavelength_min")?, texture.require("wavelength_max")?);
        return Spectrum::regular(first, last, &values)
            .map_err(|error| texture.at.invalid(error.to_string()));
    }
    let wavelengths = list("wavelengths")?;
    if wavelengths.len() != values.len() {
        return Err(texture.at.invalid("the spectrum must have one value for each wavelength"));
    }
    value::tabulated(wavelengths.into_iter().zip(values).collect(), &texture.at)
}
