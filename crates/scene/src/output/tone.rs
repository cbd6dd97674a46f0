//! From radiance to the colours of a display.

use std::str::FromStr;

use glam::Vec3;
use rayon::prelude::*;

use super::to_srgb8;

/// The brightest channel up to which [`Curve::Neutral`] changes nothing.
const KNEE: f32 = 0.76;
/// How quickly the light that the shoulder takes away turns a colour white.
const BLEACHING: f32 = 0.15;
/// Brighter than this, every colour is white.
const BRIGHTEST: f32 = 1e6;

/// How radiance is shown in 8 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tone {
    /// In stops: each doubles the radiance, before the curve.
    pub exposure: f32,
    /// What becomes of highlights.
    pub curve: Curve,
}

/// A tone curve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Curve {
    /// Leaves colours up to 0.76 as they are. Brighter ones roll off towards white, and keep their hue.
    ///
    /// This is the shoulder of the Khronos PBR Neutral tone mapper (<https://github.com/KhronosGroup/ToneMapping>).
    /// Its toe is left out: that subtracts the sheen of a studio-lit product, and would blacken a dim room.
    #[default]
    Neutral,
    /// Clips each channel at 1.
    Clip,
}

impl FromStr for Curve {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "neutral" => Ok(Self::Neutral),
            "clip" => Ok(Self::Clip),
            _ => Err("a tone curve is neutral or clip"),
        }
    }
}

impl Tone {
    /// The linear colour in `[0, 1]³` that shows `radiance`. A channel that is negative or NaN counts as 0.
    pub fn map(self, radiance: Vec3) -> Vec3 {
        let gain = self.exposure.exp2();
        let color = radiance.map(|channel| channel * gain).map(|channel| channel.max(0.0));
        let color = color.min(Vec3::splat(BRIGHTEST));
        let peak = color.max_element();
        if self.curve == Curve::Clip || peak <= KNEE {
            return color.min(Vec3::ONE);
        }
        // A hyperbola, which leaves the knee with a slope of 1 and tends to 1.
        let (excess, room) = (peak - KNEE, 1.0 - KNEE);
        let shown = KNEE + room * excess / (excess + room);
        let lost = BLEACHING * (peak - shown);
        (shown * (color / peak + lost) / (1.0 + lost)).min(Vec3::ONE)
    }

    /// Maps interleaved RGB, ready for [`write`](super::write) to make a PNG of.
    pub fn map_all(self, rgb: &[f32]) -> Vec<f32> {
        let pixels = rgb.as_chunks::<3>().0.par_iter().with_min_len(1 << 12);
        pixels.map(|&pixel| self.map(pixel.into()).to_array()).collect::<Vec<_>>().into_flattened()
    }

    /// The sRGB bytes that show `radiance`.
    pub fn to_srgb8(self, radiance: Vec3) -> [u8; 3] {
        self.map(radiance).to_array().map(to_srgb8)
    }
}
