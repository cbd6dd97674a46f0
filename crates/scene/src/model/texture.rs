//! Textures and the images behind them.

use glam::{Affine2, Vec3};

use super::ImageId;

/// A colour at each texture coordinate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Texture {
    /// The same value everywhere. A scalar has three equal channels.
    Constant(Vec3),
    /// An image over `[0, 1]²`, with (0, 0) at its top left corner and texel centres at
    /// `(i + 0.5) / size`. Texels are made linear before they are interpolated.
    Image {
        /// The texels.
        image: ImageId,
        /// Applied to the surface's uv before the look-up.
        to_uv: Affine2,
        /// How texels are combined.
        interpolation: Interpolation,
        /// What lies outside the image, on both axes.
        wrap: Wrap,
    },
    /// Two by two squares in each unit square.
    Checkerboard {
        /// The colour where `fract(u) > 0.5` and `fract(v) > 0.5` agree.
        color0: Vec3,
        /// The colour of the other squares.
        color1: Vec3,
        /// Applied to the surface's uv first.
        to_uv: Affine2,
    },
}

/// How an image is read between texel centres.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The nearest texel.
    Nearest,
    /// The four nearest texels.
    Bilinear,
}

/// How texel indices outside an image are brought into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    /// The image is tiled.
    Repeat,
    /// The image is tiled, and every second tile is mirrored.
    Mirror,
    /// The edge continues.
    Clamp,
}

/// A grid of pixels, top row first, with interleaved channels.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// Pixels in a row, at least 1.
    pub width: u32,
    /// Rows, at least 1.
    pub height: u32,
    /// 1 for grey or 3 for RGB.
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

/// How 8-bit values stand for linear ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// Through [`srgb_to_linear`].
    Srgb,
    /// Directly.
    Linear,
}

impl Image {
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

/// Undoes the sRGB transfer curve (IEC 61966-2-1).
pub fn srgb_to_linear(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

/// The CIE luminance Y of a linear colour.
pub fn luminance(color: Vec3) -> f32 {
    color.dot(Vec3::new(0.212671, 0.715160, 0.072169))
}
