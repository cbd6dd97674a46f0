//! Tone mapping: from radiance to the colours of a display.

use std::str::FromStr;

use glam::Vec3;
use rayon::prelude::*;
use raywarp_color::to_srgb8;

/// [`Curve::Neutral`] leaves a colour unchanged if none of its channels exceeds this.
const KNEE: f32 = 0.76;
/// How quickly highlights lose their saturation.
const DESATURATION: f32 = 0.15;
/// Channels are clamped to this value, at which every colour shows as white.
const BRIGHTEST: f32 = 1e6;

/// A tone mapping operator.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tone {
    /// The exposure in stops. Each stop doubles the radiance, before the curve is applied.
    pub exposure: f32,
    /// The curve that brings highlights into range.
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
        // The shoulder is a hyperbola, which leaves the knee with a slope of 1 and tends to 1.
        let (excess, room) = (peak - KNEE, 1.0 - KNEE);
        let shown = KNEE + room * excess / (excess + room);
        let lost = DESATURATION * (peak - shown);
        (shown * (color / peak + lost) / (1.0 + lost)).min(Vec3::ONE)
    }

    /// Maps interleaved RGB, ready for [`write`](crate::write()) to make a PNG of.
    pub fn map_all(self, rgb: &[f32]) -> Vec<f32> {
        let pixels = rgb.as_chunks::<3>().0.par_iter().with_min_len(1 << 12);
        pixels.map(|&pixel| self.map(pixel.into()).to_array()).collect::<Vec<_>>().into_flattened()
    }

    /// The sRGB bytes that show `radiance`.
    pub fn to_srgb8(self, radiance: Vec3) -> [u8; 3] {
        self.map(radiance).to_array().map(to_srgb8)
    }
}
