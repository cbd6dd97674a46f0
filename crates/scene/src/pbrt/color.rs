//! Colour spaces, and the spectra that parameters give.

use glam::{DVec2, DVec3, Mat3, Vec3, dvec2};
use raywarp_color::{
    D65_WHITE, Illuminant, Spectrum, adaptation, apply_to_spectrum, planck, primaries_to_rgb, to_rgb, to_xyz,
    xyz_to_rgb,
};
use raywarp_files::{Location, Result, quoted};

use super::parameters::{Parameter, Statement, Type};
use super::{Builder, named};
use crate::spectral::SpectralColor;
use crate::{Coat, luminance};

/// The colour space of an `rgb` parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColorSpace {
    Srgb,
    DciP3,
    Rec2020,
    Aces,
}

impl ColorSpace {
    pub fn named(name: &str, at: &Location) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "srgb" => Ok(Self::Srgb),
            "dci-p3" => Ok(Self::DciP3),
            "rec2020" => Ok(Self::Rec2020),
            "aces2065-1" => Ok(Self::Aces),
            _ => Err(at.invalid(format!("{} is not a colour space", quoted(name)))),
        }
    }

    /// The chromaticity of (1, 1, 1).
    pub fn white(self) -> DVec2 {
        if self == Self::Aces { dvec2(0.32168, 0.33767) } else { D65_WHITE }
    }

    /// Converts emitted light to sRGB, where it may be outside the gamut.
    fn light_to_srgb(self, color: Vec3) -> Vec3 {
        let primaries = match self {
            Self::Srgb => return color,
            Self::DciP3 => [dvec2(0.68, 0.32), dvec2(0.265, 0.69), dvec2(0.15, 0.06)],
            Self::Rec2020 => [dvec2(0.708, 0.292), dvec2(0.17, 0.797), dvec2(0.131, 0.046)],
            Self::Aces => [dvec2(0.7347, 0.2653), dvec2(0.0, 1.0), dvec2(0.0001, -0.077)],
        };
        primaries_to_rgb(primaries, self.white()) * color
    }

    /// Converts a reflectance to sRGB, with chromatic adaptation so that grey stays grey.
    pub fn reflectance_to_srgb(self, color: Vec3) -> Vec3 {
        let color = self.light_to_srgb(color);
        let adapted = if self == Self::Aces { adaptation(self.white(), D65_WHITE) * color } else { color };
        adapted.max(Vec3::ZERO)
    }
}

/// The matrix that makes daylight of `kelvin` look like `white`. Below 4,000 K, where the CIE defines no daylight, a
/// blackbody takes its place.
pub fn white_balance(kelvin: f64, white: DVec2) -> Mat3 {
    // The constant c₂ of Planck's law was revised after the daylights were named.
    let kelvin = kelvin * 1.4388 / 1.4380;
    let source = if kelvin < 4000.0 {
        let xyz = to_xyz(|nm| planck(nm, kelvin), Illuminant::None);
        xyz.truncate() / xyz.element_sum()
    } else {
        // The daylight locus of CIE 15.
        let terms = if kelvin <= 7000.0 {
            [-4.607, 2.9678, 0.09911, 0.244063]
        } else {
            [-2.0064, 1.9018, 0.24748, 0.23704]
        };
        let x = terms.iter().fold(0.0, |sum, term| sum * 1000.0 / kelvin + term);
        dvec2(x, (2.87 - 3.0 * x) * x - 0.275)
    };
    adaptation(source, white)
}

/// The value of an `rgb`, `blackbody` or `spectrum` parameter.
pub enum ColorValue {
    Rgb(Vec3, ColorSpace),
    /// A blackbody at this temperature in kelvin, scaled to a peak of 1.
    Blackbody(f64),
    Tabulated(Spectrum),
    /// A colour whose RGB is known already: a standard illuminant at a luminance of 1, or black.
    Known(SpectralColor),
}

impl ColorValue {
    /// The colour, and the luminance of its spectrum if that was integrated.
    fn integrate(&self, illuminant: Illuminant) -> (SpectralColor, Option<f64>) {
        let spectrum = match *self {
            Self::Rgb(rgb, space) if illuminant == Illuminant::D65 => {
                return (space.reflectance_to_srgb(rgb).into(), None);
            }
            Self::Rgb(rgb, space) => return (space.light_to_srgb(rgb).max(Vec3::ZERO).into(), None),
            Self::Known(ref color) => return (color.clone(), None),
            Self::Tabulated(ref spectrum) => spectrum.clone(),
            Self::Blackbody(kelvin) => {
                // Wien's displacement law gives the wavelength of the peak.
                let peak = planck(2.897_772_1e6 / kelvin, kelvin);
                Spectrum::blackbody(kelvin, 0.0..=f64::INFINITY).scaled(peak.recip())
            }
        };
        let xyz = to_xyz(|nm| spectrum.at(nm), illuminant);
        let rgb = xyz_to_rgb(xyz).max(DVec3::ZERO).as_vec3();
        (SpectralColor { rgb, spectrum: Some(spectrum) }, Some(xyz.y))
    }

    /// The colour as a reflectance or a coefficient.
    pub fn reflectance(&self) -> SpectralColor {
        self.integrate(Illuminant::D65).0
    }

    /// The colour as emitted light, where a spectrum of 1 has a luminance of 1.
    pub fn emission(&self) -> SpectralColor {
        self.integrate(Illuminant::None).0
    }

    /// The colour as pbrt's lights have it: an `rgb` is kept as it is, and anything else is scaled to a luminance of 1.
    pub fn photometric(&self) -> SpectralColor {
        let (SpectralColor { rgb, spectrum }, own_luminance) = self.integrate(Illuminant::None);
        let scale = own_luminance.filter(|&it| it > 0.0).map_or(1.0, f64::recip);
        let divisor = if matches!(self, Self::Rgb(..)) { 1.0 } else { luminance(rgb).max(f32::MIN_POSITIVE) };
        SpectralColor { rgb: rgb / divisor, spectrum: spectrum.map(|spectrum| spectrum.scaled(scale)) }
    }
}

/// The η and k of a conductor.
///
/// Reflectance is far from linear in η and k, so the plain RGB of their spectra makes gold too pale. The RGB of k is
/// therefore fitted, to give the colour of the spectral reflectance at normal incidence.
pub fn conductor(eta: &ColorValue, k: &ColorValue) -> [SpectralColor; 2] {
    let (ColorValue::Tabulated(etas), ColorValue::Tabulated(ks)) = (eta, k) else {
        return [eta.reflectance(), k.reflectance()];
    };
    let head_on = |nm| {
        let (eta, k) = (etas.at(nm), ks.at(nm));
        ((eta - 1.0).powi(2) + k * k) / ((eta + 1.0).powi(2) + k * k)
    };
    let reflectance = to_rgb(head_on, Illuminant::D65).min(Vec3::splat(0.999));
    // No k can bring the reflectance below that of a dielectric, so η stays within what allows it.
    let root = reflectance.map(f32::sqrt);
    let eta = eta.reflectance().rgb.max((1.0 - root) / (1.0 + root)).min((1.0 + root) / (1.0 - root));
    let k_squared = (reflectance * (eta + 1.0).powf(2.0) - (eta - 1.0).powf(2.0)) / (1.0 - reflectance);
    [(eta, etas), (k_squared.max(Vec3::ZERO).map(f32::sqrt), ks)]
        .map(|(rgb, spectrum)| SpectralColor { rgb, spectrum: Some(spectrum.clone()) })
}

/// The RGB albedo for which a base under `coat` has the colour that pbrt gives it, by upsampling `albedo` to a
/// spectrum.
///
/// Light meets the base repeatedly, so a coat saturates colours. It saturates a spectrum less, since that is nowhere as
/// bright as a saturated colour's strongest channel. Without this correction an orange would gain a fifth in red.
pub fn under_coat(albedo: Vec3, coat: &Coat) -> Vec3 {
    if albedo == Vec3::splat(albedo.x) || coat.eta <= 1.0 {
        return albedo;
    }
    // `returning` is the fraction of diffuse light that comes back to the base. The top's reflectance follows from the
    // mean of Schlick's approximation and from reciprocity, and the light crosses the layer twice at a mean slant of
    // 60°.
    let eta = f64::from(coat.eta);
    let entering = 20.0 / 21.0 * 4.0 * eta / (eta + 1.0).powi(2);
    let returning = (1.0 - entering / (eta * eta)) * (-4.0 * f64::from(coat.thickness)).exp();
    let visits = (coat.max_depth / 2).clamp(1, 100) as i32;
    let response = |r: f64| r * (1.0 - (returning * r).powi(visits)) / (1.0 - returning * r).max(1e-9);
    let inverse = |wanted: f64| {
        let bit =
            |r: f64, place| Some(r + 0.5f64.powi(place)).filter(|&r| response(r) <= wanted).unwrap_or(r);
        (1..=20).fold(0.0, bit)
    };
    apply_to_spectrum(albedo.as_dvec3(), response).map(inverse).as_vec3()
}

impl Builder {
    /// The value of a parameter whose type is one of [`Type::COLORS`].
    pub(super) fn color_of(&mut self, parameter: &Parameter) -> Result<ColorValue> {
        if let Some(spectrum) = parameter.spectrum.get() {
            return Ok(ColorValue::Tabulated(spectrum.clone()));
        }
        let tabulated = |this: &mut Self, numbers: &[f32]| {
            if numbers.len() == 2 {
                this.tolerate::<()>(Err(parameter.invalid("has only one wavelength")), "it is black");
                return Ok(ColorValue::Known(Vec3::ZERO.into()));
            }
            let pairs = parameter.groups(numbers)?.iter().map(|&[nm, value]| (nm.into(), value.into()));
            let spectrum = Spectrum::tabulated(pairs.collect())
                .map_err(|error| parameter.at.invalid(error.to_string()))?;
            Ok(ColorValue::Tabulated(parameter.spectrum.get_or_init(|| spectrum).clone()))
        };
        match parameter.kind {
            Type::Rgb => match Vec3::from(*parameter.exactly(&parameter.floats)?) {
                color if color.min_element() < 0.0 => Err(parameter.invalid("must not be negative")),
                color => Ok(ColorValue::Rgb(color, parameter.space)),
            },
            Type::Blackbody => match parameter.float()? {
                0.0 => Ok(ColorValue::Known(Vec3::ZERO.into())),
                kelvin @ 1.0..=1e9 => Ok(ColorValue::Blackbody(kelvin.into())),
                _ => Err(parameter.invalid("must be a temperature from 1 to 1e9 kelvin")),
            },
            _ if parameter.strings.is_empty() => tabulated(self, &parameter.floats),
            _ => {
                let name = parameter.string()?;
                let known = named::index_of_refraction(name).map(ColorValue::Tabulated);
                match known.or_else(|| named::illuminant(name).map(ColorValue::Known)) {
                    Some(color) => Ok(color),
                    None => self.sources.numbers(parameter).and_then(|numbers| tabulated(self, &numbers)),
                }
            }
        }
    }

    /// The value of the colour parameter `name`, if the statement has it.
    pub(super) fn color(&mut self, statement: &Statement, name: &str) -> Result<Option<ColorValue>> {
        statement.find(name, &Type::COLORS).map(|parameter| self.color_of(parameter)).transpose()
    }

    /// The parameter `name` as a reflectance or a coefficient.
    pub(super) fn reflectance(
        &mut self,
        statement: &Statement,
        name: &str,
        default: f32,
    ) -> Result<SpectralColor> {
        Ok(self.color(statement, name)?.map_or(Vec3::splat(default).into(), |color| color.reflectance()))
    }

    /// The sensor's white balance. It is applied to the lights, so that the image needs no further step.
    pub(super) fn white_balance(&self) -> Mat3 {
        self.scene.spectra.white_balance.unwrap_or(Mat3::IDENTITY)
    }

    /// Applies the sensor's white balance and exposure to emitted light.
    pub(super) fn sensed(&self, color: SpectralColor) -> SpectralColor {
        SpectralColor { rgb: (self.white_balance() * color.rgb).max(Vec3::ZERO), ..color } * self.exposure
    }
}
