//! Writes rendered images, and reads them back.
//!
//! A file appears whole or not at all: a failed or interrupted write leaves the old one as it was. A [`Claim`] keeps other
//! jobs from it.

mod atomic;
mod canvas;
mod channels;
mod claim;
mod place;
mod temporary;
mod tone;

use std::io;
use std::path::Path;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use rayon::prelude::*;

pub use self::atomic::{check_writable, copy_access, write_atomically, write_atomically_as, write_durably};
pub use self::canvas::Canvas;
pub use self::channels::{Channels, read_attributes};
pub use self::claim::Claim;
pub use self::place::{is_same_file, resolve};
pub use self::temporary::abandon;
pub use self::tone::{Curve, Tone};
use crate::error::{Error, ErrorKind, Location};
use crate::{Encoding, Image, bitmap, files};

/// A format that [`write()`] can produce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// OpenEXR: linear 32-bit RGB.
    Exr,
    /// PNG: 8-bit sRGB, clamped to `[0, 1]`.
    Png,
    /// The portable float map: linear 32-bit RGB.
    Pfm,
}

impl Format {
    /// The format that the extension of `path` names, in any letter case.
    pub fn of(path: &Path) -> Result<Self, Error> {
        match files::extension(path).as_str() {
            "exr" => Ok(Self::Exr),
            "png" => Ok(Self::Png),
            "pfm" => Ok(Self::Pfm),
            _ => Err(Location::file(path)
                .error(ErrorKind::Unsupported, "an image's name must end in .exr, .png or .pfm")),
        }
    }
}

/// Finds out, before the work of rendering, whether [`write()`] would refuse `path`. It leaves no file.
pub fn check(path: impl AsRef<Path>) -> Result<Format, Error> {
    let format = Format::of(path.as_ref())?;
    check_writable(path)?;
    Ok(format)
}

/// Writes linear RGB, interleaved and with the top row first, in the format that the extension names.
pub fn write(path: impl AsRef<Path>, width: u32, height: u32, rgb: &[f32]) -> Result<(), Error> {
    let path = path.as_ref();
    let format = Format::of(path)?;
    if rgb.is_empty() || rgb.len() as u128 != 3 * u128::from(width) * u128::from(height) {
        return Err(Location::file(path)
            .invalid(format!("{} values are not a {width}x{height} RGB image", rgb.len())));
    }
    write_atomically(path, |out| match format {
        Format::Exr => bitmap::exr::encode(width as usize, height as usize, rgb.as_chunks().0, out),
        Format::Pfm => bitmap::pfm::encode(width as usize, height as usize, rgb.as_chunks().0, out),
        Format::Png => {
            let bytes: Vec<u8> = rgb.par_iter().map(|&value| to_srgb8(value)).collect();
            let encoder = PngEncoder::new_with_quality(out, CompressionType::Fast, FilterType::Adaptive);
            encoder.write_image(&bytes, width, height, ExtendedColorType::Rgb8).map_err(io::Error::other)
        }
    })
}

/// Like [`write()`], but a PNG goes through `tone`. The other formats hold radiance as it is.
pub fn write_toned(
    path: impl AsRef<Path>,
    width: u32,
    height: u32,
    rgb: &[f32],
    tone: Tone,
) -> Result<(), Error> {
    match Format::of(path.as_ref())? {
        Format::Png if rgb.len().is_multiple_of(3) => write(path, width, height, &tone.map_all(rgb)),
        _ => write(path, width, height, rgb),
    }
}

/// Reads an image in any format that a texture may have. [`Image::to_rgb`] gives its linear values.
pub fn read(path: impl AsRef<Path>) -> Result<Image, Error> {
    bitmap::read(&Location::file(path.as_ref()), Encoding::Srgb)
}

/// Encodes a linear value with the sRGB transfer curve. NaN becomes 0.
pub fn to_srgb8(linear: f32) -> u8 {
    let encoded = if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
    (encoded * 255.0 + 0.5) as u8
}
