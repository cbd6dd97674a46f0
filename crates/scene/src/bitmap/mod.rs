//! Decodes image files.

pub mod exr;
pub mod pfm;

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use crate::error::{Location, Result};
use crate::{Encoding, Image, Pixels, files, srgb_to_linear};

/// The most pixels in an image: 32,768 by 16,384.
const MAX_PIXELS: u64 = 1 << 29;
/// The most pixels in an image that is compressed beyond [`MAX_PIXELS_PER_BYTE`]: 8,192 by 8,192.
/// Textures of one flat colour are common up to that size. Past it, such a file is a bomb.
const MAX_FLAT_PIXELS: u64 = 1 << 26;
const MAX_PIXELS_PER_BYTE: u64 = 100;

/// Reads an image by its content and drops its alpha. `encoding` says how integer samples are
/// meant; floating-point ones are always linear.
pub fn read(file: &Location, encoding: Encoding) -> Result<Image> {
    let bytes = files::read(file)?;
    match bytes.as_slice() {
        [0x76, 0x2f, 0x31, 0x01, ..] => exr::decode(&bytes, file),
        [b'P', b'F' | b'f', ..] => pfm::decode(&bytes, file),
        _ => decode_common(&bytes, file, encoding),
    }
}

/// Refuses an oversized image from its header alone.
fn check_size(width: u64, height: u64, file_size: usize, file: &Location) -> Result<()> {
    let limit = (file_size as u64 * MAX_PIXELS_PER_BYTE).clamp(MAX_FLAT_PIXELS, MAX_PIXELS);
    if width.saturating_mul(height) > limit {
        return Err(file.too_large(format!(
            "the image claims {width}x{height} pixels, but the limit for a file of its size is {limit}"
        )));
    }
    Ok(())
}

fn damaged(file: &Location, reason: impl std::fmt::Display) -> crate::Error {
    file.invalid(format!("cannot decode the image: {}", reason.to_string().trim().replace('\n', " ")))
}

fn decode_common(bytes: &[u8], file: &Location, encoding: Encoding) -> Result<Image> {
    let failed = |error: ImageError| match error {
        ImageError::Unsupported(_) => {
            file.unsupported("an image that is not a plain EXR, PNG, JPEG, HDR, PFM, TGA, BMP or PPM")
        }
        _ => damaged(file, error),
    };
    // TGA alone has no signature.
    let format =
        image::guess_format(bytes).or_else(|_| ImageFormat::from_path(&file.path)).map_err(failed)?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_PIXELS * 4);
    reader.limits(limits);
    let decoder = reader.into_decoder().map_err(failed)?;
    let (width, height) = decoder.dimensions();
    check_size(width.into(), height.into(), bytes.len(), file)?;
    if format == ImageFormat::Jpeg && !jpeg_is_whole(bytes) {
        return Err(damaged(file, "the file is cut short"));
    }

    let image = DynamicImage::from_decoder(decoder).map_err(failed)?;
    let color = image.color();
    let widen = |samples: Vec<u16>| {
        let values = samples.into_iter().map(|sample| f32::from(sample) / 65535.0);
        Pixels::F32(match encoding {
            Encoding::Srgb => values.map(srgb_to_linear).collect(),
            Encoding::Linear => values.collect(),
        })
    };
    let (channels, pixels) = match (color.bytes_per_pixel() / color.channel_count(), color.has_color()) {
        (1, false) => (1, Pixels::U8(image.into_luma8().into_raw(), encoding)),
        (1, true) => (3, Pixels::U8(image.into_rgb8().into_raw(), encoding)),
        (2, false) => (1, widen(image.into_luma16().into_raw())),
        (2, true) => (3, widen(image.into_rgb16().into_raw())),
        _ => (3, Pixels::F32(image.into_rgb32f().into_raw())),
    };
    Ok(Image { width, height, channels, pixels })
}

/// Whether an end-of-image marker follows the last scan. The decoder fills a missing end with grey.
fn jpeg_is_whole(bytes: &[u8]) -> bool {
    const START_OF_SCAN: [u8; 2] = [0xff, 0xda];
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    // Skip the segments before the first scan, since a thumbnail among them has an end of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest
        && [0xff, marker] != START_OF_SCAN
        && marker != 0xff
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).rev().any(|pair| pair == END_OF_IMAGE)
}
