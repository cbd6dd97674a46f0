//! How a texel is stored.

use std::sync::LazyLock;

use glam::Vec4;
use half::f16;
use raywarp_color::{srgb_to_linear, to_srgb8};

/// How a texel is stored. The names and the bytes are WebGPU's. A missing channel reads as 0, and a missing alpha as 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Format {
    R32Float,
    Rg32Float,
    Rgba32Float,
    Rgba16Float,
    Rgba8Unorm,
    /// Colours are stored on the sRGB curve, and kernels see them linear.
    Rgba8UnormSrgb,
    Bgra8Unorm,
    Bgra8UnormSrgb,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 8] = [
        Self::R32Float,
        Self::Rg32Float,
        Self::Rgba32Float,
        Self::Rgba16Float,
        Self::Rgba8Unorm,
        Self::Rgba8UnormSrgb,
        Self::Bgra8Unorm,
        Self::Bgra8UnormSrgb,
    ];

    /// The 32-bit words in a texel.
    pub fn words(self) -> usize {
        match self {
            Self::Rgba32Float => 4,
            Self::Rg32Float | Self::Rgba16Float => 2,
            _ => 1,
        }
    }

    /// The position, among the IR's kinds of texture, of one that is written in this format.
    #[doc(hidden)]
    pub fn storage_kind(self) -> u32 {
        match self {
            Self::R32Float => 4,
            Self::Rg32Float => 5,
            Self::Rgba32Float => 6,
            Self::Rgba16Float => 7,
            Self::Rgba8Unorm | Self::Rgba8UnormSrgb => 8,
            Self::Bgra8Unorm | Self::Bgra8UnormSrgb => 9,
        }
    }

    fn is_srgb(self) -> bool {
        matches!(self, Self::Rgba8UnormSrgb | Self::Bgra8UnormSrgb)
    }

    /// Swaps red and blue, if blue comes first.
    #[inline]
    fn ordered(self, [r, g, b, a]: [u8; 4]) -> [u8; 4] {
        if matches!(self, Self::Bgra8Unorm | Self::Bgra8UnormSrgb) { [b, g, r, a] } else { [r, g, b, a] }
    }

    /// The texel whose words `word` gives.
    #[inline]
    pub(super) fn decode(self, word: impl Fn(usize) -> u32) -> Vec4 {
        let float = |position| f32::from_bits(word(position));
        match self {
            Self::R32Float => Vec4::new(float(0), 0.0, 0.0, 1.0),
            Self::Rg32Float => Vec4::new(float(0), float(1), 0.0, 1.0),
            Self::Rgba32Float => [0, 1, 2, 3].map(float).into(),
            Self::Rgba16Float => {
                [0, 1, 2, 3].map(|at| f16::from_bits((word(at / 2) >> (at % 2 * 16)) as u16).to_f32()).into()
            }
            _ => {
                static LINEAR: LazyLock<[f32; 256]> =
                    LazyLock::new(|| std::array::from_fn(|byte| srgb_to_linear(byte as f32 / 255.0)));
                let bytes = self.ordered(word(0).to_le_bytes());
                let texel = Vec4::from(bytes.map(f32::from)) / 255.0;
                if self.is_srgb() {
                    Vec4::from(bytes.map(|byte| LINEAR[usize::from(byte)])).with_w(texel.w)
                } else {
                    texel
                }
            }
        }
    }

    /// The words of the nearest texel to `value`, of which the first [`Self::words`] count.
    #[inline]
    pub(super) fn encode(self, value: Vec4) -> [u32; 4] {
        match self {
            Self::R32Float | Self::Rg32Float | Self::Rgba32Float => value.to_array().map(f32::to_bits),
            Self::Rgba16Float => {
                let [r, g, b, a] =
                    value.to_array().map(|channel| u32::from(f16::from_f32(channel).to_bits()));
                [r | g << 16, b | a << 16, 0, 0]
            }
            _ => {
                let mut bytes = (value * 255.0 + 0.5).to_array().map(|channel| channel as u8);
                if self.is_srgb() {
                    bytes[..3].copy_from_slice(&value.truncate().to_array().map(to_srgb8));
                }
                [u32::from_le_bytes(self.ordered(bytes)), 0, 0, 0]
            }
        }
    }
}
