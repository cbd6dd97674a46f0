//! Decodes image files.

mod batch;
pub mod exr;
mod layer;
pub mod pfm;

use std::io::Cursor;

pub use batch::Images;
use glam::{Mat3, Vec3};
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

/// What an image means, where programs differ.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Convention {
    /// As in Mitsuba and pbrt: an EXR file is its data window, and negative values are kept.
    #[default]
    Renderer,
    /// As it is shown: an EXR file is its display window, and negative values are black.
    Viewer,
}

/// How an image is read.
#[derive(Clone, Copy)]
struct Reading {
    /// How integer samples are meant. Floating-point ones are always linear.
    encoding: Encoding,
    /// Whether the image gets 4 channels, if its file has an alpha.
    keeps_alpha: bool,
    convention: Convention,
}

/// The values in a file.
struct Decoded {
    image: Image,
    /// The matrix from the image's colours, which are then floats, unless they are sRGB's.
    to_srgb: Option<Mat3>,
}

impl Decoded {
    fn into_srgb(self) -> Image {
        let Self { mut image, to_srgb } = self;
        if let (Some(matrix), Pixels::F32(values), 3..) = (to_srgb, &mut image.pixels, image.channels) {
            for pixel in values.chunks_exact_mut(image.channels as usize) {
                (matrix * Vec3::from_slice(pixel)).write_to_slice(pixel);
            }
        }
        image
    }
}

/// Reads an image by its content, with its values as they are, and drops its alpha.
pub fn read(file: &Location, encoding: Encoding) -> Result<Image> {
    let reading = Reading { encoding, keeps_alpha: false, convention: Convention::Renderer };
    decode(&files::read(file)?, file, reading).map(Decoded::into_srgb)
}

const EXR_MAGIC: &[u8] = &[0x76, 0x2f, 0x31, 0x01];

fn decode(bytes: &[u8], file: &Location, reading: Reading) -> Result<Decoded> {
    let image = match bytes {
        _ if bytes.starts_with(EXR_MAGIC) => {
            return exr::Plan::new(bytes, file, reading)?.decode(bytes, file);
        }
        [b'P', b'F' | b'f', ..] => pfm::decode(bytes, file)?,
        _ => decode_common(bytes, file, reading)?,
    };
    Ok(Decoded { image, to_srgb: None })
}

/// The bytes to which an image decodes, by its header.
fn decoded_size(bytes: &[u8], file: &Location, reading: Reading) -> Result<u64> {
    match bytes {
        _ if bytes.starts_with(EXR_MAGIC) => Ok(exr::Plan::new(bytes, file, reading)?.size),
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
        ImageError::Unsupported(_) => file.unsupported(
            "an image that is not a plain EXR, PNG, JPEG, WebP, HDR, PFM, TIFF, TGA, BMP, PPM, QOI or GIF",
        ),
        _ => damaged(file, error),
    }
}

/// Reads and checks the header.
fn open_common<'a>(bytes: &'a [u8], file: &Location) -> Result<Box<dyn ImageDecoder + 'a>> {
    let failed = |error| failed(error, file);
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_METADATA_BYTES);
    let mut decoder: Box<dyn ImageDecoder> = if bytes.starts_with(b"#?") {
        // Mitsuba signs its HDR files "#?RGBE", which the strict decoder refuses.
        Box::new(HdrDecoder::new_nonstrict(Cursor::new(bytes)).map_err(failed)?)
    } else {
        // TGA alone has no signature.
        let format =
            image::guess_format(bytes).or_else(|_| ImageFormat::from_path(&file.path)).map_err(failed)?;
        let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
        reader.limits(limits.clone());
        Box::new(reader.into_decoder().map_err(failed)?)
    };
    let (width, height) = decoder.dimensions();
    check_size(
        [width, height].map(u64::from),
        decoder.color_type().bytes_per_pixel().into(),
        bytes.len(),
        file,
    )?;
    // The decoders of TIFF and GIF keep a copy of the pixels.
    limits.max_alloc = Some(MAX_METADATA_BYTES + 2 * decoder.total_bytes());
    decoder.set_limits(limits).map_err(failed)?;
    Ok(decoder)
}

fn decode_common(bytes: &[u8], file: &Location, reading: Reading) -> Result<Image> {
    let Reading { encoding, keeps_alpha, .. } = reading;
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
        (_, 4) => (4, Pixels::F32(image.into_rgba32f().into_raw())),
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
