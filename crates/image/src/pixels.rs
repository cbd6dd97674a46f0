//! An image in memory.

use glam::Vec3;
use raywarp_color::srgb_to_linear;

/// A grid of pixels, top row first, with interleaved channels.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// The number of pixels in a row, at least 1.
    pub width: u32,
    /// The number of rows, at least 1.
    pub height: u32,
    /// 1 for grey, 3 for RGB, or 4 for RGB and alpha. Alpha is linear, and not multiplied into the colour.
    pub channels: u32,
    /// `width * height * channels` values.
    pub pixels: Pixels,
}

/// The values of an [`Image`], in the precision of its file.
#[derive(Clone, Debug, PartialEq)]
pub enum Pixels {
    /// Bytes, with 255 for 1.
    U8(Vec<u8>, Encoding),
    /// Linear, finite values.
    F32(Vec<f32>),
}

/// The transfer curve of 8-bit values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// The sRGB curve, which [`srgb_to_linear`] undoes.
    Srgb,
    /// No curve: the values are linear.
    Linear,
}

impl Image {
    /// Checks the invariants that the fields state. The error says which one is broken.
    pub fn check(&self) -> Result<(), String> {
        let Self { width, height, channels, .. } = *self;
        let (count, not_finite) = match &self.pixels {
            Pixels::U8(bytes, _) => (bytes.len(), None),
            Pixels::F32(values) => (values.len(), values.iter().position(|value| !value.is_finite())),
        };
        let expected = u128::from(width) * u128::from(height) * u128::from(channels);
        if width == 0 || height == 0 {
            Err("it has no pixels".into())
        } else if !matches!(channels, 1 | 3 | 4) {
            Err(format!("it has {channels} channels, not 1, 3 or 4"))
        } else if count as u128 != expected {
            Err(format!("it has {count} values, not {expected}"))
        } else if let Some(pixel) = not_finite.map(|value| value / channels as usize) {
            Err(format!("pixel ({}, {}) is not finite", pixel % width as usize, pixel / width as usize))
        } else {
            Ok(())
        }
    }

    /// The linear colours of all pixels, interleaved and with the top row first.
    pub fn to_rgb(&self) -> Vec<f32> {
        (0..self.height)
            .flat_map(|y| (0..self.width).flat_map(move |x| self.texel(x, y).to_array()))
            .collect()
    }

    /// The linear colour in column `x` of row `y`.
    ///
    /// # Panics
    /// If the image has no such pixel.
    pub fn texel(&self, x: u32, y: u32) -> Vec3 {
        assert!(x < self.width && y < self.height, "pixel ({x}, {y}) is outside the image");
        let first = (y as usize * self.width as usize + x as usize) * self.channels as usize;
        let value = |channel: usize| match &self.pixels {
            Pixels::U8(bytes, Encoding::Srgb) => srgb_to_linear(f32::from(bytes[first + channel]) / 255.0),
            Pixels::U8(bytes, Encoding::Linear) => f32::from(bytes[first + channel]) / 255.0,
            Pixels::F32(values) => values[first + channel],
        };
        if self.channels == 1 { Vec3::splat(value(0)) } else { Vec3::new(value(0), value(1), value(2)) }
    }
}
