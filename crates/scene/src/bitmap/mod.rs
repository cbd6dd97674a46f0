//! Decodes image files.

mod batch;
pub mod exr;
pub mod pfm;

use std::io::Cursor;

pub use batch::Images;
use image::codecs::hdr::HdrDecoder;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use crate::error::{Location, Result};
use crate::{Encoding, Image, Pixels, files, srgb_to_linear};

/// The most bytes that an image may decode to.
const MAX_BYTES: u64 = 8 << 30;
/// Textures of one flat colour are common, and shrink to almost nothing. Up to this many bytes
/// (8,192 by 8,192 in RGBA) they are let through. Past it, a file that grows by more than
/// [`MAX_INFLATION`] is a bomb.
const ALWAYS_ALLOWED: u64 = 256 << 20;
const MAX_INFLATION: u64 = 200;
/// What a decoder may allocate besides the pixels, such as for a compressed colour profile.
const MAX_METADATA_BYTES: u64 = 64 << 20;

/// Reads an image by its content and drops its alpha. `encoding` says how integer samples are
/// meant; floating-point ones are always linear.
pub fn read(file: &Location, encoding: Encoding) -> Result<Image> {
    decode(&files::read(file)?, file, encoding, false)
}

const EXR_MAGIC: &[u8] = &[0x76, 0x2f, 0x31, 0x01];

fn decode(bytes: &[u8], file: &Location, encoding: Encoding, keeps_alpha: bool) -> Result<Image> {
    match bytes {
        _ if bytes.starts_with(EXR_MAGIC) => exr::decode(bytes, file),
        [b'P', b'F' | b'f', ..] => pfm::decode(bytes, file),
        _ => decode_common(bytes, file, encoding, keeps_alpha),
    }
}

/// The bytes to which an image decodes, by its header.
fn decoded_size(bytes: &[u8], file: &Location) -> Result<u64> {
    match bytes {
        _ if bytes.starts_with(EXR_MAGIC) => exr::decoded_size(bytes, file),
        [b'P', b'F' | b'f', ..] => Ok(bytes.len() as u64),
        _ => Ok(open_common(bytes, file)?.total_bytes()),
    }
}

/// Refuses an oversized image from its header alone.
fn check_size([width, height]: [u64; 2], pixel_size: u64, file_size: usize, file: &Location) -> Result<()> {
    let limit = (file_size as u64 * MAX_INFLATION).clamp(ALWAYS_ALLOWED, MAX_BYTES);
    if width.saturating_mul(height).saturating_mul(pixel_size) > limit {
        return Err(file.too_large(format!(
            "the image claims {width}x{height} pixels, but a file of its size may decode to at most {} MiB",
            limit >> 20
        )));
    }
    Ok(())
}

pub fn damaged(file: &Location, reason: impl std::fmt::Display) -> crate::Error {
    file.invalid(format!("cannot decode the image: {}", reason.to_string().trim().replace('\n', " ")))
}

fn failed(error: ImageError, file: &Location) -> crate::Error {
    match error {
        ImageError::Unsupported(_) => {
            file.unsupported("an image that is not a plain EXR, PNG, JPEG, WebP, HDR, PFM, TGA, BMP or PPM")
        }
        _ => damaged(file, error),
    }
}

/// Reads and checks the header.
fn open_common<'a>(bytes: &'a [u8], file: &Location) -> Result<Box<dyn ImageDecoder + 'a>> {
    let failed = |error| failed(error, file);
    let decoder: Box<dyn ImageDecoder> = if bytes.starts_with(b"#?") {
        // Mitsuba signs its HDR files "#?RGBE", which the strict decoder refuses.
        Box::new(HdrDecoder::new_nonstrict(Cursor::new(bytes)).map_err(failed)?)
    } else {
        // TGA alone has no signature.
        let format =
            image::guess_format(bytes).or_else(|_| ImageFormat::from_path(&file.path)).map_err(failed)?;
        let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
        let mut limits = Limits::default();
        limits.max_alloc = Some(MAX_METADATA_BYTES);
        reader.limits(limits);
        Box::new(reader.into_decoder().map_err(failed)?)
    };
    let (width, height) = decoder.dimensions();
    check_size(
        [width, height].map(u64::from),
        decoder.color_type().bytes_per_pixel().into(),
        bytes.len(),
        file,
    )?;
    Ok(decoder)
}

fn decode_common(bytes: &[u8], file: &Location, encoding: Encoding, keeps_alpha: bool) -> Result<Image> {
    let decoder = open_common(bytes, file)?;
    let (width, height) = decoder.dimensions();
    if is_truncated_jpeg(bytes, u64::from(width) * u64::from(height)) {
        return Err(damaged(file, "the file is cut short"));
    }

    let image = DynamicImage::from_decoder(decoder).map_err(|error| failed(error, file))?;
    let color = image.color();
    let sample_size = usize::from(color.bytes_per_pixel() / color.channel_count());
    let is_opaque = |pixel: &[u8]| pixel[pixel.len() - sample_size..].iter().all(|&byte| byte == u8::MAX);
    let has_alpha = keeps_alpha
        && color.has_alpha()
        && !image.as_bytes().chunks_exact(color.bytes_per_pixel().into()).all(is_opaque);
    let channels = if has_alpha {
        4
    } else if color.has_color() {
        3
    } else {
        1
    };
    let widen = |samples: Vec<u16>| {
        let value = |(index, sample): (usize, u16)| match f32::from(sample) / 65535.0 {
            value if encoding == Encoding::Linear || has_alpha && index % 4 == 3 => value,
            value => srgb_to_linear(value),
        };
        Pixels::F32(samples.into_iter().enumerate().map(value).collect())
    };
    let (channels, pixels) = match (sample_size, channels) {
        (1, 1) => (1, Pixels::U8(image.into_luma8().into_raw(), encoding)),
        (1, 3) => (3, Pixels::U8(image.into_rgb8().into_raw(), encoding)),
        (1, _) => (4, Pixels::U8(image.into_rgba8().into_raw(), encoding)),
        (2, 1) => (1, widen(image.into_luma16().into_raw())),
        (2, 3) => (3, widen(image.into_rgb16().into_raw())),
        (2, _) => (4, widen(image.into_rgba16().into_raw())),
        _ => (3, Pixels::F32(image.into_rgb32f().into_raw())),
    };
    Ok(Image { width, height, channels, pixels })
}

/// Whether this is a JPEG file that lacks its end, which the decoder would silently fill with grey.
fn is_truncated_jpeg(bytes: &[u8], pixels: u64) -> bool {
    const START_OF_IMAGE: [u8; 2] = [0xff, 0xd8];
    const START_OF_SCAN: [u8; 2] = [0xff, 0xda];
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    let Some(mut rest) = bytes.strip_prefix(&START_OF_IMAGE) else { return false };
    // Skip the segments before the first scan, since a thumbnail among them has an end of its own.
    while let [0xff, marker, high, low, ..] = *rest
        && [0xff, marker] != START_OF_SCAN
        && marker != 0xff
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    // Each block of 8 by 8 pixels takes at least a bit.
    pixels / 512 > rest.len() as u64 || !rest.windows(2).rev().any(|pair| pair == END_OF_IMAGE)
}
