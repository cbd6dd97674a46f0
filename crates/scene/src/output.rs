//! Writes rendered images, and reads them back.
//!
//! A file appears whole or not at all: a failed or interrupted write leaves the old one as it was.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use rayon::prelude::*;
use tempfile::NamedTempFile;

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

/// Finds out whether [`write_atomically`] would refuse `path`. It leaves no file.
pub fn check_writable(path: impl AsRef<Path>) -> Result<(), Error> {
    Destination::open(path.as_ref()).map(drop).map_err(|error| unwritable(path.as_ref(), &error))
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

/// Reads an image in any format that a texture may have. [`Image::to_rgb`] gives its linear values.
pub fn read(path: impl AsRef<Path>) -> Result<Image, Error> {
    bitmap::read(&Location::file(path.as_ref()), Encoding::Srgb)
}

/// Lets `fill` write a file of any kind, which replaces `path` only once it is complete.
pub fn write_atomically(
    path: impl AsRef<Path>,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 18, file);
        fill(&mut out).and_then(|()| out.flush())
    };
    let written = Destination::open(path.as_ref()).and_then(|destination| match destination {
        Destination::Stream => fill(&File::create(&path)?),
        Destination::File { draft, target } => {
            fill(draft.as_file())?;
            draft.persist(target).map(drop).map_err(io::Error::from)
        }
    });
    written.map_err(|error| unwritable(path.as_ref(), &error))
}

/// Encodes a linear value with the sRGB transfer curve. NaN becomes 0.
pub fn to_srgb8(linear: f32) -> u8 {
    let encoded = if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
    (encoded * 255.0 + 0.5) as u8
}

enum Destination {
    /// A device or a pipe, which must be written to and not replaced.
    Stream,
    /// `draft` is beside `target`, and is removed if it is dropped.
    File { draft: NamedTempFile, target: PathBuf },
}

impl Destination {
    fn open(path: &Path) -> io::Result<Self> {
        let target = match fs::metadata(path) {
            Ok(existing) if existing.is_dir() => return Err(io::Error::other("it is a folder")),
            Ok(existing) if !existing.is_file() => return Ok(Self::Stream),
            Ok(existing) if existing.permissions().readonly() => {
                return Err(io::Error::other("it is read-only"));
            }
            // Follow a link, so that it stays one.
            Ok(_) => fs::canonicalize(path)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => std::path::absolute(path)?,
            Err(error) => return Err(error),
        };
        let folder = files::folder(&target);
        if !folder.is_dir() {
            return Err(io::Error::other("its folder does not exist"));
        }
        // `create_new` gives the usual permissions, where `tempfile` would hide the file from other users.
        let draft =
            tempfile::Builder::new().prefix(".raywarp-").make_in(folder, |name| File::create_new(name))?;
        Ok(Self::File { draft, target })
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Location::file(path).error(ErrorKind::Io, format!("cannot write the file: {error}"))
}
