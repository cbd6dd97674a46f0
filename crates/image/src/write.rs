//! Writes rendered images. Each write is atomic: one that fails or is interrupted leaves the old file as it was.

use std::io;
use std::path::Path;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use rayon::prelude::*;
use raywarp_color::to_srgb8;
use raywarp_files::{Error, ErrorKind, Location, check_writable, extension, write_atomically};

use crate::{Tone, exr, pfm};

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
        match extension(path).as_str() {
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
        Format::Exr => exr::encode(width as usize, height as usize, rgb.as_chunks().0, out),
        Format::Pfm => pfm::encode(width as usize, height as usize, rgb.as_chunks().0, out),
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
