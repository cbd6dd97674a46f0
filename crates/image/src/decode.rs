//! Decodes image files.

use std::io::Cursor;
use std::path::Path;

use glam::{Mat3, Vec3};
use image::codecs::hdr::HdrDecoder;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};
use raywarp_color::srgb_to_linear;
use raywarp_files::{Error, Location, Result};

use crate::{Encoding, Image, Pixels, exr, pfm};

/// The most bytes that an image may decode to.
const MAX_BYTES: u64 = 8 << 30;
/// A file of any size may decode to this many bytes (8,192 by 8,192 in RGBA), since textures of one flat colour are
/// common and compress to almost nothing.
const ALWAYS_ALLOWED: u64 = 256 << 20;
/// The greatest ratio of a large image's decoded size to the size of its file.
pub const MAX_INFLATION: u64 = 200;
/// The bytes that a decoder may allocate besides the pixels, such as for a compressed colour profile.
const MAX_METADATA_BYTES: u64 = 64 << 20;

/// How an image is interpreted, where programs differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    /// As in Mitsuba and pbrt: an EXR file is its data window, and negative values are kept.
    #[default]
    Renderer,
    /// As in an image viewer: an EXR file is its display window, and negative values are black.
    Viewer,
}

/// Decodes images for use as textures or lights. The format is told by a file's content, except for TGA.
#[derive(Clone, Copy, Debug)]
pub struct Decoder {
    /// The transfer curve of integer samples. Floating-point samples are always linear.
    pub encoding: Encoding,
    /// Whether the image gets 4 channels if its file has an alpha that is not opaque everywhere.
    pub keeps_alpha: bool,
    /// How an EXR file's windows and negative values are treated.
    pub convention: Convention,
}

impl Decoder {
    /// The number of bytes to which `bytes` decode, from their header alone. Errors name `file`.
    pub fn decoded_size(self, bytes: &[u8], file: &Location) -> Result<u64> {
        match bytes {
            _ if bytes.starts_with(EXR_MAGIC) => Ok(exr::Plan::new(bytes, file, self)?.size),
            [b'P', b'F' | b'f', ..] => Ok(bytes.len() as u64),
            _ => Ok(open_common(bytes, file)?.total_bytes()),
        }
    }

    /// Decodes `bytes` to a valid image in sRGB's primaries. Errors name `file`.
    ///
    /// Values that are not finite are replaced. The second result is then a note that tells the user so.
    pub fn decode(self, bytes: &[u8], file: &Location) -> Result<(Image, Option<String>)> {
        let mut decoded = decode(bytes, file, self)?;
        let note = make_finite(&mut decoded.image);
        let mut image = decoded.into_srgb();
        drop_opaque_alpha(&mut image);
        if let (Convention::Viewer, Pixels::F32(values)) = (self.convention, &mut image.pixels) {
            values.iter_mut().for_each(|value| *value = value.max(0.0));
        }
        image.check().map(|()| (image, note)).map_err(|problem| file.invalid(problem))
    }
}

/// Reads an image without its alpha, and keeps its values even if they are not finite. Integer samples are taken to be
/// sRGB, and [`Image::to_rgb`] makes them linear.
pub fn read(path: impl AsRef<Path>) -> Result<Image> {
    let file = Location::file(path.as_ref());
    let options = Decoder { encoding: Encoding::Srgb, keeps_alpha: false, convention: Convention::Renderer };
    decode(&raywarp_files::read(&file)?, &file, options).map(Decoded::into_srgb)
}

/// An image in the colour space of its file.
pub struct Decoded {
    pub image: Image,
    /// The matrix from that colour space to sRGB, if the two differ. Only floating-point images have one.
    pub to_srgb: Option<Mat3>,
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

const EXR_MAGIC: &[u8] = &[0x76, 0x2f, 0x31, 0x01];

fn decode(bytes: &[u8], file: &Location, options: Decoder) -> Result<Decoded> {
    let image = match bytes {
        _ if bytes.starts_with(EXR_MAGIC) => {
            return exr::Plan::new(bytes, file, options)?.decode(bytes, file);
        }
        [b'P', b'F' | b'f', ..] => pfm::decode(bytes, file)?,
        _ => decode_common(bytes, file, options)?,
    };
    Ok(Decoded { image, to_srgb: None })
}

/// Refuses an oversized image from its header alone.
pub fn check_size(
    [width, height]: [u64; 2],
    pixel_size: u64,
    file_size: usize,
    file: &Location,
) -> Result<()> {
    let limit = (file_size as u64 * MAX_INFLATION).clamp(ALWAYS_ALLOWED, MAX_BYTES);
    if width.saturating_mul(height).saturating_mul(pixel_size) > limit {
        return Err(file.too_large(format!(
            "the image claims {width}x{height} pixels, but a file of its size may decode to at most {} MiB",
            limit >> 20
        )));
    }
    Ok(())
}

pub fn damaged(file: &Location, reason: impl std::fmt::Display) -> Error {
    file.invalid(format!("cannot decode the image: {}", reason.to_string().trim().replace('\n', " ")))
}

fn failed(error: ImageError, file: &Location) -> Error {
    match error {
        ImageError::Unsupported(_) => file.unsupported(
            "an image that is not a plain EXR, PNG, JPEG, WebP, HDR, PFM, TIFF, TGA, BMP, PPM, QOI or GIF",
        ),
        _ => damaged(file, error),
    }
}

/// Reads and checks the header of any format but EXR and PFM.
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

fn decode_common(bytes: &[u8], file: &Location, options: Decoder) -> Result<Image> {
    let Decoder { encoding, keeps_alpha, .. } = options;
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

/// Replaces each infinity by the largest half float, or by the image's brightest value if that is more, since it is
/// nearly always a sun that overflowed. NaN and negative infinity become 0. The result describes any change.
fn make_finite(image: &mut Image) -> Option<String> {
    const LARGEST_HALF: f32 = 65504.0;
    let Pixels::F32(values) = &mut image.pixels else { return None };
    let count = Some(values.iter().filter(|value| !value.is_finite()).count()).filter(|&count| count > 0)?;
    let brightest = values.iter().copied().filter(|value| value.is_finite()).fold(LARGEST_HALF, f32::max);
    for value in values.iter_mut().filter(|value| !value.is_finite()) {
        *value = if *value > 0.0 { brightest } else { 0.0 };
    }
    Some(format!(
        "of its values that are not finite ({count}), infinity is read as {brightest} and the rest as 0"
    ))
}

/// Removes a floating-point image's alpha if it is 1 everywhere. [`decode_common`] does that for integer samples.
fn drop_opaque_alpha(image: &mut Image) {
    if let (4, Pixels::F32(values)) = (image.channels, &mut image.pixels)
        && values.as_chunks::<4>().0.iter().all(|pixel| pixel[3] == 1.0)
    {
        *values = values.as_chunks::<4>().0.iter().flat_map(|pixel| &pixel[..3]).copied().collect();
        image.channels = 3;
    }
}
