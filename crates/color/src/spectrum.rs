//! Functions of the wavelength.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::cie;

/// A function of the wavelength, such as a reflectance, a radiance or an index of refraction. Clones share their samples.
#[derive(Clone, Debug, PartialEq)]
pub struct Spectrum {
    profile: Profile,
    scale: f64,
}

#[derive(Clone, Debug, PartialEq)]
enum Profile {
    /// The value is 1 at every wavelength.
    Constant,
    /// The value follows Planck's law within `range`, and is 0 outside it.
    Blackbody { kelvin: f64, range: RangeInclusive<f64> },
    /// The value is linear between these pairs of a wavelength and a value, and 0 outside them.
    Tabulated(Arc<[(f64, f64)]>),
}

/// The error for samples that make no [`Spectrum`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a spectrum needs two or more wavelengths, in increasing order")]
pub struct InvalidSamples;

impl Spectrum {
    /// The same value at every wavelength.
    pub fn constant(value: f64) -> Self {
        Self { profile: Profile::Constant, scale: value }
    }

    /// The [radiance of a blackbody](planck) within a `range` of wavelengths. It is 0 outside them.
    pub fn blackbody(kelvin: f64, range: RangeInclusive<f64>) -> Self {
        Self { profile: Profile::Blackbody { kelvin, range }, scale: 1.0 }
    }

    /// The spectrum that is linear between `samples`, which are pairs of a wavelength and a value, and 0 outside them.
    pub fn tabulated(samples: Vec<(f64, f64)>) -> Result<Self, InvalidSamples> {
        if samples.len() < 2 || !samples.is_sorted_by(|a, b| a.0 < b.0) {
            return Err(InvalidSamples);
        }
        Ok(Self { profile: Profile::Tabulated(samples.into()), scale: 1.0 })
    }

    /// Tabulates `values` at evenly spaced wavelengths from `first` to `last`.
    pub fn regular(first: f64, last: f64, values: &[f64]) -> Result<Self, InvalidSamples> {
        let nm = |index: usize| first + (last - first) * index as f64 / (values.len() - 1) as f64;
        Self::tabulated(values.iter().enumerate().map(|(index, &value)| (nm(index), value)).collect())
    }

    /// Tabulates `function` at every nanometre that the CIE observer sees, from 360 to 830.
    pub fn from_fn(function: impl Fn(f64) -> f64) -> Self {
        let wavelengths = (cie::FIRST_NM as u32..=cie::LAST_NM as u32).map(f64::from);
        Self { profile: Profile::Tabulated(wavelengths.map(|nm| (nm, function(nm))).collect()), scale: 1.0 }
    }

    /// This spectrum times `factor`.
    #[must_use]
    pub fn scaled(self, factor: f64) -> Self {
        Self { scale: self.scale * factor, ..self }
    }

    /// The value at the wavelength `nm`.
    pub fn at(&self, nm: f64) -> f64 {
        let unscaled = match &self.profile {
            Profile::Constant => 1.0,
            Profile::Blackbody { kelvin, range } if range.contains(&nm) => planck(nm, *kelvin),
            Profile::Blackbody { .. } => 0.0,
            Profile::Tabulated(samples) => interpolate(samples, nm),
        };
        self.scale * unscaled
    }
}

fn interpolate(samples: &[(f64, f64)], nm: f64) -> f64 {
    let after = samples.partition_point(|sample| sample.0 < nm).clamp(1, samples.len() - 1);
    let ((nm0, value0), (nm1, value1)) = (samples[after - 1], samples[after]);
    if (nm0..=nm1).contains(&nm) { value0 + (value1 - value0) * (nm - nm0) / (nm1 - nm0) } else { 0.0 }
}

/// Planck's law: the radiance of a black body, in W / (m² sr nm).
pub fn planck(nm: f64, kelvin: f64) -> f64 {
    /// 2hc², in W m² / sr.
    const C1: f64 = 1.191_042_972e-16;
    /// hc / k, in m K.
    const C2: f64 = 1.438_776_877e-2;
    let metres = nm * 1e-9;
    1e-9 * C1 / (metres.powi(5) * (C2 / (metres * kelvin)).exp_m1())
}
