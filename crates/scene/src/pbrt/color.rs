//! Colour spaces, and the spectra that parameters give.

use glam::{DVec2, Mat3, Vec3, dvec2};
use raywarp_color::{self as spectrum, D65_WHITE, Illuminant, Sampled, planck};
use raywarp_files::{Location, Result, quoted};

use super::parameters::{Parameter, Statement, Type};
use super::{Builder, named};
use crate::{Coat, luminance};

/// What the numbers of an `rgb` mean.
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

    /// The same light in sRGB, where it may be outside the gamut.
    fn light_to_srgb(self, color: Vec3) -> Vec3 {
        let primaries = match self {
            Self::Srgb => return color,
            Self::DciP3 => [dvec2(0.68, 0.32), dvec2(0.265, 0.69), dvec2(0.15, 0.06)],
            Self::Rec2020 => [dvec2(0.708, 0.292), dvec2(0.17, 0.797), dvec2(0.131, 0.046)],
            Self::Aces => [dvec2(0.7347, 0.2653), dvec2(0.0, 1.0), dvec2(0.0001, -0.077)],
        };
        spectrum::primaries_to_rgb(primaries, self.white()) * color
    }

    /// The same filter in sRGB, so that grey stays grey.
    pub fn filter_to_srgb(self, color: Vec3) -> Vec3 {
        let color = self.light_to_srgb(color);
        let adapted =
            if self == Self::Aces { spectrum::adaptation(self.white(), D65_WHITE) * color } else { color };
        adapted.max(Vec3::ZERO)
    }
}

/// The matrix that makes daylight of `kelvin` look like `white`. Below 4,000 K, where the CIE defines no
/// daylight, a black body takes its place.
pub fn white_balance(kelvin: f64, white: DVec2) -> Mat3 {
    // The constant c₂ of Planck's law was revised after the daylights were named.
    let kelvin = kelvin * 1.4388 / 1.4380;
    let source = if kelvin < 4000.0 {
        let xyz = spectrum::to_xyz(|nm| planck(nm, kelvin), Illuminant::None);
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
    spectrum::adaptation(source, white)
}

/// The value of an `rgb`, `blackbody` or `spectrum` parameter.
pub enum Spectrum {
    Rgb(Vec3, ColorSpace),
    /// At a temperature in kelvin, scaled to a peak of 1.
    Blackbody(f64),
    Sampled(Sampled),
    /// A standard illuminant's colour at a luminance of 1, or black.
    Standard(Vec3),
}

impl Spectrum {
    fn integrate(&self, illuminant: Illuminant) -> Vec3 {
        match *self {
            Self::Rgb(color, space) if illuminant == Illuminant::D65 => space.filter_to_srgb(color),
            Self::Rgb(color, space) => space.light_to_srgb(color).max(Vec3::ZERO),
            Self::Blackbody(kelvin) => {
                // By Wien's law.
                let peak = planck(2.897_772_1e6 / kelvin, kelvin);
                spectrum::to_rgb(|nm| planck(nm, kelvin) / peak, illuminant)
            }
            Self::Sampled(ref samples) => spectrum::to_rgb(|nm| samples.at(nm), illuminant),
            Self::Standard(color) => color,
        }
    }

    /// Its colour as a reflectance or a coefficient.
    pub fn filter(&self) -> Vec3 {
        self.integrate(Illuminant::D65)
    }

    /// Its colour as a light, where a spectrum of 1 has a luminance of 1.
    pub fn light(&self) -> Vec3 {
        self.integrate(Illuminant::None)
    }

    /// Its colour as pbrt's lights have it: an `rgb` as it is, and anything else at a luminance of 1.
    pub fn photometric(&self) -> Vec3 {
        let color = self.light();
        match self {
            Self::Rgb(..) => color,
            _ => color / luminance(color).max(f32::MIN_POSITIVE),
        }
    }
}

/// The η and k, in RGB, of a conductor that has these spectra.
///
/// Reflectance is far from linear in them, and their own colours make gold too pale. So k is the one that gives
/// the colour of the spectral reflectance head-on.
pub fn conductor(eta: &Spectrum, k: &Spectrum) -> [Vec3; 2] {
    let (Spectrum::Sampled(etas), Spectrum::Sampled(ks)) = (eta, k) else {
        return [eta.filter(), k.filter()];
    };
    let head_on = |nm| {
        let (eta, k) = (etas.at(nm), ks.at(nm));
        ((eta - 1.0).powi(2) + k * k) / ((eta + 1.0).powi(2) + k * k)
    };
    let reflectance = spectrum::to_rgb(head_on, Illuminant::D65).min(Vec3::splat(0.999));
    // No k can bring the reflectance below that of a dielectric, so η stays within what allows it.
    let root = reflectance.map(f32::sqrt);
    let eta = eta.filter().max((1.0 - root) / (1.0 + root)).min((1.0 + root) / (1.0 - root));
    let k_squared = (reflectance * (eta + 1.0).powf(2.0) - (eta - 1.0).powf(2.0)) / (1.0 - reflectance);
    [eta, k_squared.max(Vec3::ZERO).map(f32::sqrt)]
}

/// The RGB albedo of a base that looks under `coat` as pbrt's spectrum of `albedo` does.
///
/// Light meets the base again and again, so a coat deepens colours. It does so less to a spectrum, which is
/// nowhere quite as bright as a saturated colour's strongest channel: in RGB an orange gains a fifth in red.
pub fn under_coat(albedo: Vec3, coat: &Coat) -> Vec3 {
    if albedo == Vec3::splat(albedo.x) || coat.eta <= 1.0 {
        return albedo;
    }
    // The share of diffuse light that comes back to the base: what the top reflects, as the mean of
    // Schlick's approximation and reciprocity give it, through the layer twice at a mean slant of 60°.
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
    spectrum::apply_to_spectrum(albedo.as_dvec3(), response).map(inverse).as_vec3()
}

impl Builder {
    /// The value of a parameter whose type is one of [`Type::COLORS`].
    pub(super) fn spectrum_of(&mut self, parameter: &Parameter) -> Result<Spectrum> {
        let sampled = |this: &mut Self, numbers: &[f32]| {
            if numbers.len() == 2 {
                this.tolerate::<()>(Err(parameter.invalid("has only one wavelength")), "it is black");
                return Ok(Spectrum::Standard(Vec3::ZERO));
            }
            let pairs = parameter.groups(numbers)?.iter().map(|&[nm, value]| (nm.into(), value.into()));
            Sampled::new(pairs.collect())
                .map(Spectrum::Sampled)
                .map_err(|problem| parameter.at.invalid(problem))
        };
        match parameter.kind {
            Type::Rgb => match Vec3::from(*parameter.exactly(&parameter.floats)?) {
                color if color.min_element() < 0.0 => Err(parameter.invalid("must not be negative")),
                color => Ok(Spectrum::Rgb(color, parameter.space)),
            },
            Type::Blackbody => match parameter.float()? {
                0.0 => Ok(Spectrum::Standard(Vec3::ZERO)),
                kelvin @ 1.0..=1e9 => Ok(Spectrum::Blackbody(kelvin.into())),
                _ => Err(parameter.invalid("must be a temperature from 1 to 1e9 kelvin")),
            },
            _ if parameter.strings.is_empty() => sampled(self, &parameter.floats),
            _ => {
                let name = parameter.string()?;
                let known = named::index_of_refraction(name).map(Spectrum::Sampled);
                match known.or_else(|| named::illuminant(name).map(Spectrum::Standard)) {
                    Some(spectrum) => Ok(spectrum),
                    None => self.sources.numbers(parameter).and_then(|numbers| sampled(self, &numbers)),
                }
            }
        }
    }

    pub(super) fn spectrum(&mut self, statement: &Statement, name: &str) -> Result<Option<Spectrum>> {
        statement.find(name, &Type::COLORS).map(|parameter| self.spectrum_of(parameter)).transpose()
    }

    /// A reflectance or a coefficient.
    pub(super) fn filter_color(&mut self, statement: &Statement, name: &str, default: f32) -> Result<Vec3> {
        Ok(self.spectrum(statement, name)?.map_or(Vec3::splat(default), |spectrum| spectrum.filter()))
    }

    /// What the sensor makes of light of this colour.
    pub(super) fn sensed(&self, color: Vec3) -> Vec3 {
        (self.balance * color).max(Vec3::ZERO) * self.exposure
    }
}
