//! Colours as the readers handle them: an RGB value that carries its spectrum along, until both are put in the scene.

use std::ops::Mul;

use glam::Vec3;
use raywarp_color::Spectrum;

use crate::{Quantity, Spectra};

/// An RGB value, with the spectrum that it stands for if the file gave one.
#[derive(Clone, PartialEq)]
pub struct SpectralColor {
    pub rgb: Vec3,
    pub spectrum: Option<Spectrum>,
}

impl SpectralColor {
    /// Applies `function`, which treats each channel alike and alone, to the RGB of `parts` and to their spectra.
    ///
    /// A grey part counts as a constant spectrum. If any other part is only RGB, so is the result.
    pub fn combine<const N: usize>(parts: [&Self; N], function: impl Fn([Vec3; N]) -> Vec3) -> Self {
        let is_spectral = parts.iter().any(|part| part.spectrum.is_some())
            && parts.iter().all(|part| part.spectrum.is_some() || part.grey().is_some());
        let value =
            |part: &Self, nm| part.spectrum.as_ref().map_or(part.rgb, |it| Vec3::splat(it.at(nm) as f32));
        let at = |nm| function(parts.map(|part| value(part, nm))).x.into();
        Self {
            rgb: function(parts.map(|part| part.rgb)),
            spectrum: is_spectral.then(|| Spectrum::from_fn(at)),
        }
    }

    /// The value of all three channels, if they are equal and there is no spectrum.
    fn grey(&self) -> Option<f32> {
        (self.spectrum.is_none() && self.rgb == Vec3::splat(self.rgb.x)).then_some(self.rgb.x)
    }
}

impl From<Vec3> for SpectralColor {
    fn from(rgb: Vec3) -> Self {
        Self { rgb, spectrum: None }
    }
}

impl Mul<f32> for SpectralColor {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self {
            rgb: self.rgb * factor,
            spectrum: self.spectrum.map(|spectrum| spectrum.scaled(factor.into())),
        }
    }
}

impl Mul<&Self> for SpectralColor {
    type Output = Self;

    /// A grey factor scales the spectrum, which is exact and needs no new table.
    fn mul(self, factor: &Self) -> Self {
        match factor.grey() {
            Some(grey) => self * grey,
            None => Self::combine([&self, factor], |[a, b]| a * b),
        }
    }
}

impl Spectra {
    /// Records any spectrum of `color` for `quantity`, and returns the RGB that the quantity must be given.
    pub(crate) fn keep(&mut self, quantity: Quantity, color: SpectralColor) -> Vec3 {
        if let Some(spectrum) = color.spectrum {
            self.insert(quantity, color.rgb, spectrum);
        }
        color.rgb
    }

    /// The colour of `quantity`, whose value is `rgb`.
    pub(crate) fn color(&self, quantity: Quantity, rgb: Vec3) -> SpectralColor {
        SpectralColor { rgb, spectrum: self.get(quantity, rgb).cloned() }
    }
}

/// Looks `name` up in a built-in table of spectra. Each row holds names with spaces between them, the first and last
/// wavelengths, and evenly spaced values.
pub fn built_in(table: &str, name: &str) -> Option<Spectrum> {
    let mut rows =
        table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(','));
    let (_, numbers) = rows.find(|(names, _)| names.split(' ').any(|own| own == name))?;
    let numbers: Vec<f64> = numbers.split(',').map(str::parse).collect::<Result<_, _>>().ok()?;
    let [first, last, values @ ..] = &numbers[..] else { return None };
    Spectrum::regular(*first, *last, values).ok()
}
